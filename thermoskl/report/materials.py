"""The report on a window's types of glass."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from thermoskl.glass.clusterer import PaneClusterer
from thermoskl.glass.outlines import wider_than_cames
from thermoskl.glass.panes import NOTES
from thermoskl.io.outlines import Outlines
from thermoskl.plot.colors import label_color
from thermoskl.report import wording
from thermoskl.report.charts import make_chart
from thermoskl.report.close_ups import CLEAR, CONFIDENCES, DOUBTFUL, PROBABLE
from thermoskl.report.content import (
    SURROUNDINGS,
    ChartFigure,
    Evidence,
    Map,
    MapFigure,
    MapPanel,
    Report,
    Row,
    Writers,
    part_suffix,
)
from thermoskl.report.corrections import changes_to_pane
from thermoskl.report.map_figure import save_panel
from thermoskl.report.pictures import hatch_types, paint_types, resized, swatch
from thermoskl.report.recording import RecordingSummary, recording_panel
from thermoskl.report.wording import MAX_NAMED

METHOD = (
    "The panes were found in the recording. For each, the warming and the rate of cooling were "
    "measured, corrected for uneven lamps, draughts and the heat of the cames. Panes that behave "
    "alike, once their thickness is allowed for, form a type. The types are numbered from 0, the "
    "one that warms least. Stone and wood were told from glass by how they cool, and left out."
)
GLOSSARY = {
    "Confidence": "The chance that the pane belongs with the others of its type: clear from "
    f"{CONFIDENCES[CLEAR]:.0%}, probable from {CONFIDENCES[PROBABLE]:.0%}, and doubtful (?) below "
    "that. It includes the doubt about the number of types. It is not given where two types could "
    "be one glass, since the recording cannot settle that.",
    "Thickness": "As a share of the median pane's, which is 100%. A thicker pane cools more "
    "slowly, so this is read from the rate of cooling, and is unknown if that was not filmed. A "
    "glass that holds more heat, or a sheltered pane, also reads as thicker.",
}
# Paler than any type, and no grey of the thermogram.
UNTYPED_RGBA = np.array([255, 201, 201, 255], np.uint8)
# How the finding introduces the panes with each note.
CAVEATS = {
    NOTES["odd"]: "Unlike any other, so perhaps replaced",
    NOTES["doubtful"]: "Of doubtful type",
    NOTES["narrow"]: "So narrow that the cames disturb all of their glass",
    NOTES["uneven"]: "Not uniform, so perhaps painted, dirty or badly outlined",
    NOTES["oversized"]: "So large that cames may have been missed",
    NOTES["misshapen"]: "Perhaps part of the frame",
}
EARLIER = (
    "An earlier version made this map. How sure the number of types is, and the panes' curves, are "
    "in earlier-report.html. Glass that was not outlined as a pane is not counted here."
)
WIDE_SCATTER = 0.13  # of the thickness; a single batch of glass seldom scatters more


def material_report(
    recordings: list[RecordingSummary],
    curves: list[pd.DataFrame],
    images: list[np.ndarray],
    untyped: list[np.ndarray],
    untyped_share: float,
    table: pd.DataFrame,
    found: PaneClusterer,
    pixel_size: float | None,
) -> Report:
    """Put a window's types in words and pictures. Each list has an entry for each recording.

    ``curves`` have a row for each time, and a column for each pane.
    """
    n_types = max(found.n_clusters_, table["type"].max() + 1)
    names = {number: f"Type {number}" for number in range(n_types)}
    counts = table["type"].value_counts()
    in_all = " in all" if len(recordings) > 1 else ""
    key = {
        f"{name}: {wording.count(counts.get(number, 0), 'pane')}{in_all}": swatch(number)
        for number, name in names.items()
    }
    if untyped_share:
        key[f"No type: {wording.chance(untyped_share)} of the glass"] = UNTYPED_RGBA.reshape(
            1, 1, 4
        )
    panels: list[MapPanel] = []
    files: Writers = {}
    views = zip(recordings, images, untyped, found.panes_, strict=True)
    for number, (recording, types, is_untyped, name) in enumerate(views, 1):
        panes, glazing = found.panes_[name], found.glazing_[name]
        codes = np.nan_to_num(types, nan=-1).astype(int)
        own = table[table["recording"] == recording.name]
        rows = _rows(curves[number - 1], own, panes, pixel_size)
        image, overlay = (
            Map("glass-types", "Glass types", types, paint_types(codes)),
            hatch_types(codes),
        )
        overlay[resized(is_untyped, max(overlay.shape) / max(codes.shape))] = UNTYPED_RGBA
        panel = recording_panel(recording, image, panes, rows)
        gaps = panel.gaps | {SURROUNDINGS: wider_than_cames(~glazing & np.isfinite(types), panes)}
        panels.append(replace(panel, colors=overlay, gaps=gaps, small=0))
        suffix = part_suffix(number, len(recordings))
        files[f"glass-map{suffix}.png"] = partial(save_panel, panels[-1], pixel_size, key=key)
        files[f"pane-outlines{suffix}.png"] = Image.fromarray(panes > 0).save
        files |= Outlines(panes, own, "pane", pixel_size).writers(f"panes{suffix}")

    warmest = max(recordings, key=lambda recording: recording.peak)
    # A folder of version 0.2.0 has neither the evidence for the types nor any curves.
    is_weighed = found.evidence_ is not None
    n_classified = int((table["type"] >= 0).sum())
    return Report(
        subject="panes",
        headline=material_headline(found, untyped_share),
        finding=_finding(table, found, len(recordings)),
        figures={
            "Types of glass": str((counts.index >= 0).sum()),
            "Panes classified": f"{n_classified} of {len(table)}",
            "Peak rise anywhere": warmest.peak_rise,
            "Rise of the warmest type": wording.difference(
                found.cluster_centers_.max(), warmest.unit
            )
            if is_weighed
            else "",
        },
        panels=panels,
        recordings=recordings,
        columns=["Type", "Confidence", "Thickness", "Area", wording.position_heading(pixel_size)],
        table=table,
        pixel_size=pixel_size,
        method=METHOD,
        key=key,
        evidence=[_evidence(curves, panels, table, found, names)] if is_weighed else [],
        files=files,
        glossary=GLOSSARY,
    )


def material_headline(found: PaneClusterer, untyped_share: float) -> str:
    """Say what was found, how surely, and how much of the glass that leaves out."""
    if found.evidence_ is None:
        return f"The panes were sorted into {wording.count(found.n_clusters_, 'type')} of glass."
    n_types, word = found.n_clusters_, _judge(found.evidence_["probability"].max())
    if found.n_clusters != "auto":
        text = f"The panes were sorted into {wording.count(n_types, 'type')} of glass, as asked."
    elif n_types == 1:
        verb = {CLEAR: "behave as", PROBABLE: "probably behave as", DOUBTFUL: "may be of"}[word]
        text = f"The panes {verb} one type of glass."
    else:
        verb = {CLEAR: "holds", PROBABLE: "probably holds", DOUBTFUL: "may hold"}[word]
        fewer = ", or fewer in several thicknesses" if found.may_be_one_glass_.any() else ""
        text = f"The window {verb} {n_types} types of glass{fewer}."
    if untyped_share >= 0.01:
        text += f" {wording.chance(untyped_share)} of the glass has no type."
    return text


def _judge(probability: float) -> str:
    return next((word for word, least in CONFIDENCES.items() if probability >= least), DOUBTFUL)


def pane_confidence(pane: Any) -> str:
    if pane.confirmed or pane.type != pane.automatic_type:
        return "Confirmed" if pane.type == pane.automatic_type else "Set by hand"
    if pane.type < 0:
        return wording.number(np.nan)
    if pane.may_be_type and _judge(pane.confidence) != DOUBTFUL:
        return f"May be the same glass as type {pane.may_be_type.replace(',', ' or')}"
    return f"{_judge(pane.confidence)}, {wording.chance(pane.confidence)}"


def _finding(table: pd.DataFrame, found: PaneClusterer, n_recordings: int) -> list[str]:
    typed = table[table["type"] >= 0]
    counts = typed["type"].value_counts()
    sentences = []
    if len(counts) > 1:
        shares = [f"{n} of type {number}" for number, n in counts.items()]
        sentences.append(
            f"Of {len(typed)} classified panes, there are {', '.join(shares[:-1])} and "
            f"{shares[-1]}. Panes of different types may come from different campaigns of repair; "
            "the recording cannot tell which type is the original."
        )
    else:
        sentences.append(
            f"No difference was found among the {wording.count(len(typed), 'classified pane')}. "
            "Glasses that differ only in their chemistry would not be told apart."
        )
    sentences.append(EARLIER if found.evidence_ is None else _thickness(found))
    caveats = _named_panes(table, n_recordings)
    if n_small := (table["note"] == NOTES["too_small"]).sum():
        caveats.append(
            f"Too small to classify, beside the cames: {wording.count(n_small, 'pane')}."
        )
    probability = found.evidence_["probability"] if found.evidence_ else np.empty(0)
    if found.evidence_ and _judge(probability[found.n_clusters_ - 1]) != CLEAR:
        others = np.where(np.arange(len(probability)) == found.n_clusters_ - 1, 0, probability)
        caveats.append(
            f"The recording could also mean {wording.count(int(others.argmax()) + 1, 'type')}."
        )
    if n_recordings > 1:
        caveats.append(
            f"The {n_recordings} recordings were analysed together, so a type is the same glass in "
            "all of them. A pane that shows in two is counted twice."
        )
    return sentences + ([" ".join(caveats)] if caveats else [])


def _thickness(found: PaneClusterer) -> str:
    """Say where thickness and type cannot be told apart."""
    scatter = found.scatter_[1]
    text = (
        f"Within a type, the panes' thickness scatters by about {scatter:.0%}. Glasses that differ "
        f"only in thickness, by less than about {max(4 * scatter, 2 * found.min_contrast):.0%}, "
        "cannot be told apart here."
    )
    if scatter > WIDE_SCATTER:
        text += " That scatter is wide, so a type may hold several batches of glass."
    if pairs := [f"{a} and {b}" for a, b in np.argwhere(np.triu(found.may_be_one_glass_))]:
        text += f" These types could be one glass in two thicknesses: {'; '.join(pairs)}."
    return text


def _named_panes(table: pd.DataFrame, n_recordings: int) -> list[str]:
    """Return a sentence for each kind of doubt, with the numbers of its panes."""
    sentences = []
    for note, opening in CAVEATS.items():
        noted = table[table["note"] == note]
        lists = [
            f"{'panes' if len(some) > 1 else 'pane'} {', '.join(map(str, some['pane']))}"
            + (f" in {name}" if n_recordings > 1 else "")
            for name, some in noted.head(MAX_NAMED).groupby("recording", sort=False)
        ]
        if lists:
            more = f" and {len(noted) - MAX_NAMED} more" if len(noted) > MAX_NAMED else ""
            sentences.append(f"{opening}: {'; '.join(lists)}{more}.")
    return sentences


def _rows(
    curves: pd.DataFrame,
    table: pd.DataFrame,
    panes: np.ndarray,
    pixel_size: float | None,
) -> list[Row]:
    times, rows = curves.index.to_numpy(), []
    typed = table[(table["type"] >= 0) | (table["type"].max() < 0)]
    glass = np.average(curves.reindex(columns=typed["pane"]), 1, typed["area"])
    # Doubtful panes come first, since the page lists a limited number of rows.
    rank = np.select([table["type"] < 0, table["note"] == ""], [2, 1], 0)
    for pane in table.iloc[np.argsort(rank, kind="stable")].itertuples():
        is_typed = pane.type >= 0
        flag = "!" if pane.note == NOTES["odd"] else "?" if pane.note in CAVEATS else ""
        kind = f"Type {pane.type}: {pane.note}" if flag else f"Type {pane.type}"
        cells = [
            kind if is_typed else pane.note.capitalize(),
            pane_confidence(pane),
            f"{pane.thickness:.0%}" if pane.thickness > 0 else wording.number(pane.thickness),
            wording.area(pane.area, pixel_size),
            wording.position(pane.row, pane.col, len(panes), pixel_size),
        ]
        chart = make_chart(times, [curves[pane.pane].to_numpy(), glass]) if len(times) else None
        row = Row(pane.pane, cells, chart, swatch(pane.type) if is_typed else None, flag)
        rows.append(
            replace(row, changes=changes_to_pane(pane), name=pane.name, note=pane.user_note)
        )
    return rows


def _evidence(
    curves: list[pd.DataFrame],
    panels: list[MapPanel],
    table: pd.DataFrame,
    found: PaneClusterer,
    names: dict,
) -> Evidence:
    figures: dict[str, MapFigure | ChartFigure] = {}
    for own, panel in zip(curves, panels, strict=True):
        typed = table[(table["recording"] == panel.name) & (table["type"] >= 0)]
        if len(typed):
            types = {number: own[panes] for number, panes in typed.groupby("type")["pane"]}
            pairs = [(each.mean(axis=1), each.std(axis=1).fillna(0)) for each in types.values()]
            bands = [(mean - std, mean + std) for mean, std in pairs]
            chart = make_chart(own.index.to_numpy(), [mean for mean, _ in pairs], bands)
            key = {names[number]: label_color(number) for number in types}
            figure = ChartFigure(chart, "Time (s)", panel.quantity, key)
            where = f" in {panel.name}" if len(panels) > 1 else ""
            figures[f"The mean curve of each type{where}, and its spread between panes."] = figure
    weighed = pd.DataFrame(found.evidence_)[["n_clusters", "probability"]]
    heading = "Types, or thicknesses of one" if found.may_be_one_glass_.any() else "Types"
    return Evidence(
        "How many types?",
        "Each number of types was weighed against the panes. A number gets no weight if two of its "
        f"types would differ by less than {found.min_contrast:.0%}, as panes of one glass can.",
        [
            [heading, "Probability"],
            *([str(n), wording.chance(p)] for n, p in weighed.itertuples(index=False)),
        ],
        figures,
    )
