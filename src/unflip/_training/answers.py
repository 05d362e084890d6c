"""The last step of training, and the only one that new answers must redo.

Answers are kept out of the earlier steps. There they would come back, through their neighbours'
posteriors, into their own rows' held-out scores, and those rows could no longer show how far the
noise model is to be trusted on the others.
"""

from dataclasses import replace

import numpy as np

from unflip._core.encoding import MISSING
from unflip._core.labels import Labels
from unflip._learners.base import Fit, Learner
from unflip._learners.task import Task
from unflip._noise.combiner import Combiner, ProbaStacking
from unflip._noise.fit import NoiseFit, Predictions
from unflip._noise.per_labeller.model import PerLabeller
from unflip._noise.verified_settings import VERIFIED
from unflip._survey.design import Design
from unflip._training.ensemble import Ensemble

ANSWERED = "answered"


def before_answers(task: Task) -> Task:
    """Hide the verified labels that can wait. A row or a class that has no other label cannot."""
    labels = task.labels
    if labels.is_verified.mean() > VERIFIED.most_waiting_share and not _may_measure(labels):
        return task  # so many are a training set of their own
    can_wait = labels.is_given & np.isin(labels.verified, np.unique(labels.given))
    verified = np.where(can_wait, MISSING, labels.verified)
    return replace(task, labels=replace(labels, verified=verified, inclusion_probability=None))


def learn_answers(
    task: Task, learner: Learner, ensemble: Ensemble, noise: NoiseFit
) -> tuple[Ensemble, NoiseFit]:
    """Revise the posteriors, fit once more to those, and weigh that fit against the others."""
    labels, noise = task.labels, replace(noise, similarity=learner.similarity)
    if not _has_answers(labels):
        return ensemble, noise
    task.report("Learning from the answers", 0.9)
    noise = _with_answers(noise, labels)
    fit, batch = learner.fit_answers(noise.label_posterior()), noise.batch
    scores = {**batch.scores, ANSWERED: batch.candidates.select(fit.held_out[batch.rows])}
    calibration = noise.combiner.calibration
    stacking = ProbaStacking.fit(
        replace(batch, scores=scores),
        calibration.proba(batch.candidates, scores),
        noise.sample.from_answers,
    )
    ensemble = replace(
        ensemble,
        members={**ensemble.members, ANSWERED: fit.finish()},
        trained_on={**ensemble.trained_on, ANSWERED: "posterior"},
        combiner=Combiner(calibration, stacking),
    )
    return ensemble, replace(noise, predictions=_predictions(learner, ensemble, noise, fit))


def _predictions(learner: Learner, ensemble: Ensemble, noise: NoiseFit, fit: Fit) -> Predictions:
    """Redo the last fit without half of a random sample, which can then judge it fairly."""
    labels, chance = noise.scores.labels, noise.design.chance
    if chance is not None and noise.design.flaw is None:
        verified = labels.verified.copy()
        verified[np.flatnonzero(labels.is_verified & labels.is_given & (chance < 1))[::2]] = MISSING
        labels = replace(labels, verified=verified, inclusion_probability=chance)
        fit = learner.fit_answers(_with_answers(noise, labels).label_posterior())
    held_out = {source.name: source.proba.values for source in noise.scores.sources}
    corrected = ensemble.combiner.proba(held_out | {ANSWERED: fit.held_out}).argmax(axis=1)
    assert noise.predictions is not None
    return Predictions(noise.predictions.plain, corrected, np.flatnonzero(labels.is_verified))


def _with_answers(noise: NoiseFit, labels: Labels) -> NoiseFit:
    """Revise the posteriors. A labeller may have so few votes that each answer counts for it."""
    if isinstance(noise.model, PerLabeller):
        batch, combiner = noise.batch, noise.combiner
        proba = combiner.calibration.proba(batch.candidates, batch.scores)
        model = noise.model.refit(labels, batch, proba)
        noise = replace(noise, model=model, sample=combiner.posterior(batch, model), unrevised=None)
    return noise.with_answers(labels)


def _may_measure(labels: Labels) -> bool:
    """Tell whether the verified rows may be a random sample that speaks for other rows."""
    chance = labels.inclusion_probability
    return not labels.is_verified.all() and (chance is None or not Design.of(labels, chance).flaw)


def _has_answers(labels: Labels) -> bool:
    return bool((labels.is_verified & labels.is_given).any())
