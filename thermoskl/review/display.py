"""A result in the words and the shapes that the page shows."""

import json
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import shapely

from thermoskl.io.outlines import rings_of
from thermoskl.placement.lens import outline
from thermoskl.plot.colors import label_color
from thermoskl.report import wording
from thermoskl.report.charts import make_chart
from thermoskl.report.close_ups import DOUBTFUL, judge
from thermoskl.report.content import BLIND
from thermoskl.report.corrections import OUTLINES, changes_to_pane
from thermoskl.report.defects import PROBABILITY, SIGNED_SCORE
from thermoskl.report.kinds import NAMES, WORDS
from thermoskl.report.marks import KINDS, VERDICTS
from thermoskl.report.materials import CAVEATS, pane_confidence
from thermoskl.report.pictures import Scale, gradient
from thermoskl.report.sensitivity import blind_area

MAP = "Map"
CHECKED, DROPPED = "checked", "dropped"


class Display:
    """What defects and panes have in common. It keeps the outlines that it has traced."""

    has_defects: ClassVar[bool]
    reference: ClassVar[str]  # what a spot's curve is set against

    def __init__(self) -> None:
        self._traced: dict[tuple[int, int], tuple[object, dict[str, Any]]] = {}

    def whole(self, result: Any) -> dict[str, Any]:
        verdict = (
            f"{result._limits.verdict(result).outcome.capitalize()}. " if result._limits else ""
        )
        return {
            "name": result.details.get("object") or ", ".join(result.part_names),
            "headline": verdict + result.headline,
            "hasDefects": self.has_defects,
            "kinds": self._kinds(result),
            "pixelSize": result.pixel_size,
            "details": result.details,
            "edits": list(map(str, result.edits)),
        }

    def part(self, result: Any, part: int) -> dict[str, Any]:
        height, width = result.regions(part).shape
        items = sorted(self._items(result, part), key=lambda item: item["number"])
        last_edits = {number: edit.json for edit in result.edits for number in edit.numbers}
        for item in items:
            key, version = (part, item["number"]), last_edits.get(item["number"])
            if key not in self._traced or self._traced[key][0] != version:
                self._traced[key] = version, self._trace(result.outline(item["number"], part))
            item |= self._traced[key][1] | {"area": wording.area(item["size"], result.pixel_size)}
        size = {"name": result.part_names[part], "width": width, "height": height}
        return size | {"items": items, "taps": self._taps(result)}

    def scales(self, result: Any, part: int) -> dict[str, dict[str, Any]]:
        """Return the colour bars, by their pictures' titles."""
        scales = {title: image.scale for title, image in result._pictures(part).items()}
        if self.has_defects:
            scales[MAP] = SIGNED_SCORE if result.probability is None else PROBABILITY
        return {title: _colour_bar(scale) for title, scale in scales.items() if scale}

    def spot(self, result: Any, part: int, x: float, y: float) -> dict[str, Any]:
        """Return a spot's chart, and the number of the finding or the pane that it lies in."""
        regions = result.regions(part)
        row, col = np.clip([round(y), round(x)], 0, np.subtract(regions.shape, 1))
        place = wording.position(row, col, len(regions), result.pixel_size)
        spot = {
            "number": int(regions[row, col]) or None,
            "title": f"At {place} {'mm' if result.pixel_size else 'px'}",
            "facts": "Nothing was measured here.",
        }
        if not result.spot_curves:
            return spot | {"facts": "This folder holds no curves. Inspect again to have them."}
        is_flash, curve = result.spot_curves[part].is_flash, result.curve_at(x, y, part)
        # A flash needs a logarithmic axis, which has no room for the cold frames.
        curve = curve[curve["time"] > 1e-6] if is_flash else curve
        if curve.empty:
            return spot
        times, measured, sound, noise = curve[["time", "measured", "sound", "noise"]].to_numpy().T
        band = [(sound - noise, sound + noise)] if self.has_defects else []
        return spot | {
            "facts": self._remark(result, row, col),
            "chart": asdict(make_chart(times, [measured, sound], band, is_flash, is_flash)),
            "quantity": result.quantity,
            "reference": self.reference,
            "clock": "Time (s)",
        }

    def on_photo(self, result: Any, part: int) -> list[Any]:
        """Return the rings of the map's frame and of its outlines, in the photograph's pixels."""
        photo, shape = result.photos[part], result.regions(part).shape
        warp = photo.alignment.warp.resized(shape, photo.pixels.shape)
        items = [item for item in self.part(result, part)["items"] if item["state"] != DROPPED]
        rings = [ring for item in items for ring in json.loads(item["rings"])]
        return [warp(np.array(ring)).round(1).tolist() for ring in (outline(shape), *rings)]

    def _trace(self, shape: shapely.Geometry) -> dict[str, Any]:
        centre = shapely.maximum_inscribed_circle(shape, 0.5).coords[0]
        points = shapely.get_coordinates(shape)
        top = points[points[:, 1] == points[:, 1].min()].mean(axis=0).tolist()
        return {
            # As text, they cost next to nothing to send and to compare after every edit.
            "rings": json.dumps([ring.tolist() for ring in rings_of(shape)]),
            "centre": centre,
            # A finding's number stands above it, so that it hides nothing.
            "anchor": top if self.has_defects else centre,
        }

    def _remark(self, result: Any, row: int, col: int) -> str:
        raise NotImplementedError

    def _kinds(self, result: Any) -> list[tuple[Any, str]]:
        raise NotImplementedError

    def _items(self, result: Any, part: int) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _taps(self, result: Any) -> list[dict[str, Any]]:
        return []


