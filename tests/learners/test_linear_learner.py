"""Logistic regression's fits share folds and transformers, and still hold every row out."""

import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from unflip import NoisyLabelClassifier
from unflip._core.labels import read_labels
from unflip._learners import fold_solver
from unflip._learners.external import linear_learner
from unflip._learners.task import Task

MATRIX = [[0.7, 0.3, 0], [0, 0.7, 0.3], [0.3, 0, 0.7]]
EXACT = LogisticRegression(tol=1e-8, max_iter=999)
FOLDS, CALLS = KFold(4), Counter()


class Counted(TransformerMixin, BaseEstimator):
    """Keeps no state, so scikit-learn never takes it for fitted."""

    def fit(self, X, y=None):
        CALLS["fit"] += 1
        return self

    def transform(self, X):
        CALLS["transform"] += 1
        return X


class Shifted(Counted):
    """Treats its training rows differently, as an encoder of the labels does."""

    def fit_transform(self, X, y=None):
        return X + 1


def trainer(estimator, X, y, cv=FOLDS):
    task = Task(X, read_labels(y), None, None, cv, 0, None, print)
    return linear_learner.LinearLearner(estimator, task)


@pytest.mark.parametrize(
    "estimator",
    [
        EXACT,
        make_pipeline(SelectKBest(k=3), EXACT),
        make_pipeline(Shifted(), make_pipeline(StandardScaler(), "passthrough", EXACT)),
    ],
)
def test_held_out_scores_are_scikit_learns_whatever_was_fitted_before(monkeypatch, estimator):
    monkeypatch.setattr(fold_solver, "HELD_OUT_TOL", 1e-8)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 20)), rng.integers(3, size=200)
    fitter = trainer(estimator, X, y)
    fitter.fit_corrected(np.array(MATRIX).T[y])
    fit = fitter.fit(y, None)
    expected = cross_val_predict(estimator, X, y, cv=FOLDS, method="predict_proba")
    assert_allclose(fit.held_out, expected, atol=1e-3)
    model = fit.finish().estimator
    assert_allclose(model.predict_proba(X), clone(estimator).fit(X, y).predict_proba(X), atol=5e-3)


def test_a_fold_never_transforms_rows_that_it_neither_trains_on_nor_tests():
    # Each half has categories of its own, which the other's encoder would refuse.
    X, y, quarters = np.arange(400)[:, None] % 2, np.arange(400) % 2, np.arange(400).reshape(4, -1)
    X[200:] += 2
    folds = [(quarters[at ^ 1], quarters[at]) for at in range(4)]
    fit = trainer(make_pipeline(OneHotEncoder(), EXACT), X, y, folds).fit(y, None)
    assert_array_equal(fit.held_out.argmax(axis=1), y)


def test_transformers_are_fitted_once_a_fold_and_run_once_a_prediction(gaussians):
    data = gaussians(MATRIX, 600)
    CALLS.clear()
    learner = Pipeline([("counted", Counted()), ("learner", LogisticRegression())])
    model = NoisyLabelClassifier(learner, random_state=0).fit(data.X, data.y)
    assert CALLS["fit"] == 5 + 1
    assert list(model.estimator_.named_steps) == ["counted", "learner"]
    model = pickle.loads(pickle.dumps(model))
    CALLS.clear()
    model.predict(data.X)
    assert len(model._ensemble.members) == 3
    assert CALLS == {"transform": 1}


@pytest.mark.parametrize("room", [0, 4000])
def test_features_that_are_too_large_to_keep_are_made_again(monkeypatch, gaussians, room):
    data = gaussians(MATRIX, 600)
    model = NoisyLabelClassifier(make_pipeline(Counted(), LogisticRegression()), random_state=0)
    expected = model.fit(data.X, data.y).transition_matrix_
    monkeypatch.setattr(linear_learner, "KEPT_CELLS", room)
    CALLS.clear()
    assert_allclose(model.fit(data.X, data.y).transition_matrix_, expected, atol=0.005)
    assert CALLS["fit"] == 1 + room // data.X.size + 6 * (5 - room // data.X.size)


def test_jobs_do_not_change_a_pipelines_result(gaussians):
    data, learner = gaussians(MATRIX, 300), make_pipeline(StandardScaler(), LogisticRegression())
    models = (NoisyLabelClassifier(learner, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(*(model.fit(data.X, data.y).label_posterior_ for model in models))
