"""One classifier for noisy labels, with nothing to tune."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from unflip._core.encoding import pandas_index
from unflip._core.labels import Labels, read_labels
from unflip._core.matrix import read_transition_matrix
from unflip._core.progress import progress_bar, report_progress
from unflip._core.seeds import MAX_SEED
from unflip._core.types import Classifier, Features, FloatArray, LabelArray, Seed
from unflip._core.votes import refuse_other_order
from unflip._features.building import Encoded
from unflip._features.pretrained import read_embed
from unflip._learners.builtin.similarity import similarity_of
from unflip._learners.external.inputs import (
    fit_features,
    inherit_input_tags,
    predict_features,
    read_sample_weight,
)
from unflip._learners.task import Task
from unflip._model_file.model import Model
from unflip._model_file.schema import read_model, write_model
from unflip._noise.user_scores import fit_new_labels
from unflip._training.estimators import corrected_estimator, fit_ensemble
from unflip.audit import LabelAudit

__all__ = ["NoisyLabelClassifier", "load_model"]


class NoisyLabelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learn from noisy labels as if they were right, and find out which are wrong.

    It scores every row with models that did not see it, fits the transition matrix T to those
    scores, and trains again against T. Predictions and probabilities are of the true class.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        Does the learning, and gets X untouched. By default a built-in ensemble does, which takes
        arrays, sparse matrices, lists of texts, and DataFrames with numbers, gaps, dates,
        categories, free text and embeddings, with no scaling or encoding.
        Its `class_weight` tilts the predictions, and leaves the audit as it is.
    embed : bool or str, optional
        Also read free text with a pretrained model, which is downloaded the first time: True for
        a small English one, or a name on the Hugging Face hub, or a folder. It needs the `text`
        extra and the built-in learner.
    transition_matrix : "auto", array-like or DataFrame, default="auto"
        T, if it is known: rows are true classes. A DataFrame is matched by its labels.
    cv : int or splitter, default=5
        The folds for held-out scores. Exact copies of a row are always held out with it.
        Random forests and the built-in learner need no number of folds, but follow a splitter.
    random_state : int or RandomState, optional
        Seeds the folds, and any learner whose own seed is unset.
    n_jobs : int, optional
        How many folds of `estimator` to fit at once. The result does not depend on it. unflip's
        own numerical work uses as many threads as BLAS may.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted union of the given and the verified labels.
    transition_matrix_ : ndarray of shape (n_classes, n_classes)
        ``T[i, j]``, the chance that a row of true class i carries the label j.
    audit_ : LabelAudit
        The audit of the training labels.
    column_kinds_ : dict of str to str
        What the built-in learner read each column of a table as, or why it left it out.
    estimator_ : object
        The corrected fit of `estimator`, to positions in `classes_`, or the built-in model.
        `predict` blends it with the learner's other fits and calibrates them, which is better.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from unflip.corruptions import make_label_noise
    >>> X, truth = make_blobs(600, centers=[[0, 0], [6, 6]], random_state=0)
    >>> y = make_label_noise(truth, [[0.9, 0.1], [0.4, 0.6]], random_state=0)
    >>> model = NoisyLabelClassifier(random_state=0).fit(X, y)
    >>> model.transition_matrix_.round(1)
    array([[0.9, 0.1],
           [0.4, 0.6]])
    >>> model.score(X, truth) > 0.98
    True
    """

    def __init__(
        self,
        estimator: Classifier = None,
        *,
        embed: bool | str | None = None,
        transition_matrix: Any = "auto",
        cv: Any = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.embed = embed
        self.transition_matrix = transition_matrix
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        y_verified: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        inclusion_probability: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Estimate the noise and train against it.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, list of texts, or whatever `estimator` takes
            The features, one item a row.
        y : array-like of shape (n_rows,)
            The noisy labels. One may be missing only where the row is verified.
        y_verified : array-like of shape (n_rows,), optional
            The true label where a row was checked, and None or NaN elsewhere.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts in training.
        groups : array-like of shape (n_rows,), optional
            Rows of one group are never used to score each other. A splitter inside `estimator`
            gets them too.
        inclusion_probability : float or array-like of shape (n_rows,), optional
            Each row's chance of having been picked for checking, as
            `LabelAudit.plan_verification` gives it.
        **fit_params
            For `estimator`'s own `fit`, such as `eval_set` to stop a booster early.

        Returns
        -------
        self
        """
        labels = read_labels(y, y_verified=y_verified, inclusion_probability=inclusion_probability)
        X = fit_features(self, X, y)
        matrix = self._known_matrix(labels.classes)
        weights = read_sample_weight(sample_weight, len(labels))
        labels = _with_index(labels, X)
        seed = check_random_state(self.random_state).randint(MAX_SEED)
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv  # it is used repeatedly
        if (embed := read_embed(self.embed)) and self.estimator is not None:
            raise ValueError("embed= is for the built-in learner; `estimator` gets X untouched.")
        with progress_bar("Preparing features") if self.verbose else nullcontext():
            encoded = Encoded.of(X, embed) if self.estimator is None else None
            task = Task(X, labels, weights, groups, cv, seed, self.n_jobs, report_progress)
            task = replace(task.reading(encoded) if encoded else task, fit_params=fit_params)
            self._ensemble, noise = fit_ensemble(self.estimator, task, matrix)
            self.audit_ = LabelAudit(noise, matrix=matrix, X=X)
        self.classes_, self.transition_matrix_ = labels.classes, self.audit_.transition_matrix
        self._has_signal = noise.has_signal
        if encoded is None:
            self.estimator_, self.column_kinds_ = corrected_estimator(self._ensemble), {}
        else:
            fitted = self._ensemble, self.transition_matrix_, noise.has_signal
            self.estimator_ = Model(self.classes_, encoded.columns, *fitted)
            self.column_kinds_ = encoded.used | encoded.left_out
        return self

    @property
    def label_posterior_(self) -> FloatArray:
        """Each training row's chance of each true class, from scores that did not see its label."""
        check_is_fitted(self)
        return self.audit_.label_posterior

    def predict_proba(self, X: Features) -> FloatArray:
        """Return calibrated probabilities of the true class, in the order of `classes_`."""
        features = self._encode(X)
        return self._ensemble.predict_proba(features)

    def predict(self, X: Features) -> LabelArray:
        """Return each row's likeliest true class."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: LabelArray = self.classes_[best]
        return labels

    def audit(
        self,
        X: Features,
        y: ArrayLike,
        y_verified: ArrayLike | None = None,
        inclusion_probability: ArrayLike | None = None,
    ) -> LabelAudit:
        """Check a new batch of labels, on rows that the model was not trained on.

        The batch gets a T of its own, starting from the training labels': a few rows are judged
        by the old noise, and many may show that it has changed. The arguments are as in `fit`.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> X, y = make_blobs(400, centers=[[0, 0], [6, 6]], random_state=0)
        >>> y[:20] = 1 - y[:20]
        >>> model = NoisyLabelClassifier(random_state=0).fit(X, y)
        >>> model.audit([[0, 0], [6, 6], [6, 5]], [0, 1, 0]).suggested_label
        array([0, 1, 1])
        """
        features = self._encode(X)
        proba = self._ensemble.true_class_proba(features)
        labels = read_labels(
            y,
            y_verified=y_verified,
            inclusion_probability=inclusion_probability,
            labels=self.classes_,
        )
        labels = _with_index(labels, X)
        if len(labels) != len(proba):
            raise ValueError(f"X has {len(proba)} rows, but y has {len(labels)}.")
        noise = fit_new_labels(
            proba, labels, self.transition_matrix_, self._has_signal, similarity_of(features)
        )
        return LabelAudit(noise, X=X)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file that `load_model` and `unflip predict` read.

        The file holds what prediction needs, which includes words, categories and features of
        training rows, but not `audit_`. Only the built-in learner can be saved in this way.

        Examples
        --------
        See `load_model`.
        """
        check_is_fitted(self)
        if not isinstance(self.estimator_, Model):
            raise TypeError(
                f"Only the built-in learner can be saved, not {type(self.estimator_).__name__}: "
                "a model file holds no code. Use pickle or joblib for a learner of your own."
            )
        write_model(self.estimator_, Path(path))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            return inherit_input_tags(tags, self.estimator)
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _encode(self, X: Features) -> Features:
        check_is_fitted(self)
        if hasattr(self, "audit_"):  # a model from a file finds its columns among others
            X = predict_features(self, X)
        return self.estimator_.columns.transform(X) if isinstance(self.estimator_, Model) else X

    def _known_matrix(self, classes: LabelArray) -> FloatArray | None:
        if not isinstance(self.transition_matrix, str):
            return read_transition_matrix(self.transition_matrix, classes)
        if self.transition_matrix != "auto":
            raise ValueError(
                f"transition_matrix must be 'auto' or a matrix, not {self.transition_matrix!r}."
            )
        return None


def load_model(
    path: str | PathLike[str], *, embed: bool | str | None = None
) -> NoisyLabelClassifier:
    """Read a model from `NoisyLabelClassifier.save` or `unflip audit`. Nothing in the file is run.

    Parameters
    ----------
    path : str or Path
        The model file.
    embed : bool or str, optional
        For a model that reads text with a pretrained one: True to download that if it is not on
        this machine, or else its folder. Nothing is downloaded otherwise.

    Returns
    -------
    NoisyLabelClassifier
        It predicts and audits new rows, and finds its columns by name, among any others. It has
        no `audit_` of the training rows.

    Examples
    --------
    >>> import tempfile
    >>> texts = [f"{word} {n}" for word in ("my refund", "no login") for n in range(20)]
    >>> model = NoisyLabelClassifier(random_state=0).fit(texts, ["money"] * 20 + ["access"] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.unflip")
    ...     loaded = load_model(f"{folder}/model.unflip")
    >>> loaded.predict(["refunds, please"]).tolist()
    ['money']
    """
    model = read_model(Path(path)).with_embedding_from(read_embed(embed))
    loaded = NoisyLabelClassifier(embed=embed)
    loaded.estimator_, loaded._ensemble, loaded._has_signal = (
        model,
        model.ensemble,
        model.has_signal,
    )
    loaded.classes_, loaded.transition_matrix_ = model.classes, model.transition_matrix
    return loaded


def _with_index(labels: Labels, X: Features) -> Labels:
    refuse_other_order(labels.votes, X=X)
    index = pandas_index(X)
    return labels if index is None else replace(labels, index=index)
