"""A few coordinates for every curve, and the size of what they leave out, from one pass.

PCT and k-means both start from such a sketch, which also shows them the faulty pixels.
"""

import numpy as np

from thermoskl._streaming.blocks import float_dtype, project
from thermoskl._streaming.groups import coordinates
from thermoskl._streaming.threads import one_thread
from thermoskl.core.table import Table
from thermoskl.preprocessing.bad_pixels import find_bad_pixels


def inverse_root(variance: np.ndarray) -> np.ndarray:
    """Return 1 / standard deviation, or 1 for what is constant."""
    return 1 / np.sqrt(np.where(variance > 0, variance, 1))


def standardized(curves: np.ndarray, mean: np.ndarray, per_pixel: bool) -> np.ndarray:
    """Return some curves or their z-scores, less ``mean``, as (n_frames, n_pixels)."""
    dtype = float_dtype(curves)
    if not per_pixel:
        return np.subtract(curves.T, mean[:, None].astype(dtype), dtype=dtype)
    block = np.subtract(curves.T, curves[:, 0], dtype=dtype)  # small values keep their precision
    block -= np.full(len(block), 1 / len(block), dtype) @ block
    block *= inverse_root(np.einsum("fp,fp->p", block, block) / len(block))
    block -= mean[:, None].astype(dtype)
    return block


def score_curves(
    curves: np.ndarray, weights: np.ndarray, mean: np.ndarray, per_pixel: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `standardized` curves' products with ``weights``, (n_pixels, k), in one pass.

    Also return each curve's sum of squares, about its own mean if ``per_pixel``, else ``mean``.
    Z-scores are never formed, since a curve's level and gain can be applied to the product.
    """
    (n_pixels, n_frames), dtype = curves.shape, float_dtype(curves)
    if not per_pixel:
        scores, squares = coordinates(curves, mean, weights.T)
        scores -= (mean - mean.astype(dtype)) @ weights
        return scores, squares
    origins, squares = curves[:, n_frames // 2].astype(dtype), np.zeros(n_pixels, dtype)

    def shift(tile: np.ndarray, out: np.ndarray, pixels: slice) -> None:
        np.subtract(tile, origins[pixels], out=out, dtype=dtype)
        squares[pixels] += np.einsum("fp,fp->p", out, out)

    columns = np.column_stack([weights - weights.mean(axis=0), np.full(n_frames, 1 / n_frames)])
    products = project(curves, columns, shift)
    with np.errstate(invalid="ignore", over="ignore"):
        squares -= n_frames * products[:, -1] ** 2
        scores = products[:, :-1]
        scores *= inverse_root(squares / n_frames)[:, None]
        scores -= mean @ weights
    return scores, squares


class Sketch:
    """The `standardized` curves as ``points @ axes``, plus a remainder at right angles to the axes.

    The axes span the ``n_axes`` leading components of a sample, and all polylines with ``n_knots``
    knots, which hold most of any smooth curve that the sample missed. ``origin`` is the
    sample's mean. ``squares`` and ``remainders`` are each curve's squared distance from the origin
    and from the axes' span, and ``gains`` what z-scoring multiplied it by.
    """

    @np.errstate(invalid="ignore", over="ignore")
    def __init__(self, table: Table, n_axes: int, n_knots: int, per_pixel: bool = False) -> None:
        curves, n_frames = table.values, table.values.shape[1]
        sample = standardized(table.working_curves, np.zeros(n_frames), per_pixel)
        origin = sample.mean(axis=1, dtype=np.float64).astype(sample.dtype).astype(np.float64)
        with one_thread():
            strongest = leading_axes(table.require_finite(sample - origin[:, None]), n_axes)
            axes = np.linalg.qr(np.hstack([strongest, _polylines(origin, n_knots)])).Q
        weights = np.column_stack([axes, origin]) if per_pixel else axes
        products, squares = score_curves(curves, weights, origin, per_pixel)
        self.origin, self.axes, self.points = origin, axes.T, products[:, : axes.shape[1]]
        self.gains = inverse_root(squares / n_frames) if per_pixel else np.ones_like(squares)
        if per_pixel:
            squares = squares * self.gains**2 - origin @ origin - 2 * products[:, -1]
        self.squares = table.require_finite(squares[:, None])[:, 0]
        self.remainders = np.maximum(squares - np.einsum("pr,pr->p", self.points, self.points), 0)

    def faulty_pixels(self, table: Table) -> np.ndarray:
        """Flag the bad pixels, reading only the curves that lie far out or far off the axes."""
        sizes = np.array([self.squares, self.remainders])
        usual = np.quantile(sizes[:, table.sample_rows(4096)], 0.95, axis=1)
        return find_bad_pixels(table, np.flatnonzero((sizes > 2 * usual[:, None]).any(axis=0)))


def leading_axes(curves: np.ndarray, count: int) -> np.ndarray:
    """Return the directions in which a few curves, (n_frames, n_pixels), are largest."""
    return curves @ np.linalg.eigh(curves.T @ curves)[1][:, : -count - 1 : -1]


def _polylines(curve: np.ndarray, n_knots: int) -> np.ndarray:
    """Return columns that interpolate between knots, which are close where the curve moves fast."""
    travel = np.cumsum(np.abs(np.diff(curve, prepend=curve[0])))
    progress = (travel / (travel[-1] or 1) + np.linspace(0, 1, len(curve))) / 2
    return np.maximum(1 - np.abs((n_knots - 1) * progress[:, None] - np.arange(n_knots)), 0)
