"""What both losses share: the arguments of `CrossEntropyLoss`, and each row's labels."""

from __future__ import annotations  # the manual is built with a stand-in for PyTorch

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unflip._core.matrix import read_transition_matrix
from unflip._core.types import FloatArray
from unflip.audit import LabelAudit

REDUCTIONS = ("mean", "sum", "none")


class Rows(NamedTuple):
    """The labels of a batch. One noisy label a row is the case of one vote by one labeller."""

    label: Tensor  # (n_rows, n_votes); 0 where there is no vote
    labeller: Tensor  # likewise
    is_vote: Tensor  # likewise
    verified: Tensor  # (n_rows, n_classes), true at a row's verified class

    @property
    def is_verified(self) -> Tensor:
        """Which rows have a known true class, (n_rows, 1)."""
        return self.verified.any(dim=1, keepdim=True)

    def look_up(self, tables: Tensor) -> Tensor:
        """Return `tables[labeller, label]` for each vote, and zeros where there is none."""
        cells = self.labeller * tables.shape[1] + self.label
        # Unlike indexing, this refuses a negative position.
        found = tables.flatten(0, 1).index_select(0, cells.flatten())
        return found.reshape(*cells.shape, tables.shape[2]).masked_fill(~self.is_vote[..., None], 0)

    def mean_over_votes(self, values: Tensor) -> Tensor:
        """Average (n_rows, n_votes, width) values over each row's votes; 0 if it has none."""
        is_vote = self.is_vote[..., None]
        return (values * is_vote).sum(dim=1) / is_vote.sum(dim=1).clamp(min=1)


class CorrectedLoss(nn.Module, ABC):
    """A loss that is called as `CrossEntropyLoss` is. Subclasses give each row's loss."""

    weight: Tensor

    def __init__(self, matrices: FloatArray, weight: Any, ignore_index: int, reduction: str):
        super().__init__()
        if reduction not in REDUCTIONS:
            raise ValueError(f"reduction must be one of {REDUCTIONS}, not {reduction!r}.")
        self.n_classes = matrices.shape[-1]
        self.n_labellers = len(matrices) if matrices.ndim == 3 else None
        self.ignore_index, self.reduction = ignore_index, reduction
        self.is_weighted = weight is not None
        self.register_buffer("weight", _read_weight(weight, self.n_classes))

    def forward(
        self,
        input: Tensor,
        target: Tensor,
        *,
        verified: Tensor | None = None,
        labeller: Tensor | None = None,
    ) -> Tensor:
        """Return the loss, in single precision at least.

        Parameters
        ----------
        input : Tensor of shape (n_rows, n_classes), (n_classes,) or (n_rows, n_classes, ...)
            The logits of the true class.
        target : Tensor of integers, shaped like `input` without its classes
            The noisy labels, as positions among the classes, or `ignore_index`. With a matrix for
            each labeller it has one more axis, last, with a place for each labeller's vote.
        verified : Tensor of integers, shaped like `input` without its classes, optional
            The true class where a row was checked, and `ignore_index` elsewhere.
        labeller : Tensor of integers, shaped like `target`, optional
            Who gave each label, as a position among the matrices. With it, `target` may hold one
            label a row, or a last axis of any length.
        """
        logits = input.movedim(1, -1) if input.ndim > 1 else input
        if logits.shape[-1] != self.n_classes:
            raise ValueError(
                f"input has logits for {logits.shape[-1]} classes, but the transition matrix has "
                f"{self.n_classes}."
            )
        shape = logits.shape[:-1]
        rows = self._read_rows(shape, target, verified, labeller)
        precision = torch.promote_types(logits.dtype, torch.float32)
        log_proba = logits.reshape(-1, self.n_classes).log_softmax(dim=1, dtype=precision)
        weights = self._row_weights(rows, self.weight.to(precision))
        losses = self._losses(log_proba, rows, weights).masked_fill(weights == 0, 0)
        if self.reduction == "none":
            return losses.reshape(shape)
        if self.reduction == "sum":
            return losses.sum()
        total = weights.sum()
        return losses.sum() / total.masked_fill(total == 0, 1)

    @abstractmethod
    def _losses(self, log_proba: Tensor, rows: Rows, weights: Tensor) -> Tensor:
        """Return each row's weighted loss, given its log-probabilities and its weight."""

    def _read_rows(
        self, shape: torch.Size, target: Tensor, verified: Tensor | None, labeller: Tensor | None
    ) -> Rows:
        if target.is_floating_point():
            raise TypeError(
                "target must hold class positions as integers, not probabilities. For mixup, "
                "call the loss on each of the two targets and mix the results."
            )
        n_rows, n_votes = shape.numel(), self._count_votes(shape, target, labeller)
        label = target.long().reshape(n_rows, n_votes)
        is_absent = label == self.ignore_index
        if labeller is None:
            labeller = torch.arange(n_votes, device=label.device).expand_as(label)
        if verified is None:
            verified = label.new_full(shape, self.ignore_index)
        _check_shape("verified", verified, shape, "one class for each row of input")
        verified = verified.long().reshape(n_rows, 1)
        is_verified = verified != self.ignore_index
        one_hot = is_verified.new_zeros(n_rows, self.n_classes)
        return Rows(
            label=label.masked_fill(is_absent, 0),
            labeller=labeller.long().reshape_as(label).masked_fill(is_absent, 0),
            is_vote=~is_absent,
            verified=one_hot.scatter(1, verified * is_verified, is_verified),
        )

    def _count_votes(self, shape: torch.Size, target: Tensor, labeller: Tensor | None) -> int:
        """Check the labels' shape, and return how many places for votes a row has."""
        if self.n_labellers is None:
            if labeller is not None:
                raise ValueError("labeller= needs a loss with a matrix for each labeller.")
            _check_shape("target", target, shape, "one label for each row of input")
            return 1
        if labeller is None:
            need = "a place for each labeller's vote, unless labeller= says who gave each label"
            _check_shape("target", target, (*shape, self.n_labellers), need)
            return self.n_labellers
        votes = target.shape[len(shape) :][:1]
        _check_shape("target", target, (*shape, *votes), "the labels of each row of input")
        _check_shape("labeller", labeller, target.shape, "one labeller for each label")
        return votes[0] if votes else 1

    @staticmethod
    def _row_weights(rows: Rows, weight: Tensor) -> Tensor:
        """Return the weight of each row's verified class, or else the mean of its labels'."""
        of_labels = weight.index_select(0, rows.label.flatten()).reshape(*rows.label.shape, 1)
        of_verified = (weight * rows.verified).sum(dim=1, keepdim=True)
        return torch.where(rows.is_verified, of_verified, rows.mean_over_votes(of_labels))[:, 0]


