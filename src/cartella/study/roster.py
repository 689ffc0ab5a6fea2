"""The roster: the models, sampling presets and encoders of `fixtures/models.toml`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic

from cartella.errors import UserError, unknown
from cartella.files.records import Settings
from cartella.study.options import DEFAULT_SAMPLING
from cartella.study.tasks import Task

Thinking = bool | Literal["low", "medium", "high", "max"]
SLUG = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"
Slug = Annotated[str, pydantic.Field(pattern=SLUG)]
# Ollama's tags, and what other servers call a model: a repository's name or a file's path.
TAG = r"^[./]*[A-Za-z0-9][A-Za-z0-9_.:/\\@+-]*$"
UNLISTED = "unlisted"
# A trained tagger is named like a model, as `tagger:NAME`, and has this one prompt.
TAGGER, TAGGER_PROMPT = "tagger", "spans"
# So is what `cartella learn` trained, as `learned:NAME`.
LEARNED, LEARNED_PROMPT = "learned", "gold"
# So is a user's own function, as `system:NAME`.
OWN_SYSTEM, OWN_PROMPT = "system", "extract"
# Thinking loops when greedy, so each maker's model card gives options for it. They are found by a
# part of the model's name. A `top_k` of 0 keeps every token.
MAKERS_OPTIONS: dict[str, dict[str, float]] = {
    "gpt-oss": {"temperature": 1.0, "top_p": 1.0, "top_k": 0},
    "deepseek-r1": {"temperature": 0.6, "top_p": 0.95},
    "smollm3": {"temperature": 0.6, "top_p": 0.95},
    "qwen3": {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "min_p": 0.0},
}
NonEmpty = Annotated[str, pydantic.Field(min_length=1)]


class WeightsSource(Settings):
    """A GGUF file or a folder of safetensors, on disk or on Hugging Face."""

    huggingface: NonEmpty | None = None
    gguf: NonEmpty | None = None
    """A file of that repository; with none, a path."""
    folder: NonEmpty | None = None
    quantize: str | None = None
    template: str | None = None
    stop: tuple[str, ...] = ()

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.huggingface or self.gguf or self.folder):
            raise ValueError("names no weights. Give it `gguf`, `huggingface` or `folder`")
        if self.folder and (self.huggingface or self.gguf):
            raise ValueError(
                "`folder` is for safetensors on disk, and stands alone. "
                "For a GGUF file on disk, give its whole path as `gguf`"
            )
        if self.template is None and not self.gguf:
            raise ValueError("safetensors need a `template`, or the model may get no chat markup")
        return self

    def under(self, root: Path) -> Self:
        """Take its path from that folder. A `~` is left for the machine that imports it."""
        key, path = ("folder", self.folder) if self.folder else ("gguf", self.gguf)
        if self.huggingface or not path or path.startswith("~"):
            return self
        return self.model_copy(update={key: str(root / path)})


class ModelOptions(Settings):
    """Ollama's options. The server ignores a misspelt one, so they are listed here.

    Those with a default are always sent: left out, they differ by model and by server version.
    """

    temperature: float = 0.0
    seed: pydantic.NonNegativeInt = 1
    top_k: int = 40
    top_p: float = 0.9
    min_p: float = 0.0
    repeat_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repeat_last_n: int | None = None
    stop: tuple[str, ...] | None = None
    num_predict: pydantic.PositiveInt | None = None
    num_batch: int | None = None
    num_gpu: int | None = None
    num_thread: int | None = None
    main_gpu: int | None = None
    use_mmap: bool | None = None


class Model(Settings):
    """An entry of the roster, or whatever else `--model` names."""

    tag: Annotated[str, pydantic.Field(pattern=TAG)]
    name: Slug | None = None
    family: Slug = UNLISTED
    parameters: str = ""
    size_class: Slug = UNLISTED
    thinking: Thinking | None = None
    options: ModelOptions = ModelOptions()
    source: WeightsSource | None = None

    @property
    def id(self) -> str:
        """What test ids and leaderboards call it."""
        bare = self.tag.removesuffix(":latest").lstrip("./")
        return self.name or re.sub(r"[^A-Za-z0-9_.-]", "-", bare)

    @property
    def tagger(self) -> str:
        """The name of the trained tagger that it stands for, if it does."""
        return tagger_in(self.tag)

    @property
    def learned(self) -> bool:
        return self.tag.startswith(f"{LEARNED}:")

    @property
    def trained(self) -> str:
        """The name of the tagger or the learned system that it stands for, if it does."""
        return trained_in(self.tag)

    @property
    def own_system(self) -> str:
        """The name of the file of `fixtures/systems/` that it stands for, if it does."""
        return own_system_in(self.tag)

    @property
    def prompted(self) -> bool:
        return takes_prompts(self.tag)

    def prompts(self, task: Task, names: Iterable[str]) -> list[str]:
        """The prompts that it runs the task with, out of `names`. With none, it cannot do it."""
        if self.prompted:
            return list(names) if task.kind.strategies else []
        if self.tagger:
            return [TAGGER_PROMPT] if task.kind.done_by_taggers else []
        if self.learned:
            return [LEARNED_PROMPT]
        if self.own_system:
            return [OWN_PROMPT] if task.kind.done_by_own_systems else []
        return [RULES_PROMPT]

    @property
    def pull_command(self) -> str:
        if self.source:
            return f"pytest benchmarks --model {self.tag} --pull"
        return f"ollama pull {self.tag}"


# The lexer, which is selected and ranked like a model, and has this one prompt.
RULES, RULES_PROMPT = Model(tag="rules"), "lexer"


class EncoderEntry(Settings):
    """A text encoder of the roster, for the cosine metrics and the semantic commands."""

    model: str
    pooling: Literal["cls", "mean"] | None = None
    prefix: str = ""
    default: bool = False


class RequestLimits(Settings):
    """How long a request may take, how often it is tried, and how large it may be."""

    timeout_seconds: pydantic.PositiveFloat = 600
    attempts: pydantic.PositiveInt = 3
    backoff_seconds: pydantic.NonNegativeFloat = 1
    max_context: pydantic.PositiveInt = 32768
    thinking_tokens: pydantic.PositiveInt = 8192


class Roster(Settings):
    version: Literal[1] = 1
    limits: RequestLimits = RequestLimits()
    sampling: dict[Slug, ModelOptions] = {}
    encoders: dict[Slug, EncoderEntry] = {}
    models: tuple[Model, ...] = ()

    @pydantic.model_validator(mode="after")
    def _distinct(self) -> Self:
        ids = [model.id for model in (RULES, *self.models)]
        if twice := [name for name in ids if ids.count(name) > 1]:
            raise ValueError(f"two models are called {twice[0]}. Give one its own `name`")
        return self

    def named(self, tags: list[str]) -> list[Model]:
        """The models with these tags or names, listed or not. With none named, the roster."""
        models: dict[str, Model] = {}
        for tag in tags:
            listed = [m for m in self.models if tag == m.id or full_tag(tag) == full_tag(m.tag)]
            for model in [RULES] if tag == RULES.tag else listed or [self._unlisted(tag)]:
                models.setdefault(model.id, model)
        return list(models.values() if tags else self.models)

    def _unlisted(self, tag: str) -> Model:
        if tag == f"{OWN_SYSTEM}:":
            raise UserError(f"--model {tag} lacks a name. fixtures/systems/x.py is {tag}x.")
        if tag == f"{LEARNED}:":
            raise UserError(f"--model {tag} lacks a name. `cartella learn --name x` gives {tag}x.")
        try:
            family = tag.partition(":")[0] if trained_in(tag) or own_system_in(tag) else UNLISTED
            model = Model(tag=tag, family=family)
        except pydantic.ValidationError:
            raise UserError(
                f"--model {tag!r} is not a model's name, such as qwen3:8b, Qwen/Qwen3-8B or x.gguf."
            ) from None
        if any(model.id == listed.id for listed in (RULES, *self.models)):
            raise UserError(
                f"--model {tag} would be called {model.id}, like another model of the roster. "
                "Add it to fixtures/models.toml with its own `name`."
            )
        return model

    def preset(self, name: str) -> ModelOptions:
        presets = {DEFAULT_SAMPLING: ModelOptions(), **self.sampling}
        if name not in presets:
            raise UserError(unknown("sampling preset", name, presets))
        return presets[name]

    def options(self, model: Model, sampling: str, thinking: bool | str) -> ModelOptions:
        """The preset's options, under the model's own. Thinking is greedy only when asked to be."""
        preset, overrides = self.preset(sampling), model.options.model_dump(exclude_unset=True)
        greedy_by_default = sampling == DEFAULT_SAMPLING and not preset.temperature
        if thinking and greedy_by_default and "temperature" not in overrides:
            overrides = _thinking_options(f"{model.family} {model.tag}") | overrides
        return preset.model_copy(update=overrides)

    def pick_encoders(self, names: list[str], *, defaults: bool = False) -> dict[str, EncoderEntry]:
        for name in names:
            if name not in self.encoders:
                raise UserError(unknown("encoder", name, self.encoders))
        return {
            name: encoder
            for name, encoder in self.encoders.items()
            if name in names or (defaults and encoder.default)
        }


def _thinking_options(name: str) -> dict[str, float]:
    """The maker's options for a model that thinks. One that is not listed gets those of Qwen3."""
    known = (options for part, options in MAKERS_OPTIONS.items() if part in name.casefold())
    return next(known, MAKERS_OPTIONS["qwen3"])


def tagger_in(tag: str) -> str:
    return tag.partition(":")[2] if tag.startswith(f"{TAGGER}:") else ""


def trained_in(tag: str) -> str:
    return tag.partition(":")[2] if tag.startswith((f"{TAGGER}:", f"{LEARNED}:")) else ""


def own_system_in(tag: str) -> str:
    return tag.partition(":")[2] if tag.startswith(f"{OWN_SYSTEM}:") else ""


def takes_prompts(tag: str) -> bool:
    return tag != RULES.tag and not trained_in(tag) and not own_system_in(tag)


def full_tag(tag: str) -> str:
    """A tag as the server compares it: any case, and `latest` where none is given."""
    return tag.casefold() + ("" if ":" in tag.rpartition("/")[2] else ":latest")
