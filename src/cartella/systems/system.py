"""What the benchmark, the race and `apply` ask of a system."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from cartella.backends.chat import Reply, Request
from cartella.backends.thoughts import thoughts_apart
from cartella.systems.answer import Answer

Ask = Callable[[Request], Reply]


class System(ABC):
    prompt: str

    @property
    def warm_up(self) -> Request | None:
        """Its unchanging text, around no note. None if it uses no model."""
        return None

    def request(self, note: str, repeat: int = 0) -> Request | None:
        """The first that it sends about the note, if it sends any."""
        return None

    def answer(self, note: str, ask: Ask, repeat: int = 0) -> Answer:
        """Its time is that of its calls to the model; with none, its own."""
        replies: list[Reply] = []

        def noting(request: Request) -> Reply:
            replies.append(thoughts_apart(ask(request)))
            return replies[-1]

        start = time.perf_counter()
        answer = self._answer(note, noting, repeat)
        times = [one.seconds for one in replies] or [time.perf_counter() - start]
        seconds = None if None in times else sum(filter(None, times))
        return replace(answer, replies=replies, seconds=seconds)

    @abstractmethod
    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer: ...
