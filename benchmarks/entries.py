"""What the sweep measures. An entry takes the input, and returns the call to time."""

import io
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import simulation
from benchmarks.contenders import cleanlab_audit, unflip_audit
from benchmarks.meter import python
from unflip import (
    NoisyLabelClassifier,
    Votes,
    audit_labels,
    corruptions,
    evaluation,
    metrics,
    report,
)
from unflip.app.options import Source
from unflip.app.tables import read_table
from unflip.irlnl import IRLNL
from unflip.plugin import PluginCorrection
from unflip.unbiased import LossCorrection

TRAINING_ROWS = 2000  # for a model whose predictions are timed


class Shape(NamedTuple):
    rows: int = 10_000
    classes: int = 10
    kind: str = "dense"
    dtype: str = "float64"


class Input:
    """Made-up input of one shape. A part is made once, kept in a folder, and read when used."""

    def __init__(self, folder, shape):
        self.folder, self.shape = Path(folder) / "-".join(map(str, shape)), shape

    def write(self, part):
        if (path := self.folder / part).exists():
            return
        self.folder.mkdir(exist_ok=True)
        rng, (n_rows, n_classes, kind, dtype) = np.random.default_rng(0), self.shape
        gold, y, proba = simulation.scored_labels(n_rows, n_classes, rng)
        joblib.dump((gold, y), self.folder / "labels")
        if part == "proba":
            joblib.dump(proba.astype(dtype), path)
        elif part == "table.csv":
            simulation.mixed_table(gold, rng).assign(label=y).to_csv(path, index=False)
        elif part == "X" and kind == "dense":
            joblib.dump(simulation.embeddings(gold, 20, rng, dtype), path)
        elif part == "X":
            make = simulation.word_counts if kind == "text" else simulation.mixed_table
            joblib.dump(make(gold, rng), path)

    def read(self, part):
        self.gold, self.y = joblib.load(self.folder / "labels")
        self.csv = self.folder / "table.csv"
        if part in ("X", "proba"):
            setattr(self, part, joblib.load(self.folder / part))
        return self

    @cached_property
    def matrix(self):
        return simulation.noise_matrix("pair", self.shape.classes, None)

    @cached_property
    def verified(self):
        """The arguments for 100 verified rows."""
        y_verified = np.where(np.arange(len(self.y)) < 100, self.gold, np.nan)
        return {"y_verified": y_verified, "inclusion_probability": 100 / len(self.y)}


class Entry(NamedTuple):
    prepare: Callable
    part: str  # of the input, which also says which axes apply
    peer: str = "one pass"
    kinds: tuple = ()  # of features, besides dense
    peer_kinds: tuple = ("dense", "text")  # the others stand beside one pass
    axes: tuple = ("rows", "classes", "kind", "dtype")
    max_rows: int = 1_000_000
    about: str = ""  # the input, where its shape does not describe it


def one_pass(data):
    if hasattr(data, "proba"):
        return data.proba.sum
    if hasattr(data, "X"):
        return data.X.copy if data.shape.kind == "mixed" else data.X.sum
    return partial(np.bincount, data.y)


def fit(model):
    return lambda data: lambda: clone(model).fit(data.X, data.y)


def clean_learning(learner):
    return fit(CleanLearning(learner, find_label_issues_kwargs={"n_jobs": 1}))


def trained(model, data):
    return model.fit(data.X[:TRAINING_ROWS], data.y[:TRAINING_ROWS])


def predict(model):
    return lambda data: partial(trained(model, data).predict, data.X)


def predict_one(model):
    return lambda data: partial(trained(model, data).predict, data.X[:1])


def with_audit(use):
    return lambda data: partial(use, audit_labels(data.y, data.proba))


def full_audit(data):
    def call():
        audit = audit_labels(data.y, data.proba, **data.verified)
        return audit.verdict, audit.transition_interval, audit.class_shares, audit.label_posterior

    return call


def review_round(audit, data):
    return audit.with_answers(**data.verified).plan_verification(100)


def slices(data):
    X = simulation.mixed_table(data.gold, np.random.default_rng(0))
    return partial(audit_labels(data.y, data.proba, **data.verified).error_slices, X)


