"""The Python API over DataFrames: read them as the commands read files, and type what comes out."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from cartella.corpus.applier import applying, find_study, note_texts
from cartella.corpus.notes import notes_of
from cartella.corpus.output import answer_cells, answer_columns, evidence_text
from cartella.corpus.provenance import describe_system
from cartella.corpus.score import AnswerSet, score_answers
from cartella.errors import UserError, one_of
from cartella.files.hashing import fingerprint
from cartella.files.tables.cells import as_text
from cartella.files.tables.frames import table_from_frame
from cartella.files.tables.table import Table
from cartella.files.terminal import status_line
from cartella.files.wording import counted
from cartella.study.codebook import Codebook
from cartella.study.field_types import Field
from cartella.study.gold.columns import ID, TEXT_NAMES, WORDING
from cartella.study.gold.notes import GoldRow
from cartella.study.gold.rows import open_rows
from cartella.study.options import DEFAULT_DOMAIN, Split
from cartella.study.records import Record, parse_records
from cartella.study.tasks import Task
from cartella.systems.answer import Answer

OPTION = re.compile(r"--([a-z-]+)")


def answer_frame(
    task_name: str,
    notes: pd.DataFrame | Iterable[str | None],
    id_column: str | None,
    text_column: str | None,
    domain: str,
    study: str | Path,
    system: Mapping[str, Any],
) -> pd.DataFrame:
    """Answer the notes. `system` has the other arguments of `applying`."""
    if isinstance(notes, str | Path):
        raise UserError(
            "notes: is one text. Put a note in a list, or read a file with pandas and pass that."
        )
    if not isinstance(notes, pd.DataFrame):
        index = notes.index if isinstance(notes, pd.Series) else None
        notes, text_column = pd.DataFrame({"text": note_texts(notes)}, index), "text"
    task = one_of("task", Task)(task_name)
    # A DataFrame's columns may be numbered.
    id_column, text_column = (
        name if name is None else str(name) for name in (id_column, text_column)
    )
    with _naming_arguments():
        read = notes_of(table_from_frame(notes, "notes"), id_column, text_column)
        answer_columns(task, find_study(study).domain(domain).codebook)  # refuses a clash of names
        with applying(task, domain=domain, study=study, **system) as applier, status_line() as show:
            if frozen := applier.source.frozen:
                _warn(frozen.notices(domain, task))
            _warn(applier.system.notices)
            described = describe_system(applier, task)
            applier.keep_patients_apart(read)
            answers = applier.answers(read.texts, show, second_try=True)
    places = {text: place for place, text in enumerate(answers)}
    frame = _typed_answers(task, applier.domain.codebook, list(answers.values()))
    frame = frame.iloc[[places[text] for text in read.texts]].set_axis(notes.index)
    for name in task.kind.lists(applier.domain.codebook):
        # Rows that repeat a note must not share a list, which an edit would change in all.
        frame[name] = frame[name].map(deepcopy)
    # An id that is in the index stays there: pandas cannot group by a name that is in both places.
    if read.id_at is not None and read.id_at < notes.shape[1] and ID not in notes.index.names:
        frame.insert(0, ID, notes.iloc[:, read.id_at].array)
    frame.attrs = {"domain": domain, "system": described, "notes_hash": fingerprint(read.texts)}
    if failed := sum(answers[text].failed for text in read.texts):
        problems = {reply.problem for answer in answers.values() for reply in answer.replies}
        summary = (
            f"{counted(failed, 'note')} failed, and a failed note has no values: see `status`."
        )
        _warn([" ".join([summary, *sorted(problems - {""})])])
    return frame


def _typed_answers(task: Task, codebook: Codebook, answers: Sequence[Answer]) -> pd.DataFrame:
    """The columns that `apply` adds to a table, each in its pandas type."""
    rows = [
        answer_cells(task, codebook, answer, evidence_text(answer.evidence)) for answer in answers
    ]
    fields, columns, wordings = task.kind.fields(codebook), {}, {}
    for place, name in enumerate(answer_columns(task, codebook)):
        cells = pd.Series([row[place] for row in rows], dtype=object)
        field = fields.get(name)
        if field and field.kind.has_records:
            columns[name] = _typed_lists(name, codebook, answers)
            continue
        columns[name] = _typed(cells, field, codebook) if field else cells.astype("string")
        if field and field.details and name + WORDING not in fields:
            wordings[name + WORDING] = cells.astype("string")
    return pd.DataFrame(columns | wordings)


def _typed_lists(name: str, codebook: Codebook, answers: Sequence[Answer]) -> "pd.Series[Any]":
    """A list of dicts for each note, and None for one that failed. A dict has no empty cell."""
    field, lists = codebook.fields[name], []
    for answer in answers:
        records = parse_records(answer.texts.get(name, "")) or []
        typed = [_typed_record(record, field, codebook) for record in records]
        lists.append(None if answer.failed else typed)
    return pd.Series(lists, dtype=object)


def _typed_record(record: Record, field: Field, codebook: Codebook) -> dict[str, object]:
    typed: dict[str, object] = {}
    for name, cell in field.fields.items():
        if name not in record:
            continue
        value: object = cell.kind.to_cell(cell, record[name], codebook)
        if cell.kind.states(cell):
            value = cell.read(record[name], codebook)
        if isinstance(value, Decimal | date):
            value = float(value) if isinstance(value, Decimal) else pd.Timestamp(value)
        if value is not None:
            typed[name] = value
        if cell.details and name + WORDING not in field.fields:
            typed[name + WORDING] = record[name]
    return typed


def _typed(cells: "pd.Series[Any]", field: Field, codebook: Codebook) -> "pd.Series[Any]":
    dtype: Any = field.kind.dtype
    if states := field.kind.states(field):
        # The normal form, so that `maschio` is counted with `M`, and `sì, tipo 1` with `sì`.
        cells = pd.Series([cell and field.read(cell, codebook) for cell in cells], dtype=object)
        dtype = dtype if field.kind.deniable else pd.CategoricalDtype(list(states))
    typed: pd.Series[Any] = cells.astype(dtype)
    return typed


def score_frame(
    task_name: str,
    gold: object,
    answers: Mapping[str, object],
    *,
    domain: str = DEFAULT_DOMAIN,
    split: Split | None = None,
    study: str | Path = ".",
    **options: Any,
) -> pd.DataFrame:
    """Score one set of answers, or compare two. They are named as the caller's arguments are."""
    task, found = one_of("task", Task)(task_name), find_study(study)
    if split is not None:
        split = one_of("split", get_args(Split))(split)
    for name in ("fields", "encoders"):
        if isinstance(options.get(name), str):
            options[name] = options[name].replace(",", " ").split()
    with _naming_arguments():
        codebook = found.domain(domain).codebook
        gold_source = (
            table_from_frame(gold, "gold")
            if isinstance(gold, pd.DataFrame)
            else _path(gold, "gold")
        )
        sets = []
        for name, given in answers.items():
            if isinstance(given, pd.DataFrame):
                # From here on the gold is a table, so that its file is read only once.
                gold_source = open_rows(gold_source, GoldRow, codebook, options.get("encoding"))
                sets.append(_answer_set(_with_ids(given, name, gold, gold_source), name, codebook))
            else:
                sets.append(AnswerSet.in_file(_path(given, name)))
        scored = score_answers(
            found, task, gold_source, sets, domain=domain, split=split, **options
        )
    graded = zip(answers, scored.grades, strict=True)
    failures = [f"{name}: {grades.failed_text}." for name, grades in graded if grades.failed]
    _warn([*scored.warnings, *scored.remarks, *failures])
    frame = pd.DataFrame.from_dict(scored.metrics, orient="index", dtype=float).rename_axis(
        "metric"
    )
    frame.attrs = {"notes": len(scored.clusters), "headline": scored.headline}
    return frame


