"""Several labels an item: a column for each labeller, or a row for each vote."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from unflip._cells.text import Cells, as_text, distinct_tidied
from unflip._core.encoding import MISSING
from unflip._core.votes import Votes
from unflip.app.classes import Classes, find_classes
from unflip.app.items import by_item, item_rows
from unflip.app.options import AuditOptions
from unflip.app.tables import Table
from unflip.app.unnamed_votes import refuse_unnamed_votes

PLURALITY = "plurality_vote"
UNNAMED = "(unnamed)"


@dataclass(frozen=True)
class Ballots:
    """A table with one row an item, and the votes on each row."""

    table: Table  # with the column `PLURALITY`
    cells: dict[str, Cells]  # every label as it was written, under one name
    columns: tuple[str, ...]  # those of the table that hold votes or their labellers
    classes: Classes
    votes: Votes  # of positions in `classes`

    @classmethod
    def read(cls, table: Table, options: AuditOptions) -> Self | None:
        """Gather the votes. Return None for a table of one label an item by no known labeller."""
        labels = list(dict.fromkeys(map(table.find, options.labels)))
        item, labeller, verified, group = (
            table.find(name) if name else None
            for name in (
                options.item or table.item,
                options.labeller or table.labeller,
                options.verified,
                options.group,
            )
        )
        if labeller is None and len(labels) == 1:
            refuse_unnamed_votes(table, labels[0], item, options)
            return None
        if labeller and len(labels) > 1:
            raise ValueError(
                "Pass either --label for each labeller's column, or one --label with --labeller."
            )
        for name in filter(None, (*labels, labeller)):
            if [*labels, labeller, item, verified, group].count(name) > 1:
                raise ValueError(f"{name!r} is named by two options. Give it one role.")
        cells = {", ".join(labels): pa.concat_arrays([as_text(table[name]) for name in labels])}
        classes, _ = find_classes(cells, options.spellings, options.unlabelled)
        codes = classes.encode(*cells.values())
        like = table[labels[0]] if table.is_typed else None
        if labeller is None:
            wide = dict(zip(labels, np.split(codes, len(labels)), strict=True))
            votes = Votes.from_wide(wide, abstain=MISSING)
        else:
            if item is None:
                refuse_unnamed_votes(table, labels[0], item, options)
            rows = np.arange(len(table)) if item is None else item_rows(table, item)
            label = pd.arrays.IntegerArray(codes, codes == MISSING)
            votes = Votes(rows, _labellers(table[labeller]), label)
            if item is not None:
                table = by_item(table, rows, {labels[0], labeller}, verified, [item, group])
        plurality = classes.decode(np.append(votes.classes, MISSING)[votes.plurality], like)
        data = table.data.select([name for name in table.names if name != PLURALITY])
        table = replace(table, data=data.append_column(PLURALITY, plurality))
        columns = tuple(name for name in (*labels, labeller) if name and name in table.names)
        return cls(table, cells, columns, classes, votes)

    def named(self, classes: Classes) -> Votes:
        """Return the votes in the names of these classes, to which answers may have added."""
        votes = copy(self.votes)
        votes.classes = classes.values[classes.encode(pa.array(self.classes.names))[votes.classes]]
        return votes


def as_lists(votes: Votes) -> Any:
    """Return an Arrow column with each row's list of labellers and labels, as text."""
    columns = (votes.labeller_codes, votes.labellers), (votes.label_codes, votes.classes)
    parts = [
        pa.DictionaryArray.from_arrays(codes, list(map(str, names))) for codes, names in columns
    ]
    pairs = pa.StructArray.from_arrays(parts, names=["labeller", "label"])
    return pa.LargeListArray.from_arrays(votes.starts, pairs)


def _labellers(cells: Cells) -> "pd.Categorical":
    values, rows = distinct_tidied(cells)
    names = pd.Categorical([name or UNNAMED for name in values.to_pylist()])
    return names.take(rows)
