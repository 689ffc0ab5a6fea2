"""The user's own `dev` gold as a prompt's examples: never a note's own, nor its patient's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from rapidfuzz.distance import Indel

from cartella.files.hashing import fingerprint
from cartella.files.markup import plain_text
from cartella.study.domain import Domain
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import text_key
from cartella.study.prompts import Prompts
from cartella.study.similarity import TextIndex
from cartella.study.tasks import Task
from cartella.systems.trained.seen import (
    FEWEST_RUNS,
    NEAR_COPY,
    SeenNotes,
    hashed_word_runs,
    plain_words,
)
from cartella.systems.trained.training import in_plain_text, without_test

# In characters, with the answers. A long note gets fewer examples, so that they cost it no reply.
LONGEST_EXAMPLE, ROOM_WITH_NOTE = 4000, 12_000
# A short note has too few runs of words to tell a copy by. One with a typo mended has the same
# numbers, and this share of its characters.
SAME_CHARACTERS = 0.9


def _spelling(text: str) -> str:
    """What the copies of a plain text share, whatever their case, spacing and punctuation."""
    return "".join(plain_words(text))


def _numbers(spelling: str) -> str:
    return re.sub(r"\D", "", spelling)


class _Relatives:
    """Finds the notes that may give away the answer to a text."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self._form = SeenNotes.of(notes).form
        self._patients = defaultdict[str, set[str]](set)
        self._spellings = defaultdict[str, set[str]](set)
        self._holders = defaultdict[int, list[str]](list)
        self._by_numbers = defaultdict[str, list[str]](list)
        self._run_counts: dict[str, int] = {}
        for note in notes:
            text = plain_text(note.text).text
            self.add_patient(spelling := _spelling(text), note.group)
            if spelling not in self._run_counts:
                self._run_counts[spelling] = len(runs := self._runs(text))
                self._by_numbers[_numbers(spelling)].append(spelling)
                for run in runs:
                    self._holders[run].append(spelling)

    def _runs(self, text: str) -> set[int]:
        return hashed_word_runs(plain_words(text)) - self._form

    def add_patient(self, spelling: str, patient: str) -> None:
        if spelling and (key := text_key(patient)):
            self._patients[spelling].add(key)
            self._spellings[key].add(spelling)

    def of(self, text: str) -> set[str]:
        """The spellings of the text, of its near copies, and of all the notes of their patients."""
        runs = self._runs(text)
        shared = Counter(spelling for run in runs for spelling in self._holders.get(run, ()))
        copies = {own := _spelling(text)}
        for spelling in self._by_numbers.get(_numbers(own), ()):
            if Indel.normalized_similarity(own, spelling, score_cutoff=SAME_CHARACTERS):
                copies.add(spelling)
        for spelling, count in shared.items():
            # Either may be the longer, and hold the other.
            sizes = len(runs), self._run_counts[spelling]
            if any(size >= FEWEST_RUNS and count >= NEAR_COPY * size for size in sizes):
                copies.add(spelling)
        patients = {patient for copy in copies for patient in self._patients.get(copy, ())}
        return copies.union(*(self._spellings[patient] for patient in patients))


class GoldExamples:
    """The notes of the private gold that a task's prompts may show. It is read on first use."""

    def __init__(self, domain: Domain, task: Task) -> None:
        self._domain, self._task = domain, task

    @cached_property
    def _dev(self) -> list[Note]:
        gold = self._domain.gold if self._domain.private else []
        return [note for note in gold if note.split == "dev"]

    @cached_property
    def _chosen(self) -> list[Note]:
        """In an order of their own, so that sorting a gold file changes no prompt."""
        task, fields = self._task, self._task.kind.fields(self._domain.codebook)
        # A reply cannot say that a field is unknown, so the model would learn that it is empty.
        whole = (n for n in self._dev if n.labelled_for(task) and n.unscored.isdisjoint(fields))
        fitting = [note for note in whole if self._size(in_plain_text(note)) <= LONGEST_EXAMPLE]
        apart = without_test(fitting, self._domain)[0] if fitting else []
        return sorted(apart, key=lambda note: fingerprint(note.text, note.id))

    def _size(self, note: Note) -> int:
        return len(note.text) + len(str(self._label(note)))

    def _label(self, note: Note) -> object:
        return sorted(note.texts.items()) if self._task.kind.part else note.corrected

    @cached_property
    def notes(self) -> list[Note]:
        """Each distinct note once, in plain text, which is how a model is given any note."""
        by_spelling = {_spelling(note.text): note for note in map(in_plain_text, self._chosen)}
        return [
            replace(note, corrected=note.corrected and plain_text(note.corrected).text)
            for spelling, note in by_spelling.items()
            if spelling
        ]

    @cached_property
    def hash(self) -> str:
        return fingerprint([(note.text, self._label(note), note.group) for note in self.notes])

    @cached_property
    def seen(self) -> SeenNotes:
        return SeenNotes.of(self._chosen)

    @cached_property
    def _relatives(self) -> _Relatives:
        # A note that is no example still ties its text to its patient.
        return _Relatives(self._dev)

    @cached_property
    def _index(self) -> TextIndex:
        return TextIndex([note.text for note in self.notes])

    def add_patients(self, notes: Iterable[tuple[str, str]]) -> None:
        """Take the patient of each text from an export. Call it before any of them is answered."""
        for text, patient in notes:
            self._relatives.add_patient(_spelling(plain_text(text).text), patient)

    def nearest(self, text: str, count: int, answered: str) -> list[Note]:
        barred, room = self._relatives.of(answered), ROOM_WITH_NOTE - len(answered)
        chosen: list[Note] = []
        for at in self._index.by_nearness(text):
            if len(chosen) >= count or room <= 0:
                break
            size, spelling = self._measures[at]
            if size <= room and spelling not in barred:
                chosen.append(self.notes[at])
                room -= size
        return chosen

    @cached_property
    def _measures(self) -> list[tuple[int, str]]:
        return [(self._size(note), _spelling(note.text)) for note in self.notes]


def prompts_with_gold(domain: Domain, task: Task) -> Prompts:
    """The task's prompts as a model is sent them, with examples from any private `dev` gold."""
    return domain.prompts(task, gold=GoldExamples(domain, task))


def gold_examples(prompts: Prompts, name: str) -> GoldExamples | None:
    """The gold that a prompt takes its examples from, if it does."""
    gold = prompts.gold_shown_by(name)
    return gold if isinstance(gold, GoldExamples) else None
