"""Calibrate held-out scores and fit T to them, by turns."""

from dataclasses import dataclass, field, replace

import numpy as np

from unflip._core.types import FloatArray
from unflip._noise import diagnostics
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.class_conditional.confident import confident_mistakes, least_rates
from unflip._noise.class_conditional.confusions import Confusions
from unflip._noise.class_conditional.evidence import Evidence, Split
from unflip._noise.class_conditional.known import KnownMatrix, unrecognised_shares
from unflip._noise.class_conditional.little import by_margin_if_little
from unflip._noise.class_conditional.matrix_scaling import rescale_if_better
from unflip._noise.model import NoiseEstimate
from unflip._noise.objective import Objective, Rates, maximize
from unflip._noise.settings import SETTINGS


@dataclass(frozen=True)
class ClassConditional(KnownMatrix):
    """A T that is to be estimated."""

    table: FloatArray = field(default_factory=lambda: np.eye(0))
    check_order: bool = False  # whether to refuse scores whose columns look swapped

    def fit(self, batch: Batch) -> NoiseEstimate:
        """Estimate T, or find no noise where the scores say nothing of the labels."""
        if not diagnostics.has_signal(batch, self.check_order):
            return KnownMatrix(np.eye(batch.labels.n_classes)).without_signal(batch)
        estimate = _fit_by_turns(Calibration.start(batch), batch)
        if [*batch.trained_on.values()] == ["noisy"]:
            estimate = rescale_if_better(estimate, batch, _fit_by_turns)
        return by_margin_if_little(estimate, batch)


def _fit_by_turns(start: Calibration, batch: Batch) -> NoiseEstimate:
    """Fit the calibration and the noise rates together, count the confusions, and repeat."""
    candidates, softmax, evidence = batch.candidates, start.softmax, Evidence(batch)
    objective = Objective.of_calibration(start, batch)
    proba = softmax.proba(candidates, objective.features)
    mistakes, rates = confident_mistakes(evidence, proba)
    shares = Confusions(evidence, mistakes).shares(SETTINGS.first_strength)
    split = evidence.split(proba, rates)
    shares, confusions, strength = _count(evidence, split, shares, SETTINGS.first_strength, 1)
    angles, least_angles, spread = _angles(rates), np.zeros_like(rates), SETTINGS.usual_spread
    anchor = float(angles.mean())
    for _ in range(SETTINGS.rounds):
        free = Rates(evidence.wrong(shares) - evidence.right, angles, least_angles, spread, anchor)
        softmax, angles = maximize(objective, evidence.right, softmax, free)
        proba = softmax.proba(candidates, objective.features)
        before, rates = rates, candidates.tie(np.sin(angles) ** 2)
        spread = _spread(evidence, proba, angles, spread)
        least_angles = np.maximum(least_angles, _angles(least_rates(evidence, proba, rates)))
        split = evidence.split(proba, rates)
        shares, confusions, strength = _count(
            evidence, split, shares, strength, SETTINGS.counting_steps
        )
        if candidates.is_complete:
            settled = (
                np.abs(rates - before).max() < SETTINGS.settled_rate
                and (angles >= least_angles).all()
            )
        else:  # one of so many classes always moves
            settled = abs((rates - before).mean()) < SETTINGS.settled_share * rates.mean()
        if settled:
            break
    model = KnownMatrix(confusions.matrix(rates, strength), unrecognised=unrecognised_shares(batch))
    likelihood = evidence.likelihood(rates, shares)
    return NoiseEstimate(model, replace(start, softmax=softmax), proba, likelihood, has_signal=True)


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
    # A row's information on an angle is 4, and counts as far as its class is sure.
    information = 4 * evidence.candidates.class_sums(proba * proba * proba * evidence.weights)
    determined = (information / (information + spread**-2)).sum()
    squares = np.square(angles - angles.mean()).sum()
    return float(np.sqrt((squares + SETTINGS.usual_spread**2) / max(determined, 1)))
