"""Steps that choose or combine frames. They accept any time axis and label what they return."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from thermoskl.core._layout import time_labels
from thermoskl.core.base import PixelTransformer
from thermoskl.core.clocks import from_origin, typical_recording
from thermoskl.core.parameters import check_integer, check_option
from thermoskl.core.table import Table
from thermoskl.core.time_grid import (
    averaging_weights,
    decimation_runs,
    early_power,
    fit_averaging,
    interpolation_weights,
    mix_frames,
    run_weights,
    unbiased_means,
)
from thermoskl.core.times import describe_times
from thermoskl.heating.excitation import Excitation
from thermoskl.heating.judging import MIN_FRAMES, judge_excitation


def onset_slack(times: np.ndarray) -> float:
    """Return how far the switches of the lamps may seem to move between like recordings."""
    return float(max(1.5 * np.median(np.diff(times)), 0.005 * np.ptp(times)))


def after_mixing(
    excitation: Excitation | None, times: np.ndarray, weights: sparse.csr_array, new: np.ndarray
) -> Excitation | None:
    """Carry saturation over to every new frame that draws on a saturated one."""
    if excitation is None or excitation.saturated is None:
        return excitation
    spoiled = new[abs(weights) @ excitation.is_saturated(times).astype(float) > 1e-9].tolist()
    return replace(excitation, saturated=(spoiled[0], spoiled[-1]) if spoiled else None)


def _heating(table: Table) -> Excitation:
    """Return the noted heating, or else what the curves show, even if they are no recording."""
    if table.source.excitation is None and len(table.times) >= MIN_FRAMES:
        return judge_excitation(table.times, table.working_curves)
    return table.source.excitation or Excitation("none")


def _powers(table: Table) -> tuple[float, float]:
    """Return the powers of time in which to interpolate a table's curves, and to average them."""
    course = table.times, table.mean_curve, _heating(table)
    return early_power(*course), fit_averaging(*course)


def _mixed(table: Table, weights: sparse.csr_array, times: np.ndarray) -> Any:
    excitation = after_mixing(table.source.excitation, table.times, weights, times)
    values = mix_frames(table.values, weights)
    return table.noting(excitation=excitation).wrap(values, time_labels(times))


class Decimate(PixelTransformer):
    """Keep fewer frames.

    The frames after an onset follow 1 / sqrt(t) or sqrt(t), and a plain mean of them is not the
    value at their mean time. Each run's frames are weighted so that it is, also where a run spans
    the onset or the end of a long pulse. The step may come before or after `ColdFrameSubtract`.

    Parameters
    ----------
    step : int, default=2
        The number of frames that become one.
    method : {"mean", "skip"}, default="mean"
        "mean" averages each run of frames and their times, which also divides the noise by
        sqrt(step); a run ends early at the last frame or at a gap in the recording. "skip" keeps
        every step-th frame, as the mural paper does.
    frame_rate : float, optional
        In hertz, to label the frames of a plain array.

    Attributes
    ----------
    averaging_power_ : float
        The means are exact for a curve that is linear in this power of time; 1 for plain means.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.arange(6.0).reshape(6, 1, 1), np.arange(6)).to_pixels()
    >>> tk.Decimate(step=3).fit_transform(X).iloc[0].round(9).to_dict()
    {'t=1': 1.0, 't=4': 4.0}
    """

    _any_times = True

    def __init__(
        self, step: int = 2, method: str = "mean", frame_rate: float | None = None
    ) -> None:
        self.step = step
        self.method = method
        self.frame_rate = frame_rate

    def _weights(self, table: Table) -> sparse.csr_array:
        n_frames = table.values.shape[1]
        if self.method == "skip":
            starts = np.arange(0, n_frames, self.step)
            return run_weights(starts, starts + 1, n_frames)
        times = table.times if table.has_times else np.arange(n_frames)
        return run_weights(*decimation_runs(times, self.step), n_frames)

    def _fit(self, table: Table) -> None:
        check_integer("step", self.step)
        check_option("method", self.method, ("mean", "skip"))
        weights = self._weights(table)
        names = [f"decimate{number}" for number in range(weights.shape[0])]
        self.labels_out_ = time_labels(weights @ table.times) if table.has_times else names
        self.averaging_power_ = 1.0
        if table.has_times and self.method == "mean":
            self.averaging_power_ = fit_averaging(table.times, table.mean_curve, _heating(table))

    def _upgrade(self, format_version: int) -> None:
        if format_version < 3 and hasattr(self, "labels_out_"):
            self.averaging_power_ = 1.0

    def _transform(self, table: Table) -> Any:
        weights = self._weights(table)
        if not table.has_times:
            return mix_frames(table.values, weights)
        means = unbiased_means(weights, table.times, self.averaging_power_, _heating(table))
        return _mixed(table, means, weights @ table.times)

    def _names_out(self) -> list[str]:
        return self.labels_out_


