"""The one recipe for the field's standard images, and the few of them that a report shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from thermoskl.core._layout import time_labels
from thermoskl.core.errors import ParameterError
from thermoskl.core.recording import Recording
from thermoskl.core.reshaping import to_image
from thermoskl.core.table import Table, as_table
from thermoskl.features.dac import DAC
from thermoskl.features.lock_in import LockIn
from thermoskl.features.pct import PCT
from thermoskl.features.ppt import PPT
from thermoskl.features.statistics import HigherOrderStatistics, SelectKurtosis
from thermoskl.features.timed_rise import is_timed_rise
from thermoskl.features.tsr import TSR
from thermoskl.plot.colors import unwrap_phase
from thermoskl.preprocessing.prepare import PreparedRecording
from thermoskl.preprocessing.time_axis import TimeWindow
from thermoskl.report.recording import StandardImage

METHODS = ("frames", "ppt", "lock-in", "pct", "tsr", "dac", "statistics")
TSR_STACKS = ("tsr", "tsr-first-derivative", "tsr-second-derivative")
N_TIMES, TSR_DEGREE = 30, 5

Stacks = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Recipe:
    """The images that are wanted of a recording. Each of `METHODS` is a method that makes some.

    Most read the heated frames where they lie, so that no second cube is made.
    """

    recording: PreparedRecording
    frequencies: np.ndarray | None = None
    times: np.ndarray | None = None
    n_components: int = 5
    n_frequencies: int = 10

    @property
    def heated(self) -> pd.DataFrame:
        return self.recording.rise.heated

    @cached_property
    def table(self) -> Table:
        return as_table(self.heated)

    @property
    def usual_methods(self) -> list[str]:
        """Those that suit the heating."""
        heating, is_asked = self.table.excitation, self.frequencies is not None
        # At a given frequency, lock-in may show a wave that is too faint to be named.
        is_wave = heating.is_periodic or (is_asked and not heating.is_heated)
        suits = dict.fromkeys(("tsr", "dac"), heating.is_single)
        suits |= {"lock-in": is_wave, "ppt": heating.is_single or (is_asked and not is_wave)}
        return [name for name in METHODS if suits.get(name, True)]

    @cached_property
    def frame_times(self) -> np.ndarray:
        """The times of the frames nearest to the wanted ones."""
        frames, times = self.table.times[self.table.times > 0], self.times
        if times is None:
            is_even = self.table.excitation.shows_warming or not self.table.excitation.is_single
            times = (np.linspace if is_even else np.geomspace)(frames[0], frames[-1], N_TIMES)
        elif times.max() > 2 * frames[-1] - frames[-2]:
            origin = "the onset" if self.recording.has_rise else "the recording's start"
            raise ParameterError(
                f"$times asks for {times.max():g} s, and the last frame is at {frames[-1]:.4g} s "
                f"from {origin}.",
                times=...,
            )
        return frames[np.unique(np.abs(frames - times[:, None]).argmin(axis=1))]

    def _at_times(self, curves: pd.DataFrame) -> pd.DataFrame:
        return curves.loc[:, np.isin(as_table(curves).times, self.frame_times)].copy()

    def frames(self) -> Stacks:
        return {"frames": self._at_times(self.recording.curves)}

    def ppt(self) -> Stacks:
        n_bins = min(self.n_frequencies, (self.heated.shape[1] - 1) // 2)
        return _amplitude_and_phase("ppt", [PPT(n_bins, "both", self.frequencies)], self.heated)

    def lock_in(self) -> Stacks:
        wanted = ["auto"] if self.frequencies is None else self.frequencies.tolist()
        return _amplitude_and_phase("lock-in", [LockIn(each) for each in wanted], self.heated)

    def pct(self) -> Stacks:
        return {"pct": PCT(self.n_components).fit_transform(self.heated)}

    def tsr(self, derivatives: tuple[int, ...] = (0, 1, 2)) -> Stacks:
        """Fit a long pulse's heating and cooling apart, since no one polynomial fits both."""
        heating = self.table.require_heating(scaled=("gain",))
        has_rise = self.recording.has_rise
        if not (has_rise or (self.table.times[0] > 0 and is_timed_rise(self.table))):
            raise ValueError("TSR needs the rise, and no frames precede the heating.")
        phases = [(self.heated, heating.lamps_off)]
        if heating.shows_warming and heating.lamps_off is not None:
            phases.insert(0, (TimeWindow(phase="heating").fit_transform(self.heated), None))
        parts: dict[int, list[pd.DataFrame]] = {order: [] for order in derivatives}
        for curves, duration in phases:
            table = as_table(curves, "TSR")
            own = table.times[table.times > (duration or 0)]
            times = np.intersect1d(own, self.frame_times)
            if len(times) and len(own) > TSR_DEGREE + 1:
                tsr = TSR(TSR_DEGREE, pulse_duration=duration, ambient=0 if has_rise else "auto")
                fit = tsr._fit_curves(table, self.recording.rise.baseline)
                for order, found in parts.items():
                    images = fit.at(tsr._clock(times, table), order)
                    found.append(pd.DataFrame(images, curves.index, time_labels(times), copy=False))
        if not parts[derivatives[0]]:
            raise ValueError("TSR has too few frames under the lamps, or after them, to fit.")
        return {TSR_STACKS[order]: pd.concat(found, axis=1) for order, found in parts.items()}

    def dac(self) -> Stacks:
        if not self.recording.has_rise:
            raise ValueError("DAC needs the rise, and no frames precede the heating.")
        return {"dac": self._at_times(DAC().fit_transform(self.recording.curves))}

    def statistics(self) -> Stacks:
        return {"statistics": HigherOrderStatistics().fit_transform(self.heated)}


