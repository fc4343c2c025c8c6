"""From overlapping views to one map of the whole object."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thermoskl.core.errors import ParameterError
from thermoskl.core.recording import Recording
from thermoskl.io.points import read_positions
from thermoskl.placement.layout import PlacementError
from thermoskl.placement.lens import Lens
from thermoskl.placement.plane import frame_views
from thermoskl.placement.ties import Tie, given_tie, offset_tie
from thermoskl.workflow.inspection_result import Inspection
from thermoskl.workflow.joining import find_poses, join_views
from thermoskl.workflow.loading import ViewLoader
from thermoskl.workflow.mosaic_result import Mosaic
from thermoskl.workflow.mosaic_taps import follow_taps, split_taps
from thermoskl.workflow.photo import Photo

POINT_COLUMNS = ["view", "x", "y", "other_view", "other_x", "other_y"]
MOST_EMPTY = 50  # times the views' pixels: a larger map comes from a mistake in the offsets

log = logging.getLogger(__name__)


def stitch(
    inspections: Iterable[Any],
    *,
    offsets: Any = None,
    points: Any = None,
    photo: Any = None,
    photo_points: Any = None,
    **options: Any,
) -> Mosaic:
    """Join overlapping views into one map, as ``thermoskl inspect --stitch`` does.

    The views are placed by the paint that they share, in any order. They should overlap by a
    quarter, be turned by less than 12 degrees against each other, and be filmed from about the
    same distance unless each has its own ``pixel_size``. The lens's radial distortion is measured
    and undone. A view whose place is in doubt is an error. See :doc:`/whole-wall`.

    Parameters
    ----------
    inspections : iterable of Inspection, of folders that hold saved ones, or of recordings
        Only their maps are kept, so paths or a generator need memory for one recording at a time.
    offsets : path or rows of (x, y), optional
        Where each view's top left corner lies, in pixels, for views that share no detail. A CSV
        file has rows of ``view, x, y``, and may leave views out. Paint corrects rough offsets,
        and refuses wrong ones.
    points : path or rows of (view, x, y, other_view, other_x, other_y), optional
        The same spots in two views. A view is given by its name, or by its number from 1.
    photo, photo_points : optional
        As for `inspect_recording`, for the whole map.
    **options
        For `inspect_recording`. ``mask``, ``labels``, ``defective`` and ``sound`` may be lists with
        one for each view. Taps that are given once are in the map's own coordinates.

    Returns
    -------
    Mosaic
        An `Inspection`, in which each defect is counted once.

    Examples
    --------
    >>> import thermoskl as tk
    >>> void = {"row": 36, "col": 60, "diameter": 0.05, "depth": 0.004}
    >>> wall = tk.datasets.make_mural_views((1, 2), (64, 64), 60, defects=[void], random_state=0)
    >>> tk.stitch(wall.recordings)
    <Mosaic: 1 gap was found.>
    """
    arguments = dict(locals())
    if isinstance(inspections, str | PathLike | Recording | Inspection):
        inspections = [inspections]
    picture = Photo.open(photo, photo_points)
    offsets = None if offsets is None else _read_offsets(offsets)
    points = None if points is None else read_positions(points, "points", POINT_COLUMNS)
    taps, rest = split_taps(options)
    if taps:  # the views that they fall on are inspected again, once they are placed
        inspections = list(inspections)
    loader = ViewLoader(inspections, rest)
    if not (views := loader.views):
        raise ValueError("There are no views to stitch.")

    log.info("Placing the views")
    names, shapes = [view.name for view in views], [view.found.shape for view in views]
    try:
        layout, pixel_size = find_poses(views, _ties(names, shapes, offsets, points))
    except PlacementError as error:
        raise _explain(error, names) from None
    warps = frame_views(layout.poses, [Lens(shape, layout.barrel) for shape in shapes])
    if np.prod(warps[0].target.shape, dtype=float) > MOST_EMPTY * sum(map(np.prod, shapes)):
        message = "The views would lie far apart. Give $offsets and $points in pixels."
        raise ParameterError(message, offsets=..., points=...)
    if taps:
        views = follow_taps(taps, list(inspections), loader, warps)
    joined = join_views(views, warps, pixel_size)
    centres = np.array([warp(warp.source.centre) for warp in warps])
    table = {
        "recording": names,
        "row": centres[:, 1],
        "col": centres[:, 0],
        "turn": np.degrees(np.arctan2(-layout.poses[:, 1, 0], layout.poses[:, 0, 0])),
        "error": layout.errors,
        "remarks": [" ".join(view.remarks) for view in views],
    }
    return Mosaic(
        **vars(joined),
        caveats=joined.remarks,
        views=pd.DataFrame(table),
        warps=warps,
        misfits=layout.misfits,
        photos=[picture.align(joined.surface)] if picture else [],
        provenance=loader.trace("stitch", arguments | {"inspections": loader.given}),
    )


def _read_offsets(offsets: Any) -> pd.DataFrame:
    """Return rows of view, x and y, from those or from a row of x and y for each view."""
    try:
        return read_positions(offsets, "offsets", ["view", "x", "y"])
    except ParameterError as error:
        with suppress(ParameterError):
            table = read_positions(offsets, "offsets", ["x", "y"])
            return table.assign(view=np.arange(len(table)) + 1)
        raise error from None


def _ties(
    names: Sequence[str],
    shapes: Sequence[tuple[int, ...]],
    offsets: pd.DataFrame | None,
    points: pd.DataFrame | None,
) -> list[Tie]:
    ties = []
    if points is not None:
        numbers = points[["view", "other_view"]].map(lambda view: _find(view, names, "points"))
        for (first, second), rows in points.groupby([numbers["view"], numbers["other_view"]]):
            own, other = np.hsplit(rows[["x", "y", "other_x", "other_y"]].to_numpy(float), 2)
            ties.append(given_tie(first, second, own, other))
    if offsets is not None:
        views = [_find(view, names, "offsets") for view in offsets["view"]]
        places = offsets[["x", "y"]].to_numpy(float)
        for n in range(1, len(views)):
            nearest = np.linalg.norm(places[:n] - places[n], axis=1).argmin()
            offset = places[n] - places[nearest]
            ties.append(offset_tie(views[nearest], views[n], offset, shapes[views[n]]))
    if any(tie.first == tie.second for tie in ties):
        raise ParameterError("$offsets or $points join a view to itself.", offsets=..., points=...)
    return ties


def _find(view: Any, names: Sequence[str], parameter: str) -> int:
    """Return the index of a view, given its name, with or without the suffix, or its number."""
    text = view if isinstance(view, str) else f"{view:g}"
    for spellings in (
        names,
        [Path(name).stem for name in names],
        [str(n + 1) for n in range(len(names))],
    ):
        if spellings.count(Path(text).name) == 1:
            return spellings.index(Path(text).name)
    message = f"${parameter} names a view {text}, which is none of {', '.join(names)}."
    raise ParameterError(message, **{parameter: ...})


def _explain(error: PlacementError, names: Sequence[str]) -> ParameterError:
    if error.conflict:
        first, second = (names[view] for view in error.conflict)
        if error.is_given:
            message = (
                f"The paint of {first} and {second} refutes the places that were given. Check "
                "that $offsets and $points are in pixels and name the right views."
            )
            return ParameterError(message, offsets=..., points=...)
        cause = f"{first} and {second} do not agree where they would overlap"
    else:
        cause = (
            f"the place of {', '.join(names[view] for view in error.loose)} is in doubt. There is "
            "no overlap with the rest, or the overlap is too plain, or its pattern repeats"
        )
    message = (
        f"The views cannot be stitched: {cause}. Check the views, or give $offsets or $points."
    )
    return ParameterError(message, offsets=..., points=...)
