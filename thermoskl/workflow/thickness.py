"""From a plate's recording to its thickness."""

import logging
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_positive
from thermoskl.core.table import as_table
from thermoskl.io.options import takes_read_options
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.decimation import Source
from thermoskl.preprocessing.prepare import PreparedRecording, prepare_recording
from thermoskl.report.content import Report
from thermoskl.report.thickness import thickness_headline, thickness_report
from thermoskl.simulation.materials import diffusivity_of
from thermoskl.thickness.survey import survey_plate
from thermoskl.thickness.thinning import Thickness, find_thinning
from thermoskl.workflow.provenance import trace, with_checksums_ahead
from thermoskl.workflow.result import Result
from thermoskl.workflow.summarising import summarise

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class ThicknessMap(Thickness, Result):
    """The result of `map_thickness`, in metres. In a notebook it shows its report.

    Attributes
    ----------
    thickness, error, lower_bound, upper_bound : ndarray of shape (height, width)
        As from `SlabFit`, but at a pit's centre from a fit that allows for the heat that flows
        around it. All are NaN where nothing was examined.
    surroundings, holes : ndarray of bool, shape (height, width)
        The clamps and background, which are left out; and the areas within the plate that are not
        the plate, such as a through hole or a foil label, where nothing is known.
    narrowest_pits : DataFrame
        For each wall that a pit ``leaves``, the ``width`` from which a planted one was found.
    found : ndarray of int, shape (height, width)
        The number of each area that is over 10% thinner than ``reference``, else 0.
    thinning : DataFrame
        A row for each of those areas.
    reference : float
        The nominal thickness, or else the median one.
    diffusivity : float
        As given, or as it follows from the nominal thickness.
    is_assumed : bool
        Whether the diffusivity was not given as a number, so that `is_at_least` has no answer.
    recording : PreparedRecording
    """

    found: np.ndarray
    thinning: pd.DataFrame
    reference: float
    recording: PreparedRecording

    @property
    def headline(self) -> str:
        """The finding in one sentence."""
        return thickness_headline(self)

    def __str__(self) -> str:
        return f"{self.recording.name}: {self.headline}"

    def _report(self) -> Report:
        summary = summarise(self.recording, np.isfinite(self.thickness))
        return thickness_report(
            self.recording, summary, self, self.found, self.thinning, self.reference
        )


@with_checksums_ahead
@takes_read_options
def map_thickness(
    source: Source,
    *,
    diffusivity: float | str | None = None,
    nominal: float | None = None,
    pulse_duration: float | None = None,
    mask: Any = None,
    invert_mask: bool = False,
    pixel_size: float | None = None,
    max_frames: int = MAX_FRAMES,
    **options: Any,
) -> ThicknessMap:
    """Map a plate's thickness and its loss with `SlabFit`, as ``thermoskl thickness`` does.

    Parameters
    ----------
    source : path or Recording
    diffusivity : float or str, optional
        Through the plate, in m^2/s, or a material's name. Without it, over half of the plate is
        taken to be `nominal`.
    nominal : float, optional
        The thickness that the plate should have, in metres.
    pulse_duration : float, optional
        As for `SlabFit`.
    mask : path or image of shape (height, width), optional
        Marks the plate. Without one, clamps and background are found and left out.
    invert_mask, max_frames
        As for `prepare_recording`.
    pixel_size : float, optional
        In metres.

    Returns
    -------
    ThicknessMap

    Examples
    --------
    >>> import thermoskl as tk
    >>> plate = tk.datasets.make_composite_plate(
    ...     (32, 32), thickness=0.002, n_defects=0, random_state=0
    ... )
    >>> result = tk.map_thickness(plate.recording, diffusivity=plate.diffusivity)
    >>> round(1000 * result.least_thickness, 1), result.is_at_least(0.0015)
    (1.9, True)
    """
    arguments = dict(locals())
    diffusivity = diffusivity_of(diffusivity)
    if diffusivity is None and nominal is None:
        message = "Give $diffusivity, $nominal or both: a recording alone cannot tell a length."
        raise ParameterError(message, diffusivity=..., nominal=...)
    for name in ("diffusivity", "nominal", "pulse_duration", "pixel_size"):
        if (value := diffusivity if name == "diffusivity" else arguments[name]) is not None:
            check_positive(name, value)
    recording = prepare_recording(
        source, mask=mask, invert_mask=invert_mask, max_frames=max_frames, **options
    )
    recording.require_one_pulse()

    log.info("Fitting the thickness")
    plate = survey_plate(
        as_table(recording.X, "map_thickness"),
        diffusivity,
        nominal=nominal,
        pulse_duration=pulse_duration,
        pixel_size=pixel_size,
        is_masked=mask is not None,
        is_assumed=not isinstance(arguments["diffusivity"], Real),
    )
    found, thinning, reference = find_thinning(plate)
    thinning.insert(0, "recording", recording.name)
    return ThicknessMap(
        **vars(plate),
        found=found,
        thinning=thinning,
        reference=reference,
        recording=recording,
        provenance=trace("map_thickness", arguments),
    )
