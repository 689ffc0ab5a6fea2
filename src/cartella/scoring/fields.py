"""Field metrics for extracted values: filled or empty, exact, normalised, and whole records."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cartella.scoring.cells import (
    SAME_VALUE,
    ComparedCell,
    ComparedNote,
    Outcome,
    cell_fields,
    cells_of,
    compare_note,
)
from cartella.scoring.counts import Confusion
from cartella.scoring.statistics.bootstrap import Ratio
from cartella.study.codebook import Codebook
from cartella.study.field_types import Field
from cartella.study.gold.notes import Note
from cartella.systems.answer import Answer


@dataclass(frozen=True)
class FieldCounts:
    """How many of one field's filled cells had each outcome."""

    right: int = 0
    format_only: int = 0
    wrong_value: int = 0
    missed: int = 0
    invented: int = 0

    @property
    def confusion(self) -> Confusion:
        """The counts by value, as in the normalised metrics."""
        wrong = self.wrong_value
        return Confusion(self.right + self.format_only, self.invented + wrong, self.missed + wrong)

    @property
    def errors(self) -> int:
        return self.wrong_value + self.missed + self.invented


class StateCounts(NamedTuple):
    """How many notes have a field in each of its three states."""

    present: int
    absent: int
    not_mentioned: int


def states(
    filled: Iterable[tuple[Note, Mapping[str, str]]], codebook: Codebook
) -> dict[str, StateCounts]:
    """Count the states of each typed field, among the notes that are labelled for it."""
    counts: dict[str, Counter[str]] = {
        name: Counter() for name, field in codebook.fields.items() if field.normalised
    }
    for note, values in filled:
        for name in counts.keys() - note.unscored:
            if name not in values:
                counts[name]["not_mentioned"] += 1
            else:
                field = codebook.fields[name]
                denied = field.kind.deniable and field.read(values[name], codebook) is False
                counts[name]["absent" if denied else "present"] += 1
    return {
        name: StateCounts(*(tally[state] for state in StateCounts._fields))
        for name, tally in counts.items()
        if tally
    }


def counts_by_field(
    pairs: Iterable[tuple[Note, Answer]], codebook: Codebook
) -> dict[str, FieldCounts]:
    """The counts of each field, and after a list those of each of its cells.

    A list's own counts are the sum of the cells that the normalised metrics count, if it has any.
    """
    tallies = {name: Counter[str]() for name in cell_fields(codebook)}
    for note, answer in pairs:
        for cell in compare_note(note, answer, codebook).cells:
            tallies[cell.name][cell.outcome] += 1
    counts = {}
    for name, field in codebook.fields.items():
        cells = cells_of(name, field)
        summed = [own for own, cell in cells.items() if cell.normalised] or list(cells)
        counts[name] = FieldCounts(**sum((tallies[own] for own in summed), Counter[str]()))
        counts |= {own: FieldCounts(**tallies[own]) for own in cells}
    return counts


def field_metrics(note: Note, answer: Answer, codebook: Codebook) -> dict[str, Ratio]:
    """One note's accuracy, precision, recall and F1, for each way to compare two cells."""
    compared = compare_note(note, answer, codebook)
    typed = [cell for cell in compared.cells if cell.field.normalised]
    blank = _blank_cells(note, compared, codebook)
    ratios = (
        _family("foef", compared.cells, len(blank), *SAME_VALUE, "wrong_value")
        | _family("exact", compared.cells, len(blank), "right")
        | _family("norm", typed, sum(field.normalised for field in blank), *SAME_VALUE)
    )
    if codebook.score_mentioned:
        mentioned = [cell for cell in typed if cell.outcome != "invented"]
        ratios |= _family("mentioned", mentioned, 0, *SAME_VALUE)
        del ratios["mentioned_accuracy"]  # with no empty cell, it is the recall
    if any(field.kind.has_records for field in codebook.fields.values()):
        ratios |= _record_ratios(compared)
    return ratios


def typed_precision(note: Note, answer: Answer, codebook: Codebook) -> Ratio:
    """`norm_precision` alone."""
    typed = [cell for cell in compare_note(note, answer, codebook).cells if cell.field.normalised]
    return _family("norm", typed, 0, *SAME_VALUE)["norm_precision"]


def _family(
    prefix: str, cells: list[ComparedCell], blank: int, *agreeing: Outcome
) -> dict[str, Ratio]:
    outcomes = [cell.outcome for cell in cells]
    right = sum(outcome in agreeing for outcome in outcomes)
    errors = len(cells) - right
    # A wrong value is one false positive and one false negative, but only one cell.
    counts = Confusion(
        right, errors - outcomes.count("missed"), errors - outcomes.count("invented")
    )
    ratios = {"accuracy": (right + blank, len(cells) + blank), **counts.ratios()}
    return {f"{prefix}_{name}": ratio for name, ratio in ratios.items()}


def _blank_cells(note: Note, compared: ComparedNote, codebook: Codebook) -> list[Field]:
    """The cells that both sides leave empty, which only accuracy counts.

    A list that both leave empty counts as one empty record. A record with no partner has no such
    cells, or inventing records could raise the accuracy.
    """
    taken = note.unscored.union(compared.lists, (cell.name for cell in compared.cells))
    blank = [field for name, field in codebook.fields.items() if name not in taken]
    for name, records in compared.lists.items():
        fields = cells_of(name, codebook.fields[name])
        if not records:
            blank += fields.values()
        for record in records:
            if record.paired:
                filled = {cell.name for cell in record.cells}
                blank += [field for own, field in fields.items() if own not in filled]
    return blank


def _record_ratios(compared: ComparedNote) -> dict[str, Ratio]:
    records = [record for records in compared.lists.values() for record in records]
    right = sum(record.right for record in records)
    given = sum(record.given is not None for record in records)
    wanted = sum(record.gold is not None for record in records)
    counts = Confusion(right, given - right, wanted - right)
    return {f"record_{name}": ratio for name, ratio in counts.ratios().items()}