def _amplitude_and_phase(method: str, steps: list, curves: pd.DataFrame) -> Stacks:
    waves = pd.concat([step.fit_transform(curves) for step in steps], axis=1)
    return {f"{method}-{part}": waves.filter(like=part) for part in ("amplitude", "phase")}


def standard_images(recording: PreparedRecording) -> tuple[list[StandardImage], list[str]]:
    """Return the images for a report, and the reason for any that cannot be made."""
    recipe, maps, reasons = Recipe(recording, n_components=3, n_frequencies=5), [], []
    choices = {"lock-in": _lock_in_maps, "PCT": _pct_maps, "PPT": _ppt_maps, "TSR": _tsr_maps}
    for name, choose in choices.items():
        if name.lower() in recipe.usual_methods:
            try:
                maps += choose(recipe)
            except ValueError as error:
                reasons.append(f"There is no {name} image: {error}")
    return maps, reasons


def binned_images(cube: np.ndarray, times: np.ndarray) -> list[StandardImage]:
    """Return the principal components of a few binned images, which may be NaN in places."""
    is_known = np.isfinite(cube[0])
    X = Recording(np.nan_to_num(cube), times=times).to_pixels(mask=is_known)
    scores = PCT(min(3, *X.shape)).fit_transform(X)
    return _components(scores)


def _components(scores: pd.DataFrame) -> list[StandardImage]:
    return [
        _map(f"pct-{number}", f"PCT, component {number}", "score", column)
        for number, (_, column) in enumerate(scores.items(), 1)
    ]


def _pct_maps(recipe: Recipe) -> list[StandardImage]:
    return _components(recipe.pct()["pct"])


def _lock_in_maps(recipe: Recipe) -> list[StandardImage]:
    amplitude, phase = (stack.iloc[:, 0] for stack in recipe.lock_in().values())
    at = f"at {_number(amplitude):.4g} Hz"
    return [
        _map("lock-in-amplitude", f"Lock-in amplitude {at}", "amplitude", amplitude),
        _map("lock-in-phase", f"Lock-in phase {at}", "rad", unwrap_phase(phase)),
    ]


def _ppt_maps(recipe: Recipe) -> list[StandardImage]:
    amplitudes, phases = recipe.ppt().values()
    # A pulse has no power at some frequencies, and their noise would win the choice.
    strength = amplitudes.median().to_numpy()
    is_strong = strength >= 0.2 * strength.max()
    amplitude = _clearest(amplitudes.loc[:, is_strong])
    phase = _clearest(phases.loc[:, is_strong].transform(unwrap_phase))
    return [
        _map(
            "ppt-amplitude", f"PPT amplitude at {_number(amplitude):.3g} Hz", "amplitude", amplitude
        ),
        _map("ppt-phase", f"PPT phase at {_number(phase):.3g} Hz", "rad", phase),
    ]


def _tsr_maps(recipe: Recipe) -> list[StandardImage]:
    [slopes] = recipe.tsr(derivatives=(1,)).values()
    is_cooling = as_table(slopes).times > (recipe.table.excitation.lamps_off or 0)
    frames = np.flatnonzero(is_cooling | ~is_cooling.any())
    # A polynomial is least certain at its ends, where noise would win the choice.
    n_cut = -(-len(frames) // 8) if len(frames) > 2 else 0
    slope = _clearest(slopes.iloc[:, frames[n_cut] : frames[-1 - n_cut] + 1])
    return [
        _map("tsr", f"TSR first derivative at {_number(slope):.3g} s", "d ln T / d ln t", slope)
    ]


def _clearest(images: pd.DataFrame) -> pd.Series:
    return images.iloc[:, SelectKurtosis().fit(images).selected_[0]]


def _number(image: pd.Series) -> float:
    """Return the time or the frequency in an image's label."""
    return float(str(image.name).partition("=")[2])


def _map(stem: str, title: str, label: str, values: pd.Series) -> StandardImage:
    return StandardImage(stem, title, label, to_image(values, values).astype(np.float32))
