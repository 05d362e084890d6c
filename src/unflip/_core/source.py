"""What learners hand to the noise model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from unflip._core.probabilities import Probabilities
from unflip._core.types import FloatArray

# The labels as given; their likelihood under a noise model; the verified rows; the posteriors;
# or no label at all.
TrainedOn: TypeAlias = Literal["noisy", "corrected", "verified", "posterior", "nothing"]


@dataclass(frozen=True)
class Source:
    """One model's probabilities for rows whose labels it did not see."""

    name: str
    trained_on: TrainedOn
    proba: Probabilities

    @classmethod
    def of(cls, name: str, trained_on: TrainedOn, proba: FloatArray) -> Self:
        """Name an (n_rows, n_classes) array of our own."""
        return cls(name, trained_on, Probabilities(proba, proba.shape[1]))


def leading_source(trained_on: Mapping[str, TrainedOn]) -> str:
    """Name the source that picks the sample and the candidates, so that later ones move neither."""
    return next(
        name for name, target in trained_on.items() if target not in ("verified", "posterior")
    )
