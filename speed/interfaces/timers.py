"""How each interface is timed. A timer takes a study and its server, and gives seconds."""

import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path
from subprocess import PIPE, STDOUT

from playwright.sync_api import sync_playwright

from speed.timing import seconds

Timer = Callable[[Path, str], float]
TIMEIT = "import sys, timeit; print(timeit.timeit(*sys.argv[1:], number=1))"
# From asking for the page to the frame after the one that follows its scripts.
PAINTED = """() => new Promise((done) =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"""


def _words(line: str, host: str) -> list[str | Path]:
    program, *arguments = shlex.split(line.format(host=host))
    return [Path(sys.executable).with_name(program), *arguments]


def command(line: str, exits: Collection[int] = (0,)) -> Timer:
    """A whole process. `{host}` stands for the server's address."""
    return lambda study, host: seconds(_words(line, host), study, exits)


def until_link(line: str) -> Timer:
    """A command that serves a page, until it prints the link."""

    def timer(study: Path, host: str) -> float:
        start, call = time.perf_counter(), [*_words(line, host), "--no-browser"]
        with subprocess.Popen(call, cwd=study, stdout=PIPE, stderr=STDOUT, text=True) as server:
            try:
                next(printed for printed in server.stdout or () if printed.startswith("http"))
                return time.perf_counter() - start
            finally:
                server.terminate()
                server.communicate()

    return timer


def python(statement: str, setup: str = "pass") -> Timer:
    """One statement in a new interpreter, after a `setup` that is not timed."""

    def timer(study: Path, _: str) -> float:
        call = [sys.executable, "-c", TIMEIT, statement, setup]
        return float(subprocess.check_output(call, cwd=study).split()[-1])

    return timer


def page(path: str) -> Timer:
    """A file in a Chromium that is already running, until it is on the screen."""

    def timer(study: Path, _: str) -> float:
        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            tab.goto((study / path).as_uri())
            return float(tab.evaluate(PAINTED))

    return timer
