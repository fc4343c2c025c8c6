"""ImageJ's regions of interest, as a mask of the pixels whose centres they hold."""

from pathlib import Path

import numpy as np
import scipy  # which loads interpolate only when it is used
from PIL import Image, ImageDraw
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiread
from skimage.measure import points_in_poly

_OUTLINES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_STROKES = (ROI_TYPE.POINT, ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE)
MOVE, CLOSE = 0, 4  # steps of a path; between them, each is the degree of its Bezier curve
N_POINTS = 24  # for each piece of a curve


def read_regions(path: Path, shape: tuple[int, int], strokes: bool = False) -> np.ndarray:
    """Return the union of the regions in a .roi file or a zip of them.

    With ``strokes``, points and lines count too, as the pixels that they touch.
    """
    found = roiread(path)
    rows, cols = np.ogrid[: shape[0], : shape[1]]
    mask = np.zeros(shape, bool)
    for region in found if isinstance(found, list) else [found]:
        # ImageJ's coordinates are those of pixel corners.
        is_stroke = strokes and region.roitype in _STROKES
        inside = _touched(region, shape) if is_stroke else _holds(region, cols + 0.5, rows + 0.5)
        if not inside.any():
            raise ValueError(
                f"Region {region.name!r} covers no pixel of frames of shape {tuple(shape)}. Draw "
                "it on a frame of this recording, at its own size."
            )
        mask |= inside
    return mask


def _touched(region: ImagejRoi, shape: tuple[int, int]) -> np.ndarray:
    picture = Image.new("1", shape[::-1])
    pen, points = ImageDraw.Draw(picture), np.rint(region.coordinates()).ravel().tolist()
    (pen.point if region.roitype == ROI_TYPE.POINT else pen.line)(points, fill=1)
    return np.asarray(picture)


def _holds(region: ImagejRoi, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if region.multi_coordinates is not None:
        return _within(_trace(region.multi_coordinates.tolist()), x, y)
    if region.roitype in _OUTLINES:
        points = np.asarray(region.coordinates(), float)
        is_smooth = region.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2
        return _within([_spline(points) if is_smooth else points], x, y)
    if region.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        raise ValueError(
            f"Region {region.name!r} is a {region.roitype.name.lower()}, which has no area. Use a "
            "rectangle, an oval, a polygon or a freehand outline."
        )
    left, top = float(region.left), float(region.top)
    width, height = float(region.right - region.left), float(region.bottom - region.top)
    if region.subpixelrect:
        left, top, width, height = region.xd, region.yd, region.widthd, region.heightd
    dx, dy = np.abs(x - left - width / 2), np.abs(y - top - height / 2)
    # An oval is a rectangle whose rounded corners meet.
    arc_x, arc_y = (min(region.rounded_rect_arc_size, size) / 2 for size in (width, height))
    if region.roitype == ROI_TYPE.OVAL:
        arc_x, arc_y = width / 2, height / 2
    inside = (dx <= width / 2) & (dy <= height / 2)
    if min(arc_x, arc_y) > 0:
        into_x = np.maximum(dx - width / 2 + arc_x, 0) / arc_x
        into_y = np.maximum(dy - height / 2 + arc_y, 0) / arc_y
        inside &= into_x**2 + into_y**2 <= 1
    return inside


def _spline(points: np.ndarray) -> np.ndarray:
    """Return the closed spline of Edit > Selection > Fit Spline, with knots as ImageJ has them."""
    closed = np.vstack([points, points[:1]])
    lengths = np.maximum(np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1)), 0.001)
    knots = np.concatenate([[0], np.cumsum(lengths)])
    spline = scipy.interpolate.CubicSpline(knots, closed, bc_type="periodic")
    return spline(np.linspace(0, knots[-1], N_POINTS * len(points)))


def _trace(path: list[float]) -> list[np.ndarray]:
    """Return the outlines of a composite region, of which roifile reads only straight ones."""
    outlines: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        step = int(path[at])
        if not MOVE <= step <= CLOSE:
            raise LookupError(f"a path with the unknown step {step}")
        n_points = 0 if step == CLOSE else max(step, 1)
        points = np.reshape(path[at + 1 : at + 1 + 2 * n_points], (n_points, 2))
        if step == MOVE:
            outlines.append([])
        elif n_points > 1:
            controls = np.vstack([outlines[-1][-1], points])
            curve = scipy.interpolate.BPoly(controls[:, None], [0, 1])
            points = curve(np.linspace(0, 1, N_POINTS)[1:])
        outlines[-1].extend(points)
        at += 1 + 2 * n_points
    return [np.array(outline) for outline in outlines]


def _within(outlines: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Apply the even-odd rule, by which an outline within another is a hole."""
    x, y = np.broadcast_arrays(x, y)
    points = np.column_stack([x.ravel(), y.ravel()])
    inside = np.zeros(x.size, bool)
    for outline in outlines:
        inside ^= points_in_poly(points, outline)
    return inside.reshape(x.shape)
