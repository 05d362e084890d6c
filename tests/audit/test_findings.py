"""What an audit finds, against simulations with a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict

from unflip import audit_labels
from unflip.metrics import likelihood_transition_matrix

BINARY = [[0.9, 0.1], [0.4, 0.6]]
CYCLIC = [[0.6, 0.4, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]]
SYMMETRIC = 0.6 * np.eye(5) + 0.08


def actual(data):
    return confusion_matrix(data.truth, data.y, normalize="true")


@pytest.mark.parametrize("matrix", [BINARY, CYCLIC, SYMMETRIC])
@pytest.mark.parametrize("power", [0.5, 1, 3], ids=["timid", "calibrated", "over-confident"])
def test_the_matrix_is_recovered_however_the_scores_are_calibrated(gaussians, matrix, power):
    data = gaussians(matrix)
    scores = data.y_prob**power
    audit = audit_labels(data.y, scores / scores.sum(axis=1, keepdims=True))
    assert_allclose(audit.transition_matrix, actual(data), atol=0.04)
    assert audit.noise_rate.low <= data.wrong.mean() <= audit.noise_rate.high
    assert np.mean((audit.error_probability > 0.5) != data.wrong) < 0.03


def test_the_posterior_follows_bayes_rule(gaussians):
    data = gaussians(BINARY, 10_000, gap=3)
    joint = data.proba * data.matrix[:, data.y].T
    exact = joint / joint.sum(axis=1, keepdims=True)
    audit = audit_labels(data.y, data.y_prob)
    assert np.abs(audit.label_posterior - exact).mean() < 0.02
    own = audit.label_posterior[np.arange(len(data.y)), data.y]
    assert_allclose(audit.error_probability, 1 - own, atol=1e-6)


def test_error_probabilities_mean_what_they_say(gaussians):
    data = gaussians(CYCLIC, 20_000, gap=3)
    chance = audit_labels(data.y, data.y_prob).error_probability
    for low in (0.1, 0.4, 0.7):
        rows = (chance > low) & (chance < low + 0.2)
        assert data.wrong[rows].mean() == pytest.approx(chance[rows].mean(), abs=0.08)


def test_a_label_is_replaced_only_where_an_error_is_likelier_than_not(gaussians):
    data = gaussians(SYMMETRIC, gap=2.5)
    audit = audit_labels(data.y, data.y_prob)
    assert_array_equal(audit.suggested_label != data.y, audit.error_probability > 0.5)
    assert np.mean(audit.suggested_label == data.truth) > np.mean(~data.wrong) + 0.1


def test_the_function_for_the_matrix_gives_the_audits(gaussians):
    data = gaussians(CYCLIC)
    for verified in (None, data.verified(np.arange(100))):
        assert_allclose(
            likelihood_transition_matrix(data.y, data.y_prob, y_verified=verified),
            audit_labels(data.y, data.y_prob, y_verified=verified).transition_matrix,
        )


def test_true_class_shares_undo_the_noise(gaussians):
    data = gaussians(BINARY)
    audit = audit_labels(data.y, data.y_prob).assuming_class_conditional()
    shares, truth = audit.class_shares, np.bincount(data.truth) / 3000
    assert np.mean(data.y == 0) > 0.63
    assert_allclose(shares.value, truth, atol=0.015)
    assert (shares.low < truth).all() and (truth < shares.high).all()


def test_intervals_cover_the_truth_and_are_narrow_on_separated_classes(gaussians):
    hits, widths = [], []
    for seed in range(30):
        data = gaussians(CYCLIC, gap=4.5, seed=seed)
        audit = audit_labels(data.y, data.y_prob).assuming_class_conditional()
        (low, high), rate = audit.transition_interval, audit.noise_rate
        hits.append(np.mean((low <= data.matrix) & (data.matrix <= high)))
        assert rate.low <= data.wrong.mean() <= rate.high
        widths.append(rate.high - rate.low)
    assert np.mean(hits) > 0.93
    assert max(widths) < 0.08


@pytest.mark.parametrize("gap", [1, 2, 3])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_overlap_is_not_reported_as_certain_noise(gaussians, n_classes, gap):
    data = gaussians(np.eye(n_classes), gap=gap)
    audit = audit_labels(data.y, data.y_prob).assuming_class_conditional()
    assert audit.noise_rate.low == 0
    assert np.mean(audit.error_probability > 0.5) < 0.03
    assert not audit.verdict.correction_helped
    assert "take your word" in str(audit.verdict)
    assert "clean" not in str(audit.verdict)
    assert "overlap between classes can look the same" in audit.verdict.headline


@pytest.mark.parametrize("n_classes", [2, 30])
def test_scores_without_signal_flag_nothing(n_classes):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(n_classes, size=2000), rng.dirichlet(np.ones(n_classes), 2000)
    audit = audit_labels(y, scores)
    assert not audit.verdict.has_signal and not audit.verdict.well_determined
    assert "No label can be judged" in audit.verdict.headline
    assert audit.error_probability.max() < 0.01
    assert audit.noise_rate.high == 1


def test_a_rare_class_is_not_explained_away(gaussians):
    data = gaussians([[0.9995, 0.0005], [0.2, 0.8]], 40_000, gap=6, shares=[0.998, 0.002])
    audit = audit_labels(data.y, data.y_prob)
    assert_allclose(audit.transition_matrix, actual(data), atol=0.08)
    assert np.mean(audit.suggested_label[data.truth == 1] == 1) > 0.85


def test_many_small_classes_show_their_noise(gaussians):
    data = gaussians(0.8 * np.eye(77) + 0.2 * np.roll(np.eye(77), 1, axis=1), 2000, gap=8)
    audit = audit_labels(data.y, 0.98 * data.y_prob + 0.02 / 77)
    assert audit.noise_rate.value == pytest.approx(data.wrong.mean(), abs=0.02)


def test_the_order_of_rows_does_not_matter(gaussians):
    data = gaussians(BINARY, 16_000)
    first, second = (np.flatnonzero(data.truth == k)[:7000] for k in (0, 1))
    alternating = np.column_stack([first, second]).ravel()
    audits = [
        audit_labels(data.y[rows], data.y_prob[rows])
        for rows in (alternating, np.sort(alternating))
    ]
    assert_allclose(audits[0].transition_matrix, audits[1].transition_matrix, atol=0.003)


def test_the_verdict_measures_what_correcting_gains(gaussians):
    data = gaussians(CYCLIC, 10_000, gap=3.5)
    verdict = audit_labels(data.y, data.y_prob).assuming_class_conditional().verdict
    right = [np.mean(proba.argmax(axis=1) == data.truth) for proba in (data.proba, data.y_prob)]
    assert verdict.accuracy_gain.low <= right[0] - right[1] <= verdict.accuracy_gain.high
    assert verdict.correction_helped
    assert "Correcting helped" in str(verdict)


def test_in_sample_scores_are_called_so(gaussians):
    data = gaussians(CYCLIC)
    memorised = audit_labels(data.y, 0.65 * np.eye(3)[data.y] + 0.35 * data.y_prob)
    assert memorised.verdict.in_sample and not memorised.verdict.well_determined
    assert "in-sample" in repr(memorised)
    assert not audit_labels(data.y, data.y_prob).verdict.in_sample


def test_a_linear_model_of_pair_noise_still_reveals_the_matrix(gaussians):
    data = gaussians(0.65 * np.eye(10) + 0.35 * np.roll(np.eye(10), 1, axis=1), gap=6)
    scores = cross_val_predict(LogisticRegression(), data.X, data.y, method="predict_proba")
    audit = audit_labels(data.y, scores)
    assert_allclose(audit.transition_matrix, actual(data), atol=0.05)
    assert np.mean(audit.suggested_label == data.truth) > 0.97
