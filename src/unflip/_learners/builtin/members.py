"""The built-in learner's fitted members. Each turns rows into probabilities."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray, IntArray
from unflip._learners.builtin.forest import Forest
from unflip._learners.builtin.kernel import Kernel, KernelModel
from unflip._learners.builtin.settings import SETTINGS
from unflip._linear.solver import LinearModel

BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Rows:
    """Rows as dense, scaled features, and as the columns of a wide sparse X if they came so."""

    dense: FloatArray
    sparse: Any = None
    _similarities: dict[int, FloatArray] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | IntArray) -> "Rows":
        return Rows(self.dense[rows], None if self.sparse is None else self.sparse[rows])

    def similarities(self, kernel: Kernel) -> FloatArray:
        """Return the kernel's values, computed once for all the models that share its landmarks."""
        if (key := id(kernel.landmarks)) not in self._similarities:
            self._similarities[key] = kernel(self.dense)
        return self._similarities[key]


@dataclass(frozen=True)
class Member:
    """One or several models, whose probabilities are averaged."""

    models: tuple[Forest | KernelModel | LinearModel, ...]
    reads_sparse: bool = False  # whether a linear one does
    softness: float = SETTINGS.softness

    def predict_proba(self, X: Rows) -> FloatArray:
        """Return (n_rows, n_classes) probabilities."""
        if len(X) > BLOCK_ROWS:
            blocks = row_blocks(len(X), 1, BLOCK_ROWS)
            return np.concatenate([*map_threads(lambda rows: self.predict_proba(X[rows]), blocks)])
        parts = [self._predict(model, X) for model in self.models]
        return np.mean(parts, axis=0, dtype=np.float32)  # type: ignore[no-any-return]

    def _predict(self, model: Forest | KernelModel | LinearModel, X: Rows) -> FloatArray:
        if isinstance(model, LinearModel):
            return model.predict_proba(X.sparse if self.reads_sparse else X.dense)
        if isinstance(model, Forest):
            return as_probabilities(model.scores(X.dense), self.softness)
        return as_probabilities(model.linear.scores(X.similarities(model.kernel)), self.softness)


def as_probabilities(scores: FloatArray, softness: float = SETTINGS.softness) -> FloatArray:
    """Make positive scores of a regression's, keeping the order of those near or below 0."""
    steps = np.divide(scores, softness, dtype=np.float32)
    # log(1 + eˣ), several times as fast as by `logaddexp`. Far from 0 it is just eˣ or x.
    powers = np.exp(steps.clip(-30, 30))
    positive = np.where(steps < -8, powers, np.maximum(np.log(1 + powers), steps))
    positive /= positive.sum(axis=1, keepdims=True)
    return np.asarray(positive)
