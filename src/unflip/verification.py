"""Which rows to check next, drawn so that what is learned from them holds for all rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np

from unflip._core.labels import Labels
from unflip._core.sampling import draw_by_weight
from unflip._core.types import FloatArray, IntArray, LabelArray

__all__ = ["VerificationPlan"]

Random: TypeAlias = np.random.Generator | np.random.RandomState

POOL_ROWS = 10_000
LEAST_FACTOR = 50  # rows in the pool for each to be drawn, which leaves it even along any key


@dataclass(frozen=True, eq=False)
class VerificationPlan:
    """Rows to check, and what each verified row will stand for once they are.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Positions of the rows to check; none is verified yet. They are in random order, so
        stopping part of the way down still leaves a random sample.
    inclusion_probability : ndarray of shape (n_rows,)
        One over the number of rows that each verified row stands for, over all rounds. Pass it
        whole, with the answers, to the next fit or audit: it also updates the rows that were
        verified earlier. Only its values on verified rows matter.
    expected_fixes : float
        How many of `rows` the model expects to have a wrong final label.

    Examples
    --------
    >>> plan = VerificationPlan(np.array([3, 0]), np.full(4, 0.5))
    >>> y_verified = np.full(4, None)
    >>> y_verified[plan.rows] = ["cat", "dog"]
    >>> y_verified
    array(['dog', None, None, 'cat'], dtype=object)
    """

    rows: IntArray
    inclusion_probability: FloatArray
    expected_fixes: float = 0.0


def draw_plan(
    priority: FloatArray,
    labels: Labels,
    n: int,
    rng: Random,
    *,
    key: LabelArray | None = None,
) -> VerificationPlan:
    """Draw `n` unverified rows, or all that remain, with chances in proportion to `priority`.

    `priority` is positive, one a row. The draws are spread evenly along the order of `key`.

    Priorities may follow earlier answers. Whatever they are, one round alone gives unbiased
    totals: earlier rows count once and new ones 1/p times. The weights returned average this
    round with the earlier ones by their sizes, which keeps them unbiased.
    """
    if not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n is the number of rows to check: a whole number above 0, not {n!r}.")
    weight = np.ones(len(labels))
    if labels.inclusion_probability is not None:
        weight[labels.is_verified] = 1 / labels.inclusion_probability[labels.is_verified]
    candidates = np.flatnonzero(~labels.is_verified)
    if n >= len(candidates):
        return VerificationPlan(rng.permutation(candidates), np.ones(len(labels)))
    # A new row weighs share / p. Holding p to at most `share` keeps every weight at 1 or more.
    n_all = min(n + np.count_nonzero(weight > 1), len(candidates))
    share = n / n_all
    inclusion = 1 / (1 + (weight - 1) * (1 - share))
    inclusion[candidates] = shares = _capped_shares(priority[candidates].astype(float), n_all)
    pool, chance = _thin(share * shares, int(n), rng)
    order = rng.permutation(len(pool))
    if key is not None:
        order = order[np.argsort(key[candidates[pool[order]]], kind="stable")]
    drawn = pool[order[_systematic_sample(chance[order], int(n), rng)]]
    return VerificationPlan(rng.permutation(candidates[drawn]), inclusion)


def _capped_shares(priority: FloatArray, total: int) -> FloatArray:
    """Return min(1, c · priority), with c such that the sum is `total`."""
    parted = np.partition(priority, -total)
    top = np.sort(parted[-total:])
    largest, rest = top[::-1], (parted[:-total].sum() + top.cumsum())[::-1]
    scales = (total - np.arange(total)) / rest  # c, if the 0, 1, 2… largest are capped
    n_capped = np.argmax(largest * scales <= 1 + 1e-12)
    shares: FloatArray = priority * scales[n_capped]
    return np.where(shares < 1 - 1e-12, shares, 1)


def _thin(chance: FloatArray, n: int, rng: Random) -> tuple[IntArray, FloatArray]:
    """Return a pool of rows to sort, and chances within it that leave each row's own unchanged."""
    factor = int(min(max(POOL_ROWS // n, LEAST_FACTOR), 1 / chance.max()))
    if len(chance) <= POOL_ROWS or factor < LEAST_FACTOR:
        return np.arange(len(chance)), chance
    draws = draw_by_weight(chance, factor * n, rng.random(factor * n))
    pool, n_hits = np.unique(draws, return_counts=True)
    return pool, n_hits / factor


def _systematic_sample(chance: FloatArray, n: int, rng: Random) -> IntArray:
    """Lay the chances, which sum to `n`, end to end, and take one row at each unit step."""
    sure, others = np.flatnonzero(chance == 1), np.flatnonzero(chance < 1)
    # A fixed order would allow only a few different samples, so shuffle within each step.
    step = np.floor(chance[others].cumsum() - chance[others] / 2)
    others = others[np.argsort(step + rng.random(len(others)))]
    ends = chance[others].cumsum()[:-1]  # the last is left open, against rounding
    picked = others[ends.searchsorted(rng.random() + np.arange(n - len(sure)), side="right")]
    return np.concatenate([sure, picked])
