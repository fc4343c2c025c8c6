"""Curves and profiles to look at: per region, along a line, and scaled for display."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Bunch

from thermoskl._streaming.blocks import float_dtype, take_pixels
from thermoskl._streaming.groups import group_means, group_sums
from thermoskl.core.parameters import check_integer, check_option
from thermoskl.core.reshaping import from_image, to_image
from thermoskl.core.table import align_target, as_table

Regions = ArrayLike | Mapping[Hashable, ArrayLike]


def normalize_frames(X: ArrayLike, per: Literal["frame", "cube"] = "frame") -> Any:
    """Scale values to [0, 1] for display: ``(T - min) / (max - min)``.

    Parameters
    ----------
    X : DataFrame or array of shape (n_pixels, n_frames)
        A pixel table.
    per : {"frame", "cube"}, default="frame"
        "frame" takes each frame's own limits, which shows late, faint contrast. "cube" takes
        one pair for all frames, which shows the cooling. A constant frame becomes 0.

    Returns
    -------
    DataFrame or ndarray of shape (n_pixels, n_frames)
        The kind of container that came in.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> tk.normalize_frames(np.array([[24.0, 21.0], [22.0, 20.0]]), per="cube")
    array([[1.  , 0.25],
           [0.5 , 0.  ]])
    """
    check_option("per", per, ("frame", "cube"))
    table = as_table(X, "normalize_frames")
    values = table.require_finite(table.values)
    axis, dtype = 0 if per == "frame" else None, float_dtype(values)
    low = values.min(axis=axis).astype(dtype)
    span = values.max(axis=axis).astype(dtype) - low
    scaled = np.subtract(values, low, dtype=dtype)
    scaled /= np.where(span > 0, span, 1)
    return table.noting(is_rise=False, is_scaled=per == "frame", unit=None).wrap(scaled)


def line_scan(
    X: pd.DataFrame,
    start: tuple[float, float],
    end: tuple[float, float],
    width: int = 1,
    recording: Hashable = None,
) -> pd.DataFrame:
    """Read every frame along a straight line, by bilinear interpolation.

    Parameters
    ----------
    X : DataFrame
        A pixel table, of frames or of features.
    start, end : (row, col)
        The line's ends, both included, in pixels.
    width : int, default=1
        Average this many parallel lines, one pixel apart.
    recording : str, optional
        Which recording to read, if X holds several.

    Returns
    -------
    DataFrame of shape (n_points, n_frames)
        Indexed by "distance" from ``start`` in pixels, in steps of at most one, with the columns
        of X. Masked pixels give NaN.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.arange(24.0).reshape(2, 3, 4), [0, 1]).to_pixels()
    >>> tk.line_scan(X, (1, 0), (1, 3))["t=1"].tolist()
    [16.0, 17.0, 18.0, 19.0]
    """
    table, width = as_table(X, "line_scan"), check_integer("width", width)
    row_at = np.nan_to_num(to_image(np.arange(len(X), dtype=float), X, recording), nan=-1)
    ends, last = np.array([start, end], float), np.array(row_at.shape) - 1
    if ends.shape != (2, 2) or not ((ends >= 0) & (ends <= last)).all():
        raise ValueError(
            f"start and end must be (row, col) inside the image of shape {row_at.shape}; "
            f"got {start} and {end}."
        )
    length = float(np.hypot(*(ends[1] - ends[0])))
    if length == 0:
        raise ValueError(f"start and end are both {start}. Give two different points.")

    distance = np.linspace(0, length, int(np.ceil(length)) + 1)
    along = (ends[1] - ends[0]) / length
    across = (np.arange(width) - (width - 1) / 2)[:, None] * along[::-1] * [1, -1]
    points = np.clip(ends[0] + distance[:, None, None] * along + across, 0, last).round(9)
    corners = np.floor(points)[:, :, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    shares = np.prod(1 - np.abs(corners - points[:, :, None]), axis=-1)
    rows = row_at[*np.moveaxis(np.minimum(corners, last).astype(int), -1, 0)].astype(int)
    used = (rows >= 0) & (shares > 0)
    needed, columns = np.unique(rows[used], return_inverse=True)
    weights = sparse.csr_array(
        (shares[used], (np.nonzero(used)[0], columns)), shape=(len(distance), len(needed))
    )
    total = weights.sum(axis=1)[:, None]
    scan = weights @ take_pixels(table.values, needed) / np.where(total >= width / 2, total, np.nan)
    index = pd.Index(distance, name="distance")
    return pd.DataFrame(scan.astype(float_dtype(table.values)), index, X.columns)


def mean_curves(X: ArrayLike, regions: Regions) -> Bunch:
    """Return the mean curve of each cluster or region, and the spread about it.

    Parameters
    ----------
    X : DataFrame or array of shape (n_pixels, n_frames)
        A pixel table.
    regions : array-like of shape (n_pixels,) or (height, width), or dict of images
        A label for each pixel, an image of labels, or an image for each recording. Negative and
        missing labels are left out. So is 0 in an integer image that has no negative label, as
        from `find_panes`. With several images, a region is named ``(recording, label)``.

    Returns
    -------
    Bunch
        ``mean`` and ``std``: DataFrames of shape (n_regions, n_frames), indexed by "region", with
        the columns of X. ``std`` is the standard deviation over the region's pixels (ddof=0).
        ``n_pixels``: a Series. ``times``: the frames' seconds, or None if X has none.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> curves = tk.mean_curves(np.array([[4.0, 2.0], [6.0, 2.0], [9.0, 9.0]]), [0, 0, -1])
    >>> curves.mean.loc[0].tolist(), curves.std.loc[0].tolist()
    ([5.0, 2.0], [1.0, 0.0])
    """
    table = as_table(X, "mean_curves")
    codes, names = region_codes(regions, X)
    values = table.values
    counts = np.bincount(codes[codes >= 0])
    with np.errstate(invalid="ignore"):
        means = table.require_finite(group_means(values, codes, len(names)))
    squares = group_sums(values, codes, len(names), means, power=2)
    mean, std = (
        pd.DataFrame(curves.astype(float_dtype(values)), names, table.labels)
        for curves in (means, np.sqrt(squares / counts[:, None]))
    )
    n_pixels = pd.Series(counts, names, name="n_pixels")
    return Bunch(
        mean=mean, std=std, n_pixels=n_pixels, times=table.times if table.has_times else None
    )


def region_codes(regions: Regions, X: Any) -> tuple[np.ndarray, pd.Index]:
    """Number each row's region from 0, or -1 for none; also return the regions' sorted names."""
    table = as_table(X, own_clocks=True)
    has_images = isinstance(regions, Mapping) or (np.ndim(regions) == 2 and table.has_positions)
    labels = from_image(regions, X) if has_images else regions
    labels = pd.Series(align_target(labels, table, "regions"))
    if labels.dtype.kind in "biuf":
        images = regions.values() if isinstance(regions, Mapping) else [regions]
        zero_is_background = labels.dtype.kind == "b" or (
            has_images and labels.dtype.kind != "f" and min(map(np.min, images)) >= 0
        )
        labels = labels[labels > 0 if zero_is_background else labels >= 0]
        labels = labels.astype(int) if (labels == labels.astype(int)).all() else labels
    labels = labels.dropna()
    if labels.empty:
        raise ValueError("regions holds no region: every pixel of X is background or missing.")
    found, names = pd.factorize(labels, sort=True)
    if has_images and len(table.positions.names) > 1:
        parts = table.positions.recording[labels.index]
        pairs, found = np.unique(parts * len(names) + found, return_inverse=True)
        tuples = [(table.positions.names[p // len(names)], names[p % len(names)]) for p in pairs]
        names = pd.Index(tuples, tupleize_cols=False)
    codes = np.full(len(table.values), -1)
    codes[labels.index] = found
    return codes, names.rename("region")
