"""`unflip audit`: read a table, audit its labels, and write the results."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from unflip._features.images import DEFAULT_IMAGE_MODEL
from unflip._model_file.schema import write_model
from unflip.app.dataset import Dataset
from unflip.app.findings import Findings, find
from unflip.app.invocation import anywhere, audit_command
from unflip.app.kept import KEPT
from unflip.app.labellers import LABELLERS, write_labellers
from unflip.app.options import AuditOptions
from unflip.app.pictures import picture_notes
from unflip.app.review.keys import digest
from unflip.app.review.log import LOG
from unflip.app.review.rounds import describe_plan, opening_size, workbook_size
from unflip.app.review.saved_rows import save_rows
from unflip.app.review.workbook import WORKBOOK, review_workbook
from unflip.app.rows import row_batches, rows_file
from unflip.app.staging import refuse_overwriting, staged
from unflip.app.summary import summarize
from unflip.app.terminal import step
from unflip.app.wording import next_steps, notes, summary_lines
from unflip.app.writing import write_table
from unflip.report import render_report

EARLIER_ANSWERS = "earlier-answers"
_RESULTS = ("report.html", "rows.csv", "rows.parquet", "summary.json", "model.unflip", LABELLERS)


@dataclass(frozen=True)
class Outcome:
    """What a run has to say."""

    summary: dict[str, Any]
    lines: list[str]


def run_audit(options: AuditOptions) -> Outcome:
    """Do the whole job. The results in the output folder change only if all of it succeeds."""
    if options.source.path.is_dir() and not (options.embed or options.probabilities):
        raise ValueError(
            "Learning from pictures needs a pretrained model. To download a small one and use it, "
            f"run: {audit_command(replace(options, embed=DEFAULT_IMAGE_MODEL))}"
        )
    out, replaced = options.out, {*_RESULTS, WORKBOOK}
    inputs = [options.source.path, options.probabilities]
    refuse_overwriting([*inputs, *options.answers], [out / name for name in _RESULTS])
    refuse_overwriting(inputs, [out / WORKBOOK])
    with _sole_audit(out), staged(out, replaced) as scratch:
        workbook = _read_bytes(out / WORKBOOK)
        with step(f"Reading {options.source.path.name}"):
            dataset = Dataset.read(options)
        with picture_notes(options.source) as remarks:
            findings = find(dataset)
        with step("Writing the results"):
            outcome = _write_results(scratch, dataset, findings, remarks)
        if _read_bytes(out / WORKBOOK) not in (workbook, None):
            # Someone is at work on it. It stays, and the next run counts its answers.
            replaced.remove(WORKBOOK)
            (scratch / WORKBOOK).unlink(missing_ok=True)
            with suppress(ValueError):  # that run will name what is wrong with it
                dataset.importer.read(out / WORKBOOK)
            late = f"{WORKBOOK} was saved during this run and has been left as it is. Run again."
            outcome.lines.append(late)
        elif workbook and dataset.workbooks.get(str(out / WORKBOOK)):
            # It may hold remarks besides the answers.
            with staged(out / EARLIER_ANSWERS) as copies:
                (copies / f"review-{digest(workbook)}.xlsx").write_bytes(workbook)
    return outcome


@contextmanager
def _sole_audit(out: Path) -> Iterator[None]:
    """Keep other audits out of the folder. A first run that fails leaves nothing in it."""
    is_new, has_log = not out.exists(), (out / LOG).exists()
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".audit.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        with step(f"Waiting for another audit of {out}"):
            lock.acquire()
        is_new, has_log = False, True
    try:
        yield
    except BaseException:
        if not has_log:  # any answers in it are still in their workbooks
            for name in LOG, KEPT:
                (out / name).unlink(missing_ok=True)
        raise
    finally:
        lock.release()
        if is_new and not (out / LOG).exists():
            with suppress(OSError):
                Path(lock.lock_file).unlink(missing_ok=True)
                out.rmdir()


def _write_results(
    folder: Path, dataset: Dataset, findings: Findings, remarks: list[str]
) -> Outcome:
    audit, options, log = findings.audit, dataset.options, dataset.log
    seed = (options.seed + len(dataset.answers.rows)) % 2**32
    plan = audit.plan_verification(workbook_size(audit), random_state=seed)
    serials = dataset.edition.serials[dataset.audited]
    asked = dataset.among_audited(dataset.answers.asked)
    drawn, draws = describe_plan(plan, audit, dataset.edition.name, serials, asked)
    history = [figure for figure in log.figures() if figure[0] < audit.n_verified]
    history += [(audit.n_verified, audit.errors_left)] * audit.is_measured

    slices, pictures = audit.error_slices(), dataset.pictures
    summary = summarize(dataset, findings, len(draws), history, slices)
    remarks = [*notes(dataset, findings), *remarks]
    report = render_report(
        audit,
        title=dataset.table.file_name,
        content=dataset.content.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True),
        pictures=pictures and [pictures[row] for row in dataset.audited],
        row_numbers=dataset.table.row_numbers[dataset.audited],
        columns_used=findings.columns_used,
        columns_left_out=findings.columns_left_out,
        notes=remarks,
        next_steps=next_steps(summary, anywhere(options)),
        history=history,
        slices=slices,
    )
    (folder / "report.html").write_text(report, encoding="utf-8", errors="replace")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="ascii")
    write_table(folder / rows_file(dataset), row_batches(dataset, findings))
    write_labellers(folder, audit)
    if draws or dataset.answers.rows:
        workbook = review_workbook(dataset, drawn, dataset.audited[plan.rows], findings.suggested)
        (folder / WORKBOOK).write_bytes(workbook)
    if findings.model is not None:
        write_model(findings.model, folder / "model.unflip")
    save_rows(folder, dataset)
    log.add_round(drawn, draws)
    opening = audit.plan_verification(opening_size(audit), random_state=seed)  # for the page
    log.add_round(*describe_plan(opening, audit, dataset.edition.name, serials, asked))
    if audit.is_measured:
        log.add_figure(audit.n_verified, audit.errors_left)
    return Outcome(summary, summary_lines(summary, remarks, options))


def _read_bytes(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
