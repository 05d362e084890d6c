"""The built-in learner: a kernel machine, a forest and a linear model.

What needs scikit-learn is imported when used, since learning from answers alone does without it.
"""

from dataclasses import replace
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import TypeAlias

import numpy as np

from unflip._core.similarity import Similarity
from unflip._core.threads import map_threads
from unflip._core.types import Features, FloatArray, IntArray
from unflip._learners.base import Fit, Fits, Schedule
from unflip._learners.builtin.forest import Forest
from unflip._learners.builtin.kernel import KernelModel, KernelRidge
from unflip._learners.builtin.members import Member, as_probabilities
from unflip._learners.builtin.scaling import fit_view
from unflip._learners.builtin.settings import SETTINGS
from unflip._learners.builtin.similarity import similarity_of_rows
from unflip._learners.builtin.view import BuiltinView
from unflip._learners.fold_solver import HELD_OUT_TOL, FoldSolver, assemble
from unflip._learners.folds import make_folds
from unflip._learners.task import Task
from unflip._linear.losses import Loss, cross_entropy, forward_loss
from unflip._linear.solver import LinearModel, SoftmaxSolver

ANSWERS_TOLERANCE = 1e-3  # cross-entropy has none of the forward loss's long, flat valleys

_Part: TypeAlias = tuple[Forest | KernelModel | LinearModel, FloatArray]  # with its held-out scores


