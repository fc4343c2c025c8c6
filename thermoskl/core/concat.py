"""Several recordings in one pixel table."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core import _layout
from thermoskl.core._layout import Clocks, Member
from thermoskl.core.clocks import (
    covered_span,
    joint_note,
    origin_of,
    require_one_unit,
    share_clock,
)
from thermoskl.core.table import Table, as_table

Tables = Iterable[pd.DataFrame] | Mapping[str, pd.DataFrame]


def concat_recordings(tables: Tables) -> pd.DataFrame:
    """Join the pixel tables of recordings of any sizes, frame rates, lengths and heatings.

    No frame is lost or changed. The detectors, `ConductionResiduals` and `describe_defects` give
    each recording what they give it alone.

    Steps such as `PCT` need one clock. Recordings that were heated alike are aligned for them on
    the onset, on the slowest camera's frames, if that keeps over half of each one's heated frames.
    For any others, such a step asks for `Resample`. Tables of features must have the same columns.

    Parameters
    ----------
    tables : list of DataFrame, or dict of them
        A dict's keys name the recordings. A name that repeats becomes "name-2", "name-3".

    Returns
    -------
    DataFrame of shape (total n_pixels, n_columns)
        The rows are in the order given. Unless the recordings have the same times and start heating
        within a frame of each other, the columns are "frame=0", "frame=1" and so on, and NaN fills
        each curve up. Stock steps then need `Resample` first.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> cooling = np.linspace(30, 20, 5)[:, None, None]
    >>> small = tk.Recording(cooling + np.zeros((2, 2)), range(5)).to_pixels()
    >>> large = tk.Recording(cooling + np.zeros((3, 4)), range(5)).to_pixels()
    >>> X = tk.concat_recordings([small, large])
    >>> X.shape, list(X.index.unique("recording"))
    ((16, 5), ['recording', 'recording-2'])
    """
    return _concat(tables, must_align=False)


def align_recordings(tables: Tables) -> pd.DataFrame:
    """Join recordings on one clock, however few frames they share, or say why they have none."""
    table = as_table(_concat(tables, must_align=True), "align_recordings")
    return table.wrap(table.values)


def _concat(tables: Tables, must_align: bool) -> pd.DataFrame:
    if isinstance(tables, pd.DataFrame):
        raise TypeError("concat_recordings takes a list of pixel tables: pass [X1, X2].")
    frames = tables.values() if isinstance(tables, Mapping) else tables
    given = [as_table(frame, "concat_recordings", own_clocks=True) for frame in frames]
    if not given:
        raise ValueError("concat_recordings needs at least one pixel table.")
    names = [name for table in given for name in table.positions.names]
    if isinstance(tables, Mapping):
        if len(names) != len(tables):
            raise ValueError("Each table in a dict must hold one recording; pass a list instead.")
        names = list(tables)

    index = _layout.make_index(_join(given, names))
    starts = np.cumsum([0] + [len(table.values) for table in given])
    rows, parts = [], []
    for start, table in zip(starts, given, strict=False):
        for some, part in table.recordings():
            if isinstance(some, slice):
                rows.append(slice(start + some.start, start + some.stop))
            else:
                rows.append(start + some)
            parts.append(replace(part, index=index[rows[-1]]))
    if not all(part.has_times for part in parts):
        require_one_unit(parts)
        return _stack(index, rows, parts, None)
    shared = None
    with suppress(*(() if must_align else (ValueError,))):
        shared = share_clock(parts)
    if shared is not None and shared["kept_share"] <= 0.5 and not must_align:
        shared = None
    clocks = Clocks(labels="", members=[], span=covered_span(parts), shared=shared)
    return _stack(index, rows, parts, clocks)


def rejoin(table: Table, clocks: Clocks, results: list[tuple[Any, pd.DataFrame]]) -> pd.DataFrame:
    """Join what a step has made of each of a joined table's recordings, given with their rows."""
    rows, parts = [some for some, _ in results], [as_table(result) for _, result in results]
    is_untouched = all(
        part.labels == own.labels and np.may_share_memory(part.values, table.values)
        for part, (_, own) in zip(parts, table.recordings(), strict=True)
    )
    if is_untouched:
        return table.wrap(table.values)
    return _stack(table.index, rows, parts, clocks if parts[0].has_times else None)


def _stack(index: Any, rows: list, parts: list[Table], clocks: Clocks | None) -> pd.DataFrame:
    """Copy each recording to its rows of one table, and note each one's own clock."""
    labels = list(parts[0].labels or [])
    is_alike = all(part.labels == labels for part in parts)
    if clocks is None and not is_alike:
        raise ValueError("The tables have different columns. Give each the same steps first.")
    if clocks is not None:
        lengths = [len(part.times) for part in parts]
        frame = np.diff(parts[0].times).max(initial=0)
        if not is_alike or np.ptp([origin_of(part) for part in parts]) > frame:
            # There is always some NaN, so that no stock step compares frames of different moments.
            labels = _layout.frame_labels(max(lengths) + (np.ptp(lengths) == 0))
        members = [
            Member(
                name=part.positions.names[0],
                labels=" ".join(map(str, part.labels or [])),
                attrs=part.wrap(part.values).attrs,
            )
            for part in parts
        ]
        clocks = {**clocks, "members": members, "labels": " ".join(map(str, labels))}
    dtype = np.result_type(*(float_dtype(part.values) for part in parts))
    values = np.empty((len(labels), len(index)), dtype).T
    for some, part in zip(rows, parts, strict=True):
        n_frames = part.values.shape[1]
        values[some, :n_frames], values[some, n_frames:] = part.values, np.nan
    return Table(values, index, labels, joint_note(parts), clocks=clocks).wrap(values)


def _join(parts: list[Table], names: list[Hashable]) -> _layout.Positions:
    unique: list[Hashable] = []
    for name in names:
        candidate, count = name, 1
        while candidate in unique or (count > 1 and candidate in names):
            count += 1
            candidate = f"{name}-{count}"
        unique.append(candidate)
    places = [part.positions for part in parts]
    offsets = np.cumsum([0] + [len(place.names) for place in places])
    return _layout.Positions(
        np.concatenate([p.recording + offset for p, offset in zip(places, offsets, strict=False)]),
        np.concatenate([place.row for place in places]),
        np.concatenate([place.col for place in places]),
        unique,
        [shape for place in places for shape in place.shapes],
    )
