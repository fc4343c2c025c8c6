"""Checking a match: each part of the overlap is aligned by itself, and may disagree."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.spatial.distance import cdist

from thermoskl.placement.estimation import OUTLIER
from thermoskl.placement.fitting import SHARED_NOISE, Match, Pair, slopes_of_field
from thermoskl.placement.geometry import move
from thermoskl.placement.pictures import detail_around
from thermoskl.placement.ties import Tie

N_PARTS = 36  # at most
LEAST_SIDE = 10  # of a part, in the pixels that are compared
BEST_ERROR = 0.15  # pixels: no part is trusted further, since heating shifts edges a little
NEAR = 2  # pixels by which a part may move on its own evidence; further, a neighbour must agree
SHOWN, SURE = 2.0, 4.0  # standard deviations of chance
N_DIRECTIONS = 16
N_GRADES = 8  # of how much paint shows


class _Parts(NamedTuple):
    """For each part: a point, its shift, how firmly that is held, and the sigmas of agreement."""

    points: np.ndarray
    shifts: np.ndarray
    weights: np.ndarray
    significance: np.ndarray


def tie_parts(pair: Pair, match: Match, views: tuple[int, int] = (0, 1)) -> Tie | None:
    """Return where each part of the fixed picture lies in the moving one, if any part shows it."""
    grid, shape = pair.grid(match.matrix, match.step)
    *images, seen = pair.samples(match.matrix, grid, shape)
    first, second = pair.fields(images, seen)
    inside = cv2.erode(seen, np.ones((5, 5)), borderValue=0)  # the border is an edge in both
    if not inside.any():
        return None
    # A part is large enough to show its agreement.
    needed = SHARED_NOISE * SURE**2 / 2 / max(match.agreement, 0.2) ** 2
    side = np.sqrt(max(LEAST_SIDE**2, inside.sum() / N_PARTS, needed))
    tiles = _Tiles(first, second, inside, side)
    parts = tiles.align()
    if not (shown := parts.significance > SHOWN).any():
        return None

    agrees = tiles.image(shown & (np.abs(parts.shifts).max(axis=1) < 1))
    lines = _folds(first, second, _paint(images, seen), inside > 0, agrees)
    points, shifts, weights, _ = (each[shown] for each in parts)
    lens, other_lens = pair.fixed.lens, pair.moving.lens
    hull = cv2.convexHull(cv2.findNonZero(seen)).reshape(-1, 2)
    return Tie(
        *views,
        lens.bend(move(grid, points)),
        other_lens.bend(move(match.matrix @ grid, points + shifts)),
        weights / match.step,
        lines @ np.linalg.inv(grid) * match.step,
        lens.bend(move(grid, hull)),
        move(grid, _checked_box(first, second, inside)),
    )


class _Tiles:
    """Two fields of edges, cut into parts; the second with a margin in which to seek each."""

    def __init__(
        self, first: np.ndarray, second: np.ndarray, inside: np.ndarray, side: float
    ) -> None:
        self.shape = inside.shape
        self.counts = np.maximum(np.round(np.divide(self.shape, side)), 1).astype(int)
        self.size = -(-np.array(self.shape) // self.counts)
        self.reach = int(min(side, *self.shape))
        self.starts = np.indices(tuple(self.counts)).reshape(2, -1).T * self.size
        margins = np.c_[[self.reach] * 2, self.reach + self.counts * self.size - self.shape]
        # The layers are a field, its two slopes, and where it counts; vectors are complex numbers.
        self.first, self.second = (
            np.pad(
                inside * np.array([*_as_complex([field, *slopes_of_field(field)]), inside]),
                [(0, 0), *margins],
            )
            for field in (first, second)
        )

    def align(self) -> _Parts:
        """Leave each part where it is, unless it plainly agrees better elsewhere."""
        still = self._measure(np.zeros_like(self.starts))
        moved = self._measure(steps := self._search())
        is_better = moved.significance > np.maximum(still.significance + SHOWN, SURE)
        lengths = np.hypot(*steps.T)
        is_next = cdist(*[self.starts / self.size] * 2, "chebyshev") == 1
        is_alike = cdist(steps, steps) < lengths / 2
        is_backed = np.any(is_next & is_alike & is_better[:, None], axis=0)
        chosen = np.flatnonzero(is_better & (is_backed | (lengths <= NEAR)))
        for own, other in zip(still, moved, strict=True):
            own[chosen] = other[chosen]
        return still

    def image(self, values: np.ndarray) -> np.ndarray:
        """Return an image in which each part has its value."""
        whole = np.kron(values.reshape(self.counts), np.ones(self.size, values.dtype))
        return whole[: self.shape[0], : self.shape[1]]

    def _cut(self, layers: np.ndarray, steps: np.ndarray | int, margin: int = 0) -> np.ndarray:
        windows = sliding_window_view(layers, tuple(self.size + 2 * margin), (1, 2))
        return windows[:, *(self.starts + steps + self.reach - margin).T]

    def _search(self) -> np.ndarray:
        """Return the rows and columns by which each part is best moved; less, if as good."""
        own, around = self._cut(self.first[:1], 0)[0], self._cut(self.second[:1], 0, self.reach)[0]
        padded, n = [fft.next_fast_len(side) for side in around.shape[1:]], 2 * self.reach + 1
        scores = fft.ifft2(fft.fft2(own, padded).conj() * fft.fft2(around, padded)).real[:, :n, :n]
        steps = np.indices((n, n)).reshape(2, -1).T - self.reach
        scores = scores.reshape(len(own), -1) / (1 + 0.1 * np.sqrt(np.hypot(*steps.T)))
        return steps[scores.argmax(axis=1)]

    def _measure(self, steps: np.ndarray) -> _Parts:
        """Move each part by whole pixels, and find the rest by one Gauss-Newton step.

        A straight edge holds a part only across, and noise not at all.
        """
        first, second = self._cut(self.first, 0), self._cut(self.second, steps)
        both = first[3].real * second[3].real
        n, count = len(both), both.sum(axis=(1, 2)) + 1e-6
        layers = (np.concatenate([first[:3], second[:3]]) * both).view(np.float32).reshape(6, n, -1)
        layers = layers.swapaxes(0, 1)
        sums = (layers @ layers.mT).astype(float)
        energy = (sums[:, 0, 0] + sums[:, 3, 3]) / 2 + 1e-12
        agreement = np.clip(sums[:, 0, 3] / energy, 0, 0.98)
        shared = (sums[:, 1:3, 4:] + sums[:, 4:, 1:3]) / 2
        total = (sums[:, 1:3, 1:3] + sums[:, 4:, 4:] + 2 * shared) / 4
        total *= np.maximum(2 * agreement / (1 + agreement), 0.4)[:, None, None]
        pull = (sums[:, 1:3] + sums[:, 4:]) @ [0.5, 0, 0, -0.5, 0, 0]
        rest = np.linalg.solve(total + 1e-3 * energy[:, None, None] * np.eye(2), pull[..., None])

        noise = SHARED_NOISE * energy * (1 - agreement) / count
        firmness, axes = np.linalg.eigh(shared / noise[:, None, None])
        firmness = 1 / (1 / np.maximum(firmness, 1e-6) + BEST_ERROR**2)
        mass = np.abs(first[1:3] * second[1:3]).sum(axis=0) + 1e-20
        middles = np.tensordot(mass, np.indices(tuple(self.size)), ((1, 2), (1, 2)))
        return _Parts(
            (self.starts + middles / mass.sum(axis=(1, 2))[:, None])[:, ::-1],
            steps[:, ::-1] + np.clip(rest[..., 0], -NEAR, NEAR),
            np.sqrt(firmness)[..., None] * axes.mT,
            np.arctanh(agreement) * np.sqrt(2 * count / SHARED_NOISE),
        )


def _as_complex(fields: list[np.ndarray]) -> np.ndarray:
    return np.array(fields).view(np.complex64)[..., 0]


def _paint(images: list[np.ndarray], seen: np.ndarray) -> np.ndarray:
    """Return how much detail shows round each pixel, in the picture that shows less."""
    amounts = [detail_around(image, seen) for image in images]
    return np.min([each / (each[seen > 0].mean() + 1e-12) for each in amounts], axis=0)


def _checked_box(first: np.ndarray, second: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the least and the greatest (x, y) up to which the paint shows that nothing slips.

    Walls meet along upright or level lines, and only edges along such a line show a slip across it.
    """
    ends = []
    for axis, (a, b) in enumerate(zip(*map(slopes_of_field, (first, second)), strict=True)):
        terms = np.array([np.vecdot(a, b), np.vecdot(a, a) * np.vecdot(b, b)]) * inside
        places = np.arange(inside.shape[1 - axis])
        for inwards in places, places[::-1]:
            found, spread = terms.sum(axis=axis + 1)[:, inwards].cumsum(axis=1)
            is_checked = found > OUTLIER * np.sqrt(SHARED_NOISE * spread / 2)
            ends.append(inwards[min(np.sum(~np.maximum.accumulate(is_checked)), len(places) // 2)])
    return np.reshape(ends, (2, 2)).T


def _folds(
    first: np.ndarray, second: np.ndarray, paint: np.ndarray, inside: np.ndarray, agrees: np.ndarray
) -> np.ndarray:
    """Return the lines beyond which the paint stops agreeing, as it does round a corner.

    The parts that agree tell what to expect of so much paint. From each direction, the line is
    the one that cuts off the most pixels with under half of that.
    """
    rows, cols = np.nonzero(inside)
    products, paint, agrees = np.sum(first * second, axis=2)[inside], paint[inside], agrees[inside]
    if agrees.sum() < LEAST_SIDE**2:
        return np.zeros((0, 3))
    sizes = np.sqrt(np.sum(first**2, axis=2) * np.sum(second**2, axis=2))[inside]
    grades = np.searchsorted(np.quantile(paint[agrees], np.arange(1, N_GRADES) / N_GRADES), paint)
    sums, most = (np.bincount(grades, each * agrees, N_GRADES) for each in (products, sizes))
    # Each grade is held to the agreement of the next fainter one, so that noise is held to none.
    expected = np.r_[0, np.maximum(sums / (most + 1e-12), 0)][grades]
    terms = expected * products, expected**2 * sizes, (expected * sizes) ** 2

    lines = []
    for angle in np.linspace(0, 2 * np.pi, N_DIRECTIONS, endpoint=False):
        heights = np.cos(angle) * cols + np.sin(angle) * rows
        depths = (heights.max() - heights).astype(int)
        found, due, spread = (np.bincount(depths, term).cumsum() for term in terms)
        depth = np.argmax(due / 2 - found)
        chance = np.sqrt(SHARED_NOISE * spread[depth] / 2)
        if due[depth] - found[depth] > max(SURE * chance, due[depth] / 2):
            lines.append([np.cos(angle), np.sin(angle), depth + 1 - heights.max()])
    return np.reshape(lines, (-1, 3))
