"""Whether `error_slices` names a planted rule from 200 answers, and stays silent without one.

Each run draws 2,000 tickets with a text, a city, an amount, an age and one of four classes. Under
a rule, the tickets that it matches get one label, or a random one; 8% of all labels are flipped
besides. Without one, every label is flipped by a matrix. The answers come in two planned rounds.
"""

import numpy as np
import pandas as pd

from benchmarks.common import conclude, make_parser, print_table, run_all
from benchmarks.simulation import corrupt, noise_matrix
from unflip import NoisyLabelClassifier

N_ROWS, N_CLASSES, ROUNDS, ROUND_ROWS = 2000, 4, 2, 100
LEAST_NAMED, LEAST_SILENT = 0.8, 0.9
CITIES = ["Leeds", "York", "Hull", "Bath", "Ely"]
# What each rule matches, and what a slice must mention to have named it.
RULES = {
    "word": (lambda X: X["text"].str.contains("refund"), ["'refund'"]),
    "number": (lambda X: X["age"] > 72, ["age is over"]),
    "pair": (lambda X: (X["city"] == "Leeds") & (X["amount"] > 300), ["'Leeds'", "amount is over"]),
}
SETTINGS = [
    *((rule, "one label") for rule in RULES),
    ("word", "random labels"),
    *((None, noise) for noise in ("symmetric", "pair", "random")),
]


def tickets(rng):
    truth = rng.integers(N_CLASSES, size=N_ROWS)
    topical = 20 * truth[:, None] + rng.integers(30, size=(N_ROWS, 3))  # neighbours share words
    words = np.hstack([topical, 100 + rng.zipf(1.3, (N_ROWS, 6)) % 400])
    endings = np.where(rng.random(N_ROWS) < 0.1, " refund", "")
    columns = {
        "text": [
            " ".join(f"w{n}" for n in row) + end for row, end in zip(words, endings, strict=True)
        ],
        "city": rng.choice(CITIES, N_ROWS),
        "amount": np.round(rng.lognormal(5.55 + 0.1 * truth, 0.7), 2),
        "age": rng.integers(18, 80, N_ROWS),
    }
    return pd.DataFrame(columns), truth


def review(X, y, truth, seed):
    audit = NoisyLabelClassifier(random_state=seed).fit(X, y).audit_
    answers = np.full(len(y), None)
    for at in range(ROUNDS):
        plan = audit.plan_verification(ROUND_ROWS, random_state=ROUNDS * seed + at)
        answers[plan.rows] = truth[plan.rows]
        audit = audit.with_answers(answers, plan.inclusion_probability)
    return audit


def measure(rule, noise, seed):
    rng = np.random.default_rng([SETTINGS.index((rule, noise)), seed])
    X, truth = tickets(rng)
    if rule is None:
        y = corrupt(truth, noise_matrix(noise, N_CLASSES, rng), rng)
    else:
        y = corrupt(truth, 0.92 * np.eye(N_CLASSES) + 0.08 * np.roll(np.eye(N_CLASSES), 1, 1), rng)
        matches = RULES[rule][0](X).to_numpy()
        y[matches] = 0 if noise == "one label" else rng.integers(N_CLASSES, size=matches.sum())
    slices = review(X, y, truth, seed).error_slices()
    slices = slices[~slices["slice"].str.startswith("label is")]
    row = {"rule": rule or "none", "noise": noise, "silent": slices.empty}
    if rule is not None:
        named = slices[[all(part in name for part in RULES[rule][1]) for name in slices["slice"]]]
        row["named"] = not named.empty
        if len(exact := named[named["rows"] == matches.sum()]):
            rate = np.mean((y != truth)[matches])
            row["rate covered"] = exact["low"].iloc[0] <= rate <= exact["high"].iloc[0]
    return [row]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=40)
    repeats = range(parser.parse_args().repeats)
    jobs = {f"{rule}, {noise}, {n}": (rule, noise, n) for rule, noise in SETTINGS for n in repeats}
    runs = run_all(measure, jobs).set_index(["rule", "noise"]).astype(float)
    means = runs.groupby(["rule", "noise"], sort=False).mean()
    print_table(f"Shares of {len(repeats)} runs", means.reset_index())
    too_rare = (
        means[means["named"] < LEAST_NAMED],
        means.loc[["none"]].query("silent < @LEAST_SILENT"),
    )
    return conclude([", ".join(where) for part in too_rare for where in part.index])
