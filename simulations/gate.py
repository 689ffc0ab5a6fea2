"""The gate's false alarms and power, on notes drawn from pairs of real runs."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import optimize

from cartella.statistics.bootstrap import Floats
from cartella.statistics.regression import Trial, rule
from cartella.study.tasks import Task
from simulations.grids import NOTES, population, scores

GRID = 238
DROP = MAX_DROP = 0.05
Draw = Callable[[Generator], Floats]
"""Counts of shape (notes, 2, 2): before and after."""


def no_change(pair: Floats) -> Draw:
    """The pair's real differences, skew and all, with the better run scaled down to the other."""
    level = pair.copy()
    level[..., 0] *= scores(pair).min() / scores(pair)
    return lambda random: level[random.integers(len(level), size=NOTES)][:, random.permutation(2)]


def true_drop(pair: Floats, size: int = NOTES) -> Draw:
    """Each note keeps its two real scores, and the worse comes second often enough to lose DROP."""
    merit = pair[..., 0] - scores(pair).mean() * pair[..., 1]
    ordered = np.take_along_axis(pair, np.argsort(-merit, axis=1)[..., None], axis=1)

    def excess(chance: float) -> float:
        before, after = scores(chance * ordered + (1 - chance) * ordered[:, ::-1])
        return float(before - after) - DROP

    chance = optimize.brentq(excess, 0.5, 1)

    def draw(random: Generator) -> Floats:
        notes = ordered[random.integers(len(ordered), size=size)]
        return np.where(random.random((size, 1, 1)) < chance, notes, notes[:, ::-1])

    return draw


def failing_share(
    draws: list[Draw],
    changed: int,
    drifting: int,
    runs: int,
    random: Generator,
    max_drop: float = MAX_DROP,
) -> float:
    """Of gate runs on a full grid. Unchanged cells have their old counts, unless they drift."""
    failed = 0
    for _ in range(runs):
        moved = [draws[at](random) for at in random.integers(len(draws), size=changed + drifting)]
        trials = [
            Trial(one[:, 0], one[:, 1], at < changed, max_drop) for at, one in enumerate(moved)
        ]
        trials += [Trial(moved[0][:, 0], moved[0][:, 0], False, max_drop)] * (GRID - len(moved))
        failed += any(one.outcome != "holds" for one in rule(trials))
    return failed / runs


def new_prompt_alarms(runs: int, random: Generator, max_drop: float = MAX_DROP) -> float:
    """A new prompt that is truly as good as each of ten baselines, held against their luckiest."""
    people = population(Task.CORRECTION, np.full((1, 11), 0.7), random, 20_000)
    failed = 0
    for _ in range(runs):
        counts = people.sample(random)
        new, *old = scores(counts)
        ahead = max(1, sum(one > new for one in old))
        trial = Trial(counts[:, 1 + np.argmax(old)], counts[:, 0], True, max_drop, ahead)
        failed += rule([trial])[0].outcome != "holds"
    return failed / runs
