"""Write figures as CSV that a spreadsheet opens safely."""

from collections.abc import Iterable, Mapping

import pandas as pd

from cartella.tables.cells import guarded


def _as_text(cell: object) -> object:
    return guarded(cell) if isinstance(cell, str) else cell


def csv_text(lines: Iterable[Mapping[str, object]]) -> str:
    frame = pd.DataFrame([{name: _as_text(cell) for name, cell in one.items()} for one in lines])
    return frame.to_csv(index=False, float_format="%.6f", lineterminator="\n")
