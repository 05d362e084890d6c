"""One call to `fit`, checked: what every stage of learning from noisy labels needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import Features, FloatArray, IntArray
from unflip._learners.folds import Fold, make_folds, row_units
from unflip._noise.combiner import Combination
from unflip._noise.fit import NoiseFit, fit_noise
from unflip._noise.scores import Scores
from unflip._noise.verified import verified_weights

WITNESS_ROWS = 20  # fewer verified rows train no learner of their own


@dataclass(frozen=True)
class Task:
    """Features, labels and the user's settings."""

    X: Features
    labels: Labels
    weights: FloatArray | None
    groups: Any
    matrix: FloatArray | None  # T, where the user knows it
    cv: Any
    seed: int
    n_jobs: int | None
    report: Callable[[str, float], None]  # the stage that starts, and the share of the work done

    @cached_property
    def units(self) -> IntArray:
        """One number for each set of rows that must be held out together."""
        return row_units(self.X, self.groups)

    def folds(self, deal: int = 0) -> list[Fold]:
        """Return each fold's training and test rows. Each `deal` shuffles them another way."""
        rng, codes = np.random.default_rng([self.seed, deal]), self.labels.best_known
        return make_folds(self.units, codes, self.cv, rng, X=self.X, groups=self.groups)

    @cached_property
    def verified_weights(self) -> FloatArray:
        """Each row's weight for a learner of the verified rows alone; 0 for the others."""
        weights, rows = np.zeros(len(self.labels)), np.flatnonzero(self.labels.is_verified)
        weights[rows] = verified_weights(self.labels, rows)
        return weights if self.weights is None else weights * self.weights

    @cached_property
    def verified_folds(self) -> list[Fold]:
        """Folds that train on verified rows only and test every row.

        There are none if those rows are too few, or so many that every learner follows them.
        """
        units, rows = self.units, np.flatnonzero(self.verified_weights)
        n_rows = min(len(np.unique(units[rows])), verified_weights(self.labels, rows).sum())
        if n_rows < WITNESS_ROWS or len(rows) > len(units) / 2:
            return []
        n_folds, rng = (10 if len(rows) < 1000 else 3), np.random.default_rng(self.seed)
        folds: list[Fold] = [
            (rows[train], np.flatnonzero(np.isin(units, units[rows[test]])))
            for train, test in make_folds(units[rows], self.labels.verified[rows], n_folds, rng)
        ]
        unrelated = np.flatnonzero(~np.isin(units, units[rows]))
        return [*folds, (rows, unrelated)] if len(unrelated) else folds

    def targets(self, noise: NoiseFit) -> FloatArray:
        """Return what a second round should learn: the posteriors, (n_rows, n_classes)."""
        targets = noise.label_posterior()
        if noise.is_overruled:
            # A hundred verified rows leave posteriors too hedged to teach from as they are.
            targets **= 2
            targets /= targets.sum(axis=1, keepdims=True)
        return targets

    def combination(self, noise: NoiseFit) -> Combination:
        """Return what to predict by. A T that the user gave is not second-guessed."""
        return noise.hedged() if self.matrix is None else noise.combination

    def fit_noise(self, sources: Sequence[FloatArray], n_noisy: int) -> NoiseFit:
        """Fit the noise model to held-out scores, the first `n_noisy` learned from given labels."""
        scores = Scores.of_learners(sources, self.labels)
        return fit_noise(scores, weights=self.weights, matrix=self.matrix, n_noisy=n_noisy)
