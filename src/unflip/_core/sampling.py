"""Draws in proportion to weights."""

import numpy as np

from unflip._core.types import FloatArray, IntArray


def draw_by_weight(weights: FloatArray, n_draws: int, offset: float | FloatArray = 0.5) -> IntArray:
    """Draw positions by systematic sampling: each within one of its expected number of times.

    With an `offset` from 0 to 1 for each draw, the sample is stratified instead, and within two.
    """
    edges = weights.cumsum()
    marks: FloatArray = (offset + np.arange(n_draws)) * (edges[-1] / n_draws)
    return np.searchsorted(edges, marks)
