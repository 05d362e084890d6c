"""Whether the verified rows are a random sample, judged beside what the noise model expected."""

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray
from unflip._core.votes import Votes
from unflip._noise.posterior import Posterior
from unflip._survey.design import Design, looks_uniform, one_sided


def find_design(labels: Labels, sample: Posterior, weights: FloatArray) -> Design:
    """Return how the verified rows were picked. `sample` has learned nothing from their answers.

    Where the user gave no chances, the rows count as uniform only if they look it: people pick
    rows by how suspicious they are, or by their label.
    """
    given = labels.is_given
    n_given, n_checked = given.sum(), np.count_nonzero(labels.is_verified & given)
    if not n_checked:
        return Design(None, "too few")
    if n_checked == n_given:
        return Design(np.broadcast_to(1.0, len(labels)), None)
    some, suspicion = sample.labels, sample.guessed_error()
    is_checked, is_open = some.is_verified & some.is_given, ~some.is_verified
    # The sample of a large table favours some rows, so its open rows stand for others by weight.
    stands_for = weights * is_open * ((n_given - n_checked) / (weights @ is_open or 1))
    expected = stands_for @ (suspicion > 0.5) / (n_given - n_checked)
    if flaw := one_sided(some[is_checked], suspicion[is_checked] > 0.5, expected):
        return Design(None, flaw)
    chance = labels.inclusion_probability
    if chance is None:
        frequency = np.bincount(labels.given[given])[some.given]
        scores = [suspicion] if some.votes is None else _doubts_of_votes(sample, some.votes)
        if not looks_uniform([*scores, frequency], is_checked, stands_for + is_checked):
            return Design(None, "hand-picked")
        chance = np.broadcast_to(n_checked / n_given, len(labels))
    return Design.of(labels, chance)


def _doubts_of_votes(sample: Posterior, votes: Votes) -> list[FloatArray]:
    """Return how far the other votes, and the features, are from each row's plurality vote.

    The posterior will not do. It judges verified rows by matrices of their own, which sets them
    apart from the many other rows with the very same votes.
    """
    dissent = np.bincount(votes.rows, votes.label_codes != votes.plurality[votes.rows], len(votes))
    return [dissent / np.maximum(votes.counts, 1), sample.chance_of_error(sample.proba)]


def missed_counts(sample: Posterior, chances: FloatArray, n_unverified: int) -> FloatArray:
    """Estimate what the guesses of the unverified rows miss, by (true class, label).

    `chances` are those of the sample's rows.
    """
    rows = np.flatnonzero(sample.labels.is_verified & sample.labels.is_given)
    checked, stands_for = sample[rows], 1 / chances[rows] - 1
    stands_for *= n_unverified / max(stands_for.sum(), 1e-12)
    return checked.count((checked.from_answers - checked.from_labels) * stands_for)
