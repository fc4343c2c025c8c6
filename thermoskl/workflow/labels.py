"""Checking a user's labels against what the recording shows, before anything learns from them."""

import numpy as np
from scipy import ndimage

from thermoskl.core.errors import ParameterError
from thermoskl.detection.defect_map import DefectMap

LEAST_COVERED = 0.4  # of the defects that the marks touch; whole outlines cover most of them
LEAST_FLAGGED = 0.1  # of a colour's area, for that colour to mean a defect


def check_labels(labels: np.ndarray, seen: DefectMap, is_tuning: bool = False) -> list[str]:
    """Raise if labels are plainly not all the defects and only those; else return any caveat.

    ``seen`` is what the detector finds without them. It can be wrong, so only gross
    disagreement counts. Labels for tuning are meant to disagree, so they need only cover one
    finding well.
    """
    is_marked, is_flagged = (labels != 0) & seen.examined, seen.found > 0
    _require_one_meaning(np.where(is_marked, labels, 0), is_flagged)
    defects = seen.defects.set_index("defect")
    defects["is_cool"] = defects["kind"] == "conducting"
    if is_marked[seen.examined].mean() > 0.5:
        # On an object that is mostly loose, the cooler islands that stand out are the sound ones.
        defects = defects[~defects["is_cool"]].copy()
    defects["marked"] = ndimage.sum_labels(is_marked, seen.found, defects.index)
    touched = defects[defects["marked"] > 0]
    judged = touched
    if is_tuning:
        judged = touched.loc[(touched["marked"] / touched["area"]).nlargest(1).index]
    if judged["marked"].sum() < LEAST_COVERED * judged["area"].sum():
        share = touched["marked"].sum() / touched["area"].sum()
        problem = f"the marks cover only {share:.0%} of the defects that they touch"
        raise _partial(problem, is_tuning)

    # What reaches the edge of the examined area may be a clamp or a frame.
    rim = seen.found[~ndimage.binary_erosion(ndimage.binary_fill_holes(seen.examined))]
    missed = defects[(defects["marked"] == 0) & ~defects.index.isin(rim)]
    if len(touched):
        is_alike = missed["is_cool"].isin(touched["is_cool"])
        missed = missed[is_alike & (missed["cnr"] >= touched["cnr"].min() / 2)]
    if missed.empty:
        return []
    largest = missed.loc[missed["area"].idxmax()]
    problem = (
        f"the recording shows {len(missed)} more {'area' if len(missed) == 1 else 'areas'} like a "
        f"defect, the largest at x = {largest['col']:.0f}, y = {largest['row']:.0f} pixels"
    )
    smaller_class = min(is_marked.sum(), (seen.examined & ~is_marked).sum())
    if missed["area"].sum() > smaller_class / 2 and not is_tuning:
        raise _partial(problem, is_tuning)
    return [f"The marks may be incomplete: {problem}. Whatever is not marked was taught as sound."]


def _require_one_meaning(labels: np.ndarray, is_flagged: np.ndarray) -> None:
    """Several colours may be kinds of defect, or a number for each. None may mean sound."""
    colours = np.unique(labels[labels != 0])
    for colour in colours if len(colours) > 1 else ():
        area = labels == colour
        is_numbered = len(colours) > 2 and ndimage.label(area, np.ones((3, 3)))[1] == 1
        is_one_defect = is_numbered and area.sum() < (labels != 0).sum() / 2
        if is_flagged[area].mean() < LEAST_FLAGGED and not is_one_defect:
            raise ParameterError(
                f"$labels has {len(colours)} colours, and one of them lies where the recording "
                "shows no defect. Every mark counts as a defect. If a colour means sound, save "
                "each colour as a picture of its own, and pass them as $defective and $sound.",
                labels=...,
                defective=...,
                sound=...,
            )


def _partial(problem: str, is_tuning: bool) -> ParameterError:
    return ParameterError(
        f"These look like partial marks: {problem}. $labels teaches all that is not marked as "
        "sound, so paint every defect whole, or keep the rest out with $mask. If you know only a "
        "few spots, pass them as $defective and $sound, which leave the rest unknown."
        + ("" if is_tuning else " If the marks are right and the detector is wrong, pass $tune."),
        tune=...,
        labels=...,
        defective=...,
        sound=...,
        mask=...,
    )
