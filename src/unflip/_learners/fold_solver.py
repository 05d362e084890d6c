"""The softmax solver's held-out probabilities, from a fit to each fold."""

from collections.abc import Iterable, Iterator

import numpy as np

from unflip._core.threads import one_blas_thread
from unflip._core.types import FloatArray
from unflip._learners.folds import Fold
from unflip._linear.losses import Loss
from unflip._linear.solver import SoftmaxSolver

HELD_OUT_TOL = 1e-5  # a looser one stops in the long, flat valleys of the forward loss
# Small models are fitted several folds at a time, while their coefficients stay in the cache.
TOGETHER_CELLS, MOST_TOGETHER = 2**15, 10


class FoldSolver:
    """Fits the softmax solver to each fold's training rows, under one loss after another.

    A fit starts from an earlier one of the same fold. A start that saw the test rows would need a
    much tighter tolerance to forget them, which costs more steps than it saves.
    """

    def __init__(self, solver: SoftmaxSolver, folds: list[Fold], tol: float | None = None) -> None:
        self._solver, self._folds, self._tol = solver, folds, tol or HELD_OUT_TOL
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
            thetas.append(solver.solve_each(loss, weights, C, starts, self._tol)[0])
        self.thetas[C] = np.concatenate(thetas)
        for theta, (_, test) in zip(self.thetas[C], self._folds, strict=True):
            with one_blas_thread():  # or BLAS's threads would still spin during the next fit
                proba = solver.predict_proba(theta, test)
            yield proba


def assemble(parts: Iterable[FloatArray], folds: list[Fold], n_classes: int) -> FloatArray:
    """Put the folds' scores in row order, averaged where a row was tested more than once."""
    times_tested = np.bincount(np.concatenate([test for _, test in folds]))
    proba = np.zeros((len(times_tested), n_classes))
    for part, (_, test) in zip(parts, folds, strict=True):
        proba[test] += part
    proba /= np.maximum(times_tested, 1)[:, None]
    return proba
