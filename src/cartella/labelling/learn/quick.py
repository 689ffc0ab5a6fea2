"""Train a quick learner, with a model for each fold of the patients, and score it by those."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import fmean

from cartella.files.privacy import OWNER_ONLY
from cartella.files.text import write_text
from cartella.files.wording import counted, listed
from cartella.labelling.learn.curve import SHARES, CurvePoint, curve_line
from cartella.labelling.learn.fitting import Fitter
from cartella.labelling.learn.lessons import FEWEST_PATIENTS, Lessons
from cartella.labelling.learn.options import LearningOptions
from cartella.scoring.grader import Grader, Grades
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters
from cartella.systems.learned.learner import Learner, LearntModel, Trial
from cartella.systems.trained.seen import apart_from
from cartella.systems.trained.store import fold_folder
from cartella.systems.trained.training import Draft, TrainingConsole, folds_by_patient, write_seen

FOLDS = 5
# With fewer gold notes than this, a teacher's labels calibrate the confidence too.
FEWEST_TO_CALIBRATE = 30
WEAKEST_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Fold:
    training: Lessons
    held_out: Lessons
    model: LearntModel


class QuickTraining:
    def __init__(
        self, study: Study, learner: Learner, options: LearningOptions, console: TrainingConsole
    ) -> None:
        self._study, self._learner, self._options, self._console = study, learner, options, console
        self._headline = ""

    def run(self, lessons: Lessons, draft: Draft) -> None:
        """Train and save the models, and say how they did."""
        say, learner = self._console.say, self._learner
        for remark in learner.check(lessons.notes):
            say(remark)
        fitter = Fitter(learner, self._options, draft.folder)
        self._console.show("Learning from all the notes")
        model = fitter.fit(lessons)
        folds, *smaller = self._cross_validate(lessons, fitter)
        enough = len(lessons.gold) >= FEWEST_TO_CALIBRATE
        trials = [(f.model, f.held_out.gold if enough else f.held_out.notes) for f in folds]
        self._console.show("Calibrating")
        model = learner.calibrated(model, trials)
        model.save(draft.folder)
        for at, fold in enumerate(folds):
            folder = fold_folder(draft.folder, at + 1)
            folder.mkdir(mode=0o700)
            # Not even a fold's flags may depend on the notes that will score it.
            learner.calibrated(fold.model, trials[:at] + trials[at + 1 :]).save(folder)
            write_seen(folder, fold.training.seen)
        draft.write_card(
            lessons.seen,
            ["numpy", "scipy"],
            kind=self._options.kind,
            task=self._options.task,
            labels=model.labels,
            settings={"augment": self._options.augment, "codebook": learner.lexer.codebook.hash},
            seed=self._options.seed,
            training_notes=len(lessons.gold),
            folds=len(folds),
            teacher=lessons.teacher,
            teacher_notes=len(lessons.taught),
            validation_f1=self._report(lessons, folds, smaller),
        )
        if offer := model.offer:
            write_text(draft.folder / offer.file_name, offer.text, OWNER_ONLY)
            folder = self._study.trained_dir(self._options.domain) / self._options.name
            say(f"{offer.summary}: {self._study.relative(folder / offer.file_name)}")

    def _cross_validate(self, lessons: Lessons, fitter: Fitter) -> list[list[Fold]]:
        """The folds. For a learning curve, they come again with each of SHARES of their notes."""
        parts = folds_by_patient(lessons.notes, FOLDS, self._options.seed)
        whole = [lessons.among(apart_from(lessons.notes, held_out)) for held_out in parts]
        trainings = list(whole)
        for share in SHARES if _has_curve(lessons) else ():
            trainings += [Lessons(self._some_patients(each.gold, share)) for each in whole]
        models = fitter.fit_each(trainings, self._console.show)
        folds = list(map(Fold, trainings, cycle(map(lessons.among, parts)), models))
        return [folds[at : at + len(parts)] for at in range(0, len(folds), len(parts))]

    def _grade(self, trials: Sequence[Trial]) -> Grades:
        notes = [note for _, held_out in trials for note in held_out]
        answers = [model.answer(note.text) for model, held_out in trials for note in held_out]
        grader = Grader(self._study, self._options.task, self._learner.lexer.codebook, notes, {})
        self._headline = grader.scorecard.headline
        return grader.grade(answers)

    def _report(
        self, lessons: Lessons, folds: Sequence[Fold], smaller: Sequence[Sequence[Fold]]
    ) -> float | None:
        """Say how the folds did. It returns their score on the gold, if that is an honest one."""
        say = self._console.say
        if lessons.taught:
            grades = self._grade([(fold.model, fold.held_out.taught) for fold in folds])
            agreement = f"{self._headline} {grades.estimates[self._headline]}"
            say(f"Against the teacher's labels, on notes held out: {agreement}. That is no score.")
        if not lessons.gold:
            return None
        if lessons.teacher_saw_gold:
            say("The teacher has seen dev notes, so only other notes can score its student.")
            return None
        grades = self._grade([(fold.model, fold.held_out.gold) for fold in folds])
        say(
            f"Cross-validated by patient on {counted(len(lessons.gold), 'dev note')}: "
            f"{self._headline} {grades.estimates[self._headline]}."
        )
        by_errors = sorted(grades.fields.items(), key=lambda item: -item[1].errors)
        fields = self._learner.lexer.codebook.fields
        worst = [
            f"{name} ({counts.errors})"
            for name, counts in by_errors
            if counts.errors and name in fields and fields[name].normalised
        ]
        if worst:
            say(f"Most mistakes: {listed(worst, WEAKEST_SHOWN)}.")
        score = grades.value(self._headline)
        if smaller:
            size = fmean(len(fold.training.gold) for fold in folds)
            points = [*map(self._point, smaller), CurvePoint(size, score)]
            say(curve_line(points, len(lessons.gold)))
        return score

    def _point(self, folds: Sequence[Fold]) -> CurvePoint:
        self._console.show("Scoring the learning curve")
        grades = self._grade([(fold.model, fold.held_out.gold) for fold in folds])
        size = fmean(len(fold.training.gold) for fold in folds)
        return CurvePoint(size, grades.value(self._headline))

    def _some_patients(self, notes: Sequence[Note], share: float) -> list[Note]:
        """A larger share holds every smaller one."""
        numbers = clusters(notes)
        patients = sorted(set(numbers))
        random.Random(self._options.seed).shuffle(patients)
        chosen = set(patients[: max(1, round(share * len(patients)))])
        return [note for note, number in zip(notes, numbers, strict=True) if number in chosen]


def _has_curve(lessons: Lessons) -> bool:
    alone = not (lessons.taught or lessons.teacher_saw_gold)
    return alone and len(set(clusters(lessons.gold))) >= 2 * FEWEST_PATIENTS
