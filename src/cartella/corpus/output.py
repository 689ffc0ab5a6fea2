"""Write the answers: JSON Lines, or the input's table with our columns after its own."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cartella.corpus.decisions import Decision
from cartella.corpus.list_output import list_table
from cartella.corpus.notes import Notes
from cartella.errors import UserError
from cartella.files.privacy import OWNER_ONLY
from cartella.files.records import LINE_ENDS, json_line
from cartella.files.tables.cells import Cell, JsonNumber, as_text, name_key
from cartella.files.tables.side_tables import ROW
from cartella.files.tables.writing import write_table
from cartella.files.text import replacing
from cartella.study.codebook import Codebook
from cartella.study.gold.columns import EVIDENCE, ID, added_name
from cartella.study.record_summary import CHECKSUM, LONGEST_SUMMARY, checksum
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, Flag

FLAG_SEPARATOR = "; "
# A flag's value may hold the separator too.
BETWEEN_FLAGS = re.compile(rf"{FLAG_SEPARATOR}(?=\w+(?:: |{FLAG_SEPARATOR}|$))")
REVIEW_COLUMNS = ("review", "reviewed_by", "reviewed_at")
WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
# Not `1.250`, which may be a thousand and more, nor `250.10`, which may be a code.
FRACTION = re.compile(r"(?!-?[1-9][0-9]{0,2}\.[0-9]{3}$)-?(0|[1-9][0-9]{0,7})\.([0-9]{0,6}[1-9]|0)")


def line_of(task: Task, answer: Answer) -> dict[str, Any]:
    """An answer as a line of JSON Lines has it, but for the id."""
    return {
        "status": answer.status,
        task.kind.key: task.kind.to_json(answer),
        "evidence": answer.evidence,
        "flags": list(map(str, answer.flags)),
    }


def read_flags(cell: object, codebook: Codebook) -> list[Flag]:
    """Read flags back from a table's cell, or from the list of a JSON line."""

    def flag(text: str) -> Flag:
        kind, _, detail = text.partition(": ")
        name, _, value = detail.partition("=")
        return Flag(kind, name, value) if name in codebook.fields else Flag(kind, "", detail)

    if not cell:
        return []
    written = cell if isinstance(cell, list) else BETWEEN_FLAGS.split(str(cell))
    return [flag(str(text)) for text in written]


def write_lines(
    out: Path,
    task: Task,
    notes: Notes,
    answers: Mapping[str, Answer],
    decisions: Mapping[str, Decision],
) -> None:
    def rest(text: str) -> str:
        keys = line_of(task, answers[text])
        if decision := decisions.get(text):
            keys["review"] = {"by": decision.by, "at": decision.at, "changed": decision.changed}
            if decision.unchecked:
                keys["review"]["unchecked"] = decision.unchecked
        return json_line(keys)[1:]

    rests = {text: rest(text) for text in answers}
    with (
        replacing(out, OWNER_ONLY) as draft,
        draft.open("w", encoding="utf-8", newline="\n") as file,
    ):
        for row_id, text in zip(notes.ids, notes.texts, strict=True):
            # An id that was a number stays one, digit for digit.
            key = (
                row_id if isinstance(row_id, JsonNumber) else json.dumps(row_id, ensure_ascii=False)
            )
            file.write(f'{{"id": {key.translate(LINE_ENDS)}, {rests[text]}')


def own_columns(notes: Notes) -> list[str]:
    """The names of the user's columns, made distinct, as Parquet and pandas need."""
    names: dict[str, None] = {}
    given = set(notes.table.columns)
    for number, name in enumerate(notes.table.columns, start=1):
        if not name or name in names:
            name = added_name(f"{name or 'column'}_{number}", given)
        names[name] = None
    return list(names)


def answer_columns(task: Task, codebook: Codebook) -> list[str]:
    fields = task.kind.fields(codebook)
    ours = [ID, "status", "flags", EVIDENCE, *_list_keys(task, codebook), *REVIEW_COLUMNS]
    for name in fields:
        if name_key(name) in map(name_key, ours):
            raise UserError(
                f"the codebook has a field called {name}, and a table needs that name for a "
                f"column of its own. Rename the field, for instance to {name}_value."
            )
    evidence = [EVIDENCE] if fields else []
    return [*task.kind.columns(codebook), "status", "flags", *evidence]


