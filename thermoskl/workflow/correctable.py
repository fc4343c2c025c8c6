"""What a result that a person can correct has, whether it shows defects or panes."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import shapely

from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.io.archives import write_archive
from thermoskl.io.atomic import write_files, written_files
from thermoskl.plot.colors import HEAT, robust_limits
from thermoskl.report.content import Map, Provenance, Report, Scale
from thermoskl.report.photo import AlignedPhoto
from thermoskl.report.pictures import GREY
from thermoskl.report.recording import RecordingSummary
from thermoskl.workflow.areas import Area
from thermoskl.workflow.edits import Edit
from thermoskl.workflow.journal import FILE, Journal
from thermoskl.workflow.photo import Photo, photo_from_json, photo_to_json
from thermoskl.workflow.result import PAGE, Result, page_writer, write_csv

FORMAT = 2
# How the names of the files begin that an edit can change. A save in place leaves the others.
CORRECTED = ("report.", "defect", "dropped.", "pane", "glass-", "marks.", "edits.", "map-on-photo")


@dataclass(kw_only=True, eq=False, repr=False)
class Correctable(Result):
    """An automatic result and the edits of it. Each edit returns a new result."""

    edits: tuple[Edit, ...] = ()
    spot_curves: list[SpotCurves] = field(default_factory=list)
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)
    _automatic: Any = None
    _title: str | None = None
    # The automatic result and all its corrections share these two, which are filled on demand.
    _summaries: list[RecordingSummary] = field(default_factory=list)
    _cache: dict[Any, Any] = field(default_factory=dict)
    _attachments: dict[str, bytes] = field(default_factory=dict)  # files that cannot be made again
    _issued: pd.DataFrame = field(init=False)  # the table, before any change by hand

    _TABLE: ClassVar[str]
    _KEYS: ClassVar[tuple[str, ...]]
    _BY_HAND: ClassVar[tuple[str, ...]]  # the columns that may be changed in the table itself

    def __post_init__(self) -> None:
        self._issued = getattr(self, self._TABLE).copy()

    @property
    def automatic(self) -> Self:
        """The result before any edit."""
        return (self._automatic or self)._as_issued()

    @property
    def summaries(self) -> list[RecordingSummary]:
        """For each part, some frames and the standard images."""
        if not self._summaries:
            self._summaries.extend(self.automatic._summarise())
        return self._summaries

    def undo(self) -> Self:
        """Return the result without its last edit."""
        if not (edits := self._settled().edits):
            raise ValueError("There is no edit to undo.")
        return self._with_own_columns(self.automatic._with(edits[:-1]))

    def align_photo(
        self, photo: Any = None, points: Any = None, part: int = 0, name: str | None = None
    ) -> Self:
        """Lay the map over a photograph, of which the result keeps a copy.

        Parameters
        ----------
        photo : path or image of shape (photo_height, photo_width, 3), optional
            By default the present one, with ``points`` counted in its ``pixels``.
        points : path or rows of (x, y, photo_x, photo_y), optional
            Four or more pairs. Without them, the paint that shows in both aligns them.
        part : int, default=0
            Which recording of a window, from 0.
        name : str, optional
            What the report calls the photograph; by default its file's name.
        """
        present = (self.photos or [None] * len(self.part_names))[self._check_part(part)]
        if photo is None and present:
            photo, name = present.pixels, name or present.name
        if (picture := Photo.open(photo, points)) is None:
            raise ValueError("There is no photograph yet, so one must be given.")
        aligned = self._align(replace(picture, name=str(name or picture.name)), part)
        pairs = picture.readings[0].tolist() if picture.readings else []
        return self._edit("align_photo", part=part, points=pairs, **photo_to_json(aligned, present))

    def outline(self, number: int, part: int = 0) -> shapely.Geometry:
        """Return the shape of a finding or a pane, with pixels' centres at whole numbers."""
        return self._area(number, part).outline

    def outlines(self, part: int = 0) -> dict[int, shapely.Geometry]:
        """Return the `outline` of each finding or pane, by its number."""
        return {number: area.outline for number, area in self._areas(part).items()}

    def layers(self, part: int = 0) -> dict[str, np.ndarray]:
        """Return pictures to lay under the map, as RGB or RGBA bytes, by their titles.

        Each covers the whole map, and may have larger or smaller pixels.
        """
        layers = {title: image.colors for title, image in self._pictures(part).items()}
        if self.photos and (photo := self.photos[part]):
            layers["Photograph"] = photo.background(np.ones(self.regions(part).shape, bool)).colors
        return layers

    def curve_at(self, x: float, y: float, part: int = 0) -> pd.DataFrame:
        """Return a spot's rise against that of sound material, or of all the glass in a window.

        The columns are ``time`` in seconds from the onset, ``measured``, ``sound``, and the
        ``noise`` of their difference. The table is empty where nothing was measured.
        """
        if not self.spot_curves:
            return pd.DataFrame(columns=["time", "measured", "sound", "noise"], dtype=float)
        return self.spot_curves[self._check_part(part)].at(x, y)

    def save(
        self, folder: str | os.PathLike[str], *, title: str | None = None, overwrite: bool = False
    ) -> Path:
        """Write the corrected report, maps and table to a folder; return the page's path.

        The folder also keeps the automatic result and the edits, for `load_inspection`. Earlier
        results in it are replaced only with ``overwrite``. Inputs and your own files never are.
        """
        result, journal, title = self._settled(), Journal(folder), title or self._title
        journal.edits(self.identity)  # a damaged list is reported before anything is replaced
        page, files = result._render(title)
        files = {PAGE: page_writer(page), **files, FILE: partial(result._write_archive, title)}
        kept = []
        if overwrite and journal.holds(self.identity):
            kept = [n for n in written_files(journal.folder) if not n.startswith(CORRECTED)]
            if not (self.edits and title == self._title and journal.is_current):
                kept = [name for name in kept if name not in files]
        files = {name: write for name, write in files.items() if name not in kept}
        n_values = len(files) * self.regions().size
        write_files(files, journal.folder, overwrite, self.provenance.inputs, kept, n_values)
        journal.write(result, is_saved=True)
        return journal.folder / PAGE

    def _repr_html_(self) -> str:
        return Result._repr_html_(self._settled())

    def _write_archive(self, title: str | None, path: Path) -> None:
        # A folder may be passed on, so the paths of the inputs stay out of it.
        provenance = Provenance(self.provenance.command, self.provenance.checksums, {}, [])
        plain: Any = {
            "_cache": {},
            "_attachments": {},
            "_summaries": self.summaries,
            "_title": title,
        }
        stored = replace(self.automatic._detached(), provenance=provenance, **plain)
        write_archive(path, stored, FORMAT, self.identity)

    def _completed(self, report: Report) -> Report:
        """Add to a report what every corrected result has."""
        if self.edits:
            table = {
                "time": [edit.time for edit in self.edits],
                "action": [edit.action for edit in self.edits],
                "numbers": [" ".join(map(str, edit.numbers)) for edit in self.edits],
                "edit": list(map(str, self.edits)),
            }
            report.files["edits.csv"] = partial(write_csv, pd.DataFrame(table))
        for name, content in self._attachments.items():
            report.files[name] = partial(Path.write_bytes, data=content)
        of_the_map = [str(edit) for edit in self.edits if edit.action != "set_details"]
        return replace(report, edits=of_the_map, spot_curves=self.spot_curves)

    def _with_details(self, details: dict[str, str]) -> Self:
        return self._edit("set_details", **details)

    def _edit(self, action: str, numbers: Sequence[int] = (), /, **values: Any) -> Self:
        edit = Edit(action, tuple(map(int, numbers)), values)
        return self._with_own_columns(self._settled()._as_issued()._with([edit]))

    def _with(self, edits: Sequence[Edit]) -> Self:
        """Return the result after further edits."""
        if not edits:
            return self
        self._known_edits.update(edit.json for edit in edits)
        details, photos, of_the_map = self.details, list(self.photos), []
        for edit in edits:
            if edit.action == "set_details":
                details = {name: text for name, text in (details | edit.values).items() if text}
            elif edit.action == "align_photo":
                photos, part = photos or [None] * len(self.part_names), edit.values["part"]
                if (key := id(edit)) not in self._cache:  # an undo need not decode it again
                    self._cache[key] = edit, photo_from_json(edit.values, photos[part])
                photos[part] = self._cache[key][1]
            else:
                of_the_map.append(edit)
        return replace(
            self,
            **(self._corrected(of_the_map) if of_the_map else {}),
            edits=(*self.edits, *edits),
            details=details,
            photos=photos,
            _automatic=self._automatic or self._as_issued(),
        )

    @property
    def _known_edits(self) -> set[str]:
        """All the edits that this result has had since it was made or opened, even if undone."""
        return self._cache.setdefault("edits", set())

    def _as_issued(self) -> Self:
        return replace(self, **{self._TABLE: self._issued.copy()})

    def _settled(self) -> Self:
        """Return the result with what was changed in its table by hand turned into edits."""
        table, issued, keys = getattr(self, self._TABLE), self._issued, list(self._KEYS)
        if table.equals(issued):
            return self
        remedy = f"Only {', '.join(self._BY_HAND)} can be; see the manual on corrections."
        if not set(keys) <= set(table):
            raise ValueError(f"{self._TABLE} has lost the column {keys[-1]!r}.")
        own, issued = table.set_index(keys), issued.set_index(keys)
        if own.index.has_duplicates or not own.index.isin(issued.index).all():
            raise ValueError(f"Rows were added to {self._TABLE}, or renumbered, by hand. {remedy}")
        result = self._as_issued()._without(issued.index.difference(own.index).tolist())
        for name in own.columns.intersection(issued.columns):
            new, old = own[name], issued[name].loc[own.index]
            for key, value in new[(new != old) & (new.notna() | old.notna())].items():
                if name not in self._BY_HAND:
                    raise ValueError(f"{self._TABLE}[{name!r}] was changed by hand. {remedy}")
                result = result._with_cell(key, name, value)
        return self._with_own_columns(result)

    def _with_own_columns(self, result: Self) -> Self:
        """Add to a new result's table the columns that were added to this one by hand."""
        table, keys = getattr(self, self._TABLE), list(self._KEYS)
        if further := [name for name in table if name not in self._issued]:
            merged = result._issued.merge(table[keys + further], "left", keys)
            setattr(result, self._TABLE, merged)
        return result

    def _area(self, number: Any, part: int) -> Area:
        areas = self._areas(self._check_part(part), with_dropped=True)
        if not isinstance(number, Integral) or number not in areas:
            raise ValueError(f"There is no {self._KEYS[-1]} with the number {number!r}.")
        return areas[int(number)]

    def _check_part(self, part: Any) -> int:
        n_parts = len(self.part_names)
        if not (isinstance(part, Integral) and 0 <= int(part) < n_parts):
            raise ValueError(f"part must be a number from 0 to {n_parts - 1}; got {part!r}.")
        return int(part)

    def _pictures(self, part: int) -> dict[str, Map]:
        """Return the `layers` that the thermal camera saw, with their colour scales."""

        def painted(image: np.ndarray, cmap: str, label: str) -> Map:
            return Map.painted("", image, Scale(cmap, robust_limits(image), label))

        surface = replace(painted(self._surface(self._check_part(part)), GREY, ""), scale=None)
        if not self.summaries:
            return {"Surface": surface}
        summary = self.summaries[part]
        pictures = {"Thermogram": painted(summary.hottest, HEAT, summary.label), "Surface": surface}
        return pictures | {image.title: image for image in summary.images}

    # What follows is particular to defects or to panes.

    @property
    def part_names(self) -> list[str]:
        """The name of each map: one, or for a window one for each recording."""
        raise NotImplementedError

    def regions(self, part: int = 0) -> np.ndarray:
        """Return the image of the findings' or the panes' numbers."""
        raise NotImplementedError

    def _areas(self, part: int, with_dropped: bool = False) -> dict[int, Area]:
        raise NotImplementedError

    def _surface(self, part: int) -> np.ndarray:
        """Return the image that best shows the paint or the cames."""
        raise NotImplementedError

    def _summarise(self) -> list[RecordingSummary]:
        raise NotImplementedError

    def _align(self, photo: Photo, part: int) -> AlignedPhoto:
        raise NotImplementedError

    def _corrected(self, edits: list[Edit]) -> dict[str, Any]:
        """Return the fields that some edits of the map change."""
        raise NotImplementedError

    def _detached(self) -> Self:
        """Return the result without its recordings and its model."""
        raise NotImplementedError

    def _without(self, keys: list) -> Self:
        raise NotImplementedError

    def _with_cell(self, key: Any, column: str, value: Any) -> Self:
        raise NotImplementedError
