"""The likelihood of each row's labels, split by whether the given label is right or wrong."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from unflip._core.types import FloatArray, IntArray
from unflip._linear.losses import LEAST_LIKELIHOOD
from unflip._noise.batch import Batch


class Evidence:
    """Weighted rows and their labels, laid out by candidate as (n_candidates, n_rows).

    With `rate` the chance that a candidate gets a wrong label, and `shares` the chance that a
    wrong label is this row's, the likelihood is `right · (1 − rate) + wrong(shares) · rate`.
    """

    def __init__(self, batch: Batch) -> None:
        candidates, labels = batch.candidates, batch.labels
        self.candidates, self.labels, self.weights = candidates, labels, batch.weights
        self.cells = candidates.cells(labels.given)
        self.differs = (1 - candidates.marks(labels.given)) * labels.is_given
        self.allowed = candidates.allowed(labels.verified)
        self._agrees = 1 - self.differs
        self.right = self.allowed * self._agrees

    def wrong(self, shares: FloatArray) -> FloatArray:
        """Return the likelihood if the candidate got a wrong label; 1 without a given label."""
        return self.allowed * (self.differs * shares + ~self.labels.is_given)

    def likelihood(self, rates: FloatArray, shares: FloatArray) -> FloatArray:
        """Return P(the given label | the candidate), leaving any verified label aside."""
        rate = rates.astype(np.float32).take(self.candidates.classes)
        likelihood: FloatArray = self.differs * shares * rate + self._agrees * (1 - rate)
        likelihood[:, ~self.labels.is_given] = 1
        return likelihood

    def split(self, proba: FloatArray, rates: FloatArray) -> "Split":
        """Split each row's chance of its labels, under these probabilities and noise rates."""
        rate = rates.astype(np.float32).take(self.candidates.classes)
        right = np.einsum("sr,sr->r", proba * (1 - rate), self.right) + LEAST_LIKELIHOOD
        wrong = proba * rate
        wrong *= self._may_differ
        return Split(right, wrong, self.weights)

    def cell_sums(self, values: FloatArray) -> FloatArray:
        """Give each candidate the sum of `values` over those of the same class and label."""
        sums = np.bincount(self._cell_numbers.ravel(), values.ravel())
        return sums.astype(np.float32).take(self._cell_numbers)

    @cached_property
    def _may_differ(self) -> FloatArray:
        return self.allowed * self.differs

    @cached_property
    def _cell_numbers(self) -> IntArray:
        """The cells, renumbered without gaps where most of their table is empty."""
        if self.candidates.n_classes**2 <= self.cells.size:
            return self.cells
        is_used = np.bincount(self.cells.ravel()) > 0
        return is_used.cumsum().take(self.cells)


class Split(NamedTuple):
    """A row's labels have the chance `right + Σ_candidates wrong · shares`."""

    right: FloatArray  # (n_rows,)
    wrong: FloatArray  # (n_candidates, n_rows)
    weights: FloatArray

    def mistakes(self, shares: FloatArray) -> FloatArray:
        """Return the weighted posterior in the candidates that would make the given label wrong."""
        joint = self.wrong * shares
        joint *= self.weights / (self.right + joint.sum(axis=0))
        return joint

    def log_likelihood(self, shares: FloatArray) -> float:
        """Return that of all the rows."""
        chance = self.right + np.einsum("sr,sr->r", self.wrong, shares)
        return float((np.log(chance) * self.weights).sum(dtype=float))
