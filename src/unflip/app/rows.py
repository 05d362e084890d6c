"""rows.csv: the user's table, with what was found of each row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.encoding import MISSING
from unflip._core.types import IntArray, LabelArray
from unflip.app.dataset import Dataset
from unflip.app.findings import Findings
from unflip.app.review.log import Kind
from unflip.app.writing import with_columns

# Beside the sources that `LabelAudit.final_label_source` names.
PREDICTED = "prediction, as it had no label"
DROPPED = f"answer: {Kind.NONE}"
ANSWERED = "answer"
BATCH_CELLS = 2_000_000


def rows_file(dataset: Dataset) -> str:
    """Return the file's name. A table with types keeps them."""
    return "rows.parquet" if dataset.table.is_typed else "rows.csv"


def row_batches(dataset: Dataset, findings: Findings) -> Iterator[Any]:
    """Yield the table in batches, with our columns after its own."""
    table = dataset.table
    classes = replace(dataset.classes, names=(*dataset.classes.names, *dataset.unlearned_classes))
    like = table[dataset.label_column] if table.is_typed else None
    final, source = _final_labels(dataset, findings, classes.names)
    for rows in row_blocks(len(table), len(table.names), BATCH_CELLS):
        added = {
            "suggested_label": classes.decode(findings.suggested[rows], like),
            "error_probability": findings.error_probability[rows],
            "final_label": classes.decode(final[rows], like),
            "final_label_source": source[rows],
        }
        yield with_columns(table.data[rows], added)


def _final_labels(
    dataset: Dataset, findings: Findings, names: tuple[str, ...]
) -> tuple[IntArray, LabelArray]:
    audit, answers = findings.audit, dataset.answers
    final, source = findings.suggested.copy(), np.full(len(dataset.table), PREDICTED, object)
    final[dataset.audited] = np.searchsorted(audit.classes, audit.final_label)
    source[final == MISSING] = ""
    source[dataset.audited] = audit.final_label_source
    for row in answers.of_kind(Kind.NEW_CLASS):
        if answers.codes[row] == MISSING:
            final[row], source[row] = names.index(answers.rows[row].label), ANSWERED
    dropped = answers.of_kind(Kind.NONE)
    final[dropped], source[dropped] = MISSING, DROPPED
    return final, source
