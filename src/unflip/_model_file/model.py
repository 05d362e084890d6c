"""All that prediction needs: how to read the columns, the fitted learner, and the noise."""

from dataclasses import dataclass

from unflip._core.types import FloatArray, LabelArray
from unflip._features.encoders import Category
from unflip._features.matrix import ColumnEncoders
from unflip._training.ensemble import Ensemble


@dataclass(frozen=True)
class Model:
    """The built-in learner, fitted. The library and the command make and use the same one."""

    classes: LabelArray
    columns: ColumnEncoders
    ensemble: Ensemble
    transition_matrix: FloatArray
    has_signal: bool  # whether the features told anything of the labels
    merges_spellings: bool = True  # whether `Cat` in a file's labels is the class `cat`

    @property
    def holds(self) -> list[str]:
        """What the model holds of the training rows, beyond the names of classes and columns."""
        parts = {
            "words from the texts": bool(self.columns.texts),
            "the categories' values": any(isinstance(e, Category) for e in self.columns.dense),
            "the features of training rows": True,  # the kernels' landmarks
        }
        return [part for part, is_held in parts.items() if is_held]
