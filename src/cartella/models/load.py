"""Notice a timing that other work on the machine has spoiled.

There are two signs. The processor may be in use even between our requests. Or, which also shows
on a GPU or a remote server, a reply may take far longer than the model's other replies.
"""

import math
import os
import time
from collections.abc import Callable
from functools import cache

import psutil
from rapidfuzz.distance import Prefix

from cartella.models.chat import Reply, Request

# The system counts processor time in hundredths of a second, too coarsely for a shorter request.
SHORTEST_WATCHED, FRESH_SECONDS = 0.25, 0.02
# These are shares of the physical cores: all work together, and the work that is not ours.
SATURATED, OTHERS = 0.9, 0.25
# A first pause is short, since it is paid often. A second, longer one rules out a passing spike.
PAUSES, SECONDS_BETWEEN_PAUSES = (0.1, 0.4), 10
# A reply is suspect if it took this many times what its tokens can explain, and a second more.
SLOWER, SLACK_SECONDS = 3, 1
CHARACTERS_PER_TOKEN = 4


@cache
def _cores() -> int:
    return psutil.cpu_count(logical=False) or os.cpu_count() or 1


class _ProcessorUse:
    """How much of the processor has been in use since this was made."""

    def __init__(self) -> None:
        self._start, self._own_start = time.perf_counter(), time.process_time()
        self._all_start = self._all_programs()

    @staticmethod
    def _all_programs() -> float:
        times = psutil.cpu_times()
        return math.fsum(getattr(times, state, 0) for state in ("user", "nice", "system", "steal"))

    @property
    def age(self) -> float:
        return time.perf_counter() - self._start

    def share(self, *, with_own: bool) -> float:
        used = self._all_programs() - self._all_start
        own = 0 if with_own else time.process_time() - self._own_start
        return (used - own) / self.age / _cores()


def machine_is_busy() -> bool:
    """Pause, and say whether other programs use the processor meanwhile.

    A server that has no request from us is idle, so there is no need to find its processes.
    """
    for pause in PAUSES:
        use = _ProcessorUse()
        time.sleep(pause)
        if use.share(with_own=False) < OTHERS:
            return False
    return True


class LoadWatch:
    """Watches the requests that are timed on this machine, one at a time."""

    def __init__(self) -> None:
        self._busy, self._paused_at = False, -math.inf
        self._use: _ProcessorUse | None = None

    def still_busy(self) -> bool:
        """Whether the work that spoiled the last timing goes on."""
        return self._busy and self._check()

    def _check(self) -> bool:
        if time.monotonic() - self._paused_at >= SECONDS_BETWEEN_PAUSES:
            self._busy, self._paused_at = machine_is_busy(), time.monotonic()
        return self._busy

    def watched(self, send: Callable[[], Reply]) -> tuple[Reply, bool]:
        """The reply, and whether it had to compete for the processor."""
        # Reading the system's counters would take as long as a very quick request.
        if self._use is None or self._use.age > FRESH_SECONDS:
            self._use = _ProcessorUse()
        use, reply = self._use, send()
        long_enough = (reply.seconds or 0) >= SHORTEST_WATCHED
        return reply, long_enough and use.share(with_own=True) >= SATURATED and self._check()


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
