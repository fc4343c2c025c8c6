"""Checksums of files, which can be taken on a spare core while other work goes on."""

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

# After each piece the thread must wait its turn for the interpreter, so the pieces are large.
PIECE = 2**26  # bytes

_under_way: dict[Path, Future[str]] = {}


def file_checksum(path: Path) -> str:
    """Return a file's SHA-256."""
    pending = _under_way.get(path.resolve())
    return pending.result() if pending else _digest(path, threading.Event())


@contextmanager
def checksums_ahead(paths: Iterable[Path]) -> Iterator[None]:
    """Start on the large files among ``paths``, for `file_checksum` to collect in this block.

    That also brings them into the system's cache, where their reader then finds them.
    """
    files = {path.resolve() for path in paths if os.access(path, os.R_OK) and path.is_file()}
    is_over = threading.Event()
    with ThreadPoolExecutor(1) as executor, ExitStack() as stack:
        stack.callback(is_over.set)
        for path in files - set(_under_way):
            if path.stat().st_size > PIECE:
                _under_way[path] = executor.submit(_digest, path, is_over)
                stack.callback(_under_way.pop, path, None)
        yield


def _digest(path: Path, is_over: threading.Event) -> str:
    digest, buffer = hashlib.sha256(), memoryview(bytearray(min(path.stat().st_size + 1, PIECE)))
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(buffer):
            if is_over.is_set():
                raise InterruptedError
            digest.update(buffer[:size])
    return digest.hexdigest()
