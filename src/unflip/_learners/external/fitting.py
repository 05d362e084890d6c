"""Fit any scikit-learn-style learner to class codes, and read its scores for every class."""

from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from unflip._core.sampling import draw_by_weight
from unflip._core.types import Classifier, Features, FloatArray, IntArray, LabelArray, Seed
from unflip._learners.external.class_weights import check_class_weights
from unflip._learners.external.inputs import count_rows
from unflip._learners.external.logistic import fit_logistic, shares_objective, solver_stands_in
from unflip._learners.external.pipelines import final_step, fit_transformers, with_final_step
from unflip._linear.losses import cross_entropy, label_loss
from unflip._linear.solver import SoftmaxSolver

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class PartialModel:
    """A model that saw only the class codes `classes_`, renumbered from 0 as XGBoost requires."""

    model: Classifier | None  # None where it saw a single class
    classes_: IntArray

    def predict(self, X: Features) -> IntArray:
        """Predict class codes."""
        if self.model is None:
            return np.repeat(self.classes_, count_rows(X))
        return self.classes_[predict_codes(self.model, X)]


def fit_learner(
    estimator: Classifier,
    X: Features,
    codes: IntArray,
    weights: FloatArray | None = None,
    rng: Seed = None,
    *,
    classes: LabelArray | None = None,
    solver: SoftmaxSolver | None = None,
) -> Classifier:
    """Fit a clone of `estimator`, with its unset seeds drawn from `rng`.

    Weights go to a Pipeline's last step; a learner that takes none gets rows drawn by weight.
    `classes` are the user's labels, which a `class_weight` dictionary is written in. `solver` is
    one already prepared for X, for where it stands in for a LogisticRegression.
    """
    return _fit(estimator, X, codes, _Entries(None, codes, weights), rng, classes, solver)


def fit_soft_learner(
    estimator: Classifier,
    X: Features,
    targets: FloatArray,
    rng: Seed = None,
    *,
    classes: LabelArray | None = None,
    solver: SoftmaxSolver | None = None,
) -> Classifier:
    """Like `fit_learner`, with row r entered under each class k with the weight `targets[r, k]`.

    Zeros are left out. A Pipeline's transformers see each row once, under its heaviest class.
    """
    rows, codes = np.nonzero(targets)
    once_each = np.array_equal(rows, np.arange(len(targets)))
    entries = _Entries(None if once_each else rows, codes, targets[rows, codes])
    return _fit(estimator, X, targets.argmax(axis=1), entries, rng, classes, solver)


def class_probabilities(model: Classifier, X: Features, n_classes: int) -> FloatArray:
    """Return (n_rows, n_classes) probabilities: the model's own, or else the nearest thing."""
    if isinstance(model, PartialModel) and model.model is not None:
        seen = class_probabilities(model.model, X, len(model.classes_))
        return _spread(seen, model.classes_, n_classes, 0)
    if hasattr(model, "predict_proba"):
        seen = np.asarray(model.predict_proba(X), dtype=float)
    elif hasattr(model, "decision_function"):
        # Margins aim at ±1, where the log-odds of a squared or hinge loss rise about twice as fast.
        seen = softmax(2 * _margins(model, X), axis=1)
    else:
        return np.equal.outer(predict_codes(model, X), np.arange(n_classes)).astype(float)
    return _spread(seen, np.arange(seen.shape[1]), n_classes, 0)


def decision_scores(model: Classifier, X: Features, n_classes: int) -> FloatArray:
    """Return `decision_function` in its usual shape. A class never seen scores below all others."""
    if not isinstance(model, PartialModel):
        return np.asarray(model.decision_function(X))
    seen = np.zeros((count_rows(X), 1)) if model.model is None else _margins(model.model, X)
    scores = _spread(seen, model.classes_, n_classes, seen.min(axis=1, keepdims=True) - 100)
    return scores[:, 1] - scores[:, 0] if n_classes == 2 else scores


def _margins(model: Classifier, X: Features) -> FloatArray:
    scores = np.asarray(model.decision_function(X), dtype=float)
    return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores


def _spread(
    seen: FloatArray, columns: IntArray, n_classes: int, fill: float | FloatArray
) -> FloatArray:
    if len(columns) == n_classes:
        return seen
    table = np.full((len(seen), n_classes), fill, dtype=float)
    table[:, columns] = seen
    return table


def predict_codes(model: Classifier, X: Features) -> IntArray:
    """Return the predictions of a model that was fitted to class codes."""
    return np.asarray(model.predict(X), dtype=np.intp).ravel()


