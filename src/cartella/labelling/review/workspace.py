"""`cartella review`: the queues of an output, and keeping the output up to date."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from cartella.corpus.apply_to_file import review_lines
from cartella.corpus.audit import AuditLog, needs_a_look
from cartella.corpus.decisions import back_up, review_log_path, reviewed_records
from cartella.corpus.edits.entries import FormEntry
from cartella.corpus.edits.log import (
    CORRECTED,
    FIELD,
    SHARED,
    EditLog,
    LatestChanges,
    confirmed_label,
    open_edit_log,
)
from cartella.corpus.edits.tasks import TASK_FORMS, with_browser_line_ends
from cartella.corpus.matching import keep_text, note_key, with_spans_moved
from cartella.corpus.output import line_of
from cartella.corpus.output_file import CorpusOutput, check_subject, reopen, table_and_record
from cartella.corpus.provenance import Provenance
from cartella.errors import UserError
from cartella.files.markup import plain_text
from cartella.files.outputs import file_hash
from cartella.files.privacy import keep_out_of_git
from cartella.files.tables.writing import check_target
from cartella.files.wording import counted
from cartella.labelling.queues.hints import GlossaryHints
from cartella.labelling.queues.queue import CellEvidence, OfferedValue, WorkQueue, numbered
from cartella.labelling.queues.workspace import Workspace
from cartella.study.folder import Study
from cartella.study.options import shell_word
from cartella.study.tasks import Task
from cartella.systems.answer import BETWEEN_VALUES, Answer, Flag, FlagKind

MOST_PLACES = 20
# The kind of fact that names the system whose answer a note's form first held.
ON_SCREEN = "system"
# The table holds one of two values; may hold a wrong one; lacks one; or may lack one.
CONFLICTING, MAYBE_WRONG, MISSING, MAYBE_MISSING = 4, 3, 2, 1
SEVERITY: dict[str, int] = {
    FlagKind.CONFLICT: CONFLICTING,
    FlagKind.DISPUTED: CONFLICTING,
    FlagKind.UNCERTAIN: MAYBE_WRONG,
    FlagKind.DAMAGED_TEXT: MAYBE_WRONG,
    FlagKind.NOT_IN_NOTE: MAYBE_MISSING,
    FlagKind.OFF_SUBJECT: MAYBE_MISSING,
    FlagKind.UNCLAIMED_NUMBER: MAYBE_MISSING,
}


def system_name(system: Mapping[str, Any]) -> str:
    """The name of the system that a provenance record describes."""
    return (
        f"{system['model']}/{system['prompt']}" if "prompt_hash" in system else str(system["model"])
    )


def _severity(flag: Flag) -> int:
    return SEVERITY.get(flag.kind, MISSING)


def worst_first(answers: Mapping[str, Answer], rows: Mapping[str, int]) -> list[str]:
    """The notes to review: failures, then by the worst flag, by all flags, and by their rows."""

    def badness(text: str) -> tuple[bool, int, int, int]:
        weights = list(map(_severity, answers[text].flags))
        return answers[text].failed, max(weights, default=0), sum(weights), rows[text]

    flagged = [text for text, answer in answers.items() if needs_a_look(answer)]
    return sorted(flagged, key=badness, reverse=True)


class ReviewQueue(WorkQueue):
    """Some notes of an output, on which all reviewers work together.

    `answers` has the system's answer to each text, and `rows` the positions of its rows.
    """

    def __init__(
        self,
        edit_log: EditLog,
        output: CorpusOutput,
        texts: Sequence[str],
        *,
        answers: Mapping[str, Answer],
        rows: Mapping[str, Sequence[int]],
        may_skip: bool = False,
        required: bool = True,
    ) -> None:
        super().__init__(edit_log, output.reader, output.notes)
        self._texts = {note_key(text): text for text in texts}
        self._positions, self._hints = numbered(self._texts), GlossaryHints(output.domain)
        self._task, self._answers, self._rows = output.task, answers, rows
        self.may_skip, self.required = may_skip, required
        self._system = system_name(output.origin["system"])

    def positions(self) -> Mapping[str, int]:
        return self._positions

    def text(self, note: str) -> str:
        return self._texts[note]

    def row_positions(self, note: str) -> Sequence[int]:
        return self._rows[self.text(note)]

    def _system_values(self, note: str) -> dict[str, str]:
        return TASK_FORMS[self._task].as_typed(self._answers[self.text(note)], self.reader.codebook)

    def put(
        self, who: str, note: str, key: str, value: str, origin: str = "", page: str = ""
    ) -> None:
        keep_text(self.edit_log, self.text(note))
        self.edit_log.setdefault_fact(ON_SCREEN, note, self._system)
        super().put(who, note, key, value, origin, page)

    def needed_tasks(self, note: str, changes: LatestChanges) -> Sequence[Task]:
        return [self._task]

    def defaults(self, note: str) -> Mapping[str, str]:
        """What was last decided, whatever the system has said since; or else the system's."""
        typed = self._system_values(note)
        if typed.get(CORRECTED) == "":
            typed[CORRECTED] = with_browser_line_ends(plain_text(self.text(note)).text)
        return typed | (self.edit_log.last_label(SHARED, note, self._task) or {})

    def offers(self, note: str, changes: LatestChanges) -> Mapping[str, list[OfferedValue]]:
        """The values that the flags name, but for those made up; and the system's, once edited."""
        offers: defaultdict[str, dict[str, OfferedValue]] = defaultdict(dict)
        fields = self._task.kind.fields(self.reader.codebook)
        for flag in self._answers[self.text(note)].flags:
            field = fields.get(flag.field)
            if field and not field.parts and flag.kind != FlagKind.NOT_IN_NOTE:
                for value in flag.value.split(BETWEEN_VALUES):
                    if tidy := self.reader.field(flag.field, value).value:
                        offers[FIELD + flag.field].setdefault(tidy, OfferedValue(flag.kind, tidy))
        decided = confirmed_label(changes, self._task) or {}
        outdated = decided.keys() - self.reader.up_to_date(decided).keys()
        for key, value in self._system_values(note).items():
            if value and (key in changes or key in outdated):
                offers[key].setdefault(value, OfferedValue("system", value))
        return {key: list(by_value.values()) for key, by_value in offers.items()}

    def context(self, note: str) -> dict[str, Any]:
        """The flags, and what to highlight, counted in the plain text that the page shows."""
        answer, plain = self._answers[self.text(note)], plain_text(self.text(note))
        flags = sorted(answer.flags, key=_severity, reverse=True)
        return {
            "purpose": "label" if answer.failed else "check",
            "hints": self._hints.for_note(plain.text),
            "failure": answer.status if answer.failed else "",
            "flags": [
                {"kind": flag.kind, "key": flag.field and FIELD + flag.field, "value": flag.value}
                for flag in flags
            ],
            "evidence": [
                self._mark(plain.to_plain(value.span), value.field, value.text)
                for value in answer.values
                if value.span
            ],
            "doubts": [
                self._mark(span, flag.field, value)
                for flag in flags
                for value in filter(None, flag.value.split(BETWEEN_VALUES))
                for span in _places(value, plain.text)
            ],
        }

    def cell_evidence(self, note: str, name: str, entry: FormEntry) -> list[CellEvidence]:
        """The evidence that the table would get, so a cell that was changed has none."""
        answer, plain = self._answers[self.text(note)], plain_text(self.text(note))
        return [
            CellEvidence(*plain.to_plain(cell.span), row, cell.field)
            for row, cells in enumerate(reviewed_records(self.reader, name, entry, answer))
            for cell in cells
            if cell.span
        ]

    def _mark(self, span: tuple[int, int], name: str, value: str) -> tuple[int, int, str, str]:
        """A highlight: its start and end, and the key and tidy value that it stands for."""
        if name not in self.reader.codebook.fields:
            return *span, "", ""
        return *span, FIELD + name, self.reader.field(name, value).value

    def record_opening(self, who: str, note: str) -> None:
        """A reviewer is meant to see the system's answer, so there is nothing to log."""


