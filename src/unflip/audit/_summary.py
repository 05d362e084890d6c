"""One pass over all rows, which gathers what an audit reports."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from unflip._core.probabilities import is_dask
from unflip._core.types import FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._noise.posterior import Posterior


@dataclass(frozen=True)
class Summary:
    """Each row's findings, lazy for scores in a Dask array, and counts of (true class, label)."""

    error_probability: FloatArray
    suggested: IntArray
    counts: FloatArray
    guessed_counts: FloatArray
    verified_guesses: Any  # sparse, (rows with both labels, n_classes)


@dataclass(frozen=True)
class _Tally:
    """The part of a summary that adds up over chunks."""

    counts: FloatArray
    guessed_counts: FloatArray
    guesses: tuple[Any, ...]

    @classmethod
    def of(cls, rows: Posterior) -> "_Tally":
        counts = rows.counts()
        checked = np.flatnonzero(rows.labels.is_verified & rows.labels.is_given)
        if not len(checked):
            return cls(counts, counts, ())
        guesses = rows.candidates[checked].expand(rows.from_labels[:, checked])
        return cls(counts, rows.count(rows.from_labels), (sparse.csr_array(guesses),))

    def __add__(self, other: "_Tally") -> "_Tally":
        counts, guesses = self.counts + other.counts, self.guesses + other.guesses
        guessed_counts = self.guessed_counts + other.guessed_counts if guesses else counts
        return _Tally(counts, guessed_counts, guesses)


def summarize(fit: NoiseFit) -> Summary:
    """Judge every row, keeping nothing as large as the n × K posterior."""
    if is_dask(fit.scores.leading.values):
        tally = fit.total(_Tally.of)
        error, suggested = fit.per_row(_error), fit.per_row(Posterior.suggested)
    else:
        tally, error, suggested = _in_one_pass(fit)
    none = sparse.csr_array((0, len(tally.counts)))
    guesses = sparse.vstack([none, *tally.guesses], format="csr")
    return Summary(error, suggested, tally.counts, tally.guessed_counts, guesses)


def _in_one_pass(fit: NoiseFit) -> tuple[_Tally, FloatArray, IntArray]:
    chunks = iter(fit.map(lambda rows: (_Tally.of(rows), (_error(rows), rows.suggested()))))
    tally, found = next(chunks)
    parts = [found]
    for more, found in chunks:
        tally += more
        parts.append(found)
    errors, suggested = zip(*parts, strict=True)
    return tally, np.concatenate(errors), np.concatenate(suggested)


def _error(rows: Posterior) -> FloatArray:
    return rows.error_probability
