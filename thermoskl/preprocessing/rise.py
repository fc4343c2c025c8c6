"""The rise above the cold level, for what needs only a little of it: no second cube is made."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from thermoskl._streaming.groups import group_means
from thermoskl.core.table import as_table


@dataclass(frozen=True)
class Rise:
    """A rise as its two terms: ``heated``, a view of the frames from the onset, less ``baseline``.

    What ignores each curve's level can take ``heated`` as it is. ``baseline`` has a value for each
    row, or is None if there is nothing to subtract.
    """

    heated: pd.DataFrame
    baseline: np.ndarray | None = None

    def means(self, regions: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return the times, and the mean rise for each number in an image, but for negatives."""
        table = as_table(self.heated)
        labels = regions[table.positions.row, table.positions.col].astype(int)
        numbers = np.flatnonzero(np.bincount(labels[labels >= 0]))
        codes = np.where(labels < 0, -1, np.searchsorted(numbers, labels))
        means = group_means(table.values, codes, len(numbers))
        if self.baseline is not None:
            means = means - group_means(self.baseline[:, None], codes, len(numbers))
        return table.times, dict(zip(numbers.tolist(), means, strict=True))
