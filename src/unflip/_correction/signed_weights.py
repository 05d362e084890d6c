"""Which learners minimise a loss that has negative weights. Most take them and go wrong."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.neural_network import MLPClassifier

from unflip._core.types import Classifier, Features, FloatArray, LabelArray
from unflip._learners.external.arguments import FitArguments, weight_parameter
from unflip._learners.external.fitting import fit_soft_learner
from unflip._learners.external.logistic import shares_objective
from unflip._learners.external.models import class_probabilities
from unflip._learners.external.pipelines import final_step
from unflip._linear.solver import SoftmaxSolver

# In these libraries, all but the learners named below drop such rows, diverge or raise.
KNOWN_LIBRARIES = {"catboost", "lightgbm", "sklearn", "xgboost"}
SIGNED_SOLVERS = {"lbfgs", "newton-cg", "newton-cholesky", "sag", "saga"}


def refuse_unsigned(estimator: Classifier) -> None:
    """Raise if `estimator` is known not to honour negative weights."""
    learner = final_step(estimator)
    if weight_parameter(learner) is None or (_is_known(learner) and not _honours(learner)):
        raise _refusal(learner, "does not honour")


def fit_signed_learner(
    estimator: Classifier,
    X: Features,
    targets: FloatArray,
    seed: int,
    *,
    classes: LabelArray,
    solver: SoftmaxSolver | None,
    arguments: FitArguments,
) -> Classifier:
    """Like `fit_soft_learner`, with targets that may be negative.

    An unknown learner is fitted twice, to see that the negative weights make a difference.
    """
    learner = final_step(estimator)
    fit = partial(fit_soft_learner, estimator, X, rng=seed, classes=classes, arguments=arguments)
    if _is_known(learner) or targets.min() >= 0:
        return fit(targets, solver=solver)
    unsigned = fit(np.maximum(targets, 0))
    try:
        model = fit(targets)
    except ValueError as error:
        raise _refusal(learner, "refused") from error
    proba, unsigned_proba = (class_probabilities(one, X, len(classes)) for one in (model, unsigned))
    if not ((proba >= 0) & (proba <= 1)).all():
        raise _refusal(learner, "gave invalid probabilities under")
    is_graded = len(np.unique(proba)) > max(len(classes), 2)  # hard predictions may agree anyway
    if is_graded and np.allclose(proba, unsigned_proba, rtol=0, atol=1e-9):
        raise _refusal(learner, "ignored")
    return model


def _is_known(learner: Classifier) -> bool:
    fitters = [kind for kind in type(learner).__mro__ if "fit" in vars(kind)]
    return any(kind.__module__.partition(".")[0] in KNOWN_LIBRARIES for kind in fitters)


def _honours(learner: Classifier) -> bool:
    if isinstance(learner, LogisticRegressionCV):  # its folds would split a row's entries
        return False
    if isinstance(learner, LogisticRegression):
        is_lbfgs = learner.solver == "auto" and not learner.l1_ratio
        return is_lbfgs or learner.solver in SIGNED_SOLVERS or shares_objective(learner)
    return isinstance(learner, SGDClassifier | MLPClassifier)


def _refusal(learner: Classifier, fault: str) -> ValueError:
    return ValueError(
        f"{type(learner).__name__} {fault} the negative sample weights that LossCorrection needs. "
        "Use IRLNL or NoisyLabelClassifier, which take any learner, or give LossCorrection an "
        "SGDClassifier or a LogisticRegression with the lbfgs or saga solver."
    )
