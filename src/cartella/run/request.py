"""What a user asks the benchmark to run. Light enough to import while collecting."""

from dataclasses import dataclass

from cartella.study.gold import Split
from cartella.study.roster import Model
from cartella.study.tasks import Task


@dataclass(frozen=True)
class RunOptions:
    domain: str
    split: Split
    limit: int | None
    repeats: int
    sampling: str
    host: str | None
    pull: bool
    cosine: bool
    encoders: list[str]


@dataclass(frozen=True)
class Cell:
    """One case of the grid."""

    task: Task
    model: Model
    prompt: str
