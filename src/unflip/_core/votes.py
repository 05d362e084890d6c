"""Several labels a row, each from a named labeller."""

from copy import copy
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from unflip._core.encoding import MISSING, encode_columns, pandas_index
from unflip._core.types import FloatArray, IntArray, LabelArray

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 200_000_000  # of a table of items by classes; an audit holds several
_NUDGE = 1e-6  # of a vote: enough to break a tie, and too little to outweigh one


class Votes:
    """Labels from several labellers: crowd workers, rules or language models.

    Pass it wherever `y` goes. It has a row for each distinct item, in sorted order, so X must
    follow `items`. It is indexed by rows as an array is, and converts to an array of each row's
    plurality vote, which is what scikit-learn's splitters and scorers see.

    Parameters
    ----------
    item, labeller, label : array-like of shape (n_votes,)
        What was labelled, by whom and as what. None, NaN or a blank text is no vote. The
        votes of one labeller on one item share the weight of one.

    Attributes
    ----------
    items : pandas.Index
        The item of each row.
    labellers : pandas.Index
        The labellers' names.
    classes : ndarray of shape (n_classes,)
        The sorted distinct labels.
    labeller_codes, label_codes : ndarray of shape (n_votes,)
        Each vote's position in `labellers` and in `classes`, in the order of `rows`.

    Examples
    --------
    >>> votes = Votes(
    ...     item=[7, 7, 7, 3, 3],
    ...     labeller=["a", "b", "c", "a", "c"],
    ...     label=["cat", "dog", "dog", "cat", "cat"],
    ... )
    >>> votes
    Votes(5 votes by 3 labellers on 2 items, in 2 classes)
    >>> votes.items.tolist(), np.asarray(votes).tolist()
    ([3, 7], ['cat', 'dog'])
    >>> votes[[1]].to_frame()
       item labeller label
    0     7        a   cat
    1     7        b   dog
    2     7        c   dog
    """

    ndim = 1

    def __init__(self, item: ArrayLike, labeller: ArrayLike, label: ArrayLike) -> None:
        rows, items = _factorize(item, "item")
        voters, labellers = _factorize(labeller, "labeller")
        codes, values = _read_votes(label, "label")
        if not len(rows) == len(voters) == len(codes):
            raise ValueError(
                f"item, labeller and label have {len(rows)}, {len(voters)} and {len(codes)} "
                "entries; pass one for each vote in all three."
            )
        is_vote = codes != MISSING
        for name, column in {"item": rows, "labeller": voters}.items():
            if (is_unnamed := is_vote & (column == MISSING)).any():
                raise ValueError(f"{name} is missing for the vote in row {is_unnamed.argmax()}.")
        self._store(items, labellers, values, rows[is_vote], voters[is_vote], codes[is_vote])

    @classmethod
    def from_wide(cls, table: Any, *, abstain: Any = None) -> Self:
        """Read a table with a row for each item and a column for each labeller.

        Parameters
        ----------
        table : DataFrame, dict of columns or array of shape (n_rows, n_labellers)
            None, NaN or blank where there is no vote. The rows keep their order.
        abstain : label, optional
            A further value that is no vote, such as the -1 of Snorkel's label matrices.

        Examples
        --------
        >>> votes = Votes.from_wide({"first": ["a", "b", None], "second": ["a", None, "b"]})
        >>> votes.counts
        array([2, 1, 1])
        >>> Votes.from_wide([[0, -1], [-1, 1]], abstain=-1).classes
        array([0, 1])
        """
        import pandas as pd

        is_foreign = hasattr(table, "columns") and pandas_index(table) is None  # Polars, Arrow
        frame = table.to_pandas() if is_foreign else pd.DataFrame(table)
        if frame.empty:
            raise ValueError("The table is empty; pass a row an item and a column a labeller.")
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()].tolist()[0]
            raise ValueError(f"Two columns are named {twice!r}; give each labeller its own name.")
        position: dict[Any, int] = {}
        rows, codes = [], []
        for name, column in frame.items():
            own, values = _read_votes(column, f"The column {name!r}", abstain)
            lookup = [position.setdefault(value, len(position)) for value in values]
            own = np.array([*lookup, MISSING])[own]
            rows.append(np.flatnonzero(own != MISSING))
            codes.append(own[rows[-1]])
        voters = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
        votes = cls.__new__(cls)
        votes._store(
            frame.index, frame.columns, position, np.hstack(rows), voters, np.hstack(codes)
        )
        return votes

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, as an array of one label a row would give it."""
        return (len(self),)

    @property
    def counts(self) -> IntArray:
        """How many votes each row has."""
        return np.diff(self.starts)

    @property
    def rows(self) -> IntArray:
        """The row of each vote."""
        return np.repeat(np.arange(len(self.items)), self.counts)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each vote, with the columns `item`, `labeller` and `label`."""
        import pandas as pd

        return pd.DataFrame(
            {
                "item": self.items.to_flat_index()[self.rows],
                "labeller": self.labellers.to_flat_index()[self.labeller_codes],
                "label": self.classes[self.label_codes],
            }
        )

    def with_classes(self, classes: ArrayLike) -> Self:
        """Return the same votes over these classes, which must include every label.

        Examples
        --------
        >>> Votes([1, 2], ["a", "a"], ["x", "y"]).with_classes(["z", "y", "x"]).classes.tolist()
        ['z', 'y', 'x']
        """
        other = copy(self)
        other.classes, (lookup,) = encode_columns({"y": self.classes}, classes)
        if not np.array_equal(lookup, np.arange(len(lookup))):
            other.label_codes = lookup[self.label_codes].astype(np.int32)
            other.plurality = np.append(lookup, MISSING)[self.plurality]
        return other

    def __len__(self) -> int:
        return len(self.plurality)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]  # as scikit-learn asks
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
        first, last = self.starts[:-1][rows], self.starts[1:][rows]
        other = copy(self)
        other.items, other.plurality = self.items[rows], self.plurality[rows]
        other.starts = np.append(0, np.cumsum(last - first))
        kept = np.arange(other.starts[-1]) + np.repeat(first - other.starts[:-1], last - first)
        other.labeller_codes, other.label_codes = self.labeller_codes[kept], self.label_codes[kept]
        other.weights = self.weights[kept]
        return other

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> LabelArray:
        is_complete = (self.plurality != MISSING).all()
        values = self.classes if is_complete else np.array([*self.classes.tolist(), None])
        return np.asarray(values[self.plurality], dtype)

    def __repr__(self) -> str:
        return (
            f"Votes({len(self.weights):,} votes by {len(self.labellers):,} labellers on "
            f"{len(self):,} items, in {len(self.classes):,} classes)"
        )

    def _store(
        self,
        items: "pd.Index",
        labellers: "pd.Index",
        values: Any,
        rows: IntArray,
        voters: IntArray,
        codes: IntArray,
    ) -> None:
        """Keep the votes sorted by row, labeller and label, so that their order never matters."""
        if not len(codes):
            raise ValueError("There is no vote: every label is missing.")
        self.classes, (lookup,) = encode_columns({"label": list(values)})
        self.items, self.labellers = items, labellers
        sizes = len(items), len(labellers), len(self.classes)
        if sizes[0] * sizes[2] > MAX_CELLS:
            raise ValueError(
                f"{sizes[0]:,} items with {sizes[2]:,} different labels are too many: their "
                f"product may be {MAX_CELLS:,} at most. Are the labels classes?"
            )
        keys = np.sort((rows * sizes[1] + voters) * sizes[2] + lookup[codes])
        pairs = keys // sizes[2]
        rows = pairs // sizes[1]
        voters, codes = pairs - rows * sizes[1], keys - pairs * sizes[2]
        repeats = np.diff(np.flatnonzero(np.diff(pairs, prepend=-1)), append=len(pairs))
        # Row i's votes are entries starts[i] to starts[i + 1] of the three arrays that follow.
        self.starts: IntArray = np.append(0, np.bincount(rows, minlength=len(items)).cumsum())
        self.labeller_codes: IntArray = voters.astype(np.int32)
        self.label_codes: IntArray = codes.astype(np.int32)
        self.weights: FloatArray = np.repeat(1 / repeats.astype(np.float32), repeats)
        self.plurality: IntArray = _plurality(self)


