"""The distinct notes of a user's file that could become gold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cartella.corpus.notes import Notes
from cartella.errors import UserError
from cartella.files.tables.cells import as_text
from cartella.files.tables.table import Table
from cartella.files.wording import counted
from cartella.labelling.sample.enrolment import SampleNote, key_of
from cartella.study.gold.columns import patient_column, split_column, standard_split
from cartella.study.gold.notes import Note
from cartella.study.gold.rows import MAX_NOTE_LENGTH
from cartella.study.options import Split

SPLIT_CELLS: dict[str, Split | None] = {"dev": "dev", "test": "test", "": None}


@dataclass(frozen=True, repr=False)
class CandidateNotes:
    """The notes of a file that may be labelled, and what is known of their patients."""

    notes: dict[str, SampleNote]
    """By key, each with the id and the patient of its first row."""
    gold: list[Note]
    """The other gold, each note with its patient where it or this file tells."""
    remarks: list[str]
    patients: dict[str, str]
    """The patient of every note of the file, by the note's key."""

    def with_known_split(self, enrolled: Iterable[SampleNote]) -> list[Note]:
        """The gold and the enrolled notes: twice, where this file names another patient."""
        notes = [*self.gold, *(note.as_gold() for note in enrolled)]
        renamed = [
            replace(note, group=patient)
            for note in notes
            if (patient := self.patients.get(key_of(note.text))) and patient != note.group
        ]
        return [*notes, *renamed]


def find_candidates(
    notes: Notes, group: str | None, gold: Sequence[Note], examples: Sequence[Note]
) -> CandidateNotes:
    """The file's distinct notes, without those in the other `gold` or the prompts' examples."""
    by_key = distinct_notes(notes, group)
    known = by_key.keys() & {key_of(note.text) for note in (*gold, *examples)}
    long = {key for key, note in by_key.items() if len(note.text) > MAX_NOTE_LENGTH}
    left_out = [
        (len(notes.distinct) - len(by_key), "like another but for case or spacing"),
        (len(known), "that your other gold or the prompts' examples already have"),
        (len(long), f"of over {MAX_NOTE_LENGTH:,} characters"),
    ]
    remarks = [f"Left out: {counted(count, 'note')} {why}." for count, why in left_out if count]
    usable = {key: note for key, note in by_key.items() if key not in known and key not in long}
    if not usable:
        raise UserError(" ".join([f"{notes.path}: has no note to label.", *remarks]))
    groups = {key: note.group for key, note in by_key.items()}
    remarks = [*notes.remarks, patient_remark(notes, group), *remarks]
    return CandidateNotes(usable, with_patients(gold, notes, group, by_key), remarks, groups)


def distinct_notes(notes: Notes, group: str | None) -> dict[str, SampleNote]:
    """By key, each with the id, the patient and any split of its first row."""
    patients, first = notes.named_patients(group), dict[str, int]()
    splits = _given_splits(notes.table, patients)
    for position, text in enumerate(notes.texts):
        first.setdefault(text, position)
    by_key: dict[str, SampleNote] = {}
    for text in notes.distinct:
        at = first[text]
        note_id = notes.ids[at] or f"row-{notes.table.numbers[at]}"
        by_key.setdefault(key_of(text), SampleNote(note_id, text, patients[at], splits[at]))
    return by_key


def with_patients(
    gold: Sequence[Note], notes: Notes, group: str | None, by_key: Mapping[str, SampleNote]
) -> list[Note]:
    """The gold, each note with its patient where it or the file tells."""
    by_id = patient_column(notes.table, group) is None and notes.id_at is not None

    def patient_of(note: Note) -> str:
        if same := by_key.get(key_of(note.text)):
            return same.group
        return note.id if by_id else ""

    return [replace(note, group=note.group or patient_of(note)) for note in gold]


def _given_splits(table: Table, patients: Sequence[str]) -> list[Split | None]:
    """Each row's split, if the file has that column. An empty cell follows its patient."""
    if (column := split_column(table)) is None:
        return [None] * len(patients)
    splits, firsts = list[Split | None](), dict[str, int]()
    for at, (row, patient) in enumerate(zip(table.rows, patients, strict=True)):
        where = f"{table.where(at)}, column {table.columns[column]}"
        if (cell := standard_split(as_text(row[column]))) not in SPLIT_CELLS:
            raise UserError(
                f"{where}: must be dev, test or empty. If it means something else, rename it."
            )
        splits.append(SPLIT_CELLS[cell])
        if patient and cell and splits[firsts.setdefault(patient, at)] != splits[at]:
            raise UserError(
                f"{where}: differs from this patient's row {table.numbers[firsts[patient]]}. "
                "Put both in one, or rename the column to have them drawn."
            )
    return [splits[firsts.get(patient, at)] for at, patient in enumerate(patients)]


def patient_remark(notes: Notes, group: str | None) -> str:
    if (column := patient_column(notes.table, group)) is not None:
        return f"Patients are in {notes.table.columns[column]}."
    alike = f"Rows with one {notes.id_column} count as one patient" if notes.id_column else ""
    return (
        f"{alike or 'No column names the patient, so one may fall in both dev and test'}. "
        "If another column names the patient, pass --group-column."
    )
