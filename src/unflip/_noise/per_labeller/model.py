"""The noise model of votes: it joins a panel of labellers with what the features say."""

from dataclasses import dataclass, field, replace

import numpy as np

from unflip._core.labels import Labels
from unflip._core.matrix import normalize_rows
from unflip._core.types import FloatArray
from unflip._linear.losses import softmax_columns
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.class_conditional.model import ClassConditional
from unflip._noise.model import NoiseEstimate
from unflip._noise.objective import calibrate
from unflip._noise.per_labeller.correlation import design_effect
from unflip._noise.per_labeller.panel import Panel, votes_of
from unflip._noise.per_labeller.settings import VOTES


@dataclass(frozen=True)
class PerLabeller:
    """A T for each labeller, fitted to all of `labels` even where the batch is a sample."""

    labels: Labels
    check_order: bool = False  # whether to refuse scores whose columns look swapped
    is_calibrated: bool = False  # whether the scores are probabilities of the true class already
    matrix: FloatArray = field(default_factory=lambda: np.eye(0))  # of the plurality vote
    fitted: Panel | None = None
    ignores_scores: bool = False  # set by `fit`, where they tell nothing of the plurality vote

    @property
    def panel(self) -> Panel:
        """The labellers, once they are fitted."""
        assert self.fitted is not None
        return self.fitted

    def likelihood(self, labels: Labels, candidates: Candidates) -> FloatArray:
        """Return the product over each row's votes. Every class is a candidate."""
        return self.panel.likelihood(labels)

    def weigh(self, batch: Batch, proba: FloatArray, likelihood: FloatArray) -> FloatArray:
        """Apply Bayes' rule, and discount the log-odds for what votes and features share."""
        shares, tally = self.panel.labellers.class_shares, self.panel.tally(batch.labels)
        effect = design_effect(tally.sizes, self.panel.correlation)
        logs = np.log(likelihood * shares[:, None] + np.finfo(float).tiny) / effect
        if self.ignores_scores:
            return softmax_columns(logs).astype(np.float32)
        by_rules = tally.sizes_by(self.panel.labellers.is_rule) / np.maximum(tally.sizes, 1)
        news = (1 - VOTES.echo_of_rules * by_rules) / effect**VOTES.feature_design_power
        return softmax_columns(logs + news * _lift(proba, shares)).astype(np.float32)

    def fit(self, batch: Batch) -> NoiseEstimate:
        """Fit the labellers beside a first calibration, and the calibration to them, by turns.

        The first takes weak scores for sure classes under heavy noise. Only the votes correct that.
        """
        proba = first = self._first_proba(batch)
        is_fixed = first is None or self.is_calibrated
        calibration = Calibration.unchanged(batch.scores, batch.labels.n_classes)
        for _ in range(1 if is_fixed else VOTES.calibration_rounds):
            if proba is None:
                panel = Panel.fit(self.labels, batch.rows[:0], np.zeros(0))
            else:
                shares = np.average(proba, axis=1, weights=batch.weights)
                panel = Panel.fit(self.labels, batch.rows, _lift(proba, shares))
            likelihood = _held_out_likelihood(panel, batch.labels)
            if not is_fixed:
                calibration, _ = calibrate(Calibration.start(batch), batch, likelihood.astype("f4"))
            proba = calibration.proba(batch.candidates, batch.scores)
        assert proba is not None
        model = replace(self, fitted=panel, ignores_scores=first is None)
        posterior = model.weigh(batch, proba, likelihood) * batch.weights * batch.labels.is_given
        matrix = normalize_rows(batch.candidates.count(posterior, batch.labels.given))
        has_signal = first is not None or bool(votes_of(self.labels).counts.max() > 1)
        return NoiseEstimate(
            replace(model, matrix=matrix), calibration, proba, likelihood, has_signal
        )

    def _first_proba(self, batch: Batch) -> FloatArray | None:
        """Calibrate the scores by the plurality vote. Return None where they tell nothing."""
        if self.is_calibrated:
            return batch.leading_scores
        if not has_features(batch):
            return None
        estimate = ClassConditional(check_order=self.check_order).fit(batch)
        return estimate.proba if estimate.has_signal else None


def has_features(batch: Batch) -> bool:
    """Tell whether any of the scores come from a trained model."""
    return any(target != "nothing" for target in batch.trained_on.values())


def _lift(proba: FloatArray, shares: FloatArray) -> FloatArray:
    """Return log P(class | features) / P(class)."""
    return np.log(VOTES.least_lift + (1 - VOTES.least_lift) * proba / (shares[:, None] + 1e-12))


def _held_out_likelihood(panel: Panel, labels: Labels) -> FloatArray:
    """Judge each verified row by matrices that have not counted its answer."""
    likelihood, known = panel.likelihood(labels), np.flatnonzero(labels.is_verified)
    for fold in range(min(VOTES.n_folds, len(known))):
        rows = known[fold :: VOTES.n_folds]
        likelihood[:, rows] = panel.without(labels[rows]).likelihood(labels[rows])
    return likelihood
