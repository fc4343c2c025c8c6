"""When the lamps are on and the frames are taken, and the bins that the detector makes of them."""

from dataclasses import dataclass, replace

import numpy as np

from thermoskl.detection.physics.flash_response import Factor
from thermoskl.detection.physics.time_bins import TimeBins, convolution_kernel, plan_time_bins
from thermoskl.detection.physics.virtual_flash import plan_virtual_flash
from training.jobs import TEST_PLATE
from training.patterns import Dice
from training.specimens import DELAYS, Sample

CLOCK = np.linspace(0, 1.01, 1011)  # on which a waveform is drawn


@dataclass(frozen=True)
class Schedule:
    """The bins that the detector plans, and what truly goes into them.

    ``times`` are the distinct exposures', from the onset, and ``mix`` is (n_bins, n_exposures).
    ``kernel`` turns a flash response into the exposures' rise, in units of a usual rise, in which
    the mean curve has a ``peak`` and a ``last`` value. ``glow`` is the bulbs', from 0 to 1.
    """

    bins: TimeBins
    times: np.ndarray
    mix: np.ndarray
    kernel: np.ndarray
    glow: np.ndarray
    peak: float
    last: float


def draw_schedule(
    dice: Dice, specimen: Sample, response: np.ndarray, glare: float, noise: float
) -> Schedule:
    """Draw a heating and a frame rate for a specimen with this mean response, glare and noise."""
    while True:
        try:
            return _attempt(dice, specimen, response, glare, noise)
        except ValueError:  # too few frames for the detector
            continue


def _attempt(
    dice: Dice, specimen: Sample, response: np.ndarray, glare: float, noise: float
) -> Schedule:
    n_frames = int(dice.scale(14, 1200) if dice.mishap(0.15) else dice.scale(50, 500))
    flashes = 12 if specimen.is_wall else 50
    kind = dice.choose({"flash": flashes, "pulse": 80 - flashes, "step": 7, "modulated": 15})
    if specimen.is_ideal and dice.chance(0.65):
        kind, n_frames = "flash", int(dice.scale(200, 1200))
    if specimen.is_transmitted:
        kind = dice.choose({"flash": 4, "pulse": 1})
    pulse = {"flash": dice.scale(1e-4, 2e-3), "pulse": dice.scale(0.02, 0.65)}.get(kind, np.inf)
    n_frames = int(dice.scale(80, 300)) if kind == "modulated" else n_frames
    n_cold = dice.rng.integers(1, 3 + n_frames // 10) * dice.chance(
        0.9 if specimen.is_ideal else 0.8
    )
    is_late = kind != "step" and not specimen.is_ideal and not specimen.is_transmitted
    is_late &= dice.chance(0.4) if specimen.job is TEST_PLATE else dice.mishap(0.22)
    start = (pulse if pulse < 1 else 0) * is_late
    start += (1 - start) * dice.scale(0.005, 0.3) * is_late
    n_cold *= not is_late or (kind == "pulse" and dice.chance(0.3))
    frame = (1 - start) / n_frames
    times = frame * (np.arange(-n_cold, n_frames) + dice.between(0.05, 1))
    times[n_cold:] += start

    exposures, hold = times, np.eye(len(times), dtype=np.float32)
    if is_late and pulse < 1 and not n_cold and n_frames < 300 and dice.chance(0.4):
        exposures, hold = _repeat_frames(dice, times)
    energy = _waveform(dice, n_frames) if kind == "modulated" else lambda t: np.minimum(t, pulse)
    if kind == "flash" and dice.chance(0.3):  # its tube has a tail
        energy, pulse = lambda t, lag=pulse: -lag * np.expm1(-t / lag), 2 * pulse
    elif kind != "modulated" and kind != "flash" and dice.chance(0.3):
        energy = _slow_lamps(pulse, min(pulse, 1) * dice.scale(0.003, 0.06))
    delays, kernel = convolution_kernel(exposures, energy, 200)
    place = np.interp(np.log(delays), np.log(DELAYS), np.arange(len(DELAYS)))
    kernel = kernel @ np.maximum(1 - np.abs(place[:, None] - np.arange(len(DELAYS))), 0)
    lag = dice.scale(0.0005, 0.02) if dice.chance(0.85) else dice.scale(0.02, 0.08)
    waits = lag * np.linspace(0, 6, 19)
    glow = -np.diff(energy(np.maximum(exposures[:, None] - waits, 0))) @ np.exp(-waits[:-1] / lag)
    glow /= min(pulse, lag)
    curve = hold @ kernel @ response

    # The detector knows the switches only to within a frame, or not at all.
    onset = frame * dice.between(-0.4, 0.4) if n_cold else None
    if kind == "modulated":
        levels = curve[n_cold:]
        seen = curve + glare * curve.max() * glow
        bins: TimeBins = plan_virtual_flash(times, seen, onset, noise * np.median(levels))
    else:
        end = None if is_late and not n_cold else pulse + frame * dice.between(-0.4, 0.4)
        end = end and max(end, onset or 0)
        if specimen.is_transmitted:  # nothing shows when the flash was fired
            late = times[np.argmax(curve > 0.05 * curve.max())] * dice.between(-0.1, 1)
            onset, end = late if n_cold else None, np.inf
        elif kind == "flash":
            end = onset
        elif is_late and n_cold:
            onset, end = times[n_cold - 1], times[n_cold]
        spoilt = (times > 0) & (times < frame * dice.between(0, 5) * dice.chance(0.1))
        bins = plan_time_bins(times, curve, onset, end, spoilt=spoilt)
        bins = replace(bins, is_transmitted=specimen.is_transmitted and dice.chance(0.8))
        levels = (curve @ bins.weights)[bins.ages > 0]
    usual = levels.max() / 2 if specimen.is_transmitted else np.median(levels)
    if not usual > 0:
        raise ValueError("No heat reaches the camera.")
    last = min(max(levels[-1] / usual, 0.25), np.ptp(curve) / usual)
    mix = bins.weights.T @ hold
    return Schedule(bins, exposures, mix, kernel / usual, glow, levels.max() / usual, last)


