"""NoisyLabelClassifier as a scikit-learn estimator, and on awkward input."""

import datetime
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from unflip import NoisyLabelClassifier
from unflip._learners.builtin import growing
from unflip._learners.builtin import learner as builtin_learner

NOISE = [[0.9, 0.1], [0.3, 0.7]]
COPIES = (
    "Copies of a row are held out together and show one label between them, so they are less "
    "evidence of the noise than rows of the same total weight; the fits cannot be equal."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": COPIES,
    "check_sample_weight_equivalence_on_sparse_data": COPIES,
}


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(growing, "SETTINGS", replace(growing.SETTINGS, most_trees=16))


@pytest.fixture(scope="module")
def data(gaussians):
    return gaussians(NOISE, 400)


@pytest.fixture(scope="module")
def texts(data):
    rng = np.random.default_rng(0)
    topic = rng.integers(20, size=(400, 5)) + 20 * data.truth[:, None]
    words = np.hstack([topic, rng.integers(40, 600, size=(400, 6))])
    return [" ".join(f"word{word}" for word in row) for row in words]


@pytest.fixture(scope="module")
def table(data):
    rng = np.random.default_rng(0)
    columns = {
        "size": np.where(rng.random(400) < 0.2, np.nan, data.X[:, 0]),
        "kind": np.where(data.X[:, 1] > 1.7, "tall", np.where(rng.random(400) < 0.2, None, "low")),
        "town": pd.Categorical(rng.integers(90, size=400)),
        "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(data.X[:, 1], "D"),
        "day": [datetime.date(2020, 1, 1 + day) for day in rng.integers(28, size=400)],
        "wait": pd.to_timedelta(rng.random(400), "h"),
        "count": pd.array([None, *range(399)], "Int64"),
        "flag": rng.random(400) < 0.5,
        "same": 1,
        "empty": None,
    }
    return pd.DataFrame(columns).set_axis(np.arange(400) + 1000)


@parametrize_with_checks(
    [
        NoisyLabelClassifier(),
        NoisyLabelClassifier(LogisticRegression(solver="newton-cg"), cv=2),
        NoisyLabelClassifier(DecisionTreeClassifier(max_depth=4), cv=2),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_labels_are_reported_as_they_came(data):
    names = np.array(["ham", "spam"])
    coded = NoisyLabelClassifier(random_state=0).fit(data.X, data.y)
    named = NoisyLabelClassifier(random_state=0).fit(data.X, pl.Series(names[data.y]))
    assert_array_equal(named.predict(data.X), names[coded.predict(data.X)])
    assert_array_equal(named.label_posterior_, coded.label_posterior_)


def test_the_classes_include_one_that_only_verified_rows_have(data):
    y, verified = data.y.astype(object), np.full(400, None)
    y[:3], verified[:3] = None, 5
    model = NoisyLabelClassifier(LogisticRegression()).fit(data.X, y, verified)
    assert list(model.classes_) == [0, 1, 5]
    assert_array_equal(model.label_posterior_[:3], [[0, 0, 1]] * 3)
    with pytest.raises(ValueError, match=r"missing label.*row 0"):
        model.fit(data.X, y)


def test_the_built_in_learner_takes_a_mixed_table_as_it_is(data, table):
    model = NoisyLabelClassifier(random_state=0).fit(table, data.y)
    assert model.score(table, data.truth) > 0.9
    assert model.audit_.to_frame().index.equals(table.index)
    assert model.audit(table[:5], data.y[:5]).to_frame().index.equals(table.index[:5])
    assert_allclose(model.predict_proba(table[7:8]), model.predict_proba(table)[7:8], atol=1e-4)
    assert model.predict(table[:1].assign(kind="unheard of", size=None)).shape == (1,)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[table.columns[::-1]])
    with pytest.raises(ValueError, match=r"'size' holds 'big'.*a number"):
        model.predict(table.assign(size="big"))


def test_pandas_polars_and_lists_give_the_same_model(data, table):
    plain = table[["size", "kind"]].fillna({"size": 0, "kind": "none"})
    forms = plain, pl.from_pandas(plain), plain.to_numpy().tolist()
    fits = [NoisyLabelClassifier(random_state=0).fit(X, data.y).predict_proba(X) for X in forms]
    assert_allclose(fits[1], fits[0])
    assert_allclose(fits[2], fits[0])


def test_rescaling_columns_changes_nothing(data):
    moved = data.X * [1e9, 1e-7] + [1e10, 0]
    first, second = (
        NoisyLabelClassifier(random_state=0).fit(X, data.y).predict_proba(X)
        for X in (data.X, moved)
    )
    assert np.abs(first - second).mean() < 0.005


@pytest.mark.parametrize("n_verified", [0, 40])
def test_the_built_in_learner_takes_wide_sparse_text(data, texts, n_verified):
    X = TfidfVectorizer().fit_transform(texts)
    model = NoisyLabelClassifier(random_state=0)
    model.fit(X[:300], data.y[:300], data.verified(np.arange(n_verified))[:300])
    assert model.score(X[300:], data.truth[300:]) > 0.95
    assert_allclose(model.predict_proba(X[:3].toarray()), model.predict_proba(X[:3]), atol=1e-5)


@pytest.mark.parametrize("last", [LogisticRegression(), MultinomialNB()], ids=str)
def test_texts_reach_a_pipeline(data, texts, last):
    model = NoisyLabelClassifier(make_pipeline(TfidfVectorizer(), last), random_state=0)
    model.fit(texts[:300], data.y[:300], data.verified(np.arange(30))[:300])
    assert model.score(texts[300:], data.truth[300:]) > 0.95


def test_a_table_reaches_a_pipeline_untouched(data, table):
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), ("passthrough", ["size"])
    )
    learner = make_pipeline(columns, HistGradientBoostingClassifier(max_iter=10, max_depth=2))
    assert NoisyLabelClassifier(learner).fit(table, data.y).score(table, data.truth) > 0.9


