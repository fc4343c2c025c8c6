"""The spot curves of overlapping views, as those of one map."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermoskl.core.masks import filled_in
from thermoskl.detection.measuring.spot_curves import SpotCurves, cell_side
from thermoskl.placement.geometry import similarity
from thermoskl.placement.lens import Lens, Warp
from thermoskl.placement.plane import Footprint
from thermoskl.workflow.saved_inspection import SavedInspection

MAX_CELLS = 2**18


def join_spot_curves(views: Sequence[SavedInspection], warps: Sequence[Warp]) -> list[SpotCurves]:
    """Blend the views' curves, over the time that all of them cover; none if no view has any."""
    pairs = zip(views, warps, strict=True)
    placed = [(spots, warp) for view, warp in pairs for spots in view.spot_curves]
    if not placed:
        return []
    first, shape = (
        min((spots for spots, _ in placed), key=lambda s: s.times[-1]),
        warps[0].target.shape,
    )
    step = cell_side(shape, MAX_CELLS)
    grid = Lens(tuple(-(-side // step) for side in shape))
    sums = np.zeros((2, len(first.measured), *grid.shape), np.float32)
    total = np.zeros(grid.shape, np.float32)
    for spots, warp in placed:
        spots = spots.binned(step // spots.step)
        if not (is_known := np.isfinite(spots.excess[0])).any():
            continue
        matrix = np.linalg.inv(_to_pixels(step)) @ warp.matrix @ _to_pixels(spots.step)
        place = Footprint(Warp(Lens(is_known.shape, warp.source.barrel), matrix, grid))
        at_times = np.transpose([np.interp(first.times, spots.times, b) for b in spots.basis.T])
        change = spots.scale * np.linalg.lstsq(first.basis, at_times)[0].astype(np.float32)
        weights = place.weights(is_known)
        total[place.box] += weights
        for joined, stack in zip(sums, (spots.measured, spots.excess), strict=True):
            images = np.tensordot(change, filled_in(stack, is_known).astype(np.float32), 1)
            joined[:, *place.box] += weights * np.array([place.values(image) for image in images])
    sums /= np.where(total > 0, total, np.float32(np.nan))
    clock: Any = {"times": first.times, "basis": first.basis, "is_flash": first.is_flash}
    return [SpotCurves.of(*sums, step=step, onset=first.onset, **clock)]


def _to_pixels(step: int) -> np.ndarray:
    """Return the matrix from a cell's column and row to the x and y of its centre."""
    return similarity([(step - 1) / 2] * 2, step)
