"""The summaries of a (true class, column) table, each written once as a ratio of sums of cells.

Tables are (n_classes, n_classes), true classes down and columns across. A row's column is known:
its noisy label in an audit, its prediction in an evaluation. So column totals carry no error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.types import FloatArray

Z = 1.959963984540054  # standard errors in half of a 95% interval


@dataclass(frozen=True)
class TableEstimate:
    """A table's summaries with 95% intervals. A share of no rows is 0, somewhere in 0…1."""

    off_diagonal: Estimate[float]  # the noise rate, or 1 − accuracy
    class_shares: Estimate[FloatArray]  # of the true classes
    by_row: Estimate[FloatArray]  # P(column | true class): T; its diagonal is the recall
    by_column: Estimate[FloatArray]  # P(true class | column); its diagonal is the precision
    f1: Estimate[FloatArray]


@dataclass(frozen=True)
class Ratio:
    """The share of some cells, the hits, in a total that holds them."""

    hits: Callable[[FloatArray], Any]
    total: Callable[[FloatArray], Any]
    # From the cells' variances: that of the hits, their covariance with the total, the total's.
    errors: Callable[[FloatArray], tuple[Any, Any, Any]]
    # From each column's unverified rows: how many could be hits, and how many misses.
    room: Callable[[FloatArray], tuple[Any, Any]]


DIAGONAL = Ratio(
    hits=np.trace,
    total=np.sum,
    errors=lambda cells: (np.trace(cells), 0, 0),
    room=lambda rows: (rows.sum(), rows.sum()),
)
CLASS_SHARES = Ratio(
    hits=lambda cells: cells.sum(axis=1),
    total=np.sum,
    errors=lambda cells: (cells.sum(axis=1), 0, 0),
    room=lambda rows: (rows.sum(), rows.sum()),
)
BY_ROW = Ratio(
    hits=lambda cells: cells,
    total=lambda cells: cells.sum(axis=1, keepdims=True),
    errors=lambda cells: (cells, cells, cells.sum(axis=1, keepdims=True)),
    room=lambda rows: (rows, rows.sum() - rows),
)
BY_COLUMN = Ratio(
    hits=lambda cells: cells,
    total=lambda cells: cells.sum(axis=0),
    errors=lambda cells: (cells, 0, 0),
    room=lambda rows: (rows, rows),
)
# Intersection over union. Unlike F1 = 2·overlap / (1 + overlap), it is a share of rows.
OVERLAP = Ratio(
    hits=np.diag,
    total=lambda cells: cells.sum(axis=0) + cells.sum(axis=1) - np.diag(cells),
    errors=lambda cells: (np.diag(cells), 0, cells.sum(axis=1) - np.diag(cells)),
    room=lambda rows: (rows, rows.sum()),
)


def summarize(estimate: Callable[[Ratio], Estimate[FloatArray]]) -> TableEstimate:
    """Build every summary from a function that estimates any one ratio."""
    return TableEstimate(
        off_diagonal=complement(estimate(DIAGONAL)),
        class_shares=estimate(CLASS_SHARES),
        by_row=estimate(BY_ROW),
        by_column=estimate(BY_COLUMN),
        f1=Estimate(*(2 * overlap / (1 + overlap) for overlap in estimate(OVERLAP))),
    )


def complement(share: Estimate[Any]) -> Estimate[float]:
    """Return 1 − share."""
    return Estimate(float(1 - share.value), float(1 - share.high), float(1 - share.low))


def possible_range(
    ratio: Ratio, verified: FloatArray, unverified: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the least and the most that a ratio can be, whatever the unverified rows are."""
    hits, total = ratio.hits(verified), ratio.total(verified)
    more_hits, more_misses = ratio.room(unverified)
    return divide(hits, total + more_misses), divide(hits + more_hits, total + more_hits, 1)


def fill_columns(counts: FloatArray, sizes: FloatArray) -> FloatArray:
    """Make estimated counts possible: none negative, and each column summing to its size.

    The diagonal keeps its sum, since cutting off many small cells would bias the noise rate.
    """
    wanted = np.clip(np.trace(counts), 0, sizes.sum())
    diagonal = np.clip(np.diag(counts), 0, sizes)
    if diagonal.sum() > wanted:
        diagonal *= wanted / diagonal.sum()
    else:
        diagonal += (sizes - diagonal) * divide(wanted - diagonal.sum(), (sizes - diagonal).sum())
    others = np.maximum(counts, 1e-9)
    np.fill_diagonal(others, 0)
    filled: FloatArray = others * (np.maximum(sizes - diagonal, 0) / others.sum(axis=0))
    np.fill_diagonal(filled, diagonal)
    return filled


def divide(top: Any, bottom: Any, otherwise: float = 0) -> FloatArray:
    """Return top / bottom, and `otherwise` where the bottom is not positive."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)
