"""Thermographic signal reconstruction."""

from typing import Any

import numpy as np

from thermoskl.core._layout import time_labels
from thermoskl.core.base import PixelTransformer
from thermoskl.core.parameters import check_integer, check_option, check_positive
from thermoskl.core.table import Table
from thermoskl.core.times import describe_times
from thermoskl.features.log_fit import LogFit
from thermoskl.features.timed_rise import clock_error, require_rise
from thermoskl.heating.judging import MIN_FRAMES

DERIVATIVES = {"reconstruction": 0, "first_derivative": 1, "second_derivative": 2}


class TSR(PixelTransformer):
    """Thermographic signal reconstruction: a polynomial in ln t fitted to each curve's ln T.

    ``ln T = a0 + a1 ln t + ... + an (ln t)^n``, with T the rise above ambient and t in seconds
    from the onset. On sound, thick material a1 is -0.5 after a flash and +0.5 under the lamps.

    Frames at or before t = 0, during a flash, or saturated are left out of the fit. Noise lowers
    the mean of a logarithm, so a curve that comes within ten times its noise of zero is averaged
    over logarithmic intervals first, and what is left of that bias is taken out. Curves that heat
    and then cool, hold the ambient temperature, are scaled, or show no single heating raise an
    error.

    Parameters
    ----------
    degree : int, default=5
    output : str, default="coefficients"
        "coefficients" (constant term first), or a value per frame: "reconstruction" (the fitted
        rise), "first_derivative" or "second_derivative" (of ln T with respect to ln t).
    pulse_duration : float, optional
        The length tp of a long pulse, in seconds. Only the cooling is fitted, against the time
        ``(sqrt(t) + sqrt(t - tp))^2 / 4``, in which sound material cools as after a flash.
    ambient : float or "auto", default="auto"
        A level to subtract first. "auto" subtracts nothing and checks that nothing is left to.
    frame_rate : float, optional
        In hertz, for a plain array, whose first column is then t = 0.

    References
    ----------
    Shepard et al., "Reconstruction and enhancement of active thermographic image sequences",
    Opt. Eng. 42 (2003).

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> times = np.arange(1, 50) / 10
    >>> X = tk.Recording((np.e / np.sqrt(times))[:, None, None], times).to_pixels()
    >>> tk.TSR(degree=1).fit_transform(X).iloc[0].round(3).to_dict()
    {'tsr0': 1.0, 'tsr1': -0.5}
    """

    def __init__(
        self,
        degree: int = 5,
        output: str = "coefficients",
        pulse_duration: float | None = None,
        ambient: float | str = "auto",
        frame_rate: float | None = None,
    ) -> None:
        self.degree = degree
        self.output = output
        self.pulse_duration = pulse_duration
        self.ambient = ambient
        self.frame_rate = frame_rate

    def _fit(self, table: Table) -> None:
        check_integer("degree", self.degree, 0)
        check_option("output", self.output, ("coefficients", *DERIVATIVES))
        if self.pulse_duration is not None:
            check_positive("pulse_duration", self.pulse_duration)
        table.require_frames(2)
        self.times_ = table.times[table.times > (self.pulse_duration or 0)]
        self._usable_frames(table)

    def _names_out(self) -> Any:
        if self.output == "coefficients":
            return [f"tsr{power}" for power in range(self.degree + 1)]
        return time_labels(self.times_)

    def _usable_frames(self, table: Table) -> tuple[slice, float]:
        """Return the frames to fit and the level to subtract, or say why there can be no fit."""
        ambient = require_rise(table, self.ambient)
        times = table.times
        usable = times > (self.pulse_duration or 0)
        if len(times) >= MIN_FRAMES:
            heating = table.excitation
            if heating.shows_warming and heating.end is not None:
                # A frame or two of the other phase, as averaging leaves, does little harm.
                n_heating = (times[usable] <= heating.end).sum()
                if min(n_heating, usable.sum() - n_heating) > 1:
                    raise ValueError(
                        f"X heats until {heating.end:.4g} s and then cools, and no one polynomial "
                        'fits both. Put TimeWindow(phase="heating") before TSR, or fit the '
                        f"cooling with pulse_duration={heating.end:.4g}."
                    )
            if heating.is_flash and heating.end is not None:
                usable &= times > heating.end
            if heating.saturated is not None:
                clipped = heating.is_saturated(times)
                after = usable & ~clipped & (times > heating.saturated[0])
                before = usable & ~clipped & ~after
                usable = after if after.sum() >= before.sum() else before
        if usable.sum() <= self.degree:
            raise ValueError(
                f"TSR of degree {self.degree} needs more than {self.degree} unsaturated frames "
                f"after t = {self.pulse_duration or 0:g}, and X has {describe_times(times)}."
            )
        frames = np.flatnonzero(usable)
        return slice(frames[0], frames[-1] + 1), ambient

    def _clock(self, times: np.ndarray, table: Table) -> np.ndarray:
        """Return the times against which sound material is a straight line on log-log axes."""
        if self.pulse_duration is None:
            return times + clock_error(table, self.ambient)
        return (np.sqrt(times) + np.sqrt(times - self.pulse_duration)) ** 2 / 4

    def _fit_curves(self, table: Table, baseline: np.ndarray | None = None) -> LogFit:
        """Fit each curve, less the ambient level or else its own ``baseline``."""
        frames, ambient = self._usable_frames(table)
        for unused in (table.values[:, : frames.start], table.values[:, frames.stop :]):
            if unused.size:
                table.require_finite(unused)
        clock = self._clock(table.times[frames], table)
        return LogFit(
            table.values[:, frames], clock, self.degree, ambient if baseline is None else baseline
        )

    def _transform(self, table: Table) -> Any:
        fit = self._fit_curves(table)
        if self.output == "coefficients":
            return fit.coefficients()
        values = fit.at(self._clock(self.times_, table), DERIVATIVES[self.output])
        if self.output != "reconstruction":
            table = table.noting(is_rise=False, is_scaled=True, unit=None)
        else:
            table = table.noting(is_rise=True)
        return table.wrap(values, self._names_out())
