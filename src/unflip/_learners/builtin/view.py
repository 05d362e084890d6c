"""New rows as the built-in learner's members read them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads
from unflip._core.types import Features, FloatArray
from unflip._learners.builtin.members import BLOCK_ROWS, Rows
from unflip._learners.builtin.scaling import Projection, Scaler

# In single precision, which is twice as fast, a row's last digits depend on the rows beside it.
DOUBLE_PRECISION_ROWS = 1000


@dataclass(frozen=True)
class BuiltinView:
    """Scales a checked float array or CSR matrix."""

    scaling: Scaler | Projection

    def map(self, function: Callable[[Rows], FloatArray], X: Features) -> Iterator[FloatArray]:
        """Apply `function` to consecutive blocks of rows, on threads."""

        def apply(block: slice) -> FloatArray:
            rows = self.scaling.transform(X[block])
            if X.shape[0] <= DOUBLE_PRECISION_ROWS:
                rows = replace(rows, dense=rows.dense.astype(float))
            return function(rows)

        return map_threads(apply, row_blocks(X.shape[0], 1, BLOCK_ROWS))
