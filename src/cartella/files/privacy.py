"""Keep files that hold patient text out of git, and away from other users."""

import os
import re
import subprocess
import sys
from pathlib import Path

from cartella.errors import UserError
from cartella.files.text import explain_write_errors, write_plainly

OWNER_ONLY = 0o600
# A `.gitignore` with this line is a study's.
STUDY_RULE = b".cartella/"
# Set inside a git hook, these would make git answer for another repository.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def make_private_folder(folder: Path) -> None:
    """Make a folder for patient text: owner-only, and ignored by whichever git holds it."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
        if not (folder / ".gitignore").exists():
            write_plainly(folder / ".gitignore", "*\n")
    except OSError as error:
        raise UserError(
            f"{folder}: holds patient text, and cannot be made private ({error.strerror}). "
            "It must be a folder that you own."
        ) from None


def make_durable_folder(folder: Path) -> None:
    """Make a private folder for what cannot be made again, which `git clean` leaves alone.

    `git clean -xdf` deletes ignored files, but not a repository inside another. So the folder
    becomes an empty repository, made without git, which may be installed only later.
    """
    make_private_folder(folder)
    repository, rules = folder / ".git", folder.with_name(".gitignore")
    with explain_write_errors(folder):
        # The outer repository no longer reads the folder's own `.gitignore`.
        if not rules.exists():
            write_plainly(rules, f"/{folder.name}/\n/.gitignore\n")
        if repository.is_file():  # the user's own submodule or work tree
            return
        for part in ("objects", "refs"):
            (repository / part).mkdir(parents=True, exist_ok=True)
        if not (repository / "HEAD").exists():
            write_plainly(repository / "HEAD", "ref: refs/heads/main\n")


def keep_out_of_git(path: Path, *, and_journals: bool = False) -> None:
    """Make git ignore a file that is about to be written, and say so on standard error.

    In a repository the rule goes into `info/exclude`, which is never committed: the work tree
    stays clean, and the file's name stays on this machine. A study that is no repository yet gets
    it in its `.gitignore`, ready for `git init`. Nothing else is touched.
    """
    # Only the folder is resolved: writing replaces a link of that name, and does not follow it.
    place = path.parent.resolve() / path.name
    try:
        top = _git(place, "rev-parse", "--show-toplevel")
        if _is_ignored(place) if top else _ignores_all(place.parent):
            return
        root = Path(top) if top else next(filter(_is_study, place.parents), None)
        if root is None:
            return
        exclude = top and _git(root, "rev-parse", "--git-path", "info/exclude")
        rules = root / (exclude or ".gitignore")
        rule = _rule_for(place.relative_to(root))
        added = _add_rule(rules, rule + b"*" if and_journals else rule)
    except OSError as error:
        problem = f"git could not be told to ignore it ({error.strerror})"
        print(f"{path}: {problem}. Do not commit it.", file=sys.stderr)
        return
    if top and not _is_ignored(place):
        problem = "holds patient text, but git tracks it, or a .gitignore lets it in"
        fix = "Remove it with `git rm --cached`, or delete that rule"
        print(f"{path}: {problem}. {fix}.", file=sys.stderr)
    elif added:
        print(f"Added {path} to {rules}, so that git ignores it.", file=sys.stderr)


def _git(place: Path, *words: str) -> str:
    """What git answers in the nearest folder. Nothing outside a work tree, or with no git."""
    folder = next(parent for parent in (place, *place.parents) if parent.is_dir())
    env = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
    try:
        done = subprocess.run(["git", *words], cwd=folder, env=env, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout).removesuffix("\n")


def _is_ignored(place: Path) -> bool:
    """Whether git ignores the file. It never ignores one that it tracks."""
    return bool(_git(place, "check-ignore", str(place)))


def _ignores_all(folder: Path) -> bool:
    rules = folder / ".gitignore"
    return rules.is_file() and rules.read_bytes().split() == [b"*"]


def _is_study(folder: Path) -> bool:
    rules = folder / ".gitignore"
    return os.access(rules, os.W_OK) and STUDY_RULE in rules.read_bytes().splitlines()


def _rule_for(name: Path) -> bytes:
    """The rule for that file alone. No rule can spell a line break, so a wildcard stands for it."""
    literal = re.sub(rb"[\\*?\[]| \Z", rb"\\\g<0>", os.fsencode(name.as_posix()))
    return b"/" + re.sub(rb"[\r\n]", b"?", literal)


def _add_rule(rules: Path, rule: bytes) -> bool:
    before = rules.read_bytes() if rules.exists() else b""
    if rule in before.splitlines():
        return False
    rules.parent.mkdir(exist_ok=True)
    with rules.open("ab") as file:
        if before and not before.endswith(b"\n"):
            file.write(b"\n")
        file.write(rule + b"\n")
    return True
