"""What gold rows and answer rows share: an id, and cells named by the codebook."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pydantic

from cartella.errors import UserError, unknown
from cartella.study.codebook import Codebook
from cartella.tables.records import read_jsonl, validate

MAX_NOTE_LENGTH = 100_000


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else value


def _filled(cells: dict[str, str]) -> dict[str, str]:
    return {name: value.strip() for name, value in cells.items() if value.strip()}


Text = Annotated[str, pydantic.Field(max_length=MAX_NOTE_LENGTH)]
Label = Annotated[str, pydantic.StringConstraints(strip_whitespace=True)]
Cells = Annotated[
    dict[str, Annotated[Text, pydantic.BeforeValidator(_as_text)]],
    pydantic.AfterValidator(_filled),
]


class Row(pydantic.BaseModel):
    version: Literal["1"] = "1"
    id: Annotated[Label, pydantic.Field(min_length=1)]
    corrected: Text | None = None
    fields: Cells | None = None


R = TypeVar("R", bound=Row)


def read_rows(paths: list[Path], model: type[R], codebook: Codebook) -> Iterator[tuple[str, R]]:
    """Each row with its place. Ids are unique, and fields are the codebook's."""
    seen: dict[str, str] = {}
    for path in paths:
        for where, data in read_jsonl(path):
            _refuse_stray_keys(data, set(model.model_fields) - data.keys(), codebook, where)
            row = validate(model, data, where)
            check_names(data.get("fields", {}), codebook, where)
            if seen.setdefault(row.id, where) != where:
                raise UserError(f"{where}: repeats the id of {seen[row.id]}. Ids must be unique.")
            yield where, row


def check_names(names: Mapping[str, Any] | list[str], codebook: Codebook, where: str) -> None:
    for name in names:
        if name not in codebook.fields:
            raise UserError(f"{where}: {unknown('field', name[:40], codebook.fields)}")


def _refuse_stray_keys(
    data: Mapping[str, Any], absent: set[str], codebook: Codebook, where: str
) -> None:
    """Keys of the user's own are let through, but not one that would drop a label unseen."""
    for key in data:
        if key in codebook.fields and "fields" in absent:
            raise UserError(f'{where}: the field {key} belongs inside "fields": {{...}}.')
        if close := difflib.get_close_matches(key.strip().casefold(), absent, 1, cutoff=0.8):
            raise UserError(f"{where}: unknown key {key!r}. Did you mean {close[0]!r}?")
