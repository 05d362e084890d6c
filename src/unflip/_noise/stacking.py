"""What verified rows teach: how far to believe each source, for mistakes that T cannot describe.

Rules and language models repeat their mistakes on similar rows, so a learner learns them and the
noise model sees nothing. Two small softmax models are fitted to the verified rows alone, one of
the features and one of the features and the label. Each replaces the noise model only as far as
it predicts held-out verified rows better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from unflip._core.sampling import draw_by_weight
from unflip._core.types import FloatArray, IntArray
from unflip._noise.batch import Batch
from unflip._noise.calibration import ConditionalLogit, stack_features
from unflip._noise.candidates import Candidates
from unflip._noise.objective import Objective, maximize
from unflip._noise.posterior import Posterior
from unflip._noise.verified import verified_weights

N_FOLDS = 10
SOFTENING = 0.1  # spread over the classes before a log: the sources are not to be trusted further
SLOPE_PRECISION = 0.7
EVEN_ODDS_ROWS = 40  # so many verified rows are, on the face of it, as good as the noise model
TRUST_CLASSES = 32  # with at most so many, each label gets a trust of its own
STAND_INS = 300
HAND_PICKED_ODDS = 0.01  # what holds for such rows must be plain before it is applied to others


@dataclass(frozen=True)
class Stacker:
    """A softmax fitted to verified rows, and its weight beside what was believed before."""

    softmax: ConditionalLogit
    without_fold: tuple[ConditionalLogit, ...]  # row r is in fold r % N_FOLDS
    weight: float

    def revise(
        self, candidates: Candidates, before: FloatArray, features: FloatArray, batch: Batch | None
    ) -> FloatArray:
        """Mix `before` with the softmax. No verified row of `batch` meets one fitted to itself."""
        after = self.softmax.proba(candidates, features)
        if batch is not None and len(verified := np.flatnonzero(batch.labels.is_verified)):
            for fold, softmax in enumerate(self.without_fold):
                rows = verified[batch.rows[verified] % N_FOLDS == fold]
                after[:, rows] = softmax.proba(candidates[rows], features[:, :, rows])
        return before + np.float32(self.weight) * (after - before)


@dataclass(frozen=True)
class VerifiedStacking:
    """Revisions of the probabilities from features alone, and of those with the label too."""

    sources: tuple[str, ...]
    of_features: Stacker
    of_labels: Stacker
    log_shares: FloatArray  # of the given labels
    smoothing: float  # added to a probability before its log

    @classmethod
    def for_prediction(
        cls, sources: tuple[str, ...], of_features: Stacker, smoothing: float
    ) -> Self:
        """Rebuild the part that a model file keeps, which cannot judge labelled rows."""
        return cls(sources, of_features, replace(of_features, weight=0), np.empty(0), smoothing)

    @classmethod
    def fit(
        cls,
        batch: Batch,
        before: Posterior,
        log_shares: FloatArray,
        is_random: bool,
    ) -> Self:
        """Learn from the batch's verified rows, which may be a random sample."""
        rows, truth, row_weights = _examples(before, batch.weights, is_random)
        some, scores = before[rows], [own[:, rows] for own in batch.scores.values()]
        candidates = some.candidates
        folds = np.where(some.labels.is_verified, batch.rows[rows] % N_FOLDS, -1)
        examples = _Examples(candidates, truth, row_weights, folds)
        views = _views(candidates, some.proba, scores, _smoothing(candidates))
        of_features = examples.learn(views, some.proba)
        labelled = replace(examples, weights=row_weights * some.labels.is_given)
        of_labels = labelled.learn(_label_views(some, scores, log_shares), some.from_labels)
        return cls(tuple(batch.scores), of_features, of_labels, log_shares, _smoothing(candidates))

    def proba(
        self, candidates: Candidates, before: FloatArray, scores: Mapping[str, FloatArray]
    ) -> FloatArray:
        """Revise the probabilities of new rows."""
        views = _views(candidates, before, [scores[name] for name in self.sources], self.smoothing)
        return self.of_features.revise(candidates, before, views, None)

    def posterior(self, before: Posterior, batch: Batch) -> Posterior:
        """Revise the judgement of labelled rows."""
        candidates, scores = batch.candidates, [batch.scores[name] for name in self.sources]
        views = _views(candidates, before.proba, scores, self.smoothing)
        proba = self.of_features.revise(candidates, before.proba, views, batch)
        views = _label_views(before, scores, self.log_shares)
        guess = self.of_labels.revise(candidates, before.from_labels, views, batch)
        return replace(
            before, proba=proba, from_labels=np.where(batch.labels.is_given, guess, proba)
        )


