"""Read a user's notes, from any table or a folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cartella.errors import UserError
from cartella.files.documents.failures import FileFailure, UnreadNote
from cartella.files.privacy import keep_out_of_git
from cartella.files.tables.cells import ABSENT, as_text, is_scalar
from cartella.files.tables.folder import FAILURE_COLUMN
from cartella.files.tables.reading import read_table
from cartella.files.tables.table import HeaderColumns, Table
from cartella.files.wording import counted
from cartella.study.gold.columns import (
    ID,
    TEXT_NAMES,
    column_listing,
    find_text_column,
    patient_column,
)


@dataclass(frozen=True, repr=False)
class Notes:
    """A user's table of notes. An id may repeat, since a patient has several visits."""

    table: Table
    id_at: int | None
    text_at: int
    ids: list[str]
    texts: list[str]
    """That of a letter which could not be read is an `UnreadNote`."""

    @property
    def path(self) -> Path:
        return self.table.path

    @property
    def rows(self) -> Sequence[int]:
        """The number of each row, as a spreadsheet shows it. Every message and page gives this."""
        return self.table.numbers

    def own_id(self, position: int) -> str:
        """The row's id, if the file has ids. The count that stands in for one is no row number."""
        return "" if self.id_at is None else self.ids[position]

    def other_columns(self, position: int) -> list[tuple[str, str]]:
        """The name and the text of each of the row's cells, but for the note."""
        cells = zip(self.table.columns, self.table.rows[position], strict=True)
        return [
            (name, as_text(cell)) for at, (name, cell) in enumerate(cells) if at != self.text_at
        ]

    @cached_property
    def distinct(self) -> list[str]:
        return [text for text in dict.fromkeys(self.texts) if text.strip()]

    @property
    def patients(self) -> list[str]:
        """Each row's patient: from a column with a usual name, or else its id."""
        return [
            name or row_id for name, row_id in zip(self.named_patients(), self.ids, strict=True)
        ]

    def named_patients(self, column: str | None = None) -> list[str]:
        """Each row's patient, or "". An id that repeats is a patient's. A row's number is not."""
        ids = list(map(self.own_id, range(len(self.ids))))
        if (at := patient_column(self.table, column)) is None:
            return ids
        cells = (as_text(row[at]).strip() for row in self.table.rows)
        return [cell or row_id for cell, row_id in zip(cells, ids, strict=True)]

    @property
    def id_column(self) -> str | None:
        return None if self.id_at is None else self.table.columns[self.id_at]

    @property
    def text_column(self) -> str:
        return self.table.columns[self.text_at]

    @property
    def remarks(self) -> list[str]:
        """How the file was read. They quote no note, and name only a letter that failed."""
        unread = sum(isinstance(text, UnreadNote) for text in self.texts)
        empty = sum(not text.strip() for text in self.texts) - unread
        nameless = self.ids.count("")
        counts = [counted(len(self.texts), "row"), counted(len(self.distinct), "distinct note")]
        if empty:
            counts.append(f"{empty:,} with no note")
        if unread:
            counts.append(f"{unread:,} whose file could not be read")
        if nameless:
            counts.append(f"{nameless:,} with no id")
        ids = f"ids in {self.id_column}" if self.id_column else "no column of ids"
        used = "" if self.table.kind == "folder" else f"; notes in {self.text_column}, {ids}"
        encoding = f" with --encoding {self.table.encoding}" if self.table.encoding else ""
        return [f"Read {self.path}{encoding}: {', '.join(counts)}{used}.", *self.table.remarks]


def read_notes(
    path: Path,
    id_column: str | None = None,
    text_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Notes:
    sought = HeaderColumns([text_column] if text_column else TEXT_NAMES, [id_column or ID])
    table = read_table(path, sought, sheet, encoding)
    if not table.rows and (table.kind == "json" or sought.score(table.columns)):
        raise UserError(f"{path}: holds no notes.")
    # A domain's own files are synthetic, or private already.
    if path.absolute().parent.parent.name != "fixtures":
        keep_out_of_git(path)
    return notes_of(table, id_column, text_column)


def notes_of(table: Table, id_column: str | None, text_column: str | None) -> Notes:
    if text_column:
        text_at = _named(table, text_column, "text")
    else:
        text_at = find_text_column(table, "Name it with --text-column.")
    id_at = _named(table, id_column, "id") if id_column else table.column(ID)
    if id_at is None:
        ids = [str(number) for number in range(1, len(table.rows) + 1)]
    else:
        # An id that is a JSON number keeps its class, and so stays a number.
        ids = [cell if cell == cell.strip() else cell.strip() for cell in _texts(table, id_at)]
    return Notes(table, id_at, text_at, ids, _with_unread(table, _texts(table, text_at)))


def _with_unread(table: Table, texts: list[str]) -> list[str]:
    """Mark the letters that could not be read, in a folder or in a table that was made of one."""
    if FAILURE_COLUMN not in table.columns:
        return texts
    at = table.columns.index(FAILURE_COLUMN)
    unread = {str(failure): UnreadNote.of(failure) for failure in FileFailure}
    return [
        text or unread.get(as_text(row[at]), text)
        for text, row in zip(texts, table.rows, strict=True)
    ]


def _named(table: Table, name: str, role: str) -> int:
    if (at := table.column(name)) is None:
        raise UserError(
            f"{table.path}: has no column {name!r}, which --{role}-column names. "
            f"{column_listing(table)}"
        )
    return at


def _texts(table: Table, at: int) -> list[str]:
    name, cells = table.columns[at], [row[at] for row in table.rows]
    for position, cell in enumerate(cells):
        if cell is ABSENT:
            raise UserError(
                f"{table.where(position)}: has no key {name!r}. Add it, as null if it is empty."
            )
        if not is_scalar(cell):
            raise UserError(f"{table.where(position)}, column {name}: must be text or a number.")
    return list(map(as_text, cells))
