"""Frames, feature maps, and scores over the thermogram."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from numpy.typing import ArrayLike

from thermoskl.core.parameters import check_option
from thermoskl.plot.colors import FEATURE, HEAT, OUTLINE, SCORE, robust_limits, unwrap_phase
from thermoskl.plot.panels import (
    add_colorbar,
    axes_grid,
    draw_image,
    draw_outline,
    one_axes,
    panel_size,
)
from thermoskl.plot.thermograms import Frames, Thermograms, as_image


def frames(
    X: Frames,
    times: int | ArrayLike = 4,
    *,
    normalize: Literal["frame", "cube"] | None = None,
    recording: Hashable = None,
    pixel_size: float | None = None,
    cmap: str = HEAT,
    ax: Any = None,
) -> np.ndarray:
    """Draw thermograms side by side.

    Parameters
    ----------
    X : Recording or pixel table
    times : int or array-like, default=4
        A list of seconds; or a count, of frames spread over the heated ones with the hottest
        among them.
    normalize : {"frame", "cube"}, optional
        Scale to [0, 1] by each frame's own limits, or by the whole recording's. By default each
        frame has its own colour bar, in the recording's unit. Limits clip 0.5% at each end.
    recording : str, optional
        Which recording to draw, if X holds several.
    pixel_size : float, optional
        In metres, for axes in millimetres.
    cmap : str, default="inferno"
    ax : Axes or array-like of them, optional
        One for each frame.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> mural = tk.datasets.make_mural((24, 24), 40, duration=78, random_state=0)
    >>> [ax.get_title() for ax in tk.plot.frames(mural.recording, [10, 60], normalize="cube")]
    ['t = 10 s', 't = 60 s']
    """
    check_option("normalize", normalize, ("frame", "cube", None))
    cube = Thermograms(X, recording)
    indices = cube.indices(times)
    axes = axes_grid(ax, len(indices), panel_size(cube.shape, 2.4, 0.9 if normalize else 1.5))
    for panel, index in zip(axes, indices, strict=True):
        image, limits = cube.frame(index), None
        if normalize:
            low, high = cube.limits if normalize == "cube" else robust_limits(image)
            image, limits = (image - low) / ((high - low) or 1), (0, 1)
        drawn = draw_image(panel, image, cmap, limits, pixel_size)
        panel.set_title(f"t = {cube.times[index]:.4g} s")
        if not normalize:
            add_colorbar(panel, drawn, cube.label)
        elif panel is axes[-1]:
            add_colorbar(panel, drawn, f"Normalised per {normalize}")
    return axes


def feature_map(
    values: ArrayLike,
    X: Frames | None = None,
    *,
    name: str | None = None,
    outline: ArrayLike | None = None,
    limits: tuple[float, float] | None = None,
    recording: Hashable = None,
    pixel_size: float | None = None,
    cmap: str = FEATURE,
    ax: Axes | None = None,
) -> Axes:
    """Draw one value per pixel as an image, with a colour bar.

    Parameters
    ----------
    values : array-like of shape (n_pixels,) or (height, width)
        A column of a transformer's output, a score, or an image.
    X : pixel table, optional
        Gives the positions of values that are a plain 1-D array.
    name : str, optional
        The title; by default the column's name. An image whose name holds "phase" is in radians,
        and is unwrapped about its mean so that it does not jump at pi.
    outline : array-like of shape (n_pixels,) or (height, width), optional
        Regions to outline, such as the true defects.
    limits : (low, high), optional
        Of the colour bar. By default, all but 0.5% of the values at each end.
    recording, pixel_size, cmap, ax
        As in `frames`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((24, 24), 40, random_state=0, return_X_y=True)
    >>> ax = tk.plot.feature_map(X.max(axis=1), name="Peak", outline=y)
    """
    if X is None and isinstance(values, pd.Series):
        X = values.to_frame()  # for an outline that is a plain array
    image = as_image(values, X, recording).astype(float)
    title, label = _describe(str(name or getattr(values, "name", None) or ""))
    if "phase" in title.lower():
        image = unwrap_phase(image)
    ax = one_axes(ax, panel_size(image.shape, 4))
    add_colorbar(ax, draw_image(ax, image, cmap, limits, pixel_size), label)
    if outline is not None:
        draw_outline(ax, as_image(outline, X, recording), "white")
    ax.set_title(title)
    return ax


def feature_maps(
    features: pd.DataFrame | np.ndarray | Mapping[str, ArrayLike],
    X: Frames | None = None,
    *,
    n_cols: int = 3,
    ax: Any = None,
    **options: Any,
) -> np.ndarray:
    """Draw each column of a transformer's output, or each entry of a dict, as an image.

    Parameters
    ----------
    features : DataFrame or array of shape (n_pixels, n_images), or dict
        A dict goes from titles to anything that `feature_map` draws, or to a table of one column.
    X : pixel table, optional
        Gives the positions of values that are plain arrays.
    n_cols : int, default=3
        The most images in a row.
    ax : array-like of Axes, optional
        One for each image.
    **options
        ``outline``, ``limits``, ``recording``, ``pixel_size`` and ``cmap``, as in `feature_map`.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((24, 24), 40, random_state=0, return_X_y=True)
    >>> len(tk.plot.feature_maps(tk.PCT(n_components=3).fit_transform(X), outline=y))
    3
    """
    if isinstance(features, np.ndarray):
        features = {f"Feature {n}": column for n, column in enumerate(features.T)}
    maps = {
        name: values.squeeze(axis=1) if isinstance(values, pd.DataFrame) else values
        for name, values in features.items()
    }
    if not maps:
        raise ValueError("features is empty: there is no image to draw.")
    if X is None:
        X = next((m.to_frame() for m in maps.values() if isinstance(m, pd.Series)), None)
    shape = as_image(next(iter(maps.values())), X, options.get("recording")).shape
    axes = axes_grid(ax, len(maps), panel_size(shape, 2.5), n_cols)
    for panel, (name, values) in zip(axes, maps.items(), strict=True):
        feature_map(values, X, name=str(name), ax=panel, **options)
    return axes


def overlay(
    values: ArrayLike,
    X: Frames,
    *,
    label: str | None = None,
    outline: ArrayLike | None = None,
    alpha: float = 0.9,
    limits: tuple[float, float] | None = None,
    time: float | None = None,
    recording: Hashable = None,
    pixel_size: float | None = None,
    cmap: str = SCORE,
    ax: Axes | None = None,
) -> Axes:
    """Draw a probability, a score or a mask over the thermogram, which shows where it is low.

    Parameters
    ----------
    values : array-like of shape (n_pixels,) or (height, width)
        Higher for defects. For labels of clusters, see `cluster_map`.
    X : Recording or pixel table
    label : str, optional
        Of the colour bar; by default "Probability" for values in [0, 1], else "Score".
    outline : array-like of shape (n_pixels,) or (height, width), optional
        Regions to outline, such as the true or the predicted defects.
    alpha : float, default=0.9
        The opacity of the upper half of the scale.
    limits : (low, high), optional
        By default 0 to 1 for probabilities, else from the median to the top 0.5% of the scores.
    time : float, optional
        Of the thermogram, in seconds; by default the hottest frame.
    recording, pixel_size, cmap, ax
        As in `frames`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> mural = tk.datasets.make_mural((24, 24), 40, random_state=0)
    >>> ax = tk.plot.overlay(mural.mask, mural.recording, label="Defect")
    """
    image = as_image(values, X, recording).astype(float)
    is_probability = not ((image < 0) | (image > 1)).any()
    if limits is None:
        limits = (0, 1) if is_probability else (np.nanmedian(image), robust_limits(image)[1])
    ax = draw_thermogram(X, time, recording, pixel_size, ax)
    colors = ScalarMappable(cmap=cmap)
    colors.set_clim(*limits)
    painted = colors.to_rgba(image)  # it fades out over the lower half of the scale
    painted[..., 3] = alpha * np.clip(2 * np.nan_to_num(np.asarray(colors.norm(image))), 0, 1)
    ax.imshow(painted, origin="upper")
    add_colorbar(ax, colors, label or ("Probability" if is_probability else "Score"))
    if outline is not None:
        draw_outline(ax, as_image(outline, X, recording), OUTLINE)
    return ax


def draw_thermogram(
    X: Frames, time: float | None, recording: Hashable, pixel_size: float | None, ax: Axes | None
) -> Axes:
    """Draw a frame in grey, as the ground for a map."""
    cube = Thermograms(X, recording)
    ax = one_axes(ax, panel_size(cube.shape, 4.4))
    draw_image(ax, cube.frame(cube.index(time)), "gray", pixel_size=pixel_size)
    return ax


def _describe(name: str) -> tuple[str, str]:
    """Return the title and the colour bar's label for a column."""
    kind, _, frequency = name.partition(" f=")
    title = f"{kind} at {float(frequency):.3g} Hz" if frequency else name
    labels = {"phase": "Phase (rad)", "amplitude": "Amplitude", "probability": "Probability"}
    return title, next((labels[word] for word in labels if word in name.lower()), "Value (a.u.)")
