"""What all transformers of the pixel table share."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from thermoskl.core._layout import are_frame_labels
from thermoskl.core.clocks import on_one_clock
from thermoskl.core.concat import rejoin
from thermoskl.core.table import Table, check_table


class _ArrayOutput(TransformerMixin):
    """The route of plain arrays, whose container scikit-learn's set_output chooses."""

    def transform(self, X: Any) -> Any:
        return self._checked_transform(X)

    def fit_transform(self, X: Any, y: None = None) -> Any:
        return self._checked_fit_transform(X)


class PixelTransformer(_ArrayOutput, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The base class of a step that turns each pixel's curve into features, or another curve.

    It checks the input, and returns the kind of container that it was given, with the pixels'
    positions. :doc:`/extending` has an example. A subclass writes these methods:

    ``_fit(self, table)``
        Checks the parameters and sets the fitted attributes. ``table.values`` is read-only, of
        shape (n_pixels, n_frames), and may hold integers. ``table.times`` is in seconds.
    ``_transform(self, table)``
        Returns an array of shape (n_pixels, n_features).
    ``_names_out(self)``
        Returns the features' names. Leave it out if the columns are still the same frames.
    """

    _any_times: ClassVar[bool] = False  # whether transform accepts another time axis than fit
    _never_aligned: ClassVar[bool] = False  # whether it keeps even like recordings' own frames

    @property
    def _own_clocks(self) -> bool:
        return self._any_times

    def _fit(self, table: Table) -> None:
        """Check the parameters and set the fitted attributes."""
        raise NotImplementedError

    def _transform(self, table: Table) -> Any:
        """Return an array of columns `_names_out`, or ``table.wrap(values, columns)``."""
        raise NotImplementedError

    def _fit_transform(self, table: Table) -> Any:
        """Fit and transform; for a subclass whose fit already yields the result."""
        self._fit(table)
        return self._transform(table)

    def _names_out(self) -> Any:
        """Return the output's labels for the input that was fitted; by default its own."""
        return self._names_in()

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit to a pixel table of shape (n_pixels, n_frames); y is ignored."""
        table = self._table_to_fit(X)
        self._fit(self._part_to_fit(table))
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Transform a pixel table of shape (n_pixels, n_frames), keeping its index."""
        # Tables bypass set_output, which would give a second recording the first one's time labels.
        return self._checked_transform(X) if isinstance(X, pd.DataFrame) else super().transform(X)

    def fit_transform(self, X: ArrayLike, y: None = None) -> Any:
        """Fit to a pixel table, then transform it."""
        is_table = isinstance(X, pd.DataFrame)
        return self._checked_fit_transform(X) if is_table else super().fit_transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the output's column labels for the table that was fitted."""
        check_is_fitted(self)
        # Recordings with their own clocks have no column names in common to check.
        if not are_frame_labels(getattr(self, "feature_names_in_", [None])):
            self._names_in(input_features)
        return np.asarray(self._names_out(), dtype=object)

    def _names_in(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the fitted table's labels, or raise if ``input_features`` are other ones."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def _checked_table(self, X: Any, reset: bool) -> Table:
        table = check_table(self, X, reset=reset, finite="later", any_times=self._any_times)
        if table.clocks and table.clocks["shared"] and not self._never_aligned:
            return on_one_clock(table, table.clocks)
        return table

    def _table_to_fit(self, X: Any) -> Table:
        table = self._checked_table(X, reset=True)
        if table.clocks is None:
            table.require_finite(table.values[:256])  # transform looks at the rest
        return table

    def _part_to_fit(self, table: Table) -> Table:
        """Return the table or, if its recordings have their own clocks, one that stands for all."""
        return next(table.recordings())[1] if table.clocks else table

    def _checked_fit_transform(self, X: Any) -> Any:
        table = self._table_to_fit(X)
        if table.clocks is None:
            return self._output(table, self._fit_transform(self._part_to_fit(table)))
        self._fit(self._part_to_fit(table))
        return self._transform_all(table)

    def _checked_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._transform_all(self._checked_table(X, reset=False))

    def _transform_all(self, table: Table) -> Any:
        if table.clocks is None:
            return self._output(table, self._transform(table))
        results = [(rows, self._transform_alone(part)) for rows, part in table.recordings()]
        return rejoin(table, table.clocks, results)

    def _transform_alone(self, recording: Table) -> pd.DataFrame:
        """Give one of several recordings with their own clocks what it would get alone."""
        step = copy(self)
        return step._output(recording, step._fit_transform(recording))

    def _output(self, table: Table, result: Any) -> Any:
        if isinstance(result, pd.DataFrame):
            table.require_finite(result.to_numpy())
            return result
        return table.wrap(table.require_finite(result), self._names_out())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
