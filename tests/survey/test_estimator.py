import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, f1_score

from unflip._survey.design import looks_uniform
from unflip._survey.estimator import estimate_table, wilson_interval
from unflip._survey.ratios import fill_columns


def is_uniform(score, is_verified):
    return looks_uniform([score], is_verified, np.ones(len(score)))


def simulate(n_classes, noise, proxy="good", n_rows=2000, last_share=1.0, seed=0):
    rng = np.random.default_rng(seed)
    prior = np.r_[np.ones(n_classes - 1), last_share]
    true = rng.choice(n_classes, n_rows, p=prior / prior.sum())
    column = np.where(rng.random(n_rows) < noise, (true + 1) % n_classes, true)
    chatter = rng.normal(size=(n_rows, n_classes))
    logits = {
        "good": 3 * chatter + 9 * np.eye(n_classes)[true],
        "overconfident": 30 * chatter + 60 * np.eye(n_classes)[true],
        "wrong": 5 * chatter,
    }[proxy]
    return true, column, softmax(logits, axis=1)


def estimate(true, column, proxy, rows, chance):
    table = proxy.T @ np.eye(proxy.shape[1])[column]
    chance = np.broadcast_to(chance, len(true))[rows]
    return estimate_table(table, true[rows], column[rows], proxy[rows], chance)


def summaries(table):
    return [table.off_diagonal, table.class_shares, table.by_row, table.by_column, table.f1]


def truths(true, column, n_classes):
    labels = np.arange(n_classes)
    return [
        np.mean(true != column),
        np.bincount(true, minlength=n_classes) / len(true),
        confusion_matrix(true, column, labels=labels, normalize="true"),
        confusion_matrix(true, column, labels=labels, normalize="pred"),
        f1_score(true, column, labels=labels, average=None, zero_division=0),
    ]


@pytest.mark.parametrize(("hits", "size"), [(0, 100), (7, 20), (3, 3)])
def test_wilson_interval_matches_scipy(hits, size):
    expected = binomtest(hits, size).proportion_ci(method="wilson")
    assert_allclose(wilson_interval(hits / size, size), expected, atol=1e-12)


@pytest.mark.parametrize("chance", [1.0, 0.3])
def test_all_rows_verified_is_exact(chance):
    true, column, proxy = simulate(4, 0.3, "wrong", n_rows=300)
    table = estimate(true, column, proxy, np.arange(300), chance)
    for summary, truth in zip(summaries(table), truths(true, column, 4), strict=True):
        assert_allclose(np.array(summary), [truth] * 3, atol=1e-9)


def test_certain_rows_stand_for_themselves_alone():
    true, column = np.array([1, 1, 0, 0, 0, 1, 1, 1, 1, 1]), np.repeat([0, 1], 5)
    table = estimate(true, column, np.eye(2)[column], np.arange(3), 1.0)
    # Two of three verified rows are wrong, and each of the other seven could be.
    assert_allclose(table.off_diagonal, (0.2, 0.2, 0.9), atol=1e-9)
    assert_allclose(np.array(table.by_column)[:, 0, 0], (0.6, 0.2, 0.6))
    assert_allclose(np.array(table.by_row)[:, 1, 0], (2 / 7, 2 / 7, 1))


def test_no_verified_rows_follows_the_proxy():
    true, column, proxy = simulate(3, 0.2)
    table = estimate(true, column, proxy, np.arange(0), 1.0)
    assert_allclose(table.off_diagonal, (1 - proxy[np.arange(2000), column].mean(), 0, 1))


def test_an_idle_proxy_gives_wilson_for_a_finite_population():
    column = np.arange(100_000) % 2
    true = np.where(np.arange(100_000) % 100 < 20, 1 - column, column)
    table = estimate(true, column, np.eye(2)[column], np.arange(100), 0.001)
    assert_allclose(table.off_diagonal, (0.2, *wilson_interval(0.2, 100)), atol=1e-3)


def test_only_the_ratios_of_chances_matter():
    true, column, proxy = simulate(3, 0.2)
    chance = np.linspace(0.02, 0.2, 2000)
    whole, part = (estimate(true, column, proxy, slice(0, None, 20), chance * k) for k in (1, 3))
    assert_allclose(whole.by_row, part.by_row, atol=1e-9)


