"""From one or several sources' scores to probabilities of the true class."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.types import FloatArray
from unflip._linear.losses import softmax_columns
from unflip._noise.batch import Batch
from unflip._noise.candidates import Candidates
from unflip._noise.vertices import N_FEATURES, Vertices


@dataclass(frozen=True)
class ConditionalLogit:
    """`softmax(Σ slopes · features + bias)`, with slopes that all classes share."""

    slopes: FloatArray  # (n_features,)
    bias: FloatArray  # (n_classes,)

    def proba(self, candidates: Candidates, features: FloatArray) -> FloatArray:
        """Turn (n_features, n_candidates, n_rows) features into probabilities."""
        flat = self.slopes.astype(features.dtype) @ features.reshape(len(features), -1)
        logits = flat.reshape(features.shape[1:])
        logits += candidates.offsets(self.bias)
        return softmax_columns(logits)


@dataclass(frozen=True)
class Calibration:
    """A softmax on the features of each source's scores; with several sources, an ensemble."""

    vertices: Mapping[str, Vertices]  # by source
    log_shares: FloatArray  # of the labels: the last feature
    softmax: ConditionalLogit

    @classmethod
    def start(cls, batch: Batch, matrix: FloatArray | None = None) -> Self:
        """Locate each source's vertices. Those of a model of the noisy labels lie near any T."""
        vertices = {}
        for name, scores in batch.scores.items():
            near = matrix if batch.trained_on[name] == "noisy" else None
            vertices[name] = Vertices.find(batch.candidates, scores, batch.weights, near)
        return cls.even(vertices, batch.label_counts)

    @classmethod
    def even(cls, vertices: Mapping[str, Vertices], counts: FloatArray) -> Self:
        """Return the geometric mean of the sources' unmixed probabilities, where fits start."""
        slopes = np.zeros(N_FEATURES * len(vertices) + 1)
        slopes[:-1:N_FEATURES] = 1 / len(vertices)
        log_shares = np.log((counts + 0.5) / (counts.mean() + 0.5))
        return cls(vertices, log_shares, ConditionalLogit(slopes, np.zeros(len(counts))))

    @classmethod
    def unchanged(cls, sources: Collection[str], n_classes: int) -> Self:
        """Return the geometric mean of probabilities that are taken at their word."""
        slopes, zeros = np.zeros(N_FEATURES * len(sources) + 1), np.zeros(n_classes)
        slopes[N_FEATURES - 1 : -1 : N_FEATURES] = 1 / len(sources)
        return cls(
            dict.fromkeys(sources, Vertices.corners(n_classes)),
            zeros,
            ConditionalLogit(slopes, zeros),
        )

    def features(self, candidates: Candidates, scores: Mapping[str, FloatArray]) -> FloatArray:
        """Return (n_features, n_candidates, n_rows), from each source's scores by candidate."""
        parts = self._by_source(candidates, scores)
        return stack_features([*parts, candidates.by_candidate(self.log_shares)])

    def proba(self, candidates: Candidates, scores: Mapping[str, FloatArray]) -> FloatArray:
        """Return the probability of each candidate, (n_candidates, n_rows).

        This is the softmax of `features`, without the time that centring and stacking them takes.
        """
        *slopes, last = self.softmax.slopes.tolist()
        logits = candidates.offsets(self.softmax.bias + last * self.log_shares)
        for slope, part in zip(slopes, self._by_source(candidates, scores), strict=True):
            part *= slope
            logits = np.add(part, logits, out=part)
        return softmax_columns(logits)

    def _by_source(
        self, candidates: Candidates, scores: Mapping[str, FloatArray]
    ) -> Iterator[FloatArray]:
        for name, vertices in self.vertices.items():
            yield from vertices.features(candidates, scores[name])


def stack_features(parts: Sequence[FloatArray]) -> FloatArray:
    """Stack features, less what each row's candidates have in common, which a softmax ignores."""
    features = np.empty((len(parts), *parts[0].shape), parts[0].dtype)
    for feature, part in zip(features, parts, strict=True):
        np.subtract(part, part.mean(axis=0), out=feature, casting="same_kind")
    return features
