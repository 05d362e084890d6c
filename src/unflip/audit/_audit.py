"""The audit of a set of labels."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.estimate import Estimate
from unflip._core.probabilities import is_dask
from unflip._core.types import FloatArray, IntArray, LabelArray, Seed
from unflip._noise.diagnostics import looks_in_sample
from unflip._noise.fit import LEAST_NOISE, NoiseFit, fit_user_scores
from unflip.audit._checks import gain_by_matrix, gain_by_survey, is_feature_dependent
from unflip.audit._intervals import Intervals
from unflip.audit._planning import plan_verification
from unflip.audit._summary import summarize
from unflip.audit._verdict import Facts, Verdict, give_verdict
from unflip.verification import VerificationPlan

if TYPE_CHECKING:
    import pandas as pd


class LabelAudit:
    """How a set of labels is wrong, and which of them are.

    `audit_labels` and `NoisyLabelClassifier` make these; there is no need to build one.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The order of every axis that runs over classes.
    transition_matrix : ndarray of shape (n_classes, n_classes)
        ``T[i, j]``, the chance that a row of true class i carries the label j.
    n_rows, n_verified : int
        How many rows there are, and how many of them have a verified label.
    index : pandas.Index or None
        That of the labels or the table, where they had one.

    Examples
    --------
    >>> y = ["cat"] * 90 + ["dog"] * 10 + ["cat"] * 20 + ["dog"] * 80
    >>> audit = audit_labels(y, [[0.9, 0.1]] * 100 + [[0.2, 0.8]] * 100)
    >>> audit.transition_matrix.round(1)
    array([[0.9, 0.1],
           [0.2, 0.8]])
    >>> audit.suggested_label[95], bool(audit.error_probability[95] > 0.5)
    (np.str_('cat'), True)
    """

    def __init__(
        self, fit: NoiseFit, *, matrix: FloatArray | None = None, held_out: bool = True
    ) -> None:
        self._fit, self._surely_held_out = fit, held_out
        self._summary = summarize(fit)
        self._intervals = Intervals(fit, self._summary)
        self.labels = fit.scores.labels
        self.classes, self.index = self.labels.classes, self.labels.index
        self.n_rows, self.n_verified = len(self.labels), int(self.labels.is_verified.sum())
        counts = self._summary.counts
        self.transition_matrix = fit.transition_matrix(counts) if matrix is None else matrix

    @cached_property
    def transition_interval(self) -> tuple[FloatArray, FloatArray]:
        """The low and the high end of a 95% interval for each entry of T."""
        return self._intervals.matrix(self.transition_matrix)[1:]

    @cached_property
    def noise_rate(self) -> Estimate[float]:
        """The share of the given labels that are wrong."""
        return self._intervals.noise_rate()

    @cached_property
    def class_shares(self) -> Estimate[FloatArray]:
        """Each true class's share of the labelled rows, as three arrays of shape (n_classes,)."""
        return self._intervals.class_shares()

    @property
    def error_probability(self) -> FloatArray:
        """The chance that each row's given label is wrong; 0 or 1 where the row is verified."""
        return self._summary.error_probability

    @cached_property
    def suggested_label(self) -> LabelArray:
        """Each row's given label, or the likeliest other where an error is more likely than not."""
        codes: Any = self._summary.suggested
        take, empty = self.classes.take, self.classes[:0]
        labels: LabelArray = codes.map_blocks(take, meta=empty) if is_dask(codes) else take(codes)
        return labels

    @cached_property
    def label_posterior(self) -> FloatArray:
        """Each row's chance of each true class, (n_rows, n_classes). Computed when first read."""
        return self._fit.label_posterior()

    @cached_property
    def verdict(self) -> Verdict:
        """What held-out data says of these findings."""
        fit, surveyed, gain = self._fit, self._intervals.survey is not None, None
        is_corrected = fit.noise_rate >= LEAST_NOISE
        if is_corrected and surveyed and fit.chances is not None:
            gain = gain_by_survey(fit, fit.chances)
        elif is_corrected and fit.has_signal:
            gain = gain_by_matrix(fit, self.transition_matrix, self.noise_rate)
        facts = Facts(
            noise_rate=self.noise_rate,
            n_verified=self.n_verified,
            surveyed=surveyed,
            random_sample=fit.chances is not None,
            has_signal=fit.has_signal,
            in_sample=not self._surely_held_out and looks_in_sample(fit.batch),
            accuracy_gain=gain,
            # Hand-picked rows can show such mistakes, but not their absence.
            feature_dependent=is_feature_dependent(fit) or (False if surveyed else None),
        )
        return give_verdict(facts)

    def plan_verification(self, n: int, random_state: Seed = None) -> VerificationPlan:
        """Draw the `n` rows to check next.

        Rows in doubt are likelier to be drawn, but every row has a known chance, so estimates
        from the answers stay unbiased. The draws are spread over the labels.

        Parameters
        ----------
        n : int
            How many rows to draw. If fewer are unverified, all of those are returned.
        random_state : int or RandomState, optional
            Makes the draw repeatable.

        Returns
        -------
        VerificationPlan
            The positions of the rows, and the `inclusion_probability` to pass with the answers.

        Examples
        --------
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> plan = audit.plan_verification(10, random_state=0)
        >>> len(plan.rows), plan.inclusion_probability.shape
        (10, (100,))
        """
        from sklearn.utils import check_random_state  # nothing else in an audit waits for it

        return plan_verification(self._fit, n, check_random_state(random_state))

    def to_frame(self) -> "pd.DataFrame":
        """Return each row's `label`, `suggested_label` and `error_probability`, in order.

        There is a `verified_label` column too if any row has one.

        Examples
        --------
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> list(audit.to_frame())
        ['label', 'suggested_label', 'error_probability']
        """
        import pandas as pd

        columns = {"label": self._decode(self.labels.given)}
        if self.n_verified:
            columns["verified_label"] = self._decode(self.labels.verified)
        columns["suggested_label"] = np.asarray(self.suggested_label)
        columns["error_probability"] = np.asarray(self.error_probability)
        return pd.DataFrame(columns, index=self.index)

    def plot(self, **options: Any) -> Any:
        """Draw T with its intervals, and return the `unflip.report.TransitionMatrixDisplay`.

        Examples
        --------
        >>> display = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50).plot()
        >>> len(display.axes_)
        1
        """
        from unflip.report import TransitionMatrixDisplay

        return TransitionMatrixDisplay.from_audit(self, **options)

    def save_html(self, path: str | PathLike[str], **options: Any) -> None:
        """Write a report that works offline. `options` go to `unflip.report.render_report`.

        Examples
        --------
        >>> import tempfile
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     audit.save_html(f"{folder}/report.html")
        """
        from unflip.report import render_report

        Path(path).write_text(render_report(self, **options), encoding="utf-8")

    def _repr_html_(self) -> str:
        from unflip.report import render_notebook

        return render_notebook(self)

    def __repr__(self) -> str:
        verdict, n_flagged = self.verdict, int((self.error_probability > 0.5).sum())
        head = (
            f"LabelAudit of {self.n_rows:,} rows in {len(self.classes):,} classes: "
            f"{n_flagged:,} flagged, {self.n_verified:,} verified"
        )
        return "\n  ".join([head, verdict.headline, *verdict.findings, *verdict.caveats])

    def _decode(self, codes: IntArray) -> LabelArray:
        if codes.min() >= 0:
            return self.classes[codes]
        return np.array([*self.classes.tolist(), None])[codes]


