"""Row blocks, which keep temporary arrays in the cache and large inputs on disk."""

from collections.abc import Iterator

BLOCK_CELLS = 2**17
MIN_BLOCK_ROWS = 512  # fewer would make products with a K × K matrix wait on memory


def row_blocks(n_rows: int, n_columns: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Yield consecutive slices that cover `n_rows` rows, each of about `cells` values."""
    step = max(MIN_BLOCK_ROWS, cells // max(n_columns, 1))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def even_blocks(n_rows: int, n_columns: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Return slices of equal length, for threads to share."""
    n_blocks = max(n_rows * n_columns // cells, 1)
    step = -(-n_rows // (n_blocks + n_blocks % 2 * (n_blocks > 1)))
    return [slice(start, start + step) for start in range(0, n_rows, step)]
