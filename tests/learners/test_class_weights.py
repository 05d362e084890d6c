import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from unflip._learners.external.class_weights import check_class_weights, class_weights

CLASSES, COUNTS = np.array(["ham", "spam"]), np.array([80, 20])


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
def test_class_weights_are_found_in_a_learner(learner, expected):
    np.testing.assert_allclose(class_weights(learner, CLASSES, COUNTS), expected)


def test_boosters_have_their_own_words_for_it():
    lightgbm = pytest.importorskip("lightgbm")
    for setting, expected in [("scale_pos_weight", [1, 3]), ("is_unbalance", [0.625, 2.5])]:
        learner = lightgbm.LGBMClassifier(**{setting: 3})
        np.testing.assert_allclose(class_weights(learner, CLASSES, COUNTS), expected)


def test_a_calibrator_undoes_its_learners_class_weights_itself():
    learner = CalibratedClassifierCV(SVC(class_weight="balanced"))
    assert class_weights(learner, CLASSES, COUNTS) is None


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
        check_class_weights(learner, CLASSES)
