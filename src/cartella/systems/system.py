"""What every system is: something that turns a note into an answer."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cartella.files.markup import PlainText, plain_text
from cartella.models.chat import TRANSIENT_ERRORS, Ask, LocalCall, Reply, Request, Status
from cartella.models.replies import unwrapped
from cartella.study.gold.spans import Span
from cartella.systems.answer import Answer
from cartella.systems.trained.seen import SeenNotes


class LostReplyError(Exception):
    """The server lost a reply, so the note or the preparation that needed it cannot go on."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.status)
        self.reply = reply


def received(request: Request, reply: Reply) -> Reply:
    """The reply as a system sees it: unwrapped, and never a server's fault."""
    if reply.status in TRANSIENT_ERRORS:
        raise LostReplyError(reply)
    return unwrapped(request, reply)


class System(ABC):
    """Turns a note into an answer. To add one, subclass this and list it in `build.py`."""

    prompt: str
    reusable = True
    """Whether the replies that an earlier run stored still hold."""
    load_seconds: float | None = None
    """How long it took to load anything of its own into this process."""

    @property
    def fingerprint(self) -> str:
        """A hash of what decides its answers besides the model, the prompt and the lexer.

        The gate and the report read it without preparing the system.
        """
        return ""

    @property
    def input_hashes(self) -> list[str]:
        """A change in any of these outdates its stored results."""
        return [self.fingerprint] if self.fingerprint else []

    @property
    def notices(self) -> list[str]:
        """What anyone who makes a table with it must be told."""
        return []

    @property
    def seen(self) -> SeenNotes:
        """The gold notes that it learnt from, or takes its examples from."""
        return SeenNotes()

    @property
    def warm_up(self) -> Request | None:
        """Its prompt with no note in it. None if it asks no language model."""
        return None

    def prepare(self, ask: Ask) -> None:  # noqa: B027
        """Get ready for the first note, asking the model if need be. No note's time counts it.

        The report does not call it, so keep what it learns in a file.
        """

    def close(self) -> None:  # noqa: B027
        """Free the memory that it holds. It may be asked again afterwards."""

    def requests(self, note: str, repeat: int = 0) -> list[Request]:
        """The requests that are known before any reply, in the order that it sends them."""
        return self._requests(plain_text(note).text, repeat)

    def _requests(self, note: str, repeat: int) -> list[Request]:
        return []

    def answer(self, note: str, ask: Ask, repeat: int = 0) -> Answer:
        """Answer a note. It is read as plain text, and the spans count the note as given.

        The answer's time is that of its requests; with none, that of this call.
        """
        replies: list[Reply] = []

        def ask_and_record(request: Request) -> Reply:
            replies.append(received(request, ask(request)))
            return replies[-1]

        start = time.perf_counter()
        try:
            answer = from_plain_text(note, lambda text: self._answer(text, ask_and_record, repeat))
        except LostReplyError as lost:
            replies.append(lost.reply)
            answer = Answer(lost.reply.status)
        times = [reply.seconds for reply in replies] or [time.perf_counter() - start]
        seconds = None if None in times else sum(filter(None, times))
        return replace(answer, replies=replies, seconds=seconds)

    @abstractmethod
    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer: ...


class LocalSystem(System):
    """A system that runs in this process, and is slow enough for its output to be stored."""

    deterministic = False
    """Whether a repeat would give the same output, and so can reuse it."""

    def __init__(self, **settings: str) -> None:
        """A stored output is reused only under the same `settings`."""
        self._settings, self._running = settings, threading.Lock()

    @abstractmethod
    def run(self, note: str) -> Reply:
        """Do the slow work on a note, and time it. The reply's content is stored."""

    @abstractmethod
    def read(self, note: str, output: str) -> Answer:
        """Make an answer of what `run` gave, in this run or an earlier one."""

    def _run_alone(self, note: str) -> Reply:
        with self._running:
            return self.run(note)

    def _requests(self, note: str, repeat: int) -> list[Request]:
        run, repeat = partial(self._run_alone, note), 0 if self.deterministic else repeat
        return [LocalCall.on(note, self._settings, repeat, run, reusable=self.reusable)]

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        reply = ask(*self._requests(note, repeat))
        return self.read(note, reply.content) if reply.status is Status.OK else Answer(reply.status)


class UnavailableSystem(System):
    """Stands for a system whose preparation the server lost. Each note is lost with it."""

    def __init__(self, system: System, fault: Reply) -> None:
        self.prompt, self._system = system.prompt, system
        self.fault = replace(fault, seconds=None)

    @property
    def fingerprint(self) -> str:
        return self._system.fingerprint

    @property
    def warm_up(self) -> Request | None:
        return self._system.warm_up

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        raise LostReplyError(self.fault)


def from_plain_text(note: str, read: Callable[[str], Answer]) -> Answer:
    """The answer to a note's plain text, with its spans counted in the note as given."""
    plain = plain_text(note)
    answer = read(plain.text)
    return _placed(answer, plain) if plain.changed else answer


def _placed(answer: Answer, plain: PlainText) -> Answer:
    to_given = plain.to_given
    values = [value.moved(to_given) for value in answer.values]
    spans = [Span(*to_given(span[:2]), span.label) for span in answer.spans]
    checked = answer.checked and _placed(answer.checked, plain)
    return replace(answer, values=values, spans=spans, checked=checked)
