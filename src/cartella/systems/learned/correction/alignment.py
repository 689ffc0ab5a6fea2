"""Find what each word of a note became in its correction."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from rapidfuzz.distance import OSA, Indel, LCSseq

from cartella.systems.learned.correction.pieces import PLUS, Piece
from cartella.systems.lexer.tokenising.spelling import LONGEST_WORD

MOST_TYPED, MOST_WRITTEN = 4, 7
# A longer stretch with no word in common was rewritten freely, and teaches nothing.
LONGEST_STRETCH = 16
# Of a note's pieces, the share that must resemble its correction for the two to be one note.
LEAST_ALIKE = 0.6
# The words that an acronym may pass over are no longer than this.
SMALL_WORD = 5
CACHED_PAIRS = 100_000
# Costs. A form with no likeness to its meaning, as `w` for weeks, is the last resort.
UNLIKE, EACH_UNLIKE, UNPAIRED, EACH_IMPLIED = 4.0, 1.0, 3.0, 2.5
PUNCTUATION = re.compile(r"[^\w']*\s[^\w']*")

Keys = tuple[str, ...]
Stretch = tuple[list[Piece], list[Piece]]


@dataclass(frozen=True, repr=False)
class Link:
    """Some pieces of a note, and what the correction writes for them."""

    typed: Sequence[Piece]
    written: str


@dataclass(frozen=True)
class _Step:
    cost: float
    typed: int
    written: int
    alike: bool


def align(note: str, typed: list[Piece], correction: str, written: list[Piece]) -> list[Link]:
    """The links in order. There are none if the correction is not of this note."""
    links, alike, linked = [], 0, 0
    for old, new in _stretches(typed, written):
        at, to = 0, 0
        for step in _cheapest_steps(note, old, new):
            pieces, words = old[at : at + step.typed], new[to : to + step.written]
            at, to, alike = at + step.typed, to + step.written, alike + step.alike * step.typed
            if pieces and words:
                text = correction[words[0].start : words[-1].end]
                links.append(Link(pieces, PUNCTUATION.sub(" ", text)))
                linked += len(words)
    same_note = alike >= LEAST_ALIKE * len(typed) and linked >= LEAST_ALIKE * len(written)
    return links if same_note else []


def _stretches(typed: list[Piece], written: list[Piece]) -> Iterator[Stretch]:
    """Cut both texts at the words that they share. Each of those is a stretch by itself."""
    numbers: dict[str, int] = {}
    old, new = (
        [numbers.setdefault(p.key, len(numbers)) for p in side] for side in (typed, written)
    )
    at, to = 0, 0
    for block in Indel.opcodes(old, new).as_matching_blocks():
        if block.a - at <= LONGEST_STRETCH and block.b - to <= 3 * LONGEST_STRETCH:
            yield typed[at : block.a], written[to : block.b]
        for step in range(block.size):
            yield [typed[block.a + step]], [written[block.b + step]]
        at, to = block.a + block.size, block.b + block.size


def _cheapest_steps(note: str, typed: list[Piece], written: list[Piece]) -> list[_Step]:
    old, new = (tuple(piece.key for piece in side) for side in (typed, written))
    if not old or old == new:
        return [_Step(0, 1, 1, alike=True)] * len(old)
    joined = [note[left.end : right.start] in ("", ".") for left, right in pairwise(typed)]
    best = {(0, 0): _Step(0, 0, 0, alike=False)}
    for at in range(len(old) + 1):
        for to in range(len(new) + 1):
            so_far = best[at, to].cost
            for size, count, cost, alike in _moves(old[at:], joined[at:], new[to:]):
                known = best.get(end := (at + size, to + count))
                if known is None or so_far + cost < known.cost:
                    best[end] = _Step(so_far + cost, size, count, alike)
    steps, at, to = [], len(old), len(new)
    while at or to:
        steps.append(step := best[at, to])
        at, to = at - step.typed, to - step.written
    return steps[::-1]


def _moves(old: Keys, joined: list[bool], new: Keys) -> Iterator[tuple[int, int, float, bool]]:
    """How many pieces and words the next link may take, its cost, and whether they are alike."""
    if new:
        yield 0, 1, UNPAIRED, False
    if not old:
        return
    if old[0] == PLUS:
        yield 1, 0, 1, True
        # The sign stands for a word only as part of this one form.
        for count in range(2, min(len(new), MOST_WRITTEN) + 1) if len(old) > 1 else ():
            if new[0].isalpha() and (cost := _likeness(old[1], new[1:count])) is not None:
                yield 2, count, cost + EACH_IMPLIED, True
        return
    yield 1, 0, UNPAIRED, False
    for size in range(1, min(len(old), MOST_TYPED) + 1):
        if size > 1 and (old[size - 1] == PLUS or not joined[size - 2]):
            break
        form = "".join(old[:size])
        for count in range(1, min(len(new), MOST_WRITTEN) + 1):
            words = new[:count]
            if (cost := _likeness(form, words)) is not None:
                # Dotted letters are one form. Longer pieces rather have a word each.
                apart = count > 1 and len(form) > size
                yield size, count, cost + apart * (size - 1) / 2, True
            if form.isalpha() and all(map(str.isalpha, words)):
                yield size, count, UNLIKE * size + EACH_UNLIKE * count, False


@lru_cache(CACHED_PAIRS)
def _likeness(form: str, words: Keys) -> float | None:
    """The cost of reading a form as these words. None if it does not resemble them."""
    whole = "".join(words)
    if form == whole:
        return 0.5 * (len(words) - 1)
    if len(form) > LONGEST_WORD or form[0].isdigit() or form[0] != whole[0]:
        return None
    if not (form.isalpha() and whole.isalpha()):
        # As when a zero is typed for the letter O.
        return (
            1.5 if len(words) == 1 and len(form) == len(whole) and _is_near(form, whole) else None
        )
    return _shortening(form, words)


def _is_near(form: str, word: str) -> bool:
    return OSA.distance(form, word) <= 1 + (len(form) > 7)


def _shortening(form: str, words: Keys) -> float | None:
    """The cheapest way to cut a form into a part for each word, or for most of them."""
    word, rest, costs = words[0], words[1:], list[float]()
    if word.startswith(form):
        costs.append(1 + EACH_IMPLIED * len(rest))
    elif LCSseq.similarity(form, word) == len(form) or _is_near(form, word):
        costs.append(1.5 + EACH_IMPLIED * len(rest))
    for size in range(1, len(form)):
        if not word.startswith(form[:size]):
            break
        for skipped, following in enumerate(rest):
            if (
                following[0] == form[size]
                and (tail := _likeness(form[size:], rest[skipped:])) is not None
            ):
                costs.append(0.7 + 0.3 * skipped + tail)
            if len(following) > SMALL_WORD:
                break
    return min(costs, default=None)
