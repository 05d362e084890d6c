"""Intervals for T, the noise rate and the true class shares, from noisy labels alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.estimate import Estimate
from unflip._core.matrix import normalize_rows
from unflip._core.types import FloatArray
from unflip._noise.class_conditional.confident import confident_rows
from unflip._noise.fit import NoiseFit
from unflip._survey.estimator import wilson_interval
from unflip._survey.ratios import divide
from unflip.audit._summary import Summary


@dataclass(frozen=True)
class Intervals:
    """Those of the noise model, which hold if the noise is class-conditional."""

    fit: NoiseFit
    summary: Summary

    def noise_rate(self) -> Estimate[float]:
        """Return the share of given labels that are wrong."""
        counts = self.summary.counts
        rate = divide(counts.sum() - np.trace(counts), counts.sum())
        _, low, high = self._widen(rate, counts.sum(), self._doubt, self._hidden, self._unseen)
        seen = self._confident
        ceiling = _one_error_up(seen.sum() - np.trace(seen), seen.sum())
        # A mistake between classes that the model never confuses is noise, whatever else it doubts.
        blocks = self._mistakes(normalize_rows(counts))
        floor = divide(
            sum(least.sum(axis=1) @ counts[rows].sum(axis=1) for rows, least, _ in blocks),
            counts.sum(),
        )
        return Estimate(float(rate), float(max(low, min(floor, rate))), float(max(high, ceiling)))

    def class_shares(self) -> Estimate[FloatArray]:
        """Return each true class's share of the rows."""
        counts = self.summary.counts
        shares = divide(counts.sum(axis=1), counts.sum())
        doubt = divide(self._doubts.sum(axis=1), counts.sum())
        return self._widen(shares, counts.sum(), doubt, self._hidden, self._hidden)

    def matrix(self, value: FloatArray) -> Estimate[FloatArray]:
        """Return intervals around T."""
        sizes = self.summary.counts.sum(axis=1, keepdims=True)
        seen, totals = self._confident, self._confident.sum(axis=1, dtype=float)
        low, high = np.empty((2, *value.shape))
        for rows, least, most in self._mistakes(value):
            low[rows] = least
            high[rows] = np.maximum(most, _one_error_up(seen[rows], totals[rows, None]))
        diagonal = np.diag(value), sizes[:, 0], divide(self._doubts.sum(axis=1), sizes[:, 0])
        _, least, most = self._widen(*diagonal, self._unseen, self._hidden)
        np.fill_diagonal(high, np.clip(1 - low.sum(axis=1), np.diag(value), most))
        np.fill_diagonal(low, np.minimum(least, 1 - _one_error_up(totals - np.diag(seen), totals)))
        return Estimate(value, low, high)

    def _mistakes(self, matrix: FloatArray) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
        """Yield blocks of rows with the ends of their intervals off T's diagonal; 0 on it."""
        sizes, n_classes = self.summary.counts.sum(axis=1, keepdims=True), len(matrix)
        # The hidden mistakes between two classes may all run one way, and a class that is partly
        # taken for another also hands it some of its own noise.
        below, above = 2 * self._hidden, max(self._hidden, self._unseen)
        for rows in row_blocks(n_classes, n_classes):
            doubt = divide(self._doubts[rows], sizes[rows])
            _, low, high = self._widen(matrix[rows], sizes[rows], doubt, below, above)
            np.fill_diagonal(low[:, rows], 0)
            yield rows, low, high

    @cached_property
    def _confident(self) -> FloatArray:
        """The labels of each class's more confident half. All their mistakes may be noise."""
        sample = self.fit.sample
        rows = confident_rows(
            sample.candidates, sample.proba, self.fit.batch.weights, sample.labels
        )
        return sample.count(rows).astype(np.float32)

    @cached_property
    def _doubts(self) -> FloatArray:
        """How many rows of each class the model expects to take for each other class."""
        sample, weights = self.fit.sample, self.fit.batch.weights
        unsure = sample.proba * (weights * ~sample.labels.is_verified).astype(np.float32)
        doubts = sample.candidates.count(unsure, sample.candidates.best_class(sample.proba))
        np.fill_diagonal(doubts, 0)
        doubts *= self.summary.counts.sum() / weights.sum() / 2
        return np.asarray(np.add(doubts, doubts.T, dtype=np.float32))

    @cached_property
    def _doubt(self) -> float:
        """The share of rows that the model expects to get wrong."""
        return float(divide(self._doubts.sum(), self.summary.counts.sum()))

    @cached_property
    def _hidden(self) -> float:
        """Its possible hidden mistakes, for each expected one."""
        return float(divide(_hidden_mistakes(self._doubt), self._doubt))

    @cached_property
    def _unseen(self) -> float:
        """The noise that it may take for doubt, for each expected mistake: more on small tables."""
        return 0.4 + min(0.5, 60 / len(self.fit.batch.weights))

    def _widen(
        self, value: FloatArray, n_rows: FloatArray, doubt: Any, below: float, above: float
    ) -> Estimate[FloatArray]:
        """Put Wilson's interval around a share, and allow for the model's hidden mistakes."""
        if not self.fit.has_signal:
            return Estimate(value, np.zeros_like(value), np.ones_like(value))
        # Rows in doubt say little, and rows outside the sample nothing, about the fitted rates.
        sure = np.clip(1 - 2 * self._doubt, 0.1, 1)
        size = n_rows * sure * len(self.fit.batch.weights) / len(self.fit.scores.labels)
        low, high = wilson_interval(np.clip(value, 0, 1), size)
        low = value - np.hypot(value - low, below * doubt) - divide(0.5, size)
        high = value + np.hypot(high - value, above * doubt) + divide(0.5, size)
        return Estimate(value, np.clip(low, 0, value), np.clip(high, value, 1))


def _hidden_mistakes(doubt: Any) -> Any:
    """Return the share of rows on which a model may be sure and wrong, which passes for noise.

    `doubt` is the share that it expects to get wrong. The factor bounds what linear models,
    forests, boosters and neighbours did on public and simulated tables with known noise.
    """
    return doubt * np.clip(14 * doubt - 0.35, 0.3, 1.5)


def _one_error_up(hits: Any, total: Any) -> FloatArray:
    """Return a share plus its standard error."""
    share = np.clip(divide(hits, total), 0, 1)
    return np.minimum(share + np.sqrt(divide(share * (1 - share), total)), 1)
