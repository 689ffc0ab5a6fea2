"""An output of `apply` on disk: check its place, write it with any review, and reopen it."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from cartella.corpus.audit import (
    Audit,
    AuditDraw,
    AuditLog,
    SamplingFrame,
    audit,
    draw,
    needs_a_look,
)
from cartella.corpus.decisions import Decision, read_decisions, review_log_path
from cartella.corpus.edits.entries import EntryReader
from cartella.corpus.edits.log import EditLog, open_edit_log
from cartella.corpus.list_output import (
    NoteRecords,
    check_list_files,
    describe_lists,
    list_outputs,
    reopen_list,
)
from cartella.corpus.matching import note_key, recover_texts, shown_texts, standard_form
from cartella.corpus.notes import Notes, notes_of, read_notes
from cartella.corpus.output import (
    added_columns,
    line_of,
    read_flags,
    write_answer_table,
    write_lines,
)
from cartella.corpus.provenance import (
    OutputFile,
    Provenance,
    make_record,
    record_path,
    record_text,
    recorded_rows,
)
from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.outputs import Output, file_hash
from cartella.files.records import read_json, validate
from cartella.files.tables.cells import Cell, as_text
from cartella.files.tables.reading import read_table
from cartella.files.tables.side_tables import ROW
from cartella.files.tables.table import HeaderColumns, Table
from cartella.files.tables.writing import TABLE_SUFFIXES, check_target
from cartella.study.domain import Domain
from cartella.study.field_types import Field
from cartella.study.folder import Study
from cartella.study.gold.columns import cell_value
from cartella.study.gold.spans import Span
from cartella.study.records import FieldValue
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, plain_values

JSON_LINES = ".jsonl"


@dataclass(frozen=True, repr=False)
class ReviewOutcome:
    """What a review has decided of one output, and its audit."""

    shown: dict[str, str]
    """For each text of the table, the note under which it is reviewed."""
    leading: dict[str, str]
    """For each such note, the text whose answer stands for it: a flagged one, if it has any."""
    decisions: dict[str, Decision]
    """By the table's text."""
    rows_decided: int
    rows_changed: int
    elsewhere: int
    """The decisions about notes that this output does not have."""
    draw: AuditDraw
    audit: Audit

    @property
    def record(self) -> dict[str, Any]:
        counts = {"rows_decided": self.rows_decided, "rows_changed": self.rows_changed}
        return counts | {"audit": asdict(self.audit)}


