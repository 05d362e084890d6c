"""An audit as HTML: a page of its own, or a piece of a notebook."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from unflip.report._classes import MixUps
from unflip.report._labellers import list_labellers
from unflip.report._suspects import Details, list_suspects, suggested_codes
from unflip.report._text import one_line, percent, short_names

if TYPE_CHECKING:
    from os import PathLike

    import pandas as pd
    from numpy.typing import ArrayLike

    from unflip._core.estimate import Estimate
    from unflip.audit import LabelAudit


class Room(NamedTuple):
    """How much of an audit a view has room for."""

    whole_map: int  # up to this many classes, the heat map shows them all
    part_map: int  # past that, it shows this many
    mix_ups: int
    classes: int
    labellers: int
    rows: int
    rows_at_once: int


MOST_ROUNDS = 8
NAME_LENGTH = 80
MAP_NAME_LENGTH = 30
PAGE = Room(
    whole_map=100, part_map=40, mix_ups=8, classes=1000, labellers=200, rows=3000, rows_at_once=20
)
NOTEBOOK = Room(
    whole_map=30, part_map=30, mix_ups=5, classes=30, labellers=20, rows=100, rows_at_once=10
)


def render_report(
    audit: LabelAudit,
    *,
    title: str = "Label audit",
    content: pd.DataFrame | None = None,
    row_numbers: ArrayLike | None = None,
    pictures: Sequence[str | PathLike[str]] | None = None,
    columns_used: Mapping[str, str] = {},
    columns_left_out: Mapping[str, str] = {},
    notes: Sequence[str] = (),
    next_steps: Sequence[str] = (),
    history: Sequence[tuple[int, Estimate[float]]] = (),
    slices: pd.DataFrame | None = None,
) -> str:
    """Write an audit as one HTML page that needs no other file and no network.

    The page stays under 5 MB: it lists at most 3,000 suspect rows, and fewer where their texts
    are long, each with up to 100 columns and 50,000 characters. Past 100 classes its heat map
    shows the 40 that are most often mixed up.

    Parameters
    ----------
    audit : LabelAudit
        What to report.
    title : str, default="Label audit"
        The page's heading, such as the name of the data set.
    content : pandas.DataFrame, optional
        Columns to show beside each suspect row, with one row for each audited row, in order.
    row_numbers : array-like of shape (n_rows,), optional
        What to call each row. By default the audit's index, or else its position from 0.
    pictures : sequence of paths, optional
        Each row's picture file, or ``""``. The page then lists at most 500 rows, with thumbnails.
    columns_used : mapping, optional
        The columns that the model learned from, each with its kind.
    columns_left_out : mapping, optional
        The other columns, each with the reason.
    notes : sequence of str, optional
        Remarks on how the data was read.
    next_steps : sequence of str, optional
        What the reader should do now. Text between backticks is set as a command to copy.
    history : sequence of (int, Estimate), optional
        The number of verified rows and `errors_left` after each earlier round, oldest first.
    slices : pandas.DataFrame, optional
        Where the labels go wrong. By default, ``audit.error_slices()``.

    Returns
    -------
    str
        The page, to be saved as UTF-8. All text in the arguments is escaped.

    Examples
    --------
    >>> from unflip import audit_labels
    >>> from unflip.report import render_report
    >>> y = ["ham"] * 90 + ["spam"] * 110
    >>> y_prob = [[0.9, 0.1]] * 100 + [[0.02, 0.98]] * 100
    >>> page = render_report(audit_labels(y, y_prob), title="Q&A mail")
    >>> "<h1>Q&amp;A mail</h1>" in page
    True
    """
    numbers = _row_numbers(audit) if row_numbers is None else np.asarray(row_numbers)
    details = Details(numbers, content, None if pictures is None else list(pictures))
    for name, values in zip(["row_numbers", "content", "pictures"], details, strict=True):
        if values is not None and len(values) != audit.n_rows:
            raise ValueError(
                f"{name} has {len(values)} rows, but the audit has {audit.n_rows}; "
                "pass one for each audited row, in order."
            )
    script = _templates().get_template("report.js").render()
    page = _templates().get_template("page.html")
    return page.render(
        _findings(audit, PAGE, details, slices),
        rounds=_rounds(audit, history),
        title=title,
        columns_used=columns_used,
        columns_left_out=columns_left_out,
        notes=notes,
        next_steps=next_steps,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def render_notebook(audit: LabelAudit) -> str:
    """Write a shorter report as an HTML fragment whose styles and script keep to themselves.

    This is what a notebook shows for a `LabelAudit`.
    """
    findings = _findings(audit, NOTEBOOK, Details(_row_numbers(audit)))
    return _templates().get_template("audit.html").render(findings, rounds=[])


def _row_numbers(audit: LabelAudit) -> Any:
    return range(audit.n_rows) if audit.index is None else audit.index


def _findings(
    audit: LabelAudit, room: Room, details: Details, slices: pd.DataFrame | None = None
) -> dict[str, Any]:
    if slices is None and audit.is_measured:
        slices = audit.error_slices()
    noise = _mix_ups(audit)
    n_classes = len(audit.classes)
    heat_map = noise.heat_map(n_classes if n_classes <= room.whole_map else room.part_map)
    names = short_names(audit.classes, NAME_LENGTH)
    suspects = list_suspects(audit, names, details, room.rows)
    clickable = {cells[0].true for cells in heat_map}
    return {
        "audit": audit,
        "room": room,
        "names": names,
        "map_names": short_names(audit.classes, MAP_NAME_LENGTH),
        "heat_map": heat_map,
        "mix_ups": noise.commonest(room.mix_ups),
        "by_class": noise.by_class(audit, room.classes) if audit.has_intervals else [],
        "slices": [] if slices is None else slices.to_dict("records"),
        "labellers": list_labellers(audit, names, room.labellers),
        "suspects": suspects,
        "given_choices": sorted(clickable | {row.given for row in suspects.rows}),
        "suggested_choices": sorted(clickable | {row.suggested for row in suspects.rows}),
    }


def _mix_ups(audit: LabelAudit) -> MixUps:
    if audit.has_intervals:
        return MixUps.estimated(audit)
    labels = audit.labels
    rows = np.flatnonzero(labels.is_given & ~labels.is_verified)
    return MixUps.counted(suggested_codes(audit, rows), labels.given[rows], labels.n_classes)


def _rounds(
    audit: LabelAudit, history: Sequence[tuple[int, Estimate[float]]]
) -> list[tuple[int, Estimate[float]]]:
    """Return some rounds, spread from the first to the present one, that measured what is left."""
    if not audit.is_measured:
        return []
    earlier = {n: left for n, left in history if n < audit.n_verified and left.high - left.low < 1}
    rounds = [*earlier.items(), (audit.n_verified, audit.errors_left)]
    chosen = np.linspace(len(rounds) - 1, 0, min(len(rounds), MOST_ROUNDS)).round()
    return [rounds[int(at)] for at in chosen[::-1]]


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("unflip.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(one_line=one_line, percent=percent, number="{:,.0f}".format)
    return templates
