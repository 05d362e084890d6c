import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unflip import verification
from unflip._core.labels import MISSING, Labels
from unflip.verification import draw_plan


def labels_with(is_verified, chance=None):
    zeros = np.zeros(len(is_verified), int)
    return Labels(np.arange(2), zeros, np.where(is_verified, 0, MISSING), chance)


def test_chances_follow_priority_up_to_one():
    priority, rng = np.array([100.0, 6, 2, 1, 1]), np.random.default_rng(0)
    plans = [draw_plan(priority, labels_with([False] * 5), 3, rng) for _ in range(2000)]
    assert_allclose(plans[0].inclusion_probability, [1, 1, 0.5, 0.25, 0.25])
    drawn = np.bincount(np.concatenate([plan.rows for plan in plans])) / 2000
    assert_allclose(drawn, [1, 1, 0.5, 0.25, 0.25], atol=0.03)
    assert {plan.rows[0] for plan in plans} == set(range(5))


def test_rounds_are_averaged_by_size():
    labels = labels_with(np.arange(12) < 2, np.full(12, 1 / 6))
    plan = draw_plan(np.ones(12), labels, 2, np.random.RandomState(0))
    # Old rows: 6/2 + 1/2. New rows, drawn at 2 in 10: 5/2.
    assert_allclose(1 / plan.inclusion_probability, [3.5] * 2 + [2.5] * 10)


def test_rows_with_no_recorded_chance_stand_for_themselves():
    plan = draw_plan(np.ones(12), labels_with(np.arange(12) < 2), 2, np.random.default_rng(0))
    assert_allclose(plan.inclusion_probability, [1] * 2 + [0.2] * 10)


@pytest.mark.parametrize(("n_verified", "n"), [(2, 4), (2, 50), (6, 1)])
def test_asking_for_all_that_remain(n_verified, n):
    labels = labels_with(np.arange(6) < n_verified, np.full(6, 0.3))
    plan = draw_plan(np.ones(6), labels, n, np.random.default_rng(0))
    assert sorted(plan.rows) == list(range(n_verified, 6))
    assert_array_equal(plan.inclusion_probability, 1)


def test_the_key_spreads_the_draws():
    key, labels = np.arange(100) % 10, labels_with([False] * 100)
    plan = draw_plan(np.ones(100), labels, 20, np.random.default_rng(0), key=key)
    assert_array_equal(np.bincount(key[plan.rows]), 2)


@pytest.mark.parametrize("n", [0, -1, 2.5, "3"])
def test_n_must_be_a_count(n):
    with pytest.raises(ValueError, match="whole number above 0"):
        draw_plan(np.ones(6), labels_with([False] * 6), n, np.random.default_rng(0))


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(0, 999))
def test_every_round_draws_new_rows_with_valid_chances(sizes, seed):
    rng, done, chance = np.random.default_rng(seed), np.zeros(60, bool), None
    for n in sizes:
        plan = draw_plan(np.exp(rng.normal(0, 8, 60)), labels_with(done, chance), n, rng)
        assert len(set(plan.rows)) == len(plan.rows) == min(n, (~done).sum())
        assert not done[plan.rows].any()
        done[plan.rows], chance = True, plan.inclusion_probability
        assert ((chance > 0) & (chance <= 1)).all()


@pytest.mark.parametrize("sizes", [(10, 10, 10), (30, 3), (40, 40)])
def test_totals_stay_unbiased_when_priorities_chase_earlier_answers(sizes):
    rng, group = np.random.default_rng(0), np.arange(100) // 10
    is_wrong = np.arange(100) % 10 < np.array([8, 6, 3, 1, 1, 1, 0, 0, 0, 0])[group]
    totals, naive = [], []
    for _ in range(1500):
        done, chance = np.zeros(100, bool), None
        for n in sizes:
            priority = 1.0 + 5 * np.bincount(group[done & is_wrong], minlength=10)[group]
            plan = draw_plan(priority, labels_with(done, chance), n, rng)
            done[plan.rows], chance = True, plan.inclusion_probability
        totals.append((is_wrong / chance)[done].sum())
        naive.append(100 * is_wrong[done].mean())
    error = 3 * np.std(totals) / np.sqrt(1500)
    assert np.mean(totals) == pytest.approx(20, abs=error)
    if sizes == (10, 10, 10):
        assert np.mean(naive) > 20 + 5 * error


def test_a_pattern_along_the_key_cannot_line_up_with_the_draws():
    key, labels, rng = np.arange(1000), labels_with([False] * 1000), np.random.default_rng(0)
    for _ in range(20):
        rows = draw_plan(np.ones(1000), labels, 100, rng, key=key).rows
        assert 0.3 < np.mean(rows % 2) < 0.7


def test_thinning_a_large_table_keeps_every_chance(monkeypatch):
    monkeypatch.setattr(verification, "POOL_ROWS", 10)
    monkeypatch.setattr(verification, "LEAST_FACTOR", 4)
    priority, labels = 1.0 + np.arange(40) % 4, labels_with([False] * 40)
    rng, key = np.random.default_rng(0), np.arange(40) % 3
    assert len(verification._thin(priority / 20, 5, rng)[0]) <= 20
    plans = [draw_plan(priority, labels, 5, rng, key=key) for _ in range(4000)]
    assert {len(set(plan.rows)) for plan in plans} == {5}
    assert_allclose(plans[0].inclusion_probability, priority / 20)
    drawn = np.bincount(np.concatenate([plan.rows for plan in plans])) / 4000
    assert_allclose(drawn, priority / 20, atol=0.02)


def test_a_thinned_plan_is_still_spread_along_the_key():
    key, labels = np.arange(200_000) % 10, labels_with([False] * 200_000)
    plan = draw_plan(np.ones(200_000), labels, 100, np.random.default_rng(0), key=key)
    assert_allclose(np.bincount(key[plan.rows]), 10, atol=2)
