"""Applying edits to a map of defects, so that its images and its tables stay in step."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import ndimage

from thermoskl.detection.guiding.marks import DEFECTIVE, SLACK
from thermoskl.detection.measuring.defects import add_millimetres, border_of, geometry
from thermoskl.detection.physics.residuals import masked_areas
from thermoskl.detection.sensitivity.construction import FarSide
from thermoskl.report.marks import contradictions
from thermoskl.workflow.areas import Area, Box, widened
from thermoskl.workflow.edits import Edit

if TYPE_CHECKING:
    from thermoskl.workflow.inspection_result import Inspection

AUTOMATIC, TAPS, REDRAWN, DRAWN = "automatic", "taps", "redrawn", "drawn"
MARK_COLUMNS = ["recording", "mark", "row", "col", "label", "verdict", "held_out"]
MEASURED = (
    "recording", "contrast", "cnr", "time", "time_from_onset", "depth_mm", "depth_error_mm",
    "depth_note", "diffusion_time", "confidence",
)  # fmt: skip
HALO = 3  # pixels around a finding, over which its probability fades
TAPPED = 0.5  # the score of what taps alone have outlined
LEAST_RATIO = 2  # to the noise, for the contrast of a drawn finding to be given


def with_edit_columns(defects: pd.DataFrame) -> pd.DataFrame:
    """Return a detector's table with the columns that say what a person did."""
    kinds = defects["kind"]
    table = defects.assign(
        outline=AUTOMATIC, confirmed=False, automatic_kind=kinds, name="", note=""
    )
    return table.astype(dict.fromkeys(["outline", "name", "note"], str))


