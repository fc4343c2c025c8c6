"""The report on an object that was filmed in several views."""

from dataclasses import replace

import numpy as np
import pandas as pd

from thermoskl.detection.defect_map import DefectMap
from thermoskl.detection.physics.residuals import masked_areas
from thermoskl.report import wording
from thermoskl.report.alignment import describe_lens, pixels
from thermoskl.report.content import (
    BLIND,
    SURROUNDINGS,
    UNSEEN,
    Background,
    Evidence,
    MapFigure,
    MapPanel,
    Report,
)
from thermoskl.report.defects import defect_rows, main_map, map_report
from thermoskl.report.labels import Label
from thermoskl.report.sensitivity import blind_area

POOR = 2.0  # pixels: a misfit that would show in the map
JOINING = (
    "Each view was analysed by itself. Where views overlap, their maps were averaged, with more "
    "weight the further a pixel lies from a view's edge. A defect's contrast, depth and curve come "
    "from the view that shows most of it."
)


def mosaic_report(
    found: DefectMap,
    name: str,
    surface: np.ndarray,
    quantity: str,
    method: str,
    views: pd.DataFrame,
    frames: np.ndarray,
    placing: str,
) -> Report:
    """Put a joined map in words and pictures.

    ``frames`` are the views' outlines in it, and ``placing`` says how well they were placed.
    """
    shown = main_map(found)
    numbers = {view: str(number) for number, view in enumerate(views["recording"], 1)}
    sources = found.defects.set_index("defect")["recording"].map(numbers.get)
    rows = [replace(row, cells=[*row.cells, sources[row.number]]) for row in defect_rows(found)]
    background = Background.in_grey(surface, "the views' first warming")
    unseen = masked_areas(found.examined | found.surroundings)
    gaps = {UNSEEN: unseen, SURROUNDINGS: found.surroundings, BLIND: blind_area(found)}
    panel = MapPanel(name, background, shown, shown.colors, found.found, rows, quantity, gaps)
    report = map_report(found, f"{method} {JOINING}", panel)
    report.figures["Views"] = str(len(views))
    return replace(
        report,
        columns=[*report.columns, "View"],
        evidence=[_placement(views, placing, surface, frames, found.pixel_size), *report.evidence],
    )


def describe_views(
    errors: pd.Series,
    misfits: dict[tuple[int, int], float],
    barrel: float,
    pixel_size: float | None,
) -> str:
    """Say how well the views were placed, and name those that were placed worst."""
    sentences = describe_lens(barrel, "the lens")
    if errors.notna().any():
        sentences.append(
            f"The least certain view, no. {errors.argmax() + 1}, is placed to within about "
            f"{pixels(errors.max(), pixel_size)}."
        )
    poor = [
        f"{first + 1} and {second + 1} by {pixels(misfit, pixel_size)}"
        for (first, second), misfit in sorted(misfits.items())
        if misfit > POOR
    ]
    if poor:
        sentences.append(
            "The paint disagrees in a part of an overlap, as where the object is not flat: for "
            f"views {', '.join(poor)}."
        )
    if unchecked := [str(index + 1) for index in np.flatnonzero(errors.isna())]:
        sentences.append(
            "Placed as given, with an unknown error, since no paint checks it: "
            f"no. {', '.join(unchecked)}."
        )
    return " ".join(sentences)


def _placement(
    views: pd.DataFrame,
    placing: str,
    surface: np.ndarray,
    frames: np.ndarray,
    pixel_size: float | None,
) -> Evidence:
    position = wording.position_heading(pixel_size)
    return Evidence(
        "The views",
        f"{placing} Outside the overlaps, the object is taken to be flat. For a closer look at a "
        "finding, inspect its view alone.",
        [
            ["View", "Recording", position, "Turn", "Error", "Remarks"],
            *(
                [
                    str(view.Index + 1),
                    view.recording,
                    wording.position(view.row, view.col, len(surface), pixel_size),
                    f"{view.turn:z.1f}°",
                    "Unknown"
                    if np.isnan(view.error)
                    else wording.length(max(view.error, 0.1), pixel_size),
                    view.remarks,
                ]
                for view in views.itertuples()
            ),
        ],
        {"Where each view lies.": _layout(frames + 0.5)},
    )


def _layout(frames: np.ndarray) -> MapFigure:
    outline = "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in frame) + "Z" for frame in frames
    )
    centres = enumerate(frames.mean(axis=1), 1)
    return MapFigure(None, outline, [Label(str(n), x, y, 0, 0, 0) for n, (x, y) in centres])
