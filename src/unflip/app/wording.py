"""What an audit found and what to do next, in sentences. Commands stand in backticks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from unflip._cells.text import as_text, distinct, tidy
from unflip._core.encoding import MISSING, describe
from unflip._core.types import IntArray
from unflip.app.dataset import Dataset
from unflip.app.findings import Findings
from unflip.app.invocation import audit_command, review_command
from unflip.app.labellers import labeller_lines
from unflip.app.options import AuditOptions
from unflip.app.review.log import Kind
from unflip.app.review.tally import Again
from unflip.app.review.workbook import ANSWER, WORKBOOK
from unflip.app.terminal import count

MOST_NAMED = 5  # rows, labels or rounds in one sentence
_AGAIN = {
    Again.DISPUTED: "Reviewers disagree on {rows}, so no answer counts there yet.",
    Again.SURPRISING: "The answer on {rows} contradicts both the label and a confident model.",
    Again.CLASS_GONE: "The answer on {rows} is a class that the table no longer has.",
    Again.BLANK: "Skipped or left blank: {rows}. A blank does not mean that the label is right.",
}


def summary_lines(summary: dict[str, Any], remarks: list[str], options: AuditOptions) -> list[str]:
    """Return the lines that the terminal shows."""
    verdict, by_reason = summary["verdict"], defaultdict(list)
    for name, reason in summary["columns_left_out"].items():
        by_reason[reason].append(name)
    left_out = [f"Left out ({reason}): {describe(names)}" for reason, names in by_reason.items()]
    paragraphs = [
        [verdict["headline"], *verdict["findings"], *verdict["caveats"]],
        [*_progress(summary)],
        [*labeller_lines(summary["labellers"])],
        [*_mix_ups(summary), *_slices(summary)],
        [*left_out, *remarks],
        [
            f"Read {options.out / 'report.html'}",
            *(line for step in next_steps(summary, options) for line in _spaced(step)),
        ],
    ]
    return [line for paragraph in paragraphs if paragraph for line in ["", *paragraph]][1:]


def next_steps(summary: dict[str, Any], options: AuditOptions) -> list[str]:
    """Say what to do next, and where the labels are."""
    steps, where = [], f"the column final_label of {options.out / summary['next']['final_labels']}"
    if summary["next"]["command"]:
        aim = "mend more labels" if summary["is_measured"] else "measure and mend the labels"
        n_open = summary["rows_to_review"] + len(summary["review"]["ask_again"])
        steps += [
            f"To {aim}, check rows in the browser: `{review_command(options)}`",
            f"Or answer up to {count(n_open, 'row')} from the top of {options.out / WORKBOOK}, "
            f"save it, and run again: `{audit_command(options)}`",
        ]
    if summary["verified_rows"] or summary["assumes_class_conditional"] or summary["labellers"]:
        return [f"The cleaned labels are in {where}", *steps]
    return [*steps, f"The cleaned labels will then be in {where}"]


def notes(dataset: Dataset, findings: Findings) -> list[str]:
    """Say what was done to the labels, what the review has come to and what the model holds."""
    lines = [
        *dataset.table.notes,
        *_on_labels(dataset, MISSING not in findings.suggested),
        *_on_answers(dataset),
        *_on_changes(dataset),
    ]
    if findings.model and findings.model.holds:
        held = "; ".join(findings.model.holds)
        lines.append(f"model.unflip holds part of your data ({held}). Share it as you would those.")
    return lines


def _spaced(step: str) -> list[str]:
    """Put a step's command on a line of its own, from which it can be copied."""
    found = re.fullmatch(r"(.*?:) `(unflip .*)`", step, re.DOTALL)
    return [found[1], f"  {found[2]}"] if found else [step]


def _progress(summary: dict[str, Any]) -> Iterator[str]:
    history = summary["errors_left_history"]
    picks = np.unique(np.linspace(0, len(history) - 1, min(len(history), MOST_NAMED)).round())
    figures = [
        f"{figure['value']:.1%} ({figure['low']:.1%} to {figure['high']:.1%}) after "
        f"{count(figure['verified_rows'], 'answer')}"
        for figure in (history[int(at)] for at in picks)
    ]
    if summary["is_measured"] and len(figures) > 1:
        yield "Wrong labels left, round by round:"
        yield from (f"  {figure}" for figure in figures)
    elif figures and not summary["is_measured"]:
        yield f"Wrong final labels when last measured: about {figures[-1]}."


