"""The likelihood estimator: from held-out scores and labels to T and every row's true class."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from unflip._core.labels import Labels
from unflip._core.matrix import normalize_rows
from unflip._core.similarity import Similarity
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
from unflip._noise.verified import find_design, missed_counts
from unflip._noise.verified_settings import VERIFIED
from unflip._survey.design import Design

Result = TypeVar("Result")

LEAST_NOISE = 0.005  # a smaller share of wrong labels is not worth correcting


class Predictions(NamedTuple):
    """Every row's held-out class, without the correction and with it."""

    plain: IntArray
    corrected: IntArray
    # Rows whose answer has reached their neighbours' posteriors, and so flatters their prediction.
    learned: IntArray = np.zeros(0, np.intp)


@dataclass(frozen=True)
class NoiseFit:
    """A noise model, the scores that it judges, and the sample of them that it was fitted to."""

    scores: Scores
    combiner: Combiner
    model: NoiseModel
    batch: Batch
    sample: Posterior  # the batch's, with all that is known
    likelihood: FloatArray  # of the sample's given labels under T, (n_candidates, n_rows)
    has_signal: bool
    row_weights: FloatArray | None  # the user's
    similarity: Similarity = field(default_factory=Similarity)
    design: Design = field(default_factory=lambda: Design(None, "too few"))
    stacking: VerifiedStacking | None = None
    unrevised: Posterior | None = None  # the sample before the stacking, if there is one
    predictions: Predictions | None = None  # where a learner was trained

    @property
    def noise_rate(self) -> float:
        """The share of wrong labels in the sample."""
        return float(np.average(self.sample.error_probability, weights=self.batch.weights))

    def with_verified(self, similarity: Similarity | None = None) -> Self:
        """Let the verified rows revise the posteriors. This step comes last, and can be redone."""
        labels, batch, before = self.scores.labels, self.batch, self.unrevised or self.sample
        design = find_design(labels, before, batch.weights)
        similarity = similarity or self.similarity
        fit = replace(
            self, similarity=similarity, design=design, sample=before, stacking=None, unrevised=None
        )
        rows = np.flatnonzero(batch.labels.is_given & (batch.weights > 0))
        if min(design.n_drawn, batch.labels.is_verified[rows].sum()) < VERIFIED.least_drawn:
            return fit
        with one_blas_thread():
            stacking = VerifiedStacking.fit(before[rows], batch.rows[rows], labels, similarity)
            sample = stacking.revise(before, batch.rows)
        return replace(fit, sample=sample, stacking=stacking, unrevised=before)

    def with_answers(self, labels: Labels) -> Self:
        """Put other verified labels in place of this fit's, and keep its noise model."""
        scores, before = replace(self.scores, labels=labels), self.unrevised or self.sample
        if self._is_whole and self.batch.candidates.is_complete:
            batch, sample = replace(self.batch, labels=labels), replace(before, labels=labels)
            fit = replace(self, scores=scores, batch=batch, sample=sample, unrevised=None)
        else:  # the sample must hold every verified row, and its candidates the verified class
            batch = scores.sample(self.row_weights)
            fit = replace(
                self,
                scores=scores,
                batch=batch,
                sample=self.combiner.posterior(batch, self.model),
                likelihood=self.model.likelihood(batch.labels, batch.candidates),
                unrevised=None,
            )
        return fit.with_verified()

    def with_self_training(self, source: Source) -> Self:
        """Blend in the held-out scores of a learner that was trained on the posteriors."""
        scores = Scores((*self.scores.sources, source), self.scores.labels)
        own = {source.name: self.batch.candidates.select(source.proba.values[self.batch.rows])}
        batch = replace(
            self.batch, scores={**self.batch.scores, **own}, trained_on=scores.trained_on
        )
        with one_blas_thread():
            blend = SelfTrainingBlend.fit(replace(batch, scores=own), self.likelihood)
        proba = blend.proba(batch.candidates, self.sample.proba, own)
        sample = posterior(batch, proba, self.likelihood, self.model)
        combiner = replace(self.combiner, blend=blend)
        return replace(self, scores=scores, batch=batch, combiner=combiner, sample=sample)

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

    def posterior_of(self, rows: IntArray) -> Posterior:
        """Judge some rows, in ascending order."""
        if self._is_whole:
            return self.sample[rows]
        return self._judging(lambda found: found)(self.scores.read(rows))

    def label_posterior(self) -> FloatArray:
        """Return every row's distribution over true classes, (n_rows, n_classes)."""
        shares: FloatArray = self.per_row(Posterior.full_posterior)
        return shares

    def transition_matrix(self, counts: FloatArray | None = None) -> FloatArray:
        """Return T as the posterior-weighted frequencies of the labels, or of their `counts`."""
        counts = self.total(Posterior.counts) if counts is None else counts
        labels, stacking, chance = self.scores.labels, self.stacking, self.design.chance
        if chance is not None and stacking is not None:
            n_unverified = int(np.count_nonzero(~labels.is_verified))
            missed = missed_counts(self.sample, chance[self.batch.rows], n_unverified)
            n_wanted = max(len(labels) - n_unverified, VERIFIED.recount_rows * labels.n_classes)
            share = VERIFIED.recount_share * stacking.weight * self.design.n_drawn / n_wanted
            counts = np.maximum(counts + share * missed, 0)
        return normalize_rows(counts)

    @property
    def _is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.batch.rows) == len(self.scores.labels)

    def _judging(self, function: Callable[[Posterior], Result]) -> Callable[[Batch], Result]:
        # These are all that a worker needs.
        combiner, model, stacking = self.combiner, self.model, self.stacking

        def judge(batch: Batch) -> Result:
            found = combiner.posterior(batch, model)
            return function(found if stacking is None else stacking.revise(found, batch.rows))

        return judge


def fit_noise(scores: Scores, model: NoiseModel, weights: FloatArray | None = None) -> NoiseFit:
    """Fit a noise model, and a calibration of the scores, to a bounded sample of the rows."""
    batch = scores.sample(weights)
    with one_blas_thread():
        model, calibration, proba, likelihood, has_signal = model.fit(batch)
    sample = posterior(batch, proba, likelihood, model)
    combiner = Combiner(calibration)
    return NoiseFit(scores, combiner, model, batch, sample, likelihood, has_signal, weights)
