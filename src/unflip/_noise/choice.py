"""Which noise model suits a set of labels."""

from unflip._core.labels import Labels
from unflip._core.types import FloatArray
from unflip._noise.class_conditional.known import KnownMatrix
from unflip._noise.class_conditional.model import ClassConditional
from unflip._noise.model import NoiseModel


def choose_noise_model(
    labels: Labels, matrix: FloatArray | None = None, check_order: bool = False
) -> NoiseModel:
    """Return a model to fit. `matrix` is T where the user knows it."""
    return ClassConditional(check_order=check_order) if matrix is None else KnownMatrix(matrix)
