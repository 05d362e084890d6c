"""All that is known of each row's class: its label or votes, and any answer."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.encoding import MISSING, encode_columns, pandas_index, refuse_missing
from unflip._core.types import BoolArray, FloatArray, IntArray, LabelArray
from unflip._core.votes import Votes, refuse_other_order


@dataclass(frozen=True)
class Labels:
    """All that is known of each row's class, as positions in `classes` or `MISSING`."""

    classes: LabelArray
    given: IntArray
    verified: IntArray
    inclusion_probability: FloatArray | None = None  # meaningful on verified rows only
    index: Any = None  # that of a pandas `y`
    votes: Votes | None = None  # several labels a row, of which `given` is the commonest

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, rows: slice | IntArray | BoolArray) -> Self:
        chance = self.inclusion_probability
        return replace(
            self,
            given=self.given[rows],
            verified=self.verified[rows],
            inclusion_probability=None if chance is None else chance[rows],
            index=None,
            votes=None if self.votes is None else self.votes[rows],
        )

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.classes)

    @property
    def is_given(self) -> BoolArray:
        """Which rows carry a noisy label."""
        return self.given > MISSING

    @property
    def is_verified(self) -> BoolArray:
        """Which rows have a known true class."""
        return self.verified > MISSING

    @property
    def best_known(self) -> IntArray:
        """The verified label where there is one, else the given one."""
        return np.where(self.is_verified, self.verified, self.given)


def read_labels(
    y: ArrayLike,
    *,
    y_verified: ArrayLike | None = None,
    inclusion_probability: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> Labels:
    """Check and encode noisy and verified labels. `labels` fixes the classes and their order."""
    columns = {"y": y} if y_verified is None else {"y": y, "y_verified": y_verified}
    classes, codes = encode_columns(columns, labels)
    if isinstance(y, Votes) and labels is None:  # a class may have votes and win no row
        every = encode_columns({"y and y_verified": [*y.classes.tolist(), *classes.tolist()]})[0]
        classes, codes = encode_columns(columns, every)
    given = codes[0]
    verified = np.broadcast_to(MISSING, len(given)) if y_verified is None else codes[1]
    if given.min() == MISSING:
        refuse_missing(np.maximum(given, verified), "y")
    if len(classes) < 2:
        raise ValueError(
            f"y holds one class only, {classes.tolist()[0]!r}; at least two are needed."
        )
    chance = _read_inclusion_probability(inclusion_probability, verified)
    if isinstance(y, Votes):
        refuse_other_order(y, y_verified=y_verified)
        return Labels(classes, given, verified, chance, y.items, y.with_classes(classes))
    return Labels(classes, given, verified, chance, pandas_index(y))


def _read_inclusion_probability(chance: ArrayLike | None, verified: IntArray) -> FloatArray | None:
    if chance is None:
        return None
    values = np.asarray(chance, dtype=float)
    if values.shape not in ((), verified.shape):
        raise ValueError(
            f"inclusion_probability has shape {values.shape}; pass one number, or one for each "
            f"of the {len(verified)} rows."
        )
    values = np.broadcast_to(values, verified.shape)
    bad = (verified != MISSING) & ~((values > 0) & (values <= 1))
    if bad.any():
        raise ValueError(
            f"inclusion_probability is {values[bad.argmax()]} in row {bad.argmax()}, which is "
            "verified; it must be above 0 and at most 1 there."
        )
    return values
