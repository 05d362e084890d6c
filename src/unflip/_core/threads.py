"""Row blocks on several cores. NumPy lets go of the interpreter lock while it works on one."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # more would only wait on memory
_taken_from_blas = ContextVar("taken_from_blas", default=0)


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16
) -> Iterator[Result]:
    """Map in order, on as many threads as BLAS may use, which is how joblib shares out cores.

    A thread holds up to `ahead` results before they are used.
    """
    todo = list(items)
    n_threads = min(len(todo), allowed_threads()) if len(todo) > 1 else 1
    if n_threads < 2:
        yield from map(function, todo)
        return
    with ThreadPoolExecutor(n_threads, thread_name_prefix=__name__) as pool:
        for start in range(0, len(todo), ahead * n_threads):
            with one_blas_thread():
                results = list(pool.map(function, todo[start : start + ahead * n_threads]))
            yield from results


@contextmanager
def repeated_map(n_items: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Give a `map` for many passes over a few items. BLAS's threads would spin between passes."""
    n_threads = min(n_items, allowed_threads())
    with one_blas_thread(), ThreadPoolExecutor(max(n_threads, 1), __name__) as pool:
        yield pool.map if n_threads > 1 else map


def allowed_threads() -> int:
    """Return how many threads to start: none more from within one of ours."""
    if threading.current_thread().name.startswith(__name__):
        return 1
    if taken := _taken_from_blas.get():
        return taken
    counts = [library["num_threads"] for library in _blas().info()]
    return int(min(max(counts, default=1), MAX_THREADS))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS's threads out of the way of many small products, and their cores for our own."""
    if _taken_from_blas.get():
        yield
        return
    token = _taken_from_blas.set(allowed_threads())
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _taken_from_blas.reset(token)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded first

    return ThreadpoolController().select(user_api="blas")
