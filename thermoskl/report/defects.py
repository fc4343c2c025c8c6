"""The report on an object's buried defects."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from thermoskl.detection.defect_map import DefectMap
from thermoskl.detection.network.findings import MIN_AREA
from thermoskl.io.outlines import Outlines
from thermoskl.plot.colors import SCORE
from thermoskl.report import wording
from thermoskl.report.close_ups import (
    CLEAR,
    CONFIDENCES,
    CONFIRMED,
    CURVE,
    DOUBTFUL,
    MARKED,
    PROBABLE,
    RATIOS,
    close_up,
    is_doubtful,
)
from thermoskl.report.content import (
    BLIND,
    SURROUNDINGS,
    CloseUp,
    Map,
    MapPanel,
    Report,
    Row,
)
from thermoskl.report.corrections import changes_to_defect
from thermoskl.report.depths import depth_maps, section
from thermoskl.report.kinds import NAMES, WORDS
from thermoskl.report.map_figure import save_panel
from thermoskl.report.pictures import Scale
from thermoskl.report.recording import RecordingSummary, recording_panel
from thermoskl.report.sensitivity import blind_area, seen_map, sensitivity_sections
from thermoskl.report.verdict import defect_finding, defect_headline

PROBABILITY = Scale(SCORE, (0, 1), "Probability of a defect")
SIGNED_SCORE = Scale(SCORE, (-1, 1), "Score (above 0 is a defect)")


def defect_report(
    recording: RecordingSummary, found: DefectMap, method: str, caveats: list[str]
) -> Report:
    """Put the defects in words and pictures. ``caveats`` are what the finding must add."""
    rows = defect_rows(found)
    panel = recording_panel(recording, main_map(found), found.found, rows)
    panel.gaps[SURROUNDINGS], panel.gaps[BLIND] = found.surroundings, blind_area(found)
    report = map_report(found, method, panel)
    report.finding.extend(caveats)
    report.figures["Peak temperature rise"] = recording.peak_rise
    return replace(report, recordings=[recording])


def map_report(found: DefectMap, method: str, panel: MapPanel) -> Report:
    """Return what a report says of a map, whether of one recording or of several joined."""
    table, regions, pixel_size = found.defects, found.found, found.pixel_size
    columns = [
        "Kind",
        "Confidence",
        wording.position_heading(pixel_size),
        "Area",
        "Diameter",
        "Length",
        "Sign",
    ]
    columns += ["Contrast to noise", "Clearest at", *(["Depth"] if found.diffusivity else [])]
    is_sure = ~is_doubtful(table, not found.doubt)
    affected = table["area"][is_sure].sum() / max(found.examined.sum(), 1)
    figures = {
        "Findings": f"{is_sure.sum():,}",
        "Area affected": f"{wording.number(100 * affected, 2)}%",
    }
    if not is_sure.all():
        figures["Doubtful, not counted"] = f"{(~is_sure).sum():,}"
    depths, kinds = depth_maps(found), set(table["kind"])
    letters = {
        words.letter: words.one.capitalize() for kind, words in WORDS.items() if kind in kinds
    }
    score = [] if found.probability is None else [_score_map(found)]
    seen = seen_map(found)
    return Report(
        subject="defects",
        headline=defect_headline(found),
        finding=defect_finding(found),
        figures=figures,
        columns=columns,
        table=table,
        pixel_size=pixel_size,
        method=f"{method} Specks of fewer than {MIN_AREA} pixels are not counted.",
        panels=[replace(panel, depth=next(iter(depths), None))],
        letters=letters,
        files={
            "defect-map.png": partial(save_panel, panel, pixel_size, letters=letters),
            "defect-mask.png": Image.fromarray(regions > 0).save,
            **Outlines(regions, table, "defect", pixel_size).writers("defects"),
        },
        unshown=[*score, *depths, seen],
        evidence=sensitivity_sections(found, seen),
        glossary=_glossary(found),
    )


def main_map(found: DefectMap) -> Map:
    """Return the map to show: the probability, if the model gives one."""
    if found.probability is None:
        return _score_map(found)
    return Map.painted("defect-probability", found.probability, PROBABILITY, fade=True)


def _score_map(found: DefectMap) -> Map:
    return Map.painted("defect-score", found.score, SIGNED_SCORE, fade=True)


def defect_rows(found: DefectMap) -> list[Row]:
    """Return the rows, largest first."""
    rows, boxes = [], ndimage.find_objects(found.found)
    curves, own = found.curves[CURVE].to_numpy(float), found.curves.groupby("defect").indices
    for defect in found.defects.sort_values("area", ascending=False, kind="stable").itertuples():
        near = close_up(defect, curves[own.get(defect.defect, [])], not found.doubt)
        box = boxes[defect.defect - 1]
        if np.isfinite(defect.depth_mm) and np.isfinite(found.depth[box]).any():
            near = replace(near, section=partial(section, found, defect, box))
        cells = _cells(defect, near, len(found.found), found.pixel_size, found.diffusivity)
        flag = "?" if near.verdict == DOUBTFUL else ""
        rows.append(
            Row(
                defect.defect,
                cells,
                None,
                flag=flag,
                letter=WORDS[defect.kind].letter,
                close_up=near,
                changes=changes_to_defect(defect),
                name=defect.name,
                note=defect.note,
            )
        )
    return rows


def _cells(
    defect: Any, near: CloseUp, height: int, pixel_size: float | None, diffusivity: float | None
) -> list[str]:
    has_chance = np.isfinite(defect.confidence) and near.verdict not in (MARKED, CONFIRMED)
    name, has_sign = NAMES[defect.kind], np.isfinite(defect.contrast)
    has_kind = defect.kind != "unknown" and np.isfinite(defect.kind_confidence)
    cells = [
        f"{name}, {wording.chance(defect.kind_confidence)}" if has_kind else name,
        f"{near.verdict}, {wording.chance(defect.confidence)}" if has_chance else near.verdict,
        wording.position(defect.row, defect.col, height, pixel_size),
        wording.area(defect.area, pixel_size) + (" or more" if defect.touches_border else ""),
        wording.length(defect.diameter, pixel_size),
        wording.length(defect.length, pixel_size, 3),
        ("Warm" if defect.contrast > 0 else "Cool") if has_sign else "Unknown",
        wording.number(defect.cnr, 2),
        f"{wording.number(near.time)} s" if has_sign else wording.number(np.nan),
    ]
    if diffusivity is None:
        return cells
    if np.isnan(defect.depth_mm):
        is_bound = defect.depth_note.startswith("shallower")
        return [
            *cells,
            defect.depth_note.capitalize() if is_bound else f"Unknown: {defect.depth_note}",
        ]
    return [
        *cells,
        f"{wording.number(defect.depth_mm, 2)} ± {wording.number(defect.depth_error_mm, 1)} mm",
    ]


def _glossary(found: DefectMap) -> dict[str, str]:
    clear, probable = (f"{CONFIDENCES[word]:.0%}" for word in (CLEAR, PROBABLE))
    basis = "The detector's chance that the finding is real"
    if found.defects["confidence"].isna().all():
        clear, probable = (f"{RATIOS[word]}" for word in (CLEAR, PROBABLE))
        basis = "This model gives none, so it goes by the contrast to noise"
    marked = " Marked: doubtful by the recording alone, but one of your marks confirms it."
    glossary = {
        "Order": "On a screen, the largest come first. A finding always keeps its number.",
        "Kind": " ".join(f"{NAMES[kind]} is {words.meaning}." for kind, words in WORDS.items()),
        "Confidence": f"{basis}: clear from {clear}, probable from {probable}, and doubtful (?) "
        f"below that.{marked if 'marks' in found.defects else ''}"
        f"{' Confirmed: a person vouches for it.' if found.defects['confirmed'].any() else ''}",
        "Size": "The diameter is that of a disc of the same area, and the length is taken along "
        "the long axis. With “or more”, the defect reaches the edge of the examined area.",
        "Sign": "Warm over what holds heat back, such as a gap; cool over what draws it away.",
        "Contrast": "How far the centre departs from sound material, in standard deviations of "
        "single sound pixels. It is clearest at the time when that departure is largest.",
    }
    if found.diffusivity:
        glossary["Depth"] = (
            "The median, down to the finding's top, or to the lower face of a repair. The ± is one "
            "standard deviation, and leaves out any error in the diffusivity."
        )
    return glossary
