"""What a test in `benchmarks/` is handed: run this cell of the grid, then check it."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from cartella.benchmark.grid import Grid
from cartella.benchmark.result import Result
from cartella.models.cache import CachedModel
from cartella.models.chat import Status
from cartella.plugin.fixtures import ProgressLine
from cartella.plugin.state import CELL, STATE, stopping_on_mistakes
from cartella.systems.answer import Answer

FAILURES_LISTED = 10


class BenchmarkCase:
    def __init__(
        self, item: pytest.Item, grid: Grid, model: CachedModel, progress_line: ProgressLine
    ) -> None:
        self._cell, self._state = item.stash[CELL], item.config.stash[STATE]
        self._option = item.config.option
        self._grid, self._model, self._progress_line = grid, model, progress_line

    def run(self, benchmark: BenchmarkFixture) -> Result:
        """Answer every note, and store the graded result."""
        self._state.in_mid_case = True
        with stopping_on_mistakes():
            if result := self._grid.cached_result(self._cell):
                benchmark.pedantic(lambda: None)  # it records only a case that it has called
            else:
                drive = partial(self._answer_with_progress, benchmark)
                result = self._grid.run(self._cell, self._model, drive)
        self._state.in_mid_case = False
        self._state.results.append(result)
        _record_in_benchmark(benchmark, result)
        if self._state.gate and self._option.save_baseline:
            if result.unanswered:
                lost = f"the server lost {result.unanswered} of {result.answers} notes"
                lines = [f"No baseline was saved: {lost}. Run again.", *result.problems]
                pytest.fail("\n".join(lines), pytrace=False)
            with stopping_on_mistakes():
                self._state.saved.append(self._state.gate.store.save(self._cell, result))
        return result

    def _answer_with_progress(
        self, benchmark: BenchmarkFixture, pending: Iterator[Answer], count: int
    ) -> None:
        def answer_all() -> None:
            for done, _ in enumerate(chain([None], pending)):
                note = f"note {min(done + 1, count)}/{count}"
                self._progress_line.show(f"{self._cell.model.id} {self._cell.prompt}, {note}")

        try:
            benchmark.pedantic(answer_all)
        finally:
            self._progress_line.clear()

    def check(self, result: Result) -> None:
        """Fail, or fail as expected, unless the result meets the task's scorecard."""
        evaluation = self._grid.evaluations[self._cell.task]
        if not (misses := evaluation.misses(result)):
            return
        lines = [*misses]
        if result.grades.failed:
            lines.append(f"failed notes, of {result.answers}: {result.grades.failure_summary}")
        if not result.own_system:  # the summary names a function's exceptions
            lines += result.problems
        scorecard, size_class = evaluation.grader.scorecard, self._cell.model.size_class
        # A small model is expected to be wrong. A server that loses notes is not expected.
        server_at_fault = result.unanswered / result.answers > scorecard.max_failures
        if size_class in scorecard.expected_to_miss and not server_at_fault:
            pytest.xfail(f"expected of {size_class} models: {'; '.join(lines)}")
        gate = self._state.gate
        if gate and (excuse := gate.excuse(self._cell, result, misses)):
            pytest.xfail(f"{excuse}: {'; '.join(lines)}")
        statuses = zip(evaluation.notes * result.scope.repeats, result.grades.statuses, strict=True)
        failed_at = [f"{note.where}: {status}" for note, status in statuses if status != Status.OK]
        pytest.fail("\n".join(lines + failed_at[:FAILURES_LISTED]), pytrace=False)


def _record_in_benchmark(benchmark: BenchmarkFixture, result: Result) -> None:
    """Give pytest-benchmark the result's times and scores, for its table and its JSON."""
    if benchmark.stats is not None:
        # Its own clock would count cache reads, loading and back-off. Each timed note instead
        # becomes a round, with the time of its one real call, whenever that was made.
        benchmark.stats.stats.data[:] = result.timing.measured
        # With no time at all, pytest-benchmark must leave the case out, or it crashes on saving.
        benchmark.has_error = not benchmark.stats
        benchmark.stats.group = str(result.scope.task)
    benchmark.extra_info.update(
        asdict(result.scope),
        setup=asdict(result.setup) if result.setup else None,
        answers=result.answers,
        cached=result.timing.cached,
        hardware=result.timing.hardware,
        seconds_per_note=asdict(result.timing.per_note),
        batching=asdict(result.timing.batching) if result.timing.batching else None,
        busy=result.timing.busy,
        failures=result.grades.failures,
        metrics={name: asdict(score) for name, score in result.grades.estimates.items()},
    )
