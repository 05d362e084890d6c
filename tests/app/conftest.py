import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

from unflip.app.cli import app
from unflip.app.columns import build_features
from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions, Source

CLASSES = np.array(["bird", "cat", "dog"])
SOUNDS = np.array([["tweet", "wing"], ["miaow", "café"], ["woof", "naïve"]])


def make_pets(n=240, seed=0):
    """A table of every kind of column. A quarter of the cats are labelled as dogs."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, n)
    label = np.where((truth == 1) & (rng.random(n) < 0.25), 2, truth)
    filler = ["the", "a", "it's", "small,", "très"]
    return pd.DataFrame(
        {
            "id": np.arange(1, n + 1),
            "weight": (4 * truth - 2 + rng.normal(size=n)).round(2),
            "price": (500 + 900 * truth + 2000 * rng.random(n)).round(2),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D"),
            "tame": rng.random(n) < 0.5,
            "colour": rng.choice(["red", "blue", "dark green"], n),
            "note": [" ".join(rng.choice([*SOUNDS[k], *filler], 6)) for k in truth],
            "label": CLASSES[label],
            "truth": CLASSES[truth],
        }
    )


@pytest.fixture(name="make_pets", scope="session")
def make_pets_fixture():
    return make_pets


@pytest.fixture
def pets():
    return make_pets()


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def unflip():
    """Run the command, which must end with the given status and no exception."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status:
            return result.stderr.splitlines()[-1]
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture(scope="session")
def learner_input():
    """Return all that the classifier would be given for a file, and the columns' fates."""

    def read(name, **options):
        options = AuditOptions(Source(Path(name)), "label", Path("out"), **options)
        dataset = Dataset.read(options)
        encoded = build_features(dataset)
        X, fates = encoded.matrix, encoded.used | encoded.left_out
        X = X.toarray() if sparse.issparse(X) else X
        return X, dataset.label_arguments()["y"].tolist(), fates

    return read


@pytest.fixture
def audit_quickly(unflip, pets):
    """Audit pets.csv by ready-made probabilities, for tests that are not about learning."""
    pets.to_csv("pets.csv", index=False)
    nearness = np.exp(-0.5 * (pets[["weight"]].to_numpy() - [-2, 2, 6]) ** 2)
    noisy = nearness / nearness.sum(axis=1, keepdims=True) @ [[1, 0, 0], [0, 0.75, 0.25], [0, 0, 1]]
    np.save("proba.npy", noisy)

    def run(*more, file="pets.csv", probabilities="proba.npy", out="out", status=0):
        options = ["--label", "label", "--probabilities", probabilities, "--out", out]
        return unflip("audit", file, *options, *more, status=status)

    return run


@pytest.fixture(scope="session")
def fill_in():
    """Fill in a workbook's first `n` empty answers, by a function of each row's cells."""

    def fill(n=None, path="out/review.xlsx", to=None, by=lambda row: row["truth"]):
        book = openpyxl.load_workbook(path)
        header, *rows = book["review"].rows
        names = [cell.value for cell in header]
        at, numbers = names.index("true_label"), []
        for row in [row for row in rows if row[at].value is None][:n]:
            row[at].value = by({name: cell.value for name, cell in zip(names, row, strict=True)})
            numbers.append(row[0].value)
        book.save(to or path)
        return np.array(numbers) - 2  # their positions in the table

    return fill


@pytest.fixture(scope="session")
def dataset():
    """Return what the next audit would start from."""

    def read(*answers, file="pets.csv", label="label", out="out", **options):
        paths = tuple(map(Path, answers))
        return Dataset.read(
            AuditOptions(Source(Path(file)), label, Path(out), answers=paths, **options)
        )

    return read
