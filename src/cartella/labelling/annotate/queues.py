"""The two queues of `annotate`: notes to label alone, and notes on which annotators differ."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cartella.corpus.edits.entries import EntryReader
from cartella.corpus.edits.log import (
    CORRECTED,
    DONE,
    OUTDATED,
    SHARED,
    SUGGESTED,
    EditLog,
    Label,
    LatestChanges,
    value_of,
)
from cartella.corpus.edits.tasks import TASK_FORMS, with_browser_line_ends
from cartella.corpus.notes import Notes
from cartella.errors import UserError
from cartella.files.markup import plain_text
from cartella.files.terminal import status_line
from cartella.labelling.annotate.gold import NoteLabels
from cartella.labelling.queues.hints import GlossaryHints
from cartella.labelling.queues.queue import OfferedValue, WorkQueue, numbered
from cartella.labelling.sample.enrolment import SampleNote, enrol, key_of
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.roster import RULES
from cartella.study.tasks import Task
from cartella.systems.answer import Answer

# A model answers before the page opens, so that no annotator waits for it.
MOST_NOTES = 2000
# What a box holds when it has no value and no span.
BLANK = ("", "[]")


@dataclass(frozen=True, repr=False)
class Suggestions:
    """One system's answers: for each task that it does, a function from a note's text."""

    system: str
    domain: Domain
    answer: dict[Task, Callable[[str], Answer]]

    def values(self, task: Task, text: str) -> dict[str, str]:
        if task not in self.answer:
            return {}
        typed = TASK_FORMS[task].as_typed(self.answer[task](text), self.domain.codebook)
        return {key: value for key, value in typed.items() if value not in BLANK}


def load_suggestions(
    study: Study, domain: Domain, tag: str, host: str | None, tasks: Sequence[Task], dev: list[str]
) -> Suggestions:
    # Imported here, so that `annotate` starts without the engine unless it is to suggest.
    from cartella.corpus import applying
    from cartella.systems.lexer.lexer import Lexer
    from cartella.systems.rules import Rules

    if tag == RULES.tag:
        lexer = Lexer(domain)
        lexer.read("")  # the first reading loads its word lists
        return Suggestions(tag, domain, {task: Rules(task, lexer).read for task in tasks})
    if len(dev) > MOST_NOTES:
        raise UserError(
            f"--suggest would put {len(dev):,} notes to {tag}, over the limit of {MOST_NOTES:,}. "
            "Run `cartella sample` first, or use --suggest rules."
        )
    model, answer = study.roster.named([tag])[0], dict[Task, Callable[[str], Answer]]()
    # Where it can do none of the tasks, `applying` says so.
    for task in [task for task in tasks if model.prompts(task, ["any"])] or tasks:
        call = applying(task, domain=domain.folder.name, model=tag, host=host)
        with call as system, status_line() as show:
            answer[task] = system.answers(dev, show).__getitem__
    return Suggestions(tag, domain, answer)


class LabelQueue(WorkQueue):
    """The notes that each annotator labels alone, without seeing anybody else's labels.

    With no `tasks`, all are shown, and an optional one is needed only once it is begun.
    """

    def __init__(
        self,
        edit_log: EditLog,
        domain: Domain,
        table: Notes,
        notes: Sequence[SampleNote],
        tasks: Sequence[Task],
        suggestions: Suggestions | None,
    ) -> None:
        super().__init__(edit_log, EntryReader(domain), table)
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        keys = {text: key_of(text) for text in table.distinct}
        for position, text in enumerate(table.texts):
            if text in keys:
                self._rows[keys[text]].append(position)
        with edit_log.transaction():
            self._batches = edit_log.facts("batch")
        self._notes = {note.key: note for note in notes}
        self._positions, self._hints = numbered(self._notes), GlossaryHints(domain)
        self._tasks, self._suggestions = tasks, suggestions

    def positions(self) -> Mapping[str, int]:
        return self._positions

    def owner(self, who: str) -> str:
        return who

    def text(self, note: str) -> str:
        return self._notes[note].text

    def row_positions(self, note: str) -> Sequence[int]:
        return self._rows[note]

    def shown_tasks(self, note: str) -> Sequence[Task]:
        return [task for task in Task if task in self._tasks or not self._tasks]

    def needed_tasks(self, note: str, changes: LatestChanges) -> Sequence[Task]:
        def is_begun(task: Task) -> bool:
            typed = value_of(changes, task.kind.key) not in BLANK
            return typed or bool(value_of(changes, DONE + task))

        shown = self.shown_tasks(note)
        return [task for task in shown if self._tasks or not task.kind.optional or is_begun(task)]

    def defaults(self, note: str) -> Mapping[str, str]:
        return {CORRECTED: with_browser_line_ends(plain_text(self.text(note)).text)}

    def context(self, note: str) -> dict[str, Any]:
        return {
            "purpose": "label",
            "hints": self._hints.for_note(plain_text(self.text(note)).text),
            "blind": bool(self._suggestions) and self._notes[note].split == "test",
        }

    def offers(self, note: str, changes: LatestChanges) -> Mapping[str, list[OfferedValue]]:
        """A system's suggestions for a dev note, once the log says that they were shown."""
        if not self._suggestions or self._notes[note].split != "dev":
            return {}
        return {
            key: [OfferedValue(self._suggestions.system, value)]
            for task in self.shown_tasks(note)
            if SUGGESTED + task in changes
            for key, value in self._suggestions.values(task, self.text(note)).items()
        }

    def record_opening(self, who: str, note: str) -> None:
        if not self._suggestions:
            return
        self._enrol(note)  # or a later sample could make it a test note
        if self._notes[note].split == "dev":
            changes = self.edit_log.latest(who, note)
            for task in self._suggestions.answer:
                if not (SUGGESTED + task in changes or value_of(changes, DONE + task)):
                    self.put(who, note, SUGGESTED + task, self._suggestions.system)

    def _enrol(self, note: str) -> None:
        if not self.edit_log.fact("note", note) and self.edit_log.facts("batch") != self._batches:
            raise UserError(
                "the sample changed after `cartella annotate` started, so this note's split may "
                "no longer hold. Start it again."
            )
        self._notes[note] = enrol(self.edit_log, self._notes[note])

    def put(
        self, who: str, note: str, key: str, value: str, origin: str = "", page: str = ""
    ) -> None:
        self._enrol(note)
        confirmed = Task(key.removeprefix(DONE)) if key.startswith(DONE) and value else None
        if confirmed and self.edit_log.latest(SHARED, note):
            self._void_settlement(who, note, confirmed, json.loads(value))
        super().put(who, note, key, value, origin, page)
        if confirmed:
            self._keep_independent_labels(note, confirmed)

    def labels(self, note: str) -> NoteLabels:
        return NoteLabels(self.reader, self.edit_log.by_owner(copy=False), note)

    def _void_settlement(self, who: str, note: str, task: Task, label: Label) -> None:
        """Reopen each key whose value is new, since it was settled by a choice among others."""
        previous = self.edit_log.last_label(who, note, task)
        earlier = [previous] if previous else list(self.labels(note).by_annotator(task).values())
        earlier = list(map(self.reader.up_to_date, earlier))
        for key, value in label.items():
            if not any(self.reader.agree(key, [old[key], value]) for old in earlier if key in old):
                self.edit_log.add(who, SHARED, note, OUTDATED + key, "")

    def _keep_independent_labels(self, note: str, task: Task) -> None:
        """Store the unaided labels as soon as there are two, for measuring agreement.

        From then on the page gives away that they differ, so later edits are not independent.
        """
        labels, name = self.labels(note), f"{note}:{task}"
        if len(confirmed := labels.by_annotator(task)) > 1:
            unaided = {
                who: label
                for who, label in confirmed.items()
                if SUGGESTED + task not in labels.annotators[who]
                if self.edit_log.fact("saw", f"{note}:{who}") is None
            }
            earlier = self.edit_log.fact("blind", name) or {}
            self.edit_log.put_fact("blind", name, unaided | earlier)


