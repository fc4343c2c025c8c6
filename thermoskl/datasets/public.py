"""Fetchers for public recordings."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from thermoskl.core.parameters import check_integer
from thermoskl.core.recording import Recording
from thermoskl.core.reshaping import from_image
from thermoskl.datasets import _registry
from thermoskl.datasets._download import DataHome, cached_recording, get_data_home, retrieve
from thermoskl.io.reading import read_recording


def fetch_simulated_inclusion(
    *, data_home: DataHome = None, download_if_missing: bool = True, return_X_y: bool = False
) -> Any:
    """Fetch pyThermoNDT's finite-element flash on a plate, and its true mask (3.2 MB).

    1000 frames of 100 x 100 in deg C over 29 s, with no noise; Apache-2.0. The one inclusion lies
    0.85 mm deep, and a pixel is 0.2 mm.

    Parameters
    ----------
    data_home, download_if_missing, return_X_y
        As in :func:`fetch_peek_panel`.

    Returns
    -------
    Bunch
        ``recording``; ``mask``, which is True over the inclusion; and ``DESCR``, ``licence`` and
        ``citation``.

    Examples
    --------
    >>> from thermoskl.datasets import fetch_simulated_inclusion
    >>> X, y = fetch_simulated_inclusion(return_X_y=True)  # doctest: +SKIP
    """
    dataset = _registry.SIMULATED_INCLUSION
    folder = get_data_home(data_home) / dataset.name
    # The file opens quickly and is under a tenth of its frames' size, so nothing more is cached.
    stored = read_recording(retrieve(dataset.archives, folder, download_if_missing)[0])
    recording = Recording(stored.frames, stored.times, dataset.unit, dataset.name)
    return _result(dataset, recording, stored.metadata["defect_mask"], return_X_y)


def fetch_peek_panel(
    *, data_home: DataHome = None, download_if_missing: bool = True, return_X_y: bool = False
) -> Any:
    """Fetch a pulsed carbon/PEEK panel with nine Kapton inserts, and its mask (33 MB).

    1034 frames of 234 x 234 grey levels at 55 Hz, by Garcia Vargas and Fernandes; CC BY 4.0.
    The archives are checked against their SHA-256, and the parsed recording is cached beside them.

    Parameters
    ----------
    data_home : str or path, optional
        The cache; see :func:`get_data_home`. The environment variable ``THERMOSKL_MIRROR``
        replaces the host.
    download_if_missing : bool, default=True
        If False, raise an OSError that says which files to put where.
    return_X_y : bool, default=False
        Return the pixel table and its labels (1 for a defect, else 0) in place of a Bunch.

    Returns
    -------
    Bunch
        ``recording``; ``mask``, a bool image that is True over the inserts; and the texts
        ``DESCR``, ``licence`` and ``citation``.

    Examples
    --------
    >>> from thermoskl.datasets import fetch_peek_panel
    >>> X, y = fetch_peek_panel(return_X_y=True)  # doctest: +SKIP
    """
    dataset = _registry.PEEK_PANEL

    def parse(images: Path, masks: Path) -> Recording:
        grey = read_recording(images, frame_rate=dataset.frame_rate)
        mask = read_recording(masks, frame_rate=dataset.frame_rate).frames.any(axis=0)
        return Recording(grey.frames, grey.times, dataset.unit, dataset.name, {"mask": mask})

    cache = get_data_home(data_home) / dataset.name / "recording.h5"
    recording = cached_recording(cache, dataset.archives, parse, download_if_missing)
    return _result(dataset, recording, recording.metadata.pop("mask"), return_X_y)


def fetch_cfrp_plate(
    *,
    data_home: DataHome = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
    step: int = 1,
) -> Any:
    """Fetch a flashed carbon-fibre plate with 25 Teflon inserts (539 MB, 2.1 GB in memory).

    2000 frames of 512 x 512 in deg C at 145 Hz, by Erazo-Aux and others; CC BY 4.0.

    Parameters
    ----------
    data_home, download_if_missing
        As in :func:`fetch_peek_panel`.
    return_X_y : bool, default=False
        Return the pixel table and None, since the dataset has no labels.
    step : int, default=1
        Average this many frames into one while reading, to save memory.

    Returns
    -------
    Bunch
        ``recording``; ``mask``, which is None; and ``DESCR``, ``licence`` and ``citation``.

    Examples
    --------
    >>> from thermoskl.datasets import fetch_cfrp_plate
    >>> X = fetch_cfrp_plate().recording.to_pixels()  # doctest: +SKIP
    """
    return _fetch_text(_registry.CFRP_PLATE, data_home, download_if_missing, return_X_y, step)


def fetch_steel_plate(
    *,
    data_home: DataHome = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
    step: int = 1,
) -> Any:
    """Fetch a mild steel plate with eleven flat-bottom holes (502 MB, 1.2 GB in memory).

    1000 frames of 480 x 640 in deg C at 50 Hz, from the Hong Kong Polytechnic University;
    CC BY-NC 4.0, so not for commercial use.

    Parameters
    ----------
    data_home, download_if_missing, return_X_y, step
        As in :func:`fetch_cfrp_plate`.

    Returns
    -------
    Bunch
        ``recording``; ``mask``, which is None; and ``DESCR``, ``licence`` and ``citation``.

    Examples
    --------
    >>> from thermoskl.datasets import fetch_steel_plate
    >>> X = fetch_steel_plate().recording.to_pixels()  # doctest: +SKIP
    """
    return _fetch_text(_registry.STEEL_PLATE, data_home, download_if_missing, return_X_y, step)


def _fetch_text(
    dataset: _registry.Dataset, data_home: DataHome, download: bool, return_X_y: bool, step: int
) -> Any:
    """Fetch a dataset that is one archive of CSV frames."""
    check_integer("step", step)

    def parse(archive: Path) -> Recording:
        recording = read_recording(archive, frame_rate=dataset.frame_rate, step=step)
        return Recording(recording.frames, recording.times, dataset.unit, dataset.name)

    cache = get_data_home(data_home) / dataset.name / f"recording-step{step}.h5"
    recording = cached_recording(cache, dataset.archives, parse, download)
    return _result(dataset, recording, None, return_X_y)


def _result(
    dataset: _registry.Dataset, recording: Recording, mask: np.ndarray | None, return_X_y: bool
) -> Any:
    if return_X_y:
        X = recording.to_pixels()
        return X, None if mask is None else from_image(mask.astype(int), X)
    return Bunch(
        recording=recording,
        mask=mask,
        DESCR=f"{dataset.description}\n\nLicence: {dataset.licence}\nCite: {dataset.citation}",
        licence=dataset.licence,
        citation=dataset.citation,
    )
