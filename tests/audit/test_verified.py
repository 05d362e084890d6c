"""Verified rows in an audit: what they reveal, and what their choice must not distort."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import confusion_matrix

from unflip import audit_labels

TENTH = 0.85 * np.eye(3) + 0.05


@pytest.fixture(scope="module")
def ruled(rule):
    data = rule()
    forest = RandomForestClassifier(60, min_samples_leaf=5, oob_score=True, random_state=0)
    return data, forest.fit(data.X, data.y).oob_decision_function_


def test_learnable_mistakes_are_invisible_until_rows_are_verified(ruled):
    data, scores = ruled
    blind = audit_labels(data.y, scores)
    assert blind.noise_rate.value < data.wrong.mean() / 3
    assert "invisible" in str(blind.verdict)
    assert blind.verdict.feature_dependent is None

    audit = audit_labels(data.y, scores, y_verified=data.verified(np.arange(150)))
    assert audit.noise_rate.low <= data.wrong.mean() <= audit.noise_rate.high
    assert audit.transition_matrix[1, 0] == pytest.approx(2 * data.wrong.mean(), abs=0.1)
    assert audit.verdict.feature_dependent
    assert "depend on the features" in str(audit.verdict)


def test_class_conditional_noise_passes_the_check(gaussians):
    alarms = 0
    for seed in range(10):
        data = gaussians([[0.8, 0.2], [0.3, 0.7]], 1000, gap=3, seed=seed)
        audit = audit_labels(data.y, data.y_prob, y_verified=data.verified(np.arange(100)))
        alarms += audit.verdict.feature_dependent
    assert alarms == 0


@pytest.mark.parametrize("gap", [3, 5])
def test_verifying_the_most_suspicious_rows_does_not_inflate_the_rate(gaussians, gap):
    data = gaussians(TENTH, gap=gap)
    suspects = np.argsort(-audit_labels(data.y, data.y_prob).error_probability)[:100]
    audit = audit_labels(data.y, data.y_prob, y_verified=data.verified(suspects))
    assert audit.noise_rate.value == pytest.approx(0.1, abs=0.03)
    assert not audit.is_measured and "cannot measure" in str(audit.verdict)


def test_five_verified_rows_are_no_worse_than_none(gaussians):
    mistakes = np.zeros(2)
    for seed in range(5):
        data = gaussians(TENTH, 1000, gap=3, seed=seed)
        for at, rows in enumerate([[], range(5)]):
            audit = audit_labels(data.y, data.y_prob, y_verified=data.verified(list(rows)))
            mistakes[at] += np.square(audit.error_probability - data.wrong).mean()
    assert mistakes[1] < 1.02 * mistakes[0]
    assert "Too few" in str(audit.verdict)


def test_with_every_row_verified_the_answer_is_exact(gaussians):
    data = gaussians(TENTH, 500, gap=2)
    audit = audit_labels(data.y, data.y_prob, y_verified=data.truth)
    assert_allclose(audit.noise_rate, [data.wrong.mean()] * 3)
    assert_allclose(audit.transition_matrix, confusion_matrix(data.truth, data.y, normalize="true"))
    assert_array_equal(audit.error_probability, data.wrong)


def test_verified_rows_of_a_large_table_are_all_used(rule):
    data = rule(70_000)
    scores = np.where(data.X[:, 2:] > 0.2, [0.99, 0.01], data.proba)
    audit = audit_labels(data.y, scores, y_verified=data.verified(np.arange(300)))
    assert audit.noise_rate.low <= data.wrong.mean() <= audit.noise_rate.high
    assert audit.noise_rate.high - audit.noise_rate.low < 0.1
    assert audit.error_probability.mean() == pytest.approx(data.wrong.mean(), abs=0.05)


def test_a_few_planned_rows_beside_hand_picked_ones_count_as_a_few(ruled):
    data, scores = ruled
    picked = np.argsort(scores[np.arange(len(scores)), data.y])[:100]
    first = audit_labels(data.y, scores, y_verified=data.verified(picked))
    assert first.verdict.feature_dependent is not False
    for seed in range(5):
        plan = first.plan_verification(3, random_state=seed)
        audit = audit_labels(
            data.y,
            scores,
            y_verified=data.verified([*picked, *plan.rows]),
            inclusion_probability=plan.inclusion_probability,
        )
        assert audit.noise_rate.value < data.wrong.mean() + 0.03
        assert "invisible" in str(audit.verdict)


def test_a_random_sample_passes_for_one_where_scores_tie(gaussians):
    data = gaussians([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.2, 0.1, 0.7]], gap=3)
    coarse = np.eye(3)[data.y_prob.argmax(axis=1)] * 0.7 + 0.1
    for seed in range(10):
        rows = np.random.default_rng(seed).choice(len(coarse), 200, replace=False)
        assert audit_labels(data.y, coarse, y_verified=data.verified(rows)).is_measured
