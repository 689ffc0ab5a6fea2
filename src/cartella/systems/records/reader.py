"""Find the records of each list of a codebook.

A drug, a test or a labelled item opens a record. With no name to go by, as with twins, a record
opens at words such as `primo gemello`, or else at each of its measurements.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter

from cartella.study.records import MOST_RECORDS
from cartella.study.values import words_of
from cartella.systems.answer import (
    BETWEEN_VALUES,
    DecidedBy,
    Flag,
    FlagKind,
    Value,
    list_value,
)
from cartella.systems.language.text import overlap, sentences
from cartella.systems.language.thesaurus import thesaurus_of
from cartella.systems.lexer.candidate import Span
from cartella.systems.lexer.document import Document
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.names.finder import NameFinder
from cartella.systems.lexer.names.found import FoundName
from cartella.systems.lexer.reading import Reading
from cartella.systems.records.cells import CellReader
from cartella.systems.records.found import FoundList, FoundRecord, copied
from cartella.systems.records.pieces import PieceCutter
from cartella.systems.records.results import paired_results
from cartella.systems.records.tables import table_records
from cartella.systems.records.therapy import TherapyFilter

DRUG_ROLES = ("dose", "dosing", "frequency", "route", "duration", "unit")
# In characters: the most that a name's own words run on, and that a dose stands before it.
LONGEST_STRETCH, DOSE_BEFORE = 160, 30
# A note's flags must fit in one cell of a spreadsheet.
MOST_SHOWN = 10


class _Sentences:
    def __init__(self, doc: Document) -> None:
        self.spans = sentences(doc.flat)

    def around(self, span: Span) -> Span:
        """The sentences that hold a span."""
        first, last = (
            max(bisect_right(self.spans, at, key=itemgetter(0)) - 1, 0)
            for at in (span[0], span[1] - 1)
        )
        return min(self.spans[first][0], span[0]), max(self.spans[last][1], span[1])


class ListReader:
    """Reads one list."""

    def __init__(self, lexer: Lexer, name: str) -> None:
        self._lexer, self.name, pack = lexer, name, lexer.grammar.pack
        self.field = field = lexer.codebook.fields[name]
        terms = [cell for cell, spec in field.fields.items() if spec.kind.found_by == "term"]
        self.head = field.key if field.key in terms else next(iter(terms), "")
        """The cell that names a record, if any does."""
        self._cells = CellReader(lexer, name, self.head)
        head = field.fields.get(self.head)
        words = [name, field.description, *([self.head, head.description] if head else [])]
        has_result = "result" in self._cells.roles
        synonyms = (*field.synonyms, *(head.synonyms if head else ()))
        self._names = NameFinder(pack, words, synonyms, has_result=has_result)
        self._therapy = TherapyFilter(
            pack.records.drugs, self._names.mentions, keyed=bool(field.key)
        )
        self._cutter = PieceCutter(pack, lexer.uncued.scanner.units)
        joins = "|".join(pack.records.joins.split()) or "(?!)"
        self._breaks = re.compile(rf"[,;.]\s|\n| (?:{joins}) ")
        stem = thesaurus_of(pack).stem
        nouns = "|".join(rf"{stem(word).rstrip('~')}\w*" for word in words_of(name)[:1])
        opening = pack.records.items.opening.replace("{noun}", nouns or "(?!)")
        self._opening = re.compile(rf"(?<!\w)(?:{opening})(?![a-z])")

    def read(self, reading: Reading) -> FoundList:
        doc, subject = reading.doc, self._names.subject if self.head else ""
        if any(self.name in fields for fields in reading.voids.values()) or not doc.flat.strip():
            return FoundList([], [], vouched=True)
        around = _Sentences(doc)
        roles: tuple[str, ...]
        if subject == "tests":
            records, unread = self._results(doc, around)
            records, roles = self.qualified(reading, records, deniable=False), ("result", "unit")
        elif subject == "drugs":
            records, unread = self._drugs(reading, around)
            roles = DRUG_ROLES
        else:
            found = self._items(doc, around) if self.head else self._unnamed(doc, around)
            records = self.qualified(reading, found)
            roles = DRUG_ROLES if self._names.of_drugs else ()
            read = {around.around(record.span) for record in found}
            # Twins that were found are all that there are. Other things may be named anywhere.
            is_whole = found and not self.head
            unread = [] if is_whole else [span for span in around.spans if span not in read]
        if self._cells.unreadable(*roles):
            records = [record.doubted() for record in records]
            unread += [around.around(record.span) for record in records]
        # A drug's or a test's row reads as its line does.
        for table, rows in () if subject else table_records(doc, self._cells):
            records = [record for record in records if not overlap(record.span, table)] + rows
            unread = [span for span in unread if not overlap(span, table)]
        is_known = subject or any(record.trust == "sure" for record in records)
        if len(records) > MOST_RECORDS:
            return FoundList([], [], vouched=False)
        return FoundList(records, sorted(set(unread)), bool(is_known) and not (subject and unread))

    def qualified(
        self, reading: Reading, records: list[FoundRecord], *, deniable: bool = True
    ) -> list[FoundRecord]:
        """Drop the records that the note denies or gives to a relative, and doubt the hedged."""
        spans = [record.head.span or record.span for record in records]
        kept = []
        for record, probe in zip(
            records, self._lexer.qualify_spans(reading, self.name, spans), strict=True
        ):
            component = probe.scope.partition(".")[0]
            # A drug that is advised is the therapy, and a test that is negative has a result.
            is_advised = component == "plans" and self._names.subject == "drugs"
            # A twin is a relative, and the subject of its record.
            is_subject = component == "family" and not self.head
            if not component or is_subject or (component != "family" and not deniable):
                kept.append(record)
            elif is_advised:
                kept.append(record if len(record.cells) > 1 else record.doubted())
            elif not probe.scope_sure:
                kept.append(record.doubted("unlikely"))
        return kept

    def _record(
        self, doc: Document, cells: Iterable[Value], stretch: Span, found: FoundName | None = None
    ) -> FoundRecord:
        """A record of these cells, and of whichever others its stretch gives."""
        named = {cell.field: cell for cell in cells}
        typed = list(self._cells.by_type(doc, stretch, set(named)))
        record = FoundRecord(named | {cell.field: cell for cell, _ in typed if cell})
        record = record.doubted(found.trust) if found else record
        return record if all(sure for _, sure in typed) else record.doubted()

    def _results(self, doc: Document, around: _Sentences) -> tuple[list[FoundRecord], list[Span]]:
        records, unread = [], []
        for pair in paired_results(self._cutter, doc):
            place = pair.result.start, pair.result.end
            if not pair.test:
                unread.append(around.around(place))
                continue
            result = self._cells.with_unit(doc, "result", place, pair.result.unit_at)
            cells = [copied(self.head, doc.note, pair.test), *result]
            sentence = around.around(place)
            record = self._record(doc, cells, sentence, FoundName(pair.test, pair.trust))
            if self._cells.roles["result"] not in record.cells:
                # The result does not fit the cell's type: `negativo`, where a number is asked for.
                record = record.doubted("unlikely")
            records.append(record.doubted() if self._names.narrowed else record)
        return records, unread

    def _stretches(self, names: list[FoundName], around: _Sentences) -> Iterator[Span]:
        """Yield the words after each name that are its own: up to the next name, in its item."""
        for name, following in pairwise([*names, None]):
            assert name
            end = (name.item or around.around(name.span))[1]
            end = min(end, name.span[1] + LONGEST_STRETCH, following.span[0] if following else end)
            yield name.span[1], max(end, name.span[1])

    def _drugs(self, reading: Reading, around: _Sentences) -> tuple[list[FoundRecord], list[Span]]:
        doc, names = reading.doc, self._names.find(reading.doc)
        befores = [(max(name.span[0] - DOSE_BEFORE, 0), name.span[0]) for name in names]
        found = {}
        for at, stretch in enumerate(self._stretches(names, around)):
            # The dose of `… e 5 mg di ramipril` is the next drug's.
            nexts = (
                self._cells.dose_before(doc.flat, befores[at + 1]) if at + 1 < len(names) else None
            )
            stretch = (
                stretch[0],
                max(min(stretch[1], nexts.start()), stretch[0]) if nexts else stretch[1],
            )
            cells = [copied(self.head, doc.note, names[at].span)]
            cells += self._cells.of_drug(doc, stretch, befores[at])
            found[names[at].span] = self._record(doc, cells, stretch, names[at]), stretch
        live = self.qualified(reading, [record for record, _ in found.values()])
        placed = [(record, found[record.head.span or record.span][1]) for record in live]
        taken = [record.span for record, _ in found.values()]
        left = (span for span in self._names.signs_of_drugs(doc) if not _overlaps(span, taken))
        return self._therapy.keep(doc.flat, placed), list(map(around.around, left))

    def _items(self, doc: Document, around: _Sentences) -> list[FoundRecord]:
        names, records = self._names.find(doc), dict[str, FoundRecord]()
        past = 0
        for name, stretch in zip(names, self._stretches(names, around), strict=True):
            cells = [copied(self.head, doc.note, name.span)]
            if self._names.of_drugs:
                cells += self._cells.of_drug(doc, stretch, (name.span[0], name.span[0]))
            record = self._record(doc, cells, name.item or self._clause(doc, stretch), name)
            if len(record.cells) == 1 and not name.item:
                # `nel 2018 una quadrantectomia`
                start = max(around.around(name.span)[0], past)
                breaks = list(self._breaks.finditer(doc.flat, start, name.span[0]))
                before = breaks[-1].end() if breaks else start, name.span[0]
                record = self._record(doc, cells, before, name)
            past = record.span[1]
            records.setdefault(str(record).lower(), record)
        return list(records.values())

    def _clause(self, doc: Document, stretch: Span) -> Span:
        cut = self._breaks.search(doc.flat, *stretch)
        return stretch[0], cut.start() if cut else stretch[1]

    def _unnamed(self, doc: Document, around: _Sentences) -> list[FoundRecord]:
        openings = list(self._opening.finditer(doc.flat))
        starts = [opening.start() for opening in openings]
        if len(starts) < 2:
            return self._by_measurements(doc, around)
        # The last record runs as far as its paragraph, or a little further than the one before.
        paragraph = re.compile(r"\n\s*\n|$").search(doc.flat, starts[-1])
        reach = around.around((starts[-1], min(2 * starts[-1] - starts[-2], len(doc.flat))))[1]
        ends = [*starts[1:], min(reach, paragraph.start() if paragraph else reach)]
        stretches = zip((opening.end() for opening in openings), ends, strict=True)
        records = (self._record(doc, [], stretch) for stretch in stretches)
        filled = [record for record in records if record.cells]
        # A cell that only some have was probably written in a way that the rules miss.
        named = {cell for record in filled for cell in record.cells}
        return [
            record if len(record.cells) == len(named) else record.doubted() for record in filled
        ]

    def _by_measurements(self, doc: Document, around: _Sentences) -> list[FoundRecord]:
        """One record for each value of the first measured cell, with the words that lead to it."""
        numeric = [
            cell for cell, field in self.field.fields.items() if field.numeric and field.unit
        ]
        values = list(self._cells.measured(doc, numeric[0], (0, len(doc.flat)))) if numeric else []
        spans = [value.span for value in values if value.span]
        cuts = [around.around(spans[0])[0]] if spans else []
        for (_, end), (start, _) in pairwise(spans):
            breaks = list(self._breaks.finditer(doc.flat, end, start))
            cuts.append(breaks[-1].end() if breaks else end)
        cuts += [around.around(spans[-1])[1]] if spans else []
        stretches = zip(values, pairwise(cuts), strict=True)
        return [self._record(doc, [value], stretch).doubted() for value, stretch in stretches]

    def is_record(self, cells: Container[str]) -> bool:
        """Whether these cells make a record: it needs its name, and a test needs its result."""
        result = self._cells.roles.get("result") if self._names.subject == "tests" else None
        return all(cell in cells for cell in (self.head, self.field.key, result) if cell)

    def value(self, records: Iterable[FoundRecord], by: DecidedBy) -> Value | None:
        """The records as the list's value, with their cells in the codebook's order."""
        keyed = (record for record in records if self.is_record(record.cells))
        rows = (
            [record.cells[cell] for cell in self.field.fields if cell in record.cells]
            for record in sorted(keyed, key=lambda record: record.span)
        )
        return list_value(self.name, rows, by)

    def flag(self, doubtful: Iterable[FoundRecord]) -> Flag:
        shown = BETWEEN_VALUES.join(list(map(str, doubtful))[:MOST_SHOWN])
        return Flag(FlagKind.UNCERTAIN, self.name, shown)


def _overlaps(span: Span, spans: list[Span]) -> bool:
    at = bisect_left(spans, span[1], key=itemgetter(0))
    return any(span[0] < end for _, end in spans[max(at - 2, 0) : at])


@lru_cache(maxsize=8)
def list_readers(lexer: Lexer) -> list[ListReader]:
    fields = lexer.codebook.fields.items()
    return [ListReader(lexer, name) for name, field in fields if field.kind.has_records]


def lists_by_rules(lexer: Lexer, reading: Reading) -> tuple[list[Value], list[Flag]]:
    """Each list as the rules alone give it, with a flag on any that they cannot vouch for."""
    values, flags = [], []
    for reader in list_readers(lexer):
        found = reader.read(reading)
        kept = (record for record in found.records if record.trust != "unlikely")
        if value := reader.value(kept, DecidedBy.RULES):
            values.append(value)
        doubtful = [record for record in found.records if record.trust != "sure"]
        if doubtful or not found.vouched:
            flags.append(reader.flag(doubtful))
    return values, flags
