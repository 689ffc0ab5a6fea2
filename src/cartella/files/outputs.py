"""The rule for every output: replace a file only if cartella wrote it, and nobody changed it."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Self

import filelock

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.privacy import OWNER_ONLY, keep_out_of_git, make_private_folder
from cartella.files.text import (
    OPEN_ELSEWHERE,
    drafting,
    explain_write_errors,
    file_error,
    write_plainly,
)
from cartella.files.windows import is_held_open, replace_patiently
from cartella.files.wording import listed

# Beside the outputs: their locks, and a receipt for each, which is an empty file named by a hash.
RECEIPTS = ".cartella-outputs"
SET_ASIDE = "set-aside-"
EDITOR_LOCKS = {"Excel": "~${}", "LibreOffice": ".~lock.{}#"}


class OutputInUseError(UserError):
    """The file is somebody's work, or is open in an editor."""


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise file_error(path, "read", error) from None


def refuse_if_open(path: Path) -> None:
    for editor, pattern in EDITOR_LOCKS.items():
        if (lock := path.with_name(pattern.format(path.name))).exists():
            raise OutputInUseError(
                f"{path}: is open in {editor}. Close it; or if it is not, delete the "
                f"file that {editor} left, {lock.name}."
            )
    if is_held_open(path):
        raise OutputInUseError(f"{path}: {OPEN_ELSEWHERE}")


@dataclass
class Output:
    """A file that a command writes. Use it in a `with` around the work that it comes from.

    Entering refuses a file that is in use, and keeps a second run away. If the file is taken during
    the work, the result goes under another name, and the block ends with an error that says so.
    """

    path: Path
    command: str | None
    """Whose receipts count. None if the command keeps its own, and shows them by `recognises`."""
    recognises: Callable[[str], bool] | None = None
    """Whether the file with this SHA-256 is one that the command wrote."""
    private: bool = True
    """Whether it holds patient text."""
    set_aside: bool = False
    """Move somebody's file out of the way, rather than refuse."""
    fix: str = "Name another file, or rename or delete that one."
    _run_lock: ExitStack | None = field(default=None, init=False)
    _diversion_message: str = field(default="", init=False)

    def __enter__(self) -> Self:
        self.check()
        self._run_lock = ExitStack()
        self._run_lock.enter_context(lock_output(self.path))
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._run_lock:
            self._run_lock.close()
        if self._diversion_message and failure:
            print(self._diversion_message, file=sys.stderr)
        elif self._diversion_message:
            raise UserError(self._diversion_message)

    def check(self, new_hash: str = "", old_hash: str = "") -> None:
        """Refuse a file that is open in an editor, or that holds somebody's work."""
        refuse_if_open(self.path)
        if not self.set_aside and self.holds_other_data(new_hash, old_hash):
            raise OutputInUseError(
                f"{self.path}: holds other data, or was changed after cartella wrote it, and that "
                f"would be lost. {self.fix}"
            )

    def holds_other_data(self, new_hash: str = "", old_hash: str = "") -> bool:
        """Whether replacing the file with one of `new_hash` would lose somebody's work.

        Give the file's `old_hash` where it is known, to save reading the file again.
        """
        if not self.path.is_file():
            return self.path.exists()
        old_hash = old_hash or file_hash(self.path)
        if old_hash == new_hash or not self.path.stat().st_size:
            return False
        has_receipt = self._receipt(old_hash).exists()
        return not (has_receipt or (self.recognises and self.recognises(old_hash)))

    def write(self, fill: Callable[[Path], object]) -> Path:
        """Have `fill` write a draft, which replaces the file in one step. Return where it went."""
        with self.draft() as draft:
            fill(draft)
            try:
                self.replace_with(draft)
            except OutputInUseError as error:
                if self._run_lock is None:
                    raise
                other = Output(free_name(self.path), self.command, private=self.private)
                other.replace_with(draft)
                self._diversion_message = f"{error} This run's output is in {other.path} instead."
                return other.path
        return self.path

    def write_text(self, pieces: str | Iterable[str]) -> Path:
        return self.write(lambda draft: write_plainly(draft, pieces))

    def draft(self) -> AbstractContextManager[Path]:
        return drafting(self.path, OWNER_ONLY if self.private else 0o666)

    def replace_with(self, draft: Path) -> None:
        new_hash = file_hash(draft)
        if self.private:
            keep_out_of_git(self.path)
        with self._replacing(new_hash):
            # First, so that a kill between the two leaves a file that has its receipt.
            if self.command:
                self._receipt(new_hash).touch()
            replace_patiently(draft, self.path)

    def delete(self) -> None:
        if self.path.exists():
            with self._replacing():
                self.path.unlink(missing_ok=True)

    @contextmanager
    def _replacing(self, new_hash: str = "") -> Iterator[None]:
        """Check that the file may go, and keep other runs from writing until the block ends."""
        with (
            explain_write_errors(self.path),
            filelock.FileLock(_receipts_folder(self.path) / "write.lock"),
        ):
            refuse_if_open(self.path)  # before it is read, which its editor may not allow
            old_hash = file_hash(self.path) if self.path.is_file() else ""
            self.check(new_hash, old_hash)
            if self.set_aside and self.holds_other_data(new_hash, old_hash):
                _set_aside([self.path])
            try:
                yield
            except PermissionError:
                refuse_if_open(self.path)
                raise
            if old_hash and old_hash != new_hash:
                self._receipt(old_hash).unlink(missing_ok=True)

    def _receipt(self, sha256: str) -> Path:
        return self.path.parent / RECEIPTS / fingerprint(self.command, self.path.name, sha256)


