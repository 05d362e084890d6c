"""The steps after the noise model: self-training, and what verified rows teach."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from unflip import audit_labels
from unflip._core.labels import read_labels
from unflip._core.similarity import Kernel, Similarity
from unflip._core.source import Source
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.residuals import Residuals
from unflip._noise.self_training import SelfTrainingBlend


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
