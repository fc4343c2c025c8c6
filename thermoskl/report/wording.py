"""Numbers and findings in words that a client can read."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from thermoskl.core.millimetres import to_millimetres
from thermoskl.preprocessing.quality import RecordingCheck

MAX_NAMED = 30  # findings in one sentence


def number(value: float, digits: int = 3) -> str:
    """Round to significant digits, with no exponent; a dash stands for no value."""
    if not np.isfinite(value):
        return "\N{EN DASH}"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def numbers(values: Iterable[int]) -> str:
    """Return the likes of "no. 2, 5 and 40 more"."""
    every = list(map(str, values))
    more = f" and {len(every) - MAX_NAMED} more" if len(every) > MAX_NAMED else ""
    return f"no. {', '.join(every[:MAX_NAMED])}{more}"


def chance(probability: float) -> str:
    """Give a probability, claiming neither certainty nor impossibility."""
    if not np.isfinite(probability):
        return number(probability)
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def area(n_pixels: float, pixel_size: float | None) -> str:
    if pixel_size is None:
        return count(int(n_pixels), "pixel")
    # The unit goes by the pixel, so that a report has only one.
    unit, per_metre = ("cm²", 100) if pixel_size >= 0.001 else ("mm²", 1000)
    return f"{number(n_pixels * (per_metre * pixel_size) ** 2)} {unit}"


def length(n_pixels: float, pixel_size: float | None, digits: int = 2) -> str:
    if pixel_size is None:
        return f"{number(n_pixels, digits)} px"
    return f"{number(1000 * pixel_size * n_pixels, digits)} mm"


def position(row: float, col: float, height: int, pixel_size: float | None) -> str:
    """Give a place as x, y: in millimetres from the bottom left, or in pixels from the top left."""
    x, y = (col, row) if pixel_size is None else to_millimetres(row, col, height, pixel_size)
    return f"{x:.0f}, {y:.0f}"


def position_heading(pixel_size: float | None) -> str:
    return f"Centre x, y ({'px' if pixel_size is None else 'mm'})"


def whereabouts(row: float, col: float, shape: tuple[int, int]) -> str:
    """Name the ninth of the image in which a point lies."""
    down = ["upper", "", "lower"][int(3 * row / shape[0])]
    across = ["left", "", "right"][int(3 * col / shape[1])]
    return f"{down} {across or 'middle'}".strip() if down or across else "centre"


def difference(value: float, unit: str | None) -> str:
    """Give a difference of temperatures, or of whatever the camera stored."""
    symbol = {"degC": "°C", "K": "K", None: "units"}.get(unit, unit)
    return f"{number(value, 2)} {symbol}"


def peak_rise(check: RecordingCheck) -> str:
    bound = "at least " if check.excitation.onset is None or "saturation" in check.kinds else ""
    return bound + difference(check.peak_rise, check.unit)


def zero_time(check: RecordingCheck) -> float:
    """Return the moment from which a report counts time: the onset, if that was filmed."""
    return check.excitation.onset or 0.0


def heating_facts(check: RecordingCheck, zero: float = 0.0) -> dict[str, str]:
    heating = str(check.excitation.shifted(-zero))
    clock = f"The table and the curves count from the start of heating, at {zero:.4g} s in the file"
    return {
        "Heating": heating[0].upper() + heating[1:],
        **({"Clock": clock} if zero else {}),
        "Peak rise": f"{peak_rise(check)} at the hottest point, "
        f"{difference(check.mean_rise, check.unit)} on average",
        "Noise": difference(check.noise, check.unit),
    }


def metadata_facts(metadata: dict[str, Any]) -> dict[str, str]:
    """Return the first of a file's own entries that are a single value, cut to a line or two."""
    facts = {}
    for key, value in islice(metadata.items(), 60):
        if np.isscalar(value) and value != "":
            text = f"{value:.6g}" if isinstance(value, float) else str(value)
            facts[str(key)[:40].replace("_", " ")] = text[:200]
    return facts
