"""The learnt corrector: it chooses how to write each word, and flags what it doubts."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import pydantic

from cartella.files.privacy import OWNER_ONLY
from cartella.files.records import Settings
from cartella.files.text import write_text
from cartella.study.glossary import Dictionary
from cartella.systems.answer import Answer, Flag, FlagKind
from cartella.systems.checks.fidelity import rewrite_flags
from cartella.systems.checks.flags import damage_flags
from cartella.systems.learned.correction.features import Describer
from cartella.systems.learned.correction.figures import parted
from cartella.systems.learned.correction.memory import AS_TYPED, Memory, meaning_of, neighbours_of
from cartella.systems.learned.correction.pieces import Scanner
from cartella.systems.learned.correction.ranking import log_odds_of
from cartella.systems.learned.correction.segments import SegmentedNote, segment
from cartella.systems.learned.correction.wordlists import KnownWords
from cartella.systems.learned.correction.writing import Decision, Writer
from cartella.systems.learned.learner import LearntModel, Offer
from cartella.systems.learned.logit import chance
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.reading import Reading
from cartella.systems.lexer.rewriting import DraftCorrection, draft_correction
from cartella.systems.rules import MOST_WORDS

FILE_NAME = "corrector.json"
# A word that is less likely than this to be right is flagged.
SURE = 0.7
# One that no correction had for this form is not even written, if it is less likely than this.
LIKELY = 0.4


class SavedCorrector(Settings):
    """All that a corrector learnt: its `corrector.json`."""

    version: Literal[1] = 1
    dictionary: Dictionary | None
    codes: list[str]
    """The words that end in a digit."""
    joined: list[str]
    """The short forms of several pieces."""
    memory: Memory
    weights: dict[str, pydantic.FiniteFloat]
    slope: pydantic.FiniteFloat = 1
    shift: pydantic.FiniteFloat = 0


@dataclass(frozen=True, repr=False)
class Corrector(LearntModel):
    saved: SavedCorrector
    lexer: Lexer
    known: KnownWords
    short_forms: Offer | None = None

    @property
    def offer(self) -> Offer | None:
        return self.short_forms

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.saved.codes)

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self.saved.memory, self.known)

    @cached_property
    def _joined(self) -> frozenset[str]:
        return frozenset(self.saved.joined)

    def save(self, folder: Path) -> None:
        write_text(folder / FILE_NAME, self.saved.model_dump_json(), OWNER_ONLY)

    def answer(self, note: str) -> Answer:
        reading = self.lexer.read(note)
        draft = draft_correction(reading, self.lexer.grammar)
        segmented = self.segmented(note, draft)
        decisions, writer = self.decide(segmented), Writer(self.saved.memory, self.known)
        text = writer.write(segmented, decisions)
        doubted = (each.part.typed for each in decisions if self._confidence(each) < SURE)
        doubts = [Flag(FlagKind.UNCERTAIN, value=word) for word in dict.fromkeys(doubted)]
        changes = self._changes(reading, draft, text)
        flags = [*changes, *doubts[:MOST_WORDS], *damage_flags(reading)]
        answer = Answer(corrected=text, flags=flags)
        if not changes:
            return answer
        careful = writer.write(segmented, list(map(self._without_risk, decisions)))
        safe = draft.text if self._changes(reading, draft, careful) else careful
        return replace(answer, checked=replace(answer, corrected=safe))

    def doubt(self, note: str) -> float:
        draft = draft_correction(self.lexer.read(note), self.lexer.grammar)
        return sum(1 - self._confidence(each) for each in self.decide(self.segmented(note, draft)))

    def segmented(self, note: str, draft: DraftCorrection) -> SegmentedNote:
        return segment(note, self.scanner.pieces(note), draft, self._joined)

    def decide(self, note: SegmentedNote) -> list[Decision]:
        segments = note.segments
        decisions = [Decision(part, part.drafted) for part in segments]
        for choice in self._describer.choices(note):
            part = segments[choice.at]
            odds, drafted = log_odds_of(choice, self.saved.weights), meaning_of(part, part.drafted)
            meaning = max(odds, key=odds.__getitem__)
            # A wrong word misleads more than a short one.
            if chance(odds[meaning]) < LIKELY and part.key not in self.saved.memory.meanings:
                meaning = drafted if part.listed else AS_TYPED
            text = part.drafted if meaning == drafted else meaning or part.typed
            decisions[choice.at] = Decision(part, text, odds[meaning])
        neighbours = neighbours_of(segments, [decision.text for decision in decisions])
        for at, (part, (previous, _)) in enumerate(zip(segments, neighbours, strict=True)):
            seen = self.saved.memory.figures.get(previous)
            if seen and part.drafted.isdigit() and (found := parted(part.drafted, seen)):
                decisions[at] = Decision(part, found[0], math.log(found[1] / (1 - found[1])))
        return decisions

    def _confidence(self, decision: Decision) -> float:
        if decision.log_odds is None:
            return 1
        return chance(self.saved.slope * decision.log_odds + self.saved.shift)

    def _changes(self, reading: Reading, draft: DraftCorrection, text: str) -> list[Flag]:
        """Flag a number, date, negation or value that is neither the note's nor the draft's."""
        # Most words may well differ, since the lexer does not know the learnt short forms.
        check = partial(rewrite_flags, self.lexer, text=text, may_reword=True)
        return check(self.lexer.read(draft.text)) if text != draft.text and check(reading) else []

    def _without_risk(self, decision: Decision) -> Decision:
        """The rules' word, if either way of writing it has a figure, a month or a negation."""
        part, negations = decision.part, self.lexer.grammar.negations
        risky = any(
            token.is_in(negations) or "<month>" in token.keys or any(map(str.isdigit, token.word))
            for token in self.lexer.tokeniser.tokens(f"{part.typed} {decision.text}")
        )
        return Decision(part, part.drafted) if risky and decision.changed else decision
