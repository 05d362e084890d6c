"""Readable groups of rows whose labels are wrong more often than their classes explain.

Within a group, the log-odds of a wrong label are taken to be the model's, shifted by some δ that
the group's verified rows decide. Each δ implies an error rate for the whole group, so the answers
give a profile likelihood of that rate. This holds for chosen rows as for random ones, since both
were picked without their answer. It serves to find groups; the random sample then measures them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, log_ndtr, logit

from unflip._core.labels import Labels
from unflip._core.types import BoolArray, Features, FloatArray, IntArray
from unflip._features.conditions import Condition, list_conditions, readable_table
from unflip._noise.fit import NoiseFit
from unflip.audit._measurement import Measurement
from unflip.audit._settings import AUDIT

COLUMNS = ["slice", "rows", "verified", "error_rate", "low", "high", "label", "true_label"]
SHIFTS = np.sinh(np.linspace(-2.7, 2.7, 45), dtype=np.float32)  # the δ to try, dense around 0
SEARCH_ROWS = 3000  # beside the verified ones
MOST_CONDITIONS = 2000  # that get the full test


@dataclass(frozen=True)
class Evidence:
    """What the answers say of some rows, under each shift."""

    rows: IntArray
    is_verified: BoolArray
    weights: FloatArray  # how many rows each stands for
    deviance: FloatArray  # (n_rows, n_shifts); 0 without an answer
    error: FloatArray  # (n_rows, n_shifts): the chance of a wrong label, or the answer
    usual: FloatArray  # the noise rate of each row's true class

    @classmethod
    def of(cls, fit: NoiseFit, guess: FloatArray, matrix: FloatArray) -> Self:
        """Take the verified rows and a sample of the others. No `guess` saw its row's answer."""
        labels = fit.scores.labels
        others = np.flatnonzero(~labels.is_verified)
        some = np.random.default_rng(0).permutation(others)[:SEARCH_ROWS]
        rows = np.union1d(np.flatnonzero(labels.is_verified & labels.is_given), some)
        is_verified = labels.is_verified[rows]
        is_wrong = (labels.given[rows] != labels.verified[rows])[:, None]
        sure = AUDIT.slice_certainty
        odds = logit(guess[rows].clip(1 - sure, sure), dtype=np.float32)[:, None] + SHIFTS
        deviance = -2 * log_expit(np.where(is_wrong, odds, -odds)) * is_verified[:, None]
        return cls(
            rows,
            is_verified,
            np.where(is_verified, 1, len(others) / max(len(some), 1)).astype(np.float32),
            deviance,
            np.where(is_verified[:, None], is_wrong, expit(odds)).astype(np.float32),
            fit.posterior_of(rows).full_posterior() @ (1 - np.diag(matrix)),
        )

    def profile(self, groups: FloatArray, among: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return each group's deviance above its least, and its error rate, under each shift.

        `groups` marks their rows, as (n_rows, n_groups); only those `among` count.
        """
        groups, weights = groups[among], self.weights[among]
        deviance = groups.T @ self.deviance[among]
        rates = groups.T @ (weights[:, None] * self.error[among])
        rates /= (weights @ groups)[:, None] + 1e-9
        return deviance - deviance.min(axis=1, keepdims=True), rates

    def log_p(self, groups: FloatArray, among: BoolArray, usual: FloatArray) -> FloatArray:
        """Test for each group whether its rate is above the table's, and above `usual`."""
        deviance, rates = self.profile(groups, among)
        sums = np.array([np.ones(len(usual)), self.is_verified, self.weights, self.weights * usual])
        sizes, n_verified, masses, expected = sums[:, among].astype(np.float32) @ groups[among]
        overall = np.average(self.usual, weights=self.weights)
        null = np.maximum(expected / (masses + 1e-9), overall).clip(1e-3, 1 - 1e-3)[:, None]
        # Even a group like any other has a rate of its own, by chance.
        chance = np.maximum(rates - null, 0) ** 2 * sizes[:, None] / (null * (1 - null))
        log_p = log_ndtr(-np.sqrt((deviance + chance).min(axis=1)))
        return np.where(n_verified >= AUDIT.slice_answers, log_p, 0)


def find_slices(measurement: Measurement, matrix: FloatArray, X: Features) -> pd.DataFrame:
    """Name groups by their features, then labels that are wrong too often in the other rows."""
    labels, table = measurement.fit.scores.labels, readable_table(X)
    evidence = Evidence.of(measurement.fit, measurement.guesses.error, matrix)
    found, among = [], np.ones(len(evidence.rows), bool)
    if table.num_columns:
        for conditions in _search(evidence, list(list_conditions(table.take(evidence.rows)))):
            holds = np.all([condition.on(table).holds() for condition in conditions], axis=0)
            found.append((" and ".join(map(str, conditions)), holds))
            among &= ~holds[evidence.rows]
    for code in _bad_labels(evidence, labels, among)[: AUDIT.most_slices - len(found)]:
        found.append((f"label is {labels.classes[code : code + 1].item()!r}", labels.given == code))
    rows = [
        (name, *_describe(holds & labels.is_given, evidence, measurement)) for name, holds in found
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _search(evidence: Evidence, conditions: list[Condition]) -> Iterator[list[Condition]]:
    """Take the best condition or pair of them, set its rows aside, and look again.

    Each is tested at a level that allows for all that could have been tried.
    """
    conditions, groups, n_tried = _screen(evidence, conditions)
    among = np.ones(len(evidence.rows), bool)
    for _ in range(AUDIT.most_slices if conditions else 0):
        single = evidence.log_p(groups, among, evidence.usual) + np.log(n_tried)
        best = single.min(), [int(single.argmin())]
        for first in np.argsort(single)[: AUDIT.slice_beam].tolist():
            within = among & (groups[:, first] > 0)
            paired = evidence.log_p(groups, within, evidence.usual) + np.log(n_tried**2 / 2)
            best = min(best, (paired.min(), [first, int(paired.argmin())]))
        if best[0] > np.log(AUDIT.slice_level):
            return
        yield [conditions[at] for at in best[1]]
        among &= ~groups[:, best[1]].all(axis=1)


def _screen(
    evidence: Evidence, conditions: list[Condition]
) -> tuple[list[Condition], FloatArray, int]:
    """Keep the conditions that divide the answers and have the most mistakes; count them all."""
    excess = evidence.error[:, len(SHIFTS) // 2] - evidence.usual
    scored, n_answers = {}, evidence.is_verified.sum()
    for at, condition in enumerate(conditions):
        holds = condition.holds()
        if AUDIT.slice_answers <= np.count_nonzero(holds & evidence.is_verified) < n_answers:
            scored[at] = excess[holds].sum() / np.sqrt(holds.sum())
    kept = [conditions[at] for at in sorted(scored, key=lambda at: -scored[at])[:MOST_CONDITIONS]]
    return kept, np.array([condition.holds() for condition in kept], np.float32).T, len(scored)


def _bad_labels(evidence: Evidence, labels: Labels, among: BoolArray) -> IntArray:
    given = labels.given[evidence.rows]
    codes = np.flatnonzero(np.bincount(given, evidence.is_verified) >= AUDIT.slice_answers)
    groups = np.equal.outer(given, codes).astype(np.float32)
    log_p = evidence.log_p(groups, among, np.zeros(len(given)))
    order = np.argsort(log_p)
    return codes[order[np.exp(log_p[order]) * len(codes) <= AUDIT.slice_level]]


def _describe(holds: BoolArray, evidence: Evidence, measurement: Measurement) -> tuple[Any, ...]:
    """Return a group's size, answers, rate with its interval, and commonest mix-up."""
    labels, group = measurement.fit.scores.labels, holds[evidence.rows]
    # By the posteriors of all its rows, since most of the verified ones were chosen for being odd.
    rows = measurement.fit.posterior_of(evidence.rows[group])
    counts = rows.count(rows.from_answers * evidence.weights[group])
    np.fill_diagonal(counts, 0)
    true_label, label = labels.classes[[*divmod(counts.argmax(), len(counts))]].tolist()
    sizes = int(holds.sum()), int(labels.is_verified[holds].sum())
    return *sizes, *measurement.noise_rate(holds), label, true_label
