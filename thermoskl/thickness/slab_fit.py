"""A plate's thickness or diffusivity, pixel by pixel."""

from typing import Any, NamedTuple

import numpy as np

from thermoskl._streaming.blocks import float_dtype, map_blocks
from thermoskl._streaming.threads import one_thread
from thermoskl.core.base import PixelTransformer
from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_positive
from thermoskl.core.table import Table
from thermoskl.core.time_grid import mix_frames
from thermoskl.faults.curves import MIN_FRAMES
from thermoskl.faults.noise import sample_noise
from thermoskl.simulation.materials import diffusivity_of
from thermoskl.thickness.calibration import best_model, calibrate, guess_far_pulse, guess_pulses
from thermoskl.thickness.model import UNKNOWN, DiffusionTimes

N_CURVES = 128  # that the shared terms are fitted to
MAX_MISFIT = 0.05  # of the rise
NEAR_FLASH = 0.15  # of a frame
BLOCK_SIZE = 1024  # pixels, whose profiles must stay in the cache


class SlabFit(PixelTransformer):
    """Each pixel's thickness from the diffusivity, or its diffusivity from the thickness.

    Fits the response of a uniform slab, which loses heat from both faces, to the recording's own
    flash, long pulse or step. After a flash and without losses that is
    ``T = Q / (rho c L) (1 + 2 sum exp(-n^2 pi^2 alpha t / L^2))``, whose shape tells
    ``L^2 / alpha`` whatever the pixel's gain. After a flash on the other face the terms
    alternate in sign, which is Parker's method. Which face was heated, the timing of the lamps,
    their lag, their reflection and the losses are fitted anew to each recording that is
    transformed. X is a raw table, or a rise.

    The result has four columns, in metres or m^2/s: ``thickness``, ``thickness_error`` (a standard
    error), ``thickness_lower_bound`` and ``thickness_upper_bound`` (three standard errors away);
    or the same for ``diffusivity``. The first two are NaN where the recording cannot tell: the heat
    has not reached the back face, or crossed before the second frame. The bounds then still hold,
    and may be 0 or infinite. Each pixel is fitted alone, so a narrow pit reads too thick;
    `map_thickness` allows for that.

    Parameters
    ----------
    diffusivity : float or str, optional
        Through the plate, in m^2/s, or a material's name.
    thickness : float, optional
        In metres. Give this or ``diffusivity``.
    pulse_duration : float, optional
        In seconds, for a long pulse that was not filmed. By default its length is fitted too.
    frame_rate : float, optional
        In hertz, for a plain array.

    References
    ----------
    Sun, "Analysis of pulsed thermography methods for defect depth prediction", J. Heat Transfer
    128 (2006).

    Parker, Jenkins, Butler and Abbott, "Flash method of determining thermal diffusivity, heat
    capacity, and thermal conductivity", J. Appl. Phys. 32 (1961).

    Examples
    --------
    >>> import thermoskl as tk
    >>> plate = tk.datasets.make_composite_plate(
    ...     (24, 24), thickness=0.002, n_defects=0, random_state=0
    ... )
    >>> found = tk.SlabFit(diffusivity=plate.diffusivity).fit_transform(plate.recording.to_pixels())
    >>> print(f"{1000 * found['thickness'].median():.1f} mm")
    2.0 mm
    """

    _any_times = _never_aligned = True

    def __init__(
        self,
        diffusivity: float | str | None = None,
        thickness: float | None = None,
        pulse_duration: float | None = None,
        frame_rate: float | None = None,
    ) -> None:
        self.diffusivity = diffusivity
        self.thickness = thickness
        self.pulse_duration = pulse_duration
        self.frame_rate = frame_rate

    def _fit(self, table: Table) -> None:
        if (self.diffusivity is None) == (self.thickness is None):
            raise ParameterError(
                "Give either $diffusivity or $thickness: a recording tells each from the other.",
                diffusivity=...,
                thickness=...,
            )
        values = self.get_params() | {"diffusivity": diffusivity_of(self.diffusivity)}
        for name in ("diffusivity", "thickness", "pulse_duration"):
            if values[name] is not None:
                check_positive(name, values[name])
        table.require_frames(2)

    def _names_out(self) -> list[str]:
        name = "thickness" if self.thickness is None else "diffusivity"
        return [name + suffix for suffix in ("", "_error", "_lower_bound", "_upper_bound")]

    def _output(self, table: Table, result: Any) -> Any:
        return result  # NaN is a result here, not a sign of bad input

    def _transform(self, table: Table) -> Any:
        logs = np.empty((4, len(table.values)))
        for rows, part in table.recordings():
            if len(part.times) < MIN_FRAMES:
                part.require_finite(part.values)
                logs[:, rows] = UNKNOWN
            else:
                logs[:, rows] = fit_slabs(part, self.pulse_duration).logs
        scale, power = (diffusivity_of(self.diffusivity) or 0) ** 0.5, 0.5
        if self.thickness is not None:
            scale, power = self.thickness**2, -1.0
        value, *bounds = scale * np.exp(power * logs[[0, 2, 3]])
        columns = [value, value * abs(power) * logs[1], np.minimum(*bounds), np.maximum(*bounds)]
        return table.wrap(np.array(columns, float_dtype(table.values)).T, self._names_out())


