"""Users' predicted probabilities, matched to classes and checked one row block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.encoding import describe, match_names
from unflip._core.types import FloatArray, IntArray, LabelArray


@dataclass(frozen=True)
class Probabilities:
    """An (n_rows, n_classes) table that is read in blocks, so that it may stay on disk."""

    values: Any  # an array, a memory map or a Dask array, as the user passed it
    n_classes: int
    order: IntArray | None = None  # the column of each class, where columns have names
    first_row: int = 0  # where this table is a part of the user's

    def __len__(self) -> int:
        return len(self.values)

    def blocks(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield each block's rows and its checked probabilities, which must not be written to."""
        for rows in row_blocks(len(self), self.n_classes):
            yield rows, self.clean(self.values[rows], range(rows.start, rows.stop))

    def take(self, rows: IntArray | range) -> FloatArray:
        """Return the checked probabilities of some rows."""
        at = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        try:
            return self.clean(self.values[at], rows)
        except ValueError:
            for _ in self.blocks():  # raises at the first bad row, which may not be among these
                pass
            raise

    def clean(self, raw: Any, row_numbers: range | IntArray) -> FloatArray:
        """Check some rows of `values` and return them in class order, each summing to 1."""
        block = np.asarray(raw)
        block = block if block.dtype == np.float64 else block.astype(np.float32, copy=False)
        if block.shape[1] == 1:
            block = np.hstack([1 - block, block])
        if self.order is not None:
            block = block[:, self.order]
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.einsum("rk->r", block)  # unlike BLAS, the same in whichever block a row is
        drifts = np.abs(sums - 1)
        drift = drifts.max(initial=0)
        # Rounding to two decimals moves a sum by up to 0.005 a class.
        tolerance = min(0.01 + 0.005 * self.n_classes, 0.75)
        if not (drift <= tolerance and block.min(initial=0) >= 0):
            row = np.argmin((drifts <= tolerance) & (block >= 0).all(axis=1))
            number = self.first_row + int(row_numbers[row])
            raise ValueError(_diagnose(np.asarray(raw, float)[row], number))
        return block if drift < 1e-6 else block / np.where(drifts < 1e-6, 1, sums)[:, None]


def read_probabilities(
    y_prob: Any, classes: LabelArray | None = None, n_rows: int | None = None
) -> Probabilities:
    """Check the shape of `y_prob` and match its columns to `classes`, by name where it has names.

    The values themselves are checked as they are read.
    """
    names = column_names(y_prob)
    values: Any = y_prob if is_dask(y_prob) else np.asarray(y_prob)
    if np.isnan(values.shape).any():  # as in a Dask array that was filtered or made from a table
        values = values.copy().compute_chunk_sizes()
    if values.dtype.kind not in "biuf":
        try:
            values = values.astype(float)
        except (TypeError, ValueError) as error:
            raise TypeError(f"y_prob must be a dense table of numbers: {error}") from None
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(f"y_prob must have shape (n_rows, n_classes), not {values.shape}.")
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"y_prob has {len(values)} rows, but there are {n_rows} labels.")
    n_classes = max(values.shape[1], 2)
    if classes is None:
        return Probabilities(values, n_classes)
    if n_classes != len(classes):
        raise ValueError(
            f"y_prob has {values.shape[1]} columns, but there are {len(classes)} classes: "
            f"{describe(classes.tolist())}. Pass one column a class; labels= names the columns "
            "when some class never occurs among the labels."
        )
    return Probabilities(values, n_classes, _column_order(names, classes))


def column_names(y_prob: Any) -> list[Any] | None:
    """Return a table's column names, or None where they are only the default numbering."""
    names = list(getattr(y_prob, "columns", []))
    numbered = list(range(len(names)))
    return None if names in (numbered, [f"column_{at}" for at in numbered]) else names


def is_dask(values: object) -> bool:
    """Tell a Dask array from others without importing Dask."""
    return type(values).__module__.startswith("dask.array")


def _column_order(names: list[Any] | None, classes: LabelArray) -> IntArray | None:
    if names is None:
        return None
    if len(names) == 1:  # the probability of the class that it is named after, else of the second
        return None if match_names(names, classes[:1]) is None else np.array([1, 0])
    order = match_names(names, classes)
    if order is None:
        raise ValueError(
            f"y_prob's columns {describe(names)} are not the classes {describe(classes.tolist())}."
            " Rename them, or pass y_prob.to_numpy() with its columns in the order of the classes."
        )
    return order


def _diagnose(row: FloatArray, number: int) -> str:
    where = f"y_prob's row {number}"
    if not np.isfinite(row).all():
        return f"{where} holds NaN or infinity. Every row needs probabilities; fill or drop it."
    if row.min() < 0:
        return f"{where} holds {row.min():.3g}, which looks like a logit. Apply softmax first."
    if abs(row.sum() - 100) < 5 or len(row) == 1:
        return f"{where} sums to {row.sum():.3g}, like percentages or logits. Scale it to 0…1."
    return (
        f"{where} sums to {row.sum():.3g}, not 1. Pass one probability a class; "
        "for logits or other scores, apply softmax first."
    )
