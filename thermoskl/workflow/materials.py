"""From the recordings of a window to its types of glass."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.pipeline import Pipeline

from thermoskl.core.concat import align_recordings
from thermoskl.core.errors import ParameterError
from thermoskl.core.recording import Recording
from thermoskl.core.reshaping import to_image
from thermoskl.core.table import as_table
from thermoskl.glass.clusterer import PaneClusterer
from thermoskl.glass.outlines import depth_in_pane, inradii, wider_than_cames
from thermoskl.glass.panes import describe_panes
from thermoskl.glass.pipeline import make_material_map
from thermoskl.io.options import takes_read_options
from thermoskl.io.reading import probe_recording, read_recording
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.decimation import Source
from thermoskl.preprocessing.prepare import (
    PreparedRecording,
    prepare_recording,
    read_marks,
    source_name,
)
from thermoskl.report.content import Report
from thermoskl.report.materials import material_headline, material_report
from thermoskl.report.photo import AlignedPhoto
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.provenance import trace
from thermoskl.workflow.result import Result
from thermoskl.workflow.summarising import summarise

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class MaterialMap(Result):
    """The result of `map_materials`. In a notebook it shows its report.

    Attributes
    ----------
    types : ndarray of shape (height, width), or a dict of them by name for several recordings
        The type of glass from 0; -1 on cames, stone and glass without a type; NaN where masked.
    untyped : ndarray of bool, or a dict of them
        The glass without a type: panes that are too small, and areas that could not be outlined.
    panes : DataFrame
        As from `describe_panes`.
    recordings : list of PreparedRecording
    model : Pipeline
        The fitted `make_material_map`.
    left_out : list of str
        The recordings that could not be used.
    """

    types: Any
    untyped: Any
    panes: pd.DataFrame
    recordings: list[PreparedRecording]
    model: Pipeline
    left_out: list[str]
    pixel_size: float | None

    @property
    def headline(self) -> str:
        """The finding in one sentence."""
        if any(part.motion.status == "unsteady" for part in self.recordings):
            return "The recording is too unsteady to trust this map. Record again from a tripod."
        return material_headline(self.model["paneclusterer"], self.untyped_share)

    @property
    def untyped_share(self) -> float:
        """The share of the glass in view that has no type."""
        typed = sum(np.sum(image >= 0) for image in _each(self.types))
        untyped = sum(image.sum() for image in _each(self.untyped))
        return float(untyped / max(typed + untyped, 1))

    def __str__(self) -> str:
        return f"{', '.join(part.name for part in self.recordings)}: {self.headline}"

    def _report(self) -> Report:
        found, images = self.model["paneclusterer"], (_each(self.types), _each(self.untyped))
        n_parts = len(self.recordings)
        summaries = [
            summarise(part, np.isfinite(types), n_parts)
            for part, types in zip(self.recordings, images[0], strict=True)
        ]
        curves = list(map(_pane_curves, self.recordings, found.panes_.values()))
        report = material_report(
            summaries, curves, *images, self.untyped_share, self.panes, found, self.pixel_size
        )
        if names := ", ".join(self.left_out):
            report.finding.append(f"Left out, since they could not be used: {names}.")
        return replace(report, headline=self.headline)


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
    labels = model.fit_predict(X)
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
        panes=table if others else table.assign(recording=first.name),
        recordings=[first, *others],
        model=model,
        left_out=left_out,
        pixel_size=pixel_size,
        photos=[_align(picture, *images) for picture, *images in views if picture],
        provenance=trace("map_materials", arguments),
    )


def _each(images: Any) -> list[np.ndarray]:
    return list(images.values()) if isinstance(images, dict) else [images]


def _pane_curves(recording: PreparedRecording, panes: np.ndarray) -> pd.DataFrame:
    """Return a column for each pane: the rise of its middle, which the cames disturb least."""
    depth = depth_in_pane(panes)
    is_middle = depth > np.r_[0, inradii(panes, depth)][panes] / 2
    times, curves = recording.rise.means(np.where(is_middle, panes, -1))
    return pd.DataFrame(curves, times)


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


def _align(photo: Photo, panes: np.ndarray, types: np.ndarray) -> AlignedPhoto:
    """Align by the panes' outlines, which are sharper than any frame.

    The window's own edge may be found a little off. Between two panes, such errors cancel.
    """
    reach = 2 * (min(panes.shape) // 25) + 1
    is_inner = ndimage.minimum_filter(ndimage.maximum_filter(panes > 0, reach), 2 * reach - 1)
    return photo.align(np.where(np.isfinite(types), 0.3 + (panes > 0), np.nan), is_inner)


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
