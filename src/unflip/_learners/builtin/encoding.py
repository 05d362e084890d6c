"""Any table as numbers: a dense array with NaN for what is missing, or a sparse matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unflip._core.types import Features, FloatArray, LabelArray

MAX_LEVELS = 64  # of one column; the rarer ones share a column that holds their frequency


@dataclass(frozen=True)
class Categories:
    """The common values of one column, each of which becomes a column of 0 and 1."""

    position: int
    levels: LabelArray  # as text, sorted, the rare ones too if they repeat
    frequencies: FloatArray

    def encode(self, column: Any) -> FloatArray:
        """Return an indicator for each common level, then the log of each row's frequency."""
        import pandas as pd

        codes = pd.Index(self.levels).get_indexer(_as_text(column))
        common = np.argsort(-self.frequencies, kind="stable")[:MAX_LEVELS]
        parts = [codes[:, None] == np.sort(common)]
        if len(self.levels) > MAX_LEVELS:
            parts.append(np.log(np.append(self.frequencies, 1))[codes, None])
        return np.hstack(parts, dtype=np.float32)


@dataclass(frozen=True)
class TableEncoder:
    """Which columns hold categories. All others hold numbers, dates or durations."""

    categories: tuple[Categories, ...]

    @classmethod
    def fit(cls, X: Features) -> Self:
        """Find the categories in a DataFrame, or in an array or list that holds text."""
        table = _as_frame(X)
        found = []
        for position in range(0 if table is None else table.shape[1]):
            column = table.iloc[:, position]
            if _as_numbers(column) is None:
                counts = _as_text(column).value_counts().sort_index()
                counts = counts[counts > 1]
                levels = np.array(counts.index, dtype=str)
                found.append(Categories(position, levels, counts.to_numpy(float)))
        return cls(tuple(found))

    def transform(self, X: Features) -> Features:
        """Return X as a float array or a CSR matrix."""
        from sklearn.utils import check_array

        table = _as_frame(X, always=bool(self.categories))
        if table is not None:
            categories = {column.position: column for column in self.categories}
            parts = []
            for position, (name, column) in enumerate(table.items()):
                if position in categories:
                    parts.append(categories[position].encode(column))
                elif (numbers := _as_numbers(column)) is not None:
                    parts.append(numbers)
                else:
                    raise ValueError(f"Column {name!r} held numbers in training, but holds text.")
            X = np.column_stack(parts)
        return check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=True if hasattr(X, "nnz") else "allow-nan",
            input_name="X",
        )


def _as_frame(X: Features, always: bool = False) -> Any:
    """Return X as a pandas DataFrame, or None if it is plain numbers already."""
    if hasattr(X, "nnz"):
        return None
    if not hasattr(X, "columns"):
        values = np.asarray(X)
        if values.dtype.kind in "OUS" and values.ndim == 1:
            raise ValueError(
                "X looks like a list of texts. Pass a table, such as the output of TfidfVectorizer,"
                " or give NoisyLabelClassifier a Pipeline that starts with one."
            )
        if values.ndim != 2 or not (always or values.dtype.kind in "OUS"):
            return None
        X = np.asarray(X, dtype=object)
    import pandas as pd

    table = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X).infer_objects()
    return table if table.size else None


def _as_numbers(column: Any) -> FloatArray | None:
    """Return a column of numbers, dates or durations as floats, and None for any other."""
    import pandas as pd

    if column.dtype.kind in "mM":
        seconds = column if column.dtype.kind == "m" else _since_1970(column)
        return np.asarray(seconds.dt.total_seconds().to_numpy(float, na_value=np.nan))
    kind = pd.api.types.infer_dtype(column)
    if kind == "complex":
        raise ValueError(f"Complex data not supported, as in column {column.name!r}.")
    if kind in ("date", "datetime"):
        return _as_numbers(pd.to_datetime(column, utc=True))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    return np.full(len(column), np.nan) if column.isna().all() else None


def _since_1970(dates: Any) -> Any:
    import pandas as pd

    return pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")


def _as_text(column: Any) -> Any:
    """Spell each value, so that levels can be stored as plain text; a missing one is a level."""
    return column.astype(object).where(column.notna(), "").astype(str)
