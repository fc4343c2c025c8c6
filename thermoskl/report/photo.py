"""A map over a photograph: in the page, and in the photograph's own perspective."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from thermoskl.placement.alignment import Alignment
from thermoskl.placement.geometry import zoom_at
from thermoskl.placement.lens import remap
from thermoskl.report.alignment import describe_error
from thermoskl.report.content import Background, MapPanel
from thermoskl.report.map_figure import draw_findings, draw_outlines

PAGE_SIDE = 1200  # pixels of the photograph under the page's map
LEAST_SIDE = 1000  # and of the saved picture, so that its numbers can be read


@dataclass(frozen=True)
class AlignedPhoto:
    """A photograph, of which ``pixels`` may be a reduced copy, and where a map lies in it."""

    name: str
    pixels: np.ndarray = field(repr=False)
    alignment: Alignment = field(repr=False)

    @property
    def error(self) -> float:
        """The error where it is greatest, in the map's pixels; NaN if it is unknown."""
        return self.alignment.error

    @property
    def matrix(self) -> np.ndarray:
        """From the map's (x, y, 1) to the photograph's; the nearest one, if a lens distorts."""
        return self.alignment.warp.nearest_matrix()

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Return where (n_points, 2) of the map's x and y lie in the upright photograph."""
        return self.alignment.warp(np.asarray(points, float))

    def background(self, examined: np.ndarray) -> Background:
        """Return the photograph as the thermal camera saw it, faded where nothing was examined."""
        shape = examined.shape
        height, width = np.ceil(np.multiply(shape, PAGE_SIDE / max(shape))).astype(int).tolist()
        warp = self.alignment.warp.resized((height, width), self.pixels.shape)
        zoom = zoom_at(warp.matrix, warp.source.centre)
        pixels = cv2.GaussianBlur(self.pixels, (0, 0), zoom / 2) if zoom > 1.5 else self.pixels
        flat = remap(pixels, warp.places(), borderValue=[200] * 3)
        whole = ndimage.maximum_filter(examined, 3)  # which hides bad pixels
        veil = 0.7 * cv2.resize((~whole).astype(np.float32), (width, height))[..., None]
        faded = " and faded where nothing was examined" if not whole.all() else ""
        return Background(
            (255 * veil + (1 - veil) * flat).astype(np.uint8), f"{self.name}, straightened{faded}"
        )

    def describe(self, pixel_size: float | None) -> str:
        """Say how the photograph was aligned, and how well."""
        warp, is_from_points = self.alignment.warp, self.alignment.is_from_points
        means = "the point pairs given" if is_from_points else "the paint that shows in both"
        sentences = [f"The map was aligned with {self.name} by {means}."]
        if is_from_points:
            sentences.append("Too little paint shows in both to confirm them.")
        # The two lenses are hard to tell apart, so only what they do together is stated.
        if warp.source.barrel or warp.target.barrel:
            sentences.append("The lenses' distortion was allowed for.")
        if np.isnan(self.error):
            sentences.append("The alignment's error is unknown: a fifth pair would tell it.")
        else:
            sentences.append(describe_error(self.alignment, pixel_size))
        return " ".join(sentences)

    def save_under(self, panel: MapPanel, path: Path) -> None:
        """Draw a map, its outlines and its numbers over the photograph."""
        zoom = max(1, LEAST_SIDE / max(self.pixels.shape))
        pixels = cv2.resize(self.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        warp = self.alignment.warp.resized(panel.regions.shape, pixels.shape)
        places = warp.inverse.places()
        colors = remap(panel.colors, (places + 0.5) * len(panel.colors) / len(panel.regions) - 0.5)
        frame = ndimage.binary_fill_holes(np.isfinite(panel.map.values))
        frame, regions = (
            remap(image.astype(np.uint16), places, cv2.INTER_NEAREST)
            for image in (frame, panel.regions)
        )
        draw_outlines(picture := Image.fromarray(pixels), frame, 2)
        draw_findings(picture, Image.fromarray(colors), 0.5, regions, panel)
        picture.save(path, quality=92)
