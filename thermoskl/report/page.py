"""The report as one self-contained HTML page."""

import platform
from dataclasses import replace
from datetime import datetime
from functools import cache
from importlib.metadata import version
from itertools import zip_longest
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from thermoskl import __version__
from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.plot.colors import HEAT, robust_limits
from thermoskl.report import labels, pictures, wording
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
    signs,
)
from thermoskl.report.corrections import with_corrections
from thermoskl.report.pictures import Scale, data_uri
from thermoskl.report.recording import RecordingSummary
from thermoskl.report.spots import crops, spot_view

# Budgets in bytes, shared between the recordings. They keep the page under 10 MB, after base64 has
# added a third and with the tables, the close-ups and the figures.
FRAME_BYTES, MAP_BYTES, COMPARISON_BYTES, SPOT_BYTES = 1_300_000, 800_000, 700_000, 2_000_000
MAX_ROWS = 400  # in the page; the CSV file has them all
HATCHINGS = {MASKED: "masked", SURROUNDINGS: "surroundings", UNSEEN: "unseen", BLIND: "blind"}
MAX_OUTLINE, MAX_NOTES = 400_000, 200_000  # characters
LIBRARIES = ("scikit-learn", "numpy", "scipy", "pandas", "scikit-image", "torch")


def render(template: str, **values: Any) -> str:
    """Fill in a template. Every value is escaped, so names and metadata stay text."""
    date = f"{datetime.now():%d %B %Y}".lstrip("0")
    return _environment().get_template(template).render(date=date, **values)


@cache
def _environment() -> Environment:
    """Return one environment for all pages, so that each template is compiled once."""
    environment = Environment(
        loader=PackageLoader("thermoskl.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        ruler=_ruler,
        number=wording.number,
        length=wording.length,
        zip=zip,
        label_widths=labels.WIDTHS.astype(int).tolist(),
    )
    environment.filters.update(gradient=pictures.gradient, css_text=_css_text)
    environment.filters["uri"] = lambda colors: data_uri(colors, MAP_BYTES / 5)
    return environment


def render_page(
    report: Report, provenance: Provenance, files: list[str], title: str | None = None
) -> str:
    """Return a result's page."""
    report, share = with_corrections(report), 1 / len(report.panels)
    pairs = zip_longest(report.panels, report.spot_curves)
    parts = [_panel_view(panel, curves, share) for panel, curves in pairs]
    for n, recording in enumerate(report.recordings):
        parts[n] |= _recording_view(recording, report.panels[n], share)
    versions = {"thermoskl": __version__, "Python": platform.python_version()}
    names = ", ".join(panel.name for panel in report.panels)
    return render(
        "report.html",
        report=report,
        title=title or report.details.get("object") or names,
        names=names,
        parts=parts,
        provenance=provenance,
        versions=versions | {name: version(name) for name in LIBRARIES},
        files=files,
    )


def _panel_view(panel: MapPanel, curves: SpotCurves | None, share: float) -> dict[str, Any]:
    height, width = panel.regions.shape
    # Of too many rows, those that a person touched are the last to be left out.
    ranked = sorted(panel.rows, key=lambda row: not (row.changes or row.name or row.note))
    kept = {row.number for row in ranked[: int(share * MAX_ROWS)]}
    rows = [row for row in panel.rows if row.number in kept]
    outline = pictures.outline_path(panel.regions)
    names = {row.number: row.label for row in ranked if row.number in kept}
    points = {pin.name: (pin.col, pin.row) for pin in panel.pins}
    return {
        "name": panel.name,
        "width": width,
        "height": height,
        "ground": data_uri(panel.background.colors, share * MAP_BYTES / 2),
        "ground_name": panel.background.name,
        "overlay": data_uri(panel.colors, share * MAP_BYTES / 2),
        "scale": panel.map.scale,
        "depth": panel.depth
        and (panel.depth.scale, data_uri(panel.depth.colors, share * MAP_BYTES / 4)),
        # The outline of a very noisy map would take megabytes, so it is left out.
        "outline": outline if len(outline) < share * MAX_OUTLINE else "",
        "labels": labels.label_regions(panel.regions, names, points=points, small=panel.small),
        "pins": panel.pins,
        "gaps": [
            (name, HATCHINGS[name], data_uri(np.uint8(255) * area, share * MAP_BYTES / 10))
            for name, area in panel.gaps.items()
            if area.any()
        ],
        "crops": crops(panel.regions, rows, curves),
        "spots": curves and spot_view(curves, share * SPOT_BYTES),
        "comparison": [],
        "rows": rows,
        "signs": signs(rows),
        "longest_note": int(share * MAX_NOTES / max(len(rows), 1)),
        "quantity": panel.quantity,
        "n_more": len(panel.rows) - len(rows),
    }


def _recording_view(recording: RecordingSummary, panel: MapPanel, share: float) -> dict[str, Any]:
    is_partial = SURROUNDINGS in panel.gaps and np.isfinite(panel.map.values).any()
    on_object = (
        np.isfinite(panel.map.values) if is_partial and not recording.is_joined else slice(None)
    )
    maps, reasons = [_rescaled(image, on_object) for image in recording.images], recording.reasons
    return {
        "is_joined": recording.is_joined,
        "has_rise": recording.has_rise,
        "is_periodic": recording.is_periodic,
        "is_single": recording.is_single,
        "thermograms": _slider_view(recording, share),
        "comparison": [(m, data_uri(m.colors, share * COMPARISON_BYTES / len(maps))) for m in maps],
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
            "src": data_uri(pictures.paint(recording.frame(index), scales[index]), max_bytes),
            "time": f"{wording.number(times[index], 4)} s",
            "ends": scales[index].ends,
            "at": round(float(place(times[index], recording.typical_times)), 2),
        }

    return {
        "frames": [show(index) for index in range(len(times))],
        "start": recording.start,
        "scale": scales[recording.start],
        "chart": make_chart(recording.typical_times, [recording.typical_curve]),
    }


def _css_text(text: str) -> str:
    """Escape a line of text for a string in a style sheet."""
    line = text if len(text) <= 100 else f"{text[:48]}\N{HORIZONTAL ELLIPSIS}{text[-48:]}"
    return "".join(c if c.isalnum() else f"\\{ord(c):x} " for c in line)


def _ruler(width: int, pixel_size: float | None) -> tuple[float, str]:
    """Return a round length near a fifth of a width: its per cent of that, and its label."""
    span = width * (1 if pixel_size is None else 1000 * pixel_size)
    lengths = 10 ** np.floor(np.log10(span / 4)) * np.array([1, 2, 5])
    length = lengths[lengths <= span / 4 * (1 + 1e-9)].max()
    return round(100 * length / span, 2), f"{length:g} {'px' if pixel_size is None else 'mm'}"
