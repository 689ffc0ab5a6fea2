"""Sort the store's results into boards, and write the report's files from them."""

import math
import platform
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import jinja2

from cartella.benchmark.evaluation import Evaluation
from cartella.benchmark.report import recommendation
from cartella.benchmark.report.analysis import build_chapter, paper_files, paper_texts
from cartella.benchmark.report.boards import Board
from cartella.benchmark.report.drilldown import build_drilldown, earlier_answers
from cartella.benchmark.report.figures import leaderboard_rows
from cartella.benchmark.report.holdout import HoldoutStatus, holdout_status
from cartella.benchmark.report.prompt_texts import prompt_sets
from cartella.benchmark.report.recommendation import Advice, advise, recommend
from cartella.benchmark.report.table import format_cell, seconds_format
from cartella.benchmark.report.tasks import REPORTING
from cartella.benchmark.result import EvaluationScope, ModelSetup, Result
from cartella.benchmark.timing import SAMPLE_SIZE
from cartella.errors import UserError, unknown
from cartella.files.outputs import Output, write_report_files
from cartella.files.pages.rendering import environment
from cartella.files.tables.delimited import csv_text
from cartella.files.text import read_text
from cartella.files.wording import counted
from cartella.models.store import FILE_NAME, Store, open_store
from cartella.scoring.statistics.bootstrap import DRAWS, SEED
from cartella.scoring.statistics.paired import ALPHA, POWER, p_equals
from cartella.scoring.words import bleu_signature
from cartella.study.folder import Study
from cartella.study.tasks import Task
from cartella.version import __version__

SHAREABLE_PAGES = ("leaderboard", "analysis", "methods")
LEAST_SPAN = 0.4
LIBRARIES = ("pytest", "pytest-benchmark", "ollama", "pydantic", "numpy", "scipy", "sacrebleu")


@dataclass(frozen=True)
class Report:
    """A report that was just written: where its files are, and what they say."""

    page: Path
    csv: Path
    drilldown: Path
    boards: list[Board]
    left_out: Counter[str]
    holdouts: dict[tuple[str, Task], HoldoutStatus]
    advice: dict[tuple[str, Task], Advice | None]
    """For each domain and task. None where there is nothing to recommend."""


def read_boards(study: Study) -> list[Board]:
    """The boards of the stored results that still fit the study. It is an error if none does."""
    with open_store(_store_dir(study)) as store:
        return _gather_boards(study, store)[0]


def _store_dir(study: Study) -> Path:
    if not (study.store_dir / FILE_NAME).exists():
        raise UserError("there are no results here yet. In a study, run: pytest benchmarks")
    return study.store_dir


def build_report(
    study: Study, drill: Sequence[str] = (), *, evaluations: Collection[Evaluation] = ()
) -> Report:
    """Write every file of the report. The drill-down opens on the configurations in `drill`.

    `evaluations` are those of the run that just ended, so that their work is not done again.
    """
    # It holds patient text, so it stays out of the folder that people mail and CI uploads.
    private = Output(study.store_dir / "drilldown.html", "report", set_aside=True)
    with open_store(_store_dir(study)) as store:
        boards, left_out = _gather_boards(study, store, evaluations)
        names = [row.name for board in boards for row in board.contenders]
        for name in drill:
            if name not in names:
                raise UserError(unknown("configuration", name, dict.fromkeys(names)))
        by_task: defaultdict[tuple[str, Task], list[Board]] = defaultdict(list)
        for board in boards:
            by_task[board.scope.domain, board.scope.task].append(board)
        holdouts = {key: holdout_status(by_task[key][-1].evaluation, store) for key in by_task}
        choices = {key: recommend(group, holdouts[key]) for key, group in by_task.items()}
        recommended = list(filter(None, choices.values()))
        data, answers = build_drilldown(boards, drill, recommended, earlier_answers(private))
        chapters = [build_chapter(board) for board in boards]
    advice = {key: advise(choice) if choice else None for key, choice in choices.items()}
    out = study.out_dir
    page, csv = out / "leaderboard.html", out / "leaderboard.csv"
    pages = ReportPages(
        study,
        boards=boards,
        chapters=chapters,
        holdouts=holdouts,
        advice=advice,
        is_recommended=lambda board, row: any(choice.is_for(board, row) for choice in recommended),
        prompt_sets=prompt_sets(by_task),
        left_out=left_out.total(),
    )
    texts = {out / f"{name}.html": pages.render(name) for name in SHAREABLE_PAGES}
    texts[csv] = csv_text(leaderboard_rows(boards))
    texts |= {out / "paper" / name: text for name, text in paper_texts(chapters).items()}
    write_report_files(texts, outdated=paper_files(out / "paper"))
    private.write_text(pages.render("drilldown", data=data, answers=answers))
    return Report(page, csv, private.path, boards, left_out, holdouts, advice)


