import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from unflip import audit_labels
from unflip.evaluation import corrected_accuracy, corrected_report, make_corrected_scorer

NAMES = np.array(["a", "b"])
TRUTH = np.arange(20_000) % 2
Y = NAMES[np.where(np.arange(20_000) % 10 < 2, 1 - TRUTH, TRUTH)]
PREDICTED = NAMES[np.where(np.arange(20_000) % 100 < 20, 1 - TRUTH, TRUTH)]  # 80% right


@pytest.fixture(scope="module")
def audit():
    """Of 200 rows whose labels happen to be 14% wrong, not 20%."""
    y = NAMES[np.where(np.arange(200) % 100 < 14, 1 - TRUTH[:200], TRUTH[:200])]
    return audit_labels(y, 0.14 + 0.72 * np.eye(2)[TRUTH[:200]])


def test_the_interval_allows_for_the_error_of_t(audit):
    exact = corrected_accuracy(Y, PREDICTED, transition_matrix=audit.transition_matrix)
    carried = corrected_accuracy(Y, PREDICTED, transition_matrix=audit.assuming_class_conditional())
    assert exact.value == carried.value and exact.high < 0.78
    assert 0.68 < carried.low < exact.low and 0.8 < carried.high < 1


def test_an_audit_that_is_not_measured_bounds_nothing(audit):
    report = corrected_report(Y, PREDICTED, transition_matrix=audit)
    assert report.accuracy[1:] == (0, 1) and 0.7 < report.accuracy.value < 0.8
    assert "assuming_class_conditional" in str(report)
    checked = np.where(np.arange(20_000) % 999 == 0, NAMES[TRUTH], None)
    known = {"y_verified": checked, "inclusion_probability": 1e-3, "transition_matrix": audit}
    assert corrected_report(Y, PREDICTED, **known).method == "verified"


def test_labels_may_reorder_the_audits_classes_but_not_change_them(audit):
    audit, predicted = audit.assuming_class_conditional(), np.where(TRUTH, PREDICTED, "a")
    plain, turned = (
        corrected_report(Y, predicted, transition_matrix=audit, labels=labels).precision
        for labels in (None, ["b", "a"])
    )
    np.testing.assert_allclose(plain, np.fliplr(turned))
    with pytest.raises(ValueError, match="The audit's classes are"):
        corrected_report(Y, predicted, transition_matrix=audit, labels=["a", "b", "c"])


def test_the_scorer_takes_an_audit(audit):
    model = DummyClassifier().fit([[0]], ["b"])
    score = make_corrected_scorer(audit)(model, [[0]], ["b"])
    assert score == pytest.approx(np.linalg.inv(audit.transition_matrix)[1, 1])
