"""Find the copies among many notes. It is done on arrays, since `annotate` waits for it."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from cartella.systems.trained.seen import FEWEST_RUNS, FORM_NOTES, NEAR_COPY, RUN_WORDS, plain_words

Numbers = NDArray[np.integer[Any]]

# Words that more than FORM_NOTES, and this share of the notes, have make no note a copy.
FORM_SHARE = 1 / 3
# Where a note has many copies, comparing each with a few is enough to link them all.
MOST_COMPARED = 20
WORD = np.dtype([("hash", "=u4"), ("weight", "=u4")])
# Any large odd number spreads a word's hash over the upper bits.
MIXER = np.uint64(0x9E3779B97F4A7C15)
# The arrays of so many notes fit in the processor's cache.
NOTES_AT_ONCE = 100


class _PackedWords(dict[str, bytes]):
    """For what stands between two spaces, a `WORD` for each of its plain words."""

    def __missing__(self, typed: str) -> bytes:
        words = map(str.encode, plain_words(typed))
        packed = self[typed] = b"".join([struct.pack("=II", crc32(w), sum(w)) for w in words])
        return packed


def copies(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pairs of positions: the second text has the first's letters, or most of its runs of words."""
    if not texts:
        return
    lookup, bits = _PackedWords().__getitem__, len(texts).bit_length()
    weights, runs = [], []
    for first in range(0, len(texts), NOTES_AT_ONCE):
        some = texts[first : first + NOTES_AT_ONCE]
        packed = [b"".join(map(lookup, text.split())) for text in some]
        words = np.frombuffer(b"".join(packed), WORD)
        notes = np.repeat(np.arange(len(packed)), [len(each) // WORD.itemsize for each in packed])
        weights.append(np.bincount(notes, words["weight"], len(packed)))
        runs.append(_runs_of_words(words["hash"], (first + notes).astype(np.uint64), bits))
    yield from _same_letters(texts, np.concatenate(weights))
    yield from _near_copies(np.concatenate(runs), bits, len(texts))


def _same_letters(texts: Sequence[str], weights: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """However its words are parted, a text has one weight. Only texts that share one are read."""
    _, kinds, counts = np.unique(weights, return_inverse=True, return_counts=True)
    firsts: dict[str, int] = {}
    for at in np.flatnonzero(counts[kinds] > 1).tolist():
        yield at, firsts.setdefault("".join(plain_words(texts[at])), at)


def _runs_of_words(words: Numbers, notes: Numbers, bits: int) -> Numbers:
    """A number for each run: its hash, with its note's position in the lowest `bits`."""
    count = max(len(words) - RUN_WORDS + 1, 0)
    hashes: Numbers = np.zeros(count, np.uint64)
    for offset in range(RUN_WORDS):
        hashes = (hashes + words[offset : offset + count]) * MIXER
    within_a_note = notes[:count] == notes[RUN_WORDS - 1 :]
    runs: Numbers = (hashes >> bits << bits | notes[:count])[within_a_note]
    return runs


def _changes(ordered: Numbers) -> NDArray[np.bool_]:
    """Whether each number is the first of its value."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first


def _near_copies(numbers: Numbers, bits: int, count: int) -> Iterator[tuple[int, int]]:
    numbers.sort()
    numbers = numbers[_changes(numbers)]
    # The notes that hold the nth run are the `sizes[n]` holders from `starts[n]`.
    holders = numbers.astype(np.uint32) & (2**bits - 1)
    numbers >>= bits
    starts = np.flatnonzero(_changes(numbers))
    sizes = np.diff(starts, append=len(numbers))
    rare = sizes <= max(FORM_NOTES, FORM_SHARE * count)
    totals = np.bincount(holders[np.repeat(rare, sizes)], minlength=count)
    needed = np.ceil(NEAR_COPY * totals).astype(int)
    shared = totals - np.bincount(holders[starts[sizes == 1]], minlength=count)
    suspects = np.flatnonzero((totals >= FEWEST_RUNS) & (shared >= needed))
    if not len(suspects):
        return
    # From here on a run is known by its rank, the rarest first. One in a single note has none.
    ranked = np.flatnonzero(rare & (sizes > 1))
    ranked = ranked[np.argsort(sizes[ranked], kind="stable")]
    starts, sizes = starts[ranked], sizes[ranked]
    by_note = holders[_ranges(starts, sizes)].astype(np.int64) << 32
    by_note |= np.repeat(np.arange(len(sizes)), sizes)
    by_note.sort()
    ranks, firsts = by_note.astype(np.int32), np.cumsum(shared) - shared
    compared, is_own = np.minimum(sizes, MOST_COMPARED), np.zeros(len(sizes), bool)
    for at in suspects.tolist():
        own = ranks[firsts[at] : firsts[at] + shared[at]]
        # A note that has enough of these runs must have at least one of the rarest.
        rarest = own[: len(own) - needed[at] + 1]
        others = np.unique(holders[_ranges(starts[rarest], compared[rarest])])
        is_own[own] = True
        found = is_own.take(ranks.take(_ranges(firsts[others], shared[others])))
        is_own[own] = False
        common = np.add.reduceat(found, np.cumsum(shared[others]) - shared[others], dtype=int)
        yield from ((at, other) for other in others[common >= needed[at]].tolist() if other != at)


def _ranges(starts: Numbers, sizes: Numbers) -> Numbers:
    """`range(start, start + size)` for each pair, end to end."""
    places: Numbers = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    places += np.arange(len(places))
    return places
