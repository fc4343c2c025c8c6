from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, transform

from benchmarks.alignment import pair_scene
from thermoskl.placement.geometry import corners, move
from thermoskl.placement.lens import pixel_grid
from thermoskl.placement.photograph import find_in_photo
from thermoskl.placement.picked import fit_to_points
from thermoskl.placement.pictures import Picture

SHAPE = (80, 100)
PHOTO = data.astronaut().astype(np.float32)
PLACE = np.array([[60, 40], [400, 85], [385, 330], [45, 350]])
TRUTH = transform.estimate_transform("projective", corners(SHAPE), PLACE).params


MIDDLE = corners(SHAPE).mean(axis=0)


def film(truth, photo=PHOTO):
    """What takes up heat is no function of brightness: it is high for dark and for red paint."""
    red, green, blue = np.moveaxis(photo / 255, 2, 0)
    heat = ndimage.gaussian_filter(1.2 - green + 0.5 * np.abs(red - blue), 1.2)
    image = ndimage.map_coordinates(heat, truth(pixel_grid(SHAPE)).T[::-1], order=1).T
    return image * np.linspace(0.7, 1, 100) + np.random.default_rng(0).normal(0, 0.01, SHAPE)


def flat(points):
    return move(TRUTH, points)


def bulged(points):
    arms = points - MIDDLE
    return flat(MIDDLE + arms * (1 + 0.08 * np.sum(arms**2, -1, keepdims=True) / (MIDDLE @ MIDDLE)))


def round_a_corner(points, at=30):
    return flat(points + np.maximum(at - points[..., :1], 0) * [0.35, 0])


@pytest.fixture(scope="module")
def view():
    return film(flat)


def worst_corner(alignment, truth=flat):
    found, true = (
        move(np.linalg.inv(TRUTH), each(corners(SHAPE))) for each in (alignment.warp, truth)
    )
    return np.linalg.norm(found - true, axis=1).max()


@pytest.mark.parametrize("truth", [flat, bulged])
def test_a_view_is_found_in_perspective_and_through_a_wide_lens(truth):
    found = find_in_photo(Picture(film(truth)), Picture(PHOTO))
    assert worst_corner(found, truth) < min(1, 3 * found.error)
    assert 0 < found.errors.max() < 1.5 and found.hidden.max() < 1.5


def test_across_a_corner_the_error_is_stated_where_it_is():
    found = find_in_photo(Picture(film(round_a_corner)), Picture(PHOTO))
    assert 3 < worst_corner(found, round_a_corner) < 3 * found.error
    assert found.errors[:, 0].max() == found.errors.max() > 3 * found.errors[:, 8:].mean()


def test_a_corner_that_hides_in_a_plain_rim_is_allowed_for():
    plain = PHOTO.copy()
    plain[:, :110] = 128
    near_the_rim = partial(round_a_corner, at=12)
    found = find_in_photo(Picture(film(near_the_rim, plain)), Picture(plain))
    assert 3 < worst_corner(found, near_the_rim) < 3 * found.error
    assert found.usual_error < 1


def test_another_place_is_refused(view):
    assert find_in_photo(Picture(view), Picture(data.coffee().astype(np.float32))) is None


def test_a_motif_that_recurs_upright_is_not_then_placed_at_another_turn():
    coins, photo, *_ = pair_scene(12006, "Across a corner")
    assert find_in_photo(Picture(coins), Picture(photo)) is None


def clicks(n, error):
    own = np.array([[8, 6], [90, 9], [93, 70], [5, 72], [50, 40], [30, 60], [70, 20]], float)[:n]
    return np.hstack([own + np.random.default_rng(0).normal(0, error, own.shape), move(TRUTH, own)])


def test_points_align_a_plain_wall_and_tell_their_own_error():
    plain, photo = Picture(np.random.default_rng(0).normal(1, 0.01, SHAPE)), Picture(PHOTO)
    found = fit_to_points(plain, photo, clicks(4, 0))
    assert worst_corner(found) < 0.01
    assert found.is_from_points and np.isnan(found.error)
    found = fit_to_points(plain, photo, clicks(7, 0.7))
    assert worst_corner(found) / 3 < found.error < 5


def test_paint_corrects_rough_points(view):
    assert worst_corner(fit_to_points(Picture(view), Picture(PHOTO), clicks(4, 1.5))) < 1


@pytest.mark.parametrize("fault", ["three", "crossed", "in line", "stray"])
def test_points_that_fit_no_photograph_are_refused(view, fault):
    points = clicks({"three": 3, "stray": 7}.get(fault, 4), 0)
    if fault == "crossed":
        points[:2, 2:] = points[1::-1, 2:].copy()
    elif fault == "in line":
        points[1] = (points[0] + points[2]) / 2
    elif fault == "stray":
        points[4, 0] += 30
    with pytest.raises(ValueError, match="number 5" if fault == "stray" else "at least four"):
        fit_to_points(Picture(view), Picture(PHOTO), points)


def test_the_paint_refuses_points_in_a_smaller_copy_and_points_on_another_wall(view):
    with pytest.raises(ValueError, match="it matches in a place that is"):
        fit_to_points(Picture(view), Picture(PHOTO), clicks(5, 0) * [1, 1, 0.5, 0.5])
    with pytest.raises(ValueError, match="it is not the same"):
        fit_to_points(Picture(view), Picture(data.coffee().astype(np.float32)), clicks(5, 0))


def test_points_outside_the_photograph_are_refused():
    with pytest.raises(ValueError, match="outside their pictures"):
        fit_to_points(Picture(np.ones(SHAPE)), Picture(PHOTO), clicks(5, 0) * [1, 1, 5, 5])
