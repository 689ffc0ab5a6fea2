"""What the rules say of each place of a note. The learner weighs that, and need not follow it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from cartella.systems.language.text import Span
from cartella.systems.learned.values.targets import MENTION, Target
from cartella.systems.learned.values.tokens import SplitNote
from cartella.systems.lexer.reading import cells
from cartella.systems.lexer.spans import spans_of
from cartella.systems.records.reader import list_readers


class Opinion(NamedTuple):
    """A value that the rules considered."""

    value: str
    normal: Hashable
    span: Span
    verdict: str
    """How far they trust it, and whether they chose it or ruled it out."""
    record: Span | None = None
    """For a cell, the place of the record that they gave it to."""


class Opinions:
    """The rules' opinions on one target in one note."""

    def __init__(self, target: Target, note: SplitNote) -> None:
        self.all = list(_of_spans(target, note) if target.field is MENTION else _of(target, note))
        self._by_token = defaultdict[int, list[Opinion]](list)
        for opinion in self.all:
            for at in range(*note.place(opinion.span)):
                self._by_token[at].append(opinion)
        chosen = note.read_by(target.lexer).chosen.get(target.name)
        self.chosen = chosen and target.normal(chosen.value)

    def at(self, first: int, past: int) -> list[Opinion]:
        if not self.all:
            return []
        places = (self._by_token.get(at, ()) for at in range(first, past))
        return list(dict.fromkeys(opinion for place in places for opinion in place))


def _of(target: Target, note: SplitNote) -> Iterator[Opinion]:
    reading, fields = note.read_by(target.lexer), target.lexer.codebook.fields
    for name, candidates in reading.candidates.items():
        if name != target.name and not (name in fields and target.name in fields[name].parts):
            continue
        chosen = reading.chosen.get(name)
        for candidate in candidates:
            verdict: str = candidate.trust
            if candidate.scope:
                verdict = f"{candidate.scope} {candidate.scope_sure}"
            elif chosen and chosen.key is candidate.key:
                verdict = f"chosen {verdict}"
            if candidate.implied:
                verdict = "implied"
            for cell, value, span in cells(candidate, target.lexer.grammar):
                if cell == target.name and candidate.plausible:
                    yield Opinion(value, target.normal(value), span, verdict)
    for lead in reading.leads.get(target.name, ()):
        yield Opinion("", None, lead.span, "lead")
    if target.within:
        yield from _of_records(target, note, target.within, target.name)


def _of_records(target: Target, note: SplitNote, name: str, cell: str | None) -> Iterator[Opinion]:
    for reader in list_readers(target.splitter.lexer):
        for record in note.records(reader) if reader.name == name else ():
            value = record.cells.get(cell) if cell else record.head
            if value and value.span:
                normal, verdict = target.normal(value.text), f"record {record.trust}"
                yield Opinion(value.text, normal, value.span, verdict, record.span)


def _of_spans(target: Target, note: SplitNote) -> Iterator[Opinion]:
    for span in spans_of(target.lexer, note.reading):
        if span.label == target.name:
            text = note.text[span.start : span.end]
            yield Opinion(text, target.normal(text), span[:2], "marked")
    yield from _of_records(target, note, target.name, None)
