"""Directions along which features are about uncorrelated: the softmax solver's preconditioner."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.types import Features, FloatArray

MAX_WHITENED_COLUMNS = 2048
SAMPLE_ROWS_PER_COLUMN = 30


@dataclass(frozen=True)
class Whitening:
    """The features' variance along each column of `basis`; None stands for their own axes."""

    basis: FloatArray | None
    variance: FloatArray
    squared_length: FloatArray | float = 1.0

    def solve(self, gradient: FloatArray, curvature: FloatArray, penalty: float) -> FloatArray:
        """Multiply row k of `gradient` by `(curvature[k] · covariance + penalty · I)⁻¹`."""
        hessian = curvature[..., None] * self.variance + penalty * self.squared_length
        if self.basis is None:
            return gradient / hessian
        return (gradient @ self.basis / hessian) @ self.basis.T


def column_moments(X: Features) -> tuple[FloatArray, FloatArray]:
    """Return each column's mean and variance, in one pass and with no copy of a dense X."""
    n_rows, n_columns = X.shape
    if sparse.issparse(X):
        mean = np.bincount(X.indices, X.data, n_columns) / n_rows
        squares = np.bincount(X.indices, np.square(X.data, dtype=float), n_columns) / n_rows
        return mean, np.maximum(squares - mean**2, 0)
    origin = X[:: max(n_rows // 256, 1)].mean(axis=0)  # near the mean, so that little cancels
    sums, squares = np.zeros((2, n_columns))
    for rows in row_blocks(n_rows, n_columns):
        block = X[rows] - origin
        sums += np.ones(len(block), block.dtype) @ block
        squares += np.einsum("ij,ij->j", block, block)
    return origin + sums / n_rows, np.maximum(squares / n_rows - (sums / n_rows) ** 2, 0)


def whiten(X: Features, mean: FloatArray, variance: FloatArray) -> Whitening:
    """Diagonalise the covariance of a sample of X, unless X is too wide for that to pay."""
    n_rows, n_columns = X.shape
    if sparse.issparse(X) or n_columns > min(MAX_WHITENED_COLUMNS, 4 * n_rows):
        return Whitening(None, variance)
    stride = max(n_rows // max(SAMPLE_ROWS_PER_COLUMN * n_columns, 4096), 1)
    # A huge column would drown the others' eigenvalues in rounding.
    scale = np.maximum(np.sqrt(variance) / 1e3, 1)
    sample = X[::stride] - mean.astype(X.dtype)
    sample /= scale.astype(X.dtype)
    covariance = (sample.T @ sample).astype(float) / len(sample)
    expected = variance / scale**2
    missed = np.maximum(expected / 2 - covariance.diagonal(), 0)  # rare values outside the sample
    values, vectors = np.linalg.eigh(covariance + np.diag(missed + 1e-6 * expected))
    basis = vectors / scale[:, None]
    return Whitening(basis, np.maximum(values, 0), np.square(basis).sum(axis=0))
