"""Verified rows as a sample: whether it is random, and what each row stands for."""

import numpy as np

from unflip._core.labels import Labels
from unflip._core.sampling import draw_by_weight
from unflip._core.types import FloatArray, IntArray
from unflip._noise.posterior import Posterior
from unflip._survey.estimator import looks_uniform


def inclusion_chances(labels: Labels, sample: Posterior, weights: FloatArray) -> FloatArray | None:
    """Return each row's chance of being verified, or None if those rows are no random sample.

    Where the user gave no chances, the rows count as uniform only if they look it: people pick
    rows by how suspicious they are, or by their label.
    """
    given = labels.is_given
    checked = labels.is_verified & given
    if not checked.any():
        return None
    if checked.sum() == given.sum():
        return np.broadcast_to(1.0, len(labels))
    if labels.inclusion_probability is not None:
        drawn = labels.inclusion_probability[checked] < 1
        return labels.inclusion_probability if drawn.any() else None
    # The sample of a large table favours some rows, so the unverified are drawn from it by weight.
    some = sample.labels
    others = weights * (some.is_given & ~some.is_verified)
    picked = np.flatnonzero(some.is_given & some.is_verified)
    if others.any():
        rows = np.append(
            picked, draw_by_weight(others.astype(float), int(np.count_nonzero(others)))
        )
        orders = sample.guessed_error(), np.bincount(labels.given[given])[some.given].astype(float)
        if not all(looks_uniform(order[rows], some.is_verified[rows]) for order in orders):
            return None
    return np.broadcast_to(checked.sum() / given.sum(), len(labels))


def verified_weights(labels: Labels, rows: IntArray) -> FloatArray:
    """Weigh verified rows by the inverse of their chance of being picked.

    The weights sum to Kish's effective number of rows, so that a few heavy ones count as a few.
    """
    if labels.inclusion_probability is None or not len(rows):
        return np.ones(len(rows))
    weights: FloatArray = 1 / labels.inclusion_probability[rows]
    return weights * float(weights.sum() / (weights @ weights))


def missed_counts(sample: Posterior, chances: FloatArray, n_unverified: int) -> FloatArray:
    """Estimate what the guesses of the unverified rows miss, by (true class, label).

    `chances` are those of the sample's rows.
    """
    rows = np.flatnonzero(sample.labels.is_verified & sample.labels.is_given)
    checked, stands_for = sample[rows], 1 / chances[rows] - 1
    stands_for *= n_unverified / max(stands_for.sum(), 1e-12)
    return checked.count((checked.from_answers - checked.from_labels) * stands_for)
