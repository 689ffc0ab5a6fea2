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
# Replies of one model in one task are taken to be about equally slow.
WorkKind = tuple[str, str]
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
    """Give a function that shows progress on standard error: in place, or a log line a minute."""
    console, logged = Console(stderr=True, soft_wrap=True), time.monotonic()

    def show(text: str) -> None:
        nonlocal logged
        if console.is_terminal:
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
        self._unit = unit
        self._left: Counter[WorkKind] = Counter()
        self._done: Counter[WorkKind] = Counter()
        self._seconds: defaultdict[WorkKind, float] = defaultdict(float)
        self._last = time.monotonic()

    def expect(self, kind: WorkKind, replies: int) -> None:
        self._left[kind] += replies

    def restart_clock(self) -> None:
        self._last = time.monotonic()

    def advance(self, kind: WorkKind) -> None:
        self._seconds[kind] += time.monotonic() - self._last
        self._done[kind] += 1
        self._left[kind] = max(0, self._left[kind] - 1)
        self.restart_clock()

    def __str__(self) -> str:
        done = self._done.total()
        counted = f"{done}/{done + self._left.total()} {self._unit}"
        if not done:
            return counted
        pace = {kind: self._seconds[kind] / count for kind, count in self._done.items()}
        usual = fmean(pace.values())
        left = sum(count * pace.get(kind, usual) for kind, count in self._left.items())
        return f"{counted}, about {duration(left)} left"


def tracked(items: Iterable[T], count: int, unit: str, show: Callable[[str], None]) -> Iterator[T]:
    progress, kind, shown = Progress(unit), (unit, ""), time.monotonic()
    progress.expect(kind, count)
    show(str(progress))
    for item in items:
        yield item
        progress.advance(kind)
        if time.monotonic() - shown > SHOW_EVERY_SECONDS:
            shown = time.monotonic()
            show(str(progress))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
