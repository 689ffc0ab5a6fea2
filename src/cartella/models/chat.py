"""A request to a model, its reply, the names of what can go wrong, and what a server does."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from cartella.models.servers.address import ServerAddress
from cartella.models.servers.signature import WeightsSignature
from cartella.study.roster import Model


class Status(StrEnum):
    """How a request ended."""

    OK = "ok"
    PROMPT_TOO_LONG = "prompt_too_long"
    CUT_OFF = "cut_off"
    INVALID_JSON = "invalid_json"
    EMPTY_REPLY = "empty_reply"
    TIMEOUT = "timeout"
    CONNECTION_LOST = "connection_lost"
    SERVER_ERROR = "server_error"
    SYSTEM_ERROR = "system_error"


# These say nothing about the model, and may be gone next time: retried, never cached.
TRANSIENT_ERRORS = frozenset({Status.TIMEOUT, Status.CONNECTION_LOST, Status.SERVER_ERROR})


class ReplyQuirk(StrEnum):
    """A way in which a reply that was read differs from the one that was asked for."""

    IN_CODE_FENCE = "in_code_fence"
    IN_THINKING = "in_thinking"
    THOUGHT_UNASKED = "thought_unasked"


@dataclass(frozen=True, repr=False)
class Request:
    """A request to a model, with all that can change its reply. No repr: it holds the note."""

    messages: list[dict[str, str]]
    schema: dict[str, Any] | None
    options: dict[str, Any]
    thinking: bool | str
    max_context: int
    repeat: int

    @property
    def size(self) -> int:
        """The prompt's length in bytes."""
        return sum(len(message["content"].encode()) for message in self.messages)


@dataclass(frozen=True, repr=False)
class Reply:
    """A model's reply as it came, or the fault in its place. No repr: it holds patient text."""

    status: Status
    content: str = ""
    thoughts: str = ""
    seconds: float | None = None
    load_seconds: float = 0.0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    window: int = 0
    hardware: str = ""
    concurrency: int = 1
    """How many requests could be under way when it was sent."""
    busy: bool = False
    """Whether other work slowed it down, so that its time says nothing of the model."""
    timed_again: bool = False
    """Whether its time replaces one that was taken on a busy machine."""
    batch_seconds: float | None = None
    """Its share of the wall time of the batch that it was sent in."""
    changed_in_batch: bool | None = None
    """Whether the request got other words in a batch than alone. None unless both were tried."""
    cached: bool = False
    problem: str = ""
    """Why a transient error happened, in words that are safe to print."""
    fixed_window: bool = False
    """Whether the server set the window at launch, so that asking for a larger one is futile."""
    given_up: bool = False
    """Whether the fault has lasted so long that no further note is sent."""
    quirks: tuple[ReplyQuirk, ...] = ()
    """Set when the reply is unwrapped."""

    @property
    def transient(self) -> bool:
        return self.status in TRANSIENT_ERRORS

    @property
    def batched(self) -> bool:
        """Whether the benchmark sent it among others. What `apply` sends has no time at all."""
        return self.concurrency > 1 and self.seconds is not None

    @property
    def lacks_time(self) -> bool:
        """Whether the time that it has cannot be ranked."""
        return self.busy or self.batched


Ask = Callable[[Request], Reply]


@dataclass(frozen=True, repr=False)
class LocalCall(Request):
    """A call of a function in this process. It goes to no server, but is stored like a request."""

    run: Callable[[], Reply]
    reusable: bool
    """Whether the output that an earlier run stored still holds."""

    @classmethod
    def on(
        cls,
        note: str,
        settings: dict[str, str],
        repeat: int,
        run: Callable[[], Reply],
        *,
        reusable: bool,
    ) -> "LocalCall":
        """The keys in users' stores depend on where the note and the settings go."""
        messages = [{"role": "user", "content": note}]
        return cls(messages, None, settings, False, 0, repeat, run, reusable)


NO_CHAT_REPLY = Reply(Status.SERVER_ERROR, problem="the answer was not a chat reply")
BROKEN_OFF = Reply(Status.SERVER_ERROR, problem="the server ended the reply before the model did")


@dataclass(frozen=True)
class InstalledModel:
    """A model as one server holds it, or the identity of a system that needs no server."""

    tag: str
    digest: str
    server_version: str
    can_think: bool = False
    context_length: int | None = None
    parameters: str = ""
    quantization: str = ""
    ignored_options: tuple[str, ...] = ()
    """The options that this server accepts for this model, but does not apply."""

    def heeded(self, options: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if name not in self.ignored_options}

    @property
    def server(self) -> str:
        """The server's kind and version. Ollama's is stored bare, as reply keys depend on it."""
        bare = self.server_version[:1].isdigit()
        return f"Ollama {self.server_version}" if bare else self.server_version


class Server(Protocol):
    """A kind of model server. Several threads may call `chat` at once.

    To add one, implement this in a package of `servers/`, and have `discovery.py` recognise it.
    """

    address: ServerAddress

    @property
    def slots(self) -> int:
        """How many requests it works on at once. 1 where it does not say."""

    def find(self, tag: str) -> InstalledModel | None: ...

    def signature(self, tag: str) -> WeightsSignature | None:
        """What tells a found model's weights from others. None where its digest already does."""

    def how_to_install(self, model: Model) -> str:
        """What to do about a model that `find` does not find, in whole sentences."""

    def replaced(self, model: InstalledModel) -> bool:
        """Whether the tag's weights or settings, or the server's version, have changed."""

    def loaded(self, tag: str) -> bool: ...

    def hardware(self, tag: str) -> str:
        """What the loaded model runs on."""

    def chat(self, tag: str, request: Request, window: int) -> Reply:
        """One attempt. A request with no messages only loads the model."""

    def unload(self, tag: str) -> None: ...

    def close(self) -> None: ...
