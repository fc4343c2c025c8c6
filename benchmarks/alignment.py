"""Whether the stated errors of alignment hold, through wide lenses and off a flat wall.

Run ``python -m benchmarks.alignment [views] [photographs] [visits] [points]``. The walls are
sample photographs and random fields of colour, resampled with a lens model that is not the one
that is fitted.
"""

import sys
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import data, transform
from sklearn.datasets import load_sample_image

from benchmarks.timing import print_table
from thermoskl.placement.geometry import corners, move, similarity
from thermoskl.placement.layout import PlacementError, place_views
from thermoskl.placement.lens import Lens
from thermoskl.placement.photograph import find_in_photo
from thermoskl.placement.picked import fit_to_points
from thermoskl.placement.pictures import Picture
from thermoskl.workflow.visits import align_visits

SEEDS = range(13000, 13032)
SHAPE = (84, 108)
ZOOM = 2  # of the wall's pixels to a view's
CENTRE = corners(SHAPE).mean(axis=0)
SAMPLES = (
    lambda: load_sample_image("flower.jpg"),
    data.immunohistochemistry,
    data.camera,
    data.coins,
    data.gravel,
)


def paint(rng, shape):
    """Return how a wall takes up heat, and its colours."""
    if (kind := rng.integers(len(SAMPLES) + 1)) == len(SAMPLES):
        fields = [ndimage.gaussian_filter(rng.normal(size=shape), 16) for _ in range(6)]
        colours = rng.uniform(0.1, 0.9, (6, 3))[np.argmax(fields, axis=0)]
    else:
        picture = np.atleast_3d(np.rot90(SAMPLES[kind](), rng.integers(4))) * np.ones(3) / 255
        colours = cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA)
    red, green, blue = np.moveaxis(colours, 2, 0)
    return ndimage.gaussian_filter(1 - 0.6 * green + 0.3 * np.abs(red - blue), 1.4), colours


def bulged(points, shape, barrel, off_centre=0):
    centre = corners(shape).mean(axis=0)
    arms = points - centre - off_centre
    return points + arms * barrel * np.sum(arms**2, -1, keepdims=True) / (centre @ centre)


