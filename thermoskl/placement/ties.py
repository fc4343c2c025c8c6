"""Points that two pictures share, and what their misses say of an alignment."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from thermoskl.placement.estimation import OUTLIER
from thermoskl.placement.geometry import corners, move
from thermoskl.placement.lens import Lens

CLICK_ERROR = 0.5  # pixels: nobody picks a point more exactly
OFFSET_ERROR = 0.03  # of a view's side
BENDS = np.geomspace(1e-4, 1, 13)  # how far from flat an object may be, as shares of the overlap
FOLD = 0.5  # pixels of error for each pixel beyond a fold, as when a wall turns away by 60 degrees


class Tie(NamedTuple):
    """Points of two pictures that are the same on the object, in the cameras' own pixels.

    ``weights``, (n_points, 2, 2), turn a shift in the first picture into standard deviations.
    ``folds`` are lines (a, b, c) in it: where a x + b y + c > 0, the paint no longer agrees.
    If the tie was measured on their paint, ``overlap`` outlines what both show, and ``checked``
    holds the corners of the box in which it agrees. An offset's point is no pixel, and may lie
    between the views, so no lens bends it.
    """

    first: int
    second: int
    points: np.ndarray
    other_points: np.ndarray
    weights: np.ndarray
    folds: np.ndarray = np.zeros((0, 3))
    overlap: np.ndarray = np.zeros((0, 2))
    checked: np.ndarray = np.zeros((0, 2))
    is_offset: bool = False

    def straightened(self, first: Lens, second: Lens) -> "Tie":
        """Return the tie with the distortion of each lens undone."""
        if self.is_offset:
            return self
        return self._replace(
            points=first.straighten(self.points), other_points=second.straighten(self.other_points)
        )

    def gap(self, poses: np.ndarray) -> float:
        """Return how far apart some poses leave the points, where that can be told, in pixels."""
        matrix = np.linalg.inv(poses[self.first]) @ poses[self.second]
        misses = self.weights @ (move(matrix, self.other_points) - self.points)[..., None]
        return float(np.sqrt(2 * np.sum(misses**2) / np.sum(self.weights**2)))

    def misfit_at(self, points: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """Return the error that the tie's held-out misses and its folds show at some points.

        That is their usual size, and the nearest one or the smooth bend that runs through them, if
        that is more than noise.
        """
        squares, firmness = np.sum(held_out**2, axis=1), np.sum(self.weights**2, axis=(1, 2))
        usual = 2 * np.minimum(squares, OUTLIER**2).sum() / firmness.sum()
        # A miss that grows across a part is twice its mean at the far side.
        own = 2**2 * 2 * np.maximum(squares - OUTLIER**2, 0) / firmness
        own = own[cdist(points, self.points).argmin(axis=1)]
        beyond = np.max(points @ self.folds[:, :2].T + self.folds[:, 2], axis=1, initial=0)
        return np.sqrt(usual + np.maximum(own, self._bend_at(points, held_out))) + FOLD * beyond

    def _bend_at(self, points: np.ndarray, misses: np.ndarray) -> np.ndarray:
        """Return the mean square of a Gaussian process through the misses, of any likely size.

        So a miss that grows towards the last part goes on growing beyond it.
        """
        length = np.ptp(np.vstack([self.points, points]), axis=0).max() / 2 + 1
        rows, places = self.weights.reshape(-1, 2), self.points.repeat(2, axis=0)
        among, towards = (_matern(cdist(each, places) / length) for each in (places, points))
        powers, axes = np.linalg.eigh(among * (rows @ rows.T))
        variances, parts = (length * BENDS[:, None]) ** 2, misses.ravel() @ axes
        totals = 1 + variances * np.maximum(powers, 0)
        shares = softmax(-np.sum(parts**2 / totals + np.log(totals), axis=1) / 2)
        links, gains = (towards * rows.T[:, None]) @ axes, variances / totals
        means = links @ (gains * parts).T
        squares = means**2 + variances.T - links**2 @ (gains * variances).T
        return np.maximum(squares.sum(axis=0) @ shares, 0)

    def worst(self, held_out: np.ndarray) -> float:
        """Return the greatest such error in the overlap."""
        return float(self.misfit_at(np.vstack([self.points, self.overlap]), held_out).max())


def _matern(distances: np.ndarray) -> np.ndarray:
    return (1 + distances) * np.exp(-distances)


def given_tie(
    first: int,
    second: int,
    points: np.ndarray,
    other_points: np.ndarray,
    error: float = CLICK_ERROR,
) -> Tie:
    """Tie two views by points that a person has picked, to within so many pixels."""
    return Tie(first, second, points, other_points, np.tile(np.eye(2) / error, (len(points), 1, 1)))


def offset_tie(first: int, second: int, offset: np.ndarray, shape: tuple[int, ...]) -> Tie:
    """Tie two views by where the second's top left corner lies in the first, about."""
    # An offset says nothing of a turn, so it holds best in the middle of the overlap.
    middle = (corners(shape)[[2]] - offset) / 2
    tie = given_tie(first, second, middle + offset, middle, OFFSET_ERROR * min(shape))
    return tie._replace(is_offset=True)
