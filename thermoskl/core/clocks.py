"""Joined recordings that keep their own frames, and putting them on one clock for a step.

A joined table holds each recording's frames from its first column on, padded with NaN. What the
columns mean for each recording is in `Clocks`, which travels in the table's ``attrs``.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy  # which loads sparse only when it is used

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core import _layout
from thermoskl.core._layout import Clocks, SharedClock
from thermoskl.core.time_grid import clock_power, interpolation_weights, mix_frames
from thermoskl.core.times import describe_times
from thermoskl.heating.excitation import Excitation
from thermoskl.heating.judging import SAMPLE_SIZE, judge_excitation
from thermoskl.heating.notes import Note

if TYPE_CHECKING:
    from thermoskl.core.table import Table


def origin_of(table: Table) -> float:
    """Return the time of the onset; of the end of a gap; or 0 if the onset was not filmed."""
    heating = table.excitation
    return (heating.end if heating.is_gap else heating.onset) or 0.0


def from_origin(table: Table) -> Table:
    """Return one recording with its times counted from `origin_of`."""
    origin = origin_of(table)
    noted = table.noting(excitation=table.excitation.shifted(-origin))
    return replace(noted, labels=_layout.time_labels(table.times - origin))


def covered_span(parts: list[Table]) -> tuple[float, float]:
    """Return the span of time that all recordings cover, counted from `origin_of`."""
    ends = np.array([part.times[[0, -1]] - origin_of(part) for part in parts])
    return float(ends[:, 0].max()), float(ends[:, 1].min())


def typical_recording(table: Table, span: tuple[float, float]) -> Table:
    """Return the recording with most frames in the ``span`` that all cover, cut to that span.

    The span is that of all the recordings that were joined, so it suits those of another fold.
    """
    parts = [from_origin(part) for _, part in table.recordings()]
    start, stop = span[0] - 1e-6, min(span[1], *(part.times[-1] for part in parts)) + 1e-6
    cuts = [slice(*np.searchsorted(part.times, [start, stop])) for part in parts]
    part, cut = max(zip(parts, cuts, strict=True), key=lambda pair: pair[1].stop - pair[1].start)
    if cut.stop - cut.start < 2:
        raise ValueError("The recordings share no span of time once aligned on their heating.")
    return replace(part, values=part.values[:, cut], labels=_layout.time_labels(part.times[cut]))


def share_clock(parts: list[Table]) -> SharedClock:
    """Plan the slowest camera's frames, over the span that all cover once aligned on the heating.

    Raises a ValueError if the recordings were not made alike.
    """
    require_one_unit(parts)
    _require_same_heating(parts)
    heatings = [part.excitation for part in parts]
    # Zero is the moment that the recordings share; without cold frames, their own zero.
    on_end = any(h.onset is None or h.is_gap for h in heatings)
    anchors = [(heating.end if on_end else heating.onset) or 0.0 for heating in heatings]
    clocks = [part.times - anchor for part, anchor in zip(parts, anchors, strict=True)]
    n_colds = [part.excitation.n_cold(part.times) for part in parts]
    hots = [clock[n_cold:] for clock, n_cold in zip(clocks, n_colds, strict=True)]
    steps = np.array([np.median(np.diff(clock)) for clock in clocks])
    slowest = np.flatnonzero(steps > 0.99 * steps.max())
    lead = int(max(slowest, key=lambda number: hots[number][0] - 0.06 * number * steps.max()))
    slack = 0.06 * steps[lead]  # the onset's own resolution
    start, stop = max(hot[0] for hot in hots) - slack, min(hot[-1] for hot in hots) + slack
    grid = hots[lead][(hots[lead] >= start) & (hots[lead] <= stop)]
    if len(grid) < 2:
        raise ValueError("The recordings share no span of time once aligned on their heating.")

    cold = clocks[lead][n_colds[lead] - min(n_colds) : n_colds[lead]]
    shifts = [anchors[lead] - anchor for anchor in anchors]
    spans = [h.shifted(shift).saturated for h, shift in zip(heatings, shifts, strict=True)]
    clipped = [time for span in spans if span for time in span]
    saturated = (min(clipped) - steps[lead], max(clipped) + steps[lead]) if clipped else None
    return SharedClock(
        labels=" ".join(_layout.time_labels(np.r_[cold, grid] + anchors[lead])),
        n_cold=len(cold),
        anchor=anchors[lead],
        heating=asdict(replace(heatings[lead], saturated=saturated)),
        kept_share=min(len(grid) / len(hot) for hot in hots),
        moves=[
            (part.positions.names[0], anchor, n, clock_power(hot, part.mean_curve[n:]))
            for part, anchor, n, hot in zip(parts, anchors, n_colds, hots, strict=True)
        ],
    )


def on_one_clock(table: Table, clocks: Clocks) -> Table:
    """Return joined recordings as an ordinary table, or raise if that takes `Resample`."""
    rows, parts = zip(*table.recordings(), strict=True)
    first, shared, values = parts[0], clocks["shared"], table.values
    is_mixed = False
    if shared is None:
        origins = [origin_of(part) for part in parts]
        if np.ptp(origins) > 1e-9 or any(part.labels != first.labels for part in parts):
            raise _needs_resample(table.owner, parts)
        require_one_unit(parts)
        labels, is_mixed = first.labels, any(not _are_alike(first, part) for part in parts)
        values, heating = values[:, : len(first.times)], first.source.excitation
    else:
        labels, heating = [*shared["labels"].split()], Excitation(**shared["heating"])
        moves: dict[Hashable, Any] = {name: move for name, *move in shared["moves"]}
        owns = [moves[part.positions.names[0]] for part in parts]
        is_moved = any(anchor != shared["anchor"] for anchor, *_ in owns)
        if is_moved or any(part.labels != labels for part in parts):
            values = np.empty((len(labels), len(values)), float_dtype(values)).T
            for some, part, move in zip(rows, parts, owns, strict=True):
                values[some] = mix_frames(part.values, _weights(part.times, shared, *move))
        values = values[:, : len(labels)]
    is_noted = not is_mixed and all(part.source.excitation is not None for part in parts)
    source = replace(joint_note(parts), excitation=heating if is_noted else None, is_mixed=is_mixed)
    return replace(table, values=values, labels=labels, source=source, clocks=None)


def joint_note(parts: Any) -> Note:
    """Return what the notes of several tables say of them together, apart from the heating."""
    is_whole = all(part.source.n_pixels == len(part.values) for part in parts)
    return replace(
        parts[0].source,
        n_pixels=sum(len(part.values) for part in parts) if is_whole else -1,
        excitation=None,
        is_rise=all(part.source.is_rise for part in parts),
    )


def require_one_unit(parts: Any) -> None:
    units = {part.source.unit for part in parts} - {None}
    if len(units) > 1 and ("counts" in units or not all(part.source.is_rise for part in parts)):
        raise ValueError(f"The recordings are in different units, {units}. Convert them to one.")


def require_one_onset(table: Table) -> None:
    """Raise if recordings that were stacked by hand start heating in different frames."""
    parts = (part for _, part in table.take(table.sample_rows(4 * SAMPLE_SIZE)).recordings())
    onsets = [judge_excitation(table.times, part.working_curves).onset for part in parts]
    found = [onset for onset in onsets if onset is not None]
    if found and np.ptp(found) > np.median(np.diff(table.times)):
        raise ValueError(
            f"The recordings in X start heating between {min(found):.4g} s and "
            f"{max(found):.4g} s. Join them with concat_recordings, which aligns them."
        )


def _weights(
    times: np.ndarray, shared: SharedClock, anchor: float, n_cold: int, power: float
) -> scipy.sparse.csr_array:
    """Return one recording's weights onto the shared frames."""
    n_shared = shared["n_cold"]
    grid: Any = _layout.read_times(shared["labels"].split()[n_shared:])
    # Cold frames are copied, since interpolating them would smear the onset.
    cold = scipy.sparse.eye_array(n_shared, len(times), k=n_cold - n_shared)
    heated = scipy.sparse.eye_array(len(times) - n_cold, len(times), k=n_cold)
    moved = interpolation_weights(times[n_cold:] - anchor, grid - shared["anchor"], power)
    return scipy.sparse.vstack([cold, moved @ heated], format="csr")


