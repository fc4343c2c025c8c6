"""Tell a leaded window from another object that happens to fall into regions."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import measure

from thermoskl.core.masks import depth_in
from thermoskl.glass.outlines import Glazing, neighbours

# A came shows as a line if it bends the log rise by this much per binned pixel squared, or this
# many times as much as the middle of a pane does.
LEAST_BEND, BEND_RATIO = 0.02, 4.0


def shows_leading(
    images: np.ndarray, panes: np.ndarray, present: np.ndarray, glazed: np.ndarray
) -> bool:
    """Tell whether the regions are the panes of a leaded window, from images of their rise.

    Other objects fall into one main area, or into islands or ragged ones that no line divides.
    Glass has lead all round, and where some of that is faint, its nearly convex shapes still tell.
    """
    areas = np.bincount(panes.ravel())[1:]
    if areas.max() > 0.5 * areas.sum():
        return False
    solidities = [region.solidity for region in measure.regionprops(panes)]
    is_convex = np.quantile(solidities, 0.5, weights=areas, method="inverted_cdf") > 0.85
    glazing = Glazing(images, panes)
    step = glazing.step
    bend = step**2 * np.max([_bend(image, step) for image in glazing.full_images], axis=0)
    bend = ndimage.maximum_filter(bend, 3 * step)
    usual = np.median(bend[glazing.full_depth > 0.5 * glazing.typical])
    is_narrow = depth_in(panes == 0) < glazing.typical
    is_line = (bend > min(LEAST_BEND, BEND_RATIO * usual)) & is_narrow | ~present
    # The walls between the panes run on through the stone, where no came is expected. But on
    # average each pane must share one whole side with another.
    walls = neighbours(panes)[1]
    walls = walls[(glazed | ~present).take(walls)]
    length = max(len(walls), np.sqrt(areas).sum())
    return bool(is_line.take(walls).sum() / length > (0.5 if is_convex else 0.95))


def _bend(image: np.ndarray, scale: int) -> np.ndarray:
    edge = cv2.BORDER_REFLECT
    smooth = cv2.GaussianBlur(np.log(image, dtype=np.float32), (0, 0), scale, borderType=edge)
    return np.abs(cv2.Laplacian(smooth, -1, borderType=edge))
