import numpy as np
import pandas as pd
import pytest

from unflip import Votes, audit_labels

SKILLS = {"good": 0.9, "fair": 0.8, "poor": 0.7, "other": 0.8, "coin": 0.5, "contrary": 0.15}


def make_votes(seed=0, n_rows=800):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=n_rows)
    table = {name: truth ^ (rng.random(n_rows) > skill) for name, skill in SKILLS.items()}
    table["eager"] = truth | (rng.random(n_rows) < 0.4)
    table["twin"] = np.where(np.arange(n_rows) < 700, table["poor"], None)
    return truth, pd.DataFrame(table)


def measured(audit, truth, seed=0):
    plan = audit.plan_verification(100, random_state=seed)
    answers = np.where(np.isin(np.arange(len(truth)), plan.rows), truth, None)
    return audit.with_answers(answers, plan.inclusion_probability)


def actual_accuracy(table, truth):
    return table.eq(truth, axis=0).sum() / table.notna().sum()


def test_the_table_names_who_guesses_inverts_and_copies():
    truth, table = make_votes()
    found = audit_labels(Votes.from_wide(table)).labellers
    notes = {"coin": "guesses", "contrary": "inverts", "twin": "adds nothing"}
    assert found.note[found.note != ""].to_dict() == notes
    assert found.copies.dropna().to_dict() == {"twin": "poor"}
    assert found.votes.tolist() == [800] * 7 + [700]
    assert found.loc["eager", ["true_label", "label"]].tolist() == [0, 1]
    assert (found.accuracy - actual_accuracy(table, truth)).abs().max() < 0.04
    assert (found.low.max(), found.high.min()) == (0, 1)


def test_swapping_two_of_three_classes_is_not_guessing():
    truth = np.arange(300) % 3
    others = np.where(np.random.default_rng(0).random((3, 300)) < 0.8, truth, (truth + 1) % 3)
    found = audit_labels(Votes.from_wide(np.vstack([others, np.array([1, 0, 2])[truth]]).T))
    assert found.labellers.note.tolist() == ["", "", "", "inverts"]


def test_one_label_a_row_has_no_labellers():
    audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
    assert (audit.labellers, audit.labeller_matrices) == (None, None)


@pytest.mark.parametrize("state", ["measured", "assumed"])
def test_intervals_hold_the_accuracy(state):
    holds, widths = [], []
    for seed in range(25):
        truth, table = make_votes(seed)
        audit = audit_labels(Votes.from_wide(table))
        audit = (
            measured(audit, truth) if state == "measured" else audit.assuming_class_conditional()
        )
        found = audit.labellers
        holds += [*actual_accuracy(table, truth)[found.index].between(found.low, found.high)]
        widths += [*(found.high - found.low)]
    assert np.mean(holds) >= 0.92
    assert np.mean(widths) < 0.15


def test_a_rule_that_the_sample_missed_may_be_always_right_or_never():
    rows = np.arange(2000)
    truth, table = rows % 2, np.full((2000, 4), -1)
    table[:1800, 0] = np.where(rows % 10 < 7, 0, -1)[:1800]
    table[:1800, 1] = np.where(rows % 10 < 7, -1, 1)[:1800]
    table[1800::2, 2], table[1801::2, 3] = 0, 0
    answers = np.where((rows < 1800) & (rows % 19 == 0), truth, None)
    votes = Votes.from_wide(table, abstain=-1)
    found = audit_labels(votes, y_verified=answers, inclusion_probability=0.05).labellers
    assert (found.high[2], found.low[3]) == (1, 0)
    assert 0.3 < found.low[0] < 4 / 7 < found.high[0] < 0.75


def test_answers_reveal_a_mistake_that_all_labellers_share():
    looks, table = make_votes()
    truth = looks ^ (np.arange(len(looks)) % 10 < 3)
    before = audit_labels(Votes.from_wide(table))
    after, actual = measured(before, truth), actual_accuracy(table, truth)["good"]
    assert before.labellers.accuracy["good"] > actual + 0.15
    assert after.labellers.low["good"] < actual < after.labellers.high["good"] < 0.85
    left = after.errors_left
    assert left.low < np.mean(after.final_label != truth) < left.high


def test_with_every_row_verified_the_figures_are_counts():
    truth, table = make_votes(n_rows=60)
    found = audit_labels(Votes.from_wide(table), y_verified=truth).labellers
    for column in ("accuracy", "low", "high"):
        assert found[column].to_dict() == pytest.approx(actual_accuracy(table, truth).to_dict())


def test_final_labels_are_merged_from_the_votes_until_there_is_evidence_for_others():
    truth = np.arange(600) % 3
    table = np.column_stack([truth, truth])
    table[:30] = (truth[:30, None] + 1) % 3  # both wrong
    table[30:130, 0], table[130:230, 1] = (truth[30:130] + 1) % 3, (truth[130:230] + 1) % 3
    audit = audit_labels(Votes.from_wide(table), np.eye(3)[truth] * 0.97 + 0.01)
    assert (audit.final_label[:30] == table[:30, 0]).all()
    assert (audit.final_label[30:] == truth[30:]).all()
    assert set(audit.final_label_source) == {"merged votes"}
    assert "overturns the plurality vote on 100 of 600 rows" in audit.verdict.headline
    assumed = audit.assuming_class_conditional()
    assert (assumed.final_label == truth).all()
    assert set(assumed.final_label_source[:30]) == {"suggestion, on your assumption"}


def test_a_verified_row_needs_no_vote():
    truth, table = make_votes(n_rows=100)
    table = table.astype(object)
    table.iloc[0] = None
    votes = Votes.from_wide(table)
    assert audit_labels(votes, y_verified=[truth[0]] + [None] * 99).final_label[0] == truth[0]
    with pytest.raises(ValueError, match="row 0"):
        audit_labels(votes)
