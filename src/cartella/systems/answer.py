"""What a system says about one note."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from cartella.backends.chat import Reply, Status
from cartella.hashing import fingerprint


@dataclass(frozen=True, repr=False)
class Answer:
    """A failed answer has no value, and `status` names why. No repr: it holds patient text."""

    status: str = Status.OK
    corrected: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    reply: Reply | None = None

    @property
    def failed(self) -> bool:
        return self.status != Status.OK


System = Callable[[str], Answer]


def answers_hash(answers: Sequence[Answer]) -> str:
    return fingerprint([(one.status, one.corrected, dict(one.fields)) for one in answers])
