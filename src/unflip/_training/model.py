"""The fitted built-in learner: plain arrays only, so that it can be stored for any release."""

from dataclasses import dataclass, replace

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.types import Features, FloatArray
from unflip._learners.builtin.kernel import KernelModel
from unflip._learners.builtin.members import Member
from unflip._learners.builtin.scaling import Projection, Scaler
from unflip._noise.combiner import Combination

BLOCK_CELLS = 2**23


@dataclass(frozen=True)
class BuiltinModel:
    """From numeric features to probabilities of the true class."""

    view: Scaler | Projection
    members: tuple[Member, ...]  # the combination's sources, in order
    combination: Combination

    @property
    def holds_training_rows(self) -> bool:
        """Whether features of training rows are stored, as a kernel's landmarks are."""
        return any(isinstance(model, KernelModel) for m in self.members for model in m.models)

    def predict_proba(self, X: Features) -> FloatArray:
        """Return (n_rows, n_classes) probabilities of a checked float array or CSR matrix."""
        parts = []
        for block in row_blocks(X.shape[0], min(X.shape[1], 1000) + 100, BLOCK_CELLS):
            rows = self.view.transform(X[block])
            # Single-precision products would round a row differently in different company.
            rows = replace(rows, dense=rows.dense.astype(float))
            sources = [member.predict_proba(rows) for member in self.members]
            parts.append(self.combination.predict_proba(sources))
        return np.concatenate(parts)
