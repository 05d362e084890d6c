"""What earlier releases saved must open in this one. The scripts in fixtures/ wrote these files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unflip._features import embedding
from unflip._model_file.schema import read_model, write_model
from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions, Source

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(FIXTURES.glob("format-*/*.unflip"))


def table_of(model):
    own = model.with_name(f"{model.stem}-table.csv")
    return own if own.exists() else model.with_name("table.csv")


@pytest.fixture(autouse=True)
def recorded_vectors(monkeypatch):
    """Stand in for the embedding model, with the vectors that it gave."""
    folder = FIXTURES / "format-1"
    texts = pd.read_csv(folder / "embedded-table.csv")["note"]
    vectors = dict(zip(texts, np.load(folder / "embedded-vectors.npy"), strict=True))
    vectors[embedding.PROBE] = read_model(folder / "embedded.unflip").columns.dense[0].probe
    monkeypatch.setenv("UNFLIP_CACHE", "cache")

    class Recording:
        def embed(self, texts, batch_size):
            return [vectors[text] for text in texts]

    monkeypatch.setattr(embedding, "_load", lambda name, download: Recording())


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_saved_models_predict_as_they_did_and_when_saved_again(model, unflip):
    expected = pd.read_csv(model.with_name(f"{model.stem}-expected.csv"))
    if read_model(model).ensemble.shrinkage is not None:
        del expected["error_probability"]  # 0.1 judged labels by the half-corrected probabilities
    write_model(read_model(model), Path("again.unflip"))
    for path in (model, "again.unflip"):
        unflip("predict", path, table_of(model), "--label", "label", "--out", "new.csv")
        found = pd.read_csv("new.csv")[list(expected)]
        pd.testing.assert_frame_equal(found, expected, atol=0.01)
        # Rounding differs between processors, and can send a row down another branch of a tree.
        gaps = abs(found.select_dtypes(float) - expected.select_dtypes(float)).max(axis=1)
        assert np.mean(gaps < 1e-3) > 0.98


def test_a_results_folder_of_the_first_release_goes_on(unflip):
    saved = FIXTURES / "format-1"
    Path("out").mkdir()
    shutil.copy(saved / "review.xlsx", "out")
    shutil.copy(saved / "dense.unflip", "out/model.unflip")
    assert "by another release" in unflip("review", "out", "--no-browser", status=2)
    sheet = pd.read_excel("out/review.xlsx", engine="openpyxl")
    options = ["--label", "label", "--ignore", "truth", "--out", "out", "--json"]
    summary = unflip("audit", saved / "table.csv", *options)
    assert (summary["verified_rows"], summary["is_measured"]) == (len(sheet), True)
    final = pd.read_csv("out/rows.csv")["final_label"]
    assert final[sheet["row"] - 2].tolist() == sheet["true_label"].tolist()
    (copy,) = Path("out/earlier-answers").iterdir()
    assert copy.read_bytes() == (saved / "review.xlsx").read_bytes()


def test_a_workbook_of_the_first_release_opens():
    table, workbook = FIXTURES / "format-1" / "table.csv", FIXTURES / "format-1" / "review.xlsx"
    options = AuditOptions(Source(table), "label", Path("out"), answers=(workbook,))
    told, sheet = (
        Dataset.read(options).label_arguments(),
        pd.read_excel(workbook, engine="openpyxl"),
    )
    rows = sheet["row"] - 2
    assert told["y_verified"][rows].tolist() == sheet["true_label"].tolist()
    np.testing.assert_allclose(told["inclusion_probability"][rows], sheet["inclusion_probability"])