def refuse_other_order(votes: Votes | None, **arguments: Any) -> None:
    """Raise if an argument's pandas index holds the votes' items, but not in their order."""
    if votes is None:
        return
    import pandas as pd

    if isinstance(votes.items, pd.RangeIndex):  # mere positions
        return
    for name, values in arguments.items():
        index = pandas_index(values)
        if index is None or len(index) != len(votes) or index.equals(votes.items):
            continue
        if index.is_unique and index.isin(votes.items).all():
            raise ValueError(
                f"{name} has the votes' items as its index, but in another order. Pass "
                f"{name}.loc[votes.items], or reset its index if the rows do match by position."
            )


def _plurality(votes: Votes) -> IntArray:
    """Find each row's commonest label.

    A tie goes to the labellers who agree most with the others, and then to the first of them.
    """
    rows, voters, weights = votes.rows, votes.labeller_codes, votes.weights.astype(float)
    n_classes, n_labellers = len(votes.classes), len(votes.labellers)
    cells = rows * n_classes + votes.label_codes
    agreeing = np.bincount(voters, np.bincount(cells, weights)[cells] - weights, n_labellers)
    others = np.bincount(voters, np.bincount(rows, weights)[rows] - weights, n_labellers)
    standing = (agreeing + 1) / (others + 2) - _NUDGE * np.arange(n_labellers) / n_labellers
    weights *= (1 + _NUDGE * standing)[voters]
    support = np.bincount(cells, weights, len(votes.items) * n_classes).reshape(-1, n_classes)
    return np.where(votes.counts > 0, support.argmax(axis=1), MISSING)


def _read_votes(column: Any, name: str, abstain: Any = None) -> tuple[IntArray, list[Any]]:
    """Factorize labels, of which a blank text and `abstain` are no vote."""
    codes, index = _factorize(column, name)
    values = index.tolist()
    is_vote = [value != abstain and bool(str(value).strip()) for value in values]
    lookup = np.where([*is_vote, False], np.cumsum([*is_vote, False]) - 1, MISSING)
    return lookup[codes], list(compress(values, is_vote))


def _factorize(column: Any, name: str) -> tuple[IntArray, "pd.Index"]:
    """Return each entry's position among the sorted distinct values, or `MISSING`, and those."""
    import pandas as pd

    if not pd.api.types.is_list_like(column) or getattr(column, "ndim", 1) != 1:
        raise ValueError(
            f"{name} must be one column, with an entry for each vote. For a table with a column "
            "for each labeller, use Votes.from_wide."
        )
    is_listed = isinstance(column, list | tuple)  # whole numbers beside None stay whole
    try:
        codes, values = pd.factorize(pd.Series(column, dtype=object if is_listed else None))
    except TypeError:
        raise ValueError(f"{name} holds lists; pass one value for each vote.") from None
    # Plain values, since categories would sort in an order of their own.
    values = pd.Index(np.asarray(values)).infer_objects()
    if values.is_monotonic_increasing:
        return codes, values
    order, values = pd.factorize(values, sort=True)
    return np.append(order, MISSING)[codes], values
