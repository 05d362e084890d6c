"""The plug-in correction: train as usual, and undo the noise in the predictions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.matrix import invert
from unflip._core.types import Classifier, Features, FloatArray, LabelArray, Seed
from unflip._correction.base import Correction, require_scores
from unflip._correction.problem import Problem
from unflip._correction.temperature import sharpen
from unflip._learners.external.inputs import predict_features
from unflip._learners.external.models import class_probabilities

__all__ = ["PluginCorrection"]


class PluginCorrection(Correction):
    """Predict the largest entry of `q T⁻¹` (Zhang, Lee and Agarwal, ICML 2021).

    q is a learner's probabilities of the noisy labels, so the learner must be able to model them.

    Parameters
    ----------
    estimator : classifier
        The model of q. Without `predict_proba`, its `decision_function` is calibrated.
    prefit : bool, default=False
        Whether `estimator` is fitted already, as a FrozenEstimator always is. The rows given to
        `fit` are then taken as held out: on the learner's own training rows, T comes out too clean.
    transition_matrix : array-like, DataFrame or str, default="auto"
        T, whose rows are true classes, or how to estimate it from held-out scores: "auto" (by
        likelihood), "anchor", "iterative", or from trusted rows "gold" or "confusion".
    quantile : float or "auto", default="auto"
        Where anchors lie, for "anchor" and "iterative".
    n_iter : int, default=100
        The most steps of "iterative".
    noise_free_prior : float, default=0.0
        With a value a, T is replaced by `(1 − a)·T + a·I`.
    cv : int, splitter or list of splits, default=5
        The folds that give held-out scores.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and any learner whose own `random_state` is None.
    n_jobs : int, optional
        How many fits run at once.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes. Fitted learners know them by their position here.
    n_classes_ : int
        Their number.
    transition_matrix_ : ndarray of shape (n_classes, n_classes)
        The T that was used.
    estimator_ : classifier
        The fitted model of q.

    Examples
    --------
    Nine rows in twenty carry the label 0, but most of those are flips:

    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0.0]] * 200, [0] * 90 + [1] * 110
    >>> T = [[0.9, 0.1], [0.4, 0.6]]
    >>> model = PluginCorrection(LogisticRegression(), transition_matrix=T)
    >>> model.fit(X, y).predict_proba([[0.0]]).round(2)
    array([[0.1, 0.9]])
    """

    def __init__(
        self,
        estimator: Classifier,
        *,
        prefit: bool = False,
        transition_matrix: str | ArrayLike = "auto",
        quantile: float | str = "auto",
        n_iter: int = 100,
        noise_free_prior: float = 0.0,
        cv: Any = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.prefit = prefit
        self.transition_matrix = transition_matrix
        self.quantile = quantile
        self.n_iter = n_iter
        self.noise_free_prior = noise_free_prior
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Features) -> LabelArray:
        """Predict each row's true class."""
        codes = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Features) -> FloatArray:
        """Return the probabilities nearest to the scores `q T⁻¹`, which keep their winner."""
        return _project_on_simplex(self._scores(X))

    def decision_function(self, X: Features) -> FloatArray:
        """Return the scores `q T⁻¹`, which may be negative; for two classes, their difference."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if self.n_classes_ == 2 else scores

    def _check_learners(self) -> None:
        require_scores(self.estimator, "estimator")

    def _correct(self, problem: Problem, matrix: FloatArray) -> FloatArray:
        self.estimator_ = problem.fit_noisy_model()
        self._sharpness, self._inverse = problem.sharpness, invert(matrix)
        return matrix

    def _scores(self, X: Features) -> FloatArray:
        X = predict_features(self, X)
        proba = class_probabilities(self.estimator_, X, self.n_classes_)
        return sharpen(proba, self._sharpness) @ self._inverse


def _project_on_simplex(scores: FloatArray) -> FloatArray:
    """Lower each row by the one amount that leaves its positive part summing to 1."""
    descending = np.sort(scores, axis=1)[:, ::-1]
    amounts = (descending.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    has_negative = descending[:, -1:] < 0  # other rows are probabilities, and keep their last digit
    return np.asarray(np.maximum(scores - has_negative * amounts.max(axis=1, keepdims=True), 0))
