"""Refining a defect's depth, by fitting the echo of one buried layer to its centre's curve."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thermoskl.detection.measuring.depth import MAX_ERROR
from thermoskl.detection.physics.matched_filters import MatchedFilters
from thermoskl.detection.physics.time_bins import TimeBins

REFLECTIONS = (-0.9, -0.6, -0.3, 0.15, 0.3, 0.6, 1.0)  # of a thick layer; 1 is a void
BULKS = (0.1, 0.3, 1.0, 3.0, 300.0)  # a layer's resistance or capacity, over its cover's
BREADTHS = (0.15, 0.4, 1.0, 3.0, 30.0)  # (radius / (2 depth))^2, over the anisotropy
IS_WARM = np.repeat(np.array(REFLECTIONS) > 0, len(BULKS) * len(BREADTHS))
STEP = 0.1  # between the logarithms of the delays, and between those of the ages
DELAYS = 1e-3 * np.exp(STEP * np.arange(81))  # depth^2 / diffusivity, over the recording's length
AGES = 2 * np.exp(-STEP * np.arange(110))  # since a flash, over the recording's length

# The model's errors, as shares of the excess in each bin and of the echo's size.
SHAPE_ERROR, SIZE_ERROR = 0.03, 0.25
FIT_ERROR = 0.15  # of the fitted depth, since few defects are one plain layer
MAX_MISFIT = 4.0  # chi-squared per bin that an echo may leave


class EchoFit:
    """The echoes of layers of every depth, breadth and material, under one recording's heating.

    ``sound`` is the mean curve of sound material.
    """

    def __init__(self, filters: MatchedFilters, bins: TimeBins, sound: np.ndarray) -> None:
        def interpolation(ages: np.ndarray) -> np.ndarray:
            places = np.log(AGES[0] * bins.duration / ages) / STEP
            return np.maximum(1 - np.abs(places - np.arange(len(AGES))[:, None, None]), 0)

        self.filters, self.log_depths = filters, np.log(DELAYS * bins.duration) / 2
        # A gap may hide any part of what a back face or a substrate adds to sound material.
        behind = sound - (filters.early @ sound) * filters.rise
        self.hidden = np.outer(behind, behind)
        # An echo depends on age / delay alone, so each delay's is a window on one long curve.
        curves = layer_echo(np.append(AGES / DELAYS[0], AGES[-1] / DELAYS[1:]))
        echoes = sliding_window_view(curves, len(AGES), axis=1) @ bins.rise(interpolation)
        echoes *= filters.rise.max() / bins.rise().max()
        # Residuals are relative to the early image, which holds a part of a shallow echo.
        self.echoes = echoes / np.maximum(1 + echoes @ filters.early, 0.1)[..., None]

    def refine(self, excess: np.ndarray, is_warm: bool, depth: float, error: float) -> float:
        """Return a better depth, given a residual curve, and a first depth with its relative error.

        The first guides the fit loosely, and the two are averaged by their errors. It is returned
        as it is if no single layer fits the curve.
        """
        # A defect's centre holds a few times more pixels than the noise is stated for.
        covariance = 0.3 * self.filters.noise + self.filters.nuisance + self.hidden
        covariance += np.diag((SHAPE_ERROR * self.filters.clean(excess)) ** 2)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
        prior = ((self.log_depths - np.log(depth)) / min(2 * error, MAX_ERROR)) ** 2
        if error > MAX_ERROR or not (near := prior < 3**2).any():
            return depth
        excess, echoes = excess @ whiten, self.echoes[is_warm == IS_WARM][:, near] @ whiten
        squares, along = np.vecdot(echoes, echoes), echoes @ excess
        # Each echo's size is integrated out.
        slack = SIZE_ERROR**-2 + squares
        misfits = excess @ excess - 2 * along + squares - (along - squares) ** 2 / slack
        if misfits.min() > MAX_MISFIT * len(excess):
            return depth
        # A poor best fit means that the errors are larger than was assumed.
        costs = misfits / max(1, misfits.min() / len(excess)) + np.log(slack) + prior[near]
        chances = np.exp((costs.min() - costs) / 2).sum(axis=0)
        fitted = np.exp(np.average(self.log_depths[near], weights=chances))
        return float(depth * (fitted / depth) ** (error**2 / (error**2 + FIT_ERROR**2)))


def layer_echo(ages: np.ndarray) -> np.ndarray:
    """Return what each kind of layer adds after a flash, as a share of the sound rise.

    ``ages`` are in units of depth^2 / diffusivity. The result has a further first axis, over
    `REFLECTIONS`, `BULKS` and `BREADTHS`, the last changing fastest.

    With p the root of Laplace's variable, a layer sends back
    ``g = reflection * bulk * p / (1 + bulk * p) * exp(-2 p)``, and the surface, which reflects it
    again and again, gains ``2 g / (p (1 - g))``.
    """
    n_nodes = 16
    # Talbot's contour turns the inverse transform into a short sum.
    angles = (np.arange(n_nodes) + 0.5) * np.pi / n_nodes
    cotangents = 1 / np.tan(angles)
    nodes = 0.4 * n_nodes * angles * (cotangents + 1j)
    weights = 0.4 * np.exp(nodes) * (1 + 1j * (angles * (1 + cotangents**2) - cotangents))
    p = np.sqrt(nodes / ages[:, None])
    g = np.array([r * b * p / (1 + b * p) * np.exp(-2 * p) for r in REFLECTIONS for b in BULKS])
    shares = (2 * g / (p * (1 - g)) @ weights).real * np.sqrt(np.pi / ages)
    # The centre of a disc keeps this much of an endless layer's contrast.
    kept = -np.expm1(-np.array(BREADTHS)[:, None] / ages)
    return (shares[:, None] * kept).reshape(-1, len(ages))
