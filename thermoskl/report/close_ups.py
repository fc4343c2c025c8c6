"""The evidence for one finding: how sure it is, in words, and its curves."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from thermoskl.report import wording
from thermoskl.report.charts import make_chart
from thermoskl.report.content import CloseUp
from thermoskl.report.kinds import WORDS

CLEAR, PROBABLE, DOUBTFUL, MARKED = "Clear", "Probable", "Doubtful", "Marked"
CONFIRMED = "Confirmed"
CONFIDENCES = {CLEAR: 0.95, PROBABLE: 0.8}  # the least for each word
RATIOS: dict[str, float] = {CLEAR: 10, PROBABLE: 4}  # to the noise, if there is no confidence
CURVE = ["time", "measured", "sound", "noise", "zero", "is_flash"]
ADVICE = {
    CLEAR: "Something lies below the surface here.",
    PROBABLE: "Probably a defect, but worth a check.",
    DOUBTFUL: "This may be a false alarm. Check it by tapping, or record again with more heat.",
    MARKED: "This rests on your marks, since the recording leaves it in doubt.",
    CONFIRMED: "A person vouches for this finding.",
}


def judge(defect: Any, is_trusted: bool) -> str:
    """Return a finding's confidence in a word, given whether its recording can be judged."""
    if defect.confirmed:
        return CONFIRMED
    value, least = defect.confidence, CONFIDENCES
    if np.isnan(value):
        value, least = defect.cnr, RATIOS
    word = next((word for word in least if value >= least[word] and is_trusted), DOUBTFUL)
    return MARKED if word == DOUBTFUL and getattr(defect, "marks", 0) > 0 else word


def is_doubtful(defects: pd.DataFrame, is_trusted: bool = True) -> np.ndarray:
    """Flag the rows that count in no headline and no total."""
    return np.array([judge(row, is_trusted) == DOUBTFUL for row in defects.itertuples()], bool)


def close_up(defect: Any, curve: np.ndarray, is_trusted: bool) -> CloseUp:
    """Weigh a row of the defects. ``curve`` has the columns of `CURVE`."""
    verdict = judge(defect, is_trusted)
    reasons = " ".join([ADVICE[verdict], *_reasons(defect, is_trusted)])
    if not len(curve):  # as for a finding that was drawn where nothing was measured
        return CloseUp(verdict, reasons, np.nan, "")
    times, measured, sound, noise, zeros, flashes = curve.T
    times, zero, is_flash = times - zeros, zeros[0], bool(flashes[0])
    # A flash needs a logarithmic axis, which has no room for the cold frames.
    shown = times > 1e-6 if is_flash else slice(None)
    band = -noise[shown], noise[shown]
    return CloseUp(
        verdict,
        reasons,
        times[np.abs(measured - sound).argmax()] if np.isnan(defect.time) else defect.time - zero,
        "Time from the start of heating" if zero else "Time",
        partial(make_chart, times[shown], [(measured - sound)[shown]], [band], is_flash),
        partial(make_chart, times[shown], [measured[shown], sound[shown]], (), is_flash, is_flash),
    )


def _reasons(defect: Any, is_trusted: bool) -> list[str]:
    words, reasons = WORDS[defect.kind], []
    if defect.kind != "unknown" and np.isfinite(defect.kind_confidence):
        chance = wording.chance(defect.kind_confidence)
        reasons.append(f"The chance that it is {words.meaning} is {chance}.")
    if np.isnan(defect.cnr):
        reasons.append("Its contrast was not measured.")
    elif np.isnan(defect.contrast):
        reasons.append("The frames cannot tell how much of its contrast is due to paint or noise.")
    else:
        reasons.append(
            f"It is {'warmer' if defect.contrast > 0 else 'cooler'} than sound material would be. "
            f"At best its contrast is {wording.number(defect.cnr, 2)} times the noise."
        )
    if not is_trusted:
        reasons.append("The recording as a whole cannot be judged.")
    elif np.isfinite(defect.confidence):
        chance = wording.chance(defect.confidence)
        reasons.append(f"By the recording alone, the chance that it is real is {chance}.")
    if (n_marks := getattr(defect, "marks", 0)) > 0:
        reasons.append(f"It is confirmed by {wording.count(int(n_marks), 'mark')}.")
    if defect.touches_border:
        reasons.append("It reaches the edge of the examined area, and may go on beyond.")
    return reasons
