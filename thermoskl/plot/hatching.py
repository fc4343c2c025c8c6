"""Hatchings that tell labels apart without colour."""

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from thermoskl.plot.colors import paint_labels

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


def hatched_labels(labels: np.ndarray, width: int, dpi: int = 120) -> np.ndarray:
    """Return `paint_labels` with hatching, as RGBA bytes that are ``width`` pixels wide."""
    size = np.array(labels.shape[::-1]) * width / labels.shape[1] / dpi
    figure = Figure(tuple(size), dpi, facecolor="none")
    figure.set_layout_engine("none")
    ax = figure.add_axes((0, 0, 1, 1))
    ax.imshow(paint_labels(labels), origin="upper", aspect="auto", interpolation="nearest")
    ax.set_axis_off()
    draw_hatching(ax, labels)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())
