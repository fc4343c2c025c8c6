"""What each pane would show under an even lamp, far from any came.

A pane has two features, both logarithms: its ``level``, the rise early in the cooling, and its
``decay``, the late rise over the early one. The lamp multiplies the whole curve, so it shifts
the level alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from skimage import segmentation

from thermoskl.glass.came_heat import sum_by_pane, undo_heating
from thermoskl.glass.cooling import Cooling, relative_depth
from thermoskl.glass.lamp import (
    BROAD_TERMS,
    DRAUGHT,
    EDGE_TERM,
    LAMP,
    LampTerms,
    fit_lamp,
    term_sizes,
)
from thermoskl.glass.outlines import LEAST_RADIUS, Glazing, misshapen

# The shares by which the cames' heat may be misjudged: in all panes alike, and in each by itself.
SHARED_LEAK_ERROR, OWN_LEAK_ERROR = 0.1, 0.03
# How far reflections may tilt level and decay over the view; more with the lamps on.
TILT_ERROR, LIT_TILT_ERROR = 0.02, 0.08
# Unevenness at the glazing's edge is mostly came or the frame's shadow, and misleads up to this
# many times as much as elsewhere.
EDGE_FACTOR = 15
NARROW = 2.3  # times the reach of the cames, at which a tenth of their disturbance is left


@dataclass(frozen=True)
class PaneFeatures:
    """Measurements of the panes 1, 2, ... of one recording.

    ``features`` and their own ``errors`` are (n_panes, 2). The errors that panes share are
    ``shared[feature] @ standard_normal``. ``unevenness`` is the share by which the rise still
    varies inside each pane. The cames disturb a ``narrow`` pane to its middle, and leave nothing
    to measure of one that is ``too_small``. ``lamp`` is the image of log irradiance, zero on
    average over the glass. ``came_level`` is NaN if no came shows. ``margin`` is the width in
    pixels of the glass that the cames disturb most.
    """

    features: np.ndarray
    errors: np.ndarray
    shared: tuple[np.ndarray, np.ndarray]
    unevenness: np.ndarray
    narrow: np.ndarray
    too_small: np.ndarray
    lamp: np.ndarray
    came_level: float
    margin: float


class _Levels(NamedTuple):
    level: np.ndarray
    unevenness: np.ndarray
    average: sparse.csr_array  # takes the pixels inside to the means of each pane's clearest glass
    lamp: np.ndarray
    terms: np.ndarray  # the lamp's, at each pane
    lamp_errors: np.ndarray


def measure_panes(
    images: np.ndarray,
    durations: np.ndarray,
    is_cooling: bool,
    panes: np.ndarray,
    present: np.ndarray,
) -> PaneFeatures:
    """Measure the panes in ``images`` (n_spans, height, width), the mean rise in spans of time."""
    glazing = Glazing(images, panes)
    cooling = Cooling(glazing, durations) if is_cooling else None
    inside = _inside_rims(glazing, cooling)
    observed = glazing.images[[0] if is_cooling else [0, -1]]
    # A lone pane has no cames to excuse its unevenness.
    radius = glazing.typical / glazing.step * (glazing.n_panes > 1)
    rises, places, own = undo_heating(observed, inside, radius)
    observed = observed[:, inside > 0]
    rises = np.maximum(rises, 0.1 * observed)
    lamp_terms = LampTerms(glazing.panes > 0, glazing.typical / glazing.step)
    found = _fit_levels(np.log(rises[0]), places, own, inside, glazing, lamp_terms)
    leaks = np.log(observed / rises) @ found.average.T
    if cooling:
        ratio, decay_leak, mismatch = cooling.fit(inside)
        draught, draught_errors = _fit_draught(cooling.ratios, inside, lamp_terms, glazing.n_panes)
        decay = np.log(ratio) / draught
    else:
        decay, decay_leak = found.average @ np.log(rises[1] / rises[0]), leaks[1] - leaks[0]
        mismatch, draught_errors = found.unevenness / 2, np.zeros((len(decay), 0))
    features, leaks = np.array([found.level, decay]), np.array([leaks[0], decay_leak])
    tilt = TILT_ERROR if cooling else LIT_TILT_ERROR
    tilts = found.terms * term_sizes(0.5, tilt / 2, tilt)
    level_errors, decay_errors = (
        np.column_stack([tilts, SHARED_LEAK_ERROR * one]) for one in leaks
    )

    first, last = glazing.full_images[0], glazing.full_images[-1]
    level = np.log(first) - found.lamp
    radii, typical = glazing.radii, glazing.typical
    # A sample of the large panes' pixels shows how far in the cames disturb them.
    some = np.flatnonzero(np.r_[False, radii >= 0.6 * typical][panes])[:: glazing.step]
    sharp = level.take(some), np.log(last.take(some) / first.take(some))
    disturbance = np.hypot(*(sharp - features[:, panes.take(some) - 1]))
    reach = _reach(disturbance, glazing.full_depth.take(some), typical)
    is_narrow = radii < min(0.5 * typical, max(NARROW * reach, LEAST_RADIUS))
    is_sliver = (radii < (LEAST_RADIUS + 1) * glazing.step) | misshapen(panes)
    return PaneFeatures(
        features.T,
        _own_errors(leaks, found, mismatch, inside, typical / radii).T,
        (
            np.hstack([found.lamp_errors, level_errors]),
            np.hstack([decay[:, None] * draught_errors, decay_errors]),
        ),
        found.unevenness,
        is_narrow,
        is_narrow & is_sliver | (found.average.sum(axis=1) == 0),
        found.lamp,
        _came_level(level, panes, present, typical),
        max(0.0, min(reach, 0.25 * typical) - 1),  # the outlines already stop a pixel short
    )


def _fit_levels(
    log_rise: np.ndarray,
    places: np.ndarray,
    own: np.ndarray,
    inside: np.ndarray,
    glazing: Glazing,
    lamp_terms: LampTerms,
) -> _Levels:
    """Part the pixels' rise into the lamp and the level of each pane."""
    owner, radius = inside[inside > 0] - 1, lamp_terms.radius
    weights = own**4 * np.minimum(2 * relative_depth(inside)[inside > 0], 1) + 1e-12
    terms = lamp_terms.at(places)
    fit = fit_lamp(log_rise, terms, places / radius, weights, owner, LAMP)
    lamp = lamp_terms.image(fit.coefficients)
    mean = lamp[glazing.panes > 0].mean()
    even = log_rise - terms @ fit.coefficients + mean
    level, unevenness, clear = _clearest(even, weights, owner, glazing.n_panes)
    average = sum_by_pane(owner, clear, glazing.n_panes)
    terms = average @ terms
    lamp = glazing.enlarge(lamp - mean, order=1)
    return _Levels(level, unevenness, average, lamp, terms, terms @ fit.errors)


