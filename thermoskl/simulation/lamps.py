"""The lamps' power in time and over the surface."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from thermoskl.core.parameters import check_number, check_option, check_positive
from thermoskl.simulation.checks import as_image, check_given, check_quantities

INSTANT = 1e-9  # seconds that an ideal flash lasts
MIN_SAMPLES, MAX_SAMPLES = 1024, 200_000  # of a power that is given as a function
LARGEST_STEP = 0.02  # of the power's range, from one sample to the next
N_HALVINGS = 14  # of a sample's interval, to time a jump


@dataclass(frozen=True, eq=False)
class Heating:
    """The power that lamps shine on one face of a specimen, for :func:`simulate`.

    Parameters
    ----------
    power : callable
        ``power(t)`` is the irradiance in W/m^2 at t seconds from the onset: a number, or an image
        for a lamp that is uneven or moves. It is sampled at least 1024 times and four times a
        frame, and more finely where it changes. Name anything briefer in `switches`.
    side : {"front", "back"}, default="front"
        The camera always sees the front.
    lag : float, default=0
        The time constant with which the lamps warm and cool, in seconds.
    switches : list of float, optional
        The times at which the power jumps, if it is constant in between.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> wave = tk.Heating(lambda t: 500 * (1 - np.cos(2 * np.pi * 0.1 * t)))
    >>> scan = tk.Heating(lambda t: 5e3 * np.exp(-((np.indices((60, 80))[1] - 4 * t) ** 2) / 8))
    >>> tk.Heating.pulse(800, duration=30, lag=0.5).power(10)
    800
    """

    power: Callable[[float], Any]
    side: str = "front"
    _: KW_ONLY
    lag: float = 0
    switches: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if not callable(self.power):
            raise TypeError(
                "power must be a function of the time. For a steady one, use "
                "Heating.pulse(power, duration)."
            )
        check_option("side", self.side, ("front", "back"))
        check_number("lag", self.lag)
        check_quantities(switches=self.switches, allow_zero=True)
        if self.switches is not None:
            object.__setattr__(self, "switches", tuple(np.ravel(self.switches).tolist()))

    @classmethod
    def pulse(cls, power: Any, duration: float, side: str = "front", *, lag: float = 0) -> Self:
        """Return lamps of `power` W/m^2, a number or an image, that are on for `duration` seconds.

        An infinite duration makes a step.
        """
        check_given(power=power)
        check_quantities(power=power, allow_zero=True)
        switches = () if duration == np.inf else (check_positive("duration", duration),)
        return cls(partial(_steady, power, duration), side, lag=lag, switches=switches)

    @classmethod
    def flash(cls, energy: Any, side: str = "front", *, lag: float = 0) -> Self:
        """Return a flash of `energy` J/m^2, a number or an image. `lag` gives it a tail."""
        check_given(energy=energy)
        check_quantities(energy=energy, allow_zero=True)
        return cls.pulse(np.divide(energy, INSTANT), INSTANT, side, lag=lag)


def _steady(power: Any, duration: float, time: float) -> Any:
    return power if 0 <= time < duration else 0


@dataclass(frozen=True)
class Course:
    """A power that is ``levels[i]`` from ``edges[i]`` to ``edges[i + 1]``, starting at 0 s."""

    edges: np.ndarray
    levels: np.ndarray

    @classmethod
    def pulse(cls, duration: float) -> Self:
        """Return a power of 1 that lasts so many seconds, which may be infinite."""
        return cls(np.array([0, duration]), np.ones(1))

    def at(self, times: np.ndarray) -> np.ndarray:
        """Return the power at these times."""
        return np.pad(self.levels, 1)[np.searchsorted(self.edges, times, "right")]


class Irradiance:
    """A heating, sampled up to the last of some frames.

    Attributes
    ----------
    course : Course
        The mean power over the face.
    pattern : image or None
        Each pixel's power over the mean; None if the lamps move.
    end : float
        When the lamps are last switched off, or else the last frame's time.
    """

    def __init__(self, heating: Heating, shape: tuple[int, int], times: np.ndarray) -> None:
        self._heating, self._shape = heating, shape
        self._first: np.ndarray | None = None
        self._moves = False
        edges = self._first_edges(times)
        levels = self._means((edges[:-1] + edges[1:]) / 2)
        if heating.switches is None:
            edges, levels = self._refine(edges, levels)
        self.end = float(edges[1:][levels != 0].max(initial=0))
        self.course = Course(edges, np.array(list(self._lagged(edges, iter(levels)))))
        first = np.ones(shape) if self._first is None else np.broadcast_to(self._first, shape)
        self.pattern = None if self._moves else first

    def images(self) -> Iterator[np.ndarray]:
        """Yield the power at each pixel, for each interval of the course."""
        edges = self.course.edges
        return self._lagged(edges, map(self._power, (edges[:-1] + edges[1:]) / 2))

    def _first_edges(self, times: np.ndarray) -> np.ndarray:
        heating, last = self._heating, max(times[-1], INSTANT)
        frames, switches = np.append(0, times[times > 0]), np.append(0, heating.switches or ())
        edges = [frames, np.array([last]), switches]
        if heating.switches is None:
            count = max(MIN_SAMPLES // len(frames) + 1, 4)
            between = np.linspace(frames[:-1], frames[1:], count + 1).ravel()
            # Whatever happens at the onset is often brief.
            edges += [between, np.geomspace(1e-7, 1 / MIN_SAMPLES, 30) * last]
        if heating.lag:
            edges.append(np.add.outer(switches, heating.lag * np.geomspace(0.01, 12, 120)).ravel())
        return np.unique(np.minimum(np.concatenate(edges), last))

    def _refine(self, edges: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Halve the intervals on both sides of each large change."""
        for _ in range(N_HALVINGS):
            jumps = np.pad(np.abs(np.diff(levels)) > LARGEST_STEP * np.ptp(levels), 1)
            halved = np.flatnonzero(jumps[:-1] | jumps[1:])
            if not len(halved) or len(levels) + len(halved) > MAX_SAMPLES:
                break
            starts, spans = edges[halved], np.diff(edges)[halved]
            levels[halved] = self._means(starts + spans / 4)
            levels = np.insert(levels, halved + 1, self._means(starts + 3 * spans / 4))
            edges = np.insert(edges, halved + 1, starts + spans / 2)
        return edges, levels

    def _power(self, time: float) -> np.ndarray:
        power = np.asarray(self._heating.power(float(time)), float)
        return as_image("power(t)", power, self._shape) if power.ndim else power

    def _means(self, times: np.ndarray) -> np.ndarray:
        """Return the mean power at these times, and note whether its pattern stays the same."""
        means = np.empty(len(times))
        for index, time in enumerate(times):
            power = self._power(time)
            means[index] = mean = power.mean() if power.ndim else power
            if not np.isfinite(mean):
                raise ValueError(f"power(t) must be finite, and is not at t = {time:g} s.")
            if self._first is None and mean:
                self._first = power / mean
            elif not self._moves and (power.ndim or (self._first is not None and self._first.ndim)):
                expected = 0 if self._first is None else mean * self._first
                self._moves = bool(np.abs(power - expected).max() > 1e-5 * np.abs(power).max())
        return means

    def _lagged(self, edges: np.ndarray, powers: Iterator[Any]) -> Iterator[Any]:
        """Yield each interval's mean output of lamps that follow their supply with a lag."""
        if not self._heating.lag:
            yield from powers
            return
        output = 0
        for span, supply in zip(np.diff(edges) / self._heating.lag, powers, strict=True):
            caught_up = -np.expm1(-span)
            yield supply + (output - supply) * (caught_up / span)
            output = output + (supply - output) * caught_up
