"""What NoisyLabelClassifier learns, against simulations with a known truth."""

from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from unflip import NoisyLabelClassifier, load_model
from unflip._learners.builtin.settings import SETTINGS
from unflip.corruptions import make_label_noise

BINARY = [[0.9, 0.1], [0.4, 0.6]]
CYCLIC = [[0.6, 0.4, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]]
LEARNERS = {
    "built-in": None,
    "logistic": LogisticRegression(),
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": RandomForestClassifier(50, min_samples_leaf=10),
    "lightgbm": LGBMClassifier(n_estimators=25, num_leaves=7, verbose=-1, n_jobs=1),
    "xgboost": XGBClassifier(n_estimators=15, max_depth=2, n_jobs=1),
    "no weights": KNeighborsClassifier(40),
    "no probabilities": RidgeClassifier(),
}
SOME = ["built-in", "logistic", "forest"]


def fit(name, *args, **kwargs):
    return NoisyLabelClassifier(LEARNERS[name], random_state=0).fit(*args, **kwargs)


@pytest.mark.parametrize("name", LEARNERS)
def test_any_learner_comes_close_to_the_best_possible(gaussians, name):
    data, test = gaussians(CYCLIC, 2000, gap=4), gaussians(CYCLIC, gap=4, seed=1)
    model, best = fit(name, data.X, data.y), np.mean(test.proba.argmax(axis=1) == test.truth)
    assert model.score(test.X, test.truth) > best - 0.03
    actual = confusion_matrix(data.truth, data.y, normalize="true")
    assert_allclose(model.transition_matrix_, actual, atol=0.08)
    assert np.abs(model.predict_proba(test.X) - test.proba).mean() < 0.06
    assert np.mean(model.label_posterior_.argmax(axis=1) == data.truth) > 0.93
    assert model.audit_.assuming_class_conditional().verdict.correction_helped


def test_the_built_in_learner_follows_a_curved_boundary():
    X, truth = make_moons(3000, noise=0.15, random_state=0)
    y = make_label_noise(truth, BINARY, random_state=0)
    assert fit("built-in", X[:1000], y[:1000]).score(X[1000:], truth[1000:]) > 0.96


def test_the_corrected_logistic_regression_has_the_true_coefficients(gaussians):
    data = gaussians(BINARY, 25_000, gap=2)
    model = NoisyLabelClassifier(LogisticRegression(), transition_matrix=BINARY).fit(data.X, data.y)
    assert type(model.estimator_) is LogisticRegression
    assert_allclose(model.estimator_.coef_, [[-np.sqrt(2), np.sqrt(2)]], atol=0.12)
    assert_array_equal(model.transition_matrix_, BINARY)


@pytest.mark.parametrize("name", SOME)
def test_a_given_matrix_may_swap_the_classes(gaussians, name):
    swap = [[0.1, 0.9], [0.8, 0.2]]
    data = gaussians(swap, 500)
    model = NoisyLabelClassifier(LEARNERS[name], transition_matrix=swap, random_state=0)
    assert model.fit(data.X, data.y).score(data.X, data.truth) > 0.95


@pytest.mark.parametrize("name", SOME)
def test_clean_overlapping_classes_come_to_no_harm(gaussians, name):
    data, test = gaussians(np.eye(3), 1500, gap=2), gaussians(np.eye(3), 5000, gap=2, seed=1)
    model = fit(name, data.X, data.y)
    plain = GaussianNB() if name == "built-in" else clone(LEARNERS[name])
    plain.set_params(**{"random_state": 0} if name == "forest" else {}).fit(data.X, data.y)
    assert model.score(test.X, test.y) > plain.score(test.X, test.y) - 0.012
    assert model.audit_.assuming_class_conditional().noise_rate.low == 0


def test_on_clean_separated_classes_the_learner_is_left_as_it_is(gaussians):
    data = gaussians(np.eye(3), 600, gap=7)
    plain = LogisticRegression().fit(data.X, data.y)
    assert_allclose(fit("logistic", data.X, data.y).estimator_.coef_, plain.coef_)


