"""Combine the annotators' confirmed labels, and write them as gold."""

import hashlib
import json
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache
from itertools import chain, count
from typing import Any

from cartella.corpus.edits.entries import UNREADABLE, EntryReader
from cartella.corpus.edits.log import (
    COMMENT,
    DONE,
    FIELD,
    SHARED,
    SUGGESTED,
    EditLog,
    Label,
    LatestChanges,
    confirmed_label,
    is_outdated,
    task_of,
    value_of,
)
from cartella.corpus.edits.tasks import TASK_FORMS
from cartella.files.outputs import Output
from cartella.files.records import json_line
from cartella.labelling.sample.enrolment import SampleNote, enrolled_notes, gold_path, key_of
from cartella.study.gold.notes import RECORD_KEY, Note
from cartella.study.tasks import Task

Row = dict[str, Any]


class NoteLabels:
    """What each annotator confirmed for one note, where they differ, and how that was settled."""

    def __init__(
        self, reader: EntryReader, by_owner: Mapping[str, Mapping[str, LatestChanges]], note: str
    ) -> None:
        self.reader = reader
        self.annotators = {who: notes[note] for who, notes in by_owner.items() if note in notes}
        self.settling = self.annotators.pop(SHARED, {})

    @property
    def comments(self) -> dict[str, str]:
        comments = {who: value_of(changes, COMMENT) for who, changes in self.annotators.items()}
        return {who: comment for who, comment in comments.items() if comment}

    def by_annotator(self, task: Task) -> dict[str, Label]:
        labels = {who: confirmed_label(changes, task) for who, changes in self.annotators.items()}
        confirmed = {who: label for who, label in labels.items() if label is not None}
        return dict(zip(confirmed, _comparable(self.reader, [*confirmed.values()]), strict=True))

    def differences(self, task: Task) -> tuple[str, ...]:
        """The keys on which the annotators disagree."""
        stored = (value_of(changes, DONE + task) for changes in self.annotators.values())
        distinct = frozenset(filter(None, stored))
        return _differences(self.reader, task, distinct) if len(distinct) > 1 else ()

    def agreed(self, task: Task) -> dict[str, str]:
        """The other keys' values, as the first who gave a detail put them, or else the first."""
        differing, values, detail = self.differences(task), dict[str, str](), self.reader.detail
        for label in self.by_annotator(task).values():
            for key, value in label.items():
                if key not in values or (detail(key, value) and not detail(key, values[key])):
                    values[key] = value
        return {key: value for key, value in values.items() if key not in differing}

    def settled(self, task: Task) -> Label:
        """The values that were settled, except where an annotator has changed theirs since."""
        return {
            key: value
            for key, value in (confirmed_label(self.settling, task) or {}).items()
            if not is_outdated(self.settling, key, self.settling[DONE + task].number)
        }

    def unsettled(self, task: Task) -> list[str]:
        differing = self.differences(task)
        settled = self.settled(task) if differing else {}
        return [key for key in differing if key not in settled]

    def combined(self, task: Task) -> Label:
        """The label for the gold. A difference that nobody settled is left unscored."""
        unscored = dict.fromkeys(self.differences(task), UNREADABLE)
        return {**self.agreed(task), **unscored, **self.settled(task)}


def _comparable(reader: EntryReader, labels: Sequence[Label]) -> Sequence[Label]:
    """The labels, without a value for an earlier codebook that somebody has labelled afresh."""
    if len(labels) < 2:
        return labels
    fresh = list(map(reader.up_to_date, labels))
    redone = {key for label in fresh for key in label}
    return [
        {key: value for key, value in label.items() if key in own or key not in redone}
        for label, own in zip(labels, fresh, strict=True)
    ]


@lru_cache(maxsize=50_000)
def _differences(reader: EntryReader, task: Task, stored: frozenset[str]) -> tuple[str, ...]:
    labels = _comparable(reader, list(map(json.loads, stored)))
    return tuple(
        key
        for key in TASK_FORMS[task].keys(reader.codebook)
        if not reader.agree(key, [label[key] for label in labels if key in label])
    )


