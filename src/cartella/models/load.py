"""Notice a timing that other work on the machine has spoiled.

There are two signs. Other programs may fill the processor. Or, which also shows on a GPU or a
remote server, a reply may take far longer than the model's other replies.
"""

import math
import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import psutil
from rapidfuzz.distance import Prefix

from cartella.models.chat import Reply, Request

# The system counts processor time in hundredths of a second, too coarsely for a shorter request.
SHORTEST_WATCHED, FRESH_SECONDS = 0.25, 0.02
# These are shares of the physical cores: all work together, and the work that is not ours.
SATURATED, OTHERS = 0.9, 0.25
SERVER_NAME = re.compile("llama|vllm", re.IGNORECASE)
# A server that uses less of one core is not the one that answered.
AT_WORK = 0.1
# A first pause is short, since it is paid often. A second, longer one rules out a passing spike.
PAUSES, SECONDS_BETWEEN_PAUSES = (0.1, 0.4), 10
# A reply is suspect if it took this many times what its tokens can explain, and a second more.
SLOWER, SLACK_SECONDS = 3, 1
CHARACTERS_PER_TOKEN = 4


@cache
def _cores() -> int:
    return psutil.cpu_count(logical=False) or os.cpu_count() or 1


def _servers() -> list[psutil.Process]:
    processes = psutil.process_iter(["name"])
    return [process for process in processes if SERVER_NAME.search(process.info["name"] or "")]


@dataclass(frozen=True)
class CoresInUse:
    """How many cores were at work, on average, over some time."""

    total: float
    own: float
    server: float

    @property
    def others_matter(self) -> bool:
        return self.total - self.own - self.server >= OTHERS * _cores()


class ProcessorTimes:
    """The processor time that has been used so far."""

    def __init__(self, servers: Iterable[psutil.Process] = ()) -> None:
        self.at, self._own, times = time.perf_counter(), time.process_time(), psutil.cpu_times()
        states = ("user", "nice", "system", "steal")
        self._total = math.fsum(getattr(times, state, 0) for state in states)
        self._servers = {}
        for process in servers:
            with suppress(psutil.Error):  # it has ended, or is another user's
                self._servers[process.pid] = sum(process.cpu_times()[:2])

    def since(self, start: "ProcessorTimes") -> CoresInUse:
        server = sum(used - start._servers.get(pid, 0) for pid, used in self._servers.items())
        used = self._total - start._total, self._own - start._own, server
        return CoresInUse(*(seconds / (self.at - start.at) for seconds in used))


def busy_in_a_pause() -> bool:
    """Whether the processor is in use while the server has no request from us."""
    for pause in PAUSES:
        start = ProcessorTimes()
        time.sleep(pause)
        if not ProcessorTimes().since(start).others_matter:
            return False
    return True


class LoadWatch:
    """Watches the requests that are timed on this machine, one at a time."""

    def __init__(self) -> None:
        self._servers: list[psutil.Process] | None = None
        self._start: ProcessorTimes | None = None
        self._spoiled_last, self._busy_in_pause, self._paused_at = False, False, -math.inf

    def still_busy(self) -> bool:
        """Whether the work that spoiled the last timing goes on."""
        return self._spoiled_last and self._pause()

    def watched(self, send: Callable[[], Reply]) -> tuple[Reply, bool]:
        """The reply, and whether it had to compete for the processor."""
        if self._servers is None:
            self._servers = _servers()
        # Reading the system's counters would take as long as a very quick request.
        if self._start is None or time.perf_counter() - self._start.at > FRESH_SECONDS:
            self._start = ProcessorTimes(self._servers)
        start, reply = self._start, send()
        self._spoiled_last = (reply.seconds or 0) >= SHORTEST_WATCHED and self._competed(start)
        return reply, self._spoiled_last

    def _competed(self, start: ProcessorTimes) -> bool:
        used = ProcessorTimes(self._servers or ()).since(start)
        if used.total < SATURATED * _cores() or not used.others_matter:
            return False
        self._servers = _servers()  # Ollama starts a process for each model that it loads
        used = ProcessorTimes(self._servers).since(start)
        # A server that has another name, or runs in a virtual machine, looks like other work.
        return used.others_matter and (used.server >= AT_WORK or self._pause())

    def _pause(self) -> bool:
        if time.monotonic() - self._paused_at >= SECONDS_BETWEEN_PAUSES:
            self._busy_in_pause, self._paused_at = busy_in_a_pause(), time.monotonic()
        return self._busy_in_pause


def too_slow(
    request: Request, reply: Reply, warm_up: Request, pace: Callable[[str], float | None]
) -> bool:
    """Whether a reply took far longer than its tokens explain.

    `pace` gives the seconds that the model needs to write a token on some hardware. Reading one
    takes no longer, and the start that the prompt shares with `warm_up` is not read again.
    """
    seconds = (reply.seconds or 0) - SLACK_SECONDS
    if seconds <= 0 or not reply.reply_tokens or not (per_token := pace(reply.hardware)):
        return False
    # Some servers leave the thinking out of their count.
    written = max(reply.reply_tokens, len(reply.content + reply.thoughts) / CHARACTERS_PER_TOKEN)
    read = reply.prompt_tokens * Prefix.normalized_distance(_prompt(request), _prompt(warm_up))
    return seconds > SLOWER * per_token * (written + read)


def _prompt(request: Request) -> str:
    return "".join(f"{message['content']}\n" for message in request.messages)