@pytest.mark.parametrize("name", SOME)
def test_features_without_signal_flag_nothing(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 60)), rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    model = fit(name, X, y)
    assert not model.audit_.verdict.has_signal
    assert model.audit_.error_probability.max() < 0.01
    assert model.audit(X[:50] + 1, y[:50]).error_probability.max() < 0.01


@pytest.mark.parametrize(
    "learner",
    [None, DecisionTreeClassifier(), KNeighborsClassifier(1), RandomForestClassifier(50)],
    ids=["built-in", "tree", "neighbour", "forest"],
)
@pytest.mark.parametrize("tie", ["copies", "groups"])
def test_no_row_is_scored_by_a_model_that_saw_its_kin(learner, tie):
    rng = np.random.default_rng(0)
    rows = np.arange(120).repeat(rng.integers(2, 7, 120))
    X, y = rng.normal(size=(120, 4))[rows], rng.integers(2, size=120)[rows]
    kin = X + 0.2 * rng.normal(size=X.shape)  # too far apart to pass for copies
    model = NoisyLabelClassifier(learner, random_state=0)
    model.fit(X, y) if tie == "copies" else model.fit(kin, y, groups=rows)
    assert not model.audit_.verdict.has_signal
    assert model.fit(kin, y).audit_.verdict.has_signal  # so a leak would have shown


@pytest.mark.parametrize("name", SOME)
def test_a_stray_label_and_a_tiny_class_cost_the_others_nothing(gaussians, name):
    data, test = gaussians(BINARY, 800), gaussians(BINARY, seed=1)
    y = data.y.copy()
    y[:4] = [2, 3, 3, 3]
    with_strays = fit(name, data.X, y)
    assert list(with_strays.classes_) == [0, 1, 2, 3]
    without = fit(name, data.X, data.y).score(test.X, test.truth)
    assert with_strays.score(test.X, test.truth) > without - 0.015


@pytest.mark.parametrize("name", ["built-in", "logistic"])
def test_a_rare_class_is_still_predicted(gaussians, name):
    matrix, shares = [[0.9995, 0.0005], [0.2, 0.8]], [0.998, 0.002]
    data, test = gaussians(matrix, 12_000, 7, shares), gaussians(np.eye(2), 400, 7, seed=1)
    model = fit(name, data.X, data.y)
    assert model.transition_matrix_[1, 1] > 0.6
    assert np.mean(model.predict(test.X[test.truth == 1])) > 0.7


@pytest.mark.parametrize("name", SOME)
def test_verified_rows_teach_what_a_rule_gets_wrong(rule, name):
    data, test = rule(1200), rule(seed=1)
    scores = [
        fit(name, data.X, data.y, data.verified(np.arange(n))).score(test.X, test.truth)
        for n in (0, 100, 1200)
    ]
    assert scores[0] < 0.87
    assert scores[1] > 0.93
    assert scores[2] > 0.965


@pytest.mark.parametrize("n_verified", [5, 25, 100])
def test_verified_rows_do_no_harm_where_the_noise_is_class_conditional(gaussians, n_verified):
    test, gains = gaussians(CYCLIC, 5000, gap=3, seed=99), []
    for seed in range(5):
        data = gaussians(CYCLIC, 1500, gap=3, seed=seed)
        fits = (
            fit("logistic", data.X, data.y, data.verified(np.arange(n))) for n in (0, n_verified)
        )
        gains.append(np.diff([model.score(test.X, test.truth) for model in fits]))
    assert np.mean(gains) > -0.01


def test_a_learner_that_needs_many_rows_still_uses_verified_ones(rule):
    data = rule(1000)
    model = NoisyLabelClassifier(KNeighborsClassifier(80), random_state=0)
    rate = model.fit(data.X, data.y, data.verified(np.arange(60))).audit_.noise_rate
    assert rate.low <= data.wrong.mean() <= rate.high


@pytest.mark.parametrize("name", SOME)
def test_rows_of_no_weight_do_not_count(gaussians, name):
    data, test = gaussians(BINARY, 1000), gaussians(BINARY, seed=1)
    weights = (np.arange(1000) < 400).astype(float)
    y = np.where(weights > 0, data.y, 1 - data.truth)
    assert fit(name, data.X, y, sample_weight=weights).score(test.X, test.truth) > 0.95


