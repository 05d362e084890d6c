"""Several labels a row: accuracy, the coverage of labellers' intervals, and speed.

The peers are the majority vote and crowd-kit's Dawid-Skene at its defaults. `accuracy` and
`coverage` read FOLDER/votes/NAME.votes.parquet, with the columns item, labeller and label, and
NAME.items.parquet, with a row for each item: `gold` where it is known, and any features.
"""

import numpy as np
import pandas as pd

from benchmarks.common import choose, conclude, make_parser, print_table, run_all
from benchmarks.meter import measure
from unflip import NoisyLabelClassifier, Votes, audit_labels

N_VERIFIED, LEAST_COVERAGE = 100, 0.9
JUDGED_VOTES = 30  # on rows of known class, for a labeller's accuracy to be known
MOST_BEHIND = 0.02  # the majority vote's error, on any one set
SIZES = [(100_000, 100), (100_000, 2_000), (1_000_000, 1_000), (10_000_000, 10_000)]
LEAST_SPEED_UP, MOST_SECONDS, MOST_MEGABYTES = 5, 60, 3000


def read_set(path):
    """Return the votes, the features and each row's true class, or -1."""
    frame = pd.read_parquet(path)
    items = pd.read_parquet(path.with_name(path.name.replace(".votes.", ".items.")))
    votes = Votes(frame["item"], frame["labeller"], frame["label"])
    return votes, items.drop(columns="gold"), pd.Index(votes.classes).get_indexer(items["gold"])


def dawid_skene(frame):
    from crowdkit.aggregation import DawidSkene

    return DawidSkene().fit(frame.rename(columns={"item": "task", "labeller": "worker"})).probas_


def accuracy(name, path):
    votes, X, gold = read_set(path)
    frame, known = votes.to_frame(), np.flatnonzero(gold >= 0)
    answers = {
        "majority": pd.crosstab(frame["item"], frame["label"], normalize="index").to_numpy(),
        "Dawid-Skene": dawid_skene(frame).loc[votes.items, votes.classes].to_numpy(),
        "unflip, votes": audit_labels(votes).label_posterior,
    }
    answers["unflip"] = answers["unflip, votes"]
    if X.shape[1]:
        answers["unflip"] = NoisyLabelClassifier(random_state=0).fit(X, votes).label_posterior_
    rows = []
    for method, proba in answers.items():
        chance = proba[known, gold[known]]
        is_top = proba[known] == proba[known].max(axis=1, keepdims=True)
        # A tie is broken at random.
        is_right = is_top[np.arange(len(known)), gold[known]] / is_top.sum(axis=1)
        scores = {"error": 1 - is_right.mean(), "log loss": -np.log(chance.clip(1e-3)).mean()}
        rows.append({"set": name, "method": method, **scores})
    return rows


