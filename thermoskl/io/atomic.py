"""Writing a file, or a folder of results, so that it appears whole or not at all.

A folder's hidden record lists the files that we wrote, with their checksums. Any other file is the
user's, and so is one of ours that has been changed since.
"""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path

from thermoskl._streaming.threads import map_threads
from thermoskl.core.errors import ParameterError
from thermoskl.io.checksums import file_checksum

RECORD = ".thermoskl-files.json"
LOCK = ".thermoskl-lock"

Writers = dict[str, Callable[[Path], object]]


class OutputError(OSError):
    """Results could not be written. The message names where to."""


@contextmanager
def atomic_path(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces ``path`` on success."""
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: its folder does not exist.")
    partial = target.with_name(f".partial-{uuid.uuid4().hex[:8]}{target.suffix}")
    with _naming(target):
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def written_files(folder: Path) -> dict[str, str]:
    """Return the checksum of each file that `write_files` put in a folder, by name."""
    try:
        record = dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return {file.name: record[file.name] for file in folder.iterdir() if file.name in record}


def check_folder(folder: Path, names: Collection[str], overwrite: bool) -> None:
    """Raise if files cannot go to the folder, or would replace others without ``overwrite``."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise OutputError(f"Cannot write to {folder}: {existing} is not a writable folder.")
    taken = [name for name in names if os.path.lexists(folder / name)]
    if taken and not overwrite:
        message = f"{folder} already holds {taken[0]}. Choose another folder, or pass $overwrite."
        raise ParameterError(message, overwrite=True)


def write_files(
    writers: Writers,
    folder: Path,
    overwrite: bool,
    inputs: Collection[Path] = (),
    kept: Collection[str] = (),
    n_values: int = 0,
) -> None:
    """Write all the files or none. ``overwrite`` also removes what earlier runs wrote there.

    Neither ``inputs`` nor the user's own files are ever replaced or removed, and ``kept`` names
    earlier results that stay. The first file is the main one, and appears last. Files that hold
    many values in all, ``n_values``, are written on several threads.
    """
    for name in writers:  # a name may come from a folder that someone else made
        if Path(name).name != name:
            raise OutputError(f"Cannot write {name!r}, which would lie outside {folder}.")
    check_folder(folder, writers, overwrite)
    with _naming(folder), staging_folder(folder) as staging, ExitStack() as stack:

        def write(name: str) -> tuple[str, str]:
            writers[name](staging / name)
            return name, file_checksum(staging / name)

        checksums = dict(map_threads(write, list(writers), n_values))
        stack.enter_context(_locked(folder))
        check_folder(folder, writers, overwrite)  # another run may have been quicker
        outgoing = _replaceable(folder, list(writers), inputs, kept) if overwrite else []
        record = {name: sha for name, sha in written_files(folder).items() if name not in outgoing}
        (staging / RECORD).write_text(json.dumps(record | checksums, indent=0))
        if (folder / RECORD).exists():
            outgoing.append(RECORD)
        moves = [(folder / name, staging / f".old-{name}") for name in outgoing]
        _move_all(moves + [(staging / n, folder / n) for n in (RECORD, *reversed(writers))])


def remove_results(folder: Path, inputs: Collection[Path]) -> None:
    """Remove what earlier runs wrote in a folder, except ``inputs`` and files changed since."""
    if not written_files(folder):
        return
    with _naming(folder), _locked(folder):
        for name in sorted(_replaceable(folder, [], inputs), reverse=True):  # hidden files last
            (folder / name).unlink()
        if not written_files(folder):
            (folder / RECORD).unlink()
    _remove_if_empty(folder)


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden, temporary folder inside ``folder``, which is made if need be.

    Files written there inherit the group and the access rights that a plain write gives. In a
    folder from `tempfile`, which is private to its owner, they would not.
    """
    staging = folder / f".partial-{uuid.uuid4().hex[:8]}"
    with ExitStack() as stack:
        with _naming(folder):
            for parent in reversed(staging.parents):
                if not parent.exists():
                    parent.mkdir(exist_ok=True)
                    stack.callback(_remove_if_empty, parent)
            staging.mkdir()
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        yield staging


def _replaceable(
    folder: Path, names: list[str], inputs: Collection[Path], kept: Collection[str] = ()
) -> list[str]:
    """Return the files of earlier runs, and raise if any other bears one of the ``names``."""
    record, sources = written_files(folder), set(map(_identity, inputs))
    found = []
    for name in dict.fromkeys([*names, *record]):
        path = folder / name
        if name in kept or not os.path.lexists(path):
            continue
        if _identity(path) in sources:
            obstacle = "an input of this run"
        elif name not in record or not path.is_file():
            obstacle = f"not an earlier result that {RECORD} lists"
        else:
            obstacle = "" if file_checksum(path) == record[name] else "no longer as it was written"
        if not obstacle:
            found.append(name)
        elif name in names:
            raise OutputError(
                f"{path} is {obstacle}, and the results would replace it. Move or rename it, or "
                "choose another folder."
            )
    return found


def _identity(path: Path) -> object:
    """Return what a file has in common with every link to it and every spelling of its path."""
    with suppress(OSError):
        if (status := path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return path.resolve()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename files, and put all back if one fails, as it does on Windows while it is open."""
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = folder / LOCK
    try:
        lock.mkdir()
    except FileExistsError:
        raise OutputError(f"Another run is writing to {folder}. If not, delete {lock}.") from None
    try:
        yield
    finally:
        lock.rmdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OutputError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"Cannot write {target}: {cause}.") from error
