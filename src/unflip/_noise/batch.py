"""Some rows as the noise model sees them: labels, candidate classes and held-out scores."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unflip._core.labels import Labels
from unflip._core.source import TrainedOn, leading_source
from unflip._core.types import FloatArray, IntArray
from unflip._noise.candidates import Candidates


@dataclass(frozen=True)
class Batch:
    """Weighted rows, with each source's scores as (n_candidates, n_rows)."""

    rows: IntArray
    labels: Labels
    candidates: Candidates
    scores: Mapping[str, FloatArray]
    trained_on: Mapping[str, TrainedOn]
    weights: FloatArray

    @classmethod
    def join(
        cls,
        rows: IntArray,
        labels: Labels,
        trained_on: Mapping[str, TrainedOn],
        parts: Iterable[tuple[Candidates, Mapping[str, FloatArray]]],
    ) -> Self:
        """Put together the candidates and scores of consecutive blocks of `rows`."""
        candidates, scores = zip(*parts, strict=True)
        joined = {name: np.hstack([part[name] for part in scores]) for name in trained_on}
        weights = np.ones(len(rows), np.float32)
        return cls(rows, labels, Candidates.concatenate(candidates), joined, trained_on, weights)

    @property
    def leading_scores(self) -> FloatArray:
        """The scores that chose the candidates."""
        return self.scores[leading_source(self.trained_on)]

    @cached_property
    def label_counts(self) -> FloatArray:
        """The weight of each class among the best known labels."""
        labels = self.labels
        return np.bincount(labels.best_known, self.weights, labels.n_classes).astype(float)
