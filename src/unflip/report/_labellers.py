"""The labellers that a report lists."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unflip._core.estimate import Estimate
from unflip.report._text import short_names

if TYPE_CHECKING:
    from unflip.audit import LabelAudit

NAME_LENGTH = 40


@dataclass(frozen=True)
class Labeller:
    """One listed labeller."""

    name: str
    votes: int
    accuracy: Estimate[float]
    mix_up: tuple[str, str] | None  # the true class, and the label that it gets
    note: str
    copies: str | None


def list_labellers(audit: LabelAudit, class_names: list[str], most: int) -> list[Labeller]:
    """Choose the busiest labellers, with up to half of the places kept for those with a remark."""
    table = audit.labellers
    if table is None:
        return []
    names = dict(zip(table.index, short_names(table.index, NAME_LENGTH), strict=True))
    classes = dict(zip(audit.classes.tolist(), class_names, strict=True))
    remarked = np.flatnonzero((table.note != "") | table.copies.notna())[: most // 2]
    chosen = list(dict.fromkeys([*remarked.tolist(), *range(len(table))]))[:most]
    return [
        Labeller(
            names[row.Index],
            row.votes,
            Estimate(row.accuracy, row.low, row.high),
            (classes[row.true_label], classes[row.label]) if row.label in classes else None,
            row.note,
            names.get(row.copies),
        )
        for row in table.iloc[sorted(chosen)].itertuples()
    ]
