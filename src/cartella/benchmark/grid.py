"""One run of the grid: plan it, then run its cases model by model."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from pydantic import TypeAdapter

from cartella.benchmark.asking import CaseAsker
from cartella.benchmark.evaluation import Evaluation
from cartella.benchmark.memos import Memo
from cartella.benchmark.options import GridCase, RunOptions
from cartella.benchmark.result import EvaluationScope, Result, replies_hash
from cartella.benchmark.timing import timed_sample
from cartella.errors import UserError
from cartella.files.terminal import Progress, WorkKind
from cartella.models.cache import CachedModel
from cartella.models.chat import TRANSIENT_ERRORS, InstalledModel, Reply, Request
from cartella.models.context_window import likely_window
from cartella.models.hardware import describe_in_background
from cartella.models.load import SLACK_SECONDS
from cartella.models.replies import unwrapped
from cartella.models.servers.connection import check_jobs
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.selection import labelled_notes
from cartella.study.roster import Model
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.build import thinking_of
from cartella.systems.loop import Question, replay
from cartella.systems.opening import SystemOpener
from cartella.systems.system import System
from cartella.systems.taggers.system import label_mismatch
from cartella.systems.trained.store import TrainedSystem, trained_of

# Takes the lazy answers and their number, and draws them all: the place to show the progress.
Driver = Callable[[Iterator[Answer], int], object]


@dataclass(frozen=True)
class _CasePlan:
    request_counts: dict[Question, int]
    """For each question that asks the model, how many requests are known before any reply."""
    sample: list[Question]
    """The questions that are timed alone, however many slots the server has."""


@dataclass(frozen=True)
class _StoredReplies:
    """Sums up the replies to a case's first requests, where the store has them all."""

    hash: str
    notes: int
    """How many notes they answer."""
    paces: dict[str, float | None]
    """By hardware, the model's pace against which their times were checked."""


STORED = TypeAdapter(_StoredReplies)
SAME_PACE = 0.8


