"""The audit of a set of labels."""

from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.blocks import count_rows
from unflip._core.estimate import Estimate
from unflip._core.labels import Labels, read_labels
from unflip._core.seeds import read_seed
from unflip._core.types import BoolArray, Features, FloatArray, IntArray, LabelArray, Seed
from unflip._core.votes import refuse_other_order
from unflip._noise.diagnostics import looks_in_sample
from unflip._noise.fit import LEAST_NOISE, NoiseFit
from unflip._noise.per_labeller.model import has_features
from unflip._survey.design import SAMPLE_ROWS
from unflip.audit._checks import gain_by_matrix, gain_by_survey, is_feature_dependent
from unflip.audit._final import FinalLabels, take
from unflip.audit._intervals import Intervals
from unflip.audit._labellers import LabellerRecords
from unflip.audit._measurement import Measurement
from unflip.audit._planning import plan_verification
from unflip.audit._summary import summarize
from unflip.audit._verdict import Facts, Verdict, give_verdict
from unflip.verification import VerificationPlan

if TYPE_CHECKING:
    import pandas as pd


class LabelAudit:
    """How a set of labels is wrong, and which of them are.

    `audit_labels` and `NoisyLabelClassifier` make these; there is no need to build one.

    Noisy labels alone cannot bound the noise: a model learns mistakes that follow the features,
    and takes chancy outcomes for mistakes. So until an audit `is_measured`, its intervals span
    0 to 1 and it overwrites no label. `plan_verification` draws the rows that would measure it.

    With `Votes`, a row's given label is its plurality vote: T and the noise rate are of that, and
    `labellers` speaks of each labeller.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The order of every axis that runs over classes.
    transition_matrix : ndarray of shape (n_classes, n_classes)
        ``T[i, j]``, the chance that a row of true class i carries the label j.
    n_rows, n_verified : int
        How many rows there are, and how many of them have a verified label.
    assumes_class_conditional : bool
        Whether the user has said that the noise ignores the features, or has given T.
    index : pandas.Index or None
        That of the labels or the table, where they had one.

    Examples
    --------
    >>> from unflip import audit_labels
    >>> y = ["cat"] * 90 + ["dog"] * 10 + ["cat"] * 20 + ["dog"] * 80
    >>> audit = audit_labels(y, [[0.9, 0.1]] * 100 + [[0.2, 0.8]] * 100)
    >>> audit.transition_matrix.round(1)
    array([[0.9, 0.1],
           [0.2, 0.8]])
    >>> audit.suggested_label[95], bool(audit.error_probability[95] > 0.5)
    (np.str_('cat'), True)
    """

    def __init__(
        self,
        fit: NoiseFit,
        *,
        matrix: FloatArray | None = None,
        held_out: bool = True,
        X: Features = None,
    ) -> None:
        self._fit, self._surely_held_out, self._X = fit, held_out, X
        self._known_matrix = matrix
        self._skipped = self._mended = np.zeros(0, np.intp)
        self._summary = summarize(fit)
        self.labels = fit.scores.labels
        self.classes, self.index = self.labels.classes, self.labels.index
        self.n_rows, self.n_verified = len(self.labels), int(self.labels.is_verified.sum())
        counts = self._summary.counts
        self.transition_matrix = fit.transition_matrix(counts) if matrix is None else matrix
        self.assumes_class_conditional = matrix is not None

    @property
    def is_measured(self) -> bool:
        """Whether a random sample of verified rows backs the intervals."""
        return self._fit.design.flaw is None

    @property
    def n_answers_needed(self) -> int:
        """About how many more answers to a plan it takes until the audit `is_measured`."""
        if self.is_measured:
            return 0
        return min(SAMPLE_ROWS - self._fit.design.n_drawn, self.n_rows - self.n_verified)

    @property
    def has_intervals(self) -> bool:
        """Whether a measurement or the user's word bounds the noise; else intervals span 0 to 1."""
        return self.is_measured or self.assumes_class_conditional

    @cached_property
    def transition_interval(self) -> tuple[FloatArray, FloatArray]:
        """The low and the high end of a 95% interval for each entry of T."""
        matrix = self.transition_matrix
        return (self._bounds.matrix(matrix) if self.has_intervals else _unbounded(matrix))[1:]

    @cached_property
    def noise_rate(self) -> Estimate[float]:
        """The share of the given labels that are wrong."""
        mended = self._n_mended / max(int(self.labels.is_given.sum()), 1)
        if self.has_intervals:
            return Estimate(*(max(end - mended, 0.0) for end in self._bounds.noise_rate()))
        counts = self._summary.counts
        return Estimate(
            float(max(1 - np.trace(counts) / (counts.sum() or 1) - mended, 0)), 0.0, 1.0
        )

    @cached_property
    def class_shares(self) -> Estimate[FloatArray]:
        """Each true class's share of the labelled rows, as three arrays of shape (n_classes,)."""
        if self.has_intervals:
            return self._bounds.class_shares()
        counts = self._summary.counts
        return _unbounded(counts.sum(axis=1) / (counts.sum() or 1))

    @cached_property
    def errors_left(self) -> Estimate[float]:
        """The share of `final_label` that is still wrong.

        It is judged on the random sample's answers, each against the final label that its row
        would have got without it. The interval spans 0 to 1 unless the audit `is_measured`.
        """
        codes, doubt = self._final.held_out
        if not self.is_measured:
            return Estimate(float(doubt[~self.labels.is_verified].sum() / self.n_rows), 0.0, 1.0)
        return self._measurement.errors_left(codes, doubt)

    @property
    def error_probability(self) -> FloatArray:
        """The chance that each row's given label is wrong; 0 or 1 where the row is verified."""
        return self._summary.error_probability

    @cached_property
    def suggested_label(self) -> LabelArray:
        """Each row's given label, or the likeliest other where an error is more likely than not."""
        return take(self.classes, self._summary.suggested)

    @cached_property
    def is_suspect(self) -> BoolArray:
        """Which rows are not verified, and have a label that is more likely wrong than right."""
        return (self.error_probability > 0.5) & ~self.labels.is_verified

    @cached_property
    def n_suspects(self) -> int:
        """How many rows are suspect."""
        return int(self.is_suspect.sum())

    @property
    def n_corrected(self) -> int:
        """How many verified rows had a wrong label."""
        return _n_corrected(self.labels) - self._n_mended

    @cached_property
    def final_label(self) -> LabelArray:
        """The labels to take home.

        A verified row has its answer. Another keeps its given label, unless a different class is
        likelier and either answers have shown such suggestions to be right more often than the
        labels that they replace, or the audit `assumes_class_conditional` noise. Short of that,
        a row with `Votes` gets the likeliest of the labels that it was given.
        """
        return take(self.classes, self._final.codes)

    @cached_property
    def final_label_source(self) -> LabelArray:
        """Where each final label came from.

        That is "given label", "answer", "suggestion, backed by answers" or "suggestion, on your
        assumption". With `Votes`, "merged votes" stands for any label that a labeller gave.
        """
        return self._final.sources()

    @cached_property
    def labellers(self) -> "pd.DataFrame | None":
        """A row for each labeller of `Votes`, the busiest first; None for one label a row.

        The columns are `votes`; `accuracy`, with its 95% interval from `low` to `high`; the
        commonest mix-up, of `true_label` as `label`; a `note`, which is "guesses", "inverts",
        "adds nothing" or empty; and the labeller that it nearly always `copies`, if any.
        """
        sample = self._measurement.sample if self.is_measured else None
        return self._records and self._records.table(sample, self.assumes_class_conditional)

    @cached_property
    def labeller_matrices(self) -> dict[Any, FloatArray] | None:
        """Each labeller's own T, on the rows that it voted on; None for one label a row."""
        return None if self._records is None else self._records.matrices()

    @cached_property
    def label_posterior(self) -> FloatArray:
        """Each row's chance of each true class, (n_rows, n_classes). Computed when first read."""
        return self._fit.label_posterior()

    @cached_property
    def verdict(self) -> Verdict:
        """What held-out data says of these findings."""
        fit, measured, gain = self._fit, self.is_measured, None
        is_corrected = fit.noise_rate >= LEAST_NOISE
        is_corrected &= (reads_features := has_features(fit.batch))
        if is_corrected and measured:
            gain = gain_by_survey(fit, self._measurement.chance)
        elif is_corrected and fit.has_signal and self.assumes_class_conditional:
            gain = gain_by_matrix(fit, self.transition_matrix, self.noise_rate)
        facts = Facts(
            noise_rate=self.noise_rate,
            errors_left=self.errors_left if measured else None,
            n_rows=self.n_rows,
            n_suspects=self.n_suspects,
            n_verified=self.n_verified,
            n_corrected=self.n_corrected,
            n_relabelled=int((self._final.codes != self.labels.best_known).sum()),
            n_added=self._measurement.sample.n_added if measured else 0,
            n_skipped=int((~self.labels.is_verified[self._skipped]).sum()),
            flaw=self._fit.design.flaw,
            assumed=self.assumes_class_conditional,
            has_signal=fit.has_signal,
            in_sample=reads_features and not self._surely_held_out and looks_in_sample(fit.batch),
            accuracy_gain=gain,
            # Hand-picked rows can show such mistakes, but not their absence.
            feature_dependent=is_feature_dependent(fit)
            or (False if measured and reads_features else None),
            has_votes=self.labels.votes is not None,
        )
        return give_verdict(facts)

    def assuming_class_conditional(self) -> "LabelAudit":
        """Take the user's word that a label's chance of being wrong depends on its class alone.

        The audit that is returned has intervals without any verified row, and takes its
        suggestions into `final_label`. Both mislead if rules, a model or hard cases made the
        mistakes, or if the features leave the true class in doubt everywhere.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> y = ["cat"] * 90 + ["dog"] * 10 + ["cat"] * 20 + ["dog"] * 80
        >>> audit = audit_labels(y, [[0.9, 0.1]] * 100 + [[0.2, 0.8]] * 100)
        >>> print(audit.final_label[95], audit.assuming_class_conditional().final_label[95])
        dog cat
        """
        return self._with(assumes_class_conditional=True)

    def skipping(self, rows: ArrayLike) -> "LabelAudit":
        """Record the positions of planned rows that a reviewer saw and could not answer.

        Such rows tend to be the hard ones. In the audit that is returned they widen the intervals
        by all that they might have shown, and no plan asks for them again.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> len(audit.skipping([3, 4]).plan_verification(100).rows)
        98
        """
        return self._with(_skipped=np.union1d(self._skipped, self._positions(rows)))

    def mending(self, rows: ArrayLike) -> "LabelAudit":
        """Record the positions of verified rows whose label has since been replaced by the answer.

        Such rows belong in an audit under the label that they had when they were asked about, or
        the sample would look clean. The audit that is returned no longer counts them as wrong.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> y_verified = [1] + [0, 1] * 49 + [0]
        >>> audit = audit_labels([0] + y_verified[1:], [[0.5, 0.5]] * 100, y_verified=y_verified)
        >>> audit.noise_rate.value, audit.mending([0]).noise_rate.value
        (0.01, 0.0)
        """
        return self._with(_mended=np.union1d(self._mended, self._positions(rows)))

    def posterior_of(self, rows: ArrayLike) -> FloatArray:
        """Return `label_posterior` at a few positions, without computing the rest.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50).posterior_of([5, 2]).round()
        array([[0., 1.],
               [1., 0.]])
        """
        distinct, order = np.unique(self._positions(rows), return_inverse=True)
        if not len(distinct):
            return np.zeros((0, len(self.classes)))
        return self._fit.posterior_of(distinct).full_posterior()[order]

    def with_answers(
        self, y_verified: ArrayLike, inclusion_probability: ArrayLike | None = None
    ) -> "LabelAudit":
        """Return the audit of the same rows with these answers, without training any learner.

        Parameters
        ----------
        y_verified : array-like of shape (n_rows,)
            All the answers so far, each one of `classes`; None or NaN elsewhere.
        inclusion_probability : float or array-like of shape (n_rows,), optional
            That of the latest plan.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> audit.with_answers([1] + [None] * 99).final_label[:3]
        array([1, 1, 0])
        """
        refuse_other_order(self.labels.votes, y_verified=y_verified)
        answers = read_labels(
            self._decode(self.labels.given),
            y_verified=y_verified,
            inclusion_probability=inclusion_probability,
            labels=self.classes,
        )
        labels = replace(
            self.labels,
            verified=answers.verified,
            inclusion_probability=answers.inclusion_probability,
        )
        fit = self._fit.with_answers(labels)
        other = LabelAudit(
            fit, matrix=self._known_matrix, held_out=self._surely_held_out, X=self._X
        )
        return other._with(
            assumes_class_conditional=self.assumes_class_conditional,
            _skipped=self._skipped,
            _mended=self._mended,
        )

    def error_slices(self, X: Features = None) -> "pd.DataFrame":
        """Name a few groups of rows whose labels are wrong more often than the others'.

        A group is one or two conditions on the columns, or a label. It is named only if the
        answers show more mistakes there than chance and its true classes explain, so the table is
        empty until the audit `is_measured`.

        Parameters
        ----------
        X : DataFrame, list of texts or array, optional
            The columns to describe the groups by, a row for each label. By default, the X that
            the audit was made from.

        Returns
        -------
        DataFrame
            The `slice` in words; its `rows`, and how many of them are `verified`; its `error_rate`
            with a 95% interval from `low` to `high`; and its commonest mix-up, of
            `true_label` as `label`.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> import pandas as pd
        >>> X = pd.DataFrame({"city": ["Leeds", "York", "Hull", "Bath", "Ely"] * 120})
        >>> truth = np.array(["no", "yes"] * 300)
        >>> y = np.where(X["city"] == "Leeds", "no", truth)
        >>> y_verified = np.where(np.arange(600) < 200, truth, None)
        >>> audit = audit_labels(y, [[0.6, 0.4]] * 600, y_verified=y_verified)
        >>> audit.error_slices(X)[["slice", "rows", "label", "true_label"]]
                     slice  rows label true_label
        0  city is 'Leeds'   120    no        yes
        """
        import pandas as pd

        from unflip.audit._slices import COLUMNS, find_slices

        X = self._X if X is None else check_length(X, self.n_rows)
        if not self.is_measured:
            return pd.DataFrame(columns=COLUMNS)
        return find_slices(self._measurement, self.transition_matrix, X)

    def plan_verification(self, n: int, random_state: Seed = None) -> VerificationPlan:
        """Pick the `n` rows to check next.

        Most are chosen because their final label is in doubt, and are unlike each other. The rest
        are drawn at random, to measure the noise and `errors_left`: the fewer labels are wrong,
        the fewer of those it takes.

        Parameters
        ----------
        n : int
            How many rows to pick. If fewer are unverified, all of those are returned.
        random_state : int or RandomState, optional
            Makes the draw repeatable.

        Returns
        -------
        VerificationPlan
            The positions of the rows, and the `inclusion_probability` to pass with the answers.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> plan = audit.plan_verification(10, random_state=0)
        >>> len(plan.rows), plan.inclusion_probability.shape
        (10, (100,))
        """
        rng = read_seed(random_state)
        return plan_verification(self._final, self.errors_left, self._skipped, n, rng)

    def to_frame(self) -> "pd.DataFrame":
        """Return each row's label and what was found of it, in order.

        There is a `verified_label` column too if any row has one.

        Examples
        --------
        >>> from unflip import audit_labels
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> list(audit.to_frame())
        ['label', 'suggested_label', 'error_probability', 'final_label', 'final_label_source']
        """
        import pandas as pd

        columns = {"label": self._decode(self.labels.given)}
        if self.n_verified:
            columns["verified_label"] = self._decode(self.labels.verified)
        columns["suggested_label"] = np.asarray(self.suggested_label)
        columns["error_probability"] = np.asarray(self.error_probability)
        columns["final_label"] = np.asarray(self.final_label)
        columns["final_label_source"] = np.asarray(self.final_label_source)
        return pd.DataFrame(columns, index=self.index)

    def plot(self, **options: Any) -> Any:
        """Draw T with its intervals, and return the `unflip.report.TransitionMatrixDisplay`.

        Examples
        --------
        >>> from unflip import audit_labels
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
        >>> from unflip import audit_labels
        >>> import tempfile
        >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     audit.save_html(f"{folder}/report.html")
        """
        from unflip.report import render_report

        Path(path).write_text(render_report(self, **options), encoding="utf-8")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_X": None}  # a pickled model must not carry its training rows away

    def _repr_html_(self) -> str:
        from unflip.report import render_notebook

        return render_notebook(self)

    def __repr__(self) -> str:
        verdict = self.verdict
        head = (
            f"LabelAudit of {self.n_rows:,} rows in {len(self.classes):,} classes: "
            f"{self.n_suspects:,} suspect, {self.n_verified:,} verified"
        )
        return "\n  ".join([head, verdict.headline, *verdict.findings, *verdict.caveats])

    @cached_property
    def _final(self) -> FinalLabels:
        return FinalLabels(self._fit, self.assumes_class_conditional, self._records)

    @cached_property
    def _measurement(self) -> Measurement:
        return Measurement.of(self._fit, self._summary, self._final.guesses, self._skipped)

    @cached_property
    def _bounds(self) -> Measurement | Intervals:
        return self._measurement if self.is_measured else Intervals(self._fit, self._summary)

    @cached_property
    def _records(self) -> LabellerRecords | None:
        return LabellerRecords.of(self._fit)

    @property
    def _n_mended(self) -> int:
        return _n_corrected(self.labels[self._mended])

    def _positions(self, rows: ArrayLike) -> IntArray:
        found = np.asarray(rows).ravel()
        if len(found) and (
            found.dtype.kind not in "iu" or found.min() < 0 or found.max() >= self.n_rows
        ):
            raise ValueError(f"rows must be positions from 0 to {self.n_rows - 1}.")
        return found.astype(np.intp)

    def _with(self, **changes: Any) -> "LabelAudit":
        """Return a copy with other settings, and none of the figures that rest on them."""
        other = object.__new__(LabelAudit)
        vars(other).update(vars(self))
        for name, member in vars(LabelAudit).items():
            if isinstance(member, cached_property):
                vars(other).pop(name, None)
        vars(other).update(changes)
        return other

    def _decode(self, codes: IntArray) -> LabelArray:
        if codes.min() >= 0:
            return self.classes[codes]
        return np.array([*self.classes.tolist(), None])[codes]


def check_length(X: Features, n_labels: int) -> Features:
    """Return X if it has a row for each label."""
    if (n_rows := count_rows(X)) != n_labels:
        raise ValueError(f"X has {n_rows} rows, but y has {n_labels}.")
    return X


def _n_corrected(labels: Labels) -> int:
    return int(np.count_nonzero(labels.is_given & (labels.given != labels.best_known)))


def _unbounded(shares: FloatArray) -> Estimate[FloatArray]:
    return Estimate(shares, np.zeros_like(shares), np.ones_like(shares))
