"""Out-of-fold probabilities: each row scored by a model that saw neither it nor its copies."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from unflip._core.seeds import MAX_SEED
from unflip._core.threads import one_blas_thread
from unflip._core.types import Classifier, Features, FloatArray, IntArray, LabelArray, Seed
from unflip._learners.external.arguments import FitArguments
from unflip._learners.external.fitting import NO_ARGUMENTS, fit_learner
from unflip._learners.external.inputs import take_rows
from unflip._learners.external.logistic import inverse_strength, numeric_features, solver_stands_in
from unflip._learners.external.models import class_probabilities
from unflip._learners.folds import Fold
from unflip._linear.losses import Loss, label_loss
from unflip._linear.solver import SoftmaxSolver

HELD_OUT_TOL = 1e-5  # a looser one stops in the long, flat valleys of the forward loss
# Small models are fitted several folds at a time, while their coefficients stay in the cache.
TOGETHER_CELLS, MOST_TOGETHER = 2**15, 10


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


class FoldSolver:
    """Fits the softmax solver to each fold's training rows, under one loss after another.

    A fit starts from an earlier one of the same fold. A start that saw the test rows would need a
    much tighter tolerance to forget them, which costs more steps than it saves.
    """

    def __init__(self, solver: SoftmaxSolver, folds: list[Fold]) -> None:
        self._solver, self._folds = solver, folds
        self.thetas: dict[float, FloatArray] = {}  # the folds' last models under each C

    def held_out(self, loss: Loss, C: float) -> FloatArray:
        """Return every row's probabilities from the folds that test it."""
        return assemble(self.test_scores(loss, C), self._folds, loss.n_classes)

    def test_scores(self, loss: Loss, C: float) -> Iterator[FloatArray]:
        """Yield the probabilities of each fold's test rows."""
        solver, n_rows = self._solver, len(loss.weights)
        earlier = self.thetas.get(C, next(reversed(self.thetas.values()), None))
        size = loss.n_classes * max(len(solver.design.columns), 64)
        step, thetas = int(np.clip(TOGETHER_CELLS // size, 1, MOST_TOGETHER)), []
        for first in range(0, len(self._folds), step):
            folds = self._folds[first : first + step]
            weights = loss.weights * [np.bincount(train, minlength=n_rows) for train, _ in folds]
            starts = None if earlier is None else earlier[first : first + step]
            thetas.append(solver.solve_each(loss, weights, C, starts, HELD_OUT_TOL)[0])
        self.thetas[C] = np.concatenate(thetas)
        for theta, (_, test) in zip(self.thetas[C], self._folds, strict=True):
            with one_blas_thread():  # or BLAS's threads would still spin during the next fit
                proba = solver.predict_proba(theta, test)
            yield proba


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


def assemble(parts: Iterable[FloatArray], folds: list[Fold], n_classes: int) -> FloatArray:
    """Put the folds' scores in row order, averaged where a row was tested more than once."""
    times_tested = np.bincount(np.concatenate([test for _, test in folds]))
    proba = np.zeros((len(times_tested), n_classes))
    for part, (_, test) in zip(parts, folds, strict=True):
        proba[test] += part
    proba /= np.maximum(times_tested, 1)[:, None]
    return proba
