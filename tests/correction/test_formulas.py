"""The corrections against values worked by hand and against the learner that they wrap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC

from unflip._learners.external import logistic
from unflip.irlnl import IRLNL
from unflip.plugin import PluginCorrection
from unflip.unbiased import LossCorrection

T = np.array([[0.9, 0.1], [0.4, 0.6]])
T3 = np.array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.0, 0.3, 0.7]])


class Echo(ClassifierMixin, BaseEstimator):
    """Takes X for its probabilities, and records the weight of each (row, class) given to it."""

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        self.entries_ = (
            np.asarray(X),
            y,
            np.ones(len(y)) if sample_weight is None else sample_weight,
        )
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


class EchoProba(Echo):
    def predict_proba(self, X):
        return np.asarray(X)


def echo(n_classes):
    return FrozenEstimator(EchoProba().fit(np.eye(n_classes), np.arange(n_classes)))


def entered_weights(model):
    rows, codes, weights = model.entries_
    table = np.zeros((rows.max() + 1, codes.max() + 1))
    table[rows[:, 0], codes] = weights
    return table


def loss_weights(y, matrix, multi_class="exact", **fit):
    model = LossCorrection(Echo(), transition_matrix=matrix, multi_class=multi_class)
    fitted = model.fit(np.arange(len(y))[:, None], y, **fit).estimator_
    return [entered_weights(part) for part in getattr(fitted, "estimators_", [fitted])]


def test_plugin_worked_value():
    model = PluginCorrection(echo(2), transition_matrix=T).fit(np.eye(2), [0, 1])
    assert_allclose(model.predict_proba([[0.45, 0.55]]), [[0.1, 0.9]])
    assert_allclose(model.decision_function([[0.45, 0.55], [1, 0]]), [0.8, -1.4])
    assert_array_equal(model.predict([[0.6, 0.4], [0.7, 0.3]]), [1, 0])


@given(st.integers(0, 99))
def test_plugin_probabilities_are_the_nearest_to_the_scores(seed):
    q = np.random.default_rng(seed).dirichlet([0.4] * 3, 1)
    model = PluginCorrection(echo(3), transition_matrix=T3).fit(np.eye(3), range(3))
    (scores,) = model.decision_function(q)
    assert_allclose(scores @ T3, q[0], atol=1e-12)
    simplex = {"bounds": [(0, 1)] * 3, "constraints": {"type": "eq", "fun": lambda p: sum(p) - 1}}
    nearest = minimize(lambda p: sum((p - scores) ** 2), q[0], tol=1e-12, **simplex).x
    assert_allclose(model.predict_proba(q)[0], nearest, atol=1e-5)


def test_reweighting_worked_values():
    q = [[0.45, 0.55]] * 4 + [[0.2, 0.8], [1, 0]]
    model = IRLNL(echo(2), Echo(), transition_matrix=T)
    model.fit(q, [1, 0, 0, 1, 0, 1], [0, 0, 1, 0, 0, 0], sample_weight=[1, 1, 1, 2, 1, 1])
    assert_allclose(model.sample_weight_, [18 / 11, 2 / 9, 1, 36 / 11, 0, 0])
    assert_allclose(model.final_estimator_.entries_[2], model.sample_weight_)


def test_an_unlikely_label_cannot_get_a_huge_weight():
    cyclic = 0.6 * np.eye(3) + 0.4 * np.roll(np.eye(3), 1, axis=1)
    q = [[1e-9, 1, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]]
    model = IRLNL(echo(3), Echo(), transition_matrix=cyclic).fit(q, range(3))
    assert_allclose(model.sample_weight_, 1 / 0.6)


def test_loss_worked_values():
    (weights,) = loss_weights(
        [0, 1, 1, 0], T, sample_quality=[0, 0, 1, 0], sample_weight=[1, 1, 1, 2]
    )
    assert_allclose(weights, [[1.2, -0.2], [-0.8, 1.8], [0, 1], [2.4, -0.4]])


@given(st.integers(0, 99))
def test_the_corrected_loss_averages_to_the_clean_loss(seed):
    rng = np.random.default_rng(seed)
    matrix = 0.6 * np.eye(5) + 0.4 * rng.dirichlet(np.ones(5), 5)
    clean_loss = rng.exponential(size=5)
    (weights,) = loss_weights(range(5), matrix)
    assert_allclose(matrix @ (weights @ clean_loss), clean_loss)


def test_one_against_the_rest_follows_the_published_formulas():
    y = np.repeat([0, 1, 2], [46, 32, 22])  # true shares 0.5, 0.3 and 0.2
    flow_in = np.array([0.06 / 0.5, 0.11 / 0.7, 0.08 / 0.8])
    out = 1 - T3.diagonal()
    D = 1 - flow_in - out
    for k, weights in enumerate(loss_weights(y, T3, "ovr")):
        assert_allclose(weights[y == k][0], np.array([-out[k], 1 - flow_in[k]]) / D[k])
        assert_allclose(weights[y != k][0], np.array([1 - out[k], -flow_in[k]]) / D[k])
    q = np.array([0.4, 0.35, 0.25])
    model = IRLNL(echo(3), Echo(), transition_matrix=T3, multi_class="ovr").fit([q] * 100, y)
    own, other = (q - flow_in) / (D * q), (1 - q - out) / (D * (1 - q))
    assert_allclose(model.sample_weight_, np.where(np.eye(3)[y], own, other))


def test_the_prior_mixes_in_the_identity():
    model = PluginCorrection(echo(2), transition_matrix=T, noise_free_prior=0.5)
    assert_allclose(model.fit(np.eye(2), [0, 1]).transition_matrix_, [[0.95, 0.05], [0.2, 0.8]])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("anchor", [[0.9, 0.1], [0.2, 0.8]]),
        ("iterative", [[0.9, 0.1], [0.2, 0.8]]),
        ("gold", [[0.65, 0.35], [0.2, 0.8]]),
        ("confusion", [[0.5, 0.5], [0, 1]]),
    ],
)
def test_named_estimators_read_a_prefit_models_scores(method, expected):
    fitted = EchoProba().fit(np.eye(2), ["a", "b"])
    model = PluginCorrection(fitted, prefit=True, transition_matrix=method)
    model.fit([[0.9, 0.1], [0.2, 0.8], [0.4, 0.6], [0.5, 0.5]], list("abab"), [1, 1, 1, 0])
    assert_allclose(model.transition_matrix_, expected)
    assert model.estimator_ is fitted


@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(),
        RandomForestClassifier(5, random_state=0),
        LinearSVC(),
        SGDClassifier("modified_huber", alpha=0.5, random_state=0),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_identity_gives_the_learner_and_a_permutation_permutes_it(learner, n_classes):
    X, y = make_blobs(90, centers=n_classes, cluster_std=2, random_state=0)
    plain, identity = clone(learner).fit(X, y), np.eye(n_classes)
    plugin, loss = PluginCorrection(learner), LossCorrection(learner)
    for model in (plugin, loss, IRLNL(learner, learner)):
        model.set_params(transition_matrix=identity).fit(X, y)
        assert_array_equal(model.predict(X), plain.predict(X))
        for method in ["predict_proba"] + ["decision_function"] * (model is not plugin):
            if hasattr(plain, method):
                assert_array_equal(getattr(model, method)(X), getattr(plain, method)(X))
    for model in (plugin, loss):
        model.set_params(transition_matrix=np.roll(identity, 1, axis=1)).fit(X, y)
        assert (
            np.mean((model.predict(X) + 1) % n_classes == plain.predict(X)) > 0.95
        )  # SGD seeds each class


@pytest.mark.parametrize("multi_class", ["exact", "ovr"])
def test_the_solver_gives_what_the_converged_learner_gives(monkeypatch, multi_class):
    X, y = make_blobs(200, centers=3, cluster_std=3, random_state=0)
    learner = LogisticRegression(C=0.01, tol=1e-8, max_iter=1000)
    common = {"transition_matrix": T3, "random_state": 0}
    # A class_weight of ones keeps the objective, and the solver away from signed weights.
    own = clone(learner).set_params(class_weight={})
    pairs = [
        [PluginCorrection(part, **common) for part in (own, learner)],
        [IRLNL(part, part, multi_class=multi_class, **common) for part in (own, learner)],
        [LossCorrection(part, multi_class=multi_class, **common) for part in (own, learner)],
    ]
    monkeypatch.setattr(logistic, "LARGE_CELLS", 0)
    for pair in pairs:
        theirs, ours = (model.fit(X, y, np.arange(200) < 20).predict_proba(X) for model in pair)
        assert_allclose(ours, theirs, atol=2e-3)
        assert not np.array_equal(ours, theirs)
