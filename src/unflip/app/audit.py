"""`unflip audit`: read a table, audit its labels, and write the results."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unflip._cells.text import is_plain
from unflip._core.blocks import row_blocks
from unflip._core.labels import MISSING
from unflip._model_file.schema import write_model
from unflip.app.dataset import WORKBOOK, Dataset
from unflip.app.findings import Findings, audit_by_learning, audit_by_probabilities
from unflip.app.options import AuditOptions
from unflip.app.review.answers import holds_answers, next_keys
from unflip.app.review.keys import Key, digest
from unflip.app.review.workbook import review_workbook
from unflip.app.summary import next_steps, notes, summarize, summary_lines
from unflip.app.terminal import step
from unflip.app.writing import refuse_overwriting, staged, with_columns, write_table
from unflip.report import render_report

EARLIER_ANSWERS = "earlier-answers"
_RESULTS = ("report.html", "rows.csv", "rows.parquet", "summary.json", "model.unflip")


@dataclass(frozen=True)
class Outcome:
    """What a run has to say."""

    summary: dict[str, Any]
    lines: list[str]


def run_audit(options: AuditOptions) -> Outcome:
    """Do the whole job. The output folder changes only if all of it succeeds."""
    out = options.out
    inputs = [options.source.path, options.probabilities]
    refuse_overwriting([*inputs, *options.answers], [out / name for name in _RESULTS])
    refuse_overwriting(inputs, [out / WORKBOOK])
    with staged(out) as scratch:
        with step(f"Reading {options.source.path.name}"):
            dataset = Dataset.read(options)
        if options.probabilities is None:
            findings = audit_by_learning(dataset, options)
        else:
            findings = audit_by_probabilities(dataset, options.probabilities)
        with step("Writing the results"):
            outcome = _write_results(scratch, dataset, findings, options)
            _keep_answers(out)
    return outcome


def _write_results(
    folder: Path, dataset: Dataset, findings: Findings, options: AuditOptions
) -> Outcome:
    table, keys = dataset.table, _plan_review(dataset, findings, options.seed)
    summary = summarize(dataset, findings, sum(key.is_new for key in keys))
    remarks = notes(dataset, findings, options)
    report = render_report(
        findings.audit,
        title=table.file_name,
        content=_content(dataset),
        row_numbers=table.row_numbers[dataset.audited],
        columns_used=findings.columns_used,
        columns_left_out=findings.columns_left_out,
        notes=remarks,
        next_steps=next_steps(summary["rows_to_review"], Path()),
    )
    if keys:
        label, answers = dataset.label_column, dataset.answers.codes
        workbook = review_workbook(table, label, dataset.classes, keys, answers, findings.suggested)
        (folder / WORKBOOK).write_bytes(workbook)
    (folder / "report.html").write_text(report, encoding="utf-8", errors="replace")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="ascii")
    write_table(folder / f"rows.{'parquet' if table.is_typed else 'csv'}", _rows(dataset, findings))
    if findings.model is not None:
        write_model(findings.model, folder / "model.unflip")
    return Outcome(summary, summary_lines(summary, remarks, options.out))


def _plan_review(dataset: Dataset, findings: Findings, seed: int) -> list[Key]:
    """Ask for ten rows a class: an hour's work or a few, and a fifth of the table at most."""
    audit = findings.audit
    size = min(int(np.clip(10 * len(dataset.classes), 100, 500)), max(audit.n_rows // 5, 10))
    plan = audit.plan_verification(size, random_state=seed)
    planned = np.ones(len(dataset.table))
    planned[dataset.audited] = plan.inclusion_probability
    new = dataset.audited[plan.rows]
    return next_keys(new, planned, dataset.answers, dataset.table, dataset.verified_column)


def _content(dataset: Dataset) -> pd.DataFrame:
    """Return the columns that the report shows. It gets shared, so ignored ones stay out."""
    data, hidden = dataset.audited_data, {dataset.label_column, dataset.verified_column}
    names = [name for name in data.column_names if name not in hidden | dataset.ignored]
    shown = data.select([name for name in names if is_plain(data[name])])
    return shown.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _rows(dataset: Dataset, findings: Findings) -> Iterator[Any]:
    table, classes = dataset.table, dataset.classes
    like = table[dataset.label_column] if table.is_typed else None
    final = np.where(findings.error_probability > 0.5, findings.suggested, dataset.given)
    final = np.where(dataset.given == MISSING, findings.suggested, final)
    final = np.where(dataset.verified == MISSING, final, dataset.verified)
    for rows in row_blocks(len(table), len(table.names), 2_000_000):
        added = {
            "suggested_label": classes.decode(findings.suggested[rows], like),
            "error_probability": findings.error_probability[rows],
            "final_label": classes.decode(final[rows], like),
        }
        yield with_columns(table.data[rows], added)


def _keep_answers(out: Path) -> None:
    """Copy a filled-in workbook before it is replaced, with whatever else was typed into it."""
    if holds_answers(out / WORKBOOK):
        content = (out / WORKBOOK).read_bytes()
        with staged(out / EARLIER_ANSWERS) as scratch:
            (scratch / f"review-{digest(content)}.xlsx").write_bytes(content)