class DisputeQueue(WorkQueue):
    """The notes on which annotators differ. Anybody may settle them."""

    def __init__(self, source: LabelQueue) -> None:
        super().__init__(source.edit_log, source.reader, source.table)
        self._source, self._positions, self._as_of = source, dict[str, int](), -1

    def positions(self) -> Mapping[str, int]:
        if self._as_of != self.edit_log.last_confirmation:
            by_owner, order = self.edit_log.by_owner(copy=False), self._source.positions()
            begun = Counter(note for notes in by_owner.values() for note in notes if note in order)
            disputed = [note for note in begun if begun[note] > 1 and self.shown_tasks(note)]
            self._states.clear()  # here they also depend on the annotators' labels
            self._positions = numbered(sorted(disputed, key=order.__getitem__))
            self._as_of = self.edit_log.last_confirmation
        return self._positions

    def text(self, note: str) -> str:
        return self._source.text(note)

    def row_positions(self, note: str) -> Sequence[int]:
        return self._source.row_positions(note)

    def needed_tasks(self, note: str, changes: LatestChanges) -> Sequence[Task]:
        return list(filter(self._source.labels(note).differences, Task))

    def is_done(self, note: str, changes: LatestChanges, task: Task) -> bool:
        """A field that the codebook gained is for the annotators, and reopens no dispute."""
        if self.is_edited(note, changes, task) or self._source.labels(note).unsettled(task):
            return False
        return bool(value_of(changes, DONE + task))

    def defaults(self, note: str) -> Mapping[str, str | None]:
        labels, values = self._source.labels(note), dict[str, str | None]()
        for task in filter(labels.differences, Task):
            values |= labels.agreed(task) | dict.fromkeys(labels.differences(task))
        return values

    def offers(self, note: str, changes: LatestChanges) -> Mapping[str, list[OfferedValue]]:
        labels = self._source.labels(note)
        return {
            key: [
                OfferedValue(who, label[key])
                for who, label in labels.by_annotator(task).items()
                if key in label
            ]
            for task in Task
            for key in labels.differences(task)
        }

    def context(self, note: str) -> dict[str, Any]:
        comments = list(self._source.labels(note).comments.items())
        settling = {"purpose": "settle", "blind": False, "comments": comments}
        return self._source.context(note) | settling

    def record_opening(self, who: str, note: str) -> None:
        """Log that this person saw the others' labels, so that theirs is no longer independent."""
        self.edit_log.setdefault_fact("saw", f"{note}:{who}", {})
