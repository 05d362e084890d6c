"""The corrections on simulated noise, where the truth is known."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter
from xgboost import XGBClassifier

from unflip.corruptions import make_label_noise
from unflip.irlnl import IRLNL
from unflip.plugin import PluginCorrection
from unflip.unbiased import LossCorrection

T = np.array([[0.95, 0.05], [0.4, 0.6]])
CYCLIC = np.array([[0.6, 0.4, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]])
KERNEL = make_pipeline(Nystroem(gamma=0.2, n_components=30), LogisticRegression(max_iter=500))
corrections = pytest.mark.parametrize(
    "correct",
    [PluginCorrection, lambda learner, **rest: IRLNL(learner, learner, **rest), LossCorrection],
    ids=["plugin", "reweighting", "loss"],
)


def gaussians(n_rows, matrix, gap=3.6, shares=None, seed=0):
    """Unit-variance classes on a circle, neighbours `gap` apart: X, true and noisy labels."""
    rng, n_classes = np.random.RandomState(seed), len(matrix)
    angles = 2 * np.pi * np.arange(n_classes) / n_classes
    means = np.column_stack([np.cos(angles), np.sin(angles)]) * gap / (2 * np.sin(angles[1] / 2))
    truth = rng.choice(n_classes, n_rows, p=shares)
    X = means[truth] + rng.normal(size=(n_rows, 2))
    return X, truth, make_label_noise(truth, matrix, random_state=rng)


@corrections
@pytest.mark.parametrize(
    ("matrix", "margin"), [(CYCLIC, 0.02), ("auto", 0.03)], ids=["given", "auto"]
)
def test_cyclic_noise_is_undone(correct, matrix, margin):
    X, truth, noisy = gaussians(20_000, CYCLIC)
    test = gaussians(20_000, CYCLIC, seed=1)[:2]
    model = correct(KERNEL, transition_matrix=matrix, cv=3, random_state=0).fit(X, noisy)
    assert model.score(*test) > LogisticRegression().fit(X, truth).score(*test) - margin
    assert_allclose(model.transition_matrix_, CYCLIC, atol=0.06)


def test_one_against_the_rest_is_biased_under_cyclic_noise_but_not_under_uniform():
    def accuracy(matrix):
        X, truth, noisy = gaussians(5000, matrix)
        model = LossCorrection(LogisticRegression(), transition_matrix=matrix, multi_class="ovr")
        return model.fit(X, noisy).score(X, truth)

    assert accuracy(CYCLIC) < 0.8
    assert accuracy(0.4 * np.eye(3) + 0.2) > 0.9


@corrections
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.8, 0.2]])
def test_clean_labels_on_overlapping_classes_are_unharmed(correct, shares):
    X, truth, _ = gaussians(3000, np.eye(2), gap=1.2, shares=shares)
    model = correct(LogisticRegression(), random_state=0).fit(X, truth)
    assert model.score(X, truth) > LogisticRegression().fit(X, truth).score(X, truth) - 0.01


@corrections
@pytest.mark.parametrize("method", ["auto", "anchor", "iterative", "gold"])
def test_a_nearly_singular_estimate_is_no_worse_than_no_correction(correct, method):
    X, truth, noisy = gaussians(1000, T, gap=0, shares=[0.8, 0.2])
    trusted = np.arange(1000) < 50
    model = correct(LogisticRegression(), transition_matrix=method, random_state=0)
    model.fit(X, np.where(trusted, truth, noisy), trusted)
    assert model.score(X, truth) > np.mean(truth == 0) - 0.02


@corrections
@pytest.mark.parametrize("n_strays", [1, 4])
def test_a_tiny_class_does_not_hurt_the_others(correct, n_strays):
    X, truth, noisy = gaussians(1500, T)
    without = correct(KERNEL, cv=3, random_state=0).fit(X, noisy).score(X, truth)
    noisy[:n_strays] = -1
    assert correct(KERNEL, cv=3, random_state=0).fit(X, noisy).score(X, truth) > without - 0.01


@corrections
def test_a_rare_class_is_not_explained_away(correct):
    X, truth, noisy = gaussians(15_000, [[0.999, 0.001], [0.2, 0.8]], 7, [0.998, 0.002])
    model = correct(LogisticRegression(), cv=3, random_state=0).fit(X, noisy)
    assert np.mean(model.predict(X[truth == 1])) > 0.7
    assert np.mean(model.predict(X[truth == 0])) < 0.001


@corrections
def test_fifty_classes_get_a_usable_matrix(correct):
    rng = np.random.default_rng(0)
    truth, matrix = np.arange(3000) % 50, 0.7 * np.eye(50) + 0.3 * np.roll(np.eye(50), 1, axis=1)
    X = rng.normal(size=(50, 50))[truth] + rng.normal(size=(3000, 50)) / 2
    model = correct(LogisticRegression(C=0.1), cv=3, random_state=0)
    model.fit(X, make_label_noise(truth, matrix, random_state=0))
    assert np.abs(model.transition_matrix_ - matrix).sum(axis=1).mean() / 2 < 0.15
    assert model.score(X, truth) > 0.9


@pytest.mark.parametrize("learner", [DecisionTreeClassifier(), KNeighborsClassifier(1)])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_learner_that_memorises_never_scores_what_it_saw(learner, grouped):
    X, _, noisy = gaussians(300, T, gap=0)
    rows = np.tile(np.argsort(noisy), 3)
    X, y = X[rows] + grouped * np.linspace(0, 1e-9, 900)[:, None], noisy[rows]
    model = IRLNL(learner, DummyClassifier(), transition_matrix=T, random_state=0)
    model.fit(X, y, groups=rows if grouped else None)
    assert np.mean(model.sample_weight_[y == 1] > 0) < 0.5  # 1 if it repeated the labels


def test_trusted_rows_stay_out_of_the_model_of_the_noisy_labels():
    y, trusted = np.repeat([0, 1, 1], [45, 55, 100]), np.arange(200) >= 100
    X, matrix = np.arange(200.0)[:, None], [[0.9, 0.1], [0.4, 0.6]]
    plugin = PluginCorrection(DummyClassifier(), transition_matrix=matrix).fit(X, y, trusted)
    assert_allclose(plugin.predict_proba(X[:1]), [[0.1, 0.9]])
    model = IRLNL(DummyClassifier(), DummyClassifier(), transition_matrix=matrix).fit(X, y, trusted)
    assert_allclose(model.sample_weight_, np.repeat([2 / 9, 18 / 11, 1], [45, 55, 100]))
    assert_allclose(model.base_estimator_.class_prior_, [0.45, 0.55])


@pytest.mark.parametrize(
    "model",
    [
        PluginCorrection(RidgeClassifier()),
        IRLNL(LinearSVC(), GaussianNB()),
        IRLNL(LogisticRegression(), KNeighborsClassifier(25)),
        IRLNL(LogisticRegression(), XGBClassifier(n_estimators=20, max_depth=2, n_jobs=1)),
        LossCorrection(SGDClassifier("log_loss", alpha=0.01)),
        LossCorrection(LogisticRegression(solver="saga", class_weight={0: 1, 1: 1})),
        LossCorrection(LogisticRegression(solver="newton-cg", fit_intercept=False)),
        LossCorrection(MLPClassifier(5, alpha=1, learning_rate_init=0.03, tol=0.01)),
    ],
    ids=repr,
)
def test_learners_of_every_kind_gain_from_correction(model):
    if isinstance(model, LossCorrection) and not has_fit_parameter(
        model.estimator, "sample_weight"
    ):
        pytest.skip("MLPClassifier takes weights from scikit-learn 1.7")
    X, truth, noisy = gaussians(2000, T)
    assert LogisticRegression().fit(X, noisy).score(X, truth) < 0.82
    for matrix in (T, "auto"):
        model.set_params(transition_matrix=matrix, cv=3, random_state=0)
        assert model.fit(X, noisy).score(X, truth) > 0.9


class Wrapper(ClassifierMixin, BaseEstimator):
    """Hides a learner behind a class that unflip cannot know."""

    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y, sample_weight=None):
        self.classes_ = self.inner.fit(X, y, sample_weight=sample_weight).classes_
        return self

    def predict(self, X):
        return self.inner.predict(X)


class ProbaWrapper(Wrapper):
    def predict_proba(self, X):
        return self.inner.predict_proba(X)


class MarginWrapper(Wrapper):
    def decision_function(self, X):
        return self.inner.decision_function(X)


@pytest.mark.parametrize(
    "learner",
    [
        SVC(),
        make_pipeline(LinearSVC()),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(solver="newton-cd", l1_ratio=1),
        LogisticRegressionCV(),
        GridSearchCV(LogisticRegression(), {"C": [1]}),
        RidgeClassifier(),
        DecisionTreeClassifier(),
        RandomForestClassifier(),
        HistGradientBoostingClassifier(),
        KNeighborsClassifier(),
        XGBClassifier(),
        LGBMClassifier(),
        MarginWrapper(LinearSVC(random_state=0)),
        ProbaWrapper(DecisionTreeClassifier()),
        ProbaWrapper(XGBClassifier(n_estimators=1, n_jobs=1)),
    ],
    ids=lambda learner: type(getattr(learner, "inner", learner)).__name__,
)
def test_loss_correction_refuses_learners_that_mishandle_signs(learner):
    X, _, noisy = gaussians(100, T)
    with pytest.raises(ValueError, match="IRLNL or NoisyLabelClassifier"):
        LossCorrection(learner, transition_matrix=T).fit(X, noisy)


def test_a_learner_with_predictions_only_takes_its_matrix_from_trusted_rows():
    X, truth, noisy = gaussians(600, T, gap=6)
    trusted = np.arange(600) < 100
    y, learner = np.where(trusted, truth, noisy), Wrapper(LogisticRegression(C=0.1))
    auto, confusion = (
        LossCorrection(learner, transition_matrix=method, random_state=0).fit(X, y, trusted)
        for method in ("auto", "confusion")
    )
    assert_allclose(auto.transition_matrix_, confusion.transition_matrix_)
    assert auto.score(X, truth) > 0.95
    with pytest.raises(ValueError, match=r"Pass sample_quality .* LogisticRegression"):
        auto.fit(X, y)
    with pytest.raises(ValueError, match="base_estimator must have predict_proba"):
        IRLNL(OutputCodeClassifier(learner), learner).fit(X, y)


def test_a_negative_implied_share_moves_only_its_own_column():
    matrix = np.array([[0.9, 0.05, 0.05], [0.35, 0.6, 0.05], [0, 0, 1]])
    X, truth, noisy = gaussians(2000, T)
    noisy[:20] = 2  # the matrix expects 100
    model = LossCorrection(LogisticRegression(), transition_matrix=matrix).fit(X, noisy)
    assert (np.bincount(noisy) @ np.linalg.inv(model.transition_matrix_) > 0).all()
    assert model.transition_matrix_[1, 0] == 0.35
    assert np.abs(model.estimator_.intercept_).max() < 20
    assert model.score(X, truth) > 0.94


def test_reweighting_under_a_swap_mirrors_the_plain_classifier():
    X, y = make_blobs(400, centers=[[0, 0], [1, 1]], random_state=0)
    swapped = IRLNL(LogisticRegression(), LogisticRegression(), transition_matrix=[[0, 1], [1, 0]])
    plain = LogisticRegression().fit(X, y)
    np.testing.assert_allclose(swapped.fit(X, y).decision_function(X), -plain.decision_function(X))


def test_verified_rows_are_trusted_under_their_true_labels():
    X, truth = make_blobs(300, centers=[[0, 0], [3, 3]], random_state=0)
    y, checked = np.where(np.arange(300) % 4, truth, 1 - truth), np.arange(300) < 60
    y_verified, mended = np.where(checked, truth, None), np.where(checked, truth, y)
    for model in (
        PluginCorrection(LogisticRegression(), transition_matrix="gold", random_state=0),
        IRLNL(LogisticRegression(), LogisticRegression(), transition_matrix="gold", random_state=0),
        LossCorrection(LogisticRegression(), transition_matrix="gold", random_state=0),
    ):
        expected = model.fit(X, mended, sample_quality=checked).predict_proba(X)
        np.testing.assert_allclose(
            model.fit(X, y, y_verified=y_verified).predict_proba(X), expected
        )
    model.set_params(transition_matrix="auto").fit(X, y, y_verified=y_verified)
    np.testing.assert_allclose(np.diag(model.transition_matrix_), 0.75, atol=0.1)
