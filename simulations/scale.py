"""Time and memory of the statistics, and the size of the pages, for the thesis's whole grid."""

import multiprocessing
import random
import resource
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from cartella.backends.chat import InstalledModel, Reply, Status
from cartella.report.build import build_report, read_boards
from cartella.run.exam import Exam
from cartella.run.result import Scope
from cartella.statistics.bootstrap import DRAWS, estimate_mean, estimate_scores
from cartella.store import open_store
from cartella.study.folder import Study
from cartella.study.gold import Note
from cartella.study.names import DEFAULT_DOMAIN, DEFAULT_SAMPLING
from cartella.study.scaffold import init_study
from cartella.systems.answer import Answer
from simulations import TASKS
from simulations.grids import NOTES, thesis_levels

SCIPY_CASES = 10
OURS = ("grounded", "retrieved", "self_check")


def _answer(note: Note, level: float, seconds: float, dice: random.Random) -> Answer:
    """The gold, with a share of its words and values spoilt."""
    words = (word if dice.random() < level else "x" for word in (note.corrected or "").split())
    fields = {k: v if dice.random() < level else "x" for k, v in (note.fields or {}).items()}
    reply = Reply(Status.OK, seconds=seconds * dice.lognormvariate(0, 0.5), hardware="invented")
    return Answer(corrected=" ".join(words), fields=fields, replies=[reply], seconds=reply.seconds)


def invent_study(folder: Path) -> Study:
    """A study whose store has a result for each of 14 models and 17 prompts."""
    init_study(folder)
    study, dice = Study.find(folder), random.Random(0)
    with open_store(study.store_dir) as store:
        for task in TASKS:
            scope = Scope(DEFAULT_DOMAIN, task, "dev", NOTES, DEFAULT_SAMPLING, 1)
            exam = Exam(study, study.domain(DEFAULT_DOMAIN), store, scope, {})
            levels = thesis_levels(task, np.random.default_rng(0))
            for model, row in zip(study.roster.models, levels, strict=False):
                installed = InstalledModel(
                    model.tag, dice.randbytes(32).hex(), "0", True, 0, "", ""
                )
                pace = float(model.parameters[:-1]) / 8 * (8 if model.thinking else 1)
                prompts = [name for name in exam.prompts.files if name not in OURS]
                for prompt, level in zip(prompts, row, strict=True):
                    seconds = pace * dice.uniform(1, 2)
                    answers = [_answer(note, level, seconds, dice) for note in exam.notes]
                    system = exam.system(model, installed, prompt)
                    exam.save(exam.result(model, installed, system, answers, None))
    return study


def _statistics(folder: Path) -> Iterator[str]:
    boards = read_boards(Study.find(folder))
    start, intervals = time.perf_counter(), 0
    for board in boards:
        for result in board.results:
            clusters = board.exam.grader.clusters
            intervals += 1 + len(estimate_scores(result.grades.counts, clusters))
            estimate_mean(result.timing.counts, clusters)
    tests = sum(replace(board).comparisons for board in boards)
    ours = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    yield f"{intervals} intervals and {tests} paired tests: {ours:.1f} s, {peak:.0f} MB at peak"
    start = time.perf_counter()
    for result in boards[0].results[:SCIPY_CASES]:
        counts = np.array(result.grades.counts[boards[0].exam.headline]).T
        stats.bootstrap(
            counts,
            lambda part, whole, axis: part.sum(axis) / whole.sum(axis),
            paired=True,
            method="percentile",
            n_resamples=DRAWS,
        )
    theirs = (time.perf_counter() - start) / SCIPY_CASES
    yield f"that is {ours / intervals / theirs:.2f} of SciPy's time for as many intervals alone"


def _print_statistics(folder: Path) -> None:
    print(*_statistics(folder), sep="\n", flush=True)


def measure(folder: Path) -> None:
    study = invent_study(folder)
    # A process of its own, so that its peak memory is this work's.
    process = multiprocessing.get_context("spawn").Process(target=_print_statistics, args=[folder])
    process.start()
    process.join()
    start = time.perf_counter()
    build_report(study)
    print(f"the whole report: {time.perf_counter() - start:.1f} s")
    for page in sorted(study.out_dir.glob("*.html")):
        print(f"{page.name}: {page.stat().st_size / 1e6:.2f} MB")
