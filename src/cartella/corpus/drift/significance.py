"""Test many pairs of rates at once: Fisher's exact test, corrected for the number of tests."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cartella.benchmark.profile import NoteRate
from cartella.scoring.statistics.bootstrap import Floats

Mask = NDArray[np.bool_]
Matters = Callable[[Floats, Floats], Mask]
"""For a higher and a lower share, whether their difference is worth telling."""
CACHED_TABLES = 4096
ROUNDING = 1 + 1e-9


def adjusted_p(pairs: Sequence[tuple[NoteRate, NoteRate]], matters: Matters) -> list[float]:
    """For each pair, the p-value of its first rate being the higher, among all these tests.

    It sums, over the tests, the exact chance of an outcome that matters and is as extreme. That is
    Bonferroni's bound for discrete tests, in which a trait too rare to ever pass costs nothing.
    """
    observed, possible, chances = [], [np.zeros(1)], [np.zeros(1)]
    for higher, lower in pairs:
        (count, size), (other, other_size) = _effective(higher), _effective(lower)
        counts, chance, mid_p = _outcomes(count + other, size, other_size)
        told = matters(counts / size, (count + other - counts) / other_size)
        possible.append(mid_p[told])
        chances.append(chance[told])
        is_told = count >= counts[0] and matters(*np.array([count / size, other / other_size]))
        observed.append(np.interp(count, counts, mid_p, right=0) if is_told else None)
    order = np.argsort(extremes := np.concatenate(possible))
    extremes, summed = extremes[order], np.cumsum(np.concatenate(chances)[order])
    return [
        1.0 if p is None else min(1.0, summed[extremes.searchsorted(p * ROUNDING, "right") - 1])
        for p in observed
    ]


@lru_cache(CACHED_TABLES)
def _outcomes(total: int, size: int, other_size: int) -> tuple[Floats, Floats, Floats]:
    """The first sample's counts above its mean, each with its chance and its mid-p value."""
    mean = total * size / (size + other_size)
    # Counts beyond this have no chance to speak of.
    most = min(total, size, int(mean + 10 * math.sqrt(mean) + 20))
    counts = np.arange(math.ceil(mean), most + 1, dtype=float)
    ways = _log_ways(size, counts) + _log_ways(other_size, total - counts)
    chance = np.exp(ways - _log_ways(size + other_size, total))
    return counts, chance, np.cumsum(chance[::-1])[::-1] - chance / 2


def _log_ways(among: int, chosen: Floats | int) -> Floats:
    """The log of a binomial coefficient. `scipy.stats.hypergeom` would take a second to load."""
    from scipy.special import betaln

    ways: Floats = -betaln(among - chosen + 1, chosen + 1) - math.log(among + 1)
    return ways


def _effective(rate: NoteRate) -> tuple[int, int]:
    """The count and the total, as if the notes were independent."""
    total = max(round(rate.of / rate.design_effect), 1)
    return round(rate.share * total), total
