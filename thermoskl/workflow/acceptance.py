"""Judging a part against limits. What a recording cannot show never counts in its favour."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_positive
from thermoskl.detection.sensitivity.result import POOR, typical_depth
from thermoskl.report import content
from thermoskl.report.index import ACCEPT, CANNOT_TELL, REJECT, VERDICTS
from thermoskl.report.sensitivity import condition, depth_words, far_side
from thermoskl.report.thickness import pit_promise
from thermoskl.report.wording import count, number, whereabouts

Verdict = tuple[str, str]  # and its reason
UNKNOWN_HEATING = "Only one flash or pulse, filmed whole, rules out a gap under the whole view."
ASSUMED = "Only the part's own diffusivity, given as a number, decides on a depth or a thickness."
NARROWEST_PIT = 3  # pixels, over which the least thickness is taken


@dataclass(frozen=True)
class Limits:
    """What a part may have and still be accepted, in metres and square metres."""

    max_defect_size: float | None = None
    max_total_area: float | None = None
    min_thickness: float | None = None

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def check(self, job: str, pixel_size: float | None) -> None:
        """Raise if a job's results could not be held against these limits."""
        for name, value in vars(self).items():
            if value is None:
                continue
            check_positive(name, value)
            if job != (needed := "thickness" if name == "min_thickness" else "inspect"):
                raise ParameterError(f"${name} needs $job.", **{name: ..., "job": needed})
            if job == "inspect" and pixel_size is None:
                message = f"${name} is a size on the object, so it needs $pixel_size."
                raise ParameterError(message, **{name: ..., "pixel_size": ...})

    def describe(self) -> dict[str, str]:
        """Return each limit in words."""
        size, area, thickness = vars(self).values()
        words = {
            "Longest defect": size and f"at most {1e3 * size:g} mm",
            "Total area of defects": area and f"at most {1e6 * area:g} mm²",
            "Thickness": thickness and f"at least {1e3 * thickness:g} mm",
        }
        return {name: text for name, text in words.items() if text}

    def verdict(self, result: Any) -> content.Verdict:
        """Return `judge`'s answer with all that a part's own report shows of it."""
        blind = None
        if not self.min_thickness:
            width = _smallest(self.max_defect_size, self.max_total_area) / result.pixel_size
            blind = _falls_short(result, width) & result.examined & (result.found == 0)
        return content.Verdict(*self.judge(result), self.describe(), blind)

    def judge(self, result: Any) -> Verdict:
        """Return the verdict on an `Inspection` or a `ThicknessMap`."""
        recording = result.recording  # a result that was opened again has none
        if recording.motion.status == "unsteady" if recording else result.is_unsteady:
            return CANNOT_TELL, "The recording is too unsteady."
        if self.min_thickness:
            verdicts = [_judge_thickness(result, self.min_thickness)]
            verdicts += _blind_spots(result, NARROWEST_PIT)
        elif result.doubt or result.is_unfamiliar:
            if result.sensitivity.has_parted:  # which the mean curve shows without the map
                return REJECT, far_side(result)
            return CANNOT_TELL, "The map cannot be relied on."
        else:
            verdicts = _judge_defects(result, self.max_defect_size, self.max_total_area)
        verdict = worst([each for each, _ in verdicts])
        return verdict, " ".join(reason for each, reason in verdicts if each == verdict)


def worst(verdicts: list[str]) -> str:
    """Return the verdict that holds for several together."""
    return max(verdicts, key=VERDICTS.index)


def _judge_thickness(plate: Any, limit: float) -> Verdict:
    if plate.is_assumed:
        return CANNOT_TELL, "Without the plate's own diffusivity, an even loss would go unseen."
    low, high = plate.least_thickness_bounds
    if high < limit:
        return REJECT, f"At its thinnest it is {_mm(high)} at most."
    if low >= limit:
        reason = f"It is at least {_mm(low)} thick. {pit_promise(plate, limit)}"
        if plate.surroundings.any():
            reason += f" {plate.surroundings.mean():.0%} of the view was left out as surroundings."
        return ACCEPT if plate.is_at_least(limit) else CANNOT_TELL, reason
    if plate.holes.any():
        return CANNOT_TELL, "An area within the plate is something else, and may be a hole."
    if not plate.is_judged:
        return CANNOT_TELL, "Some areas could not be judged."
    span = f"from {_mm(low)} to {_mm(high)}" if np.isfinite(high) else f"{_mm(low)} or more"
    return CANNOT_TELL, f"The least thickness could be {span}."


def _judge_defects(found: Any, size: float | None, area: float | None) -> list[Verdict]:
    defects, side, verdicts = found.defects, found.pixel_size, []
    # A finding is known only to a pixel, and may be as much too small as the planted gaps were.
    sizing = found.sensitivity.sizing
    if size and len(defects):
        longest = defects["length"].max()
        what = f"The longest defect is {_mm(side * longest)}"
        verdicts.append(_compare(what, longest, (longest + 1) / sizing, size / side))
    if area and len(defects):
        total = defects["area"].sum()
        at_most = np.sum(defects["area"] * ((1 + 1 / defects["diameter"]) / sizing) ** 2)
        what = f"The defects cover {number(1e6 * side**2 * total)} mm²"
        verdicts.append(_compare(what, total, at_most, area / side**2))
    if n_cut := int(defects["touches_border"].sum()):
        cut = f"The edge of the examined area cuts {count(n_cut, 'defect')}, which may be larger."
        verdicts.append((CANNOT_TELL, cut))
    width = _smallest(size, area) / side
    return [*verdicts, _judge_sight(found, width), *_judge_far_side(found)]


