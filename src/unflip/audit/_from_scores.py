"""An audit from the probabilities of any model."""

from typing import Any

from numpy.typing import ArrayLike

from unflip._core.types import Features
from unflip._core.votes import refuse_other_order
from unflip._noise.user_scores import fit_user_scores
from unflip.audit._audit import LabelAudit, check_length


def audit_labels(
    y: ArrayLike,
    y_prob: Any = None,
    *,
    labels: ArrayLike | None = None,
    y_verified: ArrayLike | None = None,
    inclusion_probability: ArrayLike | None = None,
    transition_matrix: Any = None,
    X: Features = None,
) -> LabelAudit:
    """Find out how labels are wrong, from any model's held-out probabilities.

    Parameters
    ----------
    y : array-like of shape (n_rows,), or Votes
        The noisy labels. One may be missing only where the row is verified.
    y_prob : array-like of shape (n_rows, n_classes), optional with Votes
        Each row's probabilities from a model that did not see it; they need not be calibrated.
        A DataFrame's columns are matched to the classes by name, and one column is enough for two
        classes. A memory map is read in blocks, and must not change while the audit is in use.
        A Dask array stays on its workers, and the results for each row are Dask arrays too.
    labels : array-like of shape (n_classes,), optional
        The classes in the order of `y_prob`'s columns. By default, the sorted labels.
    y_verified : array-like of shape (n_rows,), optional
        The true label where a row was checked, and None or NaN elsewhere.
    inclusion_probability : float or array-like of shape (n_rows,), optional
        Each row's chance of having been picked for checking, as `LabelAudit.plan_verification`
        gives it. Without it, verified rows count as a random sample only if they look like one.
    transition_matrix : array-like or DataFrame, optional
        T, if it is known: rows are true classes. It counts as your word that the noise is
        class-conditional.
    X : DataFrame, list of texts or array, optional
        The rows themselves. With them, an answer also teaches about the rows that are like it,
        and `LabelAudit.error_slices` can say where the labels go wrong.

    Returns
    -------
    LabelAudit

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_predict
    >>> X, y = load_iris(return_X_y=True)
    >>> y[:50:5] = 2
    >>> y_prob = cross_val_predict(LogisticRegression(max_iter=500), X, y, method="predict_proba")
    >>> audit = audit_labels(y, y_prob)
    >>> np.flatnonzero(audit.error_probability[:50] > 0.5)
    array([ 0,  5, 10, 15, 20, 25, 30, 35, 40, 45])
    """
    similarity = None
    if X is not None:
        from unflip._learners.builtin.similarity import similarity_of  # it loads scikit-learn

        similarity = similarity_of(check_length(X, len(y)))  # type: ignore[arg-type]
    known = y_verified, inclusion_probability, transition_matrix
    fit = fit_user_scores(y, y_prob, labels, *known, similarity)
    refuse_other_order(fit.scores.labels.votes, X=X)
    matrix = None if transition_matrix is None else fit.model.matrix
    return LabelAudit(fit, matrix=matrix, held_out=False, X=X)
