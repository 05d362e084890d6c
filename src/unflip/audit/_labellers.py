"""How good each labeller is, by the audit's belief about every row's true class."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.labels import Labels
from unflip._core.types import BoolArray, FloatArray, IntArray, LabelArray
from unflip._core.votes import Votes
from unflip._noise.fit import NoiseFit
from unflip._noise.per_labeller.model import PerLabeller
from unflip._noise.per_labeller.panel import Panel
from unflip._noise.per_labeller.settings import VOTES
from unflip._noise.per_labeller.tally import Tally
from unflip._survey.design import Sample
from unflip._survey.estimator import wilson_interval

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class LabellerRecords:
    """Each labeller's votes, set against the rows' true classes as far as those are known."""

    labels: Labels
    votes: Votes
    panel: Panel
    held_out: FloatArray  # each row's posterior without its answer, (n_rows, n_classes)

    @classmethod
    def of(cls, fit: NoiseFit) -> Self | None:
        """Return None unless the labels are votes."""
        labels = fit.scores.labels
        if labels.votes is None or not isinstance(fit.model, PerLabeller):
            return None
        held_out = np.asarray(fit.per_row(lambda rows: rows.from_labels.T))
        return cls(labels, labels.votes, fit.model.panel, held_out)

    @cached_property
    def merged(self) -> tuple[IntArray, FloatArray]:
        """Each row's likeliest class among those voted for, without its answer, and its doubt."""
        rows, is_given = np.arange(len(self.labels)), self.labels.is_given
        chances = np.where((self._tally.by_label().T > 0) | ~is_given[:, None], self.held_out, -1)
        best = chances.argmax(axis=1)
        is_tied = is_given & (chances[rows, self.labels.given] >= chances[rows, best])
        best = np.where(is_tied, self.labels.given, best)
        return best, 1 - self.held_out[rows, best].astype(float)

    def matrices(self) -> dict[Any, FloatArray]:
        """Return each labeller's T. The model's own stands in where it saw none of a class."""
        has_voted = self._counts.sum(axis=1, keepdims=True) > 0
        is_possible = has_voted | ~self.panel.labellers.is_rule[:, None, None]
        prior = np.exp(self.panel.evidence) * is_possible
        counts = self._counts + prior / prior.sum(axis=2, keepdims=True)
        matrices = counts / counts.sum(axis=2, keepdims=True)
        return dict(zip(self.votes.labellers.tolist(), matrices, strict=True))

    def training_matrices(self) -> dict[Any, FloatArray]:
        """Return what each vote says of the class. A rule's own T, all one column, says nothing."""
        rules = np.flatnonzero(self.panel.labellers.is_rule)
        evidence = zip(self.votes.labellers[rules], np.exp(self.panel.evidence[rules]), strict=True)
        return self.matrices() | dict(evidence)

    def table(self, sample: Sample | None, is_assumed: bool) -> "pd.DataFrame":
        """List the labellers, the busiest first. `sample` is there if the audit is measured."""
        import pandas as pd

        names, copies = self.votes.labellers, self.panel.copies
        accuracy = self._accuracy(sample, is_assumed)
        true_label, label = self._mix_ups()
        columns = {
            "votes": np.bincount(self.votes.labeller_codes, minlength=len(names)),
            "accuracy": accuracy.value,
            "low": accuracy.low,
            "high": accuracy.high,
            "true_label": pd.Series(true_label, dtype=object),
            "label": pd.Series(label, dtype=object),
            "note": self._notes(accuracy.value),
            "copies": pd.Series(
                np.where(copies.is_copy, names.to_numpy(object)[copies.original], np.array(None)),
                dtype=object,
            ),
        }
        table = pd.DataFrame(columns).set_axis(names.to_flat_index().rename("labeller"))
        return table[table.votes > 0].sort_values("votes", ascending=False, kind="stable")

    @cached_property
    def _tally(self) -> Tally:
        return Tally.of(self.votes)

    @cached_property
    def _posterior(self) -> FloatArray:
        """(n_classes, n_rows), with the answers."""
        answers = np.equal.outer(np.arange(self.labels.n_classes), self.labels.verified)
        return np.where(self.labels.is_verified, answers, self.held_out.T)

    @cached_property
    def _counts(self) -> FloatArray:
        return self._tally.count(self._posterior)

    @property
    def _company(self) -> FloatArray:
        """The share of the votes on each labeller's rows that others gave, rules aside."""
        votes, tally, is_free = self.votes, self._tally, ~self.panel.labellers.is_rule
        n_free = tally.sizes_by(is_free)
        others = (n_free[votes.rows] - is_free[votes.labeller_codes]) / tally.sizes[votes.rows]
        return _sums(votes, others) / np.maximum(_sums(votes, 1), 1e-9)

    def _accuracy(self, sample: Sample | None, is_assumed: bool) -> Estimate[FloatArray]:
        """Count the right votes on verified rows, and estimate their share on the others."""
        votes, rows = self.votes, self.votes.rows
        chance, is_open = self._posterior[votes.label_codes, rows], ~self.labels.is_verified[rows]
        n_open, n_right = _sums(votes, is_open), _sums(votes, chance * ~is_open)
        size = np.maximum(n_open, 1e-9)
        share = _sums(votes, chance * is_open) / size
        variance = _sums(votes, chance * (1 - chance)) / size**2
        if sample is not None:
            shift, doubt = self._residuals(sample)
            share = np.clip(share + shift, 0, 1)
            low, high = _interval(share, variance + doubt)
            unknown = sample.n_unknown / max(int((~self.labels.is_verified).sum()), 1)
            low, high = low * (1 - unknown), high + unknown * (1 - high)
        elif is_assumed:
            # The matrices rest on the same doubtful rows (the missing-information principle).
            missing = variance * size / np.maximum(share * (1 - share), 1e-9)
            bias = VOTES.doubt_bias * variance * size
            low, high = _interval(share, variance / np.maximum(1 - missing, 1e-9) + bias**2)
        n_votes = np.maximum(_sums(votes, 1), 1e-9)
        value = (n_right + n_open * share) / n_votes
        if sample is None and not is_assumed:
            return Estimate(value, np.zeros_like(value), np.ones_like(value))
        # The right votes are a whole number, which matters for labellers with a few.
        fewest, most = np.floor(n_open * low), np.minimum(np.ceil(n_open * high), n_open)
        return Estimate(value, (n_right + fewest) / n_votes, (n_right + most) / n_votes)

    def _residuals(self, sample: Sample) -> tuple[FloatArray, FloatArray]:
        """Return how much more often each labeller was right than expected, and the variance.

        With few of its rows in the sample this stays near 0; with many it is their mean.
        """
        votes = self.votes[sample.rows]
        rows, weights = sample.rows[votes.rows], sample.weights[votes.rows]
        is_right = votes.label_codes == self.labels.verified[rows]
        residuals = is_right - self.held_out[rows, votes.label_codes]
        total = np.maximum(_sums(votes, weights), 1e-12)
        size = total**2 / np.maximum(_sums(votes, weights**2), 1e-12)  # Kish's
        model_rows = np.interp(self._company, (0, 1), VOTES.model_rows)
        own_share = size / (size + model_rows)
        mean, square = (_sums(votes, weights * residuals**power) / total for power in (1, 2))
        usual = max(weights @ residuals**2 / (weights.sum() or 1), VOTES.least_variance)
        variance = own_share * square + (1 - own_share) * usual
        # Of a labeller with no company, the model's opinion steadies the value but bounds nothing.
        return own_share * mean, variance / (size + model_rows - VOTES.model_rows[0] + 1e-9)

    def _mix_ups(self) -> tuple[LabelArray, LabelArray]:
        """Return the true class and the label of each one's commonest mistake, or None."""
        n_classes = self.labels.n_classes
        mistakes = (self._counts * (1 - np.eye(n_classes))).reshape(-1, n_classes**2)
        classes = np.array([*self.labels.classes.tolist(), None])
        codes: IntArray = np.where(
            mistakes.max(axis=1) >= 1, np.divmod(mistakes.argmax(axis=1), n_classes), -1
        )
        return classes[codes[0]], classes[codes[1]]

    def _notes(self, accuracy: FloatArray) -> LabelArray:
        """Compare each accuracy with that of giving the same labels to rows at random."""
        given = self._tally.label_counts
        n_votes = np.maximum(given.sum(axis=1), 1e-9)
        by_chance = given @ self._posterior.mean(axis=1) / n_votes
        lead, error = accuracy - by_chance, np.sqrt(by_chance * (1 - by_chance) / n_votes)
        findings = {
            "inverts": self._inverts(),
            "guesses": lead + VOTES.guessing_errors * error
            < VOTES.guessing_kappa * (1 - by_chance),
            "adds nothing": self.panel.copies.is_copy,
        }
        return np.select(list(findings.values()), list(findings), "")

    def _inverts(self) -> BoolArray:
        """Tell whose labels, or some of them, clearly speak against the class that they name."""
        given, n_classes = self._tally.label_counts, self.labels.n_classes
        seen = self._counts.sum(axis=2) / np.maximum(given.sum(axis=1, keepdims=True), 1e-9)
        shares = np.where(self.panel.labellers.is_rule[:, None], self._posterior.mean(axis=1), seen)
        right, by_chance = self._counts.diagonal(axis1=1, axis2=2), given * shares
        squares = (right - by_chance) ** 2 / np.maximum(by_chance * (1 - shares), 1)
        total = (squares * (right < VOTES.inverted_share * by_chance)).sum(axis=1)
        # For a guesser, each class adds a χ² half of the time: a mean of ½ and a variance of 1¼.
        return np.asarray(
            total > n_classes / 2 + VOTES.inverting_errors * np.sqrt(1.25 * n_classes)
        )


def _sums(votes: Votes, values: Any) -> FloatArray:
    """Add up one value a vote by labeller."""
    sums = np.bincount(votes.labeller_codes, votes.weights * values, len(votes.labellers))
    return np.asarray(sums, float)


def _interval(share: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the Wilson interval of a sample that would have this variance."""
    inner = share.clip(0.01, 0.99)
    low, high = wilson_interval(share, inner * (1 - inner) / np.maximum(variance, 1e-12))
    return low.clip(0, share), high.clip(share, 1)