class Grid:
    """The cases of one run, with the evaluations and the models that they share."""

    def __init__(
        self, opener: SystemOpener, evaluations: dict[Task, Evaluation], jobs: int | None
    ) -> None:
        self.opener, self.evaluations, self.store = opener, evaluations, opener.store()
        self.installed: dict[str, InstalledModel] = {}
        self.excused: dict[str, str] = {}
        """For each trained system that is left out of this run, the reason."""
        self.progress = Progress()
        self._jobs = jobs
        self._windows: defaultdict[str, int] = defaultdict(int)
        self._prepared: dict[GridCase, System] = {}
        self._plans: dict[GridCase, _CasePlan] = {}
        self._complete: dict[GridCase, _StoredReplies] = {}
        self._counted: set[str] = set()
        """The keys of the replies that `progress` expects. A tagger's reply serves two tasks."""

    def can_run(self, case: GridCase) -> bool:
        return case.model.id in self.installed and case.task in self.evaluations

    def system(self, case: GridCase) -> System:
        """The case's system. It is not prepared until `prepare` or `plan` has been called."""
        if case in self._prepared:
            return self._prepared[case]
        thinking = thinking_of(case.model, self.installed[case.model.id])
        return self.evaluations[case.task].system(case.model, case.prompt, thinking)

    def prepare(self, case: GridCase) -> System:
        if case not in self._prepared:
            installed = self.installed[case.model.id]
            self._prepared[case] = self.opener.prepare(self.system(case), case.model, installed)
        return self._prepared[case]

    def plan(self, cases: Sequence[GridCase]) -> None:
        """Prepare each system, count the replies that the store lacks, and size each window."""
        for case in dict.fromkeys(cases):
            system = self.prepare(case)
            if system.warm_up:  # with every first reply stored, a follow-up may still be sent
                self._size_window(case, [system.warm_up])
            if not self._recalled(case):
                self._plan_of(case)

    def _plan_of(self, case: GridCase) -> _CasePlan:
        # The gate may find a case changed only once another's preparation has written a file.
        if case in self._plans:
            return self._plans[case]
        system, evaluation = self.prepare(case), self.evaluations[case.task]
        questions = evaluation.questions
        planned = [(question, system.requests(*question)) for question in questions]
        asks_model = [bool(requests) for _, requests in planned]
        sample = [questions[at] for at in timed_sample(evaluation.sampling_order, asks_model)]
        replies, lacking = self._stored(case, planned)
        for key in lacking.keys() - self._counted:
            self.progress.expect(_kind(case, sampled=lacking[key][0] in sample), 1)
        self._counted.update(lacking)
        if lacking:
            self._recall_pace(case, replies)
            self._size_window(case, [request for _, request in lacking.values()])
        elif replies:  # a system that asks nothing, such as the rules, is timed afresh
            self._remember(case, self._summary(case, replies, sum(asks_model)))
        counts = {question: len(requests) for question, requests in planned if requests}
        self._plans[case] = _CasePlan(counts, sample)
        return self._plans[case]

    def _memo(self, case: GridCase) -> Memo[_StoredReplies]:
        evaluation, installed = self.evaluations[case.task], self.installed[case.model.id]
        asked = evaluation.requests_hash(self.system(case)), evaluation.scoring_hash
        name = f"replies {evaluation.scope.key_of(case.model.id, case.prompt)}"
        return Memo(self.store, name, STORED, *asked, installed.digest, installed.server_version)

    def _summary(self, case: GridCase, replies: list[Reply], notes: int) -> _StoredReplies:
        digest = self.installed[case.model.id].digest
        hardware = {reply.hardware for reply in replies if (reply.seconds or 0) > SLACK_SECONDS}
        paces = {name: self.store.seconds_per_token(digest, name) for name in hardware}
        return _StoredReplies(replies_hash(replies), notes, paces)

    def _remember(self, case: GridCase, stored: _StoredReplies) -> None:
        self._complete[case] = stored
        if case.model.prompted:
            self._memo(case).put(stored)

    def _recalled(self, case: GridCase) -> bool:
        """Whether an earlier run found all the case's replies, so that none need be read again."""
        if not (case.model.prompted and (known := self._memo(case).get())):
            return False
        pace = partial(self.store.seconds_per_token, self.installed[case.model.id].digest)
        # Against a much quicker pace, their times may now look like those of a busy machine.
        for hardware, then in known.paces.items():
            if (now := pace(hardware)) and now < SAME_PACE * (then or math.inf):
                return False
        self._complete[case] = known
        return True

    def _stored(
        self,
        case: GridCase,
        planned: Iterable[tuple[Question, list[Request]]],
    ) -> tuple[list[Reply], dict[str, tuple[Question, Request]]]:
        """The stored replies, and by their keys the requests that have none."""
        cache, replies, lacking = self._cache(case), [], {}
        checked = cache.pace_check(self.system(case).warm_up)
        for question, requests in planned:
            for request in requests:
                key = cache.key(request)
                if reply := cache.cached(request, key):
                    replies.append(unwrapped(request, checked(request, reply)))
                else:
                    lacking[key] = question, request
        return replies, lacking

    def _size_window(self, case: GridCase, requests: list[Request]) -> None:
        if self.system(case).warm_up:
            name = case.model.id
            windows = (likely_window(self.installed[name], request) for request in requests)
            self._windows[name] = max(self._windows[name], *windows)

    def _recall_pace(self, case: GridCase, replies: list[Reply]) -> None:
        """Let the case's stored replies, those of a smoke run say, tell how long the rest take."""
        alone = [reply.seconds for reply in replies if reply.seconds and not reply.lacks_time]
        batched = [reply.batch_seconds for reply in replies if reply.batch_seconds]
        for sampled, times in ((True, alone), (False, batched or alone)):
            if times:
                self.progress.assume(_kind(case, sampled=sampled), fmean(times))

    def _cache(self, case: GridCase) -> CachedModel:
        return CachedModel(self.store, self.installed[case.model.id])

    def cached_result(self, case: GridCase) -> Result | None:
        """The case's stored result, if nothing behind it has changed."""
        if case not in self._complete:
            self._plan_of(case)
        if not (stored := self._complete.get(case)):
            return None
        return self.evaluations[case.task].cached_result(
            case.model, self.installed[case.model.id], self.system(case), stored.hash, stored.notes
        )

    def is_stored(self, case: GridCase) -> bool:
        """Whether the case can run with no new reply."""
        system, cache = self.system(case), self._cache(case)
        questions = self.evaluations[case.task].questions
        answers = (replay(system, question, cache.cached) for question in questions)
        return all(answer and answer.status not in TRANSIENT_ERRORS for answer in answers)

    @contextmanager
    def open_model(self, model: Model) -> Iterator[CachedModel]:
        """The model, for all of its cases. It is unloaded afterwards."""
        installed, window = self.installed[model.id], self._windows[model.id]
        with self.opener.cached_model(model, installed, window, jobs=self._jobs) as cached:
            yield cached
        for case, system in self._prepared.items():
            if case.model == model:
                system.close()

    def asker(self, case: GridCase, model: CachedModel) -> CaseAsker:
        plan = self._plan_of(case)
        return CaseAsker(self.system(case), model, plan.sample, plan.request_counts)

    def tracked(
        self, case: GridCase, model: CachedModel, answered: Iterable[tuple[Question, Answer]]
    ) -> Iterator[tuple[Question, Answer]]:
        """Pass the answers on, and count their new replies in `progress`."""
        plan = self._plan_of(case)
        self.progress.restart_clock(model.slots)
        for question, answer in answered:
            kind = _kind(case, sampled=question in plan.sample)
            follow_ups = answer.replies[plan.request_counts.get(question, 0) :]
            self.progress.expect(kind, sum(not reply.cached for reply in follow_ups))
            for reply in answer.replies:
                if not reply.cached:
                    self.progress.advance(kind)
            yield question, answer

    def run(
        self, case: GridCase, model: CachedModel, drive: Driver = lambda pending, _: list(pending)
    ) -> Result:
        """Answer the case's notes, and save the graded result."""
        asker, questions = self.asker(case, model), self.evaluations[case.task].questions
        answers: dict[Question, Answer] = {}

        def answering(answered: Iterable[tuple[Question, Answer]]) -> Generator[Answer]:
            for question, answer in self.tracked(case, model, answered):
                # Of two equal notes, the second finds the reply of the first in the store.
                yield answers.setdefault(question, answer)
            for question, answer in asker.revisited(dict(answers)):
                answers[question] = answer
                yield answer

        with asker.answers(questions) as answered, closing(answering(answered)) as pending:
            drive(pending, len(questions))
        return self.finish(case, model, answers)

    def finish(
        self, case: GridCase, model: CachedModel, answered: Mapping[Question, Answer]
    ) -> Result:
        """Grade the answers to all of the case's questions, and save the result."""
        evaluation, system = self.evaluations[case.task], self.system(case)
        answers = [answered[question] for question in evaluation.questions]
        result = evaluation.grade(case.model, model.installed, system, answers, model.load_seconds)
        counts = self._plan_of(case).request_counts
        replies = [reply for answer in answers for reply in answer.replies]
        only_first = len(replies) == sum(counts.get(each, 0) for each in evaluation.questions)
        if replies and only_first and not (result.problems or result.unanswered):
            stored = self._summary(case, replies, sum(bool(answer.replies) for answer in answers))
            if not stored.paces:  # otherwise the next run must first check them against the pace
                self._remember(case, stored)
        return evaluation.save(result)


