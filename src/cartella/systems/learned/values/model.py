"""What the learners of values and of mentions share: their fitting, and their files."""

import random
import zipfile
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from pathlib import Path
from typing import Literal

import numpy as np

from cartella.errors import UserError
from cartella.files.privacy import OWNER_ONLY
from cartella.files.records import Settings, read_json
from cartella.files.text import explain_write_errors, write_text
from cartella.files.wording import listed
from cartella.study.gold.notes import Note
from cartella.systems.learned.learner import Learner, LearntModel, Trial
from cartella.systems.learned.values.calibration import Calibration, Verdict
from cartella.systems.learned.values.candidates import Proposer
from cartella.systems.learned.values.choice import Weights, fit_weights
from cartella.systems.learned.values.features import NoteFeatures, expected_weights
from cartella.systems.learned.values.habits import Habits, blockers, common_words
from cartella.systems.learned.values.questions import Question, Thinning
from cartella.systems.learned.values.targets import Target
from cartella.systems.learned.values.tokens import Splitter

HABITS, WEIGHTS = "habits.json", "weights.npz"
# Altered copies are added until there are about this many tokens, or this many copies.
ENOUGH_TOKENS, MOST_COPIES = 32_000, 10
# Past so many tokens times targets, the places where nothing stands out are thinned.
ENOUGH_PLACES = 200_000
FEW_EXAMPLES = ROWS_SHOWN = 3
LEAST_FOUND = 0.5


class SavedHabits(Settings):
    """`habits.json`. The weights are keyed by the features' names: renaming one needs a version."""

    version: Literal[1] = 1
    targets: dict[str, Habits]
    common: list[str]
    calibration: Calibration = Calibration()


@dataclass(frozen=True, repr=False)
class ChoosingModel(LearntModel):
    learner: "ChoosingLearner"
    saved: SavedHabits
    weights: Weights

    @cached_property
    def questions(self) -> dict[str, Question]:
        return self.learner.questions(self.saved)

    @property
    def labels(self) -> list[str]:
        return list(self.questions)

    @abstractmethod
    def outcomes(self, gold: Note) -> Iterator[tuple[Verdict, bool]]:
        """Its verdicts on a note, and whether each is right."""

    def save(self, folder: Path) -> None:
        write_text(folder / HABITS, self.saved.model_dump_json(), OWNER_ONLY)
        with explain_write_errors(folder):
            np.savez(folder / WEIGHTS, keys=self.weights.keys, values=self.weights.values)


