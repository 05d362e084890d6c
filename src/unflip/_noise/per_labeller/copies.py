"""Labellers that repeat each other, such as two runs of one language model, share one vote."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaincinv

from unflip._core.types import BoolArray, FloatArray, IntArray
from unflip._core.votes import Votes
from unflip._noise.per_labeller.settings import VOTES
from unflip._noise.per_labeller.tally import Tally


@dataclass(frozen=True)
class Copies:
    """Groups of labellers that nearly always agree."""

    original: IntArray  # each labeller's group, named by the member with the most votes
    shares_vote: BoolArray

    @classmethod
    def find(cls, votes: Votes, tally: Tally) -> Self:
        """Compare every two labellers that met."""
        pairs, n_labellers = _Pairs.of(_sample(votes), tally), len(votes.labellers)
        close = pairs.closest(tally.is_rule)
        links = (np.ones(len(close)), (pairs.first[close], pairs.second[close]))
        _, groups = connected_components(sparse.coo_array(links, (n_labellers,) * 2), False)
        busiest = np.argsort(-tally.label_counts.sum(axis=1), kind="stable")
        original = busiest[np.unique(groups[busiest], return_index=True)[1]][groups]
        # Experts agree too. With one vote they prevail only if the others can tell who is right.
        is_checked = pairs.others_agree(groups)[groups] | tally.is_rule
        return cls(original, (np.bincount(groups) > 1)[groups] & is_checked)

    @property
    def is_copy(self) -> BoolArray:
        """Which labellers repeat another with more votes."""
        return np.asarray(self.original != np.arange(len(self.original)))

    def tally(self, votes: Votes) -> Tally:
        """Tally votes so that those of a group on a row add up to one."""
        weights, shared = votes.weights.copy(), self.shares_vote[votes.labeller_codes]
        if shared.any():
            groups = self.original[votes.labeller_codes[shared]]
            places = votes.rows[shared] * len(self.original) + groups
            place = np.unique(places, return_inverse=True)[1]
            weights[shared] /= np.bincount(place, weights[shared])[place]
        return Tally.of(votes, weights)


@dataclass(frozen=True)
class _Pairs:
    """How often two labellers voted on the same row, gave the same label, and would by chance."""

    first: IntArray
    second: IntArray
    met: FloatArray
    agreed: FloatArray
    by_chance: FloatArray
    totals: FloatArray  # each labeller's votes

    @classmethod
    def of(cls, votes: Votes, tally: Tally) -> Self:
        def meetings(places: IntArray) -> sparse.csr_array:
            shape = int(places.max(initial=0)) + 1, len(votes.labellers)
            present = sparse.csr_array((votes.weights, (places, votes.labeller_codes)), shape)
            return sparse.csr_array(present.T @ present)

        met = meetings(votes.rows)
        agreed = meetings(votes.rows * tally.n_classes + votes.label_codes)
        # Complex entries keep a pair's two counts side by side.
        pairs = sparse.triu(met + 1j * agreed, k=1, format="coo")
        counts = tally.label_counts
        habits = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        chance = sum(habit[pairs.row] * habit[pairs.col] for habit in habits.T)
        n_met, n_agreed = pairs.data.real.astype(float), pairs.data.imag.astype(float)
        return cls(pairs.row, pairs.col, n_met, n_agreed, n_met * chance, met.diagonal())

    def closest(self, is_rule: BoolArray) -> IntArray:
        """Return the pairs that surely differ far less often than is usual."""
        usual = 1 - self.agreed.sum() / (self.met.sum() or 1)
        # A rule that stays silent where another fires has differed from it.
        either = self.totals[self.first] + self.totals[self.second] - self.met
        n_rows = np.where(is_rule[self.first] | is_rule[self.second], either, self.met)
        differed, allowed = n_rows - self.agreed, VOTES.copy_disagreement * usual * n_rows
        close = np.flatnonzero(differed + 1 < allowed)
        most = gammaincinv(differed[close] + 1, VOTES.copy_confidence)
        return np.asarray(close[most < allowed[close]])

    def others_agree(self, groups: IntArray) -> BoolArray:
        """Tell for each group whether the other groups agree with each other beyond chance."""
        first, second = groups[self.first], groups[self.second]

        def without_each(values: FloatArray) -> FloatArray:
            values = values * (first != second)
            own = sum(np.bincount(side, values, len(groups)) for side in (first, second))
            return np.asarray(values.sum() - own)

        variance = without_each(self.by_chance * (1 - self.by_chance / self.met))
        surplus = without_each(self.agreed - self.by_chance)
        return np.asarray(surplus > VOTES.agreement_errors * np.sqrt(np.maximum(variance, 1)))


def _sample(votes: Votes) -> Votes:
    n_pairs = np.square(votes.counts, dtype=float).sum()
    budget = np.clip(len(votes.weights), *VOTES.compared_pairs)
    if n_pairs <= budget:
        return votes
    size = int(np.ceil(len(votes) * budget / n_pairs))
    return votes[np.sort(np.random.default_rng(0).choice(len(votes), size, replace=False))]
