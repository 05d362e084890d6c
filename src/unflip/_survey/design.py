"""Verified rows as a sample: whether it is random, and which rows it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy.special import bdtr, bdtrc

from unflip._core.labels import Labels
from unflip._core.types import BoolArray, FloatArray, IntArray

Flaw: TypeAlias = Literal["hand-picked", "corrections only", "approvals only", "too few"]

SAMPLE_ROWS = 20  # fewer rows drawn at random measure too little
ONE_SIDED_ROWS = 8  # fewer answers may all fall one way by chance
CORRECTIONS_SHARE = 0.9  # no labeller is wrong more often
# How often a true random sample may be taken for a list of approvals, where it holds no
# correction, and for hand-picked rows. Either costs the user the sample's whole worth.
APPROVALS_LEVEL, UNIFORM_LEVEL = 0.02, 0.005


@dataclass(frozen=True)
class Design:
    """How the verified rows were picked."""

    chance: FloatArray | None  # each row's of being verified, if that was at random
    flaw: Flaw | None  # what keeps them from measuring the other rows
    n_drawn: int = 0  # how many stand for others too

    @classmethod
    def of(cls, labels: Labels, chance: FloatArray) -> Self:
        """Take the chances at their word."""
        n_drawn = int(np.count_nonzero(chance[labels.is_verified & labels.is_given] < 1))
        flaw: Flaw = "too few" if (chance < 1).any() else "hand-picked"
        return cls(chance, flaw if n_drawn < SAMPLE_ROWS else None, n_drawn)


@dataclass(frozen=True)
class Sample:
    """Answers drawn at random, and the open (unverified) rows that they speak for."""

    rows: IntArray
    weights: FloatArray  # sum to 1
    is_reached: BoolArray  # the open rows that could have been drawn
    n_added: int  # open rows that came after the draw
    n_unreached: int  # those, and rows that were asked for and have no answer
    silent_share: float  # of the reached rows, which unanswered draws would have spoken for

    @classmethod
    def of(cls, labels: Labels, chance: FloatArray, skipped: IntArray) -> Self:
        """Sort the rows by their chance of being verified. `skipped` were asked in vain."""
        is_open = ~labels.is_verified
        rows = np.flatnonzero(~is_open & labels.is_given & (chance < 1))
        is_reached, is_added = reach(is_open, chance)
        skipped = skipped[is_open[skipped]]
        skipped_chance = chance[skipped[is_reached[skipped]]]
        is_reached[skipped] = False
        answered = 1 / chance[rows] - 1
        n_asked = answered.sum() + (1 / skipped_chance[skipped_chance > 0] - 1).sum()
        if np.array_equal(labels.given[rows], labels.verified[rows]):
            # A reviewer who has only approved may have passed over the draws that were wrong.
            n_asked = max(n_asked, is_reached.sum())
        return cls(
            rows,
            answered / answered.sum(),
            is_reached,
            int(is_added.sum()),
            int(is_open.sum() - is_reached.sum()),
            float(1 - answered.sum() / n_asked) if n_asked else 0.0,
        )

    def within(self, group: BoolArray, is_open: BoolArray) -> Self:
        """Return the part that speaks for a group of rows, of which `is_open` are open."""
        weights = self.weights[group[self.rows]]
        is_reached = self.is_reached & group & (len(weights) > 0)
        return replace(
            self,
            rows=self.rows[group[self.rows]],
            weights=weights / weights.sum(),
            is_reached=is_reached,
            n_unreached=int(np.sum(is_open & ~is_reached)),
        )

    @property
    def n_unknown(self) -> float:
        """How many open rows no answer speaks for."""
        return self.n_unreached + self.silent_share * int(self.is_reached.sum())


def reach(is_open: BoolArray, chance: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Return the open rows that a draw could have hit, and those that had no chance.

    A caller may fill in the chances of verified rows alone. The draw then reached every row.
    """
    is_reached = is_open & (chance > 0) & (chance < 1)
    if not is_reached.any():
        return is_open.copy(), np.zeros_like(is_open)
    return is_reached, is_open & (chance == 0)


def one_sided(checked: Labels, is_suspect: BoolArray, suspect_share: float) -> Flaw | None:
    """Tell whether these verified rows seem to have been filled in by how they turned out.

    `is_suspect` marks those whose label a model doubted without their answer, and `suspect_share`
    is the share of such rows among the open ones.
    """
    if len(checked) < ONE_SIDED_ROWS:
        return None
    is_wrong, chance = checked.given != checked.verified, checked.inclusion_probability
    is_drawn = np.ones(len(checked), bool) if chance is None else chance < 1
    n_drawn = is_drawn.sum()
    if is_wrong.all() or is_wrong[is_drawn].sum() > max(
        CORRECTIONS_SHARE * n_drawn, ONE_SIDED_ROWS
    ):
        return "corrections only"
    if is_wrong.any():
        return None
    # Right labels give nothing but approvals too, but then the suspects are among them.
    lacks_suspects = bdtr(is_suspect[is_drawn].sum(), n_drawn, suspect_share) < APPROVALS_LEVEL
    return "approvals only" if chance is None or lacks_suspects else None


def looks_uniform(scores: Sequence[Any], n_drawn: Any, n_rows: Any) -> bool:
    """Tell whether a uniform sample could have drawn `n_drawn` of each item's `n_rows` rows.

    The items are cut at the median of each of their `scores` and at ever more extreme ones, so
    that a few suspicious rows among many random ones show too.
    """
    hits, shares = np.hstack([_cuts(score, n_drawn, n_rows) for score in scores])
    hits, n_all = hits.astype(int), int(np.sum(n_drawn))
    tail = np.minimum(bdtr(hits, n_all, shares), bdtrc(hits - 1, n_all, shares))
    return bool(tail.min(initial=1) * max(2 * len(shares), 1) >= UNIFORM_LEVEL)


def _cuts(score: Any, n_drawn: Any, n_rows: Any) -> FloatArray:
    """Return how many draws, and what share of the rows, lie below each cut."""
    levels = np.unique(score, return_inverse=True)[1]
    hits, sizes = (np.bincount(levels, counts).cumsum() for counts in (n_drawn, n_rows))
    shares, tails = sizes / sizes[-1], 0.5 ** np.arange(1, np.log2(sizes[-1] + 1))
    ends = shares.searchsorted(np.concatenate([tails, 1 - tails]))
    cuts = np.unique(np.concatenate([ends, np.maximum(ends - 1, 0)]))
    cuts = cuts[(shares[cuts] > 0) & (shares[cuts] < 1)]
    return np.array([hits[cuts], shares[cuts]])