def coverage(name, path, repeats):
    """Audit the rows of known class alone, so that every labeller's accuracy is known."""
    votes, _, gold = read_set(path)
    votes, truth = votes[gold >= 0], votes.classes[gold[gold >= 0]]
    is_right = pd.Series(votes.classes[votes.label_codes] == truth[votes.rows])
    actual = is_right.groupby(votes.labellers[votes.labeller_codes]).mean()
    first, rows = audit_labels(votes), []
    for seed in range(repeats):
        plan = first.plan_verification(min(N_VERIFIED, len(votes) // 2), random_state=seed)
        answers = np.full(len(votes), None)
        answers[plan.rows] = truth[plan.rows]
        table = first.with_answers(answers, plan.inclusion_probability).labellers
        holds = actual[table.index].between(table["low"] - 1e-6, table["high"] + 1e-6)
        is_busy, width = table["votes"] >= JUDGED_VOTES, table["high"] - table["low"]
        figures = {
            "coverage": holds.mean(),
            "coverage, busy": holds[is_busy].mean(),
            "width, busy": width[is_busy].mean(),
        }
        rows.append({"set": name, **figures})
    return rows


def simulate(n_votes, n_labellers, n_classes=5, votes_a_row=5):
    rng = np.random.default_rng(0)
    item, labeller = np.arange(n_votes) // votes_a_row, rng.integers(n_labellers, size=n_votes)
    truth, guess = rng.integers(n_classes, size=(2, n_votes))
    knows = rng.random(n_votes) < rng.uniform(0.2, 0.9, n_labellers)[labeller]
    label = np.where(knows, truth[item], guess)
    return pd.DataFrame({"item": item, "labeller": labeller, "label": label})


def prepare(method, n_votes, n_labellers):
    def unflip(frame):
        audit = audit_labels(Votes(frame["item"], frame["labeller"], frame["label"]))
        return audit.final_label, audit.label_posterior, audit.labeller_matrices

    call, frame = unflip if method == "unflip" else dawid_skene, simulate(n_votes, n_labellers)
    call(simulate(100, 5))  # imports are not timed
    return lambda: call(frame)


def run_accuracy(sets, args):
    scores = run_all(accuracy, {name: (name, path) for name, path in sets.items()})
    tables = {}
    for name in ("error", "log loss"):
        tables[name] = table = scores.pivot_table(name, "set", "method", sort=False)
        table.loc["mean"] = table.mean()
        print_table(f"Merged labels: {name}", table.reset_index())
    behind = tables["error"]["unflip"] - tables["error"]["majority"]
    return [f"{name} is behind the majority" for name in behind.index[behind > MOST_BEHIND]]


def run_coverage(sets, args):
    scores = run_all(coverage, {name: (name, path, args.repeats) for name, path in sets.items()})
    table = scores.groupby("set").mean()
    table.loc["mean"] = table.mean()
    print_table(f"Labellers' intervals (busy: {JUDGED_VOTES} votes or more)", table.reset_index())
    means = table.loc["mean", ["coverage", "coverage, busy"]]
    return list(means.index[means < LEAST_COVERAGE])


def run_speed(sets, args):
    rows, missed = [], []
    for size in SIZES:
        ours = measure(prepare, "unflip", *size, timeout=2 * MOST_SECONDS)
        if not (ours.seconds < MOST_SECONDS and ours.megabytes < MOST_MEGABYTES):
            missed.append(f"time or memory at {size[0]:,} votes")
        row = {"votes": f"{size[0]:,}", "labellers": f"{size[1]:,}", "unflip, s": ours.seconds}
        row["unflip, MB"] = f"{ours.megabytes:.0f}"
        if size[0] <= args.peer_votes:
            peer = measure(prepare, "Dawid-Skene", *size, timeout=2 * MOST_SECONDS)
            row["Dawid-Skene, s"] = peer.failure or peer.seconds
            row["speed-up"] = peer.seconds / ours.seconds
            if row["speed-up"] < LEAST_SPEED_UP or peer.failure == "failed":
                missed.append(f"speed-up at {size[0]:,} votes")
        rows.append(row)
    print_table("From three columns to merged labels, probabilities and labellers' matrices", rows)
    return missed


SUITES = {"accuracy": run_accuracy, "coverage": run_coverage, "speed": run_speed}


def main():
    parser = make_parser(__doc__, data=True)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--repeats", type=int, default=10, help="plans a set, for coverage")
    parser.add_argument("--peer-votes", type=int, default=10**6, help="the most to time it on")
    args = parser.parse_args()
    paths = sorted(args.data.glob("votes/*.votes.parquet")) if args.data else []
    known = {path.name.split(".")[0]: path for path in paths}
    sets = {name: known[name] for name in choose(parser, args.only or [], known)}
    suites = choose(parser, args.suites or ([] if sets else ["speed"]), SUITES)
    if not sets and suites != ["speed"]:
        parser.error("accuracy and coverage need --data, with a folder `votes` in it")
    return conclude([miss for suite in suites for miss in SUITES[suite](sets, args)])
