"""Seeded bootstrap intervals for ratios of sums.

Every metric is a ratio of two per-note counts, each summed over the notes. A resample is then a
vector of weights, and all the draws of all the metrics are one matrix product.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DRAWS = 10_000
SEED = 0
TAIL = 0.025
WEIGHTS_AT_ONCE = 2_000_000

Ratio = tuple[float, float]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """An observed value with its 95% interval. All None means 0/0: no cases."""

    value: float | None = None
    bootstrap_mean: float | None = None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "no cases"
        interval = "" if self.low is None else f" [{self.low:.3f}, {self.high:.3f}]"
        return f"{self.value:.3f}{interval}"


def _cluster_sums(counts: Sequence[Sequence[Ratio]], clusters: Sequence[int]) -> Floats:
    """Shape (clusters, metrics, 2)."""
    sums = np.zeros((max(clusters) + 1, len(counts), 2))
    np.add.at(sums, np.asarray(clusters), np.asarray(counts, dtype=float).swapaxes(0, 1))
    return sums


def _resample(sums: Floats) -> Floats:
    """Each draw's totals, shape (metrics, 2, draws). Equal cluster counts get equal draws."""
    size = len(sums)
    random = np.random.default_rng(SEED)
    step = max(1, WEIGHTS_AT_ONCE // size)
    totals = []
    for start in range(0, DRAWS, step):
        draws = min(step, DRAWS - start)
        picks = random.integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
        weights = np.bincount(picks.ravel(), minlength=draws * size).reshape(draws, size)
        totals.append(weights @ sums.reshape(size, -1))
    return np.concatenate(totals).T.reshape(-1, 2, DRAWS)


def _mean_ratio(top: Floats, bottom: Floats) -> float:
    return float(np.mean(top[bottom > 0] / bottom[bottom > 0]))


def estimate_scores(
    counts: Mapping[str, Sequence[Ratio]], clusters: Sequence[int]
) -> dict[str, Estimate]:
    """Estimates for metrics that lie in 0..1. Notes of one cluster are resampled together.

    A resample holds only the errors that the sample happened to have, so near 0 or 1 a plain
    percentile interval is too narrow, and at a perfect score it has no width. Each draw therefore
    gains an imagined note of average size: all wrong for the lower limit, all right for the upper.
    Its weight is Gamma(1/2), which puts a perfect score's lower limit close to Jeffreys'.
    """
    sums = _cluster_sums(list(counts.values()), clusters)
    weight = np.random.default_rng([SEED, 1]).gamma(0.5, size=DRAWS)
    estimates = {}
    for name, own, (top, bottom) in zip(counts, sums.swapaxes(0, 1), _resample(sums), strict=True):
        part, whole = own.sum(axis=0)
        if whole == 0:
            estimates[name] = Estimate()
            continue
        # Rounded, so that the order of a sum never decides a tie or a threshold.
        value = round(float(part / whole), 12)
        imagined = weight * whole / np.count_nonzero(own[:, 1])
        low = float(np.quantile(top / (bottom + imagined), TAIL))
        high = float(np.quantile((top + imagined) / (bottom + imagined), 1 - TAIL))
        estimates[name] = Estimate(
            value, _mean_ratio(top, bottom), min(low, value), min(max(high, value), 1.0)
        )
    return estimates


def estimate_mean(counts: Sequence[Ratio], clusters: Sequence[int]) -> Estimate:
    """The percentile interval of an unbounded mean. One measured cluster gives no interval."""
    sums = _cluster_sums([counts], clusters)
    part, whole = sums[:, 0].sum(axis=0)
    if whole == 0:
        return Estimate()
    top, bottom = _resample(sums)[0]
    value, mean = float(part / whole), _mean_ratio(top, bottom)
    if np.count_nonzero(sums[:, 0, 1]) == 1:
        return Estimate(value, mean)
    low, high = np.quantile(top[bottom > 0] / bottom[bottom > 0], [TAIL, 1 - TAIL])
    return Estimate(value, mean, float(low), float(high))
