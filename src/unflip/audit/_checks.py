"""Checks of the noise model on held-out data: did it help, and does it fit the verified rows."""

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.types import FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._noise.vertices import ridge_inverse
from unflip._survey.ratios import Z

CHECK_ROWS = 20
MISFIT = 3.0  # standard errors
RIDGE = 1e-4


def gain_by_matrix(fit: NoiseFit, matrix: FloatArray, rate: Estimate[float]) -> Estimate[float]:
    """Estimate what correcting adds to the true accuracy, from the given labels.

    `T⁻¹[y, h]` is unbiased for the chance that a held-out prediction h is right. The interval's
    low end also holds if there is only as much noise as `rate` has at its own.
    """
    labels, weights = fit.sample.labels, fit.batch.weights / fit.batch.weights.sum()
    corrected, plain = _predictions(fit)

    def gain(noise_share: float) -> Estimate[float]:
        assumed = np.multiply(matrix, noise_share, dtype=np.float32)
        assumed[np.diag_indices_from(assumed)] += 1 - noise_share
        inverse = ridge_inverse(assumed, RIDGE)
        gains = (inverse[labels.given, corrected] - inverse[labels.given, plain]) * labels.is_given
        return _estimate(float(weights @ gains), weights * (gains - weights @ gains))

    likely, cautious = gain(1), gain(rate.low / max(rate.value, 1e-12))
    return Estimate(likely.value, min(likely.low, cautious.low), max(likely.high, cautious.high))


def gain_by_survey(fit: NoiseFit, chances: FloatArray) -> Estimate[float]:
    """Estimate it as the guesses' opinion, corrected by drawn rows that no learner was shown."""
    sample, labels, weights = fit.sample, fit.sample.labels, fit.batch.weights
    corrected, plain = _predictions(fit)
    changes = sample.candidates.marks(corrected) - sample.candidates.marks(plain)
    guessed = (sample.from_labels * changes).sum(axis=0)
    is_checked, chances = labels.is_verified & labels.is_given, chances[fit.batch.rows]
    is_unseen = ~np.isin(fit.batch.rows, fit.predictions.learned if fit.predictions else [])
    is_test = is_checked & is_unseen & (chances < 1)
    rows = np.flatnonzero(is_test if is_test.any() else is_checked)  # else there is no sample
    misses = (sample.from_answers * changes).sum(axis=0)[rows] - guessed[rows]
    shares = 1 / chances[rows]
    shares /= shares.sum()
    gain = np.average(guessed, weights=weights) + shares @ misses
    # Rows where the predictions differ may be too few to have been drawn at all.
    unseen = np.average(corrected != plain, weights=weights) / np.sqrt(len(rows))
    return _estimate(float(gain), np.append(shares * (misses - shares @ misses), unseen))


def is_feature_dependent(fit: NoiseFit) -> bool:
    """Tell whether the verified rows contradict class-conditional noise.

    Under such noise the label says nothing more of the features once the true class is known. So
    a wrong label should not be one that the features predict better than they do for the other
    rows of that true class. This holds however the rows were picked by their features, and
    picking suspicious ones only makes it more cautious.
    """
    batch, labels = fit.batch, fit.batch.labels
    rows = np.flatnonzero(labels.is_verified & labels.is_given)
    if len(rows) < CHECK_ROWS:
        return False
    scores = batch.candidates.masses(batch.leading_scores[:, rows])
    roots = np.sqrt(batch.candidates[rows].expand(scores))
    given, truth = labels.given[rows], labels.verified[rows]
    excess = variance = 0.0
    for code in np.unique(truth[given != truth]):
        own, shown = roots[truth == code], given[truth == code]
        # The mean and variance of Σ roots[r, label of r] over all shuffles of this class's labels.
        shares = np.bincount(shown, minlength=labels.n_classes) / len(shown)
        centred = own - own.mean(axis=0)
        centred -= (centred @ shares)[:, None]
        excess += centred[np.arange(len(shown)), shown].sum()
        variance += (centred**2 @ shares).sum() * len(shown) / max(len(shown) - 1, 1)
    return bool(excess > MISFIT * np.sqrt(variance) + 1e-9)


def _predictions(fit: NoiseFit) -> tuple[IntArray, IntArray]:
    """Return the sample's held-out classes with the correction, and without."""
    if fit.predictions is not None:
        plain, corrected, _ = fit.predictions
        return corrected[fit.batch.rows], plain[fit.batch.rows]
    best_class = fit.sample.candidates.best_class
    return best_class(fit.sample.proba), best_class(fit.batch.leading_scores)


def _estimate(value: float, errors: FloatArray) -> Estimate[float]:
    reach = Z * np.linalg.norm(errors)
    return Estimate(*np.clip([value, value - reach, value + reach], -1, 1).tolist())
