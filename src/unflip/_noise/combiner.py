"""How the sources' scores become one answer: calibrated, revised by verified rows, and blended."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.model import NoiseModel, posterior
from unflip._noise.posterior import Posterior
from unflip._noise.self_training import SelfTrainingBlend
from unflip._noise.stacking import VerifiedStacking


@dataclass(frozen=True)
class Combiner:
    """Up to three steps, each of which names the sources that it reads."""

    calibration: Calibration
    stacking: VerifiedStacking | None = None
    blend: SelfTrainingBlend | None = None

    def proba(self, sources: Mapping[str, FloatArray]) -> FloatArray:
        """Return true-class probabilities from each source's, all (n_rows, n_classes)."""
        n_rows, n_classes = next(iter(sources.values())).shape
        result, candidates = np.empty((n_rows, n_classes)), Candidates.of_all(n_classes)

        def fill(rows: slice) -> None:
            # In double precision, so that a row's answer does not depend on the rows beside it.
            scores = {
                name: np.array(own[rows].T, float, order="C") for name, own in sources.items()
            }
            proba = self.calibration.proba(candidates, scores)
            for step in self._revisions:
                proba = step.proba(candidates, proba, scores)
            result[rows] = candidates.expand(proba)

        list(map_threads(fill, row_blocks(n_rows, n_classes)))
        return result

    def posterior(self, batch: Batch, noise: NoiseModel) -> Posterior:
        """Judge labelled rows that nothing here was fitted to."""
        proba = self.calibration.proba(batch.candidates, batch.scores)
        likelihood = noise.likelihood(batch.labels, batch.candidates)
        if self.stacking is None and self.blend is not None:
            proba = self.blend.proba(batch.candidates, proba, batch.scores)
            return posterior(batch, proba, likelihood, noise)
        found = posterior(batch, proba, likelihood, noise)
        for step in self._revisions:
            found = step.posterior(found, batch)
        return found

    @property
    def _revisions(self) -> list[VerifiedStacking | SelfTrainingBlend]:
        return [step for step in (self.stacking, self.blend) if step is not None]
