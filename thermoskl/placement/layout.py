"""Placing any number of overlapping views in one plane."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from skimage.transform import estimate_transform

from thermoskl.placement.adjustment import adjust
from thermoskl.placement.fitting import Match, Pair
from thermoskl.placement.geometry import corners, distance, move, similarity
from thermoskl.placement.pairs import (
    CLEARLY,
    CLOSE,
    LEAST_AGREEMENT,
    SAME_PAINT,
    confirm,
    differs_in_paint,
    guess_overlaps,
    is_sensor,
    misfit,
    pair_of,
    search_step,
)
from thermoskl.placement.parts import tie_parts
from thermoskl.placement.pictures import Picture
from thermoskl.placement.ties import Tie, given_tie

N_NEIGHBOURS = 4  # of each view's likeliest partners, so many are always tried
N_TRIES = 12  # and so many if it is still loose
NEAR_SIGNIFICANCE = 6.5  # enough for a match that was sought in one place only
HINT = 0.2  # of a view's side: the most that a given place may be wrong by
MOST_ERROR = 0.04  # of a view's side: a place that is less sure than this is a guess
DRIFT = 0.1  # of a view's side: what a chain of matches may be off by before it is adjusted
TELLING_OVERLAP = 0.12  # of a view
NEW_LENS = 0.005  # a distortion after whose removal the overlaps are matched again
LEAST_POINTS = 3  # for the others to check each of them

Matches = dict[tuple[int, int], Match]


class Layout(NamedTuple):
    """Each straightened view's matrix into the common plane, and the distortion of their lens.

    ``errors`` are each view's at its worst, in pixels, and NaN if nothing checks its place.
    ``misfits`` are how far the paint disagrees in each overlap.
    """

    poses: np.ndarray
    barrel: float
    errors: np.ndarray
    misfits: dict[tuple[int, int], float]


class PlacementError(ValueError):
    """The views cannot be placed: either ``loose`` ones fit nowhere, or two are in ``conflict``.

    ``is_given`` tells that the conflict is between the paint and the places that were given.
    """

    def __init__(
        self, loose: Sequence[int] = (), conflict: Sequence[int] = (), is_given: bool = False
    ) -> None:
        super().__init__(f"Cannot place the views {[*loose, *conflict]}.")
        self.loose, self.conflict, self.is_given = loose, conflict, is_given


def place_views(pictures: Sequence[Picture], given: Sequence[Tie] = ()) -> Layout:
    """Place views from their detail, and from any points that are given."""
    if len(pictures) == 1:
        return Layout(np.eye(3)[None], 0.0, np.zeros(1), {})
    step, side = search_step(pictures), max(picture.side for picture in pictures)
    matches = _search(pictures, given, step, HINT * side)
    ranked = sorted(matches, key=lambda views: -matches[views].agreement)
    poses = _chain([*(_tie(views, matches[views]) for views in ranked), *given], len(pictures))
    ties = _measure(pictures, _agreeing(matches, poses, DRIFT * side))
    _require_joined([*given, *ties.values()], len(pictures))
    layout = adjust([*ties.values(), *given], poses, [picture.lens for picture in pictures])

    # The layout now says which other views overlap, and so those are a test of it.
    pictures = [picture.through(layout.barrel) for picture in pictures]
    overlaps = _overlapping(layout.poses, [picture.shape for picture in pictures])
    again = overlaps | set(ties) if abs(layout.barrel) > NEW_LENS else overlaps - set(ties)
    near = {views: _match_near(pictures, views, layout.poses, step) for views in sorted(again)}
    ties |= _measure(pictures, {views: match for views, match in near.items() if match})
    layout = adjust([*ties.values(), *given], layout.poses, [picture.lens for picture in pictures])

    pictures = [picture.through(layout.barrel) for picture in pictures]
    for some, tolerance in (given, HINT), (ties.values(), MOST_ERROR):
        for tie in some:
            straight = tie.straightened(pictures[tie.first].lens, pictures[tie.second].lens)
            if straight.gap(layout.poses) > tolerance * side:
                raise PlacementError(conflict=tie[:2], is_given=some is given)
    for views in sorted(overlaps - set(ties)):
        pair, matrix = _placed_pair(pictures, views, layout.poses)
        is_amiss = pair.paint_agreement(matrix, step) < SAME_PAINT
        is_amiss = is_amiss and differs_in_paint(pair, _fit_near(pair, matrix, step))
        if is_amiss or (given and pair.refutes(matrix, step)):
            raise PlacementError(conflict=views, is_given=bool(given))
    if not given and layout.errors.max() > MOST_ERROR * side:
        raise PlacementError(loose=[int(layout.errors.argmax())])

    misfits = dict(zip(ties, layout.misfits.tolist(), strict=False))
    checked = [*ties.values(), *(tie for tie in given if len(tie.points) >= LEAST_POINTS)]
    main = max(_groups(checked, len(pictures)).subsets(), key=len)
    errors = np.full(len(pictures), np.nan)
    for view in main if len(main) > 1 else ():
        own = [misfit for views, misfit in misfits.items() if view in views]
        errors[view] = np.hypot(layout.errors[view], max(own, default=0))
    return Layout(layout.poses, layout.barrel, errors, misfits)


def _measure(pictures: Sequence[Picture], matches: Matches) -> dict[tuple[int, int], Tie]:
    ties = {
        (first, second): tie_parts(
            pair_of(pictures[first], pictures[second]), match, (first, second)
        )
        for (first, second), match in matches.items()
    }
    return {views: tie for views, tie in ties.items() if tie}


def _require_joined(ties: Sequence[Tie], n_views: int) -> None:
    if (groups := _groups(ties, n_views)).n_subsets > 1:
        raise PlacementError(loose=sorted(set(groups) - max(groups.subsets(), key=len)))


def _groups(ties: Sequence[Tie], n_views: int) -> DisjointSet:
    groups = DisjointSet(range(n_views))
    for tie in ties:
        groups.merge(tie.first, tie.second)
    return groups


def _search(
    pictures: Sequence[Picture], given: Sequence[Tie], step: float, tolerance: float
) -> Matches:
    """Confirm the likeliest overlaps, a bounded number for each view, and those that are given.

    One that is further than the tolerance from the given places refutes them, unless the paint
    bears those out as well, as where a motif recurs.
    """
    hinted, known = _chain(given, len(pictures)), _groups(given, len(pictures))
    groups = DisjointSet(range(len(pictures)))
    matches: Matches = {}
    contrary: Matches = {}
    tries: Counter[int] = Counter()
    for _, first, second, matrix in guess_overlaps(pictures):
        views, pair = (first, second), pair_of(pictures[first], pictures[second])
        is_joined = groups.connected(*views) or known.connected(*views)
        if min(tries[first], tries[second]) >= (N_NEIGHBOURS if is_joined else N_TRIES):
            continue
        tries.update(views)
        if not (match := confirm(pair, matrix, step)):
            continue
        if known.connected(*views) and _tie(views, match).gap(hinted) > tolerance:
            contrary[views] = match
        else:
            matches[views] = match
            groups.merge(*views)
    for tie in given:
        views, poses = (min(tie[:2]), max(tie[:2])), _chain([tie], len(pictures))
        if views not in matches and (match := _match_near(pictures, views, poses, step)):
            matches[views] = match
            groups.merge(*views)
    for views, match in contrary.items():
        if not groups.connected(*views) or misfit(matches.get(views, match)) > CLEARLY * misfit(
            match
        ):
            raise PlacementError(conflict=views, is_given=True)
    return matches


def _tie(views: tuple[int, int], match: Match) -> Tie:
    return given_tie(*views, match.points, move(match.matrix, match.points))


def _chain(ties: Sequence[Tie], n_views: int) -> np.ndarray:
    """Return rough poses from the first ties that join all the views."""
    poses, groups = np.tile(np.eye(3), (n_views, 1, 1)), DisjointSet(range(n_views))
    for tie in ties:
        if not groups.connected(tie.first, tie.second):
            matrix = similarity(np.mean(tie.points - tie.other_points, axis=0))
            if np.ptp(tie.other_points, axis=0).max() > 10:
                matrix = estimate_transform("similarity", tie.other_points, tie.points).params
            moved = list(groups.subset(tie.second))
            change = poses[tie.first] @ matrix @ np.linalg.inv(poses[tie.second])
            poses[moved] = change @ poses[moved]
            groups.merge(tie.first, tie.second)
    return poses


def _agreeing(matches: Matches, poses: np.ndarray, tolerance: float) -> Matches:
    """Drop the matches that the better ones contradict. One that is as good leaves a doubt."""
    kept = {v: match for v, match in matches.items() if _tie(v, match).gap(poses) < tolerance}
    for views in matches.keys() - kept.keys():
        others = [misfit(match) for pair, match in kept.items() if set(pair) & set(views)]
        if not others or misfit(matches[views]) < CLEARLY * np.median(others):
            raise PlacementError(conflict=views)
    return kept


def _overlapping(poses: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> set[tuple[int, int]]:
    outlines = [
        move(pose, corners(shape)).astype("f4") for pose, shape in zip(poses, shapes, strict=True)
    ]
    least = TELLING_OVERLAP * min(map(np.prod, shapes))
    return {
        (first, second)
        for first, second in combinations(range(len(poses)), 2)
        if cv2.intersectConvexConvex(outlines[first], outlines[second])[0] > least
    }


def _placed_pair(
    pictures: Sequence[Picture], views: tuple[int, int], poses: np.ndarray
) -> tuple[Pair, np.ndarray]:
    first, second = views
    return pair_of(pictures[first], pictures[second]), np.linalg.inv(poses[second]) @ poses[first]


def _fit_near(pair: Pair, matrix: np.ndarray, step: float) -> Match:
    """Return the best fit near a rough one, whose turn may be a few degrees off."""
    match = pair.fit(matrix, step, n_steps=4)
    for turn in (0, -4, 4):
        if len(match.points) and match.agreement < CLOSE:
            centre = match.points.mean(axis=0)
            start = matrix @ similarity(centre, degrees=turn) @ similarity(-centre)
            further = pair.fit(pair.fit(start, 1.7 * step).matrix, step)
            if further.agreement > match.agreement and (
                distance(further.matrix, matrix, further.points) < DRIFT * pair.fixed.side
            ):
                match = further
    return match


def _match_near(
    pictures: Sequence[Picture], views: tuple[int, int], poses: np.ndarray, step: float
) -> Match | None:
    """Return the match near where some poses put it, if one shows."""
    pair, matrix = _placed_pair(pictures, views, poses)
    match = _fit_near(pair, matrix, step)
    if match.agreement < LEAST_AGREEMENT or differs_in_paint(pair, match):
        return None
    match = pair.sharpen(match, LEAST_AGREEMENT)
    return match if match.significance > NEAR_SIGNIFICANCE and not is_sensor(pair, match) else None
