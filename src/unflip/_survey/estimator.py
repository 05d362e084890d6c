"""A table of (true class, column) estimated from the few rows whose true class was checked.

Every row's column is known: its noisy label in an audit, its prediction in an evaluation. A proxy
guesses every row's true class, and the verified rows measure how wrong it is (prediction-powered
inference with power tuning). A poor proxy costs precision, never validity.
The target is the rows at hand, not a population behind them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from unflip._core.encoding import count_pairs
from unflip._core.estimate import Estimate
from unflip._core.matrix import normalize_rows
from unflip._core.types import FloatArray, IntArray
from unflip._survey.ratios import (
    Ratio,
    TableEstimate,
    Z,
    divide,
    fill_columns,
    possible_range,
    summarize,
)

POOLING_ROWS = 10  # a column with this many sampled rows is believed as much as all columns pooled
PROXY_PRIOR_ROWS = 0.1  # the evidence for the proxy before any row is seen
# Small residuals do not show that the proxy never fails: three failures in a sample of this size
# are missed one time in twenty. So no sum of squared residuals is taken to be smaller.
UNSEEN_ROWS = 3


def estimate_table(
    proxy_table: FloatArray,
    true_class: IntArray,
    column: IntArray,
    proxy: Any,
    inclusion_probability: FloatArray,
) -> TableEstimate:
    """Estimate the table over all rows, and its usual summaries, with 95% intervals.

    Parameters
    ----------
    proxy_table : array of shape (n_classes, n_classes)
        The sum of the proxy's distributions over all rows of each column, verified ones included.
    true_class, column : arrays of shape (n_verified,)
        The verified rows' class codes; none may be missing.
    proxy : array or sparse array of shape (n_verified, n_classes)
        The verified rows' terms of `proxy_table`, made without sight of their true class.
    inclusion_probability : array of shape (n_verified,)
        Rows at 1 stand for themselves. The others stand for all the rest, in proportion to the
        inverse. If there are no others, values follow the proxy and intervals span all that the
        unverified rows could be.

    Returns
    -------
    TableEstimate
        `by_row.value` is a transition matrix: a class with no rows keeps its own column.
    """
    n_classes = len(proxy_table)
    proxy = csr_array(proxy, dtype=float)
    drawn = inclusion_probability < 1
    sizes = proxy_table.sum(axis=0).round()
    verified = count_pairs(true_class, column, n_classes)
    certain = count_pairs(true_class[~drawn], column[~drawn], n_classes)
    guess = proxy_table - _sum_by_column(proxy[~drawn], column[~drawn], np.ones((~drawn).sum()))
    sample = _Sample(column[drawn], inclusion_probability[drawn], sizes - certain.sum(axis=0))
    truth = one_hot(true_class[drawn], n_classes)
    counts, variance = _correct(guess, truth, proxy[drawn], sample)
    unverified = sizes - verified.sum(axis=0)
    evidence = _Evidence(
        counts=verified + fill_columns(certain + counts - verified, unverified),
        variance=variance,
        verified=verified,
        sampled=verified - certain,
        support=(certain + sample.total(truth, sample.weight)) / sample.unit,
        unverified=unverified,
    )
    table = summarize(evidence.estimate)
    matrix = np.clip(normalize_rows(evidence.counts), table.by_row.low, table.by_row.high)
    return replace(table, by_row=table.by_row._replace(value=matrix))


def wilson_interval(share: Any, size: Any) -> tuple[FloatArray, FloatArray]:
    """Return Wilson's 95% interval for a share seen among `size` rows; 0…1 for no rows."""
    centre = size * share + Z**2 / 2
    reach = Z * np.sqrt(size * share * (1 - share) + Z**2 / 4)
    return (centre - reach) / (size + Z**2), (centre + reach) / (size + Z**2)


def one_hot(codes: IntArray, n_classes: int) -> Any:
    """Return a sparse (n_rows, n_classes) array with a 1 at each row's code."""
    rows = len(codes)
    return csr_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(rows, n_classes))


def _sum_by_column(values: Any, column: IntArray, weight: FloatArray) -> FloatArray:
    """Sum the weighted rows of a CSR array into a (true class, column) table."""
    n_classes, row = values.shape[1], np.repeat(np.arange(len(column)), np.diff(values.indptr))
    cell = values.indices.astype(np.intp) * n_classes + column[row]
    sums = np.bincount(cell, values.data * weight[row], n_classes**2)
    return sums.reshape(n_classes, n_classes).astype(float, copy=False)


