"""Finding defects with the help of a few taps."""

import warnings
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from thermoskl.core.parameters import check_positive
from thermoskl.core.table import Table, check_table
from thermoskl.detection.analysis import Analysis, analysis_of, pixel_table, require_recordings
from thermoskl.detection.detector import DefectDetector, warn_of_doubt
from thermoskl.detection.guiding.guidance import Guide, GuideImages
from thermoskl.detection.guiding.marks import DEFECTIVE, SOUND, UNKNOWN, Marks, checked_labels
from thermoskl.detection.measuring.doubt import Doubt, find_doubt

N_FOLDS = 10  # with up to this many marks, each is held out alone
MOST_LOOSE = 0.98  # of a recording; with marks, the small remainder can be the sound reference
LEAST_HELD_OUT = 0.8  # of the marks, for them to vouch for a doubtful map
AGREES, FOLLOWED, CONTRADICTED = "agrees", "followed", "contradicted"


class GuidedDetector(DefectDetector):
    """`DefectDetector`, corrected by a few spots that are known to be defective or sound.

    The marks are evidence, as the recording is, and one in ten is expected to be wrong. A map that
    agrees with them stays as it is. Otherwise a faint defect under a mark is outlined, a doubtful
    finding under a sound mark is dropped, and a wide detachment that was taken for sound material
    is drawn anew. A mark that the recording contradicts is listed, and changes nothing. The rules
    and their limits are under :doc:`/tap-tests`.

    Marks belong to their recording. Any other is judged as by `DefectDetector`, with a warning.

    Parameters
    ----------
    threshold : float, default=5.5
    random_state : int, optional
    device : str, default="cpu"
        As for `DefectDetector`.

    Attributes
    ----------
    marks_ : DataFrame
        A row for each mark on the object. A mark is an area of joined pixels with one label.

        ``recording``, ``mark``, ``row``, ``col``
            The recording's name, a number from 1, and a pixel on the mark.
        ``label``
            1 for defective and 0 for sound.
        ``verdict``
            "agrees" if the recording alone says the same, "followed" if the marks changed the map
            there, and "contradicted" if the map says otherwise.
        ``held_out``
            Whether a map made without this mark gets it right.
    held_out_score_ : float
        The share of the marks that are right when held out; NaN if there are none.
    views_ : list of dict
        The map of each fitted recording, and what tells that recording from others.
    classes_ : ndarray of shape (2,)
        0 for sound and 1 for defect.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_frames,)

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> void = {"row": 20, "col": 20, "diameter": 0.05, "depth": 0.005}
    >>> mural = tk.datasets.make_mural((64, 64), 80, defects=[void], random_state=0)
    >>> X = mural.recording.to_pixels()
    >>> taps = np.full((64, 64), -1)
    >>> taps[20, 20], taps[20, 50], taps[50, 40] = 1, 0, 1  # the last is a mistake
    >>> detector = tk.GuidedDetector().fit(X, tk.from_image(taps, X))
    >>> detector.marks_[["row", "col", "label", "verdict"]]
       row  col  label       verdict
    0   20   20      1        agrees
    1   50   40      1  contradicted
    2   20   50      0        agrees
    """

    def fit(self, X: ArrayLike | Analysis, y: ArrayLike | None = None) -> Self:
        """Map a raw pixel table; y has 1 for a defect, 0 for sound and -1 for unknown."""
        check_positive("threshold", self.threshold)
        table = check_table(self, pixel_table(X), reset=True)
        labels = checked_labels(y, table)
        require_recordings(table)
        self.classes_, self.views_, tables = np.array([SOUND, DEFECTIVE]), [], []
        for rows, recording in table.recordings():
            analysis = analysis_of(X, recording, self.device)
            logits, marks = _follow(analysis, labels[rows], self.threshold)
            doubt = remaining_doubt(find_doubt(analysis), marks, logits > 0)
            warn_of_doubt(recording, doubt, stacklevel=3)
            self.views_.append({"logits": logits, "curve": recording.mean_curve})
            marks.insert(0, "recording", recording.positions.names[0])
            tables.append(marks)
        self.marks_ = pd.concat(tables, ignore_index=True)
        self.held_out_score_ = float(self.marks_["held_out"].mean())
        return self

    def _logit_image(self, X: ArrayLike | Analysis, recording: Table) -> np.ndarray:
        """Return a fitted recording's map. It is recognised by its values, since names repeat."""
        check_is_fitted(self, "views_")
        recording.require_finite(recording.values)
        shape, curve = recording.positions.shapes[0], recording.mean_curve
        for view in self.views_:
            is_alike = view["logits"].shape == shape and view["curve"].shape == curve.shape
            if is_alike and np.allclose(view["curve"], curve, rtol=0, atol=1e-5 * np.ptp(curve)):
                return view["logits"]
        name = recording.positions.names[0]
        warnings.warn(f"{name!r} is not as it was at fit, so no marks were used.", stacklevel=4)
        return super()._logit_image(X, recording)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def vouch(marks: pd.DataFrame) -> bool:
    """Tell whether marks of both kinds, held out, show that a map has the sides right."""
    right = marks.loc[marks["held_out"], "label"]
    is_enough = min((right == label).sum() for label in (SOUND, DEFECTIVE)) >= 2
    return bool(is_enough and len(right) >= LEAST_HELD_OUT * len(marks))


def remaining_doubt(doubt: Doubt | None, marks: pd.DataFrame, found: np.ndarray) -> Doubt | None:
    """Return the detector's doubt of a recording, unless the marks settle it."""
    if found.mean() > MOST_LOOSE:
        return Doubt.LOOSE
    return None if doubt in (Doubt.LOOSE, Doubt.UNFAMILIAR) and vouch(marks) else doubt


def judge_marks(guide: Guide, marks: Marks, logits: np.ndarray) -> np.ndarray:
    """Return each mark's verdict, given the logits that all of them led to."""
    cases = [~marks.fit(logits > 0), marks.fit(guide.unguided > 0)]
    return np.select(cases, [CONTRADICTED, AGREES], FOLLOWED)


def hold_out(guide: Guide, marks: Marks) -> np.ndarray:
    """Flag the marks that a map made without them gets right."""
    folds, is_right = np.arange(len(marks)) % N_FOLDS, np.zeros(len(marks), bool)
    for fold in np.unique(folds):
        is_held = folds == fold
        is_right[is_held] = marks.only(is_held).fit(guide.logits(marks.only(~is_held)) > 0)
    return is_right


def _follow(
    analysis: Analysis, labels: np.ndarray, threshold: float
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return one recording's image of logits, and its table of marks."""
    cropped, image = analysis.cropped, np.full(analysis.seen.shape, UNKNOWN)
    image[analysis.pixels] = labels
    marks = Marks.of(np.where(analysis.is_object, image, UNKNOWN)[analysis.box])
    guide = Guide(GuideImages.of(cropped), cropped.weighed(threshold))
    logits = guide.logits(marks)
    rows, cols = marks.places() + [[side.start] for side in analysis.box]
    verdicts, held_out = judge_marks(guide, marks, logits), hold_out(guide, marks)
    table = {"mark": np.arange(len(marks)) + 1, "row": rows, "col": cols}
    table |= {"label": marks.is_defective.astype(int), "verdict": verdicts, "held_out": held_out}
    return analysis.uncrop(logits, -np.inf), pd.DataFrame(table)
