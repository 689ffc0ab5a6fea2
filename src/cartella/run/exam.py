"""An exam: one task's notes and scorecard, ready to grade any model and prompt."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from cartella.backends.chat import PASSING_FAULTS, InstalledModel, Reply, Request, Status
from cartella.errors import UserError, unknown
from cartella.hashing import fingerprint
from cartella.run.looks import record_look
from cartella.run.result import Result, Scope, Setup, Timing
from cartella.scoring.grader import DEFINITIONS_VERSION, GRADES_VERSION, Grader
from cartella.statistics.bootstrap import Floats, Ratio, cluster_sums
from cartella.store import Store
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.roster import Encoder, Model
from cartella.study.selection import labelled, notes_hash, refuse_overlap, sample
from cartella.systems.answer import Answer, answers_hash
from cartella.systems.baselines import baselines
from cartella.systems.prompted import Prompted


class Exam:
    def __init__(
        self,
        study: Study,
        domain: Domain,
        store: Store,
        scope: Scope,
        encoders: Mapping[str, Encoder],
    ) -> None:
        self.study, self.domain, self.scope, self._store = study, domain, scope, store
        pool, self.unlabelled = labelled(domain.gold, scope.task, scope.split, domain.gold_source)
        refuse_overlap(pool, domain.examples, "A prompt would show its answer: change the example.")
        if scope.split == "test":
            dev = [note for note in domain.gold if note.split == "dev"]
            refuse_overlap(pool, dev, "A test note must be unseen: put both in one split.")
        self.pool = pool
        self.notes = sample(pool, scope.limit)
        self.prompts = domain.prompts(scope.task)
        self.grader = Grader(study, scope.task, domain.codebook, self.notes, encoders)
        self._prompt_hashes: dict[str, str] = {}

    @cached_property
    def data_hash(self) -> str:
        """The notes, labels and clusters that are scored."""
        return notes_hash(self.notes)

    @property
    def key(self) -> str:
        """What is asked, whatever the labels. Stores depend on it."""
        scope, texts = self.scope, sorted(note.text for note in self.notes)
        return fingerprint(scope.domain, scope.task, scope.sampling, scope.repeats, texts)

    @property
    def available(self) -> int:
        return len(self.pool)

    @property
    def headline(self) -> str:
        return self.grader.scorecard.headline

    def sums(self, counts: Sequence[Sequence[Ratio]]) -> Floats:
        """Columns of per-answer counts, summed by cluster."""
        repeats = len(counts[0]) // len(self.notes)
        return cluster_sums(counts, self.grader.clusters * repeats)

    @cached_property
    def _scoring_hash(self) -> str:
        return fingerprint(
            self.data_hash,
            DEFINITIONS_VERSION,
            GRADES_VERSION,
            self.domain.codebook.model_dump(mode="json"),
            self.grader.path.read_bytes().hex(),
            self.study.roster.model_dump(include={"encoders"}),
        )

    def prompt_hash(self, prompt: str) -> str:
        if prompt not in self._prompt_hashes:
            self.prompts.check(prompt)
            rendered = [self.prompts.messages(prompt, note.text) for note in self.notes]
            self._prompt_hashes[prompt] = fingerprint(rendered)
        return self._prompt_hashes[prompt]

    def requests_hash(self, system: Prompted) -> str:
        request = system.request("")
        settings = request.schema, request.options, request.thinking, request.max_context
        return fingerprint(self.prompt_hash(system.prompt), settings)

    def system(self, model: Model, installed: InstalledModel, prompt: str) -> Prompted:
        if model.thinking and not installed.can_think:
            raise UserError(
                f"{model.tag} cannot think on this server. "
                "Set `thinking = false` for it in fixtures/models.toml."
            )
        return Prompted(
            task=self.scope.task,
            codebook=self.domain.codebook,
            prompts=self.prompts,
            prompt=prompt,
            options=self.study.roster.options(model, self.scope.sampling),
            thinking=installed.can_think if model.thinking is None else model.thinking,
            limits=self.study.roster.limits,
        )

    @property
    def questions(self) -> list[tuple[str, int]]:
        """Each note's text with its repeat number, in the order that the grader expects."""
        return [(note.text, repeat) for repeat in range(self.scope.repeats) for note in self.notes]

    def sit(self, system: Prompted, ask: Callable[[Request], Reply]) -> Iterator[Answer]:
        return (system.read(text, ask(system.request(text, n))) for text, n in self.questions)

    def result(
        self,
        model: Model,
        installed: InstalledModel,
        system: Prompted,
        answers: Sequence[Answer],
        load_seconds: float | None,
    ) -> Result:
        options = system.options.model_dump(mode="json", exclude_none=True)
        setup = Setup(
            tag=model.tag,
            family=model.family,
            size_class=model.size_class,
            installed=installed,
            options=options,
            thinking=system.thinking,
            load_seconds=load_seconds,
        )
        identity = {
            "prompt": system.prompt,
            "prompt_hash": self.prompt_hash(system.prompt),
            "requests_hash": self.requests_hash(system),
            "setup": setup,
        }
        return self._graded(model.id, answers).model_copy(update=identity)

    def refreshed(self, stored: Result) -> Result:
        """A model's result as the study stands now, scored again from its replies if need be."""
        model, setup, system = self._behind(stored)
        same_requests = stored.requests_hash == self.requests_hash(system)
        if same_requests and stored.scoring_hash == self._scoring_hash:
            setup = replace(setup, family=model.family, size_class=model.size_class)
            return stored.model_copy(update={"setup": setup})
        answers = self.answers(stored)
        result = self.result(model, setup.installed, system, answers, setup.load_seconds)
        return self.save(result.model_copy(update={"finished": stored.finished}))

    def _behind(self, stored: Result) -> tuple[Model, Setup, Prompted]:
        setup = stored.setup
        assert setup is not None
        listed = self.study.roster.named([setup.tag])
        model = next((one for one in listed if one.id == stored.model), None)
        if model is None:
            raise UserError(f"the roster no longer has a model called {stored.model}.")
        return model, setup, self.system(model, setup.installed, stored.prompt)

    def answers(self, stored: Result) -> list[Answer]:
        """A model's answers to the questions, read again from its stored replies."""
        _, setup, system = self._behind(stored)
        same_requests = stored.requests_hash == self.requests_hash(system)
        answers = []
        for position, (text, repeat) in enumerate(self.questions):
            reply = self._store.reply(setup.installed, system.request(text, repeat))
            if same_requests and not reply and stored.grades.statuses[position] in PASSING_FAULTS:
                # The server lost this note, so no reply was stored: it stays a failure.
                seconds, status = stored.timing.seconds[position], stored.grades.statuses[position]
                reply = Reply(
                    Status(status), seconds=seconds, hardware=" ".join(stored.timing.hardware[:1])
                )
            if not reply:
                raise UserError("a reply for the current notes, prompt and options is not stored.")
            answers.append(system.read(text, reply))
        return answers

    def _graded(self, name: str, answers: Sequence[Answer]) -> Result:
        repeats = len(answers) // len(self.notes)
        return Result(
            scope=self.scope,
            model=name,
            scoring_hash=self._scoring_hash,
            answers_hash=answers_hash(answers),
            finished=datetime.now(UTC),
            grades=self.grader.grade(answers),
            timing=Timing.of(answers, self.grader.clusters * repeats),
            encoders={name: encoder.model for name, encoder in self.grader.encoders.items()},
            problems=sorted({a.reply.problem for a in answers if a.reply and a.reply.problem}),
        )

    def save(self, result: Result) -> Result:
        """Store the result, keeping what only an earlier run of the same answers measured."""
        if stored := self._store.result(result.key):
            earlier = Result.model_validate_json(stored)
            if (
                earlier.scoring_hash == result.scoring_hash
                and earlier.answers_hash == result.answers_hash
            ):
                result = _with_earlier(result, earlier)
        if result.setup and result.unanswered < result.answers:
            subject = f"{result.setup.installed.digest} {result.requests_hash}"
            record_look(self._store, self.scope.domain, self.scope.task, subject, self.notes)
        self._store.put_result(result.key, result.model_dump_json())
        return result

    @cached_property
    def baselines(self) -> list[Result]:
        return [
            self.save(self._graded(name, [system(n.text) for n in self.notes]))
            for name, system in baselines(self.domain.codebook).items()
        ]

    def check(self, prompts: Sequence[str]) -> None:
        """Render the prompts and score the baselines, to meet their mistakes early."""
        for prompt in prompts:
            self.prompt_hash(prompt)
        scorecard, baseline = self.grader.scorecard, self.baselines[-1]
        optional = {f"cosine_{name}" for name in baseline.encoders.keys() - scorecard.encoders}
        measured = [name for name in baseline.grades.estimates if name not in optional]
        for name in (scorecard.headline, *scorecard.columns, *scorecard.at_least):
            if name not in measured:
                raise UserError(f"{self.grader.path}: {unknown('metric', name, measured)}")

    def misses(self, result: Result) -> list[str]:
        scorecard = self.grader.scorecard
        floors = {one.model: one.grades.estimates[scorecard.headline] for one in self.baselines}
        return scorecard.misses(result.grades.estimates, result.grades.failure_rate, floors)


def _with_earlier(result: Result, earlier: Result) -> Result:
    """A run without encoders keeps the cosines, and one from the cache keeps the load time."""
    grades = replace(
        result.grades,
        counts=earlier.grades.counts | result.grades.counts,
        estimates=earlier.grades.estimates | result.grades.estimates,
    )
    setup = result.setup
    if setup and earlier.setup and setup.load_seconds is None:
        setup = replace(setup, load_seconds=earlier.setup.load_seconds)
    encoders = earlier.encoders | result.encoders
    return result.model_copy(update={"grades": grades, "setup": setup, "encoders": encoders})
