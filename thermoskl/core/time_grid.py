"""Moving curves from one time axis to another, as sparse weights on their frames."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import scipy  # which loads sparse only when it is used

from thermoskl._streaming.blocks import float_dtype, map_blocks, tiles
from thermoskl.heating.excitation import Excitation


def run_weights(starts: np.ndarray, stops: np.ndarray, n_frames: int) -> scipy.sparse.csr_array:
    """Return (n_runs, n_frames) weights that average each run of frames."""
    lengths = stops - starts
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    frames = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
    shape = (len(starts), n_frames)
    return scipy.sparse.csr_array((np.repeat(1 / lengths, lengths), frames, offsets), shape=shape)


def decimation_runs(times: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and stops of runs of ``step`` frames. No run spans a gap in time."""
    steps = np.diff(times)
    longest = max(5, step) * np.median(steps) if len(steps) else 0
    bounds = [0, *(np.flatnonzero(steps > longest) + 1), len(times)]
    starts = np.concatenate(
        [np.arange(start, stop, step) for start, stop in itertools.pairwise(bounds)]
    )
    return starts, np.append(starts[1:], len(times))


def clock_power(times: np.ndarray, curve: np.ndarray) -> float:
    """Return the power of time in which a curve's first frames lie straightest.

    That is -1/2 after a flash and 1/2 under the lamps, if time counts from the onset; else 1.
    """
    if len(times) < 4 or times[0] <= 0:
        return 1.0
    powers, early = (1.0, 0.5, -0.5), curve[:5] - curve[:5].mean()
    bases = (np.linalg.qr(np.vander(times[:5] ** power, 2)).Q for power in powers)
    misfits = [np.linalg.norm(early - basis @ (early @ basis)) for basis in bases]
    is_bent = misfits[0] > max(2 * min(misfits), 1e-4 * np.ptp(early))
    return powers[int(np.argmin(misfits))] if is_bent else 1.0


def early_power(times: np.ndarray, curve: np.ndarray, heating: Excitation) -> float:
    """Return the `clock_power` of a mean curve, without saturation, a flash or a pulse's cusp."""
    is_usable = ~heating.is_saturated(times)
    if heating.is_flash and heating.end is not None:
        is_usable &= times > heating.end
    elif heating.shows_warming and heating.end is not None:
        is_usable &= times <= heating.end
    return clock_power(times[is_usable], curve[is_usable]) if times[0] > 0 else 1.0


def fit_averaging(times: np.ndarray, curve: np.ndarray, heating: Excitation) -> float:
    """Return the power of time that `unbiased_means` should be exact for, from a mean curve."""
    onset, first = _first_heated(times, heating)
    if heating.shows_warming and heating.pulse_duration and times[first] > onset:
        return 0.5
    return early_power(times[first:] - onset, curve[first:], heating.shifted(-onset))


def _first_heated(times: np.ndarray, heating: Excitation) -> tuple[float, int]:
    """Return the onset and the frame after it, or zeros if the frames do not show the onset."""
    first = heating.n_cold(times) if heating.is_flash or heating.shows_warming else 0
    return (heating.onset or 0.0, first) if 0 < first < len(times) else (0.0, 0)


def unbiased_means(
    means: scipy.sparse.csr_array, times: np.ndarray, power: float, heating: Excitation
) -> scipy.sparse.csr_array:
    """Adjust averaging weights, so that each gives the curve's value at its frames' mean time.

    A plain mean does so only on a straight line: over the first 25 frames after a flash, it is
    about twice too high. This is the least change that is exact for any ``a + b * g(t)``, where g
    is the time since the onset to this ``power``, less the same from the end of a long pulse.
    A mean whose time lies before the onset takes only its cold frames.
    """
    onset, first = _first_heated(times, heating)
    if power == 1 or times[first] <= onset:
        return means
    labels = means @ times
    n_cold = heating.n_cold(labels) if first else 0
    end = (heating.end if heating.shows_warming and power > 0 else None) or np.inf

    def law(moments: np.ndarray, start: int) -> np.ndarray:
        heated = moments[start:]
        return np.pad((heated - onset) ** power - np.sqrt(np.maximum(heated - end, 0)), (start, 0))

    rows = np.repeat(np.arange(len(labels)), np.diff(means.indptr))
    shares = means.data * ((rows >= n_cold) | (means.indices < first))
    shares /= np.bincount(rows, shares)[rows]
    clock = law(times, first)[means.indices]
    average = np.bincount(rows, shares * clock)
    offsets = clock - average[rows]
    variance = np.bincount(rows, shares * offsets**2)
    varies = variance > 1e-12 * average**2
    tilt = np.divide(average - law(labels, n_cold), variance, np.zeros(len(labels)), where=varies)
    weights = shares * (1 - tilt[rows] * offsets)
    return scipy.sparse.csr_array((weights, means.indices, means.indptr), shape=means.shape)