def free_id(wanted: str, taken: Set[str]) -> str:
    names = chain([wanted], (f"{wanted}#{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def gold_rows(edit_log: EditLog, reader: EntryReader, others: list[Note]) -> list[Row]:
    """The log's gold. It is read together with `others`, so it repeats no id or text of theirs."""
    with edit_log.transaction():
        by_owner, notes = edit_log.by_owner(), enrolled_notes(edit_log)
        blind, accepted = edit_log.facts("blind"), edit_log.accepted_keys()
    ids, texts, rows = {note.id for note in others}, {key_of(note.text) for note in others}, []
    for key, note in notes.items():
        # Unlabelled notes take their ids too, so that labelling one note renames no other.
        ids.add(note_id := free_id(note.id, ids))
        labels = NoteLabels(reader, by_owner, key)
        combined = {task: labels.combined(task) for task in Task if labels.by_annotator(task)}
        # A note that was skipped is a row with no label, if somebody said why.
        if (combined or labels.comments) and key not in texts:
            row = {"id": note_id, "text": note.text, **_gold_keys(reader, note, combined)}
            row |= {"split": note.split, **({"group": note.group} if note.group else {})}
            rows.append(row | {RECORD_KEY: _record(labels, key, note, blind, accepted)})
    return rows if any("by" in row[RECORD_KEY] for row in rows) else []


def _gold_keys(reader: EntryReader, note: SampleNote, labels: Mapping[Task, Label]) -> Row:
    row: Row = {}
    for task, label in labels.items():
        form = TASK_FORMS[task]
        row |= form.to_gold(form.read(reader, reader.up_to_date(label), note.text), note.text)
    return row


def _record(
    labels: NoteLabels,
    key: str,
    note: SampleNote,
    blind: Mapping[str, Mapping[str, Label]],
    accepted: Mapping[tuple[str, str], Set[str]],
) -> Row:
    """How a row came to be: who labelled it, with what help, and what each said independently."""
    people = labels.annotators
    by = {task: list(confirmed) for task in Task if (confirmed := labels.by_annotator(task))}
    independent: dict[str, dict[Task, Label]] = {who: {} for who in people}
    for task, names in by.items():
        first_labels = blind.get(f"{key}:{task}", {})
        # Whoever has withdrawn their label since is not among the names.
        if len(unaided := first_labels.keys() & names) > 1:
            for who in unaided:
                independent[who][task] = first_labels[who]
    taken = {name for who in people for name in accepted.get((who, key), ()) if task_of(name) in by}
    record = {
        "batch": note.batch,
        "chosen": note.chosen,
        "by": by,
        "settled_by": {
            task: labels.settling[DONE + task].who for task in Task if labels.settled(task)
        },
        "unsettled": [task for task in Task if labels.unsettled(task)],
        "suggested": {
            task: system
            for task, names in by.items()
            for who in names
            if (system := value_of(people[who], SUGGESTED + task))
        },
        "accepted": sorted(name.removeprefix(FIELD) for name in taken),
        "comments": labels.comments,
        "independent": {
            who: _gold_keys(labels.reader, note, first)
            for who, first in independent.items()
            if first
        },
    }
    return {name: value for name, value in record.items() if value}


def gold_output(edit_log: EditLog) -> Output:
    """The gold file. The log keeps the hashes of what it wrote, so the two can move together."""

    def was_written(sha256: str) -> bool:
        with edit_log.transaction():
            return edit_log.fact("written", sha256) is not None

    fix = "Rename it to keep it as gold of its own, or delete it to have it written again."
    return Output(gold_path(edit_log), None, recognises=was_written, fix=fix)


def write_gold(edit_log: EditLog, rows: list[Row]) -> None:
    output, text = gold_output(edit_log), "".join(map(json_line, rows))
    with edit_log.transaction():
        # The hash goes first, so that a kill between the two leaves a file that is known as ours.
        edit_log.put_fact("written", hashlib.sha256(text.encode()).hexdigest(), {})
    if rows:
        output.write_text(text)
    else:
        output.delete()
