"""Read any fitted scikit-learn-style model's predictions and scores, for every class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from unflip._core.blocks import count_rows
from unflip._core.types import Classifier, Features, FloatArray, IntArray
from unflip._learners.external.inputs import take_columns


@dataclass(frozen=True)
class AdaptedModel:
    """A model that does not simply take X and know the classes by their codes.

    It may have seen some classes only, or the user's own labels, or part of a precomputed kernel.
    """

    model: Classifier | None  # None where it saw a single class
    classes_: IntArray  # the codes of its classes, in its own order
    columns: IntArray | None = None  # of a precomputed kernel: the rows that it was fitted to

    def predict(self, X: Features) -> IntArray:
        """Predict class codes."""
        if self.model is None:
            return np.repeat(self.classes_, count_rows(X))
        own = np.asarray(getattr(self.model, "classes_", range(len(self.classes_))))
        predicted, order = np.ravel(self.model.predict(self.features(X))), np.argsort(own)
        return self.classes_[order[np.searchsorted(own, predicted, sorter=order)]]

    def features(self, X: Features) -> Features:
        """Return X as the model takes it."""
        return X if self.columns is None else take_columns(X, self.columns)

    def __getattr__(self, name: str) -> Any:
        """Show what the model has learned, such as `best_params_`."""
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(name)
        return getattr(self.model, name)


def class_probabilities(model: Classifier, X: Features, n_classes: int) -> FloatArray:
    """Return (n_rows, n_classes) probabilities: the model's own, or else the nearest thing."""
    if isinstance(model, AdaptedModel) and model.model is not None:
        seen = class_probabilities(model.model, model.features(X), len(model.classes_))
        return _spread(seen, model.classes_, n_classes, 0)
    if hasattr(model, "predict_proba"):
        seen = np.asarray(model.predict_proba(X), dtype=float)
    elif hasattr(model, "decision_function"):
        # Margins aim at ±1, where the log-odds of a squared or hinge loss rise about twice as fast.
        seen = softmax(2 * _margins(model, X), axis=1)
    else:
        return np.equal.outer(predict_codes(model, X), np.arange(n_classes)).astype(float)
    return _spread(seen, np.arange(seen.shape[1]), n_classes, 0)


def decision_scores(model: Classifier, X: Features, n_classes: int) -> FloatArray:
    """Return `decision_function` in its usual shape. A class never seen scores below all others."""
    if not isinstance(model, AdaptedModel):
        return np.asarray(model.decision_function(X))
    X = model.features(X)
    seen = np.zeros((count_rows(X), 1)) if model.model is None else _margins(model.model, X)
    scores = _spread(seen, model.classes_, n_classes, seen.min(axis=1, keepdims=True) - 100)
    return scores[:, 1] - scores[:, 0] if n_classes == 2 else scores


def _margins(model: Classifier, X: Features) -> FloatArray:
    scores = np.asarray(model.decision_function(X), dtype=float)
    return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores


def _spread(
    seen: FloatArray, columns: IntArray, n_classes: int, fill: float | FloatArray
) -> FloatArray:
    if np.array_equal(columns, np.arange(n_classes)):
        return seen
    table = np.full((len(seen), n_classes), fill, dtype=float)
    table[:, columns] = seen
    return table


def predict_codes(model: Classifier, X: Features) -> IntArray:
    """Return the predictions of a model that was fitted to class codes."""
    return np.asarray(model.predict(X), dtype=np.intp).ravel()
