"""The report as one self-contained HTML page."""

import platform
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image
from scipy import ndimage

from thermoskl import __version__
from thermoskl.plot.clusters import label_places, region_centres
from thermoskl.plot.colors import HEAT, robust_limits
from thermoskl.report import pictures, wording
from thermoskl.report.charts import make_chart, place
from thermoskl.report.content import (
    BLIND,
    MASKED,
    SURROUNDINGS,
    UNSEEN,
    Map,
    MapPanel,
    Provenance,
    Report,
    Row,
    Scale,
)
from thermoskl.report.recording import RecordingSummary

# Budgets for the pictures, shared between the recordings. They keep the page under 10 MB, after
# base64 has added a third and with the tables and figures.
FRAME_BYTES, MAP_BYTES, COMPARISON_BYTES = 2_400_000, 1_200_000, 1_200_000
MAX_ROWS = 300  # in the page; the CSV file has them all
MAX_CLOSE_UPS = 100
LEAST_CROP = 24  # pixels along the side of a close-up
HATCHINGS = {MASKED: "masked", SURROUNDINGS: "surroundings", UNSEEN: "unseen", BLIND: "blind"}
MAX_OUTLINE = 400_000  # characters
LIBRARIES = ("scikit-learn", "numpy", "scipy", "pandas", "scikit-image", "torch", "matplotlib")


