"""The built-in learner before any answers, to be kept and taught each new round of them."""

from dataclasses import dataclass
from typing import Self, cast

from unflip._core.types import FloatArray
from unflip._learners.builtin.learner import BuiltinLearner
from unflip._learners.builtin.view import BuiltinView
from unflip._learners.task import Task
from unflip._noise.choice import choose_noise_model
from unflip._noise.fit import NoiseFit
from unflip._training.answers import before_answers, learn_answers
from unflip._training.ensemble import Ensemble
from unflip._training.schedule import train


@dataclass(frozen=True)
class FirstFit:
    """All that answers leave as it is. Pickled, it holds no features but the members' own."""

    ensemble: Ensemble
    noise: NoiseFit
    feature_scale: FloatArray

    @classmethod
    def of(cls, task: Task) -> Self:
        """Train on the labels that there are before a review."""
        learner = BuiltinLearner(task := before_answers(task))
        ensemble, noise = train(task, learner, choose_noise_model(task.labels, None))
        return cls(ensemble, noise, learner.feature_scale)

    def resume(self, task: Task) -> tuple[Ensemble, NoiseFit]:
        """Go on with the same rows and given labels, of which more may be verified by now."""
        learner = BuiltinLearner(task, cast(BuiltinView, self.ensemble.view), self.feature_scale)
        return learn_answers(task, learner, self.ensemble, self.noise)
