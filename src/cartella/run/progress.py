"""Count the replies still to generate, and estimate how long they will take."""

import time
from collections import Counter, defaultdict
from statistics import fmean

Kind = tuple[str, str]


class Progress:
    """Replies of one kind, a model and a task, are taken to be about equally slow."""

    def __init__(self) -> None:
        self._left: Counter[Kind] = Counter()
        self._seconds: defaultdict[Kind, list[float]] = defaultdict(list)
        self._last = time.monotonic()

    def expect(self, kind: Kind, replies: int) -> None:
        self._left[kind] += replies

    def restart_clock(self) -> None:
        self._last = time.monotonic()

    def advance(self, kind: Kind) -> None:
        self._seconds[kind].append(time.monotonic() - self._last)
        self._left[kind] = max(0, self._left[kind] - 1)
        self.restart_clock()

    def __str__(self) -> str:
        done = sum(map(len, self._seconds.values()))
        counted = f"{done}/{done + self._left.total()} replies"
        if not done:
            return counted
        pace = {kind: fmean(seconds) for kind, seconds in self._seconds.items()}
        usual = fmean(pace.values())
        left = sum(count * pace.get(kind, usual) for kind, count in self._left.items())
        return f"{counted}, about {_duration(left)} left"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