class TimeWindow(PixelTransformer):
    """Keep a span of time, or one phase of the experiment, without a copy.

    The origin of time stays where it was.

    Parameters
    ----------
    start, stop : float, optional
        The first and last time to keep, in seconds, both included.
    phase : {"heating", "cooling"}, optional
        The frames with the lamps on, or after they went off, as found in each table.
    frame_rate : float, optional
        In hertz, for a plain array.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((6, 1, 1)), np.arange(6)).to_pixels()
    >>> list(tk.TimeWindow(start=2, stop=4).fit_transform(X))
    ['t=2', 't=3', 't=4']
    """

    _any_times = True

    def __init__(
        self,
        start: float | None = None,
        stop: float | None = None,
        phase: str | None = None,
        frame_rate: float | None = None,
    ) -> None:
        self.start = start
        self.stop = stop
        self.phase = phase
        self.frame_rate = frame_rate

    def _frames(self, table: Table) -> slice:
        times = table.times
        keep = np.ones(len(times), bool)
        if self.phase is not None:
            # The note on a contrast or a derivative still tells when the lamps were switched.
            is_noted = table.source.is_scaled and table.source.excitation is not None
            heating = (
                table.excitation if is_noted else table.require_heating(scaled=("curve", "gain"))
            )
            keep = heating.in_phase(times, self.phase)
        if self.start is not None:
            keep &= times >= self.start - 1e-9
        if self.stop is not None:
            keep &= times <= self.stop + 1e-9
        if not keep.any():
            found = "" if self.phase is None else f" (heating: {table.excitation})"
            raise ValueError(
                f"TimeWindow(start={self.start}, stop={self.stop}, phase={self.phase!r}) keeps no "
                f"frame of X, which has {describe_times(times)}{found}. Choose another span."
            )
        kept = np.flatnonzero(keep)
        return slice(kept[0], kept[-1] + 1)

    def _fit(self, table: Table) -> None:
        check_option("phase", self.phase, (None, "heating", "cooling"))
        self.times_ = table.times[self._frames(table)]

    def _transform(self, table: Table) -> Any:
        frames, times = self._frames(table), table.times
        if self.phase is not None and len(times) > 1:
            # Noise moves a switch across a frame or so, and later steps expect the fitted frames.
            first, last = np.searchsorted(times, self.times_[[0, -1]])
            moved = np.abs(times[frames][[0, -1]] - self.times_[[0, -1]]).max()
            if moved <= onset_slack(times) and np.array_equal(times[first : last + 1], self.times_):
                frames = slice(first, last + 1)
        table.require_finite(table.values)
        return table.wrap(table.values[:, frames], time_labels(table.times[frames]))

    def _names_out(self) -> list[str]:
        return time_labels(self.times_)


