"""Check, before any model time is spent, that the output can be written and loses nothing."""

from contextlib import suppress
from pathlib import Path
from zipfile import is_zipfile

from cartella.corpus.notes import Notes
from cartella.corpus.provenance import Provenance, file_hash, record_path
from cartella.errors import UserError
from cartella.study.columns import TEXT_NAMES
from cartella.tables.cells import ABSENT
from cartella.tables.reading import read_table
from cartella.tables.records import read_json
from cartella.tables.table import Sought
from cartella.tables.writing import TABLE_SUFFIXES, check_target

JSON_LINES = ".jsonl"


def check_output(out: Path, notes: Notes, added: int, *, decimal_comma: bool) -> None:
    check_target(out, [*TABLE_SUFFIXES, JSON_LINES], [notes.path])
    check_target(record_path(out), [".json"], [notes.path])
    if decimal_comma and out.suffix.lower() not in (".csv", ".tsv"):
        raise UserError(f"{out}: keeps its numbers as numbers. Drop --decimal-comma.")
    if out.suffix.lower() == ".xlsx":
        from cartella.tables.spreadsheet import check_fit

        check_fit(out, notes.table, added)
    if out.exists() and out.stat().st_size:
        _refuse_loss(out, notes)


def _refuse_loss(out: Path, notes: Notes) -> None:
    """Only an earlier output that nobody has changed can be made again."""
    if record_path(out).exists():
        if read_json(record_path(out), Provenance).output.sha256 != file_hash(out):
            raise UserError(
                f"{out}: was changed after cartella wrote it, and those changes would be lost. "
                "Name another file, or delete that one."
            )
    elif _is_users(out, notes):
        raise UserError(f"{out}: holds notes, which the answers would replace. Name another file.")


def _is_users(path: Path, notes: Notes) -> bool:
    sought = Sought([notes.text_column, *TEXT_NAMES], ["status"])
    with suppress(UserError):
        table = read_table(path, sought)
        if table.kind == "json":
            at = table.column("status")
            return at is None or any(row[at] is ABSENT for row in table.rows)
        ours = table.find(["status"]) and table.find(["flags"])
        return bool(sought.score(table.columns)) and not ours
    # A workbook that cannot be read as one table may hold several.
    return path.suffix.lower() == ".xlsx" and is_zipfile(path)
