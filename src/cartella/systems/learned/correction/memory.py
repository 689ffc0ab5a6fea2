"""Count what the corrections did: their words, the meanings of each form, and their neighbours."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import pydantic

from cartella.files.records import Settings
from cartella.study.values import fold
from cartella.systems.learned.correction.pieces import PLAIN_WORD, plain_words
from cartella.systems.learned.correction.segments import Segment, SegmentedNote

# The meaning of a form that stays as typed, and the neighbour at either end of a note.
AS_TYPED, EDGE = "", "^"
# A name may have this many words after its title.
NAME_WORDS = 2
LONGEST_PARTICLE = 3
INSIDE_NAME = " .'\u2019"
Count = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]
Tally = Annotated[dict[str, Count], pydantic.Field(min_length=1)]
Tallies = dict[str, Tally]


@dataclass(frozen=True, repr=False)
class Example:
    """A note, with what its correction writes for each segment."""

    note: SegmentedNote
    written: list[str | None]
    correction: str
    patient: int
    weight: float

    @cached_property
    def meanings(self) -> list[str | None]:
        """`written` in lower case, or `AS_TYPED`."""
        pairs = zip(self.note.segments, self.written, strict=True)
        return [text and meaning_of(part, text) for part, text in pairs]

    @cached_property
    def neighbours(self) -> list[tuple[str, str]]:
        segments = self.note.segments
        texts = [text or part.typed for part, text in zip(segments, self.written, strict=True)]
        return neighbours_of(segments, texts)


class Memory(Settings):
    """Weighted counts, by a key that is made of one or two words."""

    words: dict[str, Count] = {}
    meanings: Tallies = {}
    """By a form's key."""
    after: Tallies = {}
    """The meanings of a form that has been changed, by its key and the word before."""
    before: Tallies = {}
    pairs: Tallies = {}
    """The words that follow each word."""
    figures: Tallies = {}
    """How the whole numbers after each word were written."""
    spellings: dict[str, str] = {}
    """The words that have capitals in the middle of a sentence."""
    names: dict[str, str] = {}
    """The words that followed a title, and their spelling."""
    lowers_capitals: bool = False
    """Whether a note in capitals is corrected in lower case."""


def meaning_of(part: Segment, text: str) -> str:
    return AS_TYPED if plain_words(text) == plain_words(part.typed) else text.lower()


def neighbours_of(segments: Sequence[Segment], texts: Sequence[str]) -> list[tuple[str, str]]:
    """The words before and after each segment, if the segments are written as `texts`."""
    words = [
        [part.shape] if part.shape else plain_words(text) or [part.key]
        for part, text in zip(segments, texts, strict=True)
    ]
    padded = [[EDGE], *words, [EDGE]]
    return [(padded[at][-1], padded[at + 2][0]) for at in range(len(words))]


def commonest(tally: dict[str, float]) -> str:
    return max(sorted(tally), key=tally.__getitem__)


def remember(examples: Sequence[Example], titles: Collection[str]) -> Memory:
    words = defaultdict[str, float](float)
    meanings, after, before, pairs, figures, spellings = (
        defaultdict[str, dict[str, float]](lambda: defaultdict(float)) for _ in range(6)
    )
    names, lowered = dict[str, str](), Counter[bool]()
    changed = {
        part.key
        for example in examples
        for part, meaning in zip(example.note.segments, example.meanings, strict=True)
        if meaning
    }
    for example in examples:
        weight, segments = example.weight, example.note.segments
        rows = zip(segments, example.written, example.meanings, example.neighbours, strict=True)
        for part, text, meaning, (previous, following) in rows:
            if text is None or meaning is None:
                continue
            written = [part.shape] if part.shape else plain_words(text)
            for left, right in zip([previous, *written], written, strict=False):
                pairs[left][right] += weight
            if part.shape:
                if part.key.isdigit() and previous.isalpha():
                    figures[previous][text] += weight
                continue
            for word in written:
                words[word] += weight
            meanings[part.key][meaning] += weight
            if part.key in changed:
                after[f"{part.key} {previous}"][meaning] += weight
                before[f"{part.key} {following}"][meaning] += weight
        for word, is_name in _words_within_sentences(example.correction, titles):
            if is_name:
                names.setdefault(word.lower(), word)
            else:
                spellings[word.lower()][word] += weight
        if example.note.text.isupper():
            lowered[not example.correction.isupper()] += 1
    usual = {word: commonest(tally) for word, tally in spellings.items()}
    return Memory(
        words=words,
        meanings=meanings,
        after=after,
        before=before,
        pairs=pairs,
        figures=figures,
        spellings={word: spelt for word, spelt in usual.items() if spelt != word},
        # A particle, as in `Di Maio`, is also an ordinary word.
        names={word: name for word, name in names.items() if name != word or word not in usual},
        lowers_capitals=lowered[True] > lowered[False],
    )


def _words_within_sentences(text: str, titles: Collection[str]) -> Iterator[tuple[str, bool]]:
    """Each word whose capitals are its own, and whether it follows a title."""
    shouted, done, name_words = text.isupper(), 0, 0
    for match in PLAIN_WORD.finditer(text):
        word, gap = match[0], text[done : match.start()]
        opens = not done or any(mark in gap for mark in ".!?\n")
        is_title = fold(word) in titles
        if name_words and word.isalpha() and not (is_title or gap.strip(INSIDE_NAME)):
            yield word, True
        elif not (shouted or (opens and word.istitle())):
            yield word, False
        goes_on = name_words > 1 and len(word) <= LONGEST_PARTICLE
        done, name_words = match.end(), NAME_WORDS if is_title else int(goes_on)