def _path(given: object, name: str) -> Path:
    if not isinstance(given, str | Path):
        raise UserError(f"{name}: is of type {type(given).__name__}. Pass a DataFrame or a path.")
    return Path(given).expanduser()


def _answer_set(given: pd.DataFrame, name: str, codebook: Codebook) -> AnswerSet:
    frame = given.copy()
    for field_name, field in codebook.fields.items():
        if field.kind.deniable and {field_name, field_name + WORDING} <= set(frame.columns):
            # The exact metrics read the words, unless the True or False has been edited since.
            pairs = zip(frame[field_name], frame.pop(field_name + WORDING), strict=True)
            frame[field_name] = [
                words if _agree(truth, words, field, codebook) else truth for truth, words in pairs
            ]
    table, recorded = table_from_frame(frame, name), given.attrs
    return AnswerSet(table, recorded.get("system"), recorded.get("domain", ""))


def _agree(truth: Any, words: object, field: Field, codebook: Codebook) -> bool:
    return isinstance(words, str) and not pd.isna(truth) and field.read(words, codebook) == truth


def _with_ids(answers: pd.DataFrame, name: str, gold: object, gold_rows: Table) -> pd.DataFrame:
    """The answers with ids that match the gold's. Rows are never matched by their order alone."""
    header, id_at = table_from_frame(answers.head(0), name), gold_rows.column(ID)
    if header.column(ID) is not None:
        if id_at is None and not header.find(TEXT_NAMES):
            raise UserError(f"{name}: has ids, and the gold has no column called id. Give it one.")
        return answers
    same_rows = isinstance(gold, pd.DataFrame) and answers.index.equals(gold.index)
    if same_rows and (answered := answers.attrs.get("notes_hash")):
        same_rows = answered == fingerprint(notes_of(gold_rows, None, None).texts)
    if not (same_rows and answers.index.is_unique):
        raise UserError(
            f"{name}: has no id column, and its rows cannot be matched to the gold's by their "
            "index. Give the notes an id column before you extract or correct them."
        )
    ids = range(1, len(answers) + 1) if id_at is None else [row[id_at] for row in gold_rows.rows]
    return answers.assign(id=list(map(as_text, ids)))


def leaderboard_frame(study: str | Path) -> pd.DataFrame:
    from cartella.benchmark.report.build import read_boards
    from cartella.benchmark.report.figures import leaderboard_rows

    frame = pd.DataFrame(leaderboard_rows(read_boards(find_study(study))))
    counts = frame.select_dtypes(exclude="float").columns.union(["rank"])
    return frame.assign(**frame[counts].convert_dtypes())


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        warnings.warn(_as_arguments(line), stacklevel=4)


@contextmanager
def _naming_arguments() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise type(error)(_as_arguments(str(error))) from None


def _as_arguments(message: str) -> str:
    """The engine's messages name options, such as `--text-column`. Here that is `text_column=`."""
    if re.search(r"\b(pytest benchmarks|cartella freeze|ollama|pip|dask) ", message):
        return message  # the options belong to a command that it quotes
    return OPTION.sub(lambda option: f"`{option[1].replace('-', '_')}=`", message)
