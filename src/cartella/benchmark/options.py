"""What a user asks the benchmark to run. Light enough to import while collecting."""

from dataclasses import dataclass, field

from cartella.study.options import Split
from cartella.study.roster import Model
from cartella.study.tasks import Task


@dataclass(frozen=True)
class RunOptions:
    domain: str
    split: Split
    sampling: str
    host: str | None
    limit: int | None = None
    repeats: int = 1
    pull: bool = False
    cosine: bool = False
    encoders: list[str] = field(default_factory=list)
    cluster: str | None = None
    jobs: int | None = None
    """How many requests a server may get at once. By default, one for each of its slots."""
    models_named: bool = True
    """Whether `--model` chose the models. Only then may a tagger take notes out of the run."""


@dataclass(frozen=True)
class GridCase:
    task: Task
    model: Model
    prompt: str