class Findings(Display):
    has_defects, reference = True, "Sound material ± noise"

    def _remark(self, result: Any, row: int, col: int) -> str:
        return f"{BLIND}." if blind_area(result)[row, col] else "No finding lies here."

    def _kinds(self, result: Any) -> list[tuple[Any, str]]:
        return list(NAMES.items())

    def _items(self, result: Any, part: int) -> list[dict[str, Any]]:
        tables = (result.defects, False), (result.dropped, True)
        return [
            _finding(row, result, is_dropped)
            for table, is_dropped in tables
            for row in table.itertuples()
        ]

    def _taps(self, result: Any) -> list[dict[str, Any]]:
        return [
            {
                "number": mark.mark,
                "place": [mark.col, mark.row],
                "classes": f"{KINDS[mark.label]} {mark.verdict}",
                "verdict": f"M{mark.mark}: {VERDICTS[mark.verdict][mark.label]}.",
            }
            for mark in ([] if result.marks is None else result.marks.itertuples())
        ]


class Panes(Display):
    has_defects, reference = False, "All the glass"

    def _remark(self, result: Any, row: int, col: int) -> str:
        return "No pane lies here."

    def _kinds(self, result: Any) -> list[tuple[Any, str]]:
        types = [(number, f"Type {number}") for number in range(result.n_types)]
        return [*types, (result.n_types, "A new type"), (-1, "No type")]

    def _items(self, result: Any, part: int) -> list[dict[str, Any]]:
        own = result.panes[result.panes["recording"] == result.part_names[part]]
        return [_pane(row, part) for row in own.itertuples()]


def _finding(row: Any, result: Any, is_dropped: bool) -> dict[str, Any]:
    word = judge(row, not result.doubt)
    state = CHECKED if row.confirmed else "doubtful" if word == DOUBTFUL else ""
    facts = [wording.area(row.area, result.pixel_size)]
    if np.isfinite(row.depth_mm):
        facts.append(f"{wording.number(row.depth_mm, 2)} mm deep")
    if np.isfinite(row.cnr):
        facts.append(f"{wording.number(row.cnr, 2)} times the noise")
    if np.isfinite(row.confidence):
        facts.append(f"{wording.chance(row.confidence)} likely to be real")
    if row.outline in OUTLINES:
        facts.append(OUTLINES[row.outline].lower())
    return {
        "number": row.defect,
        "address": {"number": row.defect},
        "title": f"{row.defect}. {row.name or WORDS[row.kind].one.capitalize()}",
        "tag": f"{row.defect}{'?' if word == DOUBTFUL else ''}",
        "label": row.name or NAMES[row.kind],
        "verdict": "Dropped" if is_dropped else word,
        "state": DROPPED if is_dropped else state,
        "facts": ", ".join(facts),
        "isConfirmed": row.confirmed,
        "kind": row.kind,
        "size": row.area,
        "name": row.name,
        "note": row.note,
    }


def _pane(row: Any, part: int) -> dict[str, Any]:
    kind, sureness = f"Type {row.type}" if row.type >= 0 else "No type", pane_confidence(row)
    state = CHECKED if changes_to_pane(row) else "doubtful" if row.note in CAVEATS else ""
    facts = [sureness if row.type >= 0 else "", row.note.capitalize()]
    if row.thickness > 0:
        facts.append(f"{row.thickness:.0%} of the median thickness")
    return {
        "number": row.pane,
        "address": {"pane": row.pane, "part": part},
        "title": f"{row.pane}. {row.name or kind}",
        "tag": f"{row.pane}{'?' if state == 'doubtful' else ''}",
        "label": f"{kind}: {row.name}" if row.name else kind,
        "verdict": {CHECKED: sureness, "doubtful": DOUBTFUL}.get(state, ""),
        "state": state,
        "facts": ". ".join(filter(None, facts)),
        "isConfirmed": row.confirmed,
        "kind": row.type,
        "color": label_color(row.type) if row.type >= 0 else None,
        "size": row.area,
        "name": row.name,
        "note": row.user_note,
    }


def _colour_bar(scale: Scale) -> dict[str, Any]:
    low, high = scale.ends
    return {"ramp": gradient(scale.cmap), "ends": [low, scale.label, high]}
