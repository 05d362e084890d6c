"""Any kind of X as a few numbers a row, with the distances between rows roughly kept."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.types import Features, FloatArray, IntArray
from unflip._learners.duplicates import table_columns, value_ids

SKETCH_CELLS, LEAST_WIDTH, MOST_WIDTH = 2**23, 16, 128
SCALING_ROWS = 1_000
TEXT_LENGTH = 1_000  # characters that are read of each text


def sketch(X: Features, rows: IntArray, rng: np.random.Generator) -> FloatArray:
    """Return (len(rows), width) values. Each column of a table counts alike, whatever its unit."""
    width = int(np.clip(SKETCH_CELLS // len(rows), LEAST_WIDTH, MOST_WIDTH))
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if X.shape[1] > MOST_WIDTH:
            return _of_sparse(X, rows, width, rng)
        return _of_numbers(X, rows, width, rng)
    numbers, others = _by_kind(X)
    parts = [_of_numbers(numbers, rows, width, rng)] if numbers.shape[1] else []
    parts += [_of_values(column[rows], width, rng) for column in others]
    total = np.zeros((len(rows), width), np.float32) if others or not parts else parts.pop()
    for part in parts:
        total[:, : part.shape[1]] += part
    return total


def _by_kind(X: Features) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """Split X into one array of its numbers, and each of its other columns."""
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        columns = list(table_columns(X))
    else:
        values = _as_array(X)
        values = values.reshape(len(values), -1)
        if values.dtype.kind in "biuf":
            return values, []
        columns = list(values.T)
    read = list(map(_as_numbers, columns))
    numbers = [column for column in read if column is not None]
    others = [column for column, found in zip(columns, read, strict=True) if found is None]
    return np.stack(numbers).T if numbers else np.empty((len(X), 0)), others


def _as_array(X: Features) -> NDArray[Any]:
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    try:
        return np.array(X, dtype=object if isinstance(X[0], str) else float)
    except (TypeError, ValueError):  # rows of several types or lengths
        return np.fromiter(X, object, len(X))


def _as_numbers(column: NDArray[Any]) -> NDArray[Any] | None:
    if column.dtype.kind in "biuf":
        return column
    if column.dtype.kind in "mM":
        return np.where(np.isnat(column), np.nan, column.astype(np.int64))
    try:
        return column.astype(float) if column.dtype == object else None
    except (TypeError, ValueError, OverflowError):
        return None


def _of_numbers(X: Features, rows: IntArray, width: int, rng: np.random.Generator) -> FloatArray:
    sample = np.concatenate([*_blocks(X, rows[:: len(rows) // SCALING_ROWS + 1])], dtype=float)
    is_known = np.abs(sample) < np.finfo(np.float32).max
    counts = np.maximum(is_known.sum(axis=0), 1)
    center = sample.sum(axis=0, where=is_known) / counts
    scale = np.sqrt(np.square(np.where(is_known, sample - center, 0)).sum(axis=0) / counts)
    factor = 1 / np.where(scale > 1e-30, scale, np.inf)
    n_columns = len(scale)
    projection = _directions(n_columns, width, rng) if n_columns > width else None
    result, start = np.empty((len(rows), min(n_columns, width)), np.float32), 0
    for block in _blocks(X, rows):
        kind = np.result_type(block, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            values = (block - center.astype(kind)).astype(np.float32, copy=False)
            values *= factor.astype(np.float32)
            values[~(np.abs(values) < 1e6)] = 0  # missing, infinite or absurd
        result[start : start + len(values)] = values if projection is None else values @ projection
        start += len(values)
    return result


def _blocks(X: Features, rows: IntArray) -> Iterator[NDArray[Any]]:
    for part in row_blocks(len(rows), X.shape[1], least_rows=16):
        yield X[rows[part]].toarray() if sparse.issparse(X) else X[rows[part]]


def _of_sparse(X: Features, rows: IntArray, width: int, rng: np.random.Generator) -> FloatArray:
    """Add each column, under a random sign, to a random one of `width`: the count sketch."""
    draws = rng.integers(2 * width, size=X.shape[1], dtype=np.int16)
    result = np.empty((len(rows), width), np.float32)
    for part in row_blocks(len(rows), X.nnz // X.shape[0] + width):
        block = X[rows[part]]
        cells = (block.data.astype(np.float32), draws[block.indices], block.indptr)
        sums = sparse.csr_array(cells, shape=(block.shape[0], 2 * width)).toarray()
        np.nan_to_num(sums, copy=False, posinf=0, neginf=0)
        result[part] = sums[:, :width] - sums[:, width:]
    return result


def _of_values(column: NDArray[Any], width: int, rng: np.random.Generator) -> FloatArray:
    """Give a text the sum of its words' random directions, and any other value one of its own."""
    from sklearn.feature_extraction.text import HashingVectorizer

    _, first, ids = np.unique(value_ids(column), return_index=True, return_inverse=True)
    texts = [value[:TEXT_LENGTH] if isinstance(value, str) else "" for value in column[first]]
    counts = HashingVectorizer(token_pattern=r"\w+", dtype=np.float32).transform(texts)
    words, columns = np.unique(counts.indices, return_inverse=True)
    counts = sparse.csr_array((counts.data, columns, counts.indptr), (len(texts), len(words)))
    values = counts @ _directions(len(words), width, rng)
    is_wordless = ~values.any(axis=1)
    values[is_wordless] = _directions(int(is_wordless.sum()), width, rng)
    return np.asarray(values[ids])


def _directions(n_rows: int, width: int, rng: np.random.Generator) -> FloatArray:
    signs = 2 * rng.integers(2, size=(n_rows, width), dtype=np.int8) - 1
    return np.asarray(signs / np.float32(width**0.5))
