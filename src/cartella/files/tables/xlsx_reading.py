"""Find the table in an XLSX workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cartella.errors import UserError, unknown
from cartella.files.tables.cells import Cell, name_key
from cartella.files.tables.side_tables import is_side_header
from cartella.files.tables.table import (
    HEADER_WITHIN,
    HeaderColumns,
    NumberedRow,
    Table,
    find_header,
    refuse_cells,
    refuse_unpacked,
    table_under_header,
)
from cartella.files.tables.xlsx_cells import CellFormula, WorkbookCells

NO_RESULT = ("#NAME?", "#VALUE!", "#NULL!")


def read_workbook(path: Path, sought: HeaderColumns, sheet: str | None) -> Table:
    with _open_workbook(path) as workbook:
        name = _choose_sheet(path, workbook, sought, sheet)
        rows = list(workbook.rows(name))
        others = [other for other in workbook.sheets if other != name]
        remarks = [f"Only the sheet {name} is read."] if others else []
    _put_results(rows)
    table = table_under_header(path, rows, sought, "workbook")
    # Cells beside the header's last are kept, in columns with no name.
    size = max([len(table.columns), *map(len, table.rows)])
    refuse_cells(path, size * len(table.rows))
    return replace(
        table,
        columns=table.columns + [""] * (size - len(table.columns)),
        rows=[[*cells, *[None] * (size - len(cells))] for cells in table.rows],
        sheet=name,
        other_sheets=others,
        remarks=remarks + table.remarks,
    )


@contextmanager
def _open_workbook(path: Path) -> Iterator[WorkbookCells]:
    try:
        with zipfile.ZipFile(path) as archive:
            refuse_unpacked(path, sum(member.file_size for member in archive.infolist()))
        # Its warnings quote cells.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            yield WorkbookCells(path, file)
    except (UserError, MemoryError):
        raise
    except Exception:  # a damaged workbook raises anything, from zlib's errors to KeyError
        raise UserError(
            f"{path}: is not a whole XLSX workbook: it is cut short, has a password, or is another "
            "format under this name. Open it in a spreadsheet, and save it again as XLSX."
        ) from None


def _choose_sheet(
    path: Path, workbook: WorkbookCells, sought: HeaderColumns, sheet: str | None
) -> str:
    names = list(workbook.sheets)
    if sheet is not None:
        if not (named := [name for name in names if name_key(name) == name_key(sheet)]):
            raise UserError(f"{path}: {unknown('sheet', sheet, names)}")
        return sheet if sheet in named else named[0]
    heads = {name: list(islice(workbook.rows(name), HEADER_WITHIN)) for name in names}
    # A list's sheet may have a column named like a note's.
    passed = set(map(name_key, sought.not_in_sheets))
    filled = [name for name, rows in heads.items() if any(cells for _, cells in rows)]
    sides = {
        name for name in filled if name_key(name) in passed or is_side_header(heads[name][0][1])
    }
    fitting = [name for name, rows in heads.items() if find_header(rows, sought) is not None]
    fitting, filled = (
        [name for name in some if name not in sides] or some for some in (fitting, filled)
    )
    if len(fitting) > 1:
        raise UserError(
            f"{path}: has such a table on several sheets: {', '.join(fitting)}. "
            "For notes, choose one with --sheet; for gold or answers, save one by itself."
        )
    return (fitting or filled or names)[0]


def _put_results(rows: list[NumberedRow]) -> None:
    """Put each formula's result in its place.

    A note typed as `=` or `-3 kg` became a formula with no result, and keeps its text.
    """
    formulas = (cell for _, cells in rows for cell in cells if isinstance(cell, CellFormula))

    def shown(cell: Cell) -> Cell:
        if isinstance(cell, CellFormula) and cell.result not in NO_RESULT:
            return cell.result
        return cell

    # A program that computes nothing stores nothing, or 0, for every formula.
    if any(formula.result not in (None, 0) for formula in formulas):
        rows[:] = [(number, list(map(shown, cells))) for number, cells in rows]