@dataclass(frozen=True, repr=False)
class CorpusOutput:
    """An output of `apply`, with the notes and the answers that it is written from."""

    out: Path
    task: Task
    domain: Domain
    notes: Notes
    answers: Mapping[str, Answer]
    """The system's answers, before any review, by the note's text."""
    origin: Mapping[str, Any]
    """The record's `input` and `system`."""
    decimal_comma: bool

    @cached_property
    def _forms(self) -> dict[str, str]:
        return {text: standard_form(text) for text in self.notes.distinct}

    @cached_property
    def _unchanging_keys(self) -> dict[str, str]:
        return {text: note_key(form) for text, form in self._forms.items()}

    @cached_property
    def reader(self) -> EntryReader:
        return EntryReader(self.domain)

    def take_up(self, edit_log: EditLog) -> None:
        """Give a new log, or one of 0.7.0 or earlier, what it lacks about these notes."""
        with edit_log.transaction():
            recover_texts(edit_log, self.notes.distinct)
            if AuditLog(edit_log).frame:
                return
            unflagged = (text for text in self.notes.texts if not needs_a_look(self.answers[text]))
            AuditLog(edit_log).migrate(unflagged)
        self.keep_audit(edit_log, self.reviewed(edit_log))

    def keep_audit(self, edit_log: EditLog, reviewed: ReviewOutcome) -> None:
        """Save the audit's frame and result, unless its figure still rests on the earlier frame."""
        if not reviewed.audit.uncovered:
            with edit_log.transaction():
                AuditLog(edit_log).save(reviewed.draw.frame, self.origin["system"], reviewed.audit)

    def reviewed(self, edit_log: EditLog) -> ReviewOutcome:
        with edit_log.transaction():
            shown = shown_texts(edit_log, self._forms)
        decisions, elsewhere = read_decisions(edit_log, self.reader, self.task, self.answers, shown)
        leading: dict[str, str] = {}
        for text in sorted(shown, key=lambda text: not needs_a_look(self.answers[text])):
            leading.setdefault(shown[text], text)
        whole = {text: decision for text, decision in decisions.items() if not decision.unchecked}
        decided = {note: whole[text] for note, text in leading.items() if text in whole}
        drawn, found = self._audit(edit_log, shown, leading, decided)
        rows = [decisions[text] for text in self.notes.texts if text in decisions]
        changed = sum(bool(decision.changed) for decision in rows)
        return ReviewOutcome(shown, leading, decisions, len(rows), changed, elsewhere, drawn, found)

    def _audit(
        self,
        edit_log: EditLog,
        shown: Mapping[str, str],
        leading: Mapping[str, str],
        decided: Mapping[str, Decision],
    ) -> tuple[AuditDraw, Audit]:
        answers = {note: self.answers[text] for note, text in leading.items()}
        # Sorted, so that the rows of one form get the same tickets in any order of the export.
        texts = sorted(text for text in self.notes.texts if text in shown)
        unflagged = defaultdict(list)
        for text in texts:
            if not needs_a_look(answers[shown[text]]):
                unflagged[self._unchanging_keys[text]].append(shown[text])
        kept = AuditLog(edit_log)
        with edit_log.transaction():
            size, frame, tickets = kept.size, kept.frame or SamplingFrame(), kept.tickets
        drawn = draw(unflagged, size, frame, decided, tickets)
        found = audit(Counter(shown[text] for text in texts), answers, decided, drawn)
        with edit_log.transaction():
            return drawn, kept.with_earlier(drawn.frame, self.origin["system"], found)

    def write(self, over: str | None) -> tuple[Provenance, ReviewOutcome | None]:
        """Write the output and its record. `over` is the hash of the file that it may replace."""
        with ExitStack() as stack:
            path = review_log_path(self.out)
            edit_log = stack.enter_context(open_edit_log(path)) if path.exists() else None
            reviewed = self.reviewed(edit_log) if edit_log else None
            table, beside = table_and_record(self.out, over)
            lists, outdated = list_outputs(self.out, self.task.kind.lists(self.domain.codebook))
            # All are written before any is replaced, so a full disk leaves the old set.
            with beside.draft() as record_draft, table.draft() as draft:
                record = self._draft(draft, reviewed)
                record_draft.write_text(record_text(record), encoding="utf-8", newline="\n")
                # Writing takes a while, in which somebody may have saved their own changes.
                for output in (table, beside, *lists, *outdated):
                    output.check()
                if edit_log and reviewed:
                    self._remember(edit_log, record, reviewed, over)
                # First, since on a disk that ignores case one may be a new list's file as well.
                for output in outdated:
                    output.delete()
                for output in lists:
                    output.replace_with(draft.with_name(output.path.name))
                table.replace_with(draft)
                beside.replace_with(record_draft)
        return record, reviewed

    def _draft(self, draft: Path, reviewed: ReviewOutcome | None) -> Provenance:
        task, notes, codebook = self.task, self.notes, self.domain.codebook
        decisions = reviewed.decisions if reviewed else {}
        final = {**self.answers, **{text: made.answer for text, made in decisions.items()}}
        columns = {}
        if self.out.suffix.lower() == JSON_LINES:
            write_lines(draft, task, notes, final, decisions)
        else:
            columns = added_columns(notes, task, codebook, reviewed=bool(decisions))
            write_answer_table(
                draft, task, codebook, notes, final, decisions, decimal_comma=self.decimal_comma
            )
        lists = describe_lists(draft, task.kind.lists(codebook), decimal_comma=self.decimal_comma)
        return make_record(
            OutputFile(name=self.out.name, sha256=file_hash(draft), columns=columns, lists=lists),
            [final[text] for text in notes.texts],
            task=task,
            domain=self.domain.folder.name,
            review=reviewed.record if reviewed and decisions else None,
            **self.origin,
        )

    def _remember(
        self, edit_log: EditLog, record: Provenance, reviewed: ReviewOutcome, over: str | None
    ) -> None:
        """Log the answers that decisions hide, for the old file too, which a kill may leave."""
        hidden = {
            note_key(text): line_of(self.task, self.answers[text]) for text in reviewed.decisions
        }
        self.keep_audit(edit_log, reviewed)
        with edit_log.transaction():
            before = edit_log.fact("written", over or "")
            edit_log.drop_facts("written")
            if over and before:
                edit_log.put_fact("written", over, before)
            body = {"record": record.model_dump(mode="json"), "answers": hidden}
            edit_log.put_fact("written", record.output.sha256, body)


