"""Clusters and regions: their maps, their tree, and the evidence for their number."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.cluster import hierarchy
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from thermoskl.core.masks import deepest_pixel
from thermoskl.plot.colors import label_color, paint_labels
from thermoskl.plot.hatching import INK, draw_hatching, label_hatch
from thermoskl.plot.images import draw_thermogram
from thermoskl.plot.panels import add_key, axes_grid, draw_outline, one_axes, panel_size
from thermoskl.plot.thermograms import Frames, as_image


def cluster_map(
    labels: ArrayLike,
    X: Frames,
    *,
    names: dict[Hashable, str] | None = None,
    alpha: float = 0.85,
    hatch: bool = False,
    time: float | None = None,
    recording: Hashable = None,
    pixel_size: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each pixel by its cluster or class, over the thermogram.

    Parameters
    ----------
    labels : array-like of shape (n_pixels,) or (height, width)
        Whole numbers or text. Negative and missing labels leave the thermogram bare.
    X : Recording or pixel table
    names : dict, optional
        The legend's text for each label.
    alpha : float, default=0.85
        The colours' opacity.
    hatch : bool, default=False
        Whether each label also gets a hatching, so that the map can be read without colour.
    time, recording, pixel_size, ax
        As in `overlay`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> window = tk.datasets.make_leaded_window((32, 40), 30, random_state=0)
    >>> ax = tk.plot.cluster_map(window.material, window.recording)
    >>> [text.get_text() for text in ax.get_legend().texts]
    ['0', '1', '2']
    """
    image = as_image(labels, X, recording)
    if image.dtype.kind in "biuf":
        codes = _whole_numbers(image, "labels")
        found = {code: code for code in np.unique(codes[codes >= 0]).tolist()}
    else:
        texts = np.asarray(labels).ravel()  # all of them, so that recordings share their colours
        known = pd.Index(texts[pd.notna(texts)]).unique().sort_values()
        codes, found = known.get_indexer(image.ravel()).reshape(image.shape), dict(enumerate(known))
    ax = draw_thermogram(X, time, recording, pixel_size, ax)
    ax.imshow(paint_labels(codes), alpha=alpha, origin="upper")
    if hatch:
        draw_hatching(ax, codes)
    key = [
        Patch(
            facecolor=label_color(code),
            edgecolor=INK if hatch else None,
            hatch=label_hatch(code) if hatch else None,
            label=(names or {}).get(name, str(name)),
        )
        for code, name in found.items()
    ]
    if key:
        add_key(ax, key)
    return ax


def cluster_maps(
    labels: Mapping[Any, ArrayLike], X: Frames, *, ax: Any = None, **options: Any
) -> np.ndarray:
    """Draw several clusterings side by side, such as those for k = 2 to 5.

    Parameters
    ----------
    labels : dict
        From a number of clusters, or a title, to the labels that `cluster_map` takes.
    X : Recording or pixel table
    ax : array-like of Axes, optional
        One for each clustering.
    **options
        As in `cluster_map`.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> X = tk.datasets.make_leaded_window((32, 40), 30, random_state=0).recording.to_pixels()
    >>> labels = {k: tk.ThermalKMeans(k, random_state=0).fit_predict(X) for k in (2, 3)}
    >>> [ax.get_title() for ax in tk.plot.cluster_maps(labels, X)]
    ['k = 2', 'k = 3']
    """
    if not isinstance(labels, Mapping) or not labels:
        raise ValueError(
            "labels must be a dict from each k, or title, to that clustering's labels."
        )
    shape = as_image(next(iter(labels.values())), X, options.get("recording")).shape
    axes = axes_grid(ax, len(labels), panel_size(shape, 2.4, 1.3))
    for panel, (title, clustering) in zip(axes, labels.items(), strict=True):
        cluster_map(clustering, X, ax=panel, **options)
        panel.set_title(title if isinstance(title, str) else f"k = {title}")
    return axes


