"""An exam: one task's notes and scorecard, ready to grade any model and prompt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial

from cartella.backends.chat import PASSING_FAULTS, InstalledModel, Reply, Request, Status
from cartella.errors import UserError, unknown
from cartella.hashing import fingerprint
from cartella.lexer.lexer import Lexer
from cartella.run.looks import record_look
from cartella.run.result import Result, Scope, Setup, Timing
from cartella.scoring.audit import applied_name, audit_names
from cartella.scoring.grader import DEFINITIONS_VERSION, GRADES_VERSION, Grader
from cartella.statistics.bootstrap import Floats, Ratio, cluster_sums
from cartella.store import Store
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.roster import RULES, TAGGER, TAGGER_PROMPT, Encoder, Model
from cartella.study.selection import labelled, never_scored, notes_hash, refuse_overlap, sample
from cartella.systems.answer import Answer, answers_hash
from cartella.systems.baselines import FLOORS, baselines
from cartella.systems.build import model_system, thinking_of
from cartella.systems.caller import Caller
from cartella.systems.rules import Rules
from cartella.systems.system import Ask, System
from cartella.systems.tagged import Tagged
from cartella.taggers.saved import Saved, find_tagger, unseen


@lru_cache(maxsize=4)
def _lexer(domain: Domain, *contents: str) -> Lexer:
    """Shared by the exams of a run and of its report, while the files stay the same."""
    return Lexer(domain)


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
        self.pool = unseen(pool, [self.tagger(name) for name in scope.unseen_by])
        self.seen = len(pool) - len(self.pool)
        if not self.pool:
            raise UserError(
                f"{' or '.join(f'{TAGGER}:{name}' for name in scope.unseen_by)} learnt from every "
                f"one of the {len(pool)} {scope.split} notes, so none can score it. "
                + ("Use --split test." if scope.split == "dev" else "Label new ones.")
            )
        self.notes = sample(self.pool, scope.limit)
        self.prompts = domain.prompts(scope.task)
        self.grader = Grader(study, scope.task, domain.codebook, self.notes, encoders)
        self.lexer = _lexer(domain, domain.lexicon_hash, domain.codebook.model_dump_json())
        self._prompt_hashes: dict[str, str] = {}

    def tagger(self, name: str) -> Saved:
        return find_tagger(self.study, self.scope.domain, name)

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
    def unscored(self) -> list[str]:
        """The fields that no note is labelled for."""
        return never_scored(self.notes, self.domain.codebook, self.scope.task)

    @property
    def available(self) -> int:
        return len(self.pool)

    @property
    def headline(self) -> str:
        return self.grader.scorecard.headline

    @property
    def applied(self) -> str:
        """The headline's name as applied, by which a race and a freeze choose."""
        return applied_name(self.headline)

    @property
    def audited(self) -> list[str]:
        return audit_names(self.scope.task, self.headline)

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
            self.lexer.hash,
            self.domain.codebook.model_dump(mode="json"),
            self.grader.path.read_bytes().hex(),
            self.study.roster.model_dump(include={"encoders"}),
        )

    def prompt_hash(self, prompt: str) -> str:
        if prompt not in self._prompt_hashes:
            self.prompts.check(prompt)
            rendered = [self.prompts.messages(prompt, note.text) for note in self.notes]
            # What these send also depends on the lexer, and on parts that this did not render.
            more = [self.prompts.pin(prompt), self.lexer.hash, self.prompts.retriever.hash]
            plain = self.prompts.settings(prompt).strategy == "plain"
            self._prompt_hashes[prompt] = fingerprint(rendered, *more * (not plain))
        return self._prompt_hashes[prompt]

    def requests_hash(self, system: System) -> str:
        if (request := system.warm_up) is None or isinstance(system, Tagged):
            return fingerprint(self.lexer.hash, [note.text for note in self.notes])
        settings = request.schema, request.options, request.thinking, request.max_context
        return fingerprint(self.prompt_hash(system.prompt), settings)

    def system(self, model: Model, installed: InstalledModel, prompt: str) -> System:
        if model == RULES:
            return Rules(self.scope.task, self.lexer)
        if model.tagger:
            return Tagged(self.scope.task, self.lexer)
        roster, thinking = self.study.roster, thinking_of(model, installed)
        options = roster.options(model, self.scope.sampling)
        caller = Caller(self.prompts, prompt, options, thinking, roster.limits)
        return model_system(self.scope.task, self.lexer, caller)

    def has_prompt(self, model: str, prompt: str) -> bool:
        """Whether the study still has this configuration."""
        if prompt == TAGGER_PROMPT:
            entrants = self.study.models(self.scope.domain, [])
            if any(one.tagger and one.id == model for one in entrants):
                return True
        return model == RULES.id or prompt in self.prompts.files

    @property
    def questions(self) -> list[tuple[str, int]]:
        """Each note's text with its repeat number, in the order that the grader expects."""
        return [(note.text, repeat) for repeat in range(self.scope.repeats) for note in self.notes]

    def sit(self, system: System, ask: Ask) -> Iterator[Answer]:
        return (system.answer(text, ask, repeat) for text, repeat in self.questions)

    def result(
        self,
        model: Model,
        installed: InstalledModel,
        system: System,
        answers: Sequence[Answer],
        load_seconds: float | None,
    ) -> Result:
        options = self.study.roster.options(model, self.scope.sampling)
        setup = Setup(
            tag=model.tag,
            family=model.family,
            size_class=model.size_class,
            installed=installed,
            options=options.model_dump(mode="json", exclude_none=True),
            thinking=thinking_of(model, installed),
            load_seconds=load_seconds,
        )
        identity = {
            "prompt": system.prompt,
            "prompt_hash": self.prompt_hash(system.prompt) if model.prompted else "",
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

    def _behind(self, stored: Result) -> tuple[Model, Setup, System]:
        setup = stored.setup
        assert setup is not None
        listed = self.study.roster.named([setup.tag])
        model = next((one for one in listed if one.id == stored.model), None)
        if model is None:
            raise UserError(f"the roster no longer has a model called {stored.model}.")
        if model.tagger:
            saved = self.tagger(model.tagger)
            if saved.card.digest != setup.installed.digest:
                raise UserError(f"{model.tag} has been trained again since.")
            if any(map(saved.seen.saw, self.notes)):
                raise UserError(
                    f"{model.tag} learnt from some of today's {self.scope.split} notes."
                )
        return model, setup, self.system(model, setup.installed, stored.prompt)

    def answers(self, stored: Result) -> list[Answer]:
        """A model's answers to the questions, read again from its stored replies."""
        _, setup, system = self._behind(stored)
        same_requests = stored.requests_hash == self.requests_hash(system)

        def ask(position: int, request: Request) -> Reply:
            if reply := self._store.reply(setup.installed, request):
                return reply
            if not same_requests or (status := statuses[position]) not in PASSING_FAULTS:
                raise UserError("a reply for the current notes, prompt and options is not stored.")
            # The server lost this note, so no reply was stored: it stays a failure.
            seconds, hardware = stored.timing.seconds[position], stored.timing.hardware[:1]
            return Reply(Status(status), seconds=seconds, hardware=" ".join(hardware))

        statuses, questions = stored.grades.statuses, enumerate(self.questions)
        return [system.answer(text, partial(ask, at), repeat) for at, (text, repeat) in questions]

    def _graded(self, name: str, answers: Sequence[Answer]) -> Result:
        repeats = len(answers) // len(self.notes)
        return Result(
            scope=self.scope,
            model=name,
            scoring_hash=self._scoring_hash,
            answers_hash=answers_hash(answers),
            finished=datetime.now(UTC),
            grades=self.grader.grade(answers, audited=True),
            timing=Timing.of(answers, self.grader.clusters * repeats),
            encoders={name: encoder.model for name, encoder in self.grader.encoders.items()},
            problems=sorted({one.problem for a in answers for one in a.replies if one.problem}),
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
            for name, system in baselines(self.scope.task, self.lexer).items()
        ]

    @property
    def floors(self) -> list[Result]:
        return [one for one in self.baselines if one.model in FLOORS]

    def check(self, prompts: Sequence[str]) -> None:
        """Render the prompts and score the baselines, to meet their mistakes early."""
        for prompt in prompts:
            self.prompt_hash(prompt)
        scorecard, baseline = self.grader.scorecard, self.floors[-1]
        optional = {f"cosine_{name}" for name in baseline.encoders.keys() - scorecard.encoders}
        optional.update(self.audited)
        measured = [name for name in baseline.grades.estimates if name not in optional]
        for name in (scorecard.headline, *scorecard.columns, *scorecard.at_least):
            if name not in measured:
                raise UserError(f"{self.grader.path}: {unknown('metric', name, measured)}")

    def misses(self, result: Result) -> list[str]:
        scorecard = self.grader.scorecard
        floors = {one.model: one.grades.estimates[scorecard.headline] for one in self.floors}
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
