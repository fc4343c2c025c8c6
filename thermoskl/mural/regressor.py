"""The U-Net for a number at each pixel, such as a defect's depth."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core.table import Table, align_target, as_table, check_table
from thermoskl.mural._network import UNLABELLED, checked_weights
from thermoskl.mural.unet_estimator import UNetEstimator

N_STRATA = 4  # ranges of the target, which stand in for classes when the channels are whitened
RIDGE = 1e-2  # of the linear start, per pixel


class UNetRegressor(RegressorMixin, UNetEstimator):
    """A U-Net that gives each pixel a number, such as a depth, from the patch around it.

    It works as `UNetSegmenter` does. Where y is NaN, as a depth is on sound material, the pixel is
    left out of the loss and the score, and its neighbours still see it. It gets a prediction too,
    which means nothing: take the defects' outlines from a detector.

    Parameters
    ----------
    criterion : str or torch loss, default="huber"
        "huber", "squared_error" or "absolute_error", or a torch loss, its class or a function. It
        sees y scaled to a mean of 0 and a standard deviation of 1. "huber" is the absolute error,
        rounded off below 0.1.
    residual : bool, default=False
        Whether to start from a ridge regression on each pixel's own channels, and learn only a
        correction to it. A line extrapolates badly, so this scored worse on new specimens.
    width, depth, module, patch_size, outer_kernel_size, batch_norm, dropout, prepare, augment
        As for `UNetSegmenter`. A ``module`` returns one channel.
    blend, max_epochs, batch_size, learning_rate, decay, validation_fraction, image_width
        As for `UNetSegmenter`.
    device, n_threads, verbose, random_state
        As for `UNetSegmenter`.

    Attributes
    ----------
    target_mean_, target_scale_ : float
        The mean and the standard deviation of y.
    patch_size_, architecture_, weights_, loss_curve_, validation_loss_curve_
        As for `UNetSegmenter`.

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> depth = np.add.outer(np.zeros(30), np.linspace(1, 3, 30))
    >>> frames = depth + np.random.default_rng(0).normal(scale=0.5, size=(2, 30, 30))
    >>> depth[:5] = np.nan
    >>> X = tk.Recording(frames, [0, 1]).to_pixels()
    >>> y = tk.from_image(depth, X)
    >>> tk.UNetRegressor(max_epochs=60, random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    _criteria = ("huber", "squared_error", "absolute_error")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on a pixel table, (n_pixels, n_channels), and a number or NaN for each pixel."""
        self._check_parameters()
        table = check_table(self, X, reset=True)
        y, weights, known = _numbers(y, sample_weight, table)
        self.target_mean_, self.target_scale_ = float(y[known].mean()), float(y[known].std())
        targets = np.nan_to_num(y - self.target_mean_) / (self.target_scale_ or 1)
        edges = np.quantile(y[known], np.arange(1, N_STRATA) / N_STRATA)
        strata = np.where(known, np.searchsorted(edges, y), UNLABELLED)
        rows = table.sample_rows(len(y))
        self._fit(table, rows[weights[rows] > 0], targets, strata, weights)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return a number for each pixel, (n_pixels,)."""
        check_is_fitted(self)
        table = check_table(self, X, reset=False)
        numbers = self.target_mean_ + self.target_scale_ * self._outputs(table)[:, 0]
        return numbers.astype(float_dtype(table.values), copy=False)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination over the pixels where y is not NaN."""
        y, weights, known = _numbers(y, sample_weight, as_table(X, type(self).__name__))
        return r2_score(y[known], self.predict(X)[known], sample_weight=weights[known])

    def _n_outputs(self) -> int:
        return 1

    def _fit_start(
        self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        line = Ridge(RIDGE * weights.sum()).fit(inputs.astype(np.float64), targets, weights)
        return np.append(line.coef_, line.intercept_)[None]

    def _misfit(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 0.001 + np.abs(outputs[:, 0] - targets)


def _numbers(
    y: ArrayLike, sample_weight: ArrayLike | None, table: Table
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's target and weight, and flag the rows that have both."""
    given, weights = align_target(y, table), checked_weights(sample_weight, table)
    targets = check_array(
        given, ensure_2d=False, dtype=float, ensure_all_finite="allow-nan", input_name="y"
    )
    if not (known := ~np.isnan(targets) & (weights > 0)).any():
        raise ValueError("y is NaN on every pixel that has any weight, so there is no target.")
    return targets, weights, known
