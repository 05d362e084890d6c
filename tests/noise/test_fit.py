"""The noise model's formulas, against values worked by hand and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from unflip._core.labels import read_labels
from unflip._noise import objective
from unflip._noise.batch import Batch
from unflip._noise.calibration import ConditionalLogit
from unflip._noise.candidates import Candidates
from unflip._noise.class_conditional.confident import least_rates
from unflip._noise.class_conditional.confusions import Confusions
from unflip._noise.class_conditional.evidence import Evidence
from unflip._noise.class_conditional.known import KnownMatrix
from unflip._noise.model import error_probability, label_likelihood
from unflip._noise.vertices import Vertices


def evidence_of(labels, weights):
    candidates, rows = Candidates.of_all(labels.n_classes), np.arange(len(labels))
    return Evidence(Batch(rows, labels, candidates, {}, {}, weights.astype(np.float32)))


def test_the_likelihood_of_a_label_is_its_column_and_of_an_answer_an_indicator():
    labels = read_labels([0, 1, 1, None], y_verified=[None, None, 0, 1])
    likelihood = label_likelihood(KnownMatrix(np.array([[0.9, 0.1], [0.4, 0.6]])), labels)
    assert_allclose(likelihood, [[0.9, 0.4], [0.1, 0.6], [1, 0], [0, 1]], atol=1e-7)


def test_error_probability_by_hand():
    matrix, proba = np.array([[0.9, 0.1], [0.4, 0.6]]), np.array([[0.1, 0.9]] * 3)
    labels = read_labels([0, 1, 0], y_verified=[None, None, 0])
    assert_allclose(
        error_probability(proba, KnownMatrix(matrix), labels),
        [0.36 / 0.45, 0.01 / 0.55, 0],
        atol=1e-9,
    )


def test_a_row_is_judged_by_the_other_rows_confusions():
    # Four sure rows of class 0, labelled 1, 1, 1 and 2.
    evidence = evidence_of(read_labels([1, 1, 1, 2], labels=[0, 1, 2]), np.ones(4))
    mistakes = np.array([[1] * 4, [0] * 4, [0] * 4], np.float32)
    assert_allclose(Confusions(evidence, mistakes).shares(1e-9)[0], [2 / 3] * 3 + [0], atol=1e-6)


def test_doubt_that_levels_off_is_noise_and_doubt_that_keeps_falling_is_not():
    # Each class's doubt in its surest hundredth, the rest of its surest tenth, and its other rows.
    levelling, falling = (np.repeat([top, 0.21, 0.4], [10, 90, 900]) for top in (0.2, 0.1))
    second = np.concatenate([levelling, 1 - falling])
    evidence = evidence_of(read_labels(np.repeat([0, 1], 1000)), np.ones(2000))
    rates = least_rates(evidence, np.stack([1 - second, second]), np.array([0.1, 0.1]))
    plateau = 0.2 - 2 * (0.209 - 0.2)
    assert_allclose(rates, [0.1 + 0.9 * plateau, 0], atol=1e-6)


def test_the_vertices_of_exact_scores_are_the_rows_of_the_matrix(gaussians):
    # Class 0 gets the label 1 more often than its own.
    data = gaussians([[0.4, 0.5, 0.1], [0, 0.9, 0.1], [0.1, 0.1, 0.8]], gap=7)
    candidates = Candidates.of_all(3)
    vertices = Vertices.find(candidates, candidates.select(data.y_prob), np.ones(3000, np.float32))
    assert_allclose(vertices.points, data.matrix, atol=0.01)


@pytest.mark.parametrize("with_rates", [False, True])
def test_the_gradient_is_that_of_the_objective(monkeypatch, with_rates):
    rng, optimize = np.random.default_rng(0), objective.minimize

    def checked(evaluate, origin, *options):
        point = origin + rng.normal(size=len(origin)) / 20
        numeric = approx_fprime(
            point, lambda x: (evaluate(x).value - evaluate(2 * point - x).value) / 2, 2e-3
        )
        assert_allclose(evaluate(point).gradient, numeric, atol=0.02, rtol=0.01)
        return optimize(evaluate, origin, *options)

    monkeypatch.setattr(objective, "minimize", checked)
    evidence = evidence_of(read_labels(np.arange(40) % 3), rng.uniform(0, 2, 40))
    features = rng.normal(size=(2, 3, 40)).astype(np.float32)
    start = ConditionalLogit(np.array([1.0, -1.0]), np.zeros(3))
    problem = objective.Objective(
        evidence.candidates, features, evidence.weights, start, np.ones(2), 2.0, 3.0
    )
    rise = evidence.wrong(np.float32(0.5)) - evidence.right
    rates = objective.Rates(rise, np.array([0.3, 0.5, 0.6]), np.array([0.45, 0, 0]), 0.2, 0.3)
    softmax, _ = objective.maximize(problem, evidence.right, start, rates if with_rates else None)
    assert abs(softmax.slopes[0]) < 1  # the features are noise
