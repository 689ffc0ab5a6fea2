"""The error that a user's mistake raises, and the wording that such errors share."""

import difflib
import logging
import traceback
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import TypeVar

Choice = TypeVar("Choice", bound=str)
RESUME = "The replies so far are stored: run again to resume."
NO_INTERNET = "With no internet, carry it here as docs/install.md describes."
# For a fault that a run survives. Python prints it, and under pytest it joins the summary.
NOTICES = logging.getLogger("cartella.notices")


class UserError(Exception):
    """A mistake in the call or its input: what is wrong, where, and the fix.

    The message goes to terminals and CI logs, so it never quotes a note, an id or a value.
    """


class VersionError(UserError):
    """A file of a format that this release does not know, and so must not write over."""


class NoServerError(UserError):
    """No model server runs, none was named, and none can be started."""


def without_values(error: BaseException, to_see_it: str) -> str:
    """Describe an unexpected error by its type and its traceback.

    Its message, arguments and locals are left out, since any of them may hold a note.
    """
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "_pytest" not in frame.filename and "pluggy" not in frame.filename
    ]
    heading = f"{type(error).__name__} (its message may hold patient text: see it with {to_see_it})"
    return f"{heading}\n{''.join(traceback.format_list(frames))}"


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that a name does not exist, with the likeliest fix and the valid names."""
    by_case = {choice.casefold(): str(choice) for choice in valid}
    close = difflib.get_close_matches(name.casefold().strip(), by_case, n=1)
    hint = f" Did you mean {by_case[close[0]]!r}?" if close else ""
    return f"unknown {kind} {name!r}.{hint} Valid: {', '.join(by_case.values()) or 'none'}."


def one_of(kind: str, valid: Iterable[Choice]) -> Callable[[str], Choice]:
    """Make a parser for a parameter with fixed names, which suggests a fix for a wrong one."""
    by_name = {str(choice): choice for choice in valid}

    def parse(name: str) -> Choice:
        if str(name) not in by_name:
            raise UserError(unknown(kind, str(name), by_name))
        return by_name[str(name)]

    return parse


def require_extra(extra: str, *modules: str, user: str = "this command") -> None:
    """Stop if a module of an optional extra is missing. None is imported, as that takes seconds."""
    for module in modules:
        if find_spec(module) is None:
            raise UserError(f"{user} needs {module.replace('_', '-')}. {how_to_add(extra)}")


def how_to_add(extra: str) -> str:
    """The command that installs an extra's packages, which needs no clone or wheel at hand."""
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    wanted = [
        f'"{needed.name}{needed.specifier}"'
        for needed in map(Requirement, requires("cartella") or ())
        if needed.marker and needed.marker.evaluate({"extra": extra})
    ]
    return f"Add the `{extra}` extra (docs/install.md) with: pip install {' '.join(wanted)}"
