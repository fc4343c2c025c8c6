"""Finding a thermal view in a photograph, which may be in perspective and take in much more."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from thermoskl.placement.alignment import Alignment, align_parts
from thermoskl.placement.fitting import Match, Pair
from thermoskl.placement.geometry import corners, distance, move, similarity, turned, zoom_at
from thermoskl.placement.lens import Warp
from thermoskl.placement.pictures import THUMBNAIL, Picture, correlate, edges, spectrum

COVERS = np.geomspace(0.55, 4.5, 23)  # the photograph's side on the object, over the view's
TURNS = np.arange(-18, 19, 6)  # degrees
PATCH = 32  # pixels of the small copy: few enough for perspective to leave its shape alone
MAX_PATCHES = 12
N_SEEDS = 24
SLACK = 0.15
LEAST_AGREEMENT = 0.2
LEAST_SIGNIFICANCE = 9.0
CLOSE = 0.6  # an agreement that needs only two thirds of that: straight cames give little
MOST_ERROR = 0.025  # of the view's side, over half of it
CLEARLY = 1.25  # times the evidence for any other place


class _Seed(NamedTuple):
    score: float
    matrix: np.ndarray
    box: np.ndarray


def find_in_photo(view: Picture, photo: Picture) -> Alignment | None:
    """Return where a view lies in a photograph, or None if that is in any doubt.

    Patches of the view are sought at every scale and turn. Each of the best finds is then grown
    over the whole view, and takes on perspective as it grows.
    """
    pair, step = Pair(view, photo, signed=False, slack=SLACK), _search_step(view)
    tried: list[Match] = []  # a recurring motif at one turn is a rival at any other
    for quarters in (0, 90, -90, 180):
        grown = [_grow(pair, seed, step) for seed in _seeds(view, photo, quarters + TURNS)]
        grown.sort(key=_significance, reverse=True)
        tried += grown
        if not grown or grown[0].significance < LEAST_SIGNIFICANCE / 2:
            continue
        best = max((_loosen(pair, match) for match in grown[:4]), key=_significance)
        rivals = [m for m in tried if m.agreement > 0 and _apart(m, best) > 0.1 * view.side]
        if any(CLEARLY * rival.significance > best.significance for rival in rivals):
            continue
        if alignment := _finish(pair, best):
            return alignment
    return None


def find_near(view: Picture, photo: Picture, warp: Warp) -> Alignment | None:
    """Return the alignment that the paint shows near a rough one, if it shows any."""
    pair = _pair_under(warp, view, photo)
    return _finish(pair, _loosen(pair, pair.fit(warp.matrix, _search_step(view))))


def is_refuted(view: Picture, photo: Picture, warp: Warp) -> bool:
    """Whether both show paint where a warp lays them together, and it is not the same."""
    return _pair_under(warp, view, photo).refutes(warp.matrix, _search_step(view))


def refit(view: Picture, photo: Picture, alignment: Alignment) -> Alignment:
    """Improve an alignment by the most reliable part of a view, if that part can hold it."""
    pair = _pair_under(alignment.warp, view, photo)
    match = pair.sharpen(pair.fit(alignment.warp.matrix, _search_step(view)), LEAST_AGREEMENT)
    found = match.agreement > CLOSE and align_parts(pair, match)
    return found[0] if found and _is_precise(found[0], view) else alignment


def _pair_under(warp: Warp, view: Picture, photo: Picture) -> Pair:
    pair = Pair(view, photo, signed=False, slack=SLACK)
    return pair.through(warp.source.barrel, warp.target.barrel)


def _is_precise(alignment: Alignment, view: Picture) -> bool:
    return alignment.usual_error < MOST_ERROR * view.side


def _search_step(view: Picture) -> float:
    return max(1.0, min(view.side / THUMBNAIL, min(view.shape) / PATCH))


def _apart(match: Match, best: Match) -> float:
    """Return how far apart two matches put the usual edge, so that one slipped end is no rival."""
    moved = move(np.linalg.inv(match.matrix) @ best.matrix, best.points)
    return float(np.median(np.linalg.norm(moved - best.points, axis=1)))


def _seeds(view: Picture, photo: Picture, turns: np.ndarray) -> list[_Seed]:
    """Return the best places of the view's patches in the photograph, without repeats."""
    step = _search_step(view)
    grids, fields = zip(*_patches(view, step, turns), strict=True)
    energies = np.sum(np.square(fields), axis=(1, 2, 3)) + 1e-6
    seeds = []
    for cover in COVERS:
        grid, shape = photo.grid(step * photo.side / (view.side * cover))
        if min(shape) < PATCH:
            continue
        field = edges(*photo.sample(grid, shape), signed=False)
        padded = tuple(fft.next_fast_len(n, real=True) for n in shape)
        whole, rows, cols = spectrum(field, padded), *(n - PATCH + 1 for n in shape)
        energy = cv2.boxFilter(
            np.sum(field**2, 2), -1, (PATCH,) * 2, anchor=(0, 0), normalize=False
        )
        weights = (energy[:rows, :cols] + 0.1 * energy.mean() + 1e-6) ** -0.5
        for (patch, box), own, size in zip(grids, fields, energies, strict=True):
            scores = correlate(spectrum(own, padded), whole, padded)[:rows, :cols] * weights
            y, x = np.unravel_index(scores.argmax(), scores.shape)
            matrix = grid @ similarity((x, y)) @ np.linalg.inv(patch)
            seeds.append(_Seed(scores[y, x] / np.sqrt(size), matrix, box))
    kept: list[_Seed] = []
    for seed in sorted(seeds, key=lambda seed: -seed.score):
        near = 3 * step * zoom_at(seed.matrix, seed.box[0])
        if all(distance(seed.matrix, other.matrix, seed.box) > near for other in kept):
            kept.append(seed)
        if len(kept) == N_SEEDS:
            break
    return kept


