"""Held-out scores that a random forest gives for nothing: those of the trees that missed a row."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.utils import check_array

from unflip._core.threads import map_threads
from unflip._core.types import Classifier, Features, FloatArray, IntArray
from unflip._learners.external.pipelines import SharedSteps, final_step, is_blind_to_labels
from unflip._learners.folds import Fold

LEAST_TREES = 50
LEAST_VOTES = 6


def is_bagged(model: Classifier) -> bool:
    """Tell whether `model` is a forest in which enough trees miss each row.

    It may end a Pipeline, unless a transformer could pass a row's label on to those trees.
    """
    forest = final_step(model)
    is_forest = type(forest) in (RandomForestClassifier, ExtraTreesClassifier)
    has_bags = is_forest and forest.bootstrap and forest.n_estimators >= LEAST_TREES
    return bool(has_bags) and is_blind_to_labels(model)


def out_of_bag(
    forest: Classifier, X: Features, units: IntArray, n_classes: int
) -> tuple[FloatArray, IntArray]:
    """Score its training rows by the trees that saw nothing of their unit.

    Also return the rows that too few trees missed, which need folds instead.
    """
    sums, votes = np.zeros((len(units), n_classes)), np.zeros(len(units))
    if not is_bagged(forest):  # it lacks a class, and perhaps that class's rows
        return sums, np.arange(len(units))
    forest, X = SharedSteps(X).run(forest)
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)

    def score(pair: tuple[Any, IntArray]) -> tuple[IntArray, FloatArray]:
        tree, drawn = pair
        seen = np.zeros(len(units), bool)
        seen[units[drawn]] = True
        rows = np.flatnonzero(~seen[units])
        return rows, tree.predict_proba(X[rows]) if len(rows) else sums[:0]

    pairs = zip(forest.estimators_, forest.estimators_samples_, strict=True)
    for rows, proba in map_threads(score, pairs):
        sums[rows] += proba
        votes[rows] += 1
    return sums / np.maximum(votes, 1)[:, None], np.flatnonzero(votes < LEAST_VOTES)


def folds_for(rows: IntArray, folds: list[Fold], n_rows: int) -> list[Fold]:
    """Merge `folds` into as few as test some whole units without losing much to train on."""
    n_folds = min(10 * len(rows) // n_rows + 1, len(folds))
    tests = [np.intersect1d(rows, test) for _, test in folds]
    tests = [np.concatenate(tests[start::n_folds]) for start in range(n_folds)]
    return [(np.setdiff1d(np.arange(n_rows), test), test) for test in tests if len(test)]
