"""Choose what a run is compared with, and keep a run's profile for those that follow."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from cartella.benchmark.frozen import FrozenChoiceFile
from cartella.benchmark.profile import (
    Patients,
    Profile,
    by_patient,
    profile_answers,
)
from cartella.corpus.drift.comparison import find_drift
from cartella.corpus.drift.report import DriftReport, Reference
from cartella.corpus.drift.words import OddWords
from cartella.errors import UserError
from cartella.files.privacy import OWNER_ONLY
from cartella.files.records import Settings, read_json
from cartella.files.text import write_text
from cartella.study.folder import Study
from cartella.study.gold.selection import clusters, labelled_notes, notes_hash
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.lexer.lexer import Lexer

# Fewer distinct notes show too little to be compared.
LEAST_NOTES = 20
# A run that shows no drift replaces the kept one only if it is so many times larger. Were each run
# compared with the one before, a slow drift would never show.
GROWTH = 2


class KeptRun(Settings):
    """The file that holds the profile of a system's earlier run."""

    version: Literal[1] = 1
    run_on: date
    accepted: bool
    profile: Profile

    @property
    def reference(self) -> Reference:
        return Reference(self.profile, self.run_on)


def kept_run_path(study: Study, domain: str, task: Task, system_hash: str) -> Path:
    return study.data_dir / "drift" / domain / f"{task}-{system_hash[:12]}.json"


@dataclass(frozen=True, repr=False)
class DriftMonitor:
    """Checks the runs of one system, in one domain."""

    study: Study
    task: Task
    lexer: Lexer
    words: OddWords
    path: Path
    """Where an earlier run's profile is kept."""
    frozen: FrozenChoiceFile | None
    """The task's frozen choice, if that is this system."""
    replay: Callable[[str], Answer | None]
    """A note's answer, if the system can give it with no new request."""

    def check(
        self,
        texts: Sequence[str],
        answers: Mapping[str, Answer],
        patients: Sequence[Hashable] = (),
        *,
        accept: bool = False,
    ) -> DriftReport:
        """Compare a run with its reference. With `accept`, runs like it raise no more alarm."""
        grouped = by_patient(texts, patients)
        if sum(map(len, grouped)) < LEAST_NOTES:
            return DriftReport(unchecked=f"it has under {LEAST_NOTES} distinct notes")
        run = self._with_words(profile_answers(grouped, answers), grouped)
        certified, kept, problem = self._certified(), None, ""
        try:
            if os.access(self.path, os.F_OK):
                kept = read_json(self.path, KeptRun)
        except UserError as error:
            problem = f"{error} While that file is there, no run is kept to compare with."
        reference = Reference(certified) if certified else kept.reference if kept else None
        drift = find_drift(reference.profile, run) if reference else None
        # An accepted change is still a change from the test notes, so their score stays withheld.
        like_accepted = bool(
            drift and certified and kept and kept.accepted and not find_drift(kept.profile, run)
        )
        grown = not kept or run.fields.absent.of >= GROWTH * kept.profile.fields.absent.of
        sound = run.fields.absent.of >= LEAST_NOTES
        if sound and not problem and (accept or (grown and not (drift or certified))):
            problem = self._keep(run, accepted=accept)
        accepted = like_accepted or (accept and sound and not problem)
        unchecked = "" if reference else "neither enough test notes nor an earlier run is at hand"
        return DriftReport(reference, drift, accepted, unchecked, problem)

    def _with_words(self, profile: Profile, patients: Patients) -> Profile:
        return profile.model_copy(update={"words": self.words.profile(patients)})

    def _certified(self) -> Profile | None:
        """What the frozen choice gives on its test notes, under today's rules."""
        if not self.frozen:
            return None
        patients = self._test_notes(self.frozen)
        profile = None if self.frozen.choice.predates_rules else self.frozen.profile
        if not profile:
            texts = [text for notes in patients for text in notes]
            answers = {text: answer for text in texts if (answer := self.replay(text))}
            whole = texts and len(answers) == len(texts)
            profile = profile_answers(patients, answers) if whole else self.frozen.profile
        if not profile or profile.notes < LEAST_NOTES:
            return None
        # The frozen file is committed, so it holds nothing about the notes' words.
        return self._with_words(profile, patients) if patients else profile

    def _test_notes(self, frozen: FrozenChoiceFile) -> Patients:
        """The notes that certified the choice, or none if this study no longer has them."""
        domain, choice = self.lexer.domain, frozen.choice
        with suppress(UserError):
            notes, _ = labelled_notes(domain.gold, self.task, "test", domain.gold_source)
            # Mending a label changes the hash. But the shipped gold also stands in for private
            # gold that a clone lacks, so it must match exactly.
            private = domain.gold_files[0].parent != domain.folder
            relabelled = private and len(notes) == choice.test_notes
            if relabelled or notes_hash(notes) == choice.test_hash:
                return by_patient([note.text for note in notes], clusters(notes))
        return []

    def _keep(self, run: Profile, *, accepted: bool) -> str:
        """Save the run's profile. A failure is returned, since it must not cost the answers."""
        kept = KeptRun(run_on=datetime.now(UTC).date(), accepted=accepted, profile=run)
        try:
            self.study.prepare_to_write(self.path)
            write_text(self.path, kept.model_dump_json() + "\n", OWNER_ONLY)
        except UserError as error:
            return f"{error} So later runs cannot be compared with this one."
        return ""
