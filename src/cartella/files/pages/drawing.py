"""Draw Matplotlib figures as SVG, in the pages' style."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cartella.files.pages.svg import INK, SvgFigure

# Okabe and Ito's colour-blind palette, with a grey and a violet; all read on both backgrounds.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a63d2", "#7f8c8d"]
POINTS_PER_INCH = 72
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.12,
    **dict.fromkeys(["text.color", "xtick.color", "ytick.color", "grid.color"], INK),
    **dict.fromkeys(["axes.labelcolor", "axes.edgecolor"], INK),
}


@contextmanager
def canvas(name: str, width: float, height: float) -> Iterator[Figure]:
    """An empty figure in the pages' style. `name` keeps its ids apart from other figures'."""
    with mpl.rc_context(STYLE | {"svg.hashsalt": name}):
        yield Figure(figsize=(width, height), layout="constrained")


def text_width(texts: Iterable[str]) -> float:
    """The width of the widest text, in inches. Call it inside `canvas`."""
    measure, font = text_to_path.get_text_width_height_descent, FontProperties()
    return max(float(measure(text, font, ismath=False)[0]) for text in texts) / POINTS_PER_INCH


def svg_of(figure: Figure) -> str:
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg", transparent=True, metadata={"Date": None})
    return drawing.getvalue()


def inline(figure: Figure, tooltips: Sequence[str] = ()) -> Markup:
    """The figure as markup for a `<figure class="chart">`. Call it inside `canvas`."""
    with warnings.catch_warnings():
        # The browser draws the text, so nothing is lost; and the warning would quote the letter.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return SvgFigure(svg_of(figure), tooltips).inline
