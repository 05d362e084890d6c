"""Which rows have the same features, by hashing: in linear time and for any kind of X."""

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.types import Features, IntArray

GLANCE_COLUMNS = 8


def duplicate_ids(X: Features) -> IntArray:
    """Give equal rows the same number and others different ones, from 0 up."""
    if sparse.issparse(X):
        hashes = _hash_sparse(X)
    elif hasattr(X, "columns") and hasattr(X, "dtypes"):  # pandas or Polars
        hashes = _hash_table(X)
    elif isinstance(X, list | tuple):
        return value_ids(X)
    else:
        values = np.asarray(X)
        values = values.reshape(len(values), -1)
        if values.dtype.kind not in "biuf":
            return value_ids(values[:, 0] if values.shape[1] == 1 else values.tolist())
        hashes = _hash_dense(values)
    return np.unique(hashes, return_inverse=True)[1]


def value_ids(values: Any) -> IntArray:
    """Give each distinct item of a sequence, hashable or not, a number from 0 up."""
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(_key(value), len(seen)) for value in values], np.intp)


def table_columns(table: Any) -> Iterator[NDArray[Any]]:
    """Yield the columns of a pandas or Polars DataFrame."""
    for at, name in enumerate(table.columns):
        yield np.asarray(table.iloc[:, at] if hasattr(table, "iloc") else table[name])


def _key(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    if isinstance(value, dict):
        return frozenset((name, _key(item)) for name, item in value.items())
    if isinstance(value, int | float):
        return value if value == value else None
    return pickle.dumps(value)


def _hash_dense(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash a few columns first, and the others only in rows that those do not tell apart."""
    hashes = _hash_rows(values[:, :GLANCE_COLUMNS])
    if values.shape[1] > GLANCE_COLUMNS:
        _, ids, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        alike = np.flatnonzero(counts[ids] > 1)
        for part in row_blocks(len(alike), values.shape[1]):
            hashes[alike[part]] = _hash_rows(values[alike[part]])
    return hashes


def _hash_rows(values: NDArray[Any]) -> NDArray[np.uint64]:
    salts = _mix(np.arange(1, values.shape[1] + 1, dtype=np.uint64))
    blocks = row_blocks(*values.shape)
    return np.concatenate([_mix(_bits(values[rows]) + salts).sum(axis=1) for rows in blocks])


def _hash_table(table: Any) -> NDArray[np.uint64]:
    hashes = np.zeros(len(table), np.uint64)
    for column in table_columns(table):
        hashes = _mix(
            hashes + _bits(column if column.dtype.kind in "biufmM" else value_ids(column))
        )
    return hashes


def _hash_sparse(X: Features) -> NDArray[np.uint64]:
    X = sparse.csr_array(X)
    cells = _mix(_bits(X.data) + _mix(X.indices.astype(np.uint64) + np.uint64(1)))
    cells[X.data == 0] = 0
    running = np.concatenate([np.zeros(1, np.uint64), cells.cumsum()])
    return np.asarray(np.diff(running[X.indptr]))


def _bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    if values.dtype.kind != "f":
        return values.astype(np.int64).view(np.uint64)
    floats = np.add(values, 0.0, dtype=np.float64)  # −0 becomes 0
    floats[np.isnan(floats)] = np.nan  # NaN has many bit patterns
    return floats.view(np.uint64)  # type: ignore[no-any-return]


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble 64-bit words with the finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
