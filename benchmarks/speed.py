"""unflip beside a peer on the same input, each in a process of its own.

A time is the best of three runs, or of one that takes over two seconds. A peer's threads can fight
each other, so it gets the better of all cores and one. A fit also misses its target if it is over a
point less accurate than the peer's.
"""

import sys
import time
from functools import partial
from importlib import import_module

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.common import call_with, choose, conclude, make_parser, print_table
from benchmarks.contenders import cleanlab_audit, unflip_audit
from benchmarks.simulation import corrupt, embeddings, noise_matrix, scored_labels

TEST_ROWS, PREDICTED_ROWS = 20_000, 200_000
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# Each of the next functions returns the call to time, and one that gives its accuracy afterwards.


def anchors(name, library, rng, n_rows, n_classes):
    _, _, proba = scored_labels(n_rows, n_classes, rng)
    return partial(load(library, "metrics", name), proba, quantile=0.97), None


def gold_matrix(library, rng, n_rows, n_classes):
    _, y, proba = scored_labels(n_rows, n_classes, rng)
    return partial(load(library, "metrics", "gold_transition_matrix"), y, proba), None


def corruption(library, rng, n_rows, n_classes):
    y, call = rng.integers(n_classes, size=n_rows), load(library, "corruptions", "make_label_noise")
    return partial(call, y, "uniform", noise_ratio=0.3, random_state=0), None


def correction(module, name, library, rng, *shape):
    learners = [LogisticRegression() for _ in range(2 if name == "IRLNL" else 1)]
    matrix = noise_matrix("pair", shape[-1], rng)
    return fitting(load(library, module, name)(*learners, transition_matrix=matrix), rng, *shape)


def audit(library, rng, n_rows, n_classes):
    _, y, proba = scored_labels(n_rows, n_classes, rng)
    import_module("unflip.audit" if library == "unflip" else library)  # before the clock starts
    return partial(unflip_audit if library == "unflip" else cleanlab_audit, y, proba), None


def classifier(ours, theirs, library, rng, *shape):
    return fitting(wrapped(ours, theirs, library), rng, *shape)


def prediction(ours, theirs, library, rng, *shape):
    fit, accuracy = fitting(model := wrapped(ours, theirs, library), rng, *shape)
    fit()
    rows = rng.standard_normal((PREDICTED_ROWS, shape[1]), np.float32)
    return partial(model.predict_proba, rows), accuracy


def wrapped(ours, theirs, library):
    if library == "unflip":
        return load(library, "classifier", "NoisyLabelClassifier")(ours)
    make = load(library, "classification", "CleanLearning")
    return make(theirs, find_label_issues_kwargs={"n_jobs": 1})


def fitting(model, rng, n_rows, n_columns, n_classes):
    gold = rng.integers(n_classes, size=n_rows + TEST_ROWS)
    X = embeddings(gold, n_columns, rng)
    y = corrupt(gold, noise_matrix("pair", n_classes, rng), rng)
    fit = partial(model.fit, X[:n_rows], y[:n_rows])
    return fit, lambda: np.mean(model.predict(X[n_rows:]) == gold[n_rows:])


def load(library, module, name):
    return getattr(import_module(f"{library}.{module}"), name)


LINEAR, BOOSTING = LogisticRegression(), HistGradientBoostingClassifier()
FOREST = RandomForestClassifier(min_samples_leaf=3, n_jobs=-1)
# The job, its shape as (rows, [columns,] classes), the peer, and how much faster unflip must be.
JOBS = {
    "anchor": (partial(anchors, "anchor_transition_matrix"), (2_000_000, 10), "bqlearn", 8),
    "iterative": (
        partial(anchors, "iterative_anchor_transition_matrix"),
        (300_000, 10),
        "bqlearn",
        100,
    ),
    "gold": (gold_matrix, (2_000_000, 10), "bqlearn", 8),
    "corrupt": (corruption, (1_000_000, 100), "bqlearn", 40),
    "plugin": (partial(correction, "plugin", "PluginCorrection"), (40_000, 256, 10), "bqlearn", 10),
    "reweighting": (partial(correction, "irlnl", "IRLNL"), (40_000, 256, 10), "bqlearn", 10),
    "loss": (partial(correction, "unbiased", "LossCorrection"), (40_000, 256, 10), "bqlearn", 20),
    "audit": (audit, (2_000_000, 10), "cleanlab", 7),
    "audit-many-classes": (audit, (100_000, 1000), "cleanlab", 2),
    "fit-linear": (partial(classifier, LINEAR, LINEAR), (60_000, 384, 10), "cleanlab", 10),
    "fit-forest": (partial(classifier, FOREST, FOREST), (8_000, 20, 5), "cleanlab", 2),
    "fit-boosting": (partial(classifier, BOOSTING, BOOSTING), (10_000, 20, 10), "cleanlab", 1),
    "fit-default": (partial(classifier, None, BOOSTING), (20_000, 40, 5), "cleanlab", 5),
    "predict-default": (partial(prediction, None, FOREST), (10_000, 20, 10), "cleanlab", 0.5),
}


def measure(job, library, shape, seed):
    call, accuracy = JOBS[job][0](library, np.random.default_rng(seed), *shape)
    best = np.inf
    for _ in range(3):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
        if best > 2:
            break
    return best, float(accuracy()) if accuracy else np.nan


def main():
    parser = make_parser(__doc__, bqlearn=True)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiply the rows by this")
    args, rows, missed = parser.parse_args(), [], []
    for job in choose(parser, args.jobs, JOBS):
        _, (n_rows, *rest), peer, target = JOBS[job]
        shape = (round(n_rows * args.scale), *rest)
        python = args.bqlearn_python if peer == "bqlearn" else sys.executable
        ours, our_accuracy = call_with(sys.executable, measure, job, "unflip", shape, args.seed)
        theirs, their_accuracy = min(
            call_with(python, measure, job, peer, shape, args.seed, **threads)
            for threads in ({}, ONE_THREAD)
        )
        print(f"{job}: {ours:.3f} s, {peer} {theirs:.3f} s", flush=True)
        size = " × ".join(f"{length:,}" for length in shape[:-1])
        rows.append(
            {"job": job, "input": f"{size}, {shape[-1]:,} classes", "unflip, s": ours}
            | {"peer": peer.replace("bqlearn", "biquality-learn"), "peer, s": theirs}
            | {"times faster": f"{theirs / ours:.1f}", "target": target}
            | {"accuracy": our_accuracy, "peer's accuracy": their_accuracy}
        )
        if theirs < target * ours:
            missed.append(f"{job} {theirs / ours:.1f}× < {target}×")
        if our_accuracy < their_accuracy - 0.01:
            missed.append(f"{job} accuracy {our_accuracy:.3f} < {their_accuracy:.3f}")
    print_table(f"Speed, seed {args.seed}", rows)
    return conclude(missed)
