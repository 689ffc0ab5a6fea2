"""Race a task's configurations on a real server, and tell the user how it went."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice

from cartella.benchmark.asking import CaseAsker
from cartella.benchmark.frozen import naming_options
from cartella.benchmark.grid import Grid, open_grid
from cartella.benchmark.options import GridCase, RunOptions
from cartella.benchmark.report.boards import Board, RankedRow
from cartella.benchmark.report.build import Report
from cartella.benchmark.report.winner import best_of
from cartella.benchmark.result import Result
from cartella.errors import NoServerError, UserError, unknown
from cartella.files.terminal import table_lines
from cartella.files.wording import counted
from cartella.models.cache import CachedModel
from cartella.models.chat import TRANSIENT_ERRORS
from cartella.scoring.statistics.bootstrap import Floats, cluster_sums
from cartella.scoring.statistics.racing import Entrant, RaceProgress, race, running_order
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.options import format_options
from cartella.study.roster import RULES
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.loop import Question
from cartella.systems.trained.store import entrants, prompts_of

DROPPED_SHOWN = 10


@dataclass
class RaceOutcome:
    notes: int
    answered: dict[Entrant, int]
    """How many notes each configuration was asked."""
    generated: int = 0
    finished: dict[Entrant, Result] = field(default_factory=dict)
    dropped: dict[Entrant, RaceProgress] = field(default_factory=dict)
    withdrawn: dict[Entrant, str] = field(default_factory=dict)
    """The server's fault, for each configuration that it failed."""
    missing: list[str] = field(default_factory=list)
    no_model: str = ""
    """Why no model took part, though none was ruled out."""


class _BatchRunner:
    """Answers the race's batches, with one model loaded at a time."""

    def __init__(self, grid: Grid, cells: Sequence[GridCase], show: Callable[[str], None]) -> None:
        self.cells = {(cell.model.id, cell.prompt): cell for cell in cells}
        self._grid, self._evaluation, self._show = grid, grid.evaluations[cells[0].task], show
        self.outcome = RaceOutcome(len(self._evaluation.notes), dict.fromkeys(self.cells, 0))
        self.clusters: defaultdict[int, list[Note]] = defaultdict(list)
        notes, clusters = self._evaluation.notes, self._evaluation.grader.clusters
        for note, cluster in zip(notes, clusters, strict=True):
            self.clusters[cluster].append(note)
        self._answers: defaultdict[Entrant, dict[Question, Answer]] = defaultdict(dict)
        self._askers: dict[Entrant, CaseAsker] = {}
        self._stack = ExitStack()
        self._open_models: dict[str, CachedModel] = {}

    def open_model(self, cell: GridCase) -> CachedModel:
        if cell.model.id not in self._open_models:
            self.close()
            opened = self._stack.enter_context(self._grid.open_model(cell.model))
            self._open_models, self._askers = {cell.model.id: opened}, {}
        return self._open_models[cell.model.id]

    def _questions(self, clusters: Iterable[int]) -> list[Question]:
        return [(note.text, 0) for key in clusters for note in self.clusters[key]]

    def _to_ask(self, entrant: Entrant, clusters: Sequence[int], slots: int) -> list[Question]:
        """The batch's new questions, and enough of the entrant's next ones to fill the slots."""
        asker, answers = self._askers[entrant], self._answers[entrant]
        wanted = [each for each in dict.fromkeys(self._questions(clusters)) if each not in answers]
        free = -sum(map(asker.is_batched, wanted)) % slots
        everything = dict.fromkeys(self._questions(running_order(entrant, len(self.clusters))))
        later = (each for each in everything if each not in answers and each not in wanted)
        return [*wanted, *islice(filter(asker.is_batched, later), free)]

    def measure(self, entrant: Entrant, clusters: Sequence[int]) -> Floats | None:
        """Answer these clusters, and return the headline's sums as applied; None to withdraw."""
        cell, evaluation, outcome = self.cells[entrant], self._evaluation, self.outcome
        model, answers = self.open_model(cell), self._answers[entrant]
        if entrant not in self._askers:
            self._askers[entrant] = self._grid.asker(cell, model)
        asker = self._askers[entrant]
        with asker.answers(self._to_ask(entrant, clusters, model.slots)) as answered:
            for question, answer in self._grid.tracked(cell, model, answered):
                outcome.generated += sum(not reply.cached for reply in answer.replies)
                # Scored as a failure, a lost note would drop an entrant for the server's fault.
                if answer.status in TRANSIENT_ERRORS:
                    outcome.answered[entrant] = len(answers) + 1
                    outcome.withdrawn[entrant] = answer.replies[-1].problem or answer.status
                    return None
                answers[question] = answer
                self._show_progress(entrant)
        batch = [(at, note) for at, key in enumerate(clusters) for note in self.clusters[key]]
        outcome.answered[entrant] += len(batch)
        if outcome.answered[entrant] == outcome.notes:
            whole = answers | dict(asker.revisited(answers))
            outcome.finished[entrant] = self._grid.finish(cell, model, whole)
        scored = [(note, answers[note.text, 0]) for _, note in batch]
        return cluster_sums([evaluation.grader.merit_counts(scored)], [at for at, _ in batch])[:, 0]

    def _show_progress(self, entrant: Entrant) -> None:
        outcome = self.outcome
        if forecast := self._grid.progress.forecast("If no configuration is dropped, this"):
            self._show(forecast)
        place = f"note {len(self._answers[entrant])}/{outcome.notes}"
        self._show(f"{outcome.generated} replies generated: {'/'.join(entrant)}, {place}")

    def close(self) -> None:
        self._stack.close()


