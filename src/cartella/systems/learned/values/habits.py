"""Count how the ward writes each target, which narrows a note down to its likely candidates."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import log
from typing import Self

from cartella.files.records import Settings
from cartella.study.gold.notes import Note
from cartella.systems.learned.values.targets import Target
from cartella.systems.learned.values.tokens import Piece, SplitNote
from cartella.systems.lexer.tokens import WORD

# In tokens.
LONGEST_VALUE = 10
# A word that so many notes have, and no value, is taken to start and end none.
COMMON_NOTES = 4
MOST_TRIGGERS, FEWEST_SIGHTINGS, LEAST_PRECISION, LEAST_GAIN = 12, 2, 0.6, 2.5
FEWEST_FOR_DECIMALS = 5
# A field usually goes with others if it does so this many times as often as not.
FEWEST_BLOCKED, USUALLY = 3, 3
NEARLY_ALL = 0.9

Labelled = tuple[SplitNote, list[str]]
"""A note, with the gold's values for one target."""
Triggers = dict[str, list[int]]


class Habits(Settings):
    """How one target's values were written."""

    definition: str
    examples: int
    triggers: Triggers = {}
    """The stems that go with some of its states, by the places of those in the codebook."""
    blockers: list[str] = []
    """Words of the codebook's rules, such as that for twins, beside which it stays empty."""
    no_by_default: bool = False
    """Whether the gold denies a condition that the note does not mention."""
    longest: int = 1
    firsts: list[str] = []
    lasts: list[str] = []
    inner: list[str] = []
    """The words that have started, ended or stood inside a value; for other tokens, the kind."""
    decimals: int | None = None

    @classmethod
    def of(cls, target: Target, notes: Sequence[Labelled]) -> Self:
        values = [value for _, own in notes for value in own]
        found = cls(definition=target.definition, examples=len(values))
        if target.is_listed:
            default = target.field.kind.deniable and _is_no_by_default(target, notes)
            triggers = _triggers(target, notes, no_by_default=default)
            return found.model_copy(update={"triggers": triggers, "no_by_default": default})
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


def blockers(target: Target, notes: Sequence[tuple[SplitNote, Note]]) -> list[str]:
    """The words of the codebook's rules beside which the gold has no field of the target's person.

    Such a word must be in several notes that should have one, to judge by their other fields:
    twins have a delivery, but no weight.
    """
    fields, whose = target.splitter.lexer.codebook.fields, target.field.whose
    kin = {name for name in fields if whose and fields[name].whose == whose}
    filled: list[tuple[frozenset[str], set[str]]] = []
    empty: list[tuple[frozenset[str], set[str]]] = []
    for split, note in notes:
        names = {name for name, text in note.texts.items() if text}
        is_filled = kin & (names | note.unscored)
        (filled if is_filled else empty).append((split.outlines & split.splitter.ruled, names))
    with_kin, without = (Counter(n for _, names in part for n in names) for part in (filled, empty))
    usual = {name for name in with_kin if with_kin[name] >= USUALLY * without[name]}
    counts = Counter(word for words, names in empty if names & usual for word in words)
    allowed = {word for words, _ in filled for word in words}
    return sorted(word for word in counts.keys() - allowed if counts[word] >= FEWEST_BLOCKED)


def _is_written(target: Target, note: SplitNote, states: Sequence[Hashable]) -> bool:
    """Whether the note has the codebook's words for one of these states, or the rules read one."""
    read = note.read_by(target.lexer).candidates.get(target.name, ())
    if any(target.normal(candidate.value) in states for candidate in read):
        return True
    phrases = (phrase for phrase, state in target.phrases.items() if state in states)
    return any(map(note.stems.issuperset, phrases))


def _read_stems(target: Target, note: SplitNote, states: Sequence[Hashable]) -> Iterator[str]:
    """The single words from which the rules read one of these states."""
    for candidate in note.read_by(target.lexer).candidates.get(target.name, ()):
        first, past = note.place(candidate.span)
        if past - first == 1 and target.normal(candidate.value) in states:
            yield note.at(first).stem


def _is_no_by_default(target: Target, notes: Sequence[Labelled]) -> bool:
    """Whether a condition's gold says no wherever the note is silent."""
    denied = [note for note, values in notes if False in map(target.normal, values)]
    named = sum(_is_written(target, note, [True, False]) for note in denied)
    filled = sum(bool(values) for _, values in notes)
    return filled >= NEARLY_ALL * len(notes) and 2 * named < len(denied) and not target.within


def _triggers(target: Target, notes: Sequence[Labelled], *, no_by_default: bool) -> Triggers:
    """For each state, the stems that best explain the notes which lack the codebook's words."""
    states, triggers = target.field.kind.states(target.field), defaultdict[str, list[int]](list)
    groups = [[state] for state in states]
    if target.field.kind.deniable:
        # The same word names a condition whether it is affirmed or denied.
        groups = [[True] if no_by_default else list(states)]
    everywhere = Counter(stem for note, _ in notes for stem in note.telling_stems)
    for group in groups:
        having = [note for note, values in notes if set(map(target.normal, values)) & set(group)]
        # If nearly every note has it, no word is more frequent there, but one may still name it.
        share = min(len(having) / len(notes), NEARLY_ALL)
        together = Counter(stem for note in having for stem in note.telling_stems)
        lifts = {
            stem: log(count / everywhere[stem] / share)
            for stem, count in together.items()
            if count >= max(FEWEST_SIGHTINGS, LEAST_PRECISION * everywhere[stem])
        }
        # The rules may pass over a word in one note that they read in another.
        for stem in sorted(
            {stem for note in having for stem in _read_stems(target, note, group)} & lifts.keys()
        ):
            triggers[stem] += map(states.index, group)
        left = [note for note in having if not _is_written(target, note, group)]
        for _ in range(MOST_TRIGGERS):
            counts = Counter(stem for note in left for stem in note.telling_stems & lifts.keys())
            gains = {stem: count * lifts[stem] for stem, count in counts.items()}
            best = max(sorted(gains), key=gains.__getitem__, default="")
            if gains.get(best, 0) < LEAST_GAIN:
                break
            triggers[best] += map(states.index, group)
            left = [note for note in left if best not in note.stems]
    return {stem: sorted(set(numbers)) for stem, numbers in triggers.items()}
