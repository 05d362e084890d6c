"""How the sources' scores become one answer: calibrated, and blended with a second round's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration, ConditionalLogit, stack_features
from unflip._noise.candidates import Candidates
from unflip._noise.model import NoiseModel, posterior
from unflip._noise.objective import Objective, maximize
from unflip._noise.posterior import Posterior
from unflip._noise.self_training import SelfTrainingBlend
from unflip._noise.verified_settings import VERIFIED


@dataclass(frozen=True)
class ProbaStacking:
    """A softmax of the sources' log scores, which carries what answers taught to new rows."""

    sources: tuple[str, ...]
    softmax: ConditionalLogit
    weight: float  # beside the calibration
    smoothing: float  # added to a probability before its log

    @classmethod
    def fit(cls, batch: Batch, before: FloatArray, targets: FloatArray) -> Self:
        """Fit to one class for each of the batch's rows, drawn from its posterior in `targets`."""
        candidates, sources = batch.candidates, tuple(batch.scores)
        smoothing = VERIFIED.smoothing / max(candidates.n_classes, 5)
        parts = candidates.scores(before), *(batch.scores[name] for name in sources)
        features = stack_features([np.log(part + smoothing) for part in parts])
        prior = ConditionalLogit(np.eye(len(features))[0], np.zeros(candidates.n_classes))
        objective = Objective(candidates, features, batch.weights, prior, np.ones(len(features)), 1)
        marks = np.random.default_rng(0).random(len(batch.rows))
        drawn = (targets[:-1].cumsum(axis=0) < marks).sum(axis=0)
        truth = np.equal.outer(np.arange(len(targets)), drawn).astype(np.float32)
        return cls(sources, maximize(objective, truth, prior)[0], 1.0, smoothing)

    def proba(
        self, candidates: Candidates, before: FloatArray, scores: Mapping[str, FloatArray]
    ) -> FloatArray:
        """Revise the probabilities of new rows."""
        parts = before, *(scores[name] for name in self.sources)
        features = stack_features([np.log(part + self.smoothing) for part in parts])
        return before + np.float32(self.weight) * (
            self.softmax.proba(candidates, features) - before
        )


@dataclass(frozen=True)
class Combiner:
    """Up to three steps, each of which names the sources that it reads."""

    calibration: Calibration
    stacking: ProbaStacking | None = None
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
            for step in (self.stacking, self.blend):
                proba = proba if step is None else step.proba(candidates, proba, scores)
            result[rows] = candidates.expand(proba)

        list(map_threads(fill, row_blocks(n_rows, n_classes)))
        return result

    def posterior(self, batch: Batch, noise: NoiseModel) -> Posterior:
        """Judge labelled rows that nothing here was fitted to."""
        proba = self.calibration.proba(batch.candidates, batch.scores)
        if self.blend is not None:
            proba = self.blend.proba(batch.candidates, proba, batch.scores)
        return posterior(batch, proba, noise.likelihood(batch.labels, batch.candidates), noise)
