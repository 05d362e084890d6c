"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from unflip.app.options import Source
from unflip.app.tables.records import Record, read_records
from unflip.app.tables.table import Table, column_names
from unflip.app.tables.text_file import read_lines

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    is_number: bool
    zero: Any  # what a sparse row leaves out


def read_arff(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield an ARFF file's rows in batches. They are numbered by their lines."""
    return read_records(lambda: _records(source), source.path.name)


def _records(source: Source) -> Iterator[Record]:
    file_name, attributes = source.path.name, list[_Attribute]()
    lines = _tokens(source)
    for number, tokens in lines:
        keyword = tokens[0].lower()
        if keyword == "@data":
            break
        if keyword == "@attribute" and len(tokens) > 2 and tokens[2].lower() != "relational":
            attributes.append(_attribute(*tokens[1:]))
        elif keyword != "@relation":
            raise ValueError(
                f"Line {number} of {file_name} is not @relation, @data, or an @attribute that "
                "holds numbers, categories, text or dates."
            )
    names = column_names([attribute.name for attribute in attributes], file_name)
    for number, tokens in lines:
        try:
            yield number, dict(zip(names, _values(tokens, attributes), strict=True))
        except (ValueError, IndexError):
            raise ValueError(
                f"Line {number} of {file_name} does not fit its {len(names)} attributes. Look for "
                "a missing value, a word among numbers, or a space in text without quotes."
            ) from None


def _tokens(source: Source) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_lines(source), 1):
        if tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]:
            yield number, tokens


def _attribute(name: str, kind: str, *rest: str) -> _Attribute:
    is_number = kind.lower() in ("numeric", "real", "integer")
    first_category = _unquoted(rest[0]) if kind == "{" and rest else None
    return _Attribute(_unquoted(name), is_number, 0 if is_number else first_category)


def _values(tokens: list[str], attributes: list[_Attribute]) -> list[Any]:
    if len(tokens) > 3 and tokens[-3] == "{":  # the row's weight
        tokens = tokens[:-3]
    if tokens[0] != "{":
        return [_value(*pair) for pair in zip(tokens, attributes, strict=True)]
    values = [attribute.zero for attribute in attributes]
    for at, token in zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True):
        values[at] = _value(token, attributes[at])
    return values


def _value(token: str, attribute: _Attribute) -> Any:
    if token == "?":
        return None
    return float(_unquoted(token)) if attribute.is_number else _unquoted(token)


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
