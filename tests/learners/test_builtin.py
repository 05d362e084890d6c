"""The built-in learner's parts, against independent implementations."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge as ExactKernelRidge
from sklearn.linear_model import Ridge as ExactRidge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import ExtraTreeClassifier

from unflip._learners.builtin import growing, members, ridge
from unflip._learners.builtin.kernel import KernelRidge
from unflip._learners.builtin.settings import SETTINGS
from unflip._learners.external.forests import is_bagged, out_of_bag
from unflip._linear.climbing import climb


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4)).astype(np.float32)
    return X, np.eye(3)[(X[:, :3] + rng.normal(size=(90, 3))).argmax(axis=1)]


@pytest.mark.parametrize("unit_rows", [1, 3, 30])
def test_held_out_ridge_scores_equal_refitting_without_the_unit(rows, unit_rows, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([2.0]))
    (X, targets), units = rows, np.arange(90) // unit_rows
    weights = np.random.default_rng(1).uniform(0.5, 2, 90)
    held_out, model = ridge.Ridge(X.copy(), units, weights).fit(targets)

    centred = X - np.average(X, axis=0, weights=weights)
    exact = ExactRidge(2 * np.average(np.square(centred).sum(axis=1), weights=weights))
    for unit in np.unique(units):
        kept = units != unit
        exact.fit(X[kept], targets[kept], weights[kept])
        assert_allclose(held_out[~kept], exact.predict(X[~kept]), atol=1e-4)
    assert_allclose(model.scores(X), exact.fit(X, targets, weights).predict(X), atol=1e-4)


def test_with_as_many_features_as_rows_held_out_scores_do_not_repeat_the_labels():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 300)).astype(np.float32), rng.integers(2, size=100)
    held_out, _ = ridge.Ridge(X, np.arange(100), np.ones(100)).fit(np.eye(2)[y])
    assert np.mean(held_out.argmax(axis=1) == y) < 0.7


def test_with_every_row_a_landmark_the_kernel_machine_is_exact(rows, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([1.0]))
    (X, targets), rng = rows, np.random.default_rng(0)
    _, model = KernelRidge(X, np.arange(90), np.ones(90), np.ones(4), rng).fit(targets)

    squares = np.square(X[:, None] - X).sum(axis=2)
    centring = np.eye(90) - 1 / 90
    gram = centring @ np.exp(-2 * squares / squares.mean()) @ centring
    exact = ExactKernelRidge(np.trace(gram) / 90, kernel="precomputed")
    expected = exact.fit(gram, centring @ targets).predict(gram) + targets.mean(axis=0)
    assert_allclose(model.linear.scores(model.kernel(X)), expected, atol=0.005)


def test_the_stored_trees_predict_as_scikit_learns_do(rows, monkeypatch):
    (X, targets), grown = rows, []

    class Recorded(ExtraTreeClassifier):
        def fit(self, *args, **kwargs):
            grown.append(self)
            return super().fit(*args, **kwargs)

    monkeypatch.setattr(growing, "ExtraTreeClassifier", Recorded)
    rng = np.random.default_rng(0)
    model = growing.grow_forest(X, targets, np.arange(90), rng.uniform(1, 2, 90), 2, rng).model
    new = rng.normal(size=(700, 4)).astype(np.float32)
    expected = np.mean([tree.predict_proba(new) for tree in grown], axis=0)
    assert_allclose(model.scores(new), expected, atol=1e-5)


def test_out_of_bag_scores_equal_scikit_learns_until_rows_are_tied(rows):
    X, targets = rows
    model = RandomForestClassifier(60, oob_score=True, random_state=0).fit(X, targets.argmax(1))
    scores, lacking = out_of_bag(model, X, np.arange(90), 3)
    assert_allclose(scores, model.oob_decision_function_)
    assert len(lacking) == 0
    _, lacking = out_of_bag(model, X, np.maximum(np.arange(90) - 9, 0), 3)
    assert list(lacking) == list(range(10))


def test_a_forest_is_scored_out_of_bag_behind_transformers_that_ignore_the_labels(rows):
    (X, targets), trees = rows, RandomForestClassifier(60, oob_score=True, random_state=0)
    columns = make_column_transformer((make_pipeline(SimpleImputer(), StandardScaler()), [2, 0]))
    model = make_pipeline(columns, "passthrough", make_pipeline(trees)).fit(X, targets.argmax(1))
    assert_allclose(out_of_bag(model, X, np.arange(90), 3)[0], trees.oob_decision_function_)


class OwnScaler(StandardScaler):
    """Could do anything with the labels."""


@pytest.mark.parametrize("step", [TargetEncoder(), SelectKBest(), OwnScaler()])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda step: step,
        lambda step: make_union(StandardScaler(), make_pipeline(step)),
        lambda step: make_column_transformer((make_pipeline(step), [0])),
        lambda step: make_column_transformer(("drop", [0]), remainder=step),
    ],
)
def test_a_transformer_that_may_read_the_labels_rules_out_bags(step, wrap):
    assert is_bagged(make_pipeline(wrap(StandardScaler()), RandomForestClassifier()))
    assert not is_bagged(make_pipeline(wrap(step), RandomForestClassifier()))
    assert not is_bagged(make_pipeline(None, make_pipeline(wrap(step), RandomForestClassifier())))


def test_trees_that_split_on_merged_classes_still_vote_for_the_real_ones(monkeypatch):
    monkeypatch.setattr(growing, "SETTINGS", replace(SETTINGS, split_classes=8))
    rng, codes = np.random.default_rng(0), np.arange(600) % 40
    X = (10 * rng.normal(size=(40, 6))[codes] + rng.normal(size=(600, 6)) / 9).astype(np.float32)
    grown = growing.grow_forest(X, np.eye(40)[codes], np.arange(600), np.ones(600), 1, rng)
    assert np.array_equal(grown.held_out.argmax(axis=1), codes)
    assert_allclose(grown.model.scores(X[:1]), grown.model.scores(X)[:1], atol=1e-6)


def test_scores_become_probabilities_by_a_softplus():
    scores = np.linspace(-0.9, 2, 500)[None]
    expected = np.logaddexp(0, scores / SETTINGS.softness)
    assert_allclose(members.as_probabilities(scores), expected / expected.sum(), rtol=5e-4)


@pytest.mark.parametrize("start", range(5))
@pytest.mark.parametrize("peak", range(5))
def test_climbing_finds_a_single_peak_from_anywhere(start, peak):
    assert climb(lambda at: -abs(at - peak), 5, start) == peak


def test_classes_of_three_rows_are_grown_without_a_warning():
    codes, rng = np.arange(150) % 50, np.random.default_rng(0)
    X = (10 * rng.normal(size=(50, 8))[codes] + rng.normal(size=(150, 8))).astype(np.float32)
    grown = growing.grow_forest(X, np.eye(50)[codes], np.arange(150), np.ones(150), 1, rng)
    assert np.mean(grown.held_out.argmax(axis=1) == codes) > 0.9
