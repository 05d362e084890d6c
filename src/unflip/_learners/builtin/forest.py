"""A random forest as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from unflip._core.types import FloatArray, IntArray

DENSE_CLASSES = 20  # a sparse product costs about as much for each vote as so many dense values
WALKERS = 2**17  # pairs of a row and a tree; with fewer, threads wait for the interpreter lock
FEATURE_BITS = 32
FIRST_STEPS, LATER_STEPS = 8, 4  # before those that have arrived are dropped, which costs a step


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
        X, n_trees = np.ascontiguousarray(X, np.float32), len(self.roots)
        # A few trees at a time, so that they stay in the cache.
        groups = np.array_split(self.roots, min(-(-n_trees * len(X) // WALKERS), n_trees))
        leaves = np.concatenate([self._walk(X, roots) for roots in groups]).T.ravel()
        weights = np.full(len(leaves), 1 / n_trees, np.float32)
        return self._sum_shares(weights, leaves, np.arange(0, len(leaves) + 1, n_trees))

    def votes(self, leaves: IntArray) -> FloatArray:
        """Average over each row's (n_rows, n_trees) leaves. A tree at −1 has no vote."""
        votes = leaves >= 0
        n_votes = votes.sum(axis=1)
        weights = np.repeat(1 / np.maximum(n_votes, 1), n_votes).astype(np.float32)
        return self._sum_shares(weights, leaves[votes], np.append(0, n_votes.cumsum()))

    def first_trees(self, n_trees: int) -> "Forest":
        """Return a forest of at most so many of these trees."""
        end = self.roots[n_trees] if n_trees < len(self.roots) else len(self.feature)
        nodes = (
            self.feature[:end].copy(),
            self.threshold[:end].copy(),
            self.children[: 2 * end].copy(),
        )
        return Forest(self.roots[:n_trees], *nodes, self.shares[:end])

    def _walk(self, X: FloatArray, roots: IntArray) -> IntArray:
        """Return (n_trees, n_rows) leaves."""
        children, threshold = self._by_side
        states = self._states(roots).repeat(len(X))
        leaves, moving = np.empty_like(states), np.arange(len(states))
        starts, values = np.tile(np.arange(len(X)) * X.shape[1], len(roots)), X.ravel()
        n_steps = FIRST_STEPS
        while len(moving):
            for _ in range(n_steps):
                sides = states >> FEATURE_BITS
                states &= 2**FEATURE_BITS - 1
                states += starts
                sides += values.take(states, mode="clip") > threshold.take(sides, mode="clip")
                states = children.take(sides, mode="clip")
            leaves[moving] = sides = states >> FEATURE_BITS
            onward = np.flatnonzero(children.take(sides) != states)
            moving, states, starts = moving.take(onward), states.take(onward), starts.take(onward)
            n_steps = LATER_STEPS
        return (leaves >> 1).reshape(len(roots), len(X))

    def _states(self, nodes: IntArray) -> IntArray:
        """Pack each node's number, doubled, with its feature, which saves a look-up a step."""
        return (2 * nodes.astype(np.int64)) << FEATURE_BITS | self.feature[nodes]

    def _sum_shares(self, weights: FloatArray, leaves: IntArray, starts: IntArray) -> FloatArray:
        visits = sparse.csr_array((weights, leaves, starts), (len(starts) - 1, len(self.feature)))
        sums = visits @ self._shares
        return np.asarray(sums.toarray() if sparse.issparse(sums) else sums)

    @cached_property
    def _by_side(self) -> tuple[IntArray, FloatArray]:
        """The nodes numbered in twos, so that adding a comparison leads to a child."""
        return self._states(self.children), self.threshold.repeat(2)

    @cached_property
    def _shares(self) -> Any:
        return self.shares.toarray() if self.shares.shape[1] <= DENSE_CLASSES else self.shares
