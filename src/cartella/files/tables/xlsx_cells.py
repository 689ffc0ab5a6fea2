"""Read the rows of a workbook's sheets, with each cell as its user typed or sees it.

openpyxl finds the sheets, and knows formats, dates and formulas. The cells are read here: it makes
several objects of each, at over twice the cost. Faster libraries drop the format of `007`.
"""

import re
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from string import digits
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

from openpyxl.formula.translate import Translator
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from cartella.files.tables.cells import Cell
from cartella.files.tables.table import NumberedRow, refuse_cells, width

SHEET_DATA, ROW, VALUE, FORMULA, INLINE, ITEM, RUN, TEXT = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("sheetData", "row", "v", "f", "is", "si", "r", "t")
)
ZEROS = re.compile(r"(0+)(?:\.(0+))?")
BYTES_AT_ONCE = 2**16
CACHED_CELLS = 2**16


class CellFormula(str):
    """A cell's formula, as it was typed."""

    result: Cell
    """What the program that saved it had worked out, if anything."""


class WorkbookCells:
    """An open workbook. One that is damaged may raise anything."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        book = ExcelReader(file, keep_links=False)
        book.read_manifest()
        book.read_workbook()
        self._path, self._archive, self._epoch = path, book.archive, book.wb.epoch
        self.sheets: dict[str, str] = {
            sheet.name: link.target
            for sheet, link in book.parser.find_sheets()
            if link.target in book.valid_files and "chartsheet" not in link.Type
        }
        """By each sheet's name, the part of the archive that holds it."""
        self._shared: list[str] = []
        if strings := book.package.find(SHARED_STRINGS):
            items = self._elements(strings.PartName[1:], ".", ITEM)
            # As in openpyxl, an escaped code such as `_x000D_` is read as its character.
            self._shared = [_text_of(item).replace("x005F_", "") for item in items]
        self._formats = self._number_formats() if ARC_STYLE in book.valid_files else []
        self._cell = lru_cache(CACHED_CELLS)(self._value)

    def rows(self, sheet: str) -> Iterator[NumberedRow]:
        """Every row up to the last, whatever size the sheet states: many state a wrong one."""
        number, count, formulas = 0, 0, dict[str | None, Translator]()
        for row in self._elements(self.sheets[sheet], SHEET_DATA, ROW):
            last, number = number, int(float(row.get("r") or number + 1))
            if number <= last:
                raise ValueError("the rows are out of order")
            cells = self._cells(row, formulas)
            refuse_cells(self._path, count := count + number - last - 1 + max(len(cells), 1))
            for empty in range(last + 1, number):
                yield empty, []
            yield number, cells[: width(cells)] if cells[-1:] == [None] else cells

    def _cells(self, row: Element, formulas: dict[str | None, Translator]) -> list[Cell]:
        cells: list[Cell] = []
        at = -1
        for cell in row:
            value, formula = None, None
            for part in cell:
                if part.tag == VALUE and part.text:
                    value = self._cell(cell.get("t"), cell.get("s"), part.text)
                elif part.tag == INLINE:
                    value = self._cell("str", None, _text_of(part))
                elif part.tag == FORMULA:
                    formula = _formula(part, cell.get("r"), formulas)
            if formula:
                formula.result, value = value, formula
            at = _column(place.rstrip(digits)) if (place := cell.get("r")) else at + 1
            if at == len(cells):
                cells.append(value)
            else:
                cells += [None] * (at + 1 - len(cells))
                cells[at] = value
        return cells

    def _value(self, kind: str | None, style: str | None, stored: str) -> Cell:
        value: Cell
        if kind in (None, "n"):
            at = int(style or 0)
            value = self._number(stored, self._formats[at] if at < len(self._formats) else "")
        elif kind == "b":
            value = bool(int(stored))
        elif kind == "d":
            value = from_ISO8601(stored)
        else:
            text = self._shared[int(stored)] if kind == "s" else stored
            value = unescape(text).replace("\r\n", "\n").replace("\r", "\n") or None
        return value.date() if isinstance(value, datetime) and value.time() == time() else value

    def _number(self, stored: str, pattern: str) -> Cell:
        number = float(stored) if "." in stored or "e" in stored.lower() else int(stored)
        is_date, is_duration, zeros = _meaning(pattern)
        if is_date:
            try:
                return from_excel(number, self._epoch, timedelta=is_duration)
            except (OverflowError, ValueError):
                return "#VALUE!"
        if zeros:
            # A format may add the zeros of `007` or `3.300`. One that rounds is not followed.
            length, places = len(zeros[1]), len(zeros[2] or "")
            if places and float(padded := Decimal(f"{number:.{places}f}")) == number:
                return padded
            if not places and length > 1 and number % 1 == 0:
                return f"{int(number):0{length}d}"
        return number

    def _number_formats(self) -> list[str]:
        """The number format of each style."""
        styles = fromstring(self._archive.read(ARC_STYLE))
        known = BUILTIN_FORMATS | {
            int(own.attrib["numFmtId"]): own.get("formatCode", "")
            for own in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        used = styles.iterfind("{*}cellXfs/{*}xf")
        return [known.get(int(style.get("numFmtId", 0)), "") for style in used]

    def _elements(self, part: str, parent: str, tag: str) -> Iterator[Element]:
        """Each such child of `parent`. `iterparse` would stop at every element inside it too."""
        builder = TreeBuilder()
        top, parser = builder.start("top", {}), XMLParser(target=builder)
        with self._archive.open(part) as source:
            more = True
            while more:
                parser.feed(more := source.read(BYTES_AT_ONCE))
                if not more:
                    parser.close()
                if len(top) and (holder := top[0].find(parent)) is not None:
                    # The last child may go on in the bytes to come.
                    whole = holder[: -1 if more else None]
                    del holder[: len(whole)]
                    yield from (element for element in whole if element.tag == tag)


@cache
def _column(letters: str) -> int:
    return int(column_index_from_string(letters)) - 1


@lru_cache
def _meaning(pattern: str) -> tuple[bool, bool, re.Match[str] | None]:
    return is_date_format(pattern), is_timedelta_format(pattern), ZEROS.fullmatch(pattern)


def _text_of(item: Element) -> str:
    """A text, which comes in runs where a part of it is bold or coloured."""
    return (item.findtext(TEXT) or "") + "".join(
        [run.findtext(TEXT) or "" for run in item.findall(RUN)]
    )


def _formula(part: Element, place: str | None, shared: dict[str | None, Translator]) -> CellFormula:
    """Of a formula that was filled down a column, only the first cell has the text."""
    kind, typed = part.get("t"), f"={part.text or ''}"
    if kind == "shared" and (first := shared.get(part.get("si"))):
        return CellFormula(first.translate_formula(place))
    if kind == "shared" and part.text:
        shared[part.get("si")] = Translator(typed, place)
    return CellFormula("=" if kind in ("array", "dataTable") else typed)
