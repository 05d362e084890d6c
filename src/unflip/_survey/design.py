"""Verified rows as a sample: whether it is random, and which rows it stands for."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.special import bdtr

from unflip._core.labels import Labels
from unflip._core.types import BoolArray, FloatArray, IntArray

Flaw: TypeAlias = Literal["hand-picked", "corrections only", "approvals only", "too few"]

ONE_SIDED_ROWS = 8  # fewer answers may all fall one way by chance
CORRECTIONS_SHARE = 0.9  # no labeller is wrong more often
FULL_RESPONSE = 0.9  # a sample that stands for a smaller share of the rows has gaps
APPROVALS_LEVEL = 0.02


@dataclass(frozen=True)
class Sample:
    """Answers drawn at random, and the open (unverified) rows that they speak for."""

    rows: IntArray
    weights: FloatArray  # sum to 1
    is_reached: BoolArray  # the open rows that could have been drawn
    n_added: int  # open rows that came after the draw
    n_unreached: int  # those, and rows that were asked for and have no answer
    skipped_share: float  # of the reached rows, which skipped draws would have spoken for

    @classmethod
    def of(cls, labels: Labels, chance: FloatArray, skipped: IntArray) -> Self:
        """Sort the rows by their chance of being verified. `skipped` were asked in vain."""
        is_open = ~labels.is_verified
        rows = np.flatnonzero(~is_open & labels.is_given & (chance < 1))
        is_reached, is_added = reach(is_open, chance)
        skipped = skipped[is_open[skipped]]
        answered, unanswered = 1 / chance[rows] - 1, 1 / chance[skipped[is_reached[skipped]]] - 1
        is_reached[skipped] = False
        return cls(
            rows,
            answered / answered.sum(),
            is_reached,
            int(is_added.sum()),
            int(is_open.sum() - is_reached.sum()),
            float(unanswered.sum() / (answered.sum() + unanswered.sum() or 1)),
        )

    @property
    def n_unknown(self) -> float:
        """How many open rows no answer speaks for."""
        return self.n_unreached + self.skipped_share * int(self.is_reached.sum())


def reach(is_open: BoolArray, chance: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Return the open rows that a draw could have hit, and those that had no chance.

    A caller may fill in the chances of verified rows alone. The draw then reached every row.
    """
    is_reached = is_open & (chance > 0) & (chance < 1)
    if not is_reached.any():
        return is_open.copy(), np.zeros_like(is_open)
    return is_reached, is_open & (chance == 0)


def one_sided(labels: Labels, is_suspect: BoolArray, suspect_share: float) -> Flaw | None:
    """Tell whether rows seem to have been filled in by how they turned out.

    `is_suspect` marks the verified rows whose label a model doubted without their answer, and
    `suspect_share` is the share of such rows among the open ones.
    """
    rows = np.flatnonzero(labels.is_verified)
    is_suspect, rows = is_suspect[labels.is_given[rows]], rows[labels.is_given[rows]]
    if len(rows) < ONE_SIDED_ROWS or len(rows) == labels.is_given.sum():
        return None
    is_wrong = labels.given[rows] != labels.verified[rows]
    if labels.inclusion_probability is None:
        if is_wrong.mean() > CORRECTIONS_SHARE:
            return "corrections only"
        return None if is_wrong.any() else "approvals only"
    chance = labels.inclusion_probability[rows]
    is_drawn = chance < 1
    if is_wrong.all() or (
        is_drawn.sum() >= ONE_SIDED_ROWS and is_wrong[is_drawn].mean() > CORRECTIONS_SHARE
    ):
        return "corrections only"
    if is_wrong.any():
        return None
    # Right labels give nothing but approvals too. Then no drawn row is missing, nor any suspect.
    is_reached, _ = reach(~labels.is_verified, labels.inclusion_probability)
    has_gaps = (1 / chance - 1).sum() < FULL_RESPONSE * is_reached.sum()
    lacks_suspects = bdtr(is_suspect[is_drawn].sum(), is_drawn.sum(), suspect_share)
    return "approvals only" if has_gaps or lacks_suspects < APPROVALS_LEVEL else None
