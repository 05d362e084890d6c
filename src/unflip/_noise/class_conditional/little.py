"""Labels with so little noise that the counted confusions are mostly the model's own mistakes.

T then says next to nothing about which rows are wrong, and would push rows up or down by chance.
So they keep the order of their margin, and T only sets how many are expected to be wrong. With few
classes, a few dozen mistakes do show which way they go.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from unflip._core.types import FloatArray
from unflip._noise.batch import Batch
from unflip._noise.class_conditional.known import KnownMatrix, unrecognised_shares
from unflip._noise.model import NoiseEstimate, posterior
from unflip._noise.settings import SETTINGS

SCALING_STEPS = 12
LEAST = np.float32(1e-20)


@dataclass(frozen=True)
class LittleNoise(KnownMatrix):
    """The odds of a wrong label are `scale · (1 + margin) / (1 − margin)`.

    The margin is the likeliest other class's probability less the label's. For two classes this is
    Bayes' rule under symmetric noise.
    """

    class_factors: FloatArray = field(kw_only=True)  # mistakes lean to the common labels
    scale: float = 1.0
    trust: float = 0.0  # the share of T's own posterior, which grows with the mistakes in a cell

    def weigh(self, batch: Batch, proba: FloatArray, likelihood: FloatArray) -> FloatArray:
        """Share each row's chance of a wrong label among the other classes, as the features do."""
        is_label, odds = batch.candidates.marks(batch.labels.given), self.odds(batch, proba)
        others = (proba + LEAST) * (1 - is_label)
        found = (is_label + others / others.sum(axis=0) * odds) / (1 + odds)
        found = self.spare_small_classes(batch, np.where(batch.labels.is_given, found, proba))
        return found + np.float32(self.trust) * (super().weigh(batch, proba, likelihood) - found)

    def odds(self, batch: Batch, proba: FloatArray) -> FloatArray:
        """Return the odds that each row's label is wrong."""
        candidates, masses = (
            batch.candidates,
            proba * batch.candidates.by_candidate(self.class_factors),
        )
        is_label = candidates.marks(batch.labels.given)
        own, others = (masses * is_label).sum(axis=0), masses * (1 - is_label)
        best = candidates.scores(others).max(axis=0)
        rest = np.maximum(others.sum(axis=0) - best, 0)
        odds: FloatArray = np.float32(self.scale) * (2 * best + rest) / (2 * own + rest + LEAST)
        return odds


def by_margin_if_little(estimate: NoiseEstimate, batch: Batch) -> NoiseEstimate:
    """Judge rows by their margin, where the noise explains few of the disagreements."""
    model, _, proba, likelihood, _ = estimate
    weights = batch.weights * batch.labels.is_given
    n_wrong = weights @ posterior(batch, proba, likelihood, model).guessed_error()
    n_disagreeing = weights @ (batch.candidates.best_class(proba) != batch.labels.given)
    if n_wrong >= min(SETTINGS.little_rate * weights.sum(), SETTINGS.little_share * n_disagreeing):
        return estimate
    factors = np.exp(-SETTINGS.balance * estimate.calibration.log_shares)
    little = LittleNoise(
        batch.candidates.extend(model.matrix),
        unrecognised=unrecognised_shares(batch),
        class_factors=factors,
    )
    odds, scale = little.odds(batch, proba).astype(float), 1.0
    for _ in range(SCALING_STEPS):  # until as many rows are expected to be wrong; at least one
        scale *= max(n_wrong, 1) / (weights @ (scale * odds / (1 + scale * odds)))
    n_cells = batch.labels.n_classes * (batch.labels.n_classes - 1)
    trust = n_wrong**2 / (n_wrong**2 + (SETTINGS.cell_mistakes * n_cells) ** 2)
    return estimate._replace(model=replace(little, scale=scale, trust=float(trust)))
