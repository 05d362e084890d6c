"""The review page, with a simulated reviewer who always gives the right answer.

speed     time to the first row, from a key to the next row, and from an answer to the plan
cleaning  wrong labels left after a review by page and by workbook, beside the library's loop
coverage  how often the page's intervals hold the truth, also for one who stops when they look good
kills     answers lost when the server is killed at random moments
mishaps   answers lost to audits that run beside a review, and to a log that cannot grow

`speed` needs Playwright, and Chromium on PATH; `mishaps` needs Linux.
"""

import http.client
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from benchmarks.cases import features
from benchmarks.common import choose, conclude, make_parser, print_table, run_all
from benchmarks.serving import Client, chromium, running
from benchmarks.tables import tables, weak_rule
from unflip import NoisyLabelClassifier
from unflip.app.audit import run_audit
from unflip.app.options import AuditOptions, Source
from unflip.app.review.session import Session, finish
from unflip.app.review.workbook import ANSWER, WORKBOOK
from unflip.app.server.desk import Desk
from unflip.app.server.learner import Learner

READY_SECONDS, NEXT_ROW_MS, PLAN_SECONDS, COVERAGE = 3, 100, 2, 0.9
LARGE_ROWS, MAX_ROWS = 100_000, 2000
TIMED_ANSWERS, PAUSE_MS = 200, 60
ROUNDS, ROUND_SHARE = 4, 0.05
# Wrong labels beyond the library's. A workbook's plan is for more rows than are answered here.
ALLOWANCES = {"page": 0, "workbook": 0.01}
BURST = 10  # answers, after which the simulated reviewer lets the model catch up
LOOK_EVERY, MOST_ANSWERS = 10, 250

# Presses a class's key, or else types it, and times the last key to the frame with the next row.
PRESS = """async (name) => {
    const button = [...document.querySelectorAll("#choices button")]
        .find((button) => button.lastChild.textContent === name);
    const search = document.getElementById("search");
    if (!button) Object.assign(search, {value: name}).dispatchEvent(new Event("input"));
    const shown = new Promise((done) => new MutationObserver(() => requestAnimationFrame(done))
        .observe(document.getElementById("row-name"), {childList: true}));
    const start = performance.now();
    const key = new KeyboardEvent("keydown", {key: button?.dataset.key ?? "Enter", bubbles: true});
    (button ? document.body : search).dispatchEvent(key);
    await shown;
    return performance.now() - start;
}"""


class Reviewer(Client):
    """Gives each row its true class."""

    def __init__(self, address, table):
        super().__init__(address, "simulation")
        self.gold = table.gold.to_numpy(str)

    def check_row(self):
        question = self.question()
        self.answer(question, self.gold[question["row"]])
        return question["row"]


@contextmanager
def audited(table, proba=None, seed=0):
    """Lend the results folder of a first audit, which does not see `gold`."""
    with tempfile.TemporaryDirectory() as scratch:
        source, scores = Path(scratch, "table.parquet"), Path(scratch, "proba.npy")
        table.drop(columns="gold").to_parquet(source)
        np.save(scores, [] if proba is None else proba)
        given = {} if proba is None else {"probabilities": scores}
        run_audit(AuditOptions(Source(source), "label", Path(scratch, "out"), seed=seed, **given))
        yield Path(scratch, "out")


def fill_in(folder, table, n_rows=None):
    """Answer the workbook's first open rows."""
    sheet = pd.read_excel(folder / WORKBOOK, engine="calamine", dtype=str, keep_default_na=False)
    chosen = sheet.index[sheet[ANSWER] == ""][:n_rows]
    sheet.loc[chosen, ANSWER] = table.gold.to_numpy(str)[sheet.row[chosen].astype(int) - 1]
    sheet.to_excel(folder / WORKBOOK, index=False)


def real_tables(options, most=None):
    for name, table in tables(options.data, "real", options.only):
        if most and len(table) > most and table.gold.nunique() < 20:
            table = table.sample(most, random_state=0)
        table = table.astype({"label": str, "gold": str})
        yield name, table[table.gold.isin(table.label)].reset_index(drop=True)


def mixed_rows(n_rows):
    """Numbers, categories, dates and text in five classes, labelled by a weak rule."""
    rng = np.random.default_rng(0)
    gold = rng.integers(5, size=n_rows)
    table = pd.DataFrame(rng.normal(size=(n_rows, 8)) + rng.normal(size=(5, 8))[gold])
    table = table.add_prefix("x").assign(gold=gold.astype(str))
    words = rng.integers(400, size=(n_rows, 12)) + 60 * gold[:, None]
    return table.assign(
        label=weak_rule(table),
        city=[f"city {at}" for at in rng.integers(30, size=n_rows) + 3 * gold],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=n_rows), "D"),
        note=[" ".join(map("word{}".format, row)) for row in words],
    )


