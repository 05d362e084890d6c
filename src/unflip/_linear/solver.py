"""One solver for linear softmax models under the plain, weighted, signed and forward losses."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.threads import repeated_map
from unflip._core.types import Features, FloatArray, IntArray
from unflip._linear.design import Design
from unflip._linear.lbfgs import Point, minimize
from unflip._linear.losses import Loss, softmax_columns

Block: TypeAlias = tuple[slice, Features, FloatArray]  # rows, their features, their weights

MAX_ITER, TOLERANCE = 1000, 1e-8
LEAST_CURVATURE = 0.25  # that of one row in doubt
PRODUCT_CELLS = 2**20  # a block of X is still in the cache for the gradient's product
SPARSE_SCORE_CELLS = 2**22  # each sparse block pays for a whole gradient, so they are few


@dataclass(frozen=True)
class LinearModel:
    """`softmax(X @ coef.T + intercept)`, with one row of `coef` a class, also for two classes."""

    coef: FloatArray
    intercept: FloatArray
    n_iter: int = 0

    def scores(self, X: Features) -> FloatArray:
        """Return the logits of an array or a sparse matrix, (n_rows, n_classes)."""
        if sparse.issparse(X):
            return np.asarray(X @ self.coef.T + self.intercept)
        scores = np.empty((len(X), len(self.coef)))
        for rows in row_blocks(*X.shape):  # a float32 X is widened one block at a time
            scores[rows] = X[rows] @ self.coef.T + self.intercept
        return scores

    def predict_proba(self, X: Features) -> FloatArray:
        """Return the class probabilities, (n_rows, n_classes)."""
        scores = self.scores(X)
        for rows in row_blocks(*scores.shape):
            scores[rows] = softmax_columns(scores[rows].T.copy()).T
        return scores


class SoftmaxSolver:
    """Fits models to one X, several at a time where they differ only in their rows' weights.

    Its unknowns, theta, hold a row for each class: the coefficients of the design's columns, and
    last the score at the mean row. The whitening acts on them, as a preconditioner, and leaves the
    minimum unchanged.
    """

    def __init__(self, X: Features) -> None:
        self.design = Design.of(X)

    def solve(
        self,
        loss: Loss,
        C: float = 1.0,
        start: FloatArray | None = None,
        *,
        tol: float = TOLERANCE,
        max_iter: int = MAX_ITER,
    ) -> LinearModel:
        """Minimise `C · loss + ‖coef‖² / 2`, as scikit-learn's LogisticRegression does.

        `tol` bounds the relative distance of the objective from its minimum. `start` is a theta.
        """
        design, starts = self.design, None if start is None else start[None]
        (theta,), n_iter = self.solve_each(loss, loss.weights[None], C, starts, tol, max_iter)
        coef = np.zeros((len(theta), design.n_columns))
        coef[:, design.columns] = theta[:, :-1]
        return LinearModel(coef, theta[:, -1] - theta[:, :-1] @ design.mean, n_iter)

    def solve_each(
        self,
        loss: Loss,
        weights: FloatArray,
        C: float,
        starts: FloatArray | None,
        tol: float,
        max_iter: int = MAX_ITER,
    ) -> tuple[FloatArray, int]:
        """Fit a theta for each row of `weights`, which replace the loss's own; count the steps.

        The sum of their objectives is minimised, so that one pass over X serves them all.
        """
        design, total = self.design, float(weights.sum())
        weights = (weights * (weights.size / total)).astype(design.X.dtype)
        if starts is None:
            shares = loss.shares(weights) / weights.shape[1]
            starts = np.zeros((*shares.shape, len(design.columns) + 1), design.offset.dtype)
            starts[..., -1] = np.log(np.maximum(shares, 1e-10))
        # With two classes scikit-learn penalises the difference of our two rows: twice their norm.
        penalty = (2 if loss.n_classes == 2 else 1) / (C * total)
        blocks = self._blocks(weights, len(weights) * loss.n_classes)
        with repeated_map(len(blocks)) as map_blocks:

            def evaluate(theta: FloatArray) -> Point:
                parts = map_blocks(partial(_block_sums, loss, *self._terms(theta)), blocks)
                return self._point(theta, reduce(_Sums.plus, parts), weights.size, penalty)

            return minimize(
                evaluate,
                _centred(starts),
                lambda value: tol * np.clip(abs(value), 1e-3, 1),
                max_iter,
            )

    def predict_proba(self, theta: FloatArray, rows: IntArray) -> FloatArray:
        """Return the probabilities of some of X's rows, (n_rows, n_classes)."""
        X, terms = self.design.X, self._terms(theta[None])
        proba = np.empty((len(rows), len(theta)))
        for part in self._slices(len(rows), len(theta)):
            proba[part] = softmax_columns(_scores(*terms, X[rows[part]])[0]).T
        return proba

    def _slices(self, n_rows: int, n_scores: int) -> list[slice]:
        if sparse.issparse(X := self.design.X):
            return list(row_blocks(n_rows, n_scores, SPARSE_SCORE_CELLS))
        return list(row_blocks(n_rows, X.shape[1] + 4 * n_scores, PRODUCT_CELLS))

    def _blocks(self, weights: FloatArray, n_scores: int) -> list[Block]:
        """Cut X and the weights into the row blocks that carry any weight."""
        X = self.design.X
        slices = self._slices(X.shape[0], n_scores)
        return [(rows, X[rows], weights[:, rows]) for rows in slices if weights[:, rows].any()]

    def _terms(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the coefficients, a row for each model and class, and the intercepts."""
        coef, dtype = theta[..., :-1], self.design.X.dtype
        intercept = (theta[..., -1] - coef @ self.design.offset).astype(dtype)
        return coef.reshape(intercept.size, -1).astype(dtype, copy=False), intercept

    def _point(self, theta: FloatArray, sums: "_Sums", total: float, penalty: float) -> Point:
        """Return the objective over `total`."""
        coef, gradient = theta[..., :-1], np.empty_like(theta)
        gradient[..., -1] = sums.residuals
        shift = gradient[..., -1:] * self.design.offset
        np.subtract(sums.products.reshape(coef.shape), shift, out=gradient[..., :-1])
        gradient /= total
        gradient[..., :-1] += penalty * coef
        # A class that is far below its share, or fading away, has next to no curvature, and
        # Newton's step would overshoot.
        curvature = (np.maximum(sums.curvature, np.abs(sums.residuals)) + LEAST_CURVATURE) / total
        return Point(
            theta,
            sums.loss / total + penalty * float(np.square(coef).sum()) / 2,
            _centred(gradient),
            lambda vector: self._precondition(vector, curvature.astype(theta.dtype), penalty),
        )

    def _precondition(
        self, vector: FloatArray, curvature: FloatArray, penalty: float
    ) -> FloatArray:
        step = np.empty_like(vector)
        step[..., :-1] = self.design.whitening.solve(vector[..., :-1], curvature, penalty)
        step[..., -1] = vector[..., -1] / curvature
        step *= 1 - 1 / step.shape[1]
        return _centred(step)


class _Sums(NamedTuple):
    """Sums over some rows. A residual is the loss's slope in a score."""

    loss: float
    residuals: FloatArray  # (n_models, n_classes)
    products: FloatArray  # of residuals and features, (n_models · n_classes, n_columns)
    curvature: FloatArray  # (n_models, n_classes)

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(add, self, other))


def _scores(coef: FloatArray, intercept: FloatArray, X: Features) -> FloatArray:
    scores = np.ascontiguousarray(coef @ X.T).reshape(*intercept.shape, -1)
    scores += intercept[..., None]
    return scores


def _block_sums(loss: Loss, coef: FloatArray, intercept: FloatArray, block: Block) -> _Sums:
    rows, X, weights = block
    losses, residuals, curvature = loss.block(_scores(coef, intercept, X), rows, weights)
    sums, products = residuals @ np.ones(X.shape[0], X.dtype), residuals.reshape(len(coef), -1) @ X
    return _Sums(
        float((losses * weights).sum(dtype=float)), sums.astype(float), products, curvature
    )


def _centred(theta: FloatArray) -> FloatArray:
    """Remove what is added to every class, which changes no probability."""
    return np.asarray(theta - theta.sum(axis=1, keepdims=True) / theta.shape[1])
