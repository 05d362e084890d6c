"""Learners with needs of their own: meta-estimators, kernels, groups and fit parameters."""

import pickle

import numpy as np
import pytest
import sklearn
from lightgbm import LGBMClassifier, early_stopping
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from unflip import NoisyLabelClassifier
from unflip.irlnl import IRLNL
from unflip.plugin import PluginCorrection

X, CODES = make_blobs(200, centers=[[0, 0], [4, 4]], random_state=0)
NAMES = np.array(["ham", "spam"])
TRUTH, Y = NAMES[CODES], NAMES[np.where(np.arange(200) % 7, CODES, 1 - CODES)]
T = [[6 / 7, 1 / 7], [1 / 7, 6 / 7]]


def classifier(learner):
    return NoisyLabelClassifier(learner, cv=2, random_state=0)


def reweighting(learner):
    return IRLNL(learner, learner, transition_matrix=T, cv=2, random_state=0)


WRAPPERS = pytest.mark.parametrize("wrap", [classifier, reweighting])


@WRAPPERS
@pytest.mark.parametrize(
    "learner",
    [
        TunedThresholdClassifierCV(GaussianNB(), cv=2, thresholds=5),
        GridSearchCV(make_pipeline(StandardScaler(), GaussianNB()), {}, cv=2),
        CalibratedClassifierCV(GaussianNB(), cv=2),
    ],
)
def test_meta_estimators_under_metadata_routing(wrap, learner):
    with sklearn.config_context(enable_metadata_routing=True):
        assert wrap(learner).fit(X, Y).score(X, TRUTH) > 0.9


@pytest.mark.parametrize("wanted", NAMES)
def test_a_threshold_still_decides(wanted):
    X, codes = make_blobs(2000, centers=[[0], [1.5]], random_state=0)

    def gain(truth, predicted, pos_label):
        return np.where(truth == pos_label, 9, 1) @ (truth == predicted)

    recalls = [
        recall_score(
            NAMES[codes], classifier(learner).fit(X, NAMES[codes]).predict(X), pos_label=wanted
        )
        for learner in (
            GaussianNB(),
            FixedThresholdClassifier(GaussianNB(), threshold=0.1, pos_label=wanted),
            TunedThresholdClassifierCV(GaussianNB(), scoring=make_scorer(gain, pos_label=wanted)),
        )
    ]
    assert recalls[0] < 0.85 and min(recalls[1:]) > 0.9


def test_a_frozen_learner_is_corrected_and_not_refitted():
    fitted = LogisticRegression().fit(X[:100], Y[:100])
    model = classifier(FrozenEstimator(fitted)).fit(X[100:], Y[100:])
    assert model.score(X, TRUTH) > 0.95 and model.estimator_.coef_ is fitted.coef_
    with pytest.raises(ValueError, match=r"knows the classes \['ham', 'spam'\]"):
        model.fit(X, CODES)


@WRAPPERS
@pytest.mark.parametrize(
    "learner",
    [
        SVC(kernel="precomputed", C=0.1),
        make_pipeline(KernelCenterer(), LogisticRegression(C=1e-3)),
        KNeighborsClassifier(25, metric="precomputed"),
    ],
)
def test_a_precomputed_kernel(wrap, learner):
    is_distance = isinstance(learner, KNeighborsClassifier)
    kernel = np.linalg.norm(X[:, None] - X, axis=2) if is_distance else X @ X.T
    model = pickle.loads(pickle.dumps(wrap(learner).fit(kernel[:150, :150], Y[:150])))
    assert model.score(kernel[150:, :150], TRUTH[150:]) > 0.9


def test_a_precomputed_kernel_in_cross_validation_and_beside_trusted_rows():
    model = PluginCorrection(SVC(kernel="precomputed", C=0.1), transition_matrix=T, cv=2)
    assert cross_val_score(model, X @ X.T, TRUTH, cv=2).min() > 0.9
    assert model.fit(X @ X.T, TRUTH, np.arange(200) < 20).score(X @ X.T, TRUTH) > 0.9
    with pytest.raises(ValueError, match="must be a square matrix"):
        model.fit(X, Y)


