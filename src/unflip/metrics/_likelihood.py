"""The transition matrix under which the labels are likeliest."""

from typing import Any

from numpy.typing import ArrayLike

from unflip._core.types import FloatArray
from unflip._noise.user_scores import fit_user_scores


def likelihood_transition_matrix(
    y: ArrayLike,
    y_prob: Any,
    *,
    labels: ArrayLike | None = None,
    y_verified: ArrayLike | None = None,
    inclusion_probability: ArrayLike | None = None,
) -> FloatArray:
    """Estimate T by calibrating held-out probabilities and fitting the noise to them together.

    This is the estimator behind `audit_labels`, `NoisyLabelClassifier` and the corrections'
    ``transition_matrix="auto"``. It does not need the probabilities to be calibrated.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The noisy labels.
    y_prob : array-like of shape (n_rows, n_classes)
        Each row's probabilities from a model that did not see it. A memory map or a Dask array
        is read in blocks.
    labels : array-like of shape (n_classes,), optional
        The classes in the order of `y_prob`'s columns. By default, the sorted labels.
    y_verified : array-like of shape (n_rows,), optional
        The true label where a row was checked, and None or NaN elsewhere.
    inclusion_probability : float or array-like of shape (n_rows,), optional
        Each row's chance of having been picked for checking.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        ``T[i, j]``, the chance that a row of true class i carries the label j.

    Examples
    --------
    >>> y = [0] * 90 + [1] * 10 + [0] * 40 + [1] * 60
    >>> y_prob = [[0.9, 0.1]] * 100 + [[0.4, 0.6]] * 100
    >>> likelihood_transition_matrix(y, y_prob).round(1)
    array([[0.9, 0.1],
           [0.4, 0.6]])
    """
    fit = fit_user_scores(y, y_prob, labels, y_verified, inclusion_probability)
    return fit.transition_matrix()
