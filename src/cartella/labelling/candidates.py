"""The distinct notes of a user's file that could become gold."""

from collections.abc import Sequence
from dataclasses import dataclass

from cartella.corpus.notes import Notes
from cartella.errors import UserError
from cartella.labelling.roll import Enrolled, key_of
from cartella.study.columns import patient_column
from cartella.study.gold import Note, Split
from cartella.study.rows import MAX_NOTE_LENGTH
from cartella.tables.cells import as_text
from cartella.tables.table import counted

SPLITS: dict[str, Split | None] = {"dev": "dev", "train": "dev", "test": "test", "": None}


@dataclass(frozen=True, repr=False)
class Candidates:
    notes: dict[str, Enrolled]
    """By key, each with the id and the patient of its first row."""
    remarks: list[str]


def candidates(notes: Notes, group: str | None, taken: Sequence[Note]) -> Candidates:
    """The `taken` texts are gold already, or the prompts' examples."""
    table, first = notes.table, dict[str, int]()
    patient, side = patient_column(table, group), table.column("split")
    for position, text in enumerate(notes.texts):
        first.setdefault(text, position)
    found: dict[str, Enrolled] = {}
    for text in notes.distinct:
        position = first[text]
        row, own = table.rows[position], notes.ids[position]
        named = "" if patient is None else as_text(row[patient]).strip()
        split = "" if side is None else as_text(row[side]).strip().lower()
        if split not in SPLITS:
            raise UserError(
                f"{table.where(position)}, column {table.columns[side or 0]}: must be dev, test "
                "or empty. If the column means something else, rename it."
            )
        # An id that repeats is a patient's. Row numbers are nobody's.
        named = named or own * (notes.id_at is not None)
        one = Enrolled(own or f"row-{table.numbers[position]}", text, named, SPLITS[split])
        found.setdefault(one.key, one)
    known = found.keys() & {key_of(note.text) for note in taken}
    long = {key for key, one in found.items() if len(one.text) > MAX_NOTE_LENGTH}
    left_out = [
        (len(notes.distinct) - len(found), "that differ from another only in case or spacing"),
        (len(known), "that your other gold or the prompts' examples already have"),
        (len(long), f"of over {MAX_NOTE_LENGTH:,} characters"),
    ]
    remarks = [f"Left out: {counted(count, 'note')} {why}." for count, why in left_out if count]
    usable = {key: one for key, one in found.items() if key not in known and key not in long}
    if not usable:
        raise UserError(" ".join([f"{notes.path}: has no note to label.", *remarks]))
    return Candidates(usable, [*notes.remarks, _patients(notes, patient), *remarks])


def _patients(notes: Notes, column: int | None) -> str:
    if column is not None:
        return f"Patients are in {notes.table.columns[column]}."
    alike = f"Rows with one {notes.id_column} count as one patient" if notes.id_column else ""
    return (
        f"{alike or 'No column names the patient, so one may fall in both dev and test'}. "
        "If another column names the patient, pass --group-column."
    )
