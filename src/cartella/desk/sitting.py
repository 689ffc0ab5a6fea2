"""One person's work on one note: what they see, save and confirm."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from cartella.desk.book import DONE, Cells, Change
from cartella.desk.desk import Desk
from cartella.desk.entries import Entry
from cartella.desk.keys import (
    COMMENT,
    DISPLACED,
    FIELD,
    SKIPPED,
    task_keys,
    task_of,
    value_of,
)
from cartella.study.tasks import Task

USABLE = ("empty", "value", "denied", "unreadable")


class NotHereError(Exception):
    """The page asks about a note or a key that this desk does not have."""


@dataclass(frozen=True, repr=False)
class Sitting:
    desk: Desk
    who: str
    note: str

    def __post_init__(self) -> None:
        if self.note not in self.desk.queue():
            raise NotHereError

    @property
    def cells(self) -> Cells:
        return self.desk.book.cells(self.desk.sheet(self.who), self.note)

    def typed(self, task: Task) -> dict[str, str | None]:
        cells, defaults = self.cells, self.desk.defaults(self.note)
        keys = task_keys(task, self.desk.reader.codebook)
        return {key: cells[key].value if key in cells else defaults.get(key, "") for key in keys}

    def _entries(self, typed: Mapping[str, str | None]) -> dict[str, Entry]:
        text = self.desk.text(self.note)
        return {key: self.desk.reader.entry(key, one, text) for key, one in typed.items()}

    def open(self) -> dict[str, Any]:
        desk, note = self.desk, self.note
        desk.opened(self.who, note)
        options = desk.options(note, self.cells).items()
        return {
            "position": desk.queue()[note] + 1,
            "text": desk.text(note),
            "tasks": desk.offered(note),
            "options": {key: [one._asdict() for one in own] for key, own in options},
            "state": self.state(),
            **desk.about(note),
        }

    def state(self) -> dict[str, Any]:
        """All that can change while the note is open."""
        desk, cells, tasks = self.desk, self.cells, self.desk.offered(self.note)
        typed = {key: one for task in tasks for key, one in self.typed(task).items()}
        entries = self._entries(typed)
        if Task.EXTRACTION in tasks:
            joined = desk.reader.fields({key: one.value for key, one in entries.items()})
            entries = {FIELD + name: one for name, one in joined.items()} | entries
        return {
            "note": self.note,
            "version": max((one.number for one in cells.values()), default=0),
            "typed": typed | {COMMENT: value_of(cells, COMMENT)},
            "versions": {key: one.number for key, one in cells.items()},
            "entries": {key: asdict(one) for key, one in entries.items()},
            "displaced": self._displaced(),
            "needed": desk.needed(self.note, cells),
            "done": [task for task in tasks if value_of(cells, DONE + task)],
            "status": desk.status(self.note, cells),
        }

    def _displaced(self) -> dict[str, str]:
        cells = self.cells
        return {
            key: one.value
            for marked, one in cells.items()
            if (key := marked.removeprefix(DISPLACED)) != marked
            if one.value and one.value != value_of(cells, key)
        }

    def save(self, key: str, value: str, seen: int, origin: str, page: str) -> None:
        """`seen` is the key's last change that the page showed. Sending it twice is harmless."""
        task, before = task_of(key), self.cells.get(key)
        if key != COMMENT and task is None:
            raise NotHereError
        if before and before.value == value and not origin:
            return
        if before and before.number != seen and before.page != page and before.value:
            self.desk.put(self.who, self.note, DISPLACED + key, before.value)
        if task:
            # Or a weight that was cut off after its first digit would be gold.
            self.reopen(task)
        self.desk.put(self.who, self.note, key, value, origin, page)

    def confirm(self, task: Task, shown: Mapping[str, str | None]) -> None:
        """Only values that can be read, and that the person had on their screen."""
        if task not in self.desk.needed(self.note, self.cells):
            return
        entries = self._entries(typed := self.typed(task))
        if shown != typed or any(one.state not in USABLE for one in entries.values()):
            return
        label = json.dumps({key: one.value for key, one in entries.items()}, ensure_ascii=False)
        for key in self._displaced().keys() & {*typed, COMMENT}:
            self._set(DISPLACED + key, "")
        self._set(SKIPPED, "")
        self._set(DONE + task, label)

    def reopen(self, task: Task) -> None:
        self._set(DONE + task, "")

    def skip(self) -> None:
        if self.desk.may_skip and self.desk.status(self.note, self.cells) != "done":
            self._set(SKIPPED, "yes")

    def _set(self, key: str, value: str) -> None:
        if value_of(self.cells, key) != value:
            self.desk.put(self.who, self.note, key, value)

    def history(self) -> list[Change]:
        """The newest first, without the steps by which a value was typed."""
        changes = self.desk.book.history(self.desk.sheet(self.who), self.note)
        shown = [one for one in changes if not one.key.startswith(DISPLACED)]
        steps = {
            one.number
            for one, after in pairwise(shown)
            if (one.key, one.page, one.origin) == (after.key, after.page, "") and one.page
            if after.value.startswith(one.value)
        }
        return [one for one in reversed(shown) if one.number not in steps]
