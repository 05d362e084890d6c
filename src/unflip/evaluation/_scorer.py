"""A scikit-learn scorer of true accuracy, precision, recall or F1."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.encoding import describe, encode_columns, refuse_missing
from unflip._core.matrix import invert, read_transition_matrix
from unflip._core.types import Classifier, Features, FloatArray, LabelArray
from unflip._survey.ratios import divide
from unflip.evaluation._from_audit import Audit
from unflip.evaluation._tally import join_classes

OF_ONE_CLASS = ("precision", "recall", "f1")
AVERAGED = tuple(f"{name}_{how}" for name in OF_ONE_CLASS for how in ("macro", "weighted"))
METRICS = ("accuracy", "balanced_accuracy", *OF_ONE_CLASS, *AVERAGED)


@dataclass(eq=False)
class CorrectedScorer:
    """A score of the confusion matrix that T⁻¹ gives; see `make_corrected_scorer`."""

    transition_matrix: Any
    labels: Any
    metric: str = "accuracy"
    pos_label: Any = None
    weight_request: bool | str | None = True

    def __call__(
        self, estimator: Classifier, X: Features, y: ArrayLike, sample_weight: Any = None
    ) -> float:
        columns, labels = {"y": y, "y_pred": estimator.predict(X)}, self.labels
        if labels is None:  # a class that this fold lacks is among those trained on
            trained_on = np.asarray(getattr(estimator, "classes_", []))
            labels = join_classes([encode_columns(columns)[0], trained_on], self.transition_matrix)
        classes, (given, predicted) = encode_columns(columns, labels)
        refuse_missing(given, "y")
        refuse_missing(predicted, "y_pred")
        size = len(classes)
        inverse = invert(read_transition_matrix(self.transition_matrix, classes))
        noisy = np.bincount(given * size + predicted, sample_weight, size**2).reshape(size, size)
        return self._score(inverse.T @ noisy, classes)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing is to pass `sample_weight`, as by default it does."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing what this scorer takes."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _score(self, counts: FloatArray, classes: LabelArray) -> float:
        hits, true, predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
        if self.metric == "accuracy":
            return float(hits.sum() / counts.sum())
        name, _, how = self.metric.replace("balanced_accuracy", "recall_macro").partition("_")
        totals = {"precision": predicted, "recall": true, "f1": (true + predicted) / 2}[name]
        scores = divide(hits, totals)
        if name != "precision":  # an estimated total near 0 would let one class outweigh all
            scores = np.clip(scores, 0, 1)
        if how:
            weights = np.maximum(true, 0) if how == "weighted" else totals + true > 0
            return float(np.average(scores, weights=weights))
        known = classes.tolist()
        positive = max(known) if self.pos_label is None else self.pos_label
        if positive not in known:
            raise ValueError(f"pos_label is {positive!r}, but the classes are {describe(known)}.")
        return float(scores[known.index(positive)])


def make_corrected_scorer(
    transition_matrix: ArrayLike | Audit,
    *,
    metric: str = "accuracy",
    pos_label: Any = None,
    labels: ArrayLike | None = None,
) -> CorrectedScorer:
    """Make a `scoring=` argument that ranks models by a true score, given noisy labels.

    It assumes that, given the true class, a model's mistakes and the label's are independent.
    Accuracy and precision are unbiased, so on a small fold they can fall outside 0…1; cutting
    them off there would tie the best models.

    Parameters
    ----------
    transition_matrix : array-like or DataFrame of shape (n_classes, n_classes), or LabelAudit
        The chance of each label (columns) for each true class (rows). An audit gives its T and
        its classes.
    metric : str, default="accuracy"
        "accuracy", "balanced_accuracy", or "precision", "recall" or "f1": of one class or, with
        "_macro" or "_weighted" after the name, averaged over the classes.
    pos_label : label, optional
        That one class. Of two classes, by default the one that sorts last.
    labels : array-like of shape (n_classes,), optional
        All classes, in the order of `transition_matrix`. By default those that the model was
        trained on and those in the fold, sorted.

    Returns
    -------
    callable
        `scorer(estimator, X, y, sample_weight=None)`, which returns a float.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 10, [0] * 6 + [1] * 4
    >>> scorer = make_corrected_scorer([[0.9, 0.1], [0.4, 0.6]])
    >>> round(scorer(DummyClassifier().fit(X, y), X, y), 3)
    0.4
    """
    if isinstance(transition_matrix, Audit):
        labels, transition_matrix = transition_matrix.classes, transition_matrix.transition_matrix
    # Checked now, since a search turns a scorer's errors into warnings and NaN.
    if labels is None:
        table = np.atleast_1d(np.asarray(transition_matrix, dtype=object))
        inverse = invert(read_transition_matrix(table.tolist(), np.arange(len(table))))
    else:
        classes, _ = encode_columns({"labels": labels}, labels)
        inverse = invert(read_transition_matrix(transition_matrix, classes))
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    if metric in OF_ONE_CLASS and pos_label is None and len(inverse) > 2:
        raise ValueError(f"With over two classes, pass pos_label, or metric='{metric}_macro'.")
    return CorrectedScorer(deepcopy(transition_matrix), deepcopy(labels), metric, pos_label)