def _list_keys(task: Task, codebook: Codebook) -> list[str]:
    """The columns that tie a row of the main table to its records."""
    return [ROW, CHECKSUM] if task.kind.lists(codebook) else []


def added_columns(
    notes: Notes, task: Task, codebook: Codebook, *, reviewed: bool = False
) -> dict[str, str]:
    """Our columns, each with the name that it gets beside the user's."""
    own, names = own_columns(notes), answer_columns(task, codebook)
    if name_key(notes.id_column or "") != ID:
        names.insert(0, ID)
    names += _list_keys(task, codebook)
    if reviewed:
        names += REVIEW_COLUMNS
    return {name: added_name(name, own) for name in names}


def write_answer_table(
    out: Path,
    task: Task,
    codebook: Codebook,
    notes: Notes,
    answers: Mapping[str, Answer],
    decisions: Mapping[str, Decision],
    *,
    decimal_comma: bool,
) -> None:
    added = added_columns(notes, task, codebook, reviewed=bool(decisions))
    types = dict(notes.table.types) | {
        added[name]: field.kind.cell_type for name, field in task.kind.fields(codebook).items()
    }
    lists, names = task.kind.lists(codebook), answer_columns(task, codebook)
    cells = {
        text: answer_cells(task, codebook, answer, _evidence_that_fits(answer))
        for text, answer in answers.items()
    }
    checksums = {
        text: " ".join(checksum(name, as_text(row[names.index(name)])) for name in lists)
        for text, row in cells.items()
        if lists
    }

    def rows() -> Iterator[list[Cell]]:
        own = _own_rows(notes, typed_format=out.suffix.lower() in (".xlsx", ".parquet"))
        for row, row_id, number, text in zip(own, notes.ids, notes.rows, notes.texts, strict=True):
            line = [*row, row_id, *cells[text]] if ID in added else [*row, *cells[text]]
            if lists:
                line += [number, checksums[text]]
            if decisions:
                line += _review_cells(decisions.get(text))
            yield line

    columns = [*own_columns(notes), *added.values()]
    sides = {name: list_table(name, codebook, notes, answers) for name in lists}
    write_table(out, columns, rows(), types, decimal_comma=decimal_comma, side_tables=sides)


def _evidence_that_fits(answer: Answer) -> str:
    """Where it is too long for a cell, a list's evidence is only in the list's own table."""
    if len(whole := evidence_text(answer.evidence)) <= LONGEST_SUMMARY:
        return whole
    return evidence_text({value.field: value.span for value in answer.values if value.span})


def evidence_text(evidence: Mapping[str, object]) -> str:
    return json.dumps(evidence, ensure_ascii=False) if evidence else ""


def answer_cells(task: Task, codebook: Codebook, answer: Answer, evidence: str) -> list[Cell]:
    """In the order of `answer_columns`."""
    flags = FLAG_SEPARATOR.join(map(str, answer.flags))
    cells = [*task.kind.to_cells(answer, codebook), str(answer.status), flags or None]
    if task.kind.fields(codebook):
        cells.append(evidence or None)
    return cells


def _review_cells(decision: Decision | None) -> list[Cell]:
    if decision is None:
        return [None] * len(REVIEW_COLUMNS)
    fields = {"changed": decision.changed, "unchecked": decision.unchecked}
    verdict = "; ".join(f"{how}: {', '.join(names)}" for how, names in fields.items() if names)
    return [verdict or "confirmed", decision.by, decision.at]


def _own_rows(notes: Notes, *, typed_format: bool) -> Iterator[Sequence[Cell]]:
    """The user's rows. A column of text becomes numbers if each reads back as it was typed."""
    table = notes.table
    if not (typed_format and table.kind in ("text", "json")):
        yield from table.rows
        return
    kind = JsonNumber if table.kind == "json" else str
    numeric = [
        at not in (notes.id_at, notes.text_at)
        and all(_is_number(row[at], kind) for row in table.rows if row[at] not in (None, ""))
        for at in range(len(table.columns))
    ]
    for row in table.rows:
        cells = zip((None if cell == "" else cell for cell in row), numeric, strict=True)
        yield [json.loads(str(cell)) if is_number and cell else cell for cell, is_number in cells]


def _is_number(cell: Cell, kind: type[str]) -> bool:
    if not isinstance(cell, kind):
        return False
    return bool(
        WHOLE.fullmatch(cell) or (DECIMAL if kind is JsonNumber else FRACTION).fullmatch(cell)
    )
