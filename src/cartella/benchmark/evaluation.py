"""Evaluate systems on one set of gold notes: build them, grade their answers, keep the results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial

from cartella.benchmark.looks import record_look
from cartella.benchmark.result import EvaluationScope, ModelSetup, Result, replies_hash
from cartella.benchmark.timing import Timing
from cartella.errors import UserError, unknown
from cartella.files.hashing import fingerprint
from cartella.models.cache import CachedModel
from cartella.models.chat import TRANSIENT_ERRORS, InstalledModel, Reply, Request, Status
from cartella.models.store import Store
from cartella.scoring.grader import DEFINITIONS_VERSION, GRADES_VERSION, Grader
from cartella.scoring.statistics.bootstrap import Floats, Ratio, cluster_sums
from cartella.scoring.tasks import COMMON_AUDIT, SCORING, applied_name
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.selection import (
    labelled_notes,
    never_scored,
    notes_hash,
    refuse_leak,
    refuse_overlap,
    sample_notes,
    sampling_order,
)
from cartella.study.roster import (
    LEARNED_PROMPT,
    OWN_PROMPT,
    RULES,
    TAGGER_PROMPT,
    EncoderEntry,
    Model,
)
from cartella.systems.answer import Answer, answers_hash, count_quirks
from cartella.systems.build import SystemSpec, build_system, thinking_of
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.reading import Reading
from cartella.systems.loop import Question, replay
from cartella.systems.prompted.examples import prompts_with_gold
from cartella.systems.rules import baselines
from cartella.systems.system import System, UnavailableSystem
from cartella.systems.trained.store import TrainedSystem, entrants, find_trained

READINGS_KEPT = 4096
# The report reads each new case's answers. Beyond so many, it replays them from the store.
ANSWERS_KEPT = 20_000


class _CachingLexer(Lexer):
    """Reads each note once for all the checks and baselines of a run."""

    def __init__(self, plain: Lexer) -> None:
        vars(self).update(vars(plain))
        self._cached_read = lru_cache(READINGS_KEPT)(plain.read)

    def read(self, note: str) -> Reading:
        return self._cached_read(note)


@lru_cache(maxsize=4)
def _lexers(domain: Domain, *file_hashes: str) -> tuple[Lexer, Lexer]:
    """A plain lexer, for systems that are timed on their reading, and a caching one."""
    plain = Lexer(domain)
    return plain, _CachingLexer(plain)


class Evaluation:
    """One task on one set of gold notes. Every system that it grades is asked the same notes."""

    def __init__(
        self,
        study: Study,
        domain: Domain,
        store: Store,
        scope: EvaluationScope,
        encoders: Mapping[str, EncoderEntry],
    ) -> None:
        self.study, self.domain, self.store, self.scope = study, domain, store, scope
        task, split = scope.task, scope.split
        labelled, self.unlabelled = labelled_notes(domain.gold, task, split, domain.gold_source)
        fix = "A prompt would show its answer: change the example."
        refuse_overlap(labelled, domain.examples, fix)
        refuse_leak(labelled, domain.gold, split)
        self.taught = [self.trained(name) for name in scope.unseen_by]
        """The trained systems whose own notes are left out."""
        self.pool = [
            note for note in labelled if not any(each.cannot_score(note) for each in self.taught)
        ]
        """The notes that could be scored. `notes` are these, or with `--notes` a sample of them."""
        self.seen = len(labelled) - len(self.pool)
        """How many notes are left out because a trained system learnt from them."""
        if not self.pool:
            raise UserError(
                f"{' or '.join(each.tag for each in self.taught)} learnt from every "
                f"one of the {len(labelled)} {scope.split} notes, so none can score it. "
                + ("Use --split test." if scope.split == "dev" else "Label new ones.")
            )
        self.notes = sample_notes(self.pool, scope.limit)
        self.prompts = prompts_with_gold(domain, scope.task)
        file_hashes = domain.lexicon_hash, domain.codebook.model_dump_json()
        self._timed_lexer, self.lexer = _lexers(domain, *file_hashes)
        self.grader = Grader(study, scope.task, domain.codebook, self.notes, encoders)
        self._prompt_hashes: dict[str, str] = {}
        self._answers: dict[tuple[str, str], Sequence[Answer]] = {}

    @property
    def questions(self) -> list[Question]:
        """Each note's text with its repeat number, in the order that the grader expects."""
        return [(note.text, repeat) for repeat in range(self.scope.repeats) for note in self.notes]

    @cached_property
    def sampling_order(self) -> list[int]:
        return sampling_order(self.notes)

    @property
    def available(self) -> int:
        return len(self.pool)

    @property
    def unscored(self) -> list[str]:
        """The fields that no note is labelled for."""
        return never_scored(self.notes, self.domain.codebook, self.scope.task)

    @property
    def headline(self) -> str:
        return self.grader.scorecard.headline

    @property
    def applied(self) -> str:
        """The name of the headline metric as applied, by which a race and a freeze choose."""
        return applied_name(self.headline)

    @property
    def audited(self) -> list[str]:
        """The names of the metrics on what the checks make of the answers."""
        applied = map(applied_name, self.grader.reported_as_applied)
        return [*applied, *SCORING[self.scope.task].audited, *COMMON_AUDIT]

    def sums(self, counts: Sequence[Sequence[Ratio]]) -> Floats:
        """Columns of per-answer counts, summed by cluster."""
        repeats = len(counts[0]) // len(self.notes)
        return cluster_sums(counts, self.grader.clusters * repeats)

    # Systems

    def trained(self, name: str) -> TrainedSystem:
        return find_trained(self.study, self.scope.domain, name)

    def system(self, model: Model, prompt: str, thinking: bool | str) -> System:
        spec = SystemSpec(
            study=self.study,
            task=self.scope.task,
            lexer=self._timed_lexer,
            model=model,
            prompts=self.prompts,
            prompt=prompt,
            options=self.study.roster.options(model, self.scope.sampling, thinking),
            thinking=thinking,
            cached_lexer=self.lexer,
            scope=self.scope.key_of(model.id, prompt),
            scored=self.notes,
        )
        return build_system(spec)

    def has_prompt(self, model: str, prompt: str) -> bool:
        """Whether the study still has this configuration."""
        if prompt in (TAGGER_PROMPT, LEARNED_PROMPT, OWN_PROMPT):
            models = entrants(self.study, self.scope.domain, [])
            if any(entrant.id == model and not entrant.prompted for entrant in models):
                return True
        return model == RULES.id or prompt in self.prompts.files

    # Hashes. Users' stores and baselines depend on what goes into each, and in what order.

    @property
    def key(self) -> str:
        """A hash of what is asked, whatever the labels."""
        scope, texts = self.scope, sorted(note.text for note in self.notes)
        return fingerprint(scope.domain, scope.task, scope.sampling, scope.repeats, texts)

    @cached_property
    def data_hash(self) -> str:
        """A hash of the notes, labels and clusters that are scored."""
        return notes_hash(self.notes)

    @cached_property
    def scoring_hash(self) -> str:
        return fingerprint(
            self.data_hash,
            DEFINITIONS_VERSION,
            GRADES_VERSION,
            self.lexer.hash,
            self.domain.codebook.model_dump(mode="json"),
            self.grader.path.read_bytes().replace(b"\r\n", b"\n").hex(),
            self.study.roster.model_dump(include={"encoders"}),
        )

    def prompt_hash(self, prompt: str) -> str:
        if prompt not in self._prompt_hashes:
            self.prompts.check(prompt)
            messages = [self.prompts.messages(prompt, note.text) for note in self.notes]
            parts: list[object] = [messages]
            if self.prompts.settings(prompt).strategy != "plain":
                # What it sends also depends on the lexer, and on parts that this did not render.
                parts += [self.prompts.pin(prompt), self.lexer.hash, self.prompts.retriever.hash]
            self._prompt_hashes[prompt] = fingerprint(*parts)
        return self._prompt_hashes[prompt]

    def requests_hash(self, system: System) -> str:
        """A hash of all that the system would be asked."""
        if (request := system.warm_up) and system.prompt != LEARNED_PROMPT:
            settings = request.schema, request.options, request.thinking, request.max_context
            return fingerprint(self.prompt_hash(system.prompt), settings, *system.input_hashes)
        texts = [note.text for note in self.notes]
        return fingerprint(self.lexer.hash, texts, *system.input_hashes)

    # Results

    def grade(
        self,
        model: Model,
        installed: InstalledModel,
        system: System,
        answers: Sequence[Answer],
        load_seconds: float | None,
    ) -> Result:
        """The result of a system's answers to `questions`. It is not yet saved."""
        identity = {
            "prompt": system.prompt,
            "prompt_hash": self.prompt_hash(system.prompt) if model.prompted else "",
            "requests_hash": self.requests_hash(system),
            "fingerprint": system.fingerprint,
            "replies_hash": replies_hash(reply for answer in answers for reply in answer.replies),
            "setup": self.setup(model, installed, load_seconds or system.load_seconds),
        }
        result = self._grade(model.id, answers).model_copy(update=identity)
        if len(self._answers) * len(answers) < ANSWERS_KEPT:
            self._answers[result.key, result.replies_hash] = answers
        return result

    def _grade(self, name: str, answers: Sequence[Answer]) -> Result:
        repeats = len(answers) // len(self.notes)
        problems = {reply.problem for answer in answers for reply in answer.replies}
        return Result(
            scope=self.scope,
            model=name,
            scoring_hash=self.scoring_hash,
            answers_hash=answers_hash(answers),
            finished=datetime.now(UTC),
            grades=self.grader.grade(answers, audited=True),
            timing=Timing.of(answers, self.grader.clusters * repeats, self.sampling_order),
            encoders={name: encoder.model for name, encoder in self.grader.encoders.items()},
            problems=sorted(problems - {""}),
            quirks=count_quirks(answers),
        )

    def setup(self, model: Model, installed: InstalledModel, load_time: float | None) -> ModelSetup:
        thinking = thinking_of(model, installed)
        options = self.study.roster.options(model, self.scope.sampling, thinking)
        return ModelSetup(
            tag=model.tag,
            family=model.family,
            size_class=model.size_class,
            installed=installed,
            options=options.model_dump(mode="json", exclude_none=True),
            thinking=thinking,
            load_seconds=load_time,
        )

    def save(self, result: Result) -> Result:
        """Store the result, keeping what only an earlier run of the same answers measured."""
        earlier = self.store.result(result.key, Result.model_validate_json)
        hashes = result.scoring_hash, result.answers_hash
        if earlier and (earlier.scoring_hash, earlier.answers_hash) == hashes:
            result = _with_earlier(result, earlier)
        return self._put(result)

    def _put(self, result: Result) -> Result:
        if result.setup and result.unanswered < result.answers:
            subject = f"{result.setup.installed.digest} {result.requests_hash}"
            record_look(self.study, self.scope.domain, self.scope.task, subject, self.notes)
        self.store.put_result(result.key, result.model_dump_json())
        return result

    def cached_result(
        self, model: Model, installed: InstalledModel, system: System, replies: str, count: int
    ) -> Result | None:
        """The stored result, if grading again could give no other.

        `replies` is the hash of the stored replies, which answer `count` notes.
        """
        key = self.scope.key_of(model.id, system.prompt)
        stored = self.store.result(key, Result.model_validate_json)
        if not (stored and stored.setup and self.grader.built_in) or stored.problems:
            return None
        if not (
            stored.scoring_hash == self.scoring_hash
            and not stored.timing.unfinished
            and stored.requests_hash == self.requests_hash(system)
            and stored.replies_hash == replies
            and stored.setup.installed == installed
            and self.grader.encoders.keys() <= stored.encoders.keys()
        ):
            return None
        this_run = {
            "finished": datetime.now(UTC),
            "setup": self.setup(model, installed, stored.setup.load_seconds),
            "timing": replace(stored.timing, cached=count),
        }
        return self._put(stored.model_copy(update=this_run))

    def refreshed(self, stored: Result) -> Result:
        """A stored result as the study is now, graded again from its replies if need be."""
        model, setup, system = self._rebuild(stored)
        same_requests = stored.requests_hash == self.requests_hash(system)
        if same_requests and stored.scoring_hash == self.scoring_hash:
            setup = replace(setup, family=model.family, size_class=model.size_class)
            return stored.model_copy(update={"setup": setup})
        answers = self.answers(stored)
        result = self.grade(model, setup.installed, system, answers, setup.load_seconds)
        if not system.reusable and result.replies_hash != stored.replies_hash:
            # They may be a mixture of two runs, between which the files that it reads changed.
            raise UserError(f"the stored answers of {model.tag} are not those of one whole run.")
        return self.save(result.model_copy(update={"finished": stored.finished}))

    def _rebuild(self, stored: Result) -> tuple[Model, ModelSetup, System]:
        """The system behind a stored result. Raises if the study no longer has it as it was."""
        setup = stored.setup
        assert setup is not None
        listed = self.study.roster.named([setup.tag])
        model = next((model for model in listed if model.id == stored.model), None)
        if model is None:
            raise UserError(f"the roster no longer has a model called {stored.model}.")
        if model.trained:
            saved = self.trained(model.trained)
            if saved.card.digest != setup.installed.digest:
                raise UserError(f"{model.tag} has been trained again since.")
            if any(map(saved.cannot_score, self.notes)):
                split = self.scope.split
                raise UserError(f"{model.tag} learnt from some of today's {split} notes.")
        system = self.system(model, stored.prompt, thinking_of(model, setup.installed))
        if model.own_system and system.fingerprint != stored.fingerprint:
            raise UserError(f"{model.tag}, or another file of its folder, has been edited since.")
        return model, setup, system

    def answers(self, stored: Result) -> Sequence[Answer]:
        """The answers behind a stored result, replayed from its replies."""
        if kept := self._answers.get((stored.key, stored.replies_hash)):
            return kept
        _, setup, system = self._rebuild(stored)
        same_requests = stored.requests_hash == self.requests_hash(system)
        cache, statuses = CachedModel(self.store, setup.installed), stored.grades.statuses
        if same_requests and stored.unanswered == stored.answers:
            # The server may have lost the preparation, without which the system cannot be run.
            system = UnavailableSystem(system, Reply(Status(statuses[0])))

        checked = cache.pace_check(system.warm_up)

        def look_up(position: int, request: Request) -> Reply | None:
            if reply := cache.recorded(request):
                return checked(request, reply)
            if same_requests and statuses[position] in TRANSIENT_ERRORS:
                # The server lost this note, so no reply was stored: it stays a failure.
                status, hardware = Status(statuses[position]), "".join(stored.timing.hardware[:1])
                return Reply(status, seconds=stored.timing.seconds[position], hardware=hardware)
            return None

        answers = []
        for position, question in enumerate(self.questions):
            answer = replay(system, question, partial(look_up, position))
            if answer is None:
                raise UserError("a reply for the current notes, prompt and options is not stored.")
            if answer.status in TRANSIENT_ERRORS:
                answer = replace(answer, seconds=stored.timing.seconds[position])
            answers.append(answer)
        return answers

    # Baselines and the scorecard

    @cached_property
    def baselines(self) -> list[Result]:
        return [
            self.save(self._grade(name, [answer(note.text) for note in self.notes]))
            for name, answer in baselines(self.scope.task, self.lexer).items()
        ]

    @property
    def floors(self) -> list[Result]:
        return [result for result in self.baselines if result.model in self.scope.task.kind.floors]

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

    def misses(self, result: Result, among: int | None = None) -> list[str]:
        """A line for each of the scorecard's demands that the result fails."""
        card, grades = self.grader.scorecard, result.grades
        floors = {floor.model: floor.grades.estimates[self.headline] for floor in self.floors}
        return card.misses(grades.estimates, grades.applied, grades.failure_rate, floors, among)


def _with_earlier(result: Result, earlier: Result) -> Result:
    """A run without encoders keeps the cosines, and one from the cache keeps the load time."""
    old, new = earlier.grades, result.grades
    grades = replace(new, counts=old.counts | new.counts, estimates=old.estimates | new.estimates)
    setup = result.setup
    if setup and earlier.setup and setup.load_seconds is None:
        setup = replace(setup, load_seconds=earlier.setup.load_seconds)
    encoders = earlier.encoders | result.encoders
    return result.model_copy(update={"grades": grades, "setup": setup, "encoders": encoders})
