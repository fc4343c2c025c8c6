"""Differential absolute contrast."""

from dataclasses import replace
from typing import Any

import numpy as np

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core._layout import time_labels
from thermoskl.core.base import PixelTransformer
from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_positive
from thermoskl.core.table import Table
from thermoskl.core.time_grid import subtract_template
from thermoskl.core.times import describe_times
from thermoskl.features.timed_rise import clock_error, require_rise
from thermoskl.heating.excitation import Excitation
from thermoskl.heating.judging import MIN_FRAMES
from thermoskl.heating.quantity import follows_flash_law


class DAC(PixelTransformer):
    """Differential absolute contrast: each curve less what sound material would have done.

    ``dT(t) - dT(t') g(t) / g(t')``, where t' is a moment before any defect shows. g is
    ``1 / sqrt(t)`` after a flash, ``sqrt(t)`` under the lamps, and ``sqrt(t) - sqrt(t - tp)``
    after a pulse of length tp. No sound reference area is needed. Frames at or before t = 0 are
    dropped.

    Parameters
    ----------
    reference_time : float, optional
        t' in seconds; the nearest frame is used. By default the first unsaturated frame.
    ambient : float or "auto", default="auto"
        As in `TSR`.
    frame_rate : float, optional
        In hertz, for a plain array, whose first column is then t = 0.
    pulse_duration : float, optional
        tp in seconds, for a table of cooling that no longer shows how it was heated.

    References
    ----------
    Pilla et al., "New absolute contrast for pulsed thermography", QIRT (2002).

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> times = np.arange(1, 50) / 10
    >>> sound = tk.Recording((3 / np.sqrt(times))[:, None, None], times).to_pixels()
    >>> np.allclose(tk.DAC().fit_transform(sound), 0)
    True
    """

    def __init__(
        self,
        reference_time: float | None = None,
        ambient: float | str = "auto",
        frame_rate: float | None = None,
        pulse_duration: float | None = None,
    ) -> None:
        self.pulse_duration = pulse_duration
        self.reference_time = reference_time
        self.ambient = ambient
        self.frame_rate = frame_rate

    def _fit(self, table: Table) -> None:
        table.require_frames(2)
        if self.pulse_duration is not None:
            check_positive("pulse_duration", self.pulse_duration)
        require_rise(table, self.ambient)
        self._heating(table)
        self.times_ = table.times[table.times > 0]
        moment = self.reference_time
        if not 0 < (table.times[-1] if moment is None else moment) <= table.times[-1]:
            raise ValueError(
                f"DAC needs a frame after t = 0 at reference_time={moment}, and X has "
                f"{describe_times(table.times)}."
            )

    def _names_out(self) -> list[str]:
        return time_labels(self.times_)

    def _heating(self, table: Table) -> Excitation:
        """Return the heating, which a table of cooling alone may not show."""
        heating, times = table.excitation, table.times
        if self.pulse_duration is not None:
            return replace(heating, kind="pulse", onset=0.0, end=self.pulse_duration)
        if len(times) < MIN_FRAMES or heating.switches or heating.shows_warming:
            return heating
        is_late = times[0] > 2.5 * (times[1] - times[0])
        level = 0.0 if isinstance(self.ambient, str) else self.ambient
        ages = times + clock_error(table, self.ambient)
        if is_late and not follows_flash_law(ages, table.working_curves - level):
            raise ParameterError(
                f"X cools from its first frame, at {times[0]:.4g} s, and not as after a flash at "
                "t = 0, so DAC cannot tell how it was heated. Give $pulse_duration= in seconds, or "
                "put DAC straight after ColdFrameSubtract().",
                pulse_duration=...,
            )
        return heating

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2:
            self.pulse_duration = None

    def _transform(self, table: Table) -> Any:
        ambient = require_rise(table, self.ambient)
        heating, times = self._heating(table), self.times_
        sound = heating.sound_curve(times + clock_error(table, self.ambient))
        if self.reference_time is None:
            frame = int(heating.is_saturated(times).argmin())
        else:
            frame = int(np.abs(times - self.reference_time).argmin())
        curves = table.require_finite(table.values)[:, -len(times) :]
        dtype = float_dtype(curves).type
        contrast = subtract_template(
            curves, curves[:, frame] - dtype(ambient), sound / sound[frame]
        )
        contrast -= dtype(ambient)
        return table.noting(is_rise=False, is_scaled=True).wrap(contrast, self._names_out())
