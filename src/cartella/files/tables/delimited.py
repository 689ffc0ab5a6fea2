"""Read and write CSV and TSV."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cartella.errors import UserError
from cartella.files.tables.cells import Cell, as_text, escape_formula, is_ditto, unescape_formula
from cartella.files.tables.table import (
    FIGURE,
    HEADER_WITHIN,
    HeaderColumns,
    NumberedRow,
    Table,
    find_header,
    refuse_cells,
    table_under_header,
    width,
)
from cartella.files.text import LINE, lines_of
from cartella.files.wording import counted

# The comma is last, since it is also the decimal mark, and common in a column's name.
SEPARATORS = "\t;|,"
# For a single column, whose notes may hold any of those. No text file has it.
NO_SEPARATOR = "\0"
QUOTED = r'"(?:[^"]++|"")*+" *'
# Such a line of a note would pass for a row that starts with an id.
STARTS_WITH_DECIMAL = re.compile(r"\s*-?[0-9]+,[0-9]{1,3}(?![0-9/-])")
QUOTE_IT = 'write each " in that cell twice, and put the whole cell in quotes'


def _dialect(text: str, sought: HeaderColumns) -> tuple[str, bool]:
    """Find the separator, and whether a space follows it, from the header: notes may hold any."""

    def likeness(line: str) -> tuple[int, bool]:
        cells = re.split(f"[{SEPARATORS}]", line.replace('"', ""))
        return len(sought.known(cells)), len(cells) > 1

    head = list(islice(lines_of(text), HEADER_WITHIN))
    header = max(head, key=likeness, default="")
    if not likeness(header)[0] and sought.known(line.replace('"', "") for line in head):
        return NO_SEPARATOR, False  # the one column's own name holds a comma
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        # A quoted name's commas separate nothing, and an apostrophe for an accent quotes nothing.
        dialect = sniffer.sniff(re.sub('"[^"]*"|\'', "x", header[:10_000]), SEPARATORS)
    except csv.Error:
        return NO_SEPARATOR, False
    return dialect.delimiter, dialect.skipinitialspace


def read_delimited(path: Path, text: str, sought: HeaderColumns) -> Table:
    # Joined files keep each one's byte-order mark, and `copy` ends them with a Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").removesuffix("\x1a")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    separator, spaced = _dialect(text, sought)
    refuse_cells(path, text.count(separator) + text.count("\n"))
    splitter = RowSplitter(path, text, separator, spaced, sought)
    # The rows that repeat a note then share one copy of it.
    unescape = cache(unescape_formula)
    rows: list[NumberedRow] = [(at, list(map(unescape, cells))) for at, cells in splitter.rows()]
    table = table_under_header(path, rows, sought, "text")
    if strays := sorted(splitter.strays.intersection(table.numbers)):
        table.remarks.append(
            f"Kept as typed: a ditto mark or a stray quote in {counted(len(strays), 'row')}, "
            f"from row {strays[0]}."
        )
    return _with_even_rows(table) if sought.score(table.columns) else table


def _with_even_rows(table: Table) -> Table:
    """Refuse a row of another width: a stray separator or line break would shift or cut a note."""
    wanted = len(table.columns)
    # Some programs end every row with empty cells.
    usual = max(Counter(map(len, table.rows)).most_common(1), default=(0, 0))[0]
    for at, cells in enumerate(table.rows):
        if len(cells) == wanted or (len(cells) == usual > wanted >= width(cells)):
            continue
        fix = "a line break" if len(cells) < wanted else "the separator"
        raise UserError(
            f"{table.where(at)}: has {counted(len(cells), 'cell')}, and the header {wanted}. "
            f"A cell that holds {fix} must be in quotes. Mend the row, delete it if it is not "
            "data, or export the file again as XLSX."
        )
    rows = [cells[:wanted] for cells in table.rows] if usual > wanted else table.rows
    return replace(table, rows=rows)


def write_delimited(
    path: Path, columns: list[str], rows: Iterable[Sequence[Cell]], separator: str, point: str
) -> None:
    def cell_text(cell: Cell) -> str:
        if isinstance(cell, float | Decimal):
            return as_text(cell).replace(".", point)
        # With a NUL, the whole file is no text file, to other programs and to our own reader.
        return escape_formula(as_text(cell).replace("\0", "\ufffd"))

    # Without the byte-order mark, Excel reads the accents as Windows-1252.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(cell_text, columns))
        writer.writerows(["" if cell is None else cell_text(cell) for cell in row] for row in rows)


def _figure_text(cell: object) -> object:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.6f}"
    return escape_formula(cell) if isinstance(cell, str) else cell


def csv_text(lines: Iterable[Mapping[str, object]]) -> str:
    """Write figures as CSV that a spreadsheet opens safely."""
    rows = [{name: _figure_text(cell) for name, cell in line.items()} for line in lines]
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text := io.StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


class DelimitedRecord(NamedTuple):
    """What a CSV parser takes for one row, and where it is in the text."""

    start: int
    end: int
    cells: list[str] | None
    """None where the parser refuses it. It is then one line."""


@dataclass(repr=False)
class RowSplitter:
    """Splits delimited text as a CSV parser does, but keeps a stray quote as text.

    Many exports quote nothing. To a CSV parser, two ditto marks or an unclosed quote in such a file
    make one cell of all the rows between them.
    """

    path: Path
    text: str
    separator: str
    spaced: bool
    sought: HeaderColumns
    strays: set[int] = field(default_factory=set)
    """The numbers of the rows in which a quote opened a cell, and was kept as text."""

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        records, number = self._records(0), 0
        while record := next(records, None):
            number += 1
            if record.cells is not None and not self._is_stray(record, record.cells, number):
                yield number, record.cells
                continue
            line = self._line_at(record.start)
            self._refuse_unclosed(line, record.start, number)
            self.strays.add(number)
            yield number, [_unquoted(cell) for cell in self._as_typed(line)]
            records = self._records(record.start + len(line))

    def _records(self, start: int) -> Iterator[DelimitedRecord]:
        parse = partial(csv.reader, delimiter=self.separator, skipinitialspace=self.spaced)
        end = start

        def lines() -> Iterator[str]:
            nonlocal end
            for line in LINE.finditer(self.text, start):
                end = line.end()
                yield line[0]

        while start < len(self.text):
            try:
                for cells in parse(lines(), strict=True):
                    yield DelimitedRecord(start, end, cells)
                    start = end
            except csv.Error:
                end = start + len(self._line_at(start))
                yield DelimitedRecord(start, end, None)
                start = end

    def _line_at(self, start: int) -> str:
        line = LINE.match(self.text, start)
        return line[0] if line else ""

    @cached_property
    def _cell_pattern(self) -> re.Pattern[str]:
        mark, space = re.escape(self.separator), " *" if self.spaced else ""
        return re.compile(f'{space}(" *|{QUOTED}|[^{mark}]*){mark}')

    def _as_typed(self, line: str) -> list[str]:
        """The cells of a line that is a row on its own, with their quotes."""
        return self._cell_pattern.findall(line.removesuffix("\n") + self.separator)

    @cached_property
    def _head(self) -> list[tuple[DelimitedRecord, list[str]]]:
        """The header, and the first rows under it."""
        head = [
            (record, record.cells or self._as_typed(self.text[record.start : record.end]))
            for record in islice(self._records(0), 2 * HEADER_WITHIN)
        ]
        return head[find_header(list(enumerate(cells for _, cells in head)), self.sought) or 0 :]

    @cached_property
    def _row_size(self) -> int:
        """The number of cells in a row. Some programs add empty cells that the header lacks."""
        header, *body = (cells for _, cells in self._head)
        wanted = width(header)
        sizes = Counter(len(cells) for cells in body if len(cells) >= wanted >= width(cells) > 0)
        return max(sizes, key=sizes.__getitem__, default=len(header))

    def _lines(self, record: DelimitedRecord) -> list[str]:
        return [line for line in lines_of(self.text[record.start : record.end]) if line.strip()]

    def _all_fit_as_rows(self, lines: list[str]) -> bool:
        return all(len(self._as_typed(line)) == self._row_size for line in lines)

    def _between_dittos(self, lines: list[str]) -> bool:
        """Whether a ditto mark is on the last line, and on an earlier one.

        A quote alone on its line is no ditto mark: a note may start or end with a line break.
        """

        def has_ditto(line: str) -> bool:
            cells = self._as_typed(line)
            return any(map(is_ditto, cells)) and (len(cells) > 1 or self._row_size == 1)

        ends_in_ditto = self._all_fit_as_rows(lines[-1:]) and has_ditto(lines[-1])
        return ends_in_ditto and any(map(has_ditto, lines[:-1]))

    @cached_property
    def _quotes_cells(self) -> bool:
        """Whether some row shows that the program which wrote the file quotes its cells."""
        header = self._head[0][0]

        def shows_quoting(record: DelimitedRecord) -> bool:
            typed = self.text[record.start : record.end]
            if '"' not in typed or record.cells is None or len(record.cells) != self._row_size:
                return False
            if '"""' in typed:
                return True
            if len(lines := self._lines(record)) > 1:
                like_rows = self._row_size > 1 and self._all_fit_as_rows(lines)
                return not (like_rows or self._between_dittos(lines))
            if record == header or self._row_size == 1:
                return typed.startswith('"')
            return any(self.separator in cell for cell in record.cells)

        return any(map(shows_quoting, self._records(header.start)))

    def _figures(self, line: str) -> dict[int, str]:
        """By column, the shape of each id, date or number. By these, two lines look like rows."""
        cells = self._as_typed(line)
        return {
            at: re.sub("[0-9]+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()))
            for at, cell in enumerate(cells)
            if len(cells) == self._row_size and '"' not in cell and FIGURE.fullmatch(cell)
        }

    def _shared_figures(self, line: str, other: str) -> int:
        return len(self._figures(line).items() & self._figures(other).items())

    def _is_stray(self, record: DelimitedRecord, cells: list[str], number: int) -> bool:
        """Whether the quotes that the parser paired are text. It raises where nothing tells."""
        if self.text.find('"', record.start, record.end) < 0:
            return False
        if record.start <= self._head[0][0].start:
            return False
        first, *rest = lines = self._lines(record)
        if not rest:
            typed = [] if len(cells) == self._row_size else self._as_typed(first)
            return len(typed) == self._row_size and sum(map(is_ditto, typed)) > 1
        shared = (self._shared_figures(first, line) for line in rest)
        if self._all_fit_as_rows(lines) and all(alike := list(shared)):
            if self._between_dittos(lines) and sum(alike) > 1:
                return True
            ends = self._as_typed(first) + self._as_typed(rest[-1])
            if any(map(is_ditto, ends)) and not self._quotes_cells:
                return True
        if self._may_be_rows(lines):
            raise UserError(
                f"{self.path}, row {number}: the quotes on lines {self._line_number(record.start)} "
                f"and {self._line_number(record.end - 1)} may enclose one cell of several lines, "
                f"or be ditto or inch marks in separate rows. If they are marks, {QUOTE_IT}. "
                "Or export the file again as XLSX."
            )
        return False

    def _may_be_rows(self, lines: list[str]) -> bool:
        """Whether a cell's lines could be rows. That takes more in a file known to quote cells."""
        (first, *rest), dittos = lines, self._between_dittos(lines)
        if not (dittos or self._all_fit_as_rows(lines)):
            return False
        figures = self._figures(first).keys()
        if not self._quotes_cells:
            if figures:
                return dittos or any(figures & self._figures(line).keys() for line in rest)
            return dittos or self._row_size > 1
        if dittos and not figures:
            bare = not any(re.fullmatch(QUOTED, cell) for cell in self._as_typed(first))
            return self._row_size > 1 and bare and self._all_fit_as_rows(lines)
        if self.separator == ",":
            rest = [line for line in rest if not STARTS_WITH_DECIMAL.match(line)]
        return sum(self._shared_figures(first, line) for line in rest) >= (1 if dittos else 2)

    def _refuse_unclosed(self, line: str, start: int, number: int) -> None:
        """Refuse a line whose stray quote may open a cell that goes on in the next line."""
        opened = [
            cell
            for cell in self._as_typed(line)
            if cell.startswith('"') and not (is_ditto(cell) or re.fullmatch(QUOTED, cell))
        ]
        if not opened or start < self._head[0][0].start:
            return
        later = (match[0] for match in LINE.finditer(self.text, start + len(line)))
        following = next(filter(str.strip, later), None)
        closed = not any(cell.count('"') % 2 for cell in opened)
        if following is None or self._row_size == 1:
            is_text = closed
        elif figures := self._figures(line):
            is_text = bool(figures.keys() & self._figures(following).keys())
        else:
            is_text = closed and self._all_fit_as_rows([line, following])
        if not is_text:
            raise UserError(
                f"{self.path}, row {number}: a cell opens a quote on line "
                f"{self._line_number(start)}, and does not end where it closes. "
                f"If the file was cut short, export it again; else {QUOTE_IT}."
            )

    def _line_number(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1


def _unquoted(cell: str) -> str:
    return cell.rstrip()[1:-1].replace('""', '"') if re.fullmatch(QUOTED, cell) else cell
