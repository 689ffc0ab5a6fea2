"""Weigh the features of the options, and turn their scores into a calibrated confidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cartella.systems.learned.correction.features import Choice
from cartella.systems.learned.correction.options import Features

# Where training starts, and what holds for a feature that no note had. With no notes at all,
# these give the rules' answer.
PRIOR = {
    "rules list": 6.0,
    "rules guess": 3.0,
    "rules mend": 3.0,
    "rules keep": 1.0,
    "rules doubt": 1.0,
    "meant": 4.0,
    "meant after": 1.0,
    "meant before": 1.0,
    "completed": -1.0,
    "typo": -1.0,
    "cut": -1.0,
    "inflected": -1.0,
    "foreign": -4.0,
    "zero": 4.0,
    "kept, among whole words": 0.5,
    "month after a figure": 3.0,
    "kept, seen, commonness": 1.0,
    "kept, inflection": 1.0,
    "other, new": -1.0,
    "other, seen": -1.0,
}
PULL_TO_PRIOR = 0.3
# It keeps a calibration on few words near the ranker's own confidence.
PULL_TO_UNCALIBRATED = 2.0
LEAST_SHARE = 1e-9
Floats = NDArray[np.float64]


@dataclass(frozen=True, repr=False)
class Case:
    """Some alternatives, and which of them was right."""

    alternatives: Sequence[Features]
    right: int
    weight: float = 1.0


def fit_weights(cases: Sequence[Case], prior: Mapping[str, float], pull: float) -> dict[str, float]:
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


def log_odds_of(choice: Choice, weights: Mapping[str, float]) -> dict[str, float]:
    """For each meaning, the log of the odds that it is right, before calibration."""
    scores = [
        sum(weights.get(name, 0) * size for name, size in features.items())
        for features in (*choice.options.values(), choice.unlisted)
    ]
    top = max(scores)
    shares = [max(math.exp(score - top), LEAST_SHARE) for score in scores]
    total = sum(shares)
    return {
        meaning: math.log(share / (total - share))
        for meaning, share in zip(choice.options, shares, strict=False)
    }


def fit_calibration(outcomes: Sequence[tuple[float, bool]]) -> tuple[float, float]:
    """The slope and shift that turn log odds into those of being right: Platt's scaling."""
    cases = [Case([{}, {"slope": odds, "shift": 1}], int(right)) for odds, right in outcomes]
    fitted = fit_weights(cases, {"slope": 1, "shift": 0}, PULL_TO_UNCALIBRATED)
    return fitted["slope"], fitted["shift"]


def chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