@contextmanager
def lock_output(path: Path) -> Iterator[None]:
    """Keep a second run away. The system frees the lock when its process dies."""
    with explain_write_errors(path):
        # The disks of Windows and macOS ignore case.
        lock_file = _receipts_folder(path) / f"{fingerprint(path.name.lower())}.lock"
        lock = filelock.FileLock(lock_file, blocking=False)
        try:
            held = lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"{path}: another run is using this output. Wait for it, or stop it."
            ) from None
    with held:
        yield


def write_report_files(texts: Mapping[Path, str], outdated: Iterable[Path] = ()) -> None:
    """Write a report's files, which hold no patient text, and delete the `outdated` ones.

    Their names are fixed, so a file that somebody edited is set aside rather than refused.
    """
    paths = [*texts, *outdated]
    outputs = {path: Output(path, "report", private=False, set_aside=True) for path in paths}
    for output in outputs.values():
        output.check()
    hashes = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in texts.items()}
    if edited := [path for path in outputs if outputs[path].holds_other_data(hashes.get(path, ""))]:
        _set_aside(edited)
    for path, output in outputs.items():
        if path in texts:
            output.write_text(texts[path])
        else:
            output.delete()


def free_name(path: Path) -> Path:
    """The first of `values-2.xlsx`, `values-3.xlsx`... that is in no other name, in any case."""
    taken, suffix = [other.name.lower() for other in path.parent.iterdir()], path.suffix.lower()

    def is_free(stem: str) -> bool:
        # The file of one of its lists would be `values-2.farmaci.csv`.
        lists = (name for name in taken if name.startswith(f"{stem.lower()}."))
        in_a_name = any(stem.lower() + suffix in name for name in taken)
        return not (in_a_name or any(name.endswith(suffix) for name in lists))

    stems = (f"{path.stem}-{number}" for number in count(2))
    return path.with_name(next(filter(is_free, stems)) + path.suffix)


def _receipts_folder(path: Path) -> Path:
    folder = path.parent / RECEIPTS
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # In a folder that a team shares, whoever may write an output may write its receipt.
        shutil.copymode(path.parent, folder)
        write_plainly(folder / ".gitignore", "*\n")
    return folder


def _set_aside(paths: list[Path]) -> None:
    folder = paths[0].with_name(f"{SET_ASIDE}{datetime.now().astimezone():%Y-%m-%d}")
    make_private_folder(folder)
    for path in paths:
        with explain_write_errors(path):
            target = folder / path.name
            path.rename(free_name(target) if target.exists() else target)
    moved = listed(list(map(str, paths)), most=1)
    notice = f"Moved {moved} to {folder}: edited, or not known to be cartella's own."
    print(notice, file=sys.stderr)
