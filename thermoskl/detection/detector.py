"""Finding defects with no labels."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from thermoskl._streaming.blocks import float_dtype
from thermoskl.core.parameters import check_positive
from thermoskl.core.table import Table, check_table
from thermoskl.detection.analysis import Analysis, analysis_of, pixel_table, require_recordings
from thermoskl.detection.measuring.doubt import Doubt, find_doubt
from thermoskl.detection.network.findings import THRESHOLD
from thermoskl.detection.sensitivity.trials import Trials, finder


class DoubtfulRecordingWarning(UserWarning):
    """The detector cannot judge a recording, so its map is unreliable. The message says why."""


def warn_of_doubt(recording: Table, doubt: Doubt | None, stacklevel: int) -> None:
    if doubt:
        message = f"{recording.positions.names[0]!r} cannot be judged: it is {doubt.value}."
        warnings.warn(message, DoubtfulRecordingWarning, stacklevel=stacklevel)


class DefectDetector(ClassifierMixin, BaseEstimator):
    """Find buried defects in a raw recording, with no labels and no reference area.

    A model of heat conduction, fitted to the recording itself, removes pigments, uneven lamps and
    their reflections. A small network, trained once on simulated scenes and shipped with the
    package, then tells defects, warm or cool, from sound material and from the surroundings. The
    method and its limits are described under :doc:`/defect-detector`.

    The input is a raw table of one or more whole recordings: flash, long pulse, step or modulated
    heating, with or without cold frames. Give it the whole view, since pixels that
    ``to_pixels(mask=...)`` has removed cannot serve as a reference. Nothing is learnt at fit, so a
    fitted detector serves any other recording. Each method that scores a table does the whole work;
    pass an `Analysis` in its place to do that once. A recording that it cannot judge gets a warning
    that says why.

    Parameters
    ----------
    threshold : float, default=5.5
        How much evidence a defect needs. Lower it to find fainter defects, at the price of false
        alarms: halving it multiplies the odds by 20. The probabilities are calibrated at 5.5.
    random_state : int, optional
        Has no effect, as the method draws no random numbers. It lets the detector stand in for
        the other estimators.
    device : str, default="cpu"
        "cpu", "cuda", or "auto" for a GPU if there is one. A GPU needs torch, whose import alone
        takes longer than the network does on a processor for any but the widest views.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        0 for sound and 1 for defect.
    n_features_in_ : int
        The number of frames seen at fit.
    feature_names_in_ : ndarray of shape (n_frames,)
        Their labels.

    See Also
    --------
    ConductionResiduals : The same evidence as features, for when there are labels.
    find_object : The object, without its surroundings.
    describe_defects : The size, contrast and depth of each defect found.

    References
    ----------
    Pilla et al., "New absolute contrast for pulsed thermography", QIRT (2002): an early frame as
    the reference. Holland and Renshaw, "Physics-based image enhancement for infrared thermography",
    NDT&E International (2010): diffusion as a blur.

    Examples
    --------
    >>> import thermoskl as tk
    >>> mural = tk.datasets.make_mural((64, 64), 100, random_state=0)
    >>> X = mural.recording.to_pixels()
    >>> found = tk.to_image(tk.DefectDetector().fit_predict(X), X)
    >>> tk.match_defects(mural.mask, found)[:3]  # hits, misses, false alarms
    (3, 0, 0)
    """

    _own_clocks = True  # joined recordings keep their own frames

    def __init__(
        self, threshold: float = THRESHOLD, random_state: int | None = None, device: str = "cpu"
    ) -> None:
        self.threshold = threshold
        self.random_state = random_state
        self.device = device

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2:
            self.device = "cpu"

    def fit(self, X: ArrayLike | Analysis, y: ArrayLike | None = None) -> Self:
        """Check a raw pixel table of shape (n_pixels, n_frames); y is ignored."""
        check_positive("threshold", self.threshold)
        require_recordings(check_table(self, pixel_table(X), reset=True))
        self.classes_ = np.array([0, 1])
        return self

    def _logits(self, X: ArrayLike | Analysis) -> np.ndarray:
        check_is_fitted(self)
        table = check_table(self, pixel_table(X), reset=False, finite="later", any_times=True)
        logits = np.empty(len(table.values), float_dtype(table.values))
        for rows, recording in table.recordings():
            image = self._logit_image(X, recording)
            logits[rows] = image[recording.positions.row, recording.positions.col]
        return logits

    def _analysis(self, X: ArrayLike | Analysis, recording: Table) -> Analysis:
        return analysis_of(X, recording, self.device)

    def _logit_image(self, X: ArrayLike | Analysis, recording: Table) -> np.ndarray:
        analysis = self._analysis(X, recording)
        logits = analysis.uncrop(analysis.cropped.weighed(self.threshold), -np.inf)
        doubt, find = find_doubt(analysis), finder(self.threshold)
        if not (
            doubt or logits.max() > 0 or Trials(analysis, find, analysis.is_object).finds_any()
        ):
            doubt = self._blindness
        warn_of_doubt(recording, doubt, stacklevel=5)
        return logits

    @property
    def _blindness(self) -> Doubt:
        """Why it misses planted gaps, if it does."""
        return Doubt.MISSED if self.threshold > THRESHOLD else Doubt.SHORT

    def predict_proba(self, X: ArrayLike | Analysis) -> np.ndarray:
        """Return each row's probability of being sound, and of being on a defect; (n_pixels, 2)."""
        logits = self._logits(X)
        return expit(np.column_stack([-logits, logits]))

    def decision_function(self, X: ArrayLike | Analysis) -> np.ndarray:
        """Return twice the probability of a defect, less 1, for each row: positive on defects."""
        return 2 * expit(self._logits(X)) - 1

    def predict(self, X: ArrayLike | Analysis) -> np.ndarray:
        """Return 1 for each row on a defect, and 0 for the others."""
        return (self._logits(X) > 0).astype(int)

    def fit_predict(self, X: ArrayLike | Analysis, y: ArrayLike | None = None) -> np.ndarray:
        """Fit to a raw pixel table, then predict it; y is as for `fit`."""
        return self.fit(X, y).predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.classifier_tags.multi_class = False
        return tags
