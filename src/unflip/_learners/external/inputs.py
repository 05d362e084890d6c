"""The edge of a meta-estimator: X is counted and named, then reaches the learner untouched."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from unflip._core.blocks import count_rows
from unflip._core.types import Classifier, Features, FloatArray, IntArray


def fit_features(model: Classifier, X: Features, y: Any) -> Features:
    """Check that X has a row for each of `y`'s labels, and record its columns on `model`."""
    X = _indexable(X)
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    if len(shape) == 2:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
            stacklevel=3,
        )
    if count_rows(X) != shape[0]:
        raise ValueError(f"X has {count_rows(X)} rows, but y has {shape[0]}; pass one label a row.")
    if is_pairwise(model) and np.shape(X)[1:] != shape[:1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, not {np.shape(X)}.")
    if hasattr(model, "n_features_in_"):
        del model.n_features_in_  # texts have no such number to replace it with
    validate_data(model, X, skip_check_array=True)
    return X


def predict_features(model: Classifier, X: Features) -> Features:
    """Check that `model` is fitted and that X has the columns that it was fitted to."""
    check_is_fitted(model)
    X = _indexable(X)
    if hasattr(model, "n_features_in_") and getattr(X, "ndim", 2) == 1:
        raise ValueError(
            f"X is one-dimensional, but the model was fitted to {model.n_features_in_} columns. "
            "Reshape your data with X.reshape(1, -1) if it is a single row."
        )
    validate_data(model, X, reset=False, skip_check_array=True)
    return X


def read_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> FloatArray | None:
    """Check a user's row weights."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=float)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; pass one weight for each of {n_rows} rows."
        )
    weights = np.full(n_rows, weights)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(
            f"sample_weight is {weights[bad.argmax()]} in row {bad.argmax()}; "
            "weights must be finite and at least 0."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be above 0.")
    return weights


def check_classifier(learner: Classifier) -> None:
    """Raise unless `learner` can be cloned and fitted to classes."""
    usable = hasattr(learner, "fit") and hasattr(learner, "get_params")
    if not usable or isinstance(learner, type):
        raise TypeError(f"Pass a classifier, such as LogisticRegression(), not {learner!r}.")
    if hasattr(learner, "__sklearn_tags__") and is_regressor(learner):
        raise TypeError(f"{type(learner).__name__} is a regressor. Pass a classifier.")


def inherit_input_tags(tags: Any, *learners: Classifier) -> Any:
    """Make scikit-learn's `tags` accept the kinds of X that all of `learners` accept."""
    inputs = [get_tags(one).input_tags for one in learners if hasattr(one, "__sklearn_tags__")]
    for kind in ("sparse", "allow_nan", "string", "categorical"):
        setattr(tags.input_tags, kind, all(getattr(accepted, kind) for accepted in inputs))
    tags.input_tags.pairwise = any(accepted.pairwise for accepted in inputs)
    tags.input_tags.positive_only = any(accepted.positive_only for accepted in inputs)
    return tags


def take_rows(X: Features, rows: IntArray) -> Features:
    """Select rows of an array, a sparse matrix, a table or a list, keeping its kind."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sparse.issparse(X):
        return (X if X.format in ("csr", "csc") else X.tocsr())[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.take(rows) if hasattr(X, "num_rows") else X[rows]  # Arrow tables have no indexing


def take_columns(kernel: Features, columns: IntArray) -> Features:
    """Select columns of a precomputed kernel."""
    return kernel.tocsr()[:, columns] if sparse.issparse(kernel) else np.asarray(kernel)[:, columns]


def is_pairwise(learner: Classifier) -> bool:
    """Tell whether X is a precomputed kernel or distances, with a column for each training row."""
    return hasattr(learner, "__sklearn_tags__") and bool(get_tags(learner).input_tags.pairwise)


def _indexable(X: Features) -> Features:
    if not (sparse.issparse(X) or hasattr(X, "__getitem__")):
        X = np.asarray(X)
    if isinstance(X, str | dict) or getattr(X, "shape", None) == ():
        raise TypeError(
            "X must hold one item a row: an array, a sparse matrix, a table or a list of texts."
        )
    return X
