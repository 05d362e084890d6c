"""fastText's training files: a text a line, in which the word `__label__spam` is its label."""

import re
from collections.abc import Iterator

from unflip._cells.text import cell_text
from unflip.app.options import Source
from unflip.app.tables.grid import Row, in_batches
from unflip.app.tables.table import Table
from unflip.app.tables.text_file import read_lines

_LABEL = re.compile(r"(?<!\S)__label__([^\s,;]+)(?!\S)")


def is_fasttext(head: list[str]) -> bool:
    """Tell whether the first of these lines has a label, or most of them do."""
    has_label = [_LABEL.search(line) is not None for line in head]
    return has_label[0] or 2 * sum(has_label) > len(head)


def read_fasttext(source: Source) -> Iterator[Table]:
    """Yield the columns `label` and `text` in batches."""
    return in_batches(_rows(source), ["label", "text"], source.path.name)


def _rows(source: Source) -> Iterator[Row]:
    for number, line in enumerate(read_lines(source), 1):
        if line.strip():
            labels = _LABEL.findall(line)
            label = cell_text(labels) if len(labels) > 1 else "".join(labels)
            yield number, [label, _LABEL.sub("", line).strip()]
