"""List every value that a note could be giving for a target. The learner chooses among them."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import pairwise, takewhile

from cartella.study.field_types import EARLIEST_YEAR
from cartella.study.values import words_of
from cartella.systems.language.text import Span, overlap
from cartella.systems.learned.values.habits import Habits, habit_word
from cartella.systems.learned.values.opinions import Opinions
from cartella.systems.learned.values.targets import MENTION, Target
from cartella.systems.learned.values.tokens import SplitNote
from cartella.systems.lexer.tokens import DATE, MARK, NUMBER, WORD

# In tokens.
LONGEST_DATE = 6
LONGEST_NUMBER = 12


@dataclass(frozen=True, repr=False, slots=True)
class Proposal:
    """A value, with the tokens that would show it."""

    value: str
    normal: Hashable
    first: int
    past: int
    span: Span
    traits: tuple[str, ...] = ()
    """How it was read."""


class Proposer:
    """Finds one target's proposals, by the way in which its type is found."""

    def __init__(self, target: Target, habits: Habits, common: Set[str]) -> None:
        self.target, self.habits, self._common = target, habits, common
        self._firsts, self._lasts = set(habits.firsts), set(habits.lasts)
        self._within = {*habits.inner, *habits.firsts, *habits.lasts}
        self._states = target.field.kind.states(target.field)
        ways: dict[str, Callable[[SplitNote, Opinions], Iterator[Proposal]]] = {
            "number": self._numbers,
            "date": self._dates,
            "words": self._listed,
            "mention": self._listed,
            "quotation": self._words,
        }
        self._find = ways.get(target.field.kind.found_by, self._phrases)

    def proposals(self, note: SplitNote, opinions: Opinions) -> list[Proposal]:
        """In the note's order, with one for each value at each place."""
        if not note.pieces:
            return []
        found = list(self._find(note, opinions))
        if not self.target.is_listed:
            found += [
                Proposal(opinion.value, opinion.normal, *note.place(opinion.span), opinion.span)
                for opinion in opinions.all
                if opinion.normal is not None
                if not any(
                    other.normal == opinion.normal and overlap(other.span, opinion.span)
                    for other in found
                )
            ]
        distinct: dict[Hashable, Proposal] = {}
        for proposal in found:
            distinct.setdefault((proposal.first, proposal.past, proposal.normal), proposal)
        ordered = sorted(distinct.values(), key=lambda proposal: (proposal.first, proposal.past))
        if note.outlines.isdisjoint(self.habits.blockers):
            return ordered
        return [replace(each, traits=(*each.traits, "void by a word")) for each in ordered]

    # Numbers and dates

    def _numbers(self, note: SplitNote, opinions: Opinions) -> Iterator[Proposal]:
        target = self.target
        if measure := target.lexer.uncued.measures.get(target.name):
            for quantity in note.read_by(target.lexer).doc.quantities:
                if (quantity.unit or quantity.spelt) and (amount := measure.best(quantity)):
                    span = quantity.start, quantity.end
                    first, past = note.place(span)
                    traits = (f"unit {amount.fit.name} {amount.converted} {quantity.spelt}",)
                    signs = (f"sign {note.at(first - 1).word == '-'} {amount.number < 0}",)
                    yield from self._number(amount.number, first, past, span, traits + signs)
        for at, piece in enumerate(note.pieces):
            if piece.kind == NUMBER and len(piece.word) <= LONGEST_NUMBER:
                yield from self._signed(note, at)
            if self.target.parts and piece.kind in (NUMBER, DATE):
                yield from self._fused(note, at)

    def _number(
        self, number: Hashable, first: int, past: int, span: Span, traits: tuple[str, ...]
    ) -> Iterator[Proposal]:
        if isinstance(number, Decimal) and self.target.field.plausible(number):
            yield Proposal(f"{number:f}", number, first, past, span, traits)

    def _signed(self, note: SplitNote, at: int) -> Iterator[Proposal]:
        piece, before, limits = note.at(at), note.at(at - 1), self.target.field.range
        is_signed = bool(limits and limits[0] < 0)
        fell = is_signed and any("fall" in note.at(at - back).hints for back in (1, 2, 3))
        has_minus = before.word == "-" or fell
        misfit = self._misfit(note, at)
        # A loss may be told in words.
        for sign in ("", "-") if has_minus or is_signed else ("",):
            number = self.target.normal(sign + piece.word)
            as_written = number == Decimal(sign + piece.word.replace(",", "."))
            traits: tuple[str, ...] = f"bare {as_written}", f"sign {has_minus} {bool(sign)}"
            if misfit:
                traits += ("another unit",)
            if self.target.parts:
                turn = self.target.parts.index(self.target.name)
                traits += (f"in its turn {len(row_before(note, at)) == turn}",)
            start = before.start if sign and before.word == "-" else piece.start
            # Against its own written unit, a number is not rescaled until it fits.
            if (number or not sign) and (as_written or misfit != "out of range"):
                yield from self._number(number, at, at + 1, (start, piece.end), traits)

    def _misfit(self, note: SplitNote, at: int) -> str:
        """How a number's unit fails the field: it is `another unit`, or puts it `out of range`."""
        doc = note.read_by(self.target.lexer).doc
        quantity = doc.in_quantities.get(doc.place(*note.span(at, at + 1))[0])
        measure = self.target.lexer.uncued.measures.get(self.target.name)
        if not (quantity and quantity.unit) or (
            measure and measure.units and measure.best(quantity)
        ):
            return ""
        is_own = measure and measure.dimension == quantity.unit.dimension
        return "out of range" if is_own else "another unit"

    def _fused(self, note: SplitNote, at: int) -> Iterator[Proposal]:
        """A part of a joined field that is typed as one token, such as `89` or `7/9/10`."""
        piece, position = note.at(at), self.target.parts.index(self.target.name)
        fields = self.target.lexer.codebook.fields
        ways = [[digits.span() for digits in re.finditer(r"\d+", piece.word)]]
        if piece.word.isdigit():
            if len(piece.word) > LONGEST_NUMBER or self.target.field.plausible(Decimal(piece.word)):
                return
            ways = [list(pairwise([0, cut, len(piece.word)])) for cut in range(1, len(piece.word))]
        for spans in ways:
            texts = [piece.word[start:end] for start, end in spans]
            pairs = zip(self.target.parts, texts, strict=False)
            if position < len(spans) and all(
                fields[part].plausible(Decimal(text)) and text == str(int(text))
                for part, text in pairs
            ):
                span = piece.start + spans[position][0], piece.start + spans[position][1]
                yield from self._number(
                    Decimal(texts[position]),
                    at,
                    at + 1,
                    span,
                    ("fused", f"in its turn {not row_before(note, at)}"),
                )

    def _dates(self, note: SplitNote, opinions: Opinions) -> Iterator[Proposal]:
        for first, piece in enumerate(note.pieces):
            if piece.kind not in (NUMBER, DATE):
                continue
            for past in range(first + 1, min(first + LONGEST_DATE, len(note.pieces)) + 1):
                span = note.span(first, past)
                ends_well = note.at(past - 1).kind in (NUMBER, DATE)
                day = ends_well and self.target.normal(text := note.text[slice(*span)])
                if isinstance(day, date) and day.year >= EARLIEST_YEAR:
                    kinds = "".join(piece.kind[0] for piece in note.pieces[first:past])
                    yield Proposal(text, day, first, past, span, (f"form {kinds}",))

    # Categories and conditions

    def _listed(self, note: SplitNote, opinions: Opinions) -> Iterator[Proposal]:
        target, places = self.target, dict[tuple[int, int], dict[Hashable, list[str]]]()
        covered = set[int]()

        def offer(first: int, past: int, states: Sequence[Hashable], trait: str) -> None:
            for state in states:
                places.setdefault((first, past), {}).setdefault(state, []).append(trait)
            covered.update(range(first, past))

        for first, past, state in self._written_states(note):
            if not covered.issuperset(range(first, past)):
                offer(first, past, [state], "codebook")
        for opinion in opinions.all:
            if covered.isdisjoint(range(*(place := note.place(opinion.span)))):
                offer(*place, [opinion.normal] if opinion.value else self._states, "rules")
        for at, piece in enumerate(note.pieces):
            if at not in covered and (numbers := self.habits.triggers.get(piece.stem)):
                offer(at, at + 1, [self._states[number] for number in numbers], "trigger")
        spans = [note.span(*place) for place in places]
        scoped = target.lexer.qualify_spans(note.read_by(target.lexer), target.name, spans)
        for (place, offered), span, mention in zip(places.items(), spans, scoped, strict=True):
            named = {opinion.normal for opinion in opinions.at(*place)} | offered.keys()
            scope = f"scope {mention.scope} {bool(mention.value)}"
            for state in self._states:
                is_kin = any(self._refines(state, other) for other in named)
                if state in named or target.field.kind.deniable or is_kin:
                    traits = (*offered.get(state, ["another state"]), scope)
                    shown = target.field.kind.shown(target.field, state, target.lexer.codebook)
                    yield Proposal(shown, state, *place, span, traits)

    def _refines(self, state: Hashable, other: Hashable) -> bool:
        """Whether one state's name holds the other's, as `cesareo urgente` does `cesareo`."""
        words, others = (set(words_of(str(each))) for each in (state, other))
        return words < others or others < words

    def _written_states(self, note: SplitNote) -> list[tuple[int, int, Hashable]]:
        """Where the note has the codebook's words for a state, the longest first."""
        words = [at for at, piece in enumerate(note.pieces) if piece.kind != MARK]
        stems = [p.stem if p.kind == WORD else p.word for p in map(note.at, words)]
        phrases = self.target.phrases
        return [
            (words[at], words[at + size - 1] + 1, phrases[phrase])
            for size in sorted({len(phrase) for phrase in phrases} - {0}, reverse=True)
            for at in range(len(words) - size + 1)
            if (phrase := tuple(stems[at : at + size])) in phrases
            if self.target.is_worded([note.at(each).word for each in words[at : at + size]])
        ]

    # The note's own words

    def is_usual_start(self, note: SplitNote, at: int) -> bool:
        return habit_word(note.at(at)) in self._firsts

    def _may_be(self, note: SplitNote, at: int, seen: Set[str]) -> bool:
        """Whether a token is like those `seen` in values, or is too rare a word to know."""
        piece = note.pieces[at]
        is_rare = piece.kind == WORD and piece.word not in self._common
        if self.target.field.kind.found_by == "name":
            is_rare = is_rare and not (piece.hints or {"codebook's", "title"} & set(piece.classes))
        return is_rare or habit_word(piece) in seen

    def _phrases(self, note: SplitNote, opinions: Opinions) -> Iterator[Proposal]:
        is_mention, count = self.target.field is MENTION, len(note.pieces)
        for first in range(count):
            if not self._may_be(note, first, self._firsts):
                continue
            for past in range(first + 1, min(first + self.habits.longest, count) + 1):
                if self._may_be(note, past - 1, self._lasts):
                    span = note.span(first, past)
                    text = " ".join(note.text[slice(*span)].split())
                    if (normal := span if is_mention else self.target.normal(text)) is not None:
                        yield Proposal(text, normal, first, past, span)
                if not self._may_be(note, past - 1, self._within):
                    break

    def _words(self, note: SplitNote, opinions: Opinions) -> Iterator[Proposal]:
        """Free text is kept or dropped word by word."""
        for at, piece in enumerate(note.pieces):
            if piece.kind != MARK:
                span = piece.start, piece.end
                yield Proposal(note.text[slice(*span)], piece.word, at, at + 1, span)


def row_before(note: SplitNote, at: int) -> list[int]:
    """The numbers that stand in a row before this token, as in `8/9` or `8 e 9`."""
    pieces = enumerate(note.outwards(at - 1, -1, LONGEST_DATE), start=1)
    row = takewhile(lambda pair: pair[1].kind != WORD or len(pair[1].word) == 1, pieces)
    return [at - back for back, piece in row if piece.kind == NUMBER]
