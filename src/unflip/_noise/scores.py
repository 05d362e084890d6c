"""Held-out scores beside their labels, read by sample or chunk so that they may stay on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self, TypeVar

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.labels import Labels
from unflip._core.probabilities import Probabilities
from unflip._core.source import Source, TrainedOn, leading_source
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray, IntArray
from unflip._noise.batch import Batch
from unflip._noise.candidates import Candidates
from unflip._noise.posterior import Posterior

Result = TypeVar("Result")

SAMPLE_ROWS = 50_000  # fix a calibration and a T of few classes to about half a point
SAMPLE_ROWS_A_CLASS = 100
COMPLETE_CELLS = 1_600_000  # a sample of more values gets shortlists
SHORTLIST_CELLS, LEAST_TOP = 600_000, 4
CHUNK_CELLS = 2**18
SEED = 0x9E3779B9  # no one's favourite: the stream that drew the classes would pick just one


@dataclass(frozen=True)
class Layout:
    """How many rows the noise model is fitted to, and how many classes it considers for each."""

    sample_size: int
    n_candidates: int
    n_named: int  # how many labels a row may have

    @classmethod
    def of(cls, labels: Labels) -> Self:
        """Bound the work of a fit, however many rows and classes there are."""
        size = min(len(labels), max(SAMPLE_ROWS, SAMPLE_ROWS_A_CLASS * labels.n_classes))
        n_named = 1 + bool(labels.is_verified.any())
        if size * labels.n_classes <= COMPLETE_CELLS or labels.votes is not None:
            return cls(size, labels.n_classes, n_named)
        return cls(size, max(LEAST_TOP + n_named + 1, SHORTLIST_CELLS // size), n_named)


@dataclass(frozen=True)
class Scores:
    """Several sources' probabilities for the same labelled rows."""

    sources: tuple[Source, ...]
    labels: Labels

    @property
    def trained_on(self) -> dict[str, TrainedOn]:
        """What each source learned from, by its name."""
        return {source.name: source.trained_on for source in self.sources}

    @cached_property
    def leading(self) -> Probabilities:
        """The probabilities that pick the sample and the candidates."""
        return {source.name: source.proba for source in self.sources}[
            leading_source(self.trained_on)
        ]

    @cached_property
    def layout(self) -> Layout:
        """The size of the sample and of the shortlists."""
        return Layout.of(self.labels)

    def sample(self, row_weights: FloatArray | None = None) -> Batch:
        """Read the rows to fit to. Their weights, times the user's, average 1."""
        rows, weights = self._draw()
        batch = self.read(rows)
        if row_weights is not None:
            weights = weights * row_weights[batch.rows]
            weights *= np.count_nonzero(weights) / weights.sum()
        return replace(batch, weights=weights.astype(np.float32))

    def _draw(self) -> tuple[IntArray | range, FloatArray]:
        """Draw rows, and return them with the inverse of their chances.

        Verified rows are kept, and so are rows that a label or a score puts in a rare class.
        """
        labels, n_rows, size = self.labels, len(self.labels), self.layout.sample_size
        if size == n_rows:
            return range(n_rows), np.ones(n_rows)
        known = labels.best_known
        rarity = (1 / (np.bincount(known, minlength=labels.n_classes) + 1)).astype(np.float32)
        chance = rarity[known]
        if rarity.max() > 5 * rarity.min():
            chance += self.expected(rarity)
        chance *= size / chance.sum(dtype=float)
        n_verified = np.count_nonzero(labels.is_verified)
        chance[labels.is_verified] += size / (2 * n_verified or 1)
        rows = np.flatnonzero(np.random.default_rng(SEED).random(n_rows, np.float32) < chance)
        weights = 1 / np.minimum(chance[rows], 1)
        return rows, weights / weights.mean()

    def expected(self, values: FloatArray) -> FloatArray:
        """Average `values`, one a class, by each row's leading scores."""
        blocks = self.leading.blocks()
        return np.concatenate([np.einsum("rk,k->r", block, values) for _, block in blocks])

    def read(self, rows: IntArray | range) -> Batch:
        """Check some rows and choose their candidates, a block at a time."""

        def read_block(part: slice) -> tuple[Candidates, dict[str, FloatArray]]:
            blocks = {source.name: source.proba.take(rows[part]) for source in self.sources}
            leading = blocks[leading_source(self.trained_on)]
            candidates = Candidates.choose(
                leading, labels[part], layout.n_candidates, layout.n_named
            )
            return candidates, {name: candidates.select(block) for name, block in blocks.items()}

        at = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        numbers = np.r_[at]
        labels, layout = self.labels[at], self.layout
        parts = self._map_blocks(read_block, row_blocks(len(rows), labels.n_classes))
        return Batch.join(numbers + self.leading.first_row, labels, self.trained_on, parts)

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Apply `function` to consecutive chunks of all rows."""
        # A chunk may be tabulated, and should then not be much smaller than its K × K table.
        cells = max(CHUNK_CELLS, self.labels.n_classes**2 // 8)
        chunks = row_blocks(len(self.labels), self.layout.n_candidates, cells)
        return self._map_blocks(
            lambda rows: function(self.read(range(rows.start, rows.stop))),
            chunks,
            ahead=max(1, 8 * CHUNK_CELLS // cells),
        )

    def total(self, function: Callable[[Batch], Result]) -> Result:
        """Add up what `function` makes of each chunk."""
        return reduce(add, self.map(function))

    def per_row(self, function: Callable[[Batch], Any], example: Any) -> Any:
        """Join what `function` makes of each chunk: an array with rows like those of `example`."""
        result, start = np.empty((len(self.labels), *example.shape[1:]), example.dtype), 0
        for part in self.map(function):
            result[start : start + len(part)] = part
            start += len(part)
        return result

    def per_judged_row(self, function: Callable[[Posterior], Any], rows: Posterior) -> Any:
        """Do as `per_row` does, where all rows have been judged already."""
        return function(rows)

    def _map_blocks(
        self, function: Callable[[slice], Result], blocks: Iterable[slice], ahead: int = 16
    ) -> Iterator[Result]:
        return map_threads(function, blocks, ahead)
