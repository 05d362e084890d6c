"""Labels inside lists and objects, as labelling tools write them."""

import ast
import json
import warnings
from typing import Any

from unflip._cells.text import cell_text

MAX_DEPTH = 8
_PLACES = frozenset(["start", "start_offset", "startOffset", "x", "left", "points"])


def parse_cell(text: str) -> Any:
    """Return the list or object that a cell spells in JSON or in Python, or else the text."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return text
    with warnings.catch_warnings(action="ignore"):  # of odd escapes in Python's strings
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(text)
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                continue
    return text


def labels_in(value: Any, depth: int = 0) -> list[str] | None:
    """Return the labels that a value holds; None where it holds something else, such as spans.

    >>> labels_in([{"choices": ["spam"]}]), labels_in({"ham": False, "spam": True}), labels_in([])
    (['spam'], ['spam'], [])
    """
    if depth > MAX_DEPTH or marks_a_place(value):
        return None
    match value:
        case {"taxonomy": [*paths]} if all(isinstance(path, list) for path in paths):
            return [" > ".join(map(cell_text, path)) for path in paths]
        case dict() if len(value) > 1 and all(isinstance(v, bool) for v in value.values()):
            return [str(name) for name, is_chosen in value.items() if is_chosen]
        case dict() if len(value) > 1:
            return None
        case dict() | list() | tuple() | set():
            items = value.values() if isinstance(value, dict) else value
            parts = [labels_in(item, depth + 1) for item in items]
            labels = dict.fromkeys(label for part in parts for label in part or ())
            return None if None in parts else list(labels)
    return [text] if (text := cell_text(value)) else []


def marks_a_place(value: Any) -> bool:
    """Tell whether a value is a span of a text or a region of a picture, or starts with one."""
    match value:
        case [int(), int(), str()]:
            return True
        case [dict() | [int(), *_] as first, *_]:
            return marks_a_place(first)
    return isinstance(value, dict) and len(value) > 1 and not _PLACES.isdisjoint(value)
