"""The slow work of a review: learn from the answers, draw the next rows, write the results."""

from __future__ import annotations

from math import sqrt
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unflip.app.review.rounds import FEWEST_ROWS
from unflip.app.review.session import Session, finish

if TYPE_CHECKING:
    from unflip.app.server.desk import Json
    from unflip.audit import LabelAudit

HEADROOM = 3  # a round holds this many times the answers that came while the last was drawn
FORECAST_ROWS = 100
MOST_POINTS = 100


class Learner:
    """Brings the audit of a results folder up to date with the answers in its log."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.session = folder, Session(folder)
        self._n_answers = self.session.n_answers()  # when the model last learned

    def learn(self) -> Json:
        """Draw a round with all that the answers teach, and return the figures for the page."""
        session = self.session = self.session.latest()
        n_before, n_answers = self._n_answers, session.n_answers()
        seed = np.random.RandomState([session.options.seed, session.revision()])
        audit = session.draw(max(FEWEST_ROWS, HEADROOM * (n_answers - n_before)), seed)
        self._n_answers = n_answers
        return {
            "n_answers": n_answers,
            "n_rows": audit.n_rows,
            "n_verified": audit.n_verified,
            "n_needed": audit.n_answers_needed,
            "caveat": " ".join(audit.verdict.caveats[-1:]) if not audit.is_measured else "",
            "noise_rate": list(audit.noise_rate) if audit.is_measured else None,
            "errors_left": list(audit.errors_left) if audit.is_measured else None,
            "trail": self._trail(audit),
            "forecast": forecast(audit),
        }

    def finish(self) -> Json:
        """Audit again, and return what to say in the terminal and on the page."""
        outcome, folder = finish(self._folder), self._folder.absolute()
        summary, verdict = outcome.summary, outcome.summary["verdict"]
        rows = summary["next"]["final_labels"]
        brief = [
            f"In {folder}:",
            f"• {rows} has the cleaned labels, in the column final_label.",
            "• report.html shows where the labels went wrong.",
            *["• model.unflip labels new rows."] * (summary["model_holds"] is not None),
            "",
            *[verdict["headline"], *verdict["findings"], *verdict["caveats"]],
        ]
        return {"lines": outcome.lines, "brief": brief}

    def _trail(self, audit: LabelAudit) -> list[list[float]]:
        """Return [answers, value, low, high] of the errors left, whenever they were measured."""
        points = [[n, *left] for n, left in self.session.figures() if n <= audit.n_verified]
        return points[:: -(len(points) // MOST_POINTS + 1)][::-1]


def forecast(audit: LabelAudit) -> Json | None:
    """Say what the next answers would likely buy: labels mended, and a narrower interval."""
    plan = audit.plan_verification(FORECAST_ROWS, random_state=0)
    n_rows, left = len(plan.rows), audit.errors_left
    if not n_rows:
        return None
    margin = None
    if audit.is_measured:
        # An interval narrows with the root of the random sample, to which the rows that a plan
        # chooses add nothing. It closes as the last rows are checked.
        is_drawn = plan.inclusion_probability < 1
        n_before, n_new = is_drawn[audit.labels.is_verified].sum(), is_drawn[plan.rows].sum()
        n_open = audit.n_rows - audit.n_verified
        shrinkage = n_before / max(n_before + n_new, 1) * (1 - n_rows / n_open)
        margin = (left.high - left.low) / 2 * sqrt(shrinkage)
    return {"n_answers": n_rows, "n_fixes": plan.expected_fixes, "margin": margin}
