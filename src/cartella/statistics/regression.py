"""Decide which configurations got worse, with few false alarms over a whole gate run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cartella.statistics.bootstrap import DIGITS, Floats, ratio
from cartella.statistics.paired import holm, permutation_p
from cartella.statistics.ranking import resolution

# Together, 5% a run. An unchanged configuration can still drift, as on other hardware. It is
# tested apart, so that the size of the grid takes no power from the changed ones.
ALPHA_CHANGED = 0.045
ALPHA_UNCHANGED = 0.005

Outcome = Literal["holds", "worse", "inconclusive"]


@dataclass(frozen=True)
class Trial:
    """A configuration's headline, as cluster sums of shape (clusters, 2)."""

    before: Floats
    after: Floats
    changed: bool
    max_drop: float
    chosen_from: int = 1
    """`before` is the best of so many baselines, and so is flattered by its luck."""

    @property
    def drop(self) -> float:
        """A side with no cases scores 0."""
        before, after = (np.nan_to_num(ratio(*one.sum(0))) for one in (self.before, self.after))
        return round(float(before - after), DIGITS)


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    """`inconclusive` is a drop above the limit that is not significant. It fails too."""
    p: float
    """One-sided, and corrected."""
    detectable: float | None = None
    """The true drop that this test finds with 80% power, given the noise that it saw."""


def rule(trials: Sequence[Trial]) -> list[Ruling]:
    rulings = [Ruling("holds", 1.0)] * len(trials)
    for changed, alpha in ((True, ALPHA_CHANGED), (False, ALPHA_UNCHANGED)):
        # One whose counts are the same as before cannot raise an alarm, so it costs no power.
        family = {
            position: trial
            for position, trial in enumerate(trials)
            if trial.changed == changed and np.any(trial.before != trial.after)
        }
        p_values = holm([_p_worse(trial, len(family)) for trial in family.values()])
        for (position, trial), p in zip(family.items(), p_values, strict=True):
            noise = resolution(np.stack([trial.before, trial.after], axis=1), len(trial.before))
            least = noise.detectable(len(family) * trial.chosen_from, alpha) if noise else None
            large = changed and trial.drop > trial.max_drop
            outcome: Outcome = "worse" if p <= alpha else "inconclusive" if large else "holds"
            rulings[position] = Ruling(outcome, p, least)
    return rulings


def _p_worse(trial: Trial, family: int) -> float:
    if trial.drop <= 0:
        return 1.0
    worse, _ = permutation_p(trial.before[:, None], trial.after[:, None], family)
    return float(np.nan_to_num(worse[0], nan=1)) * trial.chosen_from
