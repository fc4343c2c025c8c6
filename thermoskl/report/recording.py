"""What a report shows of a recording, in a form that can be stored without the recording."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thermoskl.plot.colors import FEATURE, robust_limits
from thermoskl.report.content import Background, Map, MapPanel, Row
from thermoskl.report.pictures import Scale, paint

N_LEVELS = 254  # of a frame's code between its limits; the code 0 stands for NaN


class StandardImage(NamedTuple):
    """One of the field's standard images, with the stem of its files and its colour bar's label."""

    stem: str
    title: str
    label: str
    values: np.ndarray

    def painted(self) -> Map:
        scale = Scale(FEATURE, robust_limits(self.values), self.label)
        return Map(self.stem, self.title, self.values, paint(self.values, scale), scale)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RecordingSummary:
    """A few frames of a recording, its standard images, and its facts in words.

    ``hottest`` is NaN where ``gaps`` give the reason. ``times`` are those of the frames, on the
    report's clock, and ``start`` is the index of the hottest. ``quantity`` is what a curve of the
    rise shows. A mosaic's summary ``is_joined``, and its images may have larger pixels.
    """

    name: str
    hottest: np.ndarray
    times: np.ndarray
    codes: np.ndarray
    limits: list[tuple[float, float]]
    start: int
    label: str
    quantity: str
    typical_times: np.ndarray
    typical_curve: np.ndarray
    standard: list[StandardImage]
    reasons: list[str]
    gaps: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    peak: float = np.nan  # the greatest rise, which ``peak_rise`` gives in words
    peak_rise: str = ""
    unit: str | None = None
    has_rise: bool = True
    is_periodic: bool = False
    is_single: bool = True
    is_joined: bool = False

    @cached_property
    def images(self) -> list[Map]:
        """The standard images in colour."""
        return [image.painted() for image in self.standard]

    def frame(self, index: int) -> np.ndarray:
        """Return a frame, clipped to its ``limits``."""
        levels = np.linspace(*self.limits[index], N_LEVELS + 1)
        return np.append(np.nan, levels).astype(np.float32)[self.codes[index]]


def encode_frame(image: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Return a frame as bytes, which hold as much as its picture shows."""
    shares = np.clip((image - limits[0]) / (limits[1] - limits[0]), 0, 1)
    return np.nan_to_num(1.5 + N_LEVELS * shares).astype(np.uint8)


def recording_panel(
    recording: RecordingSummary, shown: Map, regions: np.ndarray, rows: list[Row]
) -> MapPanel:
    """Lay one recording's map over its hottest frame."""
    background = Background.in_grey(recording.hottest, "the hottest frame of the recording")
    rise, gaps = recording.quantity, dict(recording.gaps)
    return MapPanel(recording.name, background, shown, shown.colors, regions, rows, rise, gaps)