class Slabs(NamedTuple):
    """One recording's fit.

    ``curves`` is (n_pixels, n_bins), in the model's units. ``logs`` is (4, n_pixels): the logarithm
    of L^2 / alpha, its error and its two bounds.
    """

    estimate: DiffusionTimes
    curves: np.ndarray
    logs: np.ndarray


def fit_slabs(table: Table, pulse_duration: float | None = None) -> Slabs:
    """Fit the heating of one recording, and then a slab to each of its pixels."""
    times = table.times
    heating = table.require_heating(not table.excitation.is_transmitted, scaled=("gain",))
    n_cold = heating.n_cold(times)
    is_usable = _usable_frames(table)
    if is_usable[n_cold:].sum() < MIN_FRAMES:
        raise ValueError(
            f"{table.owner} needs at least {MIN_FRAMES} unsaturated frames after the onset, and X "
            f"has {is_usable[n_cold:].sum()}. Record for longer, or with less heat."
        )

    is_rise, sample = not n_cold and table.is_rise, table.working_curves.astype(np.float64)
    swings = np.ptp(sample, axis=1)
    sample = sample[swings >= 0.3 * np.quantile(swings, 0.9)]  # not the background
    sample = sample[:: -(-len(sample) // N_CURVES)]
    unit = np.ptp(sample.mean(axis=0))
    sample = (sample - (not is_rise) * sample[:, :1]) / unit
    noise = max(sample_noise(sample), 1e-5)
    mean, models = sample.mean(axis=0), []
    # However the time of a flash is refined, the frames before it stay cold.
    clock = times - np.ptp(times) * (heating.is_flash & (np.arange(len(times)) < n_cold))
    with one_thread():
        near = [] if heating.is_transmitted else guess_pulses(times, mean, heating, pulse_duration)
        for pulse in near:
            models.append(calibrate(clock, is_usable, sample, noise, pulse, is_rise))
        if heating.shows_warming or heating.is_transmitted:  # the two can look much alike
            pulse = guess_far_pulse(times, mean, pulse_duration)
            models.append(calibrate(times, is_usable, sample, noise, pulse, is_rise))
        estimate = DiffusionTimes(model := best_model(models))
    if model.misfit > MAX_MISFIT:
        raise ParameterError(
            f"The curves depart by about {model.misfit:.0%} from those of a uniform plate under "
            f"this heating ({heating}). Mask what is not the plate, start the camera before the "
            "lamps, or give $pulse_duration for a long pulse that was not filmed.",
            pulse_duration=...,
        )
    curves = table.require_finite(mix_frames(table.values, model.bins.weights))
    curves = (curves - (not is_rise) * curves[:, :1]) / float(unit)

    def work(pixels: slice) -> np.ndarray:
        return estimate(np.ascontiguousarray(curves[pixels], np.float64))

    return Slabs(estimate, curves, np.hstack(map_blocks(work, curves, BLOCK_SIZE)))


def _usable_frames(table: Table) -> np.ndarray:
    """Leave out clipped frames, and those so near a flash that they depend on its shape."""
    times, heating = table.times, table.excitation
    is_usable, first = ~heating.is_saturated(times), heating.n_cold(times)
    if heating.kind in ("flash", "cooling") and first + 2 < len(times):
        frame, drops = times[first + 1] - times[first], -np.diff(table.mean_curve[first:][:3])
        is_near = times <= (-np.inf if heating.end is None else heating.end) + NEAR_FLASH * frame
        if heating.end is None:  # the flash was not timed, but a fall as 1 / sqrt(t) tells
            falls = -np.diff((NEAR_FLASH + np.arange(3)) ** -0.5)
            is_near[first] = drops[0] * falls[1] > drops[1] * falls[0]
        is_usable &= ~is_near | (np.arange(len(times)) < table.n_unheated)
    if heating.shows_warming and heating.onset is None:  # it may be cold, or only just warm
        is_usable[0] = False
    return is_usable
