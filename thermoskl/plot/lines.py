"""Curves over time, and profiles along a line."""

from collections.abc import Hashable
from numbers import Integral

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from thermoskl.core.parameters import check_positive
from thermoskl.core.table import as_table
from thermoskl.features import curves as analysis
from thermoskl.plot.colors import FEATURE, HEAT, OUTLINE, label_color
from thermoskl.plot.panels import add_colorbar, add_key, axes_grid, draw_image, one_axes
from thermoskl.plot.thermograms import Frames, Thermograms, as_pixels, break_at_gaps, quantity


def curves(
    X: Frames,
    regions: analysis.Regions | None = None,
    *,
    names: dict[Hashable, str] | None = None,
    spread: bool = True,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean curve of each cluster or region, in a band of one standard deviation.

    Parameters
    ----------
    X : Recording or pixel table
    regions : array-like of shape (n_pixels,) or (height, width), optional
        Labels in any form that `mean_curves` takes. By default all pixels are one region. A label
        has the same colour here as in `cluster_map`.
    names : dict, optional
        The legend's text for each label, such as ``{0: "sound", 1: "defect"}``.
    spread : bool, default=True
        Whether to draw the bands.
    log : bool, default=False
        Logarithmic axes, on which the rise after a flash falls with a slope of -1/2.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((24, 24), 40, random_state=0, return_X_y=True)
    >>> tk.plot.curves(X, y, names={0: "sound", 1: "defect"}).get_ylabel()
    'Temperature (°C)'
    """
    X = as_pixels(X)
    table = as_table(X, "plot.curves")
    times = table.times
    summary = analysis.mean_curves(X, np.zeros(len(X), int) if regions is None else regions)
    ax, lines = one_axes(ax), []
    rows = zip(summary.mean.index, summary.mean.to_numpy(), summary.std.to_numpy(), strict=True)
    for number, (region, mean, std) in enumerate(rows):
        color = label_color(int(region) if isinstance(region, Integral) else number)
        name = (names or {}).get(region, str(region))
        lines += ax.plot(*break_at_gaps(times, mean), color=color, label=name)
        if spread:
            x, low, high = break_at_gaps(times, mean - std, mean + std)
            ax.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)
    ax.set(xlabel="Time (s)", ylabel=quantity(table.source.unit, table.source.is_rise))
    if log:
        ax.set_xscale("log", nonpositive="mask")
        ax.set_yscale("log", nonpositive="mask")
    if regions is not None:
        add_key(ax, lines)
    return ax


def line_scan(
    X: Frames,
    start: tuple[float, float],
    end: tuple[float, float],
    times: int | ArrayLike = 4,
    *,
    width: int = 1,
    recording: Hashable = None,
    pixel_size: float | None = None,
    ax: ArrayLike | None = None,
) -> np.ndarray:
    """Draw a line on the thermogram, and beside it the profile along it at several times.

    Parameters
    ----------
    X : Recording or pixel table
    start, end : (row, col)
        The line's ends, in pixels.
    times : int or array-like, default=4
        As in `frames`.
    width : int, default=1
        Average this many parallel lines.
    recording, pixel_size
        As in `frames`.
    ax : two Axes, optional
        For the thermogram and for the profiles.

    Returns
    -------
    ndarray of two Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> window = tk.datasets.make_leaded_window((32, 40), 30, random_state=0)
    >>> image, profiles = tk.plot.line_scan(window.recording, (20, 0), (20, 39), times=3)
    >>> len(profiles.lines)
    3
    """
    X = as_pixels(X)
    cube = Thermograms(X, recording)
    indices = cube.indices(times)
    scan = analysis.line_scan(X, start, end, width, recording).iloc[:, indices]
    axes = image_ax, profile_ax = axes_grid(ax, 2, (5.6, 3.8))
    drawn = draw_image(image_ax, cube.frame(indices[0]), HEAT, pixel_size=pixel_size)
    add_colorbar(image_ax, drawn, cube.label)
    image_ax.set_title(f"t = {cube.times[indices[0]]:.4g} s")
    arrow = {"arrowstyle": "->", "color": OUTLINE, "linewidth": 1.5, "shrinkA": 0, "shrinkB": 0}
    image_ax.annotate("", end[::-1], start[::-1], arrowprops=arrow)

    scale = 1 if pixel_size is None else 1000 * check_positive("pixel_size", pixel_size)
    colors = colormaps[FEATURE](np.linspace(0, 0.85, len(indices)))
    for index, profile, color in zip(indices, scan.to_numpy().T, colors, strict=True):
        profile_ax.plot(
            scale * scan.index, profile, color=color, label=f"{cube.times[index]:.4g} s"
        )
    unit = "px" if pixel_size is None else "mm"
    profile_ax.set(xlabel=f"Distance along the line ({unit})", ylabel=cube.label)
    add_key(profile_ax, list(profile_ax.lines)[-len(indices) :], "Time")
    return axes
