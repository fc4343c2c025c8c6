"""A table of the defects in a mask: where they are, how large, how clear and how deep."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import expit

from thermoskl.core.millimetres import to_millimetres
from thermoskl.core.parameters import check_positive
from thermoskl.core.reshaping import from_image
from thermoskl.core.table import Table, align_target, as_table
from thermoskl.detection.analysis import Analysis, analysis_of, pixel_table, require_recordings
from thermoskl.detection.measuring.contrast import SoundReference
from thermoskl.detection.measuring.depth import judge_depth
from thermoskl.detection.measuring.echo_fit import EchoFit
from thermoskl.detection.network.findings import label_regions, name_kinds
from thermoskl.detection.physics.residuals import masked_areas
from thermoskl.simulation.materials import diffusivity_of

COLUMNS = [
    "recording", "defect", "row", "col", "area", "diameter", "area_mm2", "diameter_mm",
    "contrast", "cnr", "time", "depth_mm", "depth_error_mm", "depth_note",
    "confidence", "touches_border", "length", "width", "length_mm", "width_mm", "orientation",
    "x_mm", "y_mm", "kind", "kind_confidence", "diffusion_time",
]  # fmt: skip
TYPES = dict.fromkeys(COLUMNS[6:], float) | {"depth_note": str, "kind": str, "touches_border": bool}
CURVE_COLUMNS = ["recording", "defect", "time", "measured", "sound", "noise"]
MOST_FLAGGED = 0.9  # of a recording; more leaves nothing to measure the defects against
FAINTEST = 0.25  # the least probability of a defect at which its depth is given
MAX_PIXEL_SIZE = 0.1  # metres; more is a size in millimetres
MAX_DIFFUSIVITY = 2e-3  # m^2/s, above diamond's; more is a value in mm^2/s


def describe_defects(
    X: pd.DataFrame | Analysis,
    mask: ArrayLike | Mapping[Hashable, ArrayLike],
    pixel_size: float | Mapping[Hashable, float] | None = None,
    diffusivity: float | str | Mapping[Hashable, float | str] | None = None,
    *,
    return_curves: bool = False,
    max_share: float = MOST_FLAGGED,
) -> Any:
    r"""Measure each defect of a mask: its kind, position, size, contrast and depth.

    A defect is a region of pixels joined by a side or a corner. Its reference is not another
    area, which has other pigments and other light, but what its own pixels would show over sound
    material, from the model behind :class:`DefectDetector`.

    An echo from depth :math:`L` grows as :math:`\exp(-L^2 / (\alpha t))`. The detector's network
    reads the depth from that delay, and the kind from the echo's size and shape. Where the echo
    of one buried layer fits the curve, that fit refines the depth.

    Parameters
    ----------
    X : DataFrame or Analysis
        A raw pixel table of one or more whole recordings.
    mask : array-like of shape (height, width) or (n_pixels,), or dict of images
        Non-zero on defects: an image, predictions for the rows of X, or an image for each
        recording's name.
    pixel_size : float or dict, optional
        The side of a pixel on the object, in metres. Here and below, a dict has a value for each
        recording's name.
    diffusivity : float, str or dict, optional
        Of the material above the defects, through its thickness, in m^2/s; or that material's name.
    return_curves : bool, default=False
        Also return each defect's curve against its sound reference.
    max_share : float, default=0.9
        A mask that covers more of a recording is refused, as probably inverted.

    Returns
    -------
    defects : DataFrame
        A row for each defect, with the columns:

        ``recording``, ``defect``
            The recording's name, and a number from 1 in the order of a scan by rows.
        ``row``, ``col``, ``area``, ``diameter``
            In pixels: the centroid, the area, and the diameter of a disc of that area.
        ``x_mm``, ``y_mm``, ``area_mm2``, ``diameter_mm``
            The same on the object; NaN without `pixel_size`. x and y count from the image's lower
            left corner, with y upwards, as in the saved maps and outlines.
        ``kind``, ``kind_confidence``
            "gap" (a detachment, a delamination or a hole), "insulating" or "conducting" (another
            material at that depth), or "unknown"; and the probability that it is a real defect of
            that kind. A fill that reaches the surface is "unknown".
        ``contrast``
            The centre's largest excess over sound material, in the recording's unit. It is
            positive over an insulating defect and negative over a conducting one. It is NaN, with
            ``time``, where the frames cannot tell it from paint.
        ``cnr``
            The contrast-to-noise ratio: that excess over the robust standard deviation of the sound
            pixels, once the pigments are removed, at the moment when the ratio is largest.
        ``time``
            When ``contrast`` is reached, in seconds on the recording's clock.
        ``depth_mm``, ``depth_error_mm``
            The median depth of the defect's top and one standard deviation, if `diffusivity` is
            right. NaN where the recording cannot tell. A fill's is that of its lower face.
        ``depth_note``
            Why there is no depth, such as "shallower than 0.3 mm", or an empty string.
        ``diffusion_time``
            Its depth^2 / diffusivity in seconds, which needs no `diffusivity`. For a defect that is
            too shallow to time, it is an upper bound.
        ``confidence``
            `DefectDetector`'s probability that the region is on a real defect.
        ``touches_border``
            Whether it reaches the edge of the examined area, so that it may be larger.
        ``length``, ``width``, ``length_mm``, ``width_mm``, ``orientation``
            The extents along its long and its short axis, in pixels and on the object, and the
            long axis's degrees anticlockwise from the horizontal, from -90 to 90.
    curves : DataFrame
        Only with `return_curves`. A row for each defect and time bin, with the columns
        ``recording``, ``defect``, ``time``, and the rise of the defect's centre as ``measured``
        and as it would be if ``sound``. Without cold frames, both count from the coolest bin.
        ``noise`` is the standard deviation of their difference on one sound pixel.

    Examples
    --------
    >>> import thermoskl as tk
    >>> void = {"row": 24, "col": 24, "diameter": 0.05, "depth": 0.005}
    >>> mural = tk.datasets.make_mural((48, 48), 150, defects=[void], random_state=0)
    >>> X = mural.recording.to_pixels()
    >>> table = tk.describe_defects(X, mural.mask, mural.pixel_size, mural.diffusivity)
    >>> table[["row", "col", "diameter_mm", "depth_mm"]].round()
        row   col  diameter_mm  depth_mm
    0  24.0  24.0         50.0       5.0
    """
    table = as_table(pixel_table(X), "describe_defects", own_clocks=True)
    require_recordings(table)
    names = table.positions.names
    sizes = _for_each(names, "pixel_size", pixel_size)
    materials = map(diffusivity_of, _for_each(names, "diffusivity", diffusivity))
    metres = np.array([check_pixel_size(size) for size in sizes])
    speeds = [
        1e3 * np.sqrt(_in_si_units("diffusivity", one, MAX_DIFFUSIVITY, "m^2/s"))
        for one in materials
    ]
    is_defect = _defect_rows(mask, pixel_table(X), table)

    described = [
        defect
        for (rows, recording), speed in zip(table.recordings(), speeds, strict=True)
        if is_defect[rows].any()
        for defect in _describe(analysis_of(X, recording), is_defect[rows], speed, max_share)
    ]
    rows, curves = [row for row, _ in described], [curve for _, curve in described]
    defects = pd.DataFrame(rows, columns=COLUMNS).astype(TYPES)
    owners = [names.index(name) for name in defects["recording"]]
    defects = _in_millimetres(defects, np.array(table.positions.shapes)[owners, 0], metres[owners])
    defects.loc[np.isnan(speeds)[owners], "depth_note"] = "no diffusivity was given"
    return (defects, join_curves(curves)) if return_curves else defects


def _for_each(names: list[Hashable], parameter: str, value: Any) -> list[Any]:
    """Return a parameter's value for each recording, from one value or a dict of them."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    if missing := [name for name in names if name not in value]:
        raise ValueError(f"There is no {parameter} for the recordings {missing}; got {[*value]}.")
    return [value[name] for name in names]


