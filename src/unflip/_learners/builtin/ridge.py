"""Ridge regression on class targets, with exact held-out scores from one eigendecomposition."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads, one_blas_thread
from unflip._core.types import FloatArray, IntArray
from unflip._linear.climbing import climb
from unflip._linear.solver import LinearModel

PENALTIES = np.logspace(-2, 3.5, 12)  # in units of a row's mean squared norm
TUNING_ROWS = 3000
BATCH_CELLS = 2**21


class Ridge:
    """Features, prepared once for any targets. They are overwritten, to save a copy.

    With H the hat matrix, a unit's residuals had it been left out are `(I − H_uu)⁻¹ r_u`. H must
    include the intercept's part: with as many features as rows, it is all that 1 − H leaves.
    """

    def __init__(self, features: FloatArray, units: IntArray, weights: FloatArray) -> None:
        self._weights, self._roots = weights, np.sqrt(weights, dtype=np.float32)[:, None]
        self._mean = (weights / weights.sum()).astype(np.float32) @ features
        blocks = list(row_blocks(len(features), features.shape[1], BATCH_CELLS))

        def centre(rows: slice) -> FloatArray:
            block = features[rows]
            block -= self._mean
            block *= self._roots[rows]
            return block.T @ block

        def rotate(rows: slice) -> None:
            features[rows] = features[rows] @ self._axes

        gram = sum(map_threads(centre, blocks, ahead=2))
        with one_blas_thread():
            spectrum, self._axes = linalg.eigh(gram, driver="evd")
        self._spectrum = np.maximum(spectrum, 0)
        list(map_threads(rotate, blocks))
        self._basis = features
        self._batches = list(_batches(units, features.shape[1]))

    def fit(self, targets: FloatArray) -> tuple[FloatArray, LinearModel]:
        """Return held-out scores and the model, at the penalty whose held-out error is least."""
        mean = self._weights @ targets / self._weights.sum()
        centred = ((targets - mean) * self._roots).astype(np.float32)
        moments = self._basis.T @ centred
        unit = self._spectrum.sum() / self._weights.sum() + 1e-12
        constant = self._roots / np.linalg.norm(self._roots)
        share = min(1, TUNING_ROWS / len(targets))
        tuning = [rows[: int(np.ceil(share * len(rows)))] for rows in self._batches]

        def residuals(rows: IntArray, shrink: FloatArray) -> FloatArray:
            basis = self._basis[rows.ravel()]
            inside = centred[rows.ravel()] - basis @ (moments * shrink[:, None])
            basis = np.hstack([basis * np.sqrt(shrink), constant[rows.ravel()]])
            return _leave_out(basis.reshape(*rows.shape, -1), inside.reshape(*rows.shape, -1))

        def fit_at(at: int) -> float:
            return -sum(float(np.square(residuals(rows, shrinks[at])).sum()) for rows in tuning)

        shrinks = 1 / (self._spectrum + unit * PENALTIES[:, None]).astype(np.float32)
        shrink = shrinks[climb(fit_at, len(shrinks), len(shrinks) // 2)]
        held_out = np.empty(targets.shape, np.float32)
        for rows in self._batches:
            held_out[rows] = targets[rows] - residuals(rows, shrink) / self._roots[rows]
        coef = (self._axes @ (moments * shrink[:, None])).T
        return held_out, LinearModel(coef, (mean - coef @ self._mean).astype(np.float32))


def _batches(units: IntArray, n_features: int) -> Iterator[IntArray]:
    """Yield the rows of equally large units, as (n_units, size) arrays."""
    sizes = np.bincount(units)[units]
    order = np.lexsort((units, sizes))
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        step = max(1, BATCH_CELLS // (size * n_features))
        yield from np.split(rows, range(step, len(rows), step))


def _leave_out(basis: FloatArray, residuals: FloatArray) -> FloatArray:
    """Apply `(I − B Bᵀ)⁻¹` to each unit's residuals, through the smaller of its two forms."""
    _, size, n_features = basis.shape
    if size == 1:
        return np.asarray(residuals / np.maximum(1 - np.vecdot(basis, basis), 1e-4)[..., None])
    basis = basis.astype(float)
    if size <= n_features:
        return np.linalg.solve(_complement(basis @ basis.mT), residuals)
    inner = np.linalg.solve(_complement(basis.mT @ basis), basis.mT @ residuals)
    return np.asarray(residuals + basis @ inner)


def _complement(hat: FloatArray) -> FloatArray:
    return (1 + 1e-5) * np.eye(hat.shape[-1]) - hat  # rounding must not make it singular
