"""What verified rows teach about the other rows' labels.

Rules and language models repeat their mistakes on similar rows, so a learner learns them and the
noise model sees nothing. A small softmax, fitted to the verified rows, weighs the noise model
against the label itself and against Gaussian processes of those rows. It replaces the noise model
only as far as it predicts held-out answers better.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from unflip._core.labels import Labels
from unflip._core.similarity import Similarity
from unflip._core.types import FloatArray, IntArray
from unflip._noise.calibration import ConditionalLogit, stack_features
from unflip._noise.candidates import Candidates
from unflip._noise.objective import Objective, maximize
from unflip._noise.posterior import Posterior
from unflip._noise.residuals import Residuals
from unflip._noise.verified_settings import VERIFIED


@dataclass(frozen=True)
class VerifiedStacking:
    """A revision of labelled rows' posteriors. No verified row meets a part fitted to itself."""

    mixture: FloatArray  # of the posterior, the features' opinion and the label: the process's mean
    residuals: Residuals
    log_shares: FloatArray  # of the given labels
    softmax: ConditionalLogit
    without_fold: tuple[ConditionalLogit, ...]  # row r is in fold r % n_folds
    weight: float  # beside the noise model

    @classmethod
    def fit(cls, seen: Posterior, rows: IntArray, labels: Labels, similarity: Similarity) -> Self:
        """Learn from the noise model's posterior `seen` of verified `rows`, among all `labels`."""
        candidates, n_folds = seen.candidates, VERIFIED.n_folds
        truth = candidates.marks(seen.labels.verified)
        mixture = _fit_mixture(seen, truth)
        some = np.sort(np.random.default_rng(0).permutation(len(rows))[: VERIFIED.most_anchors])
        misses = _in_full(candidates[some], (truth - _mix(seen, mixture))[:, some])
        residuals = Residuals.fit(similarity, labels, rows[some], misses)
        counts = np.bincount(labels.given[labels.is_given], minlength=labels.n_classes)
        log_shares = np.log((counts + 1) / (counts.mean() + 1), dtype=np.float32)
        features = _features(seen, rows, mixture, residuals, log_shares)

        prior = ConditionalLogit(np.eye(len(features))[0], np.zeros(candidates.n_classes))
        caution = 1 + VERIFIED.even_odds_rows / len(rows)  # a handful of rows should move little
        slopes = np.full(len(features), VERIFIED.slope_precision * caution)

        def fit(is_used: FloatArray, start: ConditionalLogit) -> ConditionalLogit:
            weights, bias = is_used.astype(np.float32), VERIFIED.bias_precision * caution
            objective = Objective(candidates, features, weights, prior, slopes, bias)
            return maximize(objective, truth, start)[0]

        softmax = fit(np.ones(len(rows)), prior)
        without_fold = tuple(fit(rows % n_folds != fold, softmax) for fold in range(n_folds))
        stacking = cls(mixture, residuals, log_shares, softmax, without_fold, 1.0)
        after = stacking._proba(seen, rows, features)
        return replace(stacking, weight=_weight(after, seen.from_labels, truth))

    def revise(self, before: Posterior, rows: IntArray) -> Posterior:
        """Revise the noise model's posterior of these rows."""
        features = _features(before, rows, self.mixture, self.residuals, self.log_shares)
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


def _opinions(rows: Posterior) -> FloatArray:
    """Return the posterior, the features' opinion and the label, (3, n_candidates, n_rows)."""
    return np.array([rows.from_labels, rows.proba, rows.candidates.marks(rows.labels.given)])


def _fit_mixture(seen: Posterior, truth: FloatArray) -> FloatArray:
    """Weigh the opinions by least squares, shrunk to the posterior alone."""
    opinions, prior = _opinions(seen).reshape(3, -1) - _even(seen, flat=True), np.eye(3)[0]
    misses = (truth - seen.from_labels).ravel()
    step = np.linalg.solve(opinions @ opinions.T + np.eye(3), opinions @ misses)
    return np.asarray(prior + step, np.float32)


def _mix(rows: Posterior, mixture: FloatArray) -> FloatArray:
    return np.asarray(np.tensordot(mixture, _opinions(rows), 1) + (1 - mixture.sum()) * _even(rows))


def _even(rows: Posterior, flat: bool = False) -> FloatArray:
    """Return the distribution that favours no class."""
    even = rows.candidates.masses(np.full_like(rows.proba, 1 / rows.candidates.n_classes))
    return even.ravel() if flat else even


def _in_full(candidates: Candidates, residuals: FloatArray) -> FloatArray:
    """Spread (n_candidates, n_rows) residuals over all classes, as (n_rows, n_classes)."""
    residuals[-1] += 1  # so that they sum to 1, as `expand` wants
    last = np.zeros_like(residuals)
    last[-1] = 1
    return (candidates.expand(residuals) - candidates.expand(last)).astype(np.float32)


def _features(
    before: Posterior,
    rows: IntArray,
    mixture: FloatArray,
    residuals: Residuals,
    log_shares: FloatArray,
) -> FloatArray:
    candidates, given = before.candidates, before.labels.given

    def log(scores: FloatArray, smoothing: float) -> FloatArray:
        return np.log(np.maximum(scores, 0) + np.float32(smoothing / max(candidates.n_classes, 5)))

    def listed(top: FloatArray) -> FloatArray:
        return np.pad(top, [(0, len(before.proba) - len(top)), (0, 0)])  # 0 in a shortlist's tail

    residual = listed(residuals.at(rows, given, candidates.top))
    linear = [candidates.marks(given), residual]
    if residuals.classes is not None:
        linear.append(listed(residuals.classes[rows, candidates.top]))
    logs = [
        log(candidates.scores(before.from_labels), VERIFIED.smoothing),
        log(candidates.scores(before.proba), VERIFIED.smoothing),
        log(candidates.scores(_mix(before, mixture)) + residual, VERIFIED.process_smoothing),
    ]
    # Rules give their default label, the commonest, to the rows that they know nothing of.
    shares = (
        linear[0] * log_shares[given],
        np.broadcast_to(candidates.by_candidate(log_shares), residual.shape),
    )
    return stack_features(
        [*logs, *(part / 2 for part in shares), *(VERIFIED.linear_scale * part for part in linear)]
    )


def _weight(after: FloatArray, before: FloatArray, truth: FloatArray) -> float:
    """Weigh two models by Bayes' rule at half strength, since neither is exactly right."""
    new, old = (np.log((proba * truth).sum(axis=0) + VERIFIED.slip) for proba in (after, before))
    prior_odds = min(truth.shape[1] / VERIFIED.even_odds_rows, VERIFIED.most_prior_odds)
    return float(expit(np.log(prior_odds) + (new - old).sum() / 2))