def _fit_draught(
    ratios: np.ndarray, inside: np.ndarray, lamp_terms: LampTerms, n_panes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the factor by which moving air speeds each pane's loss, and its shared errors."""
    owner, places = inside[inside > 0] - 1, np.array(np.nonzero(inside), float)
    loss = -np.log(np.clip(ratios[inside > 0], 0.01, 0.99))
    terms, weights = lamp_terms.at(places)[:, BROAD_TERMS], relative_depth(inside)[inside > 0]
    fit = fit_lamp(np.log(loss), terms, places / lamp_terms.radius, weights, owner, DRAUGHT)
    terms = sum_by_pane(owner, 1 / np.bincount(owner)[owner], n_panes) @ (terms - terms.mean(0))
    terms[:, EDGE_TERM:] = 0  # the frame bends the loss along the edge, and that is no draught
    return np.exp(terms @ fit.coefficients), terms @ fit.errors


def _own_errors(
    leaks: np.ndarray,
    levels: _Levels,
    mismatch: np.ndarray,
    inside: np.ndarray,
    smallness: np.ndarray,
) -> np.ndarray:
    """Return the standard deviations, (2, n_panes), from how each pane disagrees with itself."""
    owner, unevenness = inside[inside > 0] - 1, levels.unevenness
    unusual = leaks - np.median(leaks[:, owner], axis=1, keepdims=True)
    patchy = np.maximum(unevenness - np.median(unevenness[owner]), 0)
    patchy *= 1 + EDGE_FACTOR * levels.terms[:, EDGE_TERM]
    disagreement = np.array([0.2 * unevenness + 0.6 * patchy, 0.7 * mismatch])
    cramped = 0.02 * np.maximum(smallness - 1.2, 0)  # too little clear glass to show any
    leak_variance = (OWN_LEAK_ERROR * leaks) ** 2 + (SHARED_LEAK_ERROR * unusual) ** 2
    return np.sqrt(leak_variance + disagreement**2 + cramped**2)


def _inside_rims(glazing: Glazing, cooling: Cooling | None) -> np.ndarray:
    """Return the panes less their rims, into which the cames blur, and all that is no glass."""
    inside = glazing.deeper_than(np.clip(glazing.radius / 3, 1, 2.9))
    if cooling is None:
        return inside
    plain = ndimage.binary_opening((inside > 0) & ~cooling.unlike_core(), np.ones((3, 3)))
    has_plain = np.bincount(inside[plain], minlength=glazing.n_panes + 1) > 0
    return np.where(has_plain[inside], inside * plain, cooling.core)


def _clearest(
    level: np.ndarray, weights: np.ndarray, owner: np.ndarray, n_panes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the level of each pane's clearest glass, its unevenness, and the pixels' shares.

    Paint and grime only add to the rise. So pixels count less the further they lie above the
    level, in units of a usual pane's unevenness.
    """

    def shares(weights: np.ndarray) -> np.ndarray:
        return weights / np.bincount(owner, weights)[owner]

    clear = shares(weights)
    mean = np.bincount(owner, clear * level, n_panes)
    unevenness = np.sqrt(np.bincount(owner, clear * (level - mean[owner]) ** 2, n_panes))
    usual = np.median(unevenness[owner]) + 0.002
    for _ in range(6):
        excess = np.maximum(level - mean[owner], 0) / (2 * usual)
        clear = shares(weights / (1 + excess**4))
        mean = np.bincount(owner, clear * level, n_panes)
    return mean, unevenness, clear


def _reach(disturbance: np.ndarray, depth: np.ndarray, typical: float) -> float:
    """Return the depth in pixels at which the cames' disturbance has fallen by the factor e."""
    rings = np.arange(1, max(2, int(typical)) + 1)
    profile = np.array(ndimage.median(disturbance, depth.round().astype(int), rings))
    profile = np.minimum.accumulate(profile[1:])  # the outermost ring is partly came
    excess = profile - profile[-1]
    if excess[0] < 0.01:
        return 0.0
    return float(np.interp(-excess[0] / np.e, -excess, rings[1:]))


def _came_level(level: np.ndarray, panes: np.ndarray, present: np.ndarray, typical: float) -> float:
    """Return the level along the middle of the cames, which are the same lead in every part."""
    distance, (rows, cols) = ndimage.distance_transform_edt(panes == 0, return_indices=True)
    middle = segmentation.find_boundaries(panes[rows, cols]) & (distance < 0.5 * typical)
    seen = middle & present & (panes == 0)
    return float(np.median(level[seen])) if seen.sum() > 0.5 * middle.sum() else np.nan
