"""Fit all the labellers together, by expectation-maximisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray, IntArray
from unflip._core.votes import Votes
from unflip._linear.losses import softmax_columns
from unflip._noise.per_labeller.copies import Copies
from unflip._noise.per_labeller.correlation import CorrelationGauge, design_effect
from unflip._noise.per_labeller.labellers import Labellers
from unflip._noise.per_labeller.settings import VOTES
from unflip._noise.per_labeller.tally import Tally

MAX_CELLS = 50_000_000  # of all the labellers' matrices; a fit holds several such tables


@dataclass(frozen=True)
class Panel:
    """The fitted labellers, and how they depend on each other."""

    labellers: Labellers
    evidence: FloatArray  # each vote's log-likelihood, (n_labellers, n_true_classes, n_labels)
    copies: Copies
    correlation: float

    @classmethod
    def fit(cls, labels: Labels, rows: IntArray, lift: FloatArray) -> Self:
        """Fit to votes and answers. `lift` is what the features add to the log-odds of `rows`."""
        votes = votes_of(labels)
        _refuse_too_many(votes)
        tally = Tally.of(votes)
        copies, labellers = Copies.find(votes, tally), Labellers.usual(tally)
        shared = copies.tally(votes) if copies.shares_vote.any() else tally
        # A rule's label never varies, so it has no residual.
        gauge = CorrelationGauge(tally, ~tally.is_rule & ~(copies.is_copy & copies.shares_vote))
        # Rules are functions of the features, so a model of the features is no check on them.
        lift = lift * (1 - tally.label_counts[tally.is_rule].sum() / tally.label_counts.sum())
        known = np.flatnonzero(labels.is_verified)
        answers = np.equal.outer(np.arange(labels.n_classes), labels.verified[known])
        posterior = tally.by_label() + VOTES.first_doubt / labels.n_classes
        posterior /= posterior.sum(axis=0)
        posterior[:, known] = answers
        for _ in range(VOTES.max_rounds):
            counts = tally.count(posterior)
            shares = (posterior.sum(axis=1) + 1) / (len(votes) + labels.n_classes)
            labellers, correlation = labellers.updated(counts, shares), gauge(counts, posterior)
            evidence = labellers.evidence(counts, correlation)
            logs = shared.by_row(evidence) + np.log(shares)[:, None]
            # The odds are not discounted here, since that would blur the matrices round by round.
            effect = design_effect(shared.sizes[rows], correlation)
            logs[:, rows] += lift * effect ** (1 - VOTES.feature_design_power)
            before, posterior = posterior, softmax_columns(logs)
            posterior[:, known] = answers
            if np.abs(posterior - before).sum() < VOTES.settled * len(votes):
                break
        return cls(labellers, evidence, copies, correlation)

    def tally(self, labels: Labels) -> Tally:
        """Tally some rows' votes, with copies sharing theirs."""
        return self.copies.tally(votes_of(labels))

    def likelihood(self, labels: Labels) -> FloatArray:
        """Return P(a row's votes | true class) up to a factor, (n_classes, n_rows)."""
        logs = self.tally(labels).by_row(self.evidence)
        return np.asarray(np.exp(logs - logs.max(axis=0)))


def votes_of(labels: Labels) -> Votes:
    """Return the votes of labels that are known to have some."""
    assert labels.votes is not None
    return labels.votes


def _refuse_too_many(votes: Votes) -> None:
    n_labellers, n_classes = len(votes.labellers), len(votes.classes)
    if n_labellers * n_classes**2 > MAX_CELLS:
        raise ValueError(
            f"{n_labellers:,} labellers with {n_classes:,} classes need matrices of over "
            f"{MAX_CELLS:,} entries in all. Give the labellers with the fewest votes one name, "
            "or audit each row's plurality vote alone."
        )
