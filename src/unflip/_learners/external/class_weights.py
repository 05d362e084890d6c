"""A learner's `class_weight`, read so that it can be applied again after calibration."""

from numbers import Real

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import TunedThresholdClassifierCV

from unflip._core.encoding import describe
from unflip._core.types import Classifier, FloatArray, LabelArray
from unflip._learners.external.parameters import stated_values
from unflip._learners.external.pipelines import final_step

BALANCED = ("balanced", "balanced_subsample")


def class_weights(
    estimator: Classifier, classes: LabelArray, counts: FloatArray
) -> FloatArray | None:
    """Return how much the learner makes a row of each class count; None if all count alike.

    `counts` are the classes' rows. Weights inside a calibrator or a tuned threshold, or in some
    members of an ensemble only, do not decide the learner's own predictions, and are left out.
    """
    params = _innermost(estimator).get_params(deep=False)
    stated, is_binary = params.get("class_weight"), len(classes) == 2
    weights = np.ones(len(classes))
    if isinstance(stated, dict):
        weights *= [stated.get(label, 1) for label in classes.tolist()]
    # The other two are LightGBM's and XGBoost's words for the same thing.
    if stated in BALANCED or (is_binary and params.get("is_unbalance")):
        weights *= np.mean(counts) / np.where(counts > 0, counts, np.mean(counts))
    if is_binary and params.get("scale_pos_weight") is not None:
        weights[1] *= params["scale_pos_weight"]
    return None if (weights == 1).all() else weights


def check_class_weights(estimator: Classifier, classes: LabelArray) -> None:
    """Raise if a `class_weight` dictionary, in the learner or its search grid, is mistyped."""
    known = classes.tolist()
    for weights in stated_values(estimator, "class_weight"):
        if not isinstance(weights, dict):
            continue
        # As in scikit-learn, a dictionary that covers every class may hold others too.
        unknown = [label for label in weights if label not in known]
        if unknown and len(weights) - len(unknown) < len(known):
            raise ValueError(
                f"class_weight names {describe(unknown)}, but the classes are {describe(known)}. "
                "Write its keys as the labels are written."
            )
        if not all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in weights.values()):
            raise ValueError(f"class_weight must hold finite numbers of at least 0, not {weights}.")


def _innermost(estimator: Classifier) -> Classifier:
    """Follow Pipelines, searches and other wrappers to the learner."""
    learner = final_step(estimator)
    is_wrapper = any(name.startswith("estimator__") for name in learner.get_params())
    if is_wrapper and not isinstance(learner, CalibratedClassifierCV | TunedThresholdClassifierCV):
        return _innermost(learner.estimator)
    return learner
