"""The report on what has changed between two inspections."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from thermoskl.detection.measuring.changes import ALIKE, AlignedMap
from thermoskl.detection.measuring.edges import SIGNIFICANT
from thermoskl.io.outlines import Outlines
from thermoskl.report import wording
from thermoskl.report.content import Background, Evidence, Map, MapFigure, MapPanel, Report, Row
from thermoskl.report.labels import label_regions
from thermoskl.report.map_figure import save_panel
from thermoskl.report.pictures import (
    DIVERGING,
    Scale,
    hatch_types,
    outline_path,
    paint_types,
    swatch,
)

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
VERBS = {
    "new": ("is new", "are new"),
    "grown": ("has grown", "have grown"),
    "gone": ("is gone", "are gone"),
    "shrunk": ("has shrunk", "have shrunk"),
}
OTHERS = {
    "uncertain": "Found only once, but without a clear difference between the recordings, and so "
    "not called a change",
    "not compared": "Not taken in by both inspections",
}
GLOSSARY = {
    "Defect": "An area that holds heat back or draws it away, such as a detachment or a void. The "
    "paint itself is not judged.",
    "New, gone": "One inspection is sure of it, and the other recording plainly lacks its edge. "
    "A void that has been filled is gone.",
    "Grown, shrunk": "The same for a part of a defect, over two pixels wide; or its edge has "
    "plainly moved all round.",
    "Unchanged": "Both found it, with no such part. Its earlier area stands. It may have become "
    "fainter, as after a partial fill.",
    "Uncertain": "Only one found it, but the recordings do not clearly differ there, or the other "
    "did not reach so deep. It is in no total.",
    "?": "Neither inspection is sure that it is a defect. It is in no total.",
    "Would show": "How far its outline had to be moved outwards, in the later recording's own "
    "images, to be called grown.",
}
KEY = {"New, or grown into": 1, "Gone, or shrunk from": 2, "No clear change": 0}  # and its colour
METHOD = (
    "Both inspections were aligned, and their defects paired by where they lie. A difference "
    "between the maps counts as a change only if the recordings differ too: the step in the "
    "contrast at its edge must be mostly missing from the other recording, by "
    f"{SIGNIFICANT:g} times as much as such a step scatters elsewhere."
)


@dataclass(kw_only=True, eq=False, repr=False)
class ChangeMap:
    """What the report needs of a comparison. `Comparison` describes the fields."""

    changes: pd.DataFrame
    change_map: np.ndarray
    found_before: np.ndarray
    found_after: np.ndarray
    error: float
    pixel_size: float | None
    names: tuple[str, str]
    dates: tuple[str, str]
    promise: str
    parted: str
    surface: np.ndarray
    aligned: tuple[AlignedMap, AlignedMap]
    n_outside: int
    remarks: list[str]


def change_headline(found: ChangeMap) -> str:
    """Say what has changed, or else how small a change would have shown."""
    counts = found.changes["change"].value_counts()
    clauses = [
        (counts[kind], verbs[int(counts[kind] > 1)])
        for kind, verbs in VERBS.items()
        if kind in counts
    ]
    if not clauses:
        doubts = counts.get("uncertain", 0)
        words = (
            f", but {wording.count(doubts, 'finding')} {'is' if doubts == 1 else 'are'} uncertain"
        )
        closing = [found.parted] if found.parted else _promises(found)
        return " ".join([f"No change was found{words if doubts else ''}.", *closing])
    (n, verb), *others = clauses
    *firsts, last = [f"{wording.count(n, 'defect')} {verb}", *(f"{n} {verb}" for n, verb in others)]
    changed = f"{', '.join(firsts)} and {last}" if firsts else last
    return f"{changed}. {found.parted}".strip()


def _promises(found: ChangeMap) -> list[str]:
    """Say what growth, and what new gap, would have shown."""
    sentences, growths = [], found.changes["least_growth"].dropna()
    if len(tried := growths[np.isfinite(growths)]):
        sentence = (
            f"Growth by {wording.length(tried.max(), found.pixel_size)} all round would have shown"
        )
        if numbers := found.changes["defect"][growths.index[np.isinf(growths)]].tolist():
            sentence += f", except in {wording.numbers(numbers)}"
        sentences.append(f"{sentence}.")
    elif len(growths):
        sentences.append("The defects are too faint for growth to have shown.")
    unknown = "How small a new gap would have shown is not known."
    return [*sentences, found.promise.replace("A gap", "A new gap") or unknown]


def change_report(found: ChangeMap) -> Report:
    """Put the changes in words and pictures."""
    table, size, change = found.changes, found.pixel_size, found.change_map
    regions = np.where(found.found_after > 0, found.found_after, found.found_before)
    is_compared = (regions > 0) & np.isfinite(change)
    codes = np.select([change > 0, change < 0, is_compared], list(KEY.values()), -1)
    colors = hatch_types(codes)
    order = table["change"].map([*VERBS, *OTHERS, "unchanged"].index).argsort(kind="stable")
    rows = [_row(defect, found) for defect in table.iloc[order].itertuples()]
    counted = table[~table["change"].isin(list(OTHERS)) & ~table["is_doubtful"]]
    background = Background.in_grey(found.surface, "the earlier inspection's first warming")
    shown = Map("change", "Changes", change, paint_types(codes))
    panel = MapPanel(" and ".join(found.names), background, shown, colors, regions, rows)
    key = {name: swatch(code) for name, code in KEY.items()}
    return Report(
        subject="changes",
        headline=change_headline(found),
        finding=_finding(found),
        figures={
            "Defective before": wording.area(counted["area_before"].sum(), size),
            "Newly defective": wording.area(counted["area_gained"].sum(), size),
            "No longer defective": wording.area(counted["area_lost"].sum(), size),
            "Defective after": wording.area(counted["area_after"].sum(), size),
        },
        panels=[panel],
        columns=[
            "Change",
            wording.position_heading(size),
            "Area before",
            "Area after",
            "Would show",
        ],
        table=table,
        pixel_size=size,
        method=METHOD,
        key=key,
        evidence=[_evidence(found, rows)],
        glossary=GLOSSARY,
        files={
            "change-map.png": partial(save_panel, panel, size, key=key),
            **Outlines(regions, table, "defect", size).writers("changes"),
        },
    )


def _row(defect: Any, found: ChangeMap) -> Row:
    change, size = defect.change.capitalize(), found.pixel_size
    areas = [
        wording.area(n, size) if n else "None" for n in (defect.area_before, defect.area_after)
    ]
    if defect.area_gained and defect.area_lost:
        change += f", but {'shrunk' if defect.change == 'grown' else 'grown'} elsewhere"
    if defect.change == "uncertain":
        areas[int(defect.defect in found.found_before)] = "Not found"
    growth = wording.length(defect.least_growth, size) if np.isfinite(defect.least_growth) else ""
    position = wording.position(defect.row, defect.col, len(found.change_map), size)
    cells = [change, position, *areas, growth]
    return Row(defect.defect, cells, None, flag="?" if defect.is_doubtful else "")


def _visits(found: ChangeMap) -> list[str]:
    """Name both inspections, with their dates."""
    return [
        f"{name} ({date or 'no date'})" for name, date in zip(found.names, found.dates, strict=True)
    ]


def _finding(found: ChangeMap) -> list[str]:
    (before, after), (first, second), table = found.names, found.aligned, found.changes
    common, (earlier, later) = np.isfinite(found.change_map).sum(), _visits(found)
    error = f"to within about {max(found.error, 0.1):.1f} pixels"
    paragraphs = [
        f"The later inspection, {later}, was compared with the earlier, {earlier}, over the "
        f"{wording.area(common, found.pixel_size)} that both examined: "
        f"{common / np.isfinite(first.score).sum():.0%} of the earlier area. They were aligned "
        f"{error if np.isfinite(found.error) else 'as given, with an unknown error'}. "
        "Defects keep their earlier numbers."
    ]
    if all(map(ISO_DATE.match, found.dates)) and found.dates[0] > found.dates[1]:
        paragraphs.append("By their dates they are the wrong way round, and so is every change.")
    if table["change"].isin(list(VERBS)).any():  # or else the headline says it
        paragraphs += filter(None, [" ".join(_promises(found))])
    for kind, opening in OTHERS.items():
        if numbers := table.loc[table["change"] == kind, "defect"].tolist():
            paragraphs.append(f"{opening}: {wording.numbers(numbers)}.")
    if found.n_outside:
        paragraphs.append(
            f"{after} shows {wording.count(found.n_outside, 'defect')} outside the earlier view."
        )
    reaches = [np.median(each.reach[np.isfinite(found.change_map)]) for each in (first, second)]
    if np.min(reaches) < ALIKE * np.max(reaches):
        paragraphs.append(
            f"{before if reaches[0] < reaches[1] else after} reaches less deep than the other, "
            "so deep defects could not be compared. Heat and record alike on each visit."
        )
    return paragraphs + found.remarks


def _evidence(found: ChangeMap, rows: list[Row]) -> Evidence:
    depth = len(found.aligned[0].contrasts) // 2
    images = [
        100 * np.where(np.isfinite(v.score), v.contrasts[depth], np.nan) for v in found.aligned
    ]
    limit = max(np.nanpercentile(np.abs(images), 99.5), 10)
    numbers = found.found_before, found.found_after
    scale, names = (
        Scale(DIVERGING, (-limit, limit), "% of the rise"),
        {r.number: r.label for r in rows},
    )
    return Evidence(
        "Before and after",
        "How much warmer or cooler each recording is than sound material of the same colour "
        "would be. Both are on one scale, with the defects that each shows by itself outlined. A "
        "very large defect shows mainly at its edge.",
        [],
        {
            f"{when}: {name}": MapFigure(
                Map.painted("", image, scale),
                outline_path(regions),
                list(label_regions(regions, names).values()),
            )
            for when, name, image, regions in zip(
                ("Before", "After"), _visits(found), images, numbers, strict=True
            )
        },
    )
