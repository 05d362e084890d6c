"""Calibrate held-out scores and fit T to them, by turns."""

from dataclasses import dataclass, replace

import numpy as np

from unflip._core.types import FloatArray
from unflip._noise.calibration import Calibration
from unflip._noise.confident import confident_mistakes, least_rates
from unflip._noise.confusions import Confusions
from unflip._noise.evidence import Evidence, Split, posterior
from unflip._noise.objective import Objective, Rates, maximize
from unflip._noise.scores import Batch

ROUNDS = 3
# A round is the last if it moves no rate by the first, or their mean by the second share of it.
SETTLED_RATE, SETTLED_SHARE = 0.02, 0.04
COUNTING_STEPS = 2
FIRST_STRENGTH = 1.0
USUAL_SPREAD = 0.15  # of angles: classes' noise rates of 10% to 30% around a mean of 20%
SLOPE_PRECISION, BIAS_PRECISION = 0.1, 2.0
# Quirks of the scores, such as folds that differ, do not fade with more rows, so these precisions
# are for each row: on slopes by which a higher score makes its class less likely, and on all
# slopes once the rows are enough to fit any quirk.
BACKWARD_PRECISION = 0.03
QUIRK_PRECISION, QUIRK_ROWS = 1e-3, 10_000
EARLIER_ROWS, NEW_BATCH_STEPS = 10, 20


@dataclass(frozen=True)
class Fitted:
    """A calibration and T, and what they say of the rows that they were fitted to."""

    calibration: Calibration
    matrix: FloatArray  # (n_kinds, n_classes)
    proba: FloatArray  # (n_slots, n_rows)
    likelihood: FloatArray  # of each row's given label, by the other rows' confusions


def fit_with_noise(start: Calibration, batch: Batch, evidence: Evidence) -> Fitted:
    """Fit the calibration and the noise rates together, count the confusions, and repeat."""
    candidates, softmax = batch.candidates, start.softmax
    objective = calibration_objective(start, batch.scores, evidence)
    proba = softmax.proba(candidates, objective.features)
    mistakes, rates = confident_mistakes(evidence, proba)
    shares = Confusions(evidence, mistakes).shares(FIRST_STRENGTH)
    split = evidence.split(proba, rates)
    shares, confusions, strength = _count(evidence, split, shares, FIRST_STRENGTH, 1)
    angles, least_angles, spread = _angles(rates), np.zeros_like(rates), USUAL_SPREAD
    anchor = float(angles.mean())
    for _ in range(ROUNDS):
        free = Rates(evidence.wrong(shares) - evidence.right, angles, least_angles, spread, anchor)
        softmax, angles = maximize(objective, evidence.right, softmax, free)
        proba = softmax.proba(candidates, objective.features)
        before, rates = rates, candidates.tie(np.sin(angles) ** 2)
        spread = _spread(evidence, proba, angles, spread)
        least_angles = np.maximum(least_angles, _angles(least_rates(evidence, proba, rates)))
        split = evidence.split(proba, rates)
        shares, confusions, strength = _count(evidence, split, shares, strength, COUNTING_STEPS)
        if candidates.is_complete:
            settled = np.abs(rates - before).max() < SETTLED_RATE and (angles >= least_angles).all()
        else:  # one of so many classes always moves
            settled = abs((rates - before).mean()) < SETTLED_SHARE * rates.mean()
        if settled:
            break
    matrix, likelihood = confusions.matrix(rates, strength), evidence.likelihood(rates, shares)
    return Fitted(replace(start, softmax=softmax), matrix, proba, likelihood)


def fit_to_matrix(
    start: Calibration, batch: Batch, evidence: Evidence, matrix: FloatArray
) -> Fitted:
    """Fit the calibration alone, for a known T."""
    matrix = batch.candidates.extend(matrix)
    likelihood = batch.likelihood(matrix)
    objective = calibration_objective(start, batch.scores, evidence)
    softmax, _ = maximize(objective, evidence.with_verified(likelihood), start.softmax)
    proba = softmax.proba(batch.candidates, objective.features)
    return Fitted(replace(start, softmax=softmax), matrix, proba, likelihood)


def keep_both(calibration: Calibration, batch: Batch, matrix: FloatArray) -> Fitted:
    """Fit nothing, where the scores carry too little signal to fit anything to."""
    matrix = batch.candidates.extend(matrix)
    proba = calibration.proba(batch.candidates, batch.scores)
    return Fitted(calibration, matrix, proba, batch.likelihood(matrix))


def fit_near_matrix(
    calibration: Calibration, batch: Batch, evidence: Evidence, matrix: FloatArray
) -> Fitted:
    """Fit T alone, starting from that of earlier labels, which counts for a few rows a class."""
    candidates, cells = batch.candidates, evidence.cells
    proba = calibration.proba(candidates, batch.scores)
    # Labels that were clean so far must not make a mistake impossible.
    prior = EARLIER_ROWS * matrix + 0.1 / candidates.n_classes
    counts, own = prior, np.zeros_like(proba)
    for _ in range(NEW_BATCH_STEPS):
        sizes, own = counts.sum(axis=1), candidates.scores(own)
        hits = np.maximum(candidates.extend(counts).take(cells) - own, 0)
        likelihood = hits / (np.append(sizes, sizes.mean())[candidates.classes] - own)
        own = posterior(proba, likelihood) * evidence.weights
        counts = prior + candidates.count(own, evidence.labels.given)
    matrix = candidates.extend(counts / counts.sum(axis=1, keepdims=True))
    return Fitted(calibration, matrix, proba, likelihood)


def calibration_objective(
    start: Calibration, scores: list[FloatArray], evidence: Evidence
) -> Objective:
    """Set up the fit of a calibration, with a weak prior around where it starts."""
    features = start.features(evidence.candidates, scores)
    variances = np.einsum("fsr,fsr->f", features, features) / features[0].size
    surplus = max(len(evidence.weights) - QUIRK_ROWS, 0)
    precision = (SLOPE_PRECISION + QUIRK_PRECISION * surplus) * (1 + variances)
    backward = BACKWARD_PRECISION * evidence.weights.sum() * variances
    backward[-1] = 0  # the label shares may count either way
    return Objective(
        evidence.candidates,
        features,
        evidence.weights,
        start.softmax,
        precision,
        BIAS_PRECISION,
        backward,
    )


def _count(
    evidence: Evidence, split: Split, shares: FloatArray, strength: float, n_steps: int
) -> tuple[FloatArray, Confusions, float]:
    """Take steps of expectation-maximisation on where mistakes go, and choose their prior."""
    for step in range(n_steps if evidence.candidates.n_classes > 2 else 1):
        confusions = Confusions(evidence, split.mistakes(shares))
        if step == 0:
            strength = confusions.best_strength(split, strength)
        shares = confusions.shares(strength)
    return shares, confusions, strength


def _angles(rates: FloatArray) -> FloatArray:
    return np.arcsin(np.sqrt(np.clip(rates, 0, 1)))


def _spread(evidence: Evidence, proba: FloatArray, angles: FloatArray, spread: float) -> float:
    """Estimate how much the classes' rates differ, by MacKay's update for a Gaussian prior."""
    information = 4 * evidence.candidates.class_sums(proba * proba * proba * evidence.weights)
    determined = (information / (information + spread**-2)).sum()
    squares = np.square(angles - angles.mean()).sum()
    return float(np.sqrt((squares + USUAL_SPREAD**2) / max(determined, 1)))
