"""Put a target as choices: of one value, of some mentions, or of the words of a free text.

Each question makes examples of a gold note, and answers a new note from the weights.
"""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from cartella.study.gold.notes import Note
from cartella.study.values import words_of
from cartella.systems.answer import DecidedBy, Value
from cartella.systems.learned.values.candidates import Proposal, Proposer
from cartella.systems.learned.values.choice import Example, Keys, Weights
from cartella.systems.learned.values.features import NoteFeatures
from cartella.systems.lexer.tokens import MARK

# A mention is taken from this probability on. F1 is highest at under a half.
TAKEN = 0.35
# A value is flagged unless its like was right this often, on notes that were held out.
SURE = 0.9
WORTH_SHOWING = 0.05
MOST_SHOWN = 5
TEXT_STEM = 4


@dataclass(frozen=True, repr=False)
class Decision:
    value: Value | None
    probability: float
    """That it is wholly right, as the model sees it."""
    rivals: Sequence[str] = ()
    """What a reviewer should weigh, the likeliest first."""


@dataclass(frozen=True)
class Thinning:
    """Keeps a share of the many choices in which nothing stands out, and weighs those up."""

    share: float
    rng: random.Random


Scored = tuple[Proposal, float]


class Question(ABC):
    """The choices that one target puts."""

    def __init__(self, proposer: Proposer) -> None:
        self.proposer, self.target = proposer, proposer.target

    @abstractmethod
    def examples(self, note: NoteFeatures, gold: Note, thinning: Thinning) -> Iterator[Example]: ...

    def proposals(self, note: NoteFeatures) -> list[Proposal]:
        return self.proposer.proposals(note.note, note.opinions(self.target))

    def places(self, note: NoteFeatures, gold: Note) -> list[list[Proposal]]:
        """For each of the gold's values, the proposals that give it."""
        wanted = list(map(self.target.normal, self.target.gold_values(gold)))
        proposals = self.proposals(note) if wanted else []
        return [[each for each in proposals if each.normal == normal] for normal in wanted]

    def _options(self, note: NoteFeatures, proposals: Iterable[Proposal]) -> list[Keys]:
        return [note.of(self.target, proposal) for proposal in proposals]

    def _value(self, note: NoteFeatures, proposal: Proposal) -> Value:
        target, text = self.target, proposal.value
        if target.field.kind.deniable:
            # The rules read the detail of a condition, as in `sì, tipo 1`.
            opinions = note.opinions(target).all
            same = (each.value for each in opinions if each.normal == proposal.normal)
            text = max(same, key=len, default=text)
        decimals = target.lexer.grammar.rules[target.name].decimals
        decimals = self.proposer.habits.decimals if decimals is None else decimals
        field, codebook = target.field, target.lexer.codebook
        tidy = field.kind.tidy(field, text, proposal.normal, codebook, decimals)
        return Value(target.name, tidy or text, proposal.span, DecidedBy.LEARNED)

    def choose(self, note: NoteFeatures, scored: Iterable[Scored]) -> Decision:
        """The likeliest value, over all the places that give it, or none."""
        totals, best = defaultdict[Hashable, float](float), dict[Hashable, Scored]()
        for proposal, probability in scored:
            totals[proposal.normal] += probability
            if probability > best.get(proposal.normal, (None, -1))[1]:
                best[proposal.normal] = proposal, probability
        ranked = sorted(totals, key=totals.__getitem__, reverse=True)
        of_none = 1 - sum(totals.values())
        shown = [normal for normal in ranked[:MOST_SHOWN] if totals[normal] >= WORTH_SHOWING]
        values = [self._value(note, best[normal][0]) for normal in shown]
        rivals = [value.text for value in values]
        if values and totals[shown[0]] > of_none:
            return Decision(values[0], totals[shown[0]], rivals)
        return Decision(None, of_none, rivals)


class FieldQuestion(Question):
    """A question whose answer is a field's value."""

    @abstractmethod
    def decide(self, note: NoteFeatures, weights: Weights) -> Decision: ...


class OneValue(FieldQuestion):
    def places(self, note: NoteFeatures, gold: Note) -> list[list[Proposal]]:
        return [] if self._is_silence(gold) else super().places(note, gold)

    def _is_silence(self, gold: Note) -> bool:
        """Whether the gold's value is the no that it gives by default, which needs no place."""
        wanted = map(self.target.normal, self.target.gold_values(gold))
        return self.proposer.habits.no_by_default and False in wanted

    def examples(self, note: NoteFeatures, gold: Note, thinning: Thinning) -> Iterator[Example]:
        wanted = set(map(self.target.normal, self.target.gold_values(gold)))
        proposals = self.proposals(note)
        # A default no is learnt as no value, unless the rules too read a denial.
        if self._is_silence(gold) and note.opinions(self.target).chosen is not False:
            wanted = set()
        right = [proposal.normal in wanted for proposal in proposals]
        # Where the gold's value cannot be found, an empty field is better than any proposal.
        yield Example(self._options(note, proposals), right)

    def decide(self, note: NoteFeatures, weights: Weights) -> Decision:
        proposals = self.proposals(note)
        [probabilities] = weights.probabilities([self._options(note, proposals)])
        decision = self.choose(note, zip(proposals, probabilities, strict=True))
        if not self.proposer.habits.no_by_default:
            return decision
        field, codebook = self.target.field, self.target.lexer.codebook
        scored = zip(proposals, probabilities, strict=True)
        yes = sum(chance * (each.normal is True) for each, chance in scored)
        no = Value(self.target.name, field.kind.shown(field, False, codebook), by=DecidedBy.LEARNED)
        value = decision.value or no
        is_yes = self.target.normal(value.text)
        return Decision(value, yes if is_yes else 1 - yes, decision.rivals)


