"""Fit a small conditional logit on named features, such as that of a calibration."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, repr=False)
class Case:
    """Some alternatives, and which of them was right."""

    alternatives: Sequence[Mapping[str, float]]
    right: int
    weight: float = 1.0


def fit_logit(cases: Sequence[Case], prior: Mapping[str, float], pull: float) -> dict[str, float]:
    """A conditional logit, whose weights are pulled towards the `prior`."""
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    if not cases:
        return dict(prior)
    rows = [features for case in cases for features in case.alternatives]
    names = sorted({*prior, *(name for features in rows for name in features)})
    column = {name: at for at, name in enumerate(names)}
    table = csr_array(
        (
            np.array([size for features in rows for size in features.values()], float),
            [column[name] for features in rows for name in features],
            np.cumsum([0, *map(len, rows)]),
        ),
        shape=(len(rows), len(names)),
    )
    sizes = np.array([len(case.alternatives) for case in cases])
    starts = np.cumsum(sizes) - sizes
    right = starts + [case.right for case in cases]
    worth = np.array([case.weight for case in cases])
    centre = np.array([prior.get(name, 0.0) for name in names])

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores, moved = table @ weights, weights - centre
        totals = np.logaddexp.reduceat(scores, starts)
        surplus = np.exp(scores - totals.repeat(sizes)) * worth.repeat(sizes)
        surplus[right] -= worth
        cost = (worth * (totals - scores[right])).sum() + pull / 2 * (moved**2).sum()
        return cost, surplus @ table + pull * moved

    fitted = minimize(loss, centre, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    return {name: round(float(weight), 4) for name, weight in zip(names, fitted, strict=True)}


def chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
