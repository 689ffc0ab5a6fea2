"""Read and write whole text files."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from charset_normalizer import from_bytes

from cartella.errors import UserError
from cartella.files.windows import check_name, is_held_open, replace_patiently

MAX_FILE_MB = 1000
DRAFT_FOLDER = ".cartella-draft-"
DEFAULT_ENCODING = "cp1252"
LINE = re.compile(r".*\n|.+")
OPEN_ELSEWHERE = "is open in another program, such as Excel. Close it, and run this again."


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text with `\\n` line ends. `encoding` is for a file that is not Unicode."""
    check_name(path)  # a device such as CON would be read for ever
    try:
        with path.open("rb") as file:
            # A pipe has no size, and is read up to the limit.
            size, limit = path.stat().st_size, MAX_FILE_MB * 2**20
            data = b"" if size > limit else file.read(-1 if path.is_file() else limit + 1)
    except OSError as error:
        raise file_error(path, "read", error) from None
    if max(size, len(data)) > limit:
        raise UserError(f"{path}: is over the limit of {MAX_FILE_MB} MB. Split it.")
    encoding = encoding or DEFAULT_ENCODING
    # These settings take the first that fits. Left to judge which looks most like prose, the
    # library reads short, noisy Italian in UTF-8 as Windows-1252.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", encoding],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise UserError(
            f"{path}: is not a text file in UTF-8 or {encoding}. Save it as UTF-8; for a table or "
            "notes, you can instead name the encoding, as in --encoding cp850 or mac-roman."
        )
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    if (at := text.find("\0")) >= 0:
        row = text.count("\n", 0, at) + 1
        raise UserError(
            f"{path}: is not a text file, as row {row} has a NUL character. Save it as UTF-8 text."
        )
    return text


def lines_of(text: str) -> Iterator[str]:
    """Split at line feeds alone. `splitlines` also breaks at characters that a note may hold."""
    return (line[0] for line in LINE.finditer(text))


@contextmanager
def replacing(path: Path, mode: int) -> Iterator[Path]:
    """Give a draft that replaces the file in one step, so a killed run never leaves half of it."""
    if path.parent.name.startswith(DRAFT_FOLDER):
        yield path  # it is a draft already
        return
    with drafting(path, mode) as draft:
        yield draft
        replace_patiently(draft, path)


@contextmanager
def drafting(path: Path, mode: int) -> Iterator[Path]:
    """Give an empty file of the same name, in a folder that lasts for the block."""
    # On Windows a file keeps the permissions of the folder in which it was made.
    with draft_folder(path, 0o777 if mode & 0o077 else 0o700) as folder:
        draft = folder / path.name
        draft.touch(mode)
        yield draft


@contextmanager
def draft_folder(path: Path, mode: int = 0o700) -> Iterator[Path]:
    """Give a folder beside `path`, by default a private one, which lasts for the block."""
    check_name(path)
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _delete_stale_drafts(path.parent)
        with scratch_folder(path.parent, mode) as folder:
            yield folder


@contextmanager
def scratch_folder(parent: Path, mode: int = 0o700) -> Iterator[Path]:
    """Give a new folder inside `parent`, which lasts for the block.

    Use it in place of `tempfile`, which on Windows takes a refusal for a name that is taken, and
    tries other names for hours.
    """
    folder = parent / f"{DRAFT_FOLDER}{os.getpid()}-{secrets.token_hex(4)}"
    folder.mkdir(mode)
    try:
        # A kill leaves the folder behind, with whatever the draft holds.
        write_plainly(folder / ".gitignore", "*\n")
        yield folder
    finally:
        # What a program still holds open is deleted as stale by a later run.
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turn an OSError in the block into the message that `path` cannot be written."""
    try:
        yield
    except OSError as error:
        raise file_error(path, "written", error) from None


def file_error(path: Path, verb: str, error: OSError) -> UserError:
    """The message that a file cannot be `read` or `written`."""
    if isinstance(error, PermissionError) and is_held_open(path):
        return UserError(f"{path}: {OPEN_ELSEWHERE}")
    return UserError(f"{path}: cannot be {verb} ({error.strerror}).")


def _delete_stale_drafts(folder: Path) -> None:
    """Delete the drafts that killed runs left, since they may hold patient text."""
    for stale in folder.glob(f"{DRAFT_FOLDER}[0-9]*-*"):
        owner = stale.name.removeprefix(DRAFT_FOLDER).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(stale, ignore_errors=True)


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    with replacing(path, mode) as draft:
        write_plainly(draft, text)


def write_plainly(path: Path, pieces: str | Iterable[str]) -> None:
    """Write in place, and the same bytes on every system: files are known by their hashes."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines([pieces] if isinstance(pieces, str) else pieces)
