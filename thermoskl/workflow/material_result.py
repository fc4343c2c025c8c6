"""The map of a window's types of glass, and the corrections that a person makes to it."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from thermoskl.core.parameters import require
from thermoskl.glass.panes import NOTES
from thermoskl.preprocessing.prepare import PreparedRecording
from thermoskl.report.content import Report
from thermoskl.report.materials import material_headline, material_report
from thermoskl.report.photo import AlignedPhoto
from thermoskl.report.pictures import paint_types
from thermoskl.report.recording import RecordingSummary
from thermoskl.report.wording import count
from thermoskl.workflow.areas import Area, areas_of
from thermoskl.workflow.correctable import Correctable
from thermoskl.workflow.edits import Edit, check_texts
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.summarising import summarise

# What a result keeps of the fitted PaneClusterer.
KEPT = (
    "n_clusters", "min_contrast", "n_clusters_", "evidence_", "may_be_one_glass_", "scatter_",
    "cluster_centers_", "panes_", "glazing_",
)  # fmt: skip
NO_TYPE = "left without a type"


@dataclass(kw_only=True, eq=False, repr=False)
class MaterialMap(Correctable):
    """The result of `map_materials`. In a notebook it shows its report.

    Its methods correct the map, and each returns a new MaterialMap. See :doc:`/corrections`.

    Attributes
    ----------
    types : ndarray of shape (height, width), or a dict of them by name for several recordings
        The type of glass from 0; -1 on cames, stone and glass without a type; NaN where masked.
    untyped : ndarray of bool, or a dict of them
        The glass without a type: panes that are too small, and areas that could not be outlined.
    panes : DataFrame
        As from `describe_panes`. Its ``automatic_type``, ``confirmed``, ``name`` and ``user_note``
        follow the edits.
    edits : tuple of Edit
        The corrections, oldest first. ``automatic`` is the result without them.
    recordings : list of PreparedRecording
    model : Pipeline
        The fitted `make_material_map`. After `load_inspection` it is None, with no recordings.
    left_out : list of str
        The recordings that could not be used.
    """

    types: Any
    untyped: Any
    panes: pd.DataFrame
    left_out: list[str]
    pixel_size: float | None
    quantity: str
    recordings: list[PreparedRecording] = field(default_factory=list)
    model: Pipeline = None
    _was_unsteady: bool = False
    _names: list[str]
    _sorting: dict[str, Any]  # the attributes that are `KEPT`
    _curves: list[pd.DataFrame]  # for each recording, a column for each pane

    _TABLE, _KEYS = "panes", ("recording", "pane")
    _BY_HAND = "type", "confirmed", "name", "user_note"

    @property
    def headline(self) -> str:
        """The finding in one sentence."""
        if self.is_unsteady:
            return "The recording is too unsteady to trust this map. Record again from a tripod."
        in_use, at_first = (
            self.panes[name][self.panes[name] >= 0].nunique() for name in ("type", "automatic_type")
        )
        if in_use != at_first:
            return (
                f"As corrected, the window holds {count(in_use, 'type')} of glass; the recording "
                f"alone gave {at_first}."
            )
        return material_headline(Bunch(**self._sorting), self.untyped_share)

    @property
    def is_unsteady(self) -> bool:
        return self._was_unsteady or any(p.motion.status == "unsteady" for p in self.recordings)

    @property
    def n_types(self) -> int:
        """One more than the highest type."""
        return int(max(self._sorting["n_clusters_"], self.panes["type"].max() + 1))

    @property
    def untyped_share(self) -> float:
        """The share of the glass in view that has no type."""
        typed = sum(np.sum(image >= 0) for image in _each(self.types))
        untyped = sum(image.sum() for image in _each(self.untyped))
        return float(untyped / max(typed + untyped, 1))

    @property
    def part_names(self) -> list[str]:
        return self._names

    def __str__(self) -> str:
        return f"{', '.join(self._names)}: {self.headline}"

    def set_type(self, pane: int, type: int, part: int = 0) -> Self:
        """Give a pane one of the types, the next unused one, or -1 for none.

        ``part`` is the index of the pane's recording, from 0.
        """
        is_valid = isinstance(type, Integral) and -1 <= type <= self.n_types
        require(is_valid, "type", type, f"a whole number from -1 to {self.n_types}")
        return self._edit_pane("set_type", pane, part, type=int(type))

    def confirm(self, pane: int, confirmed: bool = True, part: int = 0) -> Self:
        """Vouch for a pane's type, so that it is no longer doubtful."""
        return self._edit_pane("confirm", pane, part, confirmed=bool(confirmed))

    def annotate(
        self, pane: int, note: str | None = None, name: str | None = None, part: int = 0
    ) -> Self:
        """Give a pane a note, which the table has as ``user_note``, a name or both."""
        texts = check_texts(note=note, name=name)
        cells = {"user_note" if key == "note" else key: text for key, text in texts.items()}
        return self._edit_pane("annotate", pane, part, **cells)

    def regions(self, part: int = 0) -> np.ndarray:
        return _each(self._sorting["panes_"])[self._check_part(part)]

    def map_colors(self, part: int = 0) -> np.ndarray:
        """Return the map as RGBA bytes, transparent where there is no type."""
        types = _each(self.types)[self._check_part(part)]
        return paint_types(np.nan_to_num(types, nan=-1).astype(int))

    def _edit_pane(self, action: str, pane: int, part: int, **cells: Any) -> Self:
        self._area(pane, part)
        where = {"recording": self._names[part]} if len(self._names) > 1 else {}
        return self._edit(action, [pane], part=int(part), **where, **cells)

    def _areas(self, part: int, with_dropped: bool = False) -> dict[int, Area]:
        if ("panes", part) not in self._cache:
            self._cache["panes", part] = areas_of(self.regions(part))
        return self._cache["panes", part]

    def _corrected(self, edits: list[Edit]) -> dict[str, Any]:
        automatic, table = self._automatic or self, self._issued.copy()
        rows = {key: n for n, key in enumerate(zip(table["recording"], table["pane"], strict=True))}
        for edit in edits:
            row = rows[self._names[edit.values["part"]], edit.numbers[0]]
            for name in set(self._BY_HAND) & set(edit.values):
                table.loc[row, name] = edit.values[name]

        first, is_set = automatic._issued, table["type"] != table["automatic_type"]
        is_settled = is_set & first["note"].isin([NOTES["odd"], NOTES["too_small"]])
        is_settled |= (is_set | table["confirmed"]) & (first["note"] == NOTES["doubtful"])
        table["note"] = (
            first["note"].mask(is_settled, "").mask(is_set & (table["type"] < 0), NO_TYPE)
        )
        table["confidence"] = first["confidence"].mask(is_set)
        table["may_be_type"] = first["may_be_type"].mask(is_set, "")
        types, untyped = (
            [a.copy() for a in _each(b)] for b in (automatic.types, automatic.untyped)
        )
        for pane in table[is_set].itertuples():
            box, mask = self._area(pane.pane, part := self._names.index(pane.recording))
            mask = mask & np.isfinite(types[part][box])
            types[part][box][mask], untyped[part][box][mask] = pane.type, pane.type < 0
        images = {
            name: dict(zip(self._names, each, strict=True)) if len(each) > 1 else each[0]
            for name, each in (("types", types), ("untyped", untyped))
        }
        return images | {"panes": table}

    def _without(self, keys: list) -> Self:
        if keys:
            raise ValueError("Rows of panes were removed by hand. Set their type to -1 instead.")
        return self

    def _with_cell(self, key: Any, column: str, value: Any) -> Self:
        part, pane = self._names.index(key[0]), key[1]
        if column in ("name", "user_note"):
            text = {column.removeprefix("user_"): "" if pd.isna(value) else value}
            return self.annotate(pane, **text, part=part)
        return (self.set_type if column == "type" else self.confirm)(pane, value, part)

    def _surface(self, part: int) -> np.ndarray:
        return self.summaries[part].hottest

    def _align(self, photo: Photo, part: int) -> AlignedPhoto:
        return align_by_panes(photo, self.regions(part), _each(self.types)[part])

    def _detached(self) -> Self:
        return replace(self, recordings=[], model=None, _was_unsteady=self.is_unsteady)

    def _summarise(self) -> list[RecordingSummary]:
        parts = zip(self.recordings, _each(self.types), strict=True)
        return [summarise(part, np.isfinite(types), len(self._names)) for part, types in parts]

    def _report(self) -> Report:
        images, sorting = (_each(self.types), _each(self.untyped)), Bunch(**self._sorting)
        table = self.untyped_share, self.panes
        report = material_report(
            self.summaries, self._curves, *images, *table, sorting, self.pixel_size
        )
        if names := ", ".join(self.left_out):
            report.finding.append(f"Left out, since they could not be used: {names}.")
        return self._completed(replace(report, headline=self.headline))


def with_edit_columns(panes: pd.DataFrame) -> pd.DataFrame:
    """Return a table of panes with the columns that say what a person did."""
    return panes.assign(automatic_type=panes["type"], confirmed=False, name="", user_note="")


def align_by_panes(photo: Photo, panes: np.ndarray, types: np.ndarray) -> AlignedPhoto:
    """Align by the panes' outlines, which are sharper than any frame.

    The window's own edge may be found a little off. Between two panes, such errors cancel.
    """
    reach = 2 * (min(panes.shape) // 25) + 1
    is_inner = ndimage.minimum_filter(ndimage.maximum_filter(panes > 0, reach), 2 * reach - 1)
    return photo.align(np.where(np.isfinite(types), 0.3 + (panes > 0), np.nan), is_inner)


def _each(images: Any) -> list[np.ndarray]:
    return list(images.values()) if isinstance(images, dict) else [images]
