"""From the recordings of a window to its types of glass."""

import logging
import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from thermoskl.core.concat import align_recordings
from thermoskl.core.errors import ParameterError
from thermoskl.core.recording import Recording
from thermoskl.core.reshaping import to_image
from thermoskl.core.table import as_table
from thermoskl.core.time_grid import mix_frames
from thermoskl.detection.measuring.spot_curves import MAX_CELLS, SpotCurves, bin_known, cell_side
from thermoskl.detection.physics.time_bins import N_BINS
from thermoskl.glass.clusterer import PaneClusterer
from thermoskl.glass.outlines import depth_in_pane, inradii, wider_than_cames
from thermoskl.glass.panes import describe_panes
from thermoskl.glass.pipeline import make_material_map
from thermoskl.io.options import takes_read_options
from thermoskl.io.reading import probe_recording, read_recording
from thermoskl.plot.thermograms import quantity
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.cold_frames import ColdFrameSubtract
from thermoskl.preprocessing.decimation import Source
from thermoskl.preprocessing.prepare import (
    PreparedRecording,
    prepare_recording,
    read_marks,
    source_name,
)
from thermoskl.workflow.material_result import KEPT, MaterialMap, align_by_panes, with_edit_columns
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.provenance import trace, with_checksums_ahead

N_FRAMES = 60  # at least, of the rise by which the panes are sorted

log = logging.getLogger(__name__)