def test_verified_rows_of_a_new_batch_show_the_mistakes_that_the_model_learned(rule):
    data, batch = rule(600), rule(seed=1)
    model, rows = fit("logistic", data.X, data.y), np.arange(200)
    audit = model.audit(batch.X, batch.y, batch.verified(rows), inclusion_probability=0.1)
    assert_allclose(audit.error_probability[rows], batch.wrong[rows])
    assert audit.noise_rate.low <= batch.wrong.mean() <= audit.noise_rate.high
    assert audit.verdict.feature_dependent


def test_a_new_batch_gets_a_matrix_of_its_own(gaussians):
    data, batch = gaussians(np.eye(3), 1000), gaussians(CYCLIC, seed=1)
    model = fit("logistic", data.X, data.y)
    audit = model.audit(batch.X, batch.y)
    assert_allclose(audit.transition_matrix, CYCLIC, atol=0.05)
    assert np.mean((audit.error_probability > 0.5) == batch.wrong) > 0.97
    assert model.audit(batch.X[:1], batch.y[:1]).n_rows == 1
    with pytest.raises(ValueError, match="holds 7 in row 0"):
        model.audit(batch.X[:1], [7])
    with pytest.raises(ValueError, match="X has 2 rows, but y has 1"):
        model.audit(batch.X[:2], [0])


def test_the_gain_from_answers_is_judged_on_rows_whose_answer_was_not_learned():
    """A kernel can learn each answer from its neighbours' revised posteriors, which flatters it."""
    misses = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2600, 30))
        truth = (X[:, :10].sum(axis=1) > 0).astype(int)
        y, old, new = (X[:, 0] > 0).astype(int), slice(600), slice(600, None)
        answers = np.where(np.arange(600) < 170, truth[old], None)
        model = NoisyLabelClassifier(random_state=0).fit(X[old], y[old], answers, None, None, 0.28)
        gain = model.score(X[new], truth[new]) - np.mean(y[new] == truth[new])
        estimate = model.audit_.verdict.accuracy_gain
        assert estimate.low < gain
        misses.append(estimate.value - gain)
    assert -0.1 < np.mean(misses) < 0.02


def test_after_answers_the_model_learns_rare_words_that_its_projection_loses(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "unflip._learners.builtin.scaling.SETTINGS", replace(SETTINGS, components=4)
    )
    rng = np.random.default_rng(0)
    truth, letters = rng.integers(3, size=900), rng.choice(list("abcdefghijklmnop"), (100, 6))
    words = np.array(["".join(word) for word in letters])
    texts = [" ".join([words[3 * rng.integers(15) + k], *rng.choice(words[45:], 2)]) for k in truth]
    answers = np.where(np.arange(600) < 60, truth[:600], None)
    y = np.where(rng.random(600) < 0.2, 0, truth[:600])
    model = NoisyLabelClassifier(random_state=0).fit(texts[:600], y, y_verified=answers)
    model.save(tmp_path / "model.unflip")
    for fitted in model, load_model(tmp_path / "model.unflip"):
        ensemble, X = fitted._ensemble, fitted._encode(texts[600:])
        (proba,) = ensemble.view.map(ensemble.members["answered"].predict_proba, X)
        assert np.mean(proba.argmax(axis=1) == truth[600:]) > 0.85


@pytest.mark.parametrize(("chance", "is_blind"), [(0.5, True), (None, True), (1.0, False)])
def test_many_answers_stay_out_of_the_scores_that_they_are_to_judge(rule, chance, is_blind):
    data = rule(300)
    model = NoisyLabelClassifier(LogisticRegression(), random_state=0)
    before = model.fit(data.X, data.y).audit_._fit.sample.proba
    model.fit(data.X, data.y, y_verified=data.verified(range(150)), inclusion_probability=chance)
    assert model.audit_.is_measured == is_blind
    assert np.array_equal(model.audit_._fit.sample.proba, before) == is_blind
