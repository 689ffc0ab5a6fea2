"""Which configuration wins a task on `dev`. `freeze` pins it, and the report recommends it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cartella.benchmark.report.boards import Board, RankedRow
from cartella.benchmark.result import Result
from cartella.errors import UserError
from cartella.study.options import format_options
from cartella.study.roster import RULES, trained_in
from cartella.study.tasks import Task


@dataclass(frozen=True)
class WinnerFilter:
    """Where to look for the winner: the options of `freeze`."""

    domain: str
    sampling: str
    limit: int | None = None
    models: Sequence[str] = ()
    prompts: Sequence[str] = ()

    @property
    def takes_rules(self) -> bool:
        return not self.models or RULES.tag in self.models


@dataclass(frozen=True)
class Winner:
    board: Board
    row: RankedRow
    among: int
    """How many configurations there were to choose from."""
    outdated_rival: Result | None
    """A result that scored higher, before its prompt, options or notes changed."""


def best_of(rows: Sequence[RankedRow]) -> RankedRow:
    """The row with the highest score as applied.

    Ties go to the better free text, then to the rules, and then to the quickest.
    """
    return max(rows, key=lambda row: (row.merit, row.result.by_rules, -(row.seconds or math.inf)))


def find_winner(boards: Sequence[Board], task: Task, selection: WinnerFilter) -> Winner | None:
    """Find a task's winner on `dev`. None if nothing that was selected has a complete result."""
    asked = selection.domain, task, "dev", selection.sampling
    matching = [
        board
        for board in boards
        if (board.scope.domain, board.scope.task, board.scope.split, board.scope.sampling) == asked
    ]
    if not (matching := _for_trained(matching, {trained_in(tag) for tag in selection.models})):
        return None
    board = _board_of_size(matching, selection)
    if not (rows := _eligible(board, selection)):
        return None
    row, among = best_of(rows), len(board.ranked) + len(board.dropped)
    if selection.takes_rules and board.rules not in board.ranked:
        among += 1
    return Winner(board, row, among, _outdated_rival(board, row, selection))


def _for_trained(boards: list[Board], named: set[str]) -> list[Board]:
    """The boards on the notes that the named systems did not learn from; with none, on all."""
    sets = [board.scope.unseen_by for board in boards if named.issuperset(board.scope.unseen_by)]
    return [board for board in boards if board.scope.unseen_by == max(sets, key=len, default=())]


def _board_of_size(boards: Sequence[Board], selection: WinnerFilter) -> Board:
    task, available = boards[0].scope.task, boards[0].evaluation.available
    wanted = min(selection.limit or available, available)
    if not (fitting := [board for board in boards if board.notes == wanted]):
        largest = max(board.notes for board in boards)
        same = format_options(domain=selection.domain, sampling=selection.sampling)
        raise UserError(
            f"{task} has results on {largest} of {available} dev notes. Choose on "
            f"them all (cartella race {task}{same}), "
            f"or on that sample with --notes {largest}. To freeze only the other task, name it."
        )
    return max(fitting, key=lambda board: len(board.results))


def _is_selected(board: Board, result: Result, selection: WinnerFilter) -> bool:
    if selection.models:
        named = board.evaluation.study.roster.named(list(selection.models))
        if result.model not in {model.id for model in named}:
            return False
    elif result.trained:
        return not selection.prompts
    return not (result.prompted and selection.prompts) or result.prompt in selection.prompts


def _eligible(board: Board, selection: WinnerFilter) -> list[RankedRow]:
    rows = [row for row in board.complete if _is_selected(board, row.result, selection)]
    # If what was named has no result, the rules must not win by default: that wastes a look.
    if not rows and RULES.tag not in selection.models:
        return []
    only_prompts = selection.prompts and not selection.models
    if only_prompts and not any(row.result.prompted for row in rows):
        return []
    if selection.takes_rules and board.rules not in rows:
        rows.append(board.rules)
    return rows


def _outdated_rival(board: Board, row: RankedRow, selection: WinnerFilter) -> Result | None:
    """An outdated result that beat `row`: after an edit, the runner-up only seems to have won."""
    judged = {(result.model, result.prompt) for result in board.results} | set(board.dropped)
    for result in board.outdated:
        evaluation, grades = board.evaluation, result.grades
        if (
            (result.model, result.prompt) not in judged
            and _is_selected(board, result, selection)
            and evaluation.applied in grades.estimates
            and evaluation.grader.merit(grades, evaluation.applied) > row.merit[0]
        ):
            return result
    return None