def interpolation_weights(
    times: np.ndarray, grid: np.ndarray, power: float = 1.0, heating: Excitation | None = None
) -> scipy.sparse.csr_array:
    """Return (n_grid, n_frames) weights of interpolation that is linear in ``t ** power``.

    A point just outside the frames continues their line, taken over at least its own distance.
    If the ``heating`` is a long pulse, the weights also follow the cusp at its end.
    """
    before = np.clip(np.searchsorted(times, grid, side="right") - 1, 0, len(times) - 2)
    after = np.maximum(before + 1, np.searchsorted(times[:-1], 2 * times[0] - grid))
    before = np.minimum(before, np.searchsorted(times[1:], 2 * times[-1] - grid, side="right"))
    power = power if min(times[0], grid.min()) > 0 else 1.0
    clock = times**power
    share = (grid**power - clock[before]) / (clock[after] - clock[before])
    entries = np.r_[1 - share, share], (np.tile(np.arange(len(grid)), 2), np.r_[before, after])
    weights = scipy.sparse.csr_array(entries, shape=(len(grid), len(times)))
    if heating is None or not heating.shows_warming or heating.end is None:
        return weights

    # When the lamps go off, the curve loses c * sqrt(t - end), whose corner a line cuts. Two frames
    # on each side give c, and the points among them get back what the line misses of that term.
    first = int(np.searchsorted(times, heating.end, side="right"))
    if not 2 <= first <= len(times) - 2:
        return weights
    near = np.arange(first - 2, first + 2)
    at_frames, at_points = (np.sqrt(np.maximum(t - heating.end, 0)) for t in (times, grid))
    line = clock[near] - clock[first]
    size = np.zeros((1, len(times)))
    size[0, near] = np.linalg.pinv(np.column_stack([at_frames[near], line, np.ones(4)]))[0]
    missed = (at_points - weights @ at_frames) * (grid < times[near[-1]])
    return weights + scipy.sparse.csr_array(missed[:, None]) @ scipy.sparse.csr_array(size)


def averaging_weights(
    times: np.ndarray, grid: np.ndarray, power: float, averaging_power: float, heating: Excitation
) -> scipy.sparse.csr_array:
    """Return weights that average the interpolated curve over an interval around each point.

    The interval is centred on its point and depends on the grid alone, so that recordings of
    different frame rates agree. ``power`` is the interpolation's, and ``averaging_power`` that of
    `unbiased_means`.
    """
    half = np.gradient(grid) / 2 if len(grid) > 1 else np.zeros(1)
    half = np.minimum(half, np.minimum(grid - grid[0], grid[-1] - grid))
    counts = np.searchsorted(times, grid + half) - np.searchsorted(times, grid - half)
    stops = np.cumsum(4 * counts + 4)
    starts = stops - (4 * counts + 4)
    points = [
        centre + reach * ((2 * np.arange(n) + 1) / n - 1)
        for centre, reach, n in zip(grid, half, stops - starts, strict=True)
    ]
    fine = np.concatenate(points)
    means = unbiased_means(run_weights(starts, stops, len(fine)), fine, averaging_power, heating)
    return means @ interpolation_weights(
        times, fine, power, heating if averaging_power != 1 else None
    )


def mix_frames(
    curves: np.ndarray, weights: scipy.sparse.csr_array, baseline: np.ndarray | None = None
) -> np.ndarray:
    """Return ``curves @ weights.T``, less a baseline per pixel, in the input's memory order.

    A sparse product rounds a pixel alike wherever its row lies, which a dense one does not.
    """
    mixed = np.empty_like(curves, float_dtype(curves), shape=(len(curves), weights.shape[0]))
    frames = np.unique(weights.indices)
    used = weights[:, frames].astype(mixed.dtype)

    def work(pixels: slice) -> None:
        product = used @ curves[pixels].T[frames].astype(mixed.dtype, copy=False)
        if baseline is not None:
            with np.errstate(invalid="ignore"):
                product -= baseline[pixels]
        mixed[pixels] = product.T

    map_blocks(work, curves, int(np.clip(2**19 // len(frames), 256, 8192)))
    return mixed


def subtract_template(
    curves: np.ndarray, amounts: np.ndarray, template: Any = None, gains: Any = None
) -> np.ndarray:
    """Return ``(curves - outer(amounts, template)) * gains[:, None]``; None stands for ones."""
    dtype = float_dtype(curves)
    result, amounts = np.empty_like(curves, dtype), amounts.astype(dtype)

    def work(pixels: slice) -> None:
        with np.errstate(invalid="ignore"):
            for frames, tile, scratch in tiles(curves, pixels):
                out, part = result[pixels, frames].T, amounts[pixels]
                if template is not None:
                    part = np.multiply(template[frames, None], part, out=scratch, dtype=dtype)
                np.subtract(tile, part, out=out if gains is None else scratch, dtype=dtype)
                if gains is not None:
                    np.multiply(scratch, gains[pixels], out=out, dtype=dtype)

    map_blocks(work, curves)
    return result
