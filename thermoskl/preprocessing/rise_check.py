"""How far a recording warmed, and whether that kept to a limit."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from thermoskl._streaming.blocks import project
from thermoskl._streaming.threads import map_threads
from thermoskl.core.masks import nearest_present
from thermoskl.core.parameters import check_positive
from thermoskl.faults.curves import saturated_frames
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.decimation import (
    Decimated,
    Source,
    probe,
    read_decimated,
    require_usable,
)

WITHIN, EXCEEDED, CANNOT_TELL = "within", "exceeded", "cannot tell"


@dataclass(frozen=True)
class RiseCheck:
    """The result of `check_rise`; print it for a summary.

    Attributes
    ----------
    typical, hottest : float
        The greatest rise of the median pixel, and of the hottest spot of 3 x 3 pixels.
    row, col : int
        Where that spot is.
    doubt : str
        Why the true rise may be higher, or "".
    unit : str or None
        The recording's.
    max_rise : float or None
    """

    typical: float
    hottest: float
    row: int
    col: int
    doubt: str
    unit: str | None
    max_rise: float | None

    @property
    def verdict(self) -> str | None:
        """One of "within", "exceeded" and "cannot tell"; None without a limit."""
        if self.max_rise is None:
            return None
        if self.unit not in ("degC", "K"):
            return CANNOT_TELL
        if self.hottest > self.max_rise:
            return EXCEEDED
        return CANNOT_TELL if self.doubt else WITHIN

    @property
    def lamp_factor(self) -> float:
        """The multiple of this power that just meets the limit: at most that, under a doubt."""
        if self.max_rise is None or self.verdict == CANNOT_TELL or self.hottest <= 0:
            return np.nan
        return self.max_rise / self.hottest

    @property
    def rises(self) -> str:
        """The typical and the hottest rise in words."""
        unit = {"degC": "K", None: "units"}.get(self.unit, self.unit)
        typical, hottest = (_figure(value) for value in (self.typical, self.hottest))
        return (
            f"{'at least ' if self.doubt else ''}{hottest} {unit} at the hottest spot (row "
            f"{self.row}, column {self.col}), and typically {typical} {unit}"
        )

    @property
    def advice(self) -> str:
        """The verdict in words, with what to do about it."""
        if self.max_rise is None:
            return ""
        limit = f"the limit of {self.max_rise:g} K"
        if self.verdict == CANNOT_TELL:
            cause = self.doubt if self.unit in ("degC", "K") else "the values are not temperatures"
            return f"Cannot tell whether it kept to {limit}, since {cause}."
        if self.verdict == WITHIN:
            return f"Within {limit}: the hottest spot reached {self.hottest / self.max_rise:.0%}."
        share = np.floor(1000 * self.lamp_factor) / 10
        lower = f", or lower still, since {self.doubt}" if self.doubt else ""
        return f"Over {limit}. Turn the lamps down to {share:g}% of this power{lower}."

    def __str__(self) -> str:
        return f"Rise: {self.rises}. {self.advice}".rstrip()


def check_rise(
    source: Source, max_rise: float | None = None, *, max_frames: int = MAX_FRAMES, **options: Any
) -> RiseCheck:
    """Tell whether the hottest spot of a recording kept to a limit, as ``thermoskl info`` does.

    The spot is the median of 3 x 3 working pixels, in any frame, so neither a bad pixel nor noise
    decides it. The rise is the one that the camera saw: on paint of emissivity 0.9, filmed with a
    setting of 1, the true one is a ninth higher.

    Parameters
    ----------
    source : path or Recording
    max_rise : float, optional
        In kelvin.
    max_frames : int, default=600
        As for `prepare_recording`.
    **options
        Those of `read_recording`.

    Returns
    -------
    RiseCheck

    Examples
    --------
    >>> import thermoskl as tk
    >>> wall = tk.datasets.make_mural((48, 48), 100, peak_rise=4, random_state=0)
    >>> check = tk.check_rise(wall.recording, max_rise=3)
    >>> check.verdict, round(check.typical)
    ('exceeded', 4)
    """
    if max_rise is not None:
        check_positive("max_rise", max_rise)
    read = read_decimated(source, probe(source, **options), max_frames, motion=False, **options)
    require_usable(read)
    return measure_rise(read, max_rise)


def measure_rise(read: Decimated, max_rise: float | None) -> RiseCheck:
    """Return `check_rise` of a recording that has been read and checked."""
    recording, check = read.recording, read.check
    frames, working = recording.frames, ~check.bad_pixels
    n_cold = check.excitation.n_cold(recording.times - recording.clock_start)
    if n_cold:
        # The last frame before the onset may already hold heat, and the median ignores it.
        cold = np.median(frames[max(n_cold - 15, 0) : n_cold], axis=0)
    else:
        cold = frames[np.argmin([frame[working].mean() for frame in frames])]
    if frequency := check.excitation.frequency:  # a wave that was already running has no cold frame
        cold = np.minimum(cold, _trough(frames, 2 * np.pi * frequency * recording.times))
    cold = cold.astype(np.float32)
    stand_ins = tuple(index[~working] for index in nearest_present(working))
    step = max(1, int(np.sqrt(working.size)) // 64)

    def extremes(frame: Any) -> tuple[float, float, int]:
        rise = np.subtract(frame, cold, dtype=np.float32, order="C")
        rise[~working] = rise[stand_ins]
        spots = cv2.medianBlur(rise, 3)
        return float(np.median(spots[::step, ::step])), float(spots.max()), int(spots.argmax())

    typical, hottest, places = np.transpose(map_threads(extremes, list(frames), frames.size))
    row, col = divmod(int(places[hottest.argmax()]), working.shape[1])
    # The check of the whole recording looks at a sample of pixels, which may miss a small spot.
    around = np.s_[max(row - 2, 0) : row + 3, max(col - 2, 0) : col + 3]
    curves = frames[:, *around][:, working[around]].T
    doubt = ""
    if "saturation" in check.kinds or (len(curves) and saturated_frames(curves).any()):
        doubt = "the camera was saturated"
    elif not n_cold:
        doubt = "no frame is known to be from before the heating"
    rises = float(typical.max()), float(hottest.max())
    return RiseCheck(*rises, row, col, doubt, recording.unit, max_rise)


def _trough(frames: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """Return the lowest value of the wave that fits each pixel's curve."""
    weights = np.linalg.pinv(np.column_stack([np.cos(phases), np.sin(phases), phases**0]))
    *parts, mean = project(frames.reshape(len(frames), -1).T, weights.T).T
    return (mean - np.hypot(*parts)).reshape(frames.shape[1:])


def _figure(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
