"""The published scheme for many classes: one two-class correction for each class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from unflip._core.matrix import invert
from unflip._core.types import Classifier, Features, FloatArray, IntArray, LabelArray
from unflip._correction.problem import Problem
from unflip._learners.external.models import class_probabilities, decision_scores


def two_class_matrices(noisy_counts: FloatArray, matrix: FloatArray) -> FloatArray:
    """Return the T of (the rest, class k) for each k: `[[1 − in, in], [out, 1 − out]]`."""
    others = np.maximum(noisy_counts @ invert(matrix), 1e-12)[:, None] * (1 - np.eye(len(matrix)))
    flows_in, stays = np.average(matrix, axis=0, weights=others), matrix.diagonal()
    return np.array([[1 - flows_in, flows_in], [1 - stays, stays]]).transpose(2, 0, 1)


@dataclass(frozen=True)
class OneVsRest:
    """One fitted two-class model for each class code."""

    estimators_: list[Classifier]

    @classmethod
    def fit(cls, problem: Problem, fit_class: Callable[[int, LabelArray], Classifier]) -> Self:
        """Call `fit_class(k, the two classes' names)` for each class, in parallel."""
        pairs = [np.array([None, label]) for label in problem.labels.classes.tolist()]
        jobs = (delayed(fit_class)(k, pair) for k, pair in enumerate(pairs))
        return cls(Parallel(n_jobs=problem.n_jobs)(jobs))

    def predict(self, X: Features) -> IntArray:
        """Predict the class whose model is surest."""
        has_margins = all(hasattr(model, "decision_function") for model in self.estimators_)
        scores = self.decision_function(X) if has_margins else self.predict_proba(X)
        return np.asarray(scores.argmax(axis=1))

    def predict_proba(self, X: Features) -> FloatArray:
        """Return each model's probability of its class, scaled to sum to 1."""
        chances = [class_probabilities(model, X, 2)[:, 1] for model in self.estimators_]
        proba = np.maximum(np.column_stack(chances), 1e-300)
        return np.asarray(proba / proba.sum(axis=1, keepdims=True))

    def decision_function(self, X: Features) -> FloatArray:
        """Return each model's score for its class."""
        return np.column_stack([decision_scores(model, X, 2) for model in self.estimators_])
