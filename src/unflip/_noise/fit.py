"""The likelihood estimator: from held-out scores and labels to T and every row's true class."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.labels import Labels, pandas_index, read_labels
from unflip._core.matrix import normalize_rows
from unflip._core.probabilities import column_names, is_dask, read_probabilities
from unflip._core.threads import one_blas_thread
from unflip._core.types import FloatArray, IntArray
from unflip._noise import diagnostics
from unflip._noise.calibration import Calibration
from unflip._noise.class_conditional import (
    Fitted,
    fit_near_matrix,
    fit_to_matrix,
    fit_with_noise,
    keep_both,
)
from unflip._noise.combiner import Combination
from unflip._noise.confident import hidden_mistakes
from unflip._noise.evidence import Evidence, posterior
from unflip._noise.matrix_scaling import rescale_if_better
from unflip._noise.posterior import Posterior
from unflip._noise.scores import Batch, Scores
from unflip._noise.self_training import Student
from unflip._noise.stacking import Lessons
from unflip._noise.verified import inclusion_chances, missed_counts
from unflip._noise.vertices import Vertices

Result = TypeVar("Result")

LEAST_NOISE = 0.005  # a smaller share of wrong labels is not worth correcting
OVERRULING_WEIGHT = 0.8
# The lessons are shrunk, and the verified rows' own count is noisy: T lies between the two.
RECOUNT_SHARE = 0.4


@dataclass(frozen=True)
class NoiseFit:
    """A noise model, the scores that it judges, and the sample of them that it was fitted to."""

    scores: Scores
    combination: Combination
    matrix: FloatArray  # (n_kinds, n_classes)
    batch: Batch
    weights: FloatArray
    sample: Posterior
    likelihood: FloatArray  # of the sample's given labels under T, (n_slots, n_rows)
    has_signal: bool
    chances: FloatArray | None = None  # each row's of being verified, if that was at random
    baseline: IntArray | None = None  # the sample's uncorrected classes, if no source holds them

    @property
    def noise_rate(self) -> float:
        """The share of wrong labels in the sample."""
        return float(np.average(self.sample.error_probability, weights=self.weights))

    @property
    def is_overruled(self) -> bool:
        """Whether verified rows have shown mistakes that T does not describe."""
        lessons = self.combination.lessons
        return lessons is not None and lessons.of_labels.weight > OVERRULING_WEIGHT

    def with_lessons(self, witnesses: Sequence[FloatArray] = ()) -> Self:
        """Let the verified rows revise the model. `witnesses` learned from those rows alone."""
        if not self.batch.labels.is_verified.any():
            return self
        scores, batch = self._extended(witnesses)
        chances = inclusion_chances(scores.labels, self.sample, self.weights)
        with one_blas_thread():
            shares = self.combination.calibration.log_shares
            lessons = Lessons.fit(batch, self.weights, self.sample, shares, chances is not None)
        combination = replace(self.combination, lessons=lessons)
        sample = lessons.judge(self.sample, batch, batch.scores)
        revised = replace(self, scores=scores, batch=batch, combination=combination, sample=sample)
        return replace(revised, chances=chances)

    def with_student(self, source: FloatArray) -> Self:
        """Blend in the held-out scores of a learner that was trained on the posteriors."""
        scores, batch = self._extended([source])
        evidence = Evidence(batch.candidates, batch.labels, self.weights)
        with one_blas_thread():
            if self.is_overruled:
                student = Student.trust(batch.scores[-1], self.sample, evidence)
            else:
                student = Student.fit(batch.scores[-1], self.likelihood, evidence)
        combination = replace(self.combination, student=student)
        sample = student.judge(self.sample, batch.scores[-1])
        return replace(self, scores=scores, batch=batch, combination=combination, sample=sample)

    def hedged(self) -> Combination:
        """Return the combination to predict by.

        Where all the noise could be the model's own hidden mistakes, it corrects only halfway.
        """
        doubt = np.average(1 - self.sample.proba.max(axis=0), weights=self.weights)
        if self.is_overruled or not LEAST_NOISE < self.noise_rate < hidden_mistakes(doubt):
            return self.combination
        matrix = self.matrix[: self.scores.labels.n_classes]
        return replace(self.combination, hedge=(np.eye(len(matrix)) + matrix) / 2)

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
        labels, lessons = self.scores.labels, self.combination.lessons
        if self.chances is not None and lessons is not None:
            n_unverified = int(np.count_nonzero(~labels.is_verified))
            missed = missed_counts(self.sample, self.chances[self.batch.rows], n_unverified)
            counts = np.maximum(counts + RECOUNT_SHARE * lessons.of_labels.weight * missed, 0)
        return normalize_rows(counts)

    @property
    def _is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.weights) == len(self.scores.labels)

    def _judging(self, function: Callable[[Posterior], Result]) -> Callable[[Batch], Result]:
        combination, matrix = self.combination, self.matrix  # all that a worker needs to be sent
        return lambda batch: function(combination.judge(batch, matrix))

    def _extended(self, sources: Sequence[FloatArray]) -> tuple[Scores, Batch]:
        if not sources:
            return self.scores, self.batch
        candidates, rows = self.batch.candidates, self.batch.rows
        more = [candidates.select(source[rows]) for source in sources]
        return self.scores.extended(sources), replace(self.batch, scores=self.batch.scores + more)


def fit_noise(
    scores: Scores,
    *,
    weights: FloatArray | None = None,
    matrix: FloatArray | None = None,
    n_noisy: int = 1,
    check_order: bool = False,
) -> NoiseFit:
    """Calibrate the scores and fit T to them, unless `matrix` gives it.

    A given T also says where to look for the vertices of the first `n_noisy` learners, those
    that were trained on the given labels.
    """
    batch, evidence = _sample(scores, weights)
    n_classes = scores.labels.n_classes
    with one_blas_thread():
        has_signal = diagnostics.has_signal(batch, evidence.weights, check_order)
        if matrix is None and not has_signal:
            unchanged = Calibration.unchanged(len(batch.scores), n_classes)
            fitted = keep_both(unchanged, batch, np.eye(n_classes))
            return _conclude(scores, batch, evidence, fitted, has_signal)
        vertices = [
            Vertices.find(batch.candidates, own, evidence.weights, matrix if at < n_noisy else None)
            for at, own in enumerate(batch.scores)
        ]
        start = Calibration.even(vertices, evidence.label_counts)
        if matrix is None:
            fitted = fit_with_noise(start, batch, evidence)
            if len(batch.scores) == n_noisy == 1:
                fitted = rescale_if_better(fitted, batch, evidence)
        else:
            fitted = fit_to_matrix(start, batch, evidence, matrix)
    return _conclude(scores, batch, evidence, fitted, has_signal)


def fit_user_scores(
    y: ArrayLike,
    y_prob: Any,
    classes: ArrayLike | None,
    y_verified: ArrayLike | None,
    inclusion_probability: ArrayLike | None,
) -> NoiseFit:
    """Check a user's labels and held-out probabilities, and fit the noise model to them."""
    labels = read_labels(
        y, y_verified=y_verified, inclusion_probability=inclusion_probability, labels=classes
    )
    if labels.index is None:
        labels = replace(labels, index=pandas_index(y_prob))
    scores = Scores((read_probabilities(y_prob, labels.classes, len(labels)),), labels)
    if is_dask(y_prob):
        from unflip._noise.dask_scores import DaskScores

        scores = DaskScores(scores.sources, labels)
    check_order = classes is None and column_names(y_prob) is None
    return fit_noise(scores, check_order=check_order).with_lessons()


