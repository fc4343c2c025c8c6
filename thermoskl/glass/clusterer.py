"""Types of glass, pane by pane."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from thermoskl._streaming.groups import group_means
from thermoskl.core.masks import depth_in
from thermoskl.core.parameters import check_cluster_count, check_integer, check_positive
from thermoskl.core.seeding import Seed, make_rng
from thermoskl.core.table import Table, check_table
from thermoskl.glass import pane_types
from thermoskl.glass.leading import shows_leading
from thermoskl.glass.mixture import Grouping, Mixture, Types
from thermoskl.glass.parts import (
    LEAST_LOSS,
    Part,
    classifiable,
    gather,
    join_flags,
    measure_part,
    tabulate,
    to_thickness,
)
from thermoskl.glass.rise_images import choose_spans, lacks_cold_level, lossless_decay, rise_images

FLAGGED_CONFIDENCE = 0.5  # the most for a region that may not be one plain pane
MERGED_CONFIDENCE = 0.75  # the most if the types scatter more widely than one glass does
ODD_MISFIT = 20.0  # chi-square of two features; one pane in 20,000 of a type exceeds it


class PaneClusterer(ClusterMixin, BaseEstimator):
    """Sort the panes of a leaded window into types of glass: the last step of `make_material_map`.

    Finds the panes, and measures how much each warms and how fast it cools, free of uneven lamps,
    draughts and the heat from its cames. Then it groups the panes by Bayesian model
    comparison, and learns from the window how much the panes of one glass differ in thickness.
    Panes are the samples, since the pixels of one pane are not independent.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of types. "auto" takes the most probable, which may be 1.
    random_state : int, RandomState or None, default=None
        Seeds the starts of the search.
    panes : image of shape (height, width), or dict of them, optional
        Corrected outlines in the form of `find_panes`; a boolean image is split into its
        connected parts. `predict` uses them too, so set them anew for another window.
    min_contrast : float, default=0.04
        With "auto", types must differ by this share in their rise, or by twice as much in their
        thickness; a type of n panes, by 1 + 1 / n times that.
    margin : float or "auto", default="auto"
        The width in pixels of the disturbed glass along the cames, which gets -1. "auto" measures
        where the disturbance has fallen by the factor e, up to a fifth of a pane's inradius.
        Nothing is taken off along a mask.
    max_clusters : int, default=8
        The most types that "auto" tries.

    Attributes
    ----------
    labels_ : ndarray of shape (n_pixels,)
        The type, from 0 (warms least) upwards; -1 on cames, frame, disturbed glass and panes that
        are too small.
    n_clusters_ : int
        The number of types.
    evidence_ : dict of ndarray
        For each "n_clusters" tried: its "log_evidence" relative to one type, the "contrast" of its
        two closest types, and its "probability", which is 0 below ``min_contrast``.
    scatter_ : ndarray of shape (2,)
        The relative standard deviations within a type: of the rise at one thickness, and of the
        thickness. Types that differ only in thickness, by less than about four times the second,
        cannot be told apart.
    may_be_one_glass_ : ndarray of bool, shape (n_clusters, n_clusters)
        True for two types that differ as one glass in two thicknesses would.
    cluster_centers_ : ndarray of shape (n_clusters, n_frames)
        The mean curve of each type's pixels, as recorded.
    panes_, lamp_ : dict of ndarray of shape (height, width)
        For each recording, the panes' label image, and the irradiance relative to its mean.
    glazing_ : dict of ndarray of bool, shape (height, width)
        For each recording, all but the stone, frame and cold surroundings; or the given ``panes``.
    is_leaded_ : dict of bool
        For each recording, whether it looks like a leaded window, with cames between its panes.
    pane_table_ : dict of ndarray
        The columns of `describe_panes`.

    References
    ----------
    "Cluster Analysis of IR Thermography Data for Differentiating Glass Types in Historical
    Leaded-Glass Windows", for the experiment and for the cames' effect on the glass.

    Examples
    --------
    >>> import thermoskl as tk
    >>> window = tk.datasets.make_leaded_window((80, 100), 40, n_types=2, random_state=0)
    >>> rise = tk.ColdFrameSubtract().fit_transform(window.recording.to_pixels())
    >>> tk.PaneClusterer(random_state=0).fit(rise).n_clusters_
    2
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = "auto",
        random_state: Seed = None,
        *,
        panes: Any = None,
        min_contrast: float = 0.04,
        margin: float | Literal["auto"] = "auto",
        max_clusters: int = 8,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.panes = panes
        self.min_contrast = min_contrast
        self.margin = margin
        self.max_clusters = max_clusters

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        """Fit to the temperature rise of whole recordings, of shape (n_pixels, n_frames)."""
        table = check_table(self, X, reset=True, finite="later")
        check_cluster_count(self.n_clusters, len(table.values), "n_samples")
        check_positive("min_contrast", self.min_contrast)
        if self.margin not in ("auto", 0):
            check_positive('margin, unless "auto" or 0,', self.margin)
        self.spans_ = choose_spans(table)
        parts = self._measure(table)
        self.came_level_ = float(np.mean([part.measured.came_level for part in parts]))
        highest = np.quantile(classifiable(parts)[:, 1], 0.9)
        self.lossless_decay_ = max(lossless_decay(table, self.spans_), float(highest) + LEAST_LOSS)
        flags = join_flags(parts)
        is_flagged = np.any(list(flags.values()), axis=0)[~flags["too_small"]]
        panes = gather(parts, self.came_level_, self.lossless_decay_)
        wanted = check_cluster_count(self.n_clusters, len(panes), "n_panes")
        trusted = ~is_flagged | (np.sum(~is_flagged) < (wanted or 1))
        chosen, rivals = self._choose(Mixture(panes, trusted), wanted)

        types, order = chosen.types, np.argsort(chosen.types.means[:, 0])
        level, thickness = types.means[order].T
        self.n_clusters_, self.scatter_, self.slope_ = len(order), types.scatter, types.slope
        self.type_traits_ = np.column_stack([level, self.lossless_decay_ - np.exp(-thickness)])
        self.may_be_one_glass_ = pane_types.differ_only_in_thickness(chosen)[np.ix_(order, order)]
        ranked = np.argsort(order)[chosen.labels]
        self.labels_ = self._label_pixels(parts, ranked, len(table.values))
        self.cluster_centers_ = group_means(table.values, self.labels_, len(order))
        self.panes_ = {part.view.name: part.image for part in parts}
        self.glazing_ = {part.view.name: part.glazing for part in parts}
        self.lamp_ = {part.view.name: np.exp(part.measured.lamp) for part in parts}
        is_given = self.panes is not None
        self.is_leaded_ = {
            view.name: shows_leading(view.images, found, view.present, glazing | is_given)
            for view, _, _, found, *_, glazing in parts
        }

        own = np.arange(len(panes)), chosen.labels
        confidence = pane_types.type_probabilities(chosen, rivals)[own]
        if chosen.is_too_wide:
            confidence = np.minimum(confidence, MERGED_CONFIDENCE)
        is_odd = (chosen.misfits[own] > ODD_MISFIT) | (chosen.counts[chosen.labels] == 1)
        level, thickness = chosen.even_features.T
        if not parts[0].view.is_cooling:  # the lamps' reflection mimics a thinner pane
            thickness = np.full(len(panes), np.nan)
        self.pane_table_ = tabulate(
            parts,
            type=ranked,
            confidence=np.minimum(confidence, np.where(is_flagged, FLAGGED_CONFIDENCE, 1)),
            rise=np.exp(level),
            decay=np.exp(classifiable(parts)[:, 1]),
            thickness=np.exp(thickness - np.median(thickness)),
            odd=is_odd & ~is_flagged & (len(panes) > 2),
        )
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Give the fitted types to the panes of recordings that were heated in the same way.

        Every pane gets its nearest type. To discover new ones, fit on all recordings together.
        """
        check_is_fitted(self)
        table = check_table(self, X, reset=False, finite="later", any_times=True)
        parts = self._measure(table)
        means = to_thickness(self.type_traits_, self.lossless_decay_)
        panes = gather(parts, self.came_level_, self.lossless_decay_)
        labels = pane_types.assign_types(panes, Types(means, self.scatter_, self.slope_))
        return self._label_pixels(parts, labels, len(table.values))

    def _measure(self, table: Table) -> list[Part]:
        if lacks_cold_level(table):
            raise ValueError(
                f"{table.owner} compares the rise above the cold object, and X seems to hold the "
                "ambient temperature too. Put ColdFrameSubtract before it; without cold frames, "
                "give that step reference=, a recording or an image of the cold object."
            )
        n_recordings = len(table.positions.names)
        return [
            measure_part(view, self.panes, n_recordings) for view in rise_images(table, self.spans_)
        ]

    def _choose(self, mixture: Mixture, wanted: int | None) -> tuple[Grouping, list[Grouping]]:
        """Weigh each number of types, and return the chosen grouping and all that were allowed."""
        largest = max(wanted or 1, check_integer("max_clusters", self.max_clusters))
        found = pane_types.group_panes(mixture, largest, make_rng(self.random_state))
        distinct = [one for one in found if pane_types.least_contrast(one) >= self.min_contrast]
        # For each count, the best grouping whose types are distinct, if there is one.
        best = {one.n_types: one for one in [*found[::-1], *distinct[::-1]]}
        counts = sorted(best)
        evidence = np.array([best[count].log_evidence for count in counts])
        contrast = np.array([pane_types.least_contrast(best[count]) for count in counts])
        self.evidence_ = {
            "n_clusters": np.array(counts),
            "log_evidence": evidence - evidence[0],
            "contrast": np.where(np.isfinite(contrast), contrast, np.nan),
            "probability": special.softmax(
                np.where(contrast >= self.min_contrast, evidence, -np.inf)
            ),
        }
        allowed = [one for one in found if one.n_types == wanted] if wanted else distinct
        return allowed[0], allowed

    def _label_pixels(self, parts: list[Part], types: np.ndarray, n_pixels: int) -> np.ndarray:
        """Turn the classified panes' types into a label for each row."""
        labels, remaining = np.full(n_pixels, -1, np.int32), types
        for view, _, _, panes, measured, *_ in parts:
            own, remaining = np.split(remaining, [np.sum(~measured.too_small)])
            by_pane = np.full(panes.max() + 1, -1)
            by_pane[1:][~measured.too_small] = own
            image, cames = by_pane[panes], view.present & (panes == 0)
            if cames.any():
                margin = measured.margin if self.margin == "auto" else self.margin
                image[depth_in(~cames) <= margin] = -1
            labels[view.rows] = image[view.pixels]
        return labels

    def _upgrade(self, format_version: int) -> None:
        """Before format 3, the outlines had spans of their own, and the glazing was not kept.

        Format 1 held the scatter and slope of the decay, where now they are the thickness's.
        """
        if not hasattr(self, "type_traits_"):
            return
        self.spans_ = self.spans_[1]
        self.glazing_ = {name: panes > 0 for name, panes in self.panes_.items()}
        if format_version > 1:
            return
        decays = self.type_traits_[:, 1]
        self.lossless_decay_ = max(0.0, float(decays.max()) + 4 * LEAST_LOSS)
        loss = self.lossless_decay_ - decays.mean()
        self.scatter_, self.slope_ = self.scatter_ / [1, loss], self.slope_ * loss
        self.may_be_one_glass_ = np.zeros((len(decays),) * 2, bool)
        self.pane_table_["thickness"] = np.full(len(self.pane_table_["pane"]), np.nan)
