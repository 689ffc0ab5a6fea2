"""The options of `cartella learn`."""

from dataclasses import dataclass
from pathlib import Path

from cartella.labelling.sample.enrolment import ReadingOptions
from cartella.study.tasks import Task
from cartella.systems.learned.options import DEFAULT_BASE, DEFAULT_EPOCHS, LearningKind


@dataclass(frozen=True)
class TeacherOptions:
    """Who labels which export, and at most how many of its notes."""

    export: Path
    reading: ReadingOptions
    model: str
    prompt: str | None
    host: str | None
    most: int


@dataclass(frozen=True)
class LoraOptions:
    base: str = DEFAULT_BASE
    epochs: int = DEFAULT_EPOCHS
    device: str = "auto"


@dataclass(frozen=True)
class LearningOptions:
    task: Task
    domain: str
    name: str
    kind: LearningKind = "quick"
    seed: int = 0
    augment: bool = True
    replace: bool = False
    jobs: int | None = None
    teacher: TeacherOptions | None = None
    lora: LoraOptions = LoraOptions()
