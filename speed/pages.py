"""How soon the first note, and each next one, is on the screen in Chromium."""

import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from numpy.random import Generator
from playwright.sync_api import Browser, Page, sync_playwright

from cartella.files.tables.writing import write_table
from cartella.study.folder import init_study
from speed.anamneses import ANAMNESES, DOMAIN, write_anamneses
from speed.export import COLUMNS, invent_export
from speed.timing import CARTELLA, OLD_CARTELLA, at_least, environment

MOVES = 100
STARTS, LEAST_RATIO = 3, 5
WHEN = ("the first time", "with a note begun")
SCREEN = {"width": 1366, "height": 660}
CONFIRM = "Control+Enter"
PAUSE_SECONDS = 0.65
# From the key going down to the frame after the one that has the new note.
STOPWATCH = """() => {
  window.taken = [];
  let pressed;
  window.addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => {
    window.taken.push(performance.now() - pressed);
    window.shown?.();
  }))).observe(document.getElementById("main"), { childList: true });
}"""
SHOWN = "(count) => taken.length > count || new Promise((shown) => { window.shown = shown; })"


@contextmanager
def _first_note(page: Page, folder: Path, *command: str | Path) -> Iterator[None]:
    """Start the command, give a name in its page, and wait until a note can be edited."""
    call, env = [*command, "--no-browser"], environment(command)
    with subprocess.Popen(call, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line for line in server.stdout or () if line.startswith("http"))
            page.goto(link.strip())
            page.locator("#who-name").fill("Anna")
            page.keyboard.press("Enter")
            page.wait_for_function("() => document.querySelector('.editor, textarea')")
            yield
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def _page(chromium: Browser, folder: Path, *call: str) -> Iterator[Page]:
    with chromium.new_page(viewport=SCREEN) as page:
        start = time.perf_counter()
        with _first_note(page, folder, *CARTELLA, *call):
            print(f"{' '.join(call)}: the first note in {time.perf_counter() - start:.1f} s")
            page.evaluate(STOPWATCH)
            yield page


def _moves(page: Page, key: str) -> float:
    before = page.evaluate("taken.length")
    for count in range(before, before + MOVES):
        time.sleep(PAUSE_SECONDS)
        page.keyboard.press(key)
        if key == CONFIRM:  # of a step that is unchanged and unread, so the page asks first
            page.locator(".question .yes").wait_for()
            page.keyboard.press("Alt+y")
        page.evaluate(SHOWN, count)
    middle, most, worst = np.percentile(page.evaluate("taken")[before:], [50, 95, 100])
    print(f"  {key}: median {middle:.0f} ms, 95th percentile {most:.0f}, longest {worst:.0f}")
    return float(middle)


def browser(folder: Path, random: Generator) -> None:
    init_study(folder)
    rows = invent_export(1, random)
    write_table(folder / "all.csv", COLUMNS, rows)
    write_table(folder / "few.csv", COLUMNS, rows[: 3 * MOVES])
    apply = [*CARTELLA, "apply", "extraction", "all.csv", "-o", "values.xlsx"]
    subprocess.run(apply, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with _page(chromium, folder, "annotate", "few.csv") as page:
            few = _moves(page, "Alt+n")
        with _page(chromium, folder, "annotate", "all.csv", "--suggest=rules") as page:
            many = _moves(page, "Alt+n")
        print(f"  {len(rows):,} rows take {many / few:.2f} times as long as {3 * MOVES}")
        with _page(chromium, folder, "annotate", "all.csv", "--task=extraction") as page:
            _moves(page, CONFIRM)
        with _page(chromium, folder, "review", "values.xlsx") as page:
            _moves(page, CONFIRM)


def _start(chromium: Browser, folder: Path, *command: str | Path) -> tuple[float, float]:
    """The seconds until the first note can be edited, and then until an edit of it is saved."""
    with chromium.new_page(viewport=SCREEN) as page:
        start = time.perf_counter()
        with _first_note(page, folder, *command):
            shown = time.perf_counter()
            with page.expect_response("**/api/save") as saved:
                page.locator("textarea:visible").first.press("x")
            assert saved.value.ok
            return shown - start, time.perf_counter() - shown


def annotate(folder: Path, random: Generator) -> None:
    write_anamneses(notes := folder / "anamneses.csv", random)
    call, times = ["annotate", notes, f"--domain={DOMAIN}"], defaultdict(list)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _, cartella in product(range(STARTS), (OLD_CARTELLA, CARTELLA)):
            place = Path(mkdtemp(dir=folder))
            for when in WHEN:
                times[when, cartella is CARTELLA].append(_start(chromium, place, *cartella, *call))
    print(f"{ANAMNESES:,} anamneses; the medians of {STARTS} starts, taken in turn")
    for when in WHEN:
        (old, _), (new, edit) = (np.median(times[when, now], axis=0) for now in (False, True))
        ratio = at_least(old / new, LEAST_RATIO, "x")
        print(f"{when}: the first note in {new:.1f} s, and {old:.1f} s in 0.7.0: {ratio}")
        print(f"  the first edit is saved {edit:.2f} s later")
