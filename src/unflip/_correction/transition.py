"""From a `transition_matrix` argument to a T that can be inverted."""

from typing import Any

import numpy as np

from unflip._core.matrix import invert, read_transition_matrix
from unflip._core.sampling import draw_by_weight
from unflip._core.types import FloatArray, IntArray
from unflip._correction.problem import Problem, has_scores
from unflip._noise.user_scores import estimate_transition_matrix
from unflip.metrics import (
    anchor_transition_matrix,
    confusion_transition_matrix,
    gold_transition_matrix,
    iterative_anchor_transition_matrix,
)

METHODS = ("auto", "anchor", "iterative", "gold", "confusion")
SMALLEST_SINGULAR_VALUE = 0.15  # of an estimate; its inverse magnifies errors up to 1 / this


def resolve_matrix(
    problem: Problem, choice: Any, quantile: Any, n_iter: int, noise_free_prior: float
) -> FloatArray:
    """Check or estimate T, and move it towards I by the prior."""
    if isinstance(choice, str):
        estimate = _estimate(problem, _usable_method(problem, choice), quantile, n_iter)
        return _regularize(towards_identity(estimate, noise_free_prior))
    given = read_transition_matrix(choice, problem.labels.classes)
    matrix = towards_identity(given, noise_free_prior)
    invert(matrix)  # a singular one is refused before any learner is fitted
    return matrix


def towards_identity(matrix: FloatArray, amount: float) -> FloatArray:
    """Return `(1 − amount) · T + amount · I`."""
    return (1 - amount) * matrix + amount * np.eye(len(matrix))


def _usable_method(problem: Problem, method: str) -> str:
    if method not in METHODS:
        raise ValueError(f"transition_matrix must be a matrix or in {METHODS}, not {method!r}.")
    has_trusted = problem.trusted_counts.any()
    if method in ("gold", "confusion") and not has_trusted:
        raise ValueError(
            f"transition_matrix={method!r} needs trusted rows. Pass y_verified, or "
            "sample_quality with a 1 on each of them, or use 'auto'."
        )
    if has_scores(problem.learner) or method == "confusion":
        return method
    if method in ("auto", "gold") and has_trusted:
        return "confusion"
    raise ValueError(
        f"{type(problem.learner).__name__} has neither predict_proba nor decision_function, so T "
        "can only come from trusted rows. Pass sample_quality with transition_matrix='confusion', "
        "pass T itself, or use a learner such as LogisticRegression."
    )


def _estimate(problem: Problem, method: str, quantile: Any, n_iter: int) -> FloatArray:
    rows = _weighted_rows(problem)
    proba, classes = problem.held_out[rows], problem.labels.classes
    if method == "auto":
        return estimate_transition_matrix(problem.evidence[rows], proba)
    if method == "anchor":
        return anchor_transition_matrix(proba, quantile)
    if method == "iterative":
        return iterative_anchor_transition_matrix(proba, quantile, n_iter)
    trusted = problem.trusted[rows]
    truth = classes[problem.labels.given[rows][trusted]]
    if method == "gold":
        return gold_transition_matrix(truth, proba[trusted], classes)
    return confusion_transition_matrix(truth, classes[proba[trusted].argmax(axis=1)], classes)


def _weighted_rows(problem: Problem) -> slice | IntArray:
    """Repeat rows in proportion to their weights; small whole weights, that many times."""
    if problem.weights is None:
        return slice(None)
    parts = []
    for kind in (problem.trusted, ~problem.trusted):  # apart, so that the few are never lost
        if len(rows := np.flatnonzero(kind & (problem.weights > 0))):
            weights = problem.weights[rows]
            n_draws = round(np.clip(weights.sum(), len(rows), 5 * len(rows)))
            parts.append(rows[draw_by_weight(weights, n_draws)])
    return np.sort(np.concatenate(parts))


def _regularize(estimate: FloatArray) -> FloatArray:
    """Move a nearly singular estimate towards I until its inverse is tame."""
    candidates = (towards_identity(estimate, amount) for amount in np.linspace(0, 1, 21))
    return next(T for T in candidates if np.linalg.norm(T, -2) >= SMALLEST_SINGULAR_VALUE)
