"""What a report holds, whichever job it comes from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.io.atomic import Writers
from thermoskl.plot.colors import robust_limits
from thermoskl.report.charts import Chart
from thermoskl.report.labels import SMALL, Label
from thermoskl.report.pictures import GREY, Scale, paint

if TYPE_CHECKING:
    from thermoskl.report.recording import RecordingSummary

MASKED, SURROUNDINGS = "Outside the mask", "Surroundings, not examined"
UNSEEN = "Not measured, or not in view throughout"
BLIND = "Too little signal: a defect here could be missed"
CHANGED = "*"  # follows the number of a finding that a person changed


@dataclass(frozen=True)
class Map:
    """A float image, its colours as RGBA bytes, and the stem of its two files."""

    stem: str
    title: str
    values: np.ndarray
    colors: np.ndarray
    scale: Scale | None = None

    @classmethod
    def painted(cls, stem: str, values: np.ndarray, scale: Scale, fade: bool = False) -> "Map":
        return cls(stem, scale.label, values, paint(values, scale, fade), scale)


@dataclass(frozen=True)
class CloseUp:
    """What a finding is judged by: a ``verdict`` in a word, its ``reasons``, and its curves.

    ``time`` is when it shows best, in seconds on the ``clock`` of the curves. ``contrast`` has the
    noise as its band, and ``rise`` has the sound reference as its second curve. ``section`` is
    its depth. Each is laid out when it is called, since a page may show few of its findings.
    """

    verdict: str
    reasons: str
    time: float
    clock: str
    contrast: Callable[[], Chart] | None = None
    rise: Callable[[], Chart] | None = None
    section: Callable[[], Chart] | None = None


@dataclass(frozen=True)
class Row:
    """A defect or a pane in the page's table.

    On the map, the ``letter`` of its kind and a ``flag`` follow its number. ``swatch`` is a
    picture of its type's colour. A row with a ``close_up`` opens to it. ``changes`` go from what a
    person did to what the analysis had said, and ``name`` and ``note`` are in their own words.
    """

    number: int
    cells: list[str]
    chart: Chart | None
    swatch: np.ndarray | None = None
    flag: str = ""
    close_up: CloseUp | None = None
    letter: str = ""
    changes: dict[str, str] = field(default_factory=dict)
    name: str = ""
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.number}{self.letter}{self.flag}{CHANGED if self.changes else ''}"


def signs(rows: list[Row]) -> dict[str, str]:
    """Return what each sign stands for that follows some of the rows' numbers."""
    used = {sign for row in rows for sign in row.label}
    meanings = {"?": "Doubtful", "!": "Unlike any other", CHANGED: "Changed by a person"}
    return {sign: meaning for sign, meaning in meanings.items() if sign in used}


@dataclass(frozen=True)
class Pin:
    """A user's mark on the map. ``kind`` is "defective" or "sound"."""

    name: str
    row: int
    col: int
    kind: str
    is_contradicted: bool


@dataclass(frozen=True)
class Background:
    """The picture under a map, as RGB or RGBA bytes of any size, and what it is."""

    colors: np.ndarray
    name: str

    @classmethod
    def in_grey(cls, image: np.ndarray, name: str) -> "Background":
        return cls(paint(image, Scale(GREY, robust_limits(image), "")), f"{name}, in grey")


@dataclass(frozen=True)
class MapPanel:
    """A map in ``colors``, RGBA of any size, over a background, with the rows of its table.

    ``regions`` numbers its defects or panes from 1. ``quantity`` is what the rows' curves show, if
    they have any. ``gaps`` holds a mask for each reason why pixels were not examined. A number lies
    beside its region if that is narrower than the share ``small`` of the map.
    """

    name: str
    background: Background
    map: Map
    colors: np.ndarray
    regions: np.ndarray
    rows: list[Row]
    quantity: str = ""
    gaps: dict[str, np.ndarray] = field(default_factory=dict)
    pins: list[Pin] = field(default_factory=list)
    depth: Map | None = None
    small: float = SMALL


@dataclass(frozen=True)
class MapFigure:
    """An image, or else the map's background, under an SVG path's ``outline`` and ``labels``."""

    image: Map | None
    outline: str = ""
    labels: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class ChartFigure:
    """A chart with its axes' titles. ``key`` goes from each curve's name to its colour."""

    chart: Chart
    x_title: str
    y_title: str
    key: dict[str, str]


@dataclass(frozen=True)
class Evidence:
    """How far the result can be trusted: text, a table with a header row, and figures."""

    title: str
    text: str
    table: list[list[str]]
    figures: dict[str, MapFigure | ChartFigure]

    @property
    def filled_table(self) -> list[tuple[str, ...]]:
        """The table without the columns that have only a heading."""
        columns = [cells for cells in zip(*self.table, strict=True) if any(cells[1:])]
        return list(zip(*columns, strict=True))


@dataclass(frozen=True)
class Verdict:
    """A part's ``outcome`` and its ``reason``, and the ``limits`` in words.

    ``blind`` flags where a flaw at the limit could be missed.
    """

    outcome: str
    reason: str
    limits: dict[str, str]
    blind: np.ndarray | None = None


@dataclass
class Provenance:
    """What is needed to repeat a run.

    ``checksums`` go from each input's name to its SHA-256, and ``names`` from its path to its name.
    ``inputs`` are all the files that were read.
    """

    command: str
    checksums: dict[str, str]
    names: dict[Path, str]
    inputs: list[Path]


@dataclass(frozen=True)
class Report:
    """A job's results, in the words and pictures of the page.

    ``recordings`` holds the recording behind each of the ``panels``, or none at all.
    ``subject`` is "defects" or "panes". ``key`` goes from the map's legend entries to their
    swatches. ``files`` are further results, each with the function that writes it.
    ``unshown`` are maps that are saved beside the page. ``glossary`` explains the table's columns.
    """

    subject: str
    headline: str
    finding: list[str]
    figures: dict[str, str]
    columns: list[str]
    table: pd.DataFrame
    pixel_size: float | None
    method: str
    panels: list[MapPanel] = field(default_factory=list)
    recordings: list["RecordingSummary"] = field(default_factory=list)
    key: dict[str, np.ndarray] = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    verdict: Verdict | None = None
    index: str = ""  # the address of its batch's page
    files: Writers = field(default_factory=dict)
    unshown: list[Map] = field(default_factory=list)
    glossary: dict[str, str] = field(default_factory=dict)
    letters: dict[str, str] = field(default_factory=dict)  # what those on the map stand for
    spot_curves: list[SpotCurves] = field(default_factory=list)  # one for each panel, or none
    details: dict[str, str] = field(default_factory=dict)  # the user's own words
    edits: list[str] = field(default_factory=list)  # what a person changed, oldest first
    dropped: pd.DataFrame | None = None  # the findings that they removed


def part_suffix(number: int, n_parts: int) -> str:
    """Return what tells one recording's files from the others' in the same report."""
    return f"-part{number}" if n_parts > 1 else ""
