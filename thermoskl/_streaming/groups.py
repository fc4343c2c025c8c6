"""Streamed distances between curves, and statistics of groups of them.

``curves`` is (n_pixels, n_frames). An ``origin`` curve is taken out of each tile before any
product, so that float32 keeps its precision near 295 K.
"""

import numpy as np

from thermoskl._streaming.blocks import (
    float_dtype,
    is_frame_major,
    map_blocks,
    over_frames,
    over_pixels,
    tiles,
)


def _block_size(curves: np.ndarray) -> int | None:
    """Return the pixels in a block: where frames are contiguous, enough for long reads."""
    return 8192 if is_frame_major(curves) else None


def coordinates(
    curves: np.ndarray, origin: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``(curves - origin) @ axes.T`` and each squared distance from ``origin``."""
    dtype = float_dtype(curves)
    axes, origin = np.ascontiguousarray(axes, dtype), origin.astype(dtype)
    products, squares = np.zeros((len(axes), len(curves)), dtype), np.zeros(len(curves), dtype)

    @np.errstate(invalid="ignore", over="ignore")
    def work(pixels: slice) -> None:
        for frames, tile, offsets in tiles(curves, pixels):
            np.subtract(tile, origin[frames, None], out=offsets)
            products[:, pixels] += over_frames(axes[:, frames], offsets)
            squares[pixels] += np.einsum("fp,fp->p", offsets, offsets)

    map_blocks(work, curves, _block_size(curves))
    return products.T, squares


def squared_distances(curves: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the squared distance from each curve to each centre, (n_pixels, n_centres)."""
    origin = centres.mean(axis=0).astype(float_dtype(curves))
    offsets = centres.astype(np.float64) - origin
    distances, squares = coordinates(curves, origin, -2 * offsets)
    distances += np.sum(offsets**2, axis=1)
    with np.errstate(invalid="ignore"):
        distances += squares[:, None]
    return np.maximum(distances, 0, out=distances)


def group_sums(
    curves: np.ndarray, labels: np.ndarray, n_groups: int, origin: np.ndarray, power: int = 1
) -> np.ndarray:
    """Sum ``(curves - origin) ** power`` over each label's pixels; negative labels are left out.

    ``origin`` is one curve, or one for each group. The result is (n_groups, n_frames), float64.
    """
    dtype = float_dtype(curves)
    origin = origin.astype(dtype)

    def work(pixels: slice) -> tuple[np.ndarray, np.ndarray]:
        own = labels[pixels]
        groups = np.flatnonzero(np.bincount(own[own >= 0]))
        members = (own == groups[:, None]).astype(dtype)
        sums = np.empty((len(groups), curves.shape[1]))
        for frames, tile, offsets in tiles(curves, pixels):
            level = origin[frames, None] if origin.ndim == 1 else origin[groups, frames].T @ members
            np.subtract(tile, level, out=offsets)
            sums[:, frames] = over_pixels(members, offsets if power == 1 else offsets**power)
        return groups, sums

    totals = np.zeros((n_groups, curves.shape[1]))
    for groups, sums in map_blocks(work, curves, _block_size(curves)):
        totals[groups] += sums
    return totals


def group_means(curves: np.ndarray, labels: np.ndarray, n_groups: int) -> np.ndarray:
    """Return each label's mean curve, (n_groups, n_frames); zero for a label without pixels."""
    origin = curves[np.argmax(labels >= 0)].astype(float_dtype(curves))
    counts = np.bincount(labels[labels >= 0], minlength=n_groups)[:, None]
    sums = group_sums(curves, labels, n_groups, origin)
    return np.where(counts > 0, origin + sums / np.maximum(counts, 1), 0)
