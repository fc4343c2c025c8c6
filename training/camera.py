"""Filming a heated specimen, with the faults of real lamps, rooms and cameras.

The time bins are filmed directly, since frames by the thousand would only be averaged into them.
"""

import numpy as np
from scipy import ndimage

from thermoskl.detection.physics.diffusion import diffusion_blur
from thermoskl.detection.physics.time_bins import TimeBins
from thermoskl.detection.physics.virtual_flash import VirtualFlash
from training.jobs import ANY, TEST_PLATE
from training.patterns import Dice
from training.schedules import Schedule, draw_schedule
from training.specimens import N_PAINTS, Sample


def film(dice: Dice, specimen: Sample) -> tuple[np.ndarray, TimeBins]:
    """Return the binned images, (n_bins, height, width), in units of a usual rise, and the bins."""

    def binned(course: np.ndarray) -> np.ndarray:
        return (schedule.mix @ course).astype(np.float32)[:, None, None]

    emissivity = (
        np.ones(dice.shape, np.float32) if specimen.is_ideal else _emissivity(dice, specimen)
    )
    response, mirror = specimen.response * emissivity, 1.01 - emissivity
    glare = _glare(dice, specimen, mirror)
    noise = dice.scale(0.006, 0.15) if dice.chance(0.85) else dice.scale(0.0002, 0.3)
    noise = dice.scale(0.003, 0.04) if dice.is_tidy else noise
    quality = dice.scale(0.005, 0.5) if specimen.is_faint else 1
    quality = dice.scale(0.25, 1.2) if specimen.job is TEST_PLATE else quality
    is_careful = specimen.is_faint or specimen.job is not ANY
    mean = response[:, ~specimen.surroundings].mean(axis=1)
    schedule = draw_schedule(dice, specimen, mean, float(glare.mean()), noise * quality)
    times, peak, last = schedule.times, schedule.peak, schedule.last
    images = np.tensordot((schedule.mix @ schedule.kernel).astype(np.float32), response, 1)
    if dice.chance(0.75 if specimen.is_ideal else 0.06):
        # The first frames hold a passing pattern: a solver's mesh, or the flash's own.
        fade = np.exp(-np.maximum(schedule.bins.ages, 0) / dice.scale(0.001, 0.03))
        share = dice.scale(0.002, 0.06) * (fade[:, None, None] + dice.scale(0.005, 0.15))
        cells = dice.field(dice.scale(0.7, 2.8))
        cells = 1.5 * np.abs(cells) - 1.2 if dice.chance(0.4) else cells
        images *= 1 + share * cells * np.exp(dice.between(0, 0.35) * dice.field(dice.side / 10))
    if specimen.is_ideal:
        noise = last * dice.scale(1e-4, 0.03 if dice.chance(0.35) else 1e-3)
        return images + noise * _through_bins(schedule, dice.normal(*images.shape)), schedule.bins

    images += peak * binned(schedule.glow) * glare
    if dice.mishap(0.3):  # the room warms and cools, and poor emitters mirror it
        course = np.sin(dice.scale(1, 40) * times + dice.between(0, 6.3))
        images += last * dice.scale(0.02, 0.5) * binned(course) * mirror
    for _ in range(dice.rng.integers(1, 3) * dice.mishap(0.1 if is_careful else 0.33)):
        figure = _passer_by(dice, schedule)
        figure *= np.minimum(mirror / np.median(mirror), 5) if dice.chance(0.7) else 1
        images += last * dice.scale(0.03, 0.8) * figure
    still = mirror * float(dice.normal(1)[0]) * 0.4 + dice.scale(0.002, 0.2) * dice.field(
        dice.scale(5, 30)
    )
    still += specimen.surroundings * dice.between(-0.5, 0.5) * dice.chance(0.5)
    images += last * still * (1 if schedule.bins.has_cold else dice.scale(0.1, 1))

    if dice.mishap(0.12 if is_careful else 0.35):
        images = _shake(dice, images, schedule.bins.ages / schedule.bins.duration)
    if dice.chance(0.5):
        images = diffusion_blur(
            images, dice.between(0.3, 1.1) if dice.chance(0.9) else dice.between(1, 2)
        )
    if dice.chance(0.4):  # radiance is not linear in temperature
        images += dice.between(-0.05, 0.2) * _squares(images, schedule, mean)
    if dice.chance(0.5):
        warm_up = 2 + dice.field(dice.side / 3) + dice.spot(dice.side)
        images += (
            last * dice.scale(0.001, 0.03) * float(dice.normal(1)[0]) * binned(times) * warm_up
        )
    images = _read_out(dice, images, schedule, noise, min(last, 1) * quality, peak * quality)
    return images, schedule.bins


