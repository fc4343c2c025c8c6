"""Hatchings that tell labels apart without colour."""

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes

HATCHES = ("", "///", "..", "---", "xxx", "|||", "oo", "\\\\\\", "+++", "**")
INK = "0.1"


def label_hatch(number: int) -> str:
    """Return the hatching of a cluster, which is the same in every picture."""
    return HATCHES[number % len(HATCHES)]


def draw_hatching(ax: Axes, labels: np.ndarray) -> None:
    """Hatch an integer image that the axes show, except where it is negative."""
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    rows, cols = (np.arange(-1, size + 1) for size in labels.shape)
    with rc_context({"hatch.color": INK, "hatch.linewidth": 0.6}):
        for number in np.unique(labels[labels > 0]).tolist():
            area = np.pad(labels == number, 1)
            ax.contourf(cols, rows, area, [0.5, 1.5], colors="none", hatches=[label_hatch(number)])
    ax.set(**limits)
