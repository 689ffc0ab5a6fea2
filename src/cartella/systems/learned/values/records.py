"""Put a list as choices: which words name a record, and then which are each record's cells."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from operator import attrgetter

from cartella.study.gold.notes import Note
from cartella.study.records import MOST_RECORDS, Record
from cartella.systems.answer import DecidedBy, Value, list_value
from cartella.systems.language.text import overlap
from cartella.systems.learned.values.candidates import Proposal, Proposer
from cartella.systems.learned.values.choice import Example, Keys, Weights
from cartella.systems.learned.values.features import NoteFeatures
from cartella.systems.learned.values.questions import (
    MOST_SHOWN,
    SURE,
    TAKEN,
    Decision,
    FieldQuestion,
    Mentions,
    OneValue,
    Thinning,
    without_overlaps,
)
from cartella.systems.learned.values.surroundings import binned
from cartella.systems.learned.values.targets import records
from cartella.systems.lexer.tokens import BREAKS

# In tokens: how far a cell may be from the head, which is the cell that names its record.
CELL_REACH = 40


class Cell(OneValue):
    """Which value, if any, belongs to the record that a given mention names?"""

    def near(self, note: NoteFeatures, head: Proposal) -> list[Proposal]:
        proposals = note.remembered(self, lambda: self.proposals(note))
        start = bisect_left(proposals, head.first - CELL_REACH, key=attrgetter("first"))
        end = bisect_right(proposals, head.past + CELL_REACH, key=attrgetter("first"))
        return [each for each in proposals[start:end] if not overlap(each.span, head.span)]

    def options(
        self, note: NoteFeatures, head: Proposal, heads: Sequence[int], near: Sequence[Proposal]
    ) -> list[Keys]:
        """`heads` are the first tokens of all the note's records, in order."""
        pieces, options, opinions = note.note.pieces, [], note.opinions(self.target)
        for cell in near:
            after = cell.first >= head.past
            start, end = (head.past, cell.first) if after else (cell.past, head.first)
            others = bisect_left(heads, end) - bisect_left(heads, start)
            between = {piece.word for piece in pieces[start:end]}
            side = f"cell {after}"
            traits = [
                f"{side} {binned(end - start)} away",
                f"{side} past {min(others, 2)} records",
                f"{side} past a break {not between.isdisjoint(BREAKS)}",
                f"{side} past a comma {',' in between}",
                f"{side} is a record {cell.first in heads}",
            ]
            traits += [
                f"rules pair them {record[0] <= head.span[0] < record[1]}"
                for opinion in opinions.at(cell.first, cell.past)
                if (record := opinion.record) and opinion.normal == cell.normal
            ]
            options.append(note.of(self.target, cell, traits))
        return options


@dataclass(frozen=True, repr=False)
class ReadRecord:
    head: Proposal
    cells: list[Value]
    """The head's value comes first."""
    probability: float


class Records(Mentions, FieldQuestion):
    """Finds the cell that names each record, and then the record's other cells around it."""

    def __init__(self, head: Proposer, cells: Iterable[Proposer]) -> None:
        super().__init__(head)
        self._cells = list(map(Cell, cells))

    def _aligned(self, note: NoteFeatures, gold: Note) -> list[tuple[Record, list[Proposal]]]:
        """Each record with its likeliest mentions: those that its other cells are nearest to."""
        name, aligned, used = self.target.name, [], set[int]()
        named = [record for record in records(gold, self.target.within) if name in record]
        for record, mentions in zip(named, self.places(note, gold), strict=True):
            free = [mention for mention in mentions if mention.first not in used] or mentions
            fits = [self._fit(note, mention, record) for mention in free]
            best = [mention for mention, fit in zip(free, fits, strict=True) if fit == max(fits)]
            used.update(mention.first for mention in best[:1])
            aligned.append((record, best))
        return aligned

    def _fit(self, note: NoteFeatures, head: Proposal, record: Record) -> float:
        fit = 0.0
        for cell in self._cells:
            if cell.target.name in record:
                wanted = cell.target.normal(record[cell.target.name])
                same = (each for each in cell.near(note, head) if each.normal == wanted)
                fit += max((1 / (1 + abs(each.first - head.first)) for each in same), default=0)
        return fit

    def examples(self, note: NoteFeatures, gold: Note, thinning: Thinning) -> Iterator[Example]:
        aligned = [pair for pair in self._aligned(note, gold) if pair[1]]
        yield from self._examples(note, [mentions for _, mentions in aligned], thinning)
        heads = sorted(mentions[0].first for _, mentions in aligned)
        for record, (head, *_) in aligned:
            for cell in self._cells:
                near, text = cell.near(note, head), record.get(cell.target.name)
                wanted = cell.target.normal(text) if text else None
                right = [each.normal == wanted for each in near]
                yield Example(cell.options(note, head, heads, near), right)

    def decide(self, note: NoteFeatures, weights: Weights) -> Decision:
        scored = without_overlaps(self.scored(note, weights))
        taken = [(head, chance) for head, chance in scored if chance >= TAKEN][:MOST_RECORDS]
        heads, names = sorted(head.first for head, _ in taken), {head.normal for head, _ in taken}
        kept = self._without_repeats(self._read(note, weights, *each, heads) for each in taken)
        doubts = [(each.probability, " ".join(cell.text for cell in each.cells)) for each in kept]
        passed_over = (each for each in scored[len(taken) :] if each[0].normal not in names)
        doubts += [(1 - chance, head.value) for head, chance in passed_over]
        order = list(self.target.lexer.codebook.fields)
        rows = (sorted(each.cells, key=lambda cell: order.index(cell.field)) for each in kept)
        value = list_value(self.target.within, rows, DecidedBy.LEARNED)
        shown = [text for sure, text in sorted(doubts)[:MOST_SHOWN] if sure < SURE]
        return Decision(value, prod(probability for probability, _ in doubts), shown)

    def _read(
        self, note: NoteFeatures, weights: Weights, head: Proposal, chance: float, heads: list[int]
    ) -> ReadRecord:
        cells = [self._value(note, head)]
        for cell in self._cells:
            near = cell.near(note, head)
            [chances] = weights.probabilities([cell.options(note, head, heads, near)])
            decision = cell.choose(note, zip(near, chances, strict=True))
            cells += filter(None, [decision.value])
            chance *= decision.probability
        return ReadRecord(head, cells, chance)

    def _without_repeats(self, found: Iterable[ReadRecord]) -> list[ReadRecord]:
        """A name that the note repeats is one record, unless its mentions have different cells.

        Records that no word names, such as twins, may be alike. They come in the note's order.
        """
        is_named = self.target.field.kind.found_by in ("term", "name", "code")
        normal = {cell.target.name: cell.target.normal for cell in self._cells}
        kept, by_name = [], defaultdict[Hashable, list[set[Hashable]]](list)
        for record in sorted(found, key=lambda record: -len(record.cells)):
            cells: set[Hashable] = {(c.field, normal[c.field](c.text)) for c in record.cells[1:]}
            if not (is_named and any(cells <= other for other in by_name[record.head.normal])):
                by_name[record.head.normal].append(cells)
                kept.append(record)
        return sorted(kept, key=lambda record: record.head.first)
