"""`Table`, the checked form of an estimator's input, and the functions that check it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, Literal

import numpy as np
import pandas as pd

from thermoskl._streaming.blocks import finite_pixels, float_dtype, sample_rows, take_pixels
from thermoskl._streaming.subsets import keep_pixels
from thermoskl.core import _layout
from thermoskl.core._layout import Clocks, Positions, Unmasked
from thermoskl.core.clocks import on_one_clock, require_one_onset
from thermoskl.core.errors import ParameterError, not_one_pulse
from thermoskl.core.masks import split_by
from thermoskl.core.parameters import check_positive
from thermoskl.core.times import describe_times, name_frames
from thermoskl.faults.blank_frames import find_blank_frames
from thermoskl.faults.curves import faulty_curves
from thermoskl.faults.noise import noise_level
from thermoskl.heating import quantity
from thermoskl.heating.excitation import Excitation, count_unheated
from thermoskl.heating.judging import SAMPLE_SIZE, judge_excitation
from thermoskl.heating.notes import Note, checked_note
from thermoskl.heating.spots import spot_curves


@dataclass(frozen=True)
class Table:
    """A checked input: its values, and what its labels say of time and place.

    ``values`` is (n_pixels, n_columns), never copied: it may be read-only, integer and in either
    order. ``index`` and ``labels`` are None for a plain array. ``owner`` names who asks, in errors.
    ``source`` is as much of the note in ``attrs`` as the curves bear out. ``unmasked`` is set
    if a mask chose these pixels from a table whose other pixels may serve as a reference.
    ``clocks`` is set if it holds joined recordings in their own frames, which `recordings` yields.
    """

    values: np.ndarray
    index: pd.Index | None = None
    labels: list[Hashable] | None = None
    source: Note = field(default_factory=Note)
    owner: str = "This function"
    frame_rate: float | None = None
    unmasked: Unmasked | None = None
    clocks: Clocks | None = None

    @cached_property
    def _labelled_times(self) -> np.ndarray | None:
        return None if self.labels is None else _layout.read_times(self.labels)

    @property
    def has_times(self) -> bool:
        return self._labelled_times is not None or self.frame_rate is not None

    @cached_property
    def times(self) -> np.ndarray:
        """Each frame's time in seconds, from the labels or else from ``frame_rate``."""
        times, rate = self._labelled_times, self.frame_rate
        if rate is not None:
            check_positive("frame_rate", rate)
        if times is None:
            if rate is None:
                raise ParameterError(
                    f"{self.owner} needs each frame's time, and X has no time axis. Pass the "
                    "table from Recording.to_pixels() (stock steps keep its labels under "
                    'set_output(transform="pandas")), or set $frame_rate= for a plain array.',
                    frame_rate=...,
                )
            return np.arange(self.values.shape[1]) / rate
        steps = np.diff(times)
        if (steps <= 0).any():
            raise ValueError("The columns of X are not in order of time. Keep them as recorded.")
        if rate is not None and len(steps) and abs(np.median(steps) * rate - 1) > 0.1:
            raise ParameterError(
                f"$frame_rate contradicts the table, whose frames come at "
                f"{1 / np.median(steps):.4g} Hz. Leave it out: it is for plain arrays.",
                frame_rate=rate,
            )
        return times

    @property
    def has_positions(self) -> bool:
        return _layout.has_positions(self.index)

    @cached_property
    def positions(self) -> Positions:
        """Each pixel's recording, row and column."""
        return _layout.read_positions(self.index, self.owner)

    @property
    def patch_size(self) -> int | None:
        """The size that a PatchSplitter has set, if any."""
        return None if self.index is None else _layout.read_patch_size(self.index)

    @cached_property
    def excitation(self) -> Excitation:
        """The heating. A fold gets the whole recording's, which is better timed than its own."""
        known = self.source.excitation
        if known is not None and known.n_cold(self.times) == len(self.times):
            known = None  # these frames end before that heating
        is_whole = self.source.n_pixels == len(self.values)  # then the note was checked strictly
        if known is not None and (is_whole or self.source.is_rise or self.source.is_scaled):
            return known
        found = judge_excitation(self.times, self.working_curves, None if known else self.values)
        if known is None and self.has_positions and len(self.positions.names) > 1:
            require_one_onset(self)
        return known if known is not None and found.is_heated else found

    @cached_property
    def scaling(self) -> quantity.Scaling | None:
        """How the values were scaled, if they are no longer temperatures in one unit."""
        noted: Any = "gain" if self.source.is_rise else "curve"
        return (
            noted
            if self.source.is_scaled
            else quantity.find_scaling(self.times, self.values, self.working_curves)
        )

    @cached_property
    def is_rise(self) -> bool:
        """Whether the values are counted from the cold object's, and not from a scale's zero."""
        return self.source.is_rise or (
            not self.source.is_offset
            and self.scaling in (None, "gain")
            and quantity.is_rise(self.times, self.working_curves, self.excitation)
        )

    @cached_property
    def _blank_frames(self) -> np.ndarray:
        return find_blank_frames(self.times, self.working_curves, quantity.starts_from_zero)

    def require_heating(self, single: bool = True, scaled: tuple[str, ...] = ()) -> Excitation:
        """Return the heating, or raise unless X shows temperatures of a heated object.

        ``single`` asks for one pulse on the filmed face. ``scaled`` admits kinds of `scaling`.
        """
        if self.scaling is not None and self.scaling not in scaled:
            seen = "frame by frame" if self.scaling == "frame" else "curve by curve"
            raise ValueError(
                f"{self.owner} needs temperatures, or their rise, and X seems scaled {seen}, as "
                "by a scaler or a camera's automatic gain. Put this step before any scaling, and "
                "use frames of one fixed scale."
            )
        if (blank := self._blank_frames).any():
            raise ValueError(
                f"X is blank in {name_frames(blank)}. Drop those columns, as "
                "Recording.to_pixels() does."
            )
        if single and self.source.is_mixed:
            raise ValueError(
                f"{self.owner} needs one kind of heating, and the recordings in X were heated "
                "differently. Apply it to each before joining them."
            )
        heating = self.excitation
        if not heating.is_heated:
            raise ValueError(
                "The recording shows no heating or cooling beyond the camera's noise and drift. "
                "Record the object while, or just after, it is heated."
            )
        if single and not heating.is_single:
            raise not_one_pulse(heating, self.times)
        return heating

    @cached_property
    def working_curves(self) -> np.ndarray:
        """A few hundred curves of working pixels, from which to judge the whole table."""
        sample = self.sample(SAMPLE_SIZE)
        return sample[~faulty_curves(sample)]

    @cached_property
    def mean_curve(self) -> np.ndarray:
        """The mean of `working_curves`, in float64."""
        return self.working_curves.mean(axis=0, dtype=np.float64)

    @cached_property
    def heating_curve(self) -> np.ndarray:
        """The `mean_curve`, or if only a spot is heated, that spot's above the rest."""
        spot = spot_curves(self.values, self.mean_curve) if self.excitation.is_local else None
        return self.mean_curve if spot is None else spot.mean(axis=0)

    @cached_property
    def noise(self) -> float:
        """The typical pixel's standard deviation from frame to frame."""
        return float(np.median(noise_level(self.working_curves)))

    @property
    def n_unheated(self) -> int:
        """The number of frames at the start that hold no heat at all."""
        return count_unheated(self.heating_curve, self.excitation.n_cold(self.times))

    def sample_rows(self, size: int) -> np.ndarray:
        """Return about ``size`` rows spread over the images, whatever the order of the rows."""
        rows = sample_rows(len(self.values), size)
        if self.has_positions and self.index is not None and not self.index.is_monotonic_increasing:
            return np.argsort(self.positions.keys(), kind="stable")[rows]
        return rows

    def sample(self, size: int) -> np.ndarray:
        """Return the curves of `sample_rows` as finite floats, in a new array."""
        curves = take_pixels(self.values, self.sample_rows(size))
        return self.require_finite(curves.astype(float_dtype(curves), copy=False))

    def take(self, rows: Any, overwrite: bool = False) -> "Table":
        """Return the table of some rows; a slice is a view. ``overwrite`` may spoil this one."""
        is_view = isinstance(rows, slice)
        values = self.values[rows] if is_view else keep_pixels(self.values, rows, overwrite)
        return replace(self, values=values, index=None if self.index is None else self.index[rows])

    def recordings(self) -> Iterator[tuple[np.ndarray | slice, "Table"]]:
        """Yield each recording's rows and its table. Without positions, all rows are one."""
        if not self.has_positions:
            yield slice(None), self
            return
        for number in range(len(self.positions.names)):
            rows = np.flatnonzero(self.positions.recording == number)
            together = rows[-1] - rows[0] + 1 == len(rows)
            selection = slice(rows[0], rows[-1] + 1) if together else rows
            part = self if len(rows) == len(self.values) else self.take(selection)
            if self.clocks is not None:
                name = self.positions.names[number]
                own = next(member for member in self.clocks["members"] if member["name"] == name)
                labels: list[Hashable] = [*own["labels"].split()]
                part = replace(part, values=part.values[:, : len(labels)], labels=labels)
                part = replace(part, clocks=None).with_attrs(own["attrs"])
            yield selection, part

    def with_attrs(self, attrs: dict) -> "Table":
        """Return the table with what a DataFrame's ``attrs`` say, as far as its curves agree."""
        (plain, unmasked), times = _layout.read_attrs(attrs), self._labelled_times
        rows = self._traced_rows(times if plain else None)
        note = checked_note(plain, times, self.values, rows) if plain else Note()
        return replace(self, source=note, unmasked=unmasked)

    def require_whole(self) -> None:
        """Raise if the rows are scattered pixels or patches, as in a fold."""
        for number, name in enumerate(self.positions.names):
            if self.source.n_pixels != len(self.values) and split_by(
                self.positions.present(number)
            ):
                raise ValueError(
                    f"{self.owner} needs whole recordings, and X holds scattered patches or pixels "
                    f"of {name!r}. Run it on the whole recording, before any split, or split by "
                    "recording."
                )

    def require_finite(self, values: np.ndarray) -> np.ndarray:
        """Return ``values``, this table's or a result computed from it, if they are finite."""
        if not finite_pixels(values).all():
            raise self.non_finite_error(values.dtype)
        return values

    def non_finite_error(self, dtype: np.dtype) -> ValueError:
        """Say why a result computed in ``dtype`` is not finite: bad pixels, or an overflow."""
        n_bad = np.count_nonzero(~finite_pixels(self.values))
        return ValueError(
            f"Input X contains NaN or infinity, in {n_bad} of {len(self.values)} pixels, which "
            f"{self.owner} does not accept. Recording.to_pixels() masks such pixels; "
            "X.dropna() drops them from a table."
            if n_bad
            else f"{self.owner} overflowed: the values of X are too large for {dtype}."
        )

    def wrap(self, values: np.ndarray, columns: Any = None) -> Any:
        """Return a result, by default under these labels, in the kind of container that came in."""
        if self.index is None:
            return values
        columns = self.labels if columns is None else columns
        frame = pd.DataFrame(values, index=self.index, columns=columns, copy=False)
        times = _layout.read_times(list(columns))
        note = self.source.to_plain(times, values, self._traced_rows(times))
        is_lost = self.unmasked is not None and values is not self.values
        clocks = self.clocks if columns is self.labels else None
        _layout.write_attrs(frame, note, Unmasked() if is_lost else self.unmasked, clocks)
        return frame

    def within(self, whole: "Table") -> "Table":
        """Return this masked table with a reference to the one that it was cut from."""
        return self if self is whole else replace(self, unmasked=Unmasked(whole.wrap(whole.values)))

    def _traced_rows(self, times: np.ndarray | None) -> np.ndarray:
        return np.arange(0) if times is None else self.sample_rows(SAMPLE_SIZE)

    def noting(self, **changes: Any) -> "Table":
        """Return the table with fields of its `source` changed, for `wrap` to pass on."""
        return replace(self, source=replace(self.source, **changes))

    def require_frames(self, minimum: int, purpose: str = "") -> None:
        """Raise if there are fewer than ``minimum`` columns."""
        if self.values.shape[1] < minimum:
            raise ValueError(
                f"{self.owner} needs at least {minimum} frames{purpose}, and X has "
                f"{self.values.shape[1]} feature(s). Keep more frames."
            )


