"""Which rows are most worth verifying.

A plan chooses rows whose final label is in doubt and that are unlike those answered so far, and
draws others at random. A row of the earlier sample that would now have been chosen, had it had no
answer, stands for itself from then on. So the sample keeps standing for the rows that are left.
"""

from dataclasses import replace
from numbers import Integral

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.threads import one_blas_thread
from unflip._core.types import BoolArray, FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._noise.residuals import Process
from unflip._survey.design import SAMPLE_ROWS, reach
from unflip._survey.ratios import Z
from unflip.audit._final import FinalLabels
from unflip.audit._settings import AUDIT
from unflip.verification import Random, VerificationPlan, draw_plan


def plan_verification(
    final: FinalLabels, errors_left: Estimate[float], skipped: IntArray, n: int, rng: Random
) -> VerificationPlan:
    """Plan `n` rows, none of them among the `skipped`."""
    if not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n is the number of rows to check: a whole number above 0, not {n!r}.")
    fit, guesses, doubt = final.fit, final.guesses, final.held_out[1]
    labels, is_asked = fit.scores.labels, fit.scores.labels.is_verified
    is_asked[skipped] = True
    chance = _earlier_chances(fit, is_asked)
    if n >= np.count_nonzero(~is_asked):
        rows = rng.permutation(np.flatnonzero(~is_asked))
        return VerificationPlan(rows, np.ones(len(labels)), float(doubt[rows].sum()))

    n_random = _n_random(fit, chance[~is_asked], errors_left, int(n), rng)
    worth = doubt
    promised = np.flatnonzero(~is_asked & (chance == 1))  # chosen before, and not answered yet
    chosen = promised[np.argsort(-doubt[promised], kind="stable")][: n - n_random]
    if fit.design.flaw is not None and not final.relabels:
        # Suggestions have had no chance to prove themselves: test the surest, and expect the rest.
        n_trials = min(AUDIT.trial_rows, (n - n_random - len(chosen)) // 3)
        lead = guesses.error - guesses.doubt
        chosen = np.append(
            chosen, _take(_highest(lead, n_trials, is_asked, chance), is_asked, chance)
        )
        worth = guesses.doubt
    n_best = n - n_random - len(chosen)
    if fit.design.flaw is None:  # rows that would mend nothing leave their places to the sample
        n_best = min(n_best, int(np.sum(~is_asked & (chance < 1) & (worth > AUDIT.least_doubt))))
    with one_blas_thread():
        best = _choose(fit, worth, n_best, is_asked, chance)
    chosen = np.append(chosen, _take(best, is_asked, chance))
    key = labels.given + worth / 2
    plan = draw_plan(chosen, n - len(chosen), is_asked, chance, key, rng, _n_lacking(fit))
    return replace(plan, expected_fixes=float(doubt[plan.rows].sum()))


def _earlier_chances(fit: NoiseFit, is_asked: BoolArray) -> FloatArray:
    """Return the chances so far, with any number between 0 and 1 on rows that a draw can reach."""
    chance, labels = fit.design.chance, fit.scores.labels
    if chance is None:
        return np.where(is_asked, 1, 0.5)
    is_reached, is_added = reach(~is_asked, chance)
    is_drawn = is_asked & labels.is_given & (chance > 0) & (chance < 1)
    if not fit.design.n_drawn:
        is_reached, is_added = is_reached | is_added, np.zeros_like(is_added)
    return np.select([is_drawn, is_reached, is_added], [chance, 0.5, 0], 1)


def _n_random(
    fit: NoiseFit, open_chance: FloatArray, errors_left: Estimate[float], n: int, rng: Random
) -> int:
    """Split a plan: the fewer labels are left wrong, the fewer random rows measure them."""
    n_drawn = fit.design.n_drawn
    left = min(errors_left.value + AUDIT.caution * (errors_left.high - errors_left.value), 0.5)
    if fit.design.flaw is not None:
        left = max(errors_left.value, fit.noise_rate / 2)
    wanted = (2 * Z / AUDIT.wanted_width) ** 2 * left * (1 - left) - n_drawn
    wanted = np.clip(wanted, AUDIT.least_random_share * n, AUDIT.most_random_share * n)
    n_added = int(np.sum(open_chance == 0))
    catching_up = np.ceil(n_drawn * n_added / max(len(open_chance) - n_added, 1))
    needed = max(_n_lacking(fit), catching_up)
    return int(min(max(wanted + rng.random(), needed), n))


def _n_lacking(fit: NoiseFit) -> int:
    """Return how many more random rows a first measurement takes, with a few to spare."""
    return max(SAMPLE_ROWS + AUDIT.spare_draws - fit.design.n_drawn, 0)


def _take(rows: IntArray, is_asked: BoolArray, chance: FloatArray) -> IntArray:
    """Let the rows stand for themselves, and return those that are yet to be asked."""
    chance[rows] = 1
    return rows[~is_asked[rows]]


def _highest(score: FloatArray, n: int, is_asked: BoolArray, chance: FloatArray) -> IntArray:
    """Return the `n` best open rows that are not chosen yet, and sample rows that beat them."""
    rows = np.flatnonzero((chance < 1) & ~is_asked)
    n = min(n, len(rows) - 1)
    if n < 1:
        return rows[:0]
    rows = rows[np.argpartition(-score[rows], n)[:n]]
    rows = np.append(rows, np.flatnonzero(is_asked & (chance < 1) & (score > score[rows].min())))
    return rows[np.argsort(-score[rows], kind="stable")]


def _choose(
    fit: NoiseFit, doubt: FloatArray, n: int, is_asked: BoolArray, chance: FloatArray
) -> IntArray:
    """Do as `_highest` does, one row at a time: each makes the rows like it less worth asking."""
    if not fit.similarity.kernels or not 0 < 2 * n <= AUDIT.most_pool_rows:
        return _highest(doubt, n, is_asked, chance)
    pool = _highest(doubt, min(AUDIT.pool_factor * n, AUDIT.most_pool_rows), is_asked, chance)
    covariance, own = _covariance(fit, pool)
    variance, worth = np.diag(covariance) + own, doubt[pool] + 1e-12
    factors = np.zeros((min(n, int(np.sum(~is_asked[pool]))), len(pool)), np.float32)
    picks, n_open = [], 0
    while n_open < len(factors):  # a pivoted Cholesky decomposition
        picks.append(at := int(np.argmax(worth * np.maximum(variance, own) ** AUDIT.novelty)))
        worth[at] = -1
        if not is_asked[pool[at]]:
            column = covariance[at] - factors[:n_open, at] @ factors[:n_open]
            factors[n_open] = column / np.sqrt(max(variance[at], own))
            variance -= factors[n_open] ** 2
            n_open += 1
    return pool[np.array(picks, np.intp)]


def _covariance(fit: NoiseFit, rows: IntArray) -> tuple[FloatArray, float]:
    """Return that of the rows' residuals given all answers but their own, and a row's own part."""
    similarity, given = fit.similarity, fit.scores.labels.given
    prior = Process.prior(len(similarity.kernels))
    process = prior if fit.stacking is None else fit.stacking.inputs.residuals.process
    covariance, own = process.covariance(similarity, given, rows, rows), process.variances[-1]
    if len(anchors := process.anchors):
        between = process.covariance(similarity, given, anchors, rows)
        dual = process.precision @ between
        covariance -= between.T @ dual
        at = np.flatnonzero(np.isin(rows, anchors))
        among = anchors.searchsorted(rows[at])
        left_out = 1 / np.diag(process.precision)[among]
        covariance[at] = dual[among] * left_out[:, None]
        covariance[:, at] = covariance[at].T
        covariance[at, at] = left_out - own
    return covariance, float(own)
