"""Small areas of a large map: from a drawn outline, and to and from JSON."""

from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from scipy import ndimage

from thermoskl.io.outlines import trace_outline

Box = tuple[slice, slice]


class Area(NamedTuple):
    """Some pixels of a map, as a ``mask`` of the least ``box`` that holds them."""

    box: Box
    mask: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, within: Box | None = None) -> Self:
        """Take the pixels of a mask of the whole map, or of a box ``within`` it."""
        top, left = (0, 0) if within is None else (side.start for side in within)
        [(rows, cols)] = ndimage.find_objects(mask.view(np.uint8)) if mask.any() else [NOWHERE]
        box = slice(top + rows.start, top + rows.stop), slice(left + cols.start, left + cols.stop)
        return cls(box, mask[rows, cols])

    @classmethod
    def drawn(cls, outline: Any, shape: tuple[int, ...]) -> Self:
        """Take the pixels whose centres lie within a polygon, or those of a mask."""
        if not isinstance(outline, shapely.Geometry):
            values = np.asarray(outline)
            if values.shape == shape and values.dtype.kind in "biu":
                return cls.of(values != 0)
            is_rows = values.ndim == 2 and values.shape[1] == 2 and values.dtype.kind in "iuf"
            if not (is_rows and len(values) >= 3 and np.isfinite(values).all()):
                raise ValueError(
                    "An outline must be three or more rows of (x, y) in pixels, a shapely polygon, "
                    f"or a boolean image of shape {shape}; got an array of shape {values.shape}."
                )
            outline = shapely.Polygon(values)
        # A line that is drawn by hand often crosses itself.
        outline = shapely.make_valid(outline)
        shapely.prepare(outline)
        corners = np.nan_to_num(np.reshape(outline.bounds, (2, 2))[:, ::-1])
        start, stop = np.clip(np.floor(corners) + np.c_[0:2], 0, shape).astype(int).tolist()
        box = slice(start[0], stop[0]), slice(start[1], stop[1])
        rows, cols = np.ogrid[box]
        return cls.of(shapely.intersects_xy(outline, cols, rows), box)

    @classmethod
    def from_runs(cls, runs: list[list[int]]) -> Self:
        """Undo `runs`."""
        if not runs:
            return cls(NOWHERE, np.zeros((0, 0), bool))
        (top, left, _), (bottom, _, right) = np.min(runs, 0).tolist(), np.max(runs, 0).tolist()
        mask = np.zeros((bottom + 1 - top, right - left), bool)
        for row, start, stop in runs:
            mask[row - top, start - left : stop - left] = True
        return cls((slice(top, bottom + 1), slice(left, right)), mask)

    def runs(self) -> list[list[int]]:
        """Return the row, the first column and the column after the last of each run of pixels."""
        rows, cols = np.nonzero(np.diff(np.pad(self.mask, [(0, 0), (1, 1)])))
        rows, cols = rows + self.box[0].start, cols + self.box[1].start
        return np.c_[rows[::2], cols[::2], cols[1::2]].tolist()

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        rows, cols = np.nonzero(self.mask)
        return rows + self.box[0].start, cols + self.box[1].start

    @property
    def outline(self) -> shapely.Geometry:
        """The shape along the pixels' sides, with their centres at whole numbers."""
        return trace_outline(self.mask, self.box[1].start - 0.5, self.box[0].start - 0.5)

    def equals(self, other: "Area | None") -> bool:
        return other is not None and self.box == other.box and np.array_equal(self.mask, other.mask)

    def where(self, is_kept: np.ndarray) -> Self:
        """Return the part that a mask of the same box flags."""
        return self.of(self.mask & is_kept, self.box)

    def within(self, box: Box) -> np.ndarray:
        """Return the pixels as a mask of a box that holds them."""
        mask = np.zeros([side.stop - side.start for side in box], bool)
        rows, cols = self.pixels
        mask[rows - box[0].start, cols - box[1].start] = True
        return mask

    def joined(self, other: "Area", is_added: bool = True) -> Self:
        """Return these pixels with those of another area, or without them."""
        rows, cols = (
            slice(min(own.start, its.start), max(own.stop, its.stop))
            for own, its in zip(self.box, other.box if other.size else self.box, strict=True)
        )
        own, its = self.within((rows, cols)), other.within((rows, cols))
        return self.of(own | its if is_added else own & ~its, (rows, cols))


NOWHERE: Box = slice(0, 0), slice(0, 0)


def areas_of(regions: np.ndarray) -> dict[int, Area]:
    """Return each numbered region of an image."""
    boxes = enumerate(ndimage.find_objects(regions), 1)
    return {number: Area(box, regions[box] == number) for number, box in boxes if box}


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> tuple[Box, Box]:
    """Return a box with a margin, as far as an image reaches, and the first box within it."""
    rows, cols = (
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, size in zip(box, shape, strict=True)
    )
    inner_rows, inner_cols = (
        slice(side.start - outer.start, side.stop - outer.start)
        for side, outer in zip(box, (rows, cols), strict=True)
    )
    return (rows, cols), (inner_rows, inner_cols)