def as_table(
    X: Any, owner: str = "This function", frame_rate: float | None = None, own_clocks: bool = False
) -> Table:
    """View X as a `Table`, checking its shape and dtype but not its values.

    Joined recordings are put on one clock. With ``own_clocks`` they stay in their own frames, for a
    caller that needs only the positions, or reads the curves through `Table.recordings`.
    """
    if hasattr(X, "to_pixels"):
        raise TypeError(
            f"{owner} takes a pixel table, not a Recording: pass recording.to_pixels()."
        )
    is_frame = isinstance(X, pd.DataFrame)
    values = X.to_numpy() if is_frame else X
    if isinstance(values, np.ndarray) and values.ndim == 3:
        raise ValueError(
            f"{owner} takes a table of (n_pixels, n_frames), and X is a cube of shape "
            f"{values.shape}. Pass Recording(frames, times).to_pixels()."
        )
    is_ready = type(values) in (np.ndarray, np.memmap) and values.dtype.kind in "iuf"
    if not (is_ready and values.ndim == 2 and values.size):
        values = _validation().check_array(
            X, dtype=[np.float64, np.float32], ensure_all_finite=False, estimator=owner
        )
    if not is_frame:
        return Table(np.asarray(values), owner=owner, frame_rate=frame_rate)
    labels = X.columns.to_numpy(object).tolist()
    clocks = _layout.read_clocks(X, labels, owner)
    table = Table(values, X.index, labels, Note(), owner, frame_rate, None, clocks)
    return on_one_clock(table, clocks) if clocks and not own_clocks else table.with_attrs(X.attrs)


