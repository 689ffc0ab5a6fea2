"""Turn a model's probability into a confidence that held true on notes it had not seen."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple, Self

from cartella.files.records import Settings
from cartella.systems.learned.logit import Case, chance, fit_logit

SUREST = 1e-4
# With no evidence, the confidence is the model's own probability, unless the rules differ.
UNCALIBRATED = {
    "filled slope": 1.0,
    "empty slope": 1.0,
    "filled, rules object": -6.0,
    "filled, rules doubt": -3.0,
    "filled, rules silent": -3.0,
    "empty, rules object": -6.0,
    "empty, rules doubt": -3.0,
}
PULL = 1.0


class Verdict(NamedTuple):
    """What a model made of one target: a value or none, and how probable it finds that."""

    key: str
    filled: bool
    probability: float
    rules: str = ""
    """What the rules make of that."""

    @property
    def terms(self) -> dict[str, float]:
        kind = "filled" if self.filled else "empty"
        probability = min(max(self.probability, SUREST), 1 - SUREST)
        log_odds = log(probability / (1 - probability))
        terms = {f"{kind} slope": log_odds, kind: 1, f"{kind}: {self.key}": 0.5}
        if self.rules:
            # The rules may be at a loss with one field, and right about another.
            terms |= {f"{kind}, rules {self.rules}": 0.5, f"{kind}: {self.key}: {self.rules}": 1}
        return terms


class Calibration(Settings):
    """Platt's scaling, apart for values and for empty fields, with a shift for each target."""

    weights: dict[str, float] = UNCALIBRATED

    def confidence(self, verdict: Verdict) -> float:
        return chance(sum(self.weights.get(name, 0) * size for name, size in verdict.terms.items()))

    @classmethod
    def fit(cls, outcomes: Sequence[tuple[Verdict, bool]]) -> Self:
        """Each verdict comes with whether it was right."""
        cases = [Case([{}, verdict.terms], int(right)) for verdict, right in outcomes]
        return cls(weights=fit_logit(cases, UNCALIBRATED, PULL))
