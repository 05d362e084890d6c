"""A step of the command that is long enough for a progress bar."""

import sys
from contextlib import AbstractContextManager

from unflip._core.progress import progress_bar
from unflip.app.terminal import printable, step


def long_step(name: str) -> AbstractContextManager[None]:
    """Show a bar with the time left in a terminal, and one line in a log."""
    return progress_bar(printable(name), transient=True) if sys.stderr.isatty() else step(name)
