"""What the options of `learn` accept. It imports nothing, so `--help` stays instant."""

from typing import Literal, get_args

LearningKind = Literal["quick"]
KINDS: tuple[LearningKind, ...] = get_args(LearningKind)
DEFAULT_TEACHER_NOTES, MOST_TEACHER_NOTES = 1000, 20_000
