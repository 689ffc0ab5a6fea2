"""Check, before any model time is spent, that the output can be written and loses nothing."""

from pathlib import Path

from cartella.corpus.notes import Notes
from cartella.corpus.provenance import Provenance, file_hash, record_path
from cartella.errors import UserError
from cartella.tables.records import read_json
from cartella.tables.writing import TABLE_SUFFIXES, check_target, refuse_other_table

JSON_LINES = ".jsonl"


def check_format(out: Path, notes: Notes, added: int, *, decimal_comma: bool) -> None:
    if decimal_comma and out.suffix.lower() not in (".csv", ".tsv"):
        raise UserError(f"{out}: keeps its numbers as numbers. Drop --decimal-comma.")
    if out.suffix.lower() == ".xlsx":
        from cartella.tables.spreadsheet import check_fit

        check_fit(out, notes.table, added)


def check_place(out: Path, notes: Notes) -> None:
    check_target(out, [*TABLE_SUFFIXES, JSON_LINES], [notes.path])
    check_target(record_path(out), [".json"], [notes.path])
    if not (out.exists() and record_path(out).exists()):
        refuse_other_table(out, ["status", "flags"])
    elif read_json(record_path(out), Provenance).output.sha256 != file_hash(out):
        raise UserError(
            f"{out}: was changed after cartella wrote it, and those changes would be lost. "
            "Name another file, or delete that one."
        )
