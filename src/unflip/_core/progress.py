"""Progress of long work: any code may report it, and whoever started the work may show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str, float], None] | None] = ContextVar("listener", default=None)


def report_progress(stage: str, done: float) -> None:
    """Say which stage runs, and what share of the work is done. A lower share starts new work."""
    if (listener := _listener.get()) is not None:
        listener(stage, done)


@contextmanager
def progress_bar(title: str, *, transient: bool = False) -> Iterator[None]:
    """Show what is reported meanwhile on standard error, with the time taken and the time left."""
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(compact=True),
        console=Console(stderr=True),
        transient=transient,
        speed_estimate_period=3600,  # a stage may be silent for minutes
    ) as display:
        bar = display.add_task(title, total=None)

        def show(stage: str, done: float) -> None:
            if done < display.tasks[0].completed:
                display.reset(bar)
            display.update(bar, description=stage, completed=done, total=1)

        token = _listener.set(show)
        try:
            yield
        finally:
            _listener.reset(token)
        show("Done", 1)
