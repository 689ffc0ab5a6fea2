"""The one reader of notes, gold and answers, whatever format they were saved in."""

import os
import re
from dataclasses import replace
from pathlib import Path

from cartella.errors import UserError
from cartella.files.encodings import encoding_of
from cartella.files.records import json_rows
from cartella.files.tables.cells import ABSENT, Cell, name_key
from cartella.files.tables.delimited import read_delimited
from cartella.files.tables.folder import read_folder
from cartella.files.tables.table import HeaderColumns, Table, refuse_cells, refuse_half_characters
from cartella.files.text import file_error, read_text

WORKBOOKS, JSON_LINES = (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
READABLE = (".csv", ".tsv", *WORKBOOKS, ".parquet", ".jsonl")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


def read_table(
    source: Path | Table,
    sought: HeaderColumns,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a file or a folder of notes. A table that is already read is returned as it is."""
    if isinstance(source, Table):
        return source
    path, suffix = source, source.suffix.lower()
    if not os.access(path, os.R_OK):
        problem = "no permission" if os.path.lexists(path) else "there is no such file"
        raise UserError(f"{path}: cannot be read ({problem}).")
    try:
        # On Windows only a trial tells. The readers would call such a file damaged.
        if path.is_file():
            path.open("rb").close()
    except OSError as error:
        raise file_error(path, "read", error) from None
    if sheet is not None and suffix not in WORKBOOKS:
        raise UserError(f"{path}: is not an XLSX workbook, so it has no sheets. Drop --sheet.")
    encoding = encoding_of(path, encoding)
    if path.is_dir():
        return replace(read_folder(path, encoding), encoding=encoding)
    if suffix in OTHER_WORKBOOKS:
        raise UserError(f"{path}: {suffix} is not read. Save it as XLSX or CSV.")
    if suffix in WORKBOOKS:
        from cartella.files.tables.xlsx_reading import read_workbook

        return read_workbook(path, sought, sheet)
    if suffix == ".parquet":
        from cartella.files.tables.parquet import read_parquet

        return read_parquet(path)
    text = read_text(path, encoding)
    if suffix in JSON_LINES or re.match(r'\s*\{\s*"', text):
        return replace(_read_json_lines(path, text), encoding=encoding)
    return replace(read_delimited(path, text, sought), encoding=encoding)


def _read_json_lines(path: Path, text: str) -> Table:
    """Make a column of each key. Keys that differ only in case or spacing share one."""
    columns: list[str] = []
    exact: dict[str, int] = {}
    alike: dict[str, int] = {}
    rows: list[list[Cell]] = []
    numbers = []
    for number, record in json_rows(path, text):
        refuse_half_characters(path, number, record.items())
        row: list[Cell] = [ABSENT] * len(columns)
        for key, value in record.items():
            at = exact[key] if key in exact else alike.get(name_key(key))
            if at is None or (columns[at] != key and columns[at] in record):
                at = exact[key] = len(columns)
                alike.setdefault(name_key(key), at)
                columns.append(key)
                row.append(ABSENT)
            row[at] = value
        rows.append(row)
        numbers.append(number)
        refuse_cells(path, len(rows) * len(columns))
    for row in rows:
        row += [ABSENT] * (len(columns) - len(row))
    return Table(path, columns, [*rows], numbers, "json")
