"""Awkward and bad input to the corrections."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from unflip.corruptions import make_label_noise
from unflip.irlnl import IRLNL
from unflip.plugin import PluginCorrection
from unflip.unbiased import LossCorrection

T = np.array([[0.9, 0.1], [0.3, 0.7]])
X, TRUTH = make_blobs(200, centers=[[-2, 0], [2, 0]], random_state=0)
Y = make_label_noise(TRUTH, T, random_state=0)
X.flags.writeable = Y.flags.writeable = T.flags.writeable = False


@pytest.fixture(params=[PluginCorrection, IRLNL, LossCorrection])
def correct(request):
    def make(learner=None, **params):
        learners = [LogisticRegression() if learner is None else learner]
        learners *= 2 if request.param is IRLNL else 1
        return request.param(*learners, **{"cv": 3, "random_state": 0, **params})

    return make


def test_every_kind_of_label_gives_the_same_model(correct):
    expected = correct().fit(X, Y)
    for names, container in [
        (["cat", "dog"], pd.Categorical),
        ([False, True], list),
        ([1.0, 2.0], pd.Series),
        ([3, 70], pl.Series),
    ]:
        model = correct().fit(X, container([names[code] for code in Y]))
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
        assert_array_equal(model.predict(X), np.array(names)[expected.predict(X)], strict=True)


def test_a_labelled_matrix_and_class_weights_are_read_in_the_users_labels(correct):
    table = pd.DataFrame(T, ["a", "b"], ["a", "b"]).iloc[::-1]
    named = correct(LogisticRegression(class_weight={"b": 1.5}), transition_matrix=table)
    coded = correct(LogisticRegression(class_weight={1: 1.5}), transition_matrix=T.tolist())
    named.fit(X, np.array(["a", "b"])[Y])
    assert_array_equal(named.predict_proba(X), coded.fit(X, Y).predict_proba(X))


def mixed_table():
    table = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, 0] > 0, "r", "l")}, range(900, 1100))
    table.loc[903, "x"] = np.nan
    return table, make_column_transformer((SimpleImputer(), ["x"]), (OneHotEncoder(), ["side"]))


def texts():
    return [
        f"{'right' if x > 0 else 'left'} row{at}" for at, x in enumerate(X[:, 0])
    ], CountVectorizer()


@pytest.mark.parametrize(
    "make",
    [
        mixed_table,
        texts,
        lambda: (sparse.csc_array(X), "passthrough"),
        lambda: (pl.DataFrame(X), "passthrough"),
        lambda: (np.column_stack([X[:, 0], np.where(X[:, 1] > 0, np.nan, 0)]), SimpleImputer()),
    ],
)
def test_features_reach_a_pipeline_untouched(correct, make):
    features, encoder = make()

    def same_kind(seen):
        assert type(seen) is type(features)
        return seen

    learner = make_pipeline(FunctionTransformer(same_kind), encoder, LogisticRegression(C=0.3))
    model = correct(learner, transition_matrix=T).fit(features, Y, sample_weight=1 + Y / 10)
    assert model.score(features, TRUTH) > 0.9


def test_reordered_columns_are_an_error_and_a_refit_forgets_them(correct):
    table = pd.DataFrame(X, columns=["u", "v"])
    model = correct(transition_matrix=T).fit(table, Y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["v", "u"]])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_no_state_is_carried_over(correct):
    learner = SGDClassifier("log_loss", alpha=0.1, warm_start=True)
    expected = correct(learner).fit(X, Y).predict_proba(X)
    model = correct(learner).fit(X[:90] * 2, np.arange(90) % 3).fit(X, Y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    assert not hasattr(learner, "coef_")


def test_a_search_passes_row_arguments_on(correct):
    model = correct(cv=ShuffleSplit(1, random_state=0))
    search = GridSearchCV(model, {"noise_free_prior": [0, 0.5]}, cv=2)
    trusted = np.arange(200) % 10 == 0
    search.fit(X, np.where(trusted, TRUTH, Y), sample_quality=trusted)
    assert search.score(X, TRUTH) > 0.9


def test_rows_of_no_weight_count_for_nothing(correct):
    weights = np.arange(200) % 4 > 0
    folds = list(GroupKFold(3).split(X, groups=np.arange(200) // 7))
    fits = [
        correct(cv=folds).fit(X, y, sample_weight=weights) for y in (Y, np.where(weights, Y, 0))
    ]
    assert_allclose(fits[0].predict_proba(X), fits[1].predict_proba(X), atol=1e-6)


def test_two_jobs_from_an_unguarded_script_equal_one(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text("""
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from unflip.irlnl import IRLNL

