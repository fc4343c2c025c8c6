"""Heat diffusing sideways under a surface, and the emissivity that it gives away."""

from functools import lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

DARKEST = 0.03  # share of the typical signal below which a logarithm is mostly noise
WIDTHS = (0.5, 3.0, 8.0)  # pixels that heat diffuses: the least, the first guess and the most
N_ROUNDS = 5
FOUNDED = 0.3  # of a contour's jumps in emissivity: how much the early image must show of them


def _dct(images: np.ndarray) -> np.ndarray:
    return fft.dctn(images, axes=(-2, -1), norm="ortho")


def _idct(spectra: np.ndarray) -> np.ndarray:
    return fft.idctn(spectra, axes=(-2, -1), norm="ortho", overwrite_x=True)


@lru_cache(16)
def _wavenumbers(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return k^2 down and across for an image's cosines, from the pixel grid's Laplacian."""
    down, across = ((2 * np.sin(np.pi / 2 * np.arange(n, dtype="f4") / n)) ** 2 for n in shape[-2:])
    return down[:, None], across


def _transfer(shape: tuple[int, ...], width: ArrayLike) -> np.ndarray:
    """Return the share of each cosine that diffusion leaves."""
    down, across = _wavenumbers(shape)
    tall, wide = (np.ones(2) * np.square(width) / -2).tolist()
    # Held above the denormal numbers, which are slow.
    return np.exp(np.maximum(tall * down, -20)) * np.exp(np.maximum(wide * across, -20))


def diffusion_blur(images: np.ndarray, width: ArrayLike) -> np.ndarray:
    """Blur as diffusion does between insulated sides, by ``width`` pixels or (down, across)."""
    spectra = _dct(images)
    spectra *= _transfer(images.shape, width)
    return _idct(spectra)


def diffusion_blurs(image: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return a stack of one image's `diffusion_blur` by each of several widths."""
    return _idct(_dct(image) * np.array([_transfer(image.shape, width) for width in widths]))


def block_means(images: np.ndarray, size: int) -> np.ndarray:
    """Average squares of ``size`` pixels, leaving out the rows and columns that fill none."""
    height, width = (n - n % size for n in images.shape[-2:])
    rows = reduce(np.add, (images[..., first:height:size, :width] for first in range(size)))
    return reduce(np.add, (rows[..., first::size] for first in range(size))) / np.float32(size**2)


def robust_std(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Estimate the standard deviation of values about zero, from their median size."""
    return 1.4826 * np.median(np.abs(values), axis=axis)


def sparse(images: np.ndarray, size: int = 1500) -> np.ndarray:
    """Return about ``size`` pixels of each image, evenly spread, as (..., n_pixels)."""
    step = max(1, round(np.sqrt(images.shape[-2] * images.shape[-1] / size)))
    return images[..., step // 2 :: step, step // 2 :: step].reshape(*images.shape[:-2], -1)


def separate_emissivity(early: np.ndarray, late: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve ``late = e * diffusion_blur(early / e, width)`` for the image e and the two widths.

    An early image is emissivity times absorbed heat. Later the heat has diffused, and whatever is
    still sharp is emissivity. Each round adds the misfit's sharp part to log(e), keeps the jumps
    that stand out from the noise or lie on an edge of the early image, and integrates them.
    """
    log_early = np.log(np.maximum(early, DARKEST))
    log_late = np.log(np.maximum(late / max(np.median(sparse(late)), DARKEST), DARKEST))
    edges = _jumps(log_early)
    grain = float(robust_std(sparse(edges[0]))) ** 2
    noise = max(float(robust_std(sparse(_jumps(log_late - log_early)[0]))) ** 2, 1e-5)
    priors = [np.maximum(edge**2 / 4 - grain, 0) for edge in edges]
    down, across = _wavenumbers(early.shape)
    integral = 1 / np.maximum(down + across, 1e-9)
    integral[0, 0] = 0
    sharp = _dct(log_early)
    log_e, width = np.zeros_like(log_early), np.full(2, WIDTHS[1])

    for _ in range(N_ROUNDS):
        log_heat = np.log(np.maximum(diffusion_blur(np.exp(log_early - log_e), width), DARKEST))
        misfit = _dct(np.clip(log_late - log_e - log_heat, -2, 2))
        # Defects are in the misfit too. They are smooth, so only its fine detail is trusted.
        detail = 1 - _transfer(early.shape, np.minimum(width, 4) / np.sqrt(2))
        guess = log_e + 1.5 * _idct(misfit * detail)
        kept = []
        for jump, before, prior in zip(_jumps(guess), _jumps(log_e), priors, strict=True):
            variance = prior + before**2 + np.maximum(jump**2 - 9 * noise, 0)
            kept.append(jump * variance / (variance + noise))
        _drop_late_contours(kept, edges, grain, noise)
        log_e = _idct(_dct(_divergence(*kept)) * integral)
        width = _refine_width(width, _dct(log_heat), sharp, misfit, detail)
    return np.exp(log_e - np.median(sparse(log_e))), width


def _drop_late_contours(
    jumps: list[np.ndarray], edges: list[np.ndarray], grain: float, noise: float
) -> None:
    """Clear the contours of jumps that the early image lacks. They outline shallow defects.

    Each goes whole or not at all, since the regression would blow up any part that was left.
    """
    late, early = (down[:, 1:] ** 2 + across[1:] ** 2 for down, across in (jumps, edges))
    is_steep = np.pad(late > 9 * noise, (1, 0))
    contours = ndimage.label(ndimage.maximum_filter(is_steep, 5))[0]
    shown = (early - 2 * grain - FOUNDED**2 * late)[is_steep[1:, 1:]]
    is_kept = np.bincount(contours[is_steep], shown, 1) >= 0
    for image in contours, contours.T:  # one that crosses the view is a rib's, and no defect's
        is_kept[np.intersect1d(image[0], image[-1])] = True
    jumps[0] *= is_kept[contours[1:]]
    jumps[1] *= is_kept[contours[:, 1:]]


def _refine_width(
    width: np.ndarray, heat: np.ndarray, sharp: np.ndarray, misfit: np.ndarray, detail: np.ndarray
) -> np.ndarray:
    """Take a Gauss-Newton step in log(width), while any share of the image may stay sharp."""
    down, across = _wavenumbers(heat.shape)
    tall, wide = (width**2).tolist()
    terms = np.array([-tall * down * heat, -wide * across * heat, sharp - heat, misfit]) * detail
    products = terms.reshape(4, -1) @ terms.reshape(4, -1).T / heat.size
    # Without pigments nothing fixes the widths, so their steps are damped, and tied together.
    damping = 2e-5 * np.array([[2, -1, 0], [-1, 2, 0], [0, 0, 1e-3]])
    step = np.linalg.solve(products[:3, :3] + damping, products[:3, 3])[:2]
    return np.clip(width * np.exp(step.clip(-0.4, 0.4)), WIDTHS[0], WIDTHS[2])


def _jumps(image: np.ndarray) -> list[np.ndarray]:
    return [image[1:] - image[:-1], image[:, 1:] - image[:, :-1]]


def _divergence(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Apply the transpose of `_jumps`."""
    image = np.zeros((len(across), down.shape[1]), down.dtype)
    image[1:] += down
    image[:-1] -= down
    image[:, 1:] += across
    image[:, :-1] -= across
    return image
