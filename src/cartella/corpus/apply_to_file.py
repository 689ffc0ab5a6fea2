"""`cartella apply`: a file of notes in, a table and its record out, and a summary with no note."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cartella.corpus import provenance
from cartella.corpus.applier import Applier, SystemChoice
from cartella.corpus.audit import AuditLog
from cartella.corpus.decisions import keep_decisions, review_log_path
from cartella.corpus.drift.monitor import LEAST_NOTES
from cartella.corpus.drift.report import DriftReport
from cartella.corpus.edits.log import open_edit_log
from cartella.corpus.list_output import list_files
from cartella.corpus.notes import Notes
from cartella.corpus.output import added_columns
from cartella.corpus.output_file import (
    JSON_LINES,
    CorpusOutput,
    ReviewOutcome,
    check_format,
    check_place,
    reopen,
)
from cartella.errors import UserError
from cartella.files.outputs import OutputInUseError, free_name, lock_output
from cartella.files.tables.cells import name_key
from cartella.files.terminal import status_line, table_lines
from cartella.files.wording import counted
from cartella.models.chat import Status
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.columns import TEXT_NAMES
from cartella.study.options import format_options, shell_word
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, FlagKind, count_quirks, quirk_phrases

ROWS_NAMED = 8
DAMAGE_ADVICE = (
    "Some words hold a character that no word has, so the file may be in another encoding. "
    "Name it, as in --encoding cp850 (DOS) or --encoding mac_roman. "
    "If that does not mend them, the export has lost its accents: export it again as UTF-8."
)


def apply_to_file(
    study: Study,
    task: Task,
    domain: Domain,
    notes: Notes,
    opening: AbstractContextManager[Applier],
    out: Path,
    *,
    decimal_comma: bool,
    accept_drift: bool = False,
    say: Callable[[str], None],
) -> bool:
    """Answer the notes, write the output, and return whether every note got an answer."""
    as_lines = out.suffix.lower() == JSON_LINES
    added = {} if as_lines else added_columns(notes, task, domain.codebook)
    check_place(out, notes, task, domain.folder.name)
    check_format(out, notes, len(added), decimal_comma=decimal_comma)
    given = provenance.describe_input(notes)
    with lock_output(out):
        system, answers, verdict = _answer(task, notes, opening, say, accept_drift=accept_drift)
        origin = {"input": given, "system": system}
        reviewed = _write(
            study, CorpusOutput(out, task, domain, notes, answers, origin, decimal_comma)
        )
    decisions = reviewed.decisions if reviewed else {}
    answers |= {text: decision.answer for text, decision in decisions.items()}
    lines = [
        *outcome_lines(notes, answers),
        "",
        *([*verdict, ""] if verdict else []),
        *(review_lines(reviewed) if reviewed else []),
        *keep_decisions(study, out),
    ]
    wrote = f"Wrote {out}, which holds patient text, and {provenance.record_path(out).name}."
    if beside := list_files(out, task.kind.lists(domain.codebook)).values():
        wrote += f" The lists' records, also patient text, are in {', '.join(map(str, beside))}."
    check = f"To decide the flagged rows, and audit the rest: cartella review {shell_word(out)}"
    say("\n".join([*lines, *renamed_lines(added), check, wrote]))
    return not any(answer.failed for answer in answers.values())


def _answer(
    task: Task,
    notes: Notes,
    opening: AbstractContextManager[Applier],
    say: Callable[[str], None],
    *,
    accept_drift: bool,
) -> tuple[dict[str, Any], dict[str, Answer], list[str]]:
    """The record's `system`, the answers by their notes, and the lines on drift and the score."""
    with opening as applier:
        domain, frozen = applier.domain.folder.name, applier.source.frozen
        # A frozen choice's score waits until the notes are known to be like its test notes.
        using = f"The domain is {domain}.\n{'Running' if frozen else 'Using'} {applier.source}."
        notices = frozen.notices(domain, task) if frozen else []
        system = provenance.describe_system(applier, task)
        if examples := system.get("gold_examples"):
            using += f" Its examples come from {counted(examples, 'note')} of your dev gold."
        say("\n".join([*notes.remarks, using, *notices, *applier.system.notices]))
        applier.keep_patients_apart(notes)
        try:
            with status_line() as show:
                answers = applier.answers(notes.texts, show, second_try=True, for_drift=True)
        except KeyboardInterrupt:
            say("Stopped before the output. A model's replies are stored: run again to resume.")
            raise
        report = applier.drift.check(notes.texts, answers, notes.patients, accept=accept_drift)
    lines = [*report.lines(_explore_command(notes, domain)), *_score_lines(applier.source, report)]
    if accept_drift and not (report.accepted or report.problem):
        lines.append(
            f"Nothing was accepted: that takes {LEAST_NOTES} distinct notes with an answer."
        )
    return system | report.record, answers, lines


