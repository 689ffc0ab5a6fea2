"""Weigh the features of the options, and turn their scores into a calibrated confidence."""

import math
from collections.abc import Mapping, Sequence

from cartella.systems.learned.correction.features import Choice
from cartella.systems.learned.logit import Case, fit_logit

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
    fitted = fit_logit(cases, {"slope": 1, "shift": 0}, PULL_TO_UNCALIBRATED)
    return fitted["slope"], fitted["shift"]