class ChoosingLearner(Learner):
    model_type: type[ChoosingModel]
    noun: str
    """What its messages call a target."""

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter(self.lexer)

    @cached_property
    def _described(self) -> dict[str, NoteFeatures]:
        """The training notes, which each fold reads again."""
        return {}

    def describe(self, text: str, *, keep: bool = False) -> NoteFeatures:
        note = self._described.get(text) or NoteFeatures(self.splitter.split(text))
        if keep:
            self._described[text] = note
        return note

    @abstractmethod
    def targets(self, keys: Sequence[str]) -> list[Target]:
        """All that could be learnt. `keys` are the labels that the notes or a saved model have."""

    @abstractmethod
    def gold_values(self, target: Target, note: Note) -> list[str]: ...

    @abstractmethod
    def ask(self, proposers: Mapping[str, Proposer]) -> dict[str, Question]:
        """The questions that these proposers, which are by key, can answer."""

    @abstractmethod
    def copies(self, notes: Sequence[Note], saved: SavedHabits, count: int) -> list[Note]:
        """So many altered copies of each note."""

    def proposers(self, saved: SavedHabits) -> dict[str, Proposer]:
        """One for each target that was learnt, by its key."""
        common = frozenset(saved.common)
        return {
            target.key: Proposer(target, saved.targets[target.key], common)
            for target in self.targets(list(saved.targets))
            if target.key in saved.targets
        }

    def questions(self, saved: SavedHabits) -> dict[str, Question]:
        return self.ask(self.proposers(saved))

    def _all_targets(self, notes: Sequence[Note]) -> list[Target]:
        return self.targets(sorted({span.label for note in notes for span in note.spans or ()}))

    def habits(self, notes: Sequence[Note]) -> SavedHabits:
        """A target with no example has no habits, and is not learnt."""
        split, habits = [self.describe(note.text, keep=True).note for note in notes], {}
        for target in self._all_targets(notes):
            labelled = [
                (own, self.gold_values(target, note))
                for own, note in zip(split, notes, strict=True)
                if target.is_labelled(note)
            ]
            if any(values for _, values in labelled):
                found = {"blockers": blockers(target, list(zip(split, notes, strict=True)))}
                habits[target.key] = Habits.of(target, labelled).model_copy(update=found)
        return SavedHabits(targets=habits, common=common_words(split))

    def fit(self, gold: Sequence[Note], taught: Sequence[Note] = ()) -> ChoosingModel:
        notes = [*gold, *taught]
        saved = self.habits(notes)
        lost = self._lost(saved, notes)
        kept = {key: each for key, each in saved.targets.items() if not _is_hopeless(*lost[key])}
        saved = saved.model_copy(update={"targets": kept})
        questions = self.questions(saved)
        sizes = [len(self.describe(note.text).note.pieces) for note in notes]
        of_gold = max(sum(sizes[: len(gold)]), 1)
        count = min(ENOUGH_TOKENS // of_gold, MOST_COPIES) if self.augment else 0
        places = (sum(sizes) + count * of_gold) * len(questions)
        thinning = Thinning(min(1, ENOUGH_PLACES / max(places, 1)), random.Random(self.seed))
        weighed = [(note, 1.0, at) for at, note in enumerate(notes)]
        for at, copy in enumerate(self.copies(gold, saved, count)):
            # A copy tells less than a new note.
            weighed.append((copy, 1 / sqrt(count), at % len(gold)))
        examples = []
        for note, weight, source in weighed:
            described = self.describe(note.text)
            for question in questions.values():
                if question.target.is_labelled(note):
                    made = question.examples(described, note, thinning)
                    examples += [
                        replace(each, weight=each.weight * weight, source=source) for each in made
                    ]
            described.forget()
        return self.model_type(self, saved, fit_weights(examples, expected_weights()))

    def _lost(self, saved: SavedHabits, notes: Sequence[Note]) -> dict[str, tuple[list[Note], int]]:
        """For each target: a note for each gold value that cannot be found, and how many it has."""
        lost = {}
        for key, proposer in self.proposers(saved).items():
            question = self.locator(proposer)
            places = [
                (note, at)
                for note in filter(proposer.target.is_labelled, notes)
                for at in question.places(self.describe(note.text), note)
            ]
            lost[key] = [note for note, at in places if not at], len(places)
        return lost

    def check(self, notes: Sequence[Note]) -> list[str]:
        lost, lacking, few, some, most = self._lost(self.habits(notes), notes), [], [], [], []
        if not any(len(missing) < count for missing, count in lost.values()):
            raise UserError(
                f"{self.lexer.domain.gold_source}: no dev note has a {self.noun} that can be found "
                "in its text, so there is nothing to learn from. Is --domain right?"
            )
        for target in self._all_targets(notes):
            missing, count = lost.get(target.key, ([], 0))
            places = dict.fromkeys(note.where.rpartition(", ")[2] for note in missing if note.where)
            rows = f": {listed(list(places), ROWS_SHOWN)}" if places else ""
            tally = f"{target.key} ({len(missing)} of {count}{rows})"
            if not count:
                lacking.append(target.key)
            elif _is_hopeless(missing, count):
                most.append(tally)
            elif missing and not target.field.kind.free_text:
                some.append(tally)
            elif count < FEW_EXAMPLES:
                few.append(target.key)
        remarks = [
            ("No note has an example, so these are not learnt, and stay empty", lacking),
            ("Mostly not found in their notes, so these are not learnt, and stay empty", most),
            (f"Under {FEW_EXAMPLES} examples, so expect mistakes", few),
            ("Some values were not found in their notes, and teach an empty field", some),
        ]
        return [f"{wording}: {listed(names)}." for wording, names in remarks if names]

    @abstractmethod
    def locator(self, proposer: Proposer) -> Question:
        """A question whose `places` finds the target's gold values."""

    def calibrated(self, model: LearntModel, trials: Sequence[Trial]) -> LearntModel:
        assert isinstance(model, ChoosingModel)
        outcomes = [outcome for trial in trials for outcome in self._outcomes(*trial)]
        saved = model.saved.model_copy(update={"calibration": Calibration.fit(outcomes)})
        return replace(model, saved=saved)

    @cached_property
    def _tried(self) -> dict[tuple[int, int], tuple[LearntModel, list[tuple[Verdict, bool]]]]:
        return {}

    def _outcomes(self, model: LearntModel, notes: Sequence[Note]) -> list[tuple[Verdict, bool]]:
        """Each trial calibrates several models, and is run once."""
        assert isinstance(model, ChoosingModel)
        key = id(model), hash(tuple(note.id for note in notes))
        if key not in self._tried:
            self._tried[key] = model, [each for note in notes for each in model.outcomes(note)]
        return self._tried[key][1]

    def open(self, folder: Path) -> ChoosingModel:
        saved = read_json(folder / HABITS, SavedHabits)
        changed = [
            target.key
            for target in self.targets(list(saved.targets))
            if target.key in saved.targets
            and saved.targets[target.key].definition != target.definition
        ]
        again = "Run its `cartella learn` command again, with --replace."
        if changed:
            raise UserError(
                f"{folder}: was learnt before the codebook changed the type, unit or values of "
                f"{listed(changed)}. {again}"
            )
        try:
            with np.load(folder / WEIGHTS, allow_pickle=False) as arrays:
                return self.model_type(self, saved, Weights(arrays["keys"], arrays["values"]))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise UserError(f"{folder / WEIGHTS}: is missing or damaged. {again}") from None


def _is_hopeless(missing: Sequence[Note], count: int) -> bool:
    """Whether so few of a target's values are in their notes that those may be there by chance."""
    return count - len(missing) < LEAST_FOUND * count
