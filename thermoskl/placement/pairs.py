"""Finding where two thermal views overlap, if they do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from thermoskl.placement.fitting import Match, Pair
from thermoskl.placement.geometry import distance, similarity, turned
from thermoskl.placement.pictures import THUMBNAIL, Picture, correlate, edges, spectrum

TURNS = np.arange(-12, 13, 3)  # degrees between two views
SLACK = 0.02
LEAST_OVERLAP = 0.05  # of a view
LEAST_AGREEMENT = 0.35  # where noise is most of what shows
CLOSE = 0.9  # an agreement that needs no second look
SAME_PAINT = 0.85
LEAST_SIGNIFICANCE = 9.0
N_RIVALS = 6
CLEARLY = 1.7  # times the best match's misfit, which any other place must exceed


class Guess(NamedTuple):
    """The likeliest overlap of two views, with the matrix from the first to the second."""

    score: float
    first: int
    second: int
    matrix: np.ndarray


def pair_of(fixed: Picture, moving: Picture) -> Pair:
    return Pair(fixed, moving, signed=True, slack=SLACK)


def search_step(pictures: Sequence[Picture]) -> float:
    """Return the size of the pixels in which overlaps are sought."""
    return max(1.0, max(picture.side for picture in pictures) / THUMBNAIL)


def guess_overlaps(pictures: Sequence[Picture]) -> list[Guess]:
    """Correlate small copies of every two views at every shift and turn; the best come first."""
    step = search_step(pictures)
    sides = np.max([picture.grid(step)[1] for picture in pictures], axis=0)
    padded = tuple(fft.next_fast_len(2 * int(side), real=True) for side in sides)
    earlier: list[_Thumbnail] = []
    guesses = []
    for second, picture in enumerate(pictures):
        grid, shape = picture.grid(step)
        grids = [grid @ turned(shape, turn) for turn in TURNS.tolist()]
        turns = [_Thumbnail.of(picture, each, shape, padded) for each in grids]
        upright, stack = turns[len(turns) // 2], np.array([turn.edges for turn in turns])
        for first, other in enumerate(earlier):
            counts = other.overlaps(upright, padded)
            scores = correlate(other.edges, stack, padded) / np.sqrt(counts)
            turn, *place = np.unravel_index(scores.argmax(), scores.shape)
            matrix = other.matrix_to(turns[turn], place, padded)
            guesses.append(Guess(float(scores.max()), first, second, matrix))
        earlier.append(upright)
    return sorted(guesses, key=lambda guess: -guess.score)


def confirm(pair: Pair, matrix: np.ndarray, step: float) -> Match | None:
    """Refine a guess, and return the match if it is beyond doubt: strong, and the only one."""
    first = pair.fit(matrix, step, n_steps=5)
    if first.agreement < LEAST_AGREEMENT or differs_in_paint(pair, first):
        return None
    matches = [pair.sharpen(first, LEAST_AGREEMENT)]
    for rival in _rivals(pair, first):
        match = pair.sharpen(pair.fit(rival, step, n_steps=4), LEAST_AGREEMENT)
        if match.agreement > 0 and all(_differ(match, other) for other in matches):
            matches.append(match)
    best, *others = sorted(matches, key=lambda match: -match.agreement)
    is_alone = all(misfit(other) > CLEARLY * misfit(best) for other in others)
    is_strong = best.agreement >= LEAST_AGREEMENT and best.significance >= LEAST_SIGNIFICANCE
    return best if is_alone and is_strong and not is_sensor(pair, best) else None


def differs_in_paint(pair: Pair, match: Match) -> bool:
    """Whether paint shows in both, and is not the same: as round a motif that recurs."""
    return match.agreement < CLOSE and pair.paint_agreement(match.matrix, match.step) < SAME_PAINT


def misfit(match: Match) -> float:
    """Return the share of the edges that disagree; resampling alone leaves a few per cent."""
    return max(1 - match.agreement, 0.03)


def _differ(match: Match, other: Match) -> bool:
    return distance(match.matrix, other.matrix, match.points) > 2 * max(match.step, other.step)


def _rivals(pair: Pair, match: Match) -> Iterator[np.ndarray]:
    """Yield the other shifts at which the views agree nearly as well, as ornament does."""
    grid, shape = pair.fixed.grid(match.step)
    other_grid, other_shape = pair.moving.grid(match.step)
    turn = np.arctan2(match.matrix[1, 0] - match.matrix[0, 1], match.matrix[:2, :2].trace())
    other_grid = other_grid @ turned(other_shape, np.degrees(turn))
    padded = tuple(fft.next_fast_len(int(n), real=True) for n in np.add(shape, other_shape))
    fixed = _Thumbnail.of(pair.fixed, grid, shape, padded)
    moving = _Thumbnail.of(pair.moving, other_grid, other_shape, padded)
    energies = [
        np.maximum(correlate(first, second, padded), 1e-3)
        for first, second in ((fixed.energy, moving.seen), (fixed.seen, moving.energy))
    ]
    agreement = correlate(fixed.edges, moving.edges, padded) / np.sqrt(np.prod(energies, axis=0))
    agreement[np.isinf(fixed.overlaps(moving, padded))] = 0
    # Shifts wrap round, so zero is first moved away from the border.
    peaks = fft.ifftshift(cv2.dilate(fft.fftshift(agreement), np.ones((5, 5))))
    places = np.argwhere((agreement == peaks) & (agreement > 0.7 * match.agreement))
    for place in places[np.argsort(-agreement[*places.T])[:N_RIVALS]]:
        matrix = fixed.matrix_to(moving, place, padded)
        if distance(matrix, match.matrix, match.points) > 2 * match.step:
            yield matrix


def is_sensor(pair: Pair, match: Match) -> bool:
    """Whether the match could be of the sensor's uneven gain, which every view shows alike."""
    return distance(match.matrix, np.eye(3), match.points) <= 0.3 and pair.fixed.is_plain


class _Thumbnail(NamedTuple):
    """The spectra of a view's edges, of their energy and of where it is seen, on some grid."""

    grid: np.ndarray
    shape: tuple[int, int]
    edges: np.ndarray
    energy: np.ndarray
    seen: np.ndarray

    @classmethod
    def of(
        cls, picture: Picture, grid: np.ndarray, shape: tuple[int, int], padded: tuple[int, ...]
    ) -> "_Thumbnail":
        image, seen = picture.sample(grid, shape)
        field = edges(image, seen, signed=True)
        parts = field, np.sum(field**2, 2, keepdims=True), seen[..., None].astype(np.float32)
        return cls(grid, shape, *(spectrum(part, padded) for part in parts))

    def overlaps(self, other: "_Thumbnail", padded: tuple[int, ...]) -> np.ndarray:
        """Return the pixels that both see at each shift, or infinity where they are too few."""
        counts = correlate(self.seen, other.seen, padded)
        return np.where(counts > max(LEAST_OVERLAP * counts.max(), 1), counts, np.inf)

    def matrix_to(
        self, other: "_Thumbnail", place: Sequence[int], padded: tuple[int, ...]
    ) -> np.ndarray:
        """Return the matrix between the views for a place in their correlation."""
        y, x = np.where(np.less(place, other.shape), place, np.subtract(place, padded))
        return other.grid @ similarity((x, y)) @ np.linalg.inv(self.grid)
