"""Take the heat that flows in from the cames out of each pane's rise.

Inside a pane the rise obeys ``dT/dt = alpha laplacian(T) - T / tau + source``. The cames act only
through the temperature along the pane's rim, and the camera sees that. So nothing need be known
about the lead, the putty or the frame. ``inside`` labels the glass within the rims, from 1.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

FURTHEST = 0.3  # alpha t over the inradius squared; beyond it, little is a pane's own rise
STEP = 0.2  # of alpha t, in square pixels; explicit steps are stable up to 0.25


def sum_by_pane(owner: np.ndarray, weights: np.ndarray, n_panes: int) -> sparse.csr_array:
    """Return the matrix that sums pixels, with their weights, over the panes 0, 1, ..."""
    return sparse.csr_array((weights, (owner, np.arange(len(owner)))), (n_panes, len(owner)))


def undo_heating(
    images: np.ndarray, inside: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what the pixels inside would show at the end of the heating if there were no cames.

    The rims are taken to have warmed steadily. How far their heat got, ``alpha t``, is what
    leaves the panes of ``images[0]`` flattest, within what a pane of that ``radius`` can show.

    Returns
    -------
    rises : ndarray of shape (n_images, n_pixels)
    places : ndarray of shape (2, n_pixels)
        The mean row and column at which the light behind each value was absorbed.
    own : ndarray of shape (n_pixels,)
        The share of each value that does not depend on the rim.
    """
    fields = np.concatenate([images, np.indices(inside.shape), np.ones((1, *inside.shape))])
    owner, observed = inside[inside > 0] - 1, fields[:, inside > 0]
    best, least = observed, np.inf
    for inflow in _inflows(fields, inside > 0, FURTHEST * radius**2):
        rest = observed - inflow
        misfit = _misfit(rest[0], rest[-3:], owner)
        if misfit < least:
            best, least = rest, misfit
        elif misfit > least + 0.15:
            break
    own = np.maximum(best[-1], 1e-3)
    return best[:-3] / own, best[-3:-1] / own, own


def _inflows(fields: np.ndarray, inside: np.ndarray, longest: float) -> Iterator[np.ndarray]:
    """Yield the heat inside from rims that rose steadily to ``fields``, for ever longer times."""
    number = np.full(inside.shape, -1)
    number[inside] = np.arange(inside.sum())
    rows, cols = np.nonzero(inside)
    sides = np.array([rows - 1, rows + 1, rows, rows]), np.array([cols, cols, cols - 1, cols + 1])
    is_rim = number[sides] < 0
    feed = STEP * np.sum(fields[:, *sides] * is_rim, axis=1).T
    links = np.nonzero(~is_rim)[1], number[sides][~is_rim]
    spread = sparse.csr_array((np.full(len(links[0]), STEP), links), (len(rows),) * 2)
    spread = spread + (1 - 4 * STEP) * sparse.eye_array(len(rows))

    # The response to a ramp is the running mean of the response to a step.
    heat, total, due = np.zeros_like(feed), np.zeros_like(feed), 2.0
    yield total.T
    for count in range(1, int(longest / STEP) + 1):
        heat = spread @ heat + feed
        total += heat
        if count >= due:
            due = count * (1.5 if count < 8 else 1.15)
            yield total.T / count


def _misfit(values: np.ndarray, plane: np.ndarray, owner: np.ndarray) -> float:
    """Return the mean logarithm of what a plane in each pane leaves, so that no pane dominates."""
    terms = np.vstack([plane, values])
    sums = np.array([[np.bincount(owner, a * b) for a in terms] for b in terms]).T
    gram, moments = sums[:, :3, :3] + 1e-9 * np.eye(3), sums[:, :3, 3:]
    left = sums[:, 3, 3] - np.sum(moments * np.linalg.solve(gram, moments), axis=(1, 2))
    floor = 1e-3**2 * np.mean(values**2) * np.bincount(owner) + 1e-30
    return float(np.average(np.log(np.abs(left) + floor) / 2, weights=np.bincount(owner)))
