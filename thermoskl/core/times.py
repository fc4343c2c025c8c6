"""Turning a camera's time stamps into a strictly increasing time axis."""

import numpy as np
from numpy.typing import ArrayLike

DAY = 86400.0


def resolve_times(times: ArrayLike) -> np.ndarray:
    """Return strictly increasing float64 seconds, repairing stamps whose meaning is clear.

    Three things are repaired: a clock that passes midnight, a clock that ticks more slowly than
    the frames come, and a single wrong stamp whose neighbours leave it exactly one place.
    Anything else raises an error that names the frames.
    """
    stamps = np.asarray(times)
    if stamps.dtype.kind in "mM" and stamps.ndim == 1:
        stamps = (stamps - stamps[0]) / np.timedelta64(1, "s")
    if stamps.ndim != 1 or stamps.dtype.kind not in "iuf":
        raise ValueError(
            "times must be a 1-D array of seconds, one per frame, such as "
            f"np.arange(n_frames) / frame_rate; got {stamps.dtype} of shape {stamps.shape}."
        )
    if not np.isfinite(stamps).all():
        raise ValueError(f"times is NaN or infinite at {name_frames(~np.isfinite(stamps))}.")
    seconds = stamps.astype(np.float64)
    if (np.diff(seconds) > 0).all():
        return seconds

    seconds[1:] += DAY * np.cumsum(np.abs(np.diff(seconds) + DAY) < 0.01 * DAY)
    seconds = _repair_single_stamps(_spread_ticks(seconds))
    wrong = np.diff(seconds, prepend=-np.inf) <= 0
    if wrong.any():
        first = int(wrong.argmax())
        cause = ""
        if stamps.dtype == np.float32 and np.abs(stamps).max() > DAY:
            cause = " float32 is too coarse for clock times: keep them in float64."
        raise ValueError(
            f"times must increase, but repeat or go backward at {name_frames(wrong)} "
            f"({seconds[first - 1]:.10g} s, then {seconds[first]:.10g} s).{cause} Drop or sort "
            "those frames, or give times as np.arange(n_frames) / frame_rate."
        )
    return seconds


def name_frames(flags: np.ndarray) -> str:
    """Name the flagged frames for a message: "frame 3" or "frames 3, 7 and 12 more"."""
    frames = np.flatnonzero(flags)
    listed = ", ".join(str(frame) for frame in frames[:6])
    more = f" and {len(frames) - 6} more" if len(frames) > 6 else ""
    return f"frame{'s' if len(frames) > 1 else ''} {listed}{more}"


def describe_times(times: np.ndarray) -> str:
    """Describe a time axis for a message."""
    return f"{len(times)} frames from {times[0]:.6g} s to {times[-1]:.6g} s"


def _spread_ticks(seconds: np.ndarray) -> np.ndarray:
    """Space frames evenly if their stamps are an even axis rounded to a coarse clock."""
    steps = np.diff(seconds)
    ticks = np.flatnonzero(steps > 0)
    if len(ticks) < 2 or (steps < 0).any() or (steps == 0).sum() < max(3, 0.05 * len(steps)):
        return seconds
    frames = np.arange(len(seconds))
    even = np.polyval(np.polyfit(ticks + 0.5, (seconds[ticks] + steps[ticks] / 2), 1), frames)
    if np.abs(even - seconds).max() > 0.75 * steps[ticks].min():
        return seconds
    return even - even[0] + seconds[0]


def _repair_single_stamps(seconds: np.ndarray) -> np.ndarray:
    """Put a stray stamp midway between neighbours that are two usual steps apart."""
    steps = np.diff(seconds)
    if len(steps) < 3 or not (steps > 0).any():
        return seconds
    usual = np.median(steps[steps > 0])
    stray = (np.minimum(steps[:-1], steps[1:]) <= 0) & (
        np.abs(steps[:-1] + steps[1:] - 2 * usual) < 0.25 * usual
    )
    seconds[1:-1][stray] = ((seconds[:-2] + seconds[2:]) / 2)[stray]
    return seconds
