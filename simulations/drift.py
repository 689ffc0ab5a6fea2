"""How often `apply` says that a run has drifted, when it has and when it has not.

Invented notes go through the product's own counting and tests. Real notes are redrawn too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from cartella.benchmark.profile import (
    Profile,
    WordProfile,
    by_patient,
    profile_answers,
    rates,
)
from cartella.corpus.drift.comparison import find_drift
from cartella.corpus.drift.words import OddWords
from cartella.study.folder import Study, packaged_root
from cartella.study.tasks import Task
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.rules import Rules

FLAG_RATES = (0.15, 0.08, 0.04, 0.02, 0.01, 0.005)
FAILURE_RATES = (0.02, 0.002)
UNKNOWN_RATES = (0.5, 0.1)
# By Zipf's law: the commonest odd word is in 30% of the notes.
WORD_RATES = tuple(0.3 / rank for rank in range(1, 301))
WATCHED = "0"


@dataclass(frozen=True)
class Ward:
    """A source of notes."""

    fields: Sequence[float] = tuple(np.geomspace(0.9, 0.02, 20))
    """Each field's fill rate."""
    words: Sequence[float] = WORD_RATES
    visits: float = 1
    """The mean number of a patient's notes."""
    alike: float = 0
    """The correlation between two notes of one patient."""
    copies: float = 1
    """The mean number of a note's rows."""

    def profile(self, notes: int, random: Generator) -> Profile:
        patient = np.repeat(np.arange(notes), random.geometric(1 / self.visits, notes))[:notes]
        rows = np.repeat(np.arange(notes), random.geometric(1 / self.copies, notes))
        patients = by_patient(list(map(str, rows)), patient[rows].tolist())

        def drawn(shares: Sequence[float]):
            own, patients_own, coin = random.random((3, notes, len(shares)))
            has = np.where(coin < np.sqrt(self.alike), patients_own[patient], own) < shares
            return rates(patients, lambda note: map(str, has[int(note)].nonzero()[0].tolist()))

        return Profile(
            fields=drawn(self.fields),
            flags=drawn(FLAG_RATES),
            failures=drawn(FAILURE_RATES),
            words=WordProfile(unknown=drawn(UNKNOWN_RATES), bins=drawn(self.words)),
        )


def false_alarms(ward: Ward, reference: int, notes: int, runs: int, random: Generator) -> float:
    pairs = ((ward.profile(reference, random), ward.profile(notes, random)) for _ in range(runs))
    return float(np.mean([find_drift(*pair) is not None for pair in pairs]))


def caught(
    rate: float,
    reference: int,
    notes: int,
    runs: int,
    random: Generator,
    *,
    kept: float = 0.5,
    renamed: bool = False,
) -> float:
    """The share of runs that name a field, one of 20, whose fill rate fell to `kept` of `rate`.

    If it was `renamed`, a new word is in as many notes as the field lost.
    """
    before = Ward([rate, *Ward.fields[1:]])
    after = replace(before, fields=[rate * kept, *Ward.fields[1:]])
    if renamed:
        after = replace(after, words=[*WORD_RATES, rate * (1 - kept)])
    pairs = ((before.profile(reference, random), after.profile(notes, random)) for _ in range(runs))
    found = (find_drift(*pair) for pair in pairs)
    named = [bool(drift) and WATCHED in [field.name for field in drift.fields] for drift in found]
    return float(np.mean(named))


def false_alarms_on_gold(domain: str, task: Task, runs: int, random: Generator) -> float:
    """Split a shipped domain's notes in two at random, and compare the rules' answers."""
    lexer = Lexer(Study.find(packaged_root()).domain(domain))
    answers = {note.text: Rules(task, lexer).read(note.text) for note in lexer.domain.gold}
    texts = list(answers)

    def profile(places: Sequence[int]) -> Profile:
        patients = by_patient([texts[at] for at in places])
        words = OddWords(lexer).profile(patients)
        return profile_answers(patients, answers).model_copy(update={"words": words})

    halves = (np.array_split(random.permutation(len(texts)), 2) for _ in range(runs))
    return float(np.mean([find_drift(*map(profile, pair)) is not None for pair in halves]))
