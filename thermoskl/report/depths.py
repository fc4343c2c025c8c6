"""The depths of the findings, as a map and as a section through each."""

from typing import Any

import numpy as np

from thermoskl.detection.defect_map import DefectMap
from thermoskl.report.charts import Chart, make_chart
from thermoskl.report.content import Map
from thermoskl.report.pictures import DEPTH, Scale


def depth_maps(found: DefectMap) -> list[Map]:
    """Return the maps of the depth and of its error, in millimetres; none if there is no depth."""
    if not np.isfinite(found.depth).any():
        return []
    maps = []
    for stem, label, metres in (
        ("defect-depth", "Depth (mm)", found.depth),
        ("defect-depth-error", "Standard deviation of the depth (mm)", found.depth_error),
    ):
        deepest = float(np.quantile(metres[np.isfinite(metres)], 0.99))
        maps.append(Map.painted(stem, 1000 * metres, Scale(DEPTH, (0, 1100 * deepest), label)))
    return maps


def section(found: DefectMap, defect: Any, box: tuple[slice, ...]) -> Chart:
    """Lay out a finding's depth along its long axis, as the mean over its breadth.

    ``box`` holds the finding.
    """
    rows, cols = np.nonzero((found.found[box] == defect.defect) & np.isfinite(found.depth[box]))
    along = ((cols - 1j * rows) * np.exp(-1j * np.radians(defect.orientation))).real
    places, steps = np.unique((along - along.min()).round(), return_inverse=True)
    depth, error = (
        1000 * np.bincount(steps, image[box][rows, cols]) / np.bincount(steps)
        for image in (found.depth, found.depth_error)
    )
    places *= 1000 * (found.pixel_size or 0.001)
    band = depth - error, depth + error
    return make_chart(places, [depth], [band], downwards_to=1.15 * band[1].max())
