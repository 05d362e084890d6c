"""The M step: from expected counts of (labeller, true class, label) to what each vote is worth.

Each labeller has two descriptions. In the simple one, it knows the class with some chance, its
skill, and otherwise guesses by a habit (Hovy and others, 2013). The full one is a T of its own
(Dawid and Skene, 1979), whose prior is the simple one bent by the confusions that all share.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.types import BoolArray, FloatArray
from unflip._noise.per_labeller.settings import VOTES
from unflip._noise.per_labeller.tally import Tally


@dataclass(frozen=True)
class Labellers:
    """What is believed of every labeller, and of the classes."""

    skill: FloatArray  # (n_labellers, 1)
    habit: FloatArray  # (n_labellers, n_classes)
    is_rule: BoolArray
    class_shares: FloatArray

    @classmethod
    def usual(cls, tally: Tally) -> Self:
        """Return where a fit starts."""
        is_rule, even = tally.is_rule, np.full(tally.n_classes, 1 / tally.n_classes)
        skill = np.full((len(is_rule), 1), VOTES.usual_skill)
        return cls(skill, np.tile(even, (len(is_rule), 1)), is_rule, even)

    def updated(self, counts: FloatArray, shares: FloatArray) -> Self:
        """Split the right votes into known and lucky ones, given the classes' shares."""
        given, is_rule = counts.sum(axis=1), self.is_rule[:, None]
        by_skill = self.skill / (self.skill + (1 - self.skill) * self.habit)
        known = counts.diagonal(axis1=1, axis2=2) * by_skill
        n_known, n_given = known.sum(axis=1, keepdims=True), given.sum(axis=1, keepdims=True)
        pooled = (n_known[~is_rule].sum() + VOTES.usual_skill) / (n_given[~is_rule].sum() + 1)
        # In a crowd, one who always gives the same class is likelier idle than a good rule.
        by_rules = n_given[is_rule].sum() / max(n_given.sum(), 1)
        prior = VOTES.prior_votes + is_rule * by_rules * VOTES.rule_prior_votes
        skill = (n_known + prior * np.where(is_rule, VOTES.usual_skill, pooled)) / (n_given + prior)
        # A rule that fires blindly is right as often as its class occurs.
        habit = np.where(is_rule, shares, _normalized(given - known + VOTES.prior_votes))
        return type(self)(skill, habit, self.is_rule, shares)

    def evidence(self, counts: FloatArray, correlation: float) -> FloatArray:
        """Return each vote's log-likelihood, (n_labellers, n_true_classes, n_labels)."""
        skill, n_classes = self.skill[:, :, None], len(self.class_shares)
        simple = skill * np.eye(n_classes) + (1 - skill) * self.habit[:, None, :]
        sizes = counts.sum(axis=2, keepdims=True)
        is_free = ~self.is_rule
        seen, expected = (np.tensordot(is_free, table, 1) for table in (counts, simple * sizes))
        prior = _normalized(simple * ((seen + 1) / (expected + 1)))
        full = (counts + VOTES.row_prior_votes * prior) / (sizes + VOTES.row_prior_votes)
        share = np.where(is_free, VOTES.simple_share * correlation, 1)[:, None, None]
        return np.asarray(share * np.log(simple) + (1 - share) * np.log(full))


def _normalized(values: FloatArray) -> FloatArray:
    return np.asarray(values / values.sum(axis=-1, keepdims=True))
