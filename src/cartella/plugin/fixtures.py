"""The fixtures behind a case. The engine is imported here, on first use, so collection is quick."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

import pytest

from cartella.benchmark.options import GridCase
from cartella.files.terminal import LOG_EVERY_SECONDS, SHOW_EVERY_SECONDS, Progress
from cartella.plugin.collection import run_options
from cartella.plugin.state import CELL, STATE, stopping_on_mistakes
from cartella.systems.trained.store import entrants

if TYPE_CHECKING:
    from cartella.benchmark.grid import Grid
    from cartella.models.cache import CachedModel
    from cartella.plugin.case import BenchmarkCase

# Save the cursor and turn wrapping off; afterwards undo both. pytest's line is left as it was.
ASIDE = "\x1b7\x1b[?7l{}\x1b[K\x1b[?7h\x1b8"


@pytest.fixture(scope="session")
def grid(request: pytest.FixtureRequest) -> Iterator[Grid]:
    """The run: the store, and a server that is stopped afterwards if it was started here."""
    from cartella.benchmark.gate.baselines import BaselineStore, CaseGate
    from cartella.benchmark.grid import open_grid
    from cartella.files.outputs import refuse_if_open

    config, option = request.config, request.config.option
    cells = [item.stash[CELL] for item in request.session.items if CELL in item.stash]
    with ExitStack() as stack:
        with stopping_on_mistakes(), uncaptured(config) as terminal:
            if terminal and option.pull:  # so that a download starts on its own line
                terminal.ensure_newline()
            state, options = config.stash[STATE], run_options(config)
            refuse_if_open(state.study.out_dir / "leaderboard.csv")
            run = stack.enter_context(open_grid(state.study, options, cells))
            state.evaluations = list(run.evaluations.values())
            if option.gate or option.save_baseline:
                store = BaselineStore(state.study, options, run)
                state.gate = CaseGate(store, gating=option.gate, only_changed=option.changed)
            runnable = filter(run.can_run, cells)
            run.plan([cell for cell in runnable if not _reason_to_skip(config, cell)])
        yield run


@pytest.fixture(scope="session")
def model(request: pytest.FixtureRequest, grid: Grid) -> Iterator[CachedModel]:
    """One model: loaded and warmed on first need, unloaded after its last case."""
    state = request.config.stash[STATE]
    listed = entrants(state.study, request.config.option.domain, request.config.option.model)
    wanted = next(entry for entry in listed if entry.id == request.param)
    if excuse := grid.excused.get(wanted.id):
        state.excused.append(excuse)
        pytest.skip(excuse)
    if wanted.id not in grid.installed:
        with stopping_on_mistakes():
            advice = state.missing[wanted.tag] = grid.opener.how_to_install(wanted)
        pytest.skip(f"{wanted.tag} is not installed. {advice}")
    with grid.open_model(wanted) as cached_model:
        yield cached_model


@pytest.fixture(scope="session")
def progress_line(request: pytest.FixtureRequest, grid: Grid) -> ProgressLine:
    """The progress display."""
    return ProgressLine(request.config, grid.progress)


@pytest.fixture
def case(
    request: pytest.FixtureRequest,
    grid: Grid,
    model: CachedModel,
    prompt: str,
    progress_line: ProgressLine,
) -> BenchmarkCase:
    """One task, model and prompt: `case.run(benchmark)`, then `case.check(result)`."""
    from cartella.plugin.case import BenchmarkCase

    task = request.node.stash[CELL].task
    if task not in grid.evaluations:
        request.config.stash[STATE].unlabelled.add(task)
        pytest.skip(f'no gold note has "{task.kind.key}"')
    if reason := _reason_to_skip(request.config, request.node.stash[CELL]):
        pytest.skip(reason)
    return BenchmarkCase(request.node, grid, model, progress_line)


def _reason_to_skip(config: pytest.Config, cell: GridCase) -> str:
    gate = config.stash[STATE].gate
    return gate.reason_to_skip(cell) if gate else ""


@contextmanager
def uncaptured(config: pytest.Config) -> Iterator[pytest.TerminalReporter | None]:
    """The real terminal, which pytest hides from a running test."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        yield config.pluginmanager.get_plugin("terminalreporter")


class ProgressLine:
    def __init__(self, config: pytest.Config, progress: Progress) -> None:
        self._config, self._progress = config, progress
        self._logged, self._shown = time.monotonic(), 0.0

    def show(self, case: str) -> None:
        """Show the progress: in place on a terminal, and in a log as one line a minute."""
        if time.monotonic() - self._shown < SHOW_EVERY_SECONDS:
            return
        self._shown = time.monotonic()
        with uncaptured(self._config) as terminal:
            if terminal and (forecast := self._progress.forecast("The run")):
                if terminal.isatty():
                    terminal.write_raw(ASIDE.format(""))
                terminal.write_line(forecast.rstrip())
                terminal.flush()
            if terminal and terminal.isatty():
                terminal.write_raw(ASIDE.format(f"  {self._progress}: {case}"), flush=True)
            elif terminal and time.monotonic() - self._logged > LOG_EVERY_SECONDS:
                self._logged = time.monotonic()
                terminal.write_line(f"{self._progress}: {case}")
                terminal.flush()

    def clear(self) -> None:
        self._shown = 0.0
        with uncaptured(self._config) as terminal:
            if terminal and terminal.isatty():
                terminal.write_raw(ASIDE.format(""), flush=True)
