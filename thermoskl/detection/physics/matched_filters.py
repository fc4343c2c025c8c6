"""Weights over time that pick one curve out of a pixel's history and ignore its disturbances."""

import numpy as np

from thermoskl.detection.physics.diffusion import block_means, robust_std, sparse
from thermoskl.detection.physics.flash_response import response_weights
from thermoskl.detection.physics.time_bins import POOLED, TimeBins
from thermoskl.faults.curves import spike_heights

N_DEPTHS = 8
GLOW = 0.05  # of the peak rise: what lagging bulbs may add to a pixel
DRIFT = 0.01  # of the last rise: how far a pixel may drift from the others
ANY_AMOUNT = 3.0  # of the peak rise: the size of a disturbance that is left wholly free
MODEL_ERROR = 0.005  # of the rise, in each bin; it keeps noise-free weights from oscillating
EARLY_ERROR = 0.04  # the relative error that is allowed in the early image


class MatchedFilters:
    """Generalised least-squares filters for a stack of binned images, (n_bins, height, width).

    Attributes
    ----------
    early, late : (n_bins,)
        Weights that give each pixel's signal, with a mean of 1, before and after heat has diffused.
    rise : (n_bins,)
        The rise of a half-space that starts as the mean curve does.
    delays : (N_DEPTHS,)
        depth^2 / diffusivity of defects from shallow to deep, in seconds.
    echoes : (N_DEPTHS, n_bins)
        What those defects add to `rise`, scaled so that they double it at most.
    noise, nuisance : (n_bins, n_bins)
        Covariances of a few pixels' mean curve: of its noise, and of what is systematic but no
        defect (gain, offsets, glow and drift).
    frame_noise : float
        The standard deviation of one reading.
    white, systematic : (n_bins, n_bins)
        Parts of those: one pixel's noise, and the nuisances other than the gain.
    """

    def __init__(self, images: np.ndarray, present: np.ndarray, bins: TimeBins) -> None:
        mean = images.reshape(len(images), -1) @ (present.ravel() / np.float32(present.sum()))
        mean = mean.astype(np.float64)
        peak, ideal = np.ptp(mean), bins.rise()
        patches = sparse(block_means(images, 4)).astype(np.float64)
        self.frame_noise = _frame_noise(images, present, bins)
        white = self.frame_noise**2 * bins.covariance
        white += np.diag(POOLED * _glitches(patches, mean) ** 2)
        pixel_noise = white + (1e-3 * peak) ** 2 * np.diag(np.diag(bins.covariance))

        disturbed = _levels_and_drift(bins, peak, patches[-1].std())
        glowing = _glows(bins, peak)
        offsets = ANY_AMOUNT * peak * bins.offsets
        # To wait out the strongest glow would cost the early image its sharpness.
        self.early = _earliest(mean, pixel_noise + disturbed + 0.12 * glowing, bins)
        self.late = _unbiased(mean, pixel_noise + offsets @ offsets.T, _settled(bins))

        # The early frames scale the ideal curve, unless they do not resemble it.
        share = self.early @ ideal
        self.rise = ideal / (share if share > 0 else np.ptp(ideal) / peak)
        self.delays, echoes = _echoes(bins)
        self.echoes = echoes * self.rise.max() / ideal.max()
        self.noise = white / POOLED + np.diag((MODEL_ERROR * self.rise) ** 2 + (1e-4 * peak) ** 2)
        self.nuisance = disturbed + glowing + ANY_AMOUNT**2 * np.outer(mean, mean)
        self._bins, self._errors = bins, self.noise + disturbed + glowing + offsets @ offsets.T
        self.white, self.systematic = white, disturbed + glowing

    def flash_response(self, delays: np.ndarray) -> np.ndarray:
        """Return weights, (n_delays, n_bins), that give a flash's rise over a half-space's."""
        bins = self._bins
        scale = self.rise.max() / bins.rise().max()
        return response_weights(lambda f: scale * bins.rise(f), self._errors, delays, bins.duration)

    def match(self, clutter: np.ndarray | float = 0.0) -> np.ndarray:
        """Return weights, (N_DEPTHS, n_bins), that give the amount of each echo in a curve.

        ``clutter`` is the covariance of any further errors.
        """
        weights = np.linalg.solve(self.noise + self.nuisance + clutter, self.echoes.T).T
        return (weights / (weights * self.echoes).sum(axis=1, keepdims=True)).astype(np.float32)

    def clean(self, curve: np.ndarray) -> np.ndarray:
        """Return a residual curve without the nuisances that best explain it."""
        return self.cleaning(self.nuisance) @ curve

    def cleaning(self, part: np.ndarray) -> np.ndarray:
        """Return the matrix that takes out of a curve what a ``part`` of `nuisance` explains."""
        covariance = self.noise + self.nuisance + 0.1 * self.echoes.T @ self.echoes
        return np.eye(len(part)) - np.linalg.solve(covariance, part).T