def check_format(out: Path, notes: Notes, added: int, *, decimal_comma: bool) -> None:
    if decimal_comma and out.suffix.lower() not in (".csv", ".tsv"):
        raise UserError(f"{out}: keeps its numbers as numbers. Drop --decimal-comma.")
    if out.suffix.lower() == ".xlsx":
        from cartella.files.tables.xlsx_writing import check_fit

        check_fit(out, notes.table, added)


def check_place(
    out: Path, notes: Notes, task: Task, domain: str, lists: Collection[str] = ()
) -> str | None:
    """Refuse a path that cannot be written without loss. Returns the hash of any earlier output."""
    check_target(out, [*TABLE_SUFFIXES, JSON_LINES], [notes.path])
    check_target(record_path(out), [".json"], [notes.path])
    if review_log_path(out).exists():
        with open_edit_log(review_log_path(out)) as edit_log:
            check_subject(edit_log, task, domain)
    written = as_written(out) if out.exists() else None
    over = written[0].output.sha256 if written else None
    for output in table_and_record(out, over):
        output.check()
    for output in chain(*list_outputs(out, lists)):
        check_target(output.path, TABLE_SUFFIXES, [notes.path])
        output.check()
    return over


def table_and_record(out: Path, over: str | None) -> tuple[Output, Output]:
    """The two files to write. The table may replace only a file whose hash is `over`."""
    table = Output(out, None, recognises=lambda found: found == over, fix=_fix(out))
    path = record_path(out)
    fix = "Rename that record, or name another output."
    return table, Output(path, None, recognises=lambda _: _is_record(path), fix=fix)


def _is_record(path: Path) -> bool:
    """Whether the file is a record as cartella writes one, with nothing added."""
    try:
        text = path.read_text(encoding="utf-8")
        return text == record_text(Provenance.model_validate_json(text))
    except ValueError:
        return False


def check_subject(edit_log: EditLog, task: Task, domain: str) -> None:
    with edit_log.transaction():
        subject = edit_log.setdefault_fact("setting", "subject", [task, domain])
    if subject != [task, domain]:
        raise UserError(
            f"{edit_log.path}: is the review of an output for {subject[0]} in {subject[1]}. "
            "Give this output another name."
        )


def as_written(out: Path) -> tuple[Provenance, dict[str, Any]] | None:
    """An untouched output's record, and the system's answers that decisions hide, by note key."""
    sha, path = file_hash(out), review_log_path(out)
    if path.exists():
        with open_edit_log(path) as edit_log, edit_log.transaction():
            if known := edit_log.fact("written", sha):
                return validate(Provenance, known["record"], str(path)), known["answers"]
    if not record_path(out).exists():
        return None
    record = read_json(record_path(out), Provenance)
    if record.output.sha256 != sha:
        raise UserError(
            f"{out}: was changed after cartella wrote it, and those changes would be lost. "
            f"{_fix(out)}"
        )
    if record.review:
        raise UserError(
            f"{out}: holds a review's decisions, which would be lost, since {path.name} is "
            "missing or is another output's. Put that back beside it, or name another file."
        )
    return record, {}


def _fix(out: Path) -> str:
    if review_log_path(out).exists():
        return "Rename it, and run `cartella apply` again: the review's decisions are kept."
    return Output.fix


def reopen(study: Study, out: Path, source: Path | None) -> tuple[CorpusOutput, Provenance]:
    if not out.is_file():
        raise UserError(f"{out}: there is no such file. Name an output of `cartella apply`.")
    if (written := as_written(out)) is None:
        raise UserError(
            f"{out}: has no {record_path(out).name} beside it. Name an output of "
            "`cartella apply`, and keep the two files together."
        )
    record, hidden = written
    check_list_files(out, record)
    domain, columns = study.domain(record.domain), record.output.columns
    table = read_table(out, HeaderColumns([*columns.values()]))
    notes = _notes(table, record, source)
    if out.suffix.lower() == JSON_LINES:
        lines = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    elif columns == added_columns(
        notes, record.task, domain.codebook, reviewed=bool(record.review)
    ):
        lines = list(_lines(table, notes, record, domain))
    else:
        raise _other_codebook(out)
    by_text = dict(zip(notes.texts, lines, strict=True))
    answers = {
        text: _answer((hidden and hidden.get(note_key(text))) or line, domain)
        for text, line in by_text.items()
    }
    if not all(_has_fields(answer, domain.codebook.fields) for answer in answers.values()):
        raise _other_codebook(out)
    origin = {"input": record.input, "system": record.system}
    comma = _has_decimal_comma(table, record, domain)
    return CorpusOutput(out, record.task, domain, notes, answers, origin, comma), record


