from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unflip._model_file.container import write_record


@pytest.fixture(scope="module")
def model(tmp_path_factory, make_pets, unflip):
    folder = tmp_path_factory.mktemp("trained")
    make_pets(1000).to_csv(folder / "pets.csv", index=False, date_format="%d/%m/%Y")
    options = ["--label", "label", "--ignore", "truth", "--group", "id", "--out", folder]
    unflip("audit", folder / "pets.csv", *options)
    return folder / "model.unflip"


@pytest.fixture
def new(make_pets):
    table = make_pets(200, seed=1)
    table.to_csv("new.csv", index=False)
    return table


def test_predictions_follow_the_true_classes_and_find_wrong_labels(model, new, unflip):
    new.loc[:1, "label"] = ["", "eel"]
    new.to_csv("new.csv", index=False)
    said = unflip("predict", model, "new.csv", "--label", "label")
    assert "Wrote 200 rows to new-predicted.csv" in said
    assert "1 row with a label that the model does not know" in said
    rows = pd.read_csv("new-predicted.csv")
    assert list(rows) == [*new, "predicted_label", "predicted_probability", "error_probability"]
    assert np.mean(rows["predicted_label"] == new["truth"]) > 0.9
    assert rows["error_probability"].isna().tolist() == [True] * 2 + [False] * 198
    error, wrong = rows["error_probability"], new["label"] != new["truth"]
    assert error[wrong].mean() > 0.6 > 0.1 > error[~wrong].mean()


def test_batches_formats_and_column_order_do_not_matter(model, new, unflip, monkeypatch):
    unflip("predict", model, "new.csv", "--out", "whole.parquet")
    new.drop(columns="label").iloc[:, ::-1].rename(columns=str.upper).to_parquet("new.parquet")
    unflip("predict", model, "new.parquet")
    monkeypatch.setattr("unflip.app.tables.table.BATCH_ROWS", 70)
    unflip("predict", model, "new.csv", "--out", "parts.csv")
    whole = pd.read_parquet("whole.parquet")["predicted_probability"]
    for rows in (pd.read_csv("parts.csv"), pd.read_parquet("new-predicted.parquet")):
        np.testing.assert_allclose(rows["predicted_probability"], whole, atol=1e-4)


def test_one_row_of_gaps_and_unseen_values_with_a_date_as_in_training(model, unflip):
    Path("one.csv").write_text("weight,price,seen,tame,colour,note\n-2,,01/02/2024,,mauve,\n")
    unflip("predict", model, "one.csv")
    assert pd.read_csv("one-predicted.csv")["predicted_label"].tolist() == ["bird"]


def test_bad_input_is_refused_and_writes_nothing(model, new, unflip):
    def refusal(*arguments):
        return unflip("predict", *arguments, status=2)

    new.drop(columns="price").to_csv("less.csv", index=False)
    new.assign(price="dear").to_csv("words.csv", index=False)
    write_record(Path("other.unflip"), {"classes": [1, 2]})
    assert "no column 'price'" in refusal(model, "less.csv")
    assert "Column 'price' holds 'dear'" in refusal(model, "words.csv")
    assert "would overwrite" in refusal(model, "new.csv", "--out", "new.csv")
    assert "ends in .csv" in refusal(model, "new.csv", "--out", "review.xlsx")
    assert "not a model" in refusal("new.csv", "new.csv")
    assert "not a model" in refusal("other.unflip", "new.csv")
    assert len(list(Path().iterdir())) == 4
