"""What is in a recording, and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from thermoskl._streaming.blocks import finite_pixels
from thermoskl.core.recording import Recording, check_image
from thermoskl.core.table import Table
from thermoskl.core.times import name_frames
from thermoskl.faults.shutter import find_shutters, hides_switch
from thermoskl.heating.excitation import Excitation
from thermoskl.preprocessing.automatic_gain import GAIN_ERROR, has_automatic_gain
from thermoskl.preprocessing.bad_pixels import find_bad_pixels
from thermoskl.preprocessing.registration import Motion, measure_motion

# The readers' images in a recording's metadata, with the kind and the words of their findings.
FLAGGED = {
    "saturated": ("saturation", "above the camera's range"),
    "out_of_range": ("out_of_range", "below the camera's range or flagged as invalid"),
}


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a recording.

    ``kind`` is one of "unusable", "no_heating", "several_pulses", "no_cold_frames",
    "blank_frames", "dropped_frames", "uneven_times", "repeated_frames", "shutter", "saturation",
    "out_of_range", "bad_pixels", "drift", "unsteady", "automatic_gain" and "compressed".
    ``frames`` are the numbers of the frames concerned, if some are. ``advice`` is for a programmer.
    """

    kind: str
    problem: str
    frames: tuple[int, ...] = ()
    advice: str = ""

    @property
    def message(self) -> str:
        """The problem and the advice, as a sentence."""
        return f"{self.problem}; {self.advice}." if self.advice else f"{self.problem}."


@dataclass(frozen=True)
class RecordingCheck:
    """The result of `check_recording`; print it for a summary.

    Attributes
    ----------
    findings : list of Finding
    bad_pixels : ndarray of shape (height, width)
        True for dead, stuck, hot, spiking and NaN pixels: ``to_pixels(mask=~bad_pixels)``.
    excitation : Excitation
        The heating's ``kind``, ``onset`` and ``end``, in seconds.
    noise : float
        The typical pixel's standard deviation from frame to frame, in the recording's unit.
    peak_rise, mean_rise : float
        The hottest working pixel's rise, and the mean rise, at the hottest moment. Without cold
        frames they are counted from the coolest frame, and are lower bounds.
    drift : float
        The furthest that the scene moves, in pixels.
    unit : str or None
    """

    findings: list[Finding]
    bad_pixels: np.ndarray = field(repr=False)
    excitation: Excitation = field(default_factory=lambda: Excitation("none"))
    noise: float = np.nan
    peak_rise: float = np.nan
    mean_rise: float = np.nan
    drift: float = 0.0
    unit: str | None = None

    @property
    def kinds(self) -> set[str]:
        """The kinds of the findings."""
        return {finding.kind for finding in self.findings}

    @property
    def heating(self) -> str:
        """The excitation in words."""
        return str(self.excitation)

    def with_motion(self, motion: Motion) -> "RecordingCheck":
        """Return the check with the scene's motion among its findings."""
        others = [each for each in self.findings if each.kind not in ("drift", "unsteady")]
        return replace(self, findings=[*others, *_motion_findings(motion)], drift=motion.extent)

    def __str__(self) -> str:
        unit = {"degC": " K", None: ""}.get(self.unit, f" {self.unit}")
        bound = "at least " if self.excitation.onset is None else ""
        lines = [
            f"Heating: {self.heating}",
            f"Peak rise: {bound}{self.peak_rise:.3g}{unit} (mean {self.mean_rise:.3g}{unit})",
            f"Noise: {self.noise:.2g}{unit}",
        ]
        problems = [f"- {finding.message}" for finding in self.findings] or ["No faults found."]
        return "\n".join(problems if np.isnan(self.noise) else lines + problems)


