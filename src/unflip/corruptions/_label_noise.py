"""Corrupt labels: pick the rows to redraw, then draw their labels from a matrix's rows."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from unflip._core.blocks import row_blocks
from unflip._core.chances import read_chances
from unflip._core.labels import Labels, read_labels
from unflip._core.matrix import read_transition_matrix
from unflip._core.types import FloatArray, IntArray, LabelArray, Seed
from unflip.corruptions.noise_matrices import (
    background_noise_matrix,
    flip_noise_matrix,
    uniform_noise_matrix,
)

NAMED_NOISE: dict[str, Callable[[int, Seed], FloatArray]] = {
    "uniform": lambda n, rng: uniform_noise_matrix(n, 1),
    "flip": lambda n, rng: flip_noise_matrix(n, 1, random_state=rng),
    "permutation": lambda n, rng: flip_noise_matrix(n, 1, permutation=True, random_state=rng),
    "background": lambda n, rng: background_noise_matrix(n, 1, random_state=rng),
}
RESOLUTION = 2**32  # chances are counted in whole parts of this, so that a 0 is never drawn


def make_label_noise(
    y: ArrayLike,
    noise_matrix: str | ArrayLike | Callable[..., ArrayLike] = "uniform",
    *,
    noise_ratio: float = 0.5,
    random_state: Seed = None,
    labels: ArrayLike | None = None,
) -> LabelArray:
    """Return a copy of `y` under class-conditional noise.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The true labels.
    noise_matrix : {"uniform", "flip", "permutation", "background"}, array-like or callable
        A kind of noise, or T itself, whose rows are true classes. A name gives the matrix that
        :mod:`~unflip.corruptions.noise_matrices` gives for the same `random_state`. A function is
        called like those, with the number of classes and `noise_ratio`, and returns T.
    noise_ratio : float, default=0.5
        The chance that a label is redrawn. It does not apply to an array.
    random_state : int, RandomState or None, default=None
        Decides the matrix and the draws.
    labels : array-like of shape (n_classes,), optional
        The classes, in the order of T. By default the sorted classes of `y`.

    Returns
    -------
    ndarray of shape (n_rows,)
        The noisy labels.

    Examples
    --------
    >>> make_label_noise(["cat", "dog", "dog"], [[1, 0], [1, 0]]).tolist()
    ['cat', 'cat', 'cat']
    """
    ratio = read_chances(noise_ratio if isinstance(noise_matrix, str) else 1, "noise_ratio")
    if callable(noise_matrix):
        noise_ratio = float(read_chances(noise_ratio, "noise_ratio"))
    return _corrupt(
        y, read_labels(y, labels=labels), noise_matrix, ratio, random_state, noise_ratio
    )


def make_instance_dependent_label_noise(
    noise_prob: ArrayLike,
    y: ArrayLike,
    noise_matrix: str | ArrayLike | Callable[..., ArrayLike] = "uniform",
    *,
    random_state: Seed = None,
    labels: ArrayLike | None = None,
) -> LabelArray:
    """Return a copy of `y` in which each row has its own chance of being redrawn.

    Parameters
    ----------
    noise_prob : array-like of shape (n_rows,)
        Each row's chance of being redrawn.
    y : array-like of shape (n_rows,)
        The true labels.
    noise_matrix : {"uniform", "flip", "permutation", "background"}, array-like or callable
        A kind of noise, or the matrix from whose row i a label of class i is redrawn. A function
        gives that matrix when it is called with the number of classes and a ratio of 1.
    random_state : int, RandomState or None, default=None
        Decides the matrix and the draws.
    labels : array-like of shape (n_classes,), optional
        The classes, in the order of the matrix. By default the sorted classes of `y`.

    Returns
    -------
    ndarray of shape (n_rows,)
        The noisy labels.

    Examples
    --------
    >>> make_instance_dependent_label_noise([0, 0, 1, 1], [0, 1, 0, 1], "flip")
    array([0, 1, 1, 0])
    """
    truth = read_labels(y, labels=labels)
    ratios = read_chances(noise_prob, "noise_prob", len(truth))
    return _corrupt(y, truth, noise_matrix, ratios, random_state)


def _corrupt(
    y: Any, truth: Labels, noise: Any, ratio: FloatArray, seed: Seed, argument: float = 1.0
) -> LabelArray:
    rng = check_random_state(seed)
    if callable(noise):
        seeded = {"random_state": rng} if "random_state" in signature(noise).parameters else {}
        noise = noise(truth.n_classes, argument, **seeded)
    matrix = _read_noise(noise, truth.classes, rng)
    # By blocks: getting fresh memory for whole columns would take as long as the draws do.
    blocks, ratios = list(row_blocks(len(truth), 4)), np.broadcast_to(ratio, len(truth))
    is_redrawn = [rng.random_sample(rows.stop - rows.start) < ratios[rows] for rows in blocks]
    draw = _drawing(matrix, sum(map(np.count_nonzero, is_redrawn)), rng)
    classes = _typed_like(truth.classes, y)
    noisy = classes.take(truth.given)
    for rows, at in zip(blocks, map(np.flatnonzero, is_redrawn), strict=True):
        noisy[rows][at] = classes.take(draw(truth.given[rows].take(at)))
    return noisy


def _read_noise(noise: Any, classes: LabelArray, rng: Seed) -> FloatArray:
    if not isinstance(noise, str):
        return read_transition_matrix(noise, classes, "noise_matrix")
    if noise not in NAMED_NOISE:
        raise ValueError(f"noise_matrix must be a matrix or in {list(NAMED_NOISE)}, not {noise!r}.")
    return NAMED_NOISE[noise](len(classes), rng)


def _drawing(
    matrix: FloatArray, n_draws: int, rng: np.random.RandomState
) -> Callable[[IntArray], IntArray]:
    """Return a function that draws a column from each of some rows, by one search of all rows.

    Those are laid end to end, and a table settles the marks in stretches that hold no edge.
    """
    edges = matrix.cumsum(axis=1)
    edges = np.rint(edges / edges[:, -1:] * RESOLUTION).astype(np.int64)
    edges = (edges + RESOLUTION * np.arange(len(matrix))[:, None]).ravel()
    shift = int(edges[-1] // (n_draws // 2 + 1)).bit_length()
    before = np.bincount(edges >> shift)
    table = np.where(before, -1, before.cumsum())

    def draw(codes: IntArray) -> IntArray:
        marks = RESOLUTION * codes + rng.randint(RESOLUTION, size=len(codes), dtype=np.int64)
        found = table.take(marks >> shift)
        unsettled = np.flatnonzero(found < 0)
        found[unsettled] = np.searchsorted(edges, marks[unsettled], side="right")
        return np.asarray(found - len(matrix) * codes)

    return draw


def _typed_like(classes: LabelArray, y: Any) -> LabelArray:
    """Give the classes the type of `y`, where it is NumPy's and can hold them all."""
    if not isinstance(getattr(y, "dtype", None), np.dtype):
        return classes
    typed = classes.astype(y.dtype)
    return typed if np.array_equal(typed, classes) else classes
