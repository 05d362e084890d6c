"""Fit any scikit-learn-style learner to class codes."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from unflip._core.blocks import count_rows
from unflip._core.encoding import describe
from unflip._core.sampling import draw_by_weight
from unflip._core.seeds import MAX_SEED
from unflip._core.types import Classifier, Features, FloatArray, IntArray, LabelArray, Seed
from unflip._learners.external.arguments import FitArguments
from unflip._learners.external.inputs import is_pairwise, take_columns, take_rows
from unflip._learners.external.logistic import fit_logistic, shares_objective, solver_stands_in
from unflip._learners.external.models import AdaptedModel
from unflip._learners.external.parameters import reads_labels
from unflip._learners.external.pipelines import final_step, fit_head, fit_transformers
from unflip._linear.losses import Loss, cross_entropy, label_loss
from unflip._linear.solver import SoftmaxSolver

NO_ARGUMENTS = FitArguments()


def fit_learner(
    estimator: Classifier,
    X: Features,
    codes: IntArray,
    weights: FloatArray | None = None,
    rng: Seed = None,
    *,
    classes: LabelArray | None = None,
    solver: SoftmaxSolver | None = None,
    arguments: FitArguments = NO_ARGUMENTS,
) -> Classifier:
    """Fit a clone of `estimator`, with its unset seeds drawn from `rng`.

    Weights go to a Pipeline's last step; a learner that takes none gets rows drawn by weight.
    `classes` are the user's labels, which its parameters may be written in. `solver` is
    one already prepared for X, for where it stands in for a LogisticRegression.
    """
    return _fit(
        estimator, X, codes, _Entries(None, codes, weights), rng, classes, solver, arguments
    )


def fit_soft_learner(
    estimator: Classifier,
    X: Features,
    targets: FloatArray,
    rng: Seed = None,
    *,
    classes: LabelArray | None = None,
    solver: SoftmaxSolver | None = None,
    arguments: FitArguments = NO_ARGUMENTS,
) -> Classifier:
    """Like `fit_learner`, with row r entered under each class k with the weight `targets[r, k]`.

    Zeros are left out. A Pipeline's transformers see each row once, under its heaviest class.
    """
    rows, codes = np.nonzero(targets)
    once_each = np.array_equal(rows, np.arange(len(targets)))
    entries = _Entries(None if once_each else rows, codes, targets[rows, codes])
    return _fit(estimator, X, targets.argmax(axis=1), entries, rng, classes, solver, arguments)


@dataclass(frozen=True)
class _Entries:
    """Training examples. `rows` points into X; None means each row once."""

    rows: IntArray | None
    codes: IntArray
    weights: FloatArray | None

    @property
    def positions(self) -> IntArray:
        return np.arange(len(self.codes)) if self.rows is None else self.rows


def _fit(
    estimator: Classifier,
    X: Features,
    row_codes: IntArray,
    entries: _Entries,
    seed: Seed,
    classes: LabelArray | None,
    solver: SoftmaxSolver | None,
    arguments: FitArguments,
) -> Classifier:
    classes = np.arange(entries.codes.max() + 1) if classes is None else classes
    if isinstance(final_step(estimator), FrozenEstimator):
        return _frozen(estimator, X, row_codes, classes)
    rng = check_random_state(seed)
    model = prepared_clone(estimator, rng)
    entries = _usable(entries, arguments.weight_parameter(final_step(model)) is not None, rng)
    present = np.flatnonzero(np.bincount(entries.codes))
    if len(present) == 1:
        return AdaptedModel(None, present)
    columns = None
    if is_pairwise(model) and (entries.rows is not None or arguments.rows is not None):
        arguments = arguments.take(entries.positions, count_rows(X))
        X, columns = take_rows(X, entries.positions), arguments.rows
        X, row_codes = take_columns(X, cast(IntArray, columns)), entries.codes
        entries = replace(entries, rows=None)
    labels = classes[present]
    if reads_labels(model) and None not in labels:  # which stands for "the rest"
        seen, present = labels, present[np.argsort(labels)]
        y, row_codes = classes[entries.codes], classes[row_codes]
    else:
        seen, arguments = np.arange(len(present)), arguments.with_codes(labels)
        y = np.searchsorted(present, entries.codes)
    _restate_class_weights(model, labels, seen)
    solver = None if type(model) is Pipeline else solver  # it knows X, not what becomes of X
    with config_context(enable_metadata_routing=arguments.are_routed):
        model = _fit_steps(model, X, row_codes, replace(entries, codes=y), solver, arguments)
    is_plain = columns is None and np.array_equal(seen, np.arange(len(classes)))
    return model if is_plain else AdaptedModel(model, present, columns)


def _frozen(model: Classifier, X: Features, codes: IntArray, classes: LabelArray) -> Classifier:
    """Return a model that is fitted already, with its own classes matched to the user's."""
    own, known = final_step(model).classes_.tolist(), classes.tolist()
    if set(own) != set(known):
        raise ValueError(
            f"The FrozenEstimator knows the classes {describe(own)}, but y has {describe(known)}."
        )
    model = clone(model)
    fit_transformers(model, X, codes)
    return AdaptedModel(model, np.array([known.index(label) for label in own]))


