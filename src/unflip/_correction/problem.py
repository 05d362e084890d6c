"""One call of a correction's `fit`: its checked input, and a model of the noisy labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.encoding import MISSING
from unflip._core.labels import Labels
from unflip._core.types import BoolArray, Classifier, Features, FloatArray
from unflip._correction.temperature import fit_sharpness, sharpen
from unflip._learners.external.arguments import FitArguments
from unflip._learners.external.cross_fitting import out_of_fold_probabilities
from unflip._learners.external.fitting import fit_learner
from unflip._learners.external.inputs import take_rows
from unflip._learners.external.logistic import numeric_features, solver_stands_in
from unflip._learners.external.models import class_probabilities
from unflip._learners.folds import make_folds, row_units
from unflip._linear.solver import SoftmaxSolver


@dataclass(frozen=True)
class Problem:
    """Training rows, and the learner of q. Costly steps run when first asked for, and once."""

    X: Features
    evidence: Labels  # in which a trusted row is verified
    weights: FloatArray | None
    groups: Any
    fit_params: dict[str, Any]
    learner: Classifier
    prefit: bool
    cv: Any
    seed: int
    n_jobs: int | None

    @cached_property
    def labels(self) -> Labels:
        """The labels to train on: the verified one stands in for the given one."""
        return replace(self.evidence, given=self.evidence.best_known)

    @cached_property
    def trusted(self) -> BoolArray:
        """Which rows have a known true class."""
        return self.evidence.is_verified

    def arguments(self, role: Literal["base", "final"]) -> FitArguments:
        """Return what the `fit` of the model of q, or of the final learner, gets."""
        own, either = f"{role}_estimator__", ("base_estimator__", "final_estimator__")
        params = {name.removeprefix(own): value for name, value in self.fit_params.items()}
        kept = {name: value for name, value in params.items() if not name.startswith(either)}
        return FitArguments(kept, self.groups)

    @cached_property
    def noisy(self) -> BoolArray:
        """Which rows the model of q learns from."""
        return ~self.trusted if self.weights is None else ~self.trusted & (self.weights > 0)

    @property
    def noisy_counts(self) -> FloatArray:
        """The weight of each label among the untrusted rows."""
        return self._counts(self.noisy)

    @property
    def trusted_counts(self) -> FloatArray:
        """The weight of each class among the trusted rows."""
        return self._counts(self.trusted)

    @property
    def held_out(self) -> FloatArray:
        """Each row's q, from a model that saw neither the row nor any trusted one."""
        return sharpen(self._held_out_scores, self.sharpness)

    @cached_property
    def sharpness(self) -> float:
        """The power that turns the learner's scores into probabilities."""
        if hasattr(self.learner, "predict_proba") or not has_scores(self.learner):
            return 1.0
        return fit_sharpness(self._held_out_scores[self.noisy], self.labels.given[self.noisy])

    def fit_noisy_model(self) -> Classifier:
        """Fit the model of q to all the untrusted rows."""
        if self.prefit:
            return self.learner
        self._require_noisy_rows()
        X, codes, weights = self.X, self.labels.given, self.weights
        solver, arguments = None, self.arguments("base")
        if self.noisy.all():
            solver = self.solver_for(self.learner)
        else:
            rows = np.flatnonzero(self.noisy)
            X, codes, arguments = take_rows(X, rows), codes[rows], arguments.take(rows, len(codes))
            weights = None if weights is None else weights[rows]
        classes = self.labels.classes
        return fit_learner(
            self.learner,
            X,
            codes,
            weights,
            self.seed,
            classes=classes,
            solver=solver,
            arguments=arguments,
        )

    def solver_for(self, learner: Classifier) -> SoftmaxSolver | None:
        """Return the one solver for X, if it may stand in for `learner`."""
        return self._solver if solver_stands_in(learner, self.X, self.labels.n_classes) else None

    @cached_property
    def _solver(self) -> SoftmaxSolver:
        return SoftmaxSolver(numeric_features(self.X))

    @cached_property
    def _held_out_scores(self) -> FloatArray:
        X, codes = self.X, self.labels.given
        self._require_noisy_rows()
        if self.prefit:
            return class_probabilities(self.learner, X, self.labels.n_classes)
        rng = np.random.RandomState(self.seed)
        strata = 2 * codes + self.noisy if isinstance(self.cv, int) else codes
        units = row_units(X, self.groups, codes)
        folds = make_folds(units, strata, self.cv, rng, X=X, groups=self.groups)
        folds = [(train[self.noisy[train]], test) for train, test in folds]
        if not all(len(train) for train, _ in folds):
            raise ValueError("A fold has no untrusted row to train on. Pass more untrusted rows.")
        return out_of_fold_probabilities(
            self.learner,
            X,
            codes,
            folds,
            self.labels.classes,
            weights=self.weights,
            rng=rng,
            n_jobs=self.n_jobs,
            solver=self.solver_for(self.learner),
            arguments=self.arguments("base"),
        )

    def _counts(self, rows: BoolArray) -> FloatArray:
        weights = rows if self.weights is None else rows * self.weights
        return np.bincount(self.labels.given, weights, self.labels.n_classes).astype(float)

    def _require_noisy_rows(self) -> None:
        if not self.noisy.any():
            raise ValueError(
                "Every row is trusted or verified, so there is no noise to model. Set "
                "sample_quality to 0, and y_verified to None, where a label may be wrong."
            )


def has_scores(learner: Classifier) -> bool:
    """Tell whether `learner` says how sure it is."""
    return hasattr(learner, "predict_proba") or hasattr(learner, "decision_function")


def with_trusted(labels: Labels, trusted: BoolArray) -> Labels:
    """Count the `trusted` rows' labels as verified. They have no noisy label."""
    trusted = trusted & ~labels.is_verified
    chance = labels.inclusion_probability
    return replace(
        labels,
        given=np.where(trusted, MISSING, labels.given),
        verified=np.where(trusted, labels.given, labels.verified),
        inclusion_probability=None if chance is None else np.where(trusted, 1, chance),
    )


def read_sample_quality(sample_quality: ArrayLike | None, n_rows: int) -> BoolArray:
    """Check a user's `sample_quality` and return which rows are trusted."""
    if sample_quality is None:
        return np.zeros(n_rows, bool)
    quality = np.asarray(sample_quality)
    if quality.shape != (n_rows,):
        raise ValueError(
            f"sample_quality has shape {quality.shape}; pass a 0 or 1 for each of {n_rows} rows."
        )
    values = quality.tolist()
    if others := set(values) - {0, 1}:
        row = next(row for row, value in enumerate(values) if value in others)
        raise ValueError(
            f"sample_quality is {values[row]!r} in row {row}; it must be 1 where the label is "
            "trusted and 0 elsewhere. For degrees of importance, pass sample_weight."
        )
    return quality.astype(bool)
