"""What was found in an object, and what could not have been, in words."""

import pandas as pd

from thermoskl.detection.defect_map import DefectMap
from thermoskl.detection.measuring.doubt import Doubt
from thermoskl.report import wording
from thermoskl.report.close_ups import is_doubtful
from thermoskl.report.kinds import count_kinds
from thermoskl.report.sensitivity import far_side, promise, reach_of_needed

REMEDIES = {
    Doubt.SHORT: "Heat more strongly, and record for longer.",
    Doubt.THIN: "Heat more briefly and more strongly, and film faster.",
    Doubt.UNSTEADY: "Record again from a tripod.",
    Doubt.LOOSE: "Film a wider view that takes in sound material, or add taps as marks.",
    Doubt.UNFAMILIAR: "Look at the standard images, or add taps as marks.",
    Doubt.MISSED: "Use the built-in detector at its usual threshold, or heat more strongly.",
}


def defect_headline(found: DefectMap) -> str:
    """Say what was found. An all-clear also says what would have been."""
    if found.doubt:
        held = far_side(found) if found.doubt in (Doubt.SHORT, Doubt.THIN) else ""
        return f"This recording cannot be judged: it is {found.doubt.value}. {held}".strip()
    if len(table := found.defects):
        is_sure = ~is_doubtful(table)
        n, n_doubtful = int(is_sure.sum()), int((~is_sure).sum())
        if not n:
            return (
                f"No clear defect was found, but {wording.count(n_doubtful, 'doubtful finding')}."
            )
        kinds = count_kinds(table["kind"][is_sure].value_counts().to_dict())
        more = f", and {wording.count(n_doubtful, 'doubtful finding')}" if n_doubtful else ""
        return f"{kinds} {'was' if n == 1 else 'were'} found{more}."
    held = far_side(found)
    opening = "No local defects were found." if held else "No defects were found."
    return " ".join(filter(None, [opening, held, promise(found)]))


def defect_finding(found: DefectMap) -> list[str]:
    """Return the paragraphs that explain the headline."""
    sure = found.defects[~(flags := is_doubtful(found.defects))]
    paragraphs = [] if sure.empty else [_places(found, sure), _depths(found, sure)]
    if flags.any() and not found.doubt:
        doubtful = found.defects[flags]
        paragraphs.insert(
            1,
            f"Doubtful, and perhaps a false alarm: {wording.numbers(doubtful['defect'])}. "
            f"These {wording.area(doubtful['area'].sum(), found.pixel_size)} are in no total.",
        )
    if found.doubt:
        paragraphs.insert(0, f"Do not rely on the map. {REMEDIES[found.doubt]}")
    else:
        unsaid = (words for words in (far_side(found), promise(found)) if words)
        paragraphs += [words for words in unsaid if words not in defect_headline(found)]
    paragraphs += filter(None, [reach_of_needed(found)])
    if found.left_out:
        paragraphs.append(
            f"Not counted or shown, by choice of kinds: {count_kinds(found.left_out)}."
        )
    if found.surroundings.mean() > 0.01:
        paragraphs.append(
            f"{found.surroundings.mean():.0%} of the image was not examined: it shows the object's "
            "surroundings, lies in shadow, or was not in view throughout."
        )
    return paragraphs


def _places(found: DefectMap, table: pd.DataFrame) -> str:
    pixel_size = found.pixel_size
    largest = next(table.nlargest(1, "area").itertuples())
    places, cover, it = ("one place", "It covers", "It")
    if len(table) > 1:
        places, cover = f"{len(table):,} places", "They cover"
        it = f"The largest, number {largest.defect},"
    return (
        f"In {places}, heat flows differently below the surface. "
        f"{cover} {wording.area(table['area'].sum(), pixel_size)} of the "
        f"{wording.area(found.examined.sum(), pixel_size)} examined. {it} is about "
        f"{wording.length(largest.length, pixel_size, 3)} long and "
        f"{wording.length(largest.width, pixel_size, 3)} wide, and lies at the "
        f"{wording.whereabouts(largest.row, largest.col, found.found.shape)} of the image."
    )


def _depths(found: DefectMap, table: pd.DataFrame) -> str:
    if found.diffusivity is None:
        return "Depths are not given, since the material's diffusivity was not supplied."
    depths = table["depth_mm"].dropna()
    if depths.empty:
        return "The recording cannot tell the depth."
    low, high = (wording.number(depth, 2) for depth in (depths.min(), depths.max()))
    span = low if low == high else f"{low} to {high}"
    is_all = len(depths) == len(table)
    known = "" if is_all else f" for the {len(depths)} whose depth can be told"
    return f"The estimated depth is {span} mm{known}, if the diffusivity given is right."
