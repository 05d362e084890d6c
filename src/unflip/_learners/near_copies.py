"""Which rows are near-copies: a few rows that are much nearer to each other than to any other.

Ordinary neighbours have no such gap around them, so they do not chain into large sets.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unflip._core.blocks import row_blocks
from unflip._core.types import FloatArray, IntArray

MOST_COPIES = 16  # more rows than this are a cluster, which a learner must be allowed to see
NEAR = 0.5  # a copy's distance, at most, over that between two rows drawn at random
GAP = 0.6  # a copy's distance, at most, over that to the nearest row that is none
CHANCE = 0.002  # of ordinary rows that may show such a gap; in few dimensions it must be wider
FALSE_SHARE = 0.1  # or of the rows that show one, where many do
# Rows are compared within blocks of look-alikes, which each round draws anew.
PAIRS_A_ROUND, LEAST_BLOCK, MOST_ROUNDS = 2**21, 64, 8
HASH_BITS = 24
TINY = 1e-30
ROUNDING = 8  # units in the last place, by which a product of rows may be off
FEW_DIMENSIONS = 3  # in which neighbours are too close for single precision


def near_copy_ids(points: FloatArray, rng: np.random.Generator) -> IntArray:
    """Give near-copies among distinct `points` the same number, and all others their own."""
    n_rows = len(points)
    ids = np.arange(n_rows)
    if n_rows <= 2 * MOST_COPIES:
        return ids
    size = min(max(PAIRS_A_ROUND // n_rows, LEAST_BLOCK), n_rows)
    pairs = rng.integers(n_rows, size=(2, 500))
    reach = NEAR**2 * float(np.median(np.square(points[pairs[0]] - points[pairs[1]]).sum(axis=1)))
    for _ in range(MOST_ROUNDS if size < n_rows else 1):
        n_before = ids.max()
        left, right = ids[_links(points, _look_alikes(points, size, rng), reach)]
        graph = sparse.coo_array((np.ones(len(left), bool), (left, right)), (n_before + 1,) * 2)
        ids = connected_components(graph, directed=False)[1][ids]
        if n_before - ids.max() <= 2 * CHANCE * n_rows:
            break
    return np.where(np.bincount(ids)[ids] > MOST_COPIES, n_rows + np.arange(n_rows), ids)


def _look_alikes(points: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """Sort rows by their sides of random planes, and cut that order into (n_blocks, size)."""
    n_rows, width = points.shape
    planes = rng.normal(size=(width, HASH_BITS)).astype(np.float32)
    sample = points[rng.integers(n_rows, size=(HASH_BITS, 5))]
    # Near the middle, but not all through one point, which would leave a line or a plane uncut.
    offsets = np.median(np.einsum("brw,wb->br", sample, planes), axis=1)
    keys, powers = np.empty(n_rows), 2 ** np.arange(HASH_BITS, dtype=np.float32)
    for rows in row_blocks(n_rows, HASH_BITS):
        heights = points[rows] @ planes
        keys[rows] = (heights > offsets) @ powers
        keys[rows] += np.arctan(heights[:, 0] / width) / np.pi  # orders the rows of one cell
    starts = np.linspace(0, n_rows - size, -(-n_rows // size)).astype(np.intp)
    return np.asarray(np.argsort(keys)[starts[:, None] + np.arange(size)])


def _links(points: FloatArray, blocks: IntArray, reach: float) -> IntArray:
    """Return (2, n_links) rows of one block, each of which counts the other among its copies."""
    n_blocks, size = blocks.shape
    sample = _squared_distances(points[blocks[:: n_blocks // 4 + 1]], 2 * LEAST_BLOCK)
    gap, found = _telling_gap(sample.reshape(-1, size)), []
    for part in row_blocks(n_blocks, size * size, least_rows=1):
        squares = _squared_distances(points[blocks[part]])
        radius = _copy_radius(squares.reshape(-1, size), reach, gap).reshape(-1, size)
        block, row = np.nonzero(radius)
        is_near = squares[block, row] <= np.minimum(radius[block, row, None], radius[block])
        at, other = np.nonzero(is_near)
        found.append(blocks[part][block[at], [row[at], other]])
    return np.concatenate(found, axis=1)


def _squared_distances(blocks: FloatArray, n_rows: int | None = None) -> FloatArray:
    """From the first `n_rows` rows of each block to all of its rows; infinite to themselves."""
    kind = np.float64 if blocks.shape[2] <= FEW_DIMENSIONS else np.float32
    blocks = blocks - blocks.mean(axis=1, keepdims=True, dtype=kind)
    lengths = np.einsum("brw,brw->br", blocks, blocks) * (1 + ROUNDING * np.finfo(kind).eps)
    squares = blocks[:, :n_rows] @ (-2 * blocks.transpose(0, 2, 1))
    squares += lengths[:, :n_rows, None]
    squares += lengths[:, None, :]
    own = np.arange(squares.shape[1])
    squares[:, own, own] = np.inf
    return np.asarray(squares)


def _telling_gap(squares: FloatArray) -> float:
    """Return the squared ratio of distances that is too small to be chance.

    In d dimensions, twice as many neighbours lie 2^(1/d) times as far, and the nearest is within
    a share r of the next one's distance with the chance r^d.
    """
    nearest = np.maximum(np.sort(squares, axis=1), TINY).astype(float)
    growth = np.median(np.log2(nearest[:, 2 * MOST_COPIES - 1] / nearest[:, MOST_COPIES - 1]))
    ratios = np.sort((nearest[:, : MOST_COPIES - 1] / nearest[:, 1:MOST_COPIES]).min(axis=1))
    shares = np.arange(1, len(ratios) + 1) / len(ratios)
    telling = ratios[ratios <= (FALSE_SHARE * shares) ** growth]  # Benjamini and Hochberg's rule
    chance = max(CHANCE, FALSE_SHARE * len(telling) / len(ratios))
    return float(min(GAP**2, chance**growth))


def _copy_radius(squares: FloatArray, reach: float, gap: float) -> FloatArray:
    """Return each row's squared distance to its farthest copy; 0 if it has none."""
    radius, least = np.zeros(len(squares), squares.dtype), np.maximum(squares.min(axis=1), TINY)
    rows = np.flatnonzero(least < reach)
    # A cheap first test: with a gap, few rows are about as near as the nearest.
    rows = rows[np.count_nonzero(gap * squares[rows] < least[rows, None], axis=1) < MOST_COPIES]
    nearest = np.maximum(np.sort(squares[rows], axis=1)[:, :MOST_COPIES], TINY)
    inner, outer = nearest[:, :-1], nearest[:, 1:]
    radius[rows] = np.where((inner < gap * outer) & (inner < reach), inner, 0).max(axis=1)
    return radius
