"""The true confusion matrix from T alone.

If the label and the prediction are independent given the true class, the counts by (label,
prediction) are on average Tᵀ times those by (true class, prediction). T is taken as exact.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.matrix import invert
from unflip._core.types import FloatArray
from unflip._survey.ratios import (
    Ratio,
    TableEstimate,
    Z,
    divide,
    fill_columns,
    possible_range,
    summarize,
)
from unflip.evaluation._tally import Tally

IMPOSSIBLE_ERRORS = 4  # standard errors outside 0…1 at which an accuracy contradicts T


def estimate_from_matrix(tally: Tally, matrix: FloatArray, is_exact: bool = True) -> TableEstimate:
    """Estimate the table by T⁻¹, within the limits that any verified rows set."""
    inverse = invert(matrix)
    noisy = tally.counts - tally.unlabelled
    counts = inverse.T @ noisy
    # A row adds z = T⁻¹[label, k] to cell k. Its mean is 0 or 1, so z² − z estimates its variance.
    variance = np.maximum((inverse**2).T @ noisy - counts, 0)
    counts += tally.unlabelled
    # A cell with few rows may show none of its flips, so allow for one more.
    one_flip = float((inverse**2).max()) if (matrix.max(axis=1) < 1).any() else 0
    if is_exact:
        _warn_if_impossible(np.trace(counts), np.trace(variance) + one_flip, tally.counts.sum())
    inverted = _Inverted(counts, variance, one_flip, tally.verified, tally.unverified)
    table = summarize(inverted.estimate)
    filled = fill_columns(counts - inverted.verified, inverted.unverified) + inverted.verified
    shares, (_, low, high) = divide(filled, tally.counts.sum(axis=0)), table.by_column
    by_column = Estimate(shares, np.minimum(low, shares), np.maximum(high, shares))
    return replace(table, by_column=by_column)


@dataclass(frozen=True)
class _Inverted:
    """Unbiased counts, which may be negative, and what bounds their error."""

    counts: FloatArray
    variance: FloatArray
    one_flip: float
    verified: FloatArray
    unverified: FloatArray

    def estimate(self, ratio: Ratio) -> Estimate[FloatArray]:
        """Return Fieller's interval: each θ with hits − θ·total within Z standard errors of 0."""
        total = ratio.total(self.counts)
        least, most = possible_range(ratio, self.verified, self.unverified)
        value = np.clip(divide(ratio.hits(self.counts), total), least, most)
        of_hits, shared, of_total = ratio.errors(self.variance)
        variance = of_hits - 2 * value * shared + value**2 * of_total + self.one_flip
        # In δ = θ − value, the ends solve curve·δ² − 2·tilt·δ = Z²·variance.
        curve = np.maximum(total, 0) ** 2 - Z**2 * of_total
        tilt = Z**2 * (value * of_total - shared)
        reach = np.sqrt(tilt**2 + np.maximum(curve * Z**2 * variance, 0))
        low, high = value - divide(reach - tilt, curve, 1), value + divide(reach + tilt, curve, 1)
        return Estimate(value, np.clip(low, least, value), np.clip(high, value, most))


def _warn_if_impossible(n_right: float, variance: float, n_rows: float) -> None:
    if max(-n_right, n_right - n_rows) > IMPOSSIBLE_ERRORS * np.sqrt(variance) + 1e-6:
        warnings.warn(
            f"transition_matrix implies an accuracy of {n_right / n_rows:.0%}, which is impossible."
            " Either it does not describe these labels, or the model shares their mistakes, as on "
            "its own training rows. Pass y_verified for a random sample of rows instead.",
            stacklevel=5,
        )
