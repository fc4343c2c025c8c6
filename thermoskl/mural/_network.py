"""What the networks share: their training pixels, and a classifier's outputs."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from thermoskl._streaming.blocks import float_dtype, sample_rows
from thermoskl.core.familiarity import Memory
from thermoskl.core.table import Table, align_target, as_table, check_table
from thermoskl.mural.mlp import log_probabilities
from thermoskl.preprocessing.bad_pixels import find_bad_pixels

UNLABELLED = -1  # in place of a class's number


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """Base class: a subclass writes `fit` and `_logits`."""

    class_weight: Any
    unlabelled: Any = None

    def _logits(self, table: Table) -> np.ndarray:
        """Return (n_pixels, n_classes), or (n_pixels, 1) for two classes."""
        raise NotImplementedError

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2 and hasattr(self, "classes_"):
            self.memory_: Memory = None

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the second class's log-odds, (n_pixels,), or a logit for each of more classes."""
        logits = self._checked_logits(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probabilities of ``classes_``, (n_pixels, n_classes)."""
        return np.exp(log_probabilities(self._checked_logits(X).T)).T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each pixel's most probable class, (n_pixels,)."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, with y aligned on X's pixels. Unlabelled ones do not count."""
        table = as_table(X, type(self).__name__)
        (y, known), weights = self._labelled(y, table), checked_weights(sample_weight, table)
        return accuracy_score(y, self.predict(X)[known], sample_weight=weights[known])

    def _labelled(self, y: Any, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels of the rows that have one, and flag those rows."""
        y = align_target(y, table)
        if self.unlabelled is None:
            return y, np.ones(len(y), bool)
        known = ~pd.isna(y) if pd.isna(self.unlabelled) else y != self.unlabelled
        if not known.any():
            raise ValueError(f"y has no label: every pixel is {self.unlabelled!r}, or unlabelled.")
        return y[known], known

    def _checked_logits(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = check_table(self, X, reset=False)
        return self._logits(table).astype(float_dtype(table.values), copy=False)

    def _targets(
        self, table: Table, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Set ``classes_``; return each row's class number and weight, and the rows that count.

        These come in reading order, so that the order of the table's rows cannot matter.
        """
        y, known = self._labelled(y, table)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = checked_weights(sample_weight, table).copy()
        totals = np.bincount(labels, weights[known])
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                f"{table.owner} needs pixels of at least two classes, and y has one class, "
                f"{self.classes_.tolist()[totals.argmax()]!r}, with any weight. Label both sound "
                "and defective pixels; DefectDetector needs no labels."
            )
        if self.class_weight == "balanced":
            weights[known] *= (totals.mean() / np.where(totals > 0, totals, 1))[labels]
        elif self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            weights[known] *= by_class[labels]
        numbers, rows = np.full(len(known), UNLABELLED), table.sample_rows(len(known))
        numbers[known] = labels
        return numbers, weights, rows[weights[rows] > 0]

    def _n_outputs(self) -> int:
        return len(self.classes_) if len(self.classes_) > 2 else 1


def subsample_classes(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, size: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Keep at most ``size`` of ``rows`` per class; return them and weights that make up for it."""
    kept, kept_weights = [], []
    for label in np.unique(labels[rows]):
        members = rows[labels[rows] == label]
        # Rows of very large weight dominate the loss, so all of them are kept.
        heavy = weights[members] > 10 * weights[members].mean()
        light = members[~heavy]
        sample = light[sample_rows(len(light), size or len(light))]
        scale = weights[light].sum() / weights[sample].sum()
        kept += [members[heavy], sample]
        kept_weights += [weights[members[heavy]], weights[sample] * scale]
    return np.concatenate(kept), np.concatenate(kept_weights)


def working_rows(table: Table, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Flag those of ``rows`` that are no bad pixels. Only curves can show one, not features.

    Each class is judged by its own curves, since a defect is rare and extreme too.
    """
    working = np.ones(len(rows), bool)
    for label in np.unique(labels[rows]) if table.has_times else []:
        members = np.flatnonzero(labels[rows] == label)
        working[members] = ~find_bad_pixels(table.take(rows[members]), np.arange(len(members)))
    return working


def checked_weights(sample_weight: Any, table: Table) -> np.ndarray:
    """Return a weight for each of the table's rows."""
    if sample_weight is None:
        return np.ones(len(table.values))
    weights = align_target(sample_weight, table, "sample_weight")
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must not be negative, and not all weights may be zero.")
    return weights
