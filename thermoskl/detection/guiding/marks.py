"""Taps and scribbles: spots that someone knows to be defective or sound."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from thermoskl.core.table import Table, align_target
from thermoskl.detection.network.findings import label_regions

UNKNOWN, SOUND, DEFECTIVE = -1, 0, 1
BRUSH = 4  # pixels along a mark's edge that are ignored, since a brush is not precise
SLACK = 2  # pixels by which a mark may miss an outline
MOST_ASTRAY = 0.25  # of a scribble that still fits a map


def checked_labels(y: ArrayLike | None, table: Table) -> np.ndarray:
    """Return y in the order of the table's rows, if it holds only the three labels."""
    labels = align_target(y, table)
    if not np.isin(labels, (UNKNOWN, SOUND, DEFECTIVE)).all():
        raise ValueError(
            "y must be 1 on a defect, 0 on sound material and -1 where nothing is known; got "
            f"{pd.unique(labels)[:6].tolist()}."
        )
    return labels.astype(int)


@dataclass(frozen=True)
class Marks:
    """The middle of each mark: a dot's centre, a scribble's line, or an area's inside.

    ``pixels`` are the rows and columns, and ``owners`` each pixel's mark, counted from 0.
    ``is_defective`` has an entry for each mark.
    """

    pixels: tuple[np.ndarray, np.ndarray]
    owners: np.ndarray
    is_defective: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        """Take each joined area of one label for a mark; the defective ones come first."""
        from skimage.morphology import skeletonize  # slow to import, and most runs have no marks

        defective, sound = (label_regions(labels == label) for label in (DEFECTIVE, SOUND))
        numbers = np.where(sound > 0, sound + defective.max(), defective)
        middles = np.zeros(labels.shape, bool)
        for area in defective > 0, sound > 0:
            middles |= skeletonize(area) | ndimage.minimum_filter(area, 2 * BRUSH + 1)
        rows, cols = np.nonzero(middles)
        return cls((rows, cols), numbers[middles] - 1, np.arange(numbers.max()) < defective.max())

    def __len__(self) -> int:
        return len(self.is_defective)

    def only(self, is_kept: np.ndarray) -> Self:
        """Return some of the marks."""
        chosen = is_kept[self.owners]
        return replace(
            self,
            pixels=(self.pixels[0][chosen], self.pixels[1][chosen]),
            owners=(np.cumsum(is_kept) - 1)[self.owners[chosen]],
            is_defective=self.is_defective[is_kept],
        )

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return each mark's mean of values that are given for ``pixels``."""
        return np.bincount(self.owners, values, len(self)) / np.bincount(self.owners)

    def places(self) -> np.ndarray:
        """Return the row and the column of a pixel on each mark, (2, n_marks)."""
        counts = np.bincount(self.owners)
        halfway = np.argsort(self.owners, kind="stable")[np.cumsum(counts) - (counts + 1) // 2]
        return np.array(self.pixels)[:, halfway]

    def astray(self, found: np.ndarray) -> np.ndarray:
        """Flag the ``pixels`` that are on the wrong side of a map's outlines."""
        near = ndimage.maximum_filter(found, 2 * SLACK + 1)
        return np.where(
            self.is_defective[self.owners], ~near[self.pixels], cores(found)[self.pixels]
        )

    def fit(self, found: np.ndarray) -> np.ndarray:
        """Flag the marks that agree with a map."""
        return self.means(self.astray(found)) <= MOST_ASTRAY

    def count_in(self, regions: np.ndarray, label: int) -> np.ndarray:
        """Return how many marks of one label lie in each region, with 0 for the background."""
        is_counted = self.is_defective[self.owners] == label
        pairs = np.unique([regions[self.pixels][is_counted], self.owners[is_counted]], axis=1)
        return np.bincount(pairs[0], minlength=regions.max() + 1)


def cores(found: np.ndarray) -> np.ndarray:
    """Flag the findings without their rims, which are narrower on the small ones."""
    regions = label_regions(found)
    radii = np.sqrt(np.bincount(regions.ravel()) / np.pi)
    rims = np.minimum(radii // 3, SLACK)[regions]
    return ndimage.distance_transform_cdt(found, "taxicab") > rims
