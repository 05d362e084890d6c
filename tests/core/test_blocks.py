from hypothesis import given
from hypothesis import strategies as st

from unflip._core.blocks import BLOCK_CELLS, MIN_BLOCK_ROWS, row_blocks


@given(st.integers(0, 20_000), st.integers(0, 5000))
def test_blocks_cover_each_row_once_and_are_bounded(n_rows, n_columns):
    blocks = [range(block.start, block.stop) for block in row_blocks(n_rows, n_columns)]
    assert [row for block in blocks for row in block] == list(range(n_rows))
    assert all(len(b) <= MIN_BLOCK_ROWS or len(b) * n_columns <= BLOCK_CELLS for b in blocks)