def _patches(
    view: Picture, step: float, turns: np.ndarray
) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], np.ndarray]]:
    """Yield the grid and the box of each patch at each turn, and its edges."""
    room = np.maximum(corners(view.shape)[2] - step * (PATCH - 1), 0)
    counts = np.minimum(1 + np.round(room / (0.7 * step * PATCH)), MAX_PATCHES // 2).astype(int)
    across, down = map(np.linspace, (0, 0), room, counts)
    for x, y, turn in product(across, down, turns):
        corner = np.array([x, y])
        grid = similarity(corner, step) @ turned((PATCH, PATCH), -turn)
        box = np.array([corner, corner + step * (PATCH - 1)])
        yield (grid, box), edges(*view.sample(grid, (PATCH, PATCH)), signed=False)


def _grow(pair: Pair, seed: _Seed, step: float) -> Match:
    match, box = pair.fit(seed.matrix, step, seed.box, 3), seed.box
    whole = corners(pair.fixed.shape)[::2]
    while match.agreement > LEAST_AGREEMENT and not np.array_equal(box, whole):
        box = np.clip(box + np.ptp(box, axis=0).max() * np.array([[-0.35], [0.35]]), *whole)
        match = pair.fit(match.matrix, step, box, 4)
    return match if np.array_equal(box, whole) else pair.fit(match.matrix, step, n_steps=0)


def _significance(match: Match) -> float:
    return match.significance


def _loosen(pair: Pair, match: Match) -> Match:
    """Refit from coarser pixels, in case a part of the view has caught on the wrong edge."""
    again = match
    for factor in (2.5, 1.6, 1):
        again = pair.fit(again.matrix, factor * match.step)
    return max(match, again, key=_significance)


def _finish(pair: Pair, match: Match) -> Alignment | None:
    """Sharpen a match and measure its error, unless it is weak or most of it is imprecise."""
    coarse, match = match, pair.sharpen(match, LEAST_AGREEMENT)
    if match.agreement < LEAST_AGREEMENT or not (found := align_parts(pair, match)):
        return None
    alignment, straight = found
    needed = LEAST_SIGNIFICANCE * (2 / 3 if coarse.agreement > CLOSE else 1)
    is_strong = max(match.significance, straight.significance) >= needed
    return alignment if is_strong and _is_precise(alignment, pair.fixed) else None
