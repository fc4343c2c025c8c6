"""Finding and naming the changes between two maps of one object."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.morphology import isotropic_opening

from thermoskl.core.masks import filled_in
from thermoskl.detection.measuring.defects import border_of
from thermoskl.detection.measuring.edges import has_moved_out, lacks_edge
from thermoskl.detection.network.findings import MIN_AREA, label_regions
from thermoskl.detection.sensitivity.construction import FarSide
from thermoskl.detection.sensitivity.result import THINNEST

SURE = 0.6  # of the score, which is a probability of 80%: a finding mostly under it is doubtful
ALIKE = 0.8  # of one recording's reach; if the other sees less deep, it cannot show a change
WAVER = 0.7  # pixels by which an outline moves all round from one recording to the next
MARGIN = 40  # pixels around a defect, in which the recordings' scatter is measured
GROWTHS = (2, 3, 4, 6, 9, 14, 20)  # pixels by which an outline is moved, to see what would show
COLUMNS = [
    "defect", "change", "row", "col", "area_before", "area_after", "area_gained", "area_lost",
    "is_doubtful", "least_growth",
]  # fmt: skip


class AlignedMap(NamedTuple):
    """One inspection, on the grid that both share.

    ``score`` is NaN where nothing was examined. ``contrasts`` are (n_depths, height, width), and
    ``reach`` is how deep the recording saw at each pixel, or NaN if that is not known. ``depth`` is
    that of a pixel's finding, infinite if it is not known, and 0 off the findings.
    """

    found: np.ndarray
    score: np.ndarray
    contrasts: np.ndarray
    reach: np.ndarray
    depth: np.ndarray

    def is_sure(self, area: np.ndarray) -> bool:
        """Tell whether the map is sure of a defect in the examined part of an area."""
        return bool(np.nansum(np.sign(self.score[area] - SURE)) > 0)


class Parting(NamedTuple):
    """A gap under the whole view, which only one of two visits shows."""

    is_later: bool
    is_sure: bool


def find_parting(before: FarSide, after: FarSide) -> Parting | None:
    """Tell whether one visit holds heat back everywhere, at a depth where the other does not.

    Such a gap has no edge, so only the mean curves show it.
    """
    for is_later, own, other in (True, after, before), (False, before, after):
        if own.best < THINNEST * other.least:
            return Parting(is_later, bool(own.most < THINNEST * other.least))
    return None


class _Pair(NamedTuple):
    """Two inspections. ``inner`` flags where both have good contrasts."""

    first: AlignedMap
    other: AlignedMap
    inner: np.ndarray
    error: float

    def swapped(self) -> "_Pair":
        return self._replace(first=self.other, other=self.first)

    def around(self, area: np.ndarray) -> tuple["_Pair", tuple[slice, ...]]:
        """Return the pair near an area, and the box that this is."""
        box = tuple(
            slice(max(at.min() - MARGIN, 0), at.max() + MARGIN + 1) for at in np.nonzero(area)
        )
        first, other = (
            AlignedMap(*(image[..., box[0], box[1]] for image in each)) for each in self[:2]
        )
        return self._replace(first=first, other=other, inner=self.inner[box]), box

    def only_in_first(self, defect: np.ndarray, core: np.ndarray) -> np.ndarray:
        """Flag the parts of the first's defect that the other shows to be sound.

        ``core`` is the part that both have.
        """
        zones, flagged = defect & self.inner, np.zeros_like(defect)
        if core.any():  # an outline wavers by a pixel between recordings
            zones = isotropic_opening(zones & ~core, max(1.0, self.error))
        labels = label_regions(zones)
        for number in np.flatnonzero(np.bincount(labels.ravel())[1:] >= MIN_AREA) + 1:
            if self._is_changed(zone := labels == number, core):
                flagged |= zone
        # A defect that is new or gone is so as a whole.
        return defect if flagged.any() and not core.any() else flagged

    def rim(self, defect: np.ndarray, smaller: np.ndarray) -> np.ndarray:
        """Flag what the first's defect has more, if it has grown thinly but all round."""
        first, other, core = self.first, self.other, defect & smaller
        growth = np.sqrt(defect.sum() / np.pi) - np.sqrt(smaller.sum() / np.pi)
        sound = (first.found == 0) & (other.found == 0)
        is_grown = (
            growth > max(WAVER, self.error)
            and first.is_sure(defect)
            and other.is_sure(smaller)
            and has_moved_out(first.contrasts, other.contrasts, defect, core, sound, self.inner)
        )
        return defect & ~smaller & is_grown

    def _is_changed(self, zone: np.ndarray, core: np.ndarray) -> bool:
        first, other, inner = self.first, self.other, self.inner
        # A recording that saw less deep than the defect lies says nothing of it.
        needed = min(ALIKE * np.median(first.reach[zone]), first.depth[zone | core].max())
        if not first.is_sure(zone) or np.median(other.reach[zone]) < needed:
            return False
        sound, beside = (first.found == 0) & inner, ndimage.maximum_filter(zone, 3)
        if 2 * np.sum(beside & sound) >= np.sum(beside & core):
            is_even = ~ndimage.maximum_filter(other.found > 0, 7)
            return lacks_edge(first.contrasts, other.contrasts, zone, sound, inner, is_even)
        # It lies within the defect, so only the other recording has an edge there.
        return lacks_edge(other.contrasts, first.contrasts, core, zone, inner, ~sound)

    def least_growth(self, defect: np.ndarray, core: np.ndarray) -> float:
        """Enlarge a defect in the first's images until that shows. Return by how many pixels."""
        centre, radius = np.mean(np.nonzero(defect), axis=1), np.sqrt(defect.sum() / np.pi)
        for growth in GROWTHS:
            scale = radius / (radius + growth)
            images = np.array([defect, np.nan_to_num(self.first.score), *self.first.contrasts])
            area, score, *contrasts = (
                ndimage.affine_transform(image, [scale] * 2, centre * (1 - scale), order=0)
                for image in images
            )
            grown = self.first._replace(found=area, score=score, contrasts=np.array(contrasts))
            if self._replace(first=grown).only_in_first(area > 0, core).any():
                return growth
        return np.inf


