"""From temperatures to their rise above the cold object."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from thermoskl._streaming.blocks import float_dtype, project
from thermoskl.core._layout import time_labels
from thermoskl.core.base import PixelTransformer
from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_integer, require
from thermoskl.core.recording import Recording, check_image
from thermoskl.core.table import Table, align_target, as_table
from thermoskl.core.time_grid import (
    clock_power,
    decimation_runs,
    fit_averaging,
    interpolation_weights,
    mix_frames,
    run_weights,
    subtract_template,
    unbiased_means,
)
from thermoskl.core.times import describe_times
from thermoskl.heating.excitation import count_unheated, lead_time
from thermoskl.heating.judging import MIN_FRAMES
from thermoskl.preprocessing.rise import Rise
from thermoskl.preprocessing.time_axis import after_mixing, onset_slack


class ColdFrameSubtract(PixelTransformer):
    """Subtract each pixel's cold level, drop the cold frames, and count time from the onset.

    The onset and the cold level are found in each table that is transformed. One of the fitted
    frame rate and length is then put on the fitted times, as by `Resample`, so that the steps after
    this one serve it although its onset falls elsewhere between two frames.

    Parameters
    ----------
    n_frames : int or "auto", default="auto"
        How many frames at the start are cold; "auto" takes all before the onset. With 0 and no
        ``reference`` nothing is subtracted.
    onset : float or "auto", default="auto"
        When heating starts, in seconds on the table's axis. "auto" places it between frames, from
        the shape of the first heated ones. If the heating fell in a gap in the recording, it is
        the time of the last cold frame.
    reference : Recording, pixel table or image, optional
        The cold object, recorded separately.
    step : int, default=1
        Also average each run of this many frames, as `Decimate` does, in the same pass: the
        cube is never copied at its full length.
    frame_rate : float, optional
        In hertz, for a plain array.

    Attributes
    ----------
    onset_ : float
        The onset in the fitted table.
    n_cold_frames_ : int
        The number of frames dropped from the fitted table.
    averaging_power_ : float
        As in `Decimate`.

    Examples
    --------
    A flash at 2.8 s, between two frames:

    >>> import numpy as np, thermoskl as tk
    >>> times = np.arange(20.0)
    >>> curve = 20 + np.r_[0, 0, 0, (times[3:] - 2.8) ** -0.5]
    >>> X = tk.Recording(curve[:, None, None], times).to_pixels()
    >>> tk.ColdFrameSubtract().fit_transform(X).iloc[0, :2].round(3).to_dict()
    {'t=0.2': 2.236, 't=1.2': 0.913}
    """

    _any_times = True

    def __init__(
        self,
        n_frames: int | str = "auto",
        onset: float | str = "auto",
        reference: Any = None,
        step: int = 1,
        frame_rate: float | None = None,
    ) -> None:
        self.n_frames = n_frames
        self.onset = onset
        self.reference = reference
        self.step = step
        self.frame_rate = frame_rate

    def _fit(self, table: Table) -> None:
        check_integer("step", self.step)
        if self.n_frames != "auto":
            check_integer("n_frames", self.n_frames, 0)
        is_valid = self.onset == "auto" or isinstance(self.onset, Real)
        require(is_valid, "onset", self.onset, '"auto" or a time in seconds')
        self.n_cold_frames_, self.onset_ = self._cold_frames(table)
        self.heated_times_ = table.times[self.n_cold_frames_ :] - self.onset_
        self.times_ = self._decimation(self.heated_times_) @ self.heated_times_
        self.averaging_power_ = 1.0
        if self.step > 1:
            curve = table.mean_curve[self.n_cold_frames_ :]
            heating = table.excitation.shifted(-self.onset_)
            self.averaging_power_ = fit_averaging(self.heated_times_, curve, heating)

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2 and hasattr(self, "times_"):
            self.heated_times_ = self.times_ if self.step == 1 else np.empty(0)
        if format_version < 3 and hasattr(self, "times_"):
            self.averaging_power_ = 1.0

    def _names_out(self) -> list[str]:
        return time_labels(self.times_)

    def _transform(self, table: Table) -> Any:
        n_cold, onset = self._cold_frames(table)
        baseline, heated = self._baseline(table, n_cold), table.values[:, n_cold:]
        own = table.times[n_cold:] - onset
        times = self.heated_times_ if n_cold and _are_alike(own, self.heated_times_) else own
        weights = self._decimation(times)
        labels, is_moved = weights @ times, not np.array_equal(own, times)
        heating = table.excitation.shifted(-onset)
        weights = unbiased_means(weights, times, self.averaging_power_, heating)
        if is_moved:
            power = clock_power(own, table.mean_curve[n_cold:])
            weights = weights @ interpolation_weights(own, times, power, heating)
        if self.step == 1 and not is_moved:
            rise = subtract_template(heated, baseline)
        else:
            rise = mix_frames(heated, weights, baseline)
        excitation = after_mixing(heating, own, weights, labels)
        is_rise = table.source.is_rise or n_cold > 0 or self.reference is not None
        return table.noting(excitation=excitation, is_rise=is_rise).wrap(rise, time_labels(labels))

    def _transform_all(self, table: Table) -> Any:
        if table.clocks is not None and self.reference is not None:
            self._reference_level(table)  # raises if one image is to serve several recordings
        return super()._transform_all(table)

    def _unsubtracted(self, table: Table) -> Rise:
        """Return the rise of the fitted table, with the subtraction left for later."""
        n_cold = self.n_cold_frames_
        heated = table.noting(excitation=table.excitation.shifted(-self.onset_))
        X = heated.wrap(table.values[:, n_cold:], time_labels(self.heated_times_))
        return Rise(X, self._baseline(table, n_cold))

    def _decimation(self, times: np.ndarray) -> sparse.csr_array:
        return run_weights(*decimation_runs(times, self.step), len(times))

    def _cold_frames(self, table: Table) -> tuple[int, float]:
        """Return the number of cold frames, and the onset."""
        table.require_frames(2)
        times = table.times
        is_sought = isinstance(self.onset, str) and len(times) >= MIN_FRAMES
        if is_sought and isinstance(self.n_frames, str):
            table.require_heating(single=False, scaled=("curve", "gain"))
        onset = table.excitation.onset if isinstance(self.onset, str) else self.onset
        if isinstance(self.n_frames, str):
            n_cold = replace(table.excitation, onset=onset).n_cold(times)
            if n_cold == 0 and self.reference is None:
                raise ParameterError(
                    f"ColdFrameSubtract finds no cold frames in X (heating: {table.excitation}). "
                    "Pass $reference= a recording of the cold object, $n_frames to subtract "
                    "nothing, or the number of cold frames.",
                    reference=...,
                    n_frames=0,
                )
        else:
            n_cold = self.n_frames
        if n_cold >= len(times):
            raise ValueError(
                f"n_frames={self.n_frames!r} and onset={self.onset!r} leave no heated frame of X, "
                f"which has {describe_times(times)}."
            )
        if n_cold > 1 and not isinstance(self.n_frames, str):
            _require_cold(table, n_cold)
        if onset is None:
            onset = times[n_cold - 1] if n_cold else self._unfilmed_onset(table)
        return n_cold, float(onset)

    def _unfilmed_onset(self, table: Table) -> float:
        """Trust the table's own zero, unless that is merely its first frame."""
        if self.reference is None or table.times[0] != 0:
            return 0.0
        rows = table.sample_rows(512)
        early = table.values[rows, :4] - self._reference_level(table)[rows, None]
        return -round(lead_time(table.times, np.median(early, axis=0)), 6)

    def _baseline(self, table: Table, n_cold: int) -> np.ndarray:
        if self.reference is not None:
            return self._reference_level(table).astype(float_dtype(table.values))
        if n_cold == 0:
            return np.zeros(len(table.values), float_dtype(table.values))
        if isinstance(self.n_frames, str):
            n_cold = count_unheated(table.mean_curve, n_cold)
        return project(table.values[:, :n_cold], np.full((n_cold, 1), 1 / n_cold))[:, 0]

    def _reference_level(self, table: Table) -> np.ndarray:
        """Return the reference's mean at each of the table's pixels."""
        reference = self.reference
        if isinstance(reference, pd.DataFrame):
            cold = as_table(reference, "The reference")
            if len(cold.positions.names) > 1:
                return align_target(reference.mean(axis=1), table, "The reference")
            image = np.full(cold.positions.shapes[0], np.nan)
            image[cold.positions.row, cold.positions.col] = cold.values.mean(axis=1, dtype=float)
        else:
            image = np.asarray(reference.frames if isinstance(reference, Recording) else reference)
            image = image.mean(axis=0, dtype=float) if image.ndim == 3 else image
        if not table.has_positions and image.size == len(table.values):
            return image.ravel()
        positions = table.positions
        if len(positions.names) > 1:
            raise ValueError(
                "One reference cannot serve several recordings. Subtract each one's own before "
                "joining them."
            )
        level = check_image(image, positions.shapes[0], "reference")[positions.row, positions.col]
        if not np.isfinite(level).all():
            raise ValueError("The reference lacks some pixels of X. Give both the same mask.")
        return level


def _are_alike(times: np.ndarray, fitted: np.ndarray) -> bool:
    """Tell whether frames come at the fitted rate, cover the fitted span, and not much more."""
    if min(len(times), len(fitted)) < 4:
        return False
    step, slack = np.median(np.diff(fitted)), onset_slack(fitted)
    is_covered = abs(times[0] - fitted[0]) <= slack and times[-1] >= fitted[-1] - slack
    is_longer = times[-1] > fitted[-1] + max(slack, 0.1 * np.ptp(fitted))
    return bool(is_covered and not is_longer and abs(np.median(np.diff(times)) / step - 1) < 0.05)


def _require_cold(table: Table, n_cold: int) -> None:
    n_before, curve = table.excitation.n_cold(table.times), table.mean_curve
    if 0 < n_before < n_cold and np.ptp(curve[:n_cold]) > 0.05 * np.ptp(curve):
        raise ParameterError(
            f"$n_frames, but heating starts at {table.excitation.onset:.4g} s, after only "
            f'{n_before} cold frames. Lower it, or leave it "auto".',
            n_frames=n_cold,
        )
