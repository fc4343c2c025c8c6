"""The report on a plate's thickness."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from thermoskl.io.atomic import Writers
from thermoskl.io.maps import write_map
from thermoskl.plot.colors import FEATURE, SCORE, robust_limits
from thermoskl.preprocessing.prepare import PreparedRecording
from thermoskl.report import wording
from thermoskl.report.charts import Chart, make_chart
from thermoskl.report.content import (
    SURROUNDINGS,
    Evidence,
    Map,
    Report,
    Row,
)
from thermoskl.report.map_figure import save_panel
from thermoskl.report.pictures import Scale
from thermoskl.report.recording import RecordingSummary, recording_panel
from thermoskl.thickness.thinning import MIN_AREA, MIN_LOSS, Thickness

METHOD = (
    "The temperature of a uniform slab that loses heat from both faces was fitted to each pixel, "
    "under this recording's own heating and with the lamps' lag. Its shape gives the square of the "
    "thickness over the diffusivity. Heat flows around a pit, so each spot that stands out was "
    "compared with pits of every depth and width, solved in three dimensions. Such pits were then "
    "planted all over this recording, to find the narrowest that shows."
)
GLOSSARY = {
    "Least thickness": "The likeliest value, over 3 \N{MULTIPLICATION SIGN} 3 pixels. Thin areas "
    f"of fewer than {MIN_AREA} pixels are not listed.",
    "Bounds": "They allow for the noise, the fitted heating, and the heat that flows around a pit.",
    "Area": "Heat spreads, so the area that reads thin is larger than a narrow pit.",
}
PLANTED = (
    0.25,
    0.5,
    0.75,
    0.9,
)  # of the least thickness: what the pits in the report's table leave


def thickness_headline(plate: Thickness) -> str:
    """Say how thin the plate gets and between what bounds, in one sentence."""
    least, (low, high) = plate.least_thickness, plate.least_thickness_bounds
    if not low > 0:
        if np.isinf(high):
            return "The recording cannot tell the thickness."
        words = f"least thickness is under {_mm(high)}; some areas could not be judged"
    elif np.isinf(high):
        words = f"plate is at least {_mm(low)} thick; the heat did not reach its back face"
    elif not low <= least <= high:
        words = f"least thickness is between {_mm(low)} and {_mm(high)}"
    else:
        words = f"least thickness is {_mm(least)} (between {_mm(low)} and {_mm(high)})"
        if plate.nominal is not None:
            loss = round(100 * (1 - least / plate.nominal))
            words += f", {abs(loss)}% {'under' if loss >= 0 else 'over'} the nominal"
            words += "" if plate.is_calibrated else f" {_mm(plate.nominal)}"
    if plate.is_calibrated and plate.nominal:
        return f"If most of the plate is {_mm(plate.nominal)} thick, the {words}."
    return (
        f"At the material's usual diffusivity, the {words}."
        if plate.is_assumed
        else f"The {words}."
    )


def pit_promise(plate: Thickness, leaving: float) -> str:
    """Say how wide a pit that leaves so much would have to be, to have shown."""
    if np.isinf(width := plate.narrowest_pit(leaving)):
        return f"A pit that leaves {_mm(leaving, 2)} could have been missed at any width."
    return (
        f"A pit that leaves {_mm(leaving, 2)} or less would have shown from {_mm(width, 2)} "
        "across, or from three times that in a carbon laminate."
    )


def thickness_report(
    recording: PreparedRecording,
    summary: RecordingSummary,
    plate: Thickness,
    regions: np.ndarray,
    table: pd.DataFrame,
    reference: float,
) -> Report:
    """Put the thickness in words and pictures. ``regions`` are thinner than ``reference``."""
    image, pixel_size = 1e3 * plate.thickness, plate.pixel_size
    measured = image[np.isfinite(image)]
    scale = Scale(FEATURE, _limits(measured, plate.least_thickness), "Thickness (mm)")
    charts = _charts(recording, np.where(plate.examined, regions, -1)) if len(table) else {}
    rows = [
        Row(area.number, _cells(area, len(image), pixel_size), charts[area.number])
        for area in table.sort_values("least_thickness_mm", kind="stable").itertuples()
    ]
    thickness = Map.painted("thickness", image, scale)
    panel = recording_panel(summary, thickness, regions, rows)
    further = {
        f"thickness-{name.replace('_', '-')}": 1e3 * getattr(plate, name)
        for name in ("error", "lower_bound", "upper_bound")
    }
    files: Writers = {"thickness-map.png": partial(save_panel, panel, pixel_size)}
    if plate.loss is not None:
        further["thickness-loss"] = loss = 100 * plate.loss
        most = np.nanmax([100 * 2 * MIN_LOSS, robust_limits(loss)[1], *(100 * table["loss"])])
        losses = Map.painted("", loss, Scale(SCORE, (0, most), "Loss of thickness (%)"))
        shown = replace(panel, map=losses, colors=losses.colors)
        files["loss-map.png"] = partial(save_panel, shown, pixel_size)
    for stem, values in further.items():
        files[f"{stem}.tif"] = partial(write_map, values, pixel_size)
    figures = {"Measured": f"{len(measured) / max(plate.examined.sum(), 1):.0%} of the plate"}
    if len(measured):
        figures["Median thickness"] = _mm(np.median(measured) / 1e3)
        figures["A pixel's standard error"] = _mm(np.nanmedian(plate.error), 1)
    low = plate.least_thickness_bounds[0]
    return Report(
        subject="thinning",
        headline=thickness_headline(plate),
        finding=[
            *_thin_areas(plate, table, reference),
            *([pit_promise(plate, PLANTED[2] * low)] if low > 0 else []),
            *_unmeasured(plate),
            _scale_note(plate),
        ],
        figures=figures | {"Peak temperature rise": wording.peak_rise(recording.check)},
        panels=[replace(panel, gaps=panel.gaps | {SURROUNDINGS: plate.surroundings})],
        recordings=[summary],
        columns=[wording.position_heading(pixel_size), "Area", "Least thickness", "Bounds", "Loss"],
        table=table,
        pixel_size=pixel_size,
        method=METHOD,
        evidence=[_planted_pits(plate, low)] if low > 0 else [],
        files=files,
        glossary=GLOSSARY,
    )


def _mm(metres: float, digits: int = 3) -> str:
    return f"{wording.number(1e3 * metres, digits)} mm"


def _limits(measured: np.ndarray, least: float) -> tuple[float, float]:
    """Return colour limits that show the thinnest spot, and play down an even plate's noise."""
    low, high = robust_limits(measured)
    return float(np.nanmin([low, 1e3 * least, (1 - 2 * MIN_LOSS) * high])), high


