"""Train the built-in learner once, and teach it each round of answers in a fraction of the time.

Answers revise the posteriors. One more kernel machine learns those, and a softmax of all the
members' held-out scores weighs it against the members that saw no answer.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from unflip._core.types import FloatArray
from unflip._learners.builtin.learner import BuiltinLearner
from unflip._learners.builtin.view import BuiltinView
from unflip._learners.task import Task
from unflip._noise.choice import choose_noise_model
from unflip._noise.combiner import Combiner, ProbaStacking
from unflip._noise.fit import NoiseFit
from unflip._training.ensemble import Ensemble
from unflip._training.schedule import train

ANSWERED = "answered"


@dataclass(frozen=True)
class FirstFit:
    """All that answers leave as it is. Pickled, it holds no features but the members' own."""

    ensemble: Ensemble
    noise: NoiseFit
    feature_scale: FloatArray

    @classmethod
    def of(cls, task: Task) -> Self:
        """Train on the labels that there are before a review."""
        learner = BuiltinLearner(task)
        ensemble, noise = train(task, learner, choose_noise_model(task.labels, None))
        return cls(ensemble, noise, learner.feature_scale)

    def resume(self, task: Task) -> tuple[Ensemble, NoiseFit]:
        """Go on with the same rows and given labels, of which more may be verified by now."""
        ensemble, labels = self.ensemble, task.labels
        learner = BuiltinLearner(task, cast(BuiltinView, ensemble.view), self.feature_scale)
        noise = replace(self.noise, similarity=learner.similarity)
        has_news = not np.array_equal(labels.verified, noise.scores.labels.verified)
        if has_news or labels.inclusion_probability is not None:
            noise = noise.with_answers(labels)
        if not has_news:
            return ensemble, noise

        task.report("Learning from the answers", 0.95)
        fit, batch = learner.fit_kernel(noise.label_posterior()), noise.batch
        scores = {**batch.scores, ANSWERED: batch.candidates.select(fit.held_out[batch.rows])}
        calibration = noise.combiner.calibration
        before = calibration.proba(batch.candidates, scores)
        stacking = ProbaStacking.fit(
            replace(batch, scores=scores), tuple(scores), before, noise.sample.from_answers
        )
        ensemble = replace(
            ensemble,
            members={**ensemble.members, ANSWERED: fit.finish()},
            trained_on={**ensemble.trained_on, ANSWERED: "posterior"},
            combiner=Combiner(calibration, stacking),
        )
        held_out = {source.name: source.proba.values for source in noise.scores.sources}
        corrected = ensemble.combiner.proba(held_out | {ANSWERED: fit.held_out}).argmax(axis=1)
        assert noise.predictions is not None
        return ensemble, replace(noise, predictions=(noise.predictions[0], corrected))
