"""The map of an object that was filmed in several views."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from thermoskl.placement.lens import Warp, outline
from thermoskl.report.content import Report
from thermoskl.report.marks import contradictions
from thermoskl.report.mosaic import describe_views, mosaic_report
from thermoskl.report.recording import RecordingSummary
from thermoskl.report.sensitivity import reach_of_needed
from thermoskl.report.verdict import defect_headline
from thermoskl.workflow.inspection_result import Inspection
from thermoskl.workflow.result import write_csv
from thermoskl.workflow.summarising import summarise_joined


@dataclass(kw_only=True, eq=False, repr=False)
class Mosaic(Inspection):
    """The result of `stitch`: an `Inspection` whose ``recording`` and ``model`` are None.

    In ``defects``, ``recording`` names the view that shows the defect best. Its contrast, depth,
    confidence and curves come from that view, and its place and size from the whole map.

    Attributes
    ----------
    views : DataFrame
        A row for each view: its name as ``recording``, its centre in the map as ``row`` and
        ``col``, its ``turn`` in degrees anticlockwise, its ``error`` in pixels where that is
        greatest, and any ``remarks`` on it. The error is NaN if nothing checks the view's place.
    barrel : float
        The lens's distortion: the share by which it draws a view's corners in. It is 0 if the
        overlaps show none, and negative for pincushion distortion.
    poses : ndarray of shape (n_views, 3, 3)
        From each view's (x, y, 1) to the map's, once that distortion is undone.
    warps : list of callables
        For each view, a function from (n_points, 2) of its x and y to the map's, lens included.
    """

    views: pd.DataFrame
    warps: list[Warp]
    misfits: dict[tuple[int, int], float]

    @property
    def barrel(self) -> float:
        return self.warps[0].source.barrel

    @property
    def poses(self) -> np.ndarray:
        return np.array([warp.matrix for warp in self.warps])

    @property
    def headline(self) -> str:
        """The finding in one sentence."""
        of_views = [text for text in self.caveats if text not in contradictions(self.marks)]
        return " ".join([defect_headline(self), *of_views])

    def __str__(self) -> str:
        lines = f"{self.name}: {self.headline}", reach_of_needed(self), *contradictions(self.marks)
        return "\n  ".join(filter(None, lines))

    def _source_at(self, x: float, y: float) -> str:
        distances = np.hypot(self.views["col"] - x, self.views["row"] - y)
        return self.views["recording"][distances.idxmin()]

    def _summarise(self) -> list[RecordingSummary]:
        return [summarise_joined(each, self.name, self.quantity) for each in self.spot_curves]

    def _map_report(self) -> Report:
        frames = np.array([warp(outline(warp.source.shape)) for warp in self.warps])
        text = describe_views(self.views["error"], self.misfits, self.barrel, self.pixel_size)
        report = mosaic_report(
            self, self.name, self.surface, self.quantity, self.method, self.views, frames, text
        )
        report.finding.extend(contradictions(self.marks))
        report.files["views.csv"] = partial(write_csv, self.views)
        return replace(report, recordings=self.summaries)
