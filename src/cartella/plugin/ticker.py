"""Show progress between pytest's own lines."""

import time

import pytest

from cartella.run.progress import Progress

LOG_EVERY_SECONDS = 60
# Save the cursor and turn wrapping off; afterwards undo both. pytest's line is left as it was.
ASIDE = "\x1b7\x1b[?7l{}\x1b[K\x1b[?7h\x1b8"


class Ticker:
    def __init__(self, terminal: pytest.TerminalReporter | None, progress: Progress) -> None:
        self._terminal, self._progress = terminal, progress
        self._logged = time.monotonic()

    def show(self, case: str) -> None:
        """In place on a terminal; in a log, a line a minute."""
        if self._terminal and self._terminal.isatty():
            self._aside(f"  {self._progress}: {case}")
        elif self._terminal and time.monotonic() - self._logged > LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            self._terminal.write_line(f"{self._progress}: {case}")
            self._terminal.flush()

    def clear(self) -> None:
        if self._terminal and self._terminal.isatty():
            self._aside("")

    def _aside(self, text: str) -> None:
        if self._terminal:
            # Raw, so that pytest does not count it in the width of its line.
            self._terminal.write_raw(ASIDE.format(text), flush=True)
