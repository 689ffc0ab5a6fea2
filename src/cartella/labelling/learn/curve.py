"""Estimate what more labels would bring, from how the score grew with those that there are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MORE_NOTES = 50
# Of each fold's training patients. The whole is the cross-validation itself.
SHARES = (0.25, 0.5)
LEAST_ERROR = 0.002
# No learner's error falls faster than one over the number of its notes.
STEEPEST = -1.0


class CurvePoint(NamedTuple):
    notes: float
    score: float


def expected_gain(points: Sequence[CurvePoint], notes: int, more: int = MORE_NOTES) -> float:
    """How much the score would rise from `notes` to `more` than that. Errors follow a power law."""
    sizes = np.log([point.notes for point in points])
    errors = np.log([max(1 - point.score, LEAST_ERROR) for point in points])
    slope = float(np.clip(np.polyfit(sizes, errors, 1)[0], STEEPEST, 0))
    last = points[-1]
    now, later = ((size / last.notes) ** slope for size in (notes, notes + more))
    return float((1 - last.score) * (now - later))


def curve_line(points: Sequence[CurvePoint], notes: int) -> str:
    measured = ", ".join(f"{point.score:.3f} from {point.notes:.0f} notes" for point in points)
    gain = expected_gain(points, notes)
    outlook = f"about {gain:.3f}" if gain >= LEAST_ERROR else "almost nothing"
    return f"Learning curve: {measured}. At that rate, {MORE_NOTES} more would add {outlook}."
