"""Predicting a recording's late images from its early ones, as sound material would give them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from thermoskl.detection.physics.diffusion import (
    DARKEST,
    block_means,
    diffusion_blur,
    diffusion_blurs,
    robust_std,
    separate_emissivity,
    sparse,
)
from thermoskl.detection.physics.matched_filters import MatchedFilters
from thermoskl.detection.physics.time_bins import TimeBins

BLURS = np.array([0.12, 0.25, 0.45, 0.7, 1.0, 1.5])  # in units of the late image's blur
BEHIND_WIDTH = 4.0  # pixels; the blurs of heat from the other face, which no pigments measure
RIDGE = 1e-5  # a term under 0.3% of the signal is not blown up to explain a defect
FIT_SIZE = 4000  # squares of four pixels that are enough to fit two dozen coefficients a bin
# Each round of the fit allows more than the last, as the sound pixels become better known.
STAGES = 3 * ["median"] + ["outliers"] + 3 * ["backdrop"]


@dataclass(frozen=True)
class Residuals:
    """What the model of sound material leaves, as on a pixel of average strength.

    Attributes
    ----------
    values : (n_bins, height, width)
        The residuals of each bin.
    contrasts : (N_DEPTHS, height, width)
        The amount of each depth's echo in them, as a share of the rise.
    clutter : (N_DEPTHS,)
        The contrasts' standard deviation from one sound pixel to the next.
    lateral : (n_bins, n_blurs)
        How much of each of the model's ``blurs`` was subtracted from each bin.
    uniform : (n_bins,)
        What was subtracted from all of each bin's pixels alike, whatever their strength.
    sound : (height, width)
        The weight that each pixel had in the fit, from 0 to 1.
    """

    values: np.ndarray
    contrasts: np.ndarray
    clutter: np.ndarray
    lateral: np.ndarray
    uniform: np.ndarray
    sound: np.ndarray


class ConductionModel:
    """A model of sound material, fitted to a recording's binned images.

    Conduction is linear, so over sound material every image is the emissivity times a blur of the
    absorbed heat. The blurs, a drift of the camera, a tilt and losses at the borders are fitted
    to each image by robust regression, so no material constant is needed.

    ``images`` is (n_bins, height, width) in float32, filled in where ``present`` is False. It is
    kept, and its level is changed in place.

    Attributes
    ----------
    images : (n_bins, height, width)
        The images, above the mean of the coolest one.
    early, strength, emissivity : (height, width)
        The signal before heat diffuses, the signal that a defect acts on, and the emissivity;
        all near 1.
    blurs : (n_blurs, height, width)
        How diffusion changes the early image, over the strength.
    width : (2,)
        How many pixels the heat diffuses between the early and the late image, down and across.
    """

    def __init__(self, images: np.ndarray, present: np.ndarray, bins: TimeBins) -> None:
        images -= images[bins.rise().argmin()][present].mean()
        self.images, self.present, self.bins = images, present, bins
        self.filters = MatchedFilters(images, present, bins)
        self.early, late = np.tensordot([self.filters.early, self.filters.late], images, 1)
        if bins.is_transmitted:  # the heat arrives blurred, and what is sharp is a gap's shadow
            self.emissivity, self.width = np.ones_like(late), np.full(2, BEHIND_WIDTH)
        else:
            self.emissivity, self.width = separate_emissivity(self.early, late)
        heat = diffusion_blurs(self.early / self.emissivity, np.outer(BLURS, self.width))
        seen = self.emissivity * heat
        self.strength = np.maximum(seen[3], 2 * DARKEST)

        scaled = np.array([self.early, *(seen - self.early), np.ones_like(late)]) / self.strength
        ramps = np.meshgrid(*(np.linspace(-1, 1, n) for n in present.shape), indexing="ij")
        backdrop = 0.1 * np.concatenate([ramps, np.square(ramps)])
        borders, imbalances = _border_profiles(present)
        self._terms = np.concatenate([scaled, backdrop, imbalances, borders], dtype=np.float32)
        self._lateral = slice(1, 1 + len(BLURS))
        self._broad = slice(self._lateral.stop, -len(borders))
        self.blurs = self._terms[self._lateral]

    def residuals(self, excluded: np.ndarray | None = None) -> Residuals:
        """Fit the sound material, which is what most pixels agree on of those not ``excluded``."""
        usable = self.present if excluded is None else self.present & ~excluded
        trusted = np.minimum(self.strength, 1) ** 2 * usable
        values, matched = self.images / self.strength, self.filters.match()
        coefficients = self._regress(values, trusted, matched)
        values -= np.tensordot(coefficients, self._terms, 1)

        smooth = diffusion_blur(np.tensordot(matched[1::2], values, 1), 1.5)
        misfit = _misfit(smooth.reshape(len(smooth), -1), usable.ravel()).reshape(usable.shape)
        sound = trusted / (1 + (misfit / 3) ** 4)
        _remove_stripes(values, sound, trusted)
        contrasts = np.tensordot(self.filters.match(_clutter_covariance(values, sound)), values, 1)
        clutter = grain(contrasts, usable)
        lateral, uniform = coefficients[:, self._lateral], coefficients[:, self._lateral.stop]
        return Residuals(values, contrasts, clutter, lateral, uniform, sound)

    def _regress(self, values: np.ndarray, trusted: np.ndarray, matched: np.ndarray) -> np.ndarray:
        """Return the robust regression of each image on the terms, (n_bins, n_terms)."""
        trusted = block_means(trusted, 2)
        targets, design = (_sample(block_means(s, 2), trusted > 0) for s in (values, self._terms))
        weights = trusted = _sample(trusted, trusted > 0)
        contrasts = matched @ targets
        for stage in STAGES:
            ridge = np.r_[1e-12, np.full(len(design) - 1, RIDGE)]
            # Until the defects are known, a drift or a tilt could bend towards a large one.
            ridge[self._broad] += stage != "backdrop"
            weighted = design * (weights / weights.sum())
            inverse = np.linalg.inv(weighted @ design.T + np.diag(ridge))
            misfit = _misfit(contrasts - contrasts @ weighted.T @ inverse @ design, trusted > 0)
            # Least absolute values come first, since they have only one minimum.
            weights = trusted / (
                np.maximum(misfit, 0.5) if stage == "median" else 1 + (misfit / 3) ** 4
            )
        return (targets @ weighted.T @ inverse).astype(np.float32)


def grain(images: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return each image's standard deviation from one pixel to the next but one."""
    changes = sparse(images[:, 2:, 2:], 600) - sparse(images[:, :-2, :-2], 600)
    return robust_std(_sample(changes, sparse(present[2:, 2:], 600)), axis=1) / np.sqrt(2)


