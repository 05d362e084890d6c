"""The published scheme for many classes: one two-class correction for each class."""

from dataclasses import dataclass

import numpy as np

from unflip._core.types import Classifier, Features, FloatArray, IntArray
from unflip._learners.external.models import class_probabilities, decision_scores


def against_the_rest(matrix: FloatArray, true_shares: FloatArray, k: int) -> FloatArray:
    """Return the T of (the rest, class k): `[[1 − in, in], [out, 1 − out]]`."""
    others = np.arange(len(matrix)) != k
    flows_in = np.average(matrix[others, k], weights=np.maximum(true_shares[others], 1e-12))
    return np.array([[1 - flows_in, flows_in], [1 - matrix[k, k], matrix[k, k]]])


@dataclass(frozen=True)
class OneVsRest:
    """One fitted two-class model for each class code."""

    estimators_: list[Classifier]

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
