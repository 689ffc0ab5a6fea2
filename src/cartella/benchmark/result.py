"""The stored result of one case. It holds figures and provenance, and no patient text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

from cartella.benchmark.timing import Timing
from cartella.files.hashing import fingerprint
from cartella.models.chat import TRANSIENT_ERRORS, InstalledModel, Reply, ReplyQuirk
from cartella.scoring.grader import Grades
from cartella.study.options import Split
from cartella.study.roster import (
    RULES,
    ModelOptions,
    own_system_in,
    tagger_in,
    takes_prompts,
    trained_in,
)
from cartella.study.tasks import Task


@dataclass(frozen=True)
class EvaluationScope:
    """Which notes are asked, and how. Only results of one scope are ranked together."""

    domain: str
    task: Task
    split: Split
    limit: int | None
    sampling: str
    repeats: int
    unseen_by: tuple[str, ...] = ()
    """The trained systems whose own notes are left out, for every system."""

    def key_of(self, model: str, prompt: str) -> str:
        *asked, unseen_by = vars(self).values()
        return fingerprint([*asked, *unseen_by], model, prompt)


def replies_hash(replies: Iterable[Reply]) -> str:
    """A hash of unwrapped replies. Their times are in it, to tell one that was generated again."""
    return fingerprint(
        [
            (reply.status, reply.content, reply.seconds, reply.hardware, *_marks(reply))
            for reply in replies
        ]
    )


def _marks(reply: Reply) -> list[str]:
    """Most replies have none, and the hashes in users' stores depend on that."""
    marks: list[str] = [*reply.quirks]
    if reply.lacks_time:
        marks.append("untimed")
    if reply.changed_in_batch is not None:
        marks.append("compared")
    return marks


@dataclass(frozen=True)
class ModelSetup:
    """The model behind a result, and how it was called."""

    tag: str
    family: str
    size_class: str
    installed: InstalledModel
    options: dict[str, Any]
    thinking: bool | str
    load_seconds: float | None

    @property
    def heeded(self) -> dict[str, Any]:
        return self.installed.heeded(self.options)

    @property
    def ignored(self) -> list[str]:
        """The options that were set, and would have changed the replies of another server."""
        usual, ignored = ModelOptions().model_dump(), self.installed.ignored_options
        return [name for name in ignored if self.options.get(name) != usual[name]]


class Result(BaseModel):
    """The grades and timing of one case, with the hashes of all that they depend on."""

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    scope: EvaluationScope
    model: str
    prompt: str = ""
    setup: ModelSetup | None = None
    """None for a baseline."""
    # When the study no longer gives these hashes, the result is scored again or left out.
    scoring_hash: str
    requests_hash: str = ""
    prompt_hash: str = ""
    fingerprint: str = ""
    replies_hash: str = ""
    answers_hash: str
    finished: AwareDatetime
    grades: Grades
    timing: Timing
    encoders: dict[str, str]
    problems: list[str]
    quirks: dict[ReplyQuirk, int] = {}
    """How many replies had each."""

    @property
    def key(self) -> str:
        return self.scope.key_of(self.model, self.prompt)

    @property
    def name(self) -> str:
        return f"{self.model}/{self.prompt}" if self.prompt else self.model

    @property
    def by_rules(self) -> bool:
        return self.model == RULES.id

    @property
    def tagger(self) -> str:
        return tagger_in(self.setup.tag) if self.setup else ""

    @property
    def trained(self) -> str:
        return trained_in(self.setup.tag) if self.setup else ""

    @property
    def own_system(self) -> str:
        return own_system_in(self.setup.tag) if self.setup else ""

    @property
    def prompted(self) -> bool:
        return bool(self.setup and takes_prompts(self.setup.tag))

    @property
    def answers(self) -> int:
        return len(self.timing.seconds)

    @property
    def unanswered(self) -> int:
        """Notes lost to the server rather than to the model. The next run asks them again."""
        return sum(n for status, n in self.grades.failures.items() if status in TRANSIENT_ERRORS)

    def __repr__(self) -> str:
        return f"Result({self.scope.task}, {self.model}, {self.prompt})"
