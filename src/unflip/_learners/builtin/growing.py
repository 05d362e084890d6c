"""Grow a random forest on whole units, with scikit-learn's trees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from unflip._core.threads import map_threads
from unflip._core.types import BoolArray, FloatArray, IntArray
from unflip._learners.builtin.forest import Forest

LEAST_TREES, MOST_TREES = 48, 160
FOREST_ROWS = 320_000  # the rows of all trees together, which sets their number
IN_BAG = 0.6
TREE_ROWS = 6000  # and a tenth of the rows beyond
MAX_SPLIT_FEATURES = 16
SPLIT_CLASSES = 128
THREAD_CELLS = 2500


@dataclass(frozen=True)
class GrownForest:
    """A forest, and what it says of the rows and features that it was grown on."""

    model: Forest
    held_out: FloatArray  # from the trees that saw nothing of the row's unit
    importance: FloatArray


def grow_forest(
    X: FloatArray,
    targets: FloatArray,
    units: IntArray,
    weights: FloatArray,
    leaf_rows: int,
    rng: np.random.Generator,
) -> GrownForest:
    """Split on each row's likeliest class in `targets`, weighted by how sure that is."""
    codes, weights = targets.argmax(axis=1), weights * targets.max(axis=1) ** 2
    n_units, n_classes = units.max() + 1, targets.shape[1]
    is_many = n_classes > SPLIT_CLASSES
    n_bagged = max(1, int(n_units * min(IN_BAG, 0.1 + TREE_ROWS / len(X))))
    n_trees = np.clip(FOREST_ROWS * n_units // (n_bagged * len(X)), LEAST_TREES, MOST_TREES)
    n_features = min(int(np.sqrt(X.shape[1]) + 0.5), MAX_SPLIT_FEATURES)

    def grow(seed: int) -> _Tree:
        bagged, own_rng = np.zeros(n_units, bool), np.random.default_rng(seed)
        bagged[own_rng.choice(n_units, n_bagged, replace=False)] = True
        bag = np.flatnonzero(bagged[units])
        # A split's cost grows with the classes, and a few dealt into one rarely meet in a node.
        kinds = own_rng.permutation(n_classes)[codes] % SPLIT_CLASSES if is_many else codes
        # Random cuts add variety, but need a wider choice, and labels that they can follow.
        is_extra = leaf_rows == 1 and seed % 2
        tree = (ExtraTreeClassifier if is_extra else DecisionTreeClassifier)(
            min_samples_leaf=leaf_rows,
            max_features=min(n_features * (1 + is_extra), X.shape[1]),
            random_state=seed,
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree.fit(X[bag], kinds[bag], weights[bag], check_input=False)
        nodes = tree.tree_
        children = np.column_stack([nodes.children_left, nodes.children_right])
        return _Tree(
            np.maximum(nodes.feature, 0).astype(np.int32),
            nodes.threshold.astype(np.float32),
            np.where(children < 0, np.arange(len(children))[:, None], children).astype(np.int32),
            tree.apply(X, check_input=False).astype(np.int32),
            bagged[units],
            tree.feature_importances_,
        )

    seeds = (rng.integers(2**30) + np.arange(n_trees)).tolist()
    # Small trees spend their time in scikit-learn's Python, where threads take turns.
    trees = [*(map_threads if len(X) * n_features > THREAD_CELLS else map)(grow, seeds)]
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees)], dtype=np.int32)
    n_nodes, roots = roots[-1], roots[:-1]
    leaves = np.column_stack([tree.leaves for tree in trees]) + roots
    in_bag = np.column_stack([tree.in_bag for tree in trees])
    rows, at = np.nonzero(in_bag)[0], leaves[in_bag]
    mass = (weights[rows] / np.bincount(at, weights[rows])[at]).astype(np.float32)
    forest = Forest(
        roots,
        np.concatenate([tree.feature for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        np.vstack([tree.children + root for tree, root in zip(trees, roots, strict=True)]).ravel(),
        sparse.csr_array((mass, (at, codes[rows].astype(np.int32))), shape=(n_nodes, n_classes)),
    )
    held_out = forest.votes(np.where(in_bag, -1, leaves))
    return GrownForest(forest, held_out, np.mean([tree.importance for tree in trees], axis=0))


class _Tree(NamedTuple):
    feature: IntArray
    threshold: FloatArray
    children: IntArray  # (n_nodes, 2)
    leaves: IntArray  # of every row
    in_bag: BoolArray
    importance: FloatArray