def _thin_areas(plate: Thickness, table: pd.DataFrame, reference: float) -> list[str]:
    if not reference:
        return []
    than = "its median, at least" if plate.nominal is None else "the nominal"
    if plate.nominal is None and np.isfinite(plate.thickness).sum() > plate.examined.sum() / 2:
        than = "the median"
    thinner = f"over {MIN_LOSS:.0%} thinner than {than} {_mm(reference)}"
    if table.empty:
        return [f"No area was shown to be {thinner}."]
    worst = next(table.nsmallest(1, "least_thickness_mm").itertuples())
    return [
        f"In {wording.count(len(table), 'place')} the plate is {thinner}, over "
        f"{wording.area(table['area'].sum(), plate.pixel_size)} of the "
        f"{wording.area(plate.examined.sum(), plate.pixel_size)} examined. It is thinnest in "
        f"number {worst.number}, whose middle is at the "
        f"{wording.whereabouts(worst.row, worst.col, plate.examined.shape)} of the image."
    ]


def _unmeasured(plate: Thickness) -> list[str]:
    """Say why some pixels have no thickness, and what is known of them all the same."""
    is_missing = plate.examined & np.isnan(plate.thickness) & ~plate.holes
    is_thick = is_missing & (plate.lower_bound > 0)
    is_thin = is_missing & ~is_thick & np.isfinite(plate.upper_bound)
    is_unknown = is_missing & ~is_thick & ~is_thin

    def over(pixels: np.ndarray) -> str:
        return f"On {wording.chance(pixels.sum() / plate.examined.sum())} of the plate"

    notes = []
    if is_thick.any():
        notes.append(
            f"{over(is_thick)} the back face does not show clearly enough to measure. There it is "
            f"typically at least {_mm(np.median(plate.lower_bound[is_thick]), 2)} thick. A longer "
            "recording, or more heat, would reach further."
        )
    if is_thin.any():
        notes.append(
            f"{over(is_thin)} the heat crossed too quickly for the frame rate. There it is "
            f"typically under {_mm(np.median(plate.upper_bound[is_thin]), 2)} thick."
        )
    if is_unknown.any():
        notes.append(
            f"{over(is_unknown)} nothing can be said: it was hardly heated, or does not behave as "
            "a slab, as at the rim of a pit."
        )
    if plate.holes.any():
        notes.append(
            f"{over(plate.holes)} the camera sees something else: a hole through it, a boss or a "
            "label. Look there, and mask it if it belongs."
        )
    if plate.surroundings.any():
        notes.append(
            f"{wording.chance(plate.surroundings.mean())} of the view was left out as clamps or "
            "background. If any of that is plate, mark the plate with a mask."
        )
    return notes


