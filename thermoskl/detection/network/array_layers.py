"""The trained network's layers in numpy."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thermoskl._streaming.blocks import TILE_SIZE, float_dtype, split
from thermoskl._streaming.threads import map_threads
from thermoskl.detection.network.unet import DILATIONS, run_network
from thermoskl.detection.physics.diffusion import block_means

EPSILON = 1e-5  # that torch's batch normalisation adds to a variance
BAND_PIXELS = 2**16  # enough to share among threads


class ArrayNet:
    """The `Layers` of `run_network`, from the `weights` of a trained `SceneNet`."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = {name: array.astype(np.float32) for name, array in weights.items()}

    # It takes a batch of one view. A wrapper would keep the large input alive, and pickle finds a
    # method by its function's name.
    run_network = run_network

    def layer(self, name: str, images: np.ndarray) -> np.ndarray:
        # A layer with numbered parts is a product, any batch normalisation, and a rectifier.
        weights, is_rectified = self.weights, f"{name}.0.weight" in self.weights
        product = f"{name}.0" if is_rectified else name
        kernel = weights[f"{product}.weight"]
        bias = weights.get(f"{product}.bias", np.zeros(len(kernel), kernel.dtype))
        if f"{name}.1.weight" in weights:
            gain = weights[f"{name}.1.weight"] / np.sqrt(weights[f"{name}.1.running_var"] + EPSILON)
            kernel = kernel * gain[:, None, None, None]
            bias = weights[f"{name}.1.bias"] + (bias - weights[f"{name}.1.running_mean"]) * gain
        if kernel.ndim == 2:
            result = images @ kernel.T + bias
        else:
            result = _convolve(images[0], kernel, bias, DILATIONS.get(name, 1))[None]
        return np.maximum(result, 0, out=result) if is_rectified else result

    def pointwise(self, first: str, second: str, images: np.ndarray) -> np.ndarray:
        # What lies between them would be the largest array of all, so it is made in bands.
        (height, width), n_outputs = images.shape[2:], len(self.weights[f"{second}.0.weight"])
        result = np.empty((1, n_outputs, height, width), images.dtype)
        for rows in split(height, max(1, BAND_PIXELS // width)):
            result[:, :, rows] = self.layer(second, self.layer(first, images[:, :, rows]))
        return result

    def shrink(self, images: np.ndarray) -> np.ndarray:
        return bin_pixels(images[0], 2)[None]

    def enlarge(self, images: np.ndarray) -> np.ndarray:
        return unbin_pixels(images[0], 2)[None]

    def squash(self, images: np.ndarray) -> np.ndarray:
        return np.tanh(images)

    def join(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate([first, second], 1)


def _convolve(
    images: np.ndarray, kernel: np.ndarray, bias: np.ndarray, dilation: int
) -> np.ndarray:
    """Correlate (n_in, height, width) with (n_out, n_in, size, size), with zeros around it."""
    (_, height, width), reach = images.shape, dilation * (kernel.shape[-1] // 2)
    rows = kernel.reshape(len(kernel), -1)
    result = np.empty((len(rows), height, width), images.dtype)

    def work(band: slice) -> None:
        around = _padded_band(images, band, reach) if reach else images[:, band]
        shifted = sliding_window_view(around, (band.stop - band.start, width), (1, 2))
        product = rows @ shifted[:, ::dilation, ::dilation].reshape(rows.shape[1], -1)
        np.add(product.reshape(len(rows), -1, width), bias[:, None, None], out=result[:, band])

    bands = split(height, max(1, TILE_SIZE // (rows.shape[1] * width)))
    map_threads(work, bands, rows.shape[1] * height * width)
    return result


def _padded_band(images: np.ndarray, rows: slice, reach: int) -> np.ndarray:
    """Return some rows of a stack with ``reach`` more pixels all round, zero beyond the edge."""
    top, (n_images, _, width) = rows.start - reach, images.shape
    band = np.zeros((n_images, rows.stop + reach - top, width + 2 * reach), images.dtype)
    seen = images[:, max(top, 0) : rows.stop + reach]
    band[:, max(-top, 0) :, reach:-reach][:, : seen.shape[1]] = seen
    return band


def bin_pixels(images: np.ndarray, size: int) -> np.ndarray:
    """Average squares of ``size`` pixels in an image or a stack. The edge fills the last ones."""
    if size == 1:
        return images
    if images.ndim == 3 and images.size > TILE_SIZE:  # one at a time, they stay in the cache
        binned = (bin_pixels(image, size) for image in images)
        each = np.dtype((float_dtype(images), tuple(-(-n // size) for n in images.shape[1:])))
        return np.fromiter(binned, each, len(images))
    missing = [(0, 0)] * (images.ndim - 2) + [(0, -n % size) for n in images.shape[-2:]]
    return block_means(np.pad(images, missing, "edge") if np.any(missing) else images, size)


def unbin_pixels(images: np.ndarray, size: int) -> np.ndarray:
    """Interpolate a stack linearly to ``size`` times its height and width."""
    larger = np.empty((len(images), size * images.shape[1], size * images.shape[2]), images.dtype)
    for image, out in zip(images, larger, strict=True):
        cv2.resize(image, out.shape[::-1], out)
    return larger
