"""From a file to a pixel table in which the camera's faults are repaired."""

import logging
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, get_args

import numpy as np
import pandas as pd

from thermoskl.core.errors import ParameterError, ParameterWarning, collected_warnings
from thermoskl.core.parameters import check_integer
from thermoskl.core.recording import Recording, check_image
from thermoskl.core.table import Table, as_table
from thermoskl.heating.quantity import Scaling
from thermoskl.io.masks import read_labels, side_taken
from thermoskl.io.options import takes_read_options
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.cold_frames import ColdFrameSubtract
from thermoskl.preprocessing.decimation import (
    Decimated,
    Source,
    probe,
    read_decimated,
    require_usable,
    source_name,
)
from thermoskl.preprocessing.quality import RecordingCheck, under_mask
from thermoskl.preprocessing.registration import Motion, register
from thermoskl.preprocessing.repair import repair_frames
from thermoskl.preprocessing.rise import Rise

REMEDIES = {
    "several_pulses": "The pulses were analysed together.",
    "compressed": "Export temperatures, or a lossless video, where the camera can.",
    "blank_frames": "They were left out of the analysis.",
    "bad_pixels": "They were left out of the analysis.",
    "out_of_range": "They were left out of the analysis. Check the camera's range.",
    "drift": "The frames were aligned before the analysis, and what leaves the image was left out.",
    "unsteady": "Edges may pass for findings. Use a steadier part, or record from a tripod.",
    "shutter": "Any frozen frames were filled in, and the step in the values was removed.",
    "dropped_frames": "The real times were used.",
    "uneven_times": "The real times were used.",
    "saturation": "Use a higher range of the camera, or less heat, next time.",
    "no_cold_frames": "Start the camera a few seconds before the lamps next time.",
}

log = logging.getLogger(__name__)