@pytest.mark.parametrize(
    ("world", "unequal"),
    [
        ({"n_classes": 2, "noise": 0.0, "proxy": "wrong"}, False),
        ({"n_classes": 2, "noise": 0.02, "proxy": "overconfident"}, True),
        ({"n_classes": 3, "noise": 0.3, "proxy": "good"}, True),
        ({"n_classes": 3, "noise": 0.3, "proxy": "wrong"}, True),
        ({"n_classes": 3, "noise": 0.2, "proxy": "overconfident", "last_share": 0.03}, False),
        ({"n_classes": 77, "noise": 0.2, "proxy": "wrong"}, False),
    ],
)
def test_intervals_cover_and_the_noise_rate_is_unbiased(world, unequal):
    true, column, proxy = simulate(**world)
    expected, rng = truths(true, column, world["n_classes"]), np.random.default_rng(1)
    priority = 1 + 3 * unequal * (1 - proxy[np.arange(2000), column])
    chance, table = 100 * priority / priority.sum(), proxy.T @ np.eye(world["n_classes"])[column]
    covered, rates = [0] * 5, []
    for _ in range(200):
        rows = rng.random(2000) < chance
        result = estimate_table(table, true[rows], column[rows], proxy[rows], chance[rows])
        rates.append(result.off_diagonal.value)
        for at, (summary, truth) in enumerate(zip(summaries(result), expected, strict=True)):
            covered[at] += (summary.low - 1e-9 <= truth) & (truth <= summary.high + 1e-9)
    for hits, truth in zip(covered, expected, strict=True):
        # Empty cells are easy to cover, so they must not hide the others.
        for cells in (np.asarray(truth) > 0, np.asarray(truth) == 0):
            assert np.asarray(hits)[cells].sum() >= 180 * cells.sum()
    assert np.mean(rates) == pytest.approx(expected[0], abs=0.01)


@pytest.mark.parametrize(("proxy", "most"), [("good", 0.75), ("wrong", 1.0)])
def test_width_beside_wilson(proxy, most):
    true, column, guesses = simulate(2, 0.3, proxy)
    rng, ours, wilson = np.random.default_rng(0), np.zeros(3), np.zeros(3)
    for _ in range(50):
        rows = rng.choice(2000, 100, replace=False)
        table = estimate(true, column, guesses, rows, 0.05)
        ours += [np.mean(summary.high - summary.low) for summary in summaries(table)[:3]]
        sizes = (100, 100, np.bincount(true[rows])[:, None])
        plain = map(wilson_interval, truths(true[rows], column[rows], 2), sizes)
        wilson += [np.mean(high - low) for low, high in plain]
    assert (ours <= most * wilson).all()


@given(st.integers(2, 6), st.integers(1, 40), st.floats(0, 1), st.integers(0, 999))
def test_any_sample_gives_ordered_shares(n_classes, n_rows, verified_share, seed):
    true, column, proxy = simulate(n_classes, 0.4, "wrong", n_rows, seed=seed)
    rng = np.random.default_rng(seed)
    rows, chance = rng.random(n_rows) < verified_share, rng.choice([1e-4, 0.1, 0.99, 1], n_rows)
    table = estimate(true, column, proxy, rows, chance)
    for value, low, high in summaries(table):
        assert np.all((low >= 0) & (low <= value) & (value <= high) & (high <= 1))
    assert_allclose(table.by_row.value.sum(axis=1), 1)
    assert_allclose(table.class_shares.value.sum(), 1)
    assert_allclose(
        np.trace(table.by_column.value * np.bincount(column, minlength=n_classes)),
        n_rows * (1 - table.off_diagonal.value),
        atol=1e-6,
    )


def test_fill_columns_keeps_the_diagonal_sum():
    counts = np.array([[12.0, 4.0], [-2.0, 6.0]])
    assert_allclose(fill_columns(counts, np.array([10.0, 10.0])), [[10, 2], [0, 8]])
    assert_allclose(fill_columns(counts[::-1], np.array([10.0, 10.0])), [[0, 8], [10, 2]])


@pytest.mark.parametrize("levels", [1, 2, 10**6])
def test_uniform_samples_look_uniform(levels):
    rng = np.random.default_rng(0)
    score = rng.integers(levels, size=1000).astype(float)
    assert np.mean([is_uniform(score, rng.random(1000) < 0.1) for _ in range(300)]) >= 0.97


@pytest.mark.parametrize(
    "rows",
    [np.r_[2995:3000], np.r_[:100], np.r_[2400:3000:30], np.r_[2990:3000, 0:2990:33]],
    ids=["top five", "least suspicious", "top fifth", "ten suspicious among random"],
)
def test_picked_samples_do_not(rows):
    assert not is_uniform(np.arange(3000.0), np.isin(np.arange(3000), rows))


@pytest.mark.parametrize("is_verified", [[False], [True], [False] * 9, [True] * 9])
def test_none_or_all_look_uniform(is_verified):
    assert is_uniform(np.arange(float(len(is_verified))), np.array(is_verified))


def test_intervals_match_the_spread_when_most_columns_have_one_row_or_none():
    true, column, proxy = simulate(40, 0.3, "wrong")
    rng, table = np.random.default_rng(0), proxy.T @ np.eye(40)[column]
    samples = (rng.choice(2000, 60, replace=False) for _ in range(400))
    value, low, high = np.transpose(
        [
            estimate_table(table, true[at], column[at], proxy[at], np.full(60, 0.03)).off_diagonal
            for at in samples
        ]
    )
    assert np.mean(high - low) / 3.92 == pytest.approx(value.std(), rel=0.08)
