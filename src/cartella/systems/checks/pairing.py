"""Judge whether a cell's place goes with a record's key, from how the note is cut into items.

A cell belongs to the key before it, unless it leads up to the next one (`5 mg di ramipril`).
It may also serve several keys: as their heading, after their list, or as one of a parallel list.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from cartella.systems.checks.words import check_words, is_ordinary
from cartella.systems.language.drugs import drug_lexicon
from cartella.systems.language.numbers.quantities import TIME
from cartella.systems.language.pack import LanguagePack
from cartella.systems.language.text import Span, is_listed, overlap
from cartella.systems.lexer.document import Document
from cartella.systems.lexer.layout import merge_spans

WORD = re.compile(r"[^\W\d_]+")
MARKS = re.compile(
    r"(?P<PARAGRAPH>\n\s*\n) | (?P<line>\n) | (?P<SENTENCE>[.!?](?=[ \t]+[A-Z])) | (?P<LINE>;)"
    r"| (?P<COMMA> ,(?!\d) | (?<!\d), | \.(?=\s) | \u2022 | \s[-+/\u2013]\s )"
    r"| (?P<word>[^\W\d_]+)",
    re.VERBOSE,
)
HEADING_END = re.compile(r"[ \t*)]*:[ \t*]*\r?\n")
# In characters: a line that may have been wrapped, and a gap that is too long to be sure of.
WRAPPED_LINE, FAR = 50, 300
# In characters, without spaces: what may stand between two items of a list.
LONGEST_LINK = 12


class Break(IntEnum):
    """How strongly a mark parts the words on either side."""

    NONE = 0
    COMMA = 1
    LINE = 2
    SENTENCE = 3
    PARAGRAPH = 4


class Fit(IntEnum):
    """How well a cell's place goes with a key's, the best first."""

    TOGETHER = 0
    UNSURE = 1
    OTHER_NAME = 2
    """It follows a word that may name something which the answer lacks."""
    MISPLACED = 3


class KeyPlace(NamedTuple):
    span: Span
    normal: Hashable
    """The same for every mention of one key."""


class NoteItems:
    """The breaks and the amounts of a note, by place."""

    def __init__(self, doc: Document, pack: LanguagePack) -> None:
        self.flat, self.pack, self.words = doc.flat, pack, check_words(pack)
        self._breaks: dict[Break, list[int]] = {strength: [] for strength in list(Break)[:0:-1]}
        for mark in MARKS.finditer(doc.note):
            if strength := self._strength_of(mark):
                self._breaks[strength].append(mark.start())
        figures = (quantity for quantity in doc.quantities if not quantity.spelt)
        self._amounts = {
            quantity.start: bool(quantity.unit)
            for quantity in figures
            if not (quantity.unit and quantity.unit.dimension == TIME)
        }
        self._amount_starts = sorted(self._amounts)

    def _strength_of(self, mark: re.Match[str]) -> Break:
        if mark["word"]:
            is_join = is_listed(self.flat[slice(*mark.span())], self.words.joins)
            # Not the `e` of `e.v.`
            return (
                Break.COMMA
                if is_join and not mark.string.startswith(".", mark.end())
                else Break.NONE
            )
        if mark["SENTENCE"]:
            last = self.words_in(mark.start() - LONGEST_LINK, mark.start())[-1:]
            is_short_form = (
                last
                and self.flat.endswith(last[0], 0, mark.start())
                and last[0] in self.pack.words.sentences.cut_short
            )
            return Break.NONE if is_short_form else Break.SENTENCE
        if not mark["line"]:
            return Break[str(mark.lastgroup)]
        note, at = mark.string, mark.start()
        line, following = note[max(at - WRAPPED_LINE, 0) : at], note[at + 1 : at + 2]
        is_full = len(line) == WRAPPED_LINE and not re.search(r"[\n|\t]|[.:]\s*$", line)
        return (
            Break.COMMA
            if is_full and following.isalnum() and not following.isupper()
            else Break.LINE
        )

    def count(self, strength: Break, start: int, end: int) -> int:
        places = self._breaks[strength]
        return bisect_left(places, end) - bisect_left(places, start)

    def strength(self, start: int, end: int) -> Break:
        """The strongest break between two places."""
        return next((kind for kind in self._breaks if self.count(kind, start, end) > 0), Break.NONE)

    def last_break(self, end: int) -> int:
        before = (
            places[at - 1] for places in self._breaks.values() if (at := bisect_left(places, end))
        )
        return max(before, default=0)

    def is_amount(self, span: Span) -> bool:
        """Whether it opens with a number that is no date or time. An amount has one owner."""
        return span[0] in self._amounts

    def is_measured(self, span: Span) -> bool:
        return self._amounts.get(span[0], False)

    def has_amount(self, start: int, end: int) -> bool:
        return bisect_left(self._amount_starts, end) > bisect_left(self._amount_starts, start)

    def words_in(self, start: int, end: int) -> list[str]:
        return WORD.findall(self.flat, max(start, end - FAR, 0), end)

    def only_links(self, start: int, end: int) -> bool:
        """Whether only marks and small words stand between two places."""
        gap = "".join(self.flat[start:end].split()) if end - start < FAR else "0"
        small = f"{self.pack.descriptions.small} {self.words.joins}"
        is_short = len(gap) <= LONGEST_LINK and not re.search(r"\d", gap)
        return is_short and all(is_listed(word, small) for word in self.words_in(start, end))

    def runs(self, spans: list[Span]) -> list[range]:
        """For each span, the places in the list of those that it stands in a row with."""
        runs, first = list[range](), 0
        for past in range(1, len(spans) + 1):
            gap = (spans[past - 1][1], spans[past][0]) if past < len(spans) else None
            if not (gap and self.only_links(*gap) and self.strength(*gap) < Break.SENTENCE):
                runs += [range(first, past)] * (past - first)
                first = past
        return runs


class CellPairing:
    """Judges the places of one field's cells, among the keys of all of a list's records.

    `values` are the places of whatever any record gives for the field, and `given` has those of
    the records of each key. `label` has the words by which the note may name the field.
    """

    def __init__(
        self,
        items: NoteItems,
        keys: list[KeyPlace],
        values: Iterable[Span],
        given: Mapping[Hashable, set[Span]],
        label: frozenset[str],
    ) -> None:
        self._items, self._keys, self._given, self._label = items, keys, given, label
        self._values = merge_spans(values)
        self._key_spans = [key.span for key in keys]
        self._key_runs, self._value_runs = items.runs(self._key_spans), items.runs(self._values)
        self._sides = cache(self._sides_of)

    def fit(self, key: KeyPlace, cell: Span) -> Fit:
        if overlap(cell, key.span):
            return Fit.TOGETHER
        if (parallel := self._in_parallel(key, cell)) is not None:
            return parallel
        if key.span[1] <= cell[0]:
            return self._after_key(key, cell)
        return self._before_key(key, cell)

    def _key_before(self, cell: Span) -> KeyPlace | None:
        at = bisect_left(self._key_spans, (cell[1],))
        return self._keys[at - 1] if at else None

    def _key_after(self, cell: Span) -> KeyPlace | None:
        at = bisect_left(self._key_spans, (cell[1],))
        return self._keys[at] if at < len(self._keys) else None

    def _value_at(self, place: int) -> int:
        """The index of the first value that ends after a place."""
        return bisect_right(self._values, place, key=lambda span: span[1])

    def _values_between(self, start: int, end: int) -> list[Span]:
        return self._values[self._value_at(start) : self._value_at(end)]

    def _in_parallel(self, key: KeyPlace, cell: Span) -> Fit | None:
        """Judge by their order, where a row of keys has a row of as many values beside it."""
        key_at, cell_at = bisect_left(self._key_spans, key.span), self._value_at(cell[0])
        if self._key_spans[key_at : key_at + 1] != [key.span]:
            return None
        keys, values = self._key_runs[key_at], self._value_runs[cell_at]
        if not len(keys) == len(values) > 1:
            return None
        earlier, start = self._key_before(cell), self._values[values[0]][0]
        is_free = not earlier or self._items.strength(earlier.span[1], start) >= Break.LINE
        leads = is_free and self._key_after(cell) == self._keys[keys[0]]
        if leads or earlier == self._keys[keys[-1]]:
            return Fit.TOGETHER if key_at - keys[0] == cell_at - values[0] else Fit.MISPLACED
        return None

    def _sides_of(self, cell: Span) -> tuple[bool, bool]:
        """Whether the cell may belong to the key before it, and whether to the one after it."""
        items, earlier, later = self._items, self._key_before(cell), self._key_after(cell)
        if not (earlier and later):
            return bool(earlier), bool(later)
        if earlier.span[1] > cell[0]:
            return True, False
        gap_before, gap_after = (earlier.span[1], cell[0]), (cell[1], later.span[0])
        before, after = items.strength(*gap_before), items.strength(*gap_after)
        is_tight = not after and items.only_links(*gap_after)
        if before >= Break.LINE:
            opens_item = after < Break.LINE and "\n" not in items.flat[slice(*gap_after)]
            if opens_item or HEADING_END.match(items.flat, cell[1]):
                return False, True
        elif is_tight and items.words_in(*gap_after):
            if not items.is_amount(cell):
                return True, True  # `tampone positivo per influenza`
            if before:
                return False, True  # `ramipril e 5 mg di bisoprololo`
        elif is_tight and before and items.flat.startswith(":", cell[1]):
            return False, True  # `Hb 10. 5/3/24: PCR`
        if before >= Break.LINE or after <= before > Break.NONE:
            return True, after < before or not items.is_measured(cell)
        # With no marks at all, `1 cp ramipril 2 cp lasix` shows its direction by the first item.
        own = self._given.get(earlier.normal, set())
        first = self._value_at(earlier.span[0])
        leading = self._values[max(first - 1, 0) : first]
        leads = any(span in own and self._leads_up_to(span, earlier) for span in leading)
        return True, is_tight and (leads or bool(self._values_between(*gap_before)))

    def _leads_up_to(self, cell: Span, key: KeyPlace) -> bool:
        gap = cell[1], key.span[0]
        return not self._items.strength(*gap) and self._items.only_links(*gap)

    def _after_key(self, key: KeyPlace, cell: Span) -> Fit:
        items, gap = self._items, (key.span[1], cell[0])
        nearest, later = self._key_before(cell), self._key_after(cell)
        if nearest and not self._sides(cell)[0]:
            return Fit.UNSURE if later and later.normal == key.normal else Fit.MISPLACED
        if nearest and nearest.span > key.span:
            if nearest.normal == key.normal:
                return self._after_key(nearest, cell)
            return self._shared(key, nearest, cell)
        if items.is_amount(cell) and items.strength(*gap):
            words = items.words_in(max(items.last_break(cell[0]), gap[0]), cell[0])
            if any(map(drug_lexicon(items.pack).is_drug, words)):
                return Fit.MISPLACED if items.has_amount(*gap) else Fit.OTHER_NAME
            if words and items.has_amount(*gap) and self._may_be_name(words[-1]):
                return Fit.OTHER_NAME
        is_far = items.count(Break.SENTENCE, *gap) > 1 or items.count(Break.PARAGRAPH, *gap)
        return Fit.UNSURE if is_far or gap[1] - gap[0] > FAR else Fit.TOGETHER

    def _may_be_name(self, word: str) -> bool:
        return len(word) > 1 and word not in self._label and not is_ordinary(word, self._items.pack)

    def _shared(self, key: KeyPlace, nearest: KeyPlace, cell: Span) -> Fit:
        """Judge a cell that follows another key than its own."""
        items, gap, keys_gap = self._items, (key.span[1], cell[0]), (key.span[1], nearest.span[0])
        said = [
            *items.words_in(nearest.span[1], cell[0]),
            *items.words_in(cell[1], cell[1] + 12)[:1],
        ]
        is_given = cell in self._given.get(nearest.normal, ())
        if is_given and any(is_listed(word, items.words.sharing) for word in said):
            return Fit.TOGETHER
        if items.strength(*gap) >= Break.LINE or gap[1] - gap[0] > FAR:
            return Fit.MISPLACED
        if self._values_between(*gap):
            return Fit.MISPLACED
        if not (items.strength(*keys_gap) or items.has_amount(*keys_gap)):
            return Fit.TOGETHER  # two names of one thing: `Lasix (furosemide) 25 mg`
        if items.is_amount(cell):
            is_pair = items.only_links(*keys_gap) and "," not in items.flat[slice(*keys_gap)]
            is_ordered = items.pack.records.tests.respectively in items.words_in(*gap)
            return Fit.UNSURE if (is_given and is_pair) or is_ordered else Fit.MISPLACED
        run = self._key_runs[bisect_left(self._key_spans, nearest.span)]
        # `troponina, CPK e LDH negativi`
        return Fit.TOGETHER if self._key_spans[run[0]] <= key.span else Fit.UNSURE

    def _before_key(self, key: KeyPlace, cell: Span) -> Fit:
        items, gap, nearest = self._items, (cell[1], key.span[0]), self._key_after(cell)
        earlier = self._key_before(cell)
        if earlier and nearest and not self._sides(cell)[1]:
            return Fit.UNSURE if earlier.normal == key.normal else Fit.MISPLACED
        is_next = not nearest or nearest.span >= key.span
        if items.is_measured(cell) and items.flat[cell[1] : cell[1] + 1] != ":":
            if is_next and items.strength(*gap) < Break.LINE:
                return Fit.TOGETHER
            return Fit.UNSURE if is_next else Fit.MISPLACED
        # It is a heading, such as a date, and holds up to the next one.
        run = self._value_runs[self._value_at(cell[0])]
        later = self._values_between(self._values[run[-1]][1], key.span[0])
        headings = [sides for span in later if (sides := self._sides(span))[1]]
        if headings and not (is_next and items.is_amount(cell)):
            return Fit.UNSURE if all(sides[0] for sides in headings) else Fit.MISPLACED
        # Of a row of dates over a table, the right one is not known.
        return Fit.UNSURE if len(run) > 1 and not is_next else Fit.TOGETHER
