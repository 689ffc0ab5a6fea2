"""The summary that ends a run in the terminal: the top rows, what to use, and the files."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from cartella.benchmark.report.boards import Board
from cartella.benchmark.report.build import Report
from cartella.benchmark.report.recommendation import NOTHING_TO_RECOMMEND, Advice
from cartella.benchmark.report.table import format_cell, seconds_format
from cartella.benchmark.result import Result
from cartella.files.terminal import table_lines
from cartella.files.wording import counted
from cartella.models.chat import ReplyQuirk
from cartella.scoring.free_text import TEXT_F1
from cartella.study.tasks import Task
from cartella.systems.answer import quirk_phrases

TOP_ROWS = 10


def _server_lines(board: Board) -> list[str]:
    """A line for each model whose server did something other than what it was asked."""
    quirks: defaultdict[str, Counter[ReplyQuirk]] = defaultdict(Counter)
    ignored: dict[str, str] = {}
    for result in (row.result for row in board.ranked):
        if result.quirks:
            quirks[result.model].update(result.quirks)
        if (setup := result.setup) and setup.ignored:
            ignored[result.model] = f"{setup.installed.server} ignored {', '.join(setup.ignored)}"
    phrases = [(model, "; ".join(quirk_phrases(counts))) for model, counts in quirks.items()]
    return [f"{model}: {words}." for model, words in sorted([*phrases, *ignored.items()])]


def _throughput(result: Result) -> str:
    rate = result.timing.batching and result.timing.batching.notes_per_minute
    return f"{rate:,.{0 if rate >= 100 else 1}f}" if rate else ""


def _board_lines(board: Board) -> list[str]:
    hidden = board.ranked[TOP_ROWS:]
    rows = []
    beside = [name for name in ("record_f1", TEXT_F1) if name in board.metrics]
    for row in (row for row in board.rows if row not in hidden):
        result, seconds = row.result, row.result.timing.per_note.value
        time = "" if seconds is None else format(seconds, seconds_format(seconds))
        if seconds is not None and not row.timed_alike:
            time += " (other hardware)"
        if result.timing.busy:
            time = "(busy)"
        elif result.timing.cached:
            time += " cached"
        times = [time, _throughput(result)] if board.batched else [time]
        failed = f"{result.grades.failed}/{result.answers}" if row.rank else ""
        others = [row.applied, *(result.grades.estimates[name] for name in beside)]
        scores = [str(row.headline), row.mark, *(format_cell("", score)[0] for score in others)]
        rows.append([result.model, result.prompt, *scores, failed, *times, row.verdict])
    headers = ["model", "prompt", f"{board.scorecard.headline} [95%]", "vs top", "as applied"]
    headers += [*beside, "failed", "s/note"]
    headers += ["notes/min", "scorecard"] if board.batched else ["scorecard"]
    lines = ["", f"{board.scope.task.kind.heading}: {board.title}", *board.label_notices]
    if seen := board.evaluation.seen:
        lines.append(f"Not scored, for any system: {seen} that a trained system learnt from.")
    if unlabelled := board.evaluation.unlabelled:
        lines.append(f'Not scored: {unlabelled} with no "{board.scope.task.kind.key}".')
    lines += table_lines(headers, rows)
    if hidden:
        lines.append(f"and {len(hidden)} more in the report")
    lines += board.text_notices + board.remarks + board.timing_notices
    lines += _server_lines(board)
    if board.annotators.ceiling:
        lines.append(f"Ceiling: {board.annotators.ceiling_line}")
    lines += board.annotators.cautions
    if board.power_analysis:
        least = board.power_analysis.detectable(board.comparisons)
        lines.append(
            f"These notes can detect a difference of {least:.3f}. A smaller one may tie."
            if least
            else "These notes are too few to be sure of detecting a difference of any size."
        )
    return lines


def _advice_lines(domain: str, task: Task, advice: Advice | None) -> list[str]:
    heading = f"What to use for {task}, in {domain}"
    if not advice:
        return ["", heading, NOTHING_TO_RECOMMEND]
    choice = advice.recommendation
    return [
        "",
        heading,
        *(f"{lead} {text}" for lead, text in advice.cautions),
        f"Recommended: {choice.name}",
        f"  {advice.reason}",
        *(f"  {label}: {text}" for label, text in advice.facts),
        *(f"  {' '.join(filter(None, statement))}" for statement in advice.basis),
        *(f"  {line}" for line in (advice.score, advice.next_step) if line),
    ]


def summary_lines(
    report: Report, just_run: Sequence[Result] | None = None, *, advised: bool = True
) -> list[str]:
    """The boards that a run touched, or all of them, what to use, and where the files are."""
    boards = report.boards
    if just_run is not None:
        keys = {result.key for result in just_run}
        boards = [board for board in boards if any(result.key in keys for result in board.results)]
    lines = [line for board in boards for line in _board_lines(board)]
    if advised:
        for key in dict.fromkeys((board.scope.domain, board.scope.task) for board in boards):
            lines += _advice_lines(*key, report.advice[key])
    lines.append("")
    for why, count in report.left_out.items():
        lines.append(f"{counted(count, 'earlier result')} left out: {why}")
    for command in dict.fromkeys(board.full_command for board in boards if board.smoke):
        lines.append(f"Smoke run: too few notes to choose a model. For a full run: {command}")
    if any(board.synthetic for board in boards):
        fix = "Put your own gold in the domain's private/ folder."
        lines.append(f"These notes are synthetic. {fix}")
    for (domain, task), record in report.holdouts.items():
        if record.looks:
            lines.append(f"The {domain} {task} test notes have been looked at {record.how_often}.")
    return [
        *lines,
        f"Note by note, with patient text: {report.drilldown}",
        f"For a paper: {report.page.with_name('methods.html')}",
        f"Figures: {report.csv}",
        f"Report: {report.page}",
    ]
