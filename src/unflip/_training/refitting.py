"""Correct a user's learner: score the rows, fit the noise, and train again against it."""

from dataclasses import dataclass

import numpy as np

from unflip._core.types import Classifier, Features, FloatArray
from unflip._learners.base import Task
from unflip._learners.external.fitting import class_probabilities
from unflip._learners.external.learner import Fit, Trainer
from unflip._learners.external.linear_learner import LinearTrainer
from unflip._learners.external.logistic import shares_objective
from unflip._learners.external.pipelines import SharedSteps, final_step
from unflip._noise.combiner import Combination
from unflip._noise.fit import LEAST_NOISE, NoiseFit

FIRMNESS = 15  # noise calls for a stronger penalty than clean labels do
PLENTY_ROWS = 20_000  # with more, further rounds gain too little for their time


@dataclass(frozen=True)
class Committee:
    """Fits of one learner, and the combination that joins them."""

    members: tuple[tuple[Classifier, ...], ...]  # each source's models, which are averaged
    combination: Combination
    corrected: Classifier  # the best of them to stand alone

    def predict_proba(self, X: Features) -> FloatArray:
        """Return the probabilities of the true class."""
        n_classes, steps = len(self.combination.calibration.log_shares), SharedSteps(X)

        def average(models: tuple[Classifier, ...]) -> FloatArray:
            parts = [class_probabilities(*steps.run(model), n_classes) for model in models]
            return parts[0] if len(parts) == 1 else np.mean(parts, axis=0)

        return self.combination.predict_proba([*map(average, self.members)])


def fit_corrected(estimator: Classifier, task: Task) -> tuple[Committee, NoiseFit]:
    """Fit `estimator` against the noise, and the noise model that joins its fits."""
    is_linear = shares_objective(final_step(estimator))
    trainer = (LinearTrainer if is_linear else Trainer)(estimator, task)
    has_plenty = len(task.labels) > PLENTY_ROWS
    task.report("Learning the given labels", 0)
    teachers = [trainer.fit_given()]
    task.report("Estimating the noise", 0.3)
    noise = task.fit_noise([teachers[0].held_out], n_noisy=1)
    baseline = teachers[0].held_out.argmax(axis=1)
    if isinstance(trainer, LinearTrainer) and (noise.has_signal or task.matrix is not None):
        task.report("Learning against the noise", 0.35)
        forward, corrected = _learn_forward(trainer, task, noise, has_plenty)
        if corrected.noise_rate > LEAST_NOISE:
            teachers, noise = forward, corrected

    witnesses = trainer.fit_witnesses()
    noise = noise.with_lessons([fit.held_out for fit in witnesses])
    students = []
    if noise.noise_rate > LEAST_NOISE and (noise.is_overruled or not (is_linear and has_plenty)):
        task.report("Learning the corrected labels", 0.6)
        student = trainer.fit_corrected(task.targets(noise))
        if trainer.has_bags or not (is_linear or has_plenty):  # bags need no folds, so cost little
            targets = task.targets(noise.with_student(student.held_out))
            student = student.average(trainer.fit_corrected(targets))
        noise, students = noise.with_student(student.held_out), [student]

    task.report("Fitting to all rows", 0.85)
    members = tuple(fit.finish() for fit in [*teachers, *witnesses, *students])
    last = -1 if students else len(teachers) - 1
    return Committee(members, task.combination(noise), members[last][-1]), noise.against(baseline)


def _learn_forward(
    trainer: LinearTrainer, task: Task, noise: NoiseFit, has_plenty: bool
) -> tuple[list[Fit], NoiseFit]:
    """Fit the linear model to T, and T to its held-out scores, by turns."""
    for _ in range(1 if has_plenty or task.matrix is not None else 2):
        matrix = noise.matrix[: task.labels.n_classes]
        firmness = [1] if has_plenty else [FIRMNESS, 1]
        fits = [trainer.fit_forward(matrix, factor) for factor in firmness]
        noise = task.fit_noise([fit.held_out for fit in fits], n_noisy=0)
    return fits, noise
