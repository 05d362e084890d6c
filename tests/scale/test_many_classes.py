import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score

from unflip import audit_labels
from unflip._core.labels import Labels
from unflip._core.source import Source
from unflip._noise.candidates import Candidates
from unflip._noise.class_conditional.known import KnownMatrix
from unflip._noise.fit import fit_noise
from unflip._noise.scores import Scores
from unflip._noise.user_scores import fit_new_labels

N_ROWS, N_CLASSES, N_CANDIDATES = 40, 12, 6


def shortlisted(seed, label_seed=0):
    proba = np.random.default_rng(seed).dirichlet(np.full(N_CLASSES, 0.5), N_ROWS)
    codes = np.random.default_rng(label_seed).integers(-1, N_CLASSES, (2, N_ROWS))
    labels = Labels(np.arange(N_CLASSES), *codes)
    return proba, labels, Candidates.choose(proba, labels, N_CANDIDATES, n_named=2)


def flattened(proba, n_top):
    """Give all but each row's likeliest classes their mean."""
    in_tail = proba < np.sort(proba)[:, [-n_top]]
    return np.where(in_tail, proba.mean(axis=1, where=in_tail, keepdims=True), proba)


@given(st.integers(0, 999))
def test_a_row_lists_its_labels_and_no_class_twice(seed):
    _, labels, candidates = shortlisted(seed, seed)
    assert (np.diff(np.sort(candidates.classes, axis=0), axis=0) > 0).all()
    assert_array_equal(candidates.marks(labels.given).sum(axis=0), labels.is_given)
    assert_array_equal(candidates.marks(labels.verified).sum(axis=0), labels.is_verified)


@given(st.integers(0, 999), st.integers(0, 999))
def test_whatever_the_labels_slots_behave_as_a_table_with_a_flat_tail(seed, label_seed):
    proba, _, candidates = shortlisted(seed, label_seed)
    rng, table, scores = np.random.default_rng(seed), flattened(proba, 3), candidates.select(proba)
    assert_allclose(candidates.expand(candidates.masses(scores)), table, atol=1e-6)

    codes = rng.integers(N_CLASSES, size=N_ROWS)
    counts = candidates.count(candidates.masses(scores), codes)
    assert_allclose(counts, table.T @ np.eye(N_CLASSES)[codes], atol=1e-5)

    matrix = rng.dirichlet(np.ones(N_CLASSES), N_CLASSES).T
    assert_allclose(candidates.multiply(matrix, scores), candidates.select(table @ matrix.T), 1e-4)


def test_gradients_are_the_adjoints_of_their_maps():
    _, _, candidates = shortlisted(0)
    rng = np.random.default_rng(0)
    residuals, bias = rng.normal(size=(N_CANDIDATES, N_ROWS)), rng.normal(size=N_CLASSES)
    rates = rng.random(N_CLASSES + 1)
    forward = np.vdot(residuals, candidates.by_candidate(bias))
    assert candidates.bias_gradient(residuals) @ bias == pytest.approx(forward, abs=1e-4)
    forward = np.vdot(residuals, candidates.tie(rates)[candidates.classes])
    assert candidates.tie_gradient(residuals) @ rates == pytest.approx(forward)


@pytest.mark.parametrize("margin", [1.7, 0.3], ids=["sharp", "diffuse"])
@pytest.mark.parametrize("noise", ["pair", "symmetric", "none"])
def test_shortlists_find_the_noise(simulate, noise, margin):
    truth, y, proba = simulate(15_000, 150, noise, margin)
    audit, wrong = audit_labels(y, proba), y != truth
    assert not audit._fit.batch.candidates.is_complete
    assert audit.noise_rate.value == pytest.approx(wrong.mean(), abs=0.04)
    if wrong.any():
        assert average_precision_score(wrong, audit.error_probability) > 0.88


def test_verified_rows_keep_their_class_wherever_it_ranks(simulate):
    truth, y, proba = simulate(15_000, 150, margin=0.3)
    rows = np.arange(0, len(y), 75)
    verified = np.full(len(y), np.nan)
    verified[rows] = truth[rows]
    audit = audit_labels(y, proba, y_verified=verified)
    assert_array_equal(audit.suggested_label[rows], truth[rows])
    assert_array_equal(audit.error_probability[rows], (y != truth)[rows])
    assert_allclose(audit.label_posterior[rows, truth[rows]], 1)
    assert audit.noise_rate.low < np.mean(y != truth) < audit.noise_rate.high


def test_a_new_batch_is_judged_by_shortlists_too(simulate):
    truth, y, _ = simulate(15_000, 150, "symmetric", margin=0.3)
    _, _, true_class_proba = simulate(15_000, 150, "none", margin=0.3)
    labels = Labels(np.arange(150), y, np.full(len(y), -1))
    matrix = np.where(np.eye(150), 0.7, 0.3 / 149)
    fit = fit_new_labels(true_class_proba, labels, matrix, has_signal=True)
    assert fit.sample.error_probability.mean() == pytest.approx(np.mean(y != truth), abs=0.04)


def test_a_known_matrix_is_applied_to_shortlists(simulate):
    truth, y, proba = simulate(15_000, 150)
    labels = Labels(np.arange(150), y, np.full(len(y), -1))
    matrix = 0.7 * np.eye(150) + 0.3 * np.roll(np.eye(150), 1, axis=1)
    fit = fit_noise(Scores((Source.of("model", "noisy", proba),), labels), KnownMatrix(matrix))
    assert average_precision_score(y != truth, fit.sample.error_probability) > 0.99


def test_past_the_table_limit_the_drawn_rows_give_wilsons_intervals(gaussians, monkeypatch):
    from scipy.stats import binomtest

    from unflip.audit import _measurement

    monkeypatch.setattr(_measurement, "TABLE_CLASSES", 2)
    data = gaussians([[0.8, 0.2, 0], [0, 0.7, 0.3], [0, 0, 1]])
    known = {"y_verified": data.verified(np.arange(300)), "inclusion_probability": 0.1}
    audit = audit_labels(data.y, data.y_prob, **known)
    truth, y = data.truth[:300], data.y[:300]
    share = binomtest(np.sum(truth == 1), 300).proportion_ci(method="wilson")
    assert [end[1] for end in audit.class_shares[1:]] == pytest.approx(share, abs=1e-4)
    entry = binomtest(np.sum(y[truth == 1] == 2), np.sum(truth == 1)).proportion_ci(method="wilson")
    assert [end[1, 2] for end in audit.transition_interval] == pytest.approx(entry, abs=1e-4)
