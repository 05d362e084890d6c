"""The forward correction: the likelihood of a row's labels under the network and T."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from unflip._linear.losses import LEAST_LIKELIHOOD
from unflip.torch._base import CorrectedLoss, Rows, read_matrices

START_SPREAD = 0.01  # of each row of a T that is to be learned, since a zero could never grow


class ForwardCorrectionLoss(CorrectedLoss):
    """Cross-entropy through the noise, `−log Σₖ p[k] · T[k, y]` (Patrini et al., CVPR 2017).

    Use it in place of `torch.nn.CrossEntropyLoss`. The network then predicts the true class, and T
    explains the wrong labels. Several votes on a row multiply their columns of T, and a verified
    label leaves only its own class in the sum.

    Parameters
    ----------
    transition_matrix : LabelAudit, array-like, or a mapping or stack of matrices
        T, whose rows are true classes, or one T for each labeller. An audit gives its own, in the
        order of its `classes`; an audit of votes gives one for each labeller.
    weight : array-like of shape (n_classes,), optional
        A positive weight for each true class. The best predictions are those that a weighted
        `CrossEntropyLoss` has on right labels.
    ignore_index : int, default=-100
        What stands for no label. A row with neither a noisy nor a verified label is left out.
    reduction : {"mean", "sum", "none"}, default="mean"
        As for `CrossEntropyLoss`, but a batch without labels has a mean of 0, not NaN.
    learn_matrix : bool, default=False
        Learn T along with the network, starting from `transition_matrix`. Give the optimiser this
        module's `parameters()` too. Weight decay pulls T back to its start.

    Examples
    --------
    The network is sure of class 0, and three in ten rows of that class carry the label 1:

    >>> loss = ForwardCorrectionLoss([[0.7, 0.3], [0.0, 1.0]])
    >>> loss(torch.tensor([[20.0, 0.0]]), torch.tensor([1]))  # −log 0.3
    tensor(1.2040)
    """

    log_start: Tensor

    def __init__(
        self,
        transition_matrix: Any,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        learn_matrix: bool = False,
    ) -> None:
        matrices = read_matrices(transition_matrix)
        super().__init__(matrices, weight, ignore_index, reduction)
        start = self.weight.new_tensor(matrices).reshape(-1, self.n_classes, self.n_classes)
        if learn_matrix:
            start = (1 - START_SPREAD) * start + START_SPREAD / self.n_classes
        self.register_buffer("log_start", start.log())
        self.shift = nn.Parameter(torch.zeros_like(start)) if learn_matrix else None

    @property
    def transition_matrix(self) -> Tensor:
        """T as it is now, (n_classes, n_classes) or (n_labellers, n_classes, n_classes)."""
        matrices = self._log_matrices(torch.float32).detach().exp()
        return matrices[0] if self.n_labellers is None else matrices

    def _log_matrices(self, precision: torch.dtype) -> Tensor:
        start = self.log_start.to(precision)
        return start if self.shift is None else (start + self.shift).log_softmax(dim=2)

    def _losses(self, log_proba: Tensor, rows: Rows, weights: Tensor) -> Tensor:
        log_matrices = self._log_matrices(log_proba.dtype)
        log_joint = log_proba + _log_likelihood(rows, log_matrices)
        if self.is_weighted:
            log_joint = log_joint + self._log_tilt(log_proba, rows, weights, log_matrices)
        return -weights * log_joint.logsumexp(dim=1)

    def _log_tilt(
        self, log_proba: Tensor, rows: Rows, weights: Tensor, log_matrices: Tensor
    ) -> Tensor:
        """Return what turns the chance of a row's labels into their chance among weighted rows.

        Weights on noisy labels make some mistakes commoner than T says, and a heavy label would
        then be predicted everywhere. With `p ∝ w · P(class)` and a row's weight `a`, the chance is
        `a Σₖ (p[k] / w[k]) L[k] / Σₖ (p[k] / w[k]) E[a | k]`.
        """
        weight = self.weight.to(log_proba.dtype)
        by_labeller = (log_matrices.exp() * weight).sum(dim=2)
        expected = torch.where(
            rows.is_verified | (weights == 0)[:, None],
            weight,
            rows.mean_over_votes(by_labeller[rows.labeller]),
        )
        log_total = (log_proba + (expected / weight).log()).logsumexp(dim=1, keepdim=True)
        return (weights.masked_fill(weights == 0, 1)[:, None] / weight).log() - log_total


def _log_likelihood(rows: Rows, log_matrices: Tensor) -> Tensor:
    """Return log P(a row's labels | true class), (n_rows, n_classes).

    A zero in T rules a class out, unless the row would be left with none: votes can contradict
    each other, or the verified label.
    """
    is_open = rows.verified | ~rows.is_verified
    votes = rows.look_up(log_matrices.mT)
    exact = votes.sum(dim=1).masked_fill(~is_open, -math.inf)
    floored = votes.clamp(min=math.log(LEAST_LIKELIHOOD)).sum(dim=1)
    is_possible = exact.isfinite().any(dim=1, keepdim=True)
    return torch.where(is_possible, exact, floored.masked_fill(~is_open, -math.inf))
