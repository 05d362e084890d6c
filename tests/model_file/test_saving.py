"""Models pass between Python and the command through their file."""

import datetime as dt
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from unflip import NoisyLabelClassifier, load_model
from unflip._learners.builtin import growing
from unflip.app.options import Source
from unflip.app.predict import run_predict

N = 120


@pytest.fixture(autouse=True)
def quickly_in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(growing, "SETTINGS", replace(growing.SETTINGS, most_trees=8))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    truth = np.arange(N) % 2
    words = rng.integers(40, size=(N, 6)) + 25 * truth[:, None]
    columns = {
        "size": 2 * truth + rng.normal(size=N),
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=N), "D"),
        "tame": rng.random(N) < 0.5,
        "town": pd.Categorical(rng.integers(3, size=N)),
        "note": [" ".join(f"word{word}" for word in row) for row in words],
        "vector": (truth[:, None] + rng.normal(size=(N, 3))).tolist(),
        "label": np.where(rng.random(N) < 0.15, 1 - truth, truth),
        "checked": np.where(np.arange(N) < 40, truth, None),
    }
    return pd.DataFrame(columns)


FORMS = {
    "table": lambda table: table.iloc[:, :6],
    "texts": lambda table: table["note"].tolist(),
    "array": lambda table: np.array(table["vector"].tolist()),
}


def predict_file(rows, tmp_path):
    rows.to_csv("rows.csv", index=False)
    run_predict(tmp_path / "m.unflip", Source(tmp_path / "rows.csv"), "label", None, None)
    return pd.read_csv("rows-predicted.csv")


@pytest.mark.parametrize("form", FORMS)
def test_a_model_predicts_the_same_when_loaded_and_under_the_command(table, form, tmp_path):
    X, y = FORMS[form](table), table["label"]
    model = NoisyLabelClassifier(random_state=0).fit(X, y, table["checked"])
    model.save("m.unflip")
    loaded, proba = load_model("m.unflip"), model.predict_proba(X)
    assert_array_equal(loaded.predict_proba(X), proba)
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(loaded.audit(X, y).error_probability, model.audit(X, y).error_probability)
    rows = table if form == "table" else pd.DataFrame(X).add_prefix("c").assign(label=y)
    predicted = predict_file(rows, tmp_path)
    assert_allclose(predicted["predicted_probability"], proba.max(axis=1), atol=1e-4)
    if form != "table":
        with pytest.raises(ValueError, match=r"without names, but rows.csv has 7"):
            predict_file(table, tmp_path)


@pytest.mark.parametrize("name", ["dense", "text"])
def test_the_commands_model_finds_its_columns_in_a_data_frame(name, request):
    folder = request.path.parents[1] / "app" / "fixtures" / "format-1"
    rows, expected = pd.read_csv(folder / "table.csv"), pd.read_csv(folder / f"{name}-expected.csv")
    model = load_model(folder / f"{name}.unflip")
    for X in (rows, rows.assign(seen=pd.to_datetime(rows["seen"])).rename(columns=str.upper)):
        # Another processor's rounding can send a row down another branch of one tree.
        assert_allclose(model.predict_proba(X).max(1), expected["predicted_probability"], atol=5e-3)
    assert model.predict(rows).tolist() == expected["predicted_label"].tolist()
    with pytest.raises(ValueError, match=r"Pass a DataFrame with the columns .'colour'"):
        model.predict(rows.to_numpy())


def test_what_cannot_be_saved_is_named_and_leaves_the_old_file(table, tmp_path):
    X, y, path = table[["size"]], table["label"], tmp_path / "m.unflip"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        NoisyLabelClassifier().save(path)
    with pytest.raises(TypeError, match=r"not LogisticRegression.*joblib"):
        NoisyLabelClassifier(LogisticRegression()).fit(X, y).save(path)
    with pytest.raises(TypeError, match="classes are text, numbers or booleans"):
        NoisyLabelClassifier().fit(X, [dt.date(2024, 1, 1 + day) for day in y]).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def circle(record):
    forest = record["sources"][1]["models"][0]
    forest["children"] = forest["roots"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["view"].update(kind="new"), "not know, 'new'. Upgrade"),
        (lambda record: record["input"].update(kind="new"), "not know, 'new'. Upgrade"),
        (lambda record: record["input"]["columns"][0].update(kind="new"), "not know, 'new'"),
        (lambda record: record["sources"][0]["models"][0].update(kind="new"), "not know, 'new'"),
        (lambda record: record["combine"].append({"kind": "new"}), "not know, 'new'"),
        (lambda record: record.pop("noise"), "damaged"),
        (circle, "damaged.*circle"),
    ],
)
def test_records_that_make_no_sense_are_refused(change, message, request):
    folder = request.path.parents[1] / "app" / "fixtures" / "format-1"
    load_model(folder / "hedged.unflip").save("m.unflip")
    with zipfile.ZipFile("m.unflip") as old, zipfile.ZipFile("new.unflip", "w") as new:
        change(record := json.loads(old.read("model.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(record) if name == "model.json" else old.read(name))
    with pytest.raises(ValueError, match=message):
        load_model("new.unflip")
