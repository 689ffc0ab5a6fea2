"""Write figures as CSV that a spreadsheet opens safely."""

from collections.abc import Iterable, Mapping

import pandas as pd


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from reading a name as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def csv_text(lines: Iterable[Mapping[str, object]]) -> str:
    frame = pd.DataFrame([{name: _as_text(cell) for name, cell in one.items()} for one in lines])
    return frame.to_csv(index=False, float_format="%.6f", lineterminator="\n")
