"""The record beside an output: what made it, from what. It holds no note, id or value."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import pydantic

from cartella.corpus.applier import Applier
from cartella.corpus.notes import Notes
from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.outputs import file_hash
from cartella.files.records import read_json
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.lexer import lexer
from cartella.version import __version__


class ListTable(pydantic.BaseModel):
    name: str
    """Its file's, or its sheet's."""
    sha256: str | None = None
    """None for a sheet, which the workbook's own hash covers."""
    decimal_comma: bool = False


class OutputFile(pydantic.BaseModel):
    name: str
    sha256: str
    columns: dict[str, str]
    lists: dict[str, ListTable] = {}


class Provenance(pydantic.BaseModel):
    version: Literal[1] = 1
    cartella: str
    written: datetime
    task: Task
    domain: str
    input: dict[str, Any]
    system: dict[str, Any]
    rows_by_status: dict[str, int]
    rows_by_flag: dict[str, int]
    output: OutputFile
    review: dict[str, Any] | None = None


def record_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.provenance.json")


def describe_input(notes: Notes) -> dict[str, Any]:
    """The record's `input`. Call it before the run, during which the file may change."""
    return {
        "name": notes.path.name,
        "sha256": file_hash(notes.path) if notes.path.is_file() else None,
        "sheet": notes.table.sheet or None,
        "encoding": notes.table.encoding,
        "id_column": notes.id_column,
        "text_column": notes.text_column,
        "rows": len(notes.texts),
        "row_numbers": _runs(notes.rows),
        "distinct_notes": len(notes.distinct),
        "notes_hash": fingerprint(notes.texts),
    }


def _runs(numbers: Sequence[int]) -> list[list[int]]:
    """The first and the last number of each unbroken run."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs


def recorded_rows(record: Provenance) -> list[int]:
    """The input's row numbers. An output has lost its title and empty rows, so its own differ."""
    runs = record.input.get("row_numbers", [])
    return [number for first, last in runs for number in range(first, last + 1)]


def recorded_encoding(named: str | None, notes: Path, *outputs: Path | None) -> str | None:
    """The one that is named now, or else that with which `apply` made an output of these notes."""
    if named is not None:
        return named
    for out in filter(None, outputs):
        # A record that cannot be read is reported by whatever needs the rest of it.
        with suppress(UserError, ValueError):
            given = read_json(record_path(out), Provenance).input
            if given.get("name") == notes.name and given.get("encoding"):
                return str(given["encoding"])
    return None


def describe_system(applier: Applier, task: Task) -> dict[str, Any]:
    source, domain, builder = applier.source, applier.domain, applier.builder
    frozen = source.frozen
    described: dict[str, Any] = {
        "model": source.model.id,
        "prompt": source.prompt,
        "codebook_hash": domain.codebook.hash,
        "lexicon_hash": domain.lexicon_hash,
        "lexer_version": lexer.VERSION,
        "frozen": frozen and frozen.model_dump(mode="json", exclude={"pin"}),
    }
    if applier.system.fingerprint:
        described["fingerprint"] = applier.system.fingerprint
    if source.model.trained:
        described["tagger"] = {"name": source.model.trained, "digest": applier.installed.digest}
    if builder:
        sent = builder.options.model_dump(mode="json", exclude_none=True)
        described |= {
            "installed": asdict(applier.installed),
            "prompt_hash": builder.prompts.pin(source.prompt),
            "options": applier.installed.heeded(sent),
            "thinking": builder.thinking,
        }
        if gold := builder.prompts.gold_shown_by(source.prompt):
            described["gold_examples"] = len(gold.notes)
    return described


def make_record(output: OutputFile, rows: Sequence[Answer], **known: Any) -> Provenance:
    flags = Counter(kind for row in rows for kind in {str(flag.kind) for flag in row.flags})
    return Provenance(
        cartella=__version__,
        written=datetime.now(UTC).replace(microsecond=0),
        rows_by_status=dict(Counter(str(row.status) for row in rows)),
        rows_by_flag=dict(sorted(flags.items())),
        output=output,
        **known,
    )


def record_text(record: Provenance) -> str:
    unused: dict[str, Any] = {} if record.review else {"review": True}
    if not record.output.lists:
        unused["output"] = {"lists"}
    return record.model_dump_json(indent=2, exclude=unused) + "\n"
