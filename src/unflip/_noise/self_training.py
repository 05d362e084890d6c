"""A second round: a learner trained on the posteriors, blended with its teachers.

A row's label shapes its neighbours' posteriors, and through them its own held-out score. Fitted
freely beside its teachers, a student would use that echo and hide the noise. So the noise stays
as the first round found it, and the student gets a fixed share.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unflip._core.types import FloatArray
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.model import with_verified
from unflip._noise.objective import calibrate
from unflip._noise.posterior import Posterior

SHARE = 0.65
TAUGHT_SHARE = 0.7  # where verified rows have overruled the teachers
RAKING_STEPS = 8
RAKE_ROWS = 0.5
LEAST = np.float32(1e-20)


@dataclass(frozen=True)
class SelfTrainingBlend:
    """The calibration of the second round's scores."""

    calibration: Calibration
    share: float
    balance: FloatArray | None = None  # (n_kinds, n_classes): a factor for each class and label

    @classmethod
    def fit(cls, batch: Batch, likelihood: FloatArray) -> Self:
        """Calibrate the batch's one source to the labels, by the first round's likelihood."""
        likelihood = with_verified(likelihood, batch.labels, batch.candidates)
        return cls(calibrate(Calibration.start(batch), batch, likelihood)[0], SHARE)

    @classmethod
    def trust(cls, batch: Batch, before: Posterior) -> Self:
        """Take the scores at their word, where verified rows have shown the labels to mislead.

        The student may then move doubt from row to row, but not change how often each class
        gets each label: the verified rows have settled that.
        """
        candidates, cells = before.candidates, batch.candidates.cells(batch.labels.given)

        def counts(judgement: Posterior) -> FloatArray:
            return candidates.tabulate(judgement.from_labels * batch.weights, cells)

        wanted = counts(before)
        balance = np.ones_like(wanted, np.float32)
        student = cls(
            Calibration.unchanged(batch.scores, candidates.n_classes), TAUGHT_SHARE, balance
        )
        for _ in range(RAKING_STEPS):
            found = counts(student.posterior(before, batch))
            # A nearly empty cell moves as all its label's mistakes do.
            wrong = [table.sum(axis=0) - np.diag(table) + RAKE_ROWS for table in (wanted, found)]
            balance *= (wanted + RAKE_ROWS * wrong[0] / wrong[1]) / (found + RAKE_ROWS)
        return student

    def proba(
        self, candidates: Candidates, before: FloatArray, scores: Mapping[str, FloatArray]
    ) -> FloatArray:
        """Return the geometric mean of the student's probabilities and the teachers'."""
        return _normalized(before * self._factor(candidates, before, scores))

    def posterior(self, before: Posterior, batch: Batch) -> Posterior:
        """Revise the judgement of labelled rows."""
        factor = self._factor(before.candidates, before.proba, batch.scores)
        guess = before.from_labels * factor
        if self.balance is not None:
            guess *= self.balance.take(before.candidates.cells(before.labels.given))
        return replace(
            before, proba=_normalized(before.proba * factor), from_labels=_normalized(guess)
        )

    def _factor(
        self, candidates: Candidates, before: FloatArray, scores: Mapping[str, FloatArray]
    ) -> FloatArray:
        ratio = self.calibration.proba(candidates, scores) / (before + LEAST)
        return ratio ** np.float32(self.share)


def _normalized(values: FloatArray) -> FloatArray:
    values /= values.sum(axis=0)
    return values
