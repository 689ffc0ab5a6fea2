"""The gold file that all of a domain's reviews share: one row for a note, whatever its tasks."""

import json
from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartella.corpus.edits.log import SPANS
from cartella.corpus.matching import standard_form
from cartella.files.text import read_text
from cartella.labelling.annotate.gold import Row, free_id
from cartella.labelling.sample.enrolment import SampleNote, key_of
from cartella.study.codebook import Codebook
from cartella.study.gold.notes import RECORD_KEY, Note
from cartella.study.tasks import Task

# The keys of a row's record. Each holds something for each task.
BY, SUGGESTED, REVIEWED = "by", "suggested", "reviewed"
# In a fixed order, so that the same decisions give the same file.
ROW_KEYS = (
    "id",
    "text",
    *(task.kind.key for task in Task),
    "unscored",
    "split",
    "group",
    RECORD_KEY,
)


@dataclass(frozen=True, repr=False)
class Confirmation:
    """One task of one note, as a reviewer confirmed it."""

    text: str
    labels: Row
    """The task's keys of a gold row."""
    by: str
    at: str
    system: str
    """Whose answer was in the form."""
    review: str


def note_identity(text: str) -> str:
    """What all exports of a note share."""
    return key_of(standard_form(text))


class ReviewedGold:
    """The rows of a file that is known to be as cartella wrote it, to change and write again."""

    def __init__(self, path: Path, codebook: Codebook) -> None:
        lines = read_text(path).split("\n") if path.exists() else []
        rows = map(json.loads, filter(None, lines))
        self._rows: dict[str, Row] = {note_identity(row["text"]): row for row in rows}
        self._codebook = codebook

    def _keys(self, task: Task) -> list[str]:
        return [task.kind.key, "unscored"] if task.kind.fields(self._codebook) else [task.kind.key]

    def labels(self, task: Task) -> dict[str, list[Any]]:
        rows = {key: row for key, row in self._rows.items() if task.kind.key in row}
        return {key: list(map(row.get, self._keys(task))) for key, row in rows.items()}

    def notes(self) -> dict[str, Note]:
        rows = self._rows.items()
        return {key: Note(row["id"], row["text"], group=row.get("group", "")) for key, row in rows}

    def withdraw(self, task: Task, review: str, standing: Set[str]) -> None:
        """Take out what this review gave, unless its note is among those still confirmed."""
        for key, row in self._rows.items():
            if row[RECORD_KEY][REVIEWED].get(task, {}).get("log") == review and key not in standing:
                self._clear(row, task)

    def _clear(self, row: Row, task: Task) -> None:
        for name in self._keys(task):
            row.pop(name, None)
        for by_task in row[RECORD_KEY].values():
            by_task.pop(task, None)

    def add(self, task: Task, confirmation: Confirmation, note: SampleNote) -> str:
        """Put the labels into their note's row. It returns why it cannot, or ""."""
        text, labels = confirmation.text, confirmation.labels
        fresh = {"id": note.id, "text": text, RECORD_KEY: {BY: {}, SUGGESTED: {}, REVIEWED: {}}}
        row = self._rows.setdefault(note_identity(text), fresh)
        record = row[RECORD_KEY]
        earlier = record[REVIEWED].get(task)
        if earlier and earlier["log"] != confirmation.review and earlier["at"] >= confirmation.at:
            return "that another review decided later"
        # Spans count the characters, and a correction keeps the case and the lines.
        exact = task.kind.key == SPANS
        if row["text"] != text and (exact or standard_form(row["text"]) != standard_form(text)):
            return "like another but for case or spacing"
        self._clear(row, task)
        fields = task.kind.fields(self._codebook).keys()
        if not labels or (fields and fields <= {*labels["unscored"]}):
            return "in which nothing could be read"
        row |= labels | ({"group": note.group} if note.group else {})
        record[BY][task], record[SUGGESTED][task] = [confirmation.by], confirmation.system
        record[REVIEWED][task] = {"log": confirmation.review, "at": confirmation.at}
        return ""

    def drop(self, reasons: Mapping[str, str]) -> list[str]:
        """Take out the notes of these keys. It returns the reason for each that had labels."""
        return [why for key, why in reasons.items() if self._rows.pop(key)[RECORD_KEY][REVIEWED]]

    def rows(self, other_ids: Set[str]) -> list[Row]:
        """The rows to write. One that was there keeps its id, if no other gold has taken that."""
        taken, rows = set(other_ids), []
        for row in self._rows.values():
            if row[RECORD_KEY][REVIEWED]:
                taken.add(note_id := free_id(row["id"], taken))
                record = {name: dict(sorted(by.items())) for name, by in row[RECORD_KEY].items()}
                whole = row | {"id": note_id, "split": "dev", RECORD_KEY: record}
                rows.append({key: whole[key] for key in ROW_KEYS if key in whole})
        return rows
