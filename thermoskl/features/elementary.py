"""Logarithms and angles of images, which numpy is slow at without AVX-512."""

import cv2
import numpy as np

LEAST = 1e-30  # well above where float32 starts to lose digits


def logarithm(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Return ``np.log(values, out=out)`` of a 2-D array."""
    is_plain = values.dtype == np.float32 and values.strides[1] == out.strides[1] == 4
    # OpenCV leaves the logarithm of other numbers undefined.
    if is_plain and values.min() > LEAST and values.max() < np.inf:
        return cv2.log(values, out)
    return np.log(values, out=out, dtype=out.dtype)


def angle(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return ``np.arctan2(y, x)`` of 2-D arrays."""
    with np.errstate(invalid="ignore", over="ignore"):
        acute = np.arctan(np.abs(y) / np.maximum(np.abs(x), np.finfo(x.dtype).tiny))
    acute -= x.dtype.type(np.pi) * (x < 0)
    return np.copysign(acute, y, out=acute)
