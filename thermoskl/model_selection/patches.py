"""Splitters that keep neighbouring pixels, which are near copies, on one side."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import BaseCrossValidator

from thermoskl.core.errors import ParameterError
from thermoskl.core.parameters import check_integer
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import Table, align_target, as_table
from thermoskl.model_selection.folds import deal_folds, draw_test_patches
from thermoskl.model_selection.regions import find_sound, widen, with_rims_and_patches

PATCH_SIZE = 10  # the mural paper's
RIM = PATCH_SIZE // 2  # pixels around a defect that stay with it


class _PatchValidator(BaseCrossValidator):
    """Numbers the patches and applies the gap. A subclass chooses the test patches."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    n_splits: int
    patch_size: int
    gap: int
    stratify: bool
    rim: int = RIM
    sound: Any = "auto"

    def _test_patches(self, counts: np.ndarray) -> Iterator[np.ndarray]:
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
            Regions to keep whole instead of square patches, such as recordings, or defects'
            numbers. A group that surrounds the others is sound material, and is cut into patches.
        """
        check_integer("gap", self.gap, minimum=0)
        table = as_table(X, type(self).__name__, own_clocks=True)
        y = None if y is None else _in_row_order(y, table)
        groups = None if groups is None else align_target(groups, table, "groups")
        patch_size = check_integer("patch_size", self.patch_size)
        defects = self._defects(table, y, groups)
        if defects is not None:
            self._check_defects(len(np.unique(defects[defects > 0])))
            rim = check_integer("rim", self.rim, minimum=0)
            groups = with_rims_and_patches(defects, table.positions, rim, patch_size)
        elif groups is None:
            groups = table.positions.patches(patch_size)
        patches = np.unique(groups, return_inverse=True)[1]
        classes, labels = np.unique(self._strata(table, y, defects), return_inverse=True)
        counts = contingency_matrix(patches, labels)
        self._check_enough(counts, classes)
        for test_patches in self._test_patches(counts):
            test = test_patches[patches]
            train = ~(widen(test, table.positions, self.gap) if self.gap else test)
            if len(np.unique(labels[train])) < len(np.unique(labels[~test])):
                raise ValueError(
                    f"With gap={self.gap}, a training set is left with no pixels of some class. "
                    "Use a smaller gap, larger patches or smaller test sets."
                )
            yield np.flatnonzero(train), np.flatnonzero(test)

    def _defects(self, table: Table, y: Any, groups: Any) -> np.ndarray | None:
        """Number each row's defect from 1, with 0 for sound, if ``groups`` tell of such."""
        if groups is None or not table.has_positions:
            return None
        is_sound = find_sound(groups, table.positions, self.sound)
        numbers = pd.factorize(groups, sort=True)[0] + 1
        return np.where(is_sound, 0, numbers) if is_sound.any() else None

    def _strata(self, table: Table, y: Any, defects: np.ndarray | None) -> np.ndarray:
        """Return what to spread over the splits: classes, or else where the numbers of y lie."""
        if y is None or not self.stratify:
            return np.zeros(len(table.values)) if defects is None else defects > 0
        # Whole floats are classes to scikit-learn, but several of them on defects are depths.
        is_varied = y.dtype.kind == "f" and defects is not None and len(np.unique(y)) > 2
        if not (is_varied or (y.dtype.kind == "f" and (y != y.round()).any())):
            return y
        return ~np.isnan(y) if defects is None else defects > 0

    @property
    def _n_sets(self) -> int:
        """The number of disjoint sets that must each hold every class."""
        return 2

    def _check_defects(self, n_defects: int) -> None:
        if n_defects < self._n_sets:
            raise ValueError(
                f"{type(self).__name__} needs a defect for each of {self._n_sets} sets, and finds "
                f"{n_defects}. Use fewer folds, or join more specimens with concat_recordings. If "
                "the sound material does not surround the defects, name it with "
                "DefectGroupKFold(sound=)."
            )

    def _check_enough(self, counts: np.ndarray, classes: np.ndarray) -> None:
        name, needed = type(self).__name__, self._n_sets
        if len(counts) < needed:
            raise ValueError(
                f"{name} needs at least {needed} patches, and X has {len(counts)} at "
                f"patch_size={self.patch_size} (or in groups). Use a smaller patch_size."
            )
        self._check_classes(np.count_nonzero(counts, axis=0), classes, needed)

    def _check_classes(self, spread: np.ndarray, classes: np.ndarray, needed: int) -> None:
        """Raise if a class is ``spread`` over too few patches."""
        if spread.min() < needed:
            raise ValueError(
                f"Class {classes.tolist()[spread.argmin()]!r} lies in only {spread.min()} "
                f"patch(es), so {type(self).__name__} cannot give it to each of {needed} sets. Use "
                "a smaller patch_size or fewer folds, label more of it, or set stratify=False."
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

    @property
    def _n_sets(self) -> int:
        return self.n_splits

    def _test_patches(self, counts: np.ndarray) -> Iterator[np.ndarray]:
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

    def _test_patches(self, counts: np.ndarray) -> Iterator[np.ndarray]:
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
    if pd.isna(aligned).any() and aligned.dtype.kind != "f":
        raise ValueError("y contains NaN. Drop the unlabelled pixels from both X and y.")
    if not np.array_equal(aligned, np.ravel(y), equal_nan=aligned.dtype.kind == "f"):
        raise ValueError(
            "y is not in the order of X's rows, and scikit-learn splits and scores by position. "
            "Pass y.loc[X.index], or build y with from_image(image, X)."
        )
    return aligned
