import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unflip.app.review.session import Session

SKILLS = {"w1": 0.9, "w2": 0.7, "w3": 0.7, "w4": 0.0, "=w5": 0.0}
LONG = ("--label", "label", "--labeller", "worker", "--id", "item", "--out", "out")
WIDE = (*(word for name in SKILLS for word in ("--label", name)), "--out", "out")


@pytest.fixture
def wide(pets):
    rng, truth = np.random.default_rng(0), pets["truth"]
    votes = {
        name: truth.where(rng.random(len(truth)) < skill, rng.permutation(truth))
        for name, skill in SKILLS.items()
    }
    return pd.DataFrame({"item": "pet-" + pets["id"].astype(str), **votes})


@pytest.fixture
def long(wide):
    return wide.melt("item", var_name="worker", value_name="label")


def results(name):
    return pd.read_csv(f"out/{name}.csv", encoding="utf-8-sig")


def test_both_layouts_give_one_row_an_item_and_the_labellers(unflip, wide, long, pets):
    long.assign(seconds=np.arange(len(long))).to_csv("long.csv", index=False)
    said = unflip("audit", "long.csv", *LONG)
    rows, labellers = results("rows"), results("labellers")
    assert rows["item"].tolist() == wide["item"].tolist()
    wrong = rows[["plurality_vote", "final_label"]].ne(pets["truth"], axis=0).mean()
    assert wrong["final_label"] < 0.07 < wrong["plurality_vote"]
    assert labellers["labeller"][labellers["note"] == "guesses"].tolist() == ["'=w5", "w4"]
    assert "1,200 votes by 5 labellers" in said
    assert "differ between an item's votes: ['seconds']" in said
    assert not Path("out/model.unflip").exists()

    wide.to_csv("wide.csv", index=False)
    summary = unflip("audit", "wide.csv", *WIDE[:-1], "other", "--json")
    assert pd.read_csv("other/rows.csv")["final_label"].equals(rows["final_label"])
    assert sorted(summary["labellers"]["guesses"]) == ["=w5", "w4"]


def test_an_untidy_export_gives_the_same_votes(dataset, long):
    long.to_csv("clean.csv", index=False)
    untidy = long.copy()
    untidy.loc[::7, "label"] = untidy["label"].str.upper()
    untidy.loc[::5, ["item", "worker"]] += " "
    skipped = pd.DataFrame({"item": ["pet-1"], "worker": [None], "label": [None]})
    pd.concat([untidy, skipped]).to_csv("untidy.csv", index=False)
    clean, untidy = (
        dataset(file=f"{name}.csv", out=name, labeller="worker", item="item").votes.to_frame()
        for name in ("clean", "untidy")
    )
    assert untidy.equals(clean)


def test_the_model_learns_from_features_and_never_from_the_votes(unflip, wide, pets):
    wide.loc[:4, list(SKILLS)] = None
    wide.assign(weight=pets["weight"]).to_parquet("wide.parquet")
    summary = unflip("audit", "wide.parquet", *WIDE, "--json")
    assert list(summary["columns_used"]) == ["weight"]
    assert pd.read_parquet("out/rows.parquet")["final_label"].eq(pets["truth"]).mean() > 0.95
    pets[["weight"]].to_csv("new.csv", index=False)
    unflip("predict", "out/model.unflip", "new.csv", "--out", "predicted.csv")
    assert pd.read_csv("predicted.csv")["predicted_label"].eq(pets["truth"]).mean() > 0.9


def test_an_item_without_a_vote_or_a_feature_gets_no_label(unflip, wide):
    wide.loc[0, list(SKILLS)] = "?"
    wide.to_csv("wide.csv", index=False)
    said = unflip("audit", "wide.csv", *WIDE, "--unlabelled", "?")
    assert results("rows")["final_label"].isna().tolist() == [True] + [False] * 239
    assert "1 row without a vote" in said