def held_out(table):
    """A logistic regression's probabilities, which spare each simulated review a fit."""
    X = features(table.drop(columns=["gold", "label"]))
    names, y = np.unique(table.label.to_numpy(str), return_inverse=True)
    proba = np.zeros((len(y), len(names)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(y):
        model = LogisticRegression(max_iter=200).fit(X[train], y[train])
        proba[np.ix_(test, model.classes_)] = model.predict_proba(X[test])
    return proba


def time_page(folder, table):
    with chromium() as browser:
        page, start = browser.new_page(), time.perf_counter()
        with running(folder) as (_, address):
            page.goto(address)
            page.wait_for_selector("#choices button")
            ready, waits, n_dry = time.perf_counter() - start, [], 0
            for _ in range(TIMED_ANSWERS):
                page.wait_for_selector("#controls:enabled", state="attached")
                row = int(page.inner_text("#row-name").split()[1]) - Session(folder).row(0).number
                waits.append(page.evaluate(PRESS, table.gold[row]))
                n_dry += page.is_disabled("#search")  # that was the time to a notice, not to a row
                page.wait_for_timeout(PAUSE_MS)
            reviewer, delays = Reviewer(address, table), []
            reviewer.learned()
            for _ in range(10):
                start = time.perf_counter()
                reviewer.check_row()
                reviewer.learned()
                delays.append(time.perf_counter() - start)
    return {
        "ready, s": ready,
        "next row, median ms": np.median(waits),
        "next row, 99% ms": np.percentile(waits, 99),
        "rounds run dry": n_dry,
        "answer to plan, median s": np.median(delays),
        "answer to plan, most s": max(delays),
    }


def speed(options):
    name, table = max(real_tables(options), key=lambda named: named[1].gold.nunique())
    rows = []
    for title, rows_of in {name: table, f"{LARGE_ROWS:,} mixed": mixed_rows(LARGE_ROWS)}.items():
        with audited(rows_of) as folder:
            rows.append({"table": title, **time_page(folder, rows_of)})
    print_table("Speed, while the model learns", rows)
    times = pd.DataFrame(rows)
    return {
        "the time to the first row": times["ready, s"].max() <= READY_SECONDS,
        "the time to the next row": times["next row, 99% ms"].max() <= NEXT_ROW_MS,
        "the time to the plan": times["answer to plan, most s"][0] <= PLAN_SECONDS,
    }


def by_page(table, size, seed):
    with audited(table, seed=seed) as folder, running(folder) as (_, address):
        reviewer = Reviewer(address, table)
        for at in range(ROUNDS * size):
            if at % BURST == 0:
                reviewer.learned()
            reviewer.check_row()
        reviewer.call("finish")
        return pd.read_parquet(folder / "rows.parquet").final_label


def by_workbook(table, size, seed):
    with audited(table, seed=seed) as folder:
        for _ in range(ROUNDS):
            fill_in(folder, table, size)
            finish(folder)
        return pd.read_parquet(folder / "rows.parquet").final_label


def by_library(table, size, seed):
    X, y, gold = table.drop(columns=["gold", "label"]), table.label, table.gold.to_numpy(str)
    model, answers = NoisyLabelClassifier(random_state=seed).fit(X, y), np.full(len(y), None)
    for at in range(ROUNDS):
        plan = model.audit_.plan_verification(size, random_state=ROUNDS * seed + at)
        answers[plan.rows] = gold[plan.rows]
        model.fit(X, y, y_verified=answers, inclusion_probability=plan.inclusion_probability)
    return model.audit_.final_label


def clean(name, table, seed):
    size, row = int(ROUND_SHARE * len(table)), {"as given": np.mean(table.label != table.gold)}
    for way, review in {"page": by_page, "workbook": by_workbook, "library": by_library}.items():
        row[way] = np.mean(review(table, size, seed) != table.gold)
    return [{"table": name, **row}]


def cleaning(options):
    jobs = {
        f"{name}, seed {seed}": (name, table, seed)
        for name, table in real_tables(options, MAX_ROWS)
        for seed in range(options.repeats or 3)
    }
    runs, met = run_all(clean, jobs), {}
    print_table("Wrong labels left", runs.groupby("table").mean().reset_index())
    for way, allowance in ALLOWANCES.items():
        gap = runs[way] - runs.library
        print(f"The {way} less the library: {gap.mean():+.4f}, standard error {gap.sem():.4f}")
        met[f"cleaning through the {way}"] = gap.mean() <= allowance
    return met


def watch(name, table, proba, seed):
    """Review through the server's desk and learner, and keep each figure that the page shows."""
    gold, looks = table.gold.to_numpy(str), []
    with audited(table, proba, seed) as folder:
        desk, learner = Desk(folder), Learner(folder)
        learner.learn()
        for n_answers in range(1, MOST_ANSWERS + 1):
            question = desk.next("seat", "simulation")["question"]
            answer = question["row"], question["round"], "class", gold[question["row"]]
            desk.answer("seat", "simulation", *answer)
            if n_answers % LOOK_EVERY == 0 and (shown := learner.learn())["errors_left"]:
                left = np.mean(learner.session.audit().final_label != gold)
                rate, (_, low, high) = np.mean(table.label != gold), shown["noise_rate"]
                look = dict(zip(["value", "low", "high"], shown["errors_left"], strict=True))
                look |= {"left": left, "noise rate": low <= rate <= high, "answers": n_answers}
                looks.append({"table": name, "seed": seed, **look})
    return looks


def coverage(options):
    jobs = {}
    for name, table in real_tables(options, MAX_ROWS):
        proba = held_out(table)
        seeds = range(options.repeats or 25)
        jobs |= {f"{name}, seed {seed}": (name, table, proba, seed) for seed in seeds}
    looks = run_all(watch, jobs)
    looks["errors left"] = looks.left.between(looks.low, looks.high)
    # A goal is what a review of that table usually reaches at its end, so luck decides who stops.
    last = looks[looks.answers == MOST_ANSWERS].groupby("table")
    rules = {
        "at the end": False,
        "once the figure is below the goal": looks.value <= looks.table.map(last.left.median()),
        "once the whole interval is": looks.high <= looks.table.map(last.high.median()),
    }
    rows = []
    for rule, is_content in rules.items():
        stops = looks[is_content | (looks.answers == MOST_ANSWERS)].groupby(["table", "seed"])
        means = stops.first()[["answers", "noise rate", "errors left"]].astype(float).mean()
        rows.append({"stopping": rule, "reviews": len(stops), **means})
    print_table("Intervals that hold the truth", rows)
    return {
        f"coverage when stopping {row['stopping']}": min(row["noise rate"], row["errors left"])
        >= COVERAGE
        for row in rows
    }


def count_lost(folder, table, acknowledged):
    saved = {a.row for a in Session(folder).history() if a.label == table.gold[a.row]}
    return len(acknowledged - saved)


def kills(options):
    table, rng, acknowledged, n_lost = mixed_rows(5000), np.random.default_rng(0), set(), 0
    n_kills = options.repeats or 50
    with audited(table, held_out(table.drop(columns=["note", "day"]))) as folder:
        session = Session(folder)
        for seed in range(n_kills):
            with running(folder) as (process, address):
                reviewer = Reviewer(address, table)
                if rng.random() < 0.5:  # else the kill comes while the learner is starting
                    reviewer.learned()
                session.draw(100, seed)  # or the kill would find the reviewer waiting for rows
                acknowledged.add(reviewer.check_row())  # the first is slow
                threading.Timer(rng.uniform(0, 0.5), process.kill).start()
                with suppress(ConnectionError, http.client.HTTPException):
                    while True:
                        acknowledged.add(reviewer.check_row())
            n_lost = max(n_lost, count_lost(folder, table, acknowledged))
    print_table("Kills", [{"kills": n_kills, "acknowledged": len(acknowledged), "lost": n_lost}])
    return {"answers were lost": n_lost == 0}


def mishaps(options):
    import resource

    table, acknowledged, message = mixed_rows(2000), set(), ""
    with audited(table) as folder, running(folder) as (process, address):
        reviewer = Reviewer(address, table)
        audit = ["audit", folder.parent / "table.parquet", "--label", "label", "--out", folder]
        for _ in range(3):
            command = [sys.executable, "-m", "unflip", *audit]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as beside:
                while beside.poll() is None:
                    acknowledged.add(reviewer.check_row())
                    time.sleep(0.1)
            assert beside.returncode == 0
        rows = [{"mishap": "three audits", "acknowledged": len(acknowledged)}]
        rows[-1]["lost"] = count_lost(folder, table, acknowledged)

        reviewer.learned()
        limit = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (8192, limit[1]))
        try:
            acknowledged.add(reviewer.check_row())
        except RuntimeError as error:
            message = str(error)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limit)
        acknowledged.add(reviewer.check_row())
        rows.append({"mishap": f"no room: {message}", "acknowledged": len(acknowledged)})
        rows[-1]["lost"] = count_lost(folder, table, acknowledged)
    print_table("Mishaps", rows)
    return {"mishaps": "disk full" in message and not any(row["lost"] for row in rows)}


JOBS = {job.__name__: job for job in (speed, cleaning, coverage, kills, mishaps)}


def main():
    parser = make_parser(__doc__, data=True)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="by default, all")
    parser.add_argument("--repeats", type=int, metavar="N", help="seeds for each table, or kills")
    options = parser.parse_args()
    met = {}
    for name in choose(parser, options.jobs, JOBS):
        met |= JOBS[name](options)
    return conclude([name for name, is_met in met.items() if not is_met])
