"""The `unflip` command, as a user runs it. It never sees the column `gold`.

first  what a first audit says and changes, on tables with real noise and with none
speed  a first audit, a rerun with new answers, and predictions for a million mixed rows

`benchmarks.review` has the rounds of a review, through the workbook and through the page.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.common import choose, conclude, make_parser, print_table, run_all
from benchmarks.review import MAX_ROWS, audited, fill_in, real_tables
from benchmarks.simulation import mixed_table, scored_labels
from benchmarks.tables import tables

SECONDS = {"first audit": 10, "rerun": 4, "predict": 30}
TRAINING_ROWS, PREDICTED_ROWS, N_CLASSES = 10_000, 1_000_000, 10


def first_audit(name, table):
    with audited(table) as folder:
        summary = json.loads((folder / "summary.json").read_text())
        rows = pd.read_parquet(folder / "rows.parquet")
    is_wrong, is_suspect = table.label != table.gold, rows.error_probability > 0.5
    truth = {"noise_rate": is_wrong.mean(), "errors_left": np.mean(rows.final_label != table.gold)}
    is_true = all(summary[key]["low"] <= truth[key] <= summary[key]["high"] for key in truth)
    is_true &= summary["suspect_rows"] == is_suspect.sum() and not summary["is_measured"]
    precision = is_wrong.any() and average_precision_score(is_wrong, rows.error_probability)
    return [
        {
            "table": name,
            "wrong as given": truth["noise_rate"],
            "wrong in final_label": truth["errors_left"],
            "suspect": is_suspect.mean(),
            "average precision": precision or np.nan,
            "figures hold": is_true,
            "headline": summary["verdict"]["headline"],
        }
    ]


def first(options):
    found = dict(real_tables(options, MAX_ROWS))
    for name, table in () if options.only else tables(options.data, "clean"):
        table = table.sample(min(len(table), MAX_ROWS), random_state=0, ignore_index=True)
        found[f"{name}, clean"] = table.assign(label=table.gold)
    runs = run_all(first_audit, {name: (name, table) for name, table in found.items()})
    print_table("A first audit", runs)
    return {
        "a first audit's figures": runs["figures hold"].all(),
        "final_label": (runs["wrong in final_label"] <= runs["wrong as given"]).all(),
    }


def speed(options):
    name, table = max(real_tables(options), key=lambda named: named[1].gold.nunique())
    with tempfile.TemporaryDirectory() as folder:

        def unflip(*arguments):
            command, start = [sys.executable, "-m", "unflip", *arguments], time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - start

        table.drop(columns="gold").to_parquet(Path(folder, "real.parquet"))
        seconds = {"first audit": unflip("audit", "real.parquet", "--label", "label")}
        fill_in(Path(folder, "real-unflip"), table)
        seconds["rerun"] = unflip("audit", "real.parquet", "--label", "label")

        rng = np.random.default_rng(0)
        gold, y, _ = scored_labels(PREDICTED_ROWS, N_CLASSES, rng)
        mixed = mixed_table(gold, rng).assign(label=y)
        mixed[:TRAINING_ROWS].to_csv(Path(folder, "old.csv"), index=False)
        mixed.to_csv(Path(folder, "new.csv"), index=False)
        unflip("audit", "old.csv", "--label", "label")
        seconds["predict"] = unflip("predict", "old-unflip/model.unflip", "new.csv")
    rows = [{"job": job, "seconds": seconds[job], "target": SECONDS[job]} for job in SECONDS]
    print_table(f"Auditing {name}, and predicting {PREDICTED_ROWS:,} mixed rows", rows)
    return {f"the time of: {job}": seconds[job] <= SECONDS[job] for job in SECONDS}


JOBS = {job.__name__: job for job in (first, speed)}


def main():
    parser = make_parser(__doc__, data=True)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="by default, all")
    options = parser.parse_args()
    met = {}
    for name in choose(parser, options.jobs, JOBS):
        met |= JOBS[name](options)
    return conclude([name for name, is_met in met.items() if not is_met])
