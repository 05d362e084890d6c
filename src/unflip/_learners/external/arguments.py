"""What a learner's `fit` gets beside X and y: weights, groups and the user's own parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from unflip._core.blocks import count_rows
from unflip._core.types import Classifier, Features, IntArray, LabelArray
from unflip._learners.external.inputs import take_rows
from unflip._learners.external.pipelines import SharedSteps

# Early stopping's rows and their labels, as LightGBM and scikit-learn name them beside `eval_set`.
VALIDATION_PAIRS = {"eval_X": "eval_y", "X_val": "y_val"}


@dataclass(frozen=True)
class FitArguments:
    """The user's `groups` and fit parameters, and which of the user's rows are being fitted."""

    params: Mapping[str, Any] = field(default_factory=dict)
    groups: Any = None
    rows: IntArray | None = None  # None for all

    def take(self, rows: IntArray | None, n_rows: int) -> Self:
        """Keep what belongs to some of the present `n_rows` rows."""
        if rows is None:
            return self
        params = {
            name: take_rows(value, rows) if _has_one_a_row(name, value, n_rows) else value
            for name, value in self.params.items()
        }
        groups = None if self.groups is None else np.asarray(self.groups)[rows]
        return replace(
            self, params=params, groups=groups, rows=rows if self.rows is None else self.rows[rows]
        )

    @property
    def are_routed(self) -> bool:
        """Whether scikit-learn's metadata routing decides where the parameters go.

        It is switched off for a fit that has none, since nobody has requested unflip's weights.
        """
        return bool(self.params) and get_config()["enable_metadata_routing"]

    def weight_parameter(self, learner: Classifier) -> str | None:
        """Name the argument of `learner.fit` that takes row weights, if any."""
        if self.are_routed and isinstance(get_routing_for_object(learner), MetadataRouter):
            return "sample_weight" if _requests(learner, "sample_weight") else None
        return weight_parameter(learner)

    def of_transformers(self, model: Classifier) -> dict[str, Any]:
        """Return the parameters for a Pipeline's steps before the last."""
        if type(model) is not Pipeline or len(model) == 1:
            return {}
        steps = tuple(f"{name}__" for name, _ in model.steps[:-1])
        return {
            name: value
            for name, value in self.params.items()
            if name.startswith(steps) or (self.are_routed and _requests(model[:-1], name))
        }

    def of_last_step(self, model: Classifier) -> Self:
        """Pass on the others, once the transformers are fitted: they prepare validation rows too.

        A parameter that is addressed to the step, as in `step__eval_set`, is left as it is.
        """
        head, prefix = self.of_transformers(model), f"{model.steps[-1][0]}__"
        params = {
            name: value
            for name, value in self.params.items()
            if name not in head or (self.are_routed and _requests(model[-1], name))
        }
        transformers = Pipeline([*model.steps[:-1], ("last", None)])

        def transform(X: Features, y: Any) -> tuple[Features, Any]:
            return SharedSteps(X).run(transformers)[1], y

        params = _map_validation(params, transform, addressed=False)
        return replace(self, params={k.removeprefix(prefix): v for k, v in params.items()})

    def with_codes(self, labels: LabelArray) -> Self:
        """Write the validation labels as positions in `labels`, leaving out rows of any other."""
        positions = {label: code for code, label in enumerate(labels.tolist())}
        rest = positions.get(None, -1)  # one class against the rest

        def encode(X: Features, y: Any) -> tuple[Features, Any]:
            codes = np.array([positions.get(label, rest) for label in np.ravel(y).tolist()])
            known = np.flatnonzero(codes >= 0)
            if not len(known):
                raise ValueError("The validation labels are none of y's classes. Write them alike.")
            return (X, codes) if len(known) == len(codes) else (take_rows(X, known), codes[known])

        return replace(self, params=_map_validation(self.params, encode))

    @contextmanager
    def splitting(self, learner: Classifier, X: Features, y: Any) -> Iterator[None]:
        """While `learner` is fitted, replace a splitter of its own by its splits of the groups."""
        splitter = getattr(learner, "cv", None)
        if self.groups is None or not hasattr(splitter, "split") or not _takes_groups(splitter):
            yield
            return
        learner.cv = list(learner.cv.split(X, y, np.ravel(self.groups)))
        yield
        learner.cv = splitter


def weight_parameter(estimator: Classifier) -> str | None:
    """Name the argument of `estimator.fit` that carries row weights to the learner, if any."""
    if type(estimator) is Pipeline:
        name, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{name}__{inner}"
    if "sample_weight" in signature(estimator.fit).parameters:
        return "sample_weight"
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    if isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return None  # they pass nothing on without metadata routing
    return weight_parameter(estimator.estimator) if is_search else None


def _requests(estimator: Classifier, name: str) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", [name]))


def _takes_groups(splitter: Any) -> bool:
    is_known = type(splitter).__module__.startswith("sklearn.")
    return not is_known or bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _has_one_a_row(name: str, value: Any, n_rows: int) -> bool:
    name = name.rpartition("__")[2]
    is_validation = "eval" in name or name.endswith("_val")
    is_column = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
    return is_column and not is_validation and count_rows(value) == n_rows


def _map_validation(
    params: Mapping[str, Any], change: Any, addressed: bool = True
) -> dict[str, Any]:
    """Apply `change(X, y)` to each validation set among `params`."""
    changed = dict(params)
    for name, value in params.items():
        step, joint, own = name.rpartition("__")
        partner = step + joint + VALIDATION_PAIRS.get(own, "")
        if value is None or (step and not addressed):
            continue
        if own == "eval_set":
            is_one = isinstance(value, tuple) and not isinstance(value[0], tuple)
            changed[name] = change(*value) if is_one else [change(*pair) for pair in value]
        elif partner in params and isinstance(value, tuple):
            changed[name], changed[partner] = zip(*map(change, value, params[partner]), strict=True)
        elif partner in params:
            changed[name], changed[partner] = change(value, params[partner])
    return changed