@with_checksums_ahead
@takes_read_options
def map_materials(
    sources: Source | Sequence[Source],
    *,
    mask: Any = None,
    invert_mask: bool = False,
    panes: Any = None,
    cold: Source | None = None,
    photo: Any = None,
    photo_points: Any = None,
    n_clusters: int | Literal["auto"] = "auto",
    pixel_size: float | None = None,
    random_state: int = 0,
    on_error: Callable[[Exception, str], object] | None = None,
    max_frames: int = MAX_FRAMES,
    **options: Any,
) -> MaterialMap:
    """Map the types of glass in a leaded window, as ``thermoskl materials`` does.

    Parameters
    ----------
    sources : path or Recording, or a list of them
        Several are parts of one window, and share their types.
    mask, panes : path or ndarray of shape (height, width), or a list with one for each, optional
        The area to examine, and the panes' outlines after your corrections.
    cold : path or Recording, optional
        The cold window, for a single recording that has no cold frames.
    photo, photo_points : optional
        As for `inspect_recording`. For several recordings, give one photograph that shows them
        all, or a list with one for each, and a list of point files.
    n_clusters : int or "auto", default="auto"
        The number of types.
    pixel_size : float, optional
        In metres.
    random_state : int, default=0
    invert_mask : bool, default=False
        Examine what `mask` does not mark.
    on_error : callable, optional
        One of several parts that cannot be used is left out. This gets the error and the part's
        name, in place of a warning.
    max_frames : int, default=600
        As for `prepare_recording`.

    Returns
    -------
    MaterialMap

    Examples
    --------
    >>> import thermoskl as tk
    >>> window = tk.datasets.make_leaded_window((80, 100), 40, n_types=1, random_state=0)
    >>> print(tk.map_materials(window.recording))  # doctest: +ELLIPSIS
    window: The panes behave as one type of glass. ...% of the glass has no type.
    """
    arguments = dict(locals(), on_error=None)
    given: Any = [sources] if isinstance(sources, str | PathLike | Recording) else list(sources)
    arguments["sources"] = given[0] if len(given) == 1 else given
    if cold is not None and len(given) > 1:
        raise ParameterError("$cold serves one recording at a time.", cold=...)
    masks, outlines = _one_each("mask", mask, len(given)), _one_each("panes", panes, len(given))
    photos = _open_photos(photo, photo_points, len(given))
    parts: dict[str, PreparedRecording] = {}
    drawn, left_out, shown = {}, [], []
    for source, area, outline, picture in zip(given, masks, outlines, photos, strict=True):
        try:
            part = prepare_recording(
                source, mask=area, invert_mask=invert_mask, max_frames=max_frames, **options
            )
            part.require_one_pulse()
            as_table(part.X, "The map of glass").require_heating(scaled=("gain",))
            _require_cold_level(part, cold)
            if parts:
                _require_alike(next(iter(parts.values())), part)
            if part.name in parts:
                part.name += f" ({len(parts) + 1})"
            if outline is not None:
                drawn[part.name] = read_marks(outline, part.check.bad_pixels.shape, "panes")
            parts[part.name] = part
            shown.append(picture)
        except (ValueError, OSError) as error:
            if len(given) == 1:
                raise
            left_out.append(source_name(source))
            (on_error or _warn_left_out)(error, left_out[-1])
    if not parts:
        raise ValueError("None of the recordings could be used.")

    log.info("Sorting the panes")
    first, *others = parts.values()
    X = align_recordings({name: part.X for name, part in parts.items()}) if others else first.X
    panes = (drawn or None) if others else drawn.get(first.name)
    model = make_material_map(n_clusters, random_state, panes=panes, reference=first.cold)
    found = model["paneclusterer"].set_params(margin=0)  # a pane's type holds up to its cames
    # The panes are judged by means over long spans, so the rise is never made at its full length.
    step = max(1, X.shape[1] // N_FRAMES)
    model[:-1].fit(X)
    labels = found.fit_predict(ColdFrameSubtract(reference=first.cold, step=step).fit_transform(X))
    if not drawn:
        _require_leading(found, list(parts))
    table = describe_panes(model, pixel_size)
    types = {name: to_image(labels, X, name if others else None) for name in parts}
    images = types.values(), found.panes_.values(), found.glazing_.values()
    untyped = dict(zip(parts, map(_untyped, *images), strict=True))
    views = zip(shown, found.panes_.values(), types.values(), strict=True)
    return MaterialMap(
        types=types if others else types[first.name],
        untyped=untyped if others else untyped[first.name],
        panes=with_edit_columns(table if others else table.assign(recording=first.name)),
        recordings=[first, *others],
        model=model,
        quantity=quantity(first.check.unit, is_rise=True),
        spot_curves=list(map(_spot_curves, parts.values(), types.values())),
        _names=list(parts),
        _sorting={name: getattr(found, name) for name in KEPT},
        _curves=list(map(_pane_curves, parts.values(), found.panes_.values())),
        left_out=left_out,
        pixel_size=pixel_size,
        photos=[align_by_panes(picture, *images) for picture, *images in views if picture],
        provenance=trace("map_materials", arguments),
    )


def _pane_curves(recording: PreparedRecording, panes: np.ndarray) -> pd.DataFrame:
    """Return a column for each pane: the rise of its middle, which the cames disturb least."""
    depth = depth_in_pane(panes)
    is_middle = depth > np.r_[0, inradii(panes, depth)][panes] / 2
    times, curves = recording.rise.means(np.where(is_middle, panes, -1))
    return pd.DataFrame(curves, times)


def _spot_curves(recording: PreparedRecording, types: np.ndarray) -> SpotCurves:
    """Keep the rise in a few time bins, and its excess over the mean of the glass."""
    rise, table = recording.rise, as_table(recording.rise.heated)
    groups = np.array_split(np.eye(len(table.times)), min(N_BINS, len(table.times)))
    weights = sparse.csr_array([frames.mean(axis=0) for frames in groups])
    cube = np.full((len(groups), *types.shape), np.nan, np.float32)
    places = np.ravel_multi_index((table.positions.row, table.positions.col), types.shape)
    for image, values in zip(cube, mix_frames(table.values, weights, rise.baseline).T, strict=True):
        image.ravel()[places] = values
    glass = cube.mean(axis=(1, 2), where=types >= min(np.nanmax(types), 0), dtype=float)
    cells = bin_known(cube, step := cell_side(types.shape, MAX_CELLS))
    clock: Any = {"times": weights @ table.times, "basis": np.eye(len(groups)), "is_flash": False}
    return SpotCurves.of(cells, cells - glass[:, None, None], step=step, **clock)


def _untyped(types: np.ndarray, panes: np.ndarray, glazing: np.ndarray) -> np.ndarray:
    return (types == -1) & ((panes > 0) | wider_than_cames(glazing & (panes == 0), panes))


def _one_each(name: str, value: Any, n_sources: int) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        return [value] * n_sources
    if len(value) != n_sources:
        raise ParameterError(f"Give ${name} once, or once for each recording.", **{name: ...})
    return value


def _open_photos(photo: Any, points: Any, n_sources: int) -> list[Photo | None]:
    if n_sources == 1 and not (isinstance(points, list | tuple) and len(points) == 1):
        points = [points]  # a list of pairs is not one entry for each recording
    elif n_sources > 1 and points is not None and not isinstance(points, list | tuple):
        raise ParameterError("Give $photo_points once for each recording.", photo_points=...)
    photos, points = (
        _one_each("photo", photo, n_sources),
        _one_each("photo_points", points, n_sources),
    )
    return list(map(Photo.open, photos, points))


def _require_cold_level(part: PreparedRecording, cold: Source | None) -> None:
    if isinstance(cold, str | PathLike):  # its frames are only averaged, so any times will do
        step = probe_recording(cold).n_frames
        cold = read_recording(cold, frame_rate=1, step=step, ignore_stamps=True)
    if cold is not None:
        part.cold = cold.frames.mean(axis=0, dtype=np.float64)
    if not part.has_rise:
        raise ParameterError(
            "It has no frames from before the heating, so the rise is unknown. Pass $cold with a "
            "recording or a still of the cold window.",
            cold=...,
        )


def _require_alike(first: PreparedRecording, other: PreparedRecording) -> None:
    """Join a few pixels of each, to learn which recording is at fault before all are joined."""
    try:
        align_recordings([first.X.iloc[::50], other.X.iloc[::50]])
    except ValueError as error:
        message = f"{error} Map different windows $separately."
        raise ParameterError(message, separately=...) from error


def _require_leading(found: PaneClusterer, names: list[str]) -> None:
    for name, is_leaded in zip(names, found.is_leaded_.values(), strict=True):
        if not is_leaded:
            raise ParameterError(
                f"No leaded window shows in {name}: no net of cames divides it into panes. If it "
                "is a window, draw its panes and pass them as $panes.",
                in_python="make_material_map also sorts the areas of other objects.",
                panes=...,
            )


def _warn_left_out(error: Exception, name: str) -> None:
    warnings.warn(f"{name} is left out. {error}", stacklevel=3)
