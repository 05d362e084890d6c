"""Row blocks, which keep temporary arrays in the cache and large inputs on disk."""

from collections.abc import Iterator

from unflip._core.types import Features

BLOCK_CELLS = 2**17
MIN_BLOCK_ROWS = 512  # fewer would make products with a K × K matrix wait on memory


def count_rows(X: Features) -> int:
    """Return the number of rows in any kind of X."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def row_blocks(
    n_rows: int, n_columns: int, cells: int = BLOCK_CELLS, least_rows: int = MIN_BLOCK_ROWS
) -> Iterator[slice]:
    """Yield consecutive slices that cover `n_rows` rows, each of about `cells` values."""
    step = max(least_rows, cells // max(n_columns, 1))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
