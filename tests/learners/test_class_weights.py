import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from unflip._learners.external.class_weights import split_class_weight, stated_values

CLASSES, SHARES = np.array(["ham", "spam"]), np.array([0.8, 0.2])


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (LogisticRegression(class_weight={"spam": 9}), [1, 9]),
        (RandomForestClassifier(class_weight="balanced_subsample"), [0.625, 2.5]),
        (make_pipeline(StandardScaler(), SVC(class_weight="balanced")), [0.625, 2.5]),
        (GridSearchCV(make_pipeline(SVC(class_weight={"ham": 2})), {}), [2, 1]),
        (BaggingClassifier(SVC(class_weight={"ham": 2, "spam": 3, "eggs": 4})), [2, 3]),
    ],
)
def test_class_weights_come_out_of_a_learner(learner, expected):
    plain, weight = split_class_weight(learner, CLASSES)
    np.testing.assert_allclose(weight.given(SHARES), expected)
    assert stated_values(plain, "class_weight") == [None]
    assert stated_values(learner, "class_weight") != [None]


def test_boosters_have_their_own_words_for_it():
    lightgbm = pytest.importorskip("lightgbm")
    for setting, expected in [("scale_pos_weight", [1, 3]), ("is_unbalance", [0.625, 2.5])]:
        plain, weight = split_class_weight(lightgbm.LGBMClassifier(**{setting: 3}), CLASSES)
        np.testing.assert_allclose(weight.given(SHARES), expected)
        assert split_class_weight(plain, CLASSES) == (plain, None)


def test_a_calibrator_undoes_its_learners_class_weights_itself():
    learner = CalibratedClassifierCV(SVC(class_weight="balanced"))
    assert split_class_weight(learner, CLASSES) == (learner, None)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (LogisticRegression(class_weight={"Spam": 9}), r"names \['Spam'\], but the classes"),
        (GridSearchCV(SVC(), [{"class_weight": [None, {1: 9}]}]), r"names \[1\]"),
        (SVC(class_weight={"spam": -1}), "at least 0"),
    ],
)
def test_a_mistyped_class_weight_is_refused(learner, message):
    with pytest.raises(ValueError, match=message):
        split_class_weight(learner, CLASSES)
