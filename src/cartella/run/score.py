"""Score a file of answers, wherever they came from, against a gold file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cartella.backends.chat import Status
from cartella.errors import UserError
from cartella.scoring.grader import Grader, Grades
from cartella.study.codebook import Codebook
from cartella.study.folder import Study
from cartella.study.gold import Note, Split, read_gold
from cartella.study.roster import Encoder
from cartella.study.rows import Label, Row, read_rows
from cartella.study.selection import labelled
from cartella.study.tasks import Task
from cartella.systems.answer import Answer

MISSING = Answer("missing")


class AnswerRow(Row):
    status: Label = ""


def read_answers(
    path: Path, task: Task, codebook: Codebook, gold: Sequence[Note]
) -> dict[str, Answer]:
    notes = {note.id: note for note in gold}
    answers = {}
    for where, row in read_rows([path], AnswerRow, codebook):
        if row.id not in notes:
            raise UserError(f"{where}: its id is not in the gold. Are these the right two files?")
        if row.status.lower() not in ("", Status.OK):
            answers[row.id] = Answer(row.status[:40])
        elif getattr(row, task.key) is not None:
            answers[row.id] = Answer(corrected=row.corrected or "", fields=row.fields or {})
        elif notes[row.id].labelled_for(task):
            raise UserError(
                f'{where}: has no "{task.key}". Add it, or a "status" that names the failure.'
            )
    if not answers:
        raise UserError(f"{path}: holds no answers.")
    return answers


def score_file(
    study: Study,
    task: Task,
    *,
    domain: str,
    gold_path: Path,
    answers_path: Path,
    split: Split | None,
    encoders: Mapping[str, Encoder],
) -> tuple[Grades, int]:
    """The grades, and how many notes have no label to score. A missing answer has failed."""
    codebook = study.domain(domain).codebook
    gold = read_gold([gold_path], codebook)
    notes, unlabelled = labelled(gold, task, split, str(gold_path))
    answers = read_answers(answers_path, task, codebook, gold)
    grader = Grader(study, task, codebook, notes, encoders)
    return grader.grade([answers.get(note.id, MISSING) for note in notes]), unlabelled
