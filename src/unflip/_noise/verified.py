"""Whether the verified rows are a random sample, judged beside what the noise model expected."""

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray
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
        if not looks_uniform([*_doubts(sample), frequency], is_checked, stands_for + is_checked):
            return Design(None, "hand-picked")
        chance = np.broadcast_to(n_checked / n_given, len(labels))
    return Design.of(labels, chance)


def _doubts(sample: Posterior) -> list[FloatArray]:
    """Return how far the features, and any other votes, are from each row's label.

    The posterior will not do. Each row's leaves out its own count, which an answer changes, and
    that sets a verified row apart from the many others with the very same scores.
    """
    doubts = [sample.chance_of_error(sample.proba)]
    if (votes := sample.labels.votes) is not None:
        dissents = votes.label_codes != votes.plurality[votes.rows]
        doubts.append(np.bincount(votes.rows, dissents, len(votes)) / np.maximum(votes.counts, 1))
    return doubts


def missed_counts(sample: Posterior, chances: FloatArray, n_unverified: int) -> FloatArray:
    """Estimate what the guesses of the unverified rows miss, by (true class, label).

    `chances` are those of the sample's rows.
    """
    rows = np.flatnonzero(sample.labels.is_verified & sample.labels.is_given)
    checked, stands_for = sample[rows], 1 / chances[rows] - 1
    stands_for *= n_unverified / max(stands_for.sum(), 1e-12)
    return checked.count((checked.from_answers - checked.from_labels) * stands_for)
