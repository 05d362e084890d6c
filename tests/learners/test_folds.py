import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import model_selection as ms

from unflip._learners.folds import make_folds, row_units

KINDS = [
    np.asarray,
    np.float32,
    np.ndarray.tolist,
    pd.DataFrame,
    pl.DataFrame,
    sparse.csr_matrix,
    sparse.coo_array,
    lambda X: pa.Table.from_pandas(pd.DataFrame(X)),
    lambda X: X.astype(object),
    lambda X: X.reshape(len(X), 3, 4),
    lambda X: ["w" + "".join(map(str, row)) for row in X],
    lambda X: pd.Series(["w" + "".join(map(str, row)) for row in X]),
    lambda X: [dict(enumerate(row)) for row in X.tolist()],
    list,
    lambda X: pd.DataFrame(X).astype({0: str, 10: "category", 11: "Int64"}),
]


@pytest.mark.parametrize("kind", KINDS)
def test_units_are_the_sets_of_equal_rows(kind):
    X = (np.random.default_rng(0).uniform(size=(200, 12)) < 0.3).astype(int)
    X[150:] = X[:50]
    seen = {}
    assert row_units(kind(X)).tolist() == [seen.setdefault(tuple(row), len(seen)) for row in X]


@pytest.mark.parametrize("kind", [np.array, list, pd.DataFrame])
def test_missing_values_and_zeros_equal_themselves(kind):
    X = [[np.nan, 0.0], [-np.nan, -0.0], [0.0, np.nan]]
    assert row_units(kind(X)).tolist() == [0, 0, 1]


def test_a_stored_zero_is_a_zero():
    X = sparse.csr_array(([1.0, 0.0, 1.0], [0, 1, 0], [0, 2, 3, 3]))
    assert row_units(X).tolist() == [0, 0, 1]


def test_duplicates_chain_groups_together():
    assert row_units(["a", "b", "b", "c", "d"], list("xxyyz")).tolist() == [0, 0, 0, 0, 1]
    with pytest.raises(ValueError, match="groups has shape"):
        row_units(["a", "b"], [1])


def test_common_values_of_coarse_features_are_not_copies():
    units = row_units(np.array([[0]] * 100 + [[1]] * 100 + [[2]] * 2))
    assert units.tolist() == [*range(201), 200]


@given(st.integers(2, 7), st.integers(0, 99))
def test_folds_are_stratified_and_test_each_row_once(n_folds, seed):
    rng = np.random.RandomState(seed)
    codes = np.sort([*rng.randint(3, size=100), 3])
    folds = make_folds(np.arange(101), codes, n_folds, rng)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(101))
    counts = np.array([np.bincount(codes[test], minlength=4) for _, test in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert all(len(train) + len(test) == 101 for train, test in folds)


@pytest.mark.parametrize(
    "cv",
    [
        3,
        None,
        ms.KFold(3),
        ms.StratifiedKFold(3),
        ms.GroupKFold(3),
        ms.ShuffleSplit(2, random_state=0),
        ms.RepeatedKFold(random_state=0),
        ms.TimeSeriesSplit(3),
        [(np.arange(120) < 60, np.arange(120) >= 60)],
    ],
)
def test_any_splitter_tests_every_row_away_from_its_unit(cv):
    rng = np.random.RandomState(0)
    X, groups = rng.randint(500, size=(120, 1)), np.arange(120) // 2
    codes = np.r_[2, rng.randint(2, size=119)]
    folds = make_folds(row_units(X, groups), codes, cv, rng, X=X, groups=groups)
    assert_array_equal(np.unique(np.concatenate([test for _, test in folds])), range(120))
    for train, test in folds:
        assert not np.isin(X[test], X[train]).any()
        assert not np.isin(groups[test], groups[train]).any()


def test_impossible_folds_are_refused():
    rng, codes = np.random.RandomState(0), np.array([0, 1, 0])
    with pytest.raises(ValueError, match="cv must be at least 2"):
        make_folds(np.arange(3), codes, 1, rng)
    with pytest.raises(ValueError, match="no rows left to train on"):
        make_folds(np.zeros(3, int), codes, 5, rng)
