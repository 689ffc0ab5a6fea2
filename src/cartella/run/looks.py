"""Count how often the `test` notes were scored. Each look makes the next one less of a test."""

from collections.abc import Sequence

from cartella.hashing import fingerprint
from cartella.store import Store
from cartella.study.gold import Note
from cartella.study.tasks import Task


def _marks(notes: Sequence[Note]) -> list[str]:
    """By text, so that fixing a label keeps the count, and fresh notes start it again."""
    return [fingerprint(note.text)[:12] for note in notes if note.split == "test"]


def record_look(store: Store, domain: str, task: Task, subject: str, notes: Sequence[Note]) -> None:
    """`subject` names what was scored. Scoring the same thing again shows nothing new."""
    if marks := _marks(notes):
        store.add_look(domain, task, subject, marks)


def count_looks(store: Store, domain: str, task: Task, gold: Sequence[Note]) -> int:
    marks = set(_marks(gold))
    return sum(seen is None or not marks.isdisjoint(seen) for seen in store.looks(domain, task))
