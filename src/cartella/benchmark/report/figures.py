"""The leaderboard as a long table, with one row for each configuration and metric."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from cartella.benchmark.report.boards import Board, RankedRow
from cartella.benchmark.timing import Timing
from cartella.models.chat import ReplyQuirk
from cartella.scoring.statistics.bootstrap import Estimate, Ratio

LEADERBOARD_COLUMNS = (
    *("domain", "task", "split", "notes", "smoke", "repeats", "sampling", "model", "prompt"),
    *("verdict", "metric", "value", "bootstrap_mean", "low", "high", "part", "whole"),
    *("failures", "cached", "family", "size_class", "digest", "server_version", "hardware"),
    *("data_hash", "rank", "against_best", "p_against_best", "pareto_front", "unseen_by"),
    *("in_code_fence", "in_thinking", "notes_timed", "busy", "slots", "notes_per_minute"),
    *("replies_compared", "replies_changed"),
)
TIME = "seconds_per_note"
LeaderboardRow = dict[str, str | int | float | bool | None]


def leaderboard_rows(boards: Sequence[Board]) -> list[LeaderboardRow]:
    """The rows of `leaderboard.csv`, keyed by `LEADERBOARD_COLUMNS`. A missing value is None."""
    rows = []
    for board in boards:
        for row in board.rows:
            configuration = _configuration_cells(board, row)
            for metric, estimate, counts in _measures(row):
                part, whole = map(math.fsum, zip(*counts, strict=True))
                cells = configuration | asdict(estimate)
                cells |= {"metric": metric, "part": part, "whole": whole}
                if metric == TIME:
                    cells |= _timing_cells(row.result.timing)
                cells = {name: cell for name, cell in cells.items() if cell != ""}
                rows.append({name: cells.get(name) for name in LEADERBOARD_COLUMNS})
    return rows


def _measures(row: RankedRow) -> Iterator[tuple[str, Estimate, list[Ratio]]]:
    """Each metric of the row, with its estimate and the counts behind it."""
    result, grades = row.result, row.result.grades
    for name, estimate in grades.estimates.items():
        yield name, estimate, grades.counts[name]
    yield "failure_rate", grades.failure_rate, [(grades.failed, result.answers)]
    if result.setup:
        yield TIME, result.timing.per_note, result.timing.counts


def _configuration_cells(board: Board, row: RankedRow) -> LeaderboardRow:
    """The cells that are the same for all of a configuration's metrics."""
    result, setup, scope = row.result, row.result.setup, board.scope
    return {
        "domain": scope.domain,
        "task": str(scope.task),
        "split": scope.split,
        "notes": board.notes,
        "smoke": board.smoke,
        "repeats": scope.repeats,
        "sampling": scope.sampling,
        "model": result.model,
        "prompt": result.prompt,
        "verdict": row.verdict,
        "failures": result.grades.failure_summary,
        "cached": result.timing.cached,
        "family": setup.family if setup else None,
        "size_class": setup.size_class if setup else None,
        "digest": setup.installed.digest if setup else None,
        "server_version": setup.installed.server_version if setup else None,
        "hardware": " | ".join(result.timing.hardware),
        "data_hash": board.evaluation.data_hash,
        "rank": row.rank,
        "against_best": row.place,
        "p_against_best": row.against_best.p,
        "pareto_front": row in board.front,
        "unseen_by": " ".join(scope.unseen_by),
        "in_code_fence": result.quirks.get(ReplyQuirk.IN_CODE_FENCE, 0),
        "in_thinking": result.quirks.get(ReplyQuirk.IN_THINKING, 0),
    }


def _timing_cells(timing: Timing) -> LeaderboardRow:
    """The cells that only the line of `seconds_per_note` has."""
    cells: LeaderboardRow = {"notes_timed": len(timing.measured), "busy": timing.busy}
    if batching := timing.batching:
        cells |= {"slots": batching.slots, "notes_per_minute": batching.notes_per_minute}
        cells |= {"replies_compared": batching.compared, "replies_changed": batching.changed}
    return cells
