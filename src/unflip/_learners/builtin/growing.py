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
from unflip._learners.builtin.settings import SETTINGS

THREAD_CELLS = 2500
GLANCE_ROWS = 500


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
    share = min(SETTINGS.in_bag, SETTINGS.tree_share + SETTINGS.tree_rows / len(X))
    n_bagged = max(1, int(n_units * share))
    affordable = SETTINGS.forest_rows * n_units // (n_bagged * len(X))
    n_trees = np.clip(affordable, SETTINGS.least_trees, SETTINGS.most_trees)
    n_features = min(int(np.sqrt(X.shape[1]) + 0.5), SETTINGS.split_features)
    # Random cuts need no sorting. Among indicators, they lose the few columns of numbers.
    usual = (
        (ExtraTreeClassifier, SETTINGS.random_cut_factor)
        if _is_continuous(X)
        else (DecisionTreeClassifier, 1)
    )

    def grow(seed: int) -> _Tree:
        bagged, own_rng = np.zeros(n_units, bool), np.random.default_rng(seed)
        bagged[own_rng.choice(n_units, n_bagged, replace=False)] = True
        bag = np.flatnonzero(bagged[units])
        # A split's cost grows with the classes, and a few dealt into one rarely meet in a node.
        # With under two rows a class, scikit-learn would take them for a regression's targets.
        n_groups = min(SETTINGS.split_classes, max(len(bag) // 2, 10))
        groups = own_rng.permutation(n_classes)[codes] % n_groups if n_classes > n_groups else codes
        # A narrower choice of random cuts adds variety, but needs labels that it can follow.
        kind, factor = (ExtraTreeClassifier, 2) if leaf_rows == 1 and seed % 2 else usual
        tree = kind(
            min_samples_leaf=leaf_rows,
            max_features=min(n_features * factor, X.shape[1]),
            random_state=seed,
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree.fit(X[bag], groups[bag], weights[bag], check_input=False)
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
    importance = np.mean([tree.importance for tree in trees], axis=0)
    return GrownForest(forest, held_out, importance)


def _is_continuous(X: FloatArray) -> bool:
    """Whether most columns take more than two values."""
    steps = np.diff(np.sort(X[:: len(X) // GLANCE_ROWS + 1], axis=0), axis=0)
    return bool(np.mean(np.count_nonzero(steps, axis=0) > 1) > 0.5)


class _Tree(NamedTuple):
    feature: IntArray
    threshold: FloatArray
    children: IntArray  # (n_nodes, 2)
    leaves: IntArray  # of every row
    in_bag: BoolArray
    importance: FloatArray
