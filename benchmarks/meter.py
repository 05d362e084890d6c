"""Time and peak memory of one call, in a process of its own that is watched from outside.

Memory is what the process and its children hold beyond what they held before the call, sampled
every few milliseconds. On Linux the pages of mapped files are left out: the system can drop them.
"""

import multiprocessing
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from typing import NamedTuple

import psutil

QUICK = 1  # seconds; a quicker call is timed twice more, and the best time counts
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["benchmarks.entries"])  # so that no call waits for imports


class Cost(NamedTuple):
    seconds: float = float("nan")
    megabytes: float = float("nan")
    failure: str = ""


def measure(prepare, *args, timeout):
    """Return the cost of the call that `prepare(*args)` returns. The preparation is free."""
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_run, args=(theirs, prepare, args))
    process.start()
    theirs.close()
    watched = psutil.Process(process.pid)
    try:
        return _watch(ours, watched, timeout)
    except EOFError:
        return Cost(failure="failed")
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in watched.children(recursive=True):
                child.terminate()
        process.kill()
        process.join()


def _run(connection, prepare, args):
    warnings.simplefilter("ignore")
    call = prepare(*args)
    connection.send(_held(psutil.Process()))
    seconds = _time(call)
    connection.send(_held(psutil.Process()))
    connection.send(min(seconds, _time(call), _time(call)) if seconds < QUICK else seconds)


def _time(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _watch(connection, process, timeout):
    late = Cost(failure=f"over {timeout:g} s")
    if not connection.poll(2 * timeout):
        return late
    before = peak = connection.recv()
    start, children, n_samples = time.perf_counter(), [], 0
    while not connection.poll(0.003):
        if time.perf_counter() - start > timeout:
            return late
        if (n_samples := n_samples + 1) % 30 == 10:  # listing them is slow
            with suppress(psutil.NoSuchProcess):
                children = process.children(recursive=True)
        peak = max(peak, sum(map(_held, [process, *children])))
    peak = max(peak, connection.recv())
    return Cost(connection.recv(), (peak - before) / 1e6)


def _held(process):
    try:
        memory = process.memory_info()
    except psutil.NoSuchProcess:
        return 0
    return memory.rss - getattr(memory, "shared", 0)


def python(*arguments):
    """Run Python, start-up and all, and raise if it fails."""
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
