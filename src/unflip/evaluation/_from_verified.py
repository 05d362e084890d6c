"""The true confusion matrix from verified rows, with each row's noisy label as the proxy."""

import numpy as np

from unflip._core.encoding import count_pairs
from unflip._core.types import FloatArray
from unflip._survey.design import looks_uniform
from unflip._survey.estimator import estimate_table, one_hot
from unflip._survey.ratios import TableEstimate
from unflip.evaluation._tally import Tally

FALSE_ALARMS = 0.001  # a false alarm costs the user all of the sample's worth


def estimate_from_verified(tally: Tally, chance: FloatArray) -> TableEstimate:
    """Estimate the table by prediction-powered inference."""
    proxy = one_hot(tally.given, len(tally.classes))
    return estimate_table(tally.counts, tally.true, tally.predicted, proxy, chance)


def inclusion_probabilities(tally: Tally) -> FloatArray:
    """Return the verified rows' chances of having been picked; all 1 if they were no sample.

    People tend to check the rows where label and prediction disagree, and the worst of those
    first. Such rows say nothing of the others, so they stand for themselves alone.
    """
    agrees = tally.given == tally.predicted
    n_agreeing = np.trace(tally.counts)
    sizes = np.array([tally.counts.sum() - n_agreeing, n_agreeing])
    finished = np.bincount(agrees, minlength=2) == sizes
    # Where all rows of a kind are verified, such as those with no label, each stands for itself.
    certain = finished[agrees.astype(int)] | ~tally.has_label | (tally.inclusion_probability == 1)
    chance = np.where(certain, 1, tally.inclusion_probability)
    if certain.all():
        return chance
    n_classes, unknown = len(tally.classes), np.isnan(chance)
    rest = tally.counts - count_pairs(tally.given[certain], tally.predicted[certain], n_classes)
    drawn = count_pairs(tally.given[~certain], tally.predicted[~certain], n_classes)
    if unknown.any():
        chance[unknown] = drawn.sum() / rest.sum()
        is_sample = _looks_uniform(drawn, rest)
    else:
        is_sample = _reaches_both_kinds(drawn, rest, 1 / chance[~certain])
    return chance if is_sample else np.ones(len(chance))


def _looks_uniform(drawn: FloatArray, rest: FloatArray) -> bool:
    """Compare the sample with all rows: by agreement, and by label and prediction."""
    by_label, by_prediction = np.broadcast_arrays(rest.sum(axis=1, keepdims=True), rest.sum(axis=0))
    scores = [own.ravel() for own in (np.eye(len(rest)), by_label, by_prediction)]
    return looks_uniform(scores, drawn.ravel(), rest.ravel())


def _reaches_both_kinds(drawn: FloatArray, rest: FloatArray, weight: FloatArray) -> bool:
    """Tell whether agreeing and disagreeing rows both had a chance, as far as the sample shows."""
    agreeing = np.trace(rest) / rest.sum()
    if 0 < np.trace(drawn) < drawn.sum():
        return True
    share_seen = agreeing if np.trace(drawn) else 1 - agreeing
    return bool(share_seen ** (weight.sum() ** 2 / (weight**2).sum()) >= FALSE_ALARMS)
