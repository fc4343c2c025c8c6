"""The heat equation of cooling glass: each pane's own decay, and what in it is no glass.

Once the lamps are off, uniform glass obeys ``dT/dt = alpha laplacian(T) - T / tau``, whatever lamp,
paint or came warmed it. Over the cooling that reads ``last = ratio * first + alpha * inflow``, with
one ratio for each pane. Lead, cracks and bars break the equation, and paint does not.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermoskl.core.masks import depth_in
from thermoskl.glass.came_heat import sum_by_pane
from thermoskl.glass.outlines import Glazing, inradii

RIMS = (2.1, 3.7)  # pixels, at least and at most
BLUR = 0.7  # pixels; the Laplacian of single pixels is mostly noise
# A residual counts from this many times the usual one, and from this share of the first rise.
MIN_RESIDUAL, LEAST_RESIDUAL = 6.0, 0.04


class CoolingFit(NamedTuple):
    ratio: np.ndarray  # of each pane, if it had no cames
    leak: np.ndarray  # the logarithm of what the cames add to it
    mismatch: np.ndarray  # the share by which the pane's middle and edge still disagree


class Cooling:
    """The equation for a window whose images are means over spans that last ``durations``."""

    def __init__(self, glazing: Glazing, durations: np.ndarray) -> None:
        self.glazing, images = glazing, glazing.images
        usual = np.median(images[:, glazing.panes > 0], axis=1)
        # Heat that came early has had longer to be lost.
        shares = durations * np.r_[0.5, np.ones(len(durations) - 2), 0.5] * usual[-1] / usual
        inflow = ndimage.laplace(np.tensordot(shares, images, 1))
        self.terms = np.array([images[0], images[-1], inflow])
        # Too narrow a rim lets in the cames' blur. Too wide a one leaves mostly noise, which pulls
        # the estimate towards 0.
        rim = np.clip(glazing.typical / glazing.step - 3, *RIMS)
        self.diffusivity = self._diffusivity(glazing.deeper_than(rim))
        self.core = glazing.deeper_than(np.clip(glazing.radius - 2.6, 0, 4.9))
        ratios = (images[-1] - self.diffusivity * inflow) / images[0]
        self.ratios = ndimage.gaussian_filter(ratios, BLUR)

    def _sums(self, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return last and inflow over first, for each pane and for its edge less its middle.

        Summed with weights that fade towards the rim, the Laplacian is the net inflow, and needs
        no smoothing. Also returns the areas, which are 0 where a pane has no edge.
        """
        owner, terms = inside[inside > 0] - 1, self.terms[:, inside > 0].T
        inward, n_panes = relative_depth(inside)[inside > 0], self.glazing.n_panes
        bell = np.sin(np.pi / 2 * inward) ** 2
        ring = np.sin(np.pi * np.minimum(1.2 * inward, 1)) ** 2
        sums = np.array(
            [sum_by_pane(owner, some, n_panes) @ terms for some in (bell, ring, bell**2)]
        )
        whole, edge, middle = (sums[..., 1:] / (sums[..., :1] + 1e-12)).mT
        has_edge = np.bincount(owner, ring, n_panes) > 2
        return whole, (edge - middle) * has_edge, np.bincount(owner, minlength=n_panes) * has_edge

    def _diffusivity(self, inside: np.ndarray) -> float:
        """Return the square pixels per second that make the panes' middles and edges agree."""
        _, (gained, extra), areas = self._sums(inside)
        estimates = np.divide(gained, extra, out=np.zeros(len(areas)), where=extra != 0)
        weights = np.abs(extra) * areas**2 + 1e-12
        return max(0.0, np.quantile(estimates, 0.5, weights=weights, method="inverted_cdf"))

    def fit(self, inside: np.ndarray) -> CoolingFit:
        """Fit to the pixels that are labelled in ``inside``."""
        (left, flow), (gained, extra), areas = self._sums(inside)
        left = np.maximum(left, 1e-3)
        ratio = np.clip(left - self.diffusivity * flow, left / 3, 3 * left)
        mismatch = np.where(areas > 0, np.abs(gained - self.diffusivity * extra) / ratio, 0.1)
        return CoolingFit(ratio, np.log(left / ratio), mismatch)

    def unlike_core(self) -> np.ndarray:
        """Flag what does not cool like the core of its pane."""
        size = np.abs(self.ratios - np.r_[0, self.fit(self.core).ratio][self.glazing.panes])
        limit = max(MIN_RESIDUAL * np.median(size[self.core > 0]), LEAST_RESIDUAL)
        return ndimage.grey_closing(size > limit, 3)


def relative_depth(inside: np.ndarray) -> np.ndarray:
    """Return an image that runs from 0 on each pane's rim to 1 in its middle."""
    depth = depth_in(inside > 0)
    return depth / np.r_[1, np.maximum(inradii(inside, depth), 1)][inside]