def _slow_lamps(pulse: float, lag: float) -> Factor:
    """Return the heat given by any time, by lamps that take a while to warm and to cool."""

    def step(ages: np.ndarray) -> np.ndarray:
        return ages + lag * np.expm1(-ages / lag)

    return lambda t: step(t) - step(np.maximum(t - min(pulse, 2), 0))


def _waveform(dice: Dice, n_frames: int) -> Factor:
    """Draw the heat given by any time, by a wave, a chirp, several pulses, a code or the sun."""
    kind = dice.choose({"wave": 4, "chirp": 2, "pulses": 3, "code": 1, "sun": 2})
    turns = dice.scale(2.5, n_frames / 8)
    if kind in ("wave", "chirp"):
        rising = dice.between(-0.8, 0.95) * (kind == "chirp")
        phase = turns * CLOCK * (1 - rising + rising * CLOCK) + dice.choose({0: 2, 0.25: 1, 0.6: 1})
        duty = dice.choose({0.5: 2, dice.between(0.15, 0.5): 1})
        power = phase % 1 < duty if dice.chance(0.3) else (1 - np.cos(2 * np.pi * phase)) / 2
    elif kind == "pulses":
        starts = np.append(0, dice.rng.uniform(0.05, 0.8, dice.rng.integers(1, 5)))[:, None]
        lengths = dice.scale(0.002, 0.1) * dice.rng.uniform(0.6, 1.6, starts.shape)
        power = ((starts <= CLOCK) & (starts + lengths > CLOCK)).any(axis=0)
    elif kind == "code":
        bits = np.append(True, dice.rng.random(dice.rng.integers(5, 32)) < 0.55)
        power = bits[np.minimum(CLOCK * len(bits), len(bits) - 1).astype(int)]
    else:
        clouds = np.interp(CLOCK, np.linspace(0, 1, 2 + int(turns)), dice.normal(2 + int(turns)))
        power = 1 - dice.between(0.3, 0.9) / (1 + np.exp(-dice.scale(2, 10) * clouds))
    power = power * (dice.choose({1.1: 2, dice.between(0.5, 0.9): 1}) > CLOCK)
    energy = np.append(0, np.cumsum(power[:-1])) * CLOCK[1]
    return lambda t: np.interp(t, CLOCK, energy)


def _repeat_frames(dice: Dice, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return fewer exposures, and the matrix that holds or interpolates them to ``times``."""
    count = max(6, int(len(times) * dice.scale(0.05, 0.7)))
    exposures = np.linspace(times[0], times[-1], count)
    place = np.interp(times, exposures, np.arange(count))
    place = np.floor(place) if count > 12 and dice.chance(0.6) else place
    return exposures, np.maximum(1 - np.abs(place[:, None] - np.arange(count)), 0)