@dataclass(frozen=True)
class _Examples:
    candidates: Candidates
    truth: FloatArray  # 1 in the slot of each row's true class
    weights: FloatArray
    folds: IntArray  # −1 for the rows that only stand in

    def learn(self, features: FloatArray, before: FloatArray) -> Stacker:
        """Fit a softmax around its first feature, and weigh it against `before`.

        The weight is Bayes' rule at half strength, since neither model is exactly right.
        """
        prior = ConditionalLogit(np.eye(len(features))[0], np.zeros(self.candidates.n_classes))
        n_rows = float(self.weights[self.folds >= 0].sum()) + 1e-9
        caution = 1 + EVEN_ODDS_ROWS / max(n_rows, 1)  # a handful of rows should move little
        precision = np.full(len(features), SLOPE_PRECISION * caution)

        def fit(weights: FloatArray, start: ConditionalLogit) -> ConditionalLogit:
            rows = Objective(self.candidates, features, weights, prior, precision, 4 * precision[0])
            return maximize(rows, self.truth, start)[0]

        softmax = fit(self.weights, prior)
        after, without_fold = softmax.proba(self.candidates, features), []
        for fold in range(N_FOLDS):
            held_out = self.folds == fold
            without_fold.append(fit(self.weights * ~held_out, softmax))
            after[:, held_out] = without_fold[-1].proba(self.candidates, features)[:, held_out]
        # One row that a side ruled out, perhaps a slip of whoever verified it, settles nothing.
        new, old = (np.log((proba * self.truth).sum(axis=0) + 0.005) for proba in (after, before))
        prior_odds = min(n_rows / EVEN_ODDS_ROWS, 2.5)
        prior_odds *= HAND_PICKED_ODDS if (self.folds < 0).any() else 1
        weight = expit(np.log(prior_odds) + self.weights @ (new - old) / 2)
        return Stacker(softmax, tuple(without_fold), float(weight))


def _examples(
    before: Posterior, weights: FloatArray, is_random: bool
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the rows to learn from, their true slots and their weights.

    People check suspicious rows first, and what holds for those does not hold for the rest. So
    where the verified rows are no random sample, others stand in with their guessed class: the
    more of them, the further the verified rows are from a fair cross-section.
    """
    labels, rng = before.labels, np.random.default_rng(0)
    rows, others = np.flatnonzero(labels.is_verified), weights * ~labels.is_verified
    truth = before.candidates[rows].marks(labels.verified[rows])
    weight = verified_weights(labels, rows) * (weights[rows] > 0)
    checked = rows[labels.is_given[rows]]
    if not is_random and len(checked) and others.any():
        extra, suspicion = draw_by_weight(others.astype(float), STAND_INS), before.guessed_error()
        ranks = np.sort(suspicion[extra]).searchsorted(np.sort(suspicion[checked])) / STAND_INS
        skew = np.abs(ranks - np.linspace(0, 1, len(checked))).max()
        total = min(2 * skew * len(checked), np.count_nonzero(others))
        slots = (before.from_labels[:-1, extra].cumsum(axis=0) < rng.random(STAND_INS)).sum(axis=0)
        rows, weight = np.append(rows, extra), np.append(weight, [total / STAND_INS] * STAND_INS)
        truth = np.hstack([truth, np.arange(len(truth))[:, None] == slots])
    return rows, truth.astype(np.float32), weight.astype(np.float32)


def _smoothing(candidates: Candidates) -> float:
    return SOFTENING / max(candidates.n_classes, 5)


def _views(
    candidates: Candidates, proba: FloatArray, scores: Sequence[FloatArray], smoothing: float
) -> FloatArray:
    return stack_features([np.log(own + smoothing) for own in (candidates.scores(proba), *scores)])


def _label_views(
    before: Posterior, scores: Sequence[FloatArray], log_shares: FloatArray
) -> FloatArray:
    candidates, given = before.candidates, before.labels.given
    own = candidates.marks(given)
    sources = candidates.scores(before.from_labels), candidates.scores(before.proba), *scores
    views = [np.log(source + _smoothing(candidates)) for source in sources]
    # Rules give their default label, the commonest, to the rows that they know nothing of.
    views += [own, own * log_shares[given] / 2, candidates.by_slot(log_shares) / 2]
    if candidates.n_classes <= TRUST_CLASSES:
        views += [own * (given == code) for code in range(candidates.n_classes)]
    return stack_features(views)