def _sample(stack: np.ndarray, where: np.ndarray, size: int = FIT_SIZE) -> np.ndarray:
    """Return a stack's values, in float64, at up to ``size`` of the pixels that are marked."""
    pixels = np.flatnonzero(where) if where.any() else np.arange(where.size)
    if len(pixels) > size:
        pixels = pixels[np.linspace(0, len(pixels) - 1, size).astype(int)]
    return stack.reshape(*stack.shape[: -where.ndim], -1).take(pixels, -1).astype(np.float64)


def _misfit(contrasts: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the largest of each pixel's contrasts, in standard deviations of the sound ones."""
    sizes = np.abs(contrasts)
    # A low quantile, scaled as for normal errors, stays among the sound pixels.
    usual = np.sort(_sample(sizes, candidates, 1000), axis=1)
    deviation = np.maximum(usual[:, usual.shape[1] // 4] / 0.319, 0.002).astype(sizes.dtype)
    return (sizes / deviation[:, None]).max(axis=0)


def _remove_stripes(images: np.ndarray, weights: np.ndarray, trusted: np.ndarray) -> None:
    """Subtract each column's and row's sound level, in place, as a sensor's stripes."""
    for axis, kept in (0, "kx"), (1, "ky"):
        sound, total = (image.sum(axis, keepdims=True) for image in (weights, trusted))
        # The few pixels that look sound in a line of outliers may be the defect itself.
        belief = np.clip(5 * (sound / (total + 5) - 0.3), 0, 1)
        levels = np.einsum(f"kyx,yx->{kept}", images, weights * belief / (sound + 1))
        # What is smooth may be a faint, large defect.
        images -= np.expand_dims(levels - ndimage.gaussian_filter1d(levels, 3), axis + 1)


def _clutter_covariance(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the covariance over time of local means on sound material, (n_bins, n_bins)."""
    means, shares = block_means(images, 4), block_means(weights, 4) ** 2
    # Between neighbours, so that the filters cannot learn to cancel a large defect.
    changes = np.hstack([sparse(np.diff(means, axis=axis)) for axis in (1, 2)]).astype(np.float64)
    pairs = np.hstack([sparse(shares[1:] * shares[:-1]), sparse(shares[:, 1:] * shares[:, :-1])])
    return changes * (pairs / max(2 * pairs.sum(), 1e-30)) @ changes.T


def masked_areas(present: np.ndarray) -> np.ndarray:
    """Flag the absent pixels, but for lone ones and thin lines, which their neighbours fill in."""
    return ~ndimage.minimum_filter(ndimage.maximum_filter(present, 3), 3)


def _border_profiles(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return patterns of heat lost through the sides: all alike, and one pair against the other."""
    reaches = np.array([1, *(n for n in (2.5, 6, 15) if n < min(present.shape) / 8)], "f4")
    down, across = (
        np.exp(-np.minimum(np.arange(n), np.arange(n)[::-1], dtype="f4") / reaches[:, None])
        for n in present.shape
    )
    borders = [down[:, :, None] + across[:, None]]
    if not present.all() and (masked := masked_areas(present)).any():
        distance = np.maximum(ndimage.distance_transform_edt(~masked) - 1, 0, dtype="f4")
        borders.append(np.exp(-np.minimum(distance / reaches[:, None, None], 30)))
    return np.concatenate(borders), down[:, :, None] - across[:, None]
