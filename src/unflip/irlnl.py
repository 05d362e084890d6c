"""Importance reweighting: weigh each row by how far its label can be believed."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from unflip._core.matrix import invert
from unflip._core.types import Classifier, FloatArray, IntArray, LabelArray, Seed
from unflip._correction.base import RefitCorrection, require_scores
from unflip._correction.one_vs_rest import OneVsRest, two_class_matrices
from unflip._correction.problem import Problem
from unflip._learners.external.fitting import fit_learner

__all__ = ["IRLNL"]


class IRLNL(RefitCorrection):
    """Train on the noisy labels with the weights `p[y] / q[y]` (Liu and Tao, TPAMI 2015).

    q is the probabilities of the noisy labels, out of fold, and `p = q T⁻¹` those of the true
    classes. Weights are never negative, so any learner can be the final one. Where T mostly swaps
    some classes, their labels are swapped back first.

    Parameters
    ----------
    base_estimator : classifier
        The model of q. Without `predict_proba`, its `decision_function` is calibrated. To a
        FrozenEstimator, the rows given to `fit` are taken as held out.
    final_estimator : classifier
        The learner to train on the weights. If it takes none, rows are drawn by weight.
    multi_class : {"exact", "ovr"}, default="exact"
        One fit for all classes, or the published one-against-the-rest scheme, which is biased
        unless each label is an equally likely mistake for all other classes.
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
    base_estimator_ : classifier
        The model of q, fitted to all untrusted rows.
    final_estimator_, estimator_ : classifier
        The corrected classifier.
    sample_weight_ : ndarray of shape (n_rows,), or (n_rows, n_classes) one against the rest
        The weights that it was trained with, `sample_weight` included.

    Examples
    --------
    Nine rows in twenty carry the label 0, but most of those are flips:

    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0.0]] * 200, [0] * 90 + [1] * 110
    >>> T = [[0.9, 0.1], [0.4, 0.6]]
    >>> model = IRLNL(LogisticRegression(), LogisticRegression(), transition_matrix=T)
    >>> model.fit(X, y).predict_proba([[0.0]]).round(2)
    array([[0.1, 0.9]])
    """

    def __init__(
        self,
        base_estimator: Classifier,
        final_estimator: Classifier,
        *,
        multi_class: str = "exact",
        transition_matrix: str | ArrayLike = "auto",
        quantile: float | str = "auto",
        n_iter: int = 100,
        noise_free_prior: float = 0.0,
        cv: Any = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.base_estimator = base_estimator
        self.final_estimator = final_estimator
        self.multi_class = multi_class
        self.transition_matrix = transition_matrix
        self.quantile = quantile
        self.n_iter = n_iter
        self.noise_free_prior = noise_free_prior
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learners(self) -> tuple[Classifier, ...]:
        return self.base_estimator, self.final_estimator

    def _check_learners(self) -> None:
        super()._check_learners()
        require_scores(self.base_estimator, "base_estimator")

    def _correct(self, problem: Problem, matrix: FloatArray) -> FloatArray:
        # Weights cannot relabel a row, so first read each label as the class that it stands for.
        order = _labels_of_classes(matrix)
        proba, renamed, codes = problem.held_out[:, order], matrix[:, order], problem.labels.given
        codes = np.where(problem.trusted, codes, np.argsort(order)[codes])
        learner, X, seed = self.final_estimator, problem.X, problem.seed
        solver, arguments = problem.solver_for(learner), problem.arguments("final")

        def fit(codes: IntArray, weights: FloatArray, classes: LabelArray) -> Classifier:
            return fit_learner(
                learner,
                X,
                codes,
                weights,
                seed,
                classes=classes,
                solver=solver,
                arguments=arguments,
            )

        if self._is_one_vs_rest(problem):
            sides = np.equal.outer(codes, np.arange(len(matrix))).astype(np.intp)
            weights: FloatArray = np.empty(sides.shape)
            for k, pair in enumerate(two_class_matrices(problem.noisy_counts[order], renamed)):
                pair_proba = np.column_stack([1 - proba[:, k], proba[:, k]])
                weights[:, k] = _row_weights(problem, pair_proba, sides[:, k], pair)
            final = OneVsRest.fit(problem, lambda k, names: fit(sides[:, k], weights[:, k], names))
        else:
            weights = _row_weights(problem, proba, codes, renamed)
            final = fit(codes, weights, problem.labels.classes)
        self.base_estimator_ = problem.fit_noisy_model()
        self.final_estimator_ = self.estimator_ = final
        self.sample_weight_ = weights
        return matrix


def _labels_of_classes(matrix: FloatArray) -> IntArray:
    """Match one label to each true class, so that T's entries there have the largest sum."""
    order: IntArray = linear_sum_assignment(matrix + 1e-9 * np.eye(len(matrix)), maximize=True)[1]
    return order


def _row_weights(
    problem: Problem, proba: FloatArray, codes: IntArray, matrix: FloatArray
) -> FloatArray:
    weights = np.where(problem.trusted, 1, _importance(proba, codes, matrix))
    weights = weights if problem.weights is None else weights * problem.weights
    if not weights.any():
        raise ValueError(
            "Under this transition_matrix no row's label can be believed, so every weight is 0. "
            "Check the matrix, or use LossCorrection or NoisyLabelClassifier, which can relabel."
        )
    return weights


def _importance(proba: FloatArray, codes: IntArray, matrix: FloatArray) -> FloatArray:
    """Return `p[y] / q[y]` for each row, from 0 to the weight of a label that is certain."""
    inverse = invert(matrix)
    own = inverse.diagonal()
    at_label = np.arange(len(codes)), codes
    from_others = (proba @ (inverse - np.diag(own)))[at_label]
    weights = own[codes] + from_others / np.maximum(proba[at_label], 1e-12)
    # Since q[y] ≥ p[y]·T[y, y], a larger ratio can only be an error in a small q[y].
    most = np.maximum(own, 1 / np.maximum(matrix.diagonal(), 1e-3))
    return np.asarray(np.clip(weights, 0, most[codes]))
