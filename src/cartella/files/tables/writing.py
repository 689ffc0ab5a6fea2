"""Write a table that holds patient text, in the format that its name asks for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cartella.errors import UserError
from cartella.files.privacy import OWNER_ONLY
from cartella.files.tables.cells import Cell
from cartella.files.tables.delimited import write_delimited
from cartella.files.tables.side_tables import sheet_names, side_paths
from cartella.files.text import replacing, scratch_folder
from cartella.files.windows import check_name

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


class TableToWrite(NamedTuple):
    """The arguments of `write_table`, after its path."""

    columns: list[str]
    rows: Iterable[Sequence[Cell]]
    types: Mapping[str, object] | None = None


def check_target(path: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written or is an input. Call it before any long work."""
    check_name(path)
    try:
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise UserError(f"{path}: is the input, which would be lost. Name another file.")
        if path.suffix.lower() not in suffixes:
            raise UserError(f"{path}: its name must end in {' or '.join(suffixes)}.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise UserError(f"{path}: is read-only, or not a file. Name another.")
        # Only a trial tells: permissions say nothing of a read-only disk or a full quota.
        with scratch_folder(next(filter(Path.exists, path.absolute().parents))):
            pass
    except OSError as error:
        raise UserError(
            f"{path}: cannot be written ({error.strerror}). Name a file in a folder of yours."
        ) from None


def write_table(
    path: Path,
    columns: list[str],
    rows: Iterable[Sequence[Cell]],
    types: Mapping[str, object] | None = None,
    *,
    decimal_comma: bool = False,
    side_tables: Mapping[str, TableToWrite] | None = None,
) -> None:
    """Write the table. `types` gives Parquet the type of a column that may be all empty.

    Each of `side_tables` becomes a further sheet of a workbook, or else a file beside the table.
    """
    suffix, sides = path.suffix.lower(), side_tables or {}
    with replacing(path, OWNER_ONLY) as draft:
        draft.touch(OWNER_ONLY)  # a file beside a draft is a draft too, and does not exist yet
        if suffix == ".xlsx":
            from cartella.files.tables.xlsx_writing import write_workbook

            sheets = {sheet: sides[name][:2] for name, sheet in sheet_names(sides).items()}
            write_workbook(draft, columns, rows, sheets)
        elif suffix == ".parquet":
            from cartella.files.tables.parquet import write_parquet

            write_parquet(draft, columns, rows, types or {})
        else:
            separator, point = (";", ",") if decimal_comma else (",", ".")
            write_delimited(draft, columns, rows, "\t" if suffix == ".tsv" else separator, point)
    if suffix != ".xlsx":
        for name, side in side_paths(path, sides).items():
            write_table(side, *sides[name], decimal_comma=decimal_comma)
