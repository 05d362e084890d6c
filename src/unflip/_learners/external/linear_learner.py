"""Logistic regression, alone or at the end of a Pipeline, fitted by the softmax solver."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from unflip._core.types import Classifier, Features, FloatArray, IntArray
from unflip._learners.base import Fit, Fits, Predictor, Schedule
from unflip._learners.external.fitting import prepared_clone
from unflip._learners.external.inputs import take_rows
from unflip._learners.external.learner import ExternalLearner
from unflip._learners.external.logistic import (
    fit_logistic,
    inverse_strength,
    numeric_features,
    solver_stands_in,
)
from unflip._learners.external.pipelines import (
    SharedSteps,
    final_step,
    fit_transformers,
    with_final_step,
)
from unflip._learners.fold_solver import FoldSolver, assemble
from unflip._learners.folds import Fold
from unflip._learners.task import Task
from unflip._linear.losses import Loss, forward_loss, label_loss
from unflip._linear.solver import SoftmaxSolver

FINAL_TOL = 1e-6  # closer than that of the held-out scores, by which the fit is calibrated
STRONG_PENALTY = 15  # times the estimator's own: noise calls for more than clean labels do
KEPT_CELLS = 2**27  # of the folds' transformed features; those beyond are made again for each fit


class LinearLearner(ExternalLearner):
    """All fits use the same folds, so they share transformers and start from one another."""

    def __init__(self, estimator: Classifier, task: Task) -> None:
        super().__init__(estimator, task)
        self._folds, self._is_alone = task.folds(), final_step(estimator) is estimator
        self._kept: list[FoldSolver] = []
        self._room = KEPT_CELLS

    @property
    def schedule(self) -> Schedule:
        """Lean on the forward loss, which on a large table leaves self-training little to add."""
        return Schedule(1, 0) if self._has_plenty else Schedule(2, 1)

    def fit(self, codes: IntArray, weights: FloatArray | None, is_light: bool = False) -> Fit:
        """Fit to one class a row."""
        return self._fit(label_loss(codes, self._task.labels.n_classes, weights))

    def fit_noisy(self) -> Fits:
        """Fit to the given labels. If they prove clean, a small X gets the learner's own fit."""
        fit, task, labels = super().fit_noisy()["noisy"], self._task, self._task.labels

        def finish() -> Predictor:
            if solver_stands_in(final_step(self._estimator), self._whole[1], labels.n_classes):
                return fit.finish()
            return self._predictor(self._fit_all(self._estimator, labels.best_known, task.weights))

        return {"noisy": Fit(fit.held_out, finish)}

    def fit_corrected(self, likelihood: FloatArray) -> Fits:
        """Fit by the forward loss, under the estimator's own penalty and perhaps a stronger one."""
        loss = forward_loss(likelihood, self._task.weights)
        penalized = {} if self._has_plenty else {"penalized": self._fit(loss, STRONG_PENALTY)}
        return penalized | {"corrected": self._fit(loss)}

    def _fit(self, loss: Loss, penalty_factor: float = 1) -> Fit:
        C = inverse_strength(final_step(self._estimator)) / penalty_factor
        parts = chain.from_iterable(solver.test_scores(loss, C) for solver in self._fold_solvers())
        held_out = assemble(parts, self._folds, loss.n_classes)
        start = self._kept[0].thetas[C].mean(axis=0) if self._is_alone else None

        def finish() -> Predictor:
            model, features, solver = self._whole
            # Lighter rows make the learner's own penalty count for more.
            lighter = replace(loss, weights=loss.weights / penalty_factor)
            learner = fit_logistic(final_step(model), features, lighter, solver, start, FINAL_TOL)
            return self._predictor(with_final_step(model, learner))

        return Fit(held_out, finish)

    @cached_property
    def _whole(self) -> tuple[Classifier, Features, SoftmaxSolver]:
        """The model with its transformers fitted to all rows, their output, and a solver for it."""
        task = self._task
        model = prepared_clone(self._estimator, np.random.RandomState(task.seed))
        features = fit_transformers(model, task.X, task.labels.best_known)
        return model, features, SoftmaxSolver(numeric_features(features))

    def _fold_solvers(self) -> Iterator[FoldSolver]:
        """Yield one solver for all folds or, where each has features of its own, one a fold."""
        if self._is_alone:
            self._kept = self._kept or [FoldSolver(self._whole[2], self._folds)]
            yield from self._kept
            return
        yield from self._kept
        task, n_jobs = self._task, effective_n_jobs(self._task.n_jobs)
        transform, codes = delayed(_fold_features), task.labels.best_known
        for first in range(len(self._kept), len(self._folds), n_jobs):
            folds = self._folds[first : first + n_jobs]
            jobs = (transform(self._estimator, task.seed, task.X, codes, fold) for fold in folds)
            for fold, features in zip(folds, Parallel(task.n_jobs)(jobs), strict=True):
                solver = FoldSolver(SoftmaxSolver(features), [fold])
                self._room -= features.size
                if self._room >= 0:
                    self._kept.append(solver)
                yield solver


def _fold_features(
    estimator: Classifier, seed: int, X: Features, codes: IntArray, fold: Fold
) -> Features:
    """Return what the rows become under transformers that are fitted to the training rows."""
    model, (train, test) = prepared_clone(estimator, np.random.RandomState(seed)), fold
    # Not one call to `transform`: an encoder of the labels treats its training rows differently.
    parts = [numeric_features(fit_transformers(model, take_rows(X, train), codes[train]))]
    parts.append(numeric_features(SharedSteps(take_rows(X, test)).run(model)[1]))
    places = np.zeros(len(codes), np.intp)  # a row on neither side has no weight, so any will do
    places[np.append(train, test)] = np.arange(len(train) + len(test))
    is_sparse = any(map(sparse.issparse, parts))
    return (sparse.vstack(parts, format="csr") if is_sparse else np.vstack(parts))[places]
