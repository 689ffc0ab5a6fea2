"""What Windows alone refuses: to replace a file that is open, and some names for a file."""

import re
import sys
import time
from pathlib import Path

from cartella.errors import UserError

ON_WINDOWS = sys.platform == "win32"
SHARING_VIOLATION = 32
# A virus scanner or a sync client holds a new file for a moment. An editor holds it for good.
PAUSES = (0.05, 0.15, 0.3, 0.5)
# With a colon, Windows would write into a hidden stream of another file, and report no error.
BAD_NAME = re.compile(r'[<>:"|?*\x00-\x1f]|^(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|$)', re.I)


def is_held_open(path: Path) -> bool:
    """Whether a program keeps the file from being replaced. Excel leaves no lock for a CSV."""
    if not (ON_WINDOWS and path.is_file()):
        return False
    for pause in PAUSES:
        if not _is_held_now(path):
            return False
        time.sleep(pause)
    return _is_held_now(path)


def _is_held_now(path: Path) -> bool:
    try:
        path.rename(path)  # changes nothing, and needs just what replacing does
    except OSError as error:
        return getattr(error, "winerror", None) == SHARING_VIOLATION
    return False


def replace_patiently(draft: Path, path: Path) -> None:
    """Replace the file, waiting a moment for a program that is only passing over either one."""
    for pause in PAUSES if ON_WINDOWS else ():
        try:
            draft.replace(path)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    draft.replace(path)


def check_name(path: Path) -> None:
    if ON_WINDOWS and BAD_NAME.search(path.name):
        raise UserError(
            f'{path}: Windows allows none of < > : " | ? * in a name, nor a name such as CON, AUX '
            "or NUL. Choose another."
        )
