"""What an audit found: as summary.json, and in a few lines of text."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from unflip._cells.text import as_text, distinct, tidy
from unflip._core.estimate import Estimate
from unflip._core.labels import MISSING, describe
from unflip.app.dataset import WORKBOOK, Dataset
from unflip.app.findings import Findings
from unflip.app.options import AuditOptions
from unflip.app.review.workbook import ANSWER
from unflip.app.terminal import count
from unflip.audit import LabelAudit

MOST_CONFUSIONS = 3


def summarize(dataset: Dataset, findings: Findings, n_to_review: int) -> dict[str, Any]:
    """Return the content of summary.json, which does not depend on how the file was saved."""
    audit, verdict = findings.audit, findings.audit.verdict
    low, high = audit.transition_interval
    return {
        "rows": len(dataset.table),
        "unlabelled_rows": len(dataset.unlabelled),
        "verified_rows": int(audit.n_verified),
        "suspect_rows": int(np.sum(findings.error_probability > 0.5)),
        "rows_to_review": n_to_review,
        "classes": dataset.classes.values.tolist(),
        "noise_rate": _estimate(audit.noise_rate),
        "transition_matrix": audit.transition_matrix.tolist(),
        "transition_interval": {"low": low.tolist(), "high": high.tolist()},
        "class_shares": _estimate(audit.class_shares),
        "worst_confusions": _worst_confusions(audit),
        "verdict": {
            "headline": verdict.headline,
            "findings": list(verdict.findings),
            "caveats": list(verdict.caveats),
        },
        "merged_labels": dataset.merged,
        "columns_used": findings.columns_used,
        "columns_left_out": findings.columns_left_out,
        "model_holds": findings.model.holds if findings.model else None,
    }


def notes(dataset: Dataset, findings: Findings, options: AuditOptions) -> list[str]:
    """Say what was done to the labels, and what the model file gives away."""
    lines = [f"Merged {describe(other)} into {name!r}." for name, other in dataset.merged.items()]
    written, _ = distinct(as_text(dataset.table[dataset.label_column]))
    pairs = zip(written.to_pylist(), tidy(written).to_pylist(), strict=True)
    if untidy := [old for old, new in pairs if new and old != new]:
        lines.append(f"Merged {describe(untidy, 5)} with their plain spellings.")
    sizes = np.bincount(dataset.given[dataset.given != MISSING], minlength=len(dataset.classes))
    if stray := dataset.classes.values[sizes == 1].tolist():
        lines.append(f"Only one row has each of the labels {describe(stray, 5)}.")
    if n_unlabelled := len(dataset.unlabelled):
        lines.append(
            f"{count(n_unlabelled, 'row')} without a label: left out of training, and given a "
            "suggested label."
        )
    if n_answers := len(dataset.answers.rows):
        lines.append(f"Used {count(n_answers, 'answer')} from the review.")
    elif options.answers:
        lines.append(f"--answers has nothing in its column {ANSWER}. Was the workbook saved?")
    if findings.model is None and (options.out / "model.unflip").exists():
        lines.append("model.unflip is from an earlier run: --probabilities makes no model.")
    if n_replaced := dataset.answers.n_replaced:
        lines.append(f"--answers changed {count(n_replaced, 'earlier answer')}.")
    if findings.model and findings.model.holds:
        held = "; ".join(findings.model.holds)
        lines.append(f"model.unflip holds part of your data ({held}). Share it as you would those.")
    return lines


def next_steps(n_to_review: int, out: Path) -> list[str]:
    """Say what to do next."""
    if not n_to_review:
        return []
    return [
        f"To sharpen these figures, check the {count(n_to_review, 'new row')} in {out / WORKBOOK}, "
        f"then run the same command with --answers {out / WORKBOOK}"
    ]


def summary_lines(summary: dict[str, Any], remarks: list[str], out: Path) -> list[str]:
    """Return the lines that the terminal shows."""
    lines = [
        summary["verdict"]["headline"],
        f"Suspect rows: {summary['suspect_rows']:,} of {summary['rows']:,}.",
    ]
    lines += [
        f"  {pair['true_class']!r} is labelled {pair['label']!r} {pair['rate']:.0%} of the time "
        f"(about {count(pair['rows'], 'row')})"
        for pair in summary["worst_confusions"]
    ]
    by_reason = defaultdict(list)
    for name, reason in summary["columns_left_out"].items():
        by_reason[reason].append(name)
    lines += [f"Left out ({reason}): {describe(names)}" for reason, names in by_reason.items()]
    steps = next_steps(summary["rows_to_review"], out)
    return [*lines, *remarks, "", f"Read {out / 'report.html'}", *steps]


def _estimate(estimate: Estimate[Any]) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in estimate._asdict().items()}


def _worst_confusions(audit: LabelAudit) -> list[dict[str, Any]]:
    if not audit.verdict.has_signal:
        return []
    matrix, classes = audit.transition_matrix, audit.classes.tolist()
    rows = audit.n_rows * audit.class_shares.value[:, None] * matrix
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
