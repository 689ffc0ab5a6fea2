"""Write an XLSX workbook whose texts stay text, and whose numbers and dates are such.

XlsxWriter makes the workbook, with empty sheets. The rows are spelt here, as it would spell them,
in a quarter of its time.
"""

import io
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from html import escape
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range

from cartella.errors import UserError
from cartella.files.tables.cells import Cell, as_text
from cartella.files.tables.side_tables import MAIN_SHEET
from cartella.files.tables.table import Table

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_576, 16_384, 32_767
# Past 15 digits a spreadsheet rounds a number. Before this day, spreadsheets disagree on dates.
LARGEST_EXACT, FIRST_DAY = 10**15, (1900, 3)
DAY_ZERO, DAY = date(1899, 12, 30), timedelta(days=1)
OTHER_FORMATS = "Write .csv or .parquet instead."
NARROWEST, WIDEST, MEASURED_ROWS = 11, 60, 1000
# A workbook spells a control character as `_x001B_`. So too the first `_` of what would be read
# as such a code.
CONTROL = "\0-\x08\x0b-\x1f\ufffe\uffff"
CODED = re.compile(f"[{CONTROL}]|_(?=x[0-9A-Fa-f]{{4}}[_{CONTROL}])")
HEADER_STYLE = 1
# Equal cells of these types are spelt alike, as `Decimal("3.3")` and `Decimal("3.30")` are not.
CACHED_TYPES, CACHED_CELLS = frozenset([str, int, float, date]), 2**15
SHEET_DATA = re.compile(rb"<sheetData/>|<sheetData>.*</sheetData>")
# The usual level takes three times as long, for a file that is a fifth smaller.
COMPRESSION = 1


class _TooLongError(Exception):
    pass


@dataclass(frozen=True)
class _Sheet:
    title: str
    widths: list[int]
    last_row: int
    rows: IO[bytes]
    """Their XML."""


def check_fit(out: Path, table: Table, added_columns: int) -> None:
    """Refuse a table that a workbook cannot hold unchanged."""
    if len(table.rows) >= MOST_ROWS or len(table.columns) + added_columns > MOST_COLUMNS:
        raise _too_large_error(str(out))
    for position, row in enumerate(table.rows):
        for cell in row:
            if isinstance(cell, str) and len(cell) > LONGEST_TEXT:
                raise _too_long_error(table.where(position))


def _too_large_error(where: str) -> UserError:
    size = f"{MOST_ROWS - 1:,} rows and {MOST_COLUMNS:,} columns"
    return UserError(f"{where}: a sheet holds {size}. {OTHER_FORMATS}")


def _too_long_error(where: str) -> UserError:
    harm = f"cut at {LONGEST_TEXT:,} characters"
    return UserError(f"{where}: has a cell that a spreadsheet would {harm}. {OTHER_FORMATS}")


def write_workbook(
    draft: Path,
    columns: list[str],
    rows: Iterable[Sequence[Cell]],
    further_sheets: Mapping[str, tuple[list[str], Iterable[Sequence[Cell]]]] | None = None,
) -> None:
    speller, sheets = _CellSpeller(), list[_Sheet]()
    tables = {MAIN_SHEET: (columns, rows), **(further_sheets or {})}
    with ExitStack() as stack:
        for title, (header, body) in tables.items():
            # It holds the notes, so it stays in the draft's private folder.
            spool = stack.enter_context(TemporaryFile(dir=draft.parent))
            where = f"{draft.name}, sheet {title}" if sheets else draft.name
            sheets.append(_Sheet(title, *_spell_rows(spool, speller, header, body, where), spool))
        _pack(draft, _empty_workbook(sheets, list(speller.styles)), sheets)


class _CellSpeller:
    """Spells a cell's XML, from after its address. An empty cell has none."""

    def __init__(self) -> None:
        self.styles: dict[str, int] = {}
        """The number of the style of each number format."""
        self.cached = lru_cache(CACHED_CELLS, typed=True)(self.spell)

    def spell(self, cell: Cell) -> str:
        if isinstance(cell, bool):
            return f' t="b"><v>{cell:d}</v></c>'
        if isinstance(cell, str) or not (typed := _as_number(cell)):
            return _spell_text(as_text(cell))
        number, pattern = typed
        if not pattern:
            return f"><v>{number:.16G}</v></c>"
        style = self.styles.setdefault(pattern, HEADER_STYLE + 1 + len(self.styles))
        return f' s="{style}"><v>{number:.16G}</v></c>'


