"""A name that a note may be giving."""

import re
from dataclasses import dataclass

from cartella.study.cues import Trust
from cartella.systems.lexer.candidate import Span

WORD = re.compile(r"[^\W\d_][^\W_]*")


@dataclass(frozen=True, slots=True)
class FoundName:
    span: Span
    trust: Trust = "sure"
    item: Span | None = None
    """The item that it opens, in a list under a label."""
