"""What the page shows of each spot's curves: any one of them, and the pictures of a close-up."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.plot.colors import HEAT, robust_limits
from thermoskl.report.charts import make_chart, place
from thermoskl.report.content import Row
from thermoskl.report.pictures import DIVERGING, Scale, data_uri, paint

MAX_CLOSE_UPS = 100
LEAST_CROP = 24  # pixels along the side of a close-up
CROP_CELLS = 64  # along that side, at most
CROP_BYTES = 400_000  # for all their pictures together


@dataclass(frozen=True)
class Crop:
    """A close-up's left, top, width and height in the map, and its own ``pictures``.

    Each of those is a scale and a data URI, and covers the box ``covered``.
    """

    box: tuple[int, ...]
    pictures: list[tuple[Scale, str]]
    covered: tuple[int, ...] = ()


def crops(regions: np.ndarray, rows: list[Row], curves: SpotCurves | None) -> dict[int, Crop]:
    """Return the close-ups by number. Of many, those that most need a look are kept."""
    wanted = [(row, row.close_up.time) for row in rows if row.close_up]
    wanted = sorted(wanted, key=lambda pair: not (pair[0].flag or pair[0].changes))[:MAX_CLOSE_UPS]
    boxes, shape, found = (
        ndimage.find_objects(regions) if wanted else [],
        np.array(regions.shape),
        {},
    )
    for row, time in wanted:
        start, stop = np.transpose([(side.start, side.stop) for side in boxes[row.number - 1]])
        size = np.minimum(max(2 * (stop - start).max(), LEAST_CROP), shape)
        corner = np.clip((start + stop - size) // 2, 0, shape - size)
        box = (*corner[::-1].tolist(), *size[::-1].tolist())
        found[row.number] = Crop(box, [])
        if curves and np.isfinite(time):
            found[row.number] = _at_moment(curves, box, time, CROP_BYTES / (2 * len(wanted)))
    return found


def spot_view(curves: SpotCurves, max_bytes: float) -> dict[str, Any]:
    """Return what the page's script needs to draw any spot's curves, and their empty chart."""
    curves = curves.reduced(int(max_bytes / 2))
    shown = curves.times > 1e-6 if curves.is_flash else slice(None)
    times, cells = curves.times[shown], np.concatenate([curves.measured, curves.excess])
    axis = np.log10(times) if curves.is_flash else times
    return {
        "step": curves.step,
        "chart": make_chart(times, [0 * times] * 2, [(0 * times,) * 2], curves.is_flash),
        "data": {
            "step": curves.step,
            "shape": cells.shape,
            "across": place(axis, axis).round(2).tolist(),
            "basis": (curves.scale * curves.basis[shown]).tolist(),
            "noise": np.nan_to_num(curves.noise[shown]).tolist(),
        },
        "cells": base64.b64encode(cells.astype("<f2").tobytes()).decode("ascii"),
    }


def _at_moment(curves: SpotCurves, box: tuple[int, ...], time: float, max_bytes: float) -> Crop:
    """Draw the rise and the contrast around a finding, at the time when it shows best."""
    first, last = np.array(box[:2]) // curves.step, -(-np.add(box[:2], box[2:]) // curves.step)
    stride = -(-(last - first).max() // CROP_CELLS)
    cols, rows = (slice(a + (stride - 1) // 2, b, stride) for a, b in zip(first, last, strict=True))
    weights = curves.scale * np.array([np.interp(time, curves.times, b) for b in curves.basis.T])
    rise, contrast = (
        np.tensordot(weights, stack[:, rows, cols].astype(float), 1)
        for stack in (curves.measured, curves.excess)
    )
    most = max(np.abs(robust_limits(contrast)))
    scales = Scale(HEAT, robust_limits(rise), "Rise"), Scale(DIVERGING, (-most, most), "Contrast")
    pictures = [
        (scale, data_uri(paint(image, scale), max_bytes))
        for image, scale in zip((rise, contrast), scales, strict=True)
    ]
    covered = curves.step * np.r_[first, stride * np.array(rise.shape[::-1])]
    return Crop(box, pictures, tuple(covered.tolist()))
