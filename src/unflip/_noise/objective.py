"""The forward likelihood `Σ log Σₖ p[k] L[k]`, in a softmax p and each class's noise rate.

A rate is `sin²(angle)`. On that scale every row carries the same information whatever the rate,
which suits both the optimiser and a Gaussian prior, and no noise at all is within reach.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.threads import repeated_map
from unflip._core.types import FloatArray
from unflip._linear.lbfgs import Point, minimize
from unflip._linear.losses import LEAST_LIKELIHOOD
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration, ConditionalLogit
from unflip._noise.candidates import Candidates
from unflip._noise.settings import SETTINGS

WALL = 20.0  # the stiffness of the limits on an angle, for each of the class's rows
MAX_STEPS = 40
TOLERANCE = 0.002  # in log-likelihood, for each ten classes
ROUNDING = 3e-7  # the share of a log-likelihood that float32 cannot resolve
CURVATURE_ROWS = 1000


@dataclass(frozen=True)
class Objective:
    """Weighted rows, and a Gaussian prior on the softmax of their features."""

    candidates: Candidates
    features: FloatArray  # (n_features, n_candidates, n_rows)
    weights: FloatArray
    prior: ConditionalLogit  # its mean
    slope_precision: FloatArray
    bias_precision: float
    backward_precision: FloatArray | float = 0  # of a further prior on slopes that are below 0

    @classmethod
    def of_calibration(cls, start: Calibration, batch: Batch) -> Self:
        """Set up the fit of a calibration, with a weak prior around where it starts."""
        features, weights = start.features(batch.candidates, batch.scores), batch.weights
        variances = np.einsum("fsr,fsr->f", features, features) / features[0].size
        surplus = max(len(weights) - SETTINGS.quirk_rows, 0)
        precision = (SETTINGS.slope_precision + SETTINGS.quirk_precision_a_row * surplus) * (
            1 + variances
        )
        backward = variances * (
            SETTINGS.backward_precision + SETTINGS.backward_precision_a_row * weights.sum()
        )
        backward[-1] = 0  # the label shares may count either way
        return cls(
            batch.candidates,
            features,
            weights,
            start.softmax,
            precision,
            SETTINGS.bias_precision,
            backward,
        )

    def penalty(self, softmax: ConditionalLogit) -> tuple[float, FloatArray]:
        """Return minus the log prior, and its gradient in the slopes and then the bias."""
        slopes, bias = softmax.slopes - self.prior.slopes, softmax.bias - self.prior.bias
        d_slopes, d_bias = self.slope_precision * slopes, self.bias_precision * bias
        backward = self.backward_precision * np.minimum(softmax.slopes, 0)
        squares = slopes @ d_slopes + bias @ d_bias + softmax.slopes @ backward
        return float(squares) / 2, np.concatenate([d_slopes + backward, d_bias])


@dataclass(frozen=True)
class Rates:
    """Noise rates to fit as well: L is `likelihood + rise · rate`."""

    rise: FloatArray  # (n_candidates, n_rows)
    angles: FloatArray  # where to start
    least_angles: FloatArray
    spread: float  # the prior's, of the angles about their mean
    anchor: float  # the mean angle among the confident rows

    def penalty(self, angles: FloatArray, sizes: FloatArray) -> tuple[float, FloatArray]:
        """Return minus the log prior, and its gradient."""
        gaps, outside = (angles - angles.mean()) / self.spread, self._outside(angles)
        value = SETTINGS.clean_rows * np.square(np.sin(angles)).sum()
        drift = (angles.mean() - self.anchor) / SETTINGS.anchor_spread
        value += (gaps @ gaps + drift**2 + WALL * sizes @ outside**2) / 2
        gradient = (
            SETTINGS.clean_rows * np.sin(2 * angles) + gaps / self.spread + WALL * sizes * outside
        )
        return value, gradient + drift / (SETTINGS.anchor_spread * len(angles))

    def curvature(self, angles: FloatArray, sizes: FloatArray) -> FloatArray:
        """Return roughly that of the whole objective in each angle."""
        return np.asarray((3 + WALL * (self._outside(angles) != 0)) * sizes + self.spread**-2)

    def _outside(self, angles: FloatArray) -> FloatArray:
        most_angle = np.arcsin(np.sqrt(1 - 1 / len(angles)))
        inside = np.sign(angles) * np.abs(angles).clip(self.least_angles, most_angle)
        return np.asarray(angles - inside)


def calibrate(
    start: Calibration, batch: Batch, likelihood: FloatArray
) -> tuple[Calibration, FloatArray]:
    """Fit a calibration under a fixed likelihood. Return it, and the batch's probabilities."""
    objective = Objective.of_calibration(start, batch)
    softmax, _ = maximize(objective, likelihood, start.softmax)
    return replace(start, softmax=softmax), softmax.proba(batch.candidates, objective.features)


