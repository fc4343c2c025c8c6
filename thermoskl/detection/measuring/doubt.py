"""Whether the detector can judge a recording at all."""

from enum import Enum

import numpy as np

from thermoskl.detection.analysis import Analysis

MIN_MOMENTS = 10  # time bins
LEAST_OBJECT = 0.05  # of the view
MOST_DEFECTIVE = 0.85  # of the object
MOST_UNDECIDED = 0.3  # of the object, with a probability from 25 to 75%


class Doubt(Enum):
    """Why a recording cannot be judged. Each value completes "it is ..."."""

    SHORT = "too short or too weakly heated"
    THIN = "filmed too slowly or heated too weakly for so thin a layer"
    UNSTEADY = "too unsteady"
    LOOSE = "loose nearly everywhere, with too little sound material to compare with"
    UNFAMILIAR = "unlike the walls and plates that the detector was trained on"
    MISSED = "beyond this model or threshold, which missed the gaps that were planted in it"


def find_doubt(analysis: Analysis) -> Doubt | None:
    """Return why the detector's map of a recording cannot be trusted, if there is a reason.

    Whether it would have shown a gap is another matter, which planting measures.
    """
    cropped = analysis.cropped
    logits = cropped.defect[cropped.is_object]
    if analysis.is_unsteady:
        return Doubt.UNSTEADY
    if len(analysis.bins.ages) < MIN_MOMENTS:
        return Doubt.SHORT
    if cropped.is_object.mean() < LEAST_OBJECT or np.mean(np.abs(logits) < 1.1) > MOST_UNDECIDED:
        return Doubt.UNFAMILIAR
    return Doubt.LOOSE if np.mean(logits > 0) > MOST_DEFECTIVE else None
