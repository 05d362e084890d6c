"""What a random sample of verified rows measures, whatever the noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.labels import Labels
from unflip._core.types import BoolArray, FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._survey.design import Sample
from unflip._survey.estimator import estimate_table
from unflip._survey.ratios import TableEstimate, divide
from unflip._survey.share import estimate_count
from unflip.audit._final import Guesses
from unflip.audit._summary import Summary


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

    def noise_rate(self) -> Estimate[float]:
        """Return the share of given labels that are wrong."""
        labels = self._labels
        n_found = int(np.sum(labels.is_given & (labels.given != labels.best_known)))
        others = self.count_wrong(labels.given, self.guesses.error)
        return Estimate(*((n_found + n) / int(labels.is_given.sum()) for n in others))

    def count_wrong(self, codes: IntArray, guess: FloatArray) -> Estimate[float]:
        """Count the open rows whose class is not `codes`.

        Neither those nor `guess`, the chance of it, may have seen the row's own answer.
        """
        rows, labels = self.sample.rows, self._labels
        is_wrong: BoolArray = codes[rows] != labels.verified[rows]
        return estimate_count(self.sample, is_wrong, guess, ~labels.is_verified)

    def class_shares(self) -> Estimate[FloatArray]:
        """Return each true class's share of the rows."""
        return _widen(self._table.class_shares, self.sample.n_unknown / len(self._labels))

    def matrix(self, value: FloatArray) -> Estimate[FloatArray]:
        """Return intervals around T."""
        _, low, high = self._table.by_row
        unknown = self.sample.n_unknown
        sizes = self._table.class_shares.value[:, None] * (len(self._labels) - unknown)
        seen = Estimate(value, np.minimum(low, value), np.maximum(high, value))
        return _widen(seen, divide(unknown, sizes + unknown))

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
