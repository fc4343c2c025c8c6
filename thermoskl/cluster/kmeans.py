"""k-means on the pixels' curves."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from thermoskl._streaming.blocks import float_dtype, sample_rows
from thermoskl._streaming.groups import squared_distances
from thermoskl._streaming.threads import one_thread
from thermoskl.cluster.lloyd import (
    MIN_SEPARATION,
    SEARCH_SIZE,
    centroid_silhouette,
    compare_cluster_counts,
    refine_centres,
    search_centres,
)
from thermoskl.core.base import PixelTransformer
from thermoskl.core.familiarity import remember, warn_if_unfamiliar
from thermoskl.core.parameters import check_cluster_count, check_integer, check_number
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import Table, check_table
from thermoskl.features.sketch import Sketch

SPARE_AXES, N_KNOTS = 2, 6  # of the sketch, beyond one axis for each cluster


class ThermalKMeans(ClusterMixin, PixelTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Group pixels by their curves with k-means, in about two passes over the recording.

    Minimises the inertia, ``sum_i |x_i - c_label(i)|^2``, over the full curves. The starts run
    on a few principal coordinates. Lloyd's algorithm then finishes on the curves themselves,
    reading again only those whose label the coordinates cannot prove, which on data of high
    rank is all of them.

    Parameters
    ----------
    n_clusters : int or "auto", default=3
        "auto" takes the count whose clusters are best separated, or 1 if no count separates
        every pair by four standard deviations. `make_material_map` also removes uneven heating.
    n_init : int, default=5
        Number of starts. Each tries two k-means++ seedings, since they cost little.
    random_state : int, RandomState or None, default=None
        Seeds the starts.
    max_clusters : int, default=8
        The largest count that "auto" tries.
    max_iter : int, default=300
        Most iterations of Lloyd's algorithm.
    tol : float, default=2e-6
        Stop once relabelling lowers the inertia by less than this share.
    ignore_faults : bool, default=True
        Keep dead, stuck, hot and spiking pixels out of the centres and the inertia, where they
        would take a cluster of their own. They still get their nearest centre's label.

    Attributes
    ----------
    labels_ : ndarray of shape (n_pixels,)
        From 0, the cluster with the lowest mean, upwards.
    cluster_centers_ : ndarray of shape (n_clusters, n_frames)
        The clusters' mean curves, in the unit of X.
    inertia_ : float
        In the full space, over the pixels that are not `faulty_`.
    n_clusters_ : int
        The number of clusters.
    evidence_ : dict of ndarray, or None
        With "auto", for each "n_clusters" tried on a sample: the "mean_squared_distance" to the
        nearest centre, the "silhouette" of `score`, and the "separation" of the closest pair.
    faulty_ : ndarray of bool, shape (n_pixels,)
        The pixels that were left out.
    n_iter_ : int
        Iterations on the full curves.

    References
    ----------
    "Cluster Analysis of IR Thermography Data for Differentiating Glass Types in Historical
    Leaded-Glass Windows".

    Examples
    --------
    >>> import numpy as np, thermoskl as tk
    >>> rises = np.repeat([4.0, 2.0, 3.0], 50)[:, None] * np.exp(-np.arange(60) / 40)
    >>> X = rises + np.random.default_rng(0).normal(0, 0.02, rises.shape)
    >>> model = tk.ThermalKMeans(n_clusters="auto", random_state=0).fit(X)
    >>> model.n_clusters_, model.labels_[::50].tolist()
    (3, [2, 0, 1])
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 3,
        n_init: int = 5,
        random_state: Seed = None,
        *,
        max_clusters: int = 8,
        max_iter: int = 300,
        tol: float = 2e-6,
        ignore_faults: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.random_state = random_state
        self.max_clusters = max_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.ignore_faults = ignore_faults

    def _fit(self, table: Table) -> None:
        n_pixels = len(table.values)
        n_clusters = check_cluster_count(self.n_clusters, n_pixels, "n_samples")
        largest = n_clusters or check_integer("max_clusters", self.max_clusters)
        n_init = check_integer("n_init", self.n_init)
        max_iter = check_integer("max_iter", self.max_iter)
        check_number("tol", self.tol)
        seed = int(make_rng(self.random_state).integers(2**31 - 1))

        rows = table.sample_rows(n_pixels)  # in an order that does not depend on the table's
        sketch = Sketch(table, largest + SPARE_AXES, N_KNOTS)
        self.faulty_ = (
            sketch.faulty_pixels(table) if self.ignore_faults else np.zeros(n_pixels, bool)
        )
        rows = rows[~self.faulty_[rows]]
        self.evidence_ = None
        with one_thread():
            if n_clusters is None:
                some = rows[sample_rows(len(rows), SEARCH_SIZE)]
                self.evidence_ = compare_cluster_counts(
                    sketch.points[some], sketch.remainders[some], largest, n_init, seed
                )
                gaps = self.evidence_["separation"]
                n_clusters = int(gaps.argmax()) + 1 if gaps.max() >= MIN_SEPARATION else 1
            start = search_centres(sketch.points, rows, n_clusters, 2 * n_init, seed)

        centres, labels, self.inertia_, self.n_iter_ = refine_centres(
            table.values, sketch, start, self.faulty_, max_iter, self.tol
        )
        # Standardised curves tie on their mean, and then the first frame decides.
        levels = (centres - centres[0]).mean(axis=1) / (np.ptp(centres, axis=0).max() or 1)
        order = np.lexsort([centres[:, 0], levels.round(4)])
        self.cluster_centers_: np.ndarray = centres[order].astype(float_dtype(table.values))
        self.labels_ = np.argsort(order).astype(np.int32)[labels]
        self.n_clusters_: int = n_clusters
        with one_thread():
            self.memory_ = remember(table, self._distances)

    def _upgrade(self, format_version: int) -> None:
        if format_version < 2 and hasattr(self, "labels_"):
            self.memory_ = None

    def _distances(self, curves: np.ndarray) -> np.ndarray:
        return np.sqrt(squared_distances(curves, self.cluster_centers_))

    def _squared_distances(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = check_table(self, X, reset=False, finite="later")
        warn_if_unfamiliar(table, self._distances, self.memory_)
        return table.require_finite(squared_distances(table.values, self.cluster_centers_))

    def _transform(self, table: Table) -> np.ndarray:
        warn_if_unfamiliar(table, self._distances, self.memory_)
        return self._distances(table.values)

    def _names_out(self) -> list[str]:
        return [f"distance{label}" for label in range(self.n_clusters_)]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label of each curve's nearest centre, of shape (n_pixels,)."""
        return self._squared_distances(X).argmin(axis=1).astype(np.int32)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the silhouette about the centres, by which a search can choose `n_clusters`.

        It is the mean of ``1 - a / b``, where a and b are a curve's distances to its nearest and
        next nearest centres: near 1 for tight, distant clusters, and 0 for a single cluster.
        Unlike the pairwise silhouette, it is defined for a fold that holds only one material.
        """
        return centroid_silhouette(self._squared_distances(X))
