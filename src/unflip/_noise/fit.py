"""The likelihood estimator: from held-out scores and labels to T and every row's true class."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from unflip._core.matrix import normalize_rows
from unflip._core.source import Source
from unflip._core.threads import one_blas_thread
from unflip._core.types import FloatArray, IntArray
from unflip._noise.batch import Batch
from unflip._noise.combiner import Combiner
from unflip._noise.model import NoiseModel, posterior
from unflip._noise.posterior import Posterior
from unflip._noise.scores import Scores
from unflip._noise.self_training import SelfTrainingBlend
from unflip._noise.stacking import VerifiedStacking
from unflip._noise.verified import inclusion_chances, missed_counts

Result = TypeVar("Result")

LEAST_NOISE = 0.005  # a smaller share of wrong labels is not worth correcting
OVERRULING_WEIGHT = 0.8
# The stacking is shrunk, and the verified rows' own count is noisy: T lies between the two.
RECOUNT_SHARE = 0.4


@dataclass(frozen=True)
class NoiseFit:
    """A noise model, the scores that it judges, and the sample of them that it was fitted to."""

    scores: Scores
    combiner: Combiner
    model: NoiseModel
    batch: Batch
    sample: Posterior
    likelihood: FloatArray  # of the sample's given labels under T, (n_slots, n_rows)
    has_signal: bool
    chances: FloatArray | None = None  # each row's of being verified, if that was at random
    baseline: IntArray | None = None  # the sample's uncorrected classes, if no source holds them

    @property
    def noise_rate(self) -> float:
        """The share of wrong labels in the sample."""
        return float(np.average(self.sample.error_probability, weights=self.batch.weights))

    @property
    def is_overruled(self) -> bool:
        """Whether verified rows have shown mistakes that T does not describe."""
        stacking = self.combiner.stacking
        return stacking is not None and stacking.of_labels.weight > OVERRULING_WEIGHT

    def with_verified(self, sources: Sequence[Source] = ()) -> Self:
        """Let the verified rows revise the model. `sources` learned from those rows alone."""
        if not self.batch.labels.is_verified.any():
            return self
        fit = self._extended(sources)
        chances = inclusion_chances(fit.scores.labels, fit.sample, fit.batch.weights)
        with one_blas_thread():
            shares = fit.combiner.calibration.log_shares
            stacking = VerifiedStacking.fit(fit.batch, fit.sample, shares, chances is not None)
        combiner, sample = (
            replace(fit.combiner, stacking=stacking),
            stacking.posterior(fit.sample, fit.batch),
        )
        return replace(fit, combiner=combiner, sample=sample, chances=chances)

    def with_self_training(self, source: Source) -> Self:
        """Blend in the held-out scores of a learner that was trained on the posteriors."""
        fit = self._extended([source])
        batch = replace(fit.batch, scores={source.name: fit.batch.scores[source.name]})
        with one_blas_thread():
            if fit.is_overruled:
                blend = SelfTrainingBlend.trust(batch, fit.sample)
            else:
                blend = SelfTrainingBlend.fit(batch, fit.likelihood)
        combiner = replace(fit.combiner, blend=blend)
        if combiner.stacking is None:
            proba = blend.proba(batch.candidates, fit.sample.proba, batch.scores)
            return replace(
                fit, combiner=combiner, sample=posterior(batch, proba, fit.likelihood, fit.model)
            )
        return replace(fit, combiner=combiner, sample=blend.posterior(fit.sample, batch))

    def against(self, uncorrected: IntArray) -> Self:
        """Record every row's held-out class without any correction, to measure the gain by."""
        return replace(self, baseline=uncorrected[self.batch.rows])

    def map(self, function: Callable[[Posterior], Result]) -> Iterable[Result]:
        """Apply `function` to the judgements of consecutive chunks of all rows."""
        if self._is_whole:
            return [function(self.sample)]
        return self.scores.map(self._judging(function))

    def total(self, function: Callable[[Posterior], Result]) -> Result:
        """Add up what `function` makes of the judgements of all rows."""
        if self._is_whole:
            return function(self.sample)
        return self.scores.total(self._judging(function))

    def per_row(self, function: Callable[[Posterior], Any]) -> Any:
        """Join the arrays that `function` makes of the judgements; lazily, for Dask's scores."""
        if self._is_whole:
            return self.scores.per_judged_row(function, self.sample)
        return self.scores.per_row(self._judging(function), function(self.sample[:1]))

    def label_posterior(self) -> FloatArray:
        """Return every row's distribution over true classes, (n_rows, n_classes)."""
        shares: FloatArray = self.per_row(Posterior.full_posterior)
        return shares

    def transition_matrix(self, counts: FloatArray | None = None) -> FloatArray:
        """Return T as the posterior-weighted frequencies of the labels, or of their `counts`."""
        counts = self.total(Posterior.counts) if counts is None else counts
        labels, stacking = self.scores.labels, self.combiner.stacking
        if self.chances is not None and stacking is not None:
            n_unverified = int(np.count_nonzero(~labels.is_verified))
            missed = missed_counts(self.sample, self.chances[self.batch.rows], n_unverified)
            counts = np.maximum(counts + RECOUNT_SHARE * stacking.of_labels.weight * missed, 0)
        return normalize_rows(counts)

    @property
    def _is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.batch.rows) == len(self.scores.labels)

    def _judging(self, function: Callable[[Posterior], Result]) -> Callable[[Batch], Result]:
        combiner, model = self.combiner, self.model  # all that a worker needs to be sent
        return lambda batch: function(combiner.posterior(batch, model))

    def _extended(self, sources: Sequence[Source]) -> Self:
        if not sources:
            return self
        scores, batch = Scores((*self.scores.sources, *sources), self.scores.labels), self.batch
        more = {own.name: batch.candidates.select(own.proba.values[batch.rows]) for own in sources}
        batch = replace(batch, scores={**batch.scores, **more}, trained_on=scores.trained_on)
        return replace(self, scores=scores, batch=batch)


def fit_noise(scores: Scores, model: NoiseModel, weights: FloatArray | None = None) -> NoiseFit:
    """Fit a noise model, and a calibration of the scores, to a bounded sample of the rows."""
    batch = scores.sample(weights)
    with one_blas_thread():
        model, calibration, proba, likelihood, has_signal = model.fit(batch)
    sample = posterior(batch, proba, likelihood, model)
    return NoiseFit(scores, Combiner(calibration), model, batch, sample, likelihood, has_signal)
