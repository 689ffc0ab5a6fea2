"""Turn a model's probability into a confidence that held true on notes it had not seen."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cartella.files.records import Settings

SUREST = 1e-4
# With no evidence, the confidence stays the model's own probability.
PENALTY = 1.0


class Verdict(NamedTuple):
    """What a model made of one target: a value or none, and how probable it finds that."""

    key: str
    filled: bool
    probability: float

    @property
    def log_odds(self) -> float:
        probability = min(max(self.probability, SUREST), 1 - SUREST)
        return float(np.log(probability / (1 - probability)))

    @property
    def terms(self) -> dict[str, float]:
        kind = "filled" if self.filled else "empty"
        return {f"{kind} slope": self.log_odds, kind: 1, f"{kind} {self.key}": 0.5}


class Calibration(Settings):
    """Platt's scaling, apart for values and for empty fields, with a shift for each target."""

    shifts: dict[str, float] = {}

    def confidence(self, verdict: Verdict) -> float:
        shift = sum(self.shifts.get(name, 0) * size for name, size in verdict.terms.items())
        return float(1 / (1 + np.exp(-verdict.log_odds - shift)))

    @classmethod
    def fit(cls, outcomes: Sequence[tuple[Verdict, bool]]) -> Self:
        """Each verdict comes with whether it was right."""
        from scipy.optimize import minimize
        from scipy.sparse import coo_array
        from scipy.special import expit

        if not outcomes:
            return cls()
        names: dict[str, int] = {}
        cells = [
            (size, row, names.setdefault(name, len(names)))
            for row, (verdict, _) in enumerate(outcomes)
            for name, size in verdict.terms.items()
        ]
        sizes, rows, columns = zip(*cells, strict=True)
        terms = coo_array((sizes, (rows, columns))).tocsr()
        odds = np.array([verdict.log_odds for verdict, _ in outcomes])
        signs = np.array([1 if right else -1 for _, right in outcomes])

        def loss(shifts: np.ndarray) -> tuple[float, np.ndarray]:
            margins = signs * (odds + terms @ shifts)
            value = np.logaddexp(0, -margins).sum() + PENALTY / 2 * shifts @ shifts
            return value, PENALTY * shifts - terms.T @ (signs * expit(-margins))

        found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B")
        return cls(shifts={name: round(float(found.x[at]), 4) for name, at in names.items()})