def maximize(
    objective: Objective,
    likelihood: FloatArray,
    start: ConditionalLogit,
    rates: Rates | None = None,
) -> tuple[ConditionalLogit, FloatArray]:
    """Return the likeliest softmax, and angles if there are `rates` to fit."""
    candidates, n_slopes = objective.candidates, len(start.slopes)
    sizes, bias_curvature, slope_inverse = _curvatures(objective, start)
    if rates:  # a class that the start overlooks will still take the rows that are labelled so
        sizes = np.maximum(sizes, candidates.class_sums(likelihood * objective.weights) / 2)
    blocks = [
        _Block.of(objective, likelihood, rates, rows)
        for rows in row_blocks(len(objective.weights), len(likelihood))
    ]

    def unpack(x: FloatArray) -> tuple[ConditionalLogit, FloatArray]:
        end = n_slopes + candidates.n_classes
        return ConditionalLogit(x[:n_slopes], x[n_slopes:end]), x[end:]

    def precondition(diagonal: FloatArray, vector: FloatArray) -> FloatArray:
        return np.concatenate([slope_inverse @ vector[:n_slopes], vector[n_slopes:] / diagonal])

    def evaluate(x: FloatArray) -> Point:
        softmax, angles = unpack(x)
        sums = np.sum([*map_blocks(lambda block: block.sums(softmax, angles), blocks)], axis=0)
        (value, gradient), diagonal = objective.penalty(softmax), bias_curvature
        if rates:
            penalty, d_angles = rates.penalty(angles, sizes)
            value, gradient = value + penalty, np.concatenate([gradient, d_angles])
            diagonal = np.concatenate([diagonal, rates.curvature(angles, sizes)])
        return Point(x, sums[0] + value, sums[1:] + gradient, partial(precondition, diagonal))

    origin = np.concatenate([start.slopes, start.bias, rates.angles if rates else []])
    enough = TOLERANCE * max(candidates.n_classes / 10, 1)
    with repeated_map(len(blocks)) as map_blocks:
        best, _ = minimize(evaluate, origin, lambda value: enough + ROUNDING * value, MAX_STEPS)
    softmax, angles = unpack(best)
    return softmax, np.abs(angles)


class _Block(NamedTuple):
    """Some of an objective's rows, few enough for a core's cache."""

    candidates: Candidates
    features: FloatArray
    weights: FloatArray
    likelihood: FloatArray
    rise: FloatArray | None

    @classmethod
    def of(cls, whole: Objective, likelihood: FloatArray, rates: Rates | None, rows: slice) -> Self:
        return cls(
            whole.candidates[rows],
            np.ascontiguousarray(whole.features[..., rows]),
            whole.weights[rows],
            likelihood[:, rows] + LEAST_LIKELIHOOD,
            np.ascontiguousarray(rates.rise[:, rows]) if rates else None,
        )

    def sums(self, softmax: ConditionalLogit, angles: FloatArray) -> FloatArray:
        """Return the rows' loss, then its gradient in the slopes, the bias and any angles."""
        candidates, features, weights, likelihood, rise = self
        proba = softmax.proba(candidates, features)
        if rise is None:
            total = likelihood.copy()
        else:
            rate = candidates.tie(np.square(np.sin(angles), dtype="f4"))
            total = rise * rate.take(candidates.classes)
            total += likelihood
        chance = np.einsum("sr,sr->r", proba, total) + np.float32(1e-30)
        proba *= weights / chance
        residuals = np.multiply(proba, np.subtract(chance, total, out=total), out=total)
        sums = [
            [-(np.log(chance) * weights).sum(dtype=float)],
            features.reshape(len(features), -1) @ residuals.ravel(),
            candidates.bias_gradient(residuals),
        ]
        if rise is not None:
            proba *= rise
            sums.append(-np.sin(2 * angles) * candidates.tie_gradient(proba))
        return np.concatenate(sums)


def _curvatures(objective: Objective, softmax: ConditionalLogit) -> tuple[FloatArray, ...]:
    """Return the classes' sizes, the bias's curvature, and the inverse of the slopes'.

    The last is a whole matrix, since the features are strongly correlated.
    """
    candidates, weights = objective.candidates, objective.weights
    proba = softmax.proba(candidates, objective.features)
    mass = proba * weights
    sizes = candidates.class_sums(mass)
    spreads = np.maximum(sizes - candidates.class_sums(mass * proba), 0)[: candidates.n_classes]
    stride = len(weights) // CURVATURE_ROWS | 1  # odd, so as to meet two classes that alternate
    features, proba = objective.features[..., ::stride].copy(), proba[:, ::stride]
    features -= np.einsum("fsr,sr->fr", features, proba)[:, None]
    features *= np.sqrt(mass[:, ::stride] * (stride / 2))
    flat = features.reshape(len(features), -1)
    curvature = (flat @ flat.T).astype(float)
    curvature += np.diag(objective.slope_precision + 1e-3 * np.diag(curvature))
    return sizes, spreads / 2 + objective.bias_precision, np.linalg.inv(curvature)
