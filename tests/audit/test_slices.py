import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unflip import NoisyLabelClassifier, audit_labels
from unflip._features.conditions import list_conditions

N_ROWS = 3000


def table(seed=0):
    rng = np.random.default_rng(seed)
    words = rng.choice(["my", "card", "late", "app", "help", "now", "fee"], (N_ROWS, 4))
    notes = [f"{' '.join(row)} {n % 50}" for n, row in enumerate(words)]
    columns = {
        "note": pd.Series(notes) + np.where(rng.random(N_ROWS) < 0.12, ", Refund!", ""),
        "city": rng.choice(["Leeds", "York", "Hull", "Bath"], N_ROWS),
        "amount": np.where(rng.random(N_ROWS) < 0.12, np.nan, rng.uniform(0, 600, N_ROWS)),
        "day": np.datetime64("2024-01-01") + rng.integers(100, size=N_ROWS).astype("m8[D]"),
    }
    return pd.DataFrame(columns)


def measured(data, y, X, seed=0, n=250):
    rows = np.random.default_rng(seed).choice(N_ROWS, n, replace=False)
    known = {"y_verified": data.verified(rows), "inclusion_probability": n / N_ROWS}
    return audit_labels(y, data.y_prob, X=X, **known)


@pytest.mark.parametrize(
    ("rule", "pattern"),
    [
        (lambda X: X["note"].str.contains("Refund"), "note contains '(refund|,|!)'"),
        (lambda X: X["amount"].isna(), "amount is missing"),
        (lambda X: X["day"] > "2024-03-25", r"day is after 2024-03-2\d"),
        (
            lambda X: (X["city"] == "Leeds") & (X["amount"] > 300),
            "city is 'Leeds' and amount is over (2[789]|3[0-3])0",
        ),
    ],
    ids=["word", "gap", "date", "pair"],
)
def test_a_rule_is_named_with_its_size_rate_and_mix_up(gaussians, rule, pattern):
    data, X = gaussians([[0.95, 0.05], [0.05, 0.95]]), table()
    matches = rule(X).to_numpy()
    y = np.where(matches, 0, data.y)
    slices = measured(data, y, X).error_slices()
    first = slices.iloc[0]
    assert slices["slice"].str.fullmatch(pattern)[0], first["slice"]
    assert first["rows"] == pytest.approx(matches.sum(), rel=0.2)
    assert first["low"] < np.mean((y != data.truth)[matches]) < first["high"]
    assert (first["label"], first["true_label"]) == (0, 1)


def test_a_groups_interval_holds_where_its_chosen_rows_are_worse_than_its_others(gaussians):
    n_covered = 0
    for seed in range(10):
        data, X = gaussians(np.eye(2), seed=seed), table(seed)
        in_leeds, is_large = (X["city"] == "Leeds").to_numpy(), (X["amount"] > 400).to_numpy()
        is_wrong, rng = in_leeds & is_large, np.random.default_rng([seed, 1])
        y, scores = data.truth ^ is_wrong, np.where(is_wrong[:, None], 1 - data.proba, data.proba)
        chance = np.where(is_wrong & (rng.random(N_ROWS) < 0.5), 1, 0.04)
        answers = data.verified(np.flatnonzero(rng.random(N_ROWS) < chance))
        audit = audit_labels(y, scores, y_verified=answers, inclusion_probability=chance)
        found = audit.error_slices(X[["city"]]).set_index("slice").loc["city is 'Leeds'"]
        n_covered += found["low"] <= is_large[in_leeds].mean() <= found["high"]
    assert n_covered >= 9


def test_class_conditional_noise_names_only_labels(gaussians):
    names = []
    for seed in range(10):
        data = gaussians([[0.95, 0.05], [0.4, 0.6]], seed=seed)
        X = table(seed).assign(first=data.X[:, 0], second=data.X[:, 1])  # these follow the class
        names += measured(data, data.y, X, seed).error_slices()["slice"].tolist()
    assert names.count("label is 0") == 10
    assert len(names) <= 11


def test_nothing_is_named_before_a_measurement(gaussians):
    data = gaussians([[0.95, 0.05], [0.4, 0.6]])
    slices = (
        audit_labels(data.y, data.y_prob, X=table()).assuming_class_conditional().error_slices()
    )
    assert slices.empty
    assert list(slices) == list(measured(data, data.y, None).error_slices())


def test_the_classifier_names_an_arrays_column_from_planned_answers(rule):
    data = rule()
    audit = NoisyLabelClassifier(random_state=0).fit(data.X, data.y).audit_
    plan = audit.plan_verification(200, random_state=0)
    audit = audit.with_answers(data.verified(plan.rows), plan.inclusion_probability)
    assert "x2 is over" in audit.error_slices()["slice"][0]
    named = pd.DataFrame(data.X, columns=["a", "b", "region"])
    assert "region is over" in audit.error_slices(named)["slice"][0]
    with pytest.raises(ValueError, match="X has 5 rows, but y has 2000"):
        audit.error_slices(named[:5])


@given(st.lists(st.floats(-(2**40), 2**40, width=32), min_size=1, max_size=40))
def test_a_cut_holds_for_the_rows_that_its_words_say(values):
    for condition in list_conditions(pa.table({"x": values})):
        if (words := str(condition)) != "x is missing":
            cut = float(words.split()[-1].replace(",", ""))
            expected = np.greater(values, cut) == words.startswith("x is over")
            assert condition.holds().tolist() == expected.tolist()
