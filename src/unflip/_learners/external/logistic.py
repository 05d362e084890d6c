"""Where the softmax solver may stand in for a user's LogisticRegression."""

import warnings
from numbers import Real

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from unflip._core.types import Classifier, Features, FloatArray
from unflip._linear.losses import Loss
from unflip._linear.solver import MAX_ITER, TOLERANCE, SoftmaxSolver

LARGE_CELLS = 500_000
LARGE_SCORES = 50_000  # or as many coefficients


def shares_objective(estimator: Classifier) -> bool:
    """Tell whether `estimator` is a multinomial LogisticRegression with a plain L2 penalty."""
    if type(estimator) is not LogisticRegression:
        return False
    params = estimator.get_params()
    # `penalty`, `multi_class` and `dual` are in some releases only, where "deprecated" means unset.
    return (
        params.get("penalty", "l2") in ("l2", "deprecated")
        and not params["l1_ratio"]
        and params.get("multi_class", "auto") in ("auto", "deprecated")
        and params["solver"] != "liblinear"  # it penalises the intercept
        and params["class_weight"] is None
        and params["fit_intercept"] is True
        and params.get("dual", False) in (False, "deprecated")
        and 0 < inverse_strength(estimator) < np.inf
    )


def inverse_strength(estimator: Classifier) -> float:
    """Return a LogisticRegression's C, which from scikit-learn 1.10 may be given as alpha = 1 / C.

    Where the parameters are invalid the result is NaN, and the learner's own `fit` says why.
    """
    C, alpha = getattr(estimator, "C", "deprecated"), getattr(estimator, "alpha", 1)
    if isinstance(C, Real):
        return float(C) if alpha == 1 else np.nan
    return 1 / float(alpha) if C == "deprecated" and isinstance(alpha, Real) and alpha else np.nan


def solver_stands_in(estimator: Classifier, X: Features, n_classes: int) -> bool:
    """Tell whether the solver should fit `estimator`: X must be worth its different rounding."""
    shape = getattr(X, "shape", (0,))
    cells = X.nnz if sparse.issparse(X) else np.prod(shape)
    is_large = cells >= LARGE_CELLS or max(shape) * n_classes >= LARGE_SCORES
    return bool(is_large) and shares_objective(estimator)


def numeric_features(X: Features) -> Features:
    """Check X as LogisticRegression would, and return a float array or a CSR matrix."""
    return check_array(
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        estimator="LogisticRegression",
        input_name="X",
    )


def fit_logistic(
    estimator: Classifier,
    X: Features,
    loss: Loss,
    solver: SoftmaxSolver | None = None,
    start: FloatArray | None = None,
    tol: float = TOLERANCE,
) -> Classifier:
    """Return a clone of `estimator` that minimises `loss`. `solver` is one already made for X."""
    solver = solver or SoftmaxSolver(numeric_features(X))
    model = solver.solve(loss, inverse_strength(estimator), start, tol=tol, max_iter=MAX_ITER)
    if model.n_iter == MAX_ITER:
        warnings.warn(
            f"Logistic regression did not converge in {MAX_ITER} steps. Strengthen its penalty.",
            ConvergenceWarning,
            stacklevel=2,
        )
    fitted = clone(estimator)
    validate_data(fitted, X, skip_check_array=True)  # records the columns' number and names
    fitted.classes_ = np.arange(len(model.coef))
    fitted.coef_, fitted.intercept_ = model.coef, model.intercept
    if len(model.coef) == 2:
        fitted.coef_, fitted.intercept_ = np.diff(model.coef, axis=0), np.diff(model.intercept)
    fitted.n_iter_ = np.array([model.n_iter], dtype=np.int32)
    return fitted
