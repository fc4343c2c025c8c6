"""A splitter that holds out whole defects."""

import warnings
from typing import Any

import numpy as np

from thermoskl.core.parameters import check_integer
from thermoskl.core.seeding import Seed
from thermoskl.core.table import Table
from thermoskl.model_selection.patches import PATCH_SIZE, RIM, PatchGroupKFold
from thermoskl.model_selection.regions import find_sound, number_defects


class DefectGroupKFold(PatchGroupKFold):
    """K-fold cross-validation that holds out whole defects, for classes and for numbers.

    A defect is a region of pixels that are not sound, joined by a side or a corner. It stays in
    one fold, together with its rim, into which its heat spreads. The rest is dealt in square
    patches, so every fold has defects and sound material. Both come from y and X's index, so a
    nested search needs no ``groups``. If given, they number the defects in y's place.

    y may hold classes, or a number such as the depth. X may hold the defects' pixels alone.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds; at most the number of defects.
    patch_size : int, default=10
        Side of a sound patch in pixels.
    gap : int, default=0
        Pixels within this many rows and columns of a test pixel leave the training set.
    rim : int, default=5
        Sound pixels within this many rows and columns of a defect go with the nearest defect.
    sound : label or None, default="auto"
        The value of y on sound material; NaN always counts as sound. "auto" takes the value that
        surrounds the others, if one does. With None, every pixel with a value is on a defect.
    random_state : int, RandomState or None, default=0
        Seeds the dealing. The default gives the same folds on every call; None gives new ones.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((2, 20, 60)), [0, 1]).to_pixels()
    >>> depth = np.full((20, 60), np.nan)
    >>> depth[5:15, 5:25], depth[5:15, 35:55] = 0.002, 0.004
    >>> y = tk.from_image(depth, X)
    >>> folds = tk.DefectGroupKFold(2).split(X, y)
    >>> sorted(y.iloc[test].dropna().unique().tolist() for _, test in folds)
    [[0.002], [0.004]]
    """

    stratify = True

    def __init__(
        self,
        n_splits: int = 5,
        patch_size: int = PATCH_SIZE,
        gap: int = 0,
        *,
        rim: int = RIM,
        sound: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits, minimum=2)
        self.patch_size = patch_size
        self.gap = gap
        self.rim = rim
        self.sound = sound
        self.random_state = random_state

    def _defects(self, table: Table, y: Any, groups: Any) -> np.ndarray | None:
        if groups is not None:
            return super()._defects(table, y, groups)
        if y is None:
            raise ValueError("DefectGroupKFold finds the defects in y, so pass y to split.")
        return number_defects(~find_sound(y, table.positions, self.sound), table.positions)

    def _check_classes(self, spread: np.ndarray, classes: np.ndarray, needed: int) -> None:
        if spread.min() < needed:
            warnings.warn(
                f"Class {classes.tolist()[spread.argmin()]!r} lies in only {spread.min()} "
                f"defect(s) or patches, so some of the {needed} folds lack it.",
                stacklevel=2,
            )
