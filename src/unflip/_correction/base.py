"""The steps of `fit` and of prediction that do not depend on the correction."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from unflip._core.chances import read_chances
from unflip._core.labels import read_labels
from unflip._core.seeds import MAX_SEED
from unflip._core.types import Classifier, Features, FloatArray, LabelArray, Seed
from unflip._correction.problem import Problem, has_scores, read_sample_quality, with_trusted
from unflip._correction.transition import resolve_matrix
from unflip._learners.external.class_weights import check_class_weights
from unflip._learners.external.inputs import (
    check_classifier,
    fit_features,
    inherit_input_tags,
    predict_features,
    read_sample_weight,
)
from unflip._learners.external.models import class_probabilities, decision_scores, predict_codes
from unflip._learners.external.pipelines import final_step


class Correction(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of true classes that learns from noisy labels and a transition matrix."""

    transition_matrix: Any
    quantile: Any
    n_iter: int
    noise_free_prior: float
    cv: Any
    random_state: Seed
    n_jobs: int | None

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_quality: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        y_verified: ArrayLike | None = None,
        inclusion_probability: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Resolve T and fit the corrected classifier.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or list
            Whatever the learner takes; it is passed on untouched.
        y : array-like of shape (n_rows,)
            The noisy labels.
        sample_quality : array-like of shape (n_rows,), optional
            1 where a label is trusted and 0 elsewhere. Trusted rows inform the estimate of T,
            stay out of the model of the noisy labels, and are never corrected.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts.
        groups : array-like of shape (n_rows,), optional
            Rows of one group, like copies of a row, are held out together. A learner's own
            splitter gets them too.
        y_verified : array-like of shape (n_rows,), optional
            The true label where a row was checked, and None or NaN elsewhere. Such a row is
            trusted under that label, and its label in `y` informs the "auto" estimate of T.
        inclusion_probability : float or array-like of shape (n_rows,), optional
            Each row's chance of having been picked for checking.
        **fit_params
            For the learner's `fit`, such as `eval_set`. Both of IRLNL's learners get them, unless
            a name starts with `base_estimator__` or `final_estimator__`.

        Returns
        -------
        self
        """
        for learner in self._learners():
            check_classifier(learner)
        self._check_learners()
        prior = float(read_chances(self.noise_free_prior, "noise_free_prior"))
        learner = self._learners()[0]
        prefit = getattr(self, "prefit", False) or isinstance(learner, FrozenEstimator)
        if prefit:
            check_is_fitted(learner)
        labels = read_labels(
            y,
            y_verified=y_verified,
            inclusion_probability=inclusion_probability,
            labels=learner.classes_ if prefit else None,
        )
        for one in self._learners():
            check_class_weights(one, labels.classes)
        problem = Problem(
            X=fit_features(self, X, y),
            evidence=with_trusted(labels, read_sample_quality(sample_quality, len(labels))),
            weights=read_sample_weight(sample_weight, len(labels)),
            groups=groups,
            fit_params=fit_params,
            learner=learner,
            prefit=prefit,
            cv=self.cv,
            seed=check_random_state(self.random_state).randint(MAX_SEED),
            n_jobs=self.n_jobs,
        )
        matrix = resolve_matrix(problem, self.transition_matrix, self.quantile, self.n_iter, prior)
        self.transition_matrix_ = self._correct(problem, matrix)
        self.classes_, self.n_classes_ = labels.classes, labels.n_classes
        return self

    def _learners(self) -> tuple[Classifier, ...]:
        """Return the user's learners: first the one of the noisy labels, last the final one."""
        return (self.estimator,)

    def _check_learners(self) -> None:
        """Refuse, before anything is fitted, a learner that the correction cannot use."""
        raise NotImplementedError

    def _correct(self, problem: Problem, matrix: FloatArray) -> FloatArray:
        """Set the fitted learners, and return the T that they were corrected with."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        return inherit_input_tags(super().__sklearn_tags__(), *self._learners())


def _final_learner_has(method: str) -> Callable[[Correction], bool]:
    return lambda correction: hasattr(correction._learners()[-1], method)


class RefitCorrection(Correction):
    """A correction that trains a final learner on changed weights, and predicts as that does."""

    multi_class: str
    estimator_: Classifier

    def predict(self, X: Features) -> LabelArray:
        """Predict each row's true class."""
        X = predict_features(self, X)
        return self.classes_[predict_codes(self.estimator_, X)]

    @available_if(_final_learner_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features) -> FloatArray:
        """Return the true classes' probabilities, in the order of `classes_`."""
        X = predict_features(self, X)
        return class_probabilities(self.estimator_, X, self.n_classes_)

    @available_if(_final_learner_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Features) -> FloatArray:
        """Return the final learner's scores: one a class, or one a row for two classes."""
        X = predict_features(self, X)
        return decision_scores(self.estimator_, X, self.n_classes_)

    def _check_learners(self) -> None:
        if self.multi_class not in ("exact", "ovr"):
            raise ValueError(f"multi_class must be 'exact' or 'ovr', not {self.multi_class!r}.")
        if isinstance(final_step(self._learners()[-1]), FrozenEstimator):
            raise ValueError(
                "A FrozenEstimator cannot be retrained. Correct its scores with PluginCorrection."
            )

    def _is_one_vs_rest(self, problem: Problem) -> bool:
        return self.multi_class == "ovr" and problem.labels.n_classes > 2


def require_scores(learner: Classifier, name: str) -> None:
    """Raise if `learner` cannot serve as the model of q."""
    if not has_scores(learner):
        raise ValueError(
            f"{name} must have predict_proba or decision_function, and {type(learner).__name__} "
            "has neither. Use a learner such as LogisticRegression."
        )
