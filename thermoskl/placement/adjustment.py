"""The poses of all views at once, and their lens, from points that two of them share."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from thermoskl.placement.estimation import Estimate, estimate, slopes_of
from thermoskl.placement.geometry import MOTIONS, corners, flows_at, similarity
from thermoskl.placement.lens import Lens, Warp, squeeze, stretch
from thermoskl.placement.ties import Tie

# How large each unknown may well be. The points decide between the choices.
NONE, FREE = 1e-7, 10.0
TURN = 0.1  # radians
ZOOMS = (NONE, 0.05)
TILTS = (NONE, 0.003, 0.012, 0.05)  # as shares of the view's radius
# A camera that turns by a small angle, which is its tilt times its focal length, shears by a
# quarter of that angle's square. More shear shows that the whole map is in perspective.
FOCAL_LENGTH = 3.0  # in radii of the view, as for a lens that spans 30 degrees
PERSPECTIVE = 0.2  # the tilt and the shear of a photograph
BARRELS = (NONE, 0.05)


class Adjustment(NamedTuple):
    """Each straightened view's matrix into the common plane, and the distortion of their lens.

    ``errors`` are those of each view's worst corner, in pixels. ``misfits`` are what each overlap's
    parts and its paint add to that, for each tie.
    """

    poses: np.ndarray
    barrel: float
    errors: np.ndarray
    misfits: np.ndarray


def adjust(ties: Sequence[Tie], poses: np.ndarray, lenses: Sequence[Lens]) -> Adjustment:
    """Return the simplest poses that the ties allow, and one lens, starting from rough ones.

    On average the views are then level and at their own scale, whatever their order.
    """
    n = len(poses)
    bundle = _Bundle(poses, lenses, np.zeros(n, int))
    spreads = [
        [*[FREE, FREE, TURN, zoom, shear, shear, tilt, tilt] * n, barrel]
        for zoom, tilt, barrel in product(ZOOMS, TILTS, BARRELS)
        for shear in [max((FOCAL_LENGTH * tilt / 2) ** 2, NONE)]
    ]
    found = bundle.fit(ties, np.array(spreads))

    views = np.repeat(np.arange(n), 4)
    points = np.vstack([corners(lens.shape) for lens in lenses])
    columns = bundle.columns[views]
    places, own = slopes_of(
        lambda values: _as_points(bundle.to_plane(values, views, points)), found.values[columns]
    )
    full = np.zeros((len(points), 2, len(found.values)))
    np.put_along_axis(full, np.broadcast_to(columns[:, None], own.shape), own, axis=2)
    slopes = full.reshape(2 * len(points), -1)
    # What shifts, turns or scales the whole map is no error.
    together = flows_at(places - places.mean(axis=0))[:, :4].transpose(2, 0, 1).reshape(-1, 4)
    slopes -= together @ np.linalg.lstsq(together, slopes)[0]
    variances = np.sum(slopes @ found.covariance * slopes, axis=1).reshape(n, 4, 2).sum(axis=2)

    held_out = np.split(found.held_out, np.cumsum([len(tie.points) for tie in ties])[:-1])
    return Adjustment(
        bundle.matrices(found.values),
        _barrel(found.values[-1]),
        bundle.radius * np.sqrt(variances.max(axis=1)),
        np.array([tie.worst(misses) for tie, misses in zip(ties, held_out, strict=True)]),
    )


def adjust_pair(
    tie: Tie, warp: Warp, points: np.ndarray, tilts: Sequence[float] = (*TILTS, PERSPECTIVE)
) -> tuple[Warp, np.ndarray]:
    """Refit a warp, with a lens for each picture; also return its error at points of the first."""
    lenses = warp.source, warp.target
    bundle = _Bundle(np.array([warp.matrix, np.eye(3)]), lenses, np.arange(2))
    spreads = [
        [*[FREE] * 4, *[tilt] * 4, *[NONE] * 8, *barrels]
        for tilt, *barrels in product(tilts, BARRELS, BARRELS)
    ]
    found = bundle.fit([tie], np.array(spreads))
    first, second = bundle.matrices(found.values)
    source, target = (
        Lens(lens.shape, _barrel(k)) for lens, k in zip(lenses, found.values[-2:], strict=True)
    )
    warp = Warp(source, np.linalg.inv(second) @ first, target)

    views, others = np.zeros(len(points), int), warp(points)
    columns = bundle.columns.ravel()
    slopes = slopes_of(
        lambda values: bundle.carry(values, views, views + 1, others),
        np.tile(found.values[columns], (len(points), 1)),
    )[1]
    variances = np.sum(slopes @ found.covariance[np.ix_(columns, columns)] * slopes, axis=(1, 2))
    return warp, np.hypot(np.sqrt(variances), tie.misfit_at(points, found.held_out))


class _Bundle:
    """Views whose poses and lenses are one vector of unknowns.

    Each view has a shift, a turn, a zoom, a shear and a tilt, in that order, about its own centre;
    the lenses come last. Points are complex numbers, in units of the first view's radius.
    """

    def __init__(self, poses: np.ndarray, lenses: Sequence[Lens], lens_of: np.ndarray) -> None:
        self.radius = lenses[0].radius
        self.centres = np.array([lens.centre for lens in lenses])
        self.bulges = np.array([(self.radius / lens.radius) ** 2 for lens in lenses])
        self.flips = np.array([[1, np.sign(np.linalg.det(pose / pose[2, 2]))] for pose in poses])
        self.units = np.array(
            [
                np.diag([*flip / self.radius, 1]) @ similarity(-centre)
                for flip, centre in zip(self.flips, self.centres, strict=True)
            ]
        )
        self.columns = np.c_[np.arange(8 * len(poses)).reshape(-1, 8), 8 * len(poses) + lens_of]

        matrices = similarity(scale=1 / self.radius) @ poses @ np.linalg.inv(self.units)
        matrices /= matrices[:, 2:, 2:]
        shifts, tilts = matrices[:, :2, 2], matrices[:, 2, :2]
        (a, b), (c, d) = np.moveaxis(matrices[:, :2, :2] - shifts[..., None] * tilts[:, None], 0, 2)
        turns = (a + d + 1j * (c - b)) / 2
        shears = _as_points((a - d + 1j * (c + b)) / 2 / turns)
        amounts = np.c_[shifts, np.angle(turns), np.log(abs(turns)), shears, tilts]
        self.start = np.r_[amounts.ravel(), [lens.barrel for lens in lenses[: lens_of.max() + 1]]]

    def fit(self, ties: Sequence[Tie], spreads: np.ndarray) -> Estimate:
        counts = [len(tie.points) for tie in ties]
        first, second = np.repeat([tie[:2] for tie in ties], counts, axis=0).T
        points, others, weights = (np.concatenate([tie[n] for tie in ties]) for n in (2, 3, 4))
        matters = np.ones((len(points), 2, 9))
        matters[np.repeat([tie.is_offset for tie in ties], counts), :, 8] = 0

        def misses(values: np.ndarray) -> np.ndarray:
            shifts = self.carry(values * matters.reshape(-1, 18), first, second, others) - points
            return weights[..., 0] * shifts[:, :1] + weights[..., 1] * shifts[:, 1:]

        usual = np.where(spreads[0] == FREE, self.start, 0)
        columns = np.c_[self.columns[first], self.columns[second]]
        return estimate(misses, columns, self.start, usual, spreads)

    def to_plane(self, values: np.ndarray, views: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return where some views' pixels lie in the plane, given a row of values for each."""
        shift, turn, shear, tilt, barrel = _named(values)
        z = _as_complex((points - self.centres[views]) * self.flips[views]) / self.radius
        z *= stretch(barrel * self.bulges[views] * (z * z.conj()).real)
        return shift + turn * (z + shear * z.conj()) / (1 + (tilt.conj() * z).real)

    def carry(
        self, values: np.ndarray, first: np.ndarray, second: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """Return where the second views' pixels lie in the first, given the values of both."""
        shift, turn, shear, tilt, barrel = _named(values[:, :9])
        z = (self.to_plane(values[:, 9:], second, points) - shift) / turn
        z = (z - shear * z.conj()) / (1 - (shear * shear.conj()).real)
        z /= 1 - (tilt.conj() * z).real
        z *= squeeze(barrel * self.bulges[first] * (z * z.conj()).real)
        return self.centres[first] + self.radius * _as_points(z) * self.flips[first]

    def matrices(self, values: np.ndarray) -> np.ndarray:
        amounts = values[self.columns]
        rigid = [
            similarity(self.radius * own[:2], self.radius * np.exp(own[3]), np.degrees(own[2]))
            for own in amounts
        ]
        return rigid @ (np.eye(3) + np.tensordot(amounts[:, 4:8], MOTIONS[4:], 1)) @ self.units


def _named(values: np.ndarray) -> tuple[np.ndarray, ...]:
    shift, shear, tilt = (_as_complex(values[:, n : n + 2]) for n in (0, 4, 6))
    return shift, np.exp(values[:, 3] + 1j * values[:, 2]), shear, tilt, values[:, 8]


def _as_complex(points: np.ndarray) -> np.ndarray:
    return points[:, 0] + 1j * points[:, 1]


def _as_points(numbers: np.ndarray) -> np.ndarray:
    return numbers.view(float).reshape(-1, 2)


def _barrel(value: float) -> float:
    """Return exactly 0 where the points showed no distortion."""
    return round(float(value), 5) + 0.0