class Mentions(Question):
    """At each token: does a mention start here, and where does it end?"""

    def _by_start(self, note: NoteFeatures) -> dict[int, list[Proposal]]:
        groups = groupby(self.proposals(note), attrgetter("first"))
        return {first: list(group) for first, group in groups}

    def _examples(
        self, note: NoteFeatures, mentions: Iterable[Sequence[Proposal]], thinning: Thinning
    ) -> Iterator[Example]:
        """Each mention is given as the proposals that may be it."""
        by_start, spoken_for = self._by_start(note), set[int]()
        for right in mentions:
            starts = dict.fromkeys(proposal.first for proposal in right)
            options = [proposal for first in starts for proposal in by_start[first]]
            spoken_for.update(starts)
            yield Example(self._options(note, options), [each in right for each in options])
        opinions = note.opinions(self.target)
        for first, options in by_start.items():
            stands_out = self.proposer.is_usual_start(note.note, first) or opinions.at(
                first, first + 1
            )
            share = 1 if stands_out else thinning.share
            if first not in spoken_for and thinning.rng.random() < share:
                yield Example(self._options(note, options), [False] * len(options), 1 / share)

    def scored(self, note: NoteFeatures, weights: Weights) -> list[Scored]:
        """The proposals that are worth a thought, the likeliest first."""
        groups = list(self._by_start(note).values())
        chances = weights.probabilities([self._options(note, group) for group in groups])
        scored = [
            (group[chance.index(max(chance))], sum(chance))
            for group, chance in zip(groups, chances, strict=True)
        ]
        return sorted((each for each in scored if each[1] >= WORTH_SHOWING), key=lambda s: -s[1])


class MarkedSpans(Mentions):
    """Mentions whose places the gold gives."""

    def places(self, note: NoteFeatures, gold: Note) -> list[list[Proposal]]:
        spans = [span for span in gold.spans or () if span.label == self.target.name]
        found = self.proposals(note) if spans else []
        by_place = {(proposal.first, proposal.past): [proposal] for proposal in found}
        return [by_place.get(note.note.place(span[:2]), []) for span in spans]

    def examples(self, note: NoteFeatures, gold: Note, thinning: Thinning) -> Iterator[Example]:
        return self._examples(note, self.places(note, gold), thinning)


def without_overlaps(scored: Iterable[Scored]) -> list[Scored]:
    """Keep each mention that no earlier one overlaps."""
    taken, kept = set[int](), []
    for proposal, probability in scored:
        if taken.isdisjoint(places := range(proposal.first, proposal.past)):
            taken.update(places)
            kept.append((proposal, probability))
    return kept


class FreeText(Mentions, FieldQuestion):
    """Quotes the note's words that the gold's text would have."""

    def places(self, note: NoteFeatures, gold: Note) -> list[list[Proposal]]:
        texts = self.target.gold_values(gold)
        stems = {word[:TEXT_STEM] for text in texts for word in words_of(text)}
        found = self.proposals(note) if texts else []
        kept = [each for each in found if "".join(words_of(each.value))[:TEXT_STEM] in stems]
        return [kept] if texts else []

    def examples(self, note: NoteFeatures, gold: Note, thinning: Thinning) -> Iterator[Example]:
        words = ([word] for kept in self.places(note, gold) for word in kept)
        return self._examples(note, words, thinning)

    def decide(self, note: NoteFeatures, weights: Weights) -> Decision:
        kept = sorted(word.first for word, chance in self.scored(note, weights) if chance >= TAKEN)
        split, runs = note.note, list[list[int]]()
        for at in kept:
            if runs and all(piece.kind == MARK for piece in split.pieces[runs[-1][1] : at]):
                runs[-1][1] = at + 1
            else:
                runs.append([at, at + 1])
        if not runs:
            return Decision(None, 1)
        text = "; ".join(" ".join(split.text[slice(*split.span(*run))].split()) for run in runs)
        span = split.span(runs[0][0], runs[-1][1])
        return Decision(Value(self.target.name, text, span, DecidedBy.LEARNED), 1)
