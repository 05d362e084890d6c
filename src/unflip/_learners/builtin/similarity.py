"""How alike rows are, from features in any form that the built-in learner reads."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse

from unflip._core.similarity import SCALING_ROWS, Kernel, Similarity
from unflip._core.types import Features, FloatArray
from unflip._learners.builtin.members import Rows
from unflip._learners.builtin.scaling import Scaler


def similarity_of_rows(rows: Rows, importance: FloatArray) -> Similarity:
    """Compare scaled rows by all their features, and by those that tell the classes apart."""
    return Similarity(partial(_kernels_of_rows, rows, importance))


def similarity_of(X: Features) -> Similarity:
    """Compare the rows of a user's X, if it is a table, a matrix or a list of texts."""
    return Similarity() if X is None else Similarity(partial(_kernels, X))


def _kernels_of_rows(rows: Rows, importance: FloatArray) -> list[Kernel]:
    linear = (
        Kernel.linear(rows.dense, importance) if rows.sparse is None else Kernel.linear(rows.sparse)
    )
    return [linear, Kernel.gaussian(rows.dense, importance)]


def _kernels(X: Features) -> list[Kernel]:
    from unflip._features.building import Encoded  # slow to load

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            matrix = Encoded.of(X, None).matrix
    except (TypeError, ValueError):
        return []  # such as images, which only the user's own estimator can read
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=np.float32, copy=True)
        np.nan_to_num(matrix.data, copy=False)
        return [Kernel.linear(matrix)]
    # Columns may or may not share a unit, so one kernel keeps their scales and one evens them out.
    dense = Scaler.fit(matrix[:: max(len(matrix) // SCALING_ROWS, 1)]).transform(matrix).dense
    centred = np.ma.masked_invalid(matrix).anom(axis=0).filled(0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-30
    return [Kernel.linear(centred.astype(np.float32)), Kernel.gaussian(dense)]
