"""Starting and ending a review: the folder's lock, the address, and the server's thread."""

import asyncio
import secrets
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self

from thermoskl.core.errors import ParameterError
from thermoskl.review.desk import Desk
from thermoskl.workflow.journal import FILE
from thermoskl.workflow.reopening import load_inspection

LOOPBACK = "127.0.0.1"
LOCK = ".thermoskl-review.lock"


class Review:
    """A page on which to correct a folder of results, as ``thermoskl review`` opens it.

    It is served in the background, to this computer alone, until ``close`` is called, a ``with``
    block ends, or Finish is clicked. It needs the extra ``review``. See :doc:`/review`.

    Parameters
    ----------
    folder : path
        Results of `inspect_recording`, `stitch` or `map_materials`. Only one review of a folder
        can run at a time.
    port : int, default=0
        By default, any free one.

    Attributes
    ----------
    url : str
        The page's address, with its secret token.
    """

    def __init__(self, folder: str | PathLike[str], *, port: int = 0) -> None:
        try:
            import filelock

            from thermoskl.review.server import serve
        except ImportError as error:
            message = f'A review needs {error.name}. Run: pip install "thermoskl[review]"'
            raise ImportError(message) from error

        folder = Path(folder).expanduser().absolute()
        if not (folder / FILE).is_file():
            load_inspection(folder)  # This names the cause, before a lock is left in the folder.
        with ExitStack() as stack:
            try:
                # The system holds this lock, and so releases it however the process ends.
                stack.enter_context(filelock.FileLock(folder / LOCK, 0, thread_local=False))
            except filelock.Timeout:
                message = f"{folder} is being reviewed already. Finish that review first."
                raise OSError(message) from None
            self._desk = Desk(folder)
            try:
                listener = stack.enter_context(socket.create_server((LOOPBACK, port)))
            except OSError as error:
                message = f"Cannot listen on port {port}: {error.strerror}. Leave out $port."
                raise ParameterError(message, port=...) from None
            editor = stack.enter_context(ThreadPoolExecutor(1))
            origin, token = f"http://{LOOPBACK}:{listener.getsockname()[1]}", secrets.token_hex(16)
            self.url, self._ending = f"{origin}/{token}/", Future[None]()
            serving = serve(self._desk, editor, listener, origin, token, self._ending)
            self._thread = threading.Thread(
                target=_run, args=(serving, stack.pop_all()), daemon=True
            )
            self._thread.start()

    @property
    def is_saved(self) -> bool:
        """Whether the folder's report and tables hold every edit."""
        return self._desk.journal.is_saved

    def wait(self) -> None:
        """Return when the review has ended."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows, Ctrl-C cannot interrupt an endless wait.

    def close(self) -> None:
        """End the review. Edits that were not saved stay in the folder, for the next one."""
        self._ending.cancel()
        self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Review at {self.url}>"


def _run(serving: Any, held: ExitStack) -> None:
    with held, suppress(asyncio.CancelledError):
        asyncio.run(serving)