def test_answers_follow_items_and_the_votes_show_only_afterwards(unflip, long, wide, pets, fill_in):
    truth = dict(zip(wide["item"], pets["truth"], strict=True))
    long.to_csv("long.csv", index=False)
    unflip("audit", "long.csv", *LONG)
    row = Session(Path("out")).row(3)
    assert row.cells == {"item": "pet-4"}
    assert dict(row.votes) == wide.drop(columns="item").loc[3].to_dict()
    answered = fill_in(by=lambda row: "fish" if row["item"] == "pet-4" else truth[row["item"]])
    long[::-1].to_csv("long.csv", index=False)
    unflip("audit", "long.csv", *LONG)
    rows = results("rows")
    assert set(rows["item"][rows["final_label_source"] == "answer"]) == {*wide["item"][answered]}
    assert json.loads(Path("out/summary.json").read_text())["is_measured"]
    assert results("labellers").set_index("labeller").loc["w1", "low"] > 0.7


def test_a_verified_label_may_stand_on_any_of_an_items_rows(dataset, long):
    long.loc[len(long) - 1, "checked"] = "ant"
    long.to_csv("long.csv", index=False)
    read = dataset(file="long.csv", labeller="worker", item="item", verified="checked")
    assert read.label_arguments()["y_verified"].tolist() == [None] * 239 + ["ant"]
    assert read.votes[0].to_frame()["label"].sort_values().tolist() == sorted(long["label"][::240])


def test_a_labeller_without_an_id_makes_each_row_an_item(dataset, pets):
    pets.assign(who=np.arange(len(pets)) % 4).to_csv("pets.csv", index=False)
    read = dataset(labeller="who")
    assert read.votes.counts.tolist() == [1] * len(pets)
    assert read.set_aside == {"label": "votes", "who": "votes"}


@pytest.mark.parametrize(
    ("names", "more"),
    [
        ({}, {"seconds": np.arange(1200)}),
        ({"worker": "source"}, {"text": "the same"}),
        ({"item": "sentence"}, {}),
    ],
)
def test_a_row_for_each_vote_is_recognised(dataset, long, names, more):
    long.rename(columns=names).assign(**more).to_csv("long.csv", index=False)
    worker, item = (names.get(name, name) for name in ("worker", "item"))
    with pytest.raises(ValueError, match=f'--labeller "{worker}" --id "{item}"'):
        dataset(file="long.csv")
    assert dataset(file="long.csv", group=item).votes is None


def test_repeated_customers_are_not_taken_for_votes(dataset, pets):
    pets.assign(id=pets["id"] // 3, annotator=pets["colour"]).to_csv("pets.csv", index=False)
    assert dataset().votes is None


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"other_labels": ("item",)}, "either --label for each"),
        ({}, {"labeller": "label"}, "'label' is named by two options"),
        ({}, {"item": None}, "looks like a row for each vote"),
        ({}, {"labeller": None}, "looks like a row for each vote"),
        ({"item": lambda t: t["item"].mask(t.index == 2)}, {}, "'item' is empty in row 4"),
        ({"gold": lambda t: t["label"]}, {"verified": "gold"}, "about one item, but differ"),
    ],
)
def test_unclear_votes_are_refused_with_the_cause(dataset, long, change, options, message):
    long.assign(**change).to_csv("long.csv", index=False)
    with pytest.raises(ValueError, match=message):
        dataset(file="long.csv", **{"labeller": "worker", "item": "item"} | options)


def test_other_labellers_columns_are_pointed_out(dataset, wide, pets):
    more = {"colour": pets["colour"], "final_label": pets["truth"], "w2": wide["w2"].str.upper()}
    wide.assign(**more).to_csv("wide.csv", index=False)
    (note,) = dataset(file="wide.csv", label="w1", ignore=("w4",)).table.notes
    assert note.startswith("['w2', 'w3', '=w5'] hold the same classes as 'w1'")
    # Many features say yes or no.
    wide.eq("cat").assign(item=wide["item"]).to_csv("flags.csv", index=False)
    assert not dataset(file="flags.csv", label="w1", out="flags").table.notes