def test_a_labelled_matrix_is_matched_to_the_classes(data):
    matrix = pd.DataFrame([[0.7, 0.3], [0.1, 0.9]], index=["b", "a"], columns=["b", "a"])
    model = NoisyLabelClassifier(LogisticRegression(), transition_matrix=matrix)
    assert_allclose(model.fit(data.X, np.array(["a", "b"])[data.y]).transition_matrix_, NOISE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transition_matrix": np.transpose(NOISE)}, "transposed"),
        ({"transition_matrix": "anchor"}, "'auto' or a matrix"),
        ({"cv": 1}, "cv must be at least 2"),
    ],
)
def test_bad_settings_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        NoisyLabelClassifier(**options).fit(data.X, data.y)


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier(max_features=1)], ids=str)
def test_no_state_is_carried_over(data, learner):
    model = NoisyLabelClassifier(learner, random_state=3)
    expected = clone(model).fit(data.X, data.y).predict_proba(data.X)
    model.fit(data.X[:90, :1], np.arange(90) % 3).set_params(n_jobs=2).fit(data.X, data.y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(data.X), expected)


def test_the_learner_can_be_tuned(data):
    model = NoisyLabelClassifier(DecisionTreeClassifier(), random_state=0)
    search = GridSearchCV(model, {"estimator__min_samples_leaf": [20, 300]}, cv=2)
    assert search.fit(data.X, data.y).best_params_ == {"estimator__min_samples_leaf": 20}


@pytest.mark.parametrize("learner", [None, LogisticRegression()], ids=str)
def test_any_splitter_serves_as_cv(data, learner):
    model = NoisyLabelClassifier(learner, cv=GroupKFold(4), random_state=0)
    assert model.fit(data.X, data.y, groups=np.arange(400) % 9).score(data.X, data.truth) > 0.93


def test_rows_past_the_training_limit_are_still_judged(gaussians, monkeypatch):
    few = replace(builtin_learner.SETTINGS, training_rows=500)
    monkeypatch.setattr(builtin_learner, "SETTINGS", few)
    data = gaussians(NOISE, 3000)
    audit = NoisyLabelClassifier(random_state=0).fit(data.X, data.y).audit_
    assert np.mean((audit.error_probability > 0.5) == data.wrong) > 0.97


def test_progress_is_shown_only_on_request(data, capsys):
    NoisyLabelClassifier(LogisticRegression()).fit(data.X, data.y)
    assert capsys.readouterr() == ("", "")
    NoisyLabelClassifier(LogisticRegression(), verbose=True).fit(data.X, data.y)
    assert "100%" in capsys.readouterr().err


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([2, 5, 30, 120]),
    n_columns=st.sampled_from([1, 3, 300]),
    values=st.sampled_from([[0.0], [0, 0, 0, 1], [np.nan, 1, 2], [-1e300, 1e-300, 1e300], None]),
    is_sparse=st.booleans(),
    verified_share=st.sampled_from([0, 0.3, 1]),
)
def test_any_table_gives_probabilities_or_a_clean_error(
    seed, n_rows, n_columns, values, is_sparse, verified_share
):
    rng = np.random.default_rng(seed)
    shape, y = (n_rows, n_columns), np.arange(n_rows) % 3
    X = rng.normal(y[:, None], size=shape) if values is None else rng.choice(values, shape)
    X.flags.writeable = False
    X = sparse.csr_array(X) if is_sparse else X
    verified = np.where(rng.random(n_rows) < verified_share, y, None)
    try:
        model = NoisyLabelClassifier(random_state=0).fit(X, y, verified)
    except ValueError as error:
        assert any(cause in str(error) for cause in ("distinct rows", "Input X contains"))
        return
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_allclose(model.transition_matrix_.sum(axis=1), 1)
