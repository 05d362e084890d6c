"""Train the built-in learner: teachers on the given labels, then students on the posteriors."""

import numpy as np

from unflip._learners.base import Task
from unflip._learners.builtin.learner import School, Trained
from unflip._learners.builtin.scaling import fit_view
from unflip._noise.fit import LEAST_NOISE, NoiseFit
from unflip._training.model import BuiltinModel

TEACHER_LEAF, STUDENT_LEAF = 4, 1  # rows; a leaf must outvote wrong labels until they are mended


def fit_builtin(task: Task) -> tuple[BuiltinModel, NoiseFit]:
    """Fit the built-in learner, and the noise model that joins its members."""
    task.report("Preparing features", 0)
    rng, labels = np.random.default_rng(task.seed), task.labels
    view = fit_view(task.X, labels.n_classes, rng)
    school = School(task, view.transform(task.X), rng)

    task.report("Learning the given labels", 0.1)
    given = np.equal.outer(labels.best_known[school.rows], np.arange(labels.n_classes)).astype("f4")
    kernel = school.kernel()
    forest, stretch = school.fit_forest(given, TEACHER_LEAF)
    trained = [school.fit_kernel(kernel, given), forest]
    uncorrected = (trained[0].held_out + forest.held_out).argmax(axis=1)
    task.report("Estimating the noise", 0.45)
    noise = task.fit_noise([part.held_out for part in trained], n_noisy=2)
    trained.append(school.fit_linear(noise.matrix[: labels.n_classes]))
    noise = task.fit_noise([part.held_out for part in trained], n_noisy=2)
    witnesses = [school.fit_witness(stretch)] if task.verified_folds else []
    noise = noise.with_lessons([part.held_out for part in witnesses])
    trained += witnesses

    if noise.has_signal or noise.is_overruled:
        task.report("Learning the corrected labels", 0.6)
        targets = task.targets(noise)[school.rows]
        again = school.fit_kernel(kernel, targets)
        del kernel  # the largest thing in memory, and another is coming
        forest, stretch = school.fit_forest(targets, STUDENT_LEAF)
        focused = school.fit_kernel(school.kernel(stretch), targets)
        trained.append(Trained.average(again, forest, focused))
        if noise.noise_rate < LEAST_NOISE and noise.combination.lessons is None:
            # The posteriors were the labels, so there is no echo, and its share can be fitted.
            noise = task.fit_noise([part.held_out for part in trained], n_noisy=2)
        else:
            noise = noise.with_student(trained[-1].held_out)
    members = tuple(part.member for part in trained)
    return BuiltinModel(view, members, task.combination(noise)), noise.against(uncorrected)
