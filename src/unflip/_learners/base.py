"""What the training schedule asks of a learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from unflip._core.similarity import Similarity
from unflip._core.types import Features, FloatArray


class View(Protocol):
    """The work on new rows that all of a learner's fits share."""

    def map(self, function: Callable[[Any], FloatArray], X: Features) -> Iterator[FloatArray]:
        """Apply `function` to consecutive blocks of rows, as the predictors take them."""


class Predictor(Protocol):
    """A fitted model."""

    def predict_proba(self, block: Any, /) -> FloatArray:
        """Return (n_rows, n_classes) probabilities for one of the view's blocks."""


@dataclass(frozen=True)
class Average:
    """The mean of several predictors."""

    predictors: tuple[Predictor, ...]

    def predict_proba(self, block: Any) -> FloatArray:
        """Return (n_rows, n_classes) probabilities."""
        return np.asarray(np.mean([part.predict_proba(block) for part in self.predictors], axis=0))


class Fit(NamedTuple):
    """Every row's probabilities from models that did not see it, and a way to fit to all rows."""

    held_out: FloatArray
    finish: Callable[[], Predictor]  # called only if the fit is kept

    def average(self, other: "Fit") -> "Fit":
        """Join two fits into one."""
        return Fit(
            (self.held_out + other.held_out) / 2, lambda: Average((self.finish(), other.finish()))
        )


Fits: TypeAlias = dict[str, Fit]  # by the names of the sources that they become


@dataclass(frozen=True)
class Schedule:
    """Which steps of training are worth their time with a learner."""

    forward_rounds: int = 0  # of fitting to the noise model, and the noise model to those fits
    self_training_rounds: int = 1
    # Different kinds of model add to each other, even on clean labels. Fits of one kind do not.
    mixes_models: bool = False


class Learner(Protocol):
    """One way of learning, bound to a task's rows. It has a method for each kind of target."""

    @property
    def schedule(self) -> Schedule:
        """Which steps to take."""

    @property
    def view(self) -> View:
        """What its predictors read."""

    @property
    def similarity(self) -> Similarity:
        """How alike its rows are, as far as it has learned."""

    def fit_noisy(self) -> Fits:
        """Fit to the labels as they are."""

    def fit_corrected(self, likelihood: FloatArray) -> Fits:
        """Fit by the forward loss, given each row's likelihood under each class, if it can."""

    def fit_posterior(self, posterior: FloatArray) -> Fit:
        """Fit to each row's distribution over true classes."""

    def fit_answers(self, posterior: FloatArray) -> Fit:
        """Do the same once answers have revised it, in a quicker way if there is one."""