def check_recording(
    recording: Recording, mask: ArrayLike | None = None, *, motion: bool = True
) -> RecordingCheck:
    """Describe a recording's heating and noise, and find its faults. It never raises for them.

    Parameters
    ----------
    recording : Recording
    mask : image of shape (height, width), optional
        The pixels from which the heating, the noise and the rise are judged.
    motion : bool, default=True
        Whether to look for motion, which takes the most time.

    Returns
    -------
    RecordingCheck

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> times = np.delete(np.arange(40.0), 30)
    >>> curve = 20 + np.sqrt(np.maximum(times - 4.5, 0))
    >>> check = tk.check_recording(tk.Recording(curve[:, None, None], times))
    >>> check.heating, check.kinds
    ('heating to the end; starts at 4.5 s', {'dropped_frames'})
    """
    if not isinstance(recording, Recording):
        raise TypeError(
            f"check_recording takes a Recording, not {type(recording).__name__}: pass the result "
            "of read_recording, or Recording(frames, times)."
        )
    shape, is_blank = recording.image_shape, recording.blank_frames()
    all_times, recording = recording.times, recording._without(is_blank)
    curves = recording._curves()
    is_finite = finite_pixels(curves).reshape(shape)
    flags = _flags(recording)
    try:
        is_part = mask is not None or not is_finite.all()
        whole = recording._table(curves, is_finite, is_lazy=is_part)
    except ValueError as error:
        findings = [Finding("unusable", str(error).rstrip(".")), *_flag_findings(flags)]
        return RecordingCheck(findings, ~is_finite, unit=recording.unit)

    bad_pixels = ~is_finite
    bad_pixels[whole.positions.row, whole.positions.col] = find_bad_pixels(whole)
    table = whole
    if mask is not None:
        table = under_mask(whole, (check_image(mask, shape, "mask") != 0) & ~bad_pixels)
    heating, curve = table.excitation, table.heating_curve
    n_cold, coolest = table.n_unheated, int(curve.argmin())
    cold = slice(max(0, n_cold - 64), n_cold) if n_cold else slice(coolest, coolest + 1)
    baseline = table.values[:, cold].mean(axis=1, dtype=np.float64)

    is_bad = bad_pixels[table.positions.row, table.positions.col]
    peak = int(curve.argmax())
    hottest = table.values[:, max(0, peak - 1) : peak + 2]
    rise = (hottest - baseline[:, None])[~is_bad]
    highest = rise.max()
    if heating.is_moving:  # each place is hottest at its own time
        highest = (table.values.max(axis=1) - baseline)[~is_bad].max()
    if heating.saturated is not None and "saturated" in flags:
        flags["saturated"] &= ~is_finite  # the others are reported with their frames
    is_flagged = np.any([*flags.values()], axis=0) & ~is_finite
    findings = [
        *_display_findings(recording),
        *_heating_findings(heating),
        *_time_findings(all_times - recording.clock_start, heating),
        *_frame_findings(table, is_blank),
        *_flag_findings(flags),
        *_pixel_findings(bad_pixels & ~is_flagged),
    ]
    rises = float(highest), float(rise.mean(axis=0).max())
    check = RecordingCheck(findings, bad_pixels, heating, table.noise, *rises, unit=recording.unit)
    return check.with_motion(measure_motion(whole)) if motion else check


def under_mask(table: Table, mask: np.ndarray, overwrite: bool = False) -> Table:
    """Return the pixels under a mask as a recording of their own, with the heating they show."""
    rows = np.flatnonzero(mask[table.positions.row, table.positions.col])
    if not len(rows):
        raise ValueError("The mask marks only pixels that are bad, or that leave the image.")
    if len(rows) == len(table.values):
        return table
    part = table.take(rows, overwrite).noting(n_pixels=len(rows), excitation=None)
    return part.noting(excitation=part.excitation)


def _display_findings(recording: Recording) -> Iterator[Finding]:
    """Name what a camera's display, or a video's codec, did to the values."""
    problem = "The camera's automatic gain stretched each frame to its own scale"
    if (error := recording.metadata.get(GAIN_ERROR)) is not None:
        undone = f"That was undone from the background, whose halves agree on it to {2 * error:.1%}"
        yield Finding("automatic_gain", f"{problem}. {undone}")
    elif has_automatic_gain(recording):
        advice = "prepare_recording undoes it, if an unheated background is in view"
        yield Finding("automatic_gain", problem, advice=advice)
    if (bits := recording.metadata.get("bits_per_pixel", 8)) < 8:
        yield Finding(
            "compressed",
            f"The values are a video's grey levels, with no unit, and compression kept {bits:.2g} "
            "of each pixel's 8 bits. That can erase faint defects and add block-shaped ones, so "
            "nothing is promised of what would have shown",
        )


def _heating_findings(heating: Excitation) -> Iterator[Finding]:
    if not heating.is_heated:
        yield Finding("no_heating", "The mean temperature neither rises nor falls")
    elif heating.is_repeated:
        problem = f"The object was heated {len(heating.pulses)} times"
        yield Finding("several_pulses", problem, advice="TimeWindow picks one, for TSR or DAC")
    elif heating.onset is None and not heating.is_periodic:
        yield Finding(
            "no_cold_frames",
            "There are no frames from before the heating, so the rise is not known exactly",
        )


