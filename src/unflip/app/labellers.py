"""What an audit found of the labellers: labellers.csv, and a few lines for the terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from unflip._core.encoding import describe
from unflip.app.terminal import count
from unflip.app.writing import write_table
from unflip.audit import LabelAudit

LABELLERS = "labellers.csv"
MOST_NAMED = 5
_FINDINGS = {
    "guesses": "Little better than guessing",
    "inverts": "Seem to have classes swapped",
    "adds nothing": "Nearly the same as another labeller",
}


def write_labellers(folder: Path, audit: LabelAudit) -> None:
    """Write a row for each labeller, if there are several labels a row."""
    if audit.labellers is not None:
        table = audit.labellers.round(4).reset_index()
        write_table(folder / LABELLERS, [pa.Table.from_pandas(table, preserve_index=False)])


def summarize_labellers(audit: LabelAudit) -> dict[str, Any] | None:
    """Return the part of summary.json that is about labellers."""
    if (table := audit.labellers) is None:
        return None
    flagged = {
        note.replace(" ", "_"): table.index[table.note == note].tolist() for note in _FINDINGS
    }
    return {"count": len(table), "votes": int(table.votes.sum()), **flagged}


def labeller_lines(summary: dict[str, Any] | None) -> Iterator[str]:
    """Put that part in words."""
    if summary is None:
        return
    votes, labellers = count(summary["votes"], "vote"), count(summary["count"], "labeller")
    yield f"{votes} by {labellers}; {LABELLERS} has the accuracy of each."
    for note, finding in _FINDINGS.items():
        if names := summary[note.replace(" ", "_")]:
            yield f"  {finding} ({len(names):,}): {describe(names, MOST_NAMED)}"
