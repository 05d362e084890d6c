"""Labellers err alike on hard rows, so the votes on a row are worth less than their number."""

import numpy as np

from unflip._core.types import BoolArray, FloatArray
from unflip._noise.per_labeller.settings import VOTES
from unflip._noise.per_labeller.tally import Tally


class CorrelationGauge:
    """Measures the residuals of some labellers, on a sample of the rows."""

    def __init__(self, tally: Tally, is_counted: BoolArray) -> None:
        # The stride is odd, so as to meet classes that alternate.
        stride = tally.matrix.nnz // VOTES.gauge_votes | 1
        self._rows = slice(None, None, stride)
        matrix = tally.matrix[self._rows]
        matrix.data = matrix.data * is_counted[matrix.indices // tally.n_classes]
        self._tally = Tally(matrix, tally.n_classes)
        self._squared = Tally(matrix.power(2), tally.n_classes)

    def __call__(self, counts: FloatArray, posterior: FloatArray) -> float:
        """Estimate the correlation of two labellers' being right, given the true class; 0 to 1."""
        tally, posterior = self._tally, posterior[:, self._rows]
        recall = counts.diagonal(axis1=1, axis2=2) / (counts.sum(axis=2) + 1e-3)
        residuals = np.eye(tally.n_classes) - recall[:, :, None]
        squares, others = self._squared.by_row(residuals**2), np.maximum(tally.sizes - 1, 0)
        products = (posterior * (tally.by_row(residuals) ** 2 - squares)).sum()
        seen = products / ((posterior * squares).sum(axis=0) @ others + 1)
        n_pairs = tally.sizes @ others
        total = n_pairs * VOTES.hidden_factor * seen + VOTES.usual_pairs * VOTES.usual_correlation
        return float(np.clip(total / (n_pairs + VOTES.usual_pairs), 0, 1))


def design_effect(n_votes: FloatArray, correlation: float) -> FloatArray:
    """Return the factor by which correlated votes overstate their evidence (Kish's)."""
    return np.asarray(1 + correlation * np.maximum(n_votes - 1, 0))
