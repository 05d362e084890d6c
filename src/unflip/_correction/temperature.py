"""One temperature for scores that rank the classes well but are not probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from unflip._core.types import FloatArray, IntArray


def fit_sharpness(proba: FloatArray, codes: IntArray) -> float:
    """Return the power of `proba` under which `codes` are likeliest."""

    def loss(log_sharpness: float) -> float:
        return -float(_sharpened_log(proba, np.exp(log_sharpness))[rows, codes].mean())

    seen = proba[np.arange(len(codes)), codes] > 0  # no power helps a class that a fold lacked
    proba, codes, rows = proba[seen], codes[seen], np.arange(seen.sum())
    return float(np.exp(minimize_scalar(loss, bounds=(-7, 5), method="bounded").x))


def sharpen(proba: FloatArray, sharpness: float) -> FloatArray:
    """Raise each row to a power and renormalise it, which keeps its order."""
    return proba if sharpness == 1 else np.exp(_sharpened_log(proba, sharpness))


def _sharpened_log(proba: FloatArray, sharpness: float) -> FloatArray:
    return np.asarray(log_softmax(sharpness * np.log(np.maximum(proba, 1e-300)), axis=1))
