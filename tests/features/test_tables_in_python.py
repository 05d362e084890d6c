"""What the built-in learner makes of DataFrames, lists and arrays."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from unflip._features.building import Encoded

N = 40
ROWS = np.arange(N)
TEXTS = [f"the {animal} ate {n % 7} fish" for n in range(N // 2) for animal in ("cat", f"dog{n}")]


def encode(X):
    return Encoded.of(X, None)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


COLUMNS = {
    "number": {
        "counter": ROWS,
        "gappy": pd.array([None, *range(N - 1)], "Int64"),
        "exact": [Decimal(n) / 4 for n in range(N)],
        "wait": pd.to_timedelta(ROWS, "h"),
        "price": [f"${n},200.50" for n in range(1, N + 1)],
        "mixed": ["n/a", *range(N - 1)],
        "huge": [10**30 * n for n in range(N)],
        "thin": pd.arrays.SparseArray(ROWS % 2, fill_value=0),
    },
    "date": {
        "zoned": pd.date_range("2024-01-01", periods=N, tz="Asia/Tokyo"),
        "day": [dt.date(2024, 1, 1 + n % 28) for n in range(N)],
        "written": [f"{1 + n % 28}/02/2024" for n in range(N)],
        "month": pd.period_range("2020-01", periods=N, freq="M"),
    },
    "category": {
        "flag": ROWS % 2 == 0,
        "code": pd.Categorical(ROWS % 3),
        "digits": pd.Categorical((ROWS % 3).astype(str)),
        "band": pd.cut(ROWS, 3),
        "path": [Path("a"), Path("b")] * (N // 2),
    },
    "text": {"note": TEXTS},
    "embedding": {"vector": [None, *np.random.default_rng(0).normal(size=(N - 1, 3))]},
    "identifier": {"token": [f"a{n:05}" for n in range(N)]},
    "empty": {"nothing": None},
}


def test_each_column_is_read_by_its_type_or_else_by_its_values():
    table = pd.DataFrame({name: own for group in COLUMNS.values() for name, own in group.items()})
    found = encode(table)
    assert found.used | found.left_out == {name: kind for kind in COLUMNS for name in COLUMNS[kind]}
    for row in (0, 7):
        alone = found.columns.transform(table[row : row + 1])
        assert_allclose(dense(alone), dense(found.matrix)[[row]], atol=1e-6)


def test_dates_that_can_be_read_in_two_ways_are_categories():
    assert encode(pd.DataFrame({"on": ["01/02/2024", "03/04/2024"] * 3})).used == {"on": "category"}


def test_values_worked_by_hand():
    table = pd.DataFrame(
        {
            "large": [1e10 + 0.5, np.inf],
            "wait": pd.to_timedelta([1.5, None], "min"),
            "seen": pd.to_datetime(["1970-02-02 15:00", None]).tz_localize("Asia/Tokyo"),
            "flag": pd.array([True, None], "boolean"),
            "vector": [[1, 2], []],
        }
    )
    assert_array_equal(
        encode(table).matrix, [[1e10 + 0.5, 90, 32.25, 1, 0, 6, 1, 1, 2], [np.nan] * 9]
    )


def test_pandas_polars_and_arrow_give_the_same_features():
    names = "counter", "gappy", "wait", "zoned", "day", "flag", "digits", "note", "vector"
    columns = {name: own for group in COLUMNS.values() for name, own in group.items()}
    table = pd.DataFrame({name: columns[name] for name in names})
    expected = encode(table)
    for X in (pl.from_pandas(table), pa.table(table)):
        assert_array_equal(dense(encode(X).matrix), dense(expected.matrix))
        assert_array_equal(dense(expected.columns.transform(X)), dense(expected.matrix))


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series])
def test_a_list_of_texts_is_text_however_often_they_repeat(form):
    texts = ["black cat", "white dog"] * 10
    found = encode(form(texts))
    assert found.used == {"x0": "text"}
    new = dense(found.columns.transform(pd.DataFrame({"any name": ["cats", None]})))
    assert (new @ dense(found.matrix[:2]).T > 0).tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize("kind", ["category", object, "Int64"])
def test_codes_match_whether_or_not_one_is_missing(kind):
    whole = pd.DataFrame({"code": pd.Series([1, 2, 3] * 4).astype(kind)})
    gappy = pd.DataFrame({"code": pd.Series([1, 2, 3] * 4 + [np.nan]).astype(kind)})
    found = encode(gappy)
    assert len(np.unique(found.matrix[:12], axis=0)) == 3
    assert_array_equal(found.columns.transform(whole), found.matrix[:12])


def test_codes_match_after_a_program_has_read_them_as_numbers():
    found = encode(pd.DataFrame({"code": ["007", "010", "0", "A1"] * 3}))
    for written in ([7, 10, 0], ["7.0", "10.0", "0.0"]):
        new = found.columns.transform(pd.DataFrame({"code": written}))
        assert_array_equal(new, found.matrix[:3])


def test_numbers_and_sparse_matrices_pass_through_uncopied():
    for X in (np.ones((3, 2), np.float32), sparse.csr_array(np.eye(3))):
        assert encode(X).matrix is X


def test_an_embedding_weighs_as_much_as_a_text_whatever_its_scale():
    vectors = 50 + 1000 * np.random.default_rng(0).normal(size=(N, 6))
    found = encode(pd.DataFrame({"note": TEXTS, "vector": list(vectors)}))
    squares = np.square(dense(found.matrix))
    assert found.columns.n_dense == 6
    assert_allclose([squares[:, :-6].sum() / N, squares[:, -6:].sum() / N], 1, rtol=1e-5)


def test_lists_that_are_no_embedding_are_left_out_aloud():
    with pytest.warns(UserWarning, match="'ids' is left out: it holds lists of different lengths"):
        encode(pd.DataFrame({"n": [1, 2], "ids": [[1], [1, 2]]}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns named 'a'"),
        (pd.DataFrame({"a": [1j, 2]}), "Complex data"),
        (pd.DataFrame({"a": ["x", "x"]}), "no column to learn from. 'a': constant"),
        ([1.0, 2.0], "Expected 2D array"),
    ],
)
def test_bad_tables_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        encode(X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(v=[[1.0]] * 2), "'v' must hold lists of 2 numbers"),
        (lambda X: X.assign(v="[1, a]"), "'v' must hold lists of 2 numbers"),
        (lambda X: X.assign(flag="yes"), "'flag' holds 'yes'.*true and false"),
        (lambda X: X.drop(columns="v"), "no column .'v'"),
        (lambda X: [[1, 2, 3]], "3 columns, but the model takes 2"),
        (lambda X: X[:0], "no rows"),
    ],
)
def test_new_rows_of_another_kind_are_refused(change, message):
    table = pd.DataFrame({"v": [[1.0, 2.0], [3.0, 4.0]], "flag": [True, False]})
    columns = encode(table).columns
    written = table.assign(v=["[1, 2]", "3 4"], flag=["TRUE", "0"])
    assert_array_equal(columns.transform(written), [[1, 2, 1], [3, 4, 0]])
    with pytest.raises(ValueError, match=message):
        columns.transform(change(table))


CELLS = st.sampled_from(
    [st.floats(), st.integers(), st.text(max_size=9), st.booleans(), st.dates(), st.none()]
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(CELLS, min_size=1, max_size=2).flatmap(
        lambda own: st.lists(st.one_of(own), min_size=2, max_size=14)
    )
)
def test_any_column_encodes_the_same_in_training_and_after(cells):
    table = pd.DataFrame({"n": range(len(cells)), "any": pd.Series(cells, dtype=object)})
    found = encode(table)
    assert not np.isinf(dense(found.matrix)).any()
    assert_array_equal(dense(found.columns.transform(table)), dense(found.matrix))
