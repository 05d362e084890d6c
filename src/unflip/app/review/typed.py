"""Answers as people type them."""

import re
from difflib import get_close_matches
from typing import NamedTuple

import pyarrow as pa

from unflip._cells.text import fold, tidy
from unflip._core.encoding import MISSING, describe
from unflip.app.classes import Classes
from unflip.app.limits import MAX_LABEL_LENGTH, check_limit
from unflip.app.review.log import Kind
from unflip.app.tables.table import nearest

NEW_PREFIX = "new:"
LOOKS_ALIKE = 0.7  # difflib's ratio, from which a word is taken for a slip of the pen
_WORDS = {
    Kind.UNSURE: r"unsure|not sure|uncertain|unclear|maybe|(i )?(don't|do not) know|idk|skip|\?+",
    Kind.NONE: r"none( of (these|them|the above))?|neither|drop|delete|remove",
}
_REMARK = r"ok(ay)?|y(es)?|no?|x|same|good|bad|fine|true|false|(in)?correct|right|wrong|n/?a|\W+"


class Typed(NamedTuple):
    """An answer's kind, and its class's name if it has one."""

    kind: Kind
    label: str = ""

    def __str__(self) -> str:
        return self.label or str(self.kind)


def understand(text: str, classes: Classes) -> Typed:
    """Read a cell of a workbook. What may be a slip or a remark is refused, not made a class."""
    if (name := known_name(text, classes)) is not None:
        return Typed(Kind.CLASS, name)
    word = fold(pa.array([text]))[0].as_py()
    for kind, pattern in _WORDS.items():
        if re.fullmatch(pattern, word.rstrip(".")):
            return Typed(kind)
    if word.startswith(NEW_PREFIX):
        return new_class(text.strip()[len(NEW_PREFIX) :], classes)
    names = [name.lower() for name in classes.names]
    is_doubtful = (
        re.fullmatch(_REMARK, word)
        or re.search("[?,;/\u2044]| or ", word)  # a spreadsheet may turn 1/2 into a fraction
        or classes.values.dtype.kind == "i"
        or any(name.startswith(word) or name in word.split() for name in names)
        or get_close_matches(word, names, n=1, cutoff=LOOKS_ALIKE)
    )
    if is_doubtful:
        raise ValueError(
            f"the answer {text!r}, which is not a class. The nearest are "
            f"{describe(nearest(text, classes.names))}. Write a class, '{Kind.UNSURE}' or "
            f"'{Kind.NONE}', or {f'{NEW_PREFIX} {text}'!r} for a new class."
        )
    return new_class(text, classes)


def new_class(text: str, classes: Classes) -> Typed:
    """Take some text as a class, which is new unless it is known already."""
    if (name := known_name(text, classes)) is not None:
        return Typed(Kind.CLASS, name)
    name = tidy(pa.array([text]))[0].as_py()
    if not name:
        raise ValueError("a new class without a name.")
    check_limit(len(name), MAX_LABEL_LENGTH, "a new class whose name", "characters")
    return Typed(Kind.NEW_CLASS, name)


def known_name(text: str, classes: Classes) -> str | None:
    """Return the name of the class that some text spells."""
    (code,) = classes.encode(pa.array([text]))
    return None if code == MISSING else classes.names[code]
