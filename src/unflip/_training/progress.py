"""A progress bar for a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(verbose: bool) -> Iterator[Callable[[str, float], None]]:
    """Yield a function that shows a stage's name and the share of work done, if `verbose`."""
    if not verbose:
        yield lambda stage, done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task("Starting", total=1)
        yield lambda stage, done: progress.update(bar, description=stage, completed=done)
        progress.update(bar, description="Fitted", completed=1)
