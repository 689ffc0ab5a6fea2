"""A latent class model, fitted by EM, in which a missing cell is left out of the likelihood.

Each field is a few levels, with free shares in each class. So a field that is skewed, or piled up
at one score, makes no classes on its own, as it does in a mixture of Gaussians.
StepMix fits the same model, on dense arrays, in about a hundred times as long.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cartella.analysis.run import ShowProgress
from cartella.scoring.statistics.bootstrap import Floats

Codes = NDArray[np.int64]

MISSING = -1
MOST_CLASSES = 8
# EM finds a local optimum: many short runs, on a sample, and the best of them goes on.
STARTS, SHORT_RUN, LONG_RUN, SAMPLE = 16, 40, 1000, 5000
LEAST_GAIN_PER_NOTE = 1e-6
# The search ends once this many further classes have failed to lower the BIC.
PATIENCE = 2


@dataclass(frozen=True)
class MixtureFit:
    posterior: Floats
    """Each note's probability of being in each class."""
    log_likelihood: float
    bic: float

    @property
    def classes(self) -> int:
        return int(self.posterior.shape[1])


class _LevelMatrix:
    """A column for each level of each field. A missing cell has no entry, and so no say."""

    def __init__(self, codes: Codes, levels: Codes) -> None:
        self.starts, self.levels = np.cumsum(levels) - levels, levels
        note, field = np.nonzero(codes != MISSING)
        entries = np.ones(len(note)), (note, self.starts[field] + codes[note, field])
        self.matrix = sparse.csr_array(entries, shape=(len(codes), levels.sum()))
        self.overall_shares = self._shares(self.matrix.sum(axis=0)[:, None] + 0.5)

    def _shares(self, counts: Floats) -> Floats:
        totals: Floats = np.repeat(np.add.reduceat(counts, self.starts), self.levels, axis=0)
        return counts / totals

    def maximise(self, posterior: Floats) -> tuple[Floats, Floats]:
        """The M step. Each class gets one more note of average shares, so that no share is 0."""
        sizes = posterior.sum(axis=0) + 1
        return sizes / sizes.sum(), self._shares(self.matrix.T @ posterior + self.overall_shares)

    def expect(self, sizes: Floats, shares: Floats) -> tuple[float, Floats]:
        # Stored by column, since NumPy is slow to reduce many short rows.
        joint = np.asfortranarray(self.matrix @ np.log(shares)) + np.log(sizes)
        highest = joint.max(axis=1, keepdims=True)
        odds = np.exp(joint - highest)
        totals = odds.sum(axis=1, keepdims=True)
        return float((highest + np.log(totals)).sum()), odds / totals

    def run_em(self, posterior: Floats, steps: int) -> tuple[float, Floats]:
        log_likelihood = -np.inf
        for _ in range(steps):
            before = log_likelihood
            log_likelihood, posterior = self.expect(*self.maximise(posterior))
            if abs(log_likelihood - before) < LEAST_GAIN_PER_NOTE * len(posterior):
                break
        return log_likelihood, posterior


def fit_mixture(codes: Codes, classes: int, seed: int) -> MixtureFit:
    """Fit the model. `codes` has each note's level in each field, from 0, or MISSING."""
    random, levels = np.random.default_rng([seed, classes]), codes.max(axis=0) + 1
    drawn = codes[random.permutation(len(codes))[:SAMPLE]]
    all_notes, sample = _LevelMatrix(codes, levels), _LevelMatrix(drawn, levels)
    starts = (random.dirichlet(np.full(classes, 0.2), len(drawn)) for _ in range(STARTS))
    _, best = max((sample.run_em(start, SHORT_RUN) for start in starts), key=lambda run: run[0])
    _, posterior = all_notes.expect(*sample.maximise(best))
    log_likelihood, posterior = all_notes.run_em(posterior, LONG_RUN)
    # A field's shares are learnt only from the notes that fill it, and are charged for those.
    per_class = (levels - 1) @ np.log((codes != MISSING).sum(axis=0))
    penalty = (classes - 1) * np.log(len(codes)) + classes * per_class
    return MixtureFit(posterior, log_likelihood, float(penalty - 2 * log_likelihood))


def choose_mixture(
    codes: Codes, wanted: int | None, seed: int, show: ShowProgress
) -> tuple[MixtureFit, dict[int, float]]:
    """The model with the wanted number of classes, or else the lowest BIC; and each BIC."""
    fits: dict[int, MixtureFit] = {}

    def add(classes: int) -> None:
        show(f"fitting {classes} subgroups to {len(codes):,} notes")
        fits[classes] = fit_mixture(codes, classes, seed)

    for classes in range(1, MOST_CLASSES + 1):
        add(classes)
        best = min(fits.values(), key=lambda fit: fit.bic)
        if classes - best.classes >= PATIENCE:
            break
    if wanted and wanted not in fits:
        add(wanted)
    return fits[wanted] if wanted else best, {size: fit.bic for size, fit in fits.items()}
