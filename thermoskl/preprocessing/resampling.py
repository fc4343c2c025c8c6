"""Shifting an image, with a small turn and zoom, by Lanczos's kernel.

It goes along the rows and then down the columns, several times as fast as OpenCV does both at once.
"""

from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LOBES = 4
UNNOTICED = 1 / 64  # of a pixel


def moved_back(image: np.ndarray, shift: complex, factor: complex) -> np.ndarray:
    """Return at each z the value at ``shift + factor * z``, or at the nearest edge.

    z is ``col + i row`` from the image's centre.
    """
    rows, cols = (np.arange(n) - (n - 1) / 2 for n in image.shape)
    slope = factor.imag / factor.real
    across = shift.real - slope * (rows - shift.imag)
    turned = _stretch(cv2.transpose(image), factor.real + slope * factor.imag, across)
    return _stretch(cv2.transpose(turned), factor.real, shift.imag + factor.imag * cols)


def _stretch(image: np.ndarray, scale: float, offsets: np.ndarray) -> np.ndarray:
    """Return each column's values at ``scale * row`` plus its offset, rows from the middle."""
    growth = (scale - 1) * (np.arange(len(image)) - (len(image) - 1) / 2)[:, None]
    if abs(growth[0, 0]) < UNNOTICED:
        return _slide(image, offsets[None])
    # In this order, whatever the result shows is also in the image between the two steps.
    if scale < 1:
        return _slide(_slide(image, offsets[None]), growth)
    return _slide(_slide(image, growth), offsets[None] / scale)


def _slide(image: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the values that lie further down by these offsets: a row or a column of them."""
    whole = np.rint(offsets).astype(int)
    distances = (np.arange(-LOBES, LOBES + 1)[:, None, None] + whole - offsets).clip(-LOBES, LOBES)
    weights = np.sinc(distances) * np.sinc(distances / LOBES)
    weights = (weights / weights.sum(axis=0)).astype(image.dtype)
    rim = int(np.abs(whole).max()) + LOBES
    padded = cv2.copyMakeBorder(image, rim, rim, 0, 0, cv2.BORDER_REPLICATE)
    shifted, result = sliding_window_view(padded, image.shape)[:, 0], np.empty_like(image)
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(whole.ravel())) + 1, whole.size]):
        band = np.s_[..., start:stop] if len(whole) == 1 else np.s_[..., start:stop, :]
        taps = shifted[rim - LOBES + whole.flat[start] :][: len(weights)]
        np.einsum("krc,krc->rc", taps[band], weights[band], out=result[band])
    return result