@dataclass(eq=False)
class PreparedRecording:
    """The result of `prepare_recording`; print it to see what was done.

    Attributes
    ----------
    name : str
    X : DataFrame of shape (n_pixels, n_frames)
        The raw pixel table, after the repairs. Under a mask it refers to ``whole``, which the
        detector then uses as its reference.
    whole : DataFrame
        The same before the mask, so that the pixels outside it can serve as a reference.
    motion : Motion
        How the scene moved. Its ``status`` is "still", "registered" or "unsteady".
    check : RecordingCheck
        Of the recording before them.
    n_frames : int
        The frames that were read, of which X may hold averages.
    notes : list of str
        The reader's warnings, and any decimation.
    pulses : list of tuple
        If there are several pulses, the ``frame_range`` that picks each from the file.
    mask : ndarray of bool, shape (height, width), or None
        True on the area that was asked for.
    """

    name: str
    X: pd.DataFrame = field(repr=False)
    whole: pd.DataFrame = field(repr=False)
    motion: Motion = field(repr=False)
    check: RecordingCheck
    n_frames: int
    metadata: dict[str, Any]
    notes: list[str]
    cold: np.ndarray | None = field(default=None, repr=False)
    mask: np.ndarray | None = field(default=None, repr=False)
    pulses: list[tuple[int, int]] = field(default_factory=list, repr=False)

    def require_one_pulse(self) -> None:
        """Raise if the object was heated several times, and say how to pick a pulse."""
        if self.pulses:
            later = " or ".join(f"{start} to {stop}" for start, stop in self.pulses[1:6])
            raise ParameterError(
                f"The recording shows {self.check.heating}, and this analysis needs one. "
                f"Pass $frame_range for the first, or the range {later} for a later one.",
                frame_range=self.pulses[0],
            )

    def to_pixels(self) -> pd.DataFrame:
        """Return X, as a Recording would."""
        return self.X

    @property
    def faults(self) -> list[str]:
        """Each fault of the recording, and what was done about it."""
        return [f"{f.problem}. {REMEDIES.get(f.kind, '')}".strip() for f in self.check.findings]

    @property
    def has_rise(self) -> bool:
        """Whether the level before heating is known, from cold frames or the image ``cold``."""
        return self.cold is not None or self.check.excitation.onset is not None

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The rise from the onset where that is known, else X."""
        subtract = ColdFrameSubtract(reference=self.cold)
        return subtract.fit_transform(self.X) if self.has_rise else self.X

    @cached_property
    def rise(self) -> Rise:
        """The same as `curves`, for work that should not copy the recording."""
        if not self.has_rise:
            return Rise(self.X)
        return ColdFrameSubtract(reference=self.cold).fit(self.X)._unsubtracted(as_table(self.X))

    def __str__(self) -> str:
        faults = self.faults or ["No faults found."]
        return "\n".join([f"{self.name}: {self.check.heating}.", *faults, *self.notes])


@takes_read_options
def prepare_recording(
    source: Source,
    *,
    mask: Any = None,
    invert_mask: bool = False,
    max_frames: int = MAX_FRAMES,
    require_heating: bool = True,
    **options: Any,
) -> PreparedRecording:
    """Read a recording and make it fit to analyse, as the commands do.

    A long recording is decimated without smearing a flash. Bad pixels and blank frames are left
    out, a shutter's freeze is filled in, and shift, rotation and zoom are undone, with a warning
    if that fails. Any heating is kept whole.

    Parameters
    ----------
    source : path or Recording
    mask : path or image of shape (height, width), optional
        Marks the pixels to keep.
    invert_mask : bool, default=False
        Keep the pixels that `mask` does not mark.
    max_frames : int, default=600
        A longer recording is averaged down to about this many frames.
    require_heating : bool, default=True
        Refuse a recording that shows no heating.

    Returns
    -------
    PreparedRecording

    Examples
    --------
    >>> import thermoskl as tk
    >>> recording = tk.datasets.make_mural((24, 24), 40, random_state=0).recording
    >>> recording.frames[:, 3, 4] = 0
    >>> prepared = tk.prepare_recording(recording)
    >>> prepared.X.shape, prepared.check.kinds
    ((575, 40), {'bad_pixels'})
    """
    check_integer("max_frames", max_frames, 50)
    if invert_mask and mask is None:
        raise ParameterError("$invert_mask needs $mask.", invert_mask=..., mask=...)
    log.info("Reading %s", source_name(source))
    with collected_warnings() as caught:
        info = probe(source, **options)
        if mask is not None:
            mask = read_marks(mask, info.image_shape, "mask", invert_mask) != 0
        reads = [read_decimated(source, info, max_frames, mask, motion=False, **options)]
    for warning in caught.values():
        warnings.warn(warning, stacklevel=2)
    # Nothing here may keep the frames, so that whole numbers are freed once they become floats.
    prepared = prepare_frames(reads.pop(), source, mask, require_heating)
    return replace(prepared, notes=[*caught, *prepared.notes])


def prepare_frames(
    read: Decimated, source: Source, mask: np.ndarray | None = None, require_heating: bool = True
) -> PreparedRecording:
    """Repair and register what was read of a source, which this may spoil."""
    require_usable(read)
    log.info("Repairing")
    recording, check, n_frames, step, pulses = read
    shape, n_kept, metadata = recording.image_shape, recording.n_frames, recording.metadata

    def is_own(values: np.ndarray) -> bool:
        """Frames that were read or copied for this call alone are repaired where they lie."""
        return not (isinstance(source, Recording) and np.may_share_memory(values, source.frames))

    overwrite = is_own(recording.frames)
    whole = recording._table(recording._curves(), ~check.bad_pixels, overwrite=overwrite)
    del read, recording
    if (repaired := repair_frames(whole, is_own(whole.values))) is not None:
        whole = as_table(whole.wrap(repaired))
    whole, motion = _steadied(whole, shape, is_own(whole.values))
    table = whole if mask is None else under_mask(whole, mask).within(whole)
    if require_heating:
        table.require_heating(single=False, scaled=get_args(Scaling))  # those are a method's affair
    check = check.with_motion(motion)
    if motion.status == "unsteady":
        warnings.warn(f"{check.findings[-1].problem}. {REMEDIES['unsteady']}", stacklevel=3)
    notes = []
    if step > 1:
        notes.append(
            f"The recording was decimated from {n_frames:,} frames to {n_kept:,} by "
            f"averaging up to {step} at a time. The frames just after the start of heating were "
            "kept as recorded."
        )
    X, unmasked = table.wrap(table.values), whole.wrap(whole.values)
    name, unmasked = source_name(source), X if table is whole else unmasked
    return PreparedRecording(
        name, X, unmasked, motion, check, n_frames, metadata, notes, mask=mask, pulses=pulses
    )


def _steadied(table: Table, shape: tuple[int, int], overwrite: bool) -> tuple[Table, Motion]:
    """Register a table and keep what stays in view."""
    steady, motion = register(table, overwrite=overwrite)
    in_view = np.zeros(shape, bool)
    in_view[table.positions.row, table.positions.col] = motion.in_view
    motion = replace(motion, in_view=motion.in_view[motion.in_view])
    return under_mask(steady, in_view, overwrite=steady is not table), motion


def read_marks(marks: Any, shape: tuple[int, int], what: str, invert: bool = False) -> np.ndarray:
    """Return a mask, labels or panes from a file or an array. They must mark something."""
    if not isinstance(marks, str | PathLike):
        name, image = what, np.nan_to_num(check_image(marks, shape, what))
    else:
        name, (image, guess) = source_name(marks), read_labels(marks, shape)
        if guess and not invert:
            remedy = "pass $invert_mask" if what == "mask" else "paint it in a colour"
            message = f"{side_taken(marks, image, guess)} If you meant the rest, {remedy}."
            warnings.warn(ParameterWarning(message, invert_mask=True), stacklevel=3)
    image = image == 0 if invert else image
    if not image.any():
        raise ValueError(f"{name} marks nothing. Paint the area white on black.")
    return image
