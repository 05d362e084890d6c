"""A second round: a learner trained on the posteriors, blended with the first round's.

A row's label shapes its neighbours' posteriors, and through them its own held-out score. Fitted
freely beside the first round's scores, the second's would use that and hide the noise. So the
noise stays as the first round found it, and the second gets a fixed share.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.types import FloatArray
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.model import with_verified
from unflip._noise.objective import calibrate
from unflip._noise.settings import SETTINGS

LEAST = np.float32(1e-20)


@dataclass(frozen=True)
class SelfTrainingBlend:
    """The calibration of the second round's scores, and their share in a geometric mean."""

    calibration: Calibration
    share: float

    @classmethod
    def fit(cls, batch: Batch, likelihood: FloatArray) -> Self:
        """Calibrate the batch's one source to the labels, by the first round's likelihood."""
        likelihood = with_verified(likelihood, batch.labels, batch.candidates)
        return cls(
            calibrate(Calibration.start(batch), batch, likelihood)[0], SETTINGS.self_trained_share
        )

    def proba(
        self, candidates: Candidates, before: FloatArray, scores: Mapping[str, FloatArray]
    ) -> FloatArray:
        """Return the geometric mean of the two rounds' probabilities."""
        ratio = self.calibration.proba(candidates, scores) / (before + LEAST)
        blended: FloatArray = before * ratio ** np.float32(self.share)
        blended /= blended.sum(axis=0)
        return blended