def read_matrices(noise: Any) -> FloatArray:
    """Return a checked T, or (n_labellers, n_classes, n_classes) with one for each labeller."""
    if isinstance(noise, LabelAudit):
        records = noise._records
        noise = noise.transition_matrix if records is None else records.training_matrices()
    noise = _plain(noise)
    if isinstance(noise, list) and noise and np.ndim(noise[0]) == 2:
        noise = dict(enumerate(noise))
    if not isinstance(noise, Mapping):
        return _read_matrix(noise, "transition_matrix")
    matrices: list[FloatArray] = []
    for labeller, matrix in noise.items():
        n_classes = len(matrices[0]) if matrices else None
        matrices.append(_read_matrix(_plain(matrix), f"transition_matrix[{labeller!r}]", n_classes))
    return np.stack(matrices)


def _plain(values: Any) -> Any:
    """Turn tensors and arrays, on any device and within any lists, into lists."""
    if isinstance(values, Tensor | np.ndarray):
        return values.tolist()
    return list(map(_plain, values)) if isinstance(values, list | tuple) else values


def _read_matrix(matrix: Any, name: str, n_classes: int | None = None) -> FloatArray:
    if np.ndim(matrix) != 2:
        raise ValueError(f"{name} must be a square table of numbers or an audit, not {matrix!r}.")
    is_frame = hasattr(matrix, "iloc")
    classes = np.sort(matrix.index) if is_frame else np.arange(n_classes or len(matrix))
    return read_transition_matrix(matrix, classes, name)


def _read_weight(weight: Any, n_classes: int) -> Tensor:
    if weight is None:
        return torch.ones(n_classes)
    values = torch.as_tensor(weight, dtype=torch.get_default_dtype()).detach().clone()
    _check_shape("weight", values, (n_classes,), "one number for each class")
    if not (values.isfinite() & (values > 0)).all():
        raise ValueError("weight must be positive. To leave a label out, use ignore_index.")
    return values


def _check_shape(name: str, values: Tensor, shape: tuple[int, ...], need: str) -> None:
    if values.shape != shape:
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, not {tuple(shape)}. It needs {need}."
        )
