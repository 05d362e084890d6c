"""How alike two rows are, by one or several views of their features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from unflip._core.types import FloatArray, IntArray

SHARPNESS = 2.0  # the Gaussian kernel's exponent between two rows that are the usual distance apart
SCALING_ROWS = 5000
COMMON_SHARE = 0.05  # a sparse column in more of the rows is quicker to multiply as a dense one


@dataclass(frozen=True)
class Kernel:
    """A similarity of about 1 between a row and itself."""

    values: Any  # (n_rows, n_features), dense or CSR
    scale: FloatArray  # of each feature, or of all
    is_gaussian: bool

    @classmethod
    def linear(cls, values: Any, importance: FloatArray | float = 1.0) -> Self:
        """Return the inner product, scaled to the rows' usual length."""
        some = _some(values) * importance
        squares = some.data if sparse.issparse(some) else some.ravel()
        square = squares @ squares / some.shape[0] + 1e-12
        return cls(values, np.asarray(importance / np.sqrt(square), np.float32), False)

    @classmethod
    def gaussian(cls, values: FloatArray, importance: FloatArray | float = 1.0) -> Self:
        """Return a Gaussian kernel, scaled to the rows' usual distance."""
        square = 2 * (_some(values) * importance).var(axis=0).sum() + 1e-12
        return cls(values, np.asarray(importance * np.sqrt(SHARPNESS / square), np.float32), True)

    def __call__(self, rows: IntArray, others: IntArray) -> FloatArray:
        """Return the (len(rows), len(others)) similarities."""
        left, right = self.values[rows] * self.scale, self.values[others] * self.scale
        products: FloatArray = (
            _sparse_products(left, right) if sparse.issparse(left) else left @ right.T
        )
        if not self.is_gaussian:
            return products
        squares = np.square(left).sum(axis=1)[:, None] + np.square(right).sum(axis=1)
        return np.asarray(np.exp((2 * products - squares).clip(-25, 0)))

    def weighted_sums(self, others: IntArray, weights: FloatArray) -> FloatArray:
        """Return a linear kernel's ``self(all rows, others) @ weights``, without that matrix."""
        assert not self.is_gaussian
        coef = (self.values[others] * self.scale**2).T @ weights
        return np.asarray(self.values @ coef, np.float32)


class Similarity:
    """Kernels that are made when first needed, since only verified rows need them."""

    def __init__(self, make: Callable[[], Sequence[Kernel]] = tuple) -> None:
        self._make = make

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        """One for each view of the features, a linear one first; none if they are unknown."""
        return tuple(self._make())

    def __reduce__(self) -> tuple[Any, ...]:
        return Similarity, ()  # a pickled model must not carry its training rows away


def _some(values: Any) -> Any:
    return values[:: max(values.shape[0] // SCALING_ROWS, 1)]


def _sparse_products(left: Any, right: Any) -> FloatArray:
    counts = np.bincount(right.indices, minlength=right.shape[1])
    is_common = counts > max(COMMON_SHARE * right.shape[0], 2)
    common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common & (counts > 0))
    products = left[:, common].toarray() @ right[:, common].toarray().T
    return np.asarray(products + (left[:, rare] @ right[:, rare].T).toarray(), np.float32)
