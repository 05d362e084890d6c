"""A decision threshold around a learner, set again on the calibrated probabilities."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from unflip._core.types import Classifier, FloatArray, LabelArray
from unflip._learners.external.parameters import reads_labels
from unflip._learners.external.pipelines import final_step, with_final_step

LEAST_THRESHOLD = 1e-6


def without_threshold(estimator: Classifier) -> tuple[Classifier, Classifier | None]:
    """Return the learner inside a threshold classifier, and that classifier if there is one."""
    last = final_step(estimator)
    if isinstance(last, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return with_final_step(estimator, last.estimator), last
    return estimator, None


def threshold_weights(
    wrapper: Classifier, classes: LabelArray, proba: FloatArray, posterior: FloatArray, seed: int
) -> FloatArray | None:
    """Return the class weights under which the likelier class is the one that `wrapper` wants.

    A threshold is tuned on held-out `proba`, against true classes drawn from the `posterior`.
    """
    if len(classes) != 2:
        raise ValueError(f"{type(wrapper).__name__} takes two classes, not {len(classes)}.")
    if isinstance(wrapper, TunedThresholdClassifierCV):
        truth = (np.random.default_rng(seed).random(len(proba)) < posterior[:, 1]).astype(int)
        if truth.min() == truth.max():
            return None
        y = classes[truth] if reads_labels(wrapper) else truth
        on_scores = {"cv": "prefit", "refit": False, "response_method": "predict_proba"}
        wrapper = clone(wrapper).set_params(estimator=_Scores().fit(proba, y), **on_scores)
        threshold = wrapper.fit(proba, y).best_threshold_
        # The threshold is on the probability of whichever class the scorer takes as positive.
        is_first = wrapper.predict(np.ones((1, 2)))[0] == wrapper.classes_[0]
    elif wrapper.threshold == "auto":
        return None
    elif wrapper.response_method == "decision_function" or not hasattr(wrapper, "predict_proba"):
        raise ValueError(
            "A threshold on decision_function does not carry over to calibrated probabilities. "
            "Set it on a learner's predict_proba, or use TunedThresholdClassifierCV."
        )
    else:
        threshold, is_first = wrapper.threshold, wrapper.pos_label == classes[0]
    cut = float(np.clip(threshold, LEAST_THRESHOLD, 1 - LEAST_THRESHOLD))
    return np.array([1 - cut, cut] if is_first else [cut, 1 - cut])


class _Scores(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose features are its probabilities."""

    def fit(self, X: FloatArray, y: Any) -> Self:
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        return X
