"""Write a table that holds patient text, in the format that its name asks for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from cartella.errors import UserError
from cartella.tables.cells import Cell
from cartella.tables.delimited import write_delimited
from cartella.tables.reading import read_table
from cartella.tables.table import Sought
from cartella.tables.text import replacing

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
OWNER_ONLY = 0o600
# A file that cannot be read may be a locked or damaged table, unless it is as small as this.
PLACEHOLDER_BYTES = 64


def check_target(path: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    """Before any long work."""
    try:
        if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
            raise UserError(f"{path}: is the input, which would be lost. Name another file.")
        if path.suffix.lower() not in suffixes:
            raise UserError(f"{path}: its name must end in {' or '.join(suffixes)}.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise UserError(f"{path}: is read-only, or not a file. Name another.")
        # Only a trial tells: permissions say nothing of a read-only disk or a full quota.
        TemporaryFile(dir=next(one for one in path.absolute().parents if one.exists())).close()
    except OSError as error:
        raise UserError(
            f"{path}: cannot be written ({error.strerror}). Name a file in a folder of yours."
        ) from None


def refuse_other_table(path: Path, marks: Sequence[str], *, only: bool = False) -> None:
    """A table that lacks this command's own columns is the user's; with `only`, one with more."""
    if not path.exists():
        return
    try:
        table = read_table(path, Sought(marks))
    except UserError:
        ours = path.stat().st_size < PLACEHOLDER_BYTES
    else:
        added = only and len(table.columns) > len(marks)
        ours = not table.rows or (all(table.find([name]) for name in marks) and not added)
    if not ours:
        raise UserError(
            f"{path}: holds other data, which would be lost. Name another file, or delete that one."
        )


def write_table(
    path: Path,
    columns: list[str],
    rows: Iterable[Sequence[Cell]],
    types: Mapping[str, object] | None = None,
    *,
    decimal_comma: bool = False,
) -> None:
    """`types` gives Parquet the type of a column that may be empty throughout."""
    suffix = path.suffix.lower()
    with replacing(path, OWNER_ONLY) as draft:
        if suffix == ".xlsx":
            from cartella.tables.spreadsheet import write_workbook

            write_workbook(draft, columns, rows)
        elif suffix == ".parquet":
            from cartella.tables.parquet import write_parquet

            write_parquet(draft, columns, rows, types or {})
        else:
            separator = "\t" if suffix == ".tsv" else ";" if decimal_comma else ","
            write_delimited(draft, columns, rows, separator, "," if decimal_comma else ".")
