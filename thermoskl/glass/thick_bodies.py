"""Tell the stone or wood round a window from its glazing, by the shape of each pixel's curve.

Once the flow from its neighbours is allowed for, a thin sheet loses a steady share of its rise
each second. A thick body draws heat inwards instead, at a rate that falls with time. A slab through
which the heat has already spread is steady too, but far slower than any pane.
"""

import cv2
import numpy as np
from scipy import ndimage

WORKING_SIZE, BLUR = 128, 1.5  # pixels: the shorter side after binning, and the blur at that size
SLOWEST_PANE = 1 / 700  # per second: 6 mm of glass, losing 9 W/(m^2 K) from each face
LEAST_GLAZING = 0.1  # of the warmed area; with less, the object is thick throughout


def find_thick_bodies(
    images: np.ndarray, times: np.ndarray, solid: np.ndarray, is_cooling: bool, warm: np.ndarray
) -> np.ndarray:
    """Flag the thick bodies that reach in from the edge of the ``warm`` area.

    ``images`` are the rise at ``times``, and ``solid`` is that of a semi-infinite solid.
    """
    size = np.round(np.multiply(warm.shape, min(1, WORKING_SIZE / min(warm.shape)))).astype(int)
    seen = _resize(warm, size) > 0.99
    if not seen.any():
        return np.zeros_like(warm)
    images = ndimage.gaussian_filter([_resize(one, size) for one in images], BLUR, axes=(1, 2))
    rates, inflows = _loss_rates(images, times, is_cooling)
    of_solid = _loss_rates(solid[:, None, None], times, is_cooling)[0].ravel()

    # The diffusivity is the one that keeps the rates steadiest.
    slowing, flow = rates[0] - rates[-1], inflows[-1] - inflows[0]
    estimates = np.divide(slowing, flow, out=np.zeros_like(flow), where=flow != 0)[seen]
    weights = np.abs(flow[seen]) + 1e-12
    diffusivity = max(0, np.quantile(estimates, 0.5, weights=weights, method="inverted_cdf"))
    depth = (slowing - diffusivity * flow) / (of_solid[0] - of_solid[-1])  # 1 for the solid
    # Beside a came the allowance for the flow is wrong, so a slab must be slow without it too.
    # The speckle of stone feigns a flow too, but only in specks.
    allowance = ndimage.grey_opening(np.maximum(diffusivity * inflows, 0).mean(axis=0), 5)
    rate = rates.mean(axis=0) + allowance
    slowest = min(SLOWEST_PANE, np.quantile(rates.mean(axis=0)[seen], 0.9) / 2)
    is_solid, is_slab = ndimage.grey_opening([depth > 0.5, rate < slowest], (1, 5, 5))  # no came
    # A solid draws heat from the glass beside it too.
    is_thick = is_slab | ndimage.binary_erosion(is_solid, iterations=2, border_value=1)
    outside = np.pad(~seen[1:-1, 1:-1], 1, constant_values=True)
    is_thick = ndimage.binary_propagation(outside & is_thick, mask=is_thick)
    if np.mean(~is_thick[seen]) < LEAST_GLAZING:
        return np.zeros_like(warm)
    return _resize(is_thick, warm.shape) > 0.5


def _loss_rates(
    images: np.ndarray, times: np.ndarray, is_cooling: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share that is lost each second between the images, and the relative Laplacian."""
    if not is_cooling:  # under a steady lamp, the rate of warming decays as a rise does without
        images = np.diff(images, axis=0) / np.diff(times)[:, None, None]
        times = (times[1:] + times[:-1]) / 2
    images = np.maximum(images, 0.01 * np.abs(images).mean())
    rates = -np.diff(np.log(images), axis=0) / np.diff(times)[:, None, None]
    return rates, np.array(
        [ndimage.laplace(one) / one for one in np.sqrt(images[1:] * images[:-1])]
    )


def _resize(image: np.ndarray, shape: np.ndarray | tuple[int, ...]) -> np.ndarray:
    method = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image.astype(np.float32), (shape[1], shape[0]), interpolation=method)
