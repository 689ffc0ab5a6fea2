"""`score` and `compare`: grade answers, wherever they came from, against gold."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cartella.benchmark.looks import record_look
from cartella.corpus.provenance import Provenance, record_path, recorded_encoding
from cartella.errors import UserError
from cartella.files.outputs import Output
from cartella.files.records import read_json
from cartella.files.tables.table import Table
from cartella.files.tables.writing import TABLE_SUFFIXES, check_target, write_table
from cartella.files.terminal import table_lines
from cartella.files.wording import counted, listed
from cartella.models.chat import Status
from cartella.scoring.cells import breakdown_fields, cells_of, has_typed_cells
from cartella.scoring.counts import Confusion
from cartella.scoring.free_text import TEXT_F1
from cartella.scoring.grader import FEW, Grader, Grades
from cartella.scoring.spans import counts_by_label
from cartella.scoring.statistics.bootstrap import cluster_sums
from cartella.scoring.statistics.paired import Comparison, compare, p_text
from cartella.scoring.tasks import SCORING, Mismatch
from cartella.study.codebook import Codebook
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.notes import Note, read_gold, row_spans
from cartella.study.gold.rows import AnswerRow, read_rows
from cartella.study.gold.selection import (
    labelled_notes,
    never_scored,
    only_fields,
    refuse_leak,
    text_key,
)
from cartella.study.options import Split
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, answers_hash, plain_values
from cartella.systems.trained.store import TrainedSystem, list_trained, unseen_notes

MISSING = Answer("missing")
AnswersById = dict[str, Answer]
COLUMNS = ["id", "field", "record", "mismatch", "gold", "answer", "text"]


def read_answers(
    source: Path | Table,
    task: Task,
    domain: Domain,
    gold: Sequence[Note],
    *,
    subset: bool,
    encoding: str | None = None,
) -> AnswersById:
    """The answers, by their ids. With `subset`, those that the gold lacks are passed over."""
    notes, texts = {note.id: note for note in gold}, {note.text for note in gold}
    answers: AnswersById = {}

    def wanted(row: AnswerRow) -> bool:
        """Whether the gold labels this row. Of a patient's visits, it is the one with its note."""
        if row.id not in notes:
            return False
        return row.text is None or (
            text_key(row.text) == text_key(notes[row.id].text) and row.id not in answers
        )

    rows = read_rows(
        [source], AnswerRow, domain.codebook, domain.decimals, wanted if subset else None, encoding
    )
    for where, row in rows:
        if row.id not in notes:
            if _bare_id(row.id) in map(_bare_id, notes):
                raise UserError(
                    f"{where}: its id is written otherwise in the gold, as 7, 007 and 7.0 are. "
                    "Keep the ids as text in both."
                )
            raise UserError(
                f"{where}: its id is not in the gold. Are these the right two files? "
                "If the gold labels only some of the notes, add --subset."
            )
        if row.text in texts and row.text != notes[row.id].text and not subset:
            raise UserError(
                f"{where}: its note has another id in the gold. Give both files an id column: "
                "without one, rows are matched by their order."
            )
        if row.status.lower() not in ("", Status.OK):
            # It is printed, and more than one word may be an error that quotes the note.
            named = row.status.replace("-", "_").isidentifier()
            answers[row.id] = Answer(row.status[:40] if named else "other")
        elif getattr(row, task.kind.key) is not None:
            text = notes[row.id].text
            spans = row_spans(row, text, domain.codebook, where, any_label=True)
            answers[row.id] = Answer(
                corrected=row.corrected or "",
                values=plain_values(row.fields or {}),
                spans=spans or (),
            )
        elif notes[row.id].labelled_for(task):
            raise UserError(
                f'{where}: has no "{task.kind.key}". Add it, or a "status" that names the failure. '
                f"Are these answers for {task}?"
            )
    if not answers:
        which = " to the notes of this gold" if subset else ""
        raise UserError(f"{_name(source)}: holds no answers{which}.")
    return answers


def _bare_id(text: str) -> str:
    return text.removesuffix(".0").lstrip("0")


def _name(source: Path | Table) -> Path:
    return source.path if isinstance(source, Table) else source


