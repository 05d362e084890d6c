"""The draw of a plan's random rows, and the chances that go with it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unflip.verification import draw_plan

NONE = np.zeros(0, int)


def draw(n_random, chance, asked=(), chosen=NONE, key=None, rng=0):
    chance = np.array(chance, float)
    is_asked = np.isin(np.arange(len(chance)), asked)
    key = np.zeros(len(chance)) if key is None else key
    return draw_plan(np.array(chosen), n_random, is_asked, chance, key, np.random.default_rng(rng))


def test_chosen_rows_are_certain_and_the_others_equally_likely():
    rng, key = np.random.default_rng(0), np.arange(9.0)
    plans = [draw(2, [1, 1] + [0.5] * 7, chosen=[1, 0], key=key, rng=rng) for _ in range(1500)]
    expected = [1, 1] + [2 / 7] * 7
    assert_allclose(plans[0].inclusion_probability, expected)
    drawn = np.bincount(np.concatenate([plan.rows for plan in plans])) / 1500
    assert_allclose(drawn, expected, atol=0.04)
    assert np.mean([plan.rows[0] > 1 for plan in plans]) == pytest.approx(0.5, abs=0.05)


def test_a_round_that_was_cut_short_counts_for_the_answers_that_it_got():
    # Two of six planned rows were answered. With two more, four rows stand for all twelve.
    assert_allclose(draw(2, [0.5] * 12, asked=[0, 1]).inclusion_probability, 1 / 3)


def test_earlier_rows_keep_the_ratio_of_what_they_stand_for():
    plan = draw(2, [1 / 2, 1 / 4] + [0.5] * 10, asked=[0, 1])
    # Eight rows stay open, two for each draw. The earlier two share their four as 1 to 3.
    assert_allclose(1 / plan.inclusion_probability, [2, 4] + [3] * 10)


def test_added_rows_are_drawn_until_they_are_sampled_as_densely():
    plan = draw(10, [0.1] * 100 + [0] * 100, asked=range(10))
    assert (plan.rows >= 100).all()
    assert_allclose(plan.inclusion_probability, 0.1)


def test_the_key_spreads_the_draws():
    key = np.arange(100) % 10
    assert_array_equal(np.bincount(key[draw(20, [0.5] * 100, key=key).rows]), 2)


def test_a_pattern_along_the_key_cannot_line_up_with_the_draws():
    for seed in range(10):
        assert 0.3 < np.mean(draw(100, [0.5] * 1000, key=np.arange(1000), rng=seed).rows % 2) < 0.7


@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(0, 999))
def test_the_sample_always_stands_for_every_row(sizes, seed):
    asked, chance = [], np.full(60, 0.5)
    for n in sizes:
        plan = draw(n, chance, asked, rng=seed)
        asked, chance = [*asked, *plan.rows], plan.inclusion_probability
        assert len(set(asked)) == len(asked)
        assert (1 / chance[asked]).sum() == pytest.approx(60)
