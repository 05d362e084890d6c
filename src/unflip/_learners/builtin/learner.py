"""The rows that the built-in learner trains on, and how each kind of member is fitted to them."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np

from unflip._core.types import Features, FloatArray, IntArray
from unflip._learners.base import Task
from unflip._learners.builtin.growing import grow_forest
from unflip._learners.builtin.kernel import KernelRidge
from unflip._learners.builtin.members import Member, Rows, as_probabilities
from unflip._learners.external.cross_fitting import FoldSolver
from unflip._learners.folds import make_folds
from unflip._linear.losses import cross_entropy, forward_loss
from unflip._linear.solver import SoftmaxSolver

TRAINING_ROWS = 100_000  # more are scored, but add too little to be worth training on
# Logistic regression's C, for rows of mean squared norm 1.
LINEAR_C, SPARSE_C, WITNESS_C = 5.0, 10.0, 10.0
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Trained:
    """A member, and every row's probabilities from a model that did not see it."""

    member: Member
    held_out: FloatArray

    @classmethod
    def average(cls, *parts: Self) -> Self:
        """Join members into one."""
        models = tuple(model for part in parts for model in part.member.models)
        return cls(Member(models), np.mean([part.held_out for part in parts], axis=0))


class School:
    """Trains members on all the rows or, where those are many, on a sample of whole units."""

    def __init__(self, task: Task, everything: Rows, rng: np.random.Generator) -> None:
        self._task, self._everything, self._rng = task, everything, rng
        units = _held_out_together(task)
        self.rows = _training_rows(task, units, rng)
        self._others = np.setdiff1d(np.arange(len(units)), self.rows, assume_unique=True)
        self._X = everything[self.rows] if len(self._others) else everything
        self._units = np.unique(units[self.rows], return_inverse=True)[1]
        weights = np.ones(len(self.rows)) if task.weights is None else task.weights[self.rows]
        self._weights = np.maximum(weights / weights.mean(), 1e-6)

    def kernel(self, stretch: FloatArray | None = None) -> KernelRidge:
        """Prepare a kernel machine on features of these relative scales."""
        stretch = np.ones(self._X.dense.shape[1]) if stretch is None else stretch
        return KernelRidge(self._X.dense, self._units, self._weights, stretch, self._rng)

    def fit_kernel(self, kernel: KernelRidge, targets: FloatArray) -> Trained:
        """Fit a prepared kernel machine."""
        scores, model = kernel.fit(targets)
        return self._score_others(Member((model,)), as_probabilities(scores))

    def fit_forest(self, targets: FloatArray, leaf_rows: int) -> tuple[Trained, FloatArray]:
        """Grow a forest; return it, and the scale that each feature deserves by its importance."""
        X, units, weights = self._X.dense, self._units, self._weights
        grown = grow_forest(X, targets, units, weights, leaf_rows, self._rng)
        trained = self._score_others(Member((grown.model,)), as_probabilities(grown.held_out))
        return trained, np.sqrt(grown.importance + 1e-9, dtype=np.float32)

    def fit_linear(self, matrix: FloatArray) -> Trained:
        """Fit logistic regression by the forward loss, which needs T but no posteriors."""
        labels, reads_sparse = self._task.labels[self.rows], self._X.sparse is not None
        X = self._X.sparse if reads_sparse else self._X.dense
        solver = SoftmaxSolver(X)
        strength = (SPARSE_C if reads_sparse else LINEAR_C) / _mean_square(X)
        loss = forward_loss(labels.likelihood(matrix), self._weights)
        folds = FoldSolver(solver, make_folds(self._units, labels.best_known, 5, self._rng))
        held_out = folds.held_out(loss, strength)
        model = solver.solve(loss, strength, folds.thetas[strength].mean(axis=0), tol=TOLERANCE)
        model = replace(model, coef=model.coef.astype(np.float32))
        return self._score_others(Member((model,), reads_sparse), held_out)

    def fit_witness(self, stretch: FloatArray) -> Trained:
        """Fit logistic regression to the verified rows alone, on the features that matter."""
        task, n_classes = self._task, self._task.labels.n_classes

        def fit(rows: IntArray) -> Member:
            X = self._everything.dense[rows] * stretch
            # A class that no verified row has must keep a finite intercept.
            targets = np.eye(n_classes)[task.labels.verified[rows]] + 1e-4
            loss = cross_entropy(targets, task.verified_weights[rows])
            model = SoftmaxSolver(X).solve(loss, WITNESS_C / _mean_square(X), tol=TOLERANCE)
            return Member((replace(model, coef=model.coef * stretch),))

        held_out = np.empty((len(task.labels), n_classes), np.float32)
        for train, test in task.verified_folds:
            held_out[test] = fit(train).predict_proba(self._everything[test])
        return Trained(fit(np.flatnonzero(task.verified_weights)), held_out)

    def _score_others(self, member: Member, held_out: FloatArray) -> Trained:
        if not len(self._others):
            return Trained(member, held_out)
        scores = np.empty((len(self._everything), held_out.shape[1]), np.float32)
        scores[self.rows] = held_out
        for rows in np.array_split(self._others, len(self._others) // TRAINING_ROWS + 1):
            scores[rows] = member.predict_proba(self._everything[rows])
        return Trained(member, scores)


def _held_out_together(task: Task) -> IntArray:
    """Return the units, or the folds where the user has a splitter of their own."""
    folds = task.folds()  # also checks `cv`
    if task.cv is None or isinstance(task.cv, Integral):
        return task.units
    fold_of_unit = np.zeros(task.units.max() + 1, np.intp)
    for fold, (_, test) in enumerate(folds):
        fold_of_unit[task.units[test]] = fold
    return fold_of_unit[task.units]


def _training_rows(task: Task, units: IntArray, rng: np.random.Generator) -> IntArray:
    """Draw whole units, favouring verified rows and rare labels."""
    n_rows, codes = len(units), task.labels.best_known
    if n_rows <= TRAINING_ROWS:
        return np.arange(n_rows)
    appeal = np.bincount(codes)[codes] ** -0.5 * (1 + 100 * task.labels.is_verified)
    sizes = np.bincount(units)
    appeal = np.bincount(units, appeal) / np.maximum(sizes, 1)
    order = np.argsort(rng.exponential(size=len(sizes)) / (appeal + 1e-200))
    n_units = max(int(np.searchsorted(sizes[order].cumsum(), TRAINING_ROWS)), 5)
    return np.flatnonzero(np.isin(units, order[:n_units]))


def _mean_square(X: Features) -> float:
    values = X.data if hasattr(X, "nnz") else X.ravel()
    return float(values @ values / X.shape[0]) + 1e-12
