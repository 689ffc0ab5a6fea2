"""The defaults of options, and options as a user types them. `--help` can afford to import it."""

import re
import shlex
import sys
from typing import Literal

DEFAULT_DOMAIN = "obstetrics"
DEFAULT_SAMPLING = "default"
Split = Literal["dev", "test"]
DEFAULTS = {"domain": DEFAULT_DOMAIN, "sampling": DEFAULT_SAMPLING}


def shell_word(value: object) -> str:
    """Quote a word of a command that a message shows, so that it can be pasted into a shell."""
    word = str(value)
    if sys.platform != "win32":
        return shlex.quote(word)
    # PowerShell takes either quotation mark, but cmd only this one.
    return word if re.fullmatch(r"[\w.:/\\=+-]+", word) else '"' + word.replace('"', '""') + '"'


def format_options(**options: object) -> str:
    """Write options for a command in a message, each after a space. Defaults are left out."""
    return "".join(
        f" --{name.replace('_', '-')} {shell_word(value)}"
        for name, value in options.items()
        if value and value != DEFAULTS.get(name)
    )
