"""How true classes become labels, and Bayes' rule, which runs that backwards."""

from typing import NamedTuple, Protocol

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray
from unflip._linear.losses import LEAST_LIKELIHOOD
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.posterior import Posterior


class NoiseModel(Protocol):
    """P(a row's noisy labels | its true class). No other code looks a label up in T."""

    @property
    def matrix(self) -> FloatArray:
        """T of the rows' given label, (n_classes, n_classes)."""

    @property
    def ignores_scores(self) -> bool:
        """Whether rows are judged by their labels alone, as the scores told nothing of them."""
        return False

    def likelihood(self, labels: Labels, candidates: Candidates) -> FloatArray:
        """Return a new (n_candidates, n_rows) array, each row's up to a factor; 1 for no label."""

    def weigh(self, batch: Batch, proba: FloatArray, likelihood: FloatArray) -> FloatArray:
        """Return P(true class | features, noisy labels). A subclass gets Bayes' rule."""
        return bayes(proba, likelihood)

    def fit(self, batch: Batch) -> "NoiseEstimate":
        """Fit the noise, and a calibration of the batch's scores, by an optimiser of its own."""


class NoiseEstimate(NamedTuple):
    """A fitted noise model and calibration, and what they say of the rows that they saw."""

    model: NoiseModel
    calibration: Calibration
    proba: FloatArray  # of the true class, (n_candidates, n_rows)
    likelihood: FloatArray  # likewise, each row's without its own count
    has_signal: bool  # whether anything tells one row's true class from another's


def with_verified(likelihood: FloatArray, labels: Labels, candidates: Candidates) -> FloatArray:
    """Put an indicator of the verified class in place of the likelihood, where there is one."""
    if not labels.is_verified.any():
        return likelihood
    return np.where(labels.is_verified, candidates.marks(labels.verified), likelihood)


def label_likelihood(model: NoiseModel, labels: Labels) -> FloatArray:
    """Return P(all that is known of a row | true class), (n_rows, n_classes), for a loss."""
    candidates = Candidates.of_all(labels.n_classes)
    return with_verified(model.likelihood(labels, candidates), labels, candidates).T


def bayes(proba: FloatArray, likelihood: FloatArray) -> FloatArray:
    """P(true class | features, labels). Both inputs are (n_candidates, n_rows)."""
    joint = proba * (likelihood + LEAST_LIKELIHOOD)
    joint /= joint.sum(axis=0)
    return joint


def posterior(
    batch: Batch, proba: FloatArray, likelihood: FloatArray, model: NoiseModel
) -> Posterior:
    """Join what the features say of a batch's rows with what their labels say."""
    from_labels = model.weigh(batch, proba, likelihood)
    return Posterior(batch.labels, batch.candidates, proba, from_labels)


def error_probability(proba: FloatArray, model: NoiseModel, labels: Labels) -> FloatArray:
    """Return the chance that each given label is wrong, from (n_rows, n_classes) probabilities."""
    candidates = Candidates.of_all(labels.n_classes)
    from_labels = bayes(proba.T, model.likelihood(labels, candidates))
    return Posterior(labels, candidates, proba.T, from_labels).error_probability
