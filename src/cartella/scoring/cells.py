"""Compare an answer with the gold, cell by cell. A list has cells for each of its records."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from cartella.scoring.counts import Confusion
from cartella.scoring.memo import remembering_last
from cartella.scoring.records import match_records
from cartella.scoring.words import word_counts
from cartella.study.codebook import Codebook
from cartella.study.field_types import Field
from cartella.study.gold.notes import Note
from cartella.study.records import Record, parse_records
from cartella.systems.answer import Answer

Outcome = Literal["right", "format_only", "wrong_value", "missed", "invented"]
SAME_VALUE: tuple[Outcome, ...] = ("right", "format_only")


class ComparedCell(NamedTuple):
    """A cell that the gold or the answer fills."""

    name: str
    """As in `cell_fields`."""
    field: Field
    gold: str
    given: str
    outcome: Outcome

    @property
    def words(self) -> Confusion:
        return word_counts(self.given, self.gold)

    @property
    def credit(self) -> float:
        """How right it is, from 0 to 1. Only a free text can be partly right: its word F1."""
        if self.outcome == "wrong_value" and self.field.kind.free_text:
            part, whole = self.words.ratios()["f1"]
            return part / whole if whole else 0
        return int(self.outcome in SAME_VALUE)

    def __repr__(self) -> str:
        """It shows no patient text, since a traceback may print it."""
        return f"<ComparedCell {self.name}: {self.outcome}>"


class ComparedRecord(NamedTuple):
    """A gold record and a given one, or either alone, by their positions in their lists."""

    gold: int | None
    given: int | None
    cells: list[ComparedCell]

    @property
    def paired(self) -> bool:
        return self.gold is not None and self.given is not None

    @property
    def right(self) -> bool:
        """Whether all its values agree. Free text counts only in a record with nothing else."""
        typed = [cell for cell in self.cells if cell.field.normalised]
        return self.paired and all(cell.credit == 1 for cell in typed or self.cells)


class ComparedNote(NamedTuple):
    cells: list[ComparedCell]
    """In the codebook's order, with those of the lists."""
    lists: dict[str, list[ComparedRecord]]
    """The records of each scored list, even of an empty one."""


def cell_name(list_name: str, name: str) -> str:
    return f"{list_name}.{name}"


def cells_of(name: str, field: Field) -> dict[str, Field]:
    """The field itself, or a list's own fields, under names such as `farmaci.dose`."""
    return {cell_name(name, own): cell for own, cell in field.fields.items()} or {name: field}


@remembering_last
def cell_fields(codebook: Codebook) -> Mapping[str, Field]:
    """Every kind of cell that the codebook has."""
    cells = (cells_of(name, field).items() for name, field in codebook.fields.items())
    return {name: cell for named in cells for name, cell in named}


def breakdown_fields(fields: Mapping[str, Field]) -> dict[str, Field]:
    """The rows of a table by field: each field, and after a list its cells."""
    rows: dict[str, Field] = {}
    for name, field in fields.items():
        rows |= {name: field, **cells_of(name, field)}
    return rows


def has_typed_cells(field: Field) -> bool:
    """Whether the normalised metrics count the field, or any cell of a list."""
    return any(cell.normalised for cell in field.fields.values() or [field])


@remembering_last
def compare_note(note: Note, answer: Answer, codebook: Codebook) -> ComparedNote:
    """Compare the fields that the note is labelled for."""
    compared, wanted, found = ComparedNote([], {}), note.texts, answer.texts
    for name, field in codebook.fields.items():
        if name in note.unscored:
            continue
        gold, given = wanted.get(name, ""), found.get(name, "")
        if field.kind.has_records:
            records = compared.lists[name] = _compare_list(name, gold, given, codebook)
            compared.cells.extend(cell for record in records for cell in record.cells)
        elif name in wanted or name in found:
            compared.cells.append(_compare_cell(name, field, gold, given, codebook))
    return compared


def _compare_list(name: str, gold: str, given: str, codebook: Codebook) -> list[ComparedRecord]:
    field = codebook.fields[name]
    wanted, found = _records(field, gold), _records(field, given)

    def cells(first: Record, second: Record) -> list[ComparedCell]:
        return [
            _compare_cell(cell_name(name, own), cell, *texts, codebook)
            for own, cell in field.fields.items()
            if any(texts := (first.get(own, ""), second.get(own, "")))
        ]

    return [
        ComparedRecord(left, right, cells(_at(wanted, left), _at(found, right)))
        for left, right in match_records(field, wanted, found, codebook)
    ]


def _records(field: Field, text: str) -> list[Record]:
    """A list's records. Any other text counts as one cell, so that it is not taken for none."""
    records = parse_records(text)
    return [{field.key or next(iter(field.fields)): text}] if records is None else records


def _at(records: list[Record], position: int | None) -> Record:
    return {} if position is None else records[position]


def _compare_cell(
    name: str, field: Field, gold: str, given: str, codebook: Codebook
) -> ComparedCell:
    def outcome() -> Outcome:
        if not gold:
            return "invented"
        if not given:
            return "missed"
        if unicodedata.normalize("NFC", given) == unicodedata.normalize("NFC", gold):
            return "right"
        value = field.read(given, codebook)
        same = value is not None and value == field.read(gold, codebook)
        return "format_only" if same else "wrong_value"

    return ComparedCell(name, field, gold, given, outcome())


def unlabelled_cells(notes: Iterable[Note], codebook: Codebook) -> list[str]:
    """The cells that no record fills, in the lists of which the gold has records."""
    filled: dict[str, set[str]] = {}
    for note in notes:
        for name, value in (note.fields or {}).items():
            if isinstance(value, list):
                filled.setdefault(name, set()).update(own for record in value for own in record)
    return [
        cell_name(name, own)
        for name, field in codebook.fields.items()
        for own in field.fields
        if own not in filled.get(name, [own])
    ]
