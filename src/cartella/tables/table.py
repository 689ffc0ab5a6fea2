"""A table that was read, and how its header is told from the title above it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cartella.errors import UserError
from cartella.tables.cells import Cell, as_text, is_blank, name_key

MAX_CELLS = 100_000_000
MAX_UNPACKED_MB = 1000
HEADER_WITHIN = 50
LONGEST_NAME = 40
NumberedRow = tuple[int, Sequence[Cell]]


@dataclass(frozen=True)
class Sought:
    """The columns by which a header is known: one of `needed`, and any of `others`."""

    needed: Collection[str]
    others: Collection[str] = ()

    def score(self, cells: Iterable[Cell]) -> int:
        keys = {name_key(one) for one in cells if isinstance(one, str)}
        needed = keys.intersection(map(name_key, self.needed))
        return len(needed | keys.intersection(map(name_key, self.others))) if needed else 0


@dataclass(frozen=True, repr=False)
class Table:
    path: Path
    columns: list[str]
    rows: list[Sequence[Cell]]
    numbers: Sequence[int]
    """Of each row, as a spreadsheet or an editor shows it."""
    kind: str
    """`text`, `workbook`, `parquet`, `json` or `folder`."""
    sheet: str = ""
    remarks: list[str] = field(default_factory=list)
    """What was passed over."""
    types: Mapping[str, object] = field(default_factory=dict)
    """A Parquet file's own."""

    def where(self, position: int) -> str:
        return f"{self.path}, row {self.numbers[position]}"

    def find(self, names: Iterable[str]) -> list[int]:
        keys = set(map(name_key, names))
        return [at for at, name in enumerate(self.columns) if name_key(name) in keys]

    def column(self, name: str) -> int | None:
        found = self.find([name])
        exact = [at for at in found if self.columns[at] == name]
        if len(exact or found) > 1:
            raise UserError(f"{self.path}: has two columns called {name}. Rename one.")
        return next(iter(exact or found), None)

    @property
    def listing(self) -> str:
        """For a message. The first row of a file with no header is a patient's, and stays out."""
        names = [one for one in self.columns if _is_name(one)]
        if len(names) <= 0.8 * len(self.columns):
            return "Its first row does not look like a header: add one that names the columns."
        return f"Its columns: {', '.join(names)}."


def _is_name(text: str) -> bool:
    words = text.split()
    plain = text.isprintable() and not any(word[0].isdigit() for word in words)
    return plain and len(text) <= LONGEST_NAME and len(words) <= 5


def refuse_cells(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise UserError(f"{path}: is over the limit of {MAX_CELLS:,} cells. Split it.")


def refuse_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_MB * 2**20:
        raise UserError(f"{path}: unpacks to over the limit of {MAX_UNPACKED_MB} MB. Split it.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def width(cells: Sequence[Cell]) -> int:
    """Up to its last filled cell."""
    past = len(cells)
    while past and is_blank(cells[past - 1]):
        past -= 1
    return past


def find_header(rows: Sequence[NumberedRow], sought: Sought) -> int | None:
    """A title is narrower than the header, or set apart. A cell that says `nota` is neither."""
    widest, best, found = 0, (0, False), None
    for at, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        filled, score = sum(not is_blank(one) for one in cells), sought.score(cells)
        apart = at > 0 and not width(rows[at - 1][1])
        heads = filled > widest or filled == widest == 1 or score > 1 or (apart and not best[0])
        if score and heads and (score, filled > 1) > best:
            best, found = (score, filled > 1), at
        widest = max(widest, filled)
    return found


def headed(path: Path, rows: list[NumberedRow], sought: Sought, kind: str) -> Table:
    """The rows under the header, as they are. With none known, the first of the widest rows."""
    if (at := find_header(rows, sought)) is None:
        widths = [width(cells) for _, cells in rows[:HEADER_WITHIN]]
        if not any(widths):
            raise UserError(f"{path}: is empty, or starts with {HEADER_WITHIN} empty rows.")
        at = next(n for n, one in enumerate(widths) if 2 * one > max(widths))
    number, header = rows[at]
    columns = [as_text(one).strip().strip("\ufeff") for one in header[: width(header)]]
    lone = len(columns) == 1
    # In one column, a writer tells an empty note from an empty line by `""`.
    body = [
        row
        for row in rows[at + 1 :]
        if ((width(row[1]) or row[1] == [""]) if lone else (width(row[1]) and row[1] != header))
    ]
    remarks = [f"The header is row {number}; the rows above it are passed over."] * (at > 0)
    if body and (passed := body[-1][0] - number - len(body)):
        remarks.append(f"Passed over {counted(passed, 'row')}: empty, or the header again.")
    numbers = [one for one, _ in body]
    return Table(path, columns, [cells for _, cells in body], numbers, kind, remarks=remarks)
