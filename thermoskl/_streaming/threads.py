"""Threads that follow BLAS's limit, and so never fight with joblib's workers or with BLAS."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

T = TypeVar("T")

THREADED_SIZE = 2**22  # below this many values, starting threads costs more than it saves
N_AHEAD = 4  # jobs
WITH_POOLS = ("numpy", "scipy.linalg", "sklearn", "cv2", "torch")  # imports that load a pool


@lru_cache(maxsize=1)
def _find_pools(is_imported: tuple[bool, ...]) -> dict[str, ThreadpoolController]:
    pools = ThreadpoolController()
    return {api: pools.select(user_api=api) for api in ("blas", "openmp")}


def _pools(api: str) -> ThreadpoolController:
    """Return the pools of "blas" or "openmp". The slow search is repeated after an import."""
    return _find_pools(tuple(name in sys.modules for name in WITH_POOLS))[api]


@contextmanager
def _in_control() -> Iterator[None]:
    """Let this thread change OpenBLAS's limit. threadpoolctl heeds only the first that did."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


class _BlasLimit:
    """BLAS's limit belongs to the process, so the first thread in sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.n_holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if self.n_holders == 0:
                with _in_control():
                    self.limit = _pools("blas").limit(limits=1)
            self.n_holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.n_holders -= 1
            if self.n_holders == 0:
                with _in_control():
                    self.limit.restore_original_limits()


_blas_limit = _BlasLimit()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS and OpenMP on one thread.

    A small job gains nothing from more, and the pools that it woke would spin and slow the next.
    """
    with _blas_limit, _pools("openmp").limit(limits=1):  # OpenMP's is per thread
        yield


def n_threads() -> int | None:
    """Return how many threads BLAS may use, or None if it does not say."""
    pools = _pools("blas").info()
    # Some wheels of OpenCV bring a BLAS that has no threads; its count of 1 is not a limit.
    threaded = [pool for pool in pools if pool.get("threading_layer") != "disabled"]
    return min((pool["num_threads"] for pool in threaded or pools), default=None)


def map_threads(work: Callable[[Any], T], jobs: Sequence[Any], n_values: int) -> list[T]:
    """Run ``work`` on each job, in order, on as many threads as BLAS may use.

    joblib's workers, ``threadpool_limits`` and ``OMP_NUM_THREADS`` thus govern these threads too,
    and a nested call runs serially. ``n_values`` is the size of the whole job.
    """
    limit = 1 if len(jobs) < 2 or n_values < THREADED_SIZE else n_threads()
    with _blas_limit:  # also when serial, so that rounding does not depend on the limit
        if limit == 1:
            return [work(job) for job in jobs]
        with ThreadPoolExecutor(limit) as executor:
            return list(executor.map(work, jobs))


def map_ahead(work: Callable[[Any], T], jobs: Sequence[Any]) -> Iterator[T]:
    """Yield ``work`` on each job, while another thread does the next few if BLAS may use one."""
    if n_threads() == 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(1) as executor:
        pending = deque(executor.submit(work, job) for job in jobs[:N_AHEAD])
        for job in jobs[N_AHEAD:]:
            pending.append(executor.submit(work, job))
            yield pending.popleft().result()
        yield from (each.result() for each in pending)
