"""New rows as the built-in learner's members read them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from unflip._core.blocks import row_blocks
from unflip._core.types import Features
from unflip._learners.builtin.members import Rows
from unflip._learners.builtin.scaling import Projection, Scaler

BLOCK_CELLS = 2**23


@dataclass(frozen=True)
class BuiltinView:
    """Scales a checked float array or CSR matrix."""

    scaling: Scaler | Projection

    def blocks(self, X: Features) -> Iterator[Rows]:
        """Yield consecutive blocks of rows."""
        for block in row_blocks(X.shape[0], min(X.shape[1], 1000) + 100, BLOCK_CELLS):
            rows = self.scaling.transform(X[block])
            # Single-precision products would round a row differently in different company.
            yield replace(rows, dense=rows.dense.astype(float))