def _spell_text(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise _TooLongError
    if not text:
        return ""
    if "_x" in text or not text.isprintable():
        text = CODED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    spaced = ' xml:space="preserve"' if text[0].isspace() or text[-1].isspace() else ""
    return f' t="inlineStr"><is><t{spaced}>{escape(text, quote=False)}</t></is></c>'


def _as_number(cell: Cell) -> tuple[float, str] | None:
    """A number, date or time as a workbook keeps it, and its format. None if it must be text."""
    if isinstance(cell, int | float | Decimal):
        # Not `math.isnan`, which overflows on a whole number of 400 digits.
        if cell != cell or not -LARGEST_EXACT < cell < LARGEST_EXACT:
            return None
        places = len(as_text(cell).partition(".")[2]) if isinstance(cell, Decimal) else 0
        return float(cell), "0." + "0" * places if places else ""
    if getattr(cell, "tzinfo", None):
        return None
    if isinstance(cell, date) and (cell.year, cell.month) >= FIRST_DAY:
        days = cell.toordinal() - DAY_ZERO.toordinal()
        if isinstance(cell, datetime):
            return days + _share_of_day(cell), "dd/mm/yyyy hh:mm:ss"
        return days, "dd/mm/yyyy"
    if isinstance(cell, time):
        return _share_of_day(cell), "hh:mm:ss"
    return (cell / DAY, "[h]:mm:ss") if isinstance(cell, timedelta) else None


def _share_of_day(clock: time | datetime) -> float:
    seconds = 3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6
    return seconds / DAY.total_seconds()


def _spell_rows(
    spool: IO[bytes],
    speller: _CellSpeller,
    columns: list[str],
    rows: Iterable[Sequence[Cell]],
    where: str,
) -> tuple[list[int], int]:
    """Write the rows' XML. Returns the columns' widths, and the last row's number."""
    if len(columns) > MOST_COLUMNS:
        raise _too_large_error(where)
    letters = list(map(xl_col_to_name, range(len(columns))))
    widths, number = [len(name) + 4 for name in columns], 0
    spell, cached = speller.spell, speller.cached
    for number, row in enumerate(chain([columns], rows), start=1):
        if number > MOST_ROWS:
            raise _too_large_error(where)
        if number <= 1 + MEASURED_ROWS:
            for at, cell in enumerate(row):
                widths[at] = max(widths[at], len(as_text(cell)) + 1)
        digits = str(number)
        try:
            cells = [
                f'<c r="{letters[at]}{digits}"{rest}'
                for at, cell in enumerate(row)
                if cell is not None
                if (rest := cached(cell) if type(cell) in CACHED_TYPES else spell(cell))
            ]
        except _TooLongError:
            raise _too_long_error(f"{where}, row {number}") from None
        if number == 1:
            cells = [cell.replace(" t=", f' s="{HEADER_STYLE}" t=', 1) for cell in cells]
        spool.write(f'<row r="{digits}">{"".join(cells)}</row>'.encode())
    return widths, number


def _empty_workbook(sheets: Sequence[_Sheet], patterns: Sequence[str]) -> ZipFile:
    with xlsxwriter.Workbook(packed := io.BytesIO(), {"in_memory": True}) as workbook:
        for sheet in sheets:
            page = workbook.add_worksheet(sheet.title)
            for at, needed in enumerate(sheet.widths):
                page.set_column(at, at, min(max(needed, NARROWEST), WIDEST))
            page.freeze_panes(1, 0)
            page.autofilter(0, 0, sheet.last_row - 1, len(sheet.widths) - 1)
        # The library keeps a style only if a cell has it, and numbers them in that order.
        for at, style in enumerate([{"bold": True}, *({"num_format": each} for each in patterns)]):
            workbook.worksheets()[0].write_blank(0, at, None, workbook.add_format(style))
    return ZipFile(packed)


def _pack(draft: Path, empty: ZipFile, sheets: Sequence[_Sheet]) -> None:
    """Copy the empty workbook, with each sheet's rows put in."""
    parts = {f"xl/worksheets/sheet{at}.xml": sheet for at, sheet in enumerate(sheets, start=1)}
    with empty, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=COMPRESSION) as archive:
        for name in empty.namelist():
            sheet = parts.get(name)
            # Only where needed, since older programs do not read such an archive.
            huge = sheet is not None and sheet.rows.tell() > ZIP64_LIMIT // 2
            with archive.open(name, "w", force_zip64=huge) as part:
                if sheet is None:
                    part.write(empty.read(name))
                    continue
                before, after = SHEET_DATA.split(empty.read(name))
                size = xl_range(0, 0, sheet.last_row - 1, len(sheet.widths) - 1).encode()
                part.write(re.sub(rb'(?<=<dimension ref=")[^"]*', size, before) + b"<sheetData>")
                sheet.rows.seek(0)
                shutil.copyfileobj(sheet.rows, part)
                part.write(b"</sheetData>" + after)