def _mix_ups(summary: dict[str, Any]) -> Iterator[str]:
    is_bounded = summary["is_measured"] or summary["assumes_class_conditional"]
    if is_bounded or summary["suspect_rows"]:
        n_audited = summary["rows"] - summary["unlabelled_rows"]
        yield f"Suspect rows: {summary['suspect_rows']:,} of {n_audited:,}."
    if is_bounded and summary["worst_confusions"]:
        yield "The commonest mix-ups:"
    for pair in summary["worst_confusions"]:
        true, label, rows = pair["true_class"], pair["label"], count(pair["rows"], "row")
        if is_bounded:
            yield f"  {true!r} is labelled {label!r} {pair['rate']:.0%} of the time (about {rows})"
        else:
            yield f"  {rows} labelled {label!r} look{'s' * (pair['rows'] == 1)} like {true!r}"


def _slices(summary: dict[str, Any]) -> Iterator[str]:
    if summary["error_slices"]:
        yield "Where labels are wrong most often:"
    for found in summary["error_slices"]:
        yield (
            f"  {found['slice']}: {found['error_rate']:.0%} of {count(found['rows'], 'row')} "
            f"({found['low']:.0%} to {found['high']:.0%}), most often {found['true_label']!r} "
            f"labelled {found['label']!r}"
        )


def _on_labels(dataset: Dataset, can_suggest: bool) -> Iterator[str]:
    for name, others in dataset.merged.items():
        yield f"Merged {describe(others)} into {name!r}."
    written, _ = distinct(as_text(dataset.table[dataset.label_column]))
    pairs = zip(written.to_pylist(), tidy(written).to_pylist(), strict=True)
    if untidy := [old for old, new in pairs if new and old != new]:
        yield f"Merged {describe(untidy, MOST_NAMED)} with their plain spellings."
    sizes = np.bincount(dataset.given[dataset.given != MISSING], minlength=len(dataset.classes))
    if stray := dataset.classes.values[sizes == 1].tolist():
        yield f"Only one row has each of the labels {describe(stray, MOST_NAMED)}."
    if (n_unlabelled := len(dataset.unlabelled)) and not can_suggest:
        yield f"{count(n_unlabelled, 'row')} without a vote: final_label is empty there."
    elif n_unlabelled:
        yield (
            f"{count(n_unlabelled, 'row')} without a label: left out of training, and given a "
            "suggested label."
        )


def _on_answers(dataset: Dataset) -> Iterator[str]:
    answers = dataset.answers
    if len(answers):
        yield f"Used {count(len(answers), 'answer')} from the review."
    for path in dataset.options.answers:
        if not dataset.workbooks[str(path)]:
            yield f"{path} has nothing in its column {ANSWER}. Was it saved?"
    added = {answers.rows[row].label for row in answers.of_kind(Kind.NEW_CLASS)}
    if added := added - set(dataset.edition.classes):
        yield f"New classes from the answers: {describe(sorted(added))}."
    if len(unsure := answers.of_kind(Kind.UNSURE)):
        yield f"Answered '{Kind.UNSURE}': {_rows(dataset, unsure)}."
    if len(dropped := answers.of_kind(Kind.NONE)):
        yield f"To drop, as '{Kind.NONE}': {_rows(dataset, dropped)}. final_label is empty there."
    for reason, text in _AGAIN.items():
        if rows := [row for row, why in answers.again.items() if why is reason]:
            yield f"{text.format(rows=_rows(dataset, np.array(rows)))} The review asks again."


def _on_changes(dataset: Dataset) -> Iterator[str]:
    answers, changes = dataset.answers, dataset.answers.changes
    if len(changes.added):
        yield (
            f"New or edited since the last review: {_rows(dataset, changes.added)}. No answer "
            "measures them until the next round is answered."
        )
    if changes.n_removed:
        yield f"Removed or edited since the last review: {count(changes.n_removed, 'row')}."
    if answers.n_lost:
        hint = "" if dataset.id_column else " With --id COLUMN, answers follow edited rows."
        yield f"Not counted, as the row is gone: {count(answers.n_lost, 'answer')}.{hint}"
    if len(answers.mended):
        yield (
            f"The table now has the answer as its label on {_rows(dataset, answers.mended)}. "
            "The measurement still holds."
        )
    if len(changes.relabelled):
        effect = (
            "Earlier answers still count as true labels, but no longer measure the rest: "
            "the next round will."
            if changes.ends_measurement
            else "The intervals allow for them."
        )
        yield f"Relabelled without an answer: {_rows(dataset, changes.relabelled)}. {effect}"


def _rows(dataset: Dataset, positions: IntArray) -> str:
    """Name rows as in `row 7`, or `12 rows (2, 5, 9, 11, 14, ...)`."""
    numbers = list(map(str, dataset.table.row_numbers[positions[:MOST_NAMED]]))
    if len(positions) == 1:
        return f"row {numbers[0]}"
    more = ["..."] * (len(positions) > MOST_NAMED)
    return f"{count(len(positions), 'row')} ({', '.join(numbers + more)})"