def take(image, sight, shape, noise, rng):
    """Return a picture whose pixels see the places that a function gives, under uneven light."""
    places = sight(np.dstack(np.indices(shape)[::-1]).astype(float)).astype("f4")
    seen = cv2.remap(image, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    lit = (seen.T * np.linspace(1, rng.uniform(0.7, 1.3), shape[0])).T
    return (lit + rng.normal(0, noise, lit.shape)).astype("f4")


def camera(place, barrel, rng, tilt=0.0, off_centre=0):
    """Return the function from a view's pixels to the wall's."""
    keystone = np.vstack([np.eye(3)[:2], [*rng.normal(0, tilt, 2) / CENTRE[0], 1]])
    pose = similarity(ZOOM * place, ZOOM * rng.normal(1, tilt), rng.uniform(-3, 3))
    return lambda points: move(pose @ keystone, bulged(points, SHAPE, barrel, off_centre) - CENTRE)


def turned_camera(place, barrel, rng, degrees):
    """The same for a pinhole camera of any focal length, which pans and tilts at one distance."""
    focal = CENTRE[0] * rng.uniform(2, 6)
    turn = Rotation.from_euler("xy", rng.normal(0, degrees, 2), degrees=True).as_matrix()
    pose = np.diag([focal, focal, 1]) @ turn @ np.diag([1 / focal, 1 / focal, 1])
    pose = similarity(-move(pose, np.zeros(2))) @ pose
    pose = similarity(ZOOM * place, ZOOM, rng.uniform(-3, 3)) @ pose
    return lambda points: move(pose, bulged(points, SHAPE, barrel) - CENTRE)


def relief(kind, middle, rng):
    """Return how a wall's own places shift when it is seen from another side."""
    side, start = rng.choice([-1, 1]), ZOOM * CENTRE[0] * rng.uniform(0.1, 0.8)
    slope, sag = rng.choice([-0.4, -0.2, 0.2, 0.4]), rng.uniform(0.02, 0.12) / (ZOOM * CENTRE[0])

    def shift(points):
        x = points[..., :1] - middle[0]
        if kind == "Across a corner":
            return points + side * slope * np.maximum(side * x - start, 0) * [1, 0]
        return points + (kind == "A vault") * sag * x**2 * [0, 1]

    return shift


MOSAICS = {
    "A true lens": (0, 0, camera),
    "Barrel 8%": (0.08, 0, camera),
    "Its centre 2 pixels off": (0.08, 0, partial(camera, off_centre=(-1.2, 1.6))),
    "Or tilted and zoomed by 1%": (0.08, 0.01, camera),
    "Or panned and tilted by 2 degrees": (0.08, 2, turned_camera),
}


def mosaic_scene(seed, barrel, tilt, camera):
    rng = np.random.default_rng(seed)
    grid, overlap = [(1, 2), (2, 2), (1, 5), (2, 3)][seed % 4], rng.uniform(0.25, 0.6)
    places = 1.4 * CENTRE + np.array([*np.ndindex(grid)])[:, ::-1] * 2 * CENTRE * (1 - overlap)
    heat, _ = paint(rng, tuple((ZOOM * (places[-1] + 1.4 * CENTRE)).astype(int)[::-1]))
    sights = [camera(place + rng.uniform(-2, 2, 2), barrel, rng, tilt) for place in places]
    return [Picture(take(heat, sight, SHAPE, 0.006, rng)) for sight in sights], sights


def pair_scene(seed, kind, is_visit=False):
    """Return a view, a photograph or a later view, and the functions from each to the wall."""
    rng = np.random.default_rng(seed)
    shape = tuple((np.multiply(SHAPE, ZOOM * rng.uniform(1.4, 2.2))).astype(int))
    (heat, colours), middle = paint(rng, shape), corners(shape).mean(axis=0)
    barrels = rng.uniform(0.02, 0.08, 2) * (kind == "Wide lenses")
    sight, shift = camera(middle / ZOOM, barrels[0], rng), relief(kind, middle, rng)
    if is_visit:
        plain = camera(middle / ZOOM + rng.uniform(-8, 8, 2), barrels[0], rng, 0.01)
    else:
        frame = corners(shape) + rng.uniform(-0.08, 0.08, (4, 2)) * 2 * middle
        pose = transform.estimate_transform("projective", corners(shape), frame).params

        def plain(points):
            return move(pose, bulged(points, shape, barrels[1]))

    def other_sight(points):
        return shift(plain(points))

    image, size = (heat, SHAPE) if is_visit else (colours, shape)
    other = take(image, other_sight, size, 0.01, rng)
    return take(heat, sight, SHAPE, 0.006, rng), other, sight, other_sight


def worst_corner(warp, sight, other_sight):
    misses = other_sight(warp(corners(SHAPE))) - sight(corners(SHAPE))
    return np.linalg.norm(misses, axis=1).max() / ZOOM


def summary(name, results, seeds=SEEDS):
    true, stated, *areas = np.array(results).T
    row = {
        "Case": name,
        "Accepted": f"{len(true)} of {len(seeds)}",
        "Worst corner: median, most": f"{np.median(true):.2f}, {true.max():.2f}",
        "Stated: median, most": f"{np.median(stated):.2f}, {stated.max():.2f}",
        "Over 3 times the stated": int(np.sum(~(true < 3 * stated))),
    }
    for area in areas:
        row["Worst area: median, most"] = f"{np.median(area):.1%}, {area.max():.1%}"
        row["Within 3%"] = int(np.sum(area < 0.03))
    return row


def judge_mosaic(seed, barrel, tilt, camera):
    """Return the worst corner's true and stated error, and that of the worst small area."""
    pictures, sights = mosaic_scene(seed, barrel, tilt, camera)
    layout = place_views(pictures)
    starts = [(2 * CENTRE - 10) * share for share in np.ndindex(2, 2)]
    squares = np.array([corners(SHAPE), *(corners((11, 11)) + at for at in [*starts, CENTRE])])
    straight = Lens(SHAPE, layout.barrel).straighten(squares)
    found = np.array([move(pose, straight) for pose in layout.poses])
    true = np.array([sight(squares) for sight in sights]) / ZOOM
    ends = [each[:, 0].reshape(-1, 2) for each in (found, true)]
    motion = transform.estimate_transform("similarity" if tilt else "euclidean", *ends)
    areas, true_areas = (
        np.array([cv2.contourArea(s) for s in each[:, 1:].reshape(-1, 4, 2).astype("f4")])
        for each in (found, true)
    )
    return motion.residuals(*ends).max(), layout.errors.max(), np.abs(areas / true_areas - 1).max()


def views():
    rows = []
    for name, options in MOSAICS.items():
        results = []
        for seed in SEEDS:
            with suppress(PlacementError):
                results.append(judge_mosaic(seed, *options))
        rows.append(summary(name, results))
    print_table(rows)


def pairs(align, is_visit):
    rows = []
    for kind in "Flat", "Wide lenses", "Across a corner", "A vault":
        # The error is hardest to tell across a corner, so there are more of those.
        n_walls = len(SEEDS) * (2 if kind == "Across a corner" else 1)
        results, seeds = [], range(SEEDS.start, SEEDS.start + n_walls)
        for seed in seeds:
            view, other, *sights = pair_scene(seed, kind, is_visit)
            if found := align(view, other):
                results.append((worst_corner(found.warp, *sights), found.error))
        rows.append(summary(kind, results, seeds))
    print_table(rows)


def photographs():
    pairs(lambda view, photo: find_in_photo(Picture(view), Picture(photo)), False)


def visits():
    def align(*surfaces):
        saved = [SimpleNamespace(surface=each, pixel_size=None, name="") for each in surfaces]
        try:
            return align_visits(*saved, None, None)
        except ValueError:
            return None

    pairs(align, True)


def points():
    """A plain wall, and points that are picked to within 0.3 to 1.5 pixels."""
    rows, plain, photo = [], Picture(np.ones(SHAPE)), Picture(np.ones((400, 400)))
    spots = np.array([[1, 1], [9, 1], [9, 9], [1, 9], [5, 4], [5, 9], [1, 5], [9, 5]]) * CENTRE / 5
    for n in 5, 8:
        results = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            sight = camera(np.array([100, 100]), rng.uniform(0, 0.05), rng, 0.05)
            own = spots[:n] + rng.uniform(-5, 5, (n, 2))
            picked = sight(own + rng.normal(0, rng.uniform(0.3, 1.5), own.shape))
            found = fit_to_points(plain, photo, np.hstack([own, picked]))
            results.append((worst_corner(found.warp, sight, np.asarray), found.error))
        rows.append(summary(f"{n} points", results))
    print_table(rows)


if __name__ == "__main__":
    for job in sys.argv[1:] or ["views", "photographs", "visits", "points"]:
        globals()[job]()
