"""Make more notes of a few: swap their values, splice them, and add typing noise.

Each change keeps the labels true. Only a value with one possible place in its note is moved.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from cartella.study.gold.notes import Note
from cartella.study.values import words_of
from cartella.systems.language.text import Span, overlap
from cartella.systems.learned.values.candidates import Proposal
from cartella.systems.learned.values.features import NoteFeatures
from cartella.systems.learned.values.questions import Question
from cartella.systems.learned.values.targets import Target
from cartella.systems.learned.values.tokens import EDGE, SplitNote, value_phrases
from cartella.systems.learned.values.typing_noise import recased, slips
from cartella.systems.lexer.tokens import BREAKS, MARK, NUMBER, WORD

# In tokens.
LONGEST_LABEL = 4
MOST_LABELS = 3
# In letters: how much of one name ends a made-up one.
ENDING = 4
# How often a name is put after the numbers that open a note.
BARE_NAME = 0.2


@dataclass(frozen=True, repr=False)
class PlacedValue:
    """A gold value, and the one place that shows it."""

    target: Target
    value: str
    span: Span
    written: str
    labelled: str
    """A number with the words of its label, such as `Hb 9,1`. Empty if it has none."""


@dataclass(frozen=True, repr=False)
class AlignedNote:
    gold: Note
    split: SplitNote
    movable: list[PlacedValue]
    shown: list[Span]
    """Every place that may show a value in the note's own words. No noise may touch one."""

    @classmethod
    def of(cls, gold: Note, note: NoteFeatures, questions: Sequence[Question]) -> "AlignedNote":
        placed, shown = [], []
        for question in (each for each in questions if each.target.is_labelled(gold)):
            target = question.target
            found = zip(target.gold_values(gold), question.places(note, gold), strict=False)
            for value, places in found:
                if not target.is_listed:
                    shown += [place.span for place in places]
                if len(places) == 1 and _is_movable(target, note.note, at := places[0]):
                    written, labelled = note.note.text[slice(*at.span)], _labelled(note.note, at)
                    placed.append(PlacedValue(target, value, at.span, written, labelled))
        alone = [
            value
            for value in placed
            if not any(overlap(value.span, other.span) for other in placed if other is not value)
        ]
        return cls(gold, note.note, alone, shown)

    def opening(self, size: int) -> tuple[str, ...]:
        """The shapes of its first tokens, if they are all numbers and a word follows them."""
        pieces = self.split.pieces[:size]
        is_bare = all(piece.kind == NUMBER for piece in pieces) and self.split.at(size).kind == WORD
        return tuple(piece.shape for piece in pieces) if is_bare else ()


def _is_movable(target: Target, note: SplitNote, place: Proposal) -> bool:
    """Whether the place alone gives the value: no denial, unit or neighbouring digit adds to it."""
    if target.field.kind.deniable or "fused" in place.traits:
        return False
    is_whole = target.normal(note.text[slice(*place.span)]) == place.normal
    return is_whole and ("codebook" in place.traits or not target.is_listed)


def _labelled(note: SplitNote, place: Proposal) -> str:
    start, ends = place.first, {*BREAKS, ",", EDGE.word}
    while note.at(start - 1).kind in (WORD, MARK) and note.at(start - 1).word not in ends:
        start -= 1
    has_word = any(piece.kind == WORD for piece in note.pieces[start : place.first])
    if has_word and place.first - start <= LONGEST_LABEL and note.at(place.first).kind != WORD:
        return note.text[note.at(start).start : place.span[1]]
    return ""


class _Copy:
    """A note's edits so far, and its labels as those leave them."""

    def __init__(self, note: AlignedNote) -> None:
        self.note, self.edits = note, dict[Span, str]()
        self.fields: dict[str, Any] = deepcopy(dict(note.gold.fields or {}))

    def edit(self, span: Span, text: str) -> bool:
        """False if an earlier edit is in the way."""
        if is_free := not any(span == other or overlap(span, other) for other in self.edits):
            self.edits[span] = text
        return is_free

    def lacks(self, target: Target) -> bool:
        return not target.within and target.name not in {*self.fields, *self.note.gold.unscored}

    def insert(self, at: int, value: PlacedValue, text: str) -> None:
        if self.edit((at, at), f" {text} "):
            self.fields[value.target.name] = value.value

    def swap(self, old: PlacedValue, value: str, written: str) -> None:
        name, text = old.target.name, self.note.gold.text
        rows = self.fields[old.target.within] if old.target.within else [self.fields]
        holders = [row for row in rows if row.get(name) == old.value]
        before, after = text[: old.span[0]][-1:], text[old.span[1] :][:1]
        if len(holders) == 1 and self.edit(old.span, _apart(before, written, after)):
            holders[0][name] = value

    def finished(self, number: int, rng: random.Random) -> Note:
        gold, text = self.note.gold, self.note.gold.text
        for (start, end), new in sorted(self.edits.items(), reverse=True):
            text = text[:start] + new + text[end:]
        for name, field in self.note.split.splitter.lexer.codebook.fields.items():
            if field.parts and self.fields.keys() >= {name, *field.parts}:
                self.fields[name] = field.kind.join(field, map(self.fields.get, field.parts))
        unlabelled = replace(gold, id=f"{gold.id}#{number}", corrected=None, spans=None)
        return replace(unlabelled, text=recased(text, rng), fields=self.fields)


