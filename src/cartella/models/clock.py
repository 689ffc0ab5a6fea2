"""Share out the wall time among requests that run at once."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class SharedClock:
    """Each moment is split evenly among the calls under way, so their shares sum to the whole."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running, self._last, self._share = 0, 0.0, 0.0

    def timed(self, call: Callable[[], T]) -> tuple[T, float]:
        """The call's result, and its share of the wall time."""
        start = self._tick(+1)
        try:
            result = call()
        finally:
            end = self._tick(-1)
        return result, end - start

    def _tick(self, change: int) -> float:
        """The share of a call that had been running all along."""
        with self._lock:
            now = time.perf_counter()
            if self._running:
                self._share += (now - self._last) / self._running
            self._running, self._last = self._running + change, now
            return self._share
