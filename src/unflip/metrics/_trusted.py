"""T as the mean prediction of a noisy-label model over rows whose true class is known."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from unflip._core.blocks import row_blocks
from unflip._core.encoding import count_pairs, describe, encode_columns, refuse_missing
from unflip._core.matrix import normalize_rows
from unflip._core.probabilities import read_probabilities
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray, IntArray, LabelArray

BLOCK_CELLS = 2**18  # with fewer, the threads would queue for SciPy's Python


def gold_transition_matrix(
    y_true: ArrayLike, y_prob: ArrayLike, labels: ArrayLike | None = None
) -> FloatArray:
    """Estimate T as each true class's mean probabilities (Hendrycks et al., NeurIPS 2018).

    The model's own mistakes count as noise, so overlapping classes inflate the estimate.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        The true classes of some trusted rows.
    y_prob : array-like of shape (n_rows, n_classes)
        Their probabilities under a model that was trained on other rows' noisy labels.
    labels : array-like of shape (n_classes,), optional
        The class of each column of `y_prob`, and the order of T. By default the sorted classes
        of `y_true`.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        T, whose rows are true classes. A class with no rows gets the identity's, with a warning.

    Examples
    --------
    >>> gold_transition_matrix([0, 1, 0], [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]])
    array([[0.65, 0.35],
           [0.2 , 0.8 ]])
    """
    classes, (codes,) = encode_columns({"y_true": y_true}, labels)
    refuse_missing(codes, "y_true")
    proba, sums = read_probabilities(y_prob, classes, len(codes)), np.zeros((len(classes),) * 2)

    def sum_block(rows: slice) -> tuple[IntArray, FloatArray]:
        return _sum_by_class(codes[rows], proba.take(range(rows.start, rows.stop)))

    blocks = row_blocks(len(codes), len(classes), BLOCK_CELLS)
    for present, part in map_threads(sum_block, blocks, ahead=max(2, 200 // len(classes))):
        sums[present] += part
    return _as_matrix(sums, classes)


def confusion_transition_matrix(
    y_true: ArrayLike, y_pred: ArrayLike, labels: ArrayLike | None = None
) -> FloatArray:
    """Estimate T as the confusion matrix on trusted rows, for a model without probabilities.

    The model's own mistakes count as noise, so overlapping classes inflate the estimate.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        The true classes of some trusted rows.
    y_pred : array-like of shape (n_rows,)
        Their predicted labels. Given their noisy labels instead, the result is the observed T.
    labels : array-like of shape (n_classes,), optional
        The classes, in the order of T. By default those of `y_true` and `y_pred`, sorted.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        T, whose rows are true classes. A class with no rows gets the identity's, with a warning.

    Examples
    --------
    >>> confusion_transition_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    classes, (true, predicted) = encode_columns({"y_true": y_true, "y_pred": y_pred}, labels)
    refuse_missing(true, "y_true")
    refuse_missing(predicted, "y_pred")
    return _as_matrix(count_pairs(true, predicted, len(classes)), classes)


def _sum_by_class(codes: IntArray, block: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return some classes and the sum of each one's rows of `block`, by one sparse product."""
    present = np.arange(block.shape[1])
    if len(present) > len(codes):  # most of the product would be zeros
        present, codes = np.unique(codes, return_inverse=True)
    entries = np.ones(len(codes)), codes, np.arange(len(codes) + 1)
    return present, sparse.csc_array(entries, (len(present), len(codes))) @ block


def _as_matrix(sums: FloatArray, classes: LabelArray) -> FloatArray:
    if len(unseen := classes[~sums.any(axis=1)]):
        warnings.warn(
            f"No trusted row has the class {describe(unseen.tolist())}, so T says that its labels "
            "are all right. Add trusted rows of that class to measure its noise.",
            stacklevel=3,
        )
    return normalize_rows(sums)
