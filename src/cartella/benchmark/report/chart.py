"""The report's charts: quality against time, and a table's figures with their intervals."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from cartella.benchmark.report.boards import Board, RankedRow
from cartella.benchmark.report.table import SECONDS, PaperTable
from cartella.files.pages.drawing import COLOURS, canvas, svg_of, text_width
from cartella.files.pages.svg import INK, SvgFigure
from cartella.scoring.statistics.bootstrap import Estimate

NUMBERED = 9
LABEL_HEIGHT = 0.045
# Of a table's chart, in inches.
WIDTH, BELOW_AXES, MARGIN = 9, 0.5, 0.08


def quality_against_time(board: Board) -> SvgFigure | None:
    """Plot each row's score against its time. None if no row has both, on the board's hardware."""
    rows = [row for row in board.ranked if row.seconds and row.headline.value is not None]
    if not rows:
        return None
    by_model = len({row.result.model for row in rows}) <= len(COLOURS)
    groups = [
        row.result.setup.family if row.result.setup and not by_model else row.result.model
        for row in rows
    ]
    colours = {group: COLOURS[n % len(COLOURS)] for n, group in enumerate(sorted(set(groups)))}
    with canvas(board.slug, 7.6, 4.3) as figure:
        axes = figure.add_subplot(xscale="log", ylim=(-0.04, 1.04), ylabel=board.scorecard.headline)
        for index, (row, group) in enumerate(zip(rows, groups, strict=True)):
            _draw_point(axes, row, colours[group], index)
        keys = [
            Line2D([], [], marker="o", ls="", color=colour, label=group)
            for group, colour in colours.items()
        ]
        if len(board.front) > 1:
            times = [row.seconds or 0 for row in board.front]
            scores = [row.headline.value or 0 for row in board.front]
            keys += axes.step(times, scores, where="post", color=INK, lw=1, label="Pareto front")
        _time_axis(axes, most_ticks=8)
        _draw_baselines(axes, board)
        figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
        tips = [
            f"{row.result.model} {row.result.prompt}: {row.headline}, {row.seconds:.2f} s"
            for row in rows
        ]
        return SvgFigure(svg_of(figure), tips)


def _draw_point(axes: Axes, row: RankedRow, colour: str, index: int) -> None:
    time, score = row.result.timing.per_note, row.headline
    x, y, numbered = time.value or 0, score.value or 0, index < NUMBERED
    whisker: dict[str, Any] = {"color": colour, "alpha": 0.5 if numbered else 0.12, "linewidth": 1}
    axes.plot([x, x], [score.low or 0, score.high or 0], **whisker)
    axes.plot([time.low or x, time.high or x], [y, y], **whisker)
    layer = 4 + 1 / (index + 1)
    size = 13 if numbered else 6
    axes.plot(x, y, "o", color=colour, markersize=size, zorder=layer, gid=f"point-{index}")
    if numbered:
        label = str(row.rank)
        axes.text(
            x, y, label, color="white", size=8, ha="center", va="center_baseline", zorder=layer
        )


def _draw_baselines(axes: Axes, board: Board) -> None:
    levels = [(row.headline.value or 0, row.result.model) for row in board.rows if not row.rank]
    if least := board.scorecard.at_least.get(board.scorecard.headline):
        levels.append((least, "threshold"))
    label_at = -1.0
    for level, name in sorted(levels):
        dashes = "--" if name == "threshold" else ":"
        axes.axhline(level, color=INK, linestyle=dashes, linewidth=0.8, alpha=0.6)
        label_at = max(level, label_at + LABEL_HEIGHT)
        axes.text(1.01, label_at, name, transform=axes.get_yaxis_transform(), va="center")


def interval_chart(board: Board, table: PaperTable) -> SvgFigure | None:
    """Plot the headline and the time of each line of a table, in a colour for each group."""
    if not table.labels:
        return None
    placed = [(group, line) for group, lines in enumerate(table.groups) for line in lines]
    heights = [-(at + 0.6 * group) for at, (group, _) in enumerate(placed)]
    names = [" · ".join(str(line[n]) for n in table.labels if line[n]) for _, line in placed]
    height = BELOW_AXES + MARGIN - 0.2 * (heights[-1] - 1.4)
    with canvas(f"{board.slug} {table.key}", WIDTH, height) as figure:
        # A large report has dozens of these, and a layout engine would draw each one twice.
        figure.set_layout_engine("none")
        left = text_width(names) + 2 * MARGIN
        figure.set_figwidth(width := max(WIDTH, 2 * left))
        edges = {"left": left / width, "right": 1 - 3 * MARGIN / width, "wspace": 0.08}
        edges |= {"bottom": BELOW_AXES / height, "top": 1 - MARGIN / height}
        scores, times = figure.subplots(1, 2, width_ratios=[3, 2], gridspec_kw=edges)
        colours = [COLOURS[group % len(COLOURS)] for group, _ in placed]
        for axes, column in ((scores, board.evaluation.headline), (times, SECONDS)):
            _draw_intervals(axes, [line[column] for _, line in placed], heights, colours)
        beside = scores.get_yaxis_transform()
        for name, y in zip(names, heights, strict=True):
            scores.text(-0.015, y, name, transform=beside, ha="right", va="center_baseline")
        scores.set_xlabel(board.evaluation.headline)
        if times.get_visible():
            _time_axis(times, most_ticks=5)
        return SvgFigure(svg_of(figure))


def _draw_intervals(
    axes: Axes, cells: Sequence[object], heights: Sequence[float], colours: Sequence[str]
) -> None:
    points = [
        (cell.value, *(cell.value if end is None else end for end in (cell.low, cell.high)), y, ink)
        for cell, y, ink in zip(cells, heights, colours, strict=True)
        if isinstance(cell, Estimate) and cell.value is not None
    ]
    axes.set_visible(bool(points))
    if points:
        values, lows, highs, ys, inks = zip(*points, strict=True)
        axes.hlines(heights, 0, 1, INK, lw=0.8, alpha=0.12, transform=axes.get_yaxis_transform())
        axes.ignore_existing_data_limits = True
        axes.hlines(ys, lows, highs, inks, linewidth=1.3)
        axes.scatter(values, ys, 25, inks, zorder=3)
    axes.set(ylim=(heights[-1] - 0.7, 0.7), yticks=[])


def _time_axis(axes: Axes, most_ticks: int) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.2, high * 1.2)
    axes.set_xlabel("seconds per note (log scale)")
    spans = {(1, 1.5, 2, 3, 4, 5, 7): 7, (1, 2, 5): 3}
    fitting = (steps for steps, count in spans.items() if high / low < 10 ** (most_ticks / count))
    axes.xaxis.set_major_locator(LogLocator(subs=next(fitting, (1,))))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
