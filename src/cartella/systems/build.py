"""Make the system that a model and a prompt stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cartella.errors import UserError
from cartella.models.chat import InstalledModel
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.prompts import Prompts
from cartella.study.roster import (
    LEARNED_PROMPT,
    OWN_PROMPT,
    RULES_PROMPT,
    TAGGER_PROMPT,
    Model,
    ModelOptions,
)
from cartella.study.tasks import Task
from cartella.systems.learned.lora.saved import is_fine_tuned
from cartella.systems.learned.lora.system import FineTunedSystem
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.own import OwnCode, OwnSystem
from cartella.systems.prompted.grounded import GroundedCorrection, GroundedExtraction
from cartella.systems.prompted.plain import PlainCorrection, PlainExtraction
from cartella.systems.prompted.quoted import QuotedExtraction, search_words_path
from cartella.systems.prompted.quoted_whole import QuotedWholeExtraction
from cartella.systems.prompted.requests import RequestBuilder
from cartella.systems.rules import Rules
from cartella.systems.system import System
from cartella.systems.taggers.system import TaggerExtraction, TaggerSystem
from cartella.systems.trained.store import TrainedSystem, trained_of


@dataclass(frozen=True, repr=False)
class SystemSpec:
    """All that a system is made from."""

    study: Study
    task: Task
    lexer: Lexer
    model: Model
    prompts: Prompts
    prompt: str
    options: ModelOptions
    thinking: bool | str
    cached_lexer: Lexer | None = None
    scope: str = ""
    """Tells one set of the benchmark's questions from another."""
    scored: Sequence[Note] = ()
    """The gold notes that it will be scored on, whose answers it must not have been shown."""

    @property
    def domain(self) -> str:
        return self.lexer.domain.folder.name

    @property
    def trained(self) -> TrainedSystem:
        return trained_of(self.study, self.domain, self.model)

    @property
    def builder(self) -> RequestBuilder:
        limits = self.study.roster.limits
        return RequestBuilder(self.prompts, self.prompt, self.options, self.thinking, limits)

    @property
    def checker(self) -> Lexer:
        """The lexer for a system that only checks with it. That is not timed, so it may cache."""
        return self.cached_lexer or self.lexer


def _quoted(spec: SystemSpec) -> System:
    path = search_words_path(spec.study, spec.domain, spec.model.id)
    return QuotedExtraction(spec.lexer, spec.builder, path)


def _learned(spec: SystemSpec) -> System:
    if is_fine_tuned(saved := spec.trained):
        return FineTunedSystem(saved, spec.checker, spec.builder)
    # Imported here, so that a run with no learned system does not load the learners.
    from cartella.systems.learned.system import LearnedSystem

    return LearnedSystem(saved, spec.lexer, spec.scored)


def _own(spec: SystemSpec) -> System:
    return OwnSystem(OwnCode.read(spec.study, spec.model.own_system), spec.checker, spec.scope)


# Each task's systems. A prompted model's is listed under the `strategy` that its prompt declares,
# and any other under the name that it has in place of a prompt.
SYSTEMS: dict[Task, dict[str, Callable[[SystemSpec], System]]] = {
    Task.CORRECTION: {
        RULES_PROMPT: lambda spec: Rules(spec.task, spec.lexer),
        LEARNED_PROMPT: _learned,
        "plain": lambda spec: PlainCorrection(spec.checker, spec.builder),
        "self_check": lambda spec: PlainCorrection(spec.checker, spec.builder, self_check=True),
        "grounded": lambda spec: GroundedCorrection(spec.lexer, spec.builder),
    },
    Task.EXTRACTION: {
        RULES_PROMPT: lambda spec: Rules(spec.task, spec.lexer),
        LEARNED_PROMPT: _learned,
        TAGGER_PROMPT: lambda spec: TaggerExtraction(spec.trained, spec.checker),
        OWN_PROMPT: _own,
        "plain": lambda spec: PlainExtraction(spec.checker, spec.builder),
        "self_check": lambda spec: PlainExtraction(spec.checker, spec.builder, self_check=True),
        "grounded": lambda spec: GroundedExtraction(spec.lexer, spec.builder),
        "quoted": _quoted,
        "quoted_whole": lambda spec: QuotedWholeExtraction(spec.checker, spec.builder),
    },
    Task.NER: {
        RULES_PROMPT: lambda spec: Rules(spec.task, spec.lexer),
        LEARNED_PROMPT: _learned,
        TAGGER_PROMPT: lambda spec: TaggerSystem(spec.trained, spec.checker),
    },
}


def build_system(spec: SystemSpec) -> System:
    """Make the system. This needs no server, and runs nothing."""
    name = spec.prompts.settings(spec.prompt).strategy if spec.model.prompted else spec.prompt
    return SYSTEMS[spec.task][name](spec)


def thinking_of(model: Model, installed: InstalledModel) -> bool | str:
    """Whether the model is to think, or how hard. By default it thinks if it can."""
    if model.thinking and not installed.can_think:
        raise UserError(
            f"{model.tag} cannot think on this server. "
            "Set `thinking = false` for it in fixtures/models.toml."
        )
    return installed.can_think if model.thinking is None else model.thinking
