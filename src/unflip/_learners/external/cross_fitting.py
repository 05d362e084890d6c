"""Out-of-fold probabilities: each row scored by a model that saw neither it nor its copies."""

from collections.abc import Callable
from functools import partial

from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from unflip._core.seeds import MAX_SEED
from unflip._core.types import Classifier, Features, FloatArray, IntArray, LabelArray, Seed
from unflip._learners.external.arguments import FitArguments
from unflip._learners.external.fitting import NO_ARGUMENTS, fit_learner
from unflip._learners.external.inputs import take_rows
from unflip._learners.external.logistic import inverse_strength, numeric_features, solver_stands_in
from unflip._learners.external.models import class_probabilities
from unflip._learners.fold_solver import FoldSolver, assemble
from unflip._learners.folds import Fold
from unflip._linear.losses import label_loss
from unflip._linear.solver import SoftmaxSolver


def out_of_fold_probabilities(
    estimator: Classifier,
    X: Features,
    codes: IntArray,
    folds: list[Fold],
    classes: LabelArray,
    *,
    weights: FloatArray | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    solver: SoftmaxSolver | None = None,
    arguments: FitArguments = NO_ARGUMENTS,
) -> FloatArray:
    """Cross-fit `estimator` to class codes.

    `solver` is one already prepared for X, for where it stands in for a LogisticRegression.
    """
    seed = check_random_state(rng).randint(MAX_SEED)
    if solver_stands_in(estimator, X, len(classes)) and not arguments.params:
        fold_solver = FoldSolver(solver or SoftmaxSolver(numeric_features(X)), folds)
        loss = label_loss(codes, len(classes), weights)
        return fold_solver.held_out(loss, inverse_strength(estimator))
    fit = partial(fit_learner, estimator, rng=seed, classes=classes)
    jobs = (
        delayed(_score_fold)(fit, X, codes, weights, arguments, fold, len(classes))
        for fold in folds
    )
    return assemble(Parallel(n_jobs=n_jobs)(jobs), folds, len(classes))


def _score_fold(
    fit: Callable[..., Classifier],
    X: Features,
    codes: IntArray,
    weights: FloatArray | None,
    arguments: FitArguments,
    fold: Fold,
    n_classes: int,
) -> FloatArray:
    train, test = fold
    kept = None if weights is None else weights[train]
    model = fit(
        take_rows(X, train), codes[train], kept, arguments=arguments.take(train, len(codes))
    )
    return class_probabilities(model, take_rows(X, test), n_classes)