def fit_new_labels(
    proba: FloatArray, labels: Labels, matrix: FloatArray, has_signal: bool
) -> NoiseFit:
    """Judge a new batch by calibrated probabilities of the true class and an earlier T."""
    scores = Scores.of_learners([proba], labels)
    batch, evidence = _sample(scores, None)
    unchanged = Calibration.unchanged(1, labels.n_classes)
    if has_signal:
        fitted = fit_near_matrix(unchanged, batch, evidence, matrix)
    else:
        fitted = keep_both(unchanged, batch, matrix)
    return _conclude(scores, batch, evidence, fitted, has_signal).with_lessons()


def estimate_transition_matrix(labels: Labels, proba: FloatArray) -> FloatArray:
    """Estimate T from one learner's out-of-fold probabilities."""
    return fit_noise(Scores.of_learners([proba], labels)).with_lessons().transition_matrix()


def error_probability(proba: FloatArray, matrix: FloatArray, labels: Labels) -> FloatArray:
    """Return the chance that each given label is wrong, from true-class probabilities and T."""
    shares = posterior(proba.T, labels.likelihood(matrix).T)
    shares[labels.given, np.arange(len(labels))] = 0
    return np.where(labels.is_given, np.minimum(shares.sum(axis=0), 1), 0)


def _sample(scores: Scores, weights: FloatArray | None) -> tuple[Batch, Evidence]:
    rows, sample_weights = scores.sample()
    batch = scores.read(rows)
    if weights is not None:
        sample_weights = sample_weights * weights[batch.rows]
        sample_weights *= np.count_nonzero(sample_weights) / sample_weights.sum()
    return batch, Evidence(batch.candidates, batch.labels, sample_weights)


def _conclude(
    scores: Scores, batch: Batch, evidence: Evidence, fitted: Fitted, has_signal: bool
) -> NoiseFit:
    likelihood = batch.candidates.sharpen(fitted.likelihood, batch.labels.given, fitted.matrix)
    guess = posterior(fitted.proba, likelihood)
    sample = Posterior(batch.labels, batch.candidates, fitted.proba, guess)
    combination = Combination(fitted.calibration)
    return NoiseFit(
        scores,
        combination,
        fitted.matrix,
        batch,
        evidence.weights,
        sample,
        fitted.likelihood,
        has_signal,
    )
