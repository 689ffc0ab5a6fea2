"""Draw the `test` notes among those that no trained system has seen, so that they can score it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from cartella.files.wording import counted, listed
from cartella.labelling.sample.enrolment import SampleNote
from cartella.labelling.sample.splits import not_linked_to
from cartella.study.gold.notes import Note
from cartella.systems.trained.store import TrainedSystem

# Some unseen notes are tied to dev all the same, so several are looked at for each that is needed.
SPARES = 10


class UnseenDraw:
    """Takes the notes of one batch. A teacher may have labelled any part of the export."""

    def __init__(self, systems: Sequence[TrainedSystem], test_share: float) -> None:
        self._systems, self._test_share = systems, test_share

    def _saw(self, note: SampleNote) -> bool:
        return any(system.seen.saw(note.as_gold()) for system in self._systems)

    def take(
        self, notes: Sequence[SampleNote], count: int, earlier: Sequence[Note]
    ) -> list[SampleNote]:
        """The first `count` notes, but with later ones in their place where test needs them."""
        first = list(notes[:count])
        needed = math.ceil(self._test_share * len(first))
        seen = {note.key: note for note in first if self._saw(note)}
        if not seen:
            return first
        unseen = (note for note in notes if note.split != "dev" and not self._saw(note))
        dev = [*earlier, *(replace(note, split="dev").as_gold() for note in seen.values())]
        free = not_linked_to("dev", list(islice(unseen, SPARES * count)), dev)
        taken = {note.key for note in first}
        spare = [note for note in free if note.key not in taken]
        # The export's own split is followed, so a seen note that it gives to test goes first.
        barred = [key for key, note in seen.items() if note.split == "test"]
        replaceable = [*barred, *(key for key in reversed(seen) if not seen[key].split)]
        lacking = max(len(barred), needed - len(free) + len(spare))
        swaps = dict(zip(replaceable[:lacking], spare, strict=False))
        chosen = [swaps.get(note.key, note) for note in first]
        # With too few unseen notes, all of them go to test, and seen ones make up its share.
        placed = seen.keys() if len(free) >= needed else {note.key for note in free}
        return [
            replace(note, split=note.split or ("dev" if note.key in seen else "test"))
            if note.key in placed
            else note
            for note in chosen
        ]

    def remarks(self, drawn: Sequence[SampleNote]) -> list[str]:
        def who(notes: Sequence[SampleNote]) -> str:
            gold = [note.as_gold() for note in notes]
            return listed([each.tag for each in self._systems if any(map(each.seen.saw, gold))])

        seen = [note for note in drawn if self._saw(note)]
        if tests := [note for note in seen if note.split == "test"]:
            return [
                f"Too few notes are left that no trained system has seen, so test has "
                f"{counted(len(tests), 'note')} that cannot score {who(tests)}. "
                "Train it again: it will leave them out."
            ]
        if seen:
            kept = counted(len(seen), "note")
            return [f"Kept out of test: {kept} whose text or patient {who(seen)} learnt from."]
        return []