def _squares(images: np.ndarray, schedule: Schedule, mean: np.ndarray) -> np.ndarray:
    """Return the binned square of the rise, over its peak."""
    if not isinstance(schedule.bins, VirtualFlash):
        return images * np.minimum(images / schedule.peak, 2)
    curve = schedule.kernel @ mean
    binned = schedule.mix @ curve
    gains = np.tensordot(binned / (binned @ binned), images, 1)
    return np.multiply.outer(schedule.mix @ curve**2 / schedule.peak, np.minimum(gains**2, 9))


def _through_bins(schedule: Schedule, noise: np.ndarray) -> np.ndarray:
    """Mix independent images into the bins' noise. Bins that share an exposure share its noise."""
    overlap = schedule.mix @ schedule.mix.T + 1e-6 * np.eye(len(noise))
    return np.tensordot(np.float32(np.linalg.cholesky(overlap)), noise, 1)


def _glare(dice: Dice, specimen: Sample, mirror: np.ndarray) -> np.ndarray:
    """Draw the lamps' reflection, as a share of the peak rise. Some paints are glossy."""
    if specimen.is_ideal or specimen.is_transmitted or dice.chance(0.25):
        return np.zeros_like(mirror)
    if dice.chance(0.45):
        gloss = dice.rng.random(N_PAINTS, np.float32) ** dice.scale(1, 4)
        mirror = diffusion_blur(gloss[specimen.paints], specimen.softness)
    elif dice.chance(0.25):
        mirror = np.maximum(1.05 - specimen.shades / specimen.shades.max(), 0)
    beam = dice.between(0, 1.3) ** 2 + dice.spot(dice.side * dice.scale(0.12, 0.8))
    glare = mirror * beam / max((mirror * beam).max(), 0.15)
    return np.float32(dice.scale(0.01, 0.7) * glare)


def _passer_by(dice: Dice, schedule: Schedule) -> np.ndarray:
    """Return the binned images, up to 1, of somebody's reflection, who stands or walks."""
    figure = np.float32(dice.outline(dice.side * dice.scale(0.1, 0.45)))
    figure = diffusion_blur(figure, dice.scale(0.6, 7))
    stay = dice.scale(0.02, 0.2)
    progress = (schedule.times - dice.between(0.1 + stay / 2, 0.95)) / stay
    course = np.exp(-(np.minimum(np.abs(progress), 4) ** dice.scale(2, 30)))
    path = dice.side * dice.scale(0.03, 0.5) * dice.normal(2) * dice.chance(0.55)
    stops = np.linspace(-1.2, 1.2, 9)
    places = [ndimage.shift(figure, stop * path, order=0) for stop in stops]
    nearest = np.abs(progress[:, None] - stops).argmin(axis=1)
    shares = schedule.mix @ (course[:, None] * np.eye(len(stops))[nearest])
    return np.tensordot(shares.astype(np.float32), places, 1)


def _emissivity(dice: Dice, specimen: Sample) -> np.ndarray:
    paints = 0.97 - dice.scale(0.02, 0.35) * dice.rng.random(N_PAINTS, np.float32)
    gilded = np.flatnonzero(
        dice.rng.random(N_PAINTS) < np.where(np.arange(N_PAINTS) < 8, 0.03, 0.3)
    )
    paints[gilded[gilded > 0]] = dice.between(0.15, 0.7)
    emissivity = diffusion_blur(paints[specimen.paints], specimen.softness)
    if dice.chance(0.3):
        emissivity *= (specimen.shades / specimen.shades.max()) ** dice.scale(0.01, 0.15)
    emissivity *= np.exp(dice.scale(0.001, 0.03) * dice.field(dice.scale(0.4, 3)))
    emissivity[specimen.surroundings] = (
        dice.between(0.8, 0.97) if dice.chance(0.6) else dice.between(0.15, 0.8)
    )
    return np.minimum(emissivity, 1)


