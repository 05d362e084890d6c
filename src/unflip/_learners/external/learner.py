"""The ways to fit a user's learner to one task, each with held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from numbers import Integral

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import Classifier, Features, FloatArray, IntArray
from unflip._learners.base import Task
from unflip._learners.external.cross_fitting import cross_fit, out_of_fold_probabilities
from unflip._learners.external.fitting import fit_learner, take_rows
from unflip._learners.external.forests import folds_for, is_bagged, out_of_bag
from unflip._learners.folds import Fold


@dataclass(frozen=True)
class Fit:
    """Every row's probabilities from models that did not see it, and a way to fit to all rows.

    That last fit waits until it is known to be needed.
    """

    held_out: FloatArray
    finish: Callable[[], tuple[Classifier, ...]]  # models whose probabilities are averaged

    def average(self, other: "Fit") -> "Fit":
        """Join two fits into one."""
        return Fit((self.held_out + other.held_out) / 2, lambda: self.finish() + other.finish())


class Trainer:
    """One learner, and the rows that it is fitted to again and again."""

    def __init__(self, estimator: Classifier, task: Task) -> None:
        self._estimator, self._task = estimator, task
        self._deals = count()
        self.has_bags = is_bagged(estimator) and isinstance(task.cv, Integral)

    def fit(self, codes: IntArray, weights: FloatArray | None) -> Fit:
        """Fit to one class a row."""
        task, estimator, classes = self._task, self._estimator, self._task.labels.classes

        def held_out(folds: list[Fold]) -> FloatArray:
            return out_of_fold_probabilities(
                estimator,
                task.X,
                codes,
                folds,
                classes,
                weights=weights,
                rng=task.seed,
                n_jobs=task.n_jobs,
            )

        # New folds for each fit, so that blending the fits averages out the luck of one deal.
        folds = task.folds(next(self._deals))
        if not self.has_bags:
            return Fit(held_out(folds), lambda: (self._fit_all(codes, weights),))
        forest = self._fit_all(codes, weights)
        scores, lacking = out_of_bag(forest, task.X, task.units, len(classes))
        if len(lacking):
            scores[lacking] = held_out(folds_for(lacking, folds, len(scores)))[lacking]
        return Fit(scores, lambda: (forest,))

    def fit_given(self) -> Fit:
        """Fit to the labels as they are."""
        return self.fit(self._task.labels.best_known, self._task.weights)

    def fit_corrected(self, posterior: FloatArray) -> Fit:
        """Fit to each row's likeliest class, weighted by how sure that is.

        Trees and boosters learn less from a row entered under all its plausible classes: they
        fit the doubt as well.
        """
        weights = np.square(posterior.max(axis=1))
        if self._task.weights is not None:
            weights *= self._task.weights
        return self.fit(posterior.argmax(axis=1), weights)

    def fit_witnesses(self) -> list[Fit]:
        """Fit to the verified rows alone, if they are enough for the learner."""
        task, labels, weights = self._task, self._task.labels, self._task.verified_weights
        if not task.verified_folds:
            return []
        fit_rows = partial(_fit_verified, self._estimator, labels, weights, task.seed)
        rows = np.flatnonzero(weights)
        try:
            scores = cross_fit(fit_rows, task.X, task.verified_folds, labels.n_classes, task.n_jobs)
            model = fit_rows(take_rows(task.X, rows), rows)
        except ValueError:
            return []  # it took all rows, so it needs more: neighbours, say, or a split of its own
        return [Fit(scores, lambda: (model,))]

    def _fit_all(self, codes: IntArray, weights: FloatArray | None) -> Classifier:
        task, classes = self._task, self._task.labels.classes
        return fit_learner(self._estimator, task.X, codes, weights, task.seed, classes=classes)


def _fit_verified(
    estimator: Classifier,
    labels: Labels,
    weights: FloatArray,
    seed: int,
    X: Features,
    rows: IntArray,
) -> Classifier:
    codes = labels.verified[rows]
    return fit_learner(estimator, X, codes, weights[rows], seed, classes=labels.classes)
