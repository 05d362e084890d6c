"""Label propagation: what the rows like this one are now thought to be.

An answer revises the guesses of many rows, and those tell more about the classes than the answer
alone. So a ridge regression, which ignores the labels, is fitted to the answers and the guesses.
Every step from an answer to the result is linear, so its way back to its own row can be taken out.
"""

import numpy as np
from scipy import linalg

from unflip._core.labels import Labels
from unflip._core.similarity import Similarity
from unflip._core.types import FloatArray, IntArray
from unflip._noise.residuals import Residuals
from unflip._noise.verified_settings import VERIFIED


def propagate(
    similarity: Similarity, labels: Labels, residuals: Residuals, pool: IntArray, means: FloatArray
) -> FloatArray:
    """Return every row's class scores, (n_rows, n_classes). None has seen the row's own answer.

    `pool` holds the rows to learn from, in ascending order, the process's anchors among them.
    `means` is what was thought of them before `residuals`, (len(pool), n_classes).
    """
    process, kernel, intercept = residuals.process, similarity.kernels[0], VERIFIED.class_intercept
    anchors, is_anchor = process.anchors, np.isin(pool, process.anchors)
    targets = means + residuals.at(pool, labels.given[pool], np.arange(labels.n_classes)[:, None]).T
    truth = np.equal.outer(labels.verified[anchors], np.arange(labels.n_classes))
    surprises = truth - targets[is_anchor]
    targets[is_anchor] = truth

    ridge = np.where(is_anchor, VERIFIED.answer_ridge, VERIFIED.guess_ridge)
    root = _root_of_inverse(kernel(pool, pool) + np.float32(intercept), ridge)
    dual, own = root @ (root.T @ targets), np.vecdot(root, root)[:, None]
    scores: FloatArray = kernel.weighted_sums(pool, dual) + intercept * dual.sum(axis=0)
    scores[pool] = targets - dual / own  # each row left out

    # How far each anchor's surprise moves each guess, and how far that guess moves its score.
    between = process.covariance(similarity, labels.given, anchors, pool[~is_anchor])
    outward, inward = process.precision @ between, -(root[is_anchor] @ root[~is_anchor].T)
    scores[anchors] -= np.vecdot(outward, inward)[:, None] / own[is_anchor] * surprises
    return scores


def _root_of_inverse(gram: FloatArray, ridge: FloatArray) -> FloatArray:
    """Return R, where R Rᵀ inverts `gram` with `ridge` on its diagonal, which is overwritten."""
    # The factor keeps copies of a far outlying row solvable in single precision.
    np.fill_diagonal(gram, gram.diagonal() * 1.001 + ridge)
    root = linalg.cholesky(gram.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.lapack.strtri(root, overwrite_c=True)[0])