def _apart(before: str, written: str, after: str) -> str:
    """The new words, with a space on each side where they would run into their neighbours."""

    def gap(pair: str) -> str:
        return " " if len(pair) == 2 and (pair.isalpha() or pair.isdigit()) else ""

    return gap(before + written[:1]) + written + gap(written[-1:] + after)


class Alterer:
    def __init__(self, notes: Sequence[AlignedNote], seed: int) -> None:
        self._notes, self._rng = notes, random.Random(seed)
        self._pools = defaultdict[Target, list[PlacedValue]](list)
        self._openings: dict[tuple[Target, tuple[str, ...]], None] = {}
        """Each run of numbers at a note's start that a name has followed."""
        for note in notes:
            for value in note.movable:
                self._pools[value.target].append(value)
                opening = note.opening(note.split.place(value.span)[0])
                if opening and value.target.field.kind.found_by == "name":
                    self._openings[value.target, opening] = None

    def copies(self, count: int) -> Iterator[Note]:
        """Each note in turn, so many times over."""
        for number in range(count):
            for note in self._notes:
                copy = _Copy(note)
                self._swap(copy)
                self._splice(copy)
                self._drop_titles(copy)
                for span, typed in slips(note.split, self._rng):
                    if not any(overlap(span, shown) for shown in note.shown):
                        copy.edit(span, typed)
                yield copy.finished(number, self._rng)

    def _toss(self) -> bool:
        return self._rng.random() < 0.5

    def _draw(self, target: Target) -> PlacedValue:
        """A value of some note. Half of the names are made up, so that none is learnt by heart."""
        drawn, other = self._rng.choices(self._pools[target], k=2)
        endings = drawn.written[-ENDING:], other.written[-ENDING:]
        is_name = target.field.kind.found_by in ("name", "term")
        if not (is_name and "".join(endings).isalpha() and self._toss()):
            return drawn
        ways = drawn.written[:-ENDING] + endings[1], other.written[:2] + endings[0]
        made_up = self._rng.choice(ways)
        return replace(drawn, value=made_up, written=made_up)

    def _swap(self, copy: _Copy) -> None:
        for old in copy.note.movable:
            if not self._toss():
                continue
            if old.target.is_listed:
                # The codebook has ways to write a value that no note has yet.
                value, ways = self._rng.choice(list(value_phrases(old.target.field).items()))
                copy.swap(old, value, self._rng.choice(ways))
            elif _fits_unit(copy.note.split, old, new := self._draw(old.target)):
                copy.swap(old, new.value, new.written)

    def _splice(self, copy: _Copy) -> None:
        """Put another note's value, with a label, before a labelled value of the same person."""
        hosts = [value for value in copy.note.movable if value.labelled and not value.target.within]
        if not (hosts and self._toss()):
            return
        host = self._rng.choice(hosts)

        def may_join(target: Target) -> bool:
            found_by, same_person = target.field.kind.found_by, target.field.whose == whose
            return found_by in ("code", "name") or (found_by == "number" and same_person)

        whose = host.target.field.whose
        guests = [each for each in self._pools if copy.lacks(each) and not each.parts]
        if guests := list(filter(may_join, guests)):
            guest = self._draw(self._rng.choice(guests))
            copy.insert(host.span[1] - len(host.labelled), guest, self._with_label(guest))

    def _with_label(self, value: PlacedValue) -> str:
        """The value under its own label, or under one that the codebook suggests."""
        if value.labelled and self._toss():
            return value.labelled
        target, field = value.target, value.target.field
        name = list(filter(target.naming, words_of(target.name)))
        own = [word for word in words_of(field.description) if target.naming(word) == "own"]
        labels = [" ".join(name), " ".join(name[:2]), *field.synonyms, *own[:MOST_LABELS]]
        return self._rng.choice(labels) + self._rng.choice([" ", " ", ": ", " = "]) + value.written

    def _drop_titles(self, copy: _Copy) -> None:
        """Write a name with no title after a number, as those who type in haste do."""
        split = copy.note.split
        for value in copy.note.movable:
            first = start = split.place(value.span)[0]
            while "title" in split.at(start - 1).classes or split.at(start - 1).word == ".":
                start -= 1
            is_name = value.target.field.kind.found_by == "name"
            if is_name and start < first and split.at(start - 1).kind == NUMBER and self._toss():
                copy.edit((split.at(start - 1).end, value.span[0]), " ")
        for target, opening in self._openings:
            is_alike = copy.lacks(target) and copy.note.opening(len(opening)) == opening
            if is_alike and self._rng.random() < BARE_NAME:
                guest = self._draw(target)
                copy.insert(split.at(len(opening) - 1).end, guest, guest.written)


def _fits_unit(note: SplitNote, old: PlacedValue, new: PlacedValue) -> bool:
    """Beside a unit, `3,2` cannot take the place of `3200`."""
    field, (first, past) = old.target.field, note.place(old.span)
    beside = {note.at(at).word for at in (first - 2, first - 1, past)}
    if not field.other_units or beside.isdisjoint(map(str.casefold, field.units)):
        return True
    return len({len(re.split(r"[.,]", each.written.lstrip("-"))[0]) for each in (old, new)}) == 1
