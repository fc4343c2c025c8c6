"""From two inspections of one object to what has changed between them."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thermoskl.core.errors import ParameterError
from thermoskl.detection.measuring.changes import (
    AlignedMap,
    find_changes,
    find_parting,
    with_whole_view,
)
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.detection.sensitivity.result import POOR
from thermoskl.io.points import read_positions
from thermoskl.placement.geometry import zoom_at
from thermoskl.placement.plane import Footprint
from thermoskl.report.alignment import describe_error
from thermoskl.report.changes import ChangeMap, change_headline, change_report
from thermoskl.report.content import Report
from thermoskl.report.sensitivity import depth_words, held_back, promise
from thermoskl.workflow.loading import ViewLoader
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.result import Result
from thermoskl.workflow.saved_inspection import SavedInspection
from thermoskl.workflow.visits import align_visits, misaligned

POINT_COLUMNS = ["x", "y", "after_x", "after_y"]
SITE = ("object", "place")  # the details that a comparison takes over
LEAST_COMMON = 64  # pixels

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class Comparison(ChangeMap, Result):
    """The result of `compare_inspections`. In a notebook it shows its report.

    All images and positions are those of the earlier inspection.

    Attributes
    ----------
    changes : DataFrame
        A row for each defect:

        ``defect``
            Its number in the earlier inspection. New defects get the next numbers.
        ``change``
            "new", "gone", "grown", "shrunk" or "unchanged"; "uncertain" if it was found only once
            but the recordings do not clearly differ; "not compared" if only one took it in.
            A gap under the whole view is one defect, in the last row.
        ``row``, ``col``
            Its centroid.
        ``area_before``, ``area_after``
            In pixels, within what both examined. They differ only by what has changed: where the
            maps differ but the recordings do not, the earlier outline stands.
        ``area_gained``, ``area_lost``
            The parts that have changed. All four areas come again with ``_mm2``.
        ``is_doubtful``
            Whether neither inspection is sure of it.
        ``least_growth``
            For an unchanged defect, by how many pixels its outline had to be moved outwards in the
            later images to be called grown. It is infinite if 20 were not enough.
    dates : (str, str)
        The day on which each was recorded, if its file says so; or else the date in its details.
    change_map : ndarray of shape (height, width)
        1 where a defect has appeared, -1 where one has gone, 0 elsewhere, NaN where not compared.
    found_before, found_after : ndarray of int, shape (height, width)
        The defects of each inspection, under the table's numbers.
    pose : ndarray of shape (3, 3)
        From the later inspection's (x, y, 1) to the earlier one's; the nearest matrix, if a lens
        distorts.
    error : float
        Of the alignment, in pixels, where it is greatest. NaN if nothing checks it.
    """

    pose: np.ndarray

    @property
    def headline(self) -> str:
        """What has changed, or else how small a change would have shown."""
        return change_headline(self)

    def __str__(self) -> str:
        return f"{' and '.join(self.names)}: {self.headline}"

    def _report(self) -> Report:
        return change_report(self)


def compare_inspections(
    before: Any,
    after: Any,
    *,
    points: Any = None,
    offset: tuple[float, float] | None = None,
    photo: Any = None,
    photo_points: Any = None,
    **options: Any,
) -> Comparison:
    """Tell which defects are new, gone, grown or shrunk, as ``thermoskl compare`` does.

    The two are aligned by their paint. A difference between their maps counts only where the
    recordings' own contrasts differ too at its edge, by more than elsewhere. See
    :doc:`/whole-wall`.

    Parameters
    ----------
    before, after : Inspection, folder that holds a saved one, or recording
        Either may come from `stitch`.
    points : path or rows of (x, y, after_x, after_y), optional
        The same spots in both, if they share no detail. Four or more also undo perspective.
    offset : (x, y), optional
        In place of points: where the later view's top left corner lies in the earlier one, in
        pixels. It is (0, 0) if the camera has not moved.
    photo, photo_points : optional
        As for `inspect_recording`, with points in the earlier view.
    **options
        For `inspect_recording`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import thermoskl as tk
    >>> void = {"row": 30, "col": 30, "diameter": 0.05, "depth": 0.004}
    >>> before = tk.datasets.make_mural((64, 64), 60, defects=[void], random_state=0)
    >>> after = tk.datasets.make_mural((64, 64), 60, n_defects=0, random_state=0)
    >>> tk.compare_inspections(before.recording, after.recording)
    <Comparison: 1 defect is gone.>
    """
    arguments = dict(locals())
    if offset is not None and points is not None:
        raise ParameterError("Give only one of $points and $offset.", points=..., offset=...)
    shift = None
    if offset is not None:
        shift = read_positions([offset], "offset", ["x", "y"]).to_numpy(float)[0]
    if points is not None:
        points = read_positions(points, "points", POINT_COLUMNS).to_numpy(float)
    picture = Photo.open(photo, photo_points)
    loader = ViewLoader((before, after), options)
    views, parted = list(loader.views), ""
    if parting := find_parting(*(view.sensitivity.far_side for view in views)):
        views[parting.is_later], parted = _as_parted(views[parting.is_later], parting.is_sure)
    earlier, later = views
    for view in views:
        if view.unjudged:
            raise ValueError(f"{view.name} cannot be compared: it is {view.unjudged}.")

    log.info("Comparing")
    alignment = align_visits(earlier, later, points, shift)
    matrix, depths = alignment.warp.nearest_matrix(), earlier.contrast_depths
    first = AlignedMap(
        earlier.found, earlier.score, earlier.contrasts_at(depths), _reach(earlier), _depth(earlier)
    )
    second = _carried_over(later, Footprint(alignment.warp.inverse), first, depths)
    second.score[is_off := misaligned(alignment)] = np.nan
    if np.isfinite(first.score + second.score).sum() < LEAST_COMMON:
        raise ValueError(f"{earlier.name} and {later.name} have no examined area in common.")
    usual_error = np.nan_to_num(alignment.usual_error)
    found_after, change_map, table = find_changes(first, second, usual_error)
    found_before = earlier.found
    if parting:
        found_before, found_after, change_map, table = with_whole_view(
            found_before, found_after, change_map, table, parting
        )
    # A new defect does not get the number of a finding that was dropped.
    last = earlier.found.max()
    n_skipped = max([last, *earlier.dropped.get("defect", [])]) - last
    found_before, found_after = (
        np.where(f > last, f + n_skipped, f) for f in (found_before, found_after)
    )
    table.loc[table["defect"] > last, "defect"] += n_skipped
    pixel_size = earlier.pixel_size or _pixel_size(later, matrix)
    areas = table.filter(like="area") * (1e3 * (pixel_size or np.nan)) ** 2
    given = dict(zip(("before", "after"), loader.given, strict=True))
    remarks = [f"{view.name}: {text}" for view in loader.views for text in view.remarks]
    if is_off.any():
        remarks.append(f"{describe_error(alignment, pixel_size)} That part was not compared.")
    return Comparison(
        changes=table.join(areas.add_suffix("_mm2")),
        change_map=change_map,
        found_before=found_before,
        found_after=found_after,
        pose=np.linalg.inv(matrix),
        error=alignment.error,
        pixel_size=pixel_size,
        names=(earlier.name, later.name),
        dates=(_date(earlier), _date(later)),
        details={
            key: text for key, text in (earlier.details | later.details).items() if key in SITE
        },
        promise=_promise(*loader.views),
        parted=parted,
        surface=earlier.surface,
        aligned=(first, second),
        n_outside=len(np.setdiff1d(later.found, np.append(second.found, 0))),
        remarks=remarks,
        photos=[picture.align(earlier.surface)] if picture else [],
        provenance=loader.trace("compare_inspections", arguments | given),
    )


def _as_parted(view: SavedInspection, is_sure: bool) -> tuple[SavedInspection, str]:
    """Return a view that holds heat back everywhere as showing nothing to be sound, and say so."""
    sensitivity = view.sensitivity
    words = (
        f"Only in {view.name} is heat held back everywhere, at {held_back(view)}, so there the "
        f"whole view {'has' if is_sure else 'may have'} parted or thinned."
    )
    blind = replace(sensitivity, depths=np.zeros_like(sensitivity.depths))
    if is_sure and view.doubt not in (None, Doubt.UNSTEADY):  # the mean curve needs no map
        view = replace(view, found=np.zeros_like(view.found), unjudged="")
    return replace(view, sensitivity=blind), words


def _date(view: SavedInspection) -> str:
    return view.date[:10] or view.details.get("date", "")


def _promise(earlier: SavedInspection, later: SavedInspection) -> str:
    """Say which new gaps would have shown, and how deep one under the whole view is ruled out."""
    local = promise(min(earlier, later, key=lambda view: view.sensitivity.typical))
    least = later.sensitivity.far_side.least
    whole = f"ruled out down to {depth_words(least, later)}" if least else "not ruled out"
    return local and f"{local} One under the whole view is {whole}."


def _carried_over(
    view: SavedInspection, place: Footprint, like: AlignedMap, depths: np.ndarray
) -> AlignedMap:
    found, contrasts = np.zeros_like(like.found), np.zeros_like(like.contrasts)
    score = np.full_like(like.score, np.nan)
    found[place.box] = place.labels(view.found)
    score[place.box] = np.where(place.labels(view.examined), place.values(view.score), np.nan)
    contrasts[:, *place.box] = [place.values(image) for image in view.contrasts_at(depths)]
    reach, depth = np.zeros_like(like.reach), np.zeros_like(like.depth)
    depth[place.box] = place.labels(_depth(view))
    reach[place.box] = place.values(_reach(view))
    return AlignedMap(found, score, contrasts, reach, depth)


def _depth(view: SavedInspection) -> np.ndarray:
    """Return an image of the findings' depths in root seconds. Old folders do not hold them."""
    table = view.defects.reindex(columns=["defect", "diffusion_time"])
    times = table.set_index("defect")["diffusion_time"].reindex(range(view.found.max() + 1))
    depths = np.sqrt(times.fillna(np.inf).to_numpy(np.float32))
    return np.where(view.found > 0, depths[view.found], 0)


def _reach(view: SavedInspection) -> np.ndarray:
    """Return from how deep an echo would show at each pixel, even one too faint to be found.

    That is as deep as the heat went, unless planted gaps were missed far above that depth. No gap
    is planted in a defect, so it gets the usual depth.
    """
    sensitivity = view.sensitivity
    is_planted = (view.found == 0) & sensitivity.is_measured
    planted = np.where(is_planted, sensitivity.deepest, sensitivity.typical)
    return np.fmin(planted / POOR, np.sqrt(sensitivity.duration)).astype(np.float32)


def _pixel_size(later: SavedInspection, matrix: np.ndarray) -> float | None:
    return later.pixel_size and later.pixel_size * zoom_at(matrix, np.zeros(2))
