"""Streaming a table of curves through the cache, block by block and on threads.

``curves`` is always (n_pixels, n_frames), of any real dtype and in either memory order. No
function here copies it whole or changes its order.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from thermoskl._streaming.threads import map_threads

T = TypeVar("T")
Prepare = Callable[[np.ndarray, np.ndarray, slice], object]

TILE_SIZE = 2**19  # values in a tile, which must stay in the cache
TILE_FRAMES = 64  # when frames are contiguous: few frames make long reads, which prefetch well
STRIP = 256  # pixels; OpenBLAS can multiply so small a matrix without copying it first
FEW_VALUES = 2**18  # up to this many values, one numpy call is quicker than blocks


def float_dtype(curves: np.ndarray) -> np.dtype:
    """Return the dtype to compute in: float32 unless that would lose the input's precision."""
    return np.promote_types(curves.dtype, np.float32)


def is_frame_major(curves: np.ndarray) -> bool:
    """Tell whether each frame, rather than each curve, is contiguous."""
    return abs(curves.strides[0]) < abs(curves.strides[1])


def split(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of at most ``size``."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_blocks(
    work: Callable[[slice], T], curves: np.ndarray, block_size: int | None = None
) -> list[T]:
    """Run ``work(pixels)`` over blocks of ``block_size`` pixels; return the results in order."""
    n_pixels, n_frames = curves.shape
    if block_size is None:
        block_size = _tile_pixels(curves)
    return map_threads(work, split(n_pixels, block_size), n_pixels * n_frames)


def _tile_frames(curves: np.ndarray, wanted: int = 0) -> int:
    n_frames = curves.shape[1]
    if not is_frame_major(curves):
        return n_frames
    return -(-n_frames // max(1, round(n_frames / max(wanted, TILE_FRAMES))))


def _tile_pixels(curves: np.ndarray, wanted_frames: int = 0) -> int:
    n_pixels = max(1, TILE_SIZE // _tile_frames(curves, wanted_frames))
    return n_pixels - n_pixels % STRIP or n_pixels


def _strips(images: np.ndarray, n_frames: int) -> np.ndarray:
    """View (rows, pixels) as (n_strips, rows, pixels), in several if the tile has few frames."""
    n_rows, n_pixels = images.shape
    width = STRIP if n_pixels % STRIP == 0 and n_frames <= STRIP else n_pixels
    return images.reshape(n_rows, n_pixels // width, width).swapaxes(0, 1)


def over_frames(weights: np.ndarray, tile: np.ndarray) -> np.ndarray:
    """Return ``weights @ tile``, for a few rows of weights and a tile of (frames, pixels)."""
    result = np.empty((len(weights), tile.shape[1]), tile.dtype)
    np.matmul(weights, _strips(tile, len(tile)), out=_strips(result, len(tile)))
    return result


def over_pixels(weights: np.ndarray, tile: np.ndarray) -> np.ndarray:
    """Return ``weights @ tile.T``, for a few rows of weights."""
    return (_strips(tile, len(tile)) @ _strips(weights, len(tile)).mT).sum(axis=0).T


def tiles(curves: np.ndarray, pixels: slice) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield ``(frames, tile, scratch)`` over a block; both arrays are (frames, pixels).

    ``tile`` is a view of the input, and ``scratch`` a reused float buffer in the same order.
    """
    cube = curves[pixels].T
    n_frames = _tile_frames(curves, TILE_SIZE // cube.shape[1])
    if is_frame_major(curves):  # rows that lie a round number apart would share lines of the cache
        scratch = np.empty((n_frames, cube.shape[1] + 16), float_dtype(curves))[:, :-16]
    else:
        scratch = np.empty((cube.shape[1], n_frames), float_dtype(curves)).T
    for frames in split(len(cube), n_frames):
        yield frames, cube[frames], scratch[: frames.stop - frames.start]


def project(
    curves: np.ndarray,
    weights: np.ndarray,
    prepare: Prepare | None = None,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return ``curves @ weights - offset``, (n_pixels, k) in Fortran order, in one pass.

    Each curve's middle value is taken out before the product and restored in float64, so
    that float32 near 295 K keeps its precision. With ``prepare(tile, out, pixels)``, which
    fills ``out`` from a (frames, pixels) tile, the result is the product of the prepared values.
    """
    dtype = float_dtype(curves)
    rows = np.ascontiguousarray(weights.T, dtype)
    totals = weights.sum(axis=0, dtype=np.float64)[:, None]
    result = np.zeros((len(rows), len(curves)), dtype)

    def work(pixels: slice) -> None:
        origin = curves[pixels, curves.shape[1] // 2].astype(dtype)
        total = np.zeros((len(rows), len(origin)), dtype)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            for frames, tile, scratch in tiles(curves, pixels):
                if prepare is None:
                    np.subtract(tile, origin, out=scratch, dtype=dtype)
                else:
                    prepare(tile, scratch, pixels)
                total += over_frames(rows[:, frames], scratch)
            restored = totals * origin if prepare is None else 0
            result[:, pixels] = total + (restored - np.reshape(offset, (-1, 1)))

    # Each tile adds to k running totals, so a wider product needs tiles of more frames.
    map_blocks(work, curves, _tile_pixels(curves, 2 * len(rows)))
    return result.T


def finite_pixels(curves: np.ndarray) -> np.ndarray:
    """Return, for each curve, whether all its values are finite."""
    if curves.dtype.kind != "f":
        return np.ones(len(curves), bool)
    if curves.size <= FEW_VALUES:
        return np.isfinite(curves).all(axis=1)
    # NaN and infinity survive a mean, and BLAS takes one at the speed of memory.
    share = np.full(curves.shape[1], 1 / curves.shape[1], float_dtype(curves))

    def work(pixels: slice) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.isfinite(curves[pixels].astype(share.dtype, copy=False) @ share)

    return np.concatenate(map_blocks(work, curves, max(1, 2**24 // curves.shape[1])))


def take_pixels(curves: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return ``curves[rows]`` in the input's memory order, which is several times faster."""
    if not (isinstance(curves, np.ndarray) and is_frame_major(curves)):  # or a PixelSubset
        return curves[rows]
    taken = np.empty((curves.shape[1], len(rows)), curves.dtype)

    def work(frames: slice) -> None:
        np.take(curves.T[frames], rows, axis=1, out=taken[frames], mode="wrap")

    # np.take first copies what is not contiguous, so it is given small pieces.
    per_frame = 16 * len(rows) if curves.flags.f_contiguous else len(curves)
    n_frames = max(1, 2**21 // max(per_frame, 1))
    map_threads(work, split(len(taken), n_frames), per_frame * len(taken))
    return taken.T


def sample_rows(n_pixels: int, size: int) -> np.ndarray:
    """Return about ``size`` sorted row numbers spread over the table, the same on every call."""
    if n_pixels <= size:
        return np.arange(n_pixels)
    # One row from each of `size` strata, jittered so as not to follow the image's columns.
    jitter = np.random.default_rng(0).random(size)
    rows = ((np.arange(size) + jitter) * (n_pixels / size)).astype(np.intp)
    return rows[np.diff(rows, prepend=-1) > 0]
