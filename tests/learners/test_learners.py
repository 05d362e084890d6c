import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, RepeatedKFold, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from unflip._learners.external import logistic
from unflip._learners.external.cross_fitting import out_of_fold_probabilities
from unflip._learners.external.fitting import fit_learner, fit_soft_learner
from unflip._learners.external.inputs import take_rows
from unflip._learners.external.models import class_probabilities, decision_scores, predict_codes
from unflip._learners.folds import make_folds, row_units

X, Y = make_blobs(120, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
CLASSES = np.arange(3)
FOLDS = make_folds(row_units(X), Y, 3, np.random.RandomState(0))


@pytest.mark.parametrize(
    "learner",
    [
        DummyClassifier(),
        make_pipeline(DummyClassifier()),
        make_pipeline(StandardScaler(), make_pipeline("passthrough", DummyClassifier())),
        GridSearchCV(make_pipeline(StandardScaler(), DummyClassifier()), {}, scoring=lambda *_: 0),
        KNeighborsClassifier(120),  # takes no weights
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_weights_reach_the_learner(learner):
    model = fit_learner(learner, X, Y, np.array([1.0, 2, 5])[Y], 0)
    assert_allclose(class_probabilities(model, X[:1], 3), [[1 / 8, 2 / 8, 5 / 8]], atol=0.01)


@pytest.mark.parametrize("last", [DummyClassifier(), KNeighborsClassifier(120)])
def test_soft_targets_repeat_rows_for_the_learner_but_not_for_transformers(last):
    targets = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.25, 0.5]])[Y]
    model = fit_soft_learner(make_pipeline(StandardScaler(), last), X, targets, 0)
    assert_allclose(model.predict_proba(X[:1]), [[7 / 12, 3 / 12, 2 / 12]], atol=0.01)
    assert_allclose(model[0].mean_, X.mean(axis=0))


def test_unset_seeds_are_set_on_a_clone_and_set_ones_kept():
    learner = make_pipeline(StandardScaler(), RandomForestClassifier(2))
    seeds = [fit_learner(learner, X, Y, None, seed)[-1].random_state for seed in (0, 0, 1)]
    assert seeds[0] == seeds[1] != seeds[2]
    assert learner[-1].random_state is None
    assert fit_learner(RandomForestClassifier(2, random_state=7), X, Y).random_state == 7


@pytest.mark.parametrize(
    "learner",
    [
        XGBClassifier(n_estimators=3, n_jobs=1),
        GaussianNB(),
        RidgeClassifier(),
        OutputCodeClassifier(GaussianNB(), code_size=9),  # has predictions only
    ],
)
@pytest.mark.parametrize("present", [[0, 1, 2], [0, 2], [0, 1], [1]])
def test_absent_classes_get_columns_of_zeros(learner, present):
    model = fit_learner(learner, X, Y, np.isin(Y, present) * 1.0, 0)
    proba, seen = class_probabilities(model, X, 3), np.isin(Y, present)
    assert_allclose(proba[:, present].sum(axis=1), 1, rtol=1e-6)
    assert_array_equal(proba.argmax(axis=1)[seen], Y[seen])
    assert_array_equal(predict_codes(model, X)[seen], Y[seen])


@pytest.mark.parametrize("present", [[0, 2], [0, 1], [1]])
def test_absent_classes_never_win_the_decision(present):
    model = fit_learner(RidgeClassifier(), X, Y, np.isin(Y, present) * 1.0, classes=CLASSES)
    assert_array_equal(decision_scores(model, X, 3).argmax(axis=1), model.predict(X))


def test_pairwise_margins_are_read_by_class():
    X, y = make_blobs(80, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    model = fit_learner(SVC(decision_function_shape="ovo"), X, y)
    assert_array_equal(class_probabilities(model, X, 4).argmax(axis=1), y)


def test_class_weights_follow_the_users_labels():
    learner = make_pipeline(LogisticRegression(class_weight={"c": 5, "b": 3}))
    model = fit_learner(learner, X[Y != 1], Y[Y != 1], classes=np.array(["a", "b", "c"]))
    assert model.model[-1].class_weight == {0: 1, 1: 5}


@pytest.mark.parametrize("kind", [np.array, list, pd.DataFrame, pl.DataFrame, sparse.csc_array])
def test_taking_rows_keeps_the_kind(kind):
    taken = take_rows(kind(X), np.array([5, 2, 2]))
    assert type(taken) is type(kind(X))
    assert_array_equal(taken.toarray() if sparse.issparse(taken) else taken, X[[5, 2, 2]])


def test_taking_rows_of_kinds_that_have_no_indexing():
    assert take_rows(pa.table({"a": [4, 5]}), np.array([1])).to_pydict() == {"a": [5]}
    assert take_rows(sparse.coo_matrix([[4], [5]]), np.array([1])).toarray() == 5


def test_cross_fitting_equals_scikit_learns():
    expected = cross_val_predict(GaussianNB(), X, Y, cv=FOLDS, method="predict_proba")
    assert_allclose(out_of_fold_probabilities(GaussianNB(), X, Y, FOLDS, CLASSES), expected)


def test_repeated_folds_are_averaged():
    folds = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    both, *each = (
        out_of_fold_probabilities(DummyClassifier(), X, Y, part, CLASSES)
        for part in (folds, folds[:2], folds[2:])
    )
    assert_allclose(both, np.mean(each, axis=0))


@pytest.mark.parametrize("kind", [pd.DataFrame, sparse.coo_array])
def test_the_solver_cross_fits_as_the_learner_would(monkeypatch, kind):
    arguments = LogisticRegression(C=0.1, tol=1e-8, max_iter=999), kind(X), Y, FOLDS, CLASSES
    weights = np.linspace(0, 2, len(X))
    expected = out_of_fold_probabilities(*arguments, weights=weights)
    monkeypatch.setattr(logistic, "LARGE_CELLS", 0)
    assert_allclose(out_of_fold_probabilities(*arguments, weights=weights), expected, atol=5e-3)


def test_dask_workers_give_the_same_result_as_one_process():
    distributed = pytest.importorskip("distributed")
    arguments = RandomForestClassifier(3), X, np.arange(120) % 3, FOLDS, CLASSES
    expected = out_of_fold_probabilities(*arguments, rng=0)
    cluster = {"processes": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(**cluster), joblib.parallel_config("dask"):
        assert_array_equal(out_of_fold_probabilities(*arguments, rng=0, n_jobs=2), expected)
