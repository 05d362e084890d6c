"""The unbiased loss: a loss on noisy labels whose mean over the noise is the clean loss."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.matrix import invert
from unflip._core.types import Classifier, FloatArray, IntArray, LabelArray, Seed
from unflip._correction.base import RefitCorrection
from unflip._correction.one_vs_rest import OneVsRest, two_class_matrices
from unflip._correction.problem import Problem
from unflip._correction.signed_weights import fit_signed_learner, refuse_unsigned

__all__ = ["LossCorrection"]

LEAST_TRUE_PART = 1e-3  # of the rows that carry a label, the part that T must leave to its class


class LossCorrection(RefitCorrection):
    """Minimise `Σₖ T⁻¹[y, k] · loss(f(x), k)` (Natarajan et al., NeurIPS 2013).

    Each row is entered under every class, with weights that may be negative. With T given, no
    model of the noisy labels is needed. On separable or wide data, use a stronger penalty than for
    clean labels. Where T would leave a class a negative share of the rows, the mistakes that lead
    to that class are scaled down until it does not.

    Parameters
    ----------
    estimator : classifier
        A learner that honours negative `sample_weight`, such as LogisticRegression, SGDClassifier
        or MLPClassifier, or a Pipeline that ends in one. Others are refused.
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
    estimator_ : classifier
        The corrected classifier.

    Examples
    --------
    Nine rows in twenty carry the label 0, but most of those are flips:

    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0.0]] * 200, [0] * 90 + [1] * 110
    >>> T = [[0.9, 0.1], [0.4, 0.6]]
    >>> model = LossCorrection(LogisticRegression(), transition_matrix=T)
    >>> model.fit(X, y).predict_proba([[0.0]]).round(2)
    array([[0.1, 0.9]])
    """

    def __init__(
        self,
        estimator: Classifier,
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
        self.estimator = estimator
        self.multi_class = multi_class
        self.transition_matrix = transition_matrix
        self.quantile = quantile
        self.n_iter = n_iter
        self.noise_free_prior = noise_free_prior
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_learners(self) -> None:
        super()._check_learners()
        if isinstance(self.transition_matrix, str):  # an estimate all but surely needs signs
            refuse_unsigned(self.estimator)

    def _correct(self, problem: Problem, matrix: FloatArray) -> FloatArray:
        matrix = _with_positive_shares(matrix, problem.noisy_counts, problem.trusted_counts)
        if invert(matrix).min() < 0:
            refuse_unsigned(self.estimator)
        learner, codes, X, seed = self.estimator, problem.labels.given, problem.X, problem.seed
        solver, arguments = problem.solver_for(learner), problem.arguments("final")

        def fit(codes: IntArray, matrix: FloatArray, classes: LabelArray) -> Classifier:
            targets = _targets(problem, codes, matrix)
            return fit_signed_learner(
                learner, X, targets, seed, classes=classes, solver=solver, arguments=arguments
            )

        if self._is_one_vs_rest(problem):
            pairs = two_class_matrices(problem.noisy_counts, matrix)
            self.estimator_ = OneVsRest.fit(
                problem, lambda k, names: fit((codes == k).astype(np.intp), pairs[k], names)
            )
        else:
            self.estimator_ = fit(codes, matrix, problem.labels.classes)
        return matrix


def _targets(problem: Problem, codes: IntArray, matrix: FloatArray) -> FloatArray:
    """Return each row's weight under each class: `T⁻¹[y]`, or for a trusted row its label's 1."""
    targets = invert(matrix)[codes]
    targets[problem.trusted] = 0
    targets[problem.trusted, codes[problem.trusted]] = 1
    return targets if problem.weights is None else targets * problem.weights[:, None]


def _with_positive_shares(matrix: FloatArray, noisy: FloatArray, trusted: FloatArray) -> FloatArray:
    """Move T towards I until each class's total weight is positive, or its intercept diverges.

    Only the columns at fault move, so that one rare class does not cost the others their
    correction. `noisy` and `trusted` are the weights of each label among those rows.
    """
    least = LEAST_TRUE_PART * noisy - 1e-12 * noisy.sum()
    for _ in range(300):
        short = noisy @ np.linalg.pinv(matrix) + trusted < least
        if not short.any():
            return matrix
        matrix = matrix * np.where(short, np.where(noisy > 0, 0.9, 0), 1)
        matrix[np.diag_indices_from(matrix)] += 1 - matrix.sum(axis=1)
    return np.eye(len(matrix))
