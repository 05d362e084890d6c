"""Draw the next rows to check, and describe the draw for the log."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from unflip._core.types import IntArray
from unflip.app.review.keys import digest
from unflip.app.review.log import Draw, Round

if TYPE_CHECKING:
    from unflip.audit import LabelAudit
    from unflip.verification import VerificationPlan

MOST_LIKELY = 9  # classes to offer first, one for each number key
ROWS_A_CLASS = 10
LEAST_ROWS, MOST_ROWS = 100, 500  # in a workbook: an hour's work or a few
LARGEST_SHARE, FEWEST_ROWS = 0.2, 10  # for a small table
# No random row speaks for a chosen one. So a reviewer who stops early widens the intervals by the
# share of the table that was chosen in vain, which these bound.
WORKBOOK_SHARE, PAGE_SHARE = 0.05, 0.01


def workbook_size(audit: LabelAudit) -> int:
    """Return how many new rows a workbook asks about.

    The first round is short, since it is planned with no answer to go by.
    """
    wanted = min(ROWS_A_CLASS * len(audit.classes), WORKBOOK_SHARE * audit.n_rows)
    size = int(np.clip(wanted, LEAST_ROWS, MOST_ROWS)) if audit.is_measured else LEAST_ROWS
    return min(size, max(int(LARGEST_SHARE * audit.n_rows), FEWEST_ROWS))


def opening_size(audit: LabelAudit) -> int:
    """Return how many rows the page has to show while its model is loading."""
    return int(np.clip(PAGE_SHARE * audit.n_rows, FEWEST_ROWS, LEAST_ROWS))


def describe_plan(
    plan: VerificationPlan, audit: LabelAudit, edition: str, serials: IntArray, asked: IntArray
) -> tuple[Round, list[Draw]]:
    """Return what the log keeps of a plan.

    `asked` are all the rows that had been asked about when the audit was made. One that is not
    listed would go back to the chance of its own draw.
    """
    chance, names = plan.inclusion_probability, list(map(str, audit.classes.tolist()))
    # An open row with a chance of 1 was chosen before, and no random row speaks for it.
    is_listed = np.where(audit.labels.is_verified, chance < 1, chance == 1)
    is_listed[asked] = is_listed[plan.rows] = True
    others = chance[~is_listed & (chance < 1)]
    rows, chances = serials[is_listed], chance[is_listed]
    name = digest(str([edition, serials[plan.rows].tolist(), rows.tolist(), chances.tolist()]))
    drawn = Round(name, edition, rows, chances, float(others.mean()) if len(others) else 1.0)

    draws = []
    for row, posterior in zip(plan.rows, audit.posterior_of(plan.rows), strict=True):
        order = np.argsort(-posterior, kind="stable")[:MOST_LIKELY]
        likely = tuple(names[code] for code in order)
        draws.append(Draw(int(serials[row]), float(chance[row]), likely, float(posterior.max())))
    return drawn, draws
