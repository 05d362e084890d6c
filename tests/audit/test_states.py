"""What an audit may say and change before a measurement, on the user's word, and after one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from unflip import NoisyLabelClassifier, audit_labels

FIFTH = 0.7 * np.eye(3) + 0.1


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.fixture(scope="module")
def data(gaussians):
    return gaussians(FIFTH, 1500)


@pytest.fixture(scope="module")
def chancy():
    """Right labels of an outcome that is 85% likely in one group and 20% in the other."""
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=900)
    y = (rng.random(900) < np.where(group, 0.85, 0.2)).astype(int)
    X = np.column_stack([group, rng.normal(size=(900, 2))])
    return y, NoisyLabelClassifier(random_state=0).fit(X, y).audit_


def test_a_first_audit_bounds_nothing_changes_nothing_and_claims_no_gain(data):
    audit = audit_labels(data.y, data.y_prob)
    assert not audit.is_measured
    assert audit.noise_rate == pytest.approx((0.2, 0, 1), abs=0.02)
    assert audit.errors_left[1:] == (0, 1)
    assert [end.mean() for end in audit.transition_interval] == [0, 1]
    assert_array_equal(audit.final_label, data.y)
    assert audit.verdict.accuracy_gain is None
    assert audit.verdict.headline.startswith(f"{audit.n_suspects} of 1,500 labels")
    assert "interval" not in str(audit.verdict)


def test_the_users_word_or_a_given_matrix_brings_intervals_and_suggestions(data):
    first = audit_labels(data.y, data.y_prob)
    known = audit_labels(data.y, data.y_prob, transition_matrix=FIFTH)
    for audit in first.assuming_class_conditional(), known:
        assert covers(audit.noise_rate, data.wrong.mean())
        assert audit.noise_rate.high - audit.noise_rate.low < 0.1
        assert np.mean(audit.final_label == data.truth) > 0.98
        assert set(audit.final_label_source) == {"given label", "suggestion, on your assumption"}
    assert_array_equal(first.final_label, data.y)


def test_answers_unlock_good_suggestions_and_each_label_says_where_it_came_from(data):
    audit = audit_labels(data.y, data.y_prob, y_verified=data.verified(np.arange(80)))
    assert audit.is_measured
    assert np.mean(audit.final_label == data.truth) > 0.98
    expected = np.where(audit.final_label == data.y, "given label", "suggestion, backed by answers")
    assert_array_equal(audit.final_label_source, np.where(np.arange(1500) < 80, "answer", expected))


def test_right_labels_of_a_chancy_outcome_are_kept_before_and_after_answers(chancy):
    y, audit = chancy
    assert audit.n_suspects > 100
    assert_array_equal(audit.final_label, y)
    plan, answers = audit.plan_verification(100, random_state=0), np.full(len(y), None)
    answers[plan.rows] = y[plan.rows]
    audit = audit.with_answers(answers, plan.inclusion_probability)
    assert audit.is_measured
    assert covers(audit.noise_rate, 0)
    assert_array_equal(audit.final_label, y)


@pytest.mark.parametrize("filled", ["wrong", "right"])
@pytest.mark.parametrize("is_planned", [False, True])
def test_answers_filled_in_by_how_they_turned_out_measure_nothing(data, filled, is_planned):
    audit = audit_labels(data.y, data.y_prob)
    plan = audit.plan_verification(300, random_state=0)
    rows = plan.rows if is_planned else np.arange(150)
    rows = rows[data.wrong[rows] == (filled == "wrong")]
    audit = audit.with_answers(
        data.verified(rows), plan.inclusion_probability if is_planned else None
    )
    assert covers(audit.noise_rate, data.wrong.mean())
    assert np.mean(audit.final_label != data.truth) <= data.wrong.mean()
    assert audit.is_measured or "left blank" in str(audit.verdict)


def test_rows_that_no_draw_could_reach_or_that_were_skipped_widen_the_interval(data):
    answers, is_old = data.verified(np.arange(100)), np.arange(1500) < 1000
    first = audit_labels(data.y, data.y_prob)
    whole, partly = first.with_answers(answers, 0.1), first.with_answers(answers, 0.1 * is_old)
    assert partly.noise_rate.high > whole.noise_rate.high + 0.2
    assert "500 rows added" in str(partly.verdict)
    skipped = whole.skipping(np.arange(100, 125))
    # A fifth of the draws have no answer, so a fifth of the open rows could be anything.
    assert skipped.noise_rate.high == pytest.approx(0.8 * whole.noise_rate.high + 0.2, abs=0.03)
    with pytest.raises(ValueError, match="positions from 0 to 1499"):
        whole.skipping([1500])
