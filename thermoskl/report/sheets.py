"""A map that has no recording behind it, as a figure with axes."""

from pathlib import Path

import numpy as np
from matplotlib.patches import Patch

from thermoskl.plot.colors import OUTLINE, label_color
from thermoskl.plot.hatching import INK, label_hatch
from thermoskl.plot.panels import add_colorbar, add_key, draw_image, draw_outline
from thermoskl.report.content import Sheet
from thermoskl.report.pictures import map_figure, mappable, number_findings, save_figure


def save_sheet(
    sheet: Sheet, pixel_size: float | None, path: Path, key: dict[str, int] | None = None
) -> None:
    """Draw a map over its ground. ``key`` gives each legend entry's number among the colours."""
    figure, ax = map_figure(sheet.regions.shape)
    figure.set_size_inches(figure.get_size_inches() * np.clip(max(sheet.regions.shape) / 800, 1, 4))
    ground = draw_image(ax, sheet.ground.colors, "gray", (0, 1), pixel_size)
    ax.imshow(sheet.colors, origin="upper", extent=ground.get_extent(), alpha=0.9)
    draw_outline(ax, sheet.regions, OUTLINE)
    number_findings(ax, sheet.regions)
    if scale := sheet.map.scale:
        add_colorbar(ax, mappable(scale), scale.label)
    if key:
        entries = [
            Patch(facecolor=label_color(n), edgecolor=INK, hatch=label_hatch(n), label=name)
            for name, n in key.items()
        ]
        add_key(ax, entries)
    save_figure(figure, path)
