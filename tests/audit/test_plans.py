"""Plans: how well they clean, and whether what they measure holds."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from unflip import audit_labels

TENTH = 0.85 * np.eye(3) + 0.05


def review(audit, truth, sizes, seed=0):
    """Yield each round's plan, and the audit after its answers."""
    answers = np.full(len(truth), None)
    for at, size in enumerate(sizes):
        plan = audit.plan_verification(size, random_state=10 * seed + at)
        assert len(plan.rows) == size
        assert all(answer is None for answer in answers[plan.rows])
        answers[plan.rows] = truth[plan.rows]
        yield plan, (audit := audit.with_answers(answers, plan.inclusion_probability))


def test_both_intervals_cover_over_rounds_and_the_rate_is_unbiased(rule):
    data = rule()
    forest = RandomForestClassifier(60, min_samples_leaf=5, oob_score=True, random_state=0)
    first = audit_labels(data.y, forest.fit(data.X, data.y).oob_decision_function_)
    found = [
        [(*audit.noise_rate, data.wrong.mean()), (*audit.errors_left, left)]
        for seed in range(60)
        for _, audit in review(first, data.truth, [100, 100], seed)
        for left in [np.mean(audit.final_label != data.truth)]
    ]
    value, low, high, truth = np.array(found).T
    assert np.mean((low <= truth) & (truth <= high), axis=1).min() >= 0.92
    assert np.mean(value - truth, axis=1) == pytest.approx([0, 0], abs=0.015)


def test_a_plan_leaves_far_fewer_wrong_labels_than_a_random_sample(gaussians):
    data = gaussians(TENTH, gap=3.5)
    first = audit_labels(data.y, data.y_prob)
    *_, (_, planned) = review(first, data.truth, [100] * 3)
    uniform = first.with_answers(data.verified(np.arange(300)), 0.1)
    left = [np.sum(audit.final_label != data.truth) for audit in (planned, uniform)]
    assert left[0] < 0.5 * left[1]


def test_with_little_noise_later_rounds_go_to_the_suspects(gaussians):
    data = gaussians(0.97 * np.eye(3) + 0.01, 20_000, gap=3)
    *_, (plan, _) = review(audit_labels(data.y, data.y_prob), data.truth, [100] * 3)
    assert np.mean(plan.inclusion_probability[plan.rows] == 1) > 0.85


def test_once_nothing_is_in_doubt_a_plan_only_measures(gaussians):
    data = gaussians([[0.9, 0.1], [0.1, 0.9]], gap=9)
    *_, (plan, audit) = review(audit_labels(data.y, data.y_prob), data.truth, [100] * 3)
    assert np.mean(plan.inclusion_probability[plan.rows] < 1) > 0.9
    assert audit.errors_left.high < 0.025


def test_with_the_rows_a_plan_avoids_look_alikes():
    rng = np.random.default_rng(0)
    kind = np.repeat(np.arange(40), 25)
    X, y = np.eye(40)[kind] + 0.01 * rng.normal(size=(1000, 40)), kind % 2
    sure = np.where(kind < 2, 0.5, np.where(kind < 10, 0.55, 0.99)) + 0.01 * rng.random(1000)
    y = np.where(rng.random(1000) < 0.1, 1 - y, y)
    proba = np.where(np.eye(2)[kind % 2], sure[:, None], 1 - sure[:, None])

    def n_kinds(rows):
        plan = audit_labels(y, proba, X=rows).plan_verification(45, random_state=0)
        return len(set(kind[plan.rows[plan.inclusion_probability[plan.rows] == 1]]))

    assert n_kinds(X) > n_kinds(None)


def test_a_plan_for_all_open_rows_takes_them_all_and_a_bad_size_is_refused(gaussians):
    data = gaussians(TENTH, 60)
    audit = audit_labels(data.y, data.y_prob, y_verified=data.verified(np.arange(10)))
    assert sorted(audit.plan_verification(500).rows) == list(range(10, 60))
    with pytest.raises(ValueError, match="whole number above 0"):
        audit.plan_verification(0.1)


def test_the_top_of_a_long_first_plan_measures_the_noise(gaussians):
    data = gaussians([[0.9, 0.1], [0.1, 0.9]], gap=3)
    audit = audit_labels(data.y, data.y_prob)
    plan = audit.plan_verification(200, random_state=0)
    assert np.mean(plan.inclusion_probability[plan.rows] == 1) > 0.5
    audit = audit.with_answers(data.verified(plan.rows[:20]), plan.inclusion_probability)
    assert audit.is_measured
    assert audit.noise_rate.low < data.wrong.mean() < audit.noise_rate.high
