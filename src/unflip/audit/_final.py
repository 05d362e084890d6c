"""The labels to take home: given ones, answers, and suggestions that have earned their place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from unflip._core.labels import Labels
from unflip._core.probabilities import is_dask
from unflip._core.types import FloatArray, IntArray, LabelArray
from unflip._noise.fit import NoiseFit
from unflip._noise.posterior import Posterior
from unflip.audit._labellers import LabellerRecords
from unflip.audit._settings import AUDIT

SOURCES = np.array(
    [
        "given label",
        "answer",
        "suggestion, backed by answers",
        "suggestion, on your assumption",
        "merged votes",
    ],
    object,
)
GIVEN, ANSWER, BACKED, ASSUMED, MERGED = range(len(SOURCES))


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


@dataclass(frozen=True)
class FinalLabels:
    """Which label each row ends with, and why."""

    fit: NoiseFit
    is_assumed: bool  # the user's word that the noise is class-conditional
    labellers: LabellerRecords | None

    @cached_property
    def guesses(self) -> Guesses:
        """What the model would put in each row's place."""
        return Guesses.of(self.fit)

    @property
    def relabels(self) -> bool:
        """Whether the guesses replace the given labels."""
        return self.is_assumed or self._is_backed

    @property
    def held_out(self) -> tuple[IntArray, FloatArray]:
        """The final label that each row gets without an answer, and the doubt of it."""
        if self.relabels:
            return self.guesses.best, self.guesses.doubt
        return self.labellers.merged if self.labellers else (self._labels.given, self.guesses.error)

    @cached_property
    def codes(self) -> IntArray:
        """The final labels, as class codes."""
        labels = self._labels
        if not (self.relabels or self.labellers):
            return labels.best_known  # which spares a large table one pass
        return np.where(labels.is_verified, labels.verified, self.held_out[0])

    def sources(self) -> LabelArray:
        """Say where each final label came from."""
        labels, changed = self._labels, BACKED if self._is_backed else ASSUMED
        found = np.where(self.codes == labels.given, GIVEN, changed)
        if self.labellers:
            found = np.where(self.codes == self.labellers.merged[0], MERGED, found)
        return take(SOURCES, np.where(labels.is_verified, ANSWER, found))

    @property
    def _labels(self) -> Labels:
        return self.fit.scores.labels

    @cached_property
    def _is_backed(self) -> bool:
        is_fair = self.fit.design.flaw not in ("corrections only", "approvals only")
        return bool(self._labels.is_verified.any()) and is_fair and self.guesses.are_backed


def take(values: LabelArray, codes: Any) -> LabelArray:
    """Look codes up, lazily if they are a Dask array."""
    taken: LabelArray = (
        codes.map_blocks(values.take, meta=values[:0]) if is_dask(codes) else values.take(codes)
    )
    return taken


def _guess(rows: Posterior) -> FloatArray:
    best, error = rows.candidates.best_class(rows.from_labels), rows.guessed_error()
    doubt = np.einsum("sr,sr->r", rows.from_labels, rows.candidates.classes != best).clip(max=1)
    is_ahead = (doubt < error) | ~rows.labels.is_given
    found = np.where(is_ahead, best, rows.labels.given), np.where(is_ahead, doubt, error), error
    return np.column_stack(found)
