"""Small line charts, as coordinates for the page's inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thermoskl.plot.thermograms import break_at_gaps

MAX_POINTS = 100


@dataclass(frozen=True)
class Chart:
    """SVG paths and tick labels, placed in per cent of the plot from its top left corner.

    ``bands`` are the closed paths of shaded areas.
    """

    paths: list[str]
    bands: list[str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    is_log_time: bool = False
    is_log_value: bool = False


def make_chart(
    times: np.ndarray,
    curves: Sequence[np.ndarray],
    bands: Sequence[tuple[np.ndarray, np.ndarray]] = (),
    log_time: bool = False,
    log_value: bool = False,
    downwards_to: float | None = None,
) -> Chart:
    """Lay out curves, and bands between two more each. An axis is logarithmic only if it can be.

    With ``downwards_to``, the values are depths, from 0 at the top down to that.
    """
    values = np.array([*curves, *(edge for band in bands for edge in band)], float)
    log_time, log_value = bool(log_time and times[0] > 0), bool(log_value and values.min() > 0)
    x, y = np.log10(times) if log_time else times, np.log10(values) if log_value else values
    span = np.array([y.min(), y.max()] if downwards_to is None else [0, downwards_to])

    def down(value: np.ndarray) -> np.ndarray:
        return 95 - 0.9 * place(value, span) if downwards_to is None else place(value, span)

    across, *lines = break_at_gaps(times, place(x, x), *down(y))[1:]
    is_kept = np.ones(len(across), bool)
    if len(times) > MAX_POINTS:
        is_gap = np.isnan(across)
        is_kept = is_gap | np.roll(is_gap, 1) | np.roll(is_gap, -1)
        even = np.searchsorted(place(x, x), np.linspace(0, 100, MAX_POINTS)).clip(max=len(x) - 1)
        # The peak of each curve is kept, since an even choice of points would blunt a flash.
        is_kept[np.flatnonzero(~is_gap)[np.r_[even, y.argmax(axis=1)]]] = True
    points = [np.column_stack([across, line])[is_kept] for line in lines]
    edges = [each[np.isfinite(each[:, 0])] for each in points[len(curves) :]]
    (x_ticks, x_texts), (y_ticks, y_texts) = _ticks(x, log_time), _ticks(span, log_value)
    return Chart(
        [_path(each) for each in points[: len(curves)]],
        [
            _path(np.vstack([a, b[::-1]])) + "Z"
            for a, b in zip(edges[::2], edges[1::2], strict=True)
        ],
        list(zip(place(x_ticks, x).round(1).tolist(), x_texts, strict=True)),
        list(zip(down(y_ticks).round(1).tolist(), y_texts, strict=True)),
        log_time,
        log_value,
    )


def place(values: np.ndarray | float, axis: np.ndarray) -> np.ndarray:
    """Return where values lie along an axis, in per cent."""
    low, high = axis.min(), axis.max()
    return 100 * (np.asarray(values) - low) / (high - low or 1)


def round_ticks(low: float, high: float, n_steps: int = 4) -> np.ndarray:
    """Return the multiples of 1, 2 or 5 times a power of ten that split a range about so often."""
    if not high > low:
        return np.array([low])
    rough = 0.8 * (high - low) / n_steps
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    return step * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)


def _ticks(axis: np.ndarray, log: bool) -> tuple[np.ndarray, list[str]]:
    low, high = axis.min(), axis.max()
    if not log or high - low < 0.7:
        values = round_ticks(10**low, 10**high) if log else round_ticks(low, high)
    else:
        steps = [1] if high - low > 2 else [1, 3] if high - low > 1.3 else [1, 2, 5]
        values = np.outer(10 ** np.arange(np.floor(low), high), steps).ravel()
        values = values[(values >= 10**low) & (values <= 10**high)]
    return np.log10(values) if log else values, [f"{value:zg}" for value in values.tolist()]


def _path(points: np.ndarray) -> str:
    """Join points by lines, but not across NaN."""
    steps = " %.1f,%.1f" * len(points) % tuple(points.ravel().tolist())
    return "M" + steps.replace("nan,nan", "M")
