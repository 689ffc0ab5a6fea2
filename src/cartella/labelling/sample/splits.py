"""Split notes into dev and test, with no text, near copy or patient in both."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cartella.files.hashing import fingerprint
from cartella.labelling.sample.copies import copies
from cartella.labelling.sample.enrolment import SampleNote
from cartella.study.gold.linking import LinkedSets
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import text_key
from cartella.study.options import Split

SPLITS: tuple[Split, Split] = ("dev", "test")


def linked_groups(notes: Sequence[Note]) -> list[list[int]]:
    """Group the positions of notes that share a patient or a text, or are near copies."""
    sets = LinkedSets()
    for at, note in enumerate(notes):
        if note.group:
            sets.link(at, text_key(note.group))
    for pair in copies([note.text for note in notes]):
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
