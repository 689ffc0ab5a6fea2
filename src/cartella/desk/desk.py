"""A desk: one queue of notes, and what its form starts from and offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from cartella.desk.book import DONE, SHARED, Book, Cells
from cartella.desk.entries import Reader
from cartella.desk.keys import SKIPPED, SUGGESTED, amended, value_of
from cartella.study.tasks import Task

Status = Literal["new", "started", "skipped", "done"]


class Option(NamedTuple):
    """A value that one key takes into the form."""

    origin: str
    value: str


class Desk(ABC):
    """Notes are named by their keys. Every method is called inside `book.held`."""

    may_skip = True

    def __init__(self, book: Book, reader: Reader) -> None:
        self.book, self.reader = book, reader
        self._statuses: dict[tuple[str, str], tuple[Cells, Status]] = {}

    @abstractmethod
    def queue(self) -> Mapping[str, int]:
        """Each note's position, in order."""

    @abstractmethod
    def text(self, note: str) -> str: ...

    @abstractmethod
    def needed(self, note: str, cells: Cells) -> Sequence[Task]:
        """The tasks that must be confirmed for the note to be done."""

    @abstractmethod
    def defaults(self, note: str) -> Mapping[str, str | None]:
        """What a key holds until it is typed. None must be chosen; any other key is empty."""

    @abstractmethod
    def options(self, note: str, cells: Cells) -> Mapping[str, list[Option]]: ...

    @abstractmethod
    def about(self, note: str) -> dict[str, Any]:
        """What the page shows beside the text."""

    @abstractmethod
    def opened(self, who: str, note: str) -> None:
        """Record what showing the note changes."""

    def offered(self, note: str) -> Sequence[Task]:
        return self.needed(note, {})

    def sheet(self, who: str) -> str:
        return SHARED

    def put(
        self, who: str, note: str, key: str, value: str, origin: str = "", page: str = ""
    ) -> None:
        self.book.add(who, self.sheet(who), note, key, value, origin, page)

    def done(self, note: str, cells: Cells, task: Task) -> bool:
        return bool(value_of(cells, DONE + task)) and not amended(cells, task)

    def statuses(self, who: str) -> dict[str, Status]:
        """Of the queue's notes that were touched. The others are new.

        Every request needs them, so each is kept until the book replaces that note's cells.
        """
        queue, sheet, found = self.queue(), self.sheet(who), {}
        for note, cells in self.book.sheet(sheet).items():
            if note in queue:
                known = self._statuses.get((sheet, note))
                if known is None or known[0] is not cells:
                    known = self._statuses[sheet, note] = cells, self.status(note, cells)
                found[note] = known[1]
        return found

    def status(self, note: str, cells: Cells) -> Status:
        if all(key.startswith(SUGGESTED) for key in cells):
            return "new"
        if all(self.done(note, cells, task) for task in self.needed(note, cells)):
            return "done"
        return "skipped" if self.may_skip and value_of(cells, SKIPPED) else "started"


def positions(notes: Sequence[str]) -> dict[str, int]:
    return {note: at for at, note in enumerate(notes)}