def _explore_command(notes: Notes, domain: str) -> str:
    usual = name_key(notes.text_column) in TEXT_NAMES
    options = format_options(
        domain=domain,
        text_column=None if usual else notes.text_column,
        sheet=notes.table.sheet or None,
        encoding=notes.table.encoding,
    )
    return f"cartella explore {shell_word(notes.path)}{options}"


def _score_lines(source: SystemChoice, report: DriftReport) -> list[str]:
    """The frozen choice's score, or what stands in its place."""
    if not (frozen := source.frozen):
        return []
    if report.drift:
        return [
            f"Using {source}: its certified score does not vouch for these notes. "
            "Audit them with `cartella review`, or label some and freeze again."
        ]
    lines = [f"Using {source}: {frozen.headline} {frozen.score} on test."]
    if report.unchecked:
        lines.append(f"This run was not compared with the test notes, as {report.unchecked}.")
    elif report.reference and report.reference.run_on:
        lines.append("The test notes themselves are too few to compare with, or not at hand.")
    return lines


def _take_up_review(study: Study, output: CorpusOutput) -> None:
    """Migrate a review that 0.7.0 began. Its log lacks its notes and draw, which its output has."""
    if not (path := review_log_path(output.out)).exists():
        return
    with open_edit_log(path) as edit_log:
        with edit_log.transaction():
            old = AuditLog(edit_log).frame is None
        if old:
            # Where that output or its notes are gone, the new notes are all there is to go by.
            with suppress(UserError):
                reopen(study, output.out, None)[0].take_up(edit_log)
        output.take_up(edit_log)


def _write(study: Study, output: CorpusOutput) -> ReviewOutcome | None:
    """Write the output, checking again: in a long run, somebody may have edited the last one."""
    out, domain = output.out, output.domain.folder.name
    try:
        over = check_place(out, output.notes, output.task, domain)
    except UserError as error:
        raise _written_elsewhere(output, error) from None
    _take_up_review(study, output)
    try:
        return output.write(over)[1]
    except OutputInUseError as error:
        raise _written_elsewhere(output, error) from None


def _written_elsewhere(output: CorpusOutput, why: UserError) -> UserError:
    other = free_name(output.out)
    replace(output, out=other).write(None)
    lacking = ", without the review's decisions" if review_log_path(output.out).exists() else ""
    return UserError(f"{why} This run's output is in {other} instead{lacking}.")


def outcome_lines(notes: Notes, answers: Mapping[str, Answer]) -> list[str]:
    failures: defaultdict[str, list[int]] = defaultdict(list)
    flags: defaultdict[str, list[int]] = defaultdict(list)
    answered = [answers[text] for text in notes.texts]
    for row, answer in zip(notes.rows, answered, strict=True):
        if answer.failed:
            failures[answer.status].append(row)
        for kind in dict.fromkeys(flag.kind for flag in answer.flags):
            flags[kind].append(row)
    count, failed = len(answered), sum(map(len, failures.values()))
    flagged = sum(bool(answer.flags) for answer in answered)
    clear = count - failed - flagged
    lines = [
        f"{counted(count, 'note')}: {failed:,} failed, {flagged:,} flagged, "
        f"{clear:,} with no flag ({100 * clear // count}%)."
    ]
    for title, rows in (("failure", failures), ("flag", flags)):
        ordered = sorted(rows.items(), key=lambda pair: -len(pair[1]))
        if table := [[str(kind), str(len(numbers)), _first(numbers)] for kind, numbers in ordered]:
            lines += ["", *table_lines([title, "notes", "input rows"], table)]
    if quirks := quirk_phrases(count_quirks(answers.values())):
        lines += ["", f"{'; '.join(quirks)}."]
    if FlagKind.DAMAGED_TEXT in flags:
        lines += ["", DAMAGE_ADVICE]
    troubled = [reply for answer in answers.values() for reply in answer.replies if reply.problem]
    if troubled:
        lines += ["", *sorted({reply.problem for reply in troubled})]
    if any(reply.status is not Status.SYSTEM_ERROR for reply in troubled):
        lines.append("Run again to ask only the notes that failed.")
    return lines


def review_lines(reviewed: ReviewOutcome) -> list[str]:
    decided = counted(reviewed.rows_decided, "row")
    lines = [f"Review: {decided} decided, {reviewed.rows_changed:,} changed."]
    if reviewed.elsewhere:
        lines.append(
            f"Not applied: the decisions on {counted(reviewed.elsewhere, 'note')} that this table "
            "lacks, or has in other words. They are kept for an export that has those notes."
        )
    return [*lines, *reviewed.audit.lines]


def renamed_lines(added: Mapping[str, str]) -> list[str]:
    renamed = [column for name, column in added.items() if column != name]
    line = f"Your columns keep their names, so these of ours are prefixed: {', '.join(renamed)}."
    return [line] if renamed else []


def _first(rows: list[int]) -> str:
    return ", ".join(map(str, rows[:ROWS_NAMED])) + (", ..." if len(rows) > ROWS_NAMED else "")
