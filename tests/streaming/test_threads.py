import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import thermoskl as tk
from thermoskl._streaming.threads import (
    THREADED_SIZE,
    map_ahead,
    map_threads,
    n_threads,
    one_thread,
)


def blas_threads():
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


def test_work_runs_on_as_many_threads_as_blas_may_use():
    together = threading.Barrier(2, timeout=10)

    def meet(_):
        together.wait()
        return blas_threads()

    with threadpool_limits(2):
        assert map_threads(meet, range(2), THREADED_SIZE) == [{1}, {1}]
        assert blas_threads() == {2}
    with threadpool_limits(1):
        workers = map_threads(lambda _: threading.get_ident(), range(4), THREADED_SIZE)
    assert set(workers) == {threading.get_ident()}


def test_overlapping_calls_leave_blas_as_it_was():
    X = np.random.default_rng(0).normal(size=(600, 8))
    tk.PCT().fit(X)  # a BLAS that is loaded within the block would not get its limit
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: tk.PCT().fit(X), range(24)))
        assert blas_threads() == {2}


def test_any_thread_may_set_the_limit_and_another_may_lift_it():
    one, other = one_thread(), one_thread()
    with threadpool_limits(2), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as last:
        first.submit(one.__enter__).result()
        last.submit(other.__enter__).result()
        first.submit(one.__exit__, None, None, None).result()
        assert blas_threads() == {1}
        last.submit(other.__exit__, None, None, None).result()
        assert blas_threads() == {2}
        with threadpool_limits(1):  # the caller can still set its own
            assert blas_threads() == {1}


@pytest.mark.parametrize("n_jobs", [0, 2, 11])
def test_work_that_is_done_ahead_comes_in_order(n_jobs):
    assert list(map_ahead(str, range(n_jobs))) == list(map(str, range(n_jobs)))


def test_a_blas_that_was_built_without_threads_limits_nothing(monkeypatch):
    pools = [
        {"num_threads": 1, "threading_layer": "disabled"},
        {"num_threads": 6, "threading_layer": "pthreads"},
    ]
    monkeypatch.setattr(
        "thermoskl._streaming.threads._pools", lambda _: SimpleNamespace(info=pools.copy)
    )
    assert n_threads() == 6