def _are_alike(one: Table, other: Table) -> bool:
    frame = max(np.median(np.diff(table.times)) for table in (one, other))
    return one.excitation.resembles(other.excitation, frame)


def _require_same_heating(parts: list[Table]) -> None:
    for part in parts:
        if part.excitation.is_repeated:
            part.require_heating()
    for part in parts[1:]:
        if not _are_alike(parts[0], part):
            seen = [f"{_name(one)!r} shows {one.excitation}" for one in (parts[0], part)]
            raise ValueError(
                f"The recordings were heated differently: {', and '.join(seen)}. Their curves "
                "cannot be compared; analyse them one by one."
            )


def _needs_resample(owner: str, parts: Any) -> ValueError:
    first = parts[0]
    other = next(p for p in parts if p.labels != first.labels or origin_of(p) != origin_of(first))
    seen = [
        f"{_name(one)!r} has {describe_times(one.times)} ({one.excitation})"
        for one in (first, other)
    ]
    return ValueError(
        f"{owner} needs one clock for all recordings, and {', while '.join(seen)}. Put Resample() "
        "before it, after ColdFrameSubtract() if you use that; or use ConductionResiduals, whose "
        "features need no common clock."
    )


def _name(part: Table) -> Hashable:
    return part.positions.names[0]