def _time_findings(times: np.ndarray, heating: Excitation) -> Iterator[Finding]:
    steps = np.diff(times)
    ratios = steps / np.median(steps)
    if heating.is_gap:
        ratios[heating.n_cold(times) - 1] = 1
    is_even = np.abs(ratios - 1) < 0.25
    if is_even.mean() < 0.5 or (~is_even & (np.abs(ratios - np.round(ratios)) > 0.25)).sum() > 2:
        yield Finding(
            "uneven_times",
            f"Frames are {steps.min():.3g} to {steps.max():.3g} s apart",
            advice="the real times are used",
        )
    elif (ratios > 1.5).any():
        follows = np.r_[False, ratios > 1.5]
        yield Finding(
            "dropped_frames",
            f"Frames are missing before {name_frames(follows)}, about "
            f"{int((np.round(ratios[ratios > 1.5]) - 1).sum())} in all",
            _numbers(follows),
            "the real times are used",
        )


def _frame_findings(table: Table, is_blank: np.ndarray) -> Iterator[Finding]:
    """Frames are numbered as in the recording, which also holds the blank ones."""
    if is_blank.any():
        problem = f"There is no whole picture in {name_frames(is_blank)}"
        yield Finding("blank_frames", problem, _numbers(is_blank), "to_pixels leaves them out")
    sample, times, numbers = table.working_curves, table.times, np.flatnonzero(~is_blank)
    repeats = np.r_[False, (sample[:, 1:] == sample[:, :-1]).all(axis=0)]
    for freeze in find_shutters(times, sample):
        if freeze.stop == len(times):
            continue  # with nothing after it, this may be a file's padding
        if freeze.start == freeze.stop:
            frame = int(numbers[freeze.start])
            problem = f"All values step at frame {frame}, as when the camera recalibrates"
            yield Finding("shutter", problem, (frame,), "RepairFrames removes the step")
            continue
        repeats[freeze] = False
        frozen = tuple(numbers[freeze].tolist())
        problem = f"The shutter froze frames {frozen[0]} to {frozen[-1]}"
        advice = "RepairFrames fills them in and removes the step after them"
        if hides_switch(table.mean_curve, freeze):
            problem, advice = f"{problem} as the lamps were switched, which cannot be repaired", ""
        yield Finding("shutter", problem, frozen, advice)
    clipped = table.excitation.is_saturated(times)
    repeats &= ~clipped & (times > (table.excitation.onset or -np.inf))
    for frame in np.flatnonzero(repeats).tolist():  # on coarse levels a sample may repeat by chance
        repeats[frame] = np.array_equal(table.values[:, frame], table.values[:, frame - 1])
    repeats, clipped = (np.isin(range(len(is_blank)), numbers[each]) for each in (repeats, clipped))
    if repeats.any():
        yield Finding(
            "repeated_frames",
            f"The image only repeats the one before in {name_frames(repeats)}",
            _numbers(repeats),
        )
    if clipped.any():
        yield Finding(
            "saturation",
            f"The camera is saturated in {name_frames(clipped)}, so the true peak is higher",
            _numbers(clipped),
            "TSR leaves them out",
        )


def _flags(recording: Recording) -> dict[str, np.ndarray]:
    """Return the images of the pixels that the camera flagged."""
    images = {flag: recording.metadata.get(flag, ()) for flag in FLAGGED}
    return {k: np.array(v, bool) for k, v in images.items() if np.shape(v) == recording.image_shape}


def _flag_findings(flags: dict[str, np.ndarray]) -> Iterator[Finding]:
    for flag, pixels in flags.items():
        if pixels.any():
            kind, state = FLAGGED[flag]
            count = f"{np.count_nonzero(pixels):,} of {pixels.size:,}"
            yield Finding(kind, f"Pixels {state}, in one frame or more: {count}")


def _pixel_findings(is_bad: np.ndarray) -> Iterator[Finding]:
    if is_bad.any():
        row, col = np.argwhere(is_bad)[0]
        yield Finding(
            "bad_pixels",
            f"Bad pixels (dead, stuck, hot, spiking or NaN): {is_bad.sum()}, the first at row "
            f"{row}, column {col}",
        )


def _motion_findings(motion: Motion) -> Iterator[Finding]:
    if motion.status == "registered":
        problem = f"The scene drifts by {motion.extent:.1f} pixels"
        if (turn := np.abs(motion.rotation).max()) >= 0.5:
            problem += f", turning by {turn:.1f}\N{DEGREE SIGN}"
        if (zoom := np.abs(motion.zoom - 1).max()) >= 0.01:
            problem += f", with a zoom of {zoom:.0%}"
        yield Finding("drift", problem, advice="Register removes that")
    elif motion.status == "unsteady":
        yield Finding("unsteady", "The scene moves too much for its frames to be aligned well")


def _numbers(flags: np.ndarray) -> tuple[int, ...]:
    return tuple(np.flatnonzero(flags).tolist())
