import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unflip.app import audit, terminal
from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions, Source
from unflip.app.writing import write_table

ADDED = ["suggested_label", "error_probability", "final_label", "final_label_source"]


def as_written(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def files(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def test_an_audit_finds_the_noise_and_writes_its_results(make_pets, unflip):
    pets = make_pets(1000)
    wrong = pets["label"] != pets["truth"]
    pets.loc[:9, "label"] = ""
    pets.loc[pets.index[pets["label"] == "cat"][:2], "label"] = ["CAT", "cat "]
    pets.to_csv("pets.csv", index=False)
    before = Path("pets.csv").read_bytes()
    options = ["--ignore", "truth", "--assume", "class-conditional"]
    said = unflip("audit", "pets.csv", "--label", "LABEL", *options)
    assert Path("pets.csv").read_bytes() == before
    written = files("pets-unflip")
    assert set(written) == {
        "report.html",
        "rows.csv",
        "review.xlsx",
        "summary.json",
        "model.unflip",
        "answers.sqlite",
    }
    for part in (
        "'cat' is labelled 'dog'",
        "Left out (identifier): ['id']",
        "Merged ['CAT'] into 'cat'",
        "Merged ['cat ']",
        "10 rows without a label",
        " of 990.",
        "model.unflip holds part of your data (words from the texts",
        "unflip review pets-unflip",
    ):
        assert part in said

    summary = json.loads(written["summary.json"])
    assert (summary["rows"], summary["unlabelled_rows"]) == (1000, 10)
    assert summary["classes"] == ["bird", "cat", "dog"]
    assert summary["noise_rate"]["low"] < wrong.mean() < summary["noise_rate"]["high"]
    assert summary["transition_matrix"][1][2] == pytest.approx(0.25, abs=0.12)

    rows = as_written("pets-unflip/rows.csv")
    pd.testing.assert_frame_equal(rows.drop(columns=ADDED), as_written("pets.csv"))
    assert (rows["error_probability"][:10] == "").all()
    assert np.mean(rows["suggested_label"][:10] == pets["truth"][:10]) >= 0.8
    assert np.mean(rows["final_label"] != pets["truth"]) < wrong.mean() / 2

    assert unflip("audit", "pets.csv", "--label", "LABEL", *options, "--json") == summary
    assert files("pets-unflip") == written


def test_parquet_keeps_its_types(audit_quickly, pets):
    labels = pd.Categorical(pets["label"]).codes
    pets.assign(label=labels, tags=[["a"]] * len(pets)).to_parquet("pets.parquet")
    assert audit_quickly("--json", file="pets.parquet")["classes"] == [0, 1, 2]
    rows = pq.read_table("out/rows.parquet")
    assert rows.drop_columns(ADDED).equals(pq.read_table("pets.parquet"))
    assert rows["final_label"].type == pa.int8()


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="cannot write views")
def test_parquet_with_string_views(audit_quickly, pets):
    notes = pa.array(pets["note"].tolist(), pa.string_view())
    pq.write_table(pa.table({"note": notes, "label": pets["label"]}), "pets.parquet")
    audit_quickly(file="pets.parquet")
    assert pq.read_table("out/rows.parquet")["note"].to_pylist() == notes.to_pylist()


def test_the_users_columns_keep_their_values_beside_ours(audit_quickly, pets):
    pets.assign(final_label="mine", row=7).to_csv("pets.csv", index=False)
    audit_quickly()
    assert set(as_written("out/rows.csv")["final_label (input)"]) == {"mine"}
    assert set(pd.read_excel("out/review.xlsx", engine="openpyxl")["row (input)"]) == {7}


def test_ignored_columns_stay_out_of_the_report(audit_quickly, pets):
    pets.assign(owner="Confidential", place="Harmless").to_csv("pets.csv", index=False)
    audit_quickly("--ignore", "owner")
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert "Harmless" in report
    assert "Confidential" not in report


def test_rows_with_an_empty_group_are_not_one_group(pets):
    pets[:6].assign(label=["a", "b"] * 3, home=["x", "X", "", "", "y", "x"]).to_csv("t.csv")
    options = AuditOptions(Source(Path("t.csv")), "label", Path("out"), group="home")
    assert pd.factorize(Dataset.read(options).groups())[0].tolist() == [0, 0, 1, 2, 3, 0]
    pets.assign(home="x").to_csv("t.csv")
    with pytest.raises(ValueError, match="--group needs a column that varies"):
        Dataset.read(options).groups()


def test_hostile_text_stays_text(audit_quickly, pets):
    names = {"bird": "<script>alert(1)</script>", "cat": "=1+1", "dog": "\x1b[31m[bold]dog"}
    hostile = pets.assign(label=pets["label"].map(names), **{"@SUM(A1)": "<r><t>&</t></r>"})
    hostile.to_csv("pets.csv", index=False)
    proba = pd.DataFrame(np.load("proba.npy"), columns=list(names.values()))
    proba.to_parquet("proba.parquet")
    said = audit_quickly(probabilities="proba.parquet")
    assert "\x1b" not in said
    assert r"labelled '\x1b[31m[bold]dog' look like '=1+1'" in said
    assert names["bird"] not in Path("out/report.html").read_text(encoding="utf-8")
    rows = as_written("out/rows.csv")
    assert "'@SUM(A1)" in rows
    assert set(rows["final_label"]) == {names["bird"], "'=1+1", names["dog"]}
    cells = [c for sheet in openpyxl.load_workbook("out/review.xlsx") for r in sheet for c in r]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {"=1+1", "<r><t>&</t></r> "} <= {cell.value for cell in cells}


def test_only_formula_like_text_gets_an_apostrophe():
    formulas = ["=1+1", "+A1", "-1+1", "@x", "\t=1", " =1", "-2+3|cmd", "＝1"]
    harmless = ["-1", "+1.5", "-1,5", "-1e-05", "-$3.50", "-5%", "-", "a=b", ""]
    write_table(Path("t.tsv"), [pa.table({"text": formulas + harmless, "number": [-1.5] * 17})])
    rows = pd.read_csv("t.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert rows["text"].tolist() == [f"'{text}" for text in formulas] + harmless
    assert set(rows["number"]) == {"-1.5"}


def test_probabilities_are_matched_by_name_and_suggest_missing_labels(audit_quickly, pets):
    pets.assign(label=pets["label"][5:]).to_csv("pets.csv", index=False)
    table = pd.DataFrame(np.load("proba.npy"), columns=["Bird", "Cat", "Dog"]).iloc[:, ::-1]
    table.to_csv("proba.csv", sep=";", decimal=",")
    by_position = audit_quickly("--json")
    assert audit_quickly("--json", probabilities="proba.csv") == by_position
    assert by_position["model_holds"] is None
    assert as_written("out/rows.csv")["final_label"][:5].tolist() == pets["truth"][:5].tolist()


def test_one_column_of_probabilities_serves_two_classes(audit_quickly, pets):
    pets.assign(label=np.where(pets["label"] == "bird", "bird", "pet")).to_csv("pets.csv")
    pd.DataFrame({"bird": np.load("proba.npy")[:, 0]}).to_csv("bird.csv", index=False)
    assert audit_quickly("--json", probabilities="bird.csv")["noise_rate"]["value"] < 0.05


@pytest.mark.parametrize(
    ("write", "name", "message"),
    [
        (lambda p, name: np.save(name, p[:-1]), "p.npy", "p.npy has 239 rows"),
        (lambda p, name: np.save(name, p[:, :2]), "p.npy", "one for each of the 3 classes"),
        (lambda p, name: np.save(name, p[:, 0]), "p.npy", "has 1 column. It needs one for each"),
        (lambda p, name: np.save(name, 100 * p), "p.npy", "p.npy's row 0 sums to 100"),
        (lambda p, name: np.save(name, p.astype(object)), "p.npy", "not a NumPy array of numbers"),
        (
            lambda p, name: pd.DataFrame(p, columns=["bird", "cat", "x"]).to_csv(name),
            "p.csv",
            "no column for ['dog']",
        ),
    ],
)
def test_bad_probabilities_are_refused(audit_quickly, write, name, message):
    write(np.load("proba.npy"), name)
    assert message in audit_quickly(probabilities=name, status=2)


def test_bad_options_are_refused(audit_quickly):
    assert "No such file or directory: no.csv" in audit_quickly(file="no.csv", status=2)
    assert "nearest are ['colour'" in audit_quickly("--ignore", "color", status=2)
    assert "is the label column" in audit_quickly("--verified", "Label", status=2)
    assert "nothing is learned" in audit_quickly("--group", "id", status=2)
    assert not Path("out").exists()


def test_an_input_is_never_overwritten(audit_quickly):
    audit_quickly()
    assert "would overwrite" in audit_quickly(file="out/rows.csv", status=2)


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Stopped."),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "Error: No space left on device"),
    ],
)
def test_a_failed_run_leaves_earlier_results(audit_quickly, monkeypatch, error, status, message):
    def fail_midway(path, batches):
        path.write_text("half")
        raise error

    audit_quickly()
    before = files()
    monkeypatch.setattr(audit, "write_table", fail_midway)
    assert audit_quickly("--seed", "1", status=status).startswith(message)
    assert files() == before


