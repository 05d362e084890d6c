"""The evidence on a row's class that the stacking weighs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.labels import Labels
from unflip._core.similarity import Similarity
from unflip._core.types import FloatArray, IntArray
from unflip._noise.calibration import stack_features
from unflip._noise.candidates import Candidates
from unflip._noise.posterior import Posterior
from unflip._noise.propagation import propagate
from unflip._noise.residuals import Residuals
from unflip._noise.verified_settings import VERIFIED


@dataclass(frozen=True)
class Inputs:
    """What the answers on other rows say of each row."""

    mixture: FloatArray  # of the posterior, the features' opinion and the label: the process's mean
    residuals: Residuals
    propagated: FloatArray | None  # (n_rows, n_classes), where the features are known
    log_shares: FloatArray  # of the given labels

    @classmethod
    def fit(cls, sample: Posterior, rows: IntArray, labels: Labels, similarity: Similarity) -> Self:
        """Learn from the noise model's posterior of some `rows`, among all `labels`."""
        rng, is_verified = np.random.default_rng(0), sample.labels.is_verified
        verified, others = (np.flatnonzero(is_verified == kind) for kind in (True, False))
        mixture = _fit_mixture(sample[verified])
        anchors = np.sort(rng.permutation(verified)[: VERIFIED.most_anchors])
        seen = sample[anchors]
        misses = seen.candidates.marks(seen.labels.verified) - _mix(seen, mixture)
        residuals = Residuals.fit(
            similarity, labels, rows[anchors], _in_full(seen.candidates, misses)
        )
        propagated = None
        if similarity.kernels:
            n_guesses = max(VERIFIED.pool_rows - len(anchors), 0)
            pool = np.union1d(anchors, rng.permutation(others)[:n_guesses])
            pooled = sample[pool]
            means = pooled.candidates.expand(_mix(pooled, mixture)).astype(np.float32)
            propagated = propagate(similarity, labels, residuals, rows[pool], means)
        counts = np.bincount(labels.given[labels.is_given], minlength=labels.n_classes)
        log_shares = np.log((counts + 1) / (counts.mean() + 1), dtype=np.float32)
        return cls(mixture, residuals, propagated, log_shares)

    def features(self, before: Posterior, rows: IntArray) -> FloatArray:
        """Return (n_features, n_candidates, n_rows), the log of the posterior `before` first."""
        candidates, given = before.candidates, before.labels.given

        def log(scores: FloatArray, smoothing: float) -> FloatArray:
            floor = np.float32(smoothing / max(candidates.n_classes, 5))
            return np.log(np.maximum(scores, 0) + floor)

        def listed(top: FloatArray) -> FloatArray:
            """Add a 0 for a shortlist's tail."""
            return np.pad(top, [(0, len(before.proba) - len(top)), (0, 0)])

        residual = listed(self.residuals.at(rows, given, candidates.top))
        linear = [candidates.marks(given), residual]
        if self.propagated is not None:
            linear.append(listed(self.propagated[rows, candidates.top]))
        estimate = candidates.scores(_mix(before, self.mixture)) + residual
        logs = [
            log(candidates.scores(before.from_labels), VERIFIED.smoothing),
            log(candidates.scores(before.proba), VERIFIED.smoothing),
            log(estimate, VERIFIED.process_smoothing),
        ]
        # Rules give their default label, the commonest, to the rows that they know nothing of.
        shares = (
            linear[0] * self.log_shares[given],
            np.broadcast_to(candidates.by_candidate(self.log_shares), residual.shape),
        )
        scaled = (VERIFIED.linear_scale * part for part in linear)
        return stack_features([*logs, *(part / 2 for part in shares), *scaled])


def _opinions(rows: Posterior) -> FloatArray:
    """Return the posterior, the features' opinion and the label, (3, n_candidates, n_rows)."""
    return np.array([rows.from_labels, rows.proba, rows.candidates.marks(rows.labels.given)])


def _fit_mixture(seen: Posterior) -> FloatArray:
    """Weigh the opinions by least squares, shrunk to the posterior alone."""
    opinions, prior = _opinions(seen).reshape(3, -1) - _even(seen, flat=True), np.eye(3)[0]
    misses = (seen.candidates.marks(seen.labels.verified) - seen.from_labels).ravel()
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
