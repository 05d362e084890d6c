"""A user's X as an Arrow table, which is how the command holds a file."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from unflip._cells.text import Cells, cell_text
from unflip._core.types import Features


def is_matrix(X: Features) -> bool:
    """Whether X is plain numbers, with no names and nothing to encode."""
    if sparse.issparse(X) or hasattr(X, "columns"):
        return bool(sparse.issparse(X))
    # NumPy would pad every text of a list to the longest.
    if isinstance(X, list | tuple) and len(X) and np.asarray(X[0], object).ndim == 0:
        return all(isinstance(item, int | float | np.number) for item in X)
    values = _as_array(X)
    return values.dtype.kind not in "OUSTMm" or values.ndim > 2


def column_names(X: Features) -> list[str] | None:
    """Return the names of X's columns, if it has some and all are text, as scikit-learn has it."""
    names = list(getattr(X, "column_names" if isinstance(X, pa.Table) else "columns", []))
    if not names or not all(isinstance(name, str) for name in names):
        return None
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"X has {count} columns named {name!r}. Rename them.")
    return names


def split_columns(X: Features) -> list[Any]:
    """Return the columns of a table or an array as they are. A list of texts is one column."""
    if isinstance(X, pa.Table):
        return list(X.columns)
    if hasattr(X, "columns"):
        return [own for _, own in X.items()] if hasattr(X, "iloc") else list(X.get_columns())
    if hasattr(X, "iloc") or hasattr(X, "to_arrow"):  # a Series
        return [X]
    values = _as_array(X)
    return [values] if values.ndim == 1 else list(values.T)


def as_table(X: Features, lone_name: str = "x0") -> Any:
    """Return X as an Arrow table. Unnamed columns become x0, x1…, or `lone_name` if alone."""
    parts = split_columns(X)
    made_up = [lone_name] if len(parts) == 1 else [f"x{at}" for at in range(len(parts))]
    names = column_names(X) or made_up
    return pa.table(list(map(as_cells, parts, names)), names)


def as_cells(column: Any, name: str) -> Cells:
    """Return a column from pandas, Polars or NumPy in Arrow's form; mixed values become text."""
    if isinstance(column, pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow") and not column.dtype.is_object():
        return column.to_arrow()
    if getattr(column.dtype, "kind", None) == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if hasattr(column, "iloc") and hasattr(column, "cat"):
        codes, values = column.cat.codes.to_numpy(), as_cells(column.cat.categories, name)
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), _whole(values))
    column = column.sparse.to_dense() if hasattr(column, "sparse") else column
    try:
        cells = pa.array(column, from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):  # as periods and intervals are
            return cells
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    import pandas as pd

    values = pd.Series(list(column), dtype=object)
    return pa.array(map(cell_text, values.where(values.notna(), None)), pa.large_string())


def _as_array(X: Features) -> Any:
    if not isinstance(X, list | tuple) or not len(X):
        return np.asarray(X)
    is_numbers = np.ndim(X[0]) > 0 and np.asarray(X[0]).dtype.kind in "biufc"
    return np.asarray(X, dtype=None if is_numbers else object)


def _whole(cells: Cells) -> Cells:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
