"""A random forest as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.types import FloatArray, IntArray

DENSE_VOTES = 20  # a sparse product costs about as much for each vote as so many dense values
WALKERS = 2**16  # pairs of a row and a tree


@dataclass(frozen=True)
class Forest:
    """All trees' nodes, end to end. A leaf is its own child on both sides."""

    roots: IntArray
    feature: IntArray
    threshold: FloatArray
    children: IntArray  # (2 · n_nodes,): left, right, left, right…
    shares: Any  # sparse, (n_nodes, n_classes): each leaf's classes

    def scores(self, X: FloatArray) -> FloatArray:
        """Average the class shares of the leaves that each row falls in."""
        blocks = row_blocks(len(X), len(self.roots), 2**19)
        return np.concatenate([self.votes(self._leaves(X[rows])) for rows in blocks])

    def _leaves(self, X: FloatArray) -> IntArray:
        """Return (n_rows, n_trees) leaves, a few trees at a time so that they stay in the cache."""
        groups = np.array_split(self.roots, -(-len(self.roots) * len(X) // WALKERS))
        return np.concatenate([self._walk(X, roots) for roots in groups]).T

    def _walk(self, X: FloatArray, roots: IntArray) -> IntArray:
        leaves = roots.astype(np.intp).repeat(len(X))
        moving, nodes = np.arange(len(leaves)), leaves
        starts, values = np.tile(np.arange(len(X)) * X.shape[1], len(roots)), X.ravel()
        while len(moving):
            for _ in range(4):  # dropping the rows that have arrived costs as much as a step
                right = values.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + right).astype(np.intp)
            leaves[moving] = nodes
            onward = np.flatnonzero(self.children.take(2 * nodes) != nodes)
            moving, nodes, starts = moving.take(onward), nodes.take(onward), starts.take(onward)
        return leaves.reshape(len(roots), len(X))

    def votes(self, leaves: IntArray) -> FloatArray:
        """Average over each row's (n_rows, n_trees) leaves. A tree at −1 has no vote."""
        votes = leaves >= 0
        n_votes = votes.sum(axis=1)
        weights = np.repeat(1 / np.maximum(n_votes, 1), n_votes).astype(np.float32)
        visits = sparse.csr_array(
            (weights, leaves[votes], np.append(0, n_votes.cumsum())),
            shape=(len(leaves), len(self.feature)),
        )
        if DENSE_VOTES * visits.nnz > np.prod(self.shares.shape):
            return np.asarray(visits @ self.shares.toarray())
        return np.asarray((visits @ self.shares).toarray())
