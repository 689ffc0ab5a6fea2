"""Learn to mark mentions, from gold that has their spans."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from cartella.study.gold.notes import Note
from cartella.study.gold.spans import Span
from cartella.systems.answer import Answer, Flag, FlagKind
from cartella.systems.checks.claims import LONGEST_SHOWN
from cartella.systems.checks.records import MOST_FLAGS
from cartella.systems.learned.values.calibration import Verdict
from cartella.systems.learned.values.candidates import Proposer
from cartella.systems.learned.values.model import ChoosingLearner, ChoosingModel, SavedHabits
from cartella.systems.learned.values.questions import (
    SURE,
    TAKEN,
    MarkedSpans,
    Question,
    without_overlaps,
)
from cartella.systems.learned.values.targets import MENTION, Target


class MarkingModel(ChoosingModel):
    def _verdicts(self, note: str) -> dict[Span, Verdict]:
        """Each span that it weighed, in the note's order."""
        described = self.learner.describe(note)
        labels, scored = {}, []
        for label, question in self.questions.items():
            assert isinstance(question, MarkedSpans)
            for proposal, chance in question.scored(described, self.weights):
                labels[id(proposal)] = label
                scored.append((proposal, chance))
        verdicts = {}
        for proposal, chance in without_overlaps(sorted(scored, key=lambda pair: -pair[1])):
            label, taken = labels[id(proposal)], chance >= TAKEN
            verdicts[Span(*proposal.span, label)] = Verdict(
                label, taken, chance if taken else 1 - chance
            )
        return dict(sorted(verdicts.items()))

    def answer(self, note: str) -> Answer:
        verdicts = self._verdicts(note)
        doubts = [
            Flag(FlagKind.UNCERTAIN, span.label, note[span.start : span.end][:LONGEST_SHOWN])
            for span, verdict in verdicts.items()
            if self.saved.calibration.confidence(verdict) < SURE
        ]
        spans = [span for span, verdict in verdicts.items() if verdict.filled]
        return Answer(spans=spans, flags=doubts[:MOST_FLAGS])

    def doubt(self, note: str) -> float:
        return sum(
            1 - self.saved.calibration.confidence(each) for each in self._verdicts(note).values()
        )

    def outcomes(self, gold: Note) -> Iterator[tuple[Verdict, bool]]:
        for span, verdict in self._verdicts(gold.text).items():
            yield verdict, (span in (gold.spans or ())) == verdict.filled


class MarkingLearner(ChoosingLearner):
    model_type, noun = MarkingModel, "label"

    @cached_property
    def _targets(self) -> dict[str, Target]:
        return {}

    def targets(self, keys: Sequence[str]) -> list[Target]:
        for label in keys:
            self._targets.setdefault(label, Target(label, MENTION, self.lexer, self.splitter))
        return [self._targets[label] for label in keys]

    def gold_values(self, target: Target, note: Note) -> list[str]:
        return [note.text[s.start : s.end] for s in note.spans or () if s.label == target.name]

    def locator(self, proposer: Proposer) -> Question:
        return MarkedSpans(proposer)

    def ask(self, proposers: Mapping[str, Proposer]) -> dict[str, Question]:
        return {label: MarkedSpans(proposer) for label, proposer in proposers.items()}

    def copies(self, notes: Sequence[Note], saved: SavedHabits, count: int) -> list[Note]:
        return []
