"""The noise model of votes: it joins a panel of labellers with what the features say."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from unflip._core.encoding import MISSING
from unflip._core.labels import Labels
from unflip._core.matrix import normalize_rows
from unflip._core.types import FloatArray, IntArray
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
    # The verified rows, and the likelihood of their votes by panels that did not see their answers.
    answered: IntArray = field(default_factory=lambda: np.zeros(0, np.intp))
    held_out: FloatArray = field(default_factory=lambda: np.eye(0))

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
        if (is_answered := np.isin(batch.rows, self.answered)).any():
            at, likelihood = self.answered.searchsorted(batch.rows[is_answered]), likelihood.copy()
            likelihood[:, is_answered] = self.held_out[:, at]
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
        first = self._first_proba(batch)
        model = replace(self, ignores_scores=first is None)
        calibration = Calibration.unchanged(batch.scores, batch.labels.n_classes)

        def recalibrate(panel: Panel) -> tuple[Calibration, FloatArray]:
            likelihood = panel.likelihood(batch.labels).astype(np.float32)
            return calibrate(Calibration.start(batch), batch, likelihood)

        if first is None or self.is_calibrated:
            proba = calibration.proba(batch.candidates, batch.scores)
            model = model.refit(self.labels, batch, proba)
        else:
            _, proba = recalibrate(model._fit_panel(self.labels, batch, first))
            model = model.refit(self.labels, batch, proba)
            calibration, proba = recalibrate(model.panel)
        likelihood = model.panel.likelihood(batch.labels)
        posterior = model.weigh(batch, proba, likelihood) * batch.weights * batch.labels.is_given
        matrix = normalize_rows(batch.candidates.count(posterior, batch.labels.given))
        has_signal = first is not None or bool(votes_of(self.labels).counts.max() > 1)
        return NoiseEstimate(
            replace(model, matrix=matrix), calibration, proba, likelihood, has_signal
        )

    def refit(self, labels: Labels, batch: Batch, proba: FloatArray) -> Self:
        """Fit the labellers to all the answers, and again without each fold of them.

        Taking an answer out of the counts would not do: it has also moved the posteriors of its
        labellers' other rows.
        """
        answered = np.flatnonzero(labels.is_verified)
        held_out = np.empty((labels.n_classes, len(answered)))
        for fold in range(min(VOTES.n_folds, len(answered))):
            rows, verified = answered[fold :: VOTES.n_folds], labels.verified.copy()
            verified[rows] = MISSING
            panel = self._fit_panel(replace(labels, verified=verified), batch, proba)
            held_out[:, fold :: VOTES.n_folds] = panel.likelihood(labels[rows])
        panel = self._fit_panel(labels, batch, proba)
        return replace(self, labels=labels, fitted=panel, answered=answered, held_out=held_out)

    def _fit_panel(self, labels: Labels, batch: Batch, proba: FloatArray) -> Panel:
        if self.ignores_scores:
            return Panel.fit(labels, batch.rows[:0], np.zeros(0))
        shares = np.average(proba, axis=1, weights=batch.weights)
        return Panel.fit(labels, batch.rows, _lift(proba, shares))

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
