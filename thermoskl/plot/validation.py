"""How a model was validated: its folds, its stitched predictions and its ROC curves."""

from collections.abc import Hashable
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from sklearn.metrics import auc, roc_curve

from thermoskl.core.parameters import check_option
from thermoskl.core.reshaping import to_image
from thermoskl.mural.protocol_result import ProtocolResult
from thermoskl.plot.colors import OUTLINE, label_color
from thermoskl.plot.images import feature_map
from thermoskl.plot.panels import add_key, axes_grid, draw_image, draw_outline, one_axes, panel_size
from thermoskl.plot.thermograms import as_image

ROLES = {"left out": "0.9", "train": label_color(4), "test": label_color(5)}


def folds(
    cv: Any,
    X: pd.DataFrame,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    max_splits: int = 5,
    recording: Hashable = None,
    pixel_size: float | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Draw which pixels each split trains on, tests on and leaves out.

    Parameters
    ----------
    cv : splitter, or iterable of (train, test) row numbers
        Any of scikit-learn's too, which shows how it mixes neighbouring pixels.
    X : pixel table
    y, groups : array-like of shape (n_pixels,), optional
        As for ``cv.split``. The classes of y are outlined or, for numbers, the defects.
    max_splits : int, default=5
        Draw only the first so many.
    recording, pixel_size, ax
        As in `frames`.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((32, 32), 40, random_state=0, return_X_y=True)
    >>> len(tk.plot.folds(tk.PatchGroupKFold(3, patch_size=4, gap=1), X, y))
    3
    """
    splits = list(islice(cv.split(X, y, groups) if hasattr(cv, "split") else cv, max_splits))
    images = []
    for train, test in splits:
        role = np.zeros(len(X))
        role[train], role[test] = 1, 2
        images.append(to_image(role, X, recording))
    axes = axes_grid(ax, len(images), panel_size(images[0].shape, 2.1, 0.9), n_cols=5)
    colors = to_rgba_array([*ROLES.values(), "none"])
    for number, (panel, image) in enumerate(zip(axes, images, strict=True), 1):
        painted = colors[np.nan_to_num(image, nan=-1).astype(int)]
        draw_image(panel, painted, "gray", (0, 1), pixel_size)
        if y is not None:
            draw_outline(panel, _outlined(y, X, recording), "black")
        panel.set_title(f"Split {number}")
    shown = [role for n, role in enumerate(ROLES) if any((image == n).any() for image in images)]
    add_key(axes[-1], [Patch(color=ROLES[role], label=role) for role in shown])
    return axes


def _outlined(y: Any, X: pd.DataFrame, recording: Hashable) -> np.ndarray:
    """Return an image of y's classes. Numbers give 1 wherever they are neither 0 nor NaN."""
    image = as_image(y, X, recording)
    if image.dtype.kind == "f" and np.any(image % 1 > 0):
        return (np.nan_to_num(image) != 0).astype(int)
    return np.maximum(pd.factorize(image.ravel(), sort=True)[0], 0).reshape(image.shape)


def stitched(
    values: ArrayLike,
    X: pd.DataFrame,
    test: ArrayLike | pd.DataFrame,
    *,
    recording: Hashable = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw a model's output over the whole image, with the patches it was tested on marked.

    Parameters
    ----------
    values : array-like of shape (n_pixels,) or (height, width)
        Probabilities or predictions, for the training and the test pixels together.
    X : pixel table
    test : array-like or DataFrame
        The test set: row numbers of X, a boolean for each pixel, or the test table itself.
    recording, ax, **options
        As in `feature_map`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((32, 32), 40, random_state=0, return_X_y=True)
    >>> train, test = next(tk.PatchShuffleSplit(patch_size=4, random_state=0).split(X, y))
    >>> ax = tk.plot.stitched(y, X, test)
    """
    is_test: Any = test
    if isinstance(test, pd.DataFrame):
        is_test = to_image(np.ones(len(test)), test, recording)
    elif np.ndim(test) == 1 and np.asarray(test).dtype.kind != "b":
        is_test = np.zeros(len(X), bool)
        is_test[np.asarray(test)] = True
    options = {"name": "Probability of a defect", "limits": (0, 1), "cmap": "magma", **options}
    ax = feature_map(values, X, recording=recording, ax=ax, **options)
    tested = np.nan_to_num(as_image(is_test, X, recording)) > 0
    ax.imshow(to_rgba_array(["none", (OUTLINE, 0.2)])[tested.astype(int)], origin="upper")
    draw_outline(ax, tested, OUTLINE, width=0.8)
    key = Patch(facecolor=(OUTLINE, 0.3), edgecolor=OUTLINE, label="test patches")
    ax.legend(handles=[key], loc="lower right", fontsize="small", handlelength=1)
    return ax


def roc_curves(
    result: ProtocolResult, *, subset: Literal["test", "train"] = "test", ax: Axes | None = None
) -> Axes:
    """Draw the ROC curve of each split and stage of `run_protocol`.

    The legend gives each stage's mean AUC over the curves drawn, and its standard deviation.

    Parameters
    ----------
    result : ProtocolResult
    subset : {"test", "train"}, default="test"
        The pixels to score.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import thermoskl as tk
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = tk.datasets.make_mural((48, 48), 40, random_state=0, return_X_y=True)
    >>> ax = tk.plot.roc_curves(tk.run_protocol(GaussianNB(), X, y, n_splits=3, random_state=0))
    """
    check_option("subset", subset, ("test", "train"))
    ax = one_axes(ax, (4.8, 4.6))
    parts = [split[split["test"] == (subset == "test")] for split in result.maps]
    for number, stage in enumerate(result.scores.index.unique("stage")):
        areas = []
        for part in parts:
            false, true, _ = roc_curve(part["truth"], part[stage])
            (line,) = ax.plot(false, true, color=label_color(number), alpha=0.7, linewidth=1.2)
            areas.append(auc(false, true))
        spread = f" ± {np.std(areas, ddof=1):.3f}" if len(areas) > 1 else ""
        line.set_label(f"{stage}: AUC {np.mean(areas):.3f}{spread}")
    ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    ax.legend(loc="lower right", fontsize="small")
    return ax
