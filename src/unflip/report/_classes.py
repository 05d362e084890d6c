"""What a report says about classes: the heat map, the commonest mix-ups, each class's noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from unflip._core.encoding import count_pairs
from unflip._core.estimate import Estimate

if TYPE_CHECKING:
    from unflip._core.types import FloatArray, IntArray
    from unflip.audit import LabelAudit

LEAST_ROWS = 0.5  # expected in a mix-up, before it is named


@dataclass(frozen=True)
class Cell:
    """How often the class `true` gets the label `given`."""

    true: int
    given: int
    rate: Estimate[float]
    n_rows: float  # not a whole number where it is an estimate


@dataclass(frozen=True)
class ClassNoise:
    """How one class fares."""

    code: int
    n_labelled: int
    true_share: Estimate[float]
    mislabelled: Estimate[float]  # the share of its true rows that carry another label
    usual_label: int | None  # the likeliest wrong one, if any row is expected to carry it


class MixUps:
    """The parts of a table of classes by labels that are worth showing, however large it is."""

    def __init__(self, n_rows: FloatArray, rates: Estimate[FloatArray]) -> None:
        self._n_rows, self._rates = n_rows, rates
        self._n_wrong = n_rows - np.diag(np.diag(n_rows))

    @classmethod
    def estimated(cls, audit: LabelAudit) -> Self:
        """Take the table from an audit's T."""
        n_true = audit.labels.is_given.sum() * audit.class_shares.value
        matrix = audit.transition_matrix
        return cls(n_true[:, None] * matrix, Estimate(matrix, *audit.transition_interval))

    @classmethod
    def counted(cls, suggested: IntArray, given: IntArray, n_classes: int) -> Self:
        """Count rows by suggested and given label, which claims nothing about the truth."""
        n_rows = count_pairs(suggested, given, n_classes)
        rates = n_rows / np.maximum(n_rows.sum(axis=1, keepdims=True), 1)
        return cls(n_rows, Estimate(rates, rates, rates))

    def commonest(self, most: int) -> list[Cell]:
        """Return the cells off the diagonal that hold the most rows, largest first."""
        pairs = np.argwhere(self._n_wrong >= LEAST_ROWS)
        order = np.argsort(-self._n_wrong[tuple(pairs.T)], kind="stable")
        return [self._cell(*pair) for pair in pairs[order[:most]].tolist()]

    def heat_map(self, most: int) -> list[list[Cell]]:
        """Return the cells among at most `most` classes: those of the commonest mix-ups."""
        mixed_up = [code for cell in self.commonest(most**2) for code in (cell.true, cell.given)]
        codes = sorted(list(dict.fromkeys([*mixed_up, *range(len(self._n_rows))]))[:most])
        return [[self._cell(true, given) for given in codes] for true in codes]

    def by_class(self, audit: LabelAudit, most: int) -> list[ClassNoise]:
        """Return the classes that lose the largest share of their rows, worst first."""
        given = audit.labels.given[audit.labels.is_given]
        n_labelled = np.bincount(given, minlength=len(audit.classes))
        classes = []
        for code in np.argsort(np.diag(self._rates.value), kind="stable")[:most].tolist():
            kept, usual = self._cell(code, code).rate, int(self._n_wrong[code].argmax())
            noise = ClassNoise(
                code,
                n_labelled=int(n_labelled[code]),
                true_share=Estimate(*(float(shares[code]) for shares in audit.class_shares)),
                mislabelled=Estimate(1 - kept.value, 1 - kept.high, 1 - kept.low),
                usual_label=usual if self._n_wrong[code, usual] >= LEAST_ROWS else None,
            )
            classes.append(noise)
        return classes

    def _cell(self, true: int, given: int) -> Cell:
        rate = Estimate(*(float(table[true, given]) for table in self._rates))
        return Cell(true, given, rate, float(self._n_rows[true, given]))