def _places(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the note spells the value, with either decimal mark or none."""
    body = "[.,]?".join(map(re.escape, re.split("[.,]", value)))
    edge = r"\d" if value[-1].isdigit() else r"[^\W\d_]"
    matches = re.finditer(rf"(?<!{edge}){body}(?!{edge})", text, re.IGNORECASE)
    return (match.span() for match in islice(matches, MOST_PLACES) if match[0])


class ReviewWorkspace(Workspace):
    """The queues `flagged`, `audit` and `all`, whose decisions are written into the output."""

    def __init__(
        self,
        study: Study,
        edit_log: EditLog,
        output: CorpusOutput,
        record: Provenance,
        reload: Callable[[], tuple[CorpusOutput, Provenance]],
    ) -> None:
        reviewed = output.reviewed(edit_log)
        output.keep_audit(edit_log, reviewed)
        rows = defaultdict(list)
        for position, text in enumerate(output.notes.texts):
            if text in reviewed.shown:
                rows[reviewed.shown[text]].append(position)
        answers = {
            note: with_spans_moved(output.answers[text], text, note)
            for note, text in reviewed.leading.items()
        }
        flagged = worst_first(answers, {note: len(rows[note]) for note in rows})
        queue_of = partial(ReviewQueue, edit_log, output, answers=answers, rows=rows)
        queues = {
            "flagged": queue_of(flagged, may_skip=True),
            "audit": queue_of(reviewed.draw.notes),
            "all": queue_of(list(rows), required=False),
        }
        super().__init__(edit_log, output.domain, queues, output.out)
        self._output, self._record, self._reload = output, record, reload
        self._study, self._as_of = study, -1
        self._backup: Path | None = None

    def publish(self) -> None:
        as_of = self.edit_log.last_confirmation
        if as_of == self._as_of:
            return
        # With no confirmation there is no decision, and no need to go through the table for one.
        if self._record.review or (as_of and self._output.reviewed(self.edit_log).decisions):
            self._backup = back_up(self._study, self.edit_log)
            if self.out.exists() and file_hash(self.out) != self._record.output.sha256:
                self._adopt_rerun()
            self._record, _ = self._output.write(self._record.output.sha256)
        self._as_of = as_of

    def _adopt_rerun(self) -> None:
        """Go on with the output that `apply` wrote meanwhile, if its answers are the same."""
        output, record = self._reload()
        old, new = (
            [(text, line_of(table.task, table.answers[text])) for text in table.notes.texts]
            for table in (self._output, output)
        )
        if old != new:
            raise UserError(
                f"{self.out}: was written anew meanwhile. Start `cartella review` again: "
                "the decisions are kept."
            )
        self._output, self._record = output, record

    def findings(self) -> dict[str, Any]:
        return {"audit": asdict(self._output.reviewed(self.edit_log).audit)}

    def summary(self) -> list[str]:
        kept = f"The decisions are kept in {self.edit_log.path}, which holds patient text."
        if self._backup:
            kept += f" A copy of it is in {self._backup.parent}."
        reviewed = self._output.reviewed(self.edit_log)
        lines = [*review_lines(reviewed), *self.unconfirmed_lines()]
        if reviewed.decisions:
            command = f"cartella review {shell_word(self.out)} --to-gold"
            lines.append(f"To make dev gold of the decided rows: {command}")
        return [*lines, kept]


@contextmanager
def open_review(
    study: Study, out: Path, source: Path | None, size: int | None, say: Callable[[str], None]
) -> Iterator[Workspace]:
    reload = partial(reopen, study, out, source)
    output, record = reload()
    check_target(out, [out.suffix.lower()], [])
    for file in table_and_record(out, record.output.sha256):
        file.check()
    if not output.notes.distinct:
        raise UserError(f"{out}: has no note to review.")
    keep_out_of_git(out)
    keep_out_of_git(review_log_path(out), and_journals=True)
    with open_edit_log(review_log_path(out)) as edit_log:
        check_subject(edit_log, output.task, record.domain)
        output.take_up(edit_log)
        checked = output.reviewed(edit_log).audit.checked if size else 0
        with edit_log.transaction():
            AuditLog(edit_log).resize(size or AuditLog(edit_log).size, checked)
        workspace = ReviewWorkspace(study, edit_log, output, record, reload)
        flagged, drawn = (len(workspace.queues[name].positions()) for name in ("flagged", "audit"))
        say(
            f"Read {out}: {counted(len(output.notes.texts), 'row')}. To decide: "
            f"{counted(flagged, 'distinct note')} flagged or failed, and {drawn:,} to audit."
        )
        yield workspace
