"""What a recording would have shown, in words, a table and a map."""

import numpy as np
import pandas as pd

from thermoskl.detection.defect_map import DefectMap
from thermoskl.detection.sensitivity.result import BREADTH, NEARLY_ALL, typical_depth
from thermoskl.plot.colors import FEATURE
from thermoskl.report import wording
from thermoskl.report.content import Evidence, Map, MapFigure
from thermoskl.report.pictures import Scale

LITTLE = 0.01  # of the area: a blind share that is smaller is shown, but not mentioned
LONG_ENOUGH = 1.5  # times depth^2 / diffusivity, for a gap's echo to arrive
AIR = 28  # times as well as air, plaster and fibre composites conduct heat
PLANTING = (
    "Simulated round gaps were planted in this very recording, and the same analysis was rerun. "
    "The depths are estimated from how many were found. Nothing is promised of narrower, deeper or "
    "tighter gaps, nor of other kinds of defect."
)


def depth_words(root_seconds: float | tuple[float, ...], found: DefectMap) -> str:
    """Give a depth or a range, rounded down. Without a diffusivity it is the time heat needs."""
    depths = np.unique(root_seconds)
    if found.diffusivity:
        return f"{' to '.join(map(_down, 1e3 * depths * np.sqrt(found.diffusivity)))} mm"
    return f"the depth that heat reaches in {' to '.join(map(_down, depths**2))} s"


def held_back(found: DefectMap) -> str:
    """Give the depth at which heat is held back everywhere, or the range that the curve allows."""
    _, best, most = found.sensitivity.far_side
    words = depth_words((best, most) if np.isfinite(most) else best, found)
    return words if np.isfinite(most) else f"{words} or deeper"


def condition(width: float, depth: float, found: DefectMap) -> str:
    """Return what a promise must add if the sideways spread of heat is not known."""
    if found.sensitivity.is_scaled:
        return ""
    ratio = wording.number(np.ceil(10 * width / (found.sensitivity.scale * depth)) / 10, 2)
    return f" if {ratio} times as wide as deep"


def promise(found: DefectMap) -> str:
    """Name the narrowest gap and the deepest one that would have shown, or return nothing."""
    sensitivity = found.sensitivity
    depths = np.array([sensitivity.promised(image) for image in sensitivity.depths])
    if not depths.any():
        return ""
    pairs = [
        (_width(width, found), depth_words(depth, found) + condition(width, depth, found))
        for n in sorted({np.argmax(depths > 0), depths.argmax()})
        for width, depth in [(sensitivity.widths[n], depths[n])]
    ]
    words = "A gap {} across would have shown down to {}".format(*pairs[0])
    words += "".join(", and one {} across down to {}".format(*pair) for pair in pairs[1:])
    share = sensitivity.is_blind[sensitivity.part].mean()
    return f"{words}, except in {share:.0%} of the area." if share > LITTLE else f"{words}."


def far_side(found: DefectMap) -> str:
    """Say where heat is held back under the whole view, if that is not known to be the far side."""
    sensitivity = found.sensitivity
    if not sensitivity.is_unexplained:
        return ""
    held = f"Heat is held back everywhere at {held_back(found)}"
    if sensitivity.thickness is None:
        return f"{held}: that is the far side, or else the whole view is loose."
    verb = "has" if sensitivity.has_parted else "may have"
    thickness = wording.number(1e3 * sensitivity.thickness * np.sqrt(found.diffusivity or 0))
    return (
        f"{held}, so this object of {thickness} mm {verb} parted or thinned under the whole view."
    )


def reach_of_needed(found: DefectMap) -> str:
    """Say whether the depth that matters was reached, if one was stated, and what to change."""
    sensitivity = found.sensitivity
    if (needed := sensitivity.needed) is None:
        return ""
    if not sensitivity.is_measured:
        return "Whether the depth that matters was reached could not be measured."
    share = np.mean(sensitivity.seen[sensitivity.part] >= needed)
    millimetres = wording.number(1e3 * needed * np.sqrt(found.diffusivity or 0))
    opening = f"For a gap {BREADTH} times as wide as deep, the recording reaches {millimetres} mm"
    if share >= NEARLY_ALL:
        return f"{opening} over {_per_cent(share)} of the area."
    where = f"over only {_per_cent(share)} of the area" if share > LITTLE else "nowhere"
    return f"{opening} {where}. {_remedy(found, needed)}"


