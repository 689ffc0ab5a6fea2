"""Write a page that holds patient text: one self-contained HTML file, owner-only."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from cartella import __version__
from cartella.report.drawing import Drawing, svg_of
from cartella.report.page import environment
from cartella.study.folder import Study
from cartella.tables.ignoring import keep_out_of_git
from cartella.tables.text import keep_private, write_text
from cartella.tables.writing import OWNER_ONLY


def write_page(
    study: Study, package: str, name: str, out: Path | None, /, **context: object
) -> Path:
    """Render `package`'s `templates/NAME.html.j2`, which extends `private.html.j2`.

    With no `out`, the page is `NAME.html` in the store's folder. The filter `thousands` writes
    a count as `7,886`.
    """
    jinja = environment(jinja2.PackageLoader(package), jinja2.PackageLoader("cartella.corpus"))
    jinja.filters["thousands"] = "{:,}".format
    page = jinja.get_template(f"{name}.html.j2").render(context, version=__version__)
    if out is None:
        keep_private(study.store_dir)
        out = study.store_dir / f"{name}.html"
    else:
        keep_out_of_git(out)
    write_text(out, page, mode=OWNER_ONLY)
    return out


def inline(figure: Figure, tooltips: Sequence[str] = ()) -> Markup:
    """Call it inside `report.drawing.canvas`, and put the result in a `<figure class="chart">`."""
    with warnings.catch_warnings():
        # The browser draws the text, so nothing is lost; and the warning would quote the letter.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return Drawing(svg_of(figure), tooltips).inline
