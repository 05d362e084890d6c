"""The labels to take home: given ones, answers, and suggestions that have earned their place."""

from typing import Any

import numpy as np

from unflip._core.types import FloatArray, IntArray
from unflip._noise.fit import NoiseFit
from unflip._noise.posterior import Posterior

SOURCES = np.array(
    ["given label", "answer", "suggestion, backed by answers", "suggestion, on your assumption"],
    object,
)
GIVEN, ANSWER, BACKED, ASSUMED = range(len(SOURCES))
PROOF = 1.5  # standard errors by which suggestions must have beaten the labels that they replace


def suggestions_are_backed(fit: NoiseFit) -> bool:
    """Tell whether held-out suggestions beat the given label on the verified rows.

    This is a sign test in which a suggestion counts by its lead over the label. Rows may have been
    picked by anything but their answer.
    """
    labels = fit.sample.labels
    rows = fit.sample[np.flatnonzero(labels.is_verified & labels.is_given)]
    best, given, truth = best_guess(rows), rows.labels.given, rows.labels.verified
    lead = rows.guessed_error() - doubt(rows, best)
    votes = lead * ((best == truth).astype(int) - (given == truth))
    return bool(votes.sum() > PROOF * np.linalg.norm(votes) + 1e-9)


def best_guess(rows: Posterior) -> IntArray:
    """Return each row's likeliest class, without its answer. The given label wins a tie."""
    best = rows.candidates.best_class(rows.from_labels)
    is_ahead = doubt(rows, best) < rows.guessed_error()
    return np.where(is_ahead | ~rows.labels.is_given, best, rows.labels.given)


def doubt(rows: Posterior, codes: IntArray) -> FloatArray:
    """Return the chance that each row is not of the class `codes`, without its answer."""
    others = np.einsum("sr,sr->r", rows.from_labels, rows.candidates.classes != codes)
    return np.asarray(np.minimum(others, 1), float)


def held_out_final(fit: NoiseFit, relabels: bool) -> tuple[IntArray, FloatArray]:
    """Return the final label that each row would get without its answer, and the doubt of it."""
    if not relabels:
        return fit.scores.labels.given, np.asarray(fit.per_row(Posterior.guessed_error))
    chance = fit.per_row(lambda rows: doubt(rows, best_guess(rows)))
    return np.asarray(fit.per_row(best_guess)), np.asarray(chance)


def final_codes(fit: NoiseFit, relabels: bool) -> Any:
    """Return each row's final class; lazily, for Dask's scores."""
    if not relabels:
        return fit.scores.labels.best_known
    return fit.per_row(
        lambda rows: np.where(rows.labels.is_verified, rows.labels.verified, best_guess(rows))
    )
