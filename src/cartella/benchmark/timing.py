"""A case's latency and throughput, from the times of its replies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean

from cartella.models.chat import Reply
from cartella.scoring.statistics.bootstrap import Estimate, Ratio, estimate_mean
from cartella.systems.answer import Answer

SAMPLE_SIZE = 8
# Where more notes than this were slowed by other work, so were some that did not show it.
MOST_BUSY_SHARE = 0.2


def timed_sample(order: Iterable[int], asks_model: Sequence[bool]) -> list[int]:
    """The positions of the notes that are always timed alone: the first that ask the model."""
    return list(islice((at for at in order if asks_model[at]), SAMPLE_SIZE))


def only_sample_counts(answers: Sequence[Answer]) -> bool:
    """Whether the other notes' times are missing, or cannot be trusted."""
    asking = [answer.replies for answer in answers if answer.replies]
    slowed = sum(any(reply.busy for reply in replies) for replies in asking)
    batched = any(reply.batched for replies in asking for reply in replies)
    return batched or slowed > MOST_BUSY_SHARE * len(asking)


def time_ratios(seconds: Sequence[float | None]) -> list[Ratio]:
    """Count each note's time. A lost request has none, or it would make a model look quick."""
    return [(0.0, 0.0) if time is None else (time, 1.0) for time in seconds]


@dataclass(frozen=True)
class Batching:
    """What came of sending several requests at once."""

    slots: int
    seconds_per_note: float | None
    """The wall time that a note adds to a run. None if other work may have slowed the run."""
    compared: int
    """How many replies were generated both alone and in a batch."""
    changed: int

    @property
    def notes_per_minute(self) -> float | None:
        return 60 / self.seconds_per_note if self.seconds_per_note else None


@dataclass(frozen=True)
class Timing:
    """How long each note took on its own, and on what."""

    seconds: list[float | None]
    """None for a note that was not timed alone on a quiet machine."""
    per_note: Estimate
    cached: int
    """The answers whose replies all came from the store."""
    hardware: list[str]
    """Each distinct hardware behind the times. Empty where no model was asked."""
    sample: list[int] = field(default_factory=list)
    """The positions of the notes that stand for all that ask the model. Empty if all were timed."""
    weight: float = 1
    """How many notes each of the sample stands for."""
    busy: bool = False
    """Whether it has no time at all, because the machine was busy."""
    unfinished: bool = False
    """Whether a note of the sample is still to be timed again."""
    batching: Batching | None = None

    @property
    def counts(self) -> list[Ratio]:
        return _weighted(self.seconds, self.sample, self.weight)

    @property
    def measured(self) -> list[float]:
        """The times that were taken: those of the sample, if there is one."""
        times = [self.seconds[at] for at in self.sample] or self.seconds
        return [time for time in times if time is not None]

    @property
    def wall_per_note(self) -> float | None:
        """The time that each note adds to a run, with all the server's slots in use."""
        return (self.batching and self.batching.seconds_per_note) or self.per_note.value

    @property
    def total(self) -> float:
        """The wall time of the whole case, as far as it is known."""
        if self.sample:
            return (self.wall_per_note or 0) * len(self.seconds)
        return sum(self.measured)

    @classmethod
    def of(
        cls, answers: Sequence[Answer], clusters: Sequence[int], order: Iterable[int]
    ) -> "Timing":
        """`order` is the one in which `timed_sample` takes the notes."""
        asks_model = [bool(answer.replies) for answer in answers]
        sample = timed_sample(order, asks_model) if only_sample_counts(answers) else []
        of_sample = [reply for at in sample for reply in answers[at].replies]
        busy = any(reply.busy for reply in of_sample)
        seconds = [
            None if any(reply.lacks_time for reply in answer.replies) else answer.seconds
            for answer in answers
        ]
        if sample:
            sample = [] if busy else [at for at in sample if seconds[at] is not None]
            kept = {*sample, *(at for at, asks in enumerate(asks_model) if sample and not asks)}
            seconds = [time if at in kept else None for at, time in enumerate(seconds)]
        weight = sum(asks_model) / len(sample) if sample else 1
        hardware = {
            reply.hardware
            for answer in answers
            for reply in answer.replies
            if reply.seconds is not None
        }
        return cls(
            seconds=seconds,
            per_note=estimate_mean(_weighted(seconds, sample, weight), clusters),
            cached=sum({reply.cached for reply in answer.replies} == {True} for answer in answers),
            hardware=sorted(hardware),
            sample=sample,
            weight=weight,
            busy=busy,
            unfinished=any(reply.lacks_time for reply in of_sample),
            batching=_batching(answers, of_sample),
        )


def _weighted(seconds: Sequence[float | None], sample: Sequence[int], weight: float) -> list[Ratio]:
    counts = time_ratios(seconds)
    for at in sample:
        counts[at] = counts[at][0] * weight, weight
    return counts


def _batching(answers: Sequence[Answer], of_sample: Sequence[Reply]) -> Batching | None:
    replies = [reply for answer in answers for reply in answer.replies]
    if not (slots := max((reply.concurrency for reply in replies if reply.batched), default=0)):
        return None
    asking = [answer for answer in answers if answer.replies]
    shares = [
        sum(reply.batch_seconds or 0 for reply in answer.replies)
        for answer in asking
        if all(reply.batch_seconds is not None for reply in answer.replies)
    ]
    # A batch leaves no pause in which to see other work, so the sample speaks for it.
    seconds = None
    if shares and not any(reply.busy or reply.timed_again for reply in of_sample):
        without_model = sum(answer.seconds or 0 for answer in answers if not answer.replies)
        seconds = (fmean(shares) * len(asking) + without_model) / len(answers)
    compared = [reply.changed_in_batch for reply in replies if reply.changed_in_batch is not None]
    return Batching(slots, seconds, len(compared), sum(compared))