def _kind(case: GridCase, *, sampled: bool) -> WorkKind:
    return "sample" if sampled else "rest", case.model.id, case.task, case.prompt


@contextmanager
def open_grid(study: Study, options: RunOptions, cases: Sequence[GridCase]) -> Iterator[Grid]:
    """Check the study, then get a server and the models, so that a mistake costs no model time."""
    roster, domain = study.roster, study.domain(options.domain)
    models = {case.model.id: case.model for case in cases}
    # Gold may be labelled for one task only. With none, the first evaluation says what is missing.
    tasks = {task for task in Task if any(note.labelled_for(task) for note in domain.gold)}
    cases = [case for case in cases if case.task in tasks] or cases
    encoders = roster.pick_encoders(options.encoders, defaults=options.cosine)
    roster.preset(options.sampling)
    check_jobs(options.jobs)
    trained, excused = _choose_trained(study, domain, options, cases)
    if any(model.prompted for model in models.values()):
        describe_in_background()
    opener = SystemOpener(study, options.domain, options.host, options.cluster, pull=options.pull)
    with opener:
        evaluations = {}
        for task in dict.fromkeys(case.task for case in cases):
            scope = _scope(domain, task, options, trained.values())
            evaluations[task] = Evaluation(study, domain, opener.store(), scope, encoders)
            prompts = [case.prompt for case in cases if case.task is task and case.model.prompted]
            evaluations[task].check(prompts)
        grid = Grid(opener, evaluations, options.jobs)
        grid.excused = excused
        # The server comes last, so that a mistake in a user's own file costs no download.
        for model in sorted(models.values(), key=lambda model: model.prompted):
            if (model.id in trained or not model.trained) and (installed := opener.find(model)):
                grid.installed[model.id] = installed
            for case in cases:
                if case.model == model and model.own_system:
                    grid.prepare(case)
        yield grid


def _scope(
    domain: Domain, task: Task, options: RunOptions, trained: Iterable[TrainedSystem]
) -> EvaluationScope:
    taught = []
    if able := [system for system in trained if system.does(task)]:
        notes, _ = labelled_notes(domain.gold, task, options.split, domain.gold_source)
        taught = sorted(system.name for system in able if any(map(system.cannot_score, notes)))
    asked = options.split, options.limit, options.sampling, options.repeats
    return EvaluationScope(options.domain, task, *asked, unseen_by=tuple(taught))


def _choose_trained(
    study: Study, domain: Domain, options: RunOptions, cases: Sequence[GridCase]
) -> tuple[dict[str, TrainedSystem], dict[str, str]]:
    """The trained systems that run, and for each other one the reason why it does not."""
    running, excused = {}, {}
    notes = [note for note in domain.gold if note.split == options.split]
    for model in {case.model.id: case.model for case in cases if case.model.trained}.values():
        saved = trained_of(study, options.domain, model)
        excuse = label_mismatch(saved, domain.codebook) if model.tagger else ""
        seen = sum(map(saved.cannot_score, notes))
        if excuse and options.models_named:
            raise UserError(f"{model.tag} {excuse}")
        if seen and not (excuse or options.models_named):
            ways = ["use --split test"] if options.split == "dev" else []
            if seen < len(notes):
                ways.append("name it with --model to run on the others alone")
            excuse = f"learnt from {seen} of the {len(notes)} {options.split} notes"
            excuse += f": {', or '.join(ways) or 'label new ones'}."
        if excuse:
            excused[model.id] = f"{model.tag} {excuse}"
        else:
            running[model.id] = saved
    return running, excused
