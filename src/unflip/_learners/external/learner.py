"""Any scikit-learn classifier as a learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from numbers import Integral

import numpy as np

from unflip._core.similarity import Similarity
from unflip._core.types import Classifier, Features, FloatArray, IntArray
from unflip._learners.base import Fit, Fits, Schedule
from unflip._learners.builtin.similarity import similarity_of
from unflip._learners.external.arguments import FitArguments
from unflip._learners.external.cross_fitting import out_of_fold_probabilities
from unflip._learners.external.fitting import fit_learner
from unflip._learners.external.forests import folds_for, is_bagged, out_of_bag
from unflip._learners.external.models import class_probabilities
from unflip._learners.external.pipelines import SharedSteps
from unflip._learners.folds import Fold
from unflip._learners.task import Task

PLENTY_ROWS = 20_000  # with more, further rounds gain too little for their time


class WholeView:
    """X as the user passed it, in one block."""

    def map(
        self, function: Callable[[SharedSteps], FloatArray], X: Features
    ) -> Iterator[FloatArray]:
        """Apply `function` to X, ready to go once through any transformers that the fits share."""
        yield function(SharedSteps(X))


@dataclass(frozen=True)
class FittedEstimator:
    """A copy of the user's estimator, fitted to class codes."""

    estimator: Classifier
    n_classes: int

    def predict_proba(self, block: SharedSteps) -> FloatArray:
        """Return (n_rows, n_classes) probabilities."""
        return class_probabilities(*block.run(self.estimator), self.n_classes)


class ExternalLearner:
    """Fits copies of an estimator to one class a row."""

    view = WholeView()

    def __init__(self, estimator: Classifier, task: Task) -> None:
        self._estimator, self._task = estimator, task
        self._arguments = FitArguments(task.fit_params, task.groups)
        self._repeats = count()
        self._has_bags = is_bagged(estimator) and isinstance(task.cv, Integral)
        self._has_plenty = len(task.labels) > PLENTY_ROWS

    @property
    def schedule(self) -> Schedule:
        """Self-train twice where that costs little: bags need no folds."""
        return Schedule(self_training_rounds=2 if self._has_bags or not self._has_plenty else 1)

    @property
    def similarity(self) -> Similarity:
        """How alike the rows are, if X is of a kind that unflip can read."""
        return similarity_of(self._task.X)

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
                arguments=self._arguments,
            )

        # New folds for each fit, so that blending the fits averages out the luck of one split.
        folds = task.folds(next(self._repeats))
        if not self._has_bags:
            return Fit(held_out(folds), lambda: self._predictor(self._fit_all(codes, weights)))
        forest = self._fit_all(codes, weights)
        scores, lacking = out_of_bag(forest, task.X, task.units, len(classes))
        if len(lacking):
            scores[lacking] = held_out(folds_for(lacking, folds, len(scores)))[lacking]
        return Fit(scores, lambda: self._predictor(forest))

    def fit_noisy(self) -> Fits:
        """Fit to the labels as they are."""
        return {"noisy": self.fit(self._task.labels.best_known, self._task.weights)}

    def fit_corrected(self, likelihood: FloatArray) -> Fits:
        """Fit nothing: an estimator's loss is its own."""
        return {}

    def fit_posterior(self, posterior: FloatArray) -> Fit:
        """Fit to each row's likeliest class, weighted by how sure that is.

        Trees and boosters learn less from a row entered under all its plausible classes: they
        fit the doubt as well.
        """
        weights = np.square(posterior.max(axis=1))
        if self._task.weights is not None:
            weights *= self._task.weights
        return self.fit(posterior.argmax(axis=1), weights)

    def _predictor(self, fitted: Classifier) -> FittedEstimator:
        return FittedEstimator(fitted, self._task.labels.n_classes)

    def _fit_all(self, codes: IntArray, weights: FloatArray | None) -> Classifier:
        task, classes = self._task, self._task.labels.classes
        return fit_learner(
            self._estimator,
            task.X,
            codes,
            weights,
            task.seed,
            classes=classes,
            arguments=self._arguments,
        )