class Resample(PixelTransformer):
    """Put any time axis on one fitted grid, so that a model serves a second recording.

    Curves are interpolated on the clock that their early frames follow: 1 / sqrt(t) after a flash,
    sqrt(t) under the lamps, or else t. They follow the cusp at a long pulse's end. No two
    recordings start at quite the same moment after the onset, so the line serves for up to one
    frame step beyond the frames. A recording that falls shorter of the grid raises an error.

    For joined recordings that have no clock in common, the grid counts from each one's onset. By
    default it spans what all of them cover, those of other folds too, at the highest frame rate.

    Parameters
    ----------
    n_frames : int, optional
        The size of the grid; by default that of the fitted table.
    spacing : {"linear", "log"}, default="linear"
        "log" suits diffusion, which slows with time. It leaves out frames at or before t = 0.
    start, stop : float, optional
        The grid's ends in seconds; by default the fitted table's first and last times. If that
        starts within a frame step of the onset, the grid keeps to what any like recording covers:
        from one step after the onset to one step before the end.
    average : bool, default=False
        Whether each point is the mean over the interval around it, which keeps the signal-to-noise
        ratio when the grid is coarser than the recording.
    frame_rate : float, optional
        In hertz, for a plain array.

    Attributes
    ----------
    times_ : ndarray of shape (n_frames,)
        The grid.
    power_ : float
        Interpolation is linear in this power of time.
    averaging_power_ : float
        As in `Decimate`.
    from_onset_ : bool
        Whether the grid counts from each recording's onset. Each then has its own powers too.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.array([0.0, 1, 4]).reshape(3, 1, 1), [0, 1, 4]).to_pixels()
    >>> tk.Resample(n_frames=3).fit_transform(X).iloc[0].round(3).to_dict()
    {'t=0': 0.0, 't=2': 2.0, 't=4': 4.0}
    """

    _any_times = True

    def __init__(
        self,
        n_frames: int | None = None,
        spacing: str = "linear",
        start: float | None = None,
        stop: float | None = None,
        average: bool = False,
        frame_rate: float | None = None,
    ) -> None:
        self.n_frames = n_frames
        self.spacing = spacing
        self.start = start
        self.stop = stop
        self.average = average
        self.frame_rate = frame_rate

    def _fit(self, table: Table) -> None:
        check_option("spacing", self.spacing, ("linear", "log"))
        table.require_frames(2)
        times = table.times[table.times > 0] if self.spacing == "log" else table.times
        first, last, step = times.min(initial=np.inf), table.times[-1], np.diff(table.times)[0]
        if 0 < table.times[0] < 0.999 * step and len(times) > 3:
            first, last = step, last - step
        start = first if self.start is None else self.start
        stop = last if self.stop is None else self.stop
        if not start < stop or (self.spacing == "log" and start <= 0):
            raise ValueError(
                f"Resample cannot make a {self.spacing} grid from {start:g} s to {stop:g} s; X has "
                f"{describe_times(table.times)}. A log grid needs times after the onset, t > 0."
            )
        size = len(times) if self.n_frames is None else check_integer("n_frames", self.n_frames, 2)
        space = np.geomspace if self.spacing == "log" else np.linspace
        self.times_ = space(start, stop, size)
        self.power_, self.averaging_power_ = _powers(table)

    def _part_to_fit(self, table: Table) -> Table:
        self.from_onset_ = table.clocks is not None
        return typical_recording(table, table.clocks["span"]) if table.clocks else table

    def _transform_all(self, table: Table) -> Any:
        return super()._transform_all(table) if table.clocks else self._transform_alone(table)

    def _transform_alone(self, recording: Table) -> Any:
        table = from_origin(recording) if self.from_onset_ else recording
        return self._output(table, self._transform(table))

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2 and hasattr(self, "times_"):
            self.power_ = 1.0
        if format_version < 3 and hasattr(self, "times_"):
            self.averaging_power_, self.from_onset_ = 1.0, False

    def _transform(self, table: Table) -> Any:
        table.require_frames(2)
        times, grid = table.times, self.times_
        reach = 1.001 * np.median(np.diff(times))
        if grid[0] < times[0] - reach or grid[-1] > times[-1] + reach:
            raise ValueError(
                f"Resample does not extrapolate: its grid runs from {grid[0]:.6g} s to "
                f"{grid[-1]:.6g} s, and X has {describe_times(times)}. Refit with start= and stop= "
                "inside the span that all recordings cover."
            )
        n_cold = _heating(table).n_cold(times) if self.from_onset_ and grid[-1] > 0 else 0
        if not 0 < n_cold < len(times) - 1:
            return _mixed(table, self._weights(table, grid), grid)
        # A line from the last cold frame to the next would smear a slow camera's onset.
        rounding = 1e-3 * np.diff(grid).min(initial=1.0)
        is_cold = grid < min(rounding, times[n_cold] - rounding)
        frames = np.searchsorted(times[: n_cold - 1], grid[is_cold] - rounding)
        heated = replace(table, values=table.values[:, n_cold:], labels=time_labels(times[n_cold:]))
        blocks = run_weights(frames, frames + 1, n_cold), self._weights(heated, grid[~is_cold])
        return _mixed(table, sparse.block_diag(blocks, format="csr"), grid)

    def _weights(self, table: Table, grid: np.ndarray) -> sparse.csr_array:
        powers = _powers(table) if self.from_onset_ else (self.power_, self.averaging_power_)
        if self.average:
            return averaging_weights(table.times, grid, *powers, _heating(table))
        heating = _heating(table) if powers[1] != 1 else None
        return interpolation_weights(table.times, grid, powers[0], heating)

    def _names_out(self) -> list[str]:
        return time_labels(self.times_)
