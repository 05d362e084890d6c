"""What `corrected_report` returns."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.types import FloatArray, LabelArray
from unflip._survey.ratios import TableEstimate, complement, divide
from unflip.evaluation._tally import Tally

Method = Literal["verified", "transition_matrix", "unmeasured", "bounds"]

MAX_PRINTED_CLASSES = 30
_SCORES = ("precision", "recall", "f1")
_BASIS = {
    "verified": "From {:,} verified rows.",
    "transition_matrix": "From T, if the model's mistakes and the labels' are independent.",
    "unmeasured": "From an audit that is not measured, or whose noise follows the features.\n"
    "Pass y_verified for a random sample of rows, or audit.assuming_class_conditional().",
    "bounds": "Bounds only: the {:,} verified rows are not a random sample.",
}


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedReport:
    """A model's scores against the true classes, each an `Estimate` with a 95% interval.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The order of every array.
    accuracy : Estimate of floats
    precision, recall, f1 : Estimate of arrays of shape (n_classes,)
        A score of no rows, such as the precision of a class that is never predicted, is 0 with
        an interval from 0 to 1.
    support : Estimate of arrays of shape (n_classes,)
        The number of rows of each true class.
    confusion_matrix : Estimate of arrays of shape (n_classes, n_classes)
        Numbers of rows, with true classes down and predictions across.
    noisy_accuracy : float
        The share of predictions that match the noisy label.
    n_rows, n_verified : int
    method : {"verified", "transition_matrix", "unmeasured", "bounds"}
        What the figures rest on. With "bounds", values take unverified labels as right, and
        intervals span all that those rows could be. With "unmeasured", values come from
        an audit's T, and intervals span as much, since nothing shows that this T holds.

    Examples
    --------
    >>> from unflip.evaluation import corrected_report
    >>> corrected_report(["a", "a", "b"], ["a", "b", "b"], y_verified=["a", "b", "b"])
    Accuracy 1.000 (1.000 to 1.000); against the noisy labels 0.667.
    From 3 verified rows. Intervals are 95%.
    <BLANKLINE>
    class  precision            recall               f1                   support
    a      1.00 (1.00 to 1.00)  1.00 (1.00 to 1.00)  1.00 (1.00 to 1.00)  1 (1 to 1)
    b      1.00 (1.00 to 1.00)  1.00 (1.00 to 1.00)  1.00 (1.00 to 1.00)  2 (2 to 2)
    """

    classes: LabelArray
    accuracy: Estimate[float]
    precision: Estimate[FloatArray]
    recall: Estimate[FloatArray]
    f1: Estimate[FloatArray]
    support: Estimate[FloatArray]
    confusion_matrix: Estimate[FloatArray]
    noisy_accuracy: float
    n_rows: int
    n_verified: int
    method: Method

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with one row a class: `recall`, `recall_low` and so on."""
        import pandas as pd

        columns = {
            name + suffix: values
            for name in (*_SCORES, "support")
            for suffix, values in zip(("", "_low", "_high"), getattr(self, name), strict=True)
        }
        return pd.DataFrame(columns, index=pd.Index(self.classes, name="class"))

    def __repr__(self) -> str:
        names = [str(name) for name in self.classes[:MAX_PRINTED_CLASSES]]
        columns = [["class", *(name if name.isprintable() else repr(name) for name in names)]]
        for title, style in (dict.fromkeys(_SCORES, ".2f") | {"support": ",.0f"}).items():
            cells = zip(*(part[: len(names)] for part in getattr(self, title)), strict=True)
            columns.append([title, *(format(Estimate(*cell), style) for cell in cells)])
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        lines = [
            f"Accuracy {self.accuracy:.3f}; against the noisy labels {self.noisy_accuracy:.3f}.",
            f"{_BASIS[self.method].format(self.n_verified)} Intervals are 95%.",
            "",
            *("  ".join(row).rstrip() for row in zip(*padded, strict=True)),
        ]
        if len(names) < len(self.classes):
            lines.append(f"… and {len(self.classes) - len(names):,} more classes in to_frame().")
        return "\n".join(lines)


def build_report(tally: Tally, table: TableEstimate, method: Method) -> CorrectedReport:
    """Name the summaries of a (true class, prediction) table as scores."""
    n_rows, n_predicted = tally.counts.sum(), tally.counts.sum(axis=0)
    noisy = tally.counts - tally.unlabelled
    recall, low, high = (np.diag(part).copy() for part in table.by_row)
    return CorrectedReport(
        classes=tally.classes,
        accuracy=complement(table.off_diagonal),
        precision=Estimate(*(np.diag(part).copy() for part in table.by_column)),
        recall=Estimate(np.where(table.class_shares.value > 0, recall, low), low, high),
        f1=table.f1,
        support=Estimate(*(part * n_rows for part in table.class_shares)),
        confusion_matrix=Estimate(*(part * n_predicted for part in table.by_column)),
        noisy_accuracy=float(divide(np.trace(noisy), noisy.sum(), np.nan)),
        n_rows=int(n_rows),
        n_verified=len(tally.true),
        method=method,
    )
