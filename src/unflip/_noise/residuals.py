"""Noise that follows the features: "rows like these, with that label, are really of this class".

A Gaussian process fits what the noise model got wrong on the verified rows. Its kernel is

    γ [y = y'] + Σ_views (α + β [y = y']) k(x, x') + σ² [same row]

where y is the given label. All of it is in closed form, leaving one row out included. Rows may
have been picked by their features and labels in any way, so each counts once.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from unflip._core.blocks import row_blocks
from unflip._core.labels import Labels
from unflip._core.similarity import Similarity
from unflip._core.types import FloatArray, IntArray
from unflip._noise.verified_settings import VERIFIED

BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Process:
    """The covariance of the residuals, given those of some verified rows: the anchors."""

    anchors: IntArray  # ascending
    variances: FloatArray  # γ, then α and β of each view, then σ²
    precision: FloatArray  # the inverse of the anchors' covariance

    @classmethod
    def prior(cls, n_views: int) -> Self:
        """Return the process before any answer."""
        variances = [VERIFIED.label_variance, *[VERIFIED.kernel_variance] * 2 * n_views]
        own = VERIFIED.own_variance
        return cls(np.zeros(0, np.intp), np.array([*variances, own], "f4"), np.zeros((0, 0), "f4"))

    @classmethod
    def fit(cls, anchors: IntArray, terms: FloatArray, residuals: FloatArray) -> Self:
        """Choose the variances by the marginal likelihood, in MacKay's fixed-point steps."""
        prior = cls.prior(len(terms) // 2).variances
        some = slice(None, None, -(-len(anchors) // VERIFIED.variance_rows))
        seen = residuals[some] / np.sqrt(np.square(residuals).sum(axis=1).mean() + 1e-9)
        parts = np.array([*terms[:, some, some], np.eye(len(seen))], np.float32)
        flat, variances = parts.reshape(len(parts), -1), prior
        n_outputs = min(residuals.shape[1] - 1, VERIFIED.effective_classes)
        for _ in range(VERIFIED.variance_steps):
            precision = _inverse(np.tensordot(variances, parts, 1))
            dual = precision @ seen
            found, expected = (flat @ own.ravel() for own in (dual @ dual.T, precision))
            held = VERIFIED.variance_prior_rows / n_outputs
            variances = (found * variances**2 + held * prior) / (expected * variances + held)
        variances = variances.astype(np.float32)
        covariance = np.tensordot(variances[:-1], terms, 1)
        return cls(anchors, variances, _inverse(covariance, variances[-1]))

    def covariance(
        self, similarity: Similarity, given: IntArray, rows: IntArray, others: IntArray
    ) -> FloatArray:
        """Return the prior covariance of two sets of rows, without each row's own part."""
        terms = kernel_terms(similarity, given, rows, others)
        return np.tensordot(self.variances[:-1], terms, 1)


@dataclass(frozen=True)
class Residuals:
    """What the process says of every row, without the row's own answer."""

    process: Process
    by_label: FloatArray  # (n_classes, n_classes): the γ term, by given label
    by_row: FloatArray | None  # (n_rows, n_classes): the kernels' terms
    of_anchors: FloatArray  # (n_anchors, n_classes): all terms, each anchor left out

    @classmethod
    def fit(
        cls, similarity: Similarity, labels: Labels, anchors: IntArray, residuals: FloatArray
    ) -> Self:
        """Learn from the anchors' (n_anchors, n_classes) residuals."""
        given, n_classes = labels.given, labels.n_classes
        terms = kernel_terms(similarity, given, anchors, anchors)
        process = Process.fit(anchors, terms, residuals)
        dual = process.precision @ residuals
        of_anchors = residuals - dual / np.diag(process.precision)[:, None]
        by_label = np.zeros((n_classes, n_classes), np.float32)
        np.add.at(by_label, given[anchors], process.variances[0] * dual)
        if not similarity.kernels:
            return cls(process, by_label, None, of_anchors)

        by_row = np.empty((len(given), n_classes), np.float32)
        for block in row_blocks(len(given), len(anchors) * len(terms), BLOCK_CELLS):
            terms = kernel_terms(similarity, given, np.arange(len(given))[block], anchors)
            by_row[block] = np.tensordot(process.variances[1:-1], terms[1:], 1) @ dual
        return cls(process, by_label, by_row, of_anchors)

    def at(self, rows: IntArray, given: IntArray, classes: IntArray) -> FloatArray:
        """Return the expected residuals of some rows' (n_candidates, n_rows) `classes`."""
        values = self.by_label[given, classes]
        if self.by_row is not None:
            values += self.by_row[rows, classes]
        anchors = self.process.anchors
        at = np.flatnonzero(np.isin(rows, anchors))
        own = np.broadcast_to(classes, values.shape)[:, at]
        values[:, at] = self.of_anchors[anchors.searchsorted(rows[at]), own]
        return values


def kernel_terms(
    similarity: Similarity, given: IntArray, rows: IntArray, others: IntArray
) -> FloatArray:
    """Return the kernel's terms but the last, (1 + 2 n_views, len(rows), len(others))."""
    terms = np.empty((1 + 2 * len(similarity.kernels), len(rows), len(others)), np.float32)
    terms[0] = np.equal.outer(given[rows], given[others])
    for at, kernel in enumerate(similarity.kernels):
        terms[2 * at + 1] = kernel(rows, others)
        np.multiply(terms[2 * at + 1], terms[0], out=terms[2 * at + 2])
    return terms


def _inverse(covariance: FloatArray, ridge: float = 0.0) -> FloatArray:
    # The floor keeps copies of a row solvable in single precision.
    ridge = ridge + 1e-3 * float(covariance.diagonal().mean())
    matrix = covariance + np.float32(ridge) * np.eye(len(covariance), dtype=np.float32)
    return np.asarray(linalg.inv(matrix, overwrite_a=True, check_finite=False))
