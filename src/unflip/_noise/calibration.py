"""From one or several learners' scores to probabilities of the true class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.types import FloatArray
from unflip._linear.losses import softmax_columns
from unflip._noise.candidates import Candidates
from unflip._noise.vertices import N_FEATURES, Vertices


@dataclass(frozen=True)
class Softmax:
    """`softmax(Σ slopes · features + bias)`, with slopes that all classes share."""

    slopes: FloatArray  # (n_features,)
    bias: FloatArray  # (n_classes,)

    def proba(self, candidates: Candidates, features: FloatArray) -> FloatArray:
        """Return (n_slots, n_rows) probabilities from (n_features, n_slots, n_rows) features."""
        flat = self.slopes.astype(features.dtype) @ features.reshape(len(features), -1)
        logits = flat.reshape(features.shape[1:])
        logits += candidates.offsets(self.bias)
        return softmax_columns(logits)


@dataclass(frozen=True)
class Calibration:
    """A softmax on the features of each learner's scores; with several learners, an ensemble."""

    vertices: tuple[Vertices, ...]  # one a learner
    log_shares: FloatArray  # of the labels: the last feature
    softmax: Softmax

    @classmethod
    def even(cls, vertices: Sequence[Vertices], counts: FloatArray) -> Self:
        """Return the geometric mean of the learners' unmixed probabilities, where fits start."""
        slopes = np.zeros(N_FEATURES * len(vertices) + 1)
        slopes[:-1:N_FEATURES] = 1 / len(vertices)
        log_shares = np.log((counts + 0.5) / (counts.mean() + 0.5))
        return cls(tuple(vertices), log_shares, Softmax(slopes, np.zeros(len(counts))))

    @classmethod
    def unchanged(cls, n_learners: int, n_classes: int) -> Self:
        """Return the geometric mean of probabilities that are taken at their word."""
        slopes, zeros = np.zeros(N_FEATURES * n_learners + 1), np.zeros(n_classes)
        slopes[N_FEATURES - 1 : -1 : N_FEATURES] = 1 / n_learners
        return cls((Vertices.corners(n_classes),) * n_learners, zeros, Softmax(slopes, zeros))

    def features(self, candidates: Candidates, scores: Sequence[FloatArray]) -> FloatArray:
        """Return (n_features, n_slots, n_rows), from each learner's scores by slot."""
        pairs = zip(self.vertices, scores, strict=True)
        parts = [part for vertices, own in pairs for part in vertices.features(candidates, own)]
        return stack_features([*parts, candidates.by_slot(self.log_shares)])

    def proba(self, candidates: Candidates, scores: Sequence[FloatArray]) -> FloatArray:
        """Return the probability of each slot, (n_slots, n_rows)."""
        return self.softmax.proba(candidates, self.features(candidates, scores))


def stack_features(parts: Sequence[FloatArray]) -> FloatArray:
    """Stack features, less what each row's slots have in common, which a softmax ignores."""
    features = np.empty((len(parts), *parts[0].shape), parts[0].dtype)
    for feature, part in zip(features, parts, strict=True):
        np.subtract(part, part.mean(axis=0), out=feature, casting="same_kind")
    return features
