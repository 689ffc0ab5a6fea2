"""Write a file that holds patient text, without losing one that is there."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cartella.errors import UserError
from cartella.tables.ignoring import keep_out_of_git
from cartella.tables.text import replacing
from cartella.tables.writing import OWNER_ONLY, check_target


def check_output(out: Path, suffixes: Sequence[str], *inputs: Path, replace: bool) -> None:
    check_target(out, suffixes, inputs)
    if out.exists() and not replace:
        raise UserError(f"{out}: exists, and would be lost. Name another file, or pass --replace.")


def write_private(out: Path, pieces: Iterable[str]) -> None:
    keep_out_of_git(out)
    with replacing(out, OWNER_ONLY) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(pieces)
