"""One dense, evenly scaled view of any numeric X."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.types import Features, FloatArray, IntArray
from unflip._learners.builtin.members import Rows
from unflip._learners.builtin.settings import SETTINGS

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2**23


def fit_view(
    X: Features, n_classes: int, rng: np.random.Generator, n_dense: int = 0
) -> "Scaler | Projection":
    """Fit the view that suits a checked X, on a sample of its rows.

    The last `n_dense` columns of a sparse X are numbers or embeddings that stand beside a text.
    """
    if sparse.issparse(X) and X.shape[1] - n_dense > SETTINGS.narrow_columns:
        return Projection.fit(_sample(X, SAMPLE_ROWS, rng), n_classes, rng, n_dense)
    sample = _sample(X, min(SAMPLE_ROWS, max(1000, SAMPLE_CELLS // X.shape[1])), rng)
    return Scaler.fit(sample.toarray() if sparse.issparse(X) else sample)


@dataclass(frozen=True)
class Scaler:
    """`asinh((x − median) / spread)`, standardised: straight in the bulk, a log in the tails."""

    median: FloatArray
    spread: FloatArray
    mean: FloatArray
    factor: FloatArray
    gapped: IntArray  # the columns whose missing values get an indicator
    gap_weight: float = SETTINGS.gap_weight  # an indicator's value

    @classmethod
    def fit(cls, X: FloatArray) -> Self:
        """Measure each column."""
        sample = X.astype(float)
        missing = np.isnan(sample)
        sample[:, missing.all(axis=0)] = 0
        median = (np.nanmedian if missing.any() else np.median)(sample, axis=0)
        offsets = np.nan_to_num(sample - median)
        spread = 2 * np.abs(offsets).mean(axis=0)
        spread[spread == 0] = np.inf  # a constant column stays at 0 whatever comes later
        squashed = np.arcsinh(offsets / spread)
        factor = 1 / np.maximum(squashed.std(axis=0), 1e-6)
        varied = (offsets != 0).mean(axis=0)
        factor *= np.minimum(varied / SETTINGS.rare_share, 1) ** SETTINGS.rare_power
        gapped = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        return cls(median, spread, squashed.mean(axis=0), factor, gapped)

    def transform(self, X: Features) -> Rows:
        """Return float32 features with no missing value."""
        width = len(self.median)
        view = np.empty((X.shape[0], width + len(self.gapped)), np.float32)
        for rows in row_blocks(*view.shape):
            block = X[rows].toarray() if sparse.issparse(X) else X[rows]
            missing = np.isnan(block)
            offsets = np.clip((block - self.median) / self.spread, -1e30, 1e30).astype(np.float32)
            offsets[missing] = 0
            view[rows, :width] = (np.arcsinh(offsets) - self.mean) * self.factor
            view[rows, width:] = self.gap_weight * missing[:, self.gapped]
        return Rows(view)


@dataclass(frozen=True)
class Projection:
    """The main directions of a wide sparse X, whose columns keep the scale that they come in."""

    columns: IntArray  # those in use, the most used first
    axes: FloatArray  # (n_first_columns, n_components)
    n_dense: int = 0  # so many of the last `columns` pass into the view as they are

    @classmethod
    def fit(cls, X: Features, n_classes: int, rng: np.random.Generator, n_dense: int) -> Self:
        """Find the directions among the most used columns."""
        from sklearn.utils.extmath import randomized_svd

        dense = np.arange(X.shape[1] - n_dense, X.shape[1], dtype=np.int32)
        counts = np.bincount(X.indices, minlength=X.shape[1])[: X.shape[1] - n_dense]
        most = max(SETTINGS.linear_cells // n_classes, SETTINGS.linear_columns)
        n_columns = np.clip(np.count_nonzero(counts), 1, most)
        columns = np.argsort(-counts, kind="stable")[:n_columns].astype(np.int32)
        X = X[:, columns[: SETTINGS.projected_columns]].astype(np.float32)
        seed = int(rng.integers(2**31))
        _, _, axes = randomized_svd(
            X, min(SETTINGS.components, *X.shape), n_iter=2, random_state=seed
        )
        return cls(np.append(columns, dense), np.ascontiguousarray(axes.T, np.float16), n_dense)

    def transform(self, X: Features) -> Rows:
        """Return the used columns, and their projection at unit length."""
        used = sparse.csr_array(X)[:, self.columns].astype(np.float32)
        np.nan_to_num(used.data, copy=False)  # a dense X may have gaps
        view = used[:, : len(self.axes)] @ self._axes
        view /= np.linalg.norm(view, axis=1, keepdims=True) + np.float32(1e-12)
        if self.n_dense:
            view = np.hstack([view, used[:, -self.n_dense :].toarray()])
        return Rows(view, used)

    @cached_property
    def _axes(self) -> FloatArray:
        return self.axes.astype(np.float32)


def _sample(X: Features, n_rows: int, rng: np.random.Generator) -> Features:
    return X if X.shape[0] <= n_rows else X[np.sort(rng.choice(X.shape[0], n_rows, replace=False))]
