"""Folds in which no row is scored by a model that saw it, its copies or its group."""

import warnings
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unflip._core.threads import one_blas_thread
from unflip._core.types import Features, IntArray
from unflip._learners.duplicates import duplicate_ids, value_ids
from unflip._learners.near_copies import near_copy_ids
from unflip._learners.sketches import sketch

Fold: TypeAlias = tuple[IntArray, IntArray]  # training rows, test rows

# Equal rows that are both this many and this large a share of X are not copies of one record but
# a common value of coarse features. Held out together, they would leave nothing to learn it from.
COMMON_ROWS, COMMON_SHARE = 50, 0.05
# Likewise, look-alikes that hold this share of a label's rows are a small, tight class.
CLASS_SHARE = 1 / 3


def row_units(X: Features, groups: Any = None, codes: IntArray | None = None) -> IntArray:
    """Give one number to each set of rows that are tied as copies, near-copies or by `groups`.

    Units are numbered in order of appearance, so they do not depend on what type X has.
    """
    units = duplicate_ids(X)
    n_rows = len(units)
    most = min(max(COMMON_ROWS, COMMON_SHARE * n_rows), n_rows - 1)
    units = _with_near_copies(X, units, codes, most)
    common = np.bincount(units) > most
    if common.any():
        units = np.where(common[units], len(common) + np.arange(n_rows), units)
    if groups is not None:
        if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
            raise ValueError(
                f"groups has shape {np.shape(groups)}; pass one value for each of {n_rows} rows."
            )
        units = _join(units, value_ids(np.asarray(groups).ravel().tolist()))
    first = _first_rows(units)[units]
    return np.asarray((first == np.arange(n_rows)).cumsum()[first] - 1)


def make_folds(
    units: IntArray,
    codes: IntArray,
    cv: Any,
    rng: np.random.RandomState | np.random.Generator,
    *,
    X: Features = None,
    groups: Any = None,
) -> list[Fold]:
    """Split rows so that each is tested at least once, and never against its own unit.

    A number `cv` gives shuffled folds, stratified by `codes`. Otherwise `cv` is a splitter, which
    is shown `X` and `groups`, or a list of splits; rows that it never tests get folds of their own.
    """
    if cv is None or isinstance(cv, Integral):
        n_folds = 5 if cv is None else int(cv)
        if n_folds < 2:
            raise ValueError(f"cv must be at least 2, or a splitter, not {cv}.")
        tests = _deal(units, codes, n_folds, rng)
        splits: list[Fold] = [(np.arange(len(units)), test) for test in tests]
    else:
        splits = _user_splits(cv, units if X is None else X, codes, groups)
        untested = np.ones(len(units), bool)
        for _, test in splits:
            untested[test] = False
        if len(rows := np.flatnonzero(untested)):
            tests = _deal(units[rows], codes[rows], 5, rng)
            splits += [(np.arange(len(units)), rows[test]) for test in tests]
    return [(_apart(train, test, units), test) for train, test in splits if len(test)]


def _with_near_copies(
    X: Features, equal: IntArray, codes: IntArray | None, most: float
) -> IntArray:
    """Join the sets of `equal` rows that are near-copies, into sets of at most `most` rows."""
    rng, is_first = np.random.default_rng(0), _first_rows(equal)[equal] == np.arange(len(equal))
    rows, near = np.flatnonzero(is_first), np.empty(equal.max() + 1, np.intp)
    with one_blas_thread():
        near[equal[rows]] = near_copy_ids(sketch(X, rows, rng), rng)
    units = near[equal]
    sizes = np.bincount(units)
    is_too_much = sizes > most
    if codes is not None:
        joined, n_codes = np.flatnonzero(sizes[units] > 1), codes.max() + 1
        pairs, counts = np.unique(units[joined] * n_codes + codes[joined], return_counts=True)
        is_class = (counts > 1) & (counts > CLASS_SHARE * np.bincount(codes)[pairs % n_codes])
        is_too_much[pairs[is_class] // n_codes] = True
    return np.where(is_too_much[units], len(sizes) + equal, units)


def _deal(
    units: IntArray, codes: IntArray, n_folds: int, rng: np.random.RandomState | np.random.Generator
) -> list[IntArray]:
    """Deal shuffled units out like cards, class by class and the largest first."""
    sizes = np.bincount(units)
    order = rng.permutation(np.flatnonzero(sizes))
    order = order[np.lexsort((-sizes[order], codes[_first_rows(units)[order]]))]
    fold_of_unit = np.zeros(len(sizes), np.intp)
    fold_of_unit[order] = np.arange(len(order)) % n_folds
    fold_of_row = fold_of_unit[units]
    return [np.flatnonzero(fold_of_row == fold) for fold in range(min(n_folds, len(order)))]


def _user_splits(cv: Any, X: Features, codes: IntArray, groups: Any) -> list[Fold]:
    from sklearn.model_selection import check_cv  # slow to load

    rows = np.arange(len(codes))
    with warnings.catch_warnings():
        # Neither holds here: `_apart` honours the groups, and a class may be absent from a fold.
        warnings.filterwarnings("ignore", "The groups parameter is ignored|The least populated")
        return [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, codes, groups)]


def _apart(train: IntArray, test: IntArray, units: IntArray) -> IntArray:
    """Drop the training rows that share a unit with a test row."""
    tested = np.zeros(units.max() + 1, bool)
    tested[units[test]] = True
    train = train[~tested[units[train]]]
    if not len(train):
        raise ValueError(
            "A fold has no rows left to train on once the copies and groups of its test rows are "
            "held out. Pass more distinct rows or groups, or a cv that keeps groups together."
        )
    return train


def _first_rows(units: IntArray) -> IntArray:
    first = np.full(units.max() + 1, len(units))
    np.minimum.at(first, units, np.arange(len(units)))
    return first


def _join(left: IntArray, right: IntArray) -> IntArray:
    """Merge two partitions of the rows: rows that are together in either end up together."""
    right = right + left.max() + 1
    size = right.max() + 1
    links = sparse.coo_array((np.ones(len(left), bool), (left, right)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][left])
