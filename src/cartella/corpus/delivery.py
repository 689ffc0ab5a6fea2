"""Write an output and its record, with the decisions of any review laid over the answers."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cartella.corpus.audit import USUAL_SIZE, Audit, audit, audit_order
from cartella.corpus.decisions import Decision, book_path, note_key, read_decisions
from cartella.corpus.notes import Notes
from cartella.corpus.output import added_columns, line_of, write_answer_table, write_lines
from cartella.corpus.provenance import (
    Output,
    Provenance,
    file_hash,
    make_record,
    record_path,
    write_record,
)
from cartella.corpus.target import JSON_LINES, changed_since
from cartella.desk.book import Book, open_book
from cartella.desk.entries import Reader
from cartella.study.domain import Domain
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.tables.text import replacing
from cartella.tables.writing import OWNER_ONLY


@dataclass(frozen=True, repr=False)
class Reviewed:
    decisions: dict[str, Decision]
    elsewhere: int
    """The decisions about notes that this output does not have."""
    audit: Audit


@dataclass(frozen=True, repr=False)
class Delivery:
    out: Path
    task: Task
    domain: Domain
    notes: Notes
    answers: Mapping[str, Answer]
    """The system's own, by the note's text."""
    origin: Mapping[str, Any]
    """The record's `input` and `system`."""
    decimal_comma: bool

    @cached_property
    def shuffled(self) -> list[str]:
        return audit_order(self.notes.texts, self.answers)

    def reviewed(self, book: Book) -> Reviewed:
        decisions, elsewhere = read_decisions(book, Reader(self.domain), self.task, self.answers)
        with book.held():
            size = book.fact("setting", "audit") or USUAL_SIZE
        return Reviewed(
            decisions,
            elsewhere,
            audit(self.notes.texts, self.answers, decisions, self.shuffled[:size]),
        )

    def write(self, over: str | None) -> tuple[Provenance, Reviewed | None]:
        """`over` is the hash of the file that this may replace."""
        with ExitStack() as stack:
            path = book_path(self.out)
            book = stack.enter_context(open_book(path)) if path.exists() else None
            reviewed = self.reviewed(book) if book else None
            with replacing(self.out, OWNER_ONLY) as draft:
                record = self._draft(draft, reviewed)
                # Writing takes a while, in which somebody may have saved their own changes.
                if self.out.exists() and file_hash(self.out) != over:
                    raise changed_since(self.out)
                if book and reviewed:
                    self._remember(book, record, reviewed, over)
        # At once, so that a run which dies before its own record leaves none that is wrong.
        record_path(self.out).unlink(missing_ok=True)
        write_record(self.out, record)
        return record, reviewed

    def _draft(self, draft: Path, reviewed: Reviewed | None) -> Provenance:
        task, notes, codebook = self.task, self.notes, self.domain.codebook
        decisions = reviewed.decisions if reviewed else {}
        final = {**self.answers, **{text: one.answer for text, one in decisions.items()}}
        columns = {}
        if self.out.suffix.lower() == JSON_LINES:
            write_lines(draft, task, notes, final, decisions)
        else:
            columns = added_columns(notes, task, codebook, reviewed=bool(decisions))
            write_answer_table(
                draft, task, codebook, notes, final, decisions, decimal_comma=self.decimal_comma
            )
        rows = [decisions[text] for text in notes.texts if text in decisions]
        counts = {"rows_decided": len(rows), "rows_changed": sum(bool(one.changed) for one in rows)}
        return make_record(
            Output(name=self.out.name, sha256=file_hash(draft), columns=columns),
            [final[text] for text in notes.texts],
            task=task,
            domain=self.domain.folder.name,
            review=counts | {"audit": asdict(reviewed.audit)} if reviewed and rows else None,
            **self.origin,
        )

    def _remember(
        self, book: Book, record: Provenance, reviewed: Reviewed, over: str | None
    ) -> None:
        """The answers that the file no longer shows. A kill may leave the old file or the new."""
        hidden = {
            note_key(one): line_of(self.task, self.answers[one]) for one in reviewed.decisions
        }
        with book.held():
            before = book.fact("written", over or "")
            book.drop_facts("written")
            if over and before:
                book.put_fact("written", over, before)
            body = {"record": record.model_dump(mode="json"), "answers": hidden}
            book.put_fact("written", record.output.sha256, body)
