"""The audit of a table, by a model that is learned here or by the user's probabilities."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from unflip._core.encoding import MISSING
from unflip._core.labels import read_labels
from unflip._core.progress import report_progress
from unflip._core.seeds import MAX_SEED
from unflip._core.types import FloatArray, IntArray
from unflip._features.building import Encoded, NothingToLearnError
from unflip._features.matrix import ColumnEncoders
from unflip._learners.task import Task
from unflip._model_file.model import Model
from unflip._noise.fit import NoiseFit
from unflip._training.answers import before_answers
from unflip._training.ensemble import Ensemble
from unflip._training.first_fit import FirstFit
from unflip.app.columns import build_features, readable_columns
from unflip.app.dataset import Dataset
from unflip.app.kept import kept
from unflip.app.pictures import with_full_paths
from unflip.app.probabilities import in_the_commands_words, load_probabilities
from unflip.app.progress import long_step
from unflip.app.terminal import count, step
from unflip.audit import LabelAudit, audit_labels


@dataclass(frozen=True)
class Findings:
    """An audit, and what it says of every row of the table, unlabelled ones included."""

    audit: LabelAudit
    suggested: IntArray
    error_probability: FloatArray  # NaN for a row without a label
    model: Model | None = None
    columns_used: dict[str, str] = field(default_factory=dict)
    columns_left_out: dict[str, str] = field(default_factory=dict)


def find(dataset: Dataset) -> Findings:
    """Audit a table with all that the user has said of it."""
    options = dataset.options
    if options.probabilities is None:
        findings = _audit_by_learning(dataset)
    else:
        findings = _audit_by_probabilities(dataset, options.probabilities)
    audit = findings.audit.skipping(dataset.among_audited(dataset.answers.unanswered))
    audit = audit.mending(dataset.among_audited(dataset.answers.mended))
    return replace(findings, audit=audit.assuming_class_conditional() if options.assume else audit)


def _audit_by_learning(dataset: Dataset) -> Findings:
    """Build features from the table's other columns, and learn the true classes from them."""
    try:
        with long_step("Building features"):
            encoded = build_features(dataset)
    except NothingToLearnError as error:
        if dataset.votes is None:
            raise
        return replace(_audit_by_votes(dataset), columns_left_out=error.left_out)
    with long_step(f"Learning from {count(len(dataset.audited), 'row')}"):
        ensemble, noise = _train(dataset, encoded)
        audit = LabelAudit(noise, X=encoded.readable)
    fitted = ensemble, audit.transition_matrix, noise.has_signal
    model = Model(audit.classes, encoded.columns, *fitted, dataset.classes.merges)
    guesses = np.empty(0, int)
    if len(dataset.unlabelled):
        rows = with_full_paths(dataset.table.data.take(dataset.unlabelled), dataset.options.source)
        X = cast(ColumnEncoders, model.columns).encode(rows)
        guesses = model.ensemble.predict_proba(X).argmax(axis=1)
    per_row = _per_row(dataset, audit, guesses)
    return Findings(audit, *per_row, model, encoded.used, encoded.left_out)


def _audit_by_probabilities(dataset: Dataset, path: Path) -> Findings:
    """Audit the labels against the held-out probabilities in a file."""
    with step(f"Auditing with {path.name}"):
        proba, is_named = load_probabilities(path, dataset.classes, len(dataset.table))
        # Unnamed columns are checked for looking swapped; labels= would skip that.
        labels = dataset.classes.values if is_named else None
        arguments = dataset.label_arguments()
        if "y_verified" in arguments:  # only then can the audit say where labels go wrong
            arguments["X"] = readable_columns(dataset)
        with in_the_commands_words(path):
            audit = audit_labels(y_prob=proba[dataset.audited], labels=labels, **arguments)
    scores = proba[dataset.unlabelled] @ np.linalg.pinv(audit.transition_matrix)
    return Findings(audit, *_per_row(dataset, audit, scores.argmax(axis=1)))


def _train(dataset: Dataset, encoded: Encoded) -> tuple[Ensemble, NoiseFit]:
    """Train as before the review, unless that was kept, and then learn from the answers."""
    labels, groups = read_labels(**dataset.label_arguments()), dataset.groups()
    seed = np.random.RandomState(dataset.options.seed).randint(MAX_SEED)  # as the classifier does
    task = Task(None, labels, None, groups, None, seed, None, report_progress).reading(encoded)
    inputs = task.X, task.n_dense, task.miniatures, before_answers(task).labels, groups, seed
    return kept(dataset.options.out, inputs, lambda: FirstFit.of(task)).resume(task)


def _audit_by_votes(dataset: Dataset) -> Findings:
    with step("Weighing the labellers"):
        audit = audit_labels(**dataset.label_arguments())
    return Findings(audit, *_per_row(dataset, audit, np.full(len(dataset.unlabelled), MISSING)))


def _per_row(dataset: Dataset, audit: LabelAudit, guesses: IntArray) -> tuple[IntArray, FloatArray]:
    suggested, error = np.empty(len(dataset.table), np.intp), np.full(len(dataset.table), np.nan)
    suggested[dataset.audited] = np.searchsorted(audit.classes, audit.suggested_label)
    suggested[dataset.unlabelled] = guesses
    error[dataset.audited] = audit.error_probability
    error[dataset.given == MISSING] = np.nan
    error[dataset.answers.mended] = 0  # the audit saw them with the labels that they had before
    return suggested, error
