"""The audit of a table, by a model that is learned here or by the user's probabilities."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from unflip._core.labels import MISSING
from unflip._core.types import FloatArray, IntArray
from unflip._features.building import NothingToLearnError
from unflip._model_file.model import Model
from unflip.app.columns import build_features, readable_columns
from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions
from unflip.app.pictures import with_full_paths
from unflip.app.probabilities import in_the_commands_words, load_probabilities
from unflip.app.progress import long_step
from unflip.app.terminal import count, step
from unflip.audit import LabelAudit, audit_labels
from unflip.classifier import NoisyLabelClassifier


@dataclass(frozen=True)
class Findings:
    """An audit, and what it says of every row of the table, unlabelled ones included."""

    audit: LabelAudit
    suggested: IntArray
    error_probability: FloatArray  # NaN for a row without a label
    model: Model | None = None
    columns_used: dict[str, str] = field(default_factory=dict)
    columns_left_out: dict[str, str] = field(default_factory=dict)


def audit_by_learning(dataset: Dataset, options: AuditOptions) -> Findings:
    """Build features from the table's other columns, and learn the true classes from them."""
    try:
        with long_step("Building features"):
            encoded = build_features(dataset, options)
    except NothingToLearnError as error:
        if dataset.votes is None:
            raise
        return replace(_audit_by_votes(dataset), columns_left_out=error.left_out)
    with long_step(f"Learning from {count(len(dataset.audited), 'row')}"):
        fitted = NoisyLabelClassifier(random_state=options.seed)
        fitted.fit(encoded, groups=dataset.groups(), **dataset.label_arguments())
    model = replace(fitted.estimator_, merges_spellings=dataset.classes.merges)
    guesses = np.empty(0, int)
    if len(dataset.unlabelled):
        rows = with_full_paths(dataset.table.data.take(dataset.unlabelled), options.source)
        X = model.columns.encode(rows)
        guesses = model.ensemble.predict_proba(X).argmax(axis=1)
    per_row = _per_row(dataset, fitted.audit_, guesses)
    return Findings(fitted.audit_, *per_row, model, encoded.used, encoded.left_out)


def audit_by_probabilities(dataset: Dataset, path: Path) -> Findings:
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
    return suggested, error
