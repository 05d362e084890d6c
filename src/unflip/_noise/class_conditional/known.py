"""A transition matrix that is given, or that earlier labels have shown."""

from dataclasses import dataclass, field

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray
from unflip._noise import diagnostics
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.model import NoiseEstimate, NoiseModel, bayes, with_verified
from unflip._noise.objective import calibrate
from unflip._noise.settings import SETTINGS


@dataclass(frozen=True)
class KnownMatrix(NoiseModel):
    """A T that is taken as it is."""

    table: FloatArray  # T and, once fitted, any row for the classes that are no candidates
    # For each class, the share of its own rows that a learner would fail to recognise.
    unrecognised: FloatArray | None = field(default=None, kw_only=True)

    @property
    def matrix(self) -> FloatArray:
        """T."""
        return self.table[: self.table.shape[1]]

    def likelihood(self, labels: Labels, candidates: Candidates) -> FloatArray:
        """Return `T[candidate, given label]`."""
        likelihood = self.table.take(candidates.cells(labels.given)).astype(np.float32, copy=False)
        likelihood[:, ~labels.is_given] = 1
        return likelihood

    def weigh(self, batch: Batch, proba: FloatArray, likelihood: FloatArray) -> FloatArray:
        """Apply Bayes' rule, letting a label's own score count where it lies in a row's tail."""
        likelihood = batch.candidates.sharpen(likelihood, batch.labels.given, self.matrix)
        return self.spare_small_classes(batch, bayes(proba, likelihood))

    def spare_small_classes(self, batch: Batch, found: FloatArray) -> FloatArray:
        """Leave a row its label, as far as the learner would fail to recognise that class."""
        if self.unrecognised is None:
            return found
        given = batch.labels.given
        share = self.unrecognised.take(given) * batch.labels.is_given
        return found + share * (batch.candidates.marks(given) - found)

    def fit(self, batch: Batch) -> NoiseEstimate:
        """Fit the calibration alone."""
        labels, candidates = batch.labels, batch.candidates
        model = KnownMatrix(candidates.extend(self.matrix), unrecognised=unrecognised_shares(batch))
        likelihood = model.likelihood(labels, candidates)
        start = Calibration.start(batch, self.matrix)
        calibration, proba = calibrate(start, batch, with_verified(likelihood, labels, candidates))
        return NoiseEstimate(model, calibration, proba, likelihood, diagnostics.has_signal(batch))

    def without_signal(self, batch: Batch) -> NoiseEstimate:
        """Fit nothing, where the scores carry too little signal to fit anything to."""
        model, calibration = KnownMatrix(batch.candidates.extend(self.matrix)), _unchanged(batch)
        proba = calibration.proba(batch.candidates, batch.scores)
        likelihood = model.likelihood(batch.labels, batch.candidates)
        return NoiseEstimate(model, calibration, proba, likelihood, has_signal=False)


@dataclass(frozen=True)
class EarlierMatrix(KnownMatrix):
    """The T of earlier labels, which counts for a few rows a class among a new batch's."""

    has_signal: bool  # as the earlier labels showed: a batch may be too small to

    def fit(self, batch: Batch) -> NoiseEstimate:
        """Fit T alone, to calibrated probabilities of the true class."""
        if not self.has_signal:
            return self.without_signal(batch)
        candidates, given, calibration = batch.candidates, batch.labels.given, _unchanged(batch)
        proba, cells = calibration.proba(candidates, batch.scores), candidates.cells(given)
        prior = (
            SETTINGS.earlier_rows * self.matrix + SETTINGS.earlier_guess_rows / candidates.n_classes
        )
        counts, own = prior, np.zeros_like(proba)
        for _ in range(SETTINGS.new_batch_steps):
            sizes, own = counts.sum(axis=1), candidates.scores(own)
            hits = np.maximum(candidates.extend(counts).take(cells) - own, 0)
            likelihood = hits / (np.append(sizes, sizes.mean())[candidates.classes] - own)
            own = bayes(proba, likelihood) * batch.weights
            counts = prior + candidates.count(own, given)
        model = KnownMatrix(candidates.extend(counts / counts.sum(axis=1, keepdims=True)))
        return NoiseEstimate(model, calibration, proba, likelihood, has_signal=True)


def unrecognised_shares(batch: Batch) -> FloatArray | None:
    """Allow for what a learner cannot know of a class with a handful of rows."""
    n_rows = np.bincount(batch.labels.best_known, minlength=batch.labels.n_classes)
    shares = 1 / (1 + (n_rows / SETTINGS.recognition_rows) ** 2)
    return shares.astype(np.float32) if shares.max() > 1e-3 else None  # not worth a pass


def _unchanged(batch: Batch) -> Calibration:
    return Calibration.unchanged(batch.scores, batch.labels.n_classes)
