"""Splitters that keep neighbouring pixels, which are near copies, on one side."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import type_of_target

from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_integer
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import Table, align_target, as_table
from thermoskl.model_selection.folds import deal_folds, draw_test_patches

PATCH_SIZE = 10  # the mural paper's


class _PatchValidator(BaseCrossValidator):
    """Numbers the patches and applies the gap. A subclass chooses the test patches."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    n_splits: int
    patch_size: int
    gap: int
    stratify: bool

    def _test_patches(self, counts: np.ndarray, classes: np.ndarray) -> Iterator[np.ndarray]:
        """Yield a flag per patch for each split, given each patch's pixels by class."""
        raise NotImplementedError

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def split(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row numbers of each training set and test set.

        Parameters
        ----------
        X : DataFrame of shape (n_pixels, n_columns)
            A pixel table, whose index gives the patches.
        y : array-like of shape (n_pixels,), optional
            Classes to spread over the splits, in the order of X's rows.
        groups : array-like of shape (n_pixels,), optional
            Regions to keep whole instead of square patches, such as defects or recordings.
        """
        check_integer("gap", self.gap, minimum=0)
        table = as_table(X, type(self).__name__, own_clocks=True)
        if groups is None:
            groups = table.positions.patches(check_integer("patch_size", self.patch_size))
        patches = np.unique(align_target(groups, table, "groups"), return_inverse=True)[1]
        classes, labels = self._classes(y, table)
        counts = contingency_matrix(patches, labels)
        for test_patches in self._test_patches(counts, classes):
            test = test_patches[patches]
            train = ~(_widen(test, table, self.gap) if self.gap else test)
            if len(np.unique(labels[train])) < len(classes):
                raise ValueError(
                    f"With gap={self.gap}, a training set is left with no pixels of some class. "
                    "Use a smaller gap, larger patches or smaller test sets."
                )
            yield np.flatnonzero(train), np.flatnonzero(test)

    def _classes(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray]:
        if y is not None:
            y = _in_row_order(y, table)
        if y is None or not self.stratify or type_of_target(y) == "continuous":
            y = np.zeros(len(table.values))
        return np.unique(y, return_inverse=True)

    def _check_enough(self, counts: np.ndarray, classes: np.ndarray, needed: int) -> None:
        """Raise unless ``needed`` disjoint sets of patches can each hold every class."""
        name = type(self).__name__
        if len(counts) < needed:
            raise ValueError(
                f"{name} needs at least {needed} patches, and X has {len(counts)} at "
                f"patch_size={self.patch_size} (or in groups). Use a smaller patch_size."
            )
        spread = np.count_nonzero(counts, axis=0)
        if spread.min() < needed:
            raise ValueError(
                f"Class {classes.tolist()[spread.argmin()]!r} lies in only {spread.min()} "
                f"patch(es), so {name} cannot give it to each of {needed} sets. Use a smaller "
                "patch_size or fewer folds, label more of it, or set stratify=False."
            )


class PatchGroupKFold(_PatchValidator):
    """K-fold cross-validation over square patches, with every class in every fold.

    The patches come from X's index, so a nested search needs no ``groups``. Each patch goes to
    the fold that so far has the fewest pixels of its rarest class.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    patch_size : int, default=10
        Side of a patch in pixels. Patches at the right and bottom edges may be smaller.
    gap : int, default=0
        Pixels within this many rows and columns of a test pixel leave the training set.
    stratify : bool, default=True
        Whether to spread y's classes. A class in fewer than ``n_splits`` patches is an error.
    random_state : int, RandomState or None, default=0
        Seeds the dealing. The default gives the same folds on every call; None gives new ones.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((2, 20, 30)), [0, 1]).to_pixels()
    >>> [(len(train), len(test)) for train, test in tk.PatchGroupKFold(3).split(X)]
    [(400, 200), (400, 200), (400, 200)]
    """

    def __init__(
        self,
        n_splits: int = 5,
        patch_size: int = PATCH_SIZE,
        gap: int = 0,
        *,
        stratify: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits, minimum=2)
        self.patch_size = patch_size
        self.gap = gap
        self.stratify = stratify
        self.random_state = random_state

    def _test_patches(self, counts: np.ndarray, classes: np.ndarray) -> Iterator[np.ndarray]:
        self._check_enough(counts, classes, self.n_splits)
        folds = deal_folds(counts, self.n_splits, make_rng(self.random_state))
        return (folds == fold for fold in range(self.n_splits))


class PatchShuffleSplit(_PatchValidator):
    """Repeated random splits over square patches, with every class on both sides.

    The defaults are the mural paper's protocol: ten splits, 70/30, of 10 x 10 patches.

    Parameters
    ----------
    n_splits : int, default=10
        Number of splits.
    test_size : float or int, default=0.3
        The share of the patches to test on, or their number.
    patch_size : int, default=10
        Side of a patch in pixels.
    gap : int, default=0
        Pixels within this many rows and columns of a test pixel leave the training set.
    stratify : bool, default=True
        Whether the test set takes the same share of each class's patches.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((2, 230, 230)), [0, 1]).to_pixels()
    >>> train, test = next(tk.PatchShuffleSplit(random_state=0).split(X))
    >>> len(train) // 100, len(test) // 100
    (370, 159)
    """

    def __init__(
        self,
        n_splits: int = 10,
        test_size: float = 0.3,
        patch_size: int = PATCH_SIZE,
        gap: int = 0,
        *,
        stratify: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits)
        self.test_size = test_size
        self.patch_size = patch_size
        self.gap = gap
        self.stratify = stratify
        self.random_state = random_state

    def _test_patches(self, counts: np.ndarray, classes: np.ndarray) -> Iterator[np.ndarray]:
        self._check_enough(counts, classes, 2)
        size, n_patches = self.test_size, len(counts)
        if isinstance(size, Integral) and 0 < size < n_patches:
            n_test = int(size)
        elif isinstance(size, Real) and 0 < size < 1:
            n_test = min(math.ceil(round(size * n_patches, 9)), n_patches - 1)
        else:
            raise ParameterError(
                "$test_size must be a share between 0 and 1, or a number of patches from 1 to "
                f"{n_patches - 1}; got {size!r}.",
                test_size=...,
            )
        rng = make_rng(self.random_state)
        return (draw_test_patches(counts, n_test, rng) for _ in range(self.n_splits))


def patch_train_test_split(
    X: pd.DataFrame,
    *arrays: ArrayLike,
    test_size: float = 0.3,
    patch_size: int = PATCH_SIZE,
    gap: int = 0,
    stratify: bool = True,
    random_state: Seed = None,
) -> list[Any]:
    """Split a pixel table, its labels and any other values per pixel by patch.

    Parameters
    ----------
    X : DataFrame of shape (n_pixels, n_columns)
        A pixel table.
    *arrays : array-like of shape (n_pixels,)
        y first. A Series on a pixel index may be in any order, and comes back in X's.
    test_size, patch_size, gap, stratify, random_state
        As in `PatchShuffleSplit`.

    Returns
    -------
    list
        ``X_train, X_test``, then a training and a test part for each of ``arrays``.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> X = tk.Recording(np.ones((2, 20, 50)), [0, 1]).to_pixels()
    >>> y = tk.from_image(np.eye(20, 50, dtype=int), X)
    >>> X_train, X_test, y_train, y_test = tk.patch_train_test_split(X, y, random_state=0)
    >>> len(X_test), int(y_train.sum()), int(y_test.sum())
    (300, 10, 10)
    """
    table = as_table(X, "patch_train_test_split", own_clocks=True)
    aligned = [align_target(array, table) for array in arrays]
    splitter = PatchShuffleSplit(
        1, test_size, patch_size, gap, stratify=stratify, random_state=random_state
    )
    sides = next(splitter.split(X, *aligned[:1]))
    parts = [X.iloc[rows] for rows in sides]
    for array, values in zip(arrays, aligned, strict=True):
        kept: Any = values
        if isinstance(array, pd.Series):
            kept = pd.Series(values, index=X.index, name=array.name, dtype=array.dtype)
        parts += [kept.take(rows) for rows in sides]
    return parts


def _in_row_order(y: Any, table: Table) -> np.ndarray:
    """Return y as an array. scikit-learn splits and scores it by position, so it must match X."""
    aligned = align_target(y, table)
    if pd.isna(aligned).any():
        raise ValueError("y contains NaN. Drop the unlabelled pixels from both X and y.")
    if not np.array_equal(aligned, np.ravel(y)):
        raise ValueError(
            "y is not in the order of X's rows, and scikit-learn splits and scores by position. "
            "Pass y.loc[X.index], or build y with from_image(image, X)."
        )
    return aligned


def _widen(chosen: np.ndarray, table: Table, gap: int) -> np.ndarray:
    """Flag the pixels within ``gap`` rows and columns of a chosen pixel of their recording."""
    positions, near = table.positions, np.empty_like(chosen)
    for number, shape in enumerate(positions.shapes):
        image, here = np.zeros(shape, bool), positions.recording == number
        pixels = positions.row[here], positions.col[here]
        image[pixels] = chosen[here]
        near[here] = maximum_filter(image, 2 * gap + 1, mode="constant")[pixels]
    return near
