"""Wrong labels left after rounds of review, with a simulated reviewer who is always right.

rounds    four rounds of 5% of a real table's rows, beside cleanlab's loop and a random order
network   the same on a network's probabilities with 1% to 5% wrong labels, beside the margin
coverage  how often the intervals of the noise rate and of `errors_left` hold the truth

cleanlab reviews the rows that a logistic regression ranks worst, trains again, and then takes its
own suggestions. It gets the better of two sets of features for each table, in hindsight.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union

from benchmarks.cases import features, out_of_fold
from benchmarks.common import choose, conclude, make_parser, print_table, run_all
from benchmarks.tables import files, tables
from unflip import NoisyLabelClassifier, audit_labels

ROUNDS, ROUND_SHARE, MAX_ROWS = 4, 0.05, 2000
MOST_LEFT, LEAST_COVERAGE = 0.5, 0.92  # of cleanlab's after the last round; of the intervals
NETWORK_ROWS, NETWORK_RATES = 10_000, (0.01, 0.02, 0.05)


def read(table):
    if len(table) > MAX_ROWS and table["gold"].nunique() < 20:
        table = table.sample(MAX_ROWS, random_state=0).reset_index(drop=True)
    classes, gold = np.unique(table["gold"].to_numpy(str), return_inverse=True)
    y = np.searchsorted(classes, table["label"].to_numpy(str))
    return table.drop(columns=["gold", "label"]), y, gold


def review(audit, gold, size, seed):
    """Yield the audit after each round."""
    answers = np.full(len(gold), None)
    for at in range(ROUNDS):
        plan = audit.plan_verification(size, random_state=ROUNDS * seed + at)
        answers[plan.rows] = gold[plan.rows]
        yield (audit := audit.with_answers(answers, plan.inclusion_probability))


def cleanlab_loop(X, C, y, gold, size):
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    def score(labels):
        return out_of_fold(lambda: LogisticRegression(C=C, max_iter=60), X, labels, gold.max() + 1)

    seen, labels, proba, left = np.zeros(len(y), bool), y, score(y), []
    for _ in range(ROUNDS):
        quality = get_label_quality_scores(labels, proba, method="normalized_margin")
        seen[np.argsort(np.where(seen, np.inf, quality))[:size]] = True
        proba = score(labels := np.where(seen, gold, y))
        is_fixed = find_label_issues(labels, proba, n_jobs=1) & ~seen
        left.append(np.mean(np.where(is_fixed, proba.argmax(axis=1), labels) != gold))
    return left


def curves(name, table, seeds, embed):
    X, y, gold = read(table)
    given, size = np.mean(y != gold), int(ROUND_SHARE * len(y))
    found = [("random order", given * (1 - ROUND_SHARE * np.arange(1, ROUNDS + 1)))]
    views = [(features(X), 1.0)]
    if "text" in X:
        words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2)
        runs = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5), min_df=3)
        views.append((make_union(words, runs).fit_transform(X["text"]), 10.0))
    found.append(("cleanlab", min((cleanlab_loop(*v, y, gold, size) for v in views), key=sum)))
    for seed in seeds:
        for method, own in [("unflip", None), *([("unflip, embed", True)] * embed)]:
            first = NoisyLabelClassifier(embed=own, random_state=seed).fit(X, y).audit_
            audits = review(first, gold, size, seed)
            found.append((method, [np.mean(audit.final_label != gold) for audit in audits]))
    return [
        {"table": name, "method": method, "round": at, "left": left}
        for method, curve in found
        for at, left in enumerate([given, *curve])
    ]


def plot(means, n_tables, path):
    figure = Figure(figsize=(7, 4), layout="constrained")
    ax = figure.subplots()
    styles = {"random order": "#888888", "cleanlab": "#d9822b", "unflip": "#1f5fbf"}
    for method, colour in styles.items():
        curve = means[method]
        ax.plot(ROUND_SHARE * curve.index, curve, "o-", color=colour, clip_on=False)
        end = ROUND_SHARE * ROUNDS, curve[ROUNDS]
        ax.annotate(f"  {method}, {end[1]:.1%}", end, color=colour, va="center")
    ax.set(xlabel="Rows reviewed", ylabel=f"Wrong labels left, mean of {n_tables} tables", ylim=0)
    ax.set_xticks(ROUND_SHARE * means.index)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)


def rounds(args):
    chosen = tables(args.data, "real", args.only)
    found = run_all(curves, {name: (name, own, args.seeds, args.embed) for name, own in chosen})
    last = found[found["round"] == ROUNDS].pivot_table("left", "table", "method")
    last.insert(0, "before", found[found["round"] == 0].groupby("table")["left"].mean())
    print_table("Wrong labels left after the last round", last.reset_index())
    means = found.pivot_table("left", "round", "method")
    print_table("Means after each round", means.reset_index())
    if args.plot:
        plot(means, len(last), args.plot)
    ratio = last["unflip"].mean() / last["cleanlab"].mean()
    behind = [f"behind on {name}" for name in last.index[last["unflip"] > last["cleanlab"] + 0.005]]
    return behind + [f"{ratio:.2f} of cleanlab's wrong labels"] * int(ratio > MOST_LEFT)


def few_mistakes(path, rate, seed):
    """Keep enough right labels that `rate` of them are wrong, or flip some where none is."""
    with np.load(path) as arrays:
        proba, y, gold = (arrays[name] for name in ("proba", "label", "gold"))
    rng, y, gold = np.random.default_rng(seed), y.astype(int), gold.astype(int)
    n_wrong = round(rate * NETWORK_ROWS)
    if (y == gold).all():
        flipped = rng.choice(len(y), len(y) // 4, replace=False)
        y[flipped] = (y[flipped] + rng.integers(1, proba.shape[1], len(flipped))) % proba.shape[1]
    pools = (
        (np.flatnonzero(y != gold), n_wrong),
        (np.flatnonzero(y == gold), NETWORK_ROWS - n_wrong),
    )
    rows = np.concatenate([rng.choice(*pool, replace=False) for pool in pools])
    proba, y, gold, size = proba[rows].astype(float), y[rows], gold[rows], n_wrong // 2
    others = np.where(np.eye(proba.shape[1])[y], 0, proba).max(axis=1)
    order = np.argsort(proba[np.arange(len(y)), y] - others)
    by_margin = n_wrong - np.cumsum((y != gold)[order])
    return [
        {"wrong": f"{rate:.0%}", "reviewed": (at + 1) * size}
        | {"unflip": np.sum(audit.final_label != gold), "margin": by_margin[(at + 1) * size - 1]}
        for at, audit in enumerate(review(audit_labels(y, proba), gold, size, seed))
    ]


def network(args):
    if not args.data:
        print("The suite `network` needs --data.")
        return []
    paths = files(args.data / "probabilities", "*.npz", None)
    jobs = [(path, rate, seed) for path in paths for rate in NETWORK_RATES for seed in args.seeds]
    found = run_all(few_mistakes, {f"{job[0].stem}, {job[1]}, {job[2]}": job for job in jobs})
    means = found.groupby(["wrong", "reviewed"]).mean()
    print_table(f"Wrong labels left among {NETWORK_ROWS:,}", means.round(1).reset_index())
    behind = means.index[means["unflip"] > means["margin"]]
    return [f"behind the margin with {wrong} wrong, after {n} rows" for wrong, n in behind]


def intervals(name, table, seeds):
    X, y, gold = read(table)
    first, rows = NoisyLabelClassifier(random_state=0).fit(X, y).audit_, []
    for seed in seeds:
        for audit in review(first, gold, int(ROUND_SHARE * len(y)), seed):
            row = {"table": name}
            for title, (_, low, high), truth in [
                ("noise rate", audit.noise_rate, np.mean(y != gold)),
                ("errors left", audit.errors_left, np.mean(audit.final_label != gold)),
            ]:
                row |= {title: low - 1e-9 <= truth <= high + 1e-9, f"{title}: width": high - low}
            rows.append(row)
    return rows


def coverage(args):
    chosen = dict(tables(args.data, "real", args.only))
    seeds = range(-(-args.reviews // len(chosen)))
    found = run_all(intervals, {name: (name, own, seeds) for name, own in chosen.items()})
    means = found.groupby("table").mean()
    means.loc["mean"] = overall = means.mean()
    print_table(
        f"Coverage in each round of {len(seeds) * len(chosen)} reviews", means.reset_index()
    )
    low = [name for name in ("noise rate", "errors left") if overall[name] < LEAST_COVERAGE]
    return [f"{name} covered {overall[name]:.1%}" for name in low]


def main():
    parser = make_parser(__doc__, data=True)
    suites = {"rounds": rounds, "network": network, "coverage": coverage}
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all by default")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--reviews", type=int, default=200, help="for `coverage`")
    parser.add_argument("--embed", action="store_true", help="also run with a pretrained model")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the means of `rounds` here")
    args = parser.parse_args()
    chosen = choose(parser, args.suites, suites)
    return conclude([miss for suite in chosen for miss in suites[suite](args)])
