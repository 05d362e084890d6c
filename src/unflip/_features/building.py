"""From a training table to its features, for the library and the command alike."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pyarrow as pa

from unflip._cells.notation import Notation
from unflip._cells.text import is_plain
from unflip._core.types import Features, FloatArray
from unflip._features.frames import as_table, column_names, is_matrix
from unflip._features.images import ImageEmbedding
from unflip._features.matrix import ColumnEncoders, Matrix
from unflip._features.selection import Choice, choose_encoders, text_encoders
from unflip._pictures.columns import count_files, sample_pictures


class NothingToLearnError(ValueError):
    """Every column was left out, each for the reason in `left_out`."""

    def __init__(self, message: str, left_out: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.left_out = dict(left_out or {})


@dataclass(frozen=True)
class Encoded:
    """The training rows as numbers, and how to make the same of other rows."""

    columns: ColumnEncoders | Matrix
    matrix: Features
    readable: Features  # the rows as a person would describe them
    used: dict[str, str] = field(default_factory=dict)  # what each column was read as
    left_out: dict[str, str] = field(default_factory=dict)  # and why
    miniatures: tuple[FloatArray, ...] = ()  # of each column of pictures, to find near-copies by

    @classmethod
    def of_choices(
        cls, choices: Mapping[str, Choice], data: Any, notation: Notation, name: str, advice: str
    ) -> Self:
        """Encode an Arrow table, given each column's encoders or the reason to leave it out."""
        left_out = {column: own for column, own in choices.items() if isinstance(own, str)}
        chosen = {column: own for column, own in choices.items() if not isinstance(own, str)}
        if not chosen:
            why = "".join(f" {column!r}: {own}." for column, own in list(left_out.items())[:8])
            raise NothingToLearnError(
                f"{name} has no column to learn from.{why} {advice}", left_out
            )
        encoders = [encoder for own in chosen.values() for encoder in own]
        columns, matrix = ColumnEncoders.fit_encode(encoders, data, notation)
        used = {column: " and ".join(e.kind for e in own) for column, own in chosen.items()}
        pictures = [encoder for encoder in encoders if isinstance(encoder, ImageEmbedding)]
        miniatures = tuple(own.miniatures(data[own.column]) for own in pictures)
        return cls(columns, matrix, data, used, left_out, miniatures)

    @classmethod
    def of(cls, X: Features, embed: str | None) -> Self:
        """Encode what a user of the library passed."""
        if is_matrix(X):
            matrix = Matrix.check(X)
            return cls(Matrix(matrix.shape[1]), matrix, X)
        data = as_table(X)
        names, notation = data.column_names, Notation.of(data.columns, None, None, None)
        is_list = len(names) == 1 and not hasattr(X, "columns") and _holds_text(data[0])
        choices = {
            name: text_encoders(name, data[name], embed)
            if is_list
            else choose_encoders(name, data[name], notation, embed)
            for name in names
        }
        for name, own in choices.items():
            if isinstance(own, str):
                choices[name] = re.sub(r"--embed (\S+)", r"embed='\1'", own)
        found = cls.of_choices(choices, data, notation, "X", "Pass columns that describe the rows.")
        for name, reason in found.left_out.items():
            if not is_plain(data[name]):
                warnings.warn(f"Column {name!r} is left out: it {reason}.", stacklevel=4)
        assert isinstance(found.columns, ColumnEncoders)
        columns = replace(found.columns, order=tuple(names), is_named=column_names(X) is not None)
        return replace(found, columns=columns, readable=X)


def _holds_text(cells: Any) -> bool:
    is_text = cells.type in (pa.string(), pa.large_string())
    return is_text and not count_files(sample_pictures(cells))
