"""The codebook: the one description of the fields to extract."""

import re
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, Self

import pydantic

from cartella.tables.records import Settings

FieldType = Literal[
    "number", "integer", "code", "category", "condition", "date", "name", "joined", "text"
]
# Of the files at the top of `prompts/`, and so of a codebook that names none.
PROMPTS_LANGUAGE = "it"


class Language(Settings):
    """The words that reading a value needs."""

    code: str = PROMPTS_LANGUAGE
    yes: tuple[str, ...] = pydantic.Field(default=("yes",), min_length=1)
    no: tuple[str, ...] = pydantic.Field(default=("no",), min_length=1)
    doubt: tuple[str, ...] = ()
    titles: tuple[str, ...] = ()
    months: tuple[str, ...] = ()
    in_dates: tuple[str, ...] = ()

    @property
    def primary(self) -> str:
        """The language without its region: `pt`, of `pt-BR`."""
        return re.split("[-_]", self.code.lower())[0]


class Field(Settings):
    type: FieldType
    description: str
    synonyms: tuple[str, ...] = ()
    whose: str = ""
    unit: str = ""
    other_units: dict[str, Decimal] = {}
    range: tuple[Decimal, Decimal] | None = None
    values: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = {}
    details: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()

    @pydantic.model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.type == "category" and not self.values:
            raise ValueError("a category needs `values`")
        if self.type == "joined" and not self.parts:
            raise ValueError("a joined field needs `parts`")
        if strays := self.aliases.keys() - set(self.values):
            raise ValueError(f"`aliases` names {min(strays)!r}, which is not in `values`")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("`range` must be [lowest, highest]")
        return self

    @property
    def numeric(self) -> bool:
        return self.type in ("number", "integer")

    @property
    def normalised(self) -> bool:
        """Free text has no normal form, and a joined field would count its parts twice."""
        return self.type not in ("text", "joined")

    @property
    def units(self) -> dict[str, Decimal]:
        """What each unit is worth in the field's own."""
        return {self.unit: Decimal(1), **self.other_units} if self.unit else self.other_units

    def plausible(self, number: Decimal) -> bool:
        return self.range is None or self.range[0] <= number <= self.range[1]


class Labels(Settings):
    """The labels of spans, beyond one named after each field."""

    denied_prefix: str = pydantic.Field(default="NO", min_length=1)
    other_labels: tuple[str, ...] = ()


class Codebook(Settings):
    version: Literal[1] = 1
    subject: str
    rules: tuple[str, ...] = ()
    language: Language = Language()
    score_mentioned: bool = False
    other_names: dict[str, str] = {}
    spans: Labels = Labels()
    fields: dict[str, Field] = pydantic.Field(min_length=1)

    @pydantic.model_validator(mode="after")
    def _parts_exist(self) -> Self:
        integers = {name for name, field in self.fields.items() if field.type == "integer"}
        for name, field in self.fields.items():
            if not integers.issuperset(field.parts):
                raise ValueError(f"the `parts` of {name} must be integer fields")
        for other, name in self.other_names.items():
            if other in self.fields or name not in self.fields:
                raise ValueError(f"`other_names` must map a new name to a field, unlike {other}")
        return self

    @cached_property
    def span_labels(self) -> dict[str, tuple[str, bool]]:
        """Each label's field, if it fills one, and whether it denies it."""
        labels: dict[str, tuple[str, bool]] = {}
        for name, field in self.fields.items():
            labels[name] = name, False
            if field.type == "condition":
                labels.setdefault(self.spans.denied_prefix + name, (name, True))
        return labels | {one: ("", False) for one in self.spans.other_labels if one not in labels}

    def label(self, written: str) -> str:
        """A field's name or a span's label, in the codebook's own spelling."""
        prefix = self.spans.denied_prefix
        if written.startswith(prefix) and (name := self.other_names.get(written[len(prefix) :])):
            return prefix + name
        return self.other_names.get(written, written)

    @cached_property
    def typed(self) -> frozenset[str]:
        """The fields that the normalised metrics compare."""
        return frozenset(name for name, field in self.fields.items() if field.normalised)

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        """The JSON schema of a reply: every field, as text, in the codebook's order."""
        # Aliases, because a field may be named like an attribute of a pydantic model.
        columns: dict[str, Any] = {
            f"field_{position}": (str, pydantic.Field(alias=name, description=field.description))
            for position, (name, field) in enumerate(self.fields.items())
        }
        config = pydantic.ConfigDict(extra="forbid")
        schema: dict[str, Any] = pydantic.create_model(
            "Fields", __config__=config, **columns
        ).model_json_schema()
        return schema
