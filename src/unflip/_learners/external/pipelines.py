"""A Pipeline's transformers apart from its learner, so that several fits can share them.

Any other estimator counts as a Pipeline with no transformers.
"""

from copy import copy
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from unflip._core.types import Classifier, Features, IntArray

BLIND_MODULES = tuple(
    f"sklearn.{name}"
    for name in (
        "compose",
        "decomposition",
        "feature_extraction",
        "impute",
        "pipeline",
        "preprocessing",
    )
)


def final_step(estimator: Classifier) -> Classifier:
    """Return the learner at the end of any Pipelines."""
    return final_step(estimator[-1]) if type(estimator) is Pipeline else estimator


def fit_transformers(model: Classifier, X: Features, codes: IntArray) -> Features:
    """Fit the transformers in place, and return what reaches the learner."""
    if type(model) is not Pipeline:
        return X
    transformed = fit_head(model, X, codes)
    return fit_transformers(model[-1], transformed, codes)


def fit_head(pipeline: Pipeline, X: Features, codes: IntArray, /, **params: Any) -> Features:
    """Fit a Pipeline's steps before the last in place, and return what reaches that."""
    head = pipeline[:-1]
    transformed = head.fit_transform(X, codes, **params) if len(head) else X
    pipeline.steps = [*head.steps, pipeline.steps[-1]]
    return transformed


def with_final_step(model: Classifier, learner: Classifier) -> Classifier:
    """Return a model with the same transformers, not copies of them, that ends in `learner`."""
    if type(model) is not Pipeline:
        return learner
    *head, (name, last) = model.steps
    joined = copy(model)
    joined.steps = [*head, (name, with_final_step(last, learner))]
    return joined


def is_blind_to_labels(model: Classifier) -> bool:
    """Tell whether all the transformers, at any depth, are known to ignore the labels."""
    if type(model) is not Pipeline:
        return True
    parts = [part for part in model[:-1].get_params().values() if hasattr(part, "fit")]
    return all(map(_is_blind, parts)) and is_blind_to_labels(model[-1])


def _is_blind(transformer: Any) -> bool:
    is_known = type(transformer).__module__.startswith(BLIND_MODULES)
    return is_known and not get_tags(transformer).target_tags.required


class SharedSteps:
    """Takes one X through fitted models' transformers. Consecutive models may share the work."""

    def __init__(self, X: Features) -> None:
        self._X = self._transformed = X
        self._last: list[int] = []

    def run(self, model: Classifier) -> tuple[Classifier, Features]:
        """Return the model's learner, and what reaches it."""
        steps = []
        while type(model) is Pipeline:
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model[-1]
        if [*map(id, steps)] != self._last:
            self._last, self._transformed = [*map(id, steps)], self._X
            for step in steps:
                self._transformed = step.transform(self._transformed)
        return model, self._transformed
