"""Count how the ward writes each target, which narrows a note down to its likely candidates."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import log
from typing import Self

from cartella.files.records import Settings
from cartella.systems.learned.values.targets import Target
from cartella.systems.learned.values.tokens import Piece, SplitNote
from cartella.systems.lexer.tokens import WORD

# In tokens.
LONGEST_VALUE = 10
# A word that so many notes have, and no value, is taken to start and end none.
COMMON_NOTES = 4
MOST_TRIGGERS, FEWEST_SIGHTINGS, LEAST_PRECISION, LEAST_GAIN = 12, 2, 0.6, 2
FEWEST_FOR_DECIMALS = 5


class Habits(Settings):
    """How one target's values were written."""

    definition: str
    examples: int
    triggers: dict[str, list[int]] = {}
    """The stems that go with some of its states, by the places of those in the codebook."""
    longest: int = 1
    firsts: list[str] = []
    lasts: list[str] = []
    inner: list[str] = []
    """The words that have started, ended or stood inside a value; for other tokens, the kind."""
    decimals: int | None = None

    @classmethod
    def of(cls, target: Target, notes: Sequence[tuple[SplitNote, list[str]]]) -> Self:
        """Each note comes with the target's gold values in it."""
        values = [value for _, own in notes for value in own]
        found = cls(definition=target.definition, examples=len(values))
        if target.is_listed:
            return found.model_copy(update={"triggers": _triggers(target, notes)})
        if target.field.numeric:
            decimals = {len(value.partition(".")[2]) for value in values}
            agreed = len(decimals) == 1 and len(values) >= FEWEST_FOR_DECIMALS
            return found.model_copy(update={"decimals": decimals.pop() if agreed else None})
        if target.field.kind.free_text:
            return found
        written = [pieces for value in set(values) if (pieces := target.splitter.pieces(value))]
        edges = {
            "longest": min(max(map(len, written), default=0) + 1, LONGEST_VALUE),
            "firsts": sorted({habit_word(pieces[0]) for pieces in written}),
            "lasts": sorted({habit_word(pieces[-1]) for pieces in written}),
            "inner": sorted({habit_word(piece) for pieces in written for piece in pieces[1:-1]}),
        }
        return found.model_copy(update=edges)


def habit_word(piece: Piece) -> str:
    return piece.word if piece.shape == piece.word or piece.kind == WORD else f"<{piece.kind}>"


def common_words(notes: Iterable[SplitNote]) -> list[str]:
    counts = Counter(
        word for note in notes for word in {p.word for p in note.pieces if p.kind == WORD}
    )
    return sorted(word for word, count in counts.items() if count >= COMMON_NOTES)


def _triggers(target: Target, notes: Sequence[tuple[SplitNote, list[str]]]) -> dict[str, list[int]]:
    """For each state, the stems that best explain the notes which lack the codebook's words."""
    everywhere = Counter(stem for note, _ in notes for stem in note.stems)
    triggers = defaultdict[str, list[int]](list)
    for number, state in enumerate(target.field.kind.states(target.field)):
        having = [note for note, values in notes if state in map(target.normal, values)]
        lifts = {
            stem: log(count / everywhere[stem] * len(notes) / len(having))
            for stem, count in Counter(stem for note in having for stem in note.stems).items()
            if count >= max(FEWEST_SIGHTINGS, LEAST_PRECISION * everywhere[stem])
        }
        is_deniable = target.field.kind.deniable
        written = [phrase for phrase, own in target.phrases.items() if own == state or is_deniable]
        left = [note for note in having if not any(map(note.stems.issuperset, written))]
        for _ in range(MOST_TRIGGERS):
            counts = Counter(stem for note in left for stem in note.stems & lifts.keys())
            # Every note may have the state, and then no word lifts it.
            is_constant = len(having) == len(notes)
            gains = {stem: count * (is_constant or lifts[stem]) for stem, count in counts.items()}
            best = max(sorted(gains), key=gains.__getitem__, default="")
            if gains.get(best, 0) < LEAST_GAIN:
                break
            triggers[best].append(number)
            left = [note for note in left if best not in note.stems]
    return dict(triggers)
