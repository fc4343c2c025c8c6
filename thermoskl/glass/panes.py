"""The panes of a window: their outlines, and a table of what they are."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from thermoskl.core.parameters import check_positive
from thermoskl.core.table import as_table
from thermoskl.glass.clusterer import PaneClusterer
from thermoskl.glass.rise_images import choose_spans, rise_images
from thermoskl.preprocessing.repair import RepairFrames

DOUBTFUL = 0.8  # a pane's confidence; the same limit as a defect's
NOTES = {
    "too_small": "too small to classify",
    "narrow": "narrow",
    "oversized": "may be several panes",
    "misshapen": "may be frame",
    "uneven": "not uniform",
    "odd": "unlike any other pane",
    "doubtful": "doubtful",
}


def find_panes(X: pd.DataFrame) -> np.ndarray | dict[Hashable, np.ndarray]:
    """Outline the panes of a leaded window.

    The cames may be hotter or colder than the glass, or already masked. Stone and wood round the
    window are told from glass by their curves. To correct the result,
    edit the image (give two pieces one number, draw a new number, set a pane to 0) and pass it to
    ``make_material_map(panes=...)``.

    Parameters
    ----------
    X : DataFrame of shape (n_pixels, n_frames)
        A pixel table of whole recordings, raw or after `ColdFrameSubtract`.

    Returns
    -------
    ndarray of int, shape (height, width)
        The panes numbered from 1 in reading order, and 0 on cames, frame and masked areas. For
        several recordings, a dict of such images by name.

    Examples
    --------
    >>> import thermoskl as tk
    >>> window = tk.datasets.make_leaded_window(n_frames=40, small_panes=False, random_state=0)
    >>> panes = tk.find_panes(window.recording.to_pixels())
    >>> int(panes.max()), int(window.panes.max())
    (12, 12)
    """
    as_table(X, "find_panes").require_whole()
    table = as_table(RepairFrames().fit_transform(X), "find_panes")
    images = {view.name: view.find_panes()[0] for view in rise_images(table, choose_spans(table))}
    return images if len(images) > 1 else images.popitem()[1]


def describe_panes(
    model: Pipeline | PaneClusterer, pixel_size: float | None = None
) -> pd.DataFrame:
    """List the panes that a fitted `make_material_map` has classified.

    Parameters
    ----------
    model : Pipeline or PaneClusterer
        Already fitted.
    pixel_size : float, optional
        The side of a pixel on the window, in metres.

    Returns
    -------
    DataFrame
        A row per pane, with the columns:

        - ``recording`` and ``pane``: its number in that recording's image, ``model[-1].panes_``.
        - ``type``: its label, or -1.
        - ``confidence``: the probability of that type, with the doubt about the number of types.
        - ``rise``: early in the cooling, under an even lamp and away from cames, in X's unit.
        - ``decay``: the share of that rise which is left late in the cooling.
        - ``thickness``: relative to the median pane, from the rate of cooling. Strictly it is the
          heat capacity per area. NaN if the cooling was not filmed.
        - ``area`` in pixels, and ``area_mm2`` if ``pixel_size`` is given.
        - ``row`` and ``col``: its centre.
        - ``note``: empty, or the first of these that holds:

          - "too small to classify": it is a sliver, and gets no type.
          - "narrow": the cames disturb all of it.
          - "may be several panes": it is far larger than its neighbours.
          - "may be frame": it is a strip along the image's border.
          - "not uniform": it may be painted, dirty, shaded or badly outlined.
          - "unlike any other pane": it is alone in its type, or fits none.
          - "doubtful": its confidence is below 0.8.

        - ``may_be_type``: the types, such as "1, 2", that may be the same glass as its own in
          another thickness.

    Examples
    --------
    >>> import thermoskl as tk
    >>> X = tk.datasets.make_leaded_window(n_frames=40, random_state=0).recording.to_pixels()
    >>> table = tk.describe_panes(tk.make_material_map(random_state=0).fit(X))
    >>> sorted(set(table["type"])), sorted(set(table["note"]))
    ([0, 1, 2], ['', 'narrow'])
    """
    last = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(last, PaneClusterer):
        raise TypeError(
            f"describe_panes takes a fitted make_material_map(); got {type(last).__name__}."
        )
    check_is_fitted(last)
    table = pd.DataFrame(last.pane_table_)
    if pixel_size is not None:
        area = table["area"] * (1000 * check_positive("pixel_size", pixel_size)) ** 2
        table.insert(table.columns.get_loc("area") + 1, "area_mm2", area)
    table["doubtful"] = table["confidence"] < DOUBTFUL
    holds = table.reindex(columns=list(NOTES), fill_value=False).to_numpy()
    table["note"] = np.select(list(holds.T), list(NOTES.values()), "")
    twins = [", ".join(map(str, np.flatnonzero(row))) for row in last.may_be_one_glass_]
    table["may_be_type"] = np.array([*twins, ""])[table["type"]]
    return table.drop(columns=list(NOTES), errors="ignore")
