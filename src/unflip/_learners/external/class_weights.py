"""A learner's `class_weight`, taken out of it so that it can be applied after calibration."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import TunedThresholdClassifierCV

from unflip._core.labels import describe
from unflip._core.types import Classifier, FloatArray, LabelArray
from unflip._learners.external.pipelines import final_step

BALANCED = ("balanced", "balanced_subsample")


@dataclass(frozen=True)
class ClassWeight:
    """How much a row of each class counts."""

    fixed: FloatArray  # (n_classes,)
    is_balanced: bool = False  # whether each class also counts as if all were equally common

    def given(self, shares: FloatArray) -> FloatArray:
        """Return each class's weight, where the classes have these shares of the rows."""
        if not self.is_balanced:
            return self.fixed
        return self.fixed / np.where(shares > 0, len(shares) * shares, 1)


def split_class_weight(
    estimator: Classifier, classes: LabelArray
) -> tuple[Classifier, ClassWeight | None]:
    """Return the learner without its class weights, and those weights; None if it has none.

    They stay where they do not decide the learner's own predictions: inside a calibrator or a
    tuned threshold, or in some members of an ensemble only.
    """
    check_class_weights(estimator, classes)
    path, learner = _innermost(estimator)
    params = learner.get_params(deep=False)
    stated, fixed, unset = params.get("class_weight"), np.ones(len(classes)), {}
    is_balanced = isinstance(stated, str) and stated in BALANCED
    if isinstance(stated, dict):
        fixed = np.array([stated.get(label, 1) for label in classes.tolist()], dtype=float)
    if is_balanced or isinstance(stated, dict):
        unset["class_weight"] = None
    # XGBoost's and LightGBM's words for the same thing.
    if len(classes) == 2 and params.get("scale_pos_weight") not in (None, 1):
        fixed[1] *= params["scale_pos_weight"]
        unset["scale_pos_weight"] = 1
    if len(classes) == 2 and params.get("is_unbalance"):
        is_balanced, unset["is_unbalance"] = True, False
    if not unset:
        return estimator, None
    plain = clone(estimator).set_params(**{path + name: value for name, value in unset.items()})
    return plain, ClassWeight(fixed, is_balanced)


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


def stated_values(value: Any, parameter: str) -> list[Any]:
    """Return each value that a learner gives `parameter`, at any depth and in any search grid."""
    if isinstance(value, list | tuple):
        return [found for item in value for found in stated_values(item, parameter)]
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    found = []
    for name, item in value.items() if isinstance(value, dict) else ():
        if str(name).rpartition("__")[2] == parameter:
            found += item if isinstance(item, list | tuple) else [item]
        else:
            found += stated_values(item, parameter)
    return found


def _innermost(estimator: Classifier) -> tuple[str, Classifier]:
    """Follow Pipelines and wrappers to the learner, and return it with its parameters' prefix."""
    if final_step(estimator) is not estimator:
        name, inner = estimator.steps[-1]
    elif isinstance(estimator, CalibratedClassifierCV | TunedThresholdClassifierCV):
        return "", estimator
    elif any(name.startswith("estimator__") for name in estimator.get_params()):
        name, inner = "estimator", estimator.estimator
    else:
        return "", estimator
    path, learner = _innermost(inner)
    return f"{name}__{path}", learner