def run_race(
    study: Study,
    task: Task,
    options: RunOptions,
    *,
    models: list[str],
    prompts: list[str],
    show: Callable[[str], None],
) -> RaceOutcome:
    """Race the named models and prompts; with none named, the rules and the whole roster."""
    available = study.domain(options.domain).prompts(task)
    for name in prompts:
        if name not in available.files:
            raise UserError(unknown(f"{task} prompt", name, available.files))
    wanted = entrants(study, options.domain, models)
    if not models:
        # A tagger has learnt from the dev notes, so it takes part only by name.
        wanted = [RULES, *(model for model in wanted if not model.tagger)]
    names = dict.fromkeys(prompts or available.study_names)
    cells = [
        GridCase(task, model, name)
        for model in wanted
        for name in prompts_of(study, options.domain, model, task, names)
    ]
    if not cells or not (task.kind.strategies or models):
        needs = f"a model and a {task} prompt" if task.kind.strategies else "--model tagger:NAME"
        raise UserError(f"there is nothing to race: it needs {needs}.")
    try:
        return _race(study, options, cells, show, models, prompts)
    except NoServerError as error:
        if models or prompts:
            raise
        outcome = _race(study, options, [cell for cell in cells if not cell.model.prompted], show)
        outcome.no_model = str(error)
        return outcome


def _race(
    study: Study,
    options: RunOptions,
    cells: list[GridCase],
    show: Callable[[str], None],
    named_models: Sequence[str] = (),
    named_prompts: Sequence[str] = (),
) -> RaceOutcome:
    """Race the cells whose models are installed, and raise if what was named cannot run."""
    task = cells[0].task
    wanted = list({cell.model.id: cell.model for cell in cells}.values())
    with open_grid(study, options, cells) as grid:
        missing = [model for model in wanted if model.id not in {*grid.installed, *grid.excused}]
        none_found = not any(model.prompted and model.id in grid.installed for model in wanted)
        advice = ""
        if missing:
            advice = f"{missing[0].tag} is not installed. {grid.opener.how_to_install(missing[0])}"
            if named_models or (named_prompts and none_found):
                raise UserError(advice)
        cells = list(filter(grid.can_run, cells))
        grid.plan(cells)
        with closing(_BatchRunner(grid, cells, show)) as runner:
            raced = race(list(runner.cells), len(runner.clusters), runner.measure)
            for entrant, progress in raced.items():
                if entrant in runner.outcome.finished:
                    continue
                if grid.is_stored(cell := runner.cells[entrant]):
                    runner.outcome.finished[entrant] = grid.run(cell, runner.open_model(cell))
                else:
                    grid.store.add_dropped(grid.evaluations[task].key, *entrant)
                    runner.outcome.dropped[entrant] = progress
    runner.outcome.missing = [model.tag for model in missing]
    runner.outcome.no_model = advice if none_found else ""
    return runner.outcome


