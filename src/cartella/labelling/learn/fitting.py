"""Fit the models of the folds and of the learning curve, on several cores where that pays."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import psutil

from cartella.files.cores import MOST_PROCESSES, on_cores
from cartella.files.terminal import tracked
from cartella.labelling.learn.lessons import Lessons
from cartella.labelling.learn.options import LearningOptions
from cartella.study.domain import Domain
from cartella.systems.learned.learner import Learner, LearntModel
from cartella.systems.learned.system import LEARNERS
from cartella.systems.lexer.lexer import Lexer

# `on_cores` takes its pace from this many items, before it starts a worker.
TIMED_ALONE = 2
# A margin on what this process holds after a fit, since its largest arrays are freed by then.
PEAK_RATIO = 3


def new_learner(domain: Domain, options: LearningOptions) -> Learner:
    return LEARNERS[options.task](Lexer(domain), options.seed, augment=options.augment)


@dataclass(frozen=True, repr=False)
class Fitter:
    """Gives the same models however many processes it uses."""

    learner: Learner
    options: LearningOptions
    private_folder: Path
    """Where a worker may leave a model, which holds the notes' words."""

    def fit(self, lessons: Lessons) -> LearntModel:
        return self.learner.fit(lessons.gold, lessons.taught)

    def fit_each(self, parts: Sequence[Lessons], show: Callable[[str], None]) -> list[LearntModel]:
        """Call it after a fit of all the notes, which shows how much memory a worker may need."""
        by_size = sorted(range(len(parts)), key=lambda at: len(parts[at].notes))
        # Then the largest go first, so that the processes end together.
        order = [*by_size[:TIMED_ALONE], *reversed(by_size[TIMED_ALONE:])]
        models = {}
        with tempfile.TemporaryDirectory(dir=self.private_folder) as scratch:
            here: Callable[[Lessons], LearntModel | Path] = self.fit
            there = partial(_fit_and_save, self.learner.lexer.domain, self.options, scratch)
            fits = on_cores(here, there, [parts[at] for at in order], self._most_processes())
            with closing(fits):
                for turn, fit in tracked(fits, len(parts), "models for the folds", show):
                    models[order[turn]] = self.learner.open(fit) if isinstance(fit, Path) else fit
        return [models[at] for at in range(len(parts))]

    def _most_processes(self) -> int:
        each = PEAK_RATIO * psutil.Process().memory_info().rss
        fitting: int = 1 + psutil.virtual_memory().available // each
        return min(self.options.jobs or MOST_PROCESSES, fitting)


# A domain is pickled with what it has read, so a file that is edited meanwhile changes nothing.
_learner_of_worker = cache(new_learner)


def _fit_and_save(domain: Domain, options: LearningOptions, scratch: str, part: Lessons) -> Path:
    """A model refers to its lexer, which cannot be pickled. So it comes back as its files."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    _learner_of_worker(domain, options).fit(part.gold, part.taught).save(folder)
    return folder
