"""The keys of a note's sheet. Books are stored with them, so none may be renamed."""

import json
from collections.abc import Mapping

from cartella.desk.book import DONE, Cells
from cartella.study.codebook import Codebook
from cartella.study.tasks import Task

CORRECTED, SPANS, COMMENT, SKIPPED = "corrected", "spans", "comment", "skipped"
FIELD = "field:"
# Before a task: the system whose suggestions were on the screen.
SUGGESTED = "suggested:"
# Before a key: the value that it had, which was typed over by a page that had not seen it.
DISPLACED = "displaced:"

Label = Mapping[str, str]
"""What one person says of one task: each key that was on their form, in its tidy form."""


def task_keys(task: Task, codebook: Codebook) -> list[str]:
    """Those that are typed. A joined field follows from its parts."""
    if task is not Task.EXTRACTION:
        return [task.key]
    return [FIELD + name for name, field in codebook.fields.items() if not field.parts]


def task_of(key: str) -> Task | None:
    if key.startswith(FIELD):
        return Task.EXTRACTION
    return {CORRECTED: Task.CORRECTION, SPANS: Task.NER}.get(key)


def value_of(cells: Cells, key: str) -> str:
    return cells[key].value if key in cells else ""


def confirmed(cells: Cells, task: Task) -> Label | None:
    label: Label | None = json.loads(value_of(cells, DONE + task) or "null")
    return label
