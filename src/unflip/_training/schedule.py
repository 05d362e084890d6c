"""The one recipe: score the rows, fit the noise, and learn again with what that shows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from unflip._core.source import Source, TrainedOn
from unflip._learners.base import Fit, Fits, Learner
from unflip._learners.task import Task
from unflip._noise.fit import LEAST_NOISE, NoiseFit, Predictions, fit_noise
from unflip._noise.model import NoiseModel, label_likelihood
from unflip._noise.scores import Scores
from unflip._training.ensemble import Ensemble

SELF_TRAINED = "self-trained"

Stages: TypeAlias = dict[TrainedOn, Fits]  # the fits that are kept, by what they learned from


def train(task: Task, learner: Learner, model: NoiseModel) -> tuple[Ensemble, NoiseFit]:
    """Fit a learner and a noise model by turns."""

    def fit_to(stages: Stages) -> NoiseFit:
        return fit_noise(Scores(_sources(stages), task.labels), model, task.weights)

    task.report("Learning the given labels", 0)
    stages: Stages = {"noisy": learner.fit_noisy()}
    uncorrected = np.sum([fit.held_out for fit in stages["noisy"].values()], axis=0).argmax(axis=1)

    task.report("Estimating the noise", 0.35)
    stages, noise = _correct(learner, stages, fit_to)

    if n_rounds := _self_training_rounds(learner, noise):
        task.report("Learning the corrected labels", 0.6)
        fit = learner.fit_posterior(noise.label_posterior())
        for _ in range(n_rounds - 1):
            fit = fit.average(learner.fit_posterior(_blend(noise, fit).label_posterior()))
        stages["posterior"] = {SELF_TRAINED: fit}
        # Where the posteriors were the labels themselves, this is one more model of the labels.
        is_clean = noise.noise_rate < LEAST_NOISE and not task.labels.is_verified.any()
        noise = fit_to(stages) if is_clean else _blend(noise, fit)

    task.report("Fitting to all rows", 0.8)
    fits = {name: fit for own in stages.values() for name, fit in own.items()}
    held_out = {name: fit.held_out for name, fit in fits.items()}
    corrected = noise.combiner.proba(held_out).argmax(axis=1)
    members = {name: fit.finish() for name, fit in fits.items()}
    trained_on = {name: target for target, own in stages.items() for name in own}
    ensemble = Ensemble(learner.view, members, trained_on, noise.combiner)
    return ensemble, replace(noise, predictions=Predictions(uncorrected, corrected))


def _correct(
    learner: Learner, noisy: Stages, fit_to: Callable[[Stages], NoiseFit]
) -> tuple[Stages, NoiseFit]:
    """Fit the learner to the noise model, and the noise model to the learner's scores, by turns."""
    schedule, first = learner.schedule, fit_to(noisy)
    stages, noise = noisy, first
    for _ in range(schedule.forward_rounds):
        before = noise.model
        corrected = learner.fit_corrected(label_likelihood(before, noise.scores.labels))
        stages = {**(noisy if schedule.mixes_models else {}), "corrected": corrected}
        noise = fit_to(stages)
        if np.array_equal(noise.model.matrix, before.matrix):
            break
    is_better = schedule.mixes_models or noise.noise_rate > LEAST_NOISE
    return (stages, noise) if is_better else (noisy, first)


def _self_training_rounds(learner: Learner, noise: NoiseFit) -> int:
    schedule = learner.schedule
    gains = noise.has_signal if schedule.mixes_models else noise.noise_rate > LEAST_NOISE
    return schedule.self_training_rounds if gains and not noise.model.ignores_scores else 0


def _blend(noise: NoiseFit, fit: Fit) -> NoiseFit:
    return noise.with_self_training(Source.of(SELF_TRAINED, "posterior", fit.held_out))


def _sources(stages: Stages) -> tuple[Source, ...]:
    return tuple(
        Source.of(name, trained_on, fit.held_out)
        for trained_on, fits in stages.items()
        for name, fit in fits.items()
    )
