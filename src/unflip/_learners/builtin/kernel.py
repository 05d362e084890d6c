"""Gaussian-kernel ridge regression on a bounded number of landmark rows (Nyström's method)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads, one_blas_thread
from unflip._core.types import FloatArray, IntArray
from unflip._learners.builtin.ridge import Ridge
from unflip._learners.builtin.settings import SETTINGS
from unflip._linear.solver import LinearModel

JITTER = 1e-3  # keeps the landmarks' Gram matrix positive definite
BLOCK_CELLS, BAND = 2**19, 256


@dataclass(frozen=True)
class Kernel:
    """`exp(−‖feature_scale · x − landmark‖²)` for each landmark."""

    landmarks: FloatArray
    feature_scale: FloatArray

    def __call__(self, X: FloatArray) -> FloatArray:
        """Return each row's similarity to each landmark."""
        return _similarities(X * self.feature_scale, self.landmarks)


@dataclass(frozen=True)
class KernelModel:
    """A linear model of the similarities to the landmarks."""

    kernel: Kernel
    linear: LinearModel


class KernelRidge:
    """Rows, prepared once for any targets. `feature_scale` is relative."""

    def __init__(
        self,
        X: FloatArray,
        units: IntArray,
        weights: FloatArray,
        feature_scale: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        chosen = X[rng.permutation(len(X))[: SETTINGS.landmarks]]
        usual_square = 2 * (chosen * feature_scale).var(axis=0).sum() + 1e-12
        feature_scale = np.asarray(feature_scale * np.sqrt(SETTINGS.sharpness / usual_square), "f4")
        self._kernel = kernel = Kernel(np.unique(chosen * feature_scale, axis=0), feature_scale)
        exact = kernel.landmarks.astype(float)
        with one_blas_thread():  # NumPy's threads would still spin while SciPy's start
            gram = _similarities(exact, exact) + JITTER * np.eye(len(exact))
            root = linalg.cholesky(gram, check_finite=False)
            self._whitening = linalg.lapack.dtrtri(root)[0].astype(np.float32)
        features = np.empty((len(X), len(exact)), np.float32)

        def fill(rows: slice) -> None:
            values = kernel(X[rows])
            for end in range(BAND, len(exact) + BAND, BAND):  # the whitening is triangular
                band = slice(end - BAND, end)
                np.matmul(values[:, :end], self._whitening[:end, band], out=features[rows, band])

        list(map_threads(fill, row_blocks(*features.shape, BLOCK_CELLS)))
        self._ridge = Ridge(features, units, weights)

    def fit(self, targets: FloatArray) -> tuple[FloatArray, KernelModel]:
        """Return held-out scores and the model."""
        held_out, linear = self._ridge.fit(targets)
        linear = replace(linear, coef=linear.coef @ self._whitening.T)
        return held_out, KernelModel(self._kernel, linear)


def _similarities(X: FloatArray, landmarks: FloatArray) -> FloatArray:
    """Return `exp(2 x·l − ‖x‖² − ‖l‖²)`, in X's precision, its exponent from one product."""
    left = np.column_stack([2 * X, -np.einsum("ij,ij->i", X, X), np.ones(len(X), X.dtype)])
    lengths = np.einsum("ij,ij->i", landmarks, landmarks)
    right = np.column_stack([landmarks, np.ones_like(lengths), -lengths])
    values: FloatArray = left @ right.T
    # The floor keeps later products clear of subnormal numbers, which are slow.
    return np.exp(values.clip(-25, 0, out=values), out=values)
