"""Open the system that the benchmark measured, and answer any notes with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartella.benchmark.frozen import CertifiedChoice, FrozenChoiceFile, frozen_path, read_frozen
from cartella.corpus.as_applied import AsApplied
from cartella.corpus.drift.monitor import DriftMonitor, kept_run_path
from cartella.corpus.drift.words import OddWords
from cartella.corpus.notes import Notes
from cartella.corpus.quick_systems import QuickSystem, SystemRecipe
from cartella.errors import RESUME, UserError, one_of, unknown
from cartella.files.hashing import fingerprint
from cartella.files.terminal import tracked
from cartella.models.cache import CachedModel
from cartella.models.chat import InstalledModel
from cartella.models.context_window import likely_window
from cartella.models.servers.connection import check_jobs
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.options import DEFAULT_DOMAIN, DEFAULT_SAMPLING
from cartella.study.roster import RULES, RULES_PROMPT, TAGGER, Model
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.build import SystemSpec, build_system, thinking_of
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.loop import answer_all, replay
from cartella.systems.opening import SystemOpener
from cartella.systems.own import is_missing
from cartella.systems.prompted.examples import gold_examples, prompts_with_gold
from cartella.systems.prompted.requests import RequestBuilder
from cartella.systems.system import System, UnavailableSystem
from cartella.systems.taggers.system import label_mismatch
from cartella.systems.trained.store import prompts_of, tag_of, trained_of

WAYS_OUT = "Run it on dev and `cartella freeze --again`, or name a --model and --prompt."
# The window first fits a note of this length, and grows for a longer one.
USUAL_NOTE = 500


@dataclass(frozen=True)
class SystemChoice:
    """The model and prompt that answer a corpus, and why it is those."""

    model: Model
    prompt: str
    frozen: CertifiedChoice | None = None
    by_default: bool = False

    def __str__(self) -> str:
        name = f"{self.model.id}/{self.prompt}" if self.model.prompted else self.model.tag
        name = "the rules" if self.model == RULES else name
        if self.frozen:
            return f"the frozen choice, {name}"
        return (
            f"{name}, since no choice is frozen and no model is named" if self.by_default else name
        )

    def check_digest(self, found: InstalledModel) -> None:
        if self.frozen and found.digest != self.frozen.pin.digest:
            if self.model.own_system:
                raise UserError(
                    f"{self.model.tag}, or another file of its folder, changed since it was "
                    f"frozen, so its score no longer holds. {WAYS_OUT}"
                )
            raise UserError(
                f"{self.model.tag} has digest {found.digest[:12]} now, but was frozen with "
                f"{self.frozen.pin.digest[:12]}. {WAYS_OUT}"
            )

    def check_fingerprint(self, found: str) -> None:
        if self.frozen and found != (self.frozen.pin.fingerprint or ""):
            raise UserError(
                f"the search words or other files of {self.frozen.pin.name} changed since it was "
                f"frozen, so its score no longer holds. {WAYS_OUT}"
            )


def choose_system(
    study: Study, domain: Domain, task: Task, model: str | None, prompt: str | None
) -> SystemChoice:
    if model is not None:
        source = _named(study, domain, task, model, prompt)
    elif prompt is not None:
        raise UserError("--prompt needs a --model to send it to.")
    else:
        source = _frozen(study, domain, task) or SystemChoice(RULES, RULES_PROMPT, by_default=True)
    # With only a codebook the rules miss what is worded unusually, and the table would not show it.
    if source.by_default and not (domain.cues_path.exists() and domain.cues.cues):
        raise UserError(
            f"no choice is frozen for {domain.folder.name}, and it has no cue lists. "
            "Name a --model, which needs only the codebook, or use the rules with --model rules."
        )
    return source


def _named(study: Study, domain: Domain, task: Task, tag: str, prompt: str | None) -> SystemChoice:
    model, *others = study.roster.named([tag_of(study, domain.folder.name, tag)])
    if others and model.id != tag:
        names = ", ".join(entry.id for entry in (model, *others))
        raise UserError(f"the roster has {tag} more than once. Name one of: {names}.")
    if not (
        prompts := prompts_of(study, domain.folder.name, model, task, [task.kind.default_prompt])
    ):
        if model.learned:
            raise UserError(f"{model.tag} was learnt for another task. Run: cartella learn {task}")
        able = "a model" if task.kind.strategies else f"{TAGGER}:NAME"
        raise UserError(f"{model.tag} cannot do {task}. As --model, name {able} or rules.")
    if not model.prompted:
        if prompt not in (None, *prompts):
            who = "the rules take" if model == RULES else f"{model.tag} takes"
            raise UserError(f"{who} no --prompt. Drop it, or name another --model.")
        return SystemChoice(model, prompts[0])
    known = domain.prompts(task).files
    if (prompt := prompt or prompts[0]) not in known:
        raise UserError(unknown(f"{task} prompt", prompt, known))
    return SystemChoice(model, prompt)


def _frozen(study: Study, domain: Domain, task: Task) -> SystemChoice | None:
    path = frozen_path(study, domain.folder.name, task)
    if (frozen := read_frozen(path)) is None:
        return None
    pin = frozen.choice.pin
    if changed := frozen.choice.drift(domain, task):
        raise UserError(
            f"{path}: its {' and '.join(changed)} changed since {pin.name} was frozen, so its "
            f"score no longer holds. {WAYS_OUT}"
        )
    roster = {(model.id, model.tag): model for model in (RULES, *study.roster.models)}
    model = roster.get((pin.model, pin.tag)) or Model(tag=pin.tag)
    return SystemChoice(model, pin.prompt, frozen.choice)


@dataclass(frozen=True, repr=False)
class Applier:
    """An open system that answers notes as applied: only what the checks leave of each answer."""

    source: SystemChoice
    domain: Domain
    system: System
    builder: RequestBuilder | None
    drift: DriftMonitor
    _model: CachedModel
    _quick: QuickSystem | None

    @property
    def installed(self) -> InstalledModel:
        return self._model.installed

    def keep_patients_apart(self, notes: Notes) -> None:
        """Have no note of this table be shown an example of its own patient. Call it first."""
        if self.builder and (gold := gold_examples(self.builder.prompts, self.source.prompt)):
            gold.add_patients(zip(notes.texts, notes.named_patients(), strict=True))

    def answer(self, note: str | None) -> Answer:
        """What the note does not support is withheld, and shown in a flag."""
        system = AsApplied(self.system, self.source.model.tag, second_try=False)
        with answer_all(system, [(_note_text(note, "the note"), 0)], self._model) as answered:
            return next(answered)[1]

    def answers(
        self,
        notes: Iterable[str],
        show: Callable[[str], None] = lambda _: None,
        *,
        second_try: bool = False,
        for_drift: bool = False,
    ) -> dict[str, Answer]:
        """The answer to each distinct note.

        Those that need no new reply go first, so that the estimate of the time left is true.
        Pass `for_drift` if `drift.check` follows, so that workers also do its work on each note.
        """
        distinct, answers = list(dict.fromkeys(notes)), {}
        if self._quick:
            return self._quick.answers(distinct, show, for_drift=for_drift)
        system = AsApplied(self.system, self.source.model.tag, second_try=second_try)
        for note in tracked(distinct, len(distinct), "distinct notes", show):
            if answer := replay(system, (note, 0), self._model.cached):
                answers[note] = answer
        # The server reuses the start that a request shares with the one before.
        left = sorted(note for note in distinct if note not in answers)
        if not left:
            return answers
        # If the server loses the first notes, try it on one that it answered, or on later ones.
        probes = [note for note, answer in answers.items() if answer.replies][-1:]
        probes = probes or [left[len(left) * quarter // 4] for quarter in (1, 2, 3)]
        known_good = [request for note in probes for request in self.system.requests(note)[:1]]
        questions = [(note, 0) for note in left]
        with answer_all(system, questions, self._model, known_good=known_good) as answered:
            unit, slots = "notes put to the model", self._model.slots
            for (note, _), answer in tracked(answered, len(left), unit, show, at_once=slots):
                answers[note] = answer
        return answers


@contextmanager
def applying(
    task: str,
    *,
    domain: str = DEFAULT_DOMAIN,
    model: str | None = None,
    prompt: str | None = None,
    host: str | None = None,
    study: str | Path = ".",
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Applier]:
    """Open a system, and keep its server and its model for as many notes as you have."""
    chosen_task, found = one_of("task", Task)(task), find_study(study)
    check_jobs(jobs)
    chosen_domain = found.domain(domain)
    source = choose_system(found, chosen_domain, chosen_task, model, prompt)
    with SystemOpener(found, domain, host, cluster) as opener:
        yield _applier(opener, found, chosen_domain, chosen_task, source, jobs)


def find_study(folder: str | Path) -> Study:
    if not (path := Path(folder).expanduser()).is_dir():
        raise UserError(f"{folder}: is not a folder. Name a study, or a folder for the store.")
    return Study.find(path.resolve())


def _applier(
    opener: SystemOpener,
    study: Study,
    domain: Domain,
    task: Task,
    source: SystemChoice,
    jobs: int | None,
) -> Applier:
    model, pin = source.model, source.frozen and source.frozen.pin
    lexer, prompts = Lexer(domain), prompts_with_gold(domain, task)
    if model.prompted:
        prompts.check(source.prompt)
    extracting_tagger = model.tagger and task.kind.fields(domain.codebook)
    if extracting_tagger and (
        why := label_mismatch(trained_of(study, domain.folder.name, model), domain.codebook)
    ):
        raise UserError(f"{model.tag} {why}")
    if (installed := opener.find(model)) is None:
        raise UserError(f"{model.tag} is not installed. {opener.how_to_install(model)}")
    source.check_digest(installed)
    thinking = pin.thinking if pin else thinking_of(model, installed)
    options = pin.options if pin else study.roster.options(model, DEFAULT_SAMPLING, thinking)
    spec = SystemSpec(study, task, lexer, model, prompts, source.prompt, options, thinking)
    system = opener.prepare(build_system(spec), model, installed)
    if isinstance(system, UnavailableSystem):
        raise UserError(f"{model.tag}: {system.fault.problem or system.fault.status}. {RESUME}")
    source.check_fingerprint(system.fingerprint)
    usual = [system.warm_up, *system.requests("x" * USUAL_NOTE)] if system.warm_up else []
    window = max((likely_window(installed, request) for request in usual), default=0)
    replies = opener.cached_model(
        model,
        installed,
        window,
        jobs=jobs,
        timed=not system.warm_up,
        stored=system.reusable and model != RULES,
    )
    builder = spec.builder if model.prompted else None
    cached = opener.enter_context(replies)
    as_applied = AsApplied(system, model.tag, second_try=False)
    prompt_hash = prompts.pin(source.prompt) if model.prompted else ""
    identity = model.id, installed.digest, source.prompt, prompt_hash, system.fingerprint
    system_hash = fingerprint(*identity, lexer.hash, domain.codebook.hash)
    words = OddWords(lexer)
    monitor = DriftMonitor(
        study,
        task,
        lexer,
        words,
        kept_run_path(study, domain.folder.name, task, system_hash),
        _frozen_as(study, domain, task, identity),
        lambda note: replay(as_applied, (note, 0), cached.cached),
    )
    quick = None
    if model == RULES or (model.learned and not system.warm_up):
        saved = trained_of(study, domain.folder.name, model) if model.learned else None
        quick = QuickSystem(as_applied, words, SystemRecipe.of(task, lexer, saved), jobs)
    return Applier(source, domain, system, builder, monitor, cached, quick)


def _frozen_as(
    study: Study, domain: Domain, task: Task, identity: tuple[str, ...]
) -> FrozenChoiceFile | None:
    """The frozen choice, if it is this very system, whether or not --model named it."""
    # A file that cannot be read stops only a run that relies on it.
    with suppress(UserError):
        if frozen := read_frozen(frozen_path(study, domain.folder.name, task)):
            pin = frozen.choice.pin
            pinned = pin.model, pin.digest, pin.prompt, pin.prompt_hash, pin.fingerprint or ""
            if pinned == identity and not frozen.choice.drift(domain, task):
                return frozen
    return None


def apply(
    task: str, notes: Iterable[str | None], *, accept_drift: bool = False, **options: Any
) -> list[Answer]:
    """An answer for each note, in their order. The options are those of `applying`.

    It raises a `DriftWarning` if the notes are unlike the test notes, or an earlier run's.
    """
    texts = note_texts([notes] if isinstance(notes, str) else notes)
    with applying(task, **options) as system:
        answers = system.answers(texts, second_try=True, for_drift=True)
        system.drift.check(texts, answers, accept=accept_drift).warn(stacklevel=2)
    return [answers[text] for text in texts]


def note_texts(notes: Iterable[object]) -> list[str]:
    # Iterating over a table or a mapping gives its keys, and a set has no order.
    if (
        not isinstance(notes, Iterable)
        or isinstance(notes, Mapping | Set)
        or hasattr(notes, "columns")
    ):
        raise UserError(f"notes: is of type {type(notes).__name__}. Pass a list or one column.")
    return [_note_text(note, f"note {number}") for number, note in enumerate(notes, start=1)]


def _note_text(note: object, where: str) -> str:
    """An empty cell is None, NaN or pandas.NA, depending on who read it."""
    if isinstance(note, str):
        return note
    if is_missing(note):
        return ""
    raise UserError(f"{where}: is of type {type(note).__name__}. Pass text, or None.")
