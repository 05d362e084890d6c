"""Accuracy, precision, recall and F1 against the true classes."""

import warnings
from typing import Any

from numpy.typing import ArrayLike

from unflip._core.estimate import Estimate
from unflip._core.matrix import read_transition_matrix
from unflip.evaluation._from_audit import Audit, estimate_from_audit, supports_intervals
from unflip.evaluation._from_matrix import estimate_from_matrix
from unflip.evaluation._from_verified import estimate_from_verified, inclusion_probabilities
from unflip.evaluation._report import CorrectedReport, build_report
from unflip.evaluation._tally import Tally, tally_rows

MIN_SAMPLE_OVER_MATRIX = 30  # fewer random rows say too little to be worth giving up T for


def corrected_accuracy(
    y: ArrayLike,
    y_pred: ArrayLike,
    *,
    transition_matrix: ArrayLike | Audit | None = None,
    y_verified: ArrayLike | None = None,
    inclusion_probability: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> Estimate[float]:
    """Estimate the share of these rows whose prediction is their true class.

    From `transition_matrix`, this assumes that T is right and that, given the true class, the
    model's mistakes and the label's are independent. From `y_verified` it assumes only that the
    verified rows were drawn at random. Given both, it uses the verified rows if at least 30 were.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The noisy labels. One may be missing where the row is verified.
    y_pred : array-like of shape (n_rows,)
        The classes predicted by a model that saw neither `y` nor `y_verified` for these rows.
    transition_matrix : array-like or DataFrame of shape (n_classes, n_classes), or LabelAudit
        The chance of each label (columns) for each true class (rows), which is taken as exact.
        Where T was estimated, pass the audit instead: the interval then allows for T's own
        error. It spans 0 to 1 unless the audit assumes class-conditional noise, or is measured
        and has not found noise that follows the features.
    y_verified : array-like of shape (n_rows,), optional
        The true class where a row was checked; None or NaN elsewhere.
    inclusion_probability : float or array-like of shape (n_rows,), optional
        Each row's chance of having been picked for checking. Without it, the verified rows count
        as a uniform sample if they look like one, and otherwise stand for themselves alone.
    labels : array-like of shape (n_classes,), optional
        All classes, in the order of `transition_matrix`. By default those that occur, sorted.

    Returns
    -------
    Estimate
        The accuracy and the ends of its 95% interval.

    See Also
    --------
    corrected_report : The same, with the confusion matrix, precision, recall and F1.

    Examples
    --------
    A model that matches 74% of labels, of which a fifth are wrong, is right 90% of the time:

    >>> y_pred = [0] * 500 + [1] * 500
    >>> y = [0] * 370 + [1] * 130 + [0] * 130 + [1] * 370
    >>> accuracy = corrected_accuracy(y, y_pred, transition_matrix=[[0.8, 0.2], [0.2, 0.8]])
    >>> print(f"{accuracy:.0%}")
    90% (86% to 94%)
    """
    tally = tally_rows(y, y_pred, y_verified, inclusion_probability, labels, transition_matrix)
    return _evaluate(tally, transition_matrix).accuracy


def corrected_report(
    y: ArrayLike,
    y_pred: ArrayLike,
    *,
    transition_matrix: ArrayLike | Audit | None = None,
    y_verified: ArrayLike | None = None,
    inclusion_probability: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> CorrectedReport:
    """Estimate the confusion matrix, precision, recall and F1 against the true classes.

    The parameters and assumptions are those of :func:`corrected_accuracy`.

    Returns
    -------
    CorrectedReport
        Every figure with its 95% interval. Print it, or call `to_frame()`.

    Examples
    --------
    >>> y_pred = ["cat"] * 500 + ["dog"] * 500
    >>> y = ["cat"] * 370 + ["dog"] * 130 + ["cat"] * 130 + ["dog"] * 370
    >>> report = corrected_report(y, y_pred, transition_matrix=[[0.8, 0.2], [0.2, 0.8]])
    >>> report.confusion_matrix.value.round()
    array([[450.,  50.],
           [ 50., 450.]])
    """
    tally = tally_rows(y, y_pred, y_verified, inclusion_probability, labels, transition_matrix)
    return _evaluate(tally, transition_matrix)


def _evaluate(tally: Tally, transition_matrix: Any) -> CorrectedReport:
    chance = inclusion_probabilities(tally)
    n_drawn, all_verified = (chance < 1).sum(), not tally.unverified.any()
    if isinstance(transition_matrix, Audit):
        is_known = supports_intervals(transition_matrix)
        if n_drawn < (MIN_SAMPLE_OVER_MATRIX if is_known else 1) and not all_verified:
            table = estimate_from_audit(tally, transition_matrix)
            return build_report(tally, table, "transition_matrix" if is_known else "unmeasured")
    elif transition_matrix is not None:
        matrix = read_transition_matrix(transition_matrix, tally.classes)
        if n_drawn < MIN_SAMPLE_OVER_MATRIX and not all_verified:
            return build_report(tally, estimate_from_matrix(tally, matrix), "transition_matrix")
    if not len(chance):
        raise ValueError(
            "Noisy labels alone cannot tell how good a model is. Pass y_verified, with the true "
            "class of a random sample of rows, or transition_matrix."
        )
    table = estimate_from_verified(tally, chance)
    if n_drawn or all_verified:
        return build_report(tally, table, "verified")
    warnings.warn(
        "The verified rows are not a random sample of all rows, so they stand for themselves alone "
        "and the intervals span all that the other rows could be. Verify a random sample, or pass "
        "inclusion_probability if every row had a known chance, or transition_matrix.",
        stacklevel=3,
    )
    return build_report(tally, table, "bounds")
