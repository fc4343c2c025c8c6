"""Taps that are given on a whole mosaic, carried into the views that show them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thermoskl.core.errors import ParameterError
from thermoskl.detection.guiding.marks import DEFECTIVE, SOUND, UNKNOWN
from thermoskl.placement.lens import Warp
from thermoskl.workflow.loading import ViewLoader, is_finished, is_per_view
from thermoskl.workflow.marks import read_taps
from thermoskl.workflow.saved_inspection import SavedInspection

KINDS = {"defective": DEFECTIVE, "sound": SOUND}


def split_taps(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the taps that are given once for all views, and the other options."""
    given = {name: options[name] for name in KINDS if options.get(name) is not None}
    taps = {name: value for name, value in given.items() if not is_per_view(name, value)}
    if taps and len(taps) < len(given):
        message = "Give both $defective and $sound once, or both once for each recording."
        raise ParameterError(message, defective=..., sound=...)
    return taps, {name: value for name, value in options.items() if name not in taps}


def follow_taps(
    taps: dict[str, Any], items: Sequence[Any], loader: ViewLoader, warps: Sequence[Warp]
) -> list[SavedInspection]:
    """Return the views, with those that show any taps inspected again with their help."""
    height, width = warps[0].target.shape
    image = read_taps(taps.get("defective"), taps.get("sound"), (height, width))
    rows, cols = np.nonzero(image != UNKNOWN)
    views, is_used = list(loader.views), np.zeros(len(rows), bool)
    for index, (item, view, warp) in enumerate(zip(items, loader.views, warps, strict=True)):
        places = warp.inverse(np.c_[cols, rows]).round()
        is_shown = np.all((places >= 0) & (places < view.found.shape[::-1]), axis=1)
        if not is_shown.any():
            continue
        if is_finished(item):
            message = (
                f"$defective and $sound need recordings, and {view.name} is a finished result. "
                "Stitch without them, and then tap on the mosaic, in Python or in its review."
            )
            raise ParameterError(message, defective=..., sound=...)
        own, (x, y) = np.full(view.found.shape, UNKNOWN), places[is_shown].astype(int).T
        own[y, x] = image[rows, cols][is_shown]
        marks = {name: own == kind for name, kind in KINDS.items()}
        views[index] = replace(loader.inspect(item, index, **marks).view(), name=view.name)
        is_used |= is_shown
    if not is_used.all():
        first = np.argmin(is_used)
        message = (
            f"No view shows the mark at x = {cols[first]}, y = {rows[first]}. Pick $defective and "
            "$sound in the mosaic's surface.png, or give them once for each recording."
        )
        raise ParameterError(message, defective=..., sound=...)
    return views
