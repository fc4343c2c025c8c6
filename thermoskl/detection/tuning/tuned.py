"""The detector, trained further on a user's labelled recordings."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from thermoskl._streaming.threads import one_thread
from thermoskl.core.devices import resolve_device
from thermoskl.core.parameters import check_integer, check_number, check_positive
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import Table, align_target, as_table, check_table
from thermoskl.detection.analysis import Analysis, analysis_of, pixel_table, require_recordings
from thermoskl.detection.detector import DefectDetector
from thermoskl.detection.guiding.marks import UNKNOWN, checked_labels
from thermoskl.detection.image_analysis import shipped_model
from thermoskl.detection.network.findings import THRESHOLD


class TunedDetector(DefectDetector):
    """`DefectDetector`, trained further on a few labelled recordings of one kind of object.

    Use it where the detector takes a sound construction for defects, or outlines your defects
    badly. Each step learns from a labelled recording, from a copy of one with planted gaps, and
    from a simulated scene on which the network must answer as it did before. The fitted detector
    serves any other recording. The method and its scores are under :doc:`/tuning`.

    Parameters
    ----------
    threshold : float, default=5.5
        As for `DefectDetector`. It has no effect on the training.
    random_state : int, RandomState or None, default=None
        Seeds the planted gaps and the order of the examples.
    device : str, default="cpu"
        As for `DefectDetector`.
    n_steps : int, default=200
        Steps of Adam. Their cost does not depend on the recordings' size.
    learning_rate : float, default=0.0005
    planting : float, default=1
        The weight of the planted gaps, beside 1 for the labels. They keep gaps of other sizes and
        depths than the labelled ones in view. Set 0 if such gaps are of no interest.
    rehearsal : float, default=6
        The weight of the simulated scenes, which keep the network from forgetting other objects.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    weights_ : dict of ndarray
        The tuned network, which `Analysis` takes as ``weights``.
    loss_curve_ : list of float
        The loss at each step.
    classes_ : ndarray of shape (2,)
        0 for sound and 1 for defect.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_frames,)

    See Also
    --------
    GuidedDetector : Corrects one recording's map from a few taps.

    Examples
    --------
    >>> import thermoskl as tk
    >>> X, y = tk.datasets.make_mural((48, 48), 80, random_state=0, return_X_y=True)
    >>> tuned = tk.TunedDetector(n_steps=5, rehearsal=0, random_state=0).fit(X, y)
    >>> tuned.score(X, y) > 0.97
    True
    """

    def __init__(
        self,
        threshold: float = THRESHOLD,
        random_state: Seed = None,
        device: str = "cpu",
        *,
        n_steps: int = 200,
        learning_rate: float = 5e-4,
        planting: float = 1,
        rehearsal: float = 6,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.random_state = random_state  # type: ignore[assignment]
        self.device = device
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.planting = planting
        self.rehearsal = rehearsal
        self.verbose = verbose

    def fit(self, X: ArrayLike | Analysis, y: ArrayLike | None = None) -> Self:
        """Tune on whole, raw recordings; y has 1 for a defect, 0 for sound and -1 for unknown."""
        # torch and the simulators are slow to import, and predicting needs neither.
        from thermoskl.detection.tuning import examples
        from thermoskl.detection.tuning.fitting import Pool, tune_network

        self._check_parameters()
        table = check_table(self, pixel_table(X), reset=True)
        labels = checked_labels(y, table)
        require_recordings(table)
        device, rng = resolve_device(self.device), make_rng(self.random_state)
        shipped = shipped_model().weights or {}
        labelled, planted = list[examples.Example](), list[examples.Example]()
        with one_thread():  # training magnifies rounding, which depends on the number of threads
            for rows, recording in table.recordings():
                if (labels[rows] == UNKNOWN).all():
                    continue
                analysis = analysis_of(X, recording).with_weights(shipped)
                truth = np.full(analysis.seen.shape, np.nan)
                truth[analysis.pixels] = np.where(labels[rows] == UNKNOWN, np.nan, labels[rows])
                truth = np.where(analysis.seen, truth, np.nan)[analysis.box]
                labelled += examples.examples_of(analysis, truth)
                planted += examples.planted_examples(analysis, truth, rng) if self.planting else []
        if not labelled:
            raise ValueError("y labels no pixel that the detector can examine; -1 means unknown.")
        rehearsed = examples.rehearsed_examples() if self.rehearsal else []
        kinds = (labelled, 1), (planted, self.planting), (rehearsed, self.rehearsal)
        pools = [Pool(some, weight) for some, weight in kinds if some]
        self.weights_, self.loss_curve_ = tune_network(
            shipped, pools, self.n_steps, self.learning_rate, device, rng, self.verbose
        )
        self.classes_ = np.array([0, 1])
        return self

    def score(
        self, X: ArrayLike | Analysis, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy on the pixels that y knows."""
        table = as_table(pixel_table(X), type(self).__name__, own_clocks=True)
        known = (labels := checked_labels(y, table)) != UNKNOWN
        if sample_weight is not None:
            sample_weight = align_target(sample_weight, table, "sample_weight")[known]
        return float(np.average((self.predict(X) == labels)[known], weights=sample_weight))

    def _analysis(self, X: ArrayLike | Analysis, recording: Table) -> Analysis:
        if isinstance(X, Analysis):
            return X.with_weights(self.weights_, self.device)
        return Analysis(recording, device=self.device, weights=self.weights_)

    def _check_parameters(self) -> None:
        check_positive("threshold", self.threshold)
        check_integer("n_steps", self.n_steps)
        check_positive("learning_rate", self.learning_rate)
        check_number("planting", self.planting)
        check_number("rehearsal", self.rehearsal)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
