"""Find the best of many configurations while asking most of them only a few notes.

The leader has answered every note, so its score is known. A challenger answers batches, in a random
order of its own, until an upper limit on its score over all the notes falls short of the leader's.
The best configuration is lost only if its own limit is wrong. So the limit is corrected for its
repeated looks, and needs no correction for the size of the grid.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import numpy as np
from scipy import special

from cartella.files.hashing import fingerprint
from cartella.scoring.statistics.bootstrap import DRAWS, SEED, Floats, pooled_score

RISK = 0.05
FIRST_BATCH = 8
GROWTH = 1.25
# An entrant that is still in after this share of the notes is a near tie, and is worth a full row.
LAST_LOOK = 2 / 3
# A few notes may by chance all score alike, so their spread gains a pseudo-gap of this size.
PSEUDO_GAP = 0.3

Entrant = tuple[str, str]
"""A model and a prompt."""
Measure = Callable[[Entrant, Sequence[int]], Floats | None]
"""Gives the headline's sums on these clusters, shape (clusters, 2); None withdraws the entrant."""


@dataclass(frozen=True)
class RaceProgress:
    clusters: int
    score: float
    """Its score on the clusters that it answered."""


def looks(size: int) -> list[int]:
    """The numbers of clusters after which a challenger may be dropped."""
    sizes = [FIRST_BATCH]
    while sizes[-1] <= LAST_LOOK * size:
        sizes.append(round(sizes[-1] * GROWTH))
    return sizes[:-1]


@cache
def _critical_values(size: int) -> dict[int, float]:
    """Pocock's boundary for sampling without replacement: one level for all looks, RISK in all."""
    shares = np.array([*looks(size), size]) / size
    steps = np.random.default_rng([SEED, 3]).normal(size=(DRAWS, len(shares)))
    walk = np.cumsum(steps * np.sqrt(np.diff(shares, prepend=0)), axis=1)
    bridge = (walk - shares * walk[:, -1:])[:, :-1] / np.sqrt(shares * (1 - shares))[:-1]
    level = special.ndtr(np.quantile(bridge.max(axis=1), 1 - RISK))
    return {n: float(special.stdtrit(n - 1, level)) for n in looks(size)}


def _is_behind(sums: Floats, seen: Sequence[int], finished: Sequence[Floats]) -> bool:
    """Whether the entrant with these sums, run to the end, would clearly not reach the leader."""
    count, size = len(seen), len(finished[0])
    # A ratio reaches the bar exactly when these surpluses sum to 0 or more.
    bar = np.array([1, -max(map(pooled_score, finished))])
    typical = np.mean(finished, axis=0)
    surplus, ease = sums @ bar, typical @ bar
    # The finishers show which notes are easy: take out the luck of having drawn those.
    gaps = surplus - (ease[seen] - ease.mean())
    squares = count * gaps.var() + (PSEUDO_GAP * typical[:, 1].mean()) ** 2
    error = np.sqrt(squares / (count - 1) * (1 / count - 1 / size))
    return bool(gaps.mean() + _critical_values(size)[count] * error < 0)


def running_order(entrant: Entrant, size: int) -> list[int]:
    """The order in which an entrant answers the clusters."""
    return list(np.random.default_rng(int(fingerprint(entrant), 16)).permutation(size).tolist())


def race(entrants: Sequence[Entrant], size: int, measure: Measure) -> dict[Entrant, RaceProgress]:
    """Race the entrants on `size` clusters, and return how far each got that was not withdrawn.

    A model's prompts run together, so it loads only twice: for the first batches, and for the rest.
    """
    orders = {entrant: running_order(entrant, size) for entrant in entrants}
    firsts = {entrant: measure(entrant, orders[entrant][:FIRST_BATCH]) for entrant in entrants}
    running = {entrant: sums for entrant, sums in firsts.items() if sums is not None}
    finished: list[Floats] = []
    progress = {}
    for entrant in _likeliest_first({key: pooled_score(sums) for key, sums in running.items()}):
        sums, order = running[entrant], orders[entrant]
        for upto in [*looks(size), size]:
            if batch := order[len(sums) : upto]:
                if (more := measure(entrant, batch)) is None:
                    break
                sums = np.concatenate([sums, more])
            if upto == size:
                finished.append(sums[np.argsort(order)])
            if upto == size or (finished and _is_behind(sums, order[:upto], finished)):
                progress[entrant] = RaceProgress(upto, pooled_score(sums))
                break
    return progress


def _likeliest_first(scores: dict[Entrant, float]) -> list[Entrant]:
    """Order the entrants by promise, since a strong first leader drops the rest sooner.

    One batch is noisy, so its scores are averaged by model and by prompt.
    """
    by_model, by_prompt = defaultdict(list), defaultdict(list)
    for (model, prompt), score in scores.items():
        by_model[model].append(score)
        by_prompt[prompt].append(score)

    def promise(entrant: Entrant) -> tuple[float, str, float]:
        model, prompt = entrant
        return fmean(by_model[model]), model, fmean(by_prompt[prompt]) + scores[entrant] / 4

    return sorted(scores, key=promise, reverse=True)
