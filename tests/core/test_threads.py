import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from unflip._core import threads
from unflip._core.threads import allowed_threads, one_blas_thread


class WholeProcessBlas:
    num_threads = 4

    def info(self):
        return [{"num_threads": self.num_threads}]

    @contextmanager
    def limit(self, limits):
        before, self.num_threads = self.num_threads, limits
        yield
        self.num_threads = before


def test_overlapping_limits_leave_blas_as_it_was(monkeypatch):
    blas = WholeProcessBlas()
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    has_entered, may_leave = threading.Event(), threading.Event()

    def outlast():
        with one_blas_thread():
            has_entered.set()
            may_leave.wait(10)
            return allowed_threads()

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            later = pool.submit(outlast)
            has_entered.wait(10)
            assert blas.num_threads == 1
        may_leave.set()
    assert later.result() == blas.num_threads == 4


def test_without_a_known_blas_the_cores_count(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert allowed_threads() == 6
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert allowed_threads() == 2
