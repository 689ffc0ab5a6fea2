"""How `quoted` reads a list: the model judges the rules' doubts, and reads what they cannot.

It writes records only for the passages that the rules leave unread. Each cell must then be in
its passage, and the model must call the record true.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

from cartella.systems.answer import DecidedBy, Flag, Value
from cartella.systems.checks.claims import QuotedValue
from cartella.systems.checks.records import check_list
from cartella.systems.language.text import overlap
from cartella.systems.lexer.candidate import Span
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.reading import Reading
from cartella.systems.prompted.questions import ClosedQuestion, Said, passage
from cartella.systems.records.found import FoundRecord
from cartella.systems.records.reader import ListReader

# In characters. Neighbouring sentences are read together, and a longer one in parts.
LONGEST_PASSAGE, LONGEST_GAP = 400, 4


@dataclass(frozen=True, repr=False)
class JudgedList:
    value: Value | None
    flags: list[Flag]
    asked: int
    settled: int
    """How many cells the model was asked about, and how many the rules were sure of."""


def judge_list(
    lexer: Lexer, reading: Reading, reader: ListReader
) -> Generator[ClosedQuestion, Said, JudgedList]:
    found = reader.read(reading)
    kept = [record for record in found.records if record.trust == "sure"]
    doubts = [record for record in found.records if record.trust != "sure"]
    written, settled = list[FoundRecord](), sum(len(record.cells) for record in kept)
    for span in _passages(reading.note, found.unread):
        text = " ".join(reading.note[slice(*span)].split())
        rows = yield ClosedQuestion(reader.name, "records", passage=text)
        assert isinstance(rows, list)
        written += _located(lexer, reading, reader, rows, span)
    written = reader.qualified(reading, written)
    # What the model wrote adds to the rules' records. It replaces one only by saying more.
    written = [new for new in written if not any(_covers(old, new) for old in found.records)]
    doubts = [old for old in doubts if not any(_covers(new, old) for new in written)]
    written = [new for new in written if not any(_same_head(old, new) for old in kept)]
    flagged, asked = [], 0
    for record in sorted([*doubts, *written], key=lambda record: record.span):
        is_likely = record in doubts and record.trust == "likely"
        # The doubt about a twin is which cells it has, and a false would drop them all.
        if is_likely and not reader.head:
            is_true: Said = True
        else:
            is_true = yield _is_it_true(reading, reader, record)
            asked += len(record.cells)
        if is_true:
            kept.append(record)
        # A small model calls most records true, even those that lack a cell, so it lifts no flag.
        if is_true or is_likely:
            flagged.append(record)
    flags = [reader.flag(flagged)] if flagged else []
    value = reader.value(kept, DecidedBy.MODEL if asked else DecidedBy.RULES)
    return JudgedList(value, flags, asked, settled)


def _is_it_true(reading: Reading, reader: ListReader, record: FoundRecord) -> ClosedQuestion:
    start, end = passage(reading, reading.doc.at_span(reader.name, "", record.span, "likely"))
    cells = {name: cell.text for name, cell in record.cells.items()}
    text = " ".join(reading.note[start:end].split())
    return ClosedQuestion(reader.name, "record", passage=text, cells=cells)


def _passages(note: str, sentences: list[Span]) -> Iterator[Span]:
    joined: list[Span] = []
    for start, end in sentences:
        if (
            joined
            and start - joined[-1][1] <= LONGEST_GAP
            and end - joined[-1][0] <= LONGEST_PASSAGE
        ):
            joined[-1] = joined[-1][0], end
        else:
            joined.append((start, end))
    for start, end in joined:
        while end - start > 2 * LONGEST_PASSAGE:
            window = start + LONGEST_PASSAGE // 2, start + LONGEST_PASSAGE
            cut = max(note.rfind(", ", *window), 0) or max(note.rfind(" ", *window), 0) or window[1]
            yield start, cut
            start = cut
        yield start, end


def _located(
    lexer: Lexer, reading: Reading, reader: ListReader, rows: list[dict[str, str]], span: Span
) -> Iterator[FoundRecord]:
    """The records that the passage supports, with their places in the note."""
    claims = [
        {name: QuotedValue(text) for name, text in row.items() if text.strip()} for row in rows
    ]
    if not (claims := list(filter(None, claims))):
        return
    inside = lexer.read(reading.note[slice(*span)])
    if kept := check_list(lexer, inside, reader.name, claims, DecidedBy.MODEL).kept:
        for cells in kept.moved(lambda place: (span[0] + place[0], span[0] + place[1])).records:
            named = {cell.field: replace(cell, by=DecidedBy.MODEL) for cell in cells}
            if reader.is_record(named):
                first = {reader.head: named[reader.head]} if reader.head else {}
                yield FoundRecord(first | named, "likely")


def _overlap(cell: Value | None, other: Value | None) -> bool:
    if not (cell and other and cell.span and other.span):
        return False
    return overlap(cell.span, other.span)


def _same_head(record: FoundRecord, other: FoundRecord) -> bool:
    return _overlap(record.head, other.head)


def _covers(record: FoundRecord, other: FoundRecord) -> bool:
    """Whether the record has all that the other has, at the same places."""
    return all(_overlap(record.cells.get(name), cell) for name, cell in other.cells.items())
