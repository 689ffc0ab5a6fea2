"""Which configurations cannot be told from the best, and what difference the notes can show."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cartella.statistics.bootstrap import Estimate, Floats, influence
from cartella.statistics.paired import compare, holm

ALPHA = 0.05
POWER = 0.8
RIVALS = 5
# With fewer, an estimate of the noise is itself mostly noise.
LEAST_CLUSTERS = 10


@dataclass(frozen=True)
class Standing:
    """A column against the best."""

    difference: Estimate
    p: float
    """Two-sided, after Holm's correction over every column."""

    @property
    def tied(self) -> bool:
        return self.p > ALPHA


def standings(sums: Floats, best: int) -> list[Standing]:
    others = [column for column in range(sums.shape[1]) if column != best]
    pairs = compare(sums[:, [best] * len(others)], sums[:, others], family=len(others))
    adjusted = holm([1 if pair.p is None else pair.p for pair in pairs])
    found = [Standing(pair.difference, p) for pair, p in zip(pairs, adjusted, strict=True)]
    return [*found[:best], Standing(Estimate(0, 0, 0, 0), 1), *found[best:]]


@dataclass(frozen=True)
class Resolution:
    """The noise of a paired difference on these notes, and so the power of a test."""

    notes: int
    standard_error: float

    def detectable(self, comparisons: int = 1, tail: float = ALPHA / 2) -> float:
        """The true difference that is found with POWER, as one of so many comparisons."""
        quantile = NormalDist().inv_cdf
        return (quantile(1 - tail / comparisons) + quantile(POWER)) * self.standard_error

    def notes_for(self, difference: float, comparisons: int = 1) -> int:
        needed = self.notes * (self.detectable(comparisons) / difference) ** 2
        # However quiet the scores, fewer swaps than these cannot give a small enough p.
        return math.ceil(max(needed, LEAST_CLUSTERS, math.log2(2 * comparisons / ALPHA)))


def resolution(sums: Floats, notes: int) -> Resolution | None:
    """From the best's nearest rivals. The columns are in rank order. None with no evidence."""
    size = len(sums)
    if size < LEAST_CLUSTERS:
        return None
    pulls = influence(sums)
    errors = np.sqrt(((pulls[:, 1:] - pulls[:, :1]) ** 2).sum(axis=0) * size / (size - 1))
    errors = errors[errors > 1e-9][:RIVALS]
    return Resolution(notes, float(np.median(errors))) if len(errors) else None
