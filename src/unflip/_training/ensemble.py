"""What training leaves: a learner's fits, and the way to join them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unflip._core.source import TrainedOn
from unflip._core.types import Features, FloatArray
from unflip._learners.base import Predictor, View
from unflip._noise.combiner import Combiner


@dataclass(frozen=True)
class Ensemble:
    """From features to probabilities of the true class."""

    view: View
    members: Mapping[str, Predictor]  # by the names that the combiner knows their scores by
    trained_on: Mapping[str, TrainedOn]
    combiner: Combiner
    shrinkage: FloatArray | None = None  # T's part that a model of format 1 leaves uncorrected
    class_weight: FloatArray | None = None

    def true_class_proba(self, X: Features) -> FloatArray:
        """Return p, (n_rows, n_classes): what labels are judged by."""

        def predict(block: Any) -> FloatArray:
            sources = {name: own.predict_proba(block) for name, own in self.members.items()}
            return self.combiner.proba(sources)

        parts = list(self.view.map(predict, X))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def predict_proba(self, X: Features) -> FloatArray:
        """Return the probabilities to decide by."""
        return self.for_decisions(self.true_class_proba(X))

    def for_decisions(self, proba: FloatArray) -> FloatArray:
        """Apply any shrinkage and class weights to p."""
        if self.shrinkage is not None:
            proba = proba @ self.shrinkage
        if self.class_weight is not None:
            proba = proba * self.class_weight
            proba /= proba.sum(axis=1, keepdims=True)
        return proba