def take_rows(X: Features, rows: IntArray) -> Features:
    """Select rows of an array, a sparse matrix, a table or a list, keeping its kind."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sparse.issparse(X):
        return (X if X.format in ("csr", "csc") else X.tocsr())[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.take(rows) if hasattr(X, "num_rows") else X[rows]  # Arrow tables have no indexing


def weight_parameter(estimator: Classifier) -> str | None:
    """Name the argument of `estimator.fit` that carries row weights to the learner, if any."""
    if type(estimator) is Pipeline:
        name, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{name}__{inner}"
    if "sample_weight" in signature(estimator.fit).parameters:
        return "sample_weight"
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return weight_parameter(estimator.estimator) if is_search else None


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
) -> Classifier:
    rng = check_random_state(seed)
    model = prepared_clone(estimator, rng)
    entries = _usable(entries, final_step(model), rng)
    present = np.flatnonzero(np.bincount(entries.codes))
    if len(present) == 1:
        return PartialModel(None, present)
    if classes is not None:
        check_class_weights(model, classes)
    _recode_class_weights(model, present if classes is None else classes[present])
    entries = replace(entries, codes=np.searchsorted(present, entries.codes))
    solver = None if type(model) is Pipeline else solver  # it knows X, not what becomes of X
    features = fit_transformers(model, X, row_codes)
    model = with_final_step(model, _fit_last(final_step(model), features, entries, solver))
    n_classes = present[-1] + 1 if classes is None else len(classes)
    return model if len(present) == n_classes else PartialModel(model, present)


def _usable(entries: _Entries, learner: Classifier, rng: np.random.RandomState) -> _Entries:
    """Put the weights in a form that `learner` takes, and drop the classes that have none."""
    weights = entries.weights
    if weights is None or (weights == 1).all():
        return replace(entries, weights=None)
    if weight_parameter(learner) is None:
        by_class = np.argsort(entries.codes, kind="stable")  # so that each gets its share
        n_rows = int(np.count_nonzero(np.bincount(entries.positions, weights)))
        drawn = np.sort(by_class[draw_by_weight(weights[by_class], n_rows, rng.uniform())])
        return _Entries(entries.positions[drawn], entries.codes[drawn], None)
    kept = np.bincount(entries.codes, np.abs(weights))[entries.codes] > 0
    if kept.all():
        return entries
    return _Entries(entries.positions[kept], entries.codes[kept], weights[kept])


def _fit_last(
    learner: Classifier, X: Features, entries: _Entries, solver: SoftmaxSolver | None
) -> Classifier:
    rows, codes, weights = entries.rows, entries.codes, entries.weights
    signed = weights is not None and weights.min() < 0
    n_classes = int(codes.max()) + 1
    if solver_stands_in(learner, X, n_classes) or (signed and shares_objective(learner)):
        if rows is None:
            return fit_logistic(learner, X, label_loss(codes, n_classes, weights), solver)
        targets = np.zeros((count_rows(X), n_classes))
        targets[rows, codes] = 1 if weights is None else weights
        return fit_logistic(learner, X, cross_entropy(targets), solver)
    arguments = {} if weights is None else {str(weight_parameter(learner)): weights}
    learner.fit(X if rows is None else take_rows(X, rows), codes, **arguments)
    return learner


def prepared_clone(estimator: Classifier, rng: np.random.RandomState) -> Classifier:
    """Return an unfitted copy of `estimator`, with its unset seeds drawn from `rng`."""
    model = clone(estimator)
    # Scores are read one a class, not one a pair of classes.
    model.set_params(**dict.fromkeys(_nested(model, "decision_function_shape"), "ovr"))
    unset = [name for name, value in _nested(model, "random_state").items() if value is None]
    return model.set_params(**{name: rng.randint(MAX_SEED) for name in sorted(unset)})


def _recode_class_weights(model: Classifier, labels: LabelArray) -> None:
    """Rewrite `class_weight` dictionaries for a model that sees `labels[k]` as k."""
    for name, weights in _nested(model, "class_weight").items():
        if isinstance(weights, dict):
            recoded = {code: weights.get(label, 1.0) for code, label in enumerate(labels.tolist())}
            model.set_params(**{name: recoded})


def _nested(model: Classifier, parameter: str) -> dict[str, Any]:
    params = model.get_params(deep=True)
    return {name: params[name] for name in params if name.rpartition("__")[2] == parameter}
