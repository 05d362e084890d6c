import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unflip._core.encoding import MISSING, count_pairs, describe
from unflip._core.labels import read_labels

CONTAINERS = [list, tuple, np.array, pd.Series, pd.Categorical, pl.Series, pd.array, pd.DataFrame]
CLASS_SETS = [
    ["cat", "dog"],
    [False, True],
    [1.0, 2.0],
    [3, 70],
    [-1, 1],
    [0, 10**12],
    ["None", "nan"],
]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_kind_of_label_gives_the_same_codes(container):
    for classes in CLASS_SETS:
        labels = read_labels(container([classes[code] for code in (1, 0, 0, 1)]))
        assert labels.given.tolist() == [1, 0, 0, 1]
        assert labels.classes.tolist() == classes
        assert labels.classes.dtype == np.array(classes).dtype
        assert not labels.is_verified.any()


@given(
    st.lists(st.integers(-3, 2000) | st.integers(0, 5), min_size=2).filter(
        lambda y: len(set(y)) > 1
    )
)
def test_codes_lead_back_to_the_labels(y):
    labels = read_labels(np.array(y))
    assert labels.classes[labels.given].tolist() == y
    assert labels.classes.tolist() == sorted(set(y))


@pytest.mark.parametrize(
    "checked",
    [
        [None, 5, np.nan, 1],
        np.array([np.nan, 5, np.nan, 1]),
        pd.array([None, 5, None, 1], "Int64"),
        pl.Series([None, 5, None, 1]),
        np.ma.masked_array([0, 5, 0, 1], [True, False, True, False]),
    ],
)
def test_verified_labels_join_the_classes_and_fill_gaps(checked):
    labels = read_labels([1, 2, 2, None], y_verified=checked)
    assert labels.classes.tolist() == [1, 2, 5]
    assert labels.classes.dtype.kind == "i"
    assert labels.given.tolist() == [0, 1, 1, MISSING]
    assert labels.verified.tolist() == [MISSING, 2, MISSING, 0]
    assert labels.best_known.tolist() == [0, 2, 1, 0]


def test_a_column_with_no_verified_row_is_fine():
    for nothing in ([None, None], np.full(2, np.nan)):
        assert read_labels(["a", "b"], y_verified=nothing).verified.tolist() == [MISSING] * 2


def test_labels_fix_the_order_and_may_add_classes():
    labels = read_labels(["a", "b"], labels=["c", "b", "a"])
    assert (labels.given.tolist(), labels.n_classes) == ([2, 1], 3)


def test_large_integers_stay_apart():
    y = np.array([1, 2**63 + 1, 2**63 + 2], np.uint64)
    assert read_labels(y).classes.tolist() == y.tolist()


def test_dates_are_classes_too():
    y = np.array(["2020-01-02", "2020-01-01"], "datetime64[ns]")
    labels = read_labels(y)
    assert_array_equal(pd.to_datetime(labels.classes[labels.given]), y)


def test_rows_can_be_selected_and_the_index_is_kept_until_then():
    y = pd.Series([0, 1, 1], index=list("xyz"))
    labels = read_labels(y, y_verified=[None, 0, None], inclusion_probability=[np.nan, 0.5, 0])
    assert list(labels.index) == list("xyz")
    part = labels[1:2]
    assert (len(part), part.given, part.verified, part.inclusion_probability) == (1, 1, 0, 0.5)


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (None, {}, "target y is None"),
        ([], {}, "empty"),
        ([0, 1, np.nan], {}, r"missing label .* row 2"),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), {}, r"missing label .* row 1"),
        (pl.Series(["a", None, "b"]), {}, r"missing label .* row 1"),
        ([0, 1, None], {"y_verified": [0, None, None]}, r"missing label .* row 2"),
        ([0.5, 1], {}, "continuous"),
        ([0, 1j], {}, "Complex"),
        ([0, np.inf], {}, "continuous"),
        (np.eye(2), {}, "Multi-label"),
        ([[0, 1], [1]], {}, "several labels"),
        ([(0, 1), (1,)], {}, "several labels"),
        (["a", "a"], {}, "one class only, 'a'"),
        ([1, "1"], {}, "mix types"),
        ([0, 1], {"y_verified": ["0", None]}, "mix types"),
        ([0, 1], {"y_verified": [0]}, "y has 2 rows but y_verified has 1"),
        ([0, 2], {"labels": [0, 1]}, "holds 2 in row 1"),
        ([0, 1], {"labels": [0, 1, 1]}, "each class once"),
        ([0, 1], {"labels": [0, 1, None]}, "no missing value"),
        ([0, 1], {"labels": [0, 1, None, 1]}, "each class once"),
        ([0, 1], {"y_verified": [None, 1], "inclusion_probability": 0}, "is 0.0 in row 1"),
        ([0, 1], {"y_verified": [None, 1], "inclusion_probability": [1]}, "has shape"),
    ],
)
def test_bad_labels_are_named(y, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_labels(y, **arguments)


def test_pairs_are_counted():
    assert count_pairs(np.array([0, 0, 1]), np.array([1, 1, 1]), 2).tolist() == [[0, 2], [0, 1]]


def test_long_lists_of_classes_are_cut_short():
    assert describe(list(range(100)), most=2) == "[0, 1, …]"


@pytest.mark.parametrize(
    ("y", "blank"),
    [([0, 1, 1], -1), ([0, 1, 1], -1.0), (["a", "b", "b"], "NA"), (["a", "b", "b"], -1)],
)
def test_a_placeholder_for_an_unchecked_row_is_no_class(y, blank):
    labels = read_labels(y, y_verified=[y[1], blank, None])
    assert labels.classes.tolist() == y[:2]
    assert labels.verified.tolist() == [1, -1, -1]


def test_a_class_that_looks_like_a_placeholder_stays_a_class():
    assert read_labels([-1, 1], y_verified=[None, -1]).verified.tolist() == [-1, 0]
    assert read_labels([0, 1], y_verified=[None, -1], labels=[0, 1, -1]).verified.tolist() == [
        -1,
        2,
    ]
