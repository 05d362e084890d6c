"""Which rows to check next: some chosen to clean the labels, and some drawn to measure them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from unflip._core.types import BoolArray, FloatArray, IntArray

__all__ = ["VerificationPlan"]

Random: TypeAlias = np.random.Generator | np.random.RandomState

POOL_FACTOR = 200  # rows to sort for each that is drawn, which leaves the draws even along any key


@dataclass(frozen=True, eq=False)
class VerificationPlan:
    """Rows to check, and what each verified row will stand for once they are.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Positions of the rows to check; none is verified yet. The random rows that a first
        measurement needs come first, and the others are mixed with the chosen ones. So you may
        stop part of the way down, though the chosen rows that are left widen the intervals.
    inclusion_probability : ndarray of shape (n_rows,)
        One over the number of rows that each row stands for once it is verified: 1 for a chosen
        row. Pass it whole, with the answers, to the next fit or audit: it also updates the rows
        that were verified earlier.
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
    chosen: IntArray,
    n_random: int,
    is_asked: BoolArray,
    chance: FloatArray,
    key: FloatArray,
    rng: Random,
    n_first: int = 0,
) -> VerificationPlan:
    """Mix the `chosen` rows with `n_random` others, drawn evenly along the order of `key`.

    `chance` is that of the earlier rounds. It is 1 where a row stands for itself alone, as the
    chosen ones do, and 0 where it came after them. The earlier
    sample and the new draws share the rest of the rows by their numbers, so a round that was cut
    short counts for what it holds. The plan starts with `n_first` of the draws.
    """
    is_pooled = (chance > 0) & (chance < 1)
    earlier = np.flatnonzero(is_asked & is_pooled)
    pools = [np.flatnonzero(~is_asked & (chance == 0)), np.flatnonzero(~is_asked & is_pooled)]
    if not len(earlier):
        pools = [pools[0][:0], np.concatenate(pools)]
    # Added rows get all the draws, until they are sampled as densely as the others.
    density = (len(earlier) + n_random) / (len(earlier) + sum(map(len, pools)))
    n_added = min(max(int(np.ceil(density * len(pools[0]))), n_random - len(pools[1])), n_random)
    added, drawn = (
        _systematic_sample(pool, n, key, rng)
        for pool, n in zip(pools, (n_added, n_random - n_added), strict=True)
    )
    inclusion = np.where(chance > 0, 1.0, 0.0)
    inclusion[pools[0]] = n_added / max(len(pools[0]), 1)
    n_sample = max(len(earlier) + len(drawn), 1)
    each = (len(pools[1]) - len(drawn)) / n_sample  # the open rows that a draw stands for
    inclusion[pools[1]] = 1 / (1 + each)
    stands_for = 1 / chance[earlier] - 1
    inclusion[earlier] = 1 / (1 + stands_for * (each * len(earlier) / (stands_for.sum() or 1)))

    rows = np.empty(len(chosen) + len(added) + len(drawn), np.intp)
    is_chosen, n_first = np.zeros(len(rows), bool), min(n_first, len(rows) - len(chosen))
    is_chosen[n_first:] = rng.permutation(len(rows) - n_first) < len(chosen)
    rows[is_chosen], rows[~is_chosen] = chosen, np.concatenate([added, drawn])
    return VerificationPlan(rows, inclusion)


def _systematic_sample(pool: IntArray, n: int, key: FloatArray, rng: Random) -> IntArray:
    """Draw one row from each of `n` equal stretches along the key; return them in random order."""
    n = min(n, len(pool))
    # Whole stretches keep every row's chance the same.
    pool = pool[rng.choice(len(pool), n * min(len(pool) // max(n, 1), POOL_FACTOR), replace=False)]
    if not n:
        return pool
    stretches = pool[np.argsort(key[pool], kind="stable")].reshape(n, -1)
    return rng.permutation(stretches[np.arange(n), rng.choice(stretches.shape[1], n)])