def merge_votes(data):
    """Three votes a row, from a labeller for every 100 rows."""
    rng, item = np.random.default_rng(0), np.arange(len(data.y)).repeat(3)
    labeller = (item * 7 + np.tile([0, 1, 2], len(data.y))) % max(len(data.y) // 100, 3)
    label = simulation.corrupt(data.gold[item], data.matrix, rng)
    return lambda: audit_labels(Votes(item, labeller, label)).final_label


def fit_texts(data):
    counts = simulation.word_counts(data.gold, np.random.default_rng(0), length=15)
    texts = [
        " ".join(map("w{}".format, row)) for row in np.split(counts.indices, counts.indptr[1:-1])
    ]
    return lambda: clone(BUILT_IN).fit(texts, data.y)


def read_as(name, write):
    def prepare(data):
        write(pd.read_csv(data.csv), path := data.folder / name)
        return partial(read_table, Source(path), ["label"])

    return prepare


def draw(audit):
    figure = Figure()
    audit.plot(ax=figure.subplots())
    figure.savefig(io.BytesIO())


def scorer(data):
    model = DummyClassifier().fit(data.y, data.y)
    return partial(evaluation.make_corrected_scorer(data.matrix), model, data.y, data.y)


def noise_matrices(data):
    names = ("uniform_noise_matrix", "flip_noise_matrix", "background_noise_matrix")
    makers = [getattr(corruptions.noise_matrices, name) for name in names]
    return lambda: [make(data.shape.classes, 0.3) for make in makers]


def audit_command(csv):
    out = csv.with_suffix("")
    return partial(python, "-m", "unflip", "audit", csv, "--label", "label", "--out", out)


def predict_command(data):
    head = data.folder / "head.csv"
    pd.read_csv(data.csv, nrows=TRAINING_ROWS).to_csv(head, index=False)
    audit_command(head)()
    model, out = data.folder / "head" / "model.unflip", data.folder / "predicted.csv"
    return partial(python, "-m", "unflip", "predict", model, data.csv, "--out", out)


def start(*arguments):
    return lambda data: partial(python, *arguments)


def forest(n_jobs, forest_jobs):
    learner = RandomForestClassifier(30, min_samples_leaf=3, n_jobs=forest_jobs)
    return fit(NoisyLabelClassifier(learner, n_jobs=n_jobs))


LINEAR, BOOSTING = LogisticRegression(), HistGradientBoostingClassifier()
FOREST = RandomForestClassifier(min_samples_leaf=3, n_jobs=-1)
SCALED, SCALED_FOREST = (make_pipeline(StandardScaler(), last) for last in (LINEAR, FOREST))
BUILT_IN = NoisyLabelClassifier(random_state=0)
ALL_KINDS, ROWS, ONCE = ("text", "mixed"), ("rows",), ()
READING = "table.csv", "pandas.read_csv", (), ("dense",), ROWS, 100_000
PEERS = {
    "one pass": one_pass,
    "cleanlab": lambda data: partial(cleanlab_audit, data.y, data.proba),
    "CleanLearning": clean_learning(LINEAR),
    "CleanLearning, Pipeline": clean_learning(SCALED),
    "CleanLearning, forest": clean_learning(SCALED_FOREST),
    "CleanLearning, boosting": clean_learning(BOOSTING),
    "LogisticRegression.fit": fit(LINEAR),
    "LogisticRegression.predict": predict(LINEAR),
    "a forest's predict": predict(FOREST),
    "LogisticRegression, 1 row": predict_one(LINEAR),
    "a forest, 1 row": predict_one(RandomForestClassifier()),
    "pandas.read_csv": lambda data: partial(pd.read_csv, data.csv),
    "import sklearn": start("-c", "import sklearn.linear_model"),
    "import cleanlab": start("-c", "import cleanlab"),
    "Python's start": start("-c", "pass"),
    "forest, one job": forest(1, 1),
    "linear, one job": fit(NoisyLabelClassifier(LINEAR, n_jobs=1)),
    "built-in, one job": fit(NoisyLabelClassifier(n_jobs=1)),
}
ENTRIES = {
    "anchor": Entry(lambda d: partial(metrics.anchor_transition_matrix, d.proba), "proba"),
    "iterative": Entry(
        lambda d: partial(metrics.iterative_anchor_transition_matrix, d.proba), "proba"
    ),
    "gold": Entry(lambda d: partial(metrics.gold_transition_matrix, d.gold, d.proba), "proba"),
    "confusion": Entry(
        lambda d: partial(metrics.confusion_transition_matrix, d.gold, d.y), "labels"
    ),
    "likelihood": Entry(
        lambda d: partial(metrics.likelihood_transition_matrix, d.y, d.proba), "proba"
    ),
    "label-noise": Entry(lambda d: partial(corruptions.make_label_noise, d.y), "labels"),
    "instance-noise": Entry(
        lambda d: partial(corruptions.make_instance_dependent_label_noise, d.y % 2 / 2, d.y),
        "labels",
    ),
    "noise-matrices": Entry(noise_matrices, "labels", axes=("classes",)),
    "corrected-accuracy": Entry(
        lambda d: partial(evaluation.corrected_accuracy, d.y, d.gold, transition_matrix=d.matrix),
        "labels",
    ),
    "corrected-report": Entry(
        lambda d: partial(evaluation.corrected_report, d.y, d.gold, **d.verified), "labels"
    ),
    "corrected-scorer": Entry(scorer, "labels"),
    "audit": Entry(lambda d: partial(unflip_audit, d.y, d.proba), "proba", "cleanlab"),
    "audit-verified": Entry(full_audit, "proba", "cleanlab"),
    "audit-plan": Entry(with_audit(lambda audit: audit.plan_verification(100)), "proba"),
    "audit-round": Entry(lambda d: partial(review_round, audit_labels(d.y, d.proba), d), "proba"),
    "audit-slices": Entry(slices, "proba", axes=("rows", "classes")),
    "audit-votes": Entry(merge_votes, "labels", axes=ROWS),
    "fit-texts": Entry(fit_texts, "labels", axes=ROWS, max_rows=100_000),
    "read-csv": Entry(read_as("t.csv", partial(pd.DataFrame.to_csv, index=False)), *READING),
    "read-json": Entry(
        read_as("t.json", partial(pd.DataFrame.to_json, orient="records")), *READING
    ),
    "read-jsonl": Entry(
        read_as("t.jsonl", partial(pd.DataFrame.to_json, orient="records", lines=True)), *READING
    ),
    "read-parquet": Entry(read_as("t.parquet", pd.DataFrame.to_parquet), *READING),
    "audit-frame": Entry(with_audit(lambda audit: audit.to_frame()), "proba"),
    "audit-plot": Entry(with_audit(draw), "proba", axes=("classes",)),
    "audit-html": Entry(with_audit(report.render_report), "proba"),
    "plugin": Entry(fit(PluginCorrection(LINEAR)), "X", "LogisticRegression.fit", ("text",)),
    "reweighting": Entry(fit(IRLNL(LINEAR, LINEAR)), "X", "LogisticRegression.fit", ("text",)),
    "loss": Entry(fit(LossCorrection(LINEAR)), "X", "LogisticRegression.fit", ("text",)),
    "fit-linear": Entry(fit(NoisyLabelClassifier(LINEAR)), "X", "CleanLearning", ("text",)),
    "fit-pipeline": Entry(
        fit(NoisyLabelClassifier(SCALED)), "X", "CleanLearning, Pipeline", axes=ONCE
    ),
    "fit-forest": Entry(
        fit(NoisyLabelClassifier(SCALED_FOREST)), "X", "CleanLearning, forest", axes=ONCE
    ),
    "fit-boosting": Entry(
        fit(NoisyLabelClassifier(BOOSTING)), "X", "CleanLearning, boosting", axes=ONCE
    ),
    "fit-default": Entry(fit(BUILT_IN), "X", "CleanLearning, boosting", ALL_KINDS, ("dense",)),
    "predict-default": Entry(predict(BUILT_IN), "X", "a forest's predict", ALL_KINDS),
    "predict-linear": Entry(
        predict(NoisyLabelClassifier(LINEAR)), "X", "LogisticRegression.predict", ("text",)
    ),
    "predict-plugin": Entry(
        predict(PluginCorrection(LINEAR)), "X", "LogisticRegression.predict", axes=ROWS
    ),
    "audit-batch": Entry(
        lambda d: partial(trained(BUILT_IN, d).audit, d.X, d.y),
        "X",
        "a forest's predict",
        axes=ROWS,
    ),
    "predict-one-default": Entry(
        predict_one(BUILT_IN), "X", "a forest, 1 row", axes=ONCE, about="1 row"
    ),
    "predict-one-linear": Entry(
        predict_one(NoisyLabelClassifier(LINEAR)),
        "X",
        "LogisticRegression, 1 row",
        axes=ONCE,
        about="1 row",
    ),
    "threads-forest": Entry(forest(-1, -1), "X", "forest, one job", axes=ONCE),
    "threads-linear": Entry(
        fit(NoisyLabelClassifier(LINEAR, n_jobs=-1)), "X", "linear, one job", axes=ONCE
    ),
    "threads-default": Entry(
        fit(NoisyLabelClassifier(n_jobs=-1)), "X", "built-in, one job", axes=ONCE
    ),
    "start-import": Entry(
        start("-c", "from unflip import NoisyLabelClassifier"),
        "labels",
        "import sklearn",
        axes=ONCE,
        about="none",
    ),
    "start-audit": Entry(
        start("-c", "from unflip import audit_labels"),
        "labels",
        "import cleanlab",
        axes=ONCE,
        about="none",
    ),
    "start-help": Entry(
        start("-m", "unflip", "--help"), "labels", "Python's start", axes=ONCE, about="none"
    ),
    "command-demo": Entry(
        lambda d: partial(python, "-m", "unflip", "demo", "--out", d.folder / "demo"),
        "labels",
        "import sklearn",
        axes=ONCE,
        about="digits",
    ),
    # The part `large` takes this one to a million rows.
    "command-audit": Entry(
        lambda d: audit_command(d.csv), "table.csv", "pandas.read_csv", max_rows=100_000
    ),
    "command-predict": Entry(predict_command, "table.csv", "pandas.read_csv", axes=ROWS),
}


def prepare(name, part, data):
    """Return the call of an entry or a peer, with its input in memory."""
    return (ENTRIES[name].prepare if name in ENTRIES else PEERS[name])(data.read(part))