def _usable(entries: _Entries, takes_weights: bool, rng: np.random.RandomState) -> _Entries:
    """Put the weights in a form that the learner takes, and drop the classes that have none."""
    weights = entries.weights
    if weights is None or (weights == 1).all():
        return replace(entries, weights=None)
    if not takes_weights:
        by_class = np.argsort(entries.codes, kind="stable")  # so that each gets its share
        n_rows = int(np.count_nonzero(np.bincount(entries.positions, weights)))
        drawn = np.sort(by_class[draw_by_weight(weights[by_class], n_rows, rng.uniform())])
        return _Entries(entries.positions[drawn], entries.codes[drawn], None)
    kept = np.bincount(entries.codes, np.abs(weights))[entries.codes] > 0
    if kept.all():
        return entries
    return _Entries(entries.positions[kept], entries.codes[kept], weights[kept])


def _fit_steps(
    model: Classifier,
    X: Features,
    row_codes: IntArray,
    entries: _Entries,
    solver: SoftmaxSolver | None,
    arguments: FitArguments,
) -> Classifier:
    """Fit any transformers to each row once, and the learner to the entries."""
    if type(model) is Pipeline:
        X = fit_head(model, X, row_codes, **arguments.of_transformers(model))
        last = _fit_steps(model[-1], X, row_codes, entries, solver, arguments.of_last_step(model))
        model.steps[-1] = model.steps[-1][0], last
        return model
    rows, y, weights = entries.rows, entries.codes, entries.weights
    if shares_objective(model) and not arguments.params:
        n_classes = int(y.max()) + 1
        if solver_stands_in(model, X, n_classes) or (weights is not None and weights.min() < 0):
            return fit_logistic(model, X, _loss(entries, count_rows(X), n_classes), solver)
    arguments = arguments.take(rows, count_rows(X))
    X = X if rows is None else take_rows(X, rows)
    weighted = {} if weights is None else {str(arguments.weight_parameter(model)): weights}
    with arguments.splitting(model, X, y):
        model.fit(X, y, **arguments.params, **weighted)
    return model


def _loss(entries: _Entries, n_rows: int, n_classes: int) -> Loss:
    if entries.rows is None:
        return label_loss(entries.codes, n_classes, entries.weights)
    targets = np.zeros((n_rows, n_classes))
    targets[entries.rows, entries.codes] = 1 if entries.weights is None else entries.weights
    return cross_entropy(targets)


def prepared_clone(estimator: Classifier, rng: np.random.RandomState) -> Classifier:
    """Return an unfitted copy of `estimator`, with its unset seeds drawn from `rng`."""
    model = clone(estimator)
    # Scores are read one a class, not one a pair of classes.
    model.set_params(**dict.fromkeys(_nested(model, "decision_function_shape"), "ovr"))
    unset = [name for name, value in _nested(model, "random_state").items() if value is None]
    return model.set_params(**{name: rng.randint(MAX_SEED) for name in sorted(unset)})


def _restate_class_weights(model: Classifier, labels: LabelArray, seen: LabelArray) -> None:
    """Rewrite `class_weight` dictionaries for a model that sees `labels[k]` as `seen[k]`."""
    pairs = list(zip(labels.tolist(), seen.tolist(), strict=True))
    for name, weights in _nested(model, "class_weight").items():
        if isinstance(weights, dict):
            model.set_params(**{name: {own: weights.get(label, 1.0) for label, own in pairs}})


def _nested(model: Classifier, parameter: str) -> dict[str, Any]:
    params = model.get_params(deep=True)
    return {name: params[name] for name in params if name.rpartition("__")[2] == parameter}
