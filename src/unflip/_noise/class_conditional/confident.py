"""What the most confident rows of each class say of its noise rate.

The likelihood alone cannot tell noise from doubt: `p = q` with no noise fits as well as the truth.
The tie is broken by assuming that each class has some near-certain rows.
"""

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray, IntArray
from unflip._noise.candidates import Candidates
from unflip._noise.class_conditional.evidence import Evidence
from unflip._noise.settings import SETTINGS


def confident_rows(
    candidates: Candidates, proba: FloatArray, weights: FloatArray, labels: Labels
) -> FloatArray:
    """Return the weights of each class's more confident half, in that class's candidate."""
    best, rank, sizes = _rank_in_class(candidates, proba, weights)
    is_confident = rank < SETTINGS.confident_share * sizes[best]
    return candidates.marks(best) * (weights * is_confident * labels.is_given)


def confident_mistakes(evidence: Evidence, proba: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Take the confident rows as certain; return their mistakes and each class's rate."""
    candidates = evidence.candidates
    rows = confident_rows(candidates, proba, evidence.weights, evidence.labels)
    mistakes = rows * evidence.differs
    (prior_mistakes, prior_rows), pooling = SETTINGS.pooled_prior, SETTINGS.pooling_rows
    pooled = (mistakes.sum() + prior_mistakes) / (rows.sum() + prior_rows)
    rates = candidates.class_sums(mistakes) + pooling * pooled
    rates /= candidates.class_sums(rows) + pooling
    return mistakes, np.minimum(rates, 1 - SETTINGS.least_advantage - 1 / candidates.n_classes)


def least_rates(evidence: Evidence, proba: FloatArray, rates: FloatArray) -> FloatArray:
    """Return the noise rate below which a class would have no near-certain rows.

    Where classes overlap, doubt keeps falling from a class's most confident tenth to its most
    confident hundredth. Doubt that is left after a further such fall is a plateau: noise.
    """
    best, rank, sizes = _rank_in_class(evidence.candidates, proba, evidence.weights)
    doubt = 1 - evidence.candidates.best_value(proba)

    def doubt_of_top(n_rows: FloatArray) -> FloatArray:
        top = evidence.weights * (rank < n_rows[best])
        total = np.bincount(best, top, len(sizes))
        return np.bincount(best, top * doubt, len(sizes)) / np.maximum(total, 1e-9)

    tenth_rows = np.maximum(sizes / 10, np.minimum(sizes / 2, SETTINGS.plateau_tenth_rows))
    hundredth, tenth = doubt_of_top(sizes / 100), doubt_of_top(tenth_rows)
    plateau = hundredth - SETTINGS.plateau_fall * (tenth - hundredth)
    small = sizes <= SETTINGS.plateau_rows
    pooled = (sizes * (sizes >= SETTINGS.plateau_least_rows))[small]
    plateau[small] = (
        plateau[small] @ pooled / pooled.sum() if pooled.sum() > SETTINGS.plateau_rows else 0
    )
    forced = np.minimum(rates + (1 - rates) * plateau, SETTINGS.most_plateau_rate)
    return np.where(plateau > SETTINGS.least_plateau, forced, 0)


def _rank_in_class(
    candidates: Candidates, proba: FloatArray, weights: FloatArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each row's likeliest class, the weight of its surer rows, and each class's weight."""
    best = candidates.best_class(proba)
    order = np.argsort(2.0 * best - candidates.best_value(proba))
    sizes = np.bincount(best, weights, candidates.n_codes).astype(float)
    before = np.empty(len(order))
    before[order] = weights[order].cumsum(dtype=float) - weights[order]
    return best, before - (sizes.cumsum() - sizes)[best], sizes