def _gather_boards(
    study: Study, store: Store, evaluations: Collection[Evaluation] = ()
) -> tuple[list[Board], Counter[str]]:
    """The boards, and how many results were left out for each reason."""
    by_scope: defaultdict[EvaluationScope, list[Result]] = defaultdict(list)
    for result in store.results(Result.model_validate_json):
        domain_name, taggers = result.scope.domain, result.scope.unseen_by
        # The results that depend on a deleted tagger are dropped in silence.
        if result.setup and all(name in study.trained_names(domain_name) for name in taggers):
            by_scope[result.scope].append(result)
    boards: dict[tuple[EvaluationScope, str], Board] = {}
    left_out: Counter[str] = Counter()
    domain = cache(study.domain)
    # An evaluation with encoders would load them for every outdated result of another run.
    known = {reused.scope: reused for reused in evaluations if not reused.grader.encoders}

    def evaluation_of(scope: EvaluationScope) -> Evaluation:
        if scope not in known:
            return Evaluation(study, domain(scope.domain), store, scope, {})
        known[scope].store = store
        return known[scope]

    for scope, stored in by_scope.items():
        current, reasons = _current_board(partial(evaluation_of, scope), stored)
        if current:
            # `--notes 500` of 120 notes is the whole split: the notes themselves tell boards apart.
            key = replace(scope, limit=None), current.evaluation.data_hash
            if (board := boards.setdefault(key, current)) is not current:
                board.results.extend(current.results)
        # A sample that is wholly outdated, such as the first smoke run, is dropped in silence.
        if current or scope.limit is None:
            left_out.update(reasons)
    if not boards:
        why = "".join(f"\n  {reason}" for reason in left_out)
        raise UserError(f"no stored result fits the study now. Run `pytest benchmarks`.{why}")
    return _worth_showing([_newest_results(board, store) for board in boards.values()]), left_out


def _current_board(
    open_evaluation: Callable[[], Evaluation], stored: list[Result]
) -> tuple[Board | None, list[str]]:
    """A board of the results that still hold, and the reason for each result that does not."""
    try:
        evaluation = open_evaluation()
        evaluation.check([])
    except UserError as error:
        return None, [str(error)] * len(stored)
    results, outdated, reasons = [], [], []
    for result in stored:
        if not evaluation.has_prompt(result.model, result.prompt):
            continue
        try:
            results.append(evaluation.refreshed(result))
        except UserError as error:
            outdated.append(result)
            reasons.append(str(error))
    return Board(evaluation, results, outdated=outdated) if results else None, reasons


def _newest_results(board: Board, store: Store) -> Board:
    """The board with only the newest result of each configuration, and what races dropped."""
    by_age = sorted(board.results, key=lambda result: result.finished)
    newest = {(result.model, result.prompt): result for result in by_age}
    dropped = [entrant for entrant in store.dropped(board.evaluation.key) if entrant not in newest]
    return replace(board, results=list(newest.values()), dropped=dropped)


def _worth_showing(boards: list[Board]) -> list[Board]:
    """Keep each split's largest sample and its latest, so that a quick try hides no full run."""
    samples: defaultdict[EvaluationScope, list[Board]] = defaultdict(list)
    for board in boards:
        samples[replace(board.scope, limit=None)].append(board)
    shown = []
    for _, alike in sorted(samples.items(), key=lambda pair: str(pair[0])):
        largest = max(alike, key=lambda board: board.notes)
        latest = max(alike, key=lambda board: max(result.finished for result in board.results))
        shown += [largest] if latest is largest else [largest, latest]
    return shown


def _heat_map(board: Board) -> dict[str, object]:
    """A board as a grid of models and prompts, each in the order of its best score."""
    cells = {(row.result.model, row.result.prompt): row for row in board.ranked}
    models, prompts = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))
    values = [row.headline.value or 0 for row in board.ranked]
    # The shades span the scores, but never so little that noise would look like a difference.
    low = min(math.floor(10 * min(values)) / 10, 1 - LEAST_SPAN)
    high = max(math.ceil(10 * max(values)) / 10, low + LEAST_SPAN)
    return {"models": models, "prompts": prompts, "cells": cells, "low": low, "high": high}


def _setups(board: Board) -> list[tuple[str, ModelSetup]]:
    """Each model once for every digest and server version that it was run with."""
    prompted = (result for result in board.results if result.prompted)
    setups = [(result.model, result.setup) for result in prompted if result.setup]
    setups.sort(key=lambda pair: (pair[0], pair[1].load_seconds or 0))
    return list({(name, setup.installed): (name, setup) for name, setup in setups}.values())


class _BleuSignature:
    """Text that loads sacrebleu only in a page that shows it."""

    def __str__(self) -> str:
        return bleu_signature()


class ReportPages:
    """Renders the report's templates, with the study's `reports/` ahead of the packaged ones."""

    def __init__(self, study: Study, **context: object) -> None:
        self._folder = folder = study.root / "reports"
        overrides = jinja2.FunctionLoader(
            lambda name: read_text(folder / name) if (folder / name).is_file() else None
        )
        self._jinja = environment(__package__, overrides)
        versions = {"cartella": __version__, "Python": platform.python_version()}
        self._jinja.globals.update(
            context,
            heat_map=_heat_map,
            setups=_setups,
            format_cell=format_cell,
            reporting=REPORTING,
            counted=counted,
            duration=recommendation.duration,
            in_100=recommendation.in_100,
            range_in_100=recommendation.range_in_100,
            least_examples=recommendation.LEAST_EXAMPLES,
            nothing_to_recommend=recommendation.NOTHING_TO_RECOMMEND,
            seconds=lambda value: format(value, seconds_format(value)),
            p_equals=p_equals,
            versions=versions | {name: version(name) for name in LIBRARIES},
            bleu_signature=_BleuSignature(),
            timed_sample_size=SAMPLE_SIZE,
            draws=DRAWS,
            seed=SEED,
            alpha=ALPHA,
            power=POWER,
        )

    def render(self, page: str, **extra: object) -> str:
        name = f"{page}.html.j2"
        try:
            return self._jinja.get_template(name).render(extra, page=page)
        except jinja2.TemplateError as error:
            line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            # The drill-down is given the notes, and the error's own words may quote them.
            kind = type(error).__name__
            if line or not extra:
                kind += f": {error}"
            raise UserError(f"{self._folder / name}{line}: {kind}.") from None