def _remedy(found: DefectMap, needed: float) -> str:
    sensitivity = found.sensitivity
    width = BREADTH * sensitivity.scale * needed
    if typical_depth(sensitivity.seen) >= needed:
        return (
            "Light the rest more strongly, cover what is shiny with matt tape, keep it in view, "
            "and mask what is no part of the object."
        )
    if sensitivity.far_side.best < needed:
        return "Heat is held back everywhere above that depth, so test from the other face too."
    if sensitivity.duration < (seconds := LONG_ENOUGH * needed**2):
        return f"Record for at least {wording.number(seconds, 2)} s, and give more heat."
    if width > sensitivity.widths[-1]:
        return "Film a wider view, with room for such a gap and sound material around it."
    if width < sensitivity.widths[0]:
        return "Film from closer, so that such a gap spans more pixels."
    return "Heat more strongly, or for longer."


def sensitivity_table(found: DefectMap) -> pd.DataFrame:
    """Return each width with the depths at which nine in ten gaps, and half, are found."""
    sensitivity, unit = found.sensitivity, 1e3 * np.sqrt(found.diffusivity or np.nan)
    promised = np.array([sensitivity.promised(image) for image in sensitivity.depths])
    table = pd.DataFrame({
        "width": np.repeat(sensitivity.widths, 2),
        "rate": np.tile([0.9, 0.5], len(promised)),
        "root_seconds": np.column_stack([promised, sensitivity.halfway]).ravel(),
        "n_planted": np.repeat(sensitivity.n_planted, 2),
        "n_found": np.repeat(sensitivity.n_found, 2),
    })  # fmt: skip
    side = 1e3 * (found.pixel_size or np.nan)
    return table.assign(width_mm=side * table["width"], depth_mm=unit * table["root_seconds"])


def blind_area(found: DefectMap) -> np.ndarray:
    """Flag the examined pixels that are blind, or fall short of the depth that matters."""
    sensitivity = found.sensitivity
    is_short = sensitivity.is_blind | (sensitivity.seen < (sensitivity.needed or 0))
    return is_short & found.examined & (found.found == 0)


def seen_map(found: DefectMap) -> Map:
    """Return the map of `seen_depth`, in millimetres if the diffusivity is known."""
    image = np.where(found.sensitivity.part, found.seen_depth, np.nan)
    image, unit = (1e3 * image, "mm") if found.diffusivity else (image, "root seconds")
    scale = Scale(
        FEATURE, (0, float(np.fmax.reduce(image, None, initial=0)) or 1), f"Depth seen ({unit})"
    )
    return Map.painted("seen-depth", image, scale)


def sensitivity_sections(found: DefectMap, seen: Map) -> list[Evidence]:
    """Return the report's section on what would have shown, if that was measured."""
    if not (sensitivity := found.sensitivity).is_measured:
        return []

    def cell(width: float, depth: float) -> str:
        if not depth:
            return "Not reached"
        amount = depth_words(depth, found) if found.diffusivity else f"{_down(depth**2)} s"
        return amount + condition(width, depth, found)

    rows = [["Width of gap", "9 in 10 found down to", "Half found at", "Found, of those planted"]]
    for width, pair in sensitivity_table(found).groupby("width"):
        counts = "{} of {}".format(*pair[["n_found", "n_planted"]].iloc[0])
        rows.append([_width(width, found), *(cell(width, d) for d in pair["root_seconds"]), counts])
    text = PLANTING
    if found.diffusivity:
        layer = 1e3 * sensitivity.resistance * np.sqrt(found.diffusivity)
        text += (
            f" Each resists heat as {wording.number(layer, 2)} mm of the material does, which in "
            f"plaster or composite is about {wording.number(layer / AIR, 1)} mm of air."
        )
    else:
        text += (
            " No diffusivity was given, so a depth is stated as the time that heat needs to reach "
            "it. It lies at the root of that time multiplied by the diffusivity."
        )
    caption = f"How deep nine in ten gaps are found that are {BREADTH} times as wide as deep"
    caption += f", and at least {_width(sensitivity.widths[0], found)} across."
    return [Evidence("What would have shown", text, rows, {caption: MapFigure(seen)})]


def _width(pixels: float, found: DefectMap) -> str:
    """Give a width, rounded up."""
    value, unit = (1e3 * found.pixel_size * pixels, "mm") if found.pixel_size else (pixels, "px")
    step = 10 ** (np.floor(np.log10(value)) - 1)
    return f"{wording.number(step * np.ceil(value / step - 1e-6))} {unit}"


def _down(value: float) -> str:
    step = 10 ** (np.floor(np.log10(max(value, 1e-9))) - 1)
    return wording.number(step * np.floor(value / step + 1e-6))


def _per_cent(share: float) -> str:
    return f"{np.floor(100 * share):.0f}%"
