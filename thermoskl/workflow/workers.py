"""Running a batch's recordings side by side, where that is quicker and they fit in memory."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, get_active_backend

from thermoskl._streaming.threads import n_threads
from thermoskl.core.errors import collected_warnings
from thermoskl.io.options import OPTIONS
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.decimation import Source, probe
from thermoskl.workflow.startup import import_scikit_learn, spare_the_collector

T = TypeVar("T")

# Upper estimates of one run's memory (libraries, maps and three copies of the frames) and time.
BASE_BYTES, BYTES_PER_PIXEL, BYTES_PER_VALUE = 700e6, 1200, 12
BASE_SECONDS, SECONDS_PER_PIXEL = 1, 2e-5
WORTH_A_WORKER = 5  # seconds of work; a new process spends about half of that on imports

# A job collects the process's warnings and works in its own folder, so threads take turns.
_ONE_AT_A_TIME = threading.RLock()


def count_workers(sources: Sequence[Source], arguments: dict[str, Any]) -> int:
    """Return how many recordings to run at once, or -1 to leave that to joblib's backend."""
    if (chosen := get_active_backend()[1]) is not None:
        return effective_n_jobs(chosen)
    if _has_other_backend():
        return -1
    n_cores = min(_n_cores(), len(sources))
    if n_cores < 2:
        return 1
    options = {name: value for name, value in arguments.items() if name in OPTIONS}
    n_frames, n_pixels = np.transpose([_size(source, options) for source in sources])
    n_frames = np.minimum(n_frames, arguments.get("max_frames", MAX_FRAMES))
    needs = BASE_BYTES + n_pixels * (BYTES_PER_PIXEL + BYTES_PER_VALUE * n_frames)
    n_fitting = np.sum(np.cumsum(np.sort(needs)[::-1]) <= psutil.virtual_memory().available)
    seconds = np.sum(BASE_SECONDS * (n_pixels > 0) + SECONDS_PER_PIXEL * n_pixels)
    return int(max(1, min(n_cores, n_fitting, seconds // WORTH_A_WORKER)))


def map_workers(work: Callable[[Any], T], jobs: Sequence[Any], n: int) -> Iterator[T | None]:
    """Yield each job's result in order, or None if it ends its process even when run alone."""
    config: dict[str, Any] = {}
    if not _has_other_backend():
        n_inner = max(1, _n_cores() // effective_n_jobs(n))
        config = {"backend": "loky", "inner_max_num_threads": n_inner}
        config |= {"initializer": _start_worker, "initargs": (os.getpid(),)}
    with parallel_config(**config):
        pool = Parallel(n, return_as="generator", batch_size=1, max_nbytes=None)
    n_done = 0
    try:
        for result in pool(delayed(_work_in)(Path.cwd(), work, job) for job in jobs):
            n_done += 1
            yield result
    except BrokenExecutor:  # the system ends a process when memory runs out
        if len(jobs) == 1:
            yield None
        else:
            for job in jobs[n_done:]:
                yield from map_workers(work, [job], n)


def _has_other_backend() -> bool:
    """Tell whether joblib is set to a backend such as Dask's, which can hand over each result."""
    backend = get_active_backend()[0]
    return backend.supports_return_generator and not isinstance(backend, LokyBackend)


def _work_in(folder: Path, work: Callable[[Any], T], job: Any) -> T:
    """Work in the caller's folder if this machine has it, so that relative paths hold."""
    with _ONE_AT_A_TIME, chdir(folder if folder.is_dir() else Path.cwd()):
        return work(job)


def _start_worker(pid: int) -> None:
    """Start a worker's process, which exits if the batch's is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    spare_the_collector()
    import_scikit_learn()


def _n_cores() -> int:
    return min(cpu_count(), n_threads() or cpu_count())


def _size(source: Source, options: dict[str, Any]) -> tuple[int, int]:
    try:
        with collected_warnings():
            info = probe(source, **options)
    except Exception:  # its own run will say what is wrong
        return 0, 0
    return info.n_frames, int(np.prod(info.image_shape))
