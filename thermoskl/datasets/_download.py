"""Downloading, checking and caching the archives of public datasets."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pooch

from thermoskl import __version__
from thermoskl.core.recording import Recording
from thermoskl.io.reading import read_recording

# Some hosts refuse the default agent of requests.
USER_AGENT = f"thermoskl/{__version__} (dataset download)"

DataHome = str | PathLike[str] | None


@dataclass(frozen=True)
class Archive:
    """One file of a dataset."""

    name: str
    url: str
    sha256: str


def get_data_home(data_home: DataHome = None) -> Path:
    """Return the folder that holds downloaded datasets.

    Parameters
    ----------
    data_home : str or path, optional
        By default the environment variable ``THERMOSKL_DATA``, or else a ``thermoskl`` folder in
        the system's cache.

    Returns
    -------
    Path
        Absolute. The folder need not exist yet.

    Examples
    --------
    >>> from thermoskl.datasets import get_data_home
    >>> get_data_home("recordings").name
    'recordings'
    """
    folder = data_home or os.environ.get("THERMOSKL_DATA") or pooch.os_cache("thermoskl")
    return Path(folder).expanduser().resolve()


def cached_recording(
    cache: Path,
    archives: Sequence[Archive],
    parse: Callable[..., Recording],
    download_if_missing: bool,
) -> Recording:
    """Open the parsed recording at `cache`, or make it by calling `parse` on the archives."""
    try:
        return read_recording(cache)
    except (OSError, ValueError):
        pass  # not there yet, or damaged: the archives can always make it again
    recording = parse(*retrieve(archives, cache.parent, download_if_missing))
    recording.save(cache)
    return read_recording(cache)


def retrieve(archives: Sequence[Archive], folder: Path, download: bool) -> list[Path]:
    """Return the paths of the archives in `folder`, once each is there and has its checksum."""
    mirror = os.environ.get("THERMOSKL_MIRROR", "").rstrip("/")
    missing = [archive for archive in archives if not _is_intact(archive, folder)]
    while missing and download:
        archive = missing[0]
        url = f"{mirror}/{folder.name}/{archive.name}" if mirror else archive.url
        downloader = pooch.HTTPDownloader(
            progressbar=sys.stderr.isatty(), chunk_size=2**20, headers={"User-Agent": USER_AGENT}
        )
        try:
            pooch.retrieve(url, archive.sha256, archive.name, folder, downloader=downloader)
        except OSError as error:  # which all the errors of requests are
            raise OSError(
                f"Could not download {url} ({error}).\n{_by_hand(missing, folder)}"
            ) from error
        except ValueError as error:
            raise OSError(
                f"The file from {url} has the wrong checksum and was discarded: it was damaged "
                f"on the way, or the host has changed it.\n{_by_hand(missing, folder)}"
            ) from error
        missing.pop(0)
    if missing:
        raise OSError(
            "The dataset is missing or fails its checksum, and download_if_missing is False.\n"
            + _by_hand(missing, folder)
        )
    return [folder / archive.name for archive in archives]


def _is_intact(archive: Archive, folder: Path) -> bool:
    path = folder / archive.name
    return path.is_file() and pooch.file_hash(str(path)) == archive.sha256


def _by_hand(archives: Sequence[Archive], folder: Path) -> str:
    return "\n".join(
        f"To fetch it by hand, save {archive.url} as {folder / archive.name}"
        for archive in archives
    )