def _shake(dice: Dice, images: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """Move each image by what registration may leave of a shift, a turn and a zoom."""
    size = dice.scale(0.02, 0.2) if dice.chance(0.8) else dice.scale(0.1, 0.6)
    course = dice.normal(4, 1) * np.float32(progress) + dice.between(0, 0.6) * dice.normal(
        4, len(images)
    )
    down, across, turn, zoom = size * course[..., None, None]
    rows, cols = dice.rows / dice.side - 0.5, dice.cols / dice.side - 0.5
    slopes = np.gradient(images, axis=(1, 2))
    images += slopes[0] * (down + turn * cols + zoom * rows)
    images += slopes[1] * (across - turn * rows + zoom * cols)
    return images


def _read_out(
    dice: Dice, images: np.ndarray, schedule: Schedule, size: float, late: float, peak: float
) -> np.ndarray:
    """Add the sensor's noise, stripes and glitches, and round as a file does."""
    n_bins, height, width = images.shape
    size *= late * dice.chance(0.95)
    grain = dice.between(0.4, 1.1) * dice.chance(0.3)
    columns, rows = (dice.scale(0.1, 1) * dice.chance(0.4) for _ in range(2))

    def noise(count: int) -> np.ndarray:
        white = dice.normal(count, height, width)
        if grain:
            white = diffusion_blur(white, grain)
            white /= white.std()
        return white + columns * dice.normal(count, 1, width) + rows * dice.normal(count, height, 1)

    images += size * _through_bins(schedule, noise(n_bins))
    progress = np.float32(schedule.mix @ schedule.times)[:, None, None]
    images += size * dice.between(0, 1) * noise(1)
    if dice.chance(0.4):
        images += size * dice.scale(0.05, 1) * noise(1) * progress
    if dice.chance(0.25):  # the fixed pattern wanders
        clock = np.clip(schedule.times, 0, 1) ** dice.between(0.5, 1)
        courses = schedule.mix @ np.cos(np.pi * np.outer(clock, dice.rng.uniform(0.5, 5, 4)))
        patterns = dice.field(dice.scale(0.3, 1.5), 4) + dice.between() * dice.normal(4, 1, width)
        images += size * dice.scale(0.05, 1.2) * np.tensordot(np.float32(courses), patterns, 1)
    if isinstance(schedule.bins, VirtualFlash):
        return images
    if dice.chance(0.3):
        patterns = dice.field(dice.side / 4, 3) * size * dice.scale(0.02, 0.3)
        images += np.tensordot(dice.normal(n_bins, 3), patterns, 1) + size * dice.normal(
            n_bins, 1, 1
        )
    if dice.mishap(0.06):  # a torn frame
        torn, cut = dice.rng.integers(2, n_bins // 2 + 1), dice.rng.integers(height)
        images[torn, cut:] = images[torn - 1, cut:]
    if dice.mishap(0.1):  # pixels that misbehave, and were not caught
        odd = dice.rng.random((height, width)) < dice.scale(0.0003, 0.004)
        images[:, odd] += (
            late * dice.scale(0.03, 0.5) * dice.normal(n_bins, odd.sum()).cumsum(0) / 3
        )
    if dice.mishap(0.15):
        step = peak / dice.scale(8, 200)
        # Within a bin, the change of the temperature and the noise dither the rounding.
        sweep = np.abs(np.gradient(images.mean(axis=(1, 2)))) / 3.5
        spreads = np.sqrt(np.diag(schedule.bins.covariance))
        dither = np.hypot(sweep, size) * (spreads < 1) / step
        kept = np.exp(-2 * np.pi**2 * np.minimum(dither, 1) ** 2).astype(np.float32)[:, None, None]
        level = dice.between()
        error = np.round(images / step + level) - level - images / step
        images += step * error * np.maximum(kept, spreads[:, None, None])
    return images


def draw_mask(dice: Dice, defects: np.ndarray) -> np.ndarray:
    """Draw the pixels that are given: all, all but some bad ones, or a user's choice."""
    present = np.ones(dice.shape, bool)
    if dice.mishap(0.08):
        present = dice.outline(dice.side * dice.between(0.3, 0.55), inset=0.3)
    elif dice.mishap(0.04):
        present = ~dice.outline(dice.side * dice.scale(0.05, 0.3))
    elif defects.any() and dice.mishap(0.03):
        chosen = defects == dice.rng.choice(defects[defects > 0])
        present = ndimage.maximum_filter(chosen, 2 * dice.rng.integers(2, 8) + 1)
    if dice.chance(0.1):
        present &= dice.rng.random(dice.shape) > dice.scale(0.001, 0.02)
    return present if present.sum() > 300 else np.ones_like(present)
