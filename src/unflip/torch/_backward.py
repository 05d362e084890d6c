"""The backward correction: cross-entropy against targets that are right on average."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unflip._core.matrix import invert
from unflip.torch._base import CorrectedLoss, Rows, read_matrices


class BackwardCorrectionLoss(CorrectedLoss):
    """The unbiased loss, `−Σₖ T⁻¹[y, k] · log p[k]` (Natarajan et al., NeurIPS 2013).

    Its mean over the noise is `torch.nn.CrossEntropyLoss` on right labels. It has no lower bound,
    so a network that can memorise rows needs early stopping or a strong penalty; prefer
    `ForwardCorrectionLoss` there. Several votes on a row are averaged, the more reliable labellers
    counting more, and a verified row has the plain cross-entropy of its verified label.

    Parameters
    ----------
    transition_matrix : LabelAudit, array-like, or a mapping or stack of matrices
        T, whose rows are true classes, or one T for each labeller. Each must have an inverse. An
        audit gives its own, in the order of its `classes`; an audit of votes gives one for
        each labeller.
    weight : array-like of shape (n_classes,), optional
        A positive weight for each true class.
    ignore_index : int, default=-100
        What stands for no label. A row with neither a noisy nor a verified label is left out.
    reduction : {"mean", "sum", "none"}, default="mean"
        As for `CrossEntropyLoss`, but a batch without labels has a mean of 0, not NaN.

    Examples
    --------
    Rows of class 0 carry the label 0 or 1 at even odds. On average, their loss is `−log p[0]`:

    >>> loss = BackwardCorrectionLoss([[0.5, 0.5], [0.0, 1.0]])
    >>> loss(torch.tensor([[0.9, 0.1]] * 2).log(), torch.tensor([0, 1]))
    tensor(0.1054)
    """

    inverses: Tensor
    log_reliability: Tensor

    def __init__(
        self,
        transition_matrix: Any,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
    ) -> None:
        matrices = read_matrices(transition_matrix)
        super().__init__(matrices, weight, ignore_index, reduction)
        stack = matrices.reshape(-1, self.n_classes, self.n_classes)
        inverses = np.stack([invert(matrix) for matrix in stack])
        # Any weights keep the mean unbiased; those by inverse variance keep it steady.
        log_reliability = -np.log(np.square(inverses).sum(axis=(1, 2)))
        self.register_buffer("inverses", self.weight.new_tensor(inverses))
        self.register_buffer("log_reliability", self.weight.new_tensor(log_reliability))

    def _losses(self, log_proba: Tensor, rows: Rows, weights: Tensor) -> Tensor:
        precision = log_proba.dtype
        log_shares = self.log_reliability.to(precision)[rows.labeller]
        shares = log_shares.masked_fill(~rows.is_vote, torch.finfo(precision).min).softmax(dim=1)
        unbiased = (shares[..., None] * rows.look_up(self.inverses).to(precision)).sum(dim=1)
        targets = torch.where(rows.is_verified, rows.verified, unbiased) * self.weight
        # A logit of −∞ on a class that the row does not need must not give 0 · ∞.
        return -(targets * log_proba.masked_fill(targets == 0, 0)).sum(dim=1)
