"""From labels to the regions that a splitter keeps whole: defects with their rims, and patches."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from thermoskl.core._layout import Positions
from thermoskl.core.masks import nearest_present

NEIGHBOURS = np.ones((3, 3), bool)  # pixels are joined by a side or a corner


def find_sound(values: np.ndarray, positions: Positions, sound: Any = "auto") -> np.ndarray:
    """Flag the pixels whose value is missing or ``sound``.

    "auto" is the value, if any, that surrounds most of the other pixels. A table of defects alone
    has none, so a class of defects that is called 0 is not taken for sound material.
    """
    codes, names = pd.factorize(values)
    is_known = codes >= 0
    if not (isinstance(sound, str) and sound == "auto"):
        return ~is_known | np.isin(codes, [n for n, name in enumerate(names) if name == sound])
    commonest = np.argsort(-np.bincount(codes[is_known]), kind="stable")[:3]
    for code in commonest if is_known.all() else [-1, *commonest]:
        others = is_known & (codes != code)
        if _enclosed_by(codes == code, positions)[others].sum() > others.sum() / 2:
            return ~others
    return ~is_known


def number_defects(is_defect: np.ndarray, positions: Positions) -> np.ndarray:
    """Number the connected regions of all recordings from 1; other pixels get 0."""
    numbers = np.zeros(len(is_defect), int)
    for here, pixels, image in positions.images(is_defect):
        regions = ndimage.label(image, NEIGHBOURS)[0][pixels]
        numbers[here] = np.where(regions > 0, regions + numbers.max(), 0)
    return numbers


def with_rims_and_patches(
    defects: np.ndarray, positions: Positions, rim: int, patch_size: int
) -> np.ndarray:
    """Give each sound pixel the number of the nearest defect within ``rim``, or of its patch."""
    regions = defects.max() + 1 + positions.patches(patch_size)
    for here, pixels, image in positions.images(defects):
        if image.any():
            nearest = image[nearest_present(image > 0)][pixels]
            is_near = ndimage.maximum_filter(image, 2 * rim + 1, mode="constant")[pixels] > 0
            regions[here] = np.where(is_near, nearest, regions[here])
    return regions


def widen(chosen: np.ndarray, positions: Positions, gap: int) -> np.ndarray:
    """Flag the pixels within ``gap`` rows and columns of a chosen pixel of their recording."""
    near = np.empty_like(chosen)
    for here, pixels, image in positions.images(chosen):
        near[here] = ndimage.maximum_filter(image, 2 * gap + 1, mode="constant")[pixels]
    return near


def _enclosed_by(chosen: np.ndarray, positions: Positions) -> np.ndarray:
    """Flag the pixels within the bounding box of any connected region of the chosen ones."""
    enclosed = np.empty_like(chosen)
    for here, pixels, image in positions.images(chosen):
        for box in ndimage.find_objects(ndimage.label(image, NEIGHBOURS)[0]):
            image[box] = True
        enclosed[here] = image[pixels]
    return enclosed
