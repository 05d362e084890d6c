import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score

from unflip import NoisyLabelClassifier, Votes, audit_labels
from unflip._noise import scores


def coin(accuracy, n_classes=3):
    wrong = (1 - accuracy) / (n_classes - 1)
    return np.eye(n_classes) * (accuracy - wrong) + wrong


def draw(matrix, truth, rng):
    return (rng.random(len(truth))[:, None] > np.cumsum(matrix, axis=1)[truth, :-1]).sum(axis=1)


def panel(matrices, n_rows=3000, seed=0):
    """Return each row's class, and a column of labels for each matrix."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(matrices[0]), size=n_rows)
    return truth, np.column_stack([draw(matrix, truth, rng) for matrix in matrices])


def error(audit, truth):
    return np.mean(audit.final_label != truth)


BIASED = np.array([[0.95, 0.05, 0], [0.5, 0.5, 0], [0.1, 0.1, 0.8]])
SWAPPING = np.array([[0.1, 0.85, 0.05], [0.85, 0.1, 0.05], [0.05, 0.05, 0.9]])
MATRICES = [coin(0.85), coin(0.75), coin(0.7), BIASED, SWAPPING, coin(1 / 3)]


@pytest.mark.parametrize("seed", range(3))
def test_known_matrices_are_recovered_and_give_the_posterior_of_bayes_rule(seed):
    truth, table = panel(MATRICES, 10_000, seed)
    audit = audit_labels(Votes.from_wide(table))
    found = np.array(list(audit.labeller_matrices.values()))
    assert np.abs(found - MATRICES).max() < 0.05
    exact = np.prod([own[:, labels] for own, labels in zip(MATRICES, table.T, strict=True)], axis=0)
    assert np.abs(audit.label_posterior - (exact / exact.sum(axis=0)).T).mean() < 0.025
    plurality_error = np.mean(audit.labels.given != truth)
    assert error(audit, truth) < 0.7 * plurality_error
    assert audit.noise_rate.value == pytest.approx(plurality_error, abs=0.025)


def test_thousands_of_labellers_with_a_few_votes_each_beat_the_plurality():
    rng = np.random.default_rng(0)
    truth, item = rng.integers(4, size=6000), np.arange(30_000) // 5
    worker = rng.integers(3000, size=len(item))
    knows = rng.random(len(item)) < np.where(worker % 2, 0.85, 0.1)
    label = np.where(knows, truth[item], rng.integers(4, size=len(item)))
    audit = audit_labels(Votes(item, worker, label))
    assert error(audit, truth) < 0.85 * np.mean(audit.labels.given != truth)


def test_copies_of_a_poor_labeller_share_one_vote():
    truth, table = panel([coin(0.6), coin(0.8), coin(0.8), coin(0.8)])
    alone, copied = (audit_labels(Votes.from_wide(table[:, [0] * n + [1, 2, 3]])) for n in (1, 5))
    assert np.mean(copied.labels.given != truth) > 0.35
    assert error(copied, truth) == pytest.approx(error(alone, truth), abs=0.01)
    assert copied.labellers.copies.tolist() == [None, 0, 0, 0, 0, None, None, None]


@pytest.mark.parametrize("others", [[0.6], [1 / 3] * 8, [0.5] * 8])
def test_experts_are_not_lost_for_agreeing(others):
    truth, table = panel([coin(accuracy) for accuracy in [0.98, 0.98, *others]])
    assert error(audit_labels(Votes.from_wide(table)), truth) < 0.03


def test_labellers_who_err_on_the_same_rows_are_not_believed_as_if_independent():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    looks = 2 * truth - 1 + rng.normal(size=len(truth))  # the same to every labeller
    votes = Votes.from_wide((looks[:, None] + rng.normal(size=(len(truth), 15)) > 0).astype(int))
    audit = audit_labels(votes)
    expected = 1 - audit.label_posterior.max(axis=1).mean()
    # Independent votes would leave about 0.03.
    assert 0.5 < expected / error(audit, truth) < 2


def test_rules_that_give_one_class_are_weighed_by_when_they_fire():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=4000)
    # The class that a rule gives, and how often it fires on that class and on the others.
    rules = [(0, 0.7, 0.6), *((code, 0.45, 0.02) for code in (0, 0, 1, 1, 2, 2))]
    fires = [rng.random(4000) < np.where(truth == code, hit, miss) for code, hit, miss in rules]
    votes = Votes.from_wide(
        np.where(np.transpose(fires), [rule[0] for rule in rules], -1), abstain=-1
    )
    audit = audit_labels(votes[votes.counts > 0])
    broad, *narrow = audit.labellers.accuracy.sort_index()
    assert broad < 0.55 < 0.7 < min(narrow)
    is_outvoted = fires[0] & fires[3] & (votes.counts == 2)
    assert set(audit.final_label[is_outvoted[votes.counts > 0]]) == {1}
    assert audit.labeller_matrices[3].tolist() == [[0, 1, 0]] * 3


@pytest.fixture(scope="module")
def single_votes():
    """One label a row, by one of three labellers, and features that tell the classes."""
    truth, table = panel([coin(0.95), coin(0.8), BIASED], 2400)
    rng, rows = np.random.default_rng(1), np.arange(len(truth))
    X = 3 * np.eye(3)[truth] + rng.normal(size=(len(truth), 3))
    return X, Votes(rows, rows % 3, table[rows, rows % 3]), truth


def test_features_tell_labellers_apart_who_never_meet(single_votes):
    X, votes, _ = single_votes
    proba = cross_val_predict(LogisticRegression(), X, np.asarray(votes), method="predict_proba")
    audit = audit_labels(votes, proba)
    found = np.array(list(audit.labeller_matrices.values()))
    assert np.abs(found - [coin(0.95), coin(0.8), BIASED]).max() < 0.1
    assert (audit.final_label == np.asarray(votes)).all()  # no other label was given


def test_answers_tell_labellers_apart_who_never_meet(single_votes):
    _, votes, truth = single_votes
    assert "no row has two votes" in audit_labels(votes).verdict.headline
    audit = audit_labels(votes, y_verified=np.where(np.arange(len(truth)) < 600, truth, None))
    doubts = [audit.error_probability[600 + at :: 3].mean() for at in range(3)]
    assert doubts == pytest.approx([0.05, 0.2, 0.25], abs=0.07)


@pytest.mark.parametrize("n_rows", [3000, 6000], ids=["all rows", "a sample"])
def test_errors_left_is_not_flattered_by_answers_that_moved_the_labellers(n_rows, monkeypatch):
    monkeypatch.setattr(scores, "SAMPLE_ROWS", 3000)
    # With six votes each, a labeller is known mostly by its answered rows.
    rng, item = np.random.default_rng(0), np.arange(n_rows).repeat(3)
    truth, worker = rng.integers(4, size=n_rows), rng.integers(n_rows // 2, size=len(item))
    knows = rng.random(len(item)) < rng.uniform(0, 0.9, n_rows // 2)[worker]
    votes = Votes(item, worker, np.where(knows, truth[item], rng.integers(4, size=len(item))))
    answers = np.where(np.arange(n_rows) % 4, None, truth)
    audit = audit_labels(votes, y_verified=answers, inclusion_probability=0.25)
    assert audit.errors_left.value == pytest.approx(error(audit, truth), abs=0.04)


def test_answers_weigh_the_labellers_but_stay_out_of_the_scores_that_they_judge():
    truth, table = panel([coin(0.6)] * 3, 300)
    X = np.eye(3)[truth] + np.random.default_rng(1).normal(size=(300, 3))
    model, votes = (
        NoisyLabelClassifier(LogisticRegression(), random_state=0),
        Votes.from_wide(table),
    )
    answers = np.where(np.arange(300) % 5, None, table[:, 0])
    before = model.fit(X, votes).audit_._fit
    after = model.fit(X, votes, y_verified=answers, inclusion_probability=0.2).audit_._fit
    assert after.sample.proba == pytest.approx(before.sample.proba, abs=1e-5)
    assert after.model.panel.labellers.skill[0] > before.model.panel.labellers.skill[0] + 0.1


def test_a_sample_of_rows_gives_what_all_of_them_do():
    truth, table = panel(MATRICES, 60_000)
    audit = audit_labels(Votes.from_wide(table))
    assert len(audit._fit.batch.rows) < len(truth)
    assert np.abs(np.array(list(audit.labeller_matrices.values())) - MATRICES).max() < 0.03


def test_scores_in_a_dask_array_give_the_same_audit(monkeypatch):
    monkeypatch.setattr(scores, "SAMPLE_ROWS", 500)
    truth, table = panel(MATRICES, 1500)
    proba = 0.3 * np.eye(3)[truth] + 0.7 * np.random.default_rng(0).dirichlet([1] * 3, 1500)
    votes, answers = Votes.from_wide(table), np.where(np.arange(1500) % 30, None, truth)
    lazy = audit_labels(votes, da.from_array(proba, (400, 3)), y_verified=answers)
    eager = audit_labels(votes, proba, y_verified=answers)
    assert np.asarray(lazy.label_posterior) == pytest.approx(eager.label_posterior, abs=1e-4)
    assert (np.asarray(lazy.final_label) == eager.final_label).all()


@pytest.mark.parametrize("learner", [None, LogisticRegression()], ids=["built-in", "logistic"])
def test_a_model_learns_from_all_votes_and_predicts_without_any(learner):
    # On class 1 the plurality is wrong more often than not.
    blind = np.array([[1, 0, 0], [0.7, 0.3, 0], [0, 0, 1]])
    truth, table = panel([coin(0.9), coin(0.9), blind, blind, blind], 900)
    X = 3 * np.eye(3)[truth] + np.random.default_rng(1).normal(size=(900, 3))
    votes = Votes.from_wide(np.array(list("abc"))[table])
    model = NoisyLabelClassifier(learner, random_state=0).fit(X[:600], votes[:600])
    names = np.array(list("abc"))[truth]
    assert model.score(X[600:], names[600:]) > 0.92
    assert error(model.audit(X[600:], votes[600:]), names[600:]) < 0.04


def test_cross_validation_passes_the_votes_on():
    truth, table = panel(MATRICES, 200)
    seen = []

    def score(model, X, y):
        seen.append((len(model.audit_.labellers), type(y)))
        return model.score(X, y)

    model = NoisyLabelClassifier(LogisticRegression(), random_state=0)
    cross_val_score(
        model, np.eye(3)[truth] + table[:, :3], Votes.from_wide(table), scoring=score, cv=2
    )
    assert seen == [(6, Votes)] * 2


@pytest.mark.parametrize(
    "table",
    [[[0, 1]], [[0], [1]], [[0, 0], [1, 1]], [[0, None], [1, None]], [[0, 0, 2], [1, 1, 1]]],
)
def test_the_smallest_tables_get_an_audit(table):
    audit = audit_labels(Votes.from_wide(table))
    assert audit.label_posterior.sum(axis=1) == pytest.approx(1)
    assert audit.final_label.tolist() == [row[0] for row in table]
    assert audit.assuming_class_conditional().labellers.accuracy.between(0, 1).all()
    assert audit.verdict.headline in audit._repr_html_()


def test_what_votes_cannot_do_is_refused():
    with pytest.raises(ValueError, match="pass y_prob"):
        audit_labels([0, 1, 0])
    with pytest.raises(ValueError, match="leave transition_matrix out"):
        NoisyLabelClassifier(transition_matrix=np.eye(2)).fit([[0], [1]], Votes.from_wide([0, 1]))
    with pytest.raises(ValueError, match="labellers with 200 classes"):
        audit_labels(Votes(np.arange(2000), np.arange(2000), np.arange(2000) % 200))


def test_a_random_sample_is_recognised_where_many_rows_have_the_same_votes():
    truth, table = panel([coin(0.7)] * 4, 3000)
    for seed in range(5):
        is_drawn = np.random.default_rng(seed).random(len(truth)) < 0.04
        audit = audit_labels(Votes.from_wide(table), y_verified=np.where(is_drawn, truth, None))
        assert audit.is_measured
    is_disputed = np.isin(np.arange(len(truth)), np.argsort(audit.error_probability)[-100:])
    picked = audit_labels(Votes.from_wide(table), y_verified=np.where(is_disputed, truth, None))
    assert not picked.is_measured


def test_tables_of_the_items_in_another_order_are_refused():
    truth, table = panel([coin(0.9)] * 2, 30)
    items = [f"item {number}" for number in range(30)]  # "item 10" sorts before "item 2"
    votes = Votes(np.repeat(items, 2), [0, 1] * 30, table.ravel())
    X, answers = pd.DataFrame(0.1 + 0.7 * np.eye(3)[truth], items), pd.Series(truth, items)
    model = NoisyLabelClassifier(LogisticRegression(), random_state=0)
    for name, call in [
        ("X", lambda: model.fit(X, votes)),
        ("X", lambda: audit_labels(votes, X=X)),
        ("y_prob", lambda: audit_labels(votes, X)),
        ("y_verified", lambda: audit_labels(votes, y_verified=answers)),
        ("y_verified", lambda: audit_labels(votes).with_answers(answers)),
    ]:
        with pytest.raises(ValueError, match=rf"Pass {name}\.loc\[votes\.items\]"):
            call()
    assert model.fit(X.loc[votes.items], votes).score(X, truth) > 0.9
    shuffled = X.set_axis(np.arange(30)[::-1])  # an array of votes has no items to disagree with
    assert model.fit(shuffled, Votes.from_wide(table)).score(X, truth) > 0.9


@pytest.mark.parametrize("learner", [None, LogisticRegression()], ids=["built-in", "logistic"])
def test_held_out_scores_without_signal_neither_judge_votes_nor_bend_predictions(learner):
    # Copies are held out together, so each class is scored by a model that never saw it.
    truth, table = panel([coin(0.9)] * 3, 90)
    X, votes = np.eye(3)[truth], Votes.from_wide(table)
    model = NoisyLabelClassifier(learner, random_state=0).fit(X, votes)
    assert model.score(X, truth) == 1
    assert model.label_posterior_ == pytest.approx(audit_labels(votes).label_posterior, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_weak_scores_do_not_pass_for_sure_ones_under_heavy_noise(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=800)
    item, worker = np.arange(800).repeat(9), np.tile(np.arange(9), 800)
    votes = Votes(item, worker, np.where(rng.random(7200) < 0.75, truth[item], 1 - truth[item]))
    weak = np.where(rng.random(800) < 0.6, truth, 1 - truth) * 0.2 + 0.4
    alone, beside = audit_labels(votes), audit_labels(votes, weak + 0.01 * rng.normal(size=800))
    assert error(beside, truth) < error(alone, truth) + 0.02
    assert beside._fit.model.panel.correlation < alone._fit.model.panel.correlation + 0.1
