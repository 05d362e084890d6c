"""The true confusion matrix from an audit's T, which is itself an estimate."""

from collections.abc import Iterator
from dataclasses import fields
from statistics import NormalDist
from typing import Any, Protocol, runtime_checkable

import numpy as np

from unflip._core.encoding import describe, match_names
from unflip._core.estimate import Estimate
from unflip._core.types import FloatArray, LabelArray
from unflip._survey.ratios import Ratio, TableEstimate, Z, divide, possible_range, summarize
from unflip.evaluation._from_matrix import estimate_from_matrix
from unflip.evaluation._tally import Tally

# Matrices that are drawn: as many as take this many operations to invert.
LEAST_DRAWS, MOST_DRAWS, DRAW_OPERATIONS = 20, 200, 2e9


@runtime_checkable
class Audit(Protocol):
    """What is read of a `LabelAudit`."""

    classes: LabelArray
    transition_matrix: FloatArray

    def assuming_class_conditional(self) -> Any:
        """Take the user's word for how the noise arose."""


def supports_intervals(audit: Any) -> bool:
    """Tell whether the audit bounds T, and has not found that one T fails to describe the noise."""
    if audit.assumes_class_conditional:
        return True
    return bool(audit.is_measured and not audit.verdict.feature_dependent)


def estimate_from_audit(tally: Tally, audit: Any) -> TableEstimate:
    """Estimate the table by the audit's T, and widen its intervals by what other Ts would give."""
    order = match_names(audit.classes.tolist(), tally.classes)
    if order is None or len(order) != len(audit.classes):
        raise ValueError(
            f"The audit's classes are {describe(audit.classes.tolist())}, but labels has "
            f"{describe(tally.classes.tolist())}."
        )
    table = estimate_from_matrix(tally, audit.transition_matrix[order][:, order], is_exact=False)
    pairs = list(zip(_estimates(table), _estimates(_summarize(tally, None)), strict=True))
    if not supports_intervals(audit):
        return TableEstimate(*(_spanning(own.value, any_T.low, any_T.high) for own, any_T in pairs))
    values = [estimate.value for estimate in _estimates(table)]
    below, above = ([np.zeros(np.shape(value)) for value in values] for _ in range(2))
    n_draws = int(np.clip(DRAW_OPERATIONS // len(order) ** 3, LEAST_DRAWS, MOST_DRAWS))
    for matrix in _plausible_matrices(audit, n_draws):
        inverse = np.linalg.pinv(matrix[order][:, order])
        counts = inverse.T @ (tally.counts - tally.unlabelled) + tally.unlabelled
        for at, drawn in enumerate(_estimates(_summarize(tally, counts))):
            # Twice the mean square on one side is the variance of a normal with that half.
            below[at] += 2 * np.minimum(drawn.value - values[at], 0) ** 2 / n_draws
            above[at] += 2 * np.maximum(drawn.value - values[at], 0) ** 2 / n_draws
    widened = []
    for ((value, low, high), limits), down, up in zip(pairs, below, above, strict=True):
        low = np.maximum(value - np.hypot(value - low, Z * np.sqrt(down)), limits.low)
        high = np.minimum(value + np.hypot(high - value, Z * np.sqrt(up)), limits.high)
        widened.append(_spanning(value, low, high))
    return TableEstimate(*widened)


def _plausible_matrices(audit: Any, n_draws: int) -> Iterator[FloatArray]:
    """Draw each entry within its interval, and scale the mistakes to a drawn overall noise rate."""
    rng, matrix = np.random.default_rng(0), audit.transition_matrix
    shares, is_mistake = audit.class_shares.value, ~np.eye(len(matrix), dtype=bool)
    entries = Estimate(matrix, *audit.transition_interval)
    value, low, high = audit.noise_rate
    own = float(shares @ (1 - np.diag(matrix)))  # where T was given, the two rates differ
    overall = Estimate(own, own + low - value, own + high - value)
    for quantile in (np.arange(n_draws) + 0.5) / n_draws:
        drawn = _at(entries, rng.normal(size=matrix.shape))
        mistakes = (drawn + 1e-9) * is_mistake
        rates = 1 - np.diag(drawn) + 1e-9
        rates = np.minimum(
            rates * _at(overall, NormalDist().inv_cdf(quantile)) / (shares @ rates), 1
        )
        yield mistakes * (rates / mistakes.sum(axis=1))[:, None] + np.diag(1 - rates)


def _at(estimate: Estimate[Any], z: Any) -> FloatArray:
    """Return the value that lies `z` standard errors off, each side having its own."""
    value, low, high = estimate
    return np.asarray(np.clip(value + z / Z * np.where(z < 0, value - low, high - value), 0, 1))


def _summarize(tally: Tally, counts: FloatArray | None) -> TableEstimate:
    """Give each summary of `counts` between the ends that hold whatever T is."""
    verified, unverified = tally.verified, tally.unverified

    def estimate(ratio: Ratio) -> Estimate[FloatArray]:
        least, most = possible_range(ratio, verified, unverified)
        value = least if counts is None else divide(ratio.hits(counts), ratio.total(counts))
        return Estimate(np.clip(value, least, most), least, most)

    return summarize(estimate)


def _estimates(table: TableEstimate) -> list[Estimate[Any]]:
    return [getattr(table, field.name) for field in fields(table)]


def _spanning(value: Any, low: Any, high: Any) -> Estimate[Any]:
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))