def find_changes(
    before: AlignedMap, after: AlignedMap, error: float
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Return the later defects under the earlier numbers, the map of changes, and their table.

    The inspections are aligned to within ``error`` pixels. The map is 1 where a defect has
    appeared, -1 where one has gone, 0 elsewhere, and NaN unless both saw the object.
    """
    common = np.isfinite(before.score + after.score)
    inner = ~ndimage.maximum_filter(border_of(common), 3) & common  # contrasts at a border are poor
    whole = _Pair(after, before, inner, error)
    renumbered = _renumber(whole)
    change_map, rows = np.where(common, 0.0, np.nan), []
    for number in np.setdiff1d(np.union1d(before.found, renumbered), [0]).tolist():
        old, new = before.found == number, renumbered == number
        row, col = np.mean(np.nonzero(old if old.any() else new), axis=1)
        is_doubtful = not (before.is_sure(old) or after.is_sure(new))
        pair, box = whole.around(old | new)
        old, new = old[box] & common[box], new[box] & common[box]
        change, gained, lost = _name(pair, old, new)
        change_map[box][gained], change_map[box][lost] = 1, -1
        # Where the maps differ but the recordings do not, the earlier outline stands.
        area = old.sum() if old.any() or gained.any() else new.sum()
        areas = area, area + gained.sum() - lost.sum(), gained.sum(), lost.sum()
        is_tried = change == "unchanged" and not is_doubtful
        growth = pair.least_growth(new, old) if is_tried else np.nan
        rows.append((number, change, row, col, *areas, is_doubtful, growth))
    return renumbered, change_map, pd.DataFrame(rows, columns=COLUMNS)


def with_whole_view(
    before: np.ndarray,
    after: np.ndarray,
    change_map: np.ndarray,
    table: pd.DataFrame,
    parting: Parting,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, pd.DataFrame]:
    """Add a gap under the whole view to the defects of both visits, their changes and their table.

    It takes all of the compared area that no other defect has.
    """
    rest = np.isfinite(change_map) & (before == 0) & (after == 0)
    area, number = rest.sum(), max(before.max(), after.max()) + 1
    step = parting.is_sure * (1 if parting.is_later else -1)
    areas = area * (step <= 0), area * (step >= 0), area * (step > 0), area * (step < 0)
    change = ("uncertain", "new", "gone")[step]
    row = number, change, *np.mean(np.nonzero(rest), axis=1), *areas, False, np.nan
    found = [before, after]
    found[parting.is_later] = np.where(rest, number, found[parting.is_later])
    table = pd.DataFrame([*table.itertuples(index=False), row], columns=COLUMNS)
    return found[0], found[1], np.where(rest, step, change_map), table


def _name(pair: _Pair, old: np.ndarray, new: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    """Return what has become of one defect, and the areas that it has gained and lost."""
    gained, lost = pair.only_in_first(new, old & new), pair.swapped().only_in_first(old, old & new)
    if np.sum((old | new) & pair.inner) < MIN_AREA:
        return "not compared", gained, lost
    if not (old.any() and new.any()):
        return "new" if gained.any() else "gone" if lost.any() else "uncertain", gained, lost
    if not (gained | lost).any():
        gained, lost = pair.rim(new, old), pair.swapped().rim(old, new)
    if not (gained | lost).any():
        return "unchanged", gained, lost
    if gained.sum() > lost.sum():
        return "grown", new & ~old, lost
    return "shrunk", gained, old & ~new


def _renumber(pair: _Pair) -> np.ndarray:
    """Give each later defect the numbers of the earlier ones that it continues, or else a new one.

    Defects that have merged share out the pixels, and the pieces of one keep its number.
    """
    after, before = pair.first, pair.other
    renumbered, unused = np.zeros_like(after.found), before.found.max() + 1
    near = np.where(before.found > 0, before.found, ndimage.maximum_filter(before.found, 3))
    for number in np.setdiff1d(after.found, [0]):
        new = after.found == number
        touched = np.setdiff1d(before.found[new] if before.found[new].any() else near[new], [0])
        olds = {each: before.found == each for each in touched}
        sure = [each for each, old in olds.items() if before.is_sure(old)]
        kept = [each for each in sure or olds if not _overrules(pair, olds[each], new)]
        earlier = np.where(new & np.isin(near, kept), near, 0)
        if earlier.any():
            renumbered[new] = filled_in(earlier, earlier > 0)[new]
        else:
            renumbered[new], unused = unused, unused + 1
    return renumbered


def _overrules(pair: _Pair, old: np.ndarray, new: np.ndarray) -> bool:
    """Tell whether one of two findings is doubtful, and the other is new or gone in spite of it."""
    if (is_sure := pair.first.is_sure(new)) == pair.other.is_sure(old):
        return False
    pair, box = (pair if is_sure else pair.swapped()).around(old | new)
    defect = (new if is_sure else old)[box]
    return bool(pair.only_in_first(defect, np.zeros_like(defect)).any())
