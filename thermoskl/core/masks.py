"""Images of the pixels that a table holds: filling their holes, and telling a fold from a mask."""

from typing import Literal

import cv2
import numpy as np
import scipy  # which loads ndimage only when it is used


def nearest_present(present: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the index that gives each absent pixel of an image its nearest present one's value."""
    search = scipy.ndimage.distance_transform_edt
    return tuple(search(~present, return_distances=False, return_indices=True))


def filled_in(images: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return an image or a stack with absent pixels from `nearest_present`; itself if none is."""
    if present.all():
        return images
    nearest = np.ravel_multi_index(nearest_present(present), present.shape)
    return images.reshape(*images.shape[:-2], -1).take(nearest, axis=-1)


def depth_in(area: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the nearest one outside an area, or a vast one if none."""
    rough = cv2.distanceTransform(area.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.sqrt(np.rint(np.square(rough, dtype=float)))  # so that equal distances stay equal


def deepest_pixel(area: np.ndarray) -> tuple[int, int]:
    """Return the (row, col) deepest inside an area, which its centroid need not be."""
    depth = depth_in(np.pad(area, 1))
    deepest = np.argwhere(depth == depth.max())
    row, col = deepest[len(deepest) // 2] - 1
    return int(row), int(col)


def split_by(present: np.ndarray) -> Literal["pixel", "patch"] | None:
    """Tell how a splitter chose the pixels that are present, or None if they are a mask's."""
    padded = np.pad(present, 1)
    around = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    if np.all(around != present, axis=0).sum() > max(4, 0.05 * present.sum()):
        return "pixel"  # one-pixel holes and islands
    edges = [np.nonzero(image[1:] != image[:-1])[0] for image in (present, present.T)]
    lines = np.concatenate(edges)
    if len(lines) > 0.35 * present.sum() and present.sum() > 16:
        return "patch"
    if min(len(np.unique(some)) for some in edges) < 3:
        return None  # a rectangle or two
    # Larger patches' edges lie on a regular grid, or a gap's width to either side of it. A mask
    # adds edges of its own, so most, not all, must.
    for size in range(5, max(present.shape) // 2 + 1):
        counts = np.sort(np.bincount(lines % size, minlength=size))
        if counts[-1] > 0.6 * len(lines) or counts[-2:].sum() > 0.9 * len(lines):
            return "patch"
    return None