def _has_fields(answer: Answer, fields: Mapping[str, Field]) -> bool:
    """Whether each of its values, and each cell of a list, is of one of these fields."""
    return all(
        value.field in fields
        and fields[value.field].kind.has_records == bool(value.records)
        and all(cell.field in fields[value.field].fields for cell in chain(*value.records))
        for value in answer.values
    )


def _other_codebook(out: Path) -> UserError:
    return UserError(f"{out}: was made with other fields than the codebook's. Run `apply` again.")


def _notes(table: Table, record: Provenance, source: Path | None) -> Notes:
    """The notes exactly as they were, since evidence counts their characters."""
    given, added = record.input, len(record.output.columns)
    named = given["id_column"], given["text_column"]
    if added:
        past = len(table.columns) - added
        own = replace(
            table,
            columns=table.columns[:past],
            rows=[row[:past] for row in table.rows],
            numbers=recorded_rows(record) or table.numbers,
        )
        if fingerprint((notes := notes_of(own, *named)).texts) == given["notes_hash"]:
            return notes
    nearby = filter(Path.exists, [table.path.with_name(given["name"]), Path(given["name"])])
    if (path := source or next(nearby, None)) is None:
        raise UserError(
            f"{table.path}: does not hold its notes as they were, and {given['name']} is not "
            "beside it. Name that file with --notes."
        )
    notes = read_notes(path, *named, given["sheet"], given.get("encoding"))
    ids = [as_text(row[0]) for row in table.rows]
    if fingerprint(notes.texts) != given["notes_hash"] or not (added or ids == notes.ids):
        raise UserError(
            f"{path}: does not hold the notes that {table.path.name} was made from. "
            "Name those with --notes, or run `cartella apply` again."
        )
    return notes


def _lines(
    table: Table, notes: Notes, record: Provenance, domain: Domain
) -> Iterator[dict[str, Any]]:
    """Each row, as JSON Lines would have it."""
    names, codebook, decimals = list(record.output.columns), domain.codebook, domain.decimals
    fields = record.task.kind.fields(codebook)
    lists = _reopen_lists(table.path, record, domain)

    def line(row: Sequence[Cell]) -> dict[str, Any]:
        cells = dict(zip(names, row[-len(names) :], strict=True))
        filled = {name: cell for name, cell in cells.items() if cell not in (None, "")}
        values: dict[str, FieldValue] = {}
        evidence = json.loads(as_text(filled.get("evidence", "{}")))
        for name in fields:
            if name in lists:
                values[name], evidence[name] = lists[name].get(as_text(filled[ROW]), ([], []))
            elif name in filled:
                values[name] = cell_value(codebook, name, filled[name], decimals)
        return {
            "status": filled["status"],
            "corrected": filled.get("corrected", ""),
            "fields": values,
            "spans": json.loads(as_text(filled.get("spans", "[]"))),
            "evidence": evidence,
            "flags": filled.get("flags"),
        }

    known: dict[str, dict[str, Any]] = {}
    for text, row in zip(notes.texts, table.rows, strict=True):
        if text not in known:
            known[text] = line(row)
        yield known[text]


def _reopen_lists(
    out: Path, record: Provenance, domain: Domain
) -> dict[str, Mapping[str, NoteRecords]]:
    if record.output.lists.keys() != record.task.kind.lists(domain.codebook).keys():
        raise _other_codebook(out)
    lists = {}
    for name in record.output.lists:
        if (by_row := reopen_list(out, record, name, domain.codebook)) is None:
            raise _other_codebook(out)
        lists[name] = by_row
    return lists


def _answer(line: Mapping[str, Any], domain: Domain) -> Answer:
    spans = line.get("spans", [])
    return Answer(
        status=line["status"],
        corrected=line.get("corrected", ""),
        values=plain_values(line.get("fields", {}), line["evidence"]),
        spans=[Span(int(span["start"]), int(span["end"]), span["label"]) for span in spans],
        flags=read_flags(line["flags"], domain.codebook),
    )


def _has_decimal_comma(table: Table, record: Provenance, domain: Domain) -> bool:
    if record.output.lists:
        return any(written.decimal_comma for written in record.output.lists.values())
    columns = record.output.columns
    if table.path.suffix.lower() == ".csv":
        with table.path.open("rb") as file:
            return f"{columns['status']};{columns['flags']}".encode() in file.read(2**20)
    numbers = [name for name, field in domain.codebook.fields.items() if field.kind.fractional]
    places = [table.columns.index(columns[name]) for name in numbers if name in columns]
    return table.kind == "text" and any("," in str(row[at]) for row in table.rows for at in places)