def _planted_pits(plate: Thickness, low: float) -> Evidence:
    widths = {share * low: plate.narrowest_pit(share * low) for share in PLANTED}
    rows = [
        [_mm(wall, 2), _mm(w, 2) if np.isfinite(w) else "No width"] for wall, w in widths.items()
    ]
    return Evidence(
        "The narrowest pit that would have shown",
        "Flat and rounded pits were planted all over this recording. From these widths on, "
        "nine in ten were found; the bounds do not cover narrower ones. In a carbon laminate, heat "
        "spreads up to nine times as fast along the fibres, so a pit must be three times as wide.",
        [["Wall that it leaves", "Width"], *rows],
        {},
    )


def _scale_note(plate: Thickness) -> str:
    diffusivity = f"{wording.number(1e6 * plate.diffusivity)} mm²/s"
    if plate.is_calibrated:
        return (
            f"The plate's median was taken to be the nominal thickness, which gives a diffusivity "
            f"of {diffusivity}. An even loss over most of the plate would go unseen, so no "
            "limit is judged without the diffusivity."
        )
    source = "the material's usual diffusivity" if plate.is_assumed else "the diffusivity given"
    return f"All this rests on {source}, {diffusivity}: 10% in that is 5% in thickness."


def _cells(area: Any, height: int, pixel_size: float | None) -> list[str]:
    return [
        wording.position(area.row, area.col, height, pixel_size),
        wording.area(area.area, pixel_size),
        ("under " if area.is_upper_bound else "") + _mm(area.least_thickness_mm / 1e3),
        f"{wording.number(area.lower_bound_mm, 3)} to {_mm(area.upper_bound_mm / 1e3)}",
        ("over " if area.is_upper_bound else "") + f"{area.loss:.0%}",
    ]


def _charts(recording: PreparedRecording, regions: np.ndarray) -> dict[int, Chart]:
    """Return each area's mean curve beside that of the rest, which is region 0."""
    times, curves = recording.rise.means(regions)
    rest = [curves[0]] if 0 in curves else []
    is_flash = recording.check.excitation.is_flash and recording.has_rise
    return {
        number: make_chart(times, [curve, *rest], (), is_flash, is_flash)
        for number, curve in curves.items()
    }
