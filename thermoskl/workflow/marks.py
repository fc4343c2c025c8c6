"""Reading a user's taps and scribbles, and mapping a recording with their help."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from thermoskl.core.errors import ParameterError
from thermoskl.core.recording import check_image
from thermoskl.detection.defect_map import DefectMap
from thermoskl.detection.guiding.guided import remaining_doubt, vouch
from thermoskl.detection.guiding.marks import DEFECTIVE, SLACK, SOUND, UNKNOWN, Marks
from thermoskl.detection.network.findings import label_regions
from thermoskl.detection.sensitivity.construction import FarSide
from thermoskl.io.masks import read_labels, side_taken
from thermoskl.io.points import read_positions
from thermoskl.report import wording

TEXT = (".csv", ".tsv", ".txt")
MOST_DOTTED = 0.1  # of a picture; marks that cover more may be its background


def read_taps(defective: Any, sound: Any, shape: tuple[int, int]) -> np.ndarray:
    """Return an image with 1 where ``defective`` marks, 0 where ``sound`` does, and else -1."""
    is_hollow, is_sound = _read(defective, shape, "defective"), _read(sound, shape, "sound")
    if (both := np.argwhere(is_hollow & is_sound)).size:
        raise ParameterError(
            f"$defective and $sound both mark x = {both[0, 1]}, y = {both[0, 0]}. Give each its "
            "own marks, on an empty or transparent picture.",
            defective=...,
            sound=...,
        )
    if not (is_hollow | is_sound).any():
        message = "$defective and $sound mark nothing. Paint the dots white on black."
        raise ParameterError(message, defective=..., sound=...)
    return np.select([is_hollow, is_sound], [DEFECTIVE, SOUND], UNKNOWN)


def tap_table(
    defective: Any, sound: Any, shape: tuple[int, int], earlier: pd.DataFrame | None, last: int
) -> pd.DataFrame:
    """Return points as a table of marks, numbered on from the ``earlier`` ones and the ``last``."""
    rows = [
        (row, col, label)
        for points, name, label in ((defective, "defective", DEFECTIVE), (sound, "sound", SOUND))
        for row, col in ([] if points is None else _pixels(points, shape, name))
    ]
    if not rows:
        raise ParameterError("Give $defective or $sound as rows of x, y.", defective=..., sound=...)
    taken = set() if earlier is None else set(zip(earlier["row"], earlier["col"], strict=True))
    for row, col, _ in rows:
        if (row, col) in taken:
            raise ValueError(f"There is a mark at x = {col}, y = {row} already.")
        taken.add((row, col))
    first = max([last, *([] if earlier is None else earlier["mark"])]) + 1
    table = pd.DataFrame(rows, columns=["row", "col", "label"])
    return table.assign(mark=table.index + first, verdict="", held_out=False)


def credit_taps(found: DefectMap, marks: pd.DataFrame, taps: np.ndarray) -> list[str]:
    """Note in a map what the marks confirm and settle. Return a caveat if some were not used."""
    given = Marks.of(taps)
    regions = np.where(found.found, found.found, ndimage.maximum_filter(found.found, 2 * SLACK + 1))
    found.defects["marks"] = given.count_in(regions, DEFECTIVE)[1:]
    found.doubt = remaining_doubt(found.doubt, marks, found.score[found.examined] > 0)
    if vouch(marks):  # the layer that seemed to lie everywhere is the detachment
        found.sensitivity = replace(found.sensitivity, far_side=FarSide())
    n_unused = np.sum(given.means(ndimage.maximum_filter(found.examined, 3)[given.pixels]) == 0)
    if not n_unused:
        return []
    return [f"Not used, since outside the examined area: {wording.count(n_unused, 'mark')}."]


def _read(marks: Any, shape: tuple[int, int], name: str) -> np.ndarray:
    if marks is None:
        return np.zeros(shape, bool)
    if isinstance(marks, str | PathLike):
        is_text = Path(marks).suffix.lower() in TEXT
        return _read_points(marks, shape, name) if is_text else _read_picture(marks, shape, name)
    if isinstance(marks, pd.DataFrame) or np.shape(marks)[-1:] in ((2,), (0,)):
        return _read_points(marks, shape, name)
    return np.nan_to_num(check_image(marks, shape, name)) != 0


def _read_picture(path: Any, shape: tuple[int, int], name: str) -> np.ndarray:
    colours, guess = read_labels(path, shape, strokes=True)
    is_marked = colours != 0
    if guess and is_marked.mean() > MOST_DOTTED:
        message = f"{side_taken(path, colours, guess)} If you meant the rest, paint it in a colour."
        warnings.warn(message, stacklevel=4)
    # One colour for each mark only numbers them. Any other use of colours is ambiguous.
    if (n := len(np.unique(colours[is_marked]))) not in (0, 1, label_regions(is_marked).max()):
        raise ParameterError(
            f"{Path(path).name} has {n} colours, and all of them would count as ${name}. Save each "
            "kind of mark in one colour, on an empty or transparent picture of its own.",
            **{name: ...},
        )
    return is_marked


def _read_points(points: Any, shape: tuple[int, int], name: str) -> np.ndarray:
    image = np.zeros(shape, bool)
    for pixel in _pixels(points, shape, name):
        image[pixel] = True
    return image


def _pixels(points: Any, shape: tuple[int, int], name: str) -> Iterator[tuple[int, int]]:
    """Yield the row and the column of each point."""
    if not isinstance(points, str | PathLike) and len(points) == 0:
        return
    rows = points if isinstance(points, str | PathLike | pd.DataFrame) else np.atleast_2d(points)
    for x, y in read_positions(rows, name, ["x", "y"]).to_numpy(float):
        if not (-0.5 <= x < shape[1] and -0.5 <= y < shape[0]):
            raise ParameterError(
                f"${name} has a point at x = {x:g}, y = {y:g}, outside the image of {shape[1]} by "
                f"{shape[0]} pixels. Count pixels from its top left corner, x across and y down.",
                **{name: ...},
            )
        yield min(round(y), shape[0] - 1), min(round(x), shape[1] - 1)
