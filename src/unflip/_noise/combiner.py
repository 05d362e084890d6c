"""How the learners' scores become one answer: calibrated, revised by verified rows, and blended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unflip._core.blocks import row_blocks
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray
from unflip._noise.calibration import Calibration
from unflip._noise.candidates import Candidates
from unflip._noise.evidence import posterior
from unflip._noise.posterior import Posterior
from unflip._noise.scores import Batch
from unflip._noise.self_training import Student
from unflip._noise.stacking import Lessons


@dataclass(frozen=True)
class Combination:
    """Its sources are the teachers, then any that know only verified rows, then any student."""

    calibration: Calibration
    lessons: Lessons | None = None
    student: Student | None = None
    hedge: FloatArray | None = None  # the part of T that predictions leave uncorrected

    def predict_proba(self, sources: Sequence[FloatArray]) -> FloatArray:
        """Return true-class probabilities from each learner's, all (n_rows, n_classes)."""
        n_rows, n_classes = sources[0].shape
        result, candidates = np.empty((n_rows, n_classes)), Candidates.of_all(n_classes)

        def fill(rows: slice) -> None:
            # In double precision, so that a row's answer does not depend on the rows beside it.
            scores = [np.array(source[rows].T, float, order="C") for source in sources]
            proba = self.calibration.proba(candidates, scores[: len(self.calibration.vertices)])
            if self.lessons is not None:
                proba = self.lessons.proba(candidates, proba, self._before_student(scores))
            if self.student is not None:
                proba = self.student.proba(candidates, proba, scores[-1])
            result[rows] = candidates.expand(proba)

        list(map_threads(fill, row_blocks(n_rows, n_classes)))
        return result if self.hedge is None else result @ self.hedge

    def judge(self, batch: Batch, matrix: FloatArray) -> Posterior:
        """Judge labelled rows that nothing here was fitted to, under an extended T."""
        scores = batch.scores
        proba = self.calibration.proba(batch.candidates, scores[: len(self.calibration.vertices)])
        likelihood = batch.candidates.sharpen(batch.likelihood(matrix), batch.labels.given, matrix)
        guess = posterior(proba, likelihood)
        judgement = Posterior(batch.labels, batch.candidates, proba, guess)
        if self.lessons is not None:
            judgement = self.lessons.judge(judgement, batch, self._before_student(scores))
        return judgement if self.student is None else self.student.judge(judgement, scores[-1])

    def _before_student(self, scores: list[FloatArray]) -> list[FloatArray]:
        return scores if self.student is None else scores[:-1]
