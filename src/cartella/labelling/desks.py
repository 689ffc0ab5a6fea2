"""The two desks of `annotate`: each annotator's own labels, and settling where they differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from cartella.desk.book import DONE, SHARED, Book, Cells
from cartella.desk.desk import Desk, Option, positions
from cartella.desk.entries import Reader, as_in_a_box
from cartella.desk.hints import Hints
from cartella.desk.keys import COMMENT, CORRECTED, SPANS, SUGGESTED, task_of, value_of
from cartella.labelling.panel import Panel
from cartella.labelling.roll import Enrolled, enrol
from cartella.labelling.suggestions import Suggestions
from cartella.study.tasks import Task


class Labelling(Desk):
    def __init__(
        self,
        book: Book,
        reader: Reader,
        hints: Hints,
        notes: Sequence[Enrolled],
        tasks: Sequence[Task],
        suggestions: Suggestions | None,
    ) -> None:
        """With no `tasks`, both are needed, and spans once any is marked."""
        super().__init__(book, reader)
        self.notes = {one.key: one for one in notes}
        self._queue, self._hints, self._suggestions = positions([*self.notes]), hints, suggestions
        self._offered = [task for task in Task if task in tasks or not tasks]
        self._needed = [task for task in self._offered if task is not Task.NER or tasks]

    def queue(self) -> Mapping[str, int]:
        return self._queue

    def sheet(self, who: str) -> str:
        return who

    def text(self, note: str) -> str:
        return self.notes[note].text

    def offered(self, note: str) -> Sequence[Task]:
        return self._offered

    def needed(self, note: str, cells: Cells) -> Sequence[Task]:
        return self._needed if value_of(cells, SPANS) in ("", "[]") else self._offered

    def defaults(self, note: str) -> Mapping[str, str]:
        return {CORRECTED: as_in_a_box(self.text(note))}

    def about(self, note: str) -> dict[str, Any]:
        one = self.notes[note]
        blind = bool(self._suggestions) and one.split == "test"
        return {"id": one.id, "hints": self._hints(one.text), "blind": blind}

    def options(self, note: str, cells: Cells) -> Mapping[str, list[Option]]:
        """None for a test note, and none for a task that is done without having had any."""
        if not self._suggestions or self.notes[note].split != "dev":
            return {}
        return {
            key: [Option(self._suggestions.system, value)]
            for task in self._offered
            if SUGGESTED + task in cells or not value_of(cells, DONE + task)
            for key, value in self._suggestions.values(task, self.text(note)).items()
        }

    def opened(self, who: str, note: str) -> None:
        if self._suggestions:
            # From now on it is no test note. Another process may just have made it one.
            self.notes[note] = enrol(self.book, self.notes[note])
        cells = self.book.cells(who, note)
        for key, [option] in self.options(note, cells).items():
            if (mark := f"{SUGGESTED}{task_of(key)}") not in self.book.cells(who, note):
                self.put(who, note, mark, option.origin)

    def put(
        self, who: str, note: str, key: str, value: str, origin: str = "", page: str = ""
    ) -> None:
        enrol(self.book, self.notes[note])
        if key.startswith(DONE) and value and value_of(self.book.cells(SHARED, note), key):
            own = [
                one.value for one in self.book.history(who, note) if one.key == key and one.value
            ]
            if own[-1:] != [value]:
                # What was settled was a difference between other labels.
                self.book.add(who, SHARED, note, key, "")
        super().put(who, note, key, value, origin, page)


class Settling(Desk):
    def __init__(self, labelling: Labelling) -> None:
        super().__init__(labelling.book, labelling.reader)
        self._labelling, self._queue, self._as_of = labelling, dict[str, int](), -1

    def _panel(self, note: str) -> Panel:
        return Panel.of(self.reader, self.book.sheets(copy=False), note)

    def queue(self) -> Mapping[str, int]:
        sheets, order = self.book.sheets(copy=False), self._labelling.queue()
        last = self.book.last_confirmation
        if last != self._as_of:
            begun = {note for who, own in sheets.items() for note in own if note in order}
            panels = ((note, Panel.of(self.reader, sheets, note)) for note in begun)
            disputed = [note for note, one in panels if any(map(one.differences, Task))]
            self._queue, self._as_of = positions(sorted(disputed, key=order.__getitem__)), last
        return self._queue

    def text(self, note: str) -> str:
        return self._labelling.text(note)

    def needed(self, note: str, cells: Cells) -> Sequence[Task]:
        return list(filter(self._panel(note).differences, Task))

    def defaults(self, note: str) -> Mapping[str, str | None]:
        panel, found = self._panel(note), dict[str, str | None]()
        for task in filter(panel.differences, Task):
            found |= panel.agreed(task) | dict.fromkeys(panel.differences(task))
        return found

    def options(self, note: str, cells: Cells) -> Mapping[str, list[Option]]:
        panel = self._panel(note)
        return {
            key: [Option(who, one[key]) for who, one in panel.labels(task).items() if key in one]
            for task in Task
            for key in panel.differences(task)
        }

    def about(self, note: str) -> dict[str, Any]:
        said = {who: value_of(one, COMMENT) for who, one in self._panel(note).annotators.items()}
        comments = [{"who": who, "comment": one} for who, one in said.items() if one]
        return self._labelling.about(note) | {"blind": False, "comments": comments}

    def opened(self, who: str, note: str) -> None:
        """Keep the labels as they were before anybody saw the other's: agreement is of those."""
        panel = self._panel(note)
        for task in filter(panel.differences, Task):
            self.book.settled_fact("blind", f"{note}:{task}", panel.unaided(task))