def cleared(automatic: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Flag the pixels that edits took from the findings, with their halo."""
    return ndimage.maximum_filter((automatic > 0) & (found == 0), 2 * HALO + 1) & (found == 0)


def free_part(area: Area, found: np.ndarray, result: "Inspection", number: int = 0) -> Area:
    """Return the part of an area that the camera saw, and that no other finding has."""
    automatic, (outer, inner) = result._automatic or result, widened(area.box, 2, found.shape)
    seen = ~masked_areas(automatic.examined[outer] | automatic.surroundings[outer])
    return area.where(seen[inner] & np.isin(found[area.box], (0, number)))


class Draft:
    """A map while it is edited. Work is done only near the findings that change.

    ``areas`` and ``rows`` go by a finding's number, and keep those that were dropped.
    """

    def __init__(self, result: "Inspection") -> None:
        self.result, self.automatic = result, result._automatic or result
        self.areas, self.is_dropped = dict(result._shapes), set(result.dropped["defect"])
        tables = result._issued, result.dropped
        self.rows = {row["defect"]: row for table in tables for row in _records(table)}
        self.marks, self.doubt = result.marks, result.doubt
        self.changed: list[Box] = []
        self.reshaped: set[int] = set()

    @cached_property
    def found(self) -> np.ndarray:
        return self.result.found.copy()

    @property
    def next_number(self) -> int:
        return max(self.rows, default=0) + 1

    def apply(self, edit: Edit) -> None:
        values = edit.values
        cells = {name: value for name, value in values.items() if name in ("name", "note", "kind")}
        for index, number in enumerate(edit.numbers):
            if edit.action in ("tap", "remove_tap"):
                self.outline(number, edit.areas[index], TAPS)
            elif edit.action in ("add", "redraw"):
                by = REDRAWN if number in self.automatic._shapes else DRAWN
                self.outline(number, edit.areas[index], by)
                self.rows[number]["confirmed"] = True
            elif edit.action == "drop":
                self.drop(number)
            elif edit.action == "restore":
                self.outline(number, edit.areas[index], self.rows[number]["outline"])
            elif edit.action == "confirm":
                self.rows[number]["confirmed"] = values["confirmed"]
                self.changed.append(self.areas[number].box)
            self.rows[number] |= cells
        if "marks" in values:
            kept = [] if self.marks is None else _records(self.marks)
            marks = {row["mark"]: row for row in (*kept, *values["marks"])}
            rows = [row for number, row in marks.items() if number != values.get("removed")]
            self.marks = pd.DataFrame(rows, columns=MARK_COLUMNS) if rows else None
            self.doubt = None if values["is_vouched"] else self.automatic.doubt

    def drop(self, number: int) -> None:
        area = self.areas[number]
        self.found[area.box][area.mask] = 0
        self.is_dropped.add(number)
        self.changed.append(area.box)

    def place(self, number: int, area: Area) -> None:
        """Give a finding these pixels, in place of any that it has."""
        if number in self.areas and number not in self.is_dropped:
            self.drop(number)
        if not area.equals(self.areas.get(number)):
            self.reshaped.add(number)
        self.found[area.box][area.mask], self.areas[number] = number, area
        self.is_dropped.discard(number)
        self.changed.append(area.box)

    def outline(self, number: int, area: Area, by: str) -> None:
        """Add, reshape or, given no pixels, drop a finding."""
        if not area.size:
            self.drop(number)
            self.rows[number]["outline"] = by
            return
        self.place(number, area)
        is_first = area.equals(self.automatic._shapes.get(number))
        row = self.rows.setdefault(number, self._blank_row(number))
        row["outline"] = AUTOMATIC if is_first else REDRAWN if by == AUTOMATIC else by

    def finish(self) -> dict[str, Any]:
        """Return the fields of the corrected `Inspection`."""
        result, automatic = self.result, self.automatic
        fields = self._images() if self.changed else {}
        curves = self._measure(fields.get("examined", result.examined))
        kinds = automatic._issued.set_index("defect")["kind_confidence"].to_dict()
        for number, row in self.rows.items():
            is_own = row["kind"] == row["automatic_kind"]
            row["kind_confidence"] = kinds.get(number, np.nan) if is_own else np.nan
        types = automatic._issued.dtypes.drop("marks", errors="ignore").to_dict()
        types |= {"recording": str, "defect": int, "area": int}
        types |= dict.fromkeys(["row", "col", "diameter"], float)
        table = pd.DataFrame([self.rows[n] for n in sorted(self.rows)], columns=list(types))
        table = add_millimetres(table.astype(types), len(result.found), result.pixel_size)
        if self.marks is not None:
            table["marks"] = self._count_marks(self.marks, table["defect"])
        is_dropped = table["defect"].isin(self.is_dropped)
        if self.marks is not result.marks:
            fields |= self._after_taps()
        return fields | {
            "defects": table[~is_dropped].reset_index(drop=True),
            "dropped": table[is_dropped].reset_index(drop=True),
            "curves": curves,
            "_edited_shapes": self.areas,
        }

    def _blank_row(self, number: int) -> dict[str, Any]:
        texts = dict.fromkeys(["automatic_kind", "name", "note"], "")
        return {"defect": number, "kind": "unknown", "confirmed": False, **texts}

    def _images(self) -> dict[str, Any]:
        """Derive the images again, where they can have changed, from the automatic ones."""
        result, automatic, shape = self.result, self.automatic, self.found.shape
        names = ["score", "probability", "depth", "depth_error", "examined", "surroundings"]
        images = {name: getattr(result, name) for name in names}
        images = {name: image for name, image in images.items() if image is not None}
        is_sure = np.zeros(self.next_number, bool)
        is_sure[list(self.rows)] = [row["confirmed"] for row in self.rows.values()]
        for changed in self.changed:
            box, _ = widened(changed, HALO, shape)
            outer, inner = widened(box, HALO, shape)
            found, first = self.found[box], automatic.found[box]
            is_cleared = cleared(automatic.found[outer], self.found[outer])[inner]
            examined = automatic.examined[box] | (found > 0)
            cases = [is_sure[found], (found > 0) & (first == 0), is_cleared & examined]
            patches = {
                "score": np.select(cases, [1, TAPPED, -1], automatic.score[box]),
                "examined": examined,
                "surroundings": automatic.surroundings[box] & ~examined,
            }
            if automatic.probability is not None:
                chances = [1, (1 + TAPPED) / 2, 0]
                patches["probability"] = np.select(cases, chances, automatic.probability[box])
            for name in ("depth", "depth_error"):
                patches[name] = np.where(found == first, getattr(automatic, name)[box], np.nan)
            for name, patch in patches.items():
                if not np.array_equal(images[name][box], patch, equal_nan=True):
                    if images[name] is getattr(result, name):
                        images[name] = images[name].copy()
                    images[name][box] = patch
        return images | {"found": vars(self).get("found", result.found)}

    def _measure(self, examined: np.ndarray) -> pd.DataFrame:
        """Bring the rows of the reshaped findings up to date, and return all the curves."""
        result, automatic, fresh = self.result, self.automatic, []
        first_rows = automatic._issued[automatic._issued["defect"].isin(self.reshaped)]
        measures = dict(
            zip(first_rows["defect"], _records(first_rows.filter(MEASURED)), strict=True)
        )
        present = set(self.rows) - self.is_dropped
        kept = (present & set(result._issued["defect"])) - self.reshaped
        as_first = []
        for number in sorted(self.reshaped | (present - kept)):
            area, row = self.areas[number], self.rows[number]
            outer, inner = widened(area.box, 4, examined.shape)
            touches = border_of(examined[outer])[inner][area.mask].any()
            row |= geometry(*area.pixels) | {"touches_border": touches}
            # What the detector measured holds while the finding keeps any of its first pixels.
            if (automatic.found[area.box][area.mask] == number).any():
                as_first.append(number)
                row |= measures.get(number, {})
            elif (curve := self._measure_spot(area, row)) and number in present:
                fresh.append(pd.DataFrame(curve))
        tables = [
            result.curves[result.curves["defect"].isin(kept)],
            automatic.curves[automatic.curves["defect"].isin(present.intersection(as_first))],
            *fresh,
        ]
        tables = [table for table in tables if len(table)] or tables[:1]
        return pd.concat(tables).sort_values("defect", kind="stable", ignore_index=True)

    def _measure_spot(self, area: Area, row: dict[str, Any]) -> dict[str, Any]:
        """Fill in a row from the curves of an area's centre, and return those, if there are any."""
        row |= dict.fromkeys(MEASURED, np.nan) | {"depth_note": "the detector did not find it"}
        row["recording"] = self.result._source_at(row["col"], row["row"])
        inwards = ndimage.distance_transform_edt(np.pad(area.mask, 1))[1:-1, 1:-1]
        rows, cols = area.where(inwards >= inwards.max() / 2).pixels
        for spots in self.result.spot_curves:
            if curve := spots.columns_at(cols, rows):
                excess = curve["measured"] - curve["sound"]
                ratios = np.abs(excess) / curve["noise"]
                row["cnr"] = ratios.max()
                if row["cnr"] >= LEAST_RATIO:
                    best = np.argmax(np.abs(excess) * (ratios >= LEAST_RATIO))
                    row["contrast"], row["time_from_onset"] = excess[best], curve["time"][best]
                    row["time"] = curve["time"][best] + spots.onset
                clock = {"zero": spots.onset, "is_flash": spots.is_flash}
                identity = {name: row[name] for name in ("recording", "defect")}
                return identity | curve | {"time": curve["time"] + spots.onset} | clock
        return {}

    def _count_marks(self, marks: pd.DataFrame, numbers: Iterable[int]) -> list[int]:
        """Return how many taps confirm each finding. A tap may miss an outline by a little."""
        found, hits = vars(self).get("found", self.result.found), []
        for mark in marks[marks["label"] == DEFECTIVE].itertuples():
            spot = slice(mark.row, mark.row + 1), slice(mark.col, mark.col + 1)
            near, _ = widened(spot, SLACK, found.shape)
            hits.append(int(found[mark.row, mark.col] or found[near].max()))
        return [hits.count(number) for number in numbers]

    def _after_taps(self) -> dict[str, Any]:
        """Return what follows from the marks besides the map."""
        automatic = self.automatic
        old, new = contradictions(automatic.marks), contradictions(self.marks)
        fields = {
            name: new + [text for text in getattr(automatic, name) if text not in old]
            for name in ("caveats", "remarks")
        }
        settled = {"unjudged": automatic.unjudged, "sensitivity": automatic.sensitivity}
        if self.doubt != automatic.doubt:  # the layer that seemed to lie everywhere is loose
            sensitivity = replace(automatic.sensitivity, far_side=FarSide())
            settled = {"unjudged": "", "sensitivity": sensitivity}
        return fields | settled | {"marks": self.marks, "doubt": self.doubt}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows as dicts, several times as fast as pandas does."""
    names, columns = table.columns.tolist(), [column.tolist() for _, column in table.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