class _Sample:
    """Rows drawn at random, which stand for `sizes` rows in each column.

    Its methods take one distribution over true classes a row, as a sparse array.
    """

    def __init__(self, column: IntArray, chance: FloatArray, sizes: FloatArray) -> None:
        self.column, self.sizes = column, sizes
        # Normalised, since only a part of a plan may have been answered.
        self.weight = divide(sizes.sum() / chance, (1 / chance).sum())
        excess = self.weight * np.maximum(self.weight - 1, 0)
        # How many unverified rows one draw speaks for, on average over the rows.
        self.unit = float(excess.sum() / sizes.sum()) if excess.any() else np.inf
        self.pooling = POOLING_ROWS * max(sizes.sum(), 1) / max(len(column), 1)
        self.mass = self._per_column(self.weight)
        # Each squared residual's part in the variance. Known column sizes stretch the weights,
        # and a row that pulls its column's mean towards itself has too small a residual.
        stretch = (sizes + self.pooling) / (self.mass + self.pooling)
        stretch += 1 - divide(self.mass @ stretch, sizes.sum())  # each row's part in the pool
        pull = self.weight / (self.mass + self.pooling)[column]
        shrinkage = 1 - 2 * pull + self._per_column(pull**2)[column]
        self.variance_weight = excess * stretch[column] ** 2 / shrinkage

    def total(self, values: Any, weight: FloatArray) -> FloatArray:
        return _sum_by_column(values, self.column, weight)

    def means(self, values: Any) -> FloatArray:
        """Return each column's mean, shrunk towards one common share on the diagonal."""
        totals = self.total(values, self.weight)
        on_diagonal = divide(np.trace(totals), self.mass.sum())
        others = (self.sizes + 1)[:, None] * (1 - np.eye(len(totals)))
        pooled = (1 - on_diagonal) * others / others.sum(axis=0) + on_diagonal * np.eye(len(totals))
        means: FloatArray = (totals + self.pooling * pooled) / (self.mass + self.pooling)
        return means

    def expand(self, values: Any) -> FloatArray:
        """Estimate the table of `values` over all the rows that the sample stands for."""
        return self.total(values, self.weight) + (self.sizes - self.mass) * self.means(values)

    def covariance(self, first: Any, second: Any) -> FloatArray:
        """Estimate the covariance of `expand(first)` and `expand(second)`, cell by cell."""
        weight, first_mean, second_mean = (
            self.variance_weight,
            self.means(first),
            self.means(second),
        )
        return (
            self.total(first * second, weight)
            - first_mean * self.total(second, weight)
            - second_mean * self.total(first, weight)
            + first_mean * second_mean * self._per_column(weight)
        )

    def _per_column(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.column, values, len(self.sizes)).astype(float)


def _correct(
    guess: FloatArray, truth: Any, proxy: Any, sample: _Sample
) -> tuple[FloatArray, FloatArray]:
    """Return expand(truth) + λ·(guess − expand(proxy)) and its variance, at the best λ in 0…1."""
    if np.isinf(sample.unit):
        return guess, np.zeros_like(guess)
    shared, spread = sample.covariance(truth, proxy), sample.covariance(proxy, proxy)
    prior = PROXY_PRIOR_ROWS * sample.unit**2
    power = np.clip((shared.sum() + prior) / (spread.sum() + prior), 0, 1)
    counts = sample.expand(truth) + power * (guess - sample.expand(proxy))
    variance = sample.covariance(truth, truth) - 2 * power * shared + power**2 * spread
    return counts, np.maximum(variance, 0)


@dataclass(frozen=True)
class _Evidence:
    """What is known of each cell of the table."""

    counts: FloatArray  # estimated
    variance: FloatArray
    verified: FloatArray
    sampled: FloatArray  # those of the verified rows that stand for others too
    support: FloatArray  # the verified rows' worth, in rows of a uniform sample
    unverified: FloatArray  # by column

    def estimate(self, ratio: Ratio) -> Estimate[FloatArray]:
        """Return Wilson's interval at the size of a uniform sample that would be as precise."""
        total = ratio.total(self.counts)
        least, most = possible_range(ratio, self.verified, self.unverified)
        value = np.clip(divide(ratio.hits(self.counts), total), least, most)
        of_hits, shared, of_total = ratio.errors(self.variance)
        variance = divide(of_hits - 2 * value * shared + value**2 * of_total, total**2)
        size = ratio.total(self.support)
        low, high = wilson_interval(value, effective_size(size, value, variance))
        hits = ratio.hits(self.sampled)
        misses = ratio.total(self.sampled) - hits
        low = least + np.maximum(low - least, 0) * rare_event_factor(hits, misses)
        high = most - np.maximum(most - high, 0) * rare_event_factor(misses, hits)
        return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def effective_size(size: Any, share: Any, variance: Any) -> FloatArray:
    """Return the size of a plain uniform sample that is as precise as this one of `size` rows."""
    plain, achieved = size * share * (1 - share), size**2 * variance
    return np.asarray(size * np.hypot(plain, UNSEEN_ROWS) / np.hypot(achieved, UNSEEN_ROWS))


def rare_event_factor(events: Any, others: Any) -> FloatArray:
    """Wilson's limit rules out too much after one or two rare events; this brings it to Poisson's.

    With no event seen, only the proxy speaks for any, so none must stay possible.
    """
    return np.where(events <= others, np.minimum(events / 3, 1), 1)
