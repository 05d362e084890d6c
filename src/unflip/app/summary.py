"""summary.json: what an audit found, for programs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from unflip._core.encoding import count_pairs
from unflip._core.estimate import Estimate
from unflip._core.types import FloatArray
from unflip.app.dataset import Dataset
from unflip.app.findings import Findings
from unflip.app.invocation import review_command
from unflip.app.labellers import summarize_labellers
from unflip.app.review.log import Kind
from unflip.app.rows import rows_file
from unflip.audit import LabelAudit

MOST_CONFUSIONS = 3


def summarize(
    dataset: Dataset,
    findings: Findings,
    n_to_review: int,
    history: Sequence[tuple[int, Estimate[float]]],
    slices: pd.DataFrame,
) -> dict[str, Any]:
    """Return the content of summary.json. Its figures do not depend on how the file was saved."""
    audit, verdict = findings.audit, findings.audit.verdict
    low, high = audit.transition_interval
    is_open = n_to_review or dataset.answers.again
    return {
        "is_measured": audit.is_measured,
        "assumes_class_conditional": audit.assumes_class_conditional,
        "rows": len(dataset.table),
        "unlabelled_rows": len(dataset.unlabelled),
        "verified_rows": int(audit.n_verified),
        "suspect_rows": audit.n_suspects,
        "corrected_rows": audit.n_corrected,
        "rows_to_review": n_to_review,
        "classes": dataset.classes.values.tolist(),
        "noise_rate": _estimate(audit.noise_rate),
        "errors_left": _estimate(audit.errors_left),
        "errors_left_history": [{"verified_rows": n} | _estimate(left) for n, left in history],
        "transition_matrix": audit.transition_matrix.tolist(),
        "transition_interval": {"low": low.tolist(), "high": high.tolist()},
        "class_shares": _estimate(audit.class_shares),
        "worst_confusions": _worst_confusions(audit),
        "error_slices": slices.astype(object).where(slices.notna(), None).to_dict("records"),
        "labellers": summarize_labellers(audit),
        "verdict": {
            "headline": verdict.headline,
            "findings": list(verdict.findings),
            "caveats": list(verdict.caveats),
        },
        "review": _review(dataset),
        "next": {
            "command": review_command(dataset.options) if is_open else None,
            "final_labels": rows_file(dataset),
        },
        "merged_labels": dataset.merged,
        "columns_used": findings.columns_used,
        "columns_left_out": findings.columns_left_out,
        "model_holds": findings.model.holds if findings.model else None,
    }


def _estimate(estimate: Estimate[Any]) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in estimate._asdict().items()}


def _review(dataset: Dataset) -> dict[str, Any]:
    answers, numbers = dataset.answers, dataset.table.row_numbers
    changes = answers.changes
    return {
        "answers": len(answers),
        "unsure": numbers[answers.of_kind(Kind.UNSURE)].tolist(),
        "to_drop": numbers[answers.of_kind(Kind.NONE)].tolist(),
        "ask_again": [
            {"row": int(numbers[row]), "reason": str(reason), "detail": answers.why_again(row)}
            for row, reason in answers.again.items()
        ],
        "answers_without_a_row": answers.n_lost,
        "rows_added": len(changes.added),
        "rows_removed": changes.n_removed,
        "rows_relabelled": len(changes.relabelled) + len(answers.mended),
    }


def _worst_confusions(audit: LabelAudit) -> list[dict[str, Any]]:
    """List the commonest mix-ups: of all rows if the noise is bounded, else of the suspects."""
    matrix, classes = audit.transition_matrix, audit.classes.tolist()
    if not (audit.verdict.has_signal or audit.is_measured):
        return []
    rows: FloatArray
    if audit.has_intervals:
        rows = audit.n_rows * audit.class_shares.value[:, None] * matrix
    else:
        suggested = np.searchsorted(audit.classes, audit.suggested_label[audit.is_suspect])
        rows = count_pairs(suggested, audit.labels.given[audit.is_suspect], len(classes))
    np.fill_diagonal(rows, 0)
    worst = np.argsort(-rows, axis=None, kind="stable")[:MOST_CONFUSIONS]
    return [
        {
            "true_class": classes[i],
            "label": classes[j],
            "rate": float(matrix[i, j]),
            "rows": round(float(rows[i, j])),
        }
        for i, j in zip(*np.unravel_index(worst, rows.shape), strict=True)
        if rows[i, j] >= 1
    ]
