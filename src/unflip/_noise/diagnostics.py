"""Whether held-out scores can be used at all: do they follow the labels, and only so closely."""

import numpy as np

from unflip._core.encoding import describe
from unflip._core.types import FloatArray, LabelArray
from unflip._noise.batch import Batch
from unflip._noise.settings import SETTINGS

# Scores look in-sample if they miss under the first share of the labels, or under the second and
# this many times fewer than they themselves expect to.
IN_SAMPLE_ROWS, NO_MISSES, FEW_MISSES, TOO_FEW_FACTOR = 50, 0.002, 0.02, 15


def has_signal(batch: Batch, check_order: bool = False) -> bool:
    """Tell whether the scores predict the labels better than they would shuffled ones.

    With `check_order`, raise if they do so with their columns in another order.
    """
    lift, spread = _lift(batch)
    if check_order:
        _refuse_swapped_columns(lift, spread, batch.labels.classes)
    return bool(
        np.trace(lift)
        > SETTINGS.signal_errors * np.sqrt(np.trace(spread)) + 1e-9 * batch.weights.sum()
    )


def _refuse_swapped_columns(lift: FloatArray, spread: FloatArray, classes: LabelArray) -> None:
    """Raise if the scores' columns clearly follow the labels better in another order.

    However noisy the labels, a model of them gives each one its own column, so the right order
    has the largest covariance.
    """
    natural = np.arange(len(lift))
    if (lift.argmax(axis=1) == natural).all():
        return
    from scipy.optimize import linear_sum_assignment  # slow to load, and seldom needed

    _, order = linear_sum_assignment(lift, maximize=True)
    moved = np.flatnonzero(order != natural)
    gain = (lift[moved, order[moved]] - lift[moved, moved]).sum()
    noise = np.sqrt(2 * (spread[moved, order[moved]] + spread[moved, moved]).sum())
    # The best of many orders gains something by chance alone.
    if gain > (SETTINGS.swapped_errors + np.sqrt(2 * len(moved) * np.log(len(lift)))) * noise:
        raise ValueError(
            f"y_prob's columns look swapped. They were taken to be {describe(classes.tolist())}, "
            f"but follow the labels as {describe(classes[order].tolist())}. Pass their order as "
            "labels=, or name them in a DataFrame."
        )


def looks_in_sample(batch: Batch) -> bool:
    """Tell whether the scores repeat the labels as a model does on its own training rows."""
    scores, given = batch.leading_scores, batch.labels.is_given
    if given.sum() < IN_SAMPLE_ROWS:
        return False
    missed = np.mean((batch.candidates.best_class(scores) != batch.labels.given)[given])
    expected = np.mean(1 - batch.candidates.best_value(scores)[given])
    return bool(missed < NO_MISSES or missed < min(FEW_MISSES, expected / TOO_FEW_FACTOR))


def _lift(batch: Batch) -> tuple[FloatArray, FloatArray]:
    """Return the covariance of each column with each label, and its variance under shuffling."""
    candidates, codes, weights = batch.candidates, batch.labels.best_known, batch.weights
    scores = candidates.masses(np.mean([*batch.scores.values()], axis=0))
    sums = candidates.count(scores * weights, codes)
    shares = np.bincount(codes, weights, candidates.n_classes) / weights.sum()
    means = sums.sum(axis=1) / weights.sum()
    squared = weights**2
    first, second = (
        candidates.class_sums(scores**power * squared)[: len(means)] for power in (1, 2)
    )
    scatter = np.maximum(second - 2 * means * first + means**2 * squared.sum(), 0)
    # A listed candidate stands where its row's mass would otherwise be spread, so keep a floor.
    scatter += means * (1e-6 if candidates.is_complete else squared.sum() / len(means))
    return sums - np.outer(sums.sum(axis=1), shares), np.outer(scatter, shares)
