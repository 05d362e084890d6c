"""Labels and predictions reduced to counts, one row block at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.blocks import row_blocks
from unflip._core.encoding import count_pairs, encode_columns, refuse_missing
from unflip._core.labels import read_labels
from unflip._core.types import BoolArray, FloatArray, IntArray, LabelArray

BLOCK_ROWS = 2**19  # enough to pay for the K × K counts of each block


@dataclass(frozen=True)
class Tally:
    """Counts of all rows, and the class codes of the verified rows alone."""

    classes: LabelArray
    counts: FloatArray  # (label, prediction)
    true: IntArray
    given: IntArray  # here and in `counts`, the true class stands in for a missing label
    predicted: IntArray
    has_label: BoolArray
    inclusion_probability: FloatArray  # NaN if none was passed

    @property
    def unlabelled(self) -> FloatArray:
        """The counts by (true class, prediction) of verified rows that have no noisy label."""
        rows = ~self.has_label
        return count_pairs(self.true[rows], self.predicted[rows], len(self.classes))

    @property
    def verified(self) -> FloatArray:
        """The verified rows' counts by (true class, prediction)."""
        return count_pairs(self.true, self.predicted, len(self.classes))

    @property
    def unverified(self) -> FloatArray:
        """The number of unverified rows for each prediction."""
        rows: FloatArray = self.counts.sum(axis=0) - self.verified.sum(axis=0)
        return rows


def tally_rows(
    y: ArrayLike,
    y_pred: ArrayLike,
    y_verified: ArrayLike | None,
    inclusion_probability: ArrayLike | None,
    labels: ArrayLike | None,
    transition_matrix: Any,
) -> Tally:
    """Check and count the arguments of `corrected_report`."""
    named = {"y": y, "y_pred": y_pred} | ({} if y_verified is None else {"y_verified": y_verified})
    columns = {name: _as_array(column) for name, column in named.items()}
    chance = _as_array(inclusion_probability)
    blocks = _blocks([*columns.values(), *([chance] if np.ndim(chance) else [])])
    if labels is None and hasattr(transition_matrix, "has_intervals"):  # an audit
        labels = transition_matrix.classes
    if labels is None:
        found = [encode_columns(_take(columns, rows))[0] for rows in blocks]
        labels = join_classes(found, transition_matrix)
    counts: Any = 0
    parts = []
    for rows in blocks:
        try:
            classes, block_counts, verified = _count(columns, chance, rows, labels)
        except ValueError:
            if rows is not None:  # fail again from the top, so that the row named is right
                _count(columns, chance, slice(rows.stop), labels)
            raise
        counts += block_counts
        parts.append(verified)
    return Tally(classes, counts, *map(np.concatenate, zip(*parts, strict=True)))


def join_classes(parts: Iterable[LabelArray], transition_matrix: Any) -> list[Any]:
    """Return the sorted union of some classes, or a labelled T's classes where it has more."""
    seen = [value for part in parts for value in part.tolist()]
    named = list(transition_matrix.index) if hasattr(transition_matrix, "iloc") else []
    if set(seen) < set(named):
        seen = named
    classes: list[Any] = encode_columns({"y and y_pred": seen})[0].tolist()
    return classes


def _count(
    columns: dict[str, Any], chance: Any, rows: slice | None, names: Any
) -> tuple[LabelArray, FloatArray, tuple[Any, ...]]:
    block = _take(columns, rows)
    labels = read_labels(
        block["y"],
        y_verified=block.get("y_verified"),
        inclusion_probability=chance[rows] if rows and np.ndim(chance) else chance,
        labels=names,
    )
    _, (_, predicted) = encode_columns({name: block[name] for name in ("y", "y_pred")}, names)
    refuse_missing(predicted, "y_pred")
    given = np.where(labels.is_given, labels.given, labels.verified)
    at = np.flatnonzero(labels.is_verified)
    checked = labels[at]
    recorded = np.full(len(at), np.nan) if chance is None else checked.inclusion_probability
    verified = (checked.verified, given[at], predicted[at], checked.is_given, recorded)
    return labels.classes, count_pairs(given, predicted, labels.n_classes), verified


def _as_array(column: Any) -> Any:
    # NumPy would turn the numbers in a list that also holds strings into strings.
    return np.asarray(column) if hasattr(column, "__array__") else column


def _blocks(columns: list[Any]) -> list[slice | None]:
    """Split equally long arrays into row blocks. Anything else is checked whole: [None]."""
    shapes: set[tuple[int, ...]] = {getattr(column, "shape", ()) for column in columns}
    shape = shapes.pop()
    if shapes or len(shape) != 1 or shape[0] <= BLOCK_ROWS:
        return [None]
    return list(row_blocks(shape[0], 1, BLOCK_ROWS))


def _take(columns: dict[str, Any], rows: slice | None) -> dict[str, Any]:
    return columns if rows is None else {name: column[rows] for name, column in columns.items()}
