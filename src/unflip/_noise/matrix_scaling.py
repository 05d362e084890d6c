"""A full K × K map of the log scores, for learners whose classes bleed into each other.

Under noise that sends each class to one neighbour, a learner that is too stiff or too loose may
put a class's rows anywhere between the two labels. No vertex describes that, but the pattern of
all the log scores still tells the classes apart. The map has many parameters and would fit any
quirk of the scores, so it is used only where it explains the labels far better.
"""

from dataclasses import replace

import numpy as np

from unflip._core.types import FloatArray
from unflip._linear.losses import forward_loss
from unflip._linear.solver import LinearModel, SoftmaxSolver
from unflip._noise.calibration import Calibration
from unflip._noise.class_conditional import Fitted, fit_with_noise
from unflip._noise.evidence import Evidence
from unflip._noise.scores import Batch
from unflip._noise.vertices import Vertices, centred_logs

LEAST_GAIN = 0.05  # in log-likelihood a row, beyond what the parameters gain by chance
ROWS_A_PARAMETER = 4
MAP_ROWS = 10_000
TRIAL_ROWS, TRIAL_ROWS_A_PARAMETER = 2000, 20
STRENGTH = 0.1
ROUNDS = 2


def rescale_if_better(fitted: Fitted, batch: Batch, evidence: Evidence) -> Fitted:
    """Fit one learner's map and the noise by turns; return `fitted` unless that is far better."""
    candidates, (scores,) = batch.candidates, batch.scores
    n_rows, least_rows = min(len(batch.rows), MAP_ROWS), ROWS_A_PARAMETER * candidates.n_classes**2
    if candidates.n_classes == 2 or not candidates.is_complete or least_rows > n_rows:
        return fitted
    # Most maps gain nothing, which fewer rows show.
    trial_rows = max(TRIAL_ROWS, TRIAL_ROWS_A_PARAMETER * candidates.n_classes**2)
    if 2 * trial_rows < n_rows and _Rows(fitted, batch, evidence, trial_rows).map(fitted) is None:
        return fitted
    rows, best = _Rows(fitted, batch, evidence, n_rows), fitted
    for _ in range(ROUNDS):
        if (model := rows.map(best)) is None:
            return fitted
        rescaled = candidates.select(model.predict_proba(centred_logs(scores)))
        vertices = replace(Vertices.find(candidates, rescaled, evidence.weights), rescaling=model)
        best = fit_with_noise(Calibration.even([vertices], evidence.label_counts), batch, evidence)
    return best if rows.gain(best) > LEAST_GAIN else fitted


class _Rows:
    """Some of a batch's rows, on which maps are fitted and compared with the `plain` fit."""

    def __init__(self, plain: Fitted, batch: Batch, evidence: Evidence, n_rows: int) -> None:
        rows = np.sort(np.random.default_rng(n_rows).permutation(len(batch.rows))[:n_rows])
        self._rows, self._labels, self._weights = rows, batch.labels[rows], evidence.weights[rows]
        self._logs = centred_logs(batch.scores[0][:, rows])
        self._solver = SoftmaxSolver(self._logs)
        by_chance = self._labels.n_classes**2 / (2 * n_rows)
        self._to_beat = self._log_likelihood(plain.proba[:, rows].T, plain.matrix) + by_chance

    def map(self, fitted: Fitted) -> LinearModel | None:
        """Return the likeliest map under a fit's T, if it shows any promise."""
        loss = forward_loss(self._labels.likelihood(fitted.matrix), self._weights)
        model = self._solver.solve(loss, STRENGTH, tol=1e-4)
        gain = self._log_likelihood(model.predict_proba(self._logs), fitted.matrix) - self._to_beat
        return model if gain >= LEAST_GAIN / 4 else None

    def gain(self, fitted: Fitted) -> float:
        """Return how much better than the plain fit this one explains a row's label."""
        return self._log_likelihood(fitted.proba[:, self._rows].T, fitted.matrix) - self._to_beat

    def _log_likelihood(self, proba: FloatArray, matrix: FloatArray) -> float:
        chance = np.einsum("rk,rk->r", proba, self._labels.likelihood(matrix))
        return float(np.average(np.log(chance + 1e-9), weights=self._weights))
