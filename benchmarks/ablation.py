"""Take out one mechanism at a time, and show how much worse each measure gets without it.

Every seed draws other rows, noise and verified rows. `held back` adds packaged tables that no
constant was tuned on. A mechanism must win beyond its standard error on some measure of some suite.
"""

import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter

import numpy as np
import pandas as pd

from benchmarks.cases import LEARNERS, Case, out_of_fold, table_cases
from benchmarks.common import choose, conclude, make_parser, print_table, run_all
from benchmarks.contenders import grade_labels, unflip, unflip_audit
from benchmarks.tables import packaged, tables
from unflip._learners.base import Schedule

HELD_BACK = ("digits", "magic", "segment", "texture")
MEASURES = ["error", "matrix_error", "ranking_loss", "flag_error"]
SUITES = ("synthetic", "held back", "real")
MAX_ROWS, NETWORK_ROWS = 3200, 20_000


@dataclass(frozen=True)
class Mechanism:
    """Where it is switched off, and what it can affect. `scores` is `audit_labels` on its own."""

    place: str
    off: object
    learners: tuple
    suites: tuple = SUITES


NOISE = "unflip._noise.settings:SETTINGS"
MECHANISMS = {
    "matrix-scaling": Mechanism(f"{NOISE}.scaling_gain", np.inf, ("scores",)),
    "plateau": Mechanism(f"{NOISE}.least_plateau", np.inf, ("scores",), (*SUITES, "network")),
    "recount": Mechanism(
        "unflip._noise.verified_settings:VERIFIED.recount_share", 0, ("linear",), ("verified",)
    ),
    "propagation": Mechanism(
        "unflip._noise.verified_settings:VERIFIED.pool_rows", 0, ("linear",), ("verified",)
    ),
    "strong-penalty": Mechanism(
        "unflip._learners.external.linear_learner:STRONG_PENALTY", 1, ("linear",)
    ),
    "second-self-training": Mechanism(
        "unflip._learners.external.learner:ExternalLearner.schedule",
        Schedule(),
        ("forest",),
        ("synthetic", "held back"),
    ),
}


@contextmanager
def without(mechanism):
    module, path = mechanism.place.split(":")
    owner_path, _, name = path.rpartition(".")
    owner = attrgetter(owner_path)(import_module(module)) if owner_path else import_module(module)
    assign, before = (
        setattr if isinstance(owner, type) else object.__setattr__,
        getattr(owner, name),
    )
    assign(owner, name, mechanism.off)
    try:
        yield
    finally:
        assign(owner, name, before)


def network_cases(folder, seed):
    """Yield cases whose features are a network's held-out probabilities, if the folder has any."""
    for path in sorted(folder.glob("probabilities/*.npz")) if folder else ():
        with np.load(path) as arrays:
            rows = np.random.default_rng(seed).permutation(len(arrays["gold"]))[:NETWORK_ROWS]
            proba, y, gold = (arrays[name][rows] for name in ("proba", "label", "gold"))
        y, gold = y.astype(int), gold.astype(int)
        yield Case(path.stem, "added", proba, y, gold, None, None, None, proba.shape[1])


def suite_cases(folder, only, suite, seed):
    if suite == "network":
        yield from network_cases(folder, seed)
        return
    if suite == "held back":
        found, suite = ((name, packaged(name)) for name in HELD_BACK), "synthetic"
    else:
        found = tables(folder, "clean" if suite == "synthetic" else "real", only)
    for name, table in found:
        rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        yield from table_cases(name, table, suite, rng, MAX_ROWS)


def grade(case, learner, proba):
    if learner == "scores":
        return grade_labels(unflip_audit(case.noisy, proba, case.n_classes), case.gold, case.noisy)
    ((_, answer),) = unflip(case, learner)
    scores = grade_labels(answer, case.gold, case.noisy, ~case.verified)
    return scores | {"error": np.mean(answer.predictions != case.gold_test)}


def losses(suite, case, learner, names):
    """Return what each mechanism's absence adds to each measure."""
    proba = case.X
    if learner == "scores" and suite != "network":
        proba = out_of_fold(LEARNERS["linear"], case.X, case.noisy, case.n_classes)
    whole, rows = grade(case, learner, proba), []
    for name in names:
        with without(MECHANISMS[name]):
            added = {key: value - whole[key] for key, value in grade(case, learner, proba).items()}
        rows.append({"without": name, "learner": learner, "suite": suite} | added)
    return rows


def main():
    parser = make_parser(__doc__, data=True)
    parser.add_argument("names", nargs="*", metavar="MECHANISM", help=", ".join(MECHANISMS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args, jobs = parser.parse_args(), {}
    chosen = {name: MECHANISMS[name] for name in choose(parser, args.names, MECHANISMS)}
    for suite in dict.fromkeys(suite for own in chosen.values() for suite in own.suites):
        affected = pd.DataFrame(
            (name, learner)
            for name, own in chosen.items()
            if suite in own.suites
            for learner in own.learners
        )
        for seed in args.seeds:
            for case in suite_cases(args.data, args.only, suite, seed):
                for learner, names in affected.groupby(1)[0]:
                    title = f"{case.data}, {case.noise}, {learner}, seed {seed}"
                    jobs[f"{suite}: {title}"] = suite, case, learner, list(names)
    found = run_all(losses, jobs).reindex(columns=["without", "learner", "suite", *MEASURES])
    groups = found.groupby(["without", "learner", "suite"])
    means, errors = groups.mean(), groups.sem()
    cells = means.map("{:+.4f}".format) + errors.map(" ± {:.4f}".format)
    print_table("Added without a mechanism", cells.where(means.notna()).reset_index())
    wins = (means > errors).any(axis=1).groupby("without").any()
    return conclude([f"{name} wins nowhere" for name in wins[~wins].index])
