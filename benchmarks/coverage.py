"""How often the 95% intervals of `audit_labels` hold the truth, and how wide they are.

  simulated   on the user's word; each repetition draws 3,000 new rows and class-conditional noise
  real        100 verified rows of a table with real noise, drawn uniformly or by the plan

The scores are a logistic regression's, out of fold. The truth is what holds among the audited rows.
Entries of T that are 0 are counted apart, since among many classes they would swamp the others.
Wilson's intervals are those from 100 uniform rows alone.
"""

import numpy as np
import pandas as pd

from benchmarks.cases import LEARNERS, by_row, cases, out_of_fold, pair_counts, shown
from benchmarks.common import choose, conclude, make_parser, print_table, run_all
from benchmarks.simulation import corrupt, noise_matrix
from unflip import audit_labels

N_ROWS, N_VERIFIED, BATCH = 3000, 100, 50
MIN_COVERAGE, MAX_SEPARATED_WIDTH = 0.9, 0.08
QUANTITIES = ("noise rate", "class shares", "T")
# The distance between any two classes' centres, in standard deviations.
SEPARATIONS = {"separated": 6, "touching": 4, "overlapping": 2}
SETTINGS = [
    (2, "separated", "pair"),
    (2, "overlapping", "none"),
    (2, "overlapping", "symmetric"),
    (3, "touching", "random"),
    (5, "separated", "none"),
    (5, "separated", "symmetric"),
    (5, "overlapping", "pair"),
    (10, "separated", "random"),
    (10, "touching", "none"),
    (10, "touching", "pair"),
]


def shares(counts):
    """Return the noise rate, the class shares and T, each with the number of rows behind it."""
    n_rows, by_class = counts.sum(), counts.sum(axis=1)
    rate = 1 - np.trace(counts) / n_rows
    return [(rate, n_rows), (by_class / n_rows, n_rows), (by_row(counts), by_class[:, None])]


def wilson_width(share, size, z=1.96):
    return 2 * z * np.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)


def grade(audit, counts):
    intervals = audit.noise_rate[1:], audit.class_shares[1:], audit.transition_interval
    scores = {}
    for name, (low, high), (truth, _) in zip(QUANTITIES, intervals, shares(counts), strict=True):
        inside = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
        scores[name], scores[f"{name} width"] = np.mean(inside), np.mean(high - low)
        if name == "T":
            scores["T"] = inside[truth > 0].mean()
            scores["zeros of T"] = inside[truth == 0].mean() if (truth == 0).any() else np.nan
    return scores


def simulate(setting, seeds):
    n_classes, separation, noise = setting
    where, rows = {"classes": n_classes, "separation": separation, "noise": noise}, []
    for seed in seeds:
        rng = np.random.default_rng([SETTINGS.index(setting), seed])
        prior = np.linspace(1, 2, n_classes)
        gold = rng.choice(n_classes, N_ROWS, p=prior / prior.sum())
        X = rng.normal(np.eye(n_classes, n_classes + 3)[gold] * SEPARATIONS[separation] / 2**0.5)
        y = corrupt(gold, noise_matrix(noise, n_classes, rng), rng)
        audit = audit_labels(y, out_of_fold(LEARNERS["linear"], X, y, n_classes))
        rows.append(
            where | grade(audit.assuming_class_conditional(), pair_counts(gold, y, n_classes))
        )
    return rows


def verify(name, gold, y, proba, seeds):
    (n_rows, n_classes), rows = proba.shape, []
    classes, counts = np.arange(n_classes), pair_counts(gold, y, n_classes)
    first = audit_labels(y, proba, labels=classes)
    for seed in seeds:
        uniform = np.random.default_rng(seed).choice(n_rows, N_VERIFIED, replace=False)
        plan = first.plan_verification(N_VERIFIED, random_state=seed)
        seen = zip(
            QUANTITIES, shares(pair_counts(gold[uniform], y[uniform], n_classes)), strict=True
        )
        wilson = {f"{quantity} Wilson": wilson_width(*part).mean() for quantity, part in seen}
        for drawn, picked, chance in [
            ("uniformly", uniform, N_VERIFIED / n_rows),
            ("by the plan", plan.rows, plan.inclusion_probability),
        ]:
            known = {"y_verified": shown(gold, picked), "inclusion_probability": chance}
            audit = audit_labels(y, proba, labels=classes, **known)
            rows.append({"table": name, "drawn": drawn} | grade(audit, counts) | wilson)
    return rows


def in_batches(inputs, repeats):
    return {
        f"{title}, from repetition {start}": (*job, range(start, min(start + BATCH, repeats)))
        for title, job in inputs.items()
        for start in range(0, repeats, BATCH)
    }


def report(title, means):
    """Print coverage and widths, and return the settings that are covered too rarely."""
    table = pd.DataFrame(index=means.index)
    for name in QUANTITIES:
        table[f"{name}: covered"] = means[name].map("{:.1%}".format)
        width = means[f"{name} width"].map("{:.3f}".format)
        if f"{name} Wilson" in means:
            table[f"{name}: width (Wilson's)"] = width + means[f"{name} Wilson"].map(
                " ({:.3f})".format
            )
        else:
            table[f"{name}: width"] = width
    table["zeros of T: covered"] = means["zeros of T"].map("{:.1%}".format, na_action="ignore")
    print_table(title, table.reset_index())
    covered = means[[*QUANTITIES, "zeros of T"]].stack()
    return [
        f"{', '.join(map(str, where))} covered {share:.1%}"
        for where, share in covered[covered < MIN_COVERAGE].items()
    ]


def simulated(args):
    inputs = {"{} classes, {}, {}".format(*setting): (setting,) for setting in SETTINGS}
    scores = run_all(simulate, in_batches(inputs, args.repeats))
    means = scores.groupby(["classes", "separation", "noise"], sort=False).mean()
    missed = report(f"No verified rows, {args.repeats} repetitions", means)
    widest = means.xs("separated", level="separation")["noise rate width"].max()
    if widest >= MAX_SEPARATED_WIDTH:
        missed.append(f"on separated classes the noise rate's interval is {widest:.3f} wide")
    return missed


def real(args):
    inputs = {}
    for case in cases(args.data, "real", args.only):
        proba = out_of_fold(LEARNERS["linear"], case.X, case.noisy, case.n_classes)
        inputs[case.data] = (case.data, case.gold, case.noisy, proba)
    scores = run_all(verify, in_batches(inputs, args.repeats))
    scores = pd.concat([scores, scores.assign(table="mean")])
    means = scores.groupby(["table", "drawn"], sort=False).mean()
    missed = report(f"{N_VERIFIED} verified rows, {args.repeats} repetitions", means)
    for drawn, mean in means.loc["mean"].iterrows():
        ratios = {name: mean[f"{name} width"] / mean[f"{name} Wilson"] for name in QUANTITIES}
        print(f"Drawn {drawn}, width ÷ Wilson's:", *(f"{n} {r:.2f};" for n, r in ratios.items()))
        if drawn == "uniformly":  # a plan spends most of its rows on cleaning
            missed += [f"{name} is wider than Wilson's" for name in ratios if ratios[name] > 1]
    return missed


def main():
    parser, suites = make_parser(__doc__, data=True), {"simulated": simulated, "real": real}
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="both by default")
    parser.add_argument("--repeats", type=int, default=200)
    args = parser.parse_args()
    chosen = choose(parser, args.suites, suites)
    return conclude([miss for suite in chosen for miss in suites[suite](args)])
