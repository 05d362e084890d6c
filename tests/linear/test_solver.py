import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier

from unflip._learners.external import logistic
from unflip._learners.external.logistic import fit_logistic, shares_objective, solver_stands_in
from unflip._linear import lbfgs
from unflip._linear.losses import cross_entropy, forward_loss, label_loss
from unflip._linear.solver import SoftmaxSolver


def problem(n_rows=300, n_columns=6, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) @ rng.normal(size=(n_columns, n_columns))
    scores = X @ rng.normal(size=(n_columns, n_classes)) / n_columns
    return X + 3, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def reference(X, y, C=1.0, weights=None):
    model = LogisticRegression(C=C, solver="newton-cg", tol=1e-10, max_iter=1000)
    return model.fit(X, y, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:.*[Ll]ine search")  # the reference, at its rounding limit
class TestAgainstScikitLearn:
    @given(st.integers(2, 5), st.sampled_from([1e-3, 0.1, 1, 100]), st.integers(0, 99))
    def test_weighted_labels(self, n_classes, C, seed):
        X, y = problem(n_classes=n_classes, seed=seed)
        weights = np.random.default_rng(seed).uniform(0, 3, len(y))
        model = SoftmaxSolver(X).solve(label_loss(y, n_classes, weights), C)
        assert_allclose(
            model.predict_proba(X), reference(X, y, C, weights).predict_proba(X), atol=1e-3
        )

    @pytest.mark.parametrize("kind", [np.float32, sparse.csr_matrix, sparse.coo_array, np.int64])
    @pytest.mark.parametrize("shape", [(300, 6), (20, 100)])
    def test_kinds_and_shapes_of_features(self, kind, shape):
        X, y = problem(*shape)
        X = np.round(X)
        model = SoftmaxSolver(kind(X)).solve(label_loss(y, 3))
        assert_allclose(model.predict_proba(kind(X)), reference(X, y).predict_proba(X), atol=1e-3)

    @pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
    def test_unscaled_columns_take_few_steps(self, load):
        X, y = load(return_X_y=True)
        model = SoftmaxSolver(X).solve(label_loss(y, y.max() + 1))
        assert_allclose(model.predict_proba(X), reference(X, y).predict_proba(X), atol=1e-3)
        assert model.n_iter < 50

    def test_signed_targets_equal_rows_entered_under_each_class(self):
        X, y = problem()
        targets = np.linalg.inv(0.8 * np.eye(3) + 0.2 / 3)[y]
        entered = reference(X.repeat(3, axis=0), np.tile(range(3), len(X)), 0.1, targets.ravel())
        model = SoftmaxSolver(X).solve(cross_entropy(targets), 0.1)
        assert_allclose(model.predict_proba(X), entered.predict_proba(X), atol=1e-3)

    @pytest.mark.parametrize("n_classes", [2, 3])
    def test_result_is_a_real_logistic_regression(self, n_classes):
        X, y = problem(n_classes=n_classes)
        X = pd.DataFrame(X, columns=list("abcdef"))
        ours = fit_logistic(LogisticRegression(C=0.01), X, label_loss(y, n_classes))
        theirs = reference(X, y, 0.01)
        assert type(ours) is LogisticRegression
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
        assert_array_equal(ours.feature_names_in_, X.columns)


def test_forward_loss_against_a_generic_optimiser():
    X, y = problem(n_columns=2)
    likelihood = np.array([[0.8, 0.2, 0], [0, 0.8, 0.2], [0.2, 0, 0.8]]).T[y]
    weights = np.linspace(0, 2, len(y))

    def proba(theta):
        return softmax(X @ theta[:6].reshape(2, 3) + theta[6:], axis=1)

    def objective(theta):
        return (
            -weights @ np.log((proba(theta) * likelihood).sum(axis=1)) + theta[:6] @ theta[:6] / 2
        )

    model = SoftmaxSolver(X).solve(forward_loss(likelihood, weights))
    assert_allclose(model.predict_proba(X), proba(minimize(objective, np.zeros(9)).x), atol=1e-3)


def test_rows_of_no_weight_are_left_out_even_from_a_start_that_saw_them():
    X, y = problem(3000, 300)
    kept = np.arange(len(y)) < 1000  # so that a whole block has no weight
    solver = SoftmaxSolver(X)
    (start,), _ = solver.solve_each(label_loss(y, 3), np.ones((1, 3000)), 1e-3, None, 1e-8)
    warm = solver.solve(cross_entropy(np.eye(3)[y], kept * 1.0), 1e-3, start)
    alone = SoftmaxSolver(X[kept]).solve(label_loss(y[kept], 3), 1e-3)
    assert_allclose(warm.predict_proba(X), alone.predict_proba(X), atol=1e-3)


def test_timestamps_constants_and_copies_of_columns_change_nothing():
    X, y = problem()
    plain = SoftmaxSolver(X).solve(label_loss(y, 3), 1e4)
    odd = np.column_stack(
        [X[:, 0] * 1e7 + 1.7e9, X[:, 1] + 1e8, X[:, 2:], X[:, 2], np.full(300, 5)]
    )
    model = SoftmaxSolver(odd).solve(label_loss(y, 3), 1e4)
    assert_allclose(model.predict_proba(odd), plain.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_huge_scores_under_a_signed_loss_do_not_stall_the_search(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(90, 60)) / 8, rng.integers(2, size=90)
    targets = np.array([[3.0, -2], [-2, 3]])[y]
    model = SoftmaxSolver(X).solve(cross_entropy(targets), 100)
    assert model.n_iter < 200
    stationary = 100 * (targets - model.predict_proba(X)).T @ X / 2
    assert_allclose(model.coef, stationary, atol=0.02 * np.abs(stationary).max())


def test_a_class_with_no_rows_gets_no_probability():
    X, y = problem()
    proba = SoftmaxSolver(X).solve(label_loss(y, 4)).predict_proba(X)
    assert_allclose(
        proba[:, :3], SoftmaxSolver(X).solve(label_loss(y, 3)).predict_proba(X), atol=1e-3
    )
    assert proba[:, 3].max() < 1e-6


def test_float32_features_are_not_copied():
    X = np.random.default_rng(0).standard_normal((100_000, 40), np.float32)
    loss = label_loss((X[:, 0] > 0).astype(int), 2)
    tracemalloc.start()
    SoftmaxSolver(X).solve(loss, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_the_optimiser_crosses_rosenbrocks_valley():
    def evaluate(x):
        gap = x[1] - x[0] ** 2
        gradient = np.array([-400 * x[0] * gap - 2 * (1 - x[0]), 200 * gap])
        return lbfgs.Point(x, 100 * gap**2 + (1 - x[0]) ** 2, gradient, np.copy)

    best, _ = lbfgs.minimize(evaluate, np.array([-1.2, 1]), lambda _: 1e-15, 100)
    assert_allclose(best, 1, atol=1e-5)


def test_each_direction_is_that_of_the_dense_update_over_the_last_moves():
    rng, size = np.random.default_rng(0), 30
    root, scales = rng.normal(size=(size, size)), rng.uniform(1, 5, size)
    moves = rng.normal(size=(lbfgs.MEMORY + 4, size))
    changes, history = moves @ root @ root.T, lbfgs._History(np.zeros(size))
    for move, change in zip(moves, changes, strict=True):
        history.add(move, change)
    inverse = np.diag(scales) * (move @ change) / (change @ (scales * change))
    for move, change in zip(moves[4:], changes[4:], strict=True):
        away = np.eye(size) - np.outer(move, change) / (move @ change)
        inverse = away @ inverse @ away.T + np.outer(move, move) / (move @ change)
    point = lbfgs.Point(np.zeros(size), 0, rng.normal(size=size), lambda vector: scales * vector)
    assert_allclose(history.direction(point), -inverse @ point.gradient)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_models_that_are_fitted_together_equal_those_fitted_apart(kind):
    X, y = problem()
    weights = np.random.default_rng(0).integers(3, size=(4, len(y))) * [[1], [1], [0.1], [5]]
    solver = SoftmaxSolver(kind(X))
    thetas, _ = solver.solve_each(label_loss(y, 3), weights, 0.5, None, 1e-9)
    for theta, own in zip(thetas, weights, strict=True):
        expected = LogisticRegression(C=0.5, tol=1e-8, max_iter=999).fit(X, y, own).predict_proba(X)
        assert_allclose(solver.predict_proba(theta, np.arange(len(y))), expected, atol=2e-3)


@pytest.mark.parametrize("shift", [0, 2000])
def test_empty_sparse_columns_get_no_coefficient_and_far_ones_lose_no_precision(shift):
    X, y = problem()
    wide = sparse.lil_array((len(y), 5000))
    wide[:, 7::900] = X + shift
    model = SoftmaxSolver(wide).solve(label_loss(y, 3))
    assert np.count_nonzero(model.coef) == 18
    plain = SoftmaxSolver(X).solve(label_loss(y, 3))
    assert_allclose(model.predict_proba(wide), plain.predict_proba(X), atol=1e-3)


def test_sparse_features_with_no_entry_give_the_class_shares():
    X, y = sparse.csr_array((8, 3)), np.array([0, 0, 0, 0, 1, 1, 2, 2])
    assert_allclose(SoftmaxSolver(X).solve(label_loss(y, 3)).predict_proba(X)[0], [0.5, 0.25, 0.25])


def test_running_out_of_steps_warns(monkeypatch):
    monkeypatch.setattr(logistic, "MAX_ITER", 2)
    X, y = problem()
    with pytest.warns(ConvergenceWarning):
        fit_logistic(LogisticRegression(), X, label_loss(y, 3))


@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(fit_intercept=False),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(solver="saga", l1_ratio=0.5),
        LogisticRegression(C=np.inf),
        LogisticRegression(C=-1),
        LogisticRegressionCV(),
        SGDClassifier(),
    ],
)
def test_other_objectives_are_left_to_their_learner(learner):
    assert not shares_objective(learner)


@pytest.mark.skipif(not hasattr(LogisticRegression(), "alpha"), reason="from scikit-learn 1.10")
def test_the_penalty_may_be_given_as_alpha():
    X, y = problem()
    learner = LogisticRegression(alpha=50, tol=1e-8, max_iter=1000)
    ours = fit_logistic(learner, X, label_loss(y, 3))
    assert_allclose(ours.predict_proba(X), learner.fit(X, y).predict_proba(X), atol=1e-3)
    assert not shares_objective(LogisticRegression(alpha=0))
    assert not shares_objective(LogisticRegression(alpha=2, C=2))


def test_the_solver_stands_in_on_large_input_only():
    assert solver_stands_in(LogisticRegression(C=3, solver="saga"), np.empty((5000, 100)), 2)
    assert solver_stands_in(LogisticRegression(), np.empty((5000, 1)), 10)
    assert solver_stands_in(LogisticRegression(), sparse.eye_array(100, 25_000), 2)
    assert not solver_stands_in(LogisticRegression(), np.empty((500, 100)), 10)
    assert not solver_stands_in(LogisticRegression(), sparse.eye_array(5000), 2)
