"""Votes as a sparse matrix, so that each half of a round of EM is one product."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from unflip._core.types import BoolArray, FloatArray
from unflip._core.votes import Votes
from unflip._noise.per_labeller.settings import VOTES


@dataclass(frozen=True)
class Tally:
    """The weight of each vote, (n_rows, n_labellers · n_classes).

    Tables are indexed as T is: by labeller, true class and label.
    """

    matrix: sparse.csr_array
    n_classes: int

    @classmethod
    def of(cls, votes: Votes, weights: FloatArray | None = None) -> Self:
        """Tally votes by their own weights, or by others."""
        n_classes = len(votes.classes)
        weights = votes.weights if weights is None else weights
        cells = votes.labeller_codes * np.int64(n_classes) + votes.label_codes
        shape = len(votes), len(votes.labellers) * n_classes
        return cls(sparse.csr_array((weights.astype(float), cells, votes.starts), shape), n_classes)

    @cached_property
    def sizes(self) -> FloatArray:
        """The weight of each row's votes."""
        return np.asarray(self.matrix @ np.ones(self.matrix.shape[1]))

    @cached_property
    def label_counts(self) -> FloatArray:
        """How often each labeller gave each label, (n_labellers, n_classes)."""
        return np.reshape(self.matrix.T @ np.ones(self.matrix.shape[0]), (-1, self.n_classes))

    @cached_property
    def is_rule(self) -> BoolArray:
        """Which labellers only ever give one class, and so tell by when they vote."""
        counts = self.label_counts
        shares = (counts.sum(axis=0) + 1) / (counts.sum() + self.n_classes)
        has_one_class = np.count_nonzero(counts, axis=1) == 1
        return np.asarray(has_one_class & (counts @ -np.log(shares) > VOTES.rule_surprise))

    def sizes_by(self, is_counted: BoolArray) -> FloatArray:
        """Return the weight of each row's votes by some of the labellers."""
        return np.asarray(self.matrix @ np.repeat(is_counted, self.n_classes))

    def by_row(self, table: FloatArray) -> FloatArray:
        """Add up a table's entries for each row's votes, (n_classes, n_rows)."""
        by_cell = table.transpose(0, 2, 1).reshape(-1, self.n_classes)
        return np.ascontiguousarray((self.matrix @ by_cell).T)

    def by_label(self) -> FloatArray:
        """Add up each row's votes for each class, (n_classes, n_rows)."""
        matrix, shape = self.matrix, (self.matrix.shape[0], self.n_classes)
        merged = sparse.csr_array((matrix.data, matrix.indices % shape[1], matrix.indptr), shape)
        return np.ascontiguousarray(merged.toarray().T)

    def count(self, posterior: FloatArray) -> FloatArray:
        """Make a table of the votes, spread over true classes by (n_classes, n_rows) chances."""
        by_cell: FloatArray = self.matrix.T @ posterior.T
        return by_cell.reshape(-1, self.n_classes, self.n_classes).transpose(0, 2, 1)
