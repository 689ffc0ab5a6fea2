"""Split notes into dev and test, with no text, near copy or patient in both."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cartella.files.hashing import fingerprint
from cartella.labelling.sample.enrolment import SampleNote
from cartella.study.gold.linking import LinkedSets
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import text_key
from cartella.study.options import Split
from cartella.systems.trained.seen import (
    FEWEST_RUNS,
    FORM_NOTES,
    NEAR_COPY,
    hashed_word_runs,
    plain_words,
)

SPLITS: tuple[Split, Split] = ("dev", "test")
# Words that more than FORM_NOTES, and this share of the notes, have make no note a copy.
FORM_SHARE = 1 / 3
# Where a note has many copies, comparing each with a few is enough to link them all.
MOST_COMPARED = 20


def linked_groups(notes: Sequence[Note]) -> list[list[int]]:
    """Group the positions of notes that share a patient or a text, or are near copies."""
    sets, runs = LinkedSets(), []
    for at, note in enumerate(notes):
        words = plain_words(note.text)
        patient = [("patient", text_key(note.group))] if note.group else []
        for tie in [("text", "".join(words)), *patient]:
            sets.link(at, tie)
        runs.append(hashed_word_runs(words))
    for pair in _near_copies(runs):
        sets.link(*pair)
    groups = defaultdict(list)
    for at in range(len(notes)):
        groups[sets.root(at)].append(at)
    return list(groups.values())


def not_linked_to(
    split: Split, notes: Sequence[SampleNote], placed: Sequence[Note]
) -> list[SampleNote]:
    """The notes that are tied to no note of this split, and so are free to go to the other."""
    splits = [*(note.split for note in notes), *(note.split for note in placed)]
    linked = set[int]()
    for group in linked_groups([*(note.as_gold() for note in notes), *placed]):
        if any(splits[at] == split for at in group):
            linked.update(group)
    return [note for at, note in enumerate(notes) if at not in linked]


def _near_copies(runs: list[set[int]]) -> Iterator[tuple[int, int]]:
    """The pairs in which the second note has most of the first's runs of words."""
    holders = defaultdict(list)
    for at, note_runs in enumerate(runs):
        for run in note_runs:
            holders[run].append(at)
    most = max(FORM_NOTES, FORM_SHARE * len(runs))
    for at, note_runs in enumerate(runs):
        rare = [run for run in note_runs if len(holders[run]) <= most]
        if len(rare) >= FEWEST_RUNS:
            rare.sort(key=lambda run: (len(holders[run]), run))
            needed = math.ceil(NEAR_COPY * len(rare))
            # A note that has enough of the rare runs must have at least one of these.
            rarest = rare[: len(rare) - needed + 1]
            for other in {other for run in rarest for other in holders[run][:MOST_COMPARED]} - {at}:
                if len(runs[other].intersection(rare)) >= needed:
                    yield at, other


def assign_splits(
    notes: Sequence[SampleNote], earlier: Sequence[Note], test_share: float, seed: int
) -> list[SampleNote]:
    """The notes with their splits, in order, without any that is linked to both dev and test.

    Linked notes get the same split. Each way of choosing gets its own share of test notes.
    """
    placed: dict[int, Split] = {}
    counts: defaultdict[str, Counter[Split]] = defaultdict(Counter)
    groups = []
    for group in linked_groups([*(note.as_gold() for note in notes), *earlier]):
        new = [at for at in group if at < len(notes)]
        known = {earlier[at - len(notes)].split for at in group[len(new) :]}
        known |= {split for at in new if (split := notes[at].split)}
        if new and len(known) < len(SPLITS):
            lot = fingerprint(seed, "side", min(notes[at].key for at in new))
            groups.append((not known, -len(new), lot, new, known))

    def imbalance(new: list[int], split: Split) -> tuple[float, float]:
        """How far from the test share these notes would leave each way of choosing, and all."""

        def distance(before: Counter[Split], size: int) -> float:
            test = before["test"] + (size if split == "test" else 0)
            return abs(test - test_share * (before.total() + size))

        sizes = Counter(notes[at].chosen for at in new)
        by_kind = sum(distance(counts[chosen], size) for chosen, size in sizes.items())
        return by_kind, distance(sum(counts.values(), Counter()), len(new))

    # Groups whose split is known go first, then large ones. Single notes then even things out.
    for *_, lot, new, known in sorted(groups, key=lambda group: group[:3]):
        allowed = list(known) or (SPLITS if int(lot[-1], 16) % 2 else SPLITS[::-1])
        best = min(allowed, key=lambda split: imbalance(new, split))
        for at in new:
            placed[at] = best
            counts[notes[at].chosen][best] += 1
    return [replace(note, split=placed[at]) for at, note in enumerate(notes) if at in placed]


def unplaced_remarks(asked: int, placed: int) -> list[str]:
    why = "their patient or their text is already in both dev and test"
    return [f"Left out: {asked - placed:,}, since {why}."] if asked > placed else []
