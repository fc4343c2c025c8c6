"""Taps on a finished map: the view that shows a tap best follows it, and the map follows that."""

from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from thermoskl.detection.guiding.guidance import Guide, GuideImages
from thermoskl.detection.guiding.guided import hold_out, judge_marks, remaining_doubt
from thermoskl.detection.guiding.marks import Marks
from thermoskl.detection.network.findings import MIN_AREA, label_regions
from thermoskl.placement.geometry import similarity
from thermoskl.placement.lens import Lens, Warp, outline, pixel_grid, remap
from thermoskl.workflow.areas import NOWHERE, Area, Box, areas_of, widened
from thermoskl.workflow.draft import MARK_COLUMNS, TAPS, Draft, free_part

if TYPE_CHECKING:
    from thermoskl.workflow.inspection_result import Inspection

LOST, GAINED, KEPT = 1, 2, 3  # what becomes of a flagged pixel


class PlacedGuide(NamedTuple):
    """The images of one view, and the ``warps`` that carry them into a map, one after another."""

    images: GuideImages
    warps: tuple[Warp, ...]

    @classmethod
    def cropped(cls, images: GuideImages, box: Box, shape: tuple[int, ...]) -> "PlacedGuide":
        shift = similarity(_corner(box))
        return cls(images, (Warp(Lens(images.defect.shape), shift, Lens(shape)),))

    def to_map(self, points: np.ndarray) -> np.ndarray:
        for warp in self.warps:
            points = warp(points)
        return points

    def from_map(self, points: np.ndarray) -> np.ndarray:
        for warp in reversed(self.warps):
            points = warp.inverse(points)
        return points

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the view's pixels at (n, 2) of the map's, and how far inside the view each lies.

        That is -1 off the object.
        """
        places, is_object = self.from_map(points).round(), self.images.is_object
        last = np.array(is_object.shape[::-1]) - 1
        margins = np.minimum(places, last - places).min(axis=1)
        pixels = np.clip(places, 0, last).astype(int)
        return pixels, np.where(is_object[pixels[:, 1], pixels[:, 0]], margins, -1).clip(-1)


def follow_marks(result: "Inspection", marks: pd.DataFrame, is_added: bool) -> dict[str, Any]:
    """Return the outcome of adding or removing some marks, as an edit holds it."""
    points = marks[["col", "row"]].to_numpy(float)
    margins = np.array([guide.locate(points)[1] for guide in result.guides])
    is_unseen = (margins.max(axis=0) < 0) | ~result.automatic.examined[marks["row"], marks["col"]]
    if is_added and is_unseen.any():
        x, y = points[is_unseen][0]
        raise ValueError(f"The tap at x = {x:g}, y = {y:g} lies outside the examined area.")
    draft, views = Draft(result), margins.argmax(axis=0)
    table = marks[:0] if result.marks is None else result.marks[MARK_COLUMNS]
    before = dict(draft.areas)
    judged: dict[int, dict[str, Any]] = {}
    for view in np.unique(views).tolist():
        own = marks[views == view].assign(is_moved=True)
        others = table[~table["mark"].isin(own["mark"])].assign(is_moved=False)
        every = pd.concat([others, own], ignore_index=True) if len(others) else own
        judged |= _follow_in_view(draft, view, every, is_added)
        table = (every if is_added else others)[MARK_COLUMNS]

    was_dropped = set(result.dropped["defect"])
    numbers = sorted(
        number
        for number, area in draft.areas.items()
        if area is not before.get(number) or (number in was_dropped) != (number in draft.is_dropped)
    )
    areas = [[] if n in draft.is_dropped else draft.areas[n].runs() for n in numbers]
    doubt, is_vouched = draft.automatic.doubt, False
    if doubt and judged and len(result.guides) == 1 and draft.found.any():
        is_found = draft.found[result.examined] > 0
        is_vouched = not remaining_doubt(doubt, pd.DataFrame(judged.values()), is_found)
    rows = list(judged.values())
    return {"numbers": numbers, "areas": areas, "marks": rows, "is_vouched": is_vouched}


def _follow_in_view(
    draft: Draft, view: int, table: pd.DataFrame, is_added: bool
) -> dict[int, dict[str, Any]]:
    """Change a draft as one view's map changes with the marks that are moved. Judge its marks."""
    placed, guide = draft.result.guides[view], _guide(draft.automatic, view)
    pixels, margins = placed.locate(table[["col", "row"]].to_numpy(float))
    table, (cols, rows) = table[margins >= 0], pixels[margins >= 0].T
    marks = Marks((rows, cols), np.arange(len(table)), table["label"].to_numpy(bool))
    is_moved = table["is_moved"].to_numpy(bool)
    fewer = marks.only(~is_moved)
    without, with_all = guide.logits(fewer), guide.logits(marks)
    old, new = (without, with_all) if is_added else (with_all, without)
    _carry_over(draft, placed, np.uint8(LOST) * (old > 0) + np.uint8(GAINED) * (new > 0))

    held_out = table["held_out"].to_numpy(bool, copy=True)
    if is_added:
        held_out[is_moved] = marks.only(is_moved).fit(without > 0)
    else:
        table, marks, held_out = table[~is_moved], fewer, held_out[~is_moved]
    if draft.automatic.doubt:  # only marks that are each held out can vouch for such a map
        held_out = hold_out(guide, marks)
    table = table.assign(verdict=judge_marks(guide, marks, new), held_out=held_out)
    return {row["mark"]: row for row in table[MARK_COLUMNS].to_dict("records")}


