"""Colour maps, palettes and limits, shared by every picture."""

import numpy as np
from PIL import ImageColor

HEAT = "inferno"
FEATURE = "viridis"
SCORE = "plasma"
OUTLINE = "#00E5FF"  # far from every colour of HEAT, SCORE and grey

# Okabe and Ito's colours, then three of Paul Tol's: told apart with any colour vision.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9",
    "#D55E00", "#F0E442", "#332288", "#882255", "#999933",
)  # fmt: skip
CLIPPED = 0.5  # per cent of the values, at each end


def label_color(number: int) -> str:
    """Return the colour of a cluster or region, which is the same in every picture."""
    return PALETTE[number % len(PALETTE)]


def paint_labels(labels: np.ndarray) -> np.ndarray:
    """Colour an integer image as RGBA, transparent where it is negative."""
    colors = np.array([*(ImageColor.getcolor(c, "RGBA") for c in PALETTE), (0, 0, 0, 0)]) / 255
    return colors.take(np.where(labels < 0, -1, labels % len(PALETTE)), axis=0)


def robust_limits(values: np.ndarray) -> tuple[float, float]:
    """Return colour limits that a few hot or dead pixels cannot stretch."""
    known = values[np.isfinite(values)]
    if known.size == 0:
        return 0.0, 1.0
    n_clipped = round(CLIPPED / 100 * (known.size - 1))
    # One rank at a time is several times as fast as np.percentile.
    low, high = (float(np.partition(known, rank)[rank]) for rank in (n_clipped, -1 - n_clipped))
    if low == high:  # a nearly constant image, whose few other values must show
        low, high = float(known.min()), float(known.max())
    return (low, high) if low < high else (low - 0.5, high + 0.5)


def unwrap_phase(phase: np.ndarray) -> np.ndarray:
    """Move the jump of 2 pi opposite to the mean angle, where it splits no even area."""
    centre = np.arctan2(*(np.nansum(part(np.asarray(phase))) for part in (np.sin, np.cos)))
    return phase - 2 * np.pi * np.floor((phase - centre) / (2 * np.pi) + 0.5)
