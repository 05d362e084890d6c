"""Which rows are most worth verifying."""

from dataclasses import replace

import numpy as np

from unflip._core.types import FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._noise.posterior import Posterior
from unflip.verification import VerificationPlan, draw_plan


def plan_verification(
    fit: NoiseFit, skipped: IntArray, n: int, rng: np.random.RandomState
) -> VerificationPlan:
    """Draw rows in doubt more often, evenly over the labels and over the risk within each.

    Neyman's rule would draw by the standard deviation of a row's being wrong. It is flattened
    here, since the mistakes that most need verifying are on rows that look safe.
    """
    labels = replace(fit.scores.labels, inclusion_probability=fit.chances)
    asked = labels.verified.copy()
    asked[skipped] = labels.best_known[skipped]
    labels = replace(labels, verified=asked)
    risk = np.asarray(fit.per_row(_risk), float)
    priority = (0.05 + risk * (1 - risk)) ** 0.4
    plan = draw_plan(priority, labels, n, rng, key=labels.given + risk / 2)
    return replace(plan, expected_fixes=float(risk[plan.rows].sum()))


def _risk(rows: Posterior) -> FloatArray:
    """Return the chance of a wrong label, raised where the features alone doubt it."""
    return 0.8 * rows.guessed_error() + 0.2 * rows.chance_of_error(rows.proba)
