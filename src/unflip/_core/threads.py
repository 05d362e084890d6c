"""Row blocks on several cores. NumPy lets go of the interpreter lock while it works on one."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # more would only wait on memory
_taken_from_blas = ContextVar("taken_from_blas", default=0)
# BLAS's limit may hold for the whole process. So one thread at a time sets it: a second would
# find the limit of 1, and restore that.
_limiting = threading.Lock()
_before_limit: list[int] = []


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
    counts = _before_limit[:] or [library["num_threads"] or 1 for library in _blas().info()]
    return int(min(max(counts, default=0) or _cores(), MAX_THREADS))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS's threads out of the way of many small products, and their cores for our own."""
    if _taken_from_blas.get():
        yield
        return
    with ExitStack() as stack:
        stack.callback(_taken_from_blas.reset, _taken_from_blas.set(allowed_threads()))
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            _before_limit.append(_taken_from_blas.get())
            stack.callback(_before_limit.clear)
            stack.enter_context(_blas().limit(limits=1))
        yield


def _cores() -> int:
    """Where threadpoolctl sees no BLAS, as with Apple's, go by the limit that joblib would set."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(limit), 1) if limit.isdecimal() else os.cpu_count() or 1


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded first

    return ThreadpoolController().select(user_api="blas")