class BuiltinLearner:
    """Trains on all the rows or, where those are many, on a sample of whole units."""

    schedule = Schedule(forward_rounds=1, mixes_models=True)

    def __init__(
        self, task: Task, view: BuiltinView | None = None, feature_scale: FloatArray | None = None
    ) -> None:
        """Start afresh, or from the `view` and `feature_scale` of a learner of the same rows."""
        self._task, self._rng = task, np.random.default_rng(task.seed)
        n_classes = task.labels.n_classes
        self.view = view or BuiltinView(fit_view(task.X, n_classes, self._rng, task.n_dense))
        self._everything = everything = self.view.scaling.transform(task.X)
        units = _held_out_together(task)
        self._rows = _training_rows(task, units, self._rng)
        self._others = np.setdiff1d(np.arange(len(units)), self._rows, assume_unique=True)
        self._X = everything[self._rows] if len(self._others) else everything
        self._units = np.unique(units[self._rows], return_inverse=True)[1]
        weights = np.ones(len(self._rows)) if task.weights is None else task.weights[self._rows]
        self._weights = np.maximum(weights / weights.mean(), 1e-6)
        even = np.ones(self._X.dense.shape[1])  # until a forest has found the features' importances
        self.feature_scale = even if feature_scale is None else feature_scale
        self._kernel: KernelRidge | None = None

    @property
    def similarity(self) -> Similarity:
        """How alike the rows are, also by the features that the last forest used."""
        return similarity_of_rows(self._everything, self.feature_scale)

    def fit_noisy(self) -> Fits:
        """Fit a kernel machine and a forest to the labels as they are."""
        labels = self._task.labels
        given = np.equal.outer(labels.best_known[self._rows], np.arange(labels.n_classes))
        targets, self._kernel = given.astype(np.float32), self._prepare_kernel()
        kernel = self._fit_kernel(self._kernel, targets)
        return {
            "kernel": self._join(kernel),
            "forest": self._join(
                self._fit_forest(targets, SETTINGS.noisy_leaf, SETTINGS.noisy_trees)
            ),
        }

    def fit_corrected(self, likelihood: FloatArray) -> Fits:
        """Fit logistic regression by the forward loss."""
        loss = forward_loss(likelihood[self._rows], self._weights)
        C = SETTINGS.dense_c if self._X.sparse is None else SETTINGS.sparse_c
        linear = self._fit_linear(loss, C, SETTINGS.linear_folds, HELD_OUT_TOL)
        return {"linear": self._join(linear)}

    def fit_posterior(self, posterior: FloatArray) -> Fit:
        """Average the first kernel, a full forest, and a kernel on the features that it uses."""
        targets = posterior[self._rows]
        plain = self._fit_kernel(self._kernel or self._prepare_kernel(), targets)
        self._kernel = None  # the largest thing in memory, and another is coming
        forest = self._fit_forest(targets, SETTINGS.posterior_leaf, SETTINGS.posterior_trees)
        return self._join(plain, forest, self._fit_kernel(self._prepare_kernel(), targets))

    def fit_answers(self, posterior: FloatArray) -> Fit:
        """Fit the quick part of `fit_posterior`, and to a text's own words a linear model too."""
        targets, self._kernel = posterior[self._rows], None
        parts = [self._fit_kernel(self._answers_kernel, targets)]
        if self._X.sparse is not None:
            loss, C = cross_entropy(targets, self._weights), SETTINGS.answers_c
            parts.append(self._fit_linear(loss, C, SETTINGS.answers_folds, ANSWERS_TOLERANCE))
        return self._join(*parts)

    @cached_property
    def _answers_kernel(self) -> KernelRidge:
        return self._prepare_kernel()

    def _prepare_kernel(self) -> KernelRidge:
        X, scale = self._X.dense, self.feature_scale
        return KernelRidge(X, self._units, self._weights, scale, self._rng)

    def _fit_kernel(self, kernel: KernelRidge, targets: FloatArray) -> _Part:
        scores, model = kernel.fit(targets)
        return model, as_probabilities(scores)

    def _fit_forest(self, targets: FloatArray, leaf_rows: int, n_kept: int) -> _Part:
        from unflip._learners.builtin.growing import grow_forest

        X, units, weights = self._X.dense, self._units, self._weights
        grown = grow_forest(X, targets, units, weights, leaf_rows, self._rng)
        self.feature_scale = np.sqrt(grown.importance + 1e-9, dtype=np.float32)
        return grown.model.first_trees(n_kept), as_probabilities(grown.held_out)

    def _fit_linear(self, loss: Loss, C: float, n_folds: int, tol: float) -> _Part:
        is_sparse = self._X.sparse is not None
        X = self._X.sparse if is_sparse else self._X.dense
        solver, C = SoftmaxSolver(X), C / _mean_square(X)
        codes = self._task.labels.best_known[self._rows]
        folds = make_folds(self._units, codes, n_folds, self._rng)
        # Dense folds share a pass over X. Sparse ones cannot, so each takes a thread.
        lots = [[fold] for fold in folds] if is_sparse else [folds]
        solvers = [FoldSolver(solver, lot, tol) for lot in lots]
        parts = map_threads(lambda own: list(own.test_scores(loss, C)), solvers)
        held_out = assemble(chain.from_iterable(parts), folds, loss.n_classes)
        start = np.concatenate([own.thetas[C] for own in solvers]).mean(axis=0)
        model = solver.solve(loss, C, start, tol=tol)
        return replace(model, coef=model.coef.astype(np.float32)), held_out

    def _join(self, *parts: _Part) -> Fit:
        """Average the parts, and add their scores for the rows that were not trained on."""
        models, scores = zip(*parts, strict=True)
        member, held_out = Member(models, self._X.sparse is not None), np.mean(scores, axis=0)
        if not len(self._others):
            return Fit(held_out, lambda: member)
        of_all = np.empty((len(self._everything), held_out.shape[1]), np.float32)
        of_all[self._rows] = held_out
        for rows in np.array_split(self._others, len(self._others) // SETTINGS.training_rows + 1):
            of_all[rows] = member.predict_proba(self._everything[rows])
        return Fit(of_all, lambda: member)


def _held_out_together(task: Task) -> IntArray:
    """Return the units, or the folds where the user has a splitter of their own."""
    if task.cv is None or (isinstance(task.cv, Integral) and int(task.cv) > 1):
        return task.units
    fold_of_unit = np.zeros(task.units.max() + 1, np.intp)
    for fold, (_, test) in enumerate(task.folds()):
        fold_of_unit[task.units[test]] = fold
    return fold_of_unit[task.units]


def _training_rows(task: Task, units: IntArray, rng: np.random.Generator) -> IntArray:
    """Draw whole units, favouring verified rows and rare labels."""
    n_rows, codes = len(units), task.labels.best_known
    if n_rows <= SETTINGS.training_rows:
        return np.arange(n_rows)
    appeal = np.bincount(codes)[codes] ** -0.5 * (
        1 + SETTINGS.verified_appeal * task.labels.is_verified
    )
    sizes = np.bincount(units)
    appeal = np.bincount(units, appeal) / np.maximum(sizes, 1)
    order = np.argsort(rng.exponential(size=len(sizes)) / (appeal + 1e-200))
    n_units = max(int(np.searchsorted(sizes[order].cumsum(), SETTINGS.training_rows)), 5)
    return np.flatnonzero(np.isin(units, order[:n_units]))


def _mean_square(X: Features) -> float:
    values = X.data if hasattr(X, "nnz") else X.ravel()
    return float(values @ values / X.shape[0]) + 1e-12
