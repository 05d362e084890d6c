"""The few classes that each row could belong to, so that no work grows with rows × K × K.

Arrays here are laid out (n_candidates, n_rows), because NumPy reduces short rows slowly. With few
classes, candidate k is class k in every row. With many, a row's first candidates are its likeliest
classes, and the rest form its tail, all of whose classes count as equally likely.

A row's labels must be candidates too, yet have no say in its probabilities: a fit would learn to
spot the label, and call every label right. So the next candidates only name classes of the tail,
and get the tail's values. The last is the extra code K: any one of the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.labels import Labels
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray, IntArray
from unflip._noise.settings import SETTINGS


@dataclass(frozen=True)
class Candidates:
    """Each row's candidate classes."""

    classes: IntArray  # (n_candidates, n_rows), or (n_classes, 1) when complete
    n_classes: int
    n_top: int  # how many candidates come before the tail's
    # The given label's score over the mean of the tail, where it lies there; else 1.
    lift: FloatArray = field(default_factory=lambda: np.ones(1))

    @classmethod
    def of_all(cls, n_classes: int) -> Self:
        """Give every row all the classes."""
        return cls(np.arange(n_classes)[:, None], n_classes, n_classes)

    @classmethod
    def choose(cls, proba: FloatArray, labels: Labels, n_candidates: int, n_named: int) -> Self:
        """List the likeliest classes under (n_rows, n_classes) `proba`, and `n_named` labels."""
        n_rows, n_classes = proba.shape
        if n_candidates >= n_classes:
            return cls.of_all(n_classes)
        tail, rows, n_top = proba.astype(np.float32), np.arange(n_rows), n_candidates - n_named - 1
        classes, floor = np.full((n_candidates, n_rows), n_classes), tail.min(axis=1)
        for at in range(n_top):
            classes[at] = tail.argmax(axis=1)
            tail[rows, classes[at]] = -1
        own = tail[rows, labels.given]
        tail[rows, classes[:n_top]] = 0
        mean = tail @ np.ones(n_classes, np.float32) / np.float32(n_classes - n_top)
        # What every class gets is noise, and favours none.
        base = np.minimum(floor, mean) - SETTINGS.tail_scatter * mean - 1e-30
        lift = np.where(labels.is_given & (own >= 0), (own - base) / (mean - base), 1)
        tail[rows, classes[:n_top]] = -1
        for at, codes in enumerate((labels.given, labels.verified)[:n_named], n_top):
            is_listed = (codes < 0) | (tail[rows, codes] < 0)
            classes[at] = np.where(is_listed, tail.argmax(axis=1), codes)
            tail[rows, classes[at]] = -1
        return cls(classes, n_classes, n_top, lift)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the shortlists of consecutive row blocks."""
        if parts[0].is_complete:
            return parts[0]
        classes, lifts = zip(*((part.classes, part.lift) for part in parts), strict=True)
        return replace(parts[0], classes=np.hstack(classes), lift=np.hstack(lifts))

    def __getitem__(self, rows: slice | IntArray) -> Self:
        if self.is_complete:
            return self
        classes = np.ascontiguousarray(self.classes[:, rows])
        return replace(self, classes=classes, lift=self.lift[rows])

    @property
    def is_complete(self) -> bool:
        """Whether every class is a candidate."""
        return self.n_top == self.n_classes

    @property
    def n_codes(self) -> int:
        """The number of classes, counting the one that stands for the others."""
        return self.n_classes + (not self.is_complete)

    @property
    def n_others(self) -> int:
        """How many classes share the last candidate."""
        return self.n_classes - len(self.classes) + 1

    @property
    def top(self) -> IntArray:
        """The classes that are no part of the tail."""
        return self.classes[: self.n_top]

    def select(self, proba: FloatArray) -> FloatArray:
        """Read the candidates' values from (n_rows, n_classes) probabilities."""
        if self.is_complete:
            return np.array(proba.T, np.float32, order="C")
        top = proba[np.arange(len(proba)), self.top]
        return self._with_tail(top, np.maximum(1 - top.sum(axis=0), 0))

    def expand(self, shares: FloatArray) -> FloatArray:
        """Spread each row's distribution over all classes, (n_rows, n_classes)."""
        shares = shares / shares.sum(axis=0, dtype=float)  # to 1 in double precision too
        if self.is_complete:
            return np.ascontiguousarray(shares.T)
        full = np.repeat(shares[-1, :, None] / self.n_others, self.n_classes, axis=1)
        full[np.arange(len(full)), self.classes[:-1]] = shares[:-1]
        return full

    def by_candidate(self, values: FloatArray) -> FloatArray:
        """Give each candidate its value, and the tail's candidates the mean."""
        top = values.astype(np.float32).take(self.top)
        return top if self.is_complete else self._with_tail(top, values.mean() * self._n_tail)

    def offsets(self, bias: FloatArray) -> FloatArray:
        """Return each candidate's term in a softmax: its bias, and the log of its class count."""
        offsets = self.by_candidate(bias)
        offsets[-1] += np.float32(np.log(self.n_others))
        return offsets

    def bias_gradient(self, residuals: FloatArray) -> FloatArray:
        """Carry a gradient in `offsets` back to the bias."""
        if self.is_complete:
            return self.class_sums(residuals)
        sums = np.bincount(self.top.ravel(), residuals[: self.n_top].ravel(), self.n_classes)
        return np.asarray(sums + residuals[self.n_top :].sum() / self.n_classes)

    def tie(self, rates: FloatArray) -> FloatArray:
        """Give the others the classes' mean noise rate, so that the labels' chances sum to 1."""
        return rates if self.is_complete else np.append(rates[:-1], rates[:-1].mean())

    def tie_gradient(self, gradient: FloatArray) -> FloatArray:
        """Carry a gradient in each candidate's tied rate back to the rates, (n_codes,)."""
        sums = self.class_sums(gradient)
        return sums if self.is_complete else np.append(sums[:-1] + sums[-1] / self.n_classes, 0)

    def sharpen(self, likelihood: FloatArray, given: IntArray, matrix: FloatArray) -> FloatArray:
        """Let a label's own score count, where it lies in the tail, once the fit is over.

        A high score speaks for the label's class. As far as T sends each class's mistakes to one
        place, it speaks just as well for the tail's class that is mistaken for it.
        """
        if self.is_complete:
            return likelihood
        right = np.diag(matrix)
        squares = np.einsum("ij,ij->", matrix, matrix) - right @ right
        focus = min(squares / (np.square(1 - right).sum() + 1e-12), 1)
        tail = self.classes[self.n_top :]
        factors = np.where(tail == given, self.lift, 1 + focus * (self.lift - 1))
        return np.vstack([likelihood[: self.n_top], likelihood[self.n_top :] * factors], dtype="f4")

    def masses(self, scores: FloatArray) -> FloatArray:
        """Turn scores, one a class, into a distribution over candidates."""
        return scores if self.is_complete else np.vstack([scores[:-1], scores[-1] * self.n_others])

    def scores(self, masses: FloatArray) -> FloatArray:
        """Undo `masses`."""
        return masses if self.is_complete else np.vstack([masses[:-1], masses[-1] / self.n_others])

    def marks(self, codes: IntArray) -> FloatArray:
        """Return 1 for each row's class in `codes`, and 0 elsewhere."""
        return np.equal(self.classes, codes).astype(np.float32)

    def allowed(self, verified: IntArray) -> FloatArray:
        """Return 0 for the candidates that a row's verified class rules out, and 1 elsewhere."""
        return np.maximum(self.marks(verified), verified < 0)

    def best_class(self, values: FloatArray) -> IntArray:
        """Return each row's class with the largest value; never one of the tail."""
        # The first candidate that has it: `argmax` down columns is several times slower.
        countdown = np.arange(self.n_top, 0, -1, dtype=np.min_scalar_type(self.n_top))[:, None]
        is_best = values[: self.n_top] == self.best_value(values)
        at: IntArray = self.n_top - (is_best * countdown).max(axis=0).astype(np.intp)
        return at if self.is_complete else self.classes[at, np.arange(len(at))]

    def best_value(self, values: FloatArray) -> FloatArray:
        """Return the value of each row's `best_class`."""
        return np.asarray(values[: self.n_top].max(axis=0))

    def class_sums(self, values: FloatArray) -> FloatArray:
        """Sum the candidates' values by class, (n_codes,)."""
        if self.is_complete:
            return np.asarray(values.sum(axis=1), float)
        # Adding to one bin time after time is slow, so the others are summed apart.
        sums = np.bincount(self.classes[:-1].ravel(), values[:-1].ravel(), self.n_classes)
        return np.append(sums, values[-1].sum(dtype=float))

    def cells(self, codes: IntArray) -> IntArray:
        """Return where each candidate meets its row's code in a flat (n_codes, n_classes) table."""
        return self.classes * self.n_classes + np.maximum(codes, 0)

    def tabulate(self, values: FloatArray, cells: IntArray) -> FloatArray:
        """Sum the candidates' values into an (n_codes, n_classes) table."""
        sums = np.bincount(cells.ravel(), values.ravel(), self.n_codes * self.n_classes)
        return np.asarray(sums, float).reshape(self.n_codes, self.n_classes)

    def count(self, shares: FloatArray, codes: IntArray) -> FloatArray:
        """Sum each row's distribution over classes by its code: [class, code], K × K."""
        if self.is_complete:
            codes = np.maximum(codes, 0)
            return np.array([np.bincount(codes, own, self.n_classes) for own in shares], float)
        # Every class gets the share of one of the others, and a listed class what it has beyond.
        other = shares[-1].astype(float) / self.n_others
        table = self.tabulate(np.vstack([shares[:-1] - other, other]), self.cells(codes))
        table[:-1] += table[-1]
        return np.maximum(table[:-1], 0, out=table[:-1])

    def extend(self, matrix: FloatArray) -> FloatArray:
        """Give a K × K table of (class, label) a row for the others, if there are any."""
        if self.is_complete:
            return matrix
        return np.vstack([matrix, (matrix.sum(axis=0) - np.diag(matrix)) / (len(matrix) - 1)])

    def multiply(self, matrix: FloatArray, values: FloatArray) -> FloatArray:
        """Return `matrix @ values` at the candidates, where `values` are as `select` gives them."""
        if self.is_complete:
            return matrix @ values
        top, other = self.top, values[-1]
        excess = values[: self.n_top] - other
        row_sums, column_sums = matrix.sum(axis=1), matrix.sum(axis=0)
        products = row_sums[top] * other

        def add_pairs(rows: slice) -> None:
            listed = top[:, rows].T
            pairs = matrix.take(listed[:, :, None] * self.n_classes + listed[:, None])
            products[:, rows] += np.einsum("rst,tr->sr", pairs, excess[:, rows])

        list(map_threads(add_pairs, row_blocks(len(other), self.n_top**2, least_rows=1)))
        total = (column_sums[top] * excess).sum(axis=0) + row_sums.sum() * other
        return self._with_tail(products, total - products.sum(axis=0))

    @property
    def _n_tail(self) -> int:
        return self.n_classes - self.n_top

    def _with_tail(self, top: FloatArray, tail_sum: FloatArray) -> FloatArray:
        values = np.empty(self.classes.shape, np.float32)
        values[: self.n_top], values[self.n_top :] = top, tail_sum / self._n_tail
        return values
