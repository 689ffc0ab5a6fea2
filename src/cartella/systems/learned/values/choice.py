"""Choose one of several options, or none: a conditional logit over hashed features.

Gold gives a field's value, and not its place. So every option with that value is right, and
training raises their joint probability. That is what aligns the values with the note.

An option has two scores: how much it looks like the field's value, and what speaks against it in
its context. Both must be high. So one word such as `stimato` can veto the clearest label.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]

# A key's lowest two bits are its feature's tier, which says how freely its weight may grow.
SCALES, TIER = np.array([2.0, 1.0, 0.5, 0.25], dtype=np.float32), np.uint64(3)
# Its upper half is its owner, whose highest bit marks a veto.
OWNER_SHIFT, VETO = np.uint64(32), np.uint64(1 << 63)
UNOPPOSED = 3.0
"""The second score, where nothing speaks against an option."""
PENALTY = 0.1
# A feature of fewer notes than this is held back, so that no note is learnt by heart.
ENOUGH_NOTES, HOLDING_BACK = 5, 0.7
SEARCH = {"maxiter": 80, "maxcor": 6, "ftol": 1e-4}
SMALLEST_WEIGHT, LARGEST_SCORE = 0.002, 40


def features(
    strong: Iterable[str] = (),
    plain: Iterable[str] = (),
    weak: Iterable[str] = (),
    faint: Iterable[str] = (),
) -> Keys:
    hashes = [
        crc32(name.encode(errors="replace")) & ~3 | tier
        for tier, names in enumerate((strong, plain, weak, faint))
        for name in names
    ]
    return np.array(hashes, dtype=np.uint64)


def owners(*names: str, veto: bool = False) -> Keys:
    """Hash the names of what has weights of its own: a field, or a group that shares them."""
    hashes = [crc32(name.encode()) >> 1 | veto << 31 for name in names]
    return np.array(hashes, dtype=np.uint64) << OWNER_SHIFT


def crossed(feature_keys: Keys, owner_keys: Keys) -> Keys:
    return (owner_keys[:, None] | feature_keys).ravel()


@dataclass(frozen=True, repr=False, slots=True)
class Example:
    """A choice that was made: each option's features, and which options were right."""

    options: Sequence[Keys]
    right: Sequence[bool]
    """All false where the right choice was none."""
    weight: float = 1.0
    source: int = 0
    """The number of its note, which altered copies share."""


@dataclass(frozen=True, repr=False)
class Weights:
    keys: Keys
    """In order."""
    values: NDArray[np.float32]

    @classmethod
    def sorted(cls, keys: Keys, values: NDArray[np.floating]) -> Self:
        order = np.argsort(keys)
        return cls(keys[order], values[order].astype(np.float32))

    def of(self, keys: Keys) -> NDArray[np.float32]:
        if not len(self.keys):
            return np.zeros(len(keys), np.float32)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], 0)

    def probabilities(self, choices: Sequence[Sequence[Keys]]) -> list[list[float]]:
        """For each choice, the probability of each option. What is left is that of none."""
        if not (options := [option for choice in choices for option in choice]):
            return [[] for _ in choices]
        keys = np.concatenate(options)
        found, is_veto = self.of(keys), keys >= VETO
        parts = np.stack([found * ~is_veto, found * is_veto])
        odds, *_ = _odds(*np.add.reduceat(parts, _edges(options)[:-1], axis=1, dtype=np.float64))
        edges = _edges(choices)
        choice = np.repeat(np.arange(len(choices)), np.diff(edges))
        shares = (odds / (1 + np.bincount(choice, odds))[choice]).tolist()
        return [shares[start:end] for start, end in pairwise(edges)]


def _edges(groups: Sequence[Keys] | Sequence[Sequence[Keys]]) -> NDArray[np.int64]:
    return np.cumsum([0, *map(len, groups)])


def _odds(looks: Floats, vetoes: Floats) -> tuple[Floats, Floats, Floats]:
    """Each option's odds against none, and the slopes of their logarithm along the two scores."""
    against_looks = np.exp(-np.clip(looks, -LARGEST_SCORE, LARGEST_SCORE))
    against_context = np.exp(-np.clip(vetoes + UNOPPOSED, -LARGEST_SCORE, LARGEST_SCORE))
    both = against_looks * against_context
    odds = 1 / (against_looks + against_context + both)
    return odds, (against_looks + both) * odds, (against_context + both) * odds


def fit_weights(examples: Iterable[Example], expected: Weights) -> Weights:
    """The weights that best explain the examples, and stay near those `expected`."""
    import pandas as pd
    from scipy.optimize import Bounds, minimize
    from scipy.sparse import csr_array
    from threadpoolctl import threadpool_limits

    if not (kept := [example for example in examples if example.options]):
        return expected
    options = [option for example in kept for option in example.options]
    choice = np.repeat(np.arange(len(kept)), [len(example.options) for example in kept])
    right = np.concatenate([example.right for example in kept])
    none_is_right = np.bincount(choice, right) == 0
    weight = np.array([example.weight for example in kept])

    columns, keys = pd.factorize(np.concatenate(options), sort=True)
    rows, first_veto = _edges(options), int(np.searchsorted(keys, VETO))
    matrix = csr_array((np.ones(len(columns), np.float32), columns, rows))
    del columns
    sources = np.array([example.source for example in kept])[choice]
    by_note = csr_array((np.ones(len(options), np.float32), (sources, np.arange(len(options)))))
    notes = np.bincount((by_note @ matrix).indices)
    scales = SCALES[keys & TIER] * np.minimum(1, notes / ENOUGH_NOTES) ** HOLDING_BACK
    # The search is several times shorter if each weight is measured by its likely curvature.
    step = scales / np.sqrt(PENALTY + 0.01 * scales**2 * np.bincount(matrix.indices))
    halves, start = (matrix[:, :first_veto], matrix[:, first_veto:]), expected.of(keys)
    del matrix

    def loss(point: Floats) -> tuple[float, Floats]:
        moved = point * step
        parts = zip(halves, np.split((start + moved).astype(np.float32), [first_veto]), strict=True)
        odds, *slopes = _odds(*((half @ part).astype(np.float64) for half, part in parts))
        total = 1 + np.bincount(choice, odds)
        of_right = none_is_right + np.bincount(choice, odds * right)
        surplus = odds * weight[choice] * (1 / total[choice] - right / of_right[choice])
        pulls = [
            half.T @ (surplus * slope).astype(np.float32)
            for half, slope in zip(halves, slopes, strict=True)
        ]
        restraint = PENALTY * moved / scales**2
        value = weight @ np.log(total / of_right) + restraint @ moved / 2
        return value, (np.concatenate(pulls) + restraint) * step

    # A veto can only speak against.
    bounds = Bounds(-np.inf, np.where(keys >= VETO, -start / step, np.inf))
    # More threads only spin, and would make the weights depend on their number.
    with threadpool_limits(1):
        found = minimize(loss, 0 * step, jac=True, method="L-BFGS-B", bounds=bounds, options=SEARCH)
    values, unseen = start + found.x * step, ~np.isin(expected.keys, keys)
    large = np.abs(values) >= SMALLEST_WEIGHT
    return Weights.sorted(
        np.append(keys[large], expected.keys[unseen]),
        np.append(values[large], expected.values[unseen]),
    )
