"""How a view lies on another picture, with an error that its own parts have measured."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermoskl.placement.adjustment import adjust_pair
from thermoskl.placement.estimation import OUTLIER
from thermoskl.placement.fitting import Match, Pair
from thermoskl.placement.geometry import corners
from thermoskl.placement.lens import Warp, lattice
from thermoskl.placement.parts import tie_parts
from thermoskl.placement.ties import FOLD

N_ROUNDS = 4
SETTLED = 0.3  # of the pixels that are compared


class Alignment(NamedTuple):
    """The warp from a view to another picture, and its ``errors`` in the view's pixels.

    Those are at the points of the view's `lattice`. They are NaN outside the other picture, and
    all NaN if nothing tells them. ``hidden`` is an allowance for the rim that no paint checks.
    """

    warp: Warp
    errors: np.ndarray
    is_from_points: bool = False
    hidden: np.ndarray | float = 0.0

    @property
    def error(self) -> float:
        """The error where it is greatest, with that allowance."""
        return float(np.fmax.reduce(self.errors + self.hidden, axis=None))

    @property
    def usual_error(self) -> float:
        """The median error."""
        return float(np.nanmedian(self.errors)) if np.isfinite(self.error) else np.nan


def unchecked(warp: Warp) -> Alignment:
    """Return an alignment for which there is only a person's word."""
    return Alignment(warp, np.full(lattice(warp.source.shape).shape[:2], np.nan), True)


def within_target(warp: Warp, errors: np.ndarray) -> np.ndarray:
    """Return errors at the source's lattice as an image, with NaN beyond the target."""
    places = warp(lattice(warp.source.shape))
    is_inside = np.all((places >= 0) & (places <= corners(warp.target.shape)[2]), axis=2)
    is_near = ndimage.binary_dilation(is_inside, np.ones((3, 3)))
    return np.where(is_near, errors.reshape(is_near.shape), np.nan)


def align_parts(pair: Pair, match: Match) -> tuple[Alignment, Match] | None:
    """Fit a warp with both lenses to the parts of a match, until that moves them no further.

    Also return the match as it then is. None means that no part agrees by itself.
    """
    warp = Warp(pair.fixed.lens, match.matrix, pair.moving.lens)
    points = lattice(pair.fixed.shape).reshape(-1, 2)
    for _ in range(N_ROUNDS):
        if not (tie := tie_parts(pair, match)):
            return None
        before, (warp, errors) = warp(tie.overlap), adjust_pair(tie, warp, points)
        checked = tie.checked
        pair = pair.through(warp.source.barrel, warp.target.barrel)
        match = pair.fit(warp.matrix, match.step, n_steps=0)
        if np.abs(warp.inverse(before) - tie.overlap).max() < SETTLED * match.step:
            break
    # A corner may hide in the rim. As elsewhere, the error is a third of the most that may be.
    places = warp.source.straighten(lattice(pair.fixed.shape))
    hidden = FOLD / OUTLIER * np.abs(places - places.clip(*checked)).max(axis=2)
    return Alignment(warp, within_target(warp, errors), hidden=hidden), match
