"""The report on a window's types of glass."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image, ImageColor

from thermoskl import plot
from thermoskl.core.recording import Recording
from thermoskl.glass.clusterer import PaneClusterer
from thermoskl.glass.outlines import depth_in_pane, inradii, wider_than_cames
from thermoskl.glass.panes import NOTES
from thermoskl.io.outlines import Outlines
from thermoskl.plot.clusters import region_centres
from thermoskl.plot.colors import label_color, paint_labels
from thermoskl.plot.hatching import INK, hatched_labels
from thermoskl.plot.panels import add_key
from thermoskl.report import wording
from thermoskl.report.charts import make_chart
from thermoskl.report.close_ups import CLEAR, CONFIDENCES, DOUBTFUL, PROBABLE
from thermoskl.report.content import (
    SURROUNDINGS,
    Evidence,
    Map,
    MapPanel,
    Report,
    Row,
    Writers,
    part_suffix,
)
from thermoskl.report.pictures import lay_out, map_figure, new_figure, save_figure, swatch
from thermoskl.report.recording import RecordingSummary, recording_panel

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
UNTYPED_COLOR = "#FFC9C9"  # paler than any type, and no grey of the thermogram
UNTYPED_RGBA = np.array(ImageColor.getcolor(UNTYPED_COLOR, "RGBA"), np.uint8)
# How the finding introduces the panes with each note.
CAVEATS = {
    NOTES["odd"]: "Unlike any other, so perhaps replaced",
    NOTES["doubtful"]: "Of doubtful type",
    NOTES["uneven"]: "Not uniform, so perhaps painted, dirty or badly outlined",
    NOTES["oversized"]: "So large that cames may have been missed",
    NOTES["misshapen"]: "Perhaps part of the frame",
}
MAX_NAMED = 30  # panes in one sentence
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
    names = {number: f"Type {number}" for number in range(found.n_clusters_)}
    panels: list[MapPanel] = []
    files: Writers = {}
    views = zip(recordings, images, untyped, found.panes_, strict=True)
    for number, (recording, types, is_untyped, name) in enumerate(views, 1):
        panes, glazing = found.panes_[name], found.glazing_[name]
        codes = np.nan_to_num(types, nan=-1).astype(int)
        own = table[table["recording"] == recording.name]
        rows = _rows(curves[number - 1], own, panes, pixel_size)
        image = Map("glass-types", "Glass types", types, paint_labels(codes))
        overlay = hatched_labels(codes, round(900 * min(1, codes.shape[1] / codes.shape[0])))
        scaled = Image.fromarray(is_untyped).resize(overlay.shape[1::-1])
        overlay = np.where(np.asarray(scaled)[..., None], UNTYPED_RGBA, overlay)
        panel = recording_panel(recording, image, panes, rows)
        gaps = panel.gaps | {SURROUNDINGS: wider_than_cames(~glazing & np.isfinite(types), panes)}
        panels.append(replace(panel, colors=overlay, gaps=gaps))
        suffix = part_suffix(number, len(recordings))
        save_map = partial(_save_map, panels[-1], is_untyped, names, pixel_size)
        files[f"glass-map{suffix}.png"] = save_map
        files[f"pane-outlines{suffix}.png"] = Image.fromarray(panes > 0).save
        files |= Outlines(panes, own, "pane", pixel_size).writers(f"panes{suffix}")

    counts = table["type"].value_counts()
    warmest = max(recordings, key=lambda recording: recording.peak)
    n_classified = int((table["type"] >= 0).sum())
    in_all = " in all" if len(recordings) > 1 else ""
    key = {
        f"{name}: {wording.count(counts.get(number, 0), 'pane')}{in_all}": swatch(number)
        for number, name in names.items()
    }
    if untyped_share:
        key[f"No type: {wording.chance(untyped_share)} of the glass"] = UNTYPED_COLOR
    return Report(
        subject="panes",
        headline=material_headline(found, untyped_share),
        finding=_finding(table, found, len(recordings)),
        figures={
            "Types of glass": str(len(names)),
            "Panes classified": f"{n_classified} of {len(table)}",
            "Peak rise anywhere": warmest.peak_rise,
            "Rise of the warmest type": wording.difference(
                found.cluster_centers_.max(), warmest.unit
            ),
        },
        panels=panels,
        recordings=recordings,
        columns=["Type", "Confidence", "Thickness", "Area", wording.position_heading(pixel_size)],
        table=table,
        pixel_size=pixel_size,
        method=METHOD,
        key=key,
        evidence=_evidence(curves, panels, table, found, names),
        files=files,
        glossary=GLOSSARY,
    )


def material_headline(found: PaneClusterer, untyped_share: float) -> str:
    """Say what was found, how surely, and how much of the glass that leaves out."""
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


def _confidence(pane: Any) -> str:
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
    sentences.append(_thickness(found))
    caveats = _named_panes(table, n_recordings)
    if n_small := len(table) - len(typed):
        caveats.append(
            f"Too small to classify, beside the cames: {wording.count(n_small, 'pane')}."
        )
    probability = found.evidence_["probability"]
    if _judge(probability[found.n_clusters_ - 1]) != CLEAR:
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
    radii, times, rows = inradii(panes, depth_in_pane(panes)), curves.index.to_numpy(), []
    typed = table[(table["type"] >= 0) | (table["type"].max() < 0)]
    glass = np.average([curves[number] for number in typed["pane"]], 0, typed["area"])
    # Doubtful panes come first, since the page lists a limited number of rows.
    rank = np.select([table["type"] < 0, table["note"] == ""], [2, 1], 0)
    for pane in table.iloc[np.argsort(rank, kind="stable")].itertuples():
        is_typed = pane.type >= 0
        flag = "!" if pane.note == NOTES["odd"] else "?" if pane.note in CAVEATS else ""
        kind = f"Type {pane.type}: {pane.note}" if flag else f"Type {pane.type}"
        cells = [
            kind if is_typed else pane.note.capitalize(),
            _confidence(pane),
            f"{pane.thickness:.0%}" if pane.thickness > 0 else wording.number(pane.thickness),
            wording.area(pane.area, pixel_size),
            wording.position(pane.row, pane.col, len(panes), pixel_size),
        ]
        chart = make_chart(times, [curves[pane.pane].to_numpy(), glass])
        # A label inside the pane's largest circle can overlap no other.
        room = 1.7 * radii[pane.pane - 1] / np.hypot(0.65 * len(f"{pane.pane}{flag}") + 0.6, 1.2)
        color = swatch(pane.type) if is_typed else None
        rows.append(Row(pane.pane, cells, chart, color, flag, room))
    return rows


def _evidence(
    curves: list[pd.DataFrame],
    panels: list[MapPanel],
    table: pd.DataFrame,
    found: PaneClusterer,
    names: dict,
) -> Evidence:
    figures: dict[str, Figure] = {}
    for own, panel in zip(curves, panels, strict=True):
        typed = table[(table["recording"] == panel.name) & (table["type"] >= 0)]
        if len(typed):
            figure = new_figure(5.2, 3)
            ax = figure.subplots(subplot_kw={"xlabel": "Time (s)", "ylabel": panel.quantity})
            for number, panes in typed.groupby("type")["pane"]:
                mean, std, color = (
                    own[panes].mean(axis=1),
                    own[panes].std(axis=1),
                    label_color(number),
                )
                ax.plot(mean, color=color, label=names[number])
                ax.fill_between(own.index, mean - std, mean + std, color=color, alpha=0.2, lw=0)
            add_key(ax, ax.get_lines())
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


def _save_map(
    panel: MapPanel,
    untyped: np.ndarray,
    names: dict,
    pixel_size: float | None,
    path: Path,
) -> None:
    figure, ax = map_figure(panel.regions.shape)
    figure.set_size_inches(figure.get_size_inches() * np.clip(np.sqrt(len(panel.rows) / 200), 1, 3))
    ground = Recording(panel.background.colors[None, ..., 0], times=[0])
    plot.cluster_map(
        panel.map.values, ground, names=names, hatch=True, pixel_size=pixel_size, ax=ax
    )
    if untyped.any():
        ax.imshow(untyped[..., None] * UNTYPED_RGBA, origin="upper")
        types = legend.legend_handles if (legend := ax.get_legend()) else []
        add_key(ax, [*types, Patch(facecolor=UNTYPED_COLOR, edgecolor=INK, label="No type")])
    if any(row.flag for row in panel.rows):
        ax.set_title("? doubtful pane    ! odd pane", loc="left", fontsize="medium")
    lay_out(figure)
    points = 72 * ax.bbox.width / figure.dpi / panel.regions.shape[1]  # to a pixel
    centres = region_centres(panel.regions)
    for row in panel.rows:
        ink, ground = ("black", "white") if row.flag else ("white", "#000000aa")
        ax.text(
            *centres[row.number][::-1],
            f"{row.number}{row.flag}",
            size=min(10, points * (row.room or np.inf)),
            color=ink,
            ha="center",
            va="center_baseline",
            bbox={"boxstyle": "round,pad=0.15", "facecolor": ground, "linewidth": len(row.flag)},
            in_layout=False,
        )
    save_figure(figure, path)
