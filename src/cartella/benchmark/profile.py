"""A run's profile: how often its notes fill each field, raise each flag, fail, or use odd words.

It holds counts and the study's own names, and no text of a note.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from pydantic import Field

from cartella.files.records import Settings
from cartella.study.gold.selection import text_key
from cartella.systems.answer import Answer

# One patient's notes are taken to be alike, until more cases than this show that they are not.
PRIOR_CASES = 3

Patients = Sequence[Sequence[str]]
"""The distinct notes of each patient."""


class NoteRate(Settings):
    """How many of some distinct notes have a trait."""

    count: int = Field(ge=0)
    of: int = Field(ge=0)
    design_effect: float = Field(default=1, ge=1)
    """How many of these notes tell as much as one independent note."""

    @property
    def share(self) -> float:
        return self.count / self.of if self.of else 0.0


class Rates(Settings):
    """The rates of several traits, among the same notes."""

    absent: NoteRate
    """The rate of a trait that no note has."""
    found: dict[str, NoteRate] = {}

    def __getitem__(self, trait: str) -> NoteRate:
        return self.found.get(trait, self.absent)


class WordProfile(Settings):
    unknown: Rates
    """The notes with any unknown word, and those with many."""
    bins: Rates


class Profile(Settings):
    fields: Rates
    """Among the notes that got an answer, as `flags` are. For NER, these are the labels."""
    flags: Rates
    failures: Rates
    words: WordProfile | None = None

    @property
    def notes(self) -> int:
        return self.failures.absent.of


def by_patient(texts: Sequence[str], patients: Sequence[Hashable] = ()) -> Patients:
    """Group the notes, with each counted once. A note with no patient stands alone."""
    firsts: dict[str, tuple[str, Hashable]] = {}
    for text, patient in zip(texts, patients or [""] * len(texts), strict=True):
        firsts.setdefault(text_key(text), (text, patient))
    firsts.pop("", None)
    groups = defaultdict(list)
    for text, patient in firsts.values():
        groups[(text,) if patient == "" else patient].append(text)
    return list(groups.values())


def rates(patients: Patients, traits: Callable[[str], Iterable[str]]) -> Rates:
    """Count the notes that have each trait, with Rao and Scott's design effect for patients."""
    counts, squares, products = Counter[str](), Counter[str](), Counter[str]()
    for notes in patients:
        for trait, count in Counter(trait for note in notes for trait in {*traits(note)}).items():
            counts[trait] += count
            squares[trait] += count * count
            products[trait] += count * len(notes)
    total, size_squares = sum(map(len, patients)), sum(len(notes) ** 2 for notes in patients)
    if not total:
        return Rates(absent=NoteRate(count=0, of=0))
    if_alike = size_squares / total

    def rate(trait: str) -> NoteRate:
        share = counts[trait] / total
        scatter = squares[trait] - 2 * share * products[trait] + share**2 * size_squares
        cases = total * share * (1 - share) / if_alike
        effect = (scatter / if_alike + PRIOR_CASES * if_alike) / (cases + PRIOR_CASES)
        return NoteRate(count=counts[trait], of=total, design_effect=round(max(effect, 1), 2))

    return Rates(absent=rate(""), found={trait: rate(trait) for trait in sorted(counts)})


def profile_answers(patients: Patients, answers: Mapping[str, Answer]) -> Profile:
    """The profile of the answers as applied, without `words`."""

    def filled(note: str) -> list[str]:
        answer = answers[note]
        return [value.field for value in answer.values] or [span.label for span in answer.spans]

    answered = [[note for note in notes if not answers[note].failed] for notes in patients]
    return Profile(
        fields=rates(answered, filled),
        flags=rates(answered, lambda note: (str(flag.kind) for flag in answers[note].flags)),
        failures=rates(
            patients, lambda note: [str(answers[note].status)] if answers[note].failed else []
        ),
    )
