"""Lay out a table as lines of text, and show progress."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

LOG_EVERY_SECONDS = 60
T = TypeVar("T")
# Names work that is about equally slow, from the trait that matters most to the least.
WorkKind = tuple[str, ...]
LONG_RUN_SECONDS, ROUNDS_TO_SETTLE, SECONDS_TO_SETTLE = 120, 3, 5
SHOW_EVERY_SECONDS = 0.25


def table_lines(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out a table, never folded to the terminal: a cut-off figure is a wrong one."""
    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(width=1000, color_system=None, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table)
    return [line.rstrip() for line in captured.get().splitlines()]


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Give a function that shows progress on standard error: in place, or a log line a minute.

    A text that ends in a newline is kept.
    """
    console, logged = Console(stderr=True, soft_wrap=True), time.monotonic()

    def show(text: str) -> None:
        nonlocal logged
        if text.endswith("\n"):
            console.print(Text(text.rstrip()))
        elif console.is_terminal:
            status.update(Text(text))
        elif time.monotonic() - logged > LOG_EVERY_SECONDS:
            logged = time.monotonic()
            console.print(Text(text))

    if console.is_jupyter:
        # Rich's own display needs ipywidgets there, but any notebook follows a carriage return.
        yield lambda text: print(f"\r{text:<80}", end="", flush=True)
        print(f"\r{'':<80}", end="\r", flush=True)
        return
    with console.status("", refresh_per_second=2) as status:
        yield show


class Progress:
    """Counts the work still to do, and estimates how long it will take, by its kind."""

    def __init__(self, unit: str = "replies") -> None:
        self._unit, self._at_once, self._forecast_given = unit, 1, False
        self._left: Counter[WorkKind] = Counter()
        self._done: Counter[WorkKind] = Counter()
        self._seconds: defaultdict[WorkKind, float] = defaultdict(float)
        self._paces: dict[WorkKind, float] = {}
        self._settled: set[WorkKind] = set()
        """The kinds whose pace rests on enough work for a forecast."""
        self._last = time.monotonic()

    def expect(self, kind: WorkKind, count: int) -> None:
        self._left[kind] += count

    def assume(self, kind: WorkKind, seconds: float) -> None:
        """Go by an earlier run's pace, until this run has its own."""
        self._paces[kind] = seconds
        self._settled.add(kind)

    def restart_clock(self, at_once: int = 1) -> None:
        self._last, self._at_once = time.monotonic(), at_once

    def advance(self, kind: WorkKind) -> None:
        now = time.monotonic()
        self._seconds[kind] += now - self._last
        self._last = now
        self._done[kind] += 1
        self._left[kind] = max(0, self._left[kind] - 1)
        # The first includes loading the model, and those that ran at once end together.
        rounds = self._done[kind] / self._at_once
        enough = rounds >= ROUNDS_TO_SETTLE and self._seconds[kind] >= SECONDS_TO_SETTLE
        if enough or kind not in self._settled:
            self._paces[kind] = self._seconds[kind] / self._done[kind]
        if enough:
            self._settled.add(kind)

    def _seconds_left(self) -> float:
        """A kind with no pace of its own goes by those that share the most of its name."""
        alike: defaultdict[WorkKind, list[float]] = defaultdict(list)
        for kind, pace in self._paces.items():
            for length in range(len(kind) + 1):
                alike[kind[:length]].append(pace)
        seconds = 0.0
        for kind, count in self._left.items():
            nearest = max((kind[:n] for n in range(len(kind) + 1) if kind[:n] in alike), key=len)
            seconds += count * fmean(alike[nearest])
        return seconds

    def forecast(self, subject: str = "This") -> str:
        """A line on how long a long run will take. It is given once, as soon as that is known."""
        if self._forecast_given or not (self._settled and self._left.total()):
            return ""
        [(bulk, _)] = self._left.most_common(1)
        if not any(kind[0] == bulk[0] for kind in self._settled):
            return ""
        if (seconds := self._seconds_left()) < LONG_RUN_SECONDS:
            return ""
        self._forecast_given = True
        untried = sum(count for kind, count in self._left.items() if kind not in self._paces)
        guess = untried > self._left.total() / 2
        caveat = ", if the cases not yet tried are as quick" if guess else ""
        work = f"{self._left.total():,} more {self._unit}"
        return f"{subject} will take about {duration(seconds)}, for {work}{caveat}.\n"

    def __str__(self) -> str:
        done = self._done.total()
        counted = f"{done}/{done + self._left.total()} {self._unit}"
        return f"{counted}, about {duration(self._seconds_left())} left" if self._paces else counted


def tracked(
    items: Iterable[T], count: int, unit: str, show: Callable[[str], None], at_once: int = 1
) -> Iterator[T]:
    progress, kind, shown = Progress(unit), (unit,), time.monotonic()
    progress.expect(kind, count)
    progress.restart_clock(at_once)
    show(str(progress))
    for item in items:
        yield item
        progress.advance(kind)
        if time.monotonic() - shown > SHOW_EVERY_SECONDS:
            shown = time.monotonic()
            show(progress.forecast() or str(progress))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