def _guide(automatic: "Inspection", view: int) -> Guide:
    """Return a view's guide, which starts from the automatic map as it is shown."""
    if automatic._cache.get("view") != view:
        placed = automatic.guides[view]
        places = placed.to_map(pixel_grid(placed.images.defect.shape)).round()
        cols, rows = np.clip(places, 0, np.array(automatic.score.shape[::-1]) - 1).astype(int).T
        score = np.nan_to_num(automatic.score[rows.T, cols.T], nan=-1).astype(np.float32)
        logits = 2 * np.arctanh(score.clip(-1 + 1e-6, 1 - 1e-6))
        automatic._cache |= {"view": view, "guide": Guide(placed.images, logits)}
    return automatic._cache["guide"]


def _carry_over(draft: Draft, placed: PlacedGuide, fates: np.ndarray) -> None:
    """Apply what becomes of a view's pixels to the findings that no person has decided."""
    regions = label_regions(fates > 0)
    changed = np.unique(regions[(fates == LOST) | (fates == GAINED)])
    if not len(changed):
        return
    part = Area.of(np.isin(regions, changed))
    rim = placed.to_map(outline(part.mask.shape) + _corner(part.box))
    (left, top), (right, bottom) = rim.min(axis=0).astype(int), rim.max(axis=0).astype(int)
    box, _ = widened((slice(top, bottom), slice(left, right)), 3, draft.found.shape)
    grid = pixel_grid(draft.found[box].shape) + _corner(box)
    fates = remap(fates, placed.from_map(grid).astype(np.float32), cv2.INTER_NEAREST)

    # Carried there and back, an outline may move by a pixel.
    is_lost = ndimage.maximum_filter(fates == LOST, 3) & (fates <= LOST)
    for number in np.setdiff1d(draft.found[box][fates == LOST], [0]).tolist():
        if not draft.rows[number]["confirmed"]:
            rest = draft.areas[number].joined(Area.of(is_lost, box), is_added=False)
            is_gone = np.sum((draft.found[box] == number) & (fates > LOST)) < MIN_AREA
            draft.outline(number, Area(NOWHERE, rest.mask[NOWHERE]) if is_gone else rest, TAPS)
    for piece in areas_of(label_regions(fates == GAINED)).values():
        rows, cols = (
            slice(outer.start + side.start, outer.start + side.stop)
            for outer, side in zip(box, piece.box, strict=True)
        )
        _gain(draft, Area((rows, cols), piece.mask))


def _gain(draft: Draft, area: Area) -> None:
    """Give pixels to the finding that taps took them from, to one beside them, or to a new one."""
    for number in sorted(draft.is_dropped):
        if 2 * area.joined(draft.areas[number], is_added=False).size < area.size:
            if draft.rows[number]["outline"] != TAPS:  # a person dropped it
                return
            if (own := free_part(draft.areas[number], draft.found, draft.result)).size:
                draft.outline(number, own, TAPS)
                return
    if (area := free_part(area, draft.found, draft.result)).size < MIN_AREA:
        return
    outer, _ = widened(area.box, 1, draft.found.shape)
    beside = draft.found[outer][ndimage.maximum_filter(area.within(outer), 3)]
    if not beside.any():
        draft.outline(draft.next_number, area, TAPS)
    elif not draft.rows[number := int(np.bincount(beside[beside > 0]).argmax())]["confirmed"]:
        draft.outline(number, draft.areas[number].joined(area), TAPS)


def _corner(box: Box) -> np.ndarray:
    return np.array([box[1].start, box[0].start], float)
