"""From the user's `estimator` to a learner, and from what it learned back to an estimator."""

from dataclasses import replace

import numpy as np

from unflip._core.types import Classifier, FloatArray
from unflip._learners.base import Average, Learner
from unflip._learners.builtin.learner import BuiltinLearner
from unflip._learners.external.class_weights import check_class_weights, class_weights
from unflip._learners.external.inputs import is_pairwise
from unflip._learners.external.learner import ExternalLearner, FittedEstimator
from unflip._learners.external.linear_learner import LinearLearner
from unflip._learners.external.logistic import shares_objective
from unflip._learners.external.pipelines import final_step
from unflip._learners.external.thresholds import threshold_weights, without_threshold
from unflip._learners.task import Task
from unflip._noise.choice import choose_noise_model
from unflip._noise.fit import NoiseFit
from unflip._training.answers import before_answers, learn_answers
from unflip._training.ensemble import Ensemble
from unflip._training.schedule import train


def fit_ensemble(
    estimator: Classifier | None, task: Task, matrix: FloatArray | None
) -> tuple[Ensemble, NoiseFit]:
    """Train `estimator`, or else the built-in learner. `matrix` is T where the user knows it."""
    first, classes = before_answers(task), task.labels.classes
    model = choose_noise_model(first.labels, matrix)

    def fit(learner: Learner) -> tuple[Ensemble, NoiseFit]:
        return learn_answers(task, learner, *train(first, learner, model))

    if estimator is None:
        if task.fit_params:
            raise TypeError(
                f"fit got the unexpected argument {next(iter(task.fit_params))!r}. Further "
                "arguments go to `estimator`, and the built-in learner takes none."
            )
        return fit(BuiltinLearner(first))
    check_class_weights(estimator, classes)
    estimator, threshold = without_threshold(estimator)
    is_plain = not task.fit_params and not is_pairwise(estimator)
    is_linear = is_plain and shares_objective(final_step(estimator))
    ensemble, noise = fit((LinearLearner if is_linear else ExternalLearner)(estimator, first))
    # Calibration has taken out the tilt that class weights gave the learner's scores.
    sample = noise.sample
    counts = sample.candidates.class_sums(sample.from_answers * noise.batch.weights)
    if threshold is None:
        weights = class_weights(estimator, classes, np.maximum(counts[: len(classes)], 1))
    else:
        proba, posterior = sample.candidates.expand(sample.proba), sample.full_posterior()
        weights = threshold_weights(threshold, classes, proba, posterior, task.seed)
    return replace(ensemble, class_weight=weights), noise


def corrected_estimator(ensemble: Ensemble) -> Classifier:
    """Return the last fit of the user's estimator to all rows; of the built-in learner, all."""
    *_, member = ensemble.members.values()
    last = member.predictors[-1] if isinstance(member, Average) else member
    return last.estimator if isinstance(last, FittedEstimator) else ensemble
