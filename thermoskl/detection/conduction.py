"""Features that show what heat conduction in sound material cannot explain."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core.base import PixelTransformer
from thermoskl.core.table import Table, check_table
from thermoskl.detection.analysis import Analysis, analysis_of, pixel_table, require_recordings
from thermoskl.detection.physics.diffusion import diffusion_blur, robust_std, sparse

N_DEPTHS = 7  # the deepest of the matched filters
BLURS = (1.0, 2.5)  # pixels over which contrasts are averaged
FLOOR = 0.004  # of the rise: the model is never trusted further, even on noise-free data


class ConductionResiduals(PixelTransformer):
    """Pigment-free features: how each pixel departs from conduction in sound material.

    Over sound material every frame is the emissivity times a blur of the absorbed heat, which
    the early frames show. That model is fitted to the recording itself, and what it leaves is
    matched to the curves of defects at seven depths. The method is described under
    :doc:`/defect-detector`.

    The input is a raw table of one or more whole recordings: flash, long pulse or step heating,
    with or without cold frames. Each is calibrated on its own, at transform, and the columns are
    the same whatever its frame rate and length. The features need each pixel's surroundings, so
    compute them before splitting by patch; they use no labels, so nothing leaks. An `Analysis`
    may take the place of the table.

    The columns have no unit:

    ``score``
        :class:`DefectDetector`'s decision function, from -1 to 1.
    ``significance``
        ``asinh`` of the largest contrast over all depths and scales, in standard deviations.
    ``depth_0`` to ``depth_6``
        ``asinh`` of the signed contrast with each depth's curve, in standard deviations, from the
        shallowest to the deepest that the recording's length reaches.

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((48, 48), 80, random_state=0, return_X_y=True)
    >>> features = tk.ConductionResiduals().fit_transform(X)
    >>> features.shape
    (2304, 9)
    >>> (features["score"].groupby(y).mean() > 0).tolist()
    [False, True]
    """

    _any_times = _never_aligned = True

    def _fit(self, table: Table) -> None:
        require_recordings(table)

    def _table_to_fit(self, X: Any) -> Table:
        return super()._table_to_fit(pixel_table(X))

    def _checked_fit_transform(self, X: Any) -> Any:
        return self.fit(X)._checked_transform(X)

    def _checked_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table = check_table(self, pixel_table(X), reset=False, finite="later", any_times=True)
        features = np.empty((len(table.values), 2 + N_DEPTHS), float_dtype(table.values))
        for rows, recording in table.recordings():
            features[rows] = _features(analysis_of(X, recording), features.dtype)
        return self._output(table, features)

    def _names_out(self) -> list[str]:
        return ["score", "significance", *(f"depth_{number}" for number in range(N_DEPTHS))]


def _features(analysis: Analysis, dtype: np.dtype) -> np.ndarray:
    cropped = analysis.cropped
    contrasts, sound = cropped.residuals.contrasts[-N_DEPTHS:], sparse(cropped.residuals.sound)
    means = np.concatenate([diffusion_blur(contrasts, width) for width in BLURS])
    clutter = robust_std(sparse(means)[:, sound >= np.median(sound)], axis=1)
    # The noise is larger where the signal is weak.
    deviations = np.hypot(clutter[:, None, None] / np.minimum(cropped.model.strength, 1), FLOOR)
    ratios = np.arcsinh(means / deviations)
    evidence = cropped.fine(np.array([np.abs(ratios).max(axis=0), *ratios[:N_DEPTHS]], np.float32))
    score = 2 * expit(analysis.uncrop(cropped.weighed(), -np.inf).astype(dtype)) - 1
    images = [score, *(analysis.uncrop(image, 0) for image in evidence)]
    return np.column_stack([image[analysis.pixels] for image in images])