X, y = load_iris(return_X_y=True)
forest = RandomForestClassifier(3)
for n_jobs in (1, 2):
    model = IRLNL(forest, forest, multi_class="ovr", random_state=0, n_jobs=n_jobs)
    print(model.fit(X, y).predict_proba(X).tolist())
""")
    one, two = subprocess.check_output([sys.executable, script], text=True).splitlines()
    assert one == two


def test_a_class_without_trusted_rows_is_named(correct):
    y = np.array(["a", "b"])[Y]
    with pytest.warns(UserWarning, match="'b'"):
        model = correct(transition_matrix="gold").fit(X, y, (Y == 0) & (X[:, 0] < -3))
    assert_array_equal(model.transition_matrix_[1], [0, 1])


@pytest.mark.parametrize(
    ("params", "fit", "message"),
    [
        ({"transition_matrix": "best"}, {}, "transition_matrix must be"),
        ({"transition_matrix": T.T}, {}, "transposed"),
        ({"transition_matrix": np.full((2, 2), 0.5)}, {}, "singular"),
        ({"transition_matrix": "gold"}, {}, "needs trusted rows"),
        ({"transition_matrix": "confusion"}, {"sample_quality": Y * 0}, "needs trusted rows"),
        ({"noise_free_prior": 2}, {}, "noise_free_prior is 2"),
        ({"cv": 1}, {}, "cv must be at least 2"),
        ({}, {"sample_quality": np.r_[0, 0.5, Y[2:]]}, "sample_quality is 0.5 in row 1"),
        ({}, {"sample_quality": np.r_[np.nan, Y[1:]]}, "sample_quality is nan in row 0"),
        ({}, {"sample_quality": [0, 1]}, "sample_quality has shape"),
        ({}, {"sample_quality": np.ones(200)}, "Every row is trusted"),
        ({}, {"sample_quality": np.arange(200) > 0}, "no untrusted row"),
        ({}, {"sample_weight": np.r_[-1, Y[1:]]}, "sample_weight is -1.0 in row 0"),
        ({}, {"sample_weight": Y * 0}, "zero in every row"),
        ({}, {"groups": [1, 2]}, "groups has shape"),
        ({}, {"y": Y[1:]}, "X has 200 rows, but y has 199"),
        ({}, {"y": np.r_[Y[1:], np.nan]}, "missing label .* row 199"),
        ({}, {"y": Y * 0}, "one class"),
        ({}, {"X": "table.csv"}, "X must hold one item a row"),
    ],
)
def test_bad_input_is_named(correct, params, fit, message):
    with pytest.raises((ValueError, TypeError), match=message):
        correct(**params).fit(**{"X": X, "y": Y, **fit})


@pytest.mark.parametrize("learner", ["forest", LogisticRegression, make_pipeline(Ridge())])
def test_what_is_not_a_classifier_is_refused(correct, learner):
    with pytest.raises(TypeError, match="Pass a classifier"):
        correct(learner).fit(X, Y)


def test_a_learner_need_not_inherit_from_scikit_learn(correct):
    class Plain:
        def get_params(self, deep=True):
            return {}

        def set_params(self):
            return self

        def fit(self, X, y, sample_weight=None):
            model = LogisticRegression().fit(X, y, sample_weight)
            self.predict, self.predict_proba = model.predict, model.predict_proba

        def predict_proba(self, X):
            raise NotFittedError

    assert correct(Plain(), transition_matrix=T).fit(X, Y).score(X, TRUTH) > 0.9


def test_a_matrix_that_disbelieves_every_label_is_named():
    with pytest.raises(ValueError, match="every weight is 0"):
        wrong = FrozenEstimator(GaussianNB().fit(X + 99 * Y[:, None], 1 - Y))
        IRLNL(wrong, GaussianNB(), transition_matrix=T).fit(X + 99 * Y[:, None], Y)


def test_unusable_learners_and_schemes_are_named():
    fitted = GaussianNB().fit(X, Y)
    with pytest.raises(ValueError, match="multi_class"):
        IRLNL(fitted, fitted, multi_class="ovo").fit(X, Y)
    with pytest.raises(ValueError, match="PluginCorrection"):
        IRLNL(fitted, FrozenEstimator(fitted)).fit(X, Y)
    with pytest.raises(NotFittedError):
        PluginCorrection(GaussianNB(), prefit=True).fit(X, Y)
    with pytest.raises(ValueError, match="not among the classes"):
        PluginCorrection(fitted, prefit=True).fit(X, Y + 1)
