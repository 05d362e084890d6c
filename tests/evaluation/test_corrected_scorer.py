import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from unflip.evaluation import make_corrected_scorer
from unflip.evaluation._scorer import METRICS

T2 = [[0.9, 0.1], [0.4, 0.6]]
T3 = np.array([[0.8, 0.1, 0.1], [0.2, 0.8, 0], [0, 0.3, 0.7]])


def always(label, y):
    return DummyClassifier(strategy="constant", constant=label).fit(np.zeros((len(y), 1)), y)


def test_worked_values_survive_pickling():
    scorer, X, y = pickle.loads(pickle.dumps(make_corrected_scorer(T2))), [[0], [0]], ["a", "b"]
    assert scorer(always("a", y), X, y) == pytest.approx((1.2 - 0.8) / 2)
    assert scorer(always("b", y), X, y, sample_weight=[1, 3]) == pytest.approx((5.4 - 0.2) / 4)


def test_a_search_chooses_by_true_accuracy():
    rng = np.random.default_rng(0)
    true = rng.integers(2, size=4000)
    X = rng.normal(true, 0.7)[:, None]
    y = np.where(rng.random(4000) < 0.45, 0, true)
    grid, scorer = (
        {"class_weight": [None, "balanced"]},
        make_corrected_scorer([[1, 0], [0.45, 0.55]]),
    )
    plain = GridSearchCV(LogisticRegression(), grid).fit(X, y)
    corrected = GridSearchCV(LogisticRegression(), grid, scoring=scorer).fit(X, y)
    accuracy = np.mean(corrected.predict(X) == true)
    assert accuracy > np.mean(plain.predict(X) == true) + 0.08
    assert corrected.best_score_ == pytest.approx(accuracy, abs=0.03)


def test_folds_that_lack_a_class():
    y, scorer = np.repeat(["a", "b", "c"], 4), make_corrected_scorer(T3)
    scores = cross_val_score(DummyClassifier(), np.zeros((12, 1)), y, cv=KFold(3), scoring=scorer)
    assert scores == pytest.approx(np.linalg.inv(T3)[[0, 1, 2], [1, 0, 0]])


def test_a_class_that_neither_model_nor_fold_has_seen():
    y, order = ["c", "b"], ["c", "a", "b"]
    frame = pd.DataFrame(T3, index=order, columns=order)
    for scorer in (make_corrected_scorer(frame), make_corrected_scorer(T3, labels=order)):
        score = scorer(always("b", y), [[0], [0]], y)
        assert score == pytest.approx(np.linalg.inv(T3)[[0, 2], 2].mean())


def test_later_changes_to_the_matrix_do_not_reach_the_scorer():
    matrix = np.array(T2)
    scorer = make_corrected_scorer(matrix)
    matrix[:] = np.eye(2)
    assert scorer(always(0, [0, 1]), [[0], [0]], [0, 1]) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(np.transpose(T2), "transposed"), ([[0.5, 0.5]] * 2, "singular"), ("auto", "numbers")],
)
def test_a_bad_matrix_is_refused_before_any_search(matrix, message):
    with pytest.raises(ValueError, match=message):
        make_corrected_scorer(matrix)


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_is_scikit_learns_on_the_true_classes(metric):
    """Each kind of row comes ten times, with labels in exactly T's shares."""
    true, predicted = np.repeat([[0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 0, 0]], 10, axis=1)
    y = (np.arange(70) % 10 >= np.where(true, 4, 9)).astype(int)
    model = DecisionTreeClassifier().fit(predicted[:, None], predicted)
    weights = 1 + np.arange(70) // 10
    expected = get_scorer(metric)(model, predicted[:, None], true, sample_weight=weights)
    scorer = make_corrected_scorer(T2, metric=metric)
    assert scorer(model, predicted[:, None], y, weights) == pytest.approx(expected)


def test_a_metric_of_one_class_needs_that_class():
    y = ["a", "b", "c"]
    scorer = make_corrected_scorer(np.eye(3), metric="precision", pos_label="b")
    assert scorer(always("b", y), [[0]] * 3, y) == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="pos_label is 'b'"):
        scorer(always(0, [0, 1, 2]), [[0]] * 3, [0, 1, 2])
    with pytest.raises(ValueError, match="f1_macro"):
        make_corrected_scorer(T3, metric="f1")
    with pytest.raises(ValueError, match="metric must be one of"):
        make_corrected_scorer(T3, metric="auc")


def test_weights_reach_the_scorer_under_metadata_routing():
    y, scorer = np.tile([0, 1], 4), make_corrected_scorer(np.eye(2))
    options = {"scoring": scorer, "cv": 2, "params": {"sample_weight": 1 + 2 * y}}
    with sklearn.config_context(enable_metadata_routing=True):
        model = always(1, y).set_fit_request(sample_weight=True)
        assert cross_val_score(model, y[:, None], y, **options).tolist() == [0.75] * 2
        scorer.set_score_request(sample_weight=False)
        assert cross_val_score(model, y[:, None], y, **options).tolist() == [0.5] * 2
