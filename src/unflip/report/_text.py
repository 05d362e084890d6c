"""Users' values and our numbers, as text for people to read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile

_LINE_BREAKS = re.compile(r"[\t\n\r]+")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Replace control codes, but for tabs and line breaks."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(value: object, most: int = 60) -> str:
    """Write a value in at most `most` printable characters.

    A longer one loses its middle, since names often differ at one end only.
    """
    text = str(value)
    if len(text) > most:
        tail = (most - 1) // 2
        text = f"{text[: most - 1 - tail]}…{text[-tail:]}"
    return printable(_LINE_BREAKS.sub(" ", text))


def short_names(values: Iterable[object], most: int) -> list[str]:
    """Shorten names to about `most` characters, so that no two look alike."""
    whole = list(map(str, values))
    names = [one_line(name, most) for name in whole]
    alike = defaultdict(list)
    for at, name in enumerate(names):
        alike[name].append(at)
    for group in alike.values():
        # Keep the start, and a stretch around the place where the names part.
        letters = zip(*(whole[at] for at in group), strict=False)
        parting = sum(1 for _ in takewhile(lambda place: len(set(place)) == 1, letters))
        head, start = most // 3, parting - most // 4
        if len(group) > 1 and start > head:
            for at in group:
                rest = whole[at][start:]
                rest = rest if len(rest) < most - head else f"{rest[: most - head - 2]}…"
                names[at] = one_line(f"{whole[at][:head]}…{rest}", most)
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({at + 1})" for at, name in enumerate(names)]


def percent(share: float) -> str:
    """Write a share as a percentage, with a decimal near either end of the scale."""
    needs_decimal = 0.0005 <= share < 0.0995 or 0.99 <= share < 0.9995
    return f"{abs(share):.{int(needs_decimal)}%}"
