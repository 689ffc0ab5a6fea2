"""Know a note again by hashes: its text, a near copy of it, or another note of its patient."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal
from zlib import crc32

import pydantic

from cartella.files.hashing import fingerprint
from cartella.files.markup import plain_text
from cartella.files.records import Settings
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import text_key
from cartella.study.values import fold

RUN_WORDS = 6
# A note with a typo mended shares more of its runs than this. Another on the same form has fewer.
NEAR_COPY = 0.7
FEWEST_RUNS = 10
# Words that the notes of more patients than this share are the ward's form.
FORM_NOTES = 10
CACHED_NOTES = 8192


def plain_words(text: str) -> list[str]:
    """A text's words and numbers, which stay the same if it is tokenised and joined again."""
    return re.findall(r"[^\W\d_]+|\d+", fold(text))


def hashed_word_runs(words: Sequence[str]) -> set[int]:
    starts = range(len(words) - RUN_WORDS + 1)
    return {crc32(" ".join(words[at : at + RUN_WORDS]).encode()) for at in starts}


@lru_cache(CACHED_NOTES)
def _hashes(text: str) -> tuple[frozenset[str], frozenset[int]]:
    """The hashes of a text, with its markup and without, and those of its runs of words."""
    forms = [plain_words(form) for form in {text, plain_text(text).text}]
    marks = frozenset(fingerprint("text", "".join(words)) for words in forms)
    return marks, frozenset(hashed_word_runs(min(forms, key=len)))


def _marks(note: Note) -> frozenset[str]:
    spellings = {note.group, text_key(note.group)} if note.group else set()
    return _hashes(note.text)[0] | {fingerprint("patient", patient) for patient in spellings}


def _runs(note: Note) -> frozenset[int]:
    return _hashes(note.text)[1]


class SeenNotes(Settings):
    """Hashes of the notes that a system learnt from. Making them differently needs a version."""

    version: Literal[1, 2] = 2
    marks: frozenset[str] = frozenset()
    runs: frozenset[int] = frozenset()
    form: frozenset[int] = frozenset()
    """The runs that many patients' notes have. They make no note a copy. Version 1 has none."""

    @classmethod
    def of(cls, notes: Iterable[Note], *, by_sentence: bool = False) -> "SeenNotes":
        """With `by_sentence`, each note may go on where the one before it ended."""
        notes = list(notes)
        by_patient = defaultdict[str, set[int]](set)
        for note in notes:
            by_patient[text_key(note.group or note.text)] |= _runs(note)
        patients = Counter(run for runs in by_patient.values() for run in runs)
        runs = set(patients)
        if by_sentence:
            runs |= hashed_word_runs([word for note in notes for word in plain_words(note.text)])
        form = frozenset(run for run, count in patients.items() if count > FORM_NOTES)
        return cls(marks=frozenset().union(*map(_marks, notes)), runs=frozenset(runs), form=form)

    @pydantic.field_serializer("marks", "runs", "form")
    def _in_order(self, hashes: frozenset[Any]) -> list[Any]:
        """So that the same notes give the same file, and the system the same digest."""
        return sorted(hashes)

    def __or__(self, other: "SeenNotes") -> "SeenNotes":
        marks, runs = self.marks | other.marks, self.runs | other.runs
        return SeenNotes(marks=marks, runs=runs, form=self.form | other.form)

    def saw(self, note: Note) -> bool:
        """Whether it learnt from this text, a near copy of it, or another note of its patient."""
        if not self.marks.isdisjoint(_marks(note)):
            return True
        runs = _runs(note) - self.form
        return len(runs) >= FEWEST_RUNS and len(runs & self.runs) >= NEAR_COPY * len(runs)

    def __repr__(self) -> str:
        return f"Seen({len(self.marks)} marks)"


def apart_from(notes: Sequence[Note], held_out: Sequence[Note]) -> list[Note]:
    """The notes that a system may learn from, and still be scored on every note of `held_out`."""
    forbidden = SeenNotes.of(held_out) | SeenNotes(form=SeenNotes.of(notes).form)
    kept = [note for note in notes if not forbidden.saw(note)]
    # A note may also hold the whole of a shorter one, or two notes may each hold half of it.
    while copied := list(filter((seen := SeenNotes.of(kept)).saw, held_out)):
        places = set[int]()
        for note in copied:
            runs = _runs(note) - seen.form
            places.add(max(range(len(kept)), key=lambda at: len(_runs(kept[at]) & runs)))
        kept = [note for at, note in enumerate(kept) if at not in places]
    return kept
