"""What is said of labels where there is little to go by: little noise, few rows, tiny classes."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from unflip import NoisyLabelClassifier, audit_labels


def network(seed, n_rows=6000, n_classes=6, n_flips=20):
    """An over-confident model that is right on nine rows in ten, and labels that nearly all are."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n_rows) % n_classes
    logits = rng.normal(size=(n_rows, n_classes)) + 2.7 * np.eye(n_classes)[truth]
    y = truth.copy()
    y[:n_flips] = (y[:n_flips] + rng.integers(1, n_classes, n_flips)) % n_classes
    return y, softmax(4 * logits, axis=1), y != truth


def margin(y, proba):
    is_label = np.eye(proba.shape[1], dtype=bool)[y]
    return np.where(is_label, 0, proba).max(axis=1) - proba[is_label]


def test_with_little_noise_rows_are_ranked_as_well_as_by_their_margin():
    gains = []
    for y, proba, wrong in map(network, range(4)):
        error, plain = audit_labels(y, proba).error_probability, margin(y, proba)
        assert 0 < error.mean() < 0.02
        assert spearmanr(error[plain > 0], plain[plain > 0]).statistic > 0.9
        gains.append(average_precision_score(wrong, error) - average_precision_score(wrong, plain))
    assert np.mean(gains) > -0.03


def test_little_noise_that_a_sure_model_shows_keeps_its_pattern(gaussians):
    data = gaussians([[0.97, 0.03, 0], [0, 1, 0], [0, 0, 1]], gap=8)
    audit = audit_labels(data.y, data.y_prob)
    rate = data.wrong[data.truth == 0].mean()
    assert audit.transition_matrix[0, 1] == pytest.approx(rate, rel=0.25)
    assert np.array_equal(audit.error_probability > 0.5, data.wrong)


@pytest.mark.parametrize("learner", [None, LogisticRegression()], ids=["built-in", "logistic"])
def test_tiny_classes_are_not_taken_for_the_mistakes_of_large_ones(learner):
    rng = np.random.default_rng(0)
    truth = np.append(rng.integers(3, size=600), np.repeat(np.arange(3, 13), 3))
    X = rng.normal(size=(13, 10))[truth] + rng.normal(size=(630, 10))
    wrong = (rng.random(630) < 0.2) & (truth < 3)
    y = np.where(wrong, (truth + rng.integers(1, 3, 630)) % 3, truth)
    error = NoisyLabelClassifier(learner, random_state=0).fit(X, y).audit_.error_probability
    assert error[truth >= 3].max() < 0.7
    assert np.mean(error[wrong] > 0.5) > 0.75


@pytest.mark.parametrize("seed", range(2))
def test_flips_in_150_short_texts_are_found(seed):
    rng = np.random.default_rng(seed)
    topics = ["goal match coach league", "vote senate ballot law", "oven flour dough yeast"]
    truth, common = rng.integers(3, size=150), ["a", "the", "new", "one", "this", "big", "any"]
    texts = [" ".join([*rng.choice(topics[k].split(), 3), *rng.choice(common, 4)]) for k in truth]
    wrong = rng.random(150) < 0.16
    y = np.where(wrong, (truth + rng.integers(1, 3, 150)) % 3, truth)
    is_suspect = NoisyLabelClassifier(random_state=0).fit(texts, y).audit_.is_suspect
    assert np.sum(is_suspect != wrong) <= 3
