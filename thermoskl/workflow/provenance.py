"""The call and the checksums that let someone repeat a run."""

import hashlib
import os
from collections.abc import Callable, Iterable
from functools import wraps
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

from thermoskl.io.checksums import checksums_ahead, file_checksum
from thermoskl.io.folders import list_folder
from thermoskl.report.content import Provenance

Workflow = TypeVar("Workflow", bound=Callable[..., Any])

FILE_ARGUMENTS = (
    "source", "sources", "mask", "labels", "model", "panes", "cold", "defective", "sound",
    "photo", "photo_points", "inspections", "offsets", "points", "before", "after",
)  # fmt: skip


def with_checksums_ahead(workflow: Workflow) -> Workflow:
    """Let the checksum of a workflow's recording, which `trace` needs, be taken while it works."""

    @wraps(workflow)
    def run(*sources: Any, **arguments: Any) -> Any:
        with checksums_ahead(paths_among({"source": sources[0]} if sources else arguments)):
            return workflow(*sources, **arguments)

    return cast(Workflow, run)


def trace(function: str, arguments: dict[str, Any]) -> Provenance:
    """Describe a call, given its arguments by name."""
    given = {**arguments, **arguments["options"], "options": None}
    given = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    names = short_names(paths_among(given))

    def spell(value: Any) -> str:
        if _is_list(value):
            return f"[{', '.join(map(spell, value))}]"
        if value is None or isinstance(value, Real):
            return str(value)
        is_path = isinstance(value, str | PathLike)
        return repr(names.get(Path(value), value)) if is_path else f"<{type(value).__name__}>"

    words = [f"{k}={spell(v) if k in FILE_ARGUMENTS else repr(v)}" for k, v in given.items()]
    places = {name: _absolute(path) for path, name in names.items()}
    return Provenance(
        f"thermoskl.{function}({', '.join(words)}).save('results')",
        {name: checksum(path) for name, path in places.items() if os.access(path, os.R_OK)},
        names,
        input_files(places.values()),
    )


def as_batch(command: str, **arguments: Any) -> str:
    """Turn the call that `trace` gave for one source into a batch's, with further arguments."""
    given = command.partition("(source=")[2].removesuffix(").save('results')")
    more = "".join(f", {name}={value!r}" for name, value in arguments.items() if value is not None)
    return f"thermoskl.process_batch(sources={given}, folder='results'{more})"


def paths_among(arguments: dict[str, Any]) -> list[Path]:
    """Return the paths that a call's arguments name."""
    values = [value for name, value in arguments.items() if name in FILE_ARGUMENTS]
    items = [item for value in values for item in (value if _is_list(value) else [value])]
    return [Path(item) for item in items if isinstance(item, str | PathLike)]


def input_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files, and those inside any folders."""
    listings = ([e.path for e in list_folder(p)] if p.is_dir() else [p] for p in paths)
    return [Path(file) for listing in listings for file in listing]


def checksum(path: Path) -> str:
    """Return a file's SHA-256, or for a folder that of its files' checksums and names."""
    if not path.is_dir():
        return file_checksum(path)
    names = sorted(file.relative_to(path).as_posix() for file in input_files([path]))
    listing = "".join(f"{file_checksum(path / name)}  {name}\n" for name in names)
    return hashlib.sha256(listing.encode(errors="replace")).hexdigest()


def short_names(paths: list[Path]) -> dict[Path, str]:
    """Name files without their folders, since a report may be passed on to others.

    If two share a name, all are named from the folder that holds them all.
    """
    parts = {path: _absolute(path).parts for path in paths}
    distinct = set(parts.values())
    start = -1
    if len({each[-1].casefold() for each in distinct}) < len(distinct):
        start = next(
            (n for n, level in enumerate(zip(*distinct, strict=False)) if len(set(level)) > 1), -1
        )
    return {path: Path(*each[start:]).as_posix() for path, each in parts.items()}


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.expanduser().absolute()))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)
