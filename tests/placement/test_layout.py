from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from shapely import Polygon
from skimage import data, transform

from benchmarks.alignment import judge_mosaic, turned_camera
from thermoskl.placement.geometry import corners, move, similarity
from thermoskl.placement.layout import PlacementError, place_views
from thermoskl.placement.lens import Lens, pixel_grid
from thermoskl.placement.pictures import Picture
from thermoskl.placement.ties import offset_tie

SHAPE = (72, 88)
PAINTING = 0.3 + data.coffee()[::2, ::2].mean(axis=2) / 400  # not one of our own simulations
PAINTING *= np.exp(
    0.1 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 300)), 1)
)
ORNAMENT = np.tile(PAINTING[60:85, 150:181], (8, 10))
PLAIN = np.ones((200, 300))


def bulged(points, barrel):
    """The polynomial model of a lens, which is not the one that is fitted."""
    centre = corners(SHAPE).mean(axis=0)
    arms = points - centre
    return centre + arms * (1 + barrel * np.sum(arms**2, -1, keepdims=True) / (centre @ centre))


def film(wall, poses, seed=0, barrel=0):
    rng, pictures = np.random.default_rng(seed), []
    for pose in poses:
        lamps = rng.uniform(0.7, 1) * np.linspace(1, rng.uniform(0.7, 1.3), SHAPE[1])
        sights = move(pose, bulged(pixel_grid(SHAPE), barrel))
        view = ndimage.map_coordinates(wall, sights.T[::-1], mode="reflect").T * lamps
        pictures.append(Picture(view + rng.normal(0, 0.005, SHAPE)))
    return pictures


def grid(rows, cols, turn=3, seed=0):
    rng = np.random.default_rng(seed)
    places = [(20 + 66 * col, 8 + 54 * row) for row, col in np.ndindex(rows, cols)]
    return np.array([similarity(place, degrees=rng.uniform(-turn, turn)) for place in places])


def worst_corner(poses, truth, kind="euclidean"):
    found, true = (np.vstack([move(p, corners(SHAPE)) for p in each]) for each in (poses, truth))
    return transform.estimate_transform(kind, found, true).residuals(found, true).max()


def test_nine_views_are_placed_alike_in_any_order():
    truth, order = grid(3, 3), np.random.default_rng(0).permutation(9)
    pictures = film(PAINTING, truth)
    poses, shuffled = (place_views([pictures[n] for n in o]).poses for o in (range(9), order))
    assert worst_corner(poses, truth) < 0.5
    assert np.allclose(shuffled[:, :2, :2], poses[order, :2, :2], atol=0.003)


def test_a_camera_that_steps_back_and_tilts_is_followed():
    truth = grid(2, 2) @ [np.diag([zoom, zoom, 1]) for zoom in (1, 1.04, 0.98, 1.02)]
    truth[1] = truth[1] @ [[1, 0, 0], [0, 1, 0], [3e-4, 2e-4, 1]]
    assert worst_corner(place_views(film(PAINTING, truth)).poses, truth, "projective") < 1


@pytest.mark.parametrize("wall", [PAINTING, ORNAMENT, PLAIN], ids=["paint", "ornament", "plain"])
def test_views_that_do_not_overlap_are_refused(wall):
    for other in (2, 6, 8):
        with pytest.raises(PlacementError):
            place_views(film(wall, grid(3, 3)[[0, other]]))


def test_the_stray_view_is_named():
    with pytest.raises(PlacementError) as caught:
        place_views(film(PAINTING, grid(3, 3)[[0, 8, 1, 3]]))
    assert caught.value.loose == [1]


def test_a_motif_that_recurs_does_not_join_distant_views():
    wall = PAINTING.copy()
    wall[125:165, 160:200] = wall[30:70, 60:100]
    with pytest.raises(PlacementError):
        place_views(film(wall, grid(3, 3)[[0, 8]]))


def test_the_sensors_own_pattern_is_no_match():
    rng = np.random.default_rng(0)
    gain = rng.normal(1, 0.01, SHAPE)
    with pytest.raises(PlacementError):
        place_views([Picture(gain + rng.normal(0, 0.003, SHAPE)) for _ in range(2)])


def offset(x, y):
    return offset_tie(0, 1, np.array([x, y]), SHAPE)


def test_ornament_needs_an_offset_and_then_corrects_it():
    truth = grid(1, 2, turn=1.5)
    pictures = film(ORNAMENT, truth)
    with pytest.raises(PlacementError):
        place_views(pictures)
    assert worst_corner(place_views(pictures, [offset(64, 2)]).poses, truth) < 0.5


def test_an_offset_stands_where_nothing_shows_and_is_refused_where_paint_contradicts_it():
    truth = grid(1, 2, turn=0)
    layout = place_views(film(PLAIN, truth), [offset(66, 0)])
    assert worst_corner(layout.poses, truth) < 0.01 and np.isnan(layout.errors).all()
    with pytest.raises(PlacementError) as caught:
        place_views(film(PAINTING, truth), [offset(0, 40)])
    assert caught.value.conflict == (0, 1)


@pytest.mark.parametrize("wrong", [(2.6 * 66, 0), (0, 0), (30, 20)], ids=["mm", "unmoved", "other"])
def test_paint_that_matches_elsewhere_refuses_an_offset(wrong):
    with pytest.raises(PlacementError) as caught:
        place_views(film(PAINTING, grid(1, 2)), [offset(*wrong)])
    assert caught.value.is_given


@pytest.mark.parametrize("barrel", [0.08, 0.03, -0.03])
def test_a_lens_is_measured_and_areas_hold_across_the_map(barrel):
    truth = grid(2, 3)
    layout = place_views(film(PAINTING, truth, barrel=barrel))
    lens, square = Lens(SHAPE, layout.barrel), corners((9, 9))
    for pose, place in product(layout.poses, [(0, 0), (40, 30), (79, 30), (40, 63), (79, 63)]):
        found, true = move(pose, lens.straighten(square + place)), bulged(square + place, barrel)
        assert Polygon(found).area == pytest.approx(Polygon(true).area, rel=0.03)
    found = np.vstack([move(pose, lens.straighten(corners(SHAPE))) for pose in layout.poses])
    true = np.vstack([move(pose, bulged(corners(SHAPE), barrel)) for pose in truth])
    worst = transform.estimate_transform("euclidean", found, true).residuals(found, true).max()
    assert worst < 3 * layout.errors.max() < 3


@pytest.mark.parametrize("seed", [5000, 5009])
def test_areas_hold_when_a_wide_lens_pans_and_tilts(seed):
    error, stated, worst_area = judge_mosaic(seed, 0.08, 2, turned_camera)
    assert worst_area < 0.03 and error < 3 * stated


def test_a_true_lens_is_left_alone():
    assert place_views(film(PAINTING, grid(2, 2))).barrel == 0


def test_a_part_of_an_overlap_that_stands_out_of_the_wall_counts_in_the_error():
    truth, nearer = grid(1, 2, turn=0), PAINTING.copy()
    truth[1, 0, 2] -= 30
    nearer[50:] = np.roll(PAINTING, 3, axis=1)[50:]
    layout = place_views(film(PAINTING, truth[:1]) + film(nearer, truth[1:], 1), [offset(36, 0)])
    assert 1.5 < layout.misfits[0, 1] <= layout.errors.min()
