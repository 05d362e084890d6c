"""One call to `fit`, checked: what every stage of learning from noisy labels needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import Features, FloatArray, IntArray
from unflip._learners.folds import Fold, make_folds, row_units

if TYPE_CHECKING:
    from unflip._features.building import Encoded


@dataclass(frozen=True)
class Task:
    """Features, labels and the user's settings."""

    X: Features
    labels: Labels
    weights: FloatArray | None
    groups: Any
    cv: Any
    seed: int
    n_jobs: int | None
    report: Callable[[str, float], None]  # the stage that starts, and the share of the work done
    n_dense: int = 0  # the last columns of a sparse X that are numbers or embeddings beside a text
    raw_X: Features = None  # what the user passed, where X is its encoding
    miniatures: tuple[FloatArray, ...] = ()  # of pictures, whose near-copies X does not show
    fit_params: Mapping[str, Any] = field(default_factory=dict)  # for a user's learner

    @cached_property
    def units(self) -> IntArray:
        """One number for each set of rows that must be held out together."""
        groups, codes = self.groups, self.labels.best_known
        for small in self.miniatures:
            groups = row_units(small, groups, codes)
        return row_units(self.X, groups, codes)

    def reading(self, table: "Encoded") -> Self:
        """Put a table's features in place of X."""
        n_dense, small = table.columns.n_dense, table.miniatures
        return replace(
            self, X=table.matrix, n_dense=n_dense, raw_X=table.readable, miniatures=small
        )

    def folds(self, repeat: int = 0) -> list[Fold]:
        """Return each fold's training and test rows. Each `repeat` shuffles them another way."""
        rng, codes = np.random.default_rng([self.seed, repeat]), self.labels.best_known
        X = self.X if self.raw_X is None else self.raw_X
        return make_folds(self.units, codes, self.cv, rng, X=X, groups=self.groups)
