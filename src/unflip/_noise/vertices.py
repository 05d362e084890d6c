"""What a learner's scores say of the true class, whichever labels it was trained on.

Scores for noisy labels gather around K points, one a true class: the vertices. A row's features
say how near it lies to each. The vertices are found without looking at any row's label.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from unflip._core.matrix import normalize_rows
from unflip._core.threads import map_threads
from unflip._core.types import FloatArray, IntArray
from unflip._linear.solver import LinearModel
from unflip._noise.candidates import Candidates
from unflip._noise.settings import SETTINGS

N_FEATURES = 3
TINY = 1e-6


@dataclass(frozen=True)
class Vertices:
    """The typical scores of each true class, and the maps that undo their mixing."""

    points: FloatArray
    unmix: FloatArray
    unmix_roots: FloatArray
    rescaling: LinearModel | None = None  # of the log scores, before anything else
    softening: float = SETTINGS.softening
    floor: float = TINY

    @classmethod
    def corners(cls, n_classes: int) -> Self:
        """Return the vertices of scores that are taken at their word."""
        identity = np.eye(n_classes, dtype=np.float32)
        return cls(identity, identity, identity)

    @classmethod
    def find(
        cls,
        candidates: Candidates,
        scores: FloatArray,
        weights: FloatArray,
        start: FloatArray | None = None,
    ) -> Self:
        """Locate the centres of the scores' clusters by Hellinger distance, from any `start`."""
        roots = np.sqrt(scores)
        if start is None:
            # Favour the rows that score highest for a class, as it may never come out on top.
            peaks = np.square(np.square(scores) + TINY)
            scale = candidates.class_sums(scores * weights) / (
                candidates.class_sums(peaks * weights) + TINY**2
            )
            nearest = candidates.best_class(peaks * scale.astype(np.float32)[candidates.classes])
            affinity = (scores * candidates.marks(nearest)).sum(axis=0)
        else:
            nearest, affinity = _assign(candidates, roots, start.astype(np.float32))
        for _ in range(SETTINGS.cluster_steps):
            points = _core_means(candidates, scores, weights, nearest, affinity)
            nearest, affinity = _assign(candidates, roots, points)
        points = _core_means(candidates, scores, weights, nearest, affinity)
        unmix, unmix_roots = map_threads(_unmixer, [points, normalize_rows(np.sqrt(points))])
        return cls(points, unmix, unmix_roots)

    def features(self, candidates: Candidates, scores: FloatArray) -> list[FloatArray]:
        """Return three views of the evidence for each candidate.

        The log of `q V⁻¹` is right for calibrated scores. `√q` unmixed is steadier where they
        scatter. `V · log q` keeps telling rows apart far out in an over-confident model's tails.
        """
        if self.rescaling is not None:
            rescaled = self.rescaling.predict_proba(centred_logs(scores))
            scores = np.array(rescaled.T, scores.dtype, order="C")
        unmixed = np.clip(candidates.multiply(self.unmix, scores), 0, None)
        unmixed /= candidates.masses(unmixed).sum(axis=0) + self.floor
        return [
            np.log(unmixed + self.softening),
            candidates.multiply(self.unmix_roots, np.sqrt(scores)),
            candidates.multiply(self.points, np.log(scores + self.floor)),
        ]


def centred_logs(scores: FloatArray) -> FloatArray:
    """Return the logs of (n_classes, n_rows) scores less each row's mean, (n_rows, n_classes)."""
    logs: FloatArray = np.log(scores + 100 * TINY)
    return np.ascontiguousarray((logs - logs.mean(axis=0)).T)


def _assign(
    candidates: Candidates, roots: FloatArray, points: FloatArray
) -> tuple[IntArray, FloatArray]:
    affinities = candidates.multiply(np.sqrt(points), roots)
    return candidates.best_class(affinities), affinities.max(axis=0)


def _core_means(
    candidates: Candidates,
    scores: FloatArray,
    weights: FloatArray,
    nearest: IntArray,
    affinity: FloatArray,
) -> FloatArray:
    """Average the scores of each cluster's rows that lie nearer than most to its centre."""
    n_classes = candidates.n_classes
    sizes = np.bincount(nearest, weights, n_classes)
    usual = np.bincount(nearest, weights * affinity, n_classes) / np.maximum(sizes, TINY)
    core = np.flatnonzero(affinity >= usual[nearest] - TINY)
    mass = candidates.masses(scores[:, core] * weights[core])
    sums = candidates[core].count(mass, nearest[core]).T.astype(np.float32, order="C")
    sums[np.diag_indices(n_classes)] += SETTINGS.vertex_prior_rows / np.maximum(sums.sum(axis=1), 1)
    return normalize_rows(sums)


def ridge_inverse(matrix: FloatArray, ridge: float) -> FloatArray:
    """Return `(AᵀA + ridge·I)⁻¹ (Aᵀ + ridge·I)`: A⁻¹, or nearer I where A is nearly singular."""
    # LAPACK works in place on columns, which matters at thousands of classes.
    gram, right = (matrix.T @ matrix).T, matrix.T.copy(order="F")
    for square in (gram, right):
        square[np.diag_indices_from(square)] += ridge
    factors = linalg.lu_factor(gram, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.lu_solve(factors, right, overwrite_b=True, check_finite=False))


def _unmixer(points: FloatArray) -> FloatArray:
    """Return (V⁻¹)ᵀ, laid out by rows."""
    return np.ascontiguousarray(ridge_inverse(points.T, SETTINGS.vertex_ridge))
