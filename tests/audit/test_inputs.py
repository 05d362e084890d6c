"""Awkward and bad input to `audit_labels` and `likelihood_transition_matrix`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unflip import audit_labels
from unflip.metrics import likelihood_transition_matrix

NAMES = np.array(["ant", "bee", "cow"])


@pytest.fixture(scope="module")
def data(gaussians):
    return gaussians([[0.8, 0.2, 0], [0, 0.7, 0.3], [0.1, 0, 0.9]], 900)


@pytest.fixture(scope="module")
def expected(data):
    return audit_labels(data.y, data.y_prob)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("names", [NAMES, [3, 10, 70], [1.0, 2.0, 5.0]], ids=str)
def test_any_kind_of_label_gives_the_same_result(data, expected, names, container):
    names = np.asarray(names)
    audit = audit_labels(container(names[data.y].tolist()), data.y_prob)
    assert_array_equal(audit.classes, names)
    assert_array_equal(audit.error_probability, expected.error_probability)
    assert_array_equal(audit.suggested_label, names[expected.suggested_label])


def test_named_columns_and_labels_may_come_in_any_order(data, expected):
    order, y = [2, 0, 1], NAMES[data.y]
    by_name = audit_labels(y, pd.DataFrame(data.y_prob[:, order], columns=NAMES[order]))
    assert_allclose(by_name.transition_matrix, expected.transition_matrix, atol=1e-3)
    by_labels = likelihood_transition_matrix(y, data.y_prob[:, order], labels=NAMES[order])
    assert_allclose(by_labels, expected.transition_matrix[np.ix_(order, order)], atol=1e-3)


def test_swapped_columns_are_refused_with_the_likely_order(data):
    with pytest.raises(ValueError, match=r"look swapped.*as \['cow', 'ant', 'bee'\]"):
        audit_labels(NAMES[data.y], data.y_prob[:, [2, 0, 1]])
    unchecked = audit_labels(NAMES[data.y], data.y_prob[:, [2, 0, 1]], labels=NAMES)
    assert not unchecked.verdict.has_signal


@pytest.mark.parametrize("spoil", [np.float16, lambda scores: scores.round(2)])
def test_coarse_probabilities_are_accepted(data, expected, spoil):
    audit = audit_labels(data.y, spoil(data.y_prob))
    assert_allclose(audit.transition_matrix, expected.transition_matrix, atol=0.02)


def test_one_column_serves_two_classes(gaussians):
    data = gaussians([[0.9, 0.1], [0.3, 0.7]], 600)
    one, two = audit_labels(data.y == 1, data.y_prob[:, 1]), audit_labels(data.y, data.y_prob)
    assert_allclose(one.error_probability, two.error_probability, atol=1e-3)
    assert one.suggested_label.dtype == bool


@pytest.mark.parametrize("function", [audit_labels, likelihood_transition_matrix])
@pytest.mark.parametrize(
    ("row", "message"),
    [([np.nan, 0, 1], "row 7 holds NaN"), ([2, -1, 0], "row 7.*logit"), ([50, 30, 20], "percent")],
)
def test_bad_probabilities_name_their_row(data, function, row, message):
    scores = data.y_prob
    scores[[7, 500]] = row
    with pytest.raises(ValueError, match=message):
        function(data.y, scores)


def test_a_class_that_never_occurs_needs_labels(data, expected):
    scores = np.column_stack([data.y_prob, np.zeros(900)])
    with pytest.raises(ValueError, match=r"4 columns.*labels="):
        audit_labels(data.y, scores)
    audit = audit_labels(data.y, scores, labels=[0, 1, 2, 3])
    assert_allclose(audit.transition_matrix[:3, :3], expected.transition_matrix, atol=0.02)
    assert 3 not in audit.suggested_label


def test_a_stray_label_leaves_the_other_classes_alone(data, expected):
    y, scores = data.y.copy(), np.column_stack([0.999 * data.y_prob, np.full(900, 0.001)])
    y[0] = 3
    audit = audit_labels(y, scores)
    assert np.mean(audit.suggested_label[1:] == expected.suggested_label[1:]) > 0.99


def test_the_frame_keeps_the_index_and_shows_verified_labels(data):
    y = pd.Series(NAMES[data.y], index=np.arange(900) * 2 + 5, dtype=object)
    verified = np.full(900, None)
    y.iloc[0], verified[:2] = None, ["bee", "cow"]
    frame = audit_labels(y, data.y_prob, y_verified=verified).to_frame()
    assert frame.index.equals(y.index)
    assert list(frame)[:4] == ["label", "verified_label", "suggested_label", "error_probability"]
    assert list(frame.suggested_label[:2]) == ["bee", "cow"]
    assert frame.label.isna().sum() == 1 and frame.verified_label.notna().sum() == 2
    assert frame.error_probability.iloc[0] == 0


def test_an_audit_survives_pickling(expected):
    assert repr(pickle.loads(pickle.dumps(expected))) == repr(expected)


@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([3, 10, 60, 400]),
    n_classes=st.integers(2, 6),
    signal=st.sampled_from([0, 0.5, 5, 1e9]),
    verified_share=st.sampled_from([0, 0.1, 0.6, 1]),
    missing_share=st.sampled_from([0, 0, 0.5, 1]),
)
def test_any_scores_give_a_coherent_audit(
    seed, n_rows, n_classes, signal, verified_share, missing_share
):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_rows)
    y = np.where(rng.random(n_rows) < 0.3, rng.integers(n_classes, size=n_rows), truth)
    scores = rng.dirichlet(np.ones(n_classes), n_rows) + signal * np.eye(n_classes)[truth]
    scores /= scores.sum(axis=1, keepdims=True)
    checked = rng.random(n_rows) < verified_share
    y = np.where(checked & (rng.random(n_rows) < missing_share), np.nan, y)
    verified = np.where(checked, truth, np.nan)
    for array in (y, scores, verified):
        array.flags.writeable = False

    audit = audit_labels(y, scores, labels=np.arange(n_classes), y_verified=verified)
    assert_allclose(audit.transition_matrix.sum(axis=1), 1)
    assert_allclose(audit.label_posterior.sum(axis=1), 1)
    matrix = audit.transition_matrix, *audit.transition_interval
    for value, low, high in (matrix, audit.noise_rate, audit.class_shares):
        assert np.all((low >= 0) & (low <= value) & (value <= high) & (high <= 1))
    assert_array_equal(audit.suggested_label[checked], truth[checked])
    assert_array_equal(audit.error_probability[checked], ((y != truth) & ~np.isnan(y))[checked])
    assert "nan" not in repr(audit)
    assert not checked[audit.plan_verification(2, random_state=0).rows].any()
