"""Telling the motion of a camera from heat that spreads, emerges from below or follows a lamp.

A track always finds some poses, since changing heat moves edges too. But heat moves an edge towards
its cold side or its warm side, whichever way it faces, and reshapes it. A camera moves all edges
one way and keeps their shape. So the poses are tested on pairs of frames, apart on the pixels that
the movement warms and on those that it cools, and the weaker of the two results counts.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from thermoskl.preprocessing.alignment import (
    BLUR,
    Pyramid,
    beyond_chance,
    blurred,
    relative_pose,
    unmixing,
)
from thermoskl.preprocessing.tracking import Look, Track

MIN_EVIDENCE = 0.08  # see `evidence`; benchmarks/registration.py gives its false alarms and hits
EXACT_FIT = 0.003  # share of a tile's energy below which a closer fit says nothing more
ZOOM_CREDIT = 0.15
N_PAIRS = 8
MAX_LAG = 3  # probes between a pair; over more, the heat pattern has changed too much


def sweep_end(curves: np.ndarray) -> int:
    """Return the first frame after a travelling lamp went out.

    It has gone once the view has stopped warming, and the last pixel is near its peak.
    """
    reached = np.maximum.accumulate(curves, axis=1) - curves[:, :1].astype(float)
    heated = reached[reached[:, -1] > np.quantile(reached[:, -1], 0.9) / 4]
    slowest = np.min(heated / heated[:, -1:], axis=0)
    steps = np.diff(curves.mean(axis=0, dtype=float), append=curves[:, -1].mean())
    return int(np.flatnonzero((steps > np.abs(steps).max() / 10) | (slowest < 0.9))[-1]) + 2


def evidence(
    pyramid: Pyramid, looks: Sequence[Look], track: Track, is_swept: np.ndarray
) -> Iterator[float]:
    """Yield how much better pairs of these frames agree with the track's poses than without them.

    It is the log of the ratio of their misfits, averaged over all tiles but the best, times the
    root of their number. It is discounted by as much as the warming and the cooling pixels
    disagree. A travelling lamp does move edges as a camera would, and a ring of heat that widens or
    closes looks like a zoom. For those, two thirds of the tiles must agree.
    """
    pairs = _surest_pairs(track)
    for swept in (False, True):
        for first, second in pairs[is_swept[pairs[:, 0]] == swept][:N_PAIRS]:
            move = relative_pose(track.poses[second], track.poses[first], pyramid.shape)
            paths = complex(*move[:2]) + complex(*move[2:]) * (pyramid.x + 1j * pyramid.y)
            gains = _gains(pyramid, looks[first], looks[second], move, paths)
            ranked = np.sort(gains)
            by_most = _agreed(ranked[:, len(paths) // 3])
            by_some = by_most if swept else _agreed(ranked[:, :-1].mean(axis=1))
            found = max(by_some * _beyond_zoom(move), by_most * ZOOM_CREDIT)
            yield found * np.sqrt(len(paths)) * _witnessed(paths, gains)


def _agreed(gains: np.ndarray) -> float:
    """Return the weaker of the two sides' gains, discounted by as much as they disagree."""
    weaker, stronger = np.sort(gains)
    return float(weaker**2 / stronger) if weaker > 0 else 0.0


def _beyond_zoom(move: np.ndarray) -> float:
    """Return the share of a move that no zoom about a point in the view explains."""
    shift, (zoom, turn) = np.hypot(*move[:2]), np.abs(move[2:])
    return float((max(shift - zoom, 0) ** 2 + turn**2) / (move @ move))


def _witnessed(paths: np.ndarray, gains: np.ndarray) -> float:
    """Return the share of a move, from 0 to 1, for which these tiles can vouch.

    A lone pattern that turns about itself, as the delaminations of an impact do, says little of how
    far the rest went.
    """
    lengths = np.abs(paths.mean(axis=1)) ** 2
    weights = gains.sum(axis=0).clip(0) + 1e-9
    return float(min(np.average(lengths, weights=weights) / lengths.mean(), 1))


def _surest_pairs(track: Track) -> np.ndarray:
    """Return the pairs of frames that moved by over three standard errors, the surest first."""
    placed = np.flatnonzero(track.placed)
    lags = placed - placed[:, None]
    first, second = placed[np.array(np.nonzero((lags > 0) & (lags <= MAX_LAG)))]
    moves = track.poses[second] - track.poses[first]
    errors = track.covariances[first] + track.covariances[second]
    squares = np.vecdot(moves, np.linalg.solve(errors, moves[..., None])[..., 0])
    order = np.argsort(-squares)[: np.sum(squares > 3**2)]
    return np.column_stack([first, second])[order]


def _gains(
    pyramid: Pyramid, first: Look, second: Look, move: np.ndarray, paths: np.ndarray
) -> np.ndarray:
    """Return what each tile gains by a move where that cools and where it warms, (2, n_tiles)."""
    # Linear interpolation would smooth the noise, and so flatter any move.
    moved = pyramid.warp(second.detail, move, cv2.INTER_CUBIC)
    spread = [blurred(first.detail, width) for width in (BLUR, 2.3 * BLUR)]
    details = first.detail, *spread, second.detail, moved
    tiles = np.stack([pyramid.tiles(detail) for detail in details], axis=1)
    seen = np.isfinite(tiles).all(axis=1, keepdims=True)
    shapes, frames = np.split(np.where(seen, tiles, 0), [3], axis=1)
    mix = unmixing(shapes @ shapes.mT) @ (shapes @ frames.mT)
    energy = np.vecdot(frames, frames)[..., None] + seen.shape[-1]
    misfits = (frames - mix.mT.astype(np.float32) @ shapes) ** 2 / energy

    dx, dy = pyramid.slopes([cv2.GaussianBlur(level, (0, 0), 2 * BLUR) for level in first.levels])
    warms = dx * paths.real + dy * paths.imag < 0
    sides = misfits @ np.stack([~warms, warms], axis=-1).astype(np.float32)
    explained = 1 - (sides.sum(axis=2) + seen.shape[-1] / energy[..., 0]).min(axis=1)
    weights = beyond_chance(explained, seen.sum(axis=(1, 2)) + 1) ** 2
    return weights * np.log((sides[:, 0] + EXACT_FIT) / (sides[:, 1] + EXACT_FIT)).T
