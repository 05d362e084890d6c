"""What a random sample of verified rows measures, whatever the noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.estimate import Estimate
from unflip._core.labels import Labels
from unflip._core.types import BoolArray, FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._survey.design import Sample
from unflip._survey.estimator import estimate_table, wilson_interval
from unflip._survey.ratios import TableEstimate, divide
from unflip._survey.share import estimate_count
from unflip.audit._final import Guesses
from unflip.audit._summary import Summary

# With more, a class has too few answers for the model's guesses to narrow its intervals, and the
# tables of those guesses would take gigabytes. The drawn rows then speak alone.
TABLE_CLASSES = 1000


@dataclass(frozen=True)
class Measurement:
    """Estimates that assume only that the draw was random and that the answers are right."""

    fit: NoiseFit
    summary: Summary
    guesses: Guesses
    chance: FloatArray
    sample: Sample

    @classmethod
    def of(cls, fit: NoiseFit, summary: Summary, guesses: Guesses, skipped: IntArray) -> Self:
        """Measure by verified rows that have no flaw."""
        chance = fit.design.chance
        assert chance is not None
        return cls(fit, summary, guesses, chance, Sample.of(fit.scores.labels, chance, skipped))

    def noise_rate(self, group: BoolArray | None = None) -> Estimate[float]:
        """Return the share of the given labels that are wrong, in all rows or in a `group`."""
        labels, sample = self._labels, self.sample
        counted, is_open = labels.is_given, ~labels.is_verified
        if group is not None:
            counted, is_open = counted & group, is_open & group
            sample = sample.within(group, is_open)
        n_found = int(np.sum(counted & (labels.given != labels.best_known)))
        is_wrong = labels.given[sample.rows] != labels.verified[sample.rows]
        others = estimate_count(sample, is_wrong, self.guesses.error, is_open)
        return Estimate(*((n_found + n) / int(counted.sum()) for n in others))

    def errors_left(self, codes: IntArray, doubt: FloatArray) -> Estimate[float]:
        """Return the share of all rows that are open, and whose class is not `codes`.

        Neither those nor `doubt`, the chance of it, may have seen the row's own answer.
        """
        rows, labels = self.sample.rows, self._labels
        is_wrong: BoolArray = codes[rows] != labels.verified[rows]
        found = estimate_count(self.sample, is_wrong, doubt, ~labels.is_verified)
        return Estimate(*(n / len(labels) for n in found))

    def class_shares(self) -> Estimate[FloatArray]:
        """Return each true class's share of the rows."""
        return _widen(self._class_shares, self.sample.n_unknown / len(self._labels))

    def matrix(self, value: FloatArray) -> Estimate[FloatArray]:
        """Return intervals around T."""
        unknown, (low, high) = self.sample.n_unknown, np.empty((2, *value.shape))
        sizes = self._class_shares.value[:, None] * (len(self._labels) - unknown)
        for rows in row_blocks(*value.shape):
            ends = self._ends_of_rows(rows)
            seen = value[rows], np.minimum(ends[0], value[rows]), np.maximum(ends[1], value[rows])
            _, low[rows], high[rows] = _widen(
                Estimate(*seen), divide(unknown, sizes[rows] + unknown)
            )
        return Estimate(value, low, high)

    @cached_property
    def _class_shares(self) -> Estimate[FloatArray]:
        if self._labels.n_classes <= TABLE_CLASSES:
            return self._table.class_shares
        counts, size = self.summary.counts.sum(axis=1), 1 / np.square(self.sample.weights).sum()
        value, (low, high) = counts / counts.sum(), wilson_interval(self._drawn.sum(axis=1), size)
        return Estimate(value, np.minimum(low, value), np.maximum(high, value))

    def _ends_of_rows(self, rows: slice) -> tuple[FloatArray, FloatArray]:
        """Return the ends of the intervals of some of T's rows."""
        labels, sample = self._labels, self.sample
        if labels.n_classes <= TABLE_CLASSES:
            return self._table.by_row.low[rows], self._table.by_row.high[rows]
        drawn = self._drawn[rows].toarray()
        squares = np.bincount(labels.verified[sample.rows], sample.weights**2, labels.n_classes)
        mass = drawn.sum(axis=1, keepdims=True)
        return wilson_interval(divide(drawn, mass), divide(mass**2, squares[rows, None]))

    @cached_property
    def _drawn(self) -> Any:
        """The sample's weight in each cell of (true class, label), as a sparse table."""
        drawn = self._labels[self.sample.rows]
        cells, shape = (drawn.verified, drawn.given), (drawn.n_classes,) * 2
        return sparse.csr_array((self.sample.weights, cells), shape)

    @property
    def _labels(self) -> Labels:
        return self.fit.scores.labels

    @cached_property
    def _table(self) -> TableEstimate:
        labels, summary = self._labels, self.summary
        rows = np.flatnonzero(labels.is_verified & labels.is_given)
        return estimate_table(
            summary.guessed_counts,
            labels.verified[rows],
            labels.given[rows],
            summary.verified_guesses,
            self.chance[rows],
        )


def _widen(share: Estimate[FloatArray], unknown: FloatArray | float) -> Estimate[FloatArray]:
    """Allow for a part of the rows that could be anything."""
    return Estimate(share.value, share.low * (1 - unknown), share.high + unknown * (1 - share.high))
