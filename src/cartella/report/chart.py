"""Quality against time, as inline SVG that follows the page's light or dark colours."""

import io
import re
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from cartella.report.boards import Board, Row

# Okabe and Ito's colour-blind palette, with a grey and a violet; all read on both backgrounds.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a63d2", "#7f8c8d"]
NUMBERED = 9
LABEL_HEIGHT = 0.045
# Matplotlib needs a real colour; the page's text colour replaces it afterwards.
INK = "#010203"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.12,
    **dict.fromkeys(
        [
            "text.color",
            "axes.labelcolor",
            "axes.edgecolor",
            "xtick.color",
            "ytick.color",
            "grid.color",
        ],
        INK,
    ),
}


@dataclass(frozen=True)
class Chart:
    svg: Markup
    legend: dict[str, str]


def quality_against_time(board: Board, name: str) -> Chart | None:
    """None when no row has both a score and a time from the board's hardware."""
    rows = [
        row
        for row in board.ranked
        if row.timed_alike and row.result.timing.per_note.value and row.headline.value is not None
    ]
    if not rows:
        return None
    by_model = len({row.result.model for row in rows}) <= len(COLOURS)
    groups = [
        row.result.setup.family if row.result.setup and not by_model else row.result.model
        for row in rows
    ]
    legend = {one: COLOURS[n % len(COLOURS)] for n, one in enumerate(sorted(set(groups)))}
    with mpl.rc_context(STYLE | {"svg.hashsalt": name}):
        figure = Figure(figsize=(7.6, 3.9), layout="constrained")
        axes = figure.add_subplot(xscale="log", ylim=(-0.04, 1.04), ylabel=board.scorecard.headline)
        for index, (row, group) in enumerate(zip(rows, groups, strict=True)):
            _point(axes, row, legend[group], index)
        _frame(axes, board)
        drawing = io.StringIO()
        figure.savefig(drawing, format="svg", transparent=True, metadata={"Date": None})
    return Chart(_inline(drawing.getvalue(), rows), legend)


def _point(axes: Axes, row: Row, colour: str, index: int) -> None:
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


def _frame(axes: Axes, board: Board) -> None:
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.2, high * 1.2)
    axes.set_xlabel("seconds per note (log scale)")
    steps = (1, 2, 5) if high / low > 8 else (1, 1.5, 2, 3, 4, 5, 7)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    levels = [(row.headline.value or 0, row.result.model) for row in board.rows if not row.rank]
    if least := board.scorecard.at_least.get(board.scorecard.headline):
        levels.append((least, "threshold"))
    label_at = -1.0
    for level, name in sorted(levels):
        dashes = "--" if name == "threshold" else ":"
        axes.axhline(level, color=INK, linestyle=dashes, linewidth=0.8, alpha=0.6)
        label_at = max(level, label_at + LABEL_HEIGHT)
        axes.text(1.01, label_at, name, transform=axes.get_yaxis_transform(), va="center")


def _inline(svg: str, rows: list[Row]) -> Markup:
    """Drop what only a standalone file needs, and give each point a tooltip."""

    def with_tooltip(match: re.Match[str]) -> str:
        row = rows[int(match[1])]
        result = row.result
        words = (
            f"{result.model} {result.prompt}: {row.headline}, {result.timing.per_note.value:.2f} s"
        )
        return f'<g class="point"><title>{escape(words)}</title>'

    svg = re.sub(
        r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.S
    )
    svg = re.sub(r'<g id="point-(\d+)">', with_tooltip, svg)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg).replace(INK, "currentColor"))