def _smallest(size: float | None, area: float | None) -> float:
    """Return the width of the smallest round defect that breaks a limit."""
    return min(size or np.inf, 2 * np.sqrt((area or np.inf) / np.pi))


def _compare(what: str, measured: float, at_most: float, limit: float) -> Verdict:
    if measured > limit:
        return REJECT, f"{what}, over the limit."
    if at_most > limit:
        return CANNOT_TELL, f"{what}, too near the limit to tell."
    return ACCEPT, f"{what}."


def _falls_short(found: Any, width: float) -> np.ndarray:
    """Flag where a gap is not found as deep as matters, or only half as deep as elsewhere."""
    sensitivity = found.sensitivity
    depths = sensitivity.depth_for(width)
    least = sensitivity.needed or POOR * typical_depth(depths)
    return sensitivity.part & ((depths < least) | (depths == 0))


def _judge_sight(found: Any, width: float) -> Verdict:
    """Tell whether a gap at the limit would have been found everywhere, and how deep."""
    sensitivity, gap = found.sensitivity, f"A gap {_mm(width * found.pixel_size)} across"
    if not sensitivity.is_measured:
        return CANNOT_TELL, f"{gap} could be missed: what would have shown could not be measured."
    depths, is_short = sensitivity.depth_for(width), _falls_short(found, width)
    is_seen, needed = sensitivity.part & ~is_short, sensitivity.needed
    how_deep = f" at {depth_words(needed, found)}" if needed else ""
    if not is_seen.any():
        return CANNOT_TELL, f"{gap} could be missed{how_deep}, as gaps that were planted were."
    # A defect is found, and cut by the edge, unless half of it is hidden.
    hidden = ndimage.uniform_filter(is_short.astype("f4"), max(round(width), 1), mode="constant")
    if hidden.max() >= 0.5:
        row, col = np.argwhere(hidden > 0.99 * hidden.max()).mean(axis=0)
        where = whereabouts(row, col, hidden.shape)
        share = is_short[sensitivity.part].mean()
        reason = f"{gap} could be missed{how_deep} in {share:.0%} of the area, as at the {where}."
        if (is_short & ~found.examined).sum() > is_short.sum() / 2:
            reason += " It is in shadow, shiny or out of view; if it is not on the part, mask it."
        return CANNOT_TELL, reason
    # The greatest depth that is reached everywhere, but for spots too small to hide such a gap.
    depth = min(
        depths[is_seen & (hidden < 0.5 / 4)].min(initial=depths[is_seen].max()),
        sensitivity.far_side.least,
    )
    depth = max(depth, needed or 0)
    words = depth_words(depth, found) + condition(width, depth or 1, found)
    if sensitivity.is_assumed:
        words += ", at the material's usual diffusivity"
    return ACCEPT, f"{gap} would have shown everywhere down to {words}."


def _judge_far_side(found: Any) -> list[Verdict]:
    """Object unless a gap under the whole view, which has no edge to show it, is ruled out."""
    sensitivity = found.sensitivity
    least, needed = sensitivity.far_side.least, sensitivity.needed
    if sensitivity.has_parted:
        return [(REJECT, far_side(found))]
    is_held = np.isfinite(sensitivity.far_side.best)
    if sensitivity.is_assumed and (needed or (sensitivity.thickness and is_held)):
        return [(CANNOT_TELL, ASSUMED)]
    if not least:
        return [(CANNOT_TELL, UNKNOWN_HEATING)]
    if sensitivity.is_unexplained and (sensitivity.thickness or not needed or needed > least):
        remedy = "" if sensitivity.thickness else " State the thickness and the diffusivity."
        return [(CANNOT_TELL, far_side(found) + remedy)]
    if needed and needed > least:
        words = depth_words(least, found)
        return [(CANNOT_TELL, f"A gap under the whole view is ruled out only down to {words}.")]
    return []


def _blind_spots(result: Any, pixels: float) -> list[Verdict]:
    """Object to a patch of unusable pixels, beside examined ones, that could hide a flaw."""
    patches, _ = ndimage.label(bad := result.recording.check.bad_pixels)
    is_beside = np.isin(patches, patches[bad & ndimage.binary_dilation(result.examined)])
    if 2 * ndimage.distance_transform_edt(is_beside).max() - 1 < pixels:
        return []
    return [(CANNOT_TELL, "A patch of unusable pixels is large enough to hide a flaw.")]


def _mm(metres: float, digits: int = 3) -> str:
    return f"{number(1e3 * metres, digits)} mm"
