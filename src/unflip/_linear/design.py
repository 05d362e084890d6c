"""Features as the softmax solver works on them, prepared once for any number of fits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from unflip._core.threads import one_blas_thread
from unflip._core.types import Features, FloatArray, IntArray
from unflip._linear.whitening import Whitening, column_moments, whiten


@dataclass(frozen=True)
class Design:
    """The columns of finite features that are in use, in single precision wherever that is safe.

    A float32 array near the origin is used as it is; any other dense X is copied once, centred.
    Sparse columns with no entry are dropped: the penalty holds their coefficients at 0.
    """

    X: Features
    columns: IntArray  # their places among the user's
    n_columns: int  # of the user's
    mean: FloatArray
    offset: FloatArray  # the mean that is left in `X`
    whitening: Whitening

    @classmethod
    def of(cls, X: Features) -> Self:
        """Prepare an array or a sparse matrix."""
        n_columns = np.shape(X)[1]
        if sparse.issparse(X):
            X = sparse.csr_array(X, dtype=float)
            columns = np.flatnonzero(np.bincount(X.indices, minlength=n_columns))
            X = X if len(columns) == n_columns else X[:, columns]
        else:
            X, columns = np.asarray(X), np.arange(n_columns)
            X = X.astype(np.result_type(X, np.float32), copy=False)
        with one_blas_thread():
            mean, variance = column_moments(X)
            whitening = whiten(X, mean, variance)
        offset, far_out = mean, (mean**2 > 1e3 * variance + 1).any()
        if sparse.issparse(X):
            X = X if far_out else X.astype(np.float32)
            offset = mean.astype(X.dtype)
            whitening = Whitening(None, variance.astype(X.dtype))
        elif X.dtype != np.float32 or far_out:
            X = np.subtract(X, mean, out=np.empty(X.shape, np.float32), casting="same_kind")
            offset = np.zeros_like(mean)
        return cls(X, columns, n_columns, mean, offset, whitening)
