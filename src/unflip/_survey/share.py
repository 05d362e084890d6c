"""How many open rows have some fault, from a sample of them and a model's guess for each.

This is the difference estimator with power tuning (prediction-powered inference): a poor guess
costs precision, never validity.
"""

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.types import BoolArray, FloatArray
from unflip._survey.design import Sample
from unflip._survey.estimator import (
    PROXY_PRIOR_ROWS,
    effective_size,
    rare_event_factor,
    wilson_interval,
)

GUESS_ROWS = 100  # the drawn rows that a model is worth once it has learned from the answers. Tuned


def estimate_count(
    sample: Sample, is_faulty: BoolArray, guess: FloatArray, is_open: BoolArray
) -> Estimate[float]:
    """Estimate the number of faulty open rows.

    `is_faulty` is that of the sample's rows. `guess` holds every row's chance of the fault, made
    without its answer. Rows that no answer speaks for may be all faulty, or none.
    """
    n_reached = int(sample.is_reached.sum())
    value = float(guess[is_open & ~sample.is_reached].sum())
    if not n_reached:
        return Estimate(value, 0.0, sample.n_unknown)
    mean_guess = float(guess[sample.is_reached].mean())
    share = estimate_share(is_faulty, guess[sample.rows], sample.weights, mean_guess, n_reached)
    n_known = n_reached * (1 - sample.silent_share)
    # The interval is the sample's alone. Within it, a small sample's own value is the worse guess.
    trust = len(sample.rows) / (len(sample.rows) + GUESS_ROWS)
    likeliest = np.clip(trust * share.value + (1 - trust) * mean_guess, share.low, share.high)
    return Estimate(
        value + n_reached * float(likeliest),
        float(np.floor(n_known * share.low)),  # whole rows, which matters once few are open
        float(np.ceil(n_known * share.high + sample.n_unknown - 1e-9)),
    )


def estimate_share(
    is_faulty: BoolArray, guess: FloatArray, weights: FloatArray, mean_guess: float, n_rows: int
) -> Estimate[float]:
    """Estimate the faulty share of `n_rows` other rows, from a sample whose weights sum to 1."""
    squares = weights**2
    size = 1 / squares.sum()  # Kish's
    faults, guesses = is_faulty - weights @ is_faulty, guess - weights @ guess
    prior = PROXY_PRIOR_ROWS / size**2
    power = np.clip((squares @ (faults * guesses) + prior) / (squares @ guesses**2 + prior), 0, 1)
    value = np.clip(weights @ is_faulty + power * (mean_guess - weights @ guess), 0, 1)
    variance = squares @ (faults - power * guesses) ** 2 * size / max(size - 2, 1)
    # The other rows are themselves a draw, which matters once few of them are left.
    low, high = wilson_interval(value, effective_size(size, value, variance) / (1 + size / n_rows))
    hits, misses = is_faulty.sum(), (~is_faulty).sum()
    low, high = (
        low * rare_event_factor(hits, misses),
        1 - (1 - high) * rare_event_factor(misses, hits),
    )
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))