@dataclass(frozen=True)
class AnswerSet:
    """One file or table of answers, and what its provenance tells of it."""

    source: Path | Table
    system: Mapping[str, Any] | None = None
    """The `system` of its provenance record, if it has one."""
    domain: str = ""
    rows_decided: int = 0

    @classmethod
    def in_file(cls, path: Path) -> "AnswerSet":
        if not record_path(path).exists():
            return cls(path)
        record = read_json(record_path(path), Provenance)
        decided = record.review["rows_decided"] if record.review else 0
        return cls(path, record.system, record.domain, decided)

    def trained(self, study: Study) -> TrainedSystem | None:
        """The trained system that gave these answers, if one did. It knows what it learnt from."""
        if not (tagger := self.system and self.system.get("tagger")):
            return None
        for saved in list_trained(study, self.domain):
            if saved.card.digest == tagger["digest"]:
                return saved
        raise UserError(
            f"{_name(self.source)}: is the work of {tagger['name']}, a trained system that this "
            "study no longer has as it was, so the notes that it learnt from cannot be left "
            "out. Run `cartella apply` again."
        )


@dataclass(frozen=True)
class ScoredAnswers:
    """The grades of one or two sets of answers to the same gold notes."""

    grades: list[Grades]
    """One for each set."""
    clusters: list[int]
    """For each scored note, the number of its cluster."""
    headline: str
    codebook: Codebook
    mismatches: list[Mismatch]
    """Where the first set differs from the gold."""
    remarks: list[str]
    """What was not scored, and what may have been meant."""
    warnings: list[str]
    """Why the scores may not be the system's own."""

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The second set minus the first, on every metric."""
        names = list(dict.fromkeys(name for grades in self.grades for name in grades.counts))
        no_cases = [(0.0, 0.0)] * len(self.clusters)
        before, after = (
            cluster_sums([grades.counts.get(name, no_cases) for name in names], self.clusters)
            for grades in self.grades
        )
        return dict(zip(names, compare(before, after), strict=True))

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """The figures of `--json` and of the Python API: scores, or for two sets differences."""
        if len(self.grades) == 1:
            return {name: asdict(estimate) for name, estimate in self.grades[0].estimates.items()}
        return {
            name: {"difference": gap.value, "low": gap.low, "high": gap.high, "p": pair.p}
            for name, pair in self.comparisons.items()
            for gap in [pair.difference]
        }


def score_answers(
    study: Study,
    task: Task,
    gold: Path | Table,
    answers: Sequence[AnswerSet],
    *,
    domain: str,
    split: Split | None = None,
    subset: bool = False,
    fields: Sequence[str] = (),
    cosine: bool = False,
    encoders: Sequence[str] = (),
    encoding: str | None = None,
) -> ScoredAnswers:
    """A missing answer has failed. With `fields`, the gold labels no others."""
    chosen_encoders = study.roster.pick_encoders(list(encoders), defaults=cosine)
    trained = [system for answer_set in answers if (system := answer_set.trained(study))]
    paths = [answer_set.source for answer_set in answers if isinstance(answer_set.source, Path)]
    encoding = recorded_encoding(encoding, _name(gold), *paths)
    scored_domain = study.domain(domain)
    codebook, gold_name = scored_domain.codebook, str(_name(gold))
    all_notes = read_gold(
        [gold], codebook, scored_domain.decimals, any_label=task.kind.any_label, encoding=encoding
    )
    if task.kind.fields(codebook) and all(note.fields is None for note in all_notes):
        raise UserError(
            f'{gold_name}: no note has "fields", nor a column named like one of {domain}. '
            "Is --domain right?"
        )
    pool, unlabelled = labelled_notes(
        only_fields(all_notes, fields, codebook), task, split, gold_name
    )
    refuse_leak(pool, all_notes, split)
    if not (notes := unseen_notes(pool, trained)):
        raise UserError(
            f"{gold_name}: the system that gave the answers learnt from every one of these "
            f"{len(pool)} notes. Score it on others, such as --split test."
        )
    by_id = [
        read_answers(
            answer_set.source, task, scored_domain, all_notes, subset=subset, encoding=encoding
        )
        for answer_set in answers
    ]
    in_order = [[answered.get(note.id, MISSING) for note in notes] for answered in by_id]
    grader = Grader(study, task, codebook, notes, chosen_encoders)
    grades = list(map(grader.grade, in_order))
    _record_looks(study, domain, task, notes, by_id)
    remarks = []
    if unlabelled:
        remarks.append(f'Not scored: {unlabelled} with no "{task.kind.key}" in the gold.')
    if seen := len(pool) - len(notes):
        remarks.append(f"Not scored: {seen} that the system learnt from.")
    unscored = never_scored(notes, codebook, task)
    if unscored := [name for name in unscored if not fields or name in map(codebook.label, fields)]:
        remarks.append(f"Not scored, with no labels in the gold: {', '.join(unscored)}.")
    pairs = zip(notes, in_order[0], strict=True)
    return ScoredAnswers(
        grades,
        grader.clusters,
        grader.scorecard.headline,
        codebook,
        mismatches=[
            mismatch for pair in pairs for mismatch in SCORING[task].mismatches(*pair, codebook)
        ],
        remarks=[*remarks, *_hints(notes, by_id, grades[0], codebook), *_wrong_text(grades)],
        warnings=list(_warnings(study, domain, task, notes, answers)),
    )


def _record_looks(
    study: Study, domain: str, task: Task, notes: Sequence[Note], by_id: Sequence[AnswersById]
) -> None:
    """Each set of answers to `test` notes counts as a look at them."""
    tested = [[note for note in notes if note.split == "test" and note.id in ids] for ids in by_id]
    if any(tested) and not study.packaged and os.access(study.root, os.W_OK):
        for answers, answered in zip(by_id, tested, strict=True):
            subject = answers_hash([answers[note.id] for note in answered])
            record_look(study, domain, task, subject, answered)


def _wrong_text(grades: Sequence[Grades]) -> Iterator[str]:
    for side, graded in zip(["The"] if len(grades) == 1 else ["A's", "B's"], grades, strict=True):
        if graded.wrong_text:
            yield f"{side} free text is wrong: {TEXT_F1} is {graded.estimates[TEXT_F1]}."


def _hints(
    notes: Sequence[Note], by_id: Sequence[AnswersById], grades: Grades, codebook: Codebook
) -> Iterator[str]:
    """Point out signs that an option was forgotten."""
    if never_filled := [name for name in grades.never_filled if name in codebook.fields]:
        yield (
            f"The gold never fills {', '.join(never_filled)}, so each answer there counts as "
            "invented. If it labels only some fields, name them with --fields."
        )
    given = {name for answer in by_id[0].values() for name in answer.fields}
    answered = [note for note in notes if not by_id[0].get(note.id, MISSING).failed]
    wanted = Counter(
        name for note in answered for name in (note.fields or {}).keys() - note.unscored
    )
    if lacking := [name for name in grades.states.keys() - given if wanted[name] > FEW]:
        yield f"No answer fills {', '.join(sorted(lacking))}. Is its column missing?"
    splits = {note.split for note in notes if any(note.id in answers for answers in by_id)}
    if len(splits) == 1 and any(note.split not in splits for note in notes):
        yield f"Only {min(splits)} notes have answers. Did you mean --split {min(splits)}?"


def _warnings(
    study: Study, domain: str, task: Task, notes: Sequence[Note], answers: Sequence[AnswerSet]
) -> Iterator[str]:
    for answer_set in answers:
        name = _name(answer_set.source)
        if answer_set.rows_decided:
            yield (
                f"{name}: a person decided {answer_set.rows_decided:,} of its rows, so these are "
                "the scores of the reviewed table. For the system's own, run `cartella apply` to "
                "another file."
            )
        if answer_set.system is not None:
            continue
        able = [system for system in list_trained(study, domain) if system.does(task)]
        if learnt := len(notes) - len(unseen_notes(notes, able)):
            fix = "Leave those notes out."
            if isinstance(answer_set.source, Path):
                fix = f"Put {record_path(name).name} beside it to leave them out."
            yield (
                f"{name}: has no provenance record. If a trained system wrote it, these scores "
                f"are too high: this study's learnt from {learnt} of the notes. {fix}"
            )


def score_lines(scored: ScoredAnswers) -> list[str]:
    [grades] = scored.grades
    rows = [[name, str(estimate)] for name, estimate in grades.estimates.items()]
    return [
        f"{counted(len(scored.clusters), 'note')}, {grades.failed_text}",
        *scored.remarks,
        *table_lines(["metric", "value [95%]"], rows),
        *_breakdown_lines(scored),
        "",
        f"The headline is {scored.headline}.",
    ]


def _breakdown_lines(scored: ScoredAnswers) -> list[str]:
    """Each field or label, with the gold rows of its mismatches. It quotes no note, id or value."""
    [grades] = scored.grades
    fields = breakdown_fields(scored.codebook.fields)
    typed = {
        name: counts.confusion
        for name, counts in grades.fields.items()
        if has_typed_cells(fields[name])
    }
    places: defaultdict[str, dict[str, None]] = defaultdict(dict)
    owners = {
        own: name for name, field in scored.codebook.fields.items() for own in cells_of(name, field)
    }
    for mismatch in scored.mismatches:
        for name in (mismatch.name, owners.get(mismatch.name, mismatch.name)):
            places[name][mismatch.note.where.rpartition(" ")[2]] = None
    return [
        *_count_lines("field", typed, places),
        *_count_lines("free text, by words", grades.words),
        *_count_lines("label", counts_by_label(grades.spans), places),
    ]


def _count_lines(
    heading: str,
    by_name: Mapping[str, Confusion],
    places: Mapping[str, Iterable[str]] | None = None,
) -> list[str]:
    rows = []
    for name, counts in by_name.items():
        ratios = counts.ratios().values()
        scores = [f"{part / whole:.3f}" if whole else "" for part, whole in ratios]
        if any(scores):
            differing = [] if places is None else [listed(list(places.get(name, ())))]
            rows.append([name, *scores, *map(str, (counts.tp, counts.fp, counts.fn)), *differing])
    headers = [heading, "precision", "recall", "F1", "TP", "FP", "FN"]
    if places is not None:
        headers.append("gold rows that differ")
    return ["", *table_lines(headers, rows)] if rows else []


def failure_lines(scored: ScoredAnswers) -> list[str]:
    """How many notes each of two sets failed."""
    return [
        f"{side}: {grades.failed_text}" for side, grades in zip("AB", scored.grades, strict=True)
    ]


def comparison_lines(scored: ScoredAnswers) -> list[str]:
    rows = []
    for name, pair in scored.comparisons.items():
        estimates = (str(grades.estimates.get(name, "no cases")) for grades in scored.grades)
        values = [estimate.partition(" [")[0] for estimate in estimates]
        p = "" if pair.p is None else p_text(pair.p)
        rows.append([name, *values, f"{pair.difference:+.3f}", p, str(pair.differing)])
    return [
        f"{len(scored.clusters)} notes in {max(scored.clusters) + 1} independent clusters",
        *failure_lines(scored),
        *scored.remarks,
        *table_lines(["metric", "A", "B", "B - A [95%]", "p", "clusters that differ"], rows),
        "p is two-sided and uncorrected: choose your metric before you look.",
    ]


def mismatch_output(path: Path, task: Task, inputs: list[Path]) -> Output:
    if not task.kind.part:
        raise UserError("--mismatches lists fields or spans, so it is for extraction and ner.")
    check_target(path, TABLE_SUFFIXES, inputs)
    return Output(path, "score")


def write_mismatches(output: Output, scored: ScoredAnswers) -> Path:
    has_lists = any(field.kind.has_records for field in scored.codebook.fields.values())
    columns = [name for name in COLUMNS if has_lists or name != "record"]

    def row(miss: Mismatch) -> list[str | None]:
        cells = (
            miss.note.id,
            miss.name,
            miss.record,
            miss.kind,
            miss.gold,
            miss.given,
            miss.note.text,
        )
        by_column = dict(zip(COLUMNS, cells, strict=True))
        return [by_column[name] or None for name in columns]

    return output.write(lambda draft: write_table(draft, columns, map(row, scored.mismatches)))
