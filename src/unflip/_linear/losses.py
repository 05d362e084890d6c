"""Losses of a softmax model. Each is `−Σ_rows log(something linear or log-linear in p)`.

Blocks are laid out (n_models, n_classes, n_rows), because NumPy reduces short rows slowly. The
gradient in the scores is always `weight · (p − target)`; the losses differ in what the target is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unflip._core.types import FloatArray, IntArray

SMALLEST_LOG = -50.0  # keeps float32 away from subnormal numbers, which are slow
LEAST_LIKELIHOOD = np.float32(1e-12)  # even a label that T rules out must leave its row a posterior


class Terms(NamedTuple):
    """A loss on one block of rows."""

    losses: FloatArray  # (n_models, n_rows), unweighted
    residuals: FloatArray  # the weighted loss's slope in each score
    curvature: FloatArray  # the rows' sum of weight · p · (1 − p), (n_models, n_classes)


@dataclass(frozen=True)
class Loss:
    """A weighted sum over rows.

    Its functions take weights of their own, (n_models, n_rows), since each fold leaves out other
    rows. `block(scores, rows, weights)` overwrites the scores.
    """

    n_classes: int
    weights: FloatArray  # (n_rows,); a row of weight 0 is left out
    shares: Callable[[FloatArray], FloatArray]  # roughly each class's part of the weights
    block: Callable[[FloatArray, slice, FloatArray], Terms]


def label_loss(codes: IntArray, n_classes: int, weights: FloatArray | None = None) -> Loss:
    """Return `−Σ_r weights[r] · log p[r, codes[r]]`, with no (n_rows, n_classes) table."""
    codes = np.asarray(codes, np.intp)

    def block(scores: FloatArray, rows: slice, weights: FloatArray) -> Terms:
        n_models, _, n_rows = scores.shape
        starts = (n_classes * np.arange(n_models)[:, None] + codes[rows]) * n_rows
        cells = starts + np.arange(n_rows)
        own = scores.take(cells)
        log_sums, residuals, curvature = _log_sum_exp(scores, weights)
        residuals.ravel()[cells] -= weights
        return Terms(log_sums - own, residuals, curvature)

    def shares(weights: FloatArray) -> FloatArray:
        return np.array([np.bincount(codes, own, n_classes) for own in weights], float)

    return Loss(n_classes, np.ones(len(codes)) if weights is None else weights, shares, block)


def cross_entropy(targets: FloatArray, weights: FloatArray | None = None) -> Loss:
    """Return `−Σ_r weights[r] Σ_k targets[r, k] · log p[r, k]`.

    Targets may be negative: the loss is convex as long as each row that has any has a positive sum.
    """
    totals = targets.sum(axis=1, dtype=float)
    columns = np.empty(targets.T.shape, np.float32)
    np.divide(targets.T, np.where(totals > 0, totals, 1), out=columns, casting="same_kind")

    def block(scores: FloatArray, rows: slice, weights: FloatArray) -> Terms:
        own = np.einsum("mkr,kr->mr", scores, columns[:, rows])
        log_sums, residuals, curvature = _log_sum_exp(scores, weights)
        residuals -= np.multiply(columns[:, rows], weights[:, None], out=scores)
        return Terms(log_sums - own, residuals, curvature)

    row_weights = totals if weights is None else totals * weights
    return Loss(len(columns), row_weights, lambda own: own @ columns.T, block)


def forward_loss(likelihood: FloatArray, weights: FloatArray | None = None) -> Loss:
    """Return `−Σ_r weights[r] · log Σ_k p[r, k] · likelihood[r, k]`."""
    columns = np.array(likelihood.T, order="C", dtype=np.float32)
    columns += LEAST_LIKELIHOOD

    def block(scores: FloatArray, rows: slice, weights: FloatArray) -> Terms:
        _, residuals, curvature = _log_sum_exp(scores, weights)
        chance = np.einsum("mkr,kr->mr", scores, columns[:, rows])
        ratios = np.divide(columns[:, rows], chance[:, None], out=scores)
        residuals *= np.subtract(1, ratios, out=ratios)
        return Terms(-np.log(chance), residuals, curvature)

    def shares(weights: FloatArray) -> FloatArray:
        return np.asarray((weights / columns.sum(axis=0)) @ columns.T)

    row_weights = np.ones(len(likelihood)) if weights is None else weights
    return Loss(len(columns), row_weights, shares, block)


def softmax_columns(scores: FloatArray) -> FloatArray:
    """Overwrite each column of (n_classes, n_rows) scores with its softmax, and return them."""
    _normalize(scores)
    return scores


def _log_sum_exp(scores: FloatArray, weights: FloatArray) -> Terms:
    """Return the part that all the losses share, and leave the probabilities in `scores`."""
    top, sums = _normalize(scores)
    residuals = np.multiply(scores, weights[:, None], order="C")
    curvature = (scores @ weights[..., None])[..., 0] - np.vecdot(residuals, scores)
    return Terms(top + np.log(sums), residuals, curvature)


def _normalize(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    top = scores.max(axis=-2)
    scores -= top[..., None, :]
    np.exp(scores.clip(SMALLEST_LOG, 0, out=scores), out=scores)
    sums = scores.sum(axis=-2)
    scores /= sums[..., None, :]
    return top, sums