def _unbiased(
    signal: np.ndarray, covariance: np.ndarray, bins: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return the weights of least variance that give 1 for ``signal``, using only ``bins``."""
    weights = np.zeros(len(signal))
    weights[bins] = np.linalg.solve(covariance[bins][:, bins], signal[bins])
    return (weights / (weights @ signal)).astype(np.float32)


def _earliest(mean: np.ndarray, covariance: np.ndarray, bins: TimeBins) -> np.ndarray:
    """Weigh as few bins as give the early image its precision: later ones hold the defects."""
    fewest = int(np.count_nonzero(bins.ages == 0)) + 4
    for stop in range(fewest, max(len(mean) // 2, fewest) + 1):
        weights = _unbiased(mean, covariance, slice(stop))
        if weights @ covariance @ weights < EARLY_ERROR**2:
            break
    return weights


def _settled(bins: TimeBins) -> np.ndarray:
    """Flag the bins whose differences hold only heat that has had a long time to diffuse."""
    ages, pulse, duration = bins.ages, bins.pulse, bins.duration
    if duration < 1.5 * pulse:
        # What lamps add at some age is as diffuse as a flash's heat at that age.
        settled = (ages > 0.35 * pulse) & (ages <= pulse)
    else:
        settled = (ages == 0) | (ages - pulse > 0.3 * (duration - pulse))
    return settled if settled.sum() > 1 else np.ones_like(settled)


def _levels_and_drift(bins: TimeBins, peak: float, last_spread: float) -> np.ndarray:
    """Return the covariance of a pixel's cold level, reflections, steps and drift."""
    offsets = ANY_AMOUNT * peak * bins.offsets
    if not bins.pulse and not bins.has_cold:
        # No frame measures the pixels' cold levels, but the last image bounds how much they vary.
        offsets[:, 0] = last_spread
    ideal = bins.rise()
    drift = DRIFT * peak * ideal[-1] / np.ptp(ideal) * bins.ages / bins.duration
    return offsets @ offsets.T + np.outer(drift, drift)


def _glows(bins: TimeBins, peak: float) -> np.ndarray:
    """Return the covariance of the reflected glow of bulbs, whose lag is not known."""
    lags = bins.duration * np.array([0.001, 0.003, 0.01]) * (3 if bins.sees_lamps else 1)
    glows = GLOW * peak * np.array([bins.glow(lag) for lag in lags])
    return glows.T @ glows


def _echoes(bins: TimeBins) -> tuple[np.ndarray, np.ndarray]:
    """Return the defects' delays, and what they add to `TimeBins.rise`: at most as much again."""
    # An inferred onset is too unsure to say which defects have yet to appear.
    start = 0.0 if bins.pulse else bins.unseen
    soonest = 0.01 if bins.sees_lamps else 0.0043
    delays = (bins.duration - start) * np.geomspace(soonest, 1.5, N_DEPTHS)

    def echo(ages: np.ndarray) -> np.ndarray:
        # It comes after depth^2 / diffusivity, and fades as heat flows around the defect.
        ratios = np.maximum(ages - start, 1e-9 * bins.duration) / delays[:, None, None]
        return np.exp(-1 / ratios) / (1 + ratios / 3)

    echoes, hot = bins.rise(echo), bins.ages > 0
    return delays, echoes / (echoes[:, hot] / bins.rise()[hot]).max(axis=1, keepdims=True)


def _frame_noise(images: np.ndarray, present: np.ndarray, bins: TimeBins) -> float:
    """Estimate one reading's noise from the grain of the last change, where heat is smoothest."""
    grain = np.diff(images[-1] - images[-2], 2, axis=0)[present[1:-1]]
    return float(robust_std(grain) / np.sqrt(6 * np.sum(np.diff(bins.weights[:, -2:]) ** 2)))


def _glitches(patches: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Measure how far each bin's pattern is out of line with its neighbours', as if torn."""
    shape = mean - mean.mean()
    curves = patches - np.outer(shape, shape @ patches / (shape @ shape))
    return np.pad(np.sqrt(np.mean(spike_heights(curves.T) ** 2, axis=0)), 1)