def render(template: str, **values: Any) -> str:
    """Fill in a template. Every value is escaped, so names and metadata stay text."""
    environment = Environment(
        loader=PackageLoader("thermoskl.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["length"] = wording.length
    environment.filters.update(gradient=pictures.gradient, ends=_ends, uri=pictures.figure_uri)
    date = f"{datetime.now():%d %B %Y}".lstrip("0")
    return environment.get_template(template).render(date=date, **values)


def render_page(
    report: Report,
    provenance: Provenance,
    files: list[str],
    title: str | None = None,
) -> str:
    """Return a result's page."""
    share = 1 / len(report.panels)
    parts = [_panel_view(panel, report.pixel_size, share) for panel in report.panels]
    for n, recording in enumerate(report.recordings):
        parts[n] |= _recording_view(recording, report.panels[n], share)
    versions = {"thermoskl": __version__, "Python": platform.python_version()}
    return render(
        "report.html",
        report=report,
        title=title or ", ".join(panel.name for panel in report.panels),
        parts=parts,
        provenance=provenance,
        versions=versions | {name: version(name) for name in LIBRARIES},
        files=files,
    )


def _panel_view(panel: MapPanel, pixel_size: float | None, share: float) -> dict[str, Any]:
    height, width = shape = panel.regions.shape
    rows = panel.rows[: int(share * MAX_ROWS)]
    places = {number: (*centre, 0) for number, centre in region_centres(panel.regions).items()}
    if panel.pins:  # the user's marks lie at the centres, so the numbers move aside
        places = label_places(panel.regions, small=0.25)
    elif any(row.room is None for row in rows):
        places = label_places(panel.regions)
    outline = pictures.outline_path(panel.regions)
    return {
        "name": panel.name,
        "width": width,
        "height": height,
        "ground": _uri(panel.background.colors, share * MAP_BYTES / 2),
        "ground_name": panel.background.name,
        "overlay": _uri(panel.colors, share * MAP_BYTES / 2),
        "scale": panel.map.scale,
        "depth": panel.depth
        and (panel.depth.scale, _uri(panel.depth.colors, share * MAP_BYTES / 4)),
        # The outline of a very noisy map would take megabytes, so it is left out.
        "outline": outline if len(outline) < share * MAX_OUTLINE else "",
        "marks": [
            (row, *_per_cent(places[row.number][:2], shape), places[row.number][2]) for row in rows
        ],
        "pins": [(pin, *_per_cent((pin.row, pin.col), shape)) for pin in panel.pins],
        "gaps": [
            (name, HATCHINGS[name], pictures.data_uri(Image.fromarray(area), MAP_BYTES / 8))
            for name, area in panel.gaps.items()
            if area.any()
        ],
        "crops": _crops(panel.regions, rows),
        "ruler": _ruler(width, pixel_size),
        "rows": rows,
        "quantity": panel.quantity,
        "n_more": len(panel.rows) - len(rows),
    }


def _per_cent(pixel: tuple[float, ...], shape: tuple[int, ...]) -> np.ndarray:
    return (100 * np.add(pixel, 0.5) / shape).round(1)


def _crops(regions: np.ndarray, rows: list[Row]) -> dict[int, tuple[int, ...]]:
    """Return the left, top, width and height of each close-up, with the doubtful ones first."""
    boxes, shape, crops = ndimage.find_objects(regions), np.array(regions.shape), {}
    for row in sorted((r for r in rows if r.close_up), key=lambda r: not r.flag)[:MAX_CLOSE_UPS]:
        start, stop = np.transpose([(side.start, side.stop) for side in boxes[row.number - 1]])
        size = np.minimum(max(2 * (stop - start).max(), LEAST_CROP), shape)
        corner = np.clip((start + stop - size) // 2, 0, shape - size)
        crops[row.number] = (*corner[::-1].tolist(), *size[::-1].tolist())
    return crops


def _recording_view(recording: RecordingSummary, panel: MapPanel, share: float) -> dict[str, Any]:
    is_partial = SURROUNDINGS in panel.gaps and np.isfinite(panel.map.values).any()
    on_object = np.isfinite(panel.map.values) if is_partial else slice(None)
    maps, reasons = [_rescaled(image, on_object) for image in recording.images], recording.reasons
    slider = _slider_view(recording, share)
    times = np.array([frame["seconds"] for frame in slider["frames"]])
    return {
        "has_rise": recording.has_rise,
        "is_periodic": recording.is_periodic,
        "is_single": recording.is_single,
        "thermograms": slider,
        "clearest": {
            row.number: np.abs(times - row.close_up.time).argmin()
            for row in panel.rows
            if row.close_up
        },
        "comparison": [(m, _uri(m.colors, share * COMPARISON_BYTES / len(maps))) for m in maps],
        "reasons": reasons,
        "facts": recording.facts,
        "faults": recording.faults,
        "notes": recording.notes,
        "metadata": recording.metadata,
    }


def _rescaled(image: Map, on_object: Any) -> Map:
    """Spread the colours over the object, which noisy surroundings would leave flat."""
    values = image.values[on_object]
    if image.scale is None or values.size == image.values.size:
        return image
    scale = replace(image.scale, limits=robust_limits(values))
    return replace(image, scale=scale, colors=pictures.paint(image.values, scale))


def _slider_view(recording: RecordingSummary, share: float) -> dict[str, Any]:
    times, max_bytes = recording.times, share * FRAME_BYTES / len(recording.times)
    scales = [Scale(HEAT, limits, recording.label) for limits in recording.limits]

    def show(index: int) -> dict[str, Any]:
        return {
            "src": _uri(pictures.paint(recording.frame(index), scales[index]), max_bytes),
            "time": f"{wording.number(times[index], 4)} s",
            "seconds": times[index],
            "ends": _ends(scales[index]),
            "at": round(float(place(times[index], recording.typical_times)), 2),
        }

    return {
        "frames": [show(index) for index in range(len(times))],
        "start": recording.start,
        "scale": scales[recording.start],
        "chart": make_chart(recording.typical_times, [recording.typical_curve]),
    }


def _uri(colors: np.ndarray, max_bytes: float) -> str:
    return pictures.data_uri(pictures.to_picture(colors), max_bytes)


def _ends(scale: Scale) -> list[str]:
    """Write a colour bar's limits with enough digits to tell them apart."""
    low, high = scale.limits
    decimals = max(0, 1 - int(np.floor(np.log10(high - low))))
    return [f"{limit:z.{decimals}f}" for limit in scale.limits]


def _ruler(width: int, pixel_size: float | None) -> tuple[float, str]:
    """Return a round length near a fifth of the image: its per cent of the width, and its label."""
    span = width * (1 if pixel_size is None else 1000 * pixel_size)
    lengths = 10 ** np.floor(np.log10(span / 4)) * np.array([1, 2, 5])
    length = lengths[lengths <= span / 4 * (1 + 1e-9)].max()
    return round(100 * length / span, 2), f"{length:g} {'px' if pixel_size is None else 'mm'}"
