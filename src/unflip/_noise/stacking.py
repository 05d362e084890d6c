"""What verified rows teach about the other rows' labels.

Rules and language models repeat their mistakes on similar rows, so a learner learns them and the
noise model sees nothing. A small softmax, fitted to the verified rows, weighs the noise model
against the label itself and against what similar rows have turned out to be. It replaces the noise
model only as far as it predicts held-out answers better.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from unflip._core.labels import Labels
from unflip._core.similarity import Similarity
from unflip._core.types import FloatArray, IntArray
from unflip._noise.calibration import ConditionalLogit
from unflip._noise.objective import Objective, maximize
from unflip._noise.posterior import Posterior
from unflip._noise.stacking_inputs import Inputs
from unflip._noise.verified_settings import VERIFIED


@dataclass(frozen=True)
class VerifiedStacking:
    """A revision of labelled rows' posteriors. No verified row meets a part fitted to itself."""

    inputs: Inputs
    softmax: ConditionalLogit
    without_fold: tuple[ConditionalLogit, ...]  # row r is in fold r % n_folds
    weight: float  # beside the noise model

    @classmethod
    def fit(cls, sample: Posterior, rows: IntArray, labels: Labels, similarity: Similarity) -> Self:
        """Learn from the noise model's posterior of some `rows`, among all `labels`."""
        inputs = Inputs.fit(sample, rows, labels, similarity)
        verified = np.flatnonzero(sample.labels.is_verified)
        seen, rows = sample[verified], rows[verified]
        candidates, n_folds = seen.candidates, VERIFIED.n_folds
        truth, features = candidates.marks(seen.labels.verified), inputs.features(seen, rows)

        prior = ConditionalLogit(np.eye(len(features))[0], np.zeros(candidates.n_classes))
        caution = 1 + VERIFIED.even_odds_rows / len(rows)  # a handful of rows should move little
        slopes = np.full(len(features), VERIFIED.slope_precision * caution)

        def fit(is_used: FloatArray, start: ConditionalLogit) -> ConditionalLogit:
            weights, bias = is_used.astype(np.float32), VERIFIED.bias_precision * caution
            objective = Objective(candidates, features, weights, prior, slopes, bias)
            return maximize(objective, truth, start)[0]

        softmax = fit(np.ones(len(rows)), prior)
        without_fold = tuple(fit(rows % n_folds != fold, softmax) for fold in range(n_folds))
        stacking = cls(inputs, softmax, without_fold, 1.0)
        after = stacking._proba(seen, rows, features)
        return replace(stacking, weight=_weight(after, seen.from_labels, truth))

    def revise(self, before: Posterior, rows: IntArray) -> Posterior:
        """Revise the noise model's posterior of these rows."""
        features = self.inputs.features(before, rows)
        after = self._proba(before, rows, features)
        step = np.float32(self.weight) * before.labels.is_given * (after - before.from_labels)
        return replace(before, from_labels=before.from_labels + step)

    def _proba(self, before: Posterior, rows: IntArray, features: FloatArray) -> FloatArray:
        candidates, verified = before.candidates, np.flatnonzero(before.labels.is_verified)
        proba = self.softmax.proba(candidates, features)
        for fold, softmax in enumerate(self.without_fold):
            if len(at := verified[rows[verified] % len(self.without_fold) == fold]):
                proba[:, at] = softmax.proba(candidates[at], features[:, :, at])
        return proba


def _weight(after: FloatArray, before: FloatArray, truth: FloatArray) -> float:
    """Weigh two models by Bayes' rule at half strength, since neither is exactly right."""
    new, old = (np.log((proba * truth).sum(axis=0) + VERIFIED.slip) for proba in (after, before))
    prior_odds = min(truth.shape[1] / VERIFIED.even_odds_rows, VERIFIED.most_prior_odds)
    return float(expit(np.log(prior_odds) + (new - old).sum() / 2))
