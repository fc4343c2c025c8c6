"""Reading a photograph, and aligning a result with it."""

import base64
import io
import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from PIL import Image

from thermoskl.core.errors import ParameterError, in_context
from thermoskl.io.photographs import Photograph, as_rgb, read_photograph
from thermoskl.io.points import read_positions
from thermoskl.placement.alignment import Alignment
from thermoskl.placement.geometry import move, resizing
from thermoskl.placement.lens import Lens, Warp
from thermoskl.placement.photograph import find_in_photo, refit
from thermoskl.placement.picked import fit_to_points
from thermoskl.placement.pictures import Picture
from thermoskl.report.photo import AlignedPhoto

MAX_SIDE = 3000  # pixels that are kept of a photograph
COLUMNS = ["x", "y", "photo_x", "photo_y"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    """A photograph as RGB, reduced from its own ``shape`` if large.

    ``readings`` are the ways to read any point pairs, in the reduced pixels.
    """

    name: str
    pixels: np.ndarray
    shape: tuple[int, ...]
    readings: list[np.ndarray]

    @classmethod
    def open(cls, photo: Any, points: Any) -> Self | None:
        """Read both, before an analysis that a mistake in them should not wait for."""
        if photo is None:
            if points is not None:
                raise ParameterError("$photo_points needs $photo.", photo_points=..., photo=...)
            return None
        if points is not None:
            points = read_positions(points, "photo_points", COLUMNS).to_numpy(float)
        if isinstance(photo, str | PathLike):
            photograph = read_photograph(Path(photo).expanduser())
        else:
            photograph = Photograph("the photograph", np.asarray(photo))
        pixels = photograph.pixels
        if (
            pixels.ndim not in (2, 3)
            or min(pixels.shape[:2]) < 16
            or pixels.dtype.kind not in "buif"
        ):
            message = "$photo must be a picture's path, or an image of at least 16 x 16 pixels."
            raise ParameterError(message, photo=...)
        pixels, shape = as_rgb(pixels), pixels.shape[:2]
        if (zoom := MAX_SIDE / max(shape)) < 1:
            pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        readings = [
            np.hstack([points[:, :2], move(resizing(shape, pixels.shape), places)])
            for places in ([] if points is None else photograph.readings(points[:, 2:]))
        ]
        return cls(photograph.name, pixels, shape, readings)

    def align(self, surface: np.ndarray, exact: np.ndarray | None = None) -> AlignedPhoto:
        """Find an image of the surface in the photograph; ``exact`` flags its truest part."""
        log.info("Aligning the photograph")
        view, picture = Picture(surface), Picture(self.pixels.astype(np.float32))
        if self.readings:
            try:
                alignment = fit_to_points(view, picture, *self.readings)
            except ValueError as error:
                height, width = self.shape
                context = f"Cannot align {self.name}, of {width} by {height} pixels. "
                raise in_context(context, error) from None
        elif found := find_in_photo(view, picture):
            alignment = found
        else:
            raise ParameterError(
                f"The thermal view cannot be found in {self.name} beyond doubt: too little paint "
                "shows in both, it repeats, the object is not flat, or it is another place. Run "
                "without $photo, pick four or more points in surface.png and in the photograph, "
                "and pass them as $photo_points.",
                photo=...,
                photo_points=...,
            )
        if exact is not None and exact.any() and not alignment.is_from_points:
            alignment = refit(Picture(np.where(exact, surface, np.nan)), picture, alignment)
        warp = alignment.warp.resized(surface.shape, self.shape)
        return AlignedPhoto(self.name, self.pixels, alignment._replace(warp=warp))


def photo_to_json(photo: AlignedPhoto, earlier: AlignedPhoto | None) -> dict[str, Any]:
    """Return an aligned photograph as plain values, with its pixels unless they are as earlier."""
    alignment, warp = photo.alignment, photo.alignment.warp
    values = {
        "name": photo.name,
        "source": [list(map(int, warp.source.shape)), float(warp.source.barrel)],
        "matrix": warp.matrix.tolist(),
        "target": [list(map(int, warp.target.shape)), float(warp.target.barrel)],
        "errors": _listed(alignment.errors),
        "hidden": _listed(alignment.hidden),
        "is_from_points": bool(alignment.is_from_points),
    }
    if earlier is None or not np.array_equal(earlier.pixels, photo.pixels):
        Image.fromarray(photo.pixels).save(file := io.BytesIO(), "jpeg", quality=92)
        values["jpeg"] = base64.b64encode(file.getvalue()).decode()
    return values


def photo_from_json(values: dict[str, Any], earlier: Any) -> AlignedPhoto:
    """Undo `photo_to_json`."""
    source, target = (Lens(tuple(values[end][0]), values[end][1]) for end in ("source", "target"))
    errors, hidden = (np.array(values[name], float) for name in ("errors", "hidden"))
    warp = Warp(source, np.array(values["matrix"]), target)
    if "jpeg" in values:
        file = io.BytesIO(base64.b64decode(values["jpeg"]))
        pixels = np.asarray(Image.open(file, formats=["jpeg"]))
    else:
        pixels = earlier.pixels
    alignment = Alignment(warp, errors, values["is_from_points"], hidden)
    return AlignedPhoto(values["name"], pixels, alignment)


def _listed(errors: Any) -> Any:
    """Return errors as lists, with None for those that JSON cannot hold."""
    return np.where(np.isfinite(errors), np.round(errors, 3), np.array(None)).tolist()