def audit_labels(
    y: ArrayLike,
    y_prob: Any,
    *,
    labels: ArrayLike | None = None,
    y_verified: ArrayLike | None = None,
    inclusion_probability: ArrayLike | None = None,
) -> LabelAudit:
    """Find out how labels are wrong, from any model's held-out probabilities.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The noisy labels. One may be missing only where the row is verified.
    y_prob : array-like of shape (n_rows, n_classes)
        Each row's probabilities from a model that did not see it; they need not be calibrated.
        A DataFrame's columns are matched to the classes by name, and one column is enough for two
        classes. A memory map is read in blocks, and must not change while the audit is in use.
        A Dask array stays on its workers, and the results for each row are Dask arrays too.
    labels : array-like of shape (n_classes,), optional
        The classes in the order of `y_prob`'s columns. By default, the sorted labels.
    y_verified : array-like of shape (n_rows,), optional
        The true label where a row was checked, and None or NaN elsewhere.
    inclusion_probability : float or array-like of shape (n_rows,), optional
        Each row's chance of having been picked for checking, as `LabelAudit.plan_verification`
        gives it. Without it, verified rows count as a random sample only if they look like one.

    Returns
    -------
    LabelAudit

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_predict
    >>> X, y = load_iris(return_X_y=True)
    >>> y[:50:5] = 2
    >>> y_prob = cross_val_predict(LogisticRegression(max_iter=500), X, y, method="predict_proba")
    >>> audit = audit_labels(y, y_prob)
    >>> np.flatnonzero(audit.error_probability[:50] > 0.5)
    array([ 0,  5, 10, 15, 20, 25, 30, 35, 40, 45])
    """
    fit = fit_user_scores(y, y_prob, labels, y_verified, inclusion_probability)
    return LabelAudit(fit, held_out=False)
