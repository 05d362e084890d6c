"""The noise in a set of labels, from one model's probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.encoding import pandas_index
from unflip._core.labels import Labels, read_labels
from unflip._core.matrix import read_transition_matrix
from unflip._core.probabilities import column_names, is_dask, read_probabilities
from unflip._core.similarity import Similarity
from unflip._core.source import Source
from unflip._core.types import FloatArray
from unflip._core.votes import refuse_other_order
from unflip._noise.choice import choose_noise_model
from unflip._noise.class_conditional.known import EarlierMatrix
from unflip._noise.fit import NoiseFit, fit_noise
from unflip._noise.per_labeller.model import PerLabeller
from unflip._noise.scores import Scores


def fit_user_scores(
    y: ArrayLike,
    y_prob: Any,
    classes: ArrayLike | None,
    y_verified: ArrayLike | None,
    inclusion_probability: ArrayLike | None,
    transition_matrix: Any = None,
    similarity: Similarity | None = None,
) -> NoiseFit:
    """Check a user's labels and held-out probabilities, and fit the noise model to them."""
    labels = read_labels(
        y, y_verified=y_verified, inclusion_probability=inclusion_probability, labels=classes
    )
    refuse_other_order(labels.votes, y_prob=y_prob)
    if labels.index is None:
        labels = replace(labels, index=pandas_index(y_prob))
    matrix = (
        None
        if transition_matrix is None
        else read_transition_matrix(transition_matrix, labels.classes)
    )
    scores = Scores((_read_source(y_prob, labels),), labels)
    if is_dask(y_prob):
        from unflip._noise.dask_scores import DaskScores

        scores = DaskScores(scores.sources, labels)
    model = choose_noise_model(labels, matrix, classes is None and column_names(y_prob) is None)
    return fit_noise(scores, model).with_verified(similarity)


def _read_source(y_prob: Any, labels: Labels) -> Source:
    if y_prob is not None:
        return Source("y_prob", "noisy", read_probabilities(y_prob, labels.classes, len(labels)))
    if labels.votes is None:
        raise ValueError(
            "With one label a row, pass y_prob: held-out probabilities to judge the labels by. "
            "NoisyLabelClassifier makes them from features. Only Votes can do without."
        )
    even = np.float32(1 / labels.n_classes)
    return Source.of("even", "nothing", np.broadcast_to(even, (len(labels), labels.n_classes)))


def fit_new_labels(
    proba: FloatArray,
    labels: Labels,
    matrix: FloatArray,
    has_signal: bool,
    similarity: Similarity | None = None,
) -> NoiseFit:
    """Judge a new batch by calibrated probabilities of the true class and an earlier T.

    Votes may be by other labellers than before, so their matrices are fitted afresh.
    """
    scores = Scores((Source.of("model", "corrected", proba),), labels)
    if labels.votes is not None:
        return fit_noise(scores, PerLabeller(labels, is_calibrated=True)).with_verified(similarity)
    return fit_noise(scores, EarlierMatrix(matrix, has_signal)).with_verified(similarity)


def estimate_transition_matrix(labels: Labels, proba: FloatArray) -> FloatArray:
    """Estimate T from one learner's out-of-fold probabilities."""
    scores = Scores((Source.of("learner", "noisy", proba),), labels)
    return fit_noise(scores, choose_noise_model(labels)).with_verified().transition_matrix()
