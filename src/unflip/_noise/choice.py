"""Which noise model suits a set of labels."""

from unflip._core.labels import Labels
from unflip._core.types import FloatArray
from unflip._noise.class_conditional.known import KnownMatrix
from unflip._noise.class_conditional.model import ClassConditional
from unflip._noise.model import NoiseModel
from unflip._noise.per_labeller.model import PerLabeller


def choose_noise_model(
    labels: Labels, matrix: FloatArray | None = None, check_order: bool = False
) -> NoiseModel:
    """Return a model to fit. `matrix` is T where the user knows it."""
    if labels.votes is not None:
        if matrix is not None:
            raise ValueError(
                "With Votes each labeller's matrix is estimated, so leave transition_matrix out."
            )
        return PerLabeller(labels, check_order)
    return ClassConditional(check_order=check_order) if matrix is None else KnownMatrix(matrix)