def join_curves(curves: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the table of all the defects' curves, which has its columns even if it is empty."""
    return pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(columns=CURVE_COLUMNS)


def check_pixel_size(pixel_size: float | None) -> float:
    """Return it in metres, or NaN for None."""
    return _in_si_units("pixel_size", pixel_size, MAX_PIXEL_SIZE, "metres")


def add_millimetres(defects: pd.DataFrame, height: Any, pixel_size: float | None) -> pd.DataFrame:
    """Fill in a table's sizes and places on the object, from those in an image of this height."""
    return _in_millimetres(defects, height, check_pixel_size(pixel_size))


def _in_millimetres(defects: pd.DataFrame, height: Any, metres: Any) -> pd.DataFrame:
    millimetres = 1e3 * metres
    lengths = {
        f"{size}_mm": defects[size] * millimetres for size in ("diameter", "length", "width")
    }
    x, y = to_millimetres(defects["row"], defects["col"], height, metres)
    return defects.assign(area_mm2=defects["area"] * millimetres**2, **lengths, x_mm=x, y_mm=y)


def _describe(
    analysis: Analysis, is_defect: np.ndarray, speed: float, max_share: float
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the row and the curves of each defect in one recording.

    ``speed`` is the root of the diffusivity, in millimetres per root second.
    """
    if (share := min(is_defect.sum() / analysis.seen.sum(), 1)) > max_share:
        raise ValueError(
            f"The mask covers {share:.0%} of the recording, which leaves no sound "
            "material to compare with. It must be non-zero on the defects, and zero elsewhere."
        )
    cropped, mask = analysis.cropped, np.zeros_like(analysis.seen)
    mask[analysis.pixels] = is_defect
    regions = label_regions(mask)
    inside, logits = regions > 0, analysis.uncrop(cropped.weighed(), -np.inf)
    confidence = expit(
        np.float64(ndimage.maximum(logits[inside], regions[inside], np.arange(regions.max()) + 1))
    )
    shares = np.array([analysis.uncrop(image, 0) for image in cropped.kinds])
    kinds, kind_confidence = name_kinds(shares, regions, confidence, cropped.calibration)
    depths, errors = (analysis.uncrop(image, 1) for image in (cropped.depth, cropped.depth_error))
    examined = analysis.is_object & analysis.table.positions.present(0)
    at_border = set(regions[border_of(examined | mask)])
    reference = SoundReference(analysis, mask)
    fit = EchoFit(cropped.model.filters, analysis.bins, reference.mean_curve())
    for number, pixels in ndimage.value_indices(regions, ignore_value=0).items():
        identity = {"recording": analysis.table.positions.names[0], "defect": int(number)}
        kind, chance = str(kinds[number - 1]), confidence[number - 1]
        root, error = float(np.median(depths[pixels])), float(np.median(errors[pixels]))
        if kind != "unknown":  # a fill's echo is not that of a buried layer
            root = fit.refine(reference.residual(pixels), kind != "conducting", root, error)
        depth = judge_depth(root, error, chance > FAINTEST, analysis.bins)
        # An echo may be there from the first frame if it is of no known kind, or came from behind.
        shallowest = np.quantile(depths[pixels] * np.exp(-2 * errors[pixels]), 0.25)
        is_buried = chance <= FAINTEST or not (kind == "unknown" or analysis.bins.is_transmitted)
        measures, curve = reference.measure(pixels, is_buried * shallowest**2)
        judged = {
            "confidence": chance,
            "touches_border": number in at_border,
            "kind": kind,
            "kind_confidence": kind_confidence[number - 1],
            "depth_mm": speed * depth.value,
            "depth_error_mm": speed * depth.error,
            "diffusion_time": np.fmin(depth.value, depth.bound) ** 2,
            "depth_note": depth.note.format(bound=speed * depth.bound),
        }
        yield identity | geometry(*pixels) | measures | judged, pd.DataFrame(identity | curve)


def border_of(examined: np.ndarray) -> np.ndarray:
    """Flag the pixels beside the image's edge, or beside an area that was not examined."""
    return ndimage.maximum_filter(masked_areas(examined), 3, mode="constant", cval=True)


def geometry(row: np.ndarray, col: np.ndarray) -> dict[str, float]:
    """Return the columns that rest on some pixels' positions alone."""
    points = (col - col.mean()) - 1j * (row - row.mean())
    angle = np.angle(np.mean(points**2)) / 2
    upright = points * np.exp(-1j * angle)
    if np.ptp(upright.imag) > np.ptp(upright.real):  # the moments of a nearly round area mislead
        angle, upright = angle - np.copysign(np.pi / 2, angle), 1j * upright
    # The outline lies beyond the outermost pixels' centres, by less along a slanting axis.
    rim = np.abs(np.cos(2 * angle)) / 2 + 0.5
    return {
        "row": row.mean(),
        "col": col.mean(),
        "area": len(row),
        "diameter": 2 * np.sqrt(len(row) / np.pi),
        "length": np.ptp(upright.real) + rim,
        "width": np.ptp(upright.imag) + rim,
        "orientation": np.degrees(angle),
    }


def _defect_rows(mask: Any, X: pd.DataFrame, table: Table) -> np.ndarray:
    """Return whether each row is on a defect, from an image or from values per pixel."""
    is_image = isinstance(mask, Mapping) or np.ndim(mask) == 2
    values = align_target(from_image(mask, X) if is_image else mask, table, "mask")
    if values.dtype.kind not in "biuf" or np.any(values % 1 > 0):
        raise ValueError(
            "mask must hold booleans or whole numbers, non-zero on defects. Compare scores with "
            "a threshold, or labels with the defects' label, first."
        )
    return np.nan_to_num(values) != 0


def _in_si_units(name: str, value: float | None, largest: float, unit: str) -> float:
    if value is None:
        return np.nan
    if check_positive(name, value) >= largest:
        raise ValueError(
            f"{name} must be in {unit}, and {value:g} is too large for that. "
            "Convert it from millimetres."
        )
    return value
