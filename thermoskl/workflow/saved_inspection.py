"""What is kept of an inspection to join or compare it: its maps, and no recording."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from thermoskl.detection.defect_map import DefectMap
from thermoskl.detection.measuring.spot_curves import SpotCurves
from thermoskl.workflow.tapping import PlacedGuide


@dataclass(kw_only=True, eq=False, repr=False)
class SavedInspection(DefectMap):
    """An inspection without its recording and model.

    ``surface`` is an image of the paint, by which views are aligned. ``quantity`` is what the
    curves show; their column ``zero`` is the onset, and ``is_flash`` says whether it was a flash.
    ``unjudged`` completes "it is ..." if its map cannot be trusted. ``date`` is when it was
    recorded, in ISO 8601, if its file says so, and ``details`` are a person's own words.
    ``decided`` is 1 where edits have put a finding and -1 where they have removed one, or None
    without edits.
    """

    name: str
    surface: np.ndarray
    quantity: str
    method: str
    remarks: list[str]
    unjudged: str
    date: str = ""
    details: dict[str, str] = field(default_factory=dict)
    dropped: pd.DataFrame = field(default_factory=pd.DataFrame)
    marks: pd.DataFrame | None = None
    spot_curves: list[SpotCurves] = field(default_factory=list)
    guides: list[PlacedGuide] = field(default_factory=list)
    decided: np.ndarray | None = None
