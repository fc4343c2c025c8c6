"""One view of a recording or of its pixel table, as images."""

from collections.abc import Hashable
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from thermoskl._streaming.blocks import sample_rows, take_pixels
from thermoskl.core.recording import Recording
from thermoskl.core.reshaping import to_image
from thermoskl.core.table import as_table
from thermoskl.plot.colors import robust_limits

Frames: TypeAlias = Recording | pd.DataFrame


class Thermograms:
    """The frames of one recording, drawn on demand so that the cube is never copied."""

    def __init__(self, X: Frames, recording: Hashable = None) -> None:
        if isinstance(X, Recording):
            self.times, self.label = X.times, quantity(X.unit, is_rise=False)
            self._curves = X.frames.reshape(X.n_frames, -1).T
            self._rows = np.arange(len(self._curves)).reshape(X.image_shape)
        else:
            table = as_table(X, "This picture", own_clocks=True)
            rows = to_image(np.arange(len(X), dtype=float), X, recording)
            if table.clocks is not None:
                parts = {part.positions.names[0]: part for _, part in table.recordings()}
                table = parts[next(iter(parts)) if recording is None else recording]
                rows = to_image(np.arange(len(table.values), dtype=float), table.wrap(table.values))
            self.times, self.label = table.times, quantity(table.source.unit, table.source.is_rise)
            self._curves, self._rows = table.values, np.nan_to_num(rows, nan=-1).astype(np.intp)
        self.shape = (len(self._rows), len(self._rows.T))

    def frame(self, index: int) -> np.ndarray:
        """Return a frame as floats, NaN where it is masked."""
        frame = self._curves[:, index]
        return np.append(frame, np.float32(np.nan)).take(self._rows)

    def curve(self, row: int, col: int) -> np.ndarray:
        """Return a pixel's curve, NaN if it is masked."""
        place = self._rows[row, col]
        return self._curves[place] if place >= 0 else np.full(len(self.times), np.nan)

    @cached_property
    def _sample(self) -> np.ndarray:
        present = self._rows[self._rows >= 0]
        return take_pixels(self._curves, present[sample_rows(len(present), 512)]).astype(float)

    @cached_property
    def typical_curve(self) -> np.ndarray:
        """The median over the pixels."""
        return np.ma.median(np.ma.masked_invalid(self._sample), axis=0).filled(np.nan)

    @property
    def limits(self) -> tuple[float, float]:
        """Colour limits that suit all the frames, the hottest included."""
        return robust_limits(self._sample)[0], robust_limits(self.frame(self.index(None)))[1]

    def index(self, time: float | None) -> int:
        """Return the number of the frame nearest to a time, or of the hottest for None."""
        if time is None:
            return int(np.nan_to_num(self.typical_curve, nan=-np.inf).argmax())
        first, last = self.times[[0, -1]]
        slack = np.diff(self.times).max(initial=0.0)
        if not first - slack <= time <= last + slack:
            raise ValueError(
                f"There is no frame at {time} s: the recording runs from {first:.4g} s to "
                f"{last:.4g} s. Give times in seconds, not frame numbers."
            )
        return int(np.abs(self.times - time).argmin())

    def indices(self, times: int | ArrayLike) -> list[int]:
        """Return the frames nearest to some times, or so many spread over the heated ones."""
        if not isinstance(times, Integral):
            return [self.index(time) for time in np.atleast_1d(np.asarray(times, float))]
        if int(times) < 1:
            raise ValueError(f"times must be a count of at least 1, or seconds; got {times}.")
        hottest = self.index(None)
        rise = self.typical_curve[: hottest + 1] - self.typical_curve[0]
        first = int(np.argmax(rise >= 0.25 * rise[-1]))
        picks = np.linspace(first, len(self.times) - 1, int(times)).round().astype(int)
        picks[np.abs(picks - hottest).argmin()] = hottest
        return np.unique(picks).tolist()


def quantity(unit: str | None, is_rise: bool) -> str:
    """Name what a table holds, with its unit, for an axis or a colour bar."""
    if unit in ("degC", "K"):
        symbol = "K" if is_rise or unit == "K" else "°C"
        return f"Temperature{' rise' if is_rise else ''} ({symbol})"
    return f"Signal{' rise' if is_rise else ''} ({unit or 'arbitrary units'})"


def as_pixels(X: Frames) -> pd.DataFrame:
    """Return the pixel table of a recording, or the table itself."""
    return X.to_pixels() if isinstance(X, Recording) else X


def as_image(values: Any, X: Frames | None, recording: Hashable = None) -> np.ndarray:
    """Return an image, given one or a value for each pixel of X."""
    if isinstance(values, pd.Series) and values.index.nlevels > 1:
        image = to_image(values, values, recording)  # which may cover only some pixels of X
    elif np.ndim(values) != 1:
        image = np.asarray(values)
    elif X is None:
        raise ValueError("A value per pixel needs the pixel table that it belongs to: pass X.")
    else:
        image = to_image(values, as_pixels(X), recording)
    shapes = None
    if isinstance(X, Recording):
        shapes = [X.image_shape]
    elif X is not None:
        shapes = as_table(X, own_clocks=True).positions.shapes
    if image.ndim != 2 or (shapes is not None and image.shape not in shapes):
        raise ValueError(
            f"Expected one value per pixel, or an image of shape "
            f"{shapes[0] if shapes else '(height, width)'}; got shape {image.shape}. Of "
            "predict_proba's columns, pass one: [:, 1]."
        )
    return image


def break_at_gaps(times: np.ndarray, *curves: np.ndarray) -> list[np.ndarray]:
    """Insert NaN where the camera paused, so that no line stands in for frames never taken."""
    steps = np.diff(times)
    if len(steps) < 3:
        return [times, *curves]
    beside = np.maximum(np.r_[steps[1:], 0], np.r_[0, steps[:-1]])
    gaps = np.flatnonzero((steps > 10 * beside) & (steps > 0.05 * np.ptp(times))) + 1
    return [np.insert(np.asarray(values, float), gaps, np.nan) for values in (times, *curves)]