def test_progress_on_a_terminal_is_plain_text(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.step("Reading [bold]\x1b]0;x"):
        pass
    assert r"Reading [bold]\x1b]0;x" in capsys.readouterr().err


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "unflip", "audit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--answers" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "sklearn", "rich"}


@pytest.mark.parametrize(
    ("words", "model"), [([], "auto"), (["--seed", "1"], "auto"), (["some/model"], "some/model")]
)
def test_embed_may_stand_without_a_model(unflip, monkeypatch, words, model):
    monkeypatch.setattr(audit, "run_audit", lambda options: audit.Outcome({}, [options.embed]))
    assert unflip("audit", "t.csv", "--label", "label", "--embed", *words) == f"{model}\n"


def test_a_table_needs_its_label_named(unflip):
    assert "--label COLUMN" in unflip("audit", "t.csv", status=2)


def test_results_of_an_earlier_kind_of_run_are_removed(audit_quickly):
    Path("out").mkdir()
    for name in ("model.unflip", "rows.parquet", "mine.txt"):
        Path("out", name).touch()
    audit_quickly()
    assert {"model.unflip", "rows.parquet", "mine.txt"} & set(files()) == {"mine.txt"}


def test_the_version(unflip):
    assert unflip("--version").startswith("unflip 0.")


def test_the_demo_repairs_most_labels(unflip):
    said = unflip("demo")
    rows = pd.read_csv("unflip-demo/results/rows.csv")
    given, final = (np.mean(rows[name] == rows["true_digit"]) for name in ("label", "final_label"))
    assert given < 0.85 < 0.95 < final
    assert f"wrong labels in final_label: {1 - final:.1%}" in said
    before, after = said.split("plays a reviewer")
    assert "has not been measured" in before
    assert "of the final labels are still wrong" in after
    assert said.endswith(f"unflip review {Path('unflip-demo/results')}\n")
    assert Path("unflip-demo", rows["picture"][0]).exists()