def regions(
    labels: ArrayLike,
    X: Frames,
    *,
    clusters: Mapping[Hashable, int] | pd.Series | None = None,
    time: float | None = None,
    recording: Hashable = None,
    pixel_size: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Outline and number regions on the thermogram: drawn ones, panes or defects.

    Parameters
    ----------
    labels : array-like of shape (height, width) or (n_pixels,)
        A region's number from 1, and 0 elsewhere, as from `Viewer.regions` or `find_panes`.
    X : Recording or pixel table
    clusters : dict or Series, optional
        Each region's cluster, such as ``cluster_regions(...).labels``, to colour it by.
    time, recording, pixel_size, ax
        As in `overlay`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> mural = tk.datasets.make_mural((32, 32), 40, random_state=0)
    >>> [text.get_text() for text in tk.plot.regions(mural.defect_labels, mural.recording).texts]
    ['1', '2', '3']
    """
    image = np.maximum(_whole_numbers(as_image(labels, X, recording), "labels"), 0)
    ax = draw_thermogram(X, time, recording, pixel_size, ax)
    if clusters is not None:
        known = dict(clusters.items())
        cluster_of = [
            known.get((recording, number), known.get(number, -1))
            for number in range(image.max() + 1)
        ]
        ax.imshow(paint_labels(np.array(cluster_of)[image]), alpha=0.85, origin="upper")
    draw_outline(ax, image, "white")
    halo = [withStroke(linewidth=2, foreground="black")]
    for number, box in enumerate(ndimage.find_objects(image), 1):
        if box is not None:
            row, col = np.add(deepest_pixel(image[box] == number), [side.start for side in box])
            ax.text(col, row, str(number), color="w", ha="center", va="center", path_effects=halo)
    return ax


def dendrogram(tree: Bunch, *, ax: Axes | None = None) -> Axes:
    """Draw the tree of `cluster_regions`, with its cut, in the colours of its clusters.

    Parameters
    ----------
    tree : Bunch
        The result of `cluster_regions`.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = np.repeat([4.0, 2.0, 4.1, 2.1], 5)[:, None] * np.exp(-np.arange(30) / 20)
    >>> ax = tk.plot.dendrogram(tk.cluster_regions(X, np.repeat([1, 2, 3, 4], 5)))
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['1', '3', '2', '4']
    """
    cluster_of = tree.labels.tolist()  # of the leaves, then of the links; -1 joins clusters
    for left, right in tree.linkage[:, :2].astype(int):
        cluster_of.append(cluster_of[left] if cluster_of[left] == cluster_of[right] else -1)
    n_leaves = len(tree.regions)
    ax = one_axes(ax, (float(np.clip(0.2 * n_leaves + 1, 6.4, 16)), 4))
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in tree.regions]
    drawn = hierarchy.dendrogram(
        tree.linkage,
        labels=names,
        link_color_func=lambda link: (
            label_color(cluster_of[link]) if cluster_of[link] >= 0 else "0.4"
        ),
        leaf_rotation=90 if max(map(len, names)) > 2 else 0,
        leaf_font_size=9,
        ax=ax,
    )
    # A cluster of one region has no link to show its colour.
    dots = [label_color(cluster_of[leaf]) for leaf in drawn["leaves"]]
    ax.scatter(ax.get_xticks(), np.zeros(n_leaves), 20, dots, clip_on=False, zorder=3)
    ax.axhline(tree.threshold, color="0.4", linestyle="--", linewidth=1)
    ax.set(xlabel="Region", ylabel="Distance between mean curves")
    return ax


def evidence(model: Any, *, ax: Any = None) -> np.ndarray:
    """Draw what a model measured for each number of clusters, and mark the number it chose.

    Parameters
    ----------
    model : estimator
        A `ThermalKMeans`, or the pipeline of `make_material_map`, fitted with
        ``n_clusters="auto"``.
    ax : array-like of Axes, optional
        One for each measure in the model's ``evidence_``.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = np.random.default_rng(0).normal(np.repeat([2, 3, 4], 50)[:, None], 0.02, (150, 9))
    >>> tk.plot.evidence(tk.ThermalKMeans("auto", random_state=0).fit(X))[0].get_xlabel()
    'Number of clusters'
    """
    model = model[-1] if isinstance(model, Pipeline) else model
    if getattr(model, "evidence_", None) is None:
        raise ValueError('The model holds no evidence: fit it with n_clusters="auto".')
    measures = pd.DataFrame(model.evidence_).set_index("n_clusters")
    axes = axes_grid(ax, measures.shape[1], (3.6, 3))
    for panel, (name, values) in zip(axes, measures.items(), strict=True):
        panel.plot(values.index, values, "o-", color=label_color(0))
        panel.axvline(model.n_clusters_, color=label_color(1), zorder=0, label="chosen")
        title = str(name).replace("_", " ").capitalize()
        panel.set(xlabel="Number of clusters", ylabel=title, xticks=measures.index)
        if values.min() > 0 and values.max() > 50 * values.min():
            panel.set_yscale("log")
    axes[0].legend(frameon=False)
    return axes


def _whole_numbers(image: np.ndarray, name: str) -> np.ndarray:
    numbers = np.nan_to_num(image.astype(float), nan=-1)
    if (numbers % 1).any():
        raise ValueError(f"{name} must be whole numbers. Draw scores with plot.overlay.")
    return numbers.astype(int)
