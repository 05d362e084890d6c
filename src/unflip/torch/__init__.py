"""Losses for PyTorch that train a network on noisy labels as if they were right."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "unflip.torch needs PyTorch: pip install '.[torch]' in a clone.", name="torch"
    )

from unflip.torch._backward import BackwardCorrectionLoss
from unflip.torch._forward import ForwardCorrectionLoss

__all__ = ["BackwardCorrectionLoss", "ForwardCorrectionLoss"]
