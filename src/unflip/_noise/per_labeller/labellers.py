"""The M step: from expected counts of (labeller, true class, label) to what each vote is worth.

Each labeller has two descriptions. In the simple one, it knows the class with some chance, its
skill, and otherwise guesses by a habit (Hovy and others, 2013). The full one is a T of its own
(Dawid and Skene, 1979), whose prior is the simple one bent by the confusions that all share.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unflip._core.types import BoolArray, FloatArray
from unflip._noise.per_labeller.tally import Tally

PRIOR_VOTES = 3.0  # the weight of the prior on a skill, and on each class of a habit
ROW_PRIOR_VOTES = 10.0  # and on each row of a T
# Rules seldom meet, so that a few votes say less of them, and their fellows less still.
USUAL_SKILL, RULE_PRIOR_VOTES = 0.7, 30.0
# Labellers who err alike can pull the full matrices to classes of their own making. At a
# correlation of 1, the simple description has this share of the say.
SIMPLE_SHARE = 0.5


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
        skill, habit = np.full((len(is_rule), 1), USUAL_SKILL), np.tile(even, (len(is_rule), 1))
        return cls(skill, habit, is_rule, even)

    def updated(self, counts: FloatArray, shares: FloatArray) -> Self:
        """Split the right votes into known and lucky ones, given the classes' shares."""
        given, is_rule = counts.sum(axis=1), self.is_rule[:, None]
        by_skill = self.skill / (self.skill + (1 - self.skill) * self.habit)
        known = counts.diagonal(axis1=1, axis2=2) * by_skill
        n_known, n_given = known.sum(axis=1, keepdims=True), given.sum(axis=1, keepdims=True)
        pooled = (n_known[~is_rule].sum() + USUAL_SKILL) / (n_given[~is_rule].sum() + 1)
        prior = np.where(is_rule, RULE_PRIOR_VOTES, PRIOR_VOTES)
        skill = (n_known + prior * np.where(is_rule, USUAL_SKILL, pooled)) / (n_given + prior)
        # A rule that fires blindly is right as often as its class occurs.
        habit = np.where(is_rule, shares, _normalized(given - known + PRIOR_VOTES))
        return type(self)(skill, habit, self.is_rule, shares)

    def evidence(self, counts: FloatArray, correlation: float) -> FloatArray:
        """Return each vote's log-likelihood, (n_labellers, n_true_classes, n_labels)."""
        skill, n_classes = self.skill[:, :, None], len(self.class_shares)
        simple = skill * np.eye(n_classes) + (1 - skill) * self.habit[:, None, :]
        sizes = counts.sum(axis=2, keepdims=True)
        is_free = ~self.is_rule
        seen, expected = (np.tensordot(is_free, table, 1) for table in (counts, simple * sizes))
        prior = _normalized(simple * ((seen + 1) / (expected + 1)))
        full = (counts + ROW_PRIOR_VOTES * prior) / (sizes + ROW_PRIOR_VOTES)
        share = np.where(is_free, SIMPLE_SHARE * correlation, 1)[:, None, None]
        return np.asarray(share * np.log(simple) + (1 - share) * np.log(full))


def _normalized(values: FloatArray) -> FloatArray:
    return np.asarray(values / values.sum(axis=-1, keepdims=True))
