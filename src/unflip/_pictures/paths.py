"""Which names are those of picture files, and what to say of the files that cannot be used."""

import re
from collections.abc import Sequence

_PICTURE_NAME = re.compile(
    r"(?!\w\w+://).*\.(jpe?g|jpe|jfif|png|webp|gif|bmp|tiff?|p[bgpn]m|avif)",
    re.IGNORECASE | re.DOTALL,
)
FILES_NAMED = 10  # in a message; the others are counted


class UnreadablePictureWarning(UserWarning):
    """Some pictures cannot be opened, so their rows have no features from them."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons  # by path

    def __str__(self) -> str:
        files = [f"{path} ({reason})" for path, reason in self.reasons.items()]
        return f"Pictures that cannot be read, and count as missing: {name_some(files)}."


def is_picture_name(name: str) -> bool:
    """Whether a path ends as a picture's does. A web address is no path: nothing is fetched.

    >>> is_picture_name("cats/01.JPG"), is_picture_name("https://example.org/01.jpg")
    (True, False)
    """
    return _PICTURE_NAME.fullmatch(name) is not None


def name_some(files: Sequence[str]) -> str:
    """List the first few files, and count the rest."""
    rest = f" and {len(files) - FILES_NAMED:,} more" if len(files) > FILES_NAMED else ""
    return ", ".join(files[:FILES_NAMED]) + rest
