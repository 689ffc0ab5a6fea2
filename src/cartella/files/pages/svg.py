"""A finished figure: a file for a paper, or markup in a page's own colours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

# Almost black, and unlike any other colour, so that a page can swap it for its text's colour.
INK = "#010203"


@dataclass(frozen=True)
class SvgFigure:
    """A finished figure, as the text of an SVG file."""

    svg: str
    tooltips: Sequence[str] = ()
    """One for each artist whose gid is `point-N`."""

    @property
    def inline(self) -> Markup:
        """The figure as markup for a page, with its tooltips and without the file's header."""

        def with_tooltip(match: re.Match[str]) -> str:
            return f'<g class="point"><title>{escape(self.tooltips[int(match[1])])}</title>'

        svg = self.svg[self.svg.index("<svg") :]
        svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg, flags=re.S)
        svg = re.sub(r'<g id="point-(\d+)">', with_tooltip, svg)
        return Markup(re.sub(r'<g id="[^"]*"', "<g", svg).replace(INK, "currentColor"))
