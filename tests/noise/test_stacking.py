"""The steps after the noise model: self-training, and what verified rows teach."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct

from unflip import audit_labels
from unflip._core.labels import read_labels
from unflip._core.similarity import Kernel, Similarity
from unflip._core.source import Source
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.propagation import propagate
from unflip._noise.residuals import Residuals
from unflip._noise.self_training import SelfTrainingBlend
from unflip._noise.verified_settings import VERIFIED


def test_the_blend_is_a_weighted_geometric_mean():
    blend = SelfTrainingBlend(Calibration.unchanged(["second"], 2), share=0.5)
    first, second = np.array([[0.9], [0.1]]), np.array([[0.2], [0.8]])
    # √(0.9 · 0.2) to √(0.1 · 0.8) is 3 to 2.
    found = blend.proba(Candidates.of_all(2), first, {"second": second})
    assert_allclose(found.ravel(), [0.6, 0.4], atol=1e-4)


def test_better_second_scores_sharpen_the_posteriors_and_leave_the_matrix(gaussians):
    data = gaussians([[0.8, 0.2], [0.1, 0.9]], gap=3)
    blurred = data.y_prob * np.random.default_rng(0).lognormal(0, 0.5, data.y_prob.shape)
    first = audit_labels(data.y, blurred / blurred.sum(axis=1, keepdims=True))._fit
    second = first.with_self_training(Source.of("second", "posterior", data.proba))
    errors = [
        np.mean(fit.label_posterior().argmax(axis=1) != data.truth) for fit in (first, second)
    ]
    assert errors[1] < 0.8 * errors[0]
    assert second.model is first.model


def test_residuals_are_a_gaussian_process_and_leave_each_anchor_out():
    rng = np.random.default_rng(0)
    X, anchors = rng.normal(size=(60, 2)).astype("f4"), np.arange(30)
    values = np.sin(2 * X[:30, :1]) * np.array([1, -1], "f4")
    # With one given label, the kernel is a constant and a Gaussian.
    labels = read_labels([0] * 60, y_verified=[1] * 30 + [None] * 30)
    kernel = Kernel.gaussian(X)
    found = Residuals.fit(Similarity(lambda: [kernel]), labels, anchors, values)
    constant, alone, within, own = found.process.variances.astype(float)
    prior = constant + (alone + within) * RBF(1 / (np.sqrt(2) * float(kernel.scale)))
    ridge = own + 1e-3 * (constant + alone + within)

    def predict(seen, rows):
        model = GaussianProcessRegressor(prior, alpha=ridge, optimizer=None)
        return model.fit(X[seen], values[seen, 0]).predict(X[rows])

    expected = [*(predict(np.delete(anchors, at), [at])[0] for at in anchors)]
    expected += [*predict(anchors, np.arange(30, 60))]
    assert_allclose(
        found.at(np.arange(60), labels.given, np.zeros((1, 1), int))[0], expected, atol=2e-3
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_propagation_is_a_ridge_regression_that_no_rows_own_answer_reaches(form):
    rng = np.random.default_rng(0)
    X, anchors, pool = rng.normal(size=(50, 8)).astype("f4"), np.arange(0, 40, 3), np.arange(40)
    answers = np.where(np.isin(np.arange(50), anchors), rng.integers(3, size=50), None)
    labels = read_labels(rng.integers(3, size=50), y_verified=answers)
    means = rng.dirichlet([1, 1, 1], size=40).astype("f4")
    truth, kernel = np.eye(3, dtype="f4")[labels.verified], Kernel.linear(form(X))
    similarity, misses = Similarity(lambda: [kernel]), truth[:40] - means
    residuals = Residuals.fit(similarity, labels, anchors, misses[anchors])
    process, X = residuals.process, X.astype(float) * kernel.scale
    prior = process.covariance(similarity, labels.given, pool, pool).astype(float)
    own = process.variances[-1] + 1e-3 * prior[anchors, anchors].mean()

    def from_scratch(row):
        seen, others = anchors[anchors != row], pool[pool != row]
        dual = np.linalg.solve(prior[np.ix_(seen, seen)] + own * np.eye(len(seen)), misses[seen])
        targets = means + prior[:, seen] @ dual
        targets[seen] = truth[seen]
        ridge = np.where(np.isin(others, seen), VERIFIED.answer_ridge, VERIFIED.guess_ridge)
        linear = DotProduct(np.sqrt(VERIFIED.class_intercept))
        model = GaussianProcessRegressor(linear, alpha=ridge, optimizer=None)
        return model.fit(X[others], targets[others]).predict(X[[row]])[0]

    found = propagate(similarity, labels, residuals, pool, means)
    assert_allclose(found, [from_scratch(row) for row in range(50)], atol=3e-3)


def test_answers_carry_over_to_rows_like_them_only_where_the_rows_are_known(rule):
    data = rule()
    scores = np.where(data.X[:, 2:] > 0.2, [0.99, 0.01], data.proba)
    known = {"y_verified": data.verified(np.arange(150)), "inclusion_probability": 0.075}
    left = [
        np.mean(audit_labels(data.y, scores, X=X, **known).final_label != data.truth)
        for X in (None, data.X)
    ]
    assert left[0] > 0.15
    assert left[1] < 0.04


def test_a_rows_own_answer_has_almost_no_say_in_its_held_out_guess(rule):
    data = rule()
    fit = audit_labels(data.y, data.y_prob, y_verified=data.verified(np.arange(200)), X=data.X)._fit
    labels, moves = fit.scores.labels, []
    for row in range(10):
        verified = labels.verified.copy()
        verified[row] = 1 - verified[row]
        other = fit.with_answers(replace(labels, verified=verified))
        moves.append(other.sample.from_labels[0, row] - fit.sample.from_labels[0, row])
    assert np.abs(moves).max() == pytest.approx(0, abs=0.05)
