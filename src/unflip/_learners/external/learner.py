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
from unflip._learners.external.lighter import lighter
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
        # Arguments such as an `eval_set` decide the size of a fit themselves.
        self._light = None if task.fit_params else lighter(estimator, len(task.labels))
        self._latest = 0

    @property
    def schedule(self) -> Schedule:
        """Self-train twice on a small table."""
        return Schedule(
            self_training_rounds=1 if self._has_plenty or self._light is not None else 2
        )

    @property
    def similarity(self) -> Similarity:
        """How alike the rows are, if X is of a kind that unflip can read."""
        return similarity_of(self._task.X)

    def fit(self, codes: IntArray, weights: FloatArray | None, is_light: bool = False) -> Fit:
        """Fit to one class a row. The fit that proves the last predicts at its full size."""
        task, classes = self._task, self._task.labels.classes
        estimator = self._light if is_light and self._light is not None else self._estimator
        self._latest = repeat = next(self._repeats)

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

        def finish() -> FittedEstimator:
            own = self._estimator if repeat == self._latest else estimator
            is_done = forest is not None and own is estimator
            return self._predictor(forest if is_done else self._fit_all(own, codes, weights))

        # New folds for each fit, so that blending the fits averages out the luck of one split.
        folds, forest = task.folds(repeat), None
        if not self._has_bags:
            return Fit(held_out(folds), finish)
        forest = self._fit_all(estimator, codes, weights)
        scores, lacking = out_of_bag(forest, task.X, task.units, len(classes))
        if len(lacking):
            scores[lacking] = held_out(folds_for(lacking, folds, len(scores)))[lacking]
        return Fit(scores, finish)

    def fit_noisy(self) -> Fits:
        """Fit to the labels as they are."""
        return {"noisy": self.fit(self._task.labels.best_known, self._task.weights, is_light=True)}

    def fit_corrected(self, likelihood: FloatArray) -> Fits:
        """Fit nothing: an estimator's loss is its own."""
        return {}

    def fit_posterior(self, posterior: FloatArray) -> Fit:
        """Fit to each row's likeliest class, weighted by how sure that is.

        Trees and boosters learn less from a row entered under all its plausible classes: they
        fit the doubt as well.
        """
        codes, weights = posterior.argmax(axis=1), self._task.weights
        if self._light is not None and not self._has_bags:
            # With weights, a histogram booster spends longer on its bins than on its few rounds.
            return self.fit(codes, weights, is_light=True)
        sureness = np.square(posterior.max(axis=1))
        return self.fit(codes, sureness if weights is None else sureness * weights)

    fit_answers = fit_posterior

    def _predictor(self, fitted: Classifier) -> FittedEstimator:
        return FittedEstimator(fitted, self._task.labels.n_classes)

    def _fit_all(
        self, estimator: Classifier, codes: IntArray, weights: FloatArray | None
    ) -> Classifier:
        task, classes = self._task, self._task.labels.classes
        return fit_learner(
            estimator,
            task.X,
            codes,
            weights,
            task.seed,
            classes=classes,
            arguments=self._arguments,
        )
