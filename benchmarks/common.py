"""Options, parallel work and Markdown, for every part."""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

ROOT = Path(__file__).parents[1]


def make_parser(description, *, data=False, bqlearn=False):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if data:
        parser.add_argument("--data", type=Path, metavar="FOLDER", help="see benchmarks/tables.py")
        parser.add_argument("--only", nargs="+", metavar="TABLE", help="run just these tables")
    if bqlearn:
        parser.add_argument(
            "--bqlearn-python",
            default=os.environ.get("BQLEARN_PYTHON", sys.executable),
            metavar="PYTHON",
            help="one with biquality-learn and scikit-learn 1.5 (default: $BQLEARN_PYTHON)",
        )
    return parser


def choose(parser, names, known):
    """Return the names that were asked for, or all that are known."""
    if unknown := [name for name in names if name not in known]:
        parser.error(f"{', '.join(unknown)}: choose among {', '.join(known)}")
    return names or list(known)


def run_all(function, jobs):
    """Call `function(*job)` on all cores, and join the rows that it returns into one frame.

    `jobs` maps a title, which is printed when the job is done, to its arguments.
    """
    start, rows = time.perf_counter(), []
    calls = (delayed(_quietly)(function, *job) for job in jobs.values())
    results = Parallel(n_jobs=-1, return_as="generator")(calls)
    for done, (title, result) in enumerate(zip(jobs, results, strict=True), 1):
        print(f"[{done}/{len(jobs)}, {time.perf_counter() - start:.0f} s] {title}", flush=True)
        rows += result
    return pd.DataFrame(rows)


def _quietly(function, *args):
    with warnings.catch_warnings(action="ignore"):
        return function(*args)


def call_with(python, function, *args, **environment):
    """Return `function(*args)` from another Python. Only plain values and arrays should cross."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "call.pickle"
        path.write_bytes(pickle.dumps((function, args)))
        command = [python, "-m", "benchmarks.common", path]
        search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        subprocess.run(
            command, check=True, env=os.environ | environment | {"PYTHONPATH": search_path}
        )
        return pickle.loads(path.read_bytes())


def print_table(title, rows):
    """Print a frame, or a list of dictionaries, as Markdown."""
    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n### {title}\n")
    print(*("| " + " | ".join(map(_cell, line)) + " |" for line in lines), "", sep="\n", flush=True)


def _cell(value):
    if pd.isna(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def conclude(missed):
    """Name the targets that were missed, and return the exit status."""
    print("Missed: " + "; ".join(missed) if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":  # the far end of `call_with`
    path = Path(sys.argv[1])
    function, args = pickle.loads(path.read_bytes())
    path.write_bytes(pickle.dumps(_quietly(function, *args)))
