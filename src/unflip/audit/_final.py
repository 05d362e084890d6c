"""The labels to take home: given ones, answers, and suggestions that have earned their place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._noise.posterior import Posterior
from unflip.audit._settings import AUDIT

SOURCES = np.array(
    ["given label", "answer", "suggestion, backed by answers", "suggestion, on your assumption"],
    object,
)
GIVEN, ANSWER, BACKED, ASSUMED = range(len(SOURCES))


@dataclass(frozen=True)
class Guesses:
    """What the model makes of each row without that row's own answer."""

    labels: Labels
    best: IntArray  # the likeliest class; the given label wins a tie
    doubt: FloatArray  # the chance that it is wrong
    error: FloatArray  # the chance that the given label is

    @classmethod
    def of(cls, fit: NoiseFit) -> Self:
        """Go through all rows once."""
        best, doubt, error = np.asarray(fit.per_row(_guess)).T
        return cls(fit.scores.labels, best.astype(np.intp), doubt, error)

    @property
    def are_backed(self) -> bool:
        """Whether the guesses beat the given labels on the verified rows.

        This is a sign test in which a guess counts by its lead over the label. Rows may have been
        picked by anything but their answer.
        """
        labels = self.labels
        rows = np.flatnonzero(labels.is_verified & labels.is_given)
        truth, lead = labels.verified[rows], self.error[rows] - self.doubt[rows]
        votes = lead * ((self.best[rows] == truth).astype(int) - (labels.given[rows] == truth))
        return bool(votes.sum() > AUDIT.proof * np.linalg.norm(votes) + 1e-9)


def _guess(rows: Posterior) -> FloatArray:
    best, error = rows.candidates.best_class(rows.from_labels), rows.guessed_error()
    doubt = np.einsum("sr,sr->r", rows.from_labels, rows.candidates.classes != best).clip(max=1)
    is_ahead = (doubt < error) | ~rows.labels.is_given
    found = np.where(is_ahead, best, rows.labels.given), np.where(is_ahead, doubt, error), error
    return np.column_stack(found)