def check_table(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    finite: Literal["all", "later"] = "all",
    any_times: bool = False,
) -> Table:
    """Check an estimator's input, and record (``reset``) or compare its columns.

    ``finite="later"`` saves a pass over the cube for a caller that gives its result to
    `Table.require_finite`. ``any_times`` accepts a table with another time axis than at fit.
    An estimator whose ``_own_clocks`` is True gets joined recordings in their own frames.
    """
    owner, rate = type(estimator).__name__, getattr(estimator, "frame_rate", None)
    table = as_table(X, owner, rate, getattr(estimator, "_own_clocks", False))
    fitted = None if reset else getattr(estimator, "feature_names_in_", None)
    if fitted is None or fitted.tolist() != table.labels:
        before = None if fitted is None else _layout.read_times(fitted.tolist())
        had_frames = before is not None or (fitted is not None and _layout.are_frame_labels(fitted))
        if not had_frames or (table._labelled_times is None and table.clocks is None):
            named = table.values
            if table.labels is not None:  # pandas is slow to make columns without an array
                named = pd.DataFrame(np.empty((0, len(table.labels))), columns=table.labels)
            _validation().validate_data(estimator, named, reset=reset, skip_check_array=True)
        elif not any_times and before is not None:
            raise ValueError(
                f"{owner} was fitted on {describe_times(before)}, and X has "
                f"{describe_times(table.times)}. The feature names should match those "
                "that were passed during fit: put Resample() before this step, so that one model "
                "serves any frame rate."
            )
    if finite == "all":
        for _, part in table.recordings() if table.clocks else [(None, table)]:
            part.require_finite(part.values)
    return table


def align_target(y: Any, table: Table, name: str = "y") -> np.ndarray:
    """Return y, or any value per pixel, as a 1-D array in the order of the table's rows.

    A Series on a pixel index is aligned by (recording, row, col); anything else goes by position.
    """
    if y is None:
        raise ValueError(f"{table.owner} requires y to be passed, but the target y is None.")
    if np.ndim(np.asarray(y)) == 2 and np.asarray(y).shape[1] > 1 and table.has_positions:
        raise ValueError(
            f"{name} has shape {np.shape(y)}, but must have one value per pixel. Turn an image "
            f"into {name} with from_image(image, X)."
        )
    values = _layout.in_row_order(_validation().column_or_1d(y, warn=True), y, table.index, name)
    if len(values) != len(table.values):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has "
            f"{len(table.values)} pixels and {name} has {len(values)}. Build {name} with "
            "from_image(image, X)."
        )
    return values


def _validation() -> Any:
    """Import scikit-learn only for an estimator, since that takes longer than `info` does."""
    return import_module("sklearn.utils.validation")
