"""A rerun keeps what answers do not change."""

import html
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unflip import load_model
from unflip._training.first_fit import FirstFit
from unflip.app.kept import KEPT, kept


def regions(n_rows, seed):
    """A rule calls every b of one region an a, which a model of the labels learns."""
    rng = np.random.default_rng(seed)
    truth, region = rng.choice(["a", "b"], n_rows), rng.normal(size=n_rows)
    size = 4 * (truth == "b") + rng.normal(size=n_rows)
    label = np.where(region > 0.2, "a", truth)
    return pd.DataFrame({"size": size, "region": region, "label": label, "truth": truth}).round(3)


@pytest.fixture
def trainings(monkeypatch):
    tasks, train = [], FirstFit.of
    monkeypatch.setattr(FirstFit, "of", lambda task: tasks.append(task) or train(task))
    return tasks


@pytest.fixture
def audit(unflip):
    regions(500, 0).to_csv("t.csv", index=False)
    options = ["--label", "label", "--ignore", "truth", "--json", "--out"]
    return lambda out="out": unflip("audit", "t.csv", *options, out)


def test_answers_reach_the_labels_and_the_model_without_training_again(audit, fill_in, trainings):
    new = regions(1000, 1)
    audit()
    assert load_model("out/model.unflip").score(new, new["truth"]) < 0.85
    fill_in()
    shutil.copytree("out", "other", ignore=shutil.ignore_patterns(KEPT))
    summary = audit()
    assert len(trainings) == 1
    assert load_model("out/model.unflip").score(new, new["truth"]) > 0.92
    rows = pd.read_csv("out/rows.csv")
    assert np.mean(rows["final_label"] == rows["truth"]) > 0.95

    assert audit("other")["errors_left"] == summary["errors_left"]
    assert len(trainings) == 2
    for name in "rows.csv", "model.unflip":
        assert Path("other", name).read_bytes() == Path("out", name).read_bytes()


def test_the_terminal_the_report_and_the_summary_name_the_rule_and_the_rounds(
    audit, fill_in, unflip
):
    audit()
    for _ in range(2):
        fill_in()
        summary = audit()
    said = unflip("audit", "t.csv", "--label", "label", "--ignore", "truth", "--out", "out")
    report = html.unescape(Path("out/report.html").read_text("utf-8"))
    worst, history = summary["error_slices"][0], summary["errors_left_history"]
    assert "region" in worst["slice"]
    assert (worst["label"], worst["true_label"]) == ("a", "b")
    assert f"{worst['slice']}: {worst['error_rate']:.0%} of {worst['rows']} rows" in said
    assert worst["slice"] in report
    assert [figure["verified_rows"] for figure in history] == [100, 200]
    for figure in history:
        line = "{value:.1%} ({low:.1%} to {high:.1%}) after {verified_rows} answers"
        assert line.format(**figure) in said
        assert f"After {figure['verified_rows']} answers" in report


@pytest.mark.parametrize(("n_rows", "size"), [(6000, 250), (3000, 150)])
def test_later_workbooks_grow_with_the_classes_up_to_a_twentieth(unflip, fill_in, n_rows, size):
    truth = np.arange(n_rows) % 25
    label = (truth + (np.arange(n_rows) % 7 == 0)) % 25
    pd.DataFrame({"label": label, "truth": truth}).to_csv("t.csv")
    np.save("p.npy", 0.01 + 0.75 * np.eye(25)[truth])
    arguments = "audit", "t.csv", "--label", "label", "--probabilities", "p.npy", "--out", "out"
    assert unflip(*arguments, "--json")["rows_to_review"] == 100
    fill_in()
    assert unflip(*arguments, "--json")["rows_to_review"] == size


def test_an_edited_cell_and_a_new_class_are_trained_on(audit, fill_in, trainings):
    audit()
    table = pd.read_csv("t.csv")
    table.loc[7, "size"] += 1
    table.to_csv("t.csv", index=False)
    audit()
    fill_in(30, by=lambda row: "new: c" if float(row["size"]) > 4 else row["truth"])
    audit()
    assert [task.labels.n_classes for task in trainings] == [2, 2, 3]
    assert load_model("out/model.unflip").classes_.tolist() == ["a", "b", "c"]


class Intruder:
    def __reduce__(self):
        return os.mkdir, ("intruded",)


def test_only_what_this_user_kept_of_the_same_input_is_unpickled(monkeypatch):
    monkeypatch.setenv("UNFLIP_CACHE", "theirs")
    kept(Path(), "input", Intruder)
    monkeypatch.setenv("UNFLIP_CACHE", "mine")
    assert kept(Path(), "input", lambda: 1) == kept(Path(), "input", lambda: 2) == 1
    assert not Path("intruded").exists()
    assert kept(Path(), "other input", lambda: 3) == 3
    Path(KEPT).write_bytes(Path(KEPT).read_bytes()[:-1])
    assert kept(Path(), "other input", lambda: 4) == 4
    assert os.name == "nt" or Path("mine/signing-key").stat().st_mode & 0o077 == 0


def test_without_a_cache_folder_the_work_is_done_each_time(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("UNFLIP_CACHE", "file/cache")
    assert [kept(Path(), "input", lambda n=n: n) for n in (1, 2)] == [1, 2]