class CheckedGroups(GroupKFold):
    def split(self, X, y=None, groups=None):
        assert (groups == X[:, 2]).all()
        return super().split(X, y, groups)


@WRAPPERS
@pytest.mark.parametrize("outer", [GridSearchCV, CalibratedClassifierCV])
def test_groups_reach_a_learners_own_splitter(wrap, outer):
    groups, grid = np.arange(200) // 10, {"param_grid": {}} if outer is GridSearchCV else {}
    learner = outer(GaussianNB(), cv=CheckedGroups(2), **grid)
    model = wrap(learner).fit(np.c_[X, groups], Y, groups=groups)
    assert isinstance(model.estimator_.cv, CheckedGroups)


@WRAPPERS
def test_boosters_stop_early(wrap):
    validation = [(X[150:], Y[150:])]
    xgboost = XGBClassifier(n_estimators=500, early_stopping_rounds=2, n_jobs=1)
    model = wrap(xgboost).fit(X[:150], Y[:150], eval_set=validation, verbose=False)
    assert model.estimator_.best_iteration < 100 and model.score(X, TRUTH) > 0.9


@pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated", "ignore:X does not have valid feature")
def test_a_pipeline_prepares_the_validation_rows_for_each_fold():
    texts = [f"{label} word{at} word{at % 9}" for at, label in enumerate(TRUTH)]
    booster = LGBMClassifier(n_estimators=500, n_jobs=1, verbose=-1, min_child_samples=5)
    learner = make_pipeline(CountVectorizer(dtype=float), booster)
    stop = {"eval_set": [(texts[150:], Y[150:])], "callbacks": [early_stopping(2, verbose=False)]}
    model = classifier(learner).fit(texts[:150], Y[:150], **stop)
    assert model.estimator_[-1].best_iteration_ < 100 and model.score(texts, TRUTH) > 0.9


class Tagged(GaussianNB):
    def fit(self, X, y, sample_weight=None, tag=None):
        assert np.array_equal(tag, X[:, 0])
        return super().fit(X, y, sample_weight)


def test_a_parameter_with_a_value_a_row_follows_the_rows():
    scaler = StandardScaler(with_mean=False, with_std=False)
    learner = Pipeline([("scale", StandardScaler(with_mean=False)), ("last", GaussianNB())])
    weights = {"scale__sample_weight": np.full(200, 2)}
    assert classifier(learner).fit(X, Y, **weights).estimator_[0].n_samples_seen_ == 400
    classifier(make_pipeline(scaler, Tagged())).fit(X, Y, tagged__tag=X[:, 0])
    IRLNL(GaussianNB(), Tagged()).fit(X, Y, final_estimator__tag=X[:, 0])
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(Tagged().set_fit_request(tag=True), {}, cv=2)
        assert (
            classifier(make_pipeline(scaler, search)).fit(X, Y, tag=X[:, 0]).score(X, TRUTH) > 0.9
        )
    with pytest.raises(TypeError, match="unexpected argument 'y_verfied'"):
        NoisyLabelClassifier().fit(X, Y, y_verfied=Y)


@pytest.mark.parametrize("names", [NAMES, np.array([1, 2])])
def test_a_learner_that_names_classes_gets_the_users_labels(names):
    grid = {"class_weight": [{names[1]: 1e6}]}
    for learner in (
        GridSearchCV(LogisticRegression(C=1e-9), grid, cv=2),
        DummyClassifier(strategy="constant", constant=names[1:]),
    ):
        model = IRLNL(GaussianNB(), learner, transition_matrix=np.eye(2)).fit(X, names[CODES])
        assert (model.predict(X) == names[1]).all() and (model.predict_proba(X)[:, 1] > 0.5).all()
