"""What a table's ``attrs`` say of it, and the check that its curves still bear that out.

pandas keeps ``attrs`` through arithmetic and relabelling, so a note may describe other data. Each
therefore carries a trace: the mean curve, at a few frames, of the table that it was written for.
"""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from thermoskl.heating.excitation import Excitation

N_MARKS = 12  # a trace has this many evenly spaced frames, and this many spaced logarithmically
# The relative tolerance on a trace: for the same pixels, and for a subset of them such as a fold.
WHOLE_TOLERANCE, PART_TOLERANCE = 0.002, 0.1


@dataclass(frozen=True)
class Note:
    """What was known of the whole table before its rows were split into folds."""

    n_pixels: int = -1
    excitation: Excitation | None = None
    unit: str | None = None
    is_rise: bool = False  # whether the cold frames' level has been subtracted
    is_offset: bool = False  # whether a constant has since been added to such a rise
    is_scaled: bool = False  # whether a step has made the values something other than heat
    is_mixed: bool = False  # whether it joins recordings that were heated in different ways
    probabilities: Sequence[Hashable] = ()  # the labels of the columns from a ProbabilityMap

    def to_plain(self, times: np.ndarray | None, values: np.ndarray, rows: np.ndarray) -> dict:
        """Return plain values, which to_parquet can store, with a trace of these rows' curves."""
        if times is None:
            return asdict(self)
        spacings = np.linspace(1, len(times), N_MARKS), np.geomspace(1, len(times), N_MARKS)
        frames = np.unique(np.round(spacings).astype(int)) - 1
        trace = [times[frames].tolist(), _trace(values, rows, frames).tolist()]
        return asdict(self) | {"trace": trace}


def checked_note(
    plain: dict[str, Any], times: np.ndarray | None, values: np.ndarray, rows: np.ndarray
) -> Note:
    """Return as much of a stored note as the curves bear out."""
    fields = dict(plain)
    marks, noted = np.array(fields.pop("trace", [[], []]), float)
    heating = Excitation(**stored) if (stored := fields.pop("excitation", None)) else None
    note = Note(**fields)
    bare = replace(note, is_rise=False, is_offset=False, is_scaled=False)
    if times is None:
        return bare
    _, kept, frames = np.intersect1d(marks, times, return_indices=True)
    noted, found = noted[kept], _trace(values, rows, frames)
    if len(kept) < min(3, len(times)) or not (np.isfinite(found).all() and noted.any()):
        return bare

    is_whole = note.n_pixels == len(values)
    tolerance = WHOLE_TOLERANCE if is_whole else PART_TOLERANCE
    # The noted heating holds under any gain and offset, and a rise stays one under any gain.
    design = np.column_stack([noted - noted.mean(), np.ones(len(noted))])
    fit = np.linalg.lstsq(design, found, rcond=None)[0]
    rounding = 1e-6 * np.abs(found).max()
    has_shape = np.abs(design @ fit - found).max() < tolerance * fit[0] * np.ptp(noted) + rounding
    gain = found @ noted / (noted @ noted)
    size = np.abs(noted) + 0.1 * np.abs(noted).max()
    has_zero = (np.abs(found - gain * noted) < tolerance * gain * size).all()
    has_zero &= has_shape if is_whole else 0.5 < gain < 2
    is_intact = has_shape or (has_zero and note.is_rise)
    offset = abs(fit[1] - fit[0] * noted.mean())
    is_offset = note.is_rise and not has_zero and offset > 0.03 * fit[0] * np.abs(noted).min()
    is_one_pulse = heating is not None and (heating.is_single or heating.is_transmitted)
    return replace(
        note,
        # Any other heating is judged anew, since X may now hold only one pulse of it.
        excitation=heating if is_intact and is_one_pulse else None,
        unit=None if is_whole and not np.allclose(found, noted) else note.unit,
        is_rise=bool(note.is_rise and has_zero),
        is_offset=bool(is_whole and has_shape and (is_offset or (note.is_offset and has_zero))),
        is_scaled=bool(note.is_scaled and is_intact),
    )


def _trace(values: np.ndarray, rows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return some frames' means over some rows, without the extremes that bad pixels give."""
    ordered = np.sort(values[np.ix_(rows, frames)], axis=0)
    n_cut = len(rows) // 20
    with np.errstate(invalid="ignore"):
        return ordered[n_cut : len(rows) - n_cut].mean(axis=0, dtype=np.float64)
