"""Rank some texts by how like another they are: the cosine of TF-IDF of runs of characters."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from cartella.study.values import fold

GRAM = 3
# Sums differ in their last bits between machines, which must not decide a tie.
DECIMALS = 9


def _grams(text: str) -> Counter[str]:
    """Count runs of characters, so that typos and fused words still match. Digits are all alike."""
    plain = f" {' '.join(re.sub('[0-9]', '0', fold(text)).split())} "
    return Counter(plain[at : at + GRAM] for at in range(len(plain) - GRAM + 1))


class TextIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        import numpy as np

        numbers = defaultdict[str, int](count().__next__)
        grams, times, sizes = list[int](), list[int](), list[int]()
        for counts in map(_grams, texts):
            grams += map(numbers.__getitem__, counts)
            times += counts.values()
            sizes.append(len(counts))
        columns, rows = np.array(grams, dtype=int), np.repeat(np.arange(len(texts)), sizes)
        spread = np.bincount(columns)
        weights = np.log(1 + len(texts) / spread)[columns]
        values = np.array(times) * weights
        values *= weights / np.sqrt(np.bincount(rows, values**2))[rows]
        order, ends = np.argsort(columns, kind="stable"), np.cumsum(spread)
        parts = zip(np.split(rows[order], ends), np.split(values[order], ends), strict=True)
        self._postings = dict(zip(numbers, parts, strict=False))
        """For each run, the texts that have it, and what it adds to their nearness."""
        self._size = len(texts)

    def by_nearness(self, text: str) -> list[int]:
        """The position of every text, the nearest first. Of two as near, the earlier."""
        import numpy as np

        grams = {gram: times for gram, times in _grams(text).items() if gram in self._postings}
        if not grams:
            return list(range(self._size))
        rows, values = zip(*(self._postings[gram] for gram in grams), strict=True)
        times = np.repeat(list(grams.values()), list(map(len, rows)))
        nearness = np.bincount(np.concatenate(rows), times * np.concatenate(values), self._size)
        order: list[int] = np.argsort(-nearness.round(DECIMALS), kind="stable").tolist()
        return order
