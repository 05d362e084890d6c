"""The command and the classifier on pictures, with a stand-in for the network."""

import base64
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from unflip import NoisyLabelClassifier, load_model
from unflip._features import images
from unflip._features.images import ImageEmbedding, choose_image_encoder
from unflip._pictures.paths import UnreadablePictureWarning
from unflip.app.cli import app

COLOURS = ("red", "blue")
MISFILED = {f"blue/{number}.png" for number in range(0, 16, 2)}


class MeanColour:
    size = (160, 160)

    def __init__(self):
        self.probe, self.n_seen = np.full(3, 3**-0.5, np.float32), 0

    def embed(self, pictures):
        self.n_seen += len(pictures)
        means = np.array([np.mean(picture, axis=(0, 1)) + 1 for picture in pictures])
        return means / np.linalg.norm(means, axis=1, keepdims=True)


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("network").mkdir()
    Path("network/config.json").write_text('{"architecture": "mean_colour"}')
    network = MeanColour()
    monkeypatch.setattr(images, "_load", lambda folder, stamp: network)
    return network


@pytest.fixture
def photos(paint):
    """Even numbers are red and odd ones blue. Eight red ones are among the blue."""
    for number in range(100):
        colour = COLOURS[number % 2]
        folder = "blue" if f"blue/{number}.png" in MISFILED else colour
        paint(Path(f"photos/{folder}/{number}.png"), colour, seed=number)


def unflip(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join((result.stderr if status else result.stdout).split())


def test_a_folder_is_audited_answered_and_predicted(photos, network, paint):
    Path("photos/red/cut.png").write_bytes(Path("photos/blue/1.png").read_bytes()[:100])
    Path("photos/blue/page.png").write_text("<html>")
    Path("photos/notes.txt").touch()
    paint(Path("photos/loose.jpg"), "red")
    said = unflip("audit", "photos", "--embed", "network")
    assert "blue/page.png (not a picture), red/cut.png (damaged)" in said
    assert "notes.txt" in said
    rows = pd.read_csv("photos-unflip/rows.csv", index_col="image")
    assert set(rows.index[rows["error_probability"] > 0.5]) == MISFILED
    assert rows["suggested_label"]["loose.jpg"] == "red"
    report = Path("photos-unflip/report.html").read_text(encoding="utf-8")
    assert report.count("data:image/webp") == len(MISFILED)
    assert network.n_seen == 101

    book = openpyxl.load_workbook("photos-unflip/review.xlsx")
    header, *asked = book["review"].rows
    cells = dict(zip((cell.value for cell in header), asked[0], strict=True))
    link = cells["picture"].hyperlink.target.replace("\\", "/")
    assert link == f"../photos/{cells['image'].value}"
    cells["true_label"].value = "red"
    book.save("photos-unflip/review.xlsx")
    assert (
        json.loads(unflip("audit", "photos", "--embed", "network", "--json"))["verified_rows"] == 1
    )

    paint(Path("new/a.png"), "red", seed=200)
    shutil.copy("photos/blue/1.png", "new/b.png")
    Path("new/c.png").touch()
    assert "c.png (not a picture)" in unflip("predict", "photos-unflip/model.unflip", "new")
    assert list(pd.read_csv("new-predicted.csv")["predicted_label"][:2]) == ["red", "blue"]
    assert network.n_seen == 102


def test_probabilities_need_no_network_and_show_pictures_only(photos, network):
    paths = sorted(Path("photos").glob("*/*"))
    is_red = np.array([int(path.stem) % 2 == 0 for path in paths])
    np.save("proba.npy", np.where(is_red[:, None], [0.15, 0.85], [0.99, 0.01]))
    table = pd.DataFrame({"file": map(str, paths), "label": [path.parent.name for path in paths]})
    Path("secret.png").write_text("a password")
    table.loc[0, "file"] = "secret.png"
    table.to_csv("table.csv", index=False)
    unflip("audit", "table.csv", "--label", "label", "--probabilities", "proba.npy")
    report = Path("table-unflip/report.html").read_text(encoding="utf-8")
    shown = [base64.b64decode(found) for found in re.findall(r'webp;base64,([^"]+)', report)]
    assert [content[8:12] for content in shown] == [b"WEBP"] * (len(MISFILED) - 1)
    assert "a password" not in report
    assert network.n_seen == 0


def test_without_a_model_the_message_has_a_command(photos):
    assert "unflip audit photos --embed timm/" in unflip("audit", "photos", status=2)


def test_which_columns_are_embedded(paint):
    here, gone = pa.array([paint(Path("a.png"))]), pa.array(["gone.png"])
    assert choose_image_encoder("file", here, "network").model == str(Path("network").resolve())
    for embed in (None, "Xenova/all-MiniLM-L6-v2"):
        assert "need --embed timm/" in choose_image_encoder("file", here, embed)
        assert choose_image_encoder("file", gone, embed) is None
    assert "not found, such as gone.png" in choose_image_encoder("file", gone, "network")


def test_a_changed_file_is_embedded_again_and_a_changed_network_refused(paint, network):
    encoder, cells = ImageEmbedding.fit("file", "network"), pa.array(["a.png", None])
    paint(Path("a.png"), "red")
    assert encoder.encode(cells, None)[0].argmax() == 0
    paint(Path("a.png"), "blue")
    vector, missing = encoder.encode(cells, None)
    assert vector.argmax() == 2
    assert np.isnan(missing).all()

    network.probe = np.array([1, 0, 0], np.float32)
    with pytest.raises(ValueError, match="not the model that was trained on"):
        encoder.encode(pa.array([paint(Path("b.png"), seed=1)]), None)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setitem(sys.modules, "unflip._pictures.network", None)
    with pytest.raises(ValueError, match=r"`images` extra"):
        ImageEmbedding.fit("file", str(Path(__file__).parent))


def test_the_classifier_takes_a_list_of_paths(photos):
    paths = sorted(Path("photos").glob("*/*"))
    model = NoisyLabelClassifier(embed="network", random_state=0)
    model.fit(paths, [path.parent.name for path in paths]).save("model.unflip")
    Path("network").rename("moved")
    model = load_model("model.unflip", embed="moved")
    assert list(model.predict(paths)) == [COLOURS[int(path.stem) % 2] for path in paths]
    with pytest.warns(UnreadablePictureWarning, match=r"gone.png \(not found\)"):
        model.predict(["gone.png"])


def test_answers_follow_a_picture_to_another_class(photos):
    unflip("audit", "photos", "--embed", "network")
    review = pd.read_excel("photos-unflip/review.xlsx", engine="openpyxl")
    review["true_label"] = [COLOURS[int(Path(path).stem) % 2] for path in review["image"]]
    review.to_csv("answers.csv", index=False)
    command = ["audit", "photos", "--embed", "network", "--json"]
    unflip(*command, "--answers", "answers.csv")
    moved = Path("photos", review["image"][0])
    moved.rename(Path("photos", "blue" if moved.parent.name == "red" else "red", moved.name))
    assert json.loads(unflip(*command))["verified_rows"] == len(review)
