"""Scores in a Dask array. Each of its chunks is read where it lies, as scores in memory are.

A task depends on nothing but its chunk and the graph, so any worker can redo a lost one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from operator import add, call
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from unflip._core.labels import Labels
from unflip._core.source import Source
from unflip._core.types import FloatArray, IntArray
from unflip._noise.batch import Batch
from unflip._noise.candidates import Candidates
from unflip._noise.posterior import Posterior
from unflip._noise.scores import Layout, Result, Scores

FAN_IN = 8  # how many chunks' totals one task adds


@dataclass(frozen=True)
class DaskScores(Scores):
    """One learner's scores, which stay on the workers. Results for each row are lazy."""

    def expected(self, values: FloatArray) -> FloatArray:
        """Average `values`, one a class, by each row's scores."""
        return np.concatenate(_gather(self._on_chunks(partial(Scores.expected, values=values))))

    def read(self, rows: IntArray | range) -> Batch:
        """Read some rows, in ascending order, on the workers, and gather only their candidates."""
        numbers, tasks = np.asarray(rows), []
        for span, chunk in self._chunks:
            own = numbers[slice(*numbers.searchsorted([span.start, span.stop]))]
            if len(own):
                tasks.append(delayed(_read)(chunk, own - span.start))
        return Batch.join(numbers, self.labels[numbers], self.trained_on, _gather(tasks))

    def total(self, function: Callable[[Batch], Result]) -> Result:
        """Add up what `function` makes of each chunk, on the workers."""
        sums = self._on_chunks(partial(Scores.total, function=function))
        while len(sums) > 1:
            groups = (sums[at : at + FAN_IN] for at in range(0, len(sums), FAN_IN))
            sums = [delayed(reduce)(add, group) for group in groups]
        total: Result = sums[0].compute()
        return total

    def per_row(self, function: Callable[[Batch], Any], example: Any) -> Any:
        """Return a Dask array of what `function` makes of each chunk, with rows like `example`."""
        parts = self._on_chunks(partial(Scores.per_row, function=function, example=example))
        return self._stack(parts, example)

    def per_judged_row(self, function: Callable[[Posterior], Any], rows: Posterior) -> Any:
        """Do as `per_row` does, where all rows have been judged already."""
        parts = [delayed(partial(function, rows[span]))() for span, _ in self._chunks]
        return self._stack(parts, function(rows[:1]))

    @cached_property
    def _chunks(self) -> list[tuple[slice, Any]]:
        """Each chunk's rows, and the task that puts it beside their labels."""
        (source,), chunks = self.sources, []
        values = source.proba.values.rechunk({1: -1})
        spans = pairwise(accumulate(values.chunks[0], initial=0))
        for (start, stop), block in zip(spans, values.to_delayed().ravel(), strict=True):
            if start < stop:
                span, form = slice(start, stop), replace(source.proba, values=None, first_row=start)
                make = partial(
                    _Chunk.of, replace(source, proba=form), _packed(self.labels[span]), self.layout
                )
                chunks.append((span, delayed(make)(block)))
        return chunks

    def _on_chunks(self, function: Callable[[Scores], Any]) -> list[Any]:
        shared = delayed(function)  # it holds K × K tables, which the graph should carry once
        return [delayed(call)(shared, chunk) for _, chunk in self._chunks]

    def _stack(self, parts: list[Any], example: Any) -> Any:
        shapes = [(span.stop - span.start, *example.shape[1:]) for span, _ in self._chunks]
        lazy = partial(da.from_delayed, dtype=example.dtype)
        return da.concatenate(list(map(lazy, parts, shapes)))  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class _Chunk(Scores):
    """Some consecutive rows on a worker, laid out as all the rows are."""

    layout_of_all: Layout

    @classmethod
    def of(cls, form: Source, labels: Labels, layout: Layout, values: Any) -> "_Chunk":
        return cls((replace(form, proba=replace(form.proba, values=values)),), labels, layout)

    @cached_property
    def layout(self) -> Layout:
        return self.layout_of_all

    def _map_blocks(
        self, function: Callable[[slice], Result], blocks: Iterable[slice], ahead: int = 0
    ) -> Iterator[Result]:
        return map(function, blocks)  # Dask shares out the cores


def _packed(labels: Labels) -> Labels:
    """Keep what judging needs, in few bytes: labels travel with the graph."""
    small = np.min_scalar_type(-labels.n_classes)
    codes = labels.given.astype(small), labels.verified.astype(small)
    return Labels(np.arange(labels.n_classes, dtype=small), *codes, votes=labels.votes)


def _read(chunk: Scores, rows: IntArray) -> tuple[Candidates, Mapping[str, FloatArray]]:
    batch = chunk.read(rows)
    return batch.candidates, batch.scores


def _gather(tasks: list[Any]) -> Any:
    return compute(*tasks)  # type: ignore[no-untyped-call]
