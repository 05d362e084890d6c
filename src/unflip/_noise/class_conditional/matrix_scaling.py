"""A full K × K map of the log scores, for learners whose classes bleed into each other.

Under noise that sends each class to one neighbour, a learner that is too stiff or too loose may
put a class's rows anywhere between the two labels. No vertex describes that, but the pattern of
all the log scores still tells the classes apart. The map has many parameters and would fit any
quirk of the scores, so it is used only where it explains the labels far better.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unflip._core.types import FloatArray
from unflip._linear.losses import forward_loss
from unflip._linear.solver import LinearModel, SoftmaxSolver
from unflip._noise.batch import Batch
from unflip._noise.calibration import Calibration
from unflip._noise.model import NoiseEstimate, label_likelihood
from unflip._noise.settings import SETTINGS
from unflip._noise.vertices import Vertices, centred_logs

MAP_ROWS = 10_000
PROMISE = 0.25  # the share of the gain that a map must show before the noise is fitted to it
TRIAL_ROWS, TRIAL_ROWS_A_PARAMETER = 2000, 20


def rescale_if_better(
    fitted: NoiseEstimate, batch: Batch, refit: Callable[[Calibration, Batch], NoiseEstimate]
) -> NoiseEstimate:
    """Fit one learner's map and the noise by turns; return `fitted` unless that is far better."""
    candidates, ((name, scores),) = batch.candidates, batch.scores.items()
    n_rows = min(len(batch.rows), MAP_ROWS)
    least_rows = SETTINGS.scaling_rows_a_parameter * candidates.n_classes**2
    if candidates.n_classes == 2 or not candidates.is_complete or least_rows > n_rows:
        return fitted
    # Most maps gain nothing, which fewer rows show.
    trial_rows = max(TRIAL_ROWS, TRIAL_ROWS_A_PARAMETER * candidates.n_classes**2)
    if 2 * trial_rows < n_rows and _Rows(fitted, batch, trial_rows).map(fitted) is None:
        return fitted
    rows, best = _Rows(fitted, batch, n_rows), fitted
    for _ in range(SETTINGS.scaling_rounds):
        if (model := rows.map(best)) is None:
            return fitted
        rescaled = candidates.select(model.predict_proba(centred_logs(scores)))
        vertices = replace(Vertices.find(candidates, rescaled, batch.weights), rescaling=model)
        best = refit(Calibration.even({name: vertices}, batch.label_counts), batch)
    return best if rows.gain(best) > SETTINGS.scaling_gain else fitted


class _Rows:
    """Some of a batch's rows, on which maps are fitted and compared with the `plain` fit."""

    def __init__(self, plain: NoiseEstimate, batch: Batch, n_rows: int) -> None:
        rows = np.sort(np.random.default_rng(n_rows).permutation(len(batch.rows))[:n_rows])
        self._rows, self._labels, self._weights = rows, batch.labels[rows], batch.weights[rows]
        self._logs = centred_logs(batch.leading_scores[:, rows])
        self._solver = SoftmaxSolver(self._logs)
        by_chance = self._labels.n_classes**2 / (2 * n_rows)
        self._to_beat = self._log_likelihood(plain.proba[:, rows].T, plain) + by_chance

    def map(self, fitted: NoiseEstimate) -> LinearModel | None:
        """Return the likeliest map under a fit's T, if it shows any promise."""
        loss = forward_loss(label_likelihood(fitted.model, self._labels), self._weights)
        model = self._solver.solve(loss, SETTINGS.scaling_c, tol=1e-4)
        gain = self._log_likelihood(model.predict_proba(self._logs), fitted) - self._to_beat
        return model if gain >= PROMISE * SETTINGS.scaling_gain else None

    def gain(self, fitted: NoiseEstimate) -> float:
        """Return how much better than the plain fit this one explains a row's label."""
        return self._log_likelihood(fitted.proba[:, self._rows].T, fitted) - self._to_beat

    def _log_likelihood(self, proba: FloatArray, fitted: NoiseEstimate) -> float:
        chance = np.einsum("rk,rk->r", proba, label_likelihood(fitted.model, self._labels))
        return float(np.average(np.log(chance + 1e-9), weights=self._weights))
