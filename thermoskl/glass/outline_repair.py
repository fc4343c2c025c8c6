"""Correct the outlines by how the window cools, which shows all lead and hardly any paint."""

import numpy as np
from scipy import ndimage, sparse
from skimage import measure, segmentation

from thermoskl.core.masks import depth_in
from thermoskl.glass.cooling import Cooling
from thermoskl.glass.outlines import SPRAWL, Glazing, in_reading_order, neighbours, shapes

HALO = 3  # binned pixels of glass beside a break that are flagged with it
FAINT_WALL = 0.15  # of a usual wall's break; a fainter one is a line of paint


def repair_outlines(images: np.ndarray, durations: np.ndarray, panes: np.ndarray) -> np.ndarray:
    """Join the regions that only paint divides, and divide those that lead or a crack crosses."""
    if panes.max() < 2:
        return panes
    glazing = Glazing(images, panes)
    breaks = Cooling(glazing, durations).breaks()
    joined = _join(panes, glazing.enlarge(ndimage.maximum_filter(breaks, 3)), glazing)
    return in_reading_order(_divide(joined, breaks, glazing))


def _join(panes: np.ndarray, breaks: np.ndarray, glazing: Glazing) -> np.ndarray:
    sides, pixels = neighbours(panes)
    pairs, wall = np.unique(sides, axis=0, return_inverse=True)
    strength = ndimage.median(breaks.ravel()[pixels], wall, np.arange(len(pairs)))
    is_faint = strength < min(FAINT_WALL * np.median(breaks.ravel()[pixels]), 3)
    # A short wall may be the gap in a came, and a wide one the frame or a pane that was missed.
    gap = depth_in(panes == 0).ravel()[pixels]
    is_faint &= np.bincount(wall, gap < 0.4 * glazing.typical) > glazing.typical
    if not is_faint.any():
        return panes
    links = sparse.coo_array((is_faint[is_faint], tuple(pairs[is_faint].T)), (panes.max() + 1,) * 2)
    joined = sparse.csgraph.connected_components(links)[1][panes]
    seams = np.zeros(panes.size, bool)
    seams[pixels[is_faint[wall]]] = True
    reach = 0.4 * glazing.typical
    near = depth_in(~seams.reshape(panes.shape)) < reach
    is_clear = breaks < 0.5 * np.median(breaks.ravel()[pixels])
    return np.where(near & is_clear, segmentation.expand_labels(joined, reach), joined)


def _divide(panes: np.ndarray, breaks: np.ndarray, glazing: Glazing) -> np.ndarray:
    regions = panes[:: glazing.step, :: glazing.step]
    plain = ndimage.binary_opening(ndimage.grey_closing(breaks, 3) < 1, np.ones((3, 3)))
    pieces = measure.label(regions * plain, connectivity=1)
    if not pieces.any():
        return panes
    radii, _, length = shapes(pieces)
    is_large = radii >= max(2, 0.25 * glazing.typical / glazing.step)
    region_of = np.zeros(len(radii) + 1, int)
    region_of[pieces] = regions
    is_divided = np.bincount(region_of[1:][is_large], minlength=panes.max() + 1) > 1
    is_kept = np.r_[False, is_large & (length < 2 * SPRAWL)] & is_divided[region_of]
    if not is_kept.any():
        return panes
    grown = segmentation.expand_labels(
        glazing.enlarge(pieces * is_kept[pieces]), HALO * glazing.step
    )
    grown[(region_of[grown] != panes) | segmentation.find_boundaries(grown, mode="inner")] = 0
    return np.where(is_divided[panes], (grown + panes.max()) * (grown > 0), panes)