def race_lines(outcome: RaceOutcome) -> list[str]:
    asked, grid = sum(outcome.answered.values()), len(outcome.answered) * outcome.notes
    lines = [
        f"Raced {counted(len(outcome.answered), 'configuration')} "
        f"on {counted(outcome.notes, 'dev note')}: "
        f"{len(outcome.finished)} finished, {len(outcome.dropped)} dropped.",
        f"It took {asked} of the grid's {grid} answers ({asked / grid:.0%}); "
        f"{outcome.generated} replies were not yet in the store.",
    ]
    if outcome.no_model:
        lines.append(f"No model took part: {outcome.no_model}")
    elif outcome.missing:
        lines.append(f"Skipped, not installed: {', '.join(outcome.missing)}")
    last = sorted(outcome.dropped, key=lambda entrant: -outcome.answered[entrant])
    rows = [
        [*entrant, str(outcome.answered[entrant]), f"{outcome.dropped[entrant].score:.3f}"]
        for entrant in last[:DROPPED_SHOWN]
    ]
    if rows:
        lines += ["", "Dropped, as unlikely to beat the leader on these notes:"]
        lines += table_lines(["model", "prompt", "notes", "score on those"], rows)
    if more := len(last) - len(rows):
        lines.append(f"and {more} more, as soon or sooner")
    finished = outcome.finished.values()
    lines += [line for result in finished if result.own_system for line in result.problems]
    for entrant, fault in outcome.withdrawn.items():
        lines.append(f"Not judged, so run again: {'/'.join(entrant)}. The server failed: {fault}")
    return lines


def rules_remark(board: Board, row: RankedRow) -> list[str]:
    """A remark if the rules score higher, which happens only when --model left them out."""
    rules = board.rules.applied
    if (rules.value or 0) <= (row.applied.value or 0):
        return []
    fix = "To consider them, drop --model."
    return [f"The rules score higher on dev, {rules}, with no model. {fix}"]


def race_winner(report: Report, results: Sequence[Result]) -> tuple[Board, RankedRow]:
    """The best of the results that finished a race, and its board."""
    keys = {result.key for result in results}
    boards = {row: board for board in report.boards for row in board.ranked}
    winner = best_of([row for row in boards if row.result.key in keys])
    return boards[winner], winner


def winner_lines(board: Board, winner: RankedRow, host: str | None) -> list[str]:
    scope, result = board.scope, winner.result
    options = format_options(domain=scope.domain, sampling=scope.sampling, notes=scope.limit)
    options += format_options(host=host)
    # Left to itself, `freeze` chooses among the rules and all the results on these notes.
    if result.setup and (result.tagger or winner is not best_of([*board.ranked, board.rules])):
        options += naming_options(result.model, result.setup.tag, result.prompt)
    return [
        f"Winner: {winner.result.name}, {board.evaluation.applied} {winner.applied}, "
        f"{winner.result.grades.failed_text}.",
        *(f"It misses the scorecard: {miss}" for miss in winner.misses),
        *rules_remark(board, winner),
        *board.text_notices,
        "The notes that chose it flatter it. "
        f"For a figure to publish: cartella freeze {scope.task}{options}",
    ]
