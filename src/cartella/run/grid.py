"""One run of the grid: plan it, then run its cases model by model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial

from cartella.backends.chat import InstalledModel, Reply, Request, Status
from cartella.backends.hardware import look_ahead
from cartella.errors import UserError
from cartella.run.exam import Exam
from cartella.run.executor import Executor
from cartella.run.generator import Generator, trusted
from cartella.run.place import open_executor
from cartella.run.progress import Progress
from cartella.run.request import Cell, RunOptions
from cartella.run.result import Result, Scope, replies_hash
from cartella.run.sender import Line
from cartella.run.tagging import TaggerLine, as_installed, foreign
from cartella.run.threads import side_by_side
from cartella.run.window import likely_window
from cartella.store import Store, reply_key, store_for_run
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.roster import RULES, Model
from cartella.study.selection import labelled
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.build import RULES_INSTALLED
from cartella.systems.system import System
from cartella.taggers.saved import Saved, find_tagger

# Takes the lazy answers and their number, and returns them all: the place to time each one.
Driver = Callable[[Iterator[Answer], int], list[Answer]]


def _all_at_once(answers: Iterator[Answer], _: int) -> list[Answer]:
    return list(answers)


@dataclass(frozen=True)
class Verdict:
    misses: list[str]
    failed_at: list[str]
    """The gold row and status of each failed note."""
    expected: bool
    """Whether the misses are those that the scorecard expects of the model's size class."""


class Grid:
    def __init__(
        self, executor: Callable[[], Executor], store: Store, exams: dict[Task, Exam]
    ) -> None:
        self.exams = exams
        self.installed: dict[str, InstalledModel] = {}
        self.taggers: dict[str, Saved] = {}
        self.excused: dict[str, str] = {}
        """Why each tagger that sits out this run does."""
        self.progress = Progress()
        self._executor, self.store = executor, store
        self._windows: defaultdict[str, int] = defaultdict(int)
        self._stored: dict[Cell, tuple[str, int]] = {}
        """The hash and number of the replies, for each case that lacks none."""

    def can_run(self, cell: Cell) -> bool:
        return cell.model.id in self.installed and cell.task in self.exams

    def missing(self, model: Model) -> str:
        return self._executor().missing(model)

    def plan(self, cells: Sequence[Cell]) -> None:
        """Count the replies that the store lacks, and find one window per model that fits all."""
        counted: set[str] = set()  # a tagger's reply serves two tasks
        for cell in cells:
            name, installed = cell.model.id, self.installed[cell.model.id]
            exam, system = self.exams[cell.task], self.system(cell)
            replies, windows = [], {}
            for request in filter(None, (system.request(*one) for one in exam.questions)):
                if reply := trusted(self.store, key := reply_key(installed, request), request):
                    replies.append(reply)
                else:
                    windows[key] = cell.model.prompted and likely_window(installed, request)
            self.progress.expect((name, cell.task), len(windows.keys() - counted))
            counted.update(windows)
            self._windows[name] = max([self._windows[name], *windows.values()])
            # The rules are timed afresh.
            if replies and not windows:
                self._stored[cell] = replies_hash(replies), len(replies)

    def standing(self, cell: Cell) -> Result | None:
        """The case's stored result, if nothing behind it has changed."""
        if cell not in self._stored:
            return None
        installed, exam = self.installed[cell.model.id], self.exams[cell.task]
        return exam.standing(cell.model, installed, self.system(cell), *self._stored[cell])

    def generator(self, model: Model) -> closing[Generator]:
        installed, window = self.installed[model.id], self._windows[model.id]
        line: Line | None = TaggerLine(self.taggers[model.id]) if model.tagger else None
        if model.prompted:
            # One request at a time on each server, since these replies are timed.
            line = self._executor().line(installed, window, jobs=1)
        return closing(Generator(self.store, installed, line))

    def system(self, cell: Cell) -> System:
        return self.exams[cell.task].system(cell.model, self.installed[cell.model.id], cell.prompt)

    def is_stored(self, cell: Cell) -> bool:
        """Whether the case can run with no new reply."""
        system, installed = self.system(cell), self.installed[cell.model.id]

        def ask(request: Request) -> Reply:
            reply = trusted(self.store, reply_key(installed, request), request)
            return reply or Reply(Status.SERVER_ERROR)

        answers = self.exams[cell.task].sit(system, ask)
        return all(reply.cached for one in answers for reply in one.replies)

    def run(self, cell: Cell, generator: Generator, drive: Driver = _all_at_once) -> Result:
        exam, system = self.exams[cell.task], self.system(cell)

        ask = partial(generator.ask, system=system)

        def answer(question: tuple[str, int]) -> Answer:
            return system.answer(question[0], ask, question[1])

        def counted(answers: Iterator[Answer]) -> Iterator[Answer]:
            for one in answers:
                for reply in one.replies:
                    if not reply.cached:
                        self.progress.advance((cell.model.id, cell.task))
                yield one

        self.progress.restart_clock()
        with closing(
            side_by_side(answer, exam.questions, generator.slots, ordered=True)
        ) as pending:
            answers = drive(counted(pending), len(exam.questions))
        result = exam.result(cell.model, generator.model, system, answers, generator.load_seconds)
        return exam.save(result)

    def judge(self, cell: Cell, result: Result) -> Verdict:
        exam = self.exams[cell.task]
        scorecard = exam.grader.scorecard
        # A small model is expected to be wrong. A server that loses notes is not expected.
        server_at_fault = result.unanswered / result.answers > scorecard.max_failures
        expected = cell.model.size_class in scorecard.expected_to_miss and not server_at_fault
        statuses = zip(exam.notes * exam.scope.repeats, result.grades.statuses, strict=True)
        failed_at = [f"{note.where}: {one}" for note, one in statuses if one != Status.OK]
        return Verdict(exam.misses(result), failed_at, expected)


