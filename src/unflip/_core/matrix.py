"""Transition matrices: T[i, j] is the chance that a row of true class i carries the label j."""

from typing import Any

import numpy as np

from unflip._core.encoding import describe, match_names
from unflip._core.probabilities import column_names
from unflip._core.types import FloatArray, LabelArray

MAX_CONDITION = 1e10


def read_transition_matrix(
    matrix: Any, classes: LabelArray, name: str = "transition_matrix"
) -> FloatArray:
    """Check a user's T and return a copy in the order of `classes`, each row summing to 1."""
    try:
        values = np.array(matrix, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a square table of numbers, not {matrix!r}.") from None
    if values.shape != (len(classes), len(classes)):
        raise ValueError(
            f"{name} has shape {values.shape}; it needs one row and one column for each of the "
            f"{len(classes)} classes {describe(classes.tolist())}."
        )
    values = _in_class_order(matrix, values, classes, name)
    if not np.isfinite(values).all() or values.min() < 0:
        raise ValueError(f"{name} must hold probabilities, but has a negative or missing entry.")
    sums = values.sum(axis=1)
    tolerance = min(0.0051 * len(classes), 0.05)  # entries may be rounded to two decimals
    drift = np.abs(sums - 1).max()
    if drift > 1e-6 and np.abs(values.sum(axis=0) - 1).max() < min(drift / 2, tolerance):
        raise ValueError(
            f"{name} looks transposed: its columns sum to 1 and its rows do not. "
            f"Rows are true classes here, so pass {name}.T."
        )
    if np.allclose(sums, 100, rtol=tolerance):
        raise ValueError(f"{name} looks like percentages. Divide it by 100.")
    if drift > tolerance:
        row = np.abs(sums - 1).argmax()
        raise ValueError(
            f"Row {row} of {name} sums to {sums[row]:.3g}. Each row holds the chances of one true "
            "class's labels and must sum to 1."
        )
    return normalize_rows(values)


def invert(matrix: FloatArray) -> FloatArray:
    """Return T⁻¹, or raise where T has none."""
    if np.linalg.cond(matrix, 1) > MAX_CONDITION:
        raise ValueError(
            "transition_matrix is singular: its labels cannot tell some classes apart, so their "
            "noise cannot be undone. Merge those classes, or check the matrix."
        )
    return np.linalg.inv(matrix)


def normalize_rows(counts: FloatArray) -> FloatArray:
    """Turn (true class, label) counts into T. A class with no rows keeps its own label."""
    sums = counts.sum(axis=1, keepdims=True)
    matrix: FloatArray = counts / np.where(sums > 0, sums, 1)
    empty = np.flatnonzero(sums <= 0)
    matrix[empty, empty] = 1
    return matrix


def _in_class_order(table: Any, values: FloatArray, classes: LabelArray, name: str) -> FloatArray:
    """Order a DataFrame by its labels. An axis that is only numbered follows the other one."""
    columns = column_names(table)
    rows = list(table.index) if hasattr(table, "iloc") else None
    if rows == list(range(len(classes))) and match_names(rows, classes) is None:
        rows = None
    if (
        columns is None
        and rows is not None
        and match_names(list(table.columns), classes) is not None
    ):
        columns = list(table.columns)
    row_names, names = rows or columns, columns or rows
    if row_names is None or names is None:
        return values
    row_order, column_order = match_names(row_names, classes), match_names(names, classes)
    if row_order is None or column_order is None:
        raise ValueError(
            f"{name} is labelled {describe(row_names if row_order is None else names)}, but the "
            f"classes are {describe(classes.tolist())}. Label it with the classes."
        )
    return values[row_order][:, column_order]
