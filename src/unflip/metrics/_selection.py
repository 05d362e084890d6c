"""The row at a given rank in each column, found in one pass over row blocks with no sorting.

A sample brackets each column's answer. The pass counts what lies above the bracket and keeps only
what lies inside it (Floyd and Rivest, 1975), so memory grows more slowly than the table.
"""

from typing import Any

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.probabilities import Probabilities
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray, IntArray

SMALLEST_SAMPLE = 2048
BLOCK_CELLS = 2**18  # threads would wait for each other between smaller ones


class ColumnSelector:
    """Finds the row that has `ranks[k]` rows above it in column k, for any scores `proba @ M`."""

    def __init__(self, proba: Probabilities, ranks: IntArray) -> None:
        self._proba, self._ranks = proba, ranks
        size = min(len(proba), max(SMALLEST_SAMPLE, int(2 * len(proba) ** (2 / 3))))
        self._sample_rows = np.sort(np.random.default_rng(0).choice(len(proba), size, False))
        self._sample = proba.take(self._sample_rows)

    def select(self, mixing: FloatArray | None = None) -> IntArray:
        """Return one row a column of `proba @ mixing`. Among equal scores, any may be returned."""
        sample = np.ascontiguousarray(_scores(self._sample, mixing).T)
        if sample.shape[1] == len(self._proba):
            return np.array([_at_rank(*pair) for pair in zip(sample, self._ranks, strict=True)])
        deviations = 5
        while (rows := self._select_within(sample, mixing, deviations)) is None:
            deviations *= 4
        return rows

    def _select_within(
        self, sample: FloatArray, mixing: FloatArray | None, deviations: int
    ) -> IntArray | None:
        """Make one pass. Return None if some answer lies outside its bracket."""
        expected = self._ranks * (sample.shape[1] / len(self._proba))
        margin = deviations * np.sqrt(expected + 1)
        high, high_rows = self._sample_at(sample, np.floor(expected - margin).astype(int))
        low, low_rows = self._sample_at(sample, np.ceil(expected + margin).astype(int))
        n_columns = len(sample)
        blocks = list(row_blocks(len(self._proba), n_columns, BLOCK_CELLS))
        lows = np.tile(low, blocks[0].stop)  # quicker than broadcasting along short rows

        def sift(block: slice) -> tuple[IntArray, tuple[Any, ...]]:
            scores = _scores(self._proba.take(range(block.start, block.stop)), mixing).ravel()
            cells = np.flatnonzero(scores >= lows[: len(scores)])
            values, rows = scores[cells], cells // n_columns
            columns = cells - rows * n_columns
            # 0 at the low end, 1 inside, 2 at the high end, 3 above. Ties at an end, of which
            # trees give very many, are only counted: the sample already holds one of their rows.
            top = high[columns]
            place = np.where(values >= top, 2 + (values > top), values > low[columns])
            inside = np.flatnonzero(place == 1)
            counts = np.bincount(4 * columns + place, minlength=4 * n_columns)
            return counts, (columns[inside], values[inside], rows[inside] + block.start)

        counts, kept = np.zeros(4 * n_columns, np.intp), []
        for more, inside in map_threads(sift, blocks):
            counts += more
            kept.append(inside)
        above, to_high, to_inside, to_low = counts.reshape(-1, 4)[:, ::-1].cumsum(axis=1).T
        if (self._ranks < above).any() or (self._ranks >= to_low).any():
            return None
        found = np.where(self._ranks < to_high, high_rows, low_rows)
        columns, values, rows = map(np.concatenate, zip(*kept, strict=True))
        members = np.split(np.argsort(columns, kind="stable"), (to_inside - to_high).cumsum())
        for k in np.flatnonzero((to_high <= self._ranks) & (self._ranks < to_inside)):
            found[k] = rows[members[k][_at_rank(values[members[k]], self._ranks[k] - to_high[k])]]
        return found

    def _sample_at(self, sample: FloatArray, ranks: IntArray) -> tuple[FloatArray, IntArray]:
        """Return each column's value and row at a rank of the sample; past its ends, infinity."""
        within = np.clip(ranks, 0, sample.shape[1] - 1)
        at = np.array([_at_rank(*pair) for pair in zip(sample, within, strict=True)])
        values = sample[np.arange(len(sample)), at]
        values[ranks < within] = np.inf
        values[ranks > within] = -np.inf
        return values, self._sample_rows[at]


def _scores(block: FloatArray, mixing: FloatArray | None) -> FloatArray:
    return block if mixing is None else block @ mixing.astype(block.dtype, copy=False)


def _at_rank(values: FloatArray, rank: int) -> int:
    """Return the first position of the value that has `rank` others above it."""
    position = len(values) - 1 - rank
    return int((values == np.partition(values, position)[position]).argmax())