@contextmanager
def open_grid(study: Study, options: RunOptions, cells: Sequence[Cell]) -> Iterator[Grid]:
    """Check the study, then get a server and the models: a mistake costs no model time."""
    roster, domain = study.roster, study.domain(options.domain)
    models = {cell.model.id: cell.model for cell in cells}
    # Gold may be labelled for one task only. With none, the first exam says what is missing.
    tasks = {task for task in Task if any(note.labelled_for(task) for note in domain.gold)}
    cells = [cell for cell in cells if cell.task in tasks] or cells
    encoders = roster.pick_encoders(options.encoders, defaults=options.cosine)
    roster.preset(options.sampling)
    taggers, excused = _taggers(study, domain, options, cells)
    if any(model.prompted for model in models.values()):
        look_ahead()
    with ExitStack() as stack:
        store = stack.enter_context(store_for_run(study.store_dir))
        exams = {}
        for task in dict.fromkeys(cell.task for cell in cells):
            pool, _ = labelled(domain.gold, task, options.split, domain.gold_source)
            scope = Scope(
                options.domain,
                task,
                options.split,
                options.limit,
                options.sampling,
                options.repeats,
                tuple(sorted(one.name for one in taggers.values() if any(map(one.seen.saw, pool))))
                * (task is not Task.CORRECTION),
            )
            exams[task] = Exam(study, domain, store, scope, encoders)
            asked = (cell for cell in cells if cell.task is task and cell.model.prompted)
            exams[task].check([cell.prompt for cell in asked])
        place = partial(open_executor, options.host, options.cluster, roster.limits)
        # The rules and the taggers need none.
        executor = cache(lambda: stack.enter_context(place(install=options.pull)))
        grid = Grid(executor, store, exams)
        grid.taggers, grid.excused = taggers, excused
        grid.installed = {name: as_installed(saved) for name, saved in taggers.items()}
        for model in models.values():
            if model == RULES:
                grid.installed[model.id] = RULES_INSTALLED
            elif model.prompted and (found := executor().find(model, fetch=options.pull)):
                grid.installed[model.id] = found
        yield grid


def _taggers(
    study: Study, domain: Domain, options: RunOptions, cells: Sequence[Cell]
) -> tuple[dict[str, Saved], dict[str, str]]:
    """Those that run, and why each other one does not."""
    running, excused = {}, {}
    notes = [note for note in domain.gold if note.split == options.split]
    for model in {cell.model.id: cell.model for cell in cells if cell.model.tagger}.values():
        saved = find_tagger(study, options.domain, model.tagger)
        excuse, seen = foreign(saved, domain.codebook), sum(map(saved.seen.saw, notes))
        if excuse and options.models_named:
            raise UserError(f"{model.tag} {excuse}")
        if seen and not (excuse or options.models_named):
            ways = ["use --split test"] * (options.split == "dev")
            ways += ["name it with --model to run on the others alone"] * (seen < len(notes))
            excuse = f"learnt from {seen} of the {len(notes)} {options.split} notes"
            excuse += f": {', or '.join(ways) or 'label new ones'}."
        if excuse:
            excused[model.id] = f"{model.tag} {excuse}"
        else:
            running[model.id] = saved
    return running, excused
