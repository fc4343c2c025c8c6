"""Measuring and undoing the motion of the camera or the object."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal

import cv2
import numpy as np

from thermoskl._streaming.blocks import float_dtype
from thermoskl._streaming.subsets import reusable
from thermoskl._streaming.threads import map_ahead, map_threads
from thermoskl.core.masks import filled_in
from thermoskl.core.table import Table
from thermoskl.preprocessing import confirmation, tracking
from thermoskl.preprocessing.alignment import (
    TILE,
    Pyramid,
    pose_matrix,
    radius,
    relative_pose,
    resolution,
)
from thermoskl.preprocessing.bad_pixels import find_bad_pixels
from thermoskl.preprocessing.resampling import moved_back

N_WORKING = 2**15  # pixels to which a frame is binned to look for motion
MAX_RESIDUAL = 0.5  # of those pixels
MIN_SIDE = 20  # of those pixels
MIN_IN_VIEW = 0.25
N_SPARSE = 64  # frames that follow a slow creep; the poses between them are interpolated
SMALL_TURN = 0.05  # radians, or a share of zoom; with more, `moved_back` saves no time
READ_AHEAD = 2**17  # pixels in a frame; for fewer, a second thread would wait for the interpreter


@dataclass(frozen=True)
class Motion:
    """How the scene moved in the image, from where it was at the start.

    Attributes
    ----------
    status : {"still", "registered", "unsteady"}
        Whether no motion shows, it was followed, or it could not be followed well.
    shift : ndarray of shape (n_frames, 2)
        Of the middle of the table's pixels, down and to the right, in pixels.
    rotation, zoom : ndarray of shape (n_frames,)
        In degrees clockwise, and as a factor.
    extent : float
        The furthest that any pixel moved.
    residual : float
        An estimate of how far a typical frame's edges stay misplaced, in pixels. It is zero if
        still, and infinite if the scene was lost.
    in_view : ndarray of shape (n_pixels,)
        For each row of the table, whether every frame shows that point of the scene. If under a
        quarter would be left, the recording stays as it was, and so do all rows.
    """

    status: Literal["still", "registered", "unsteady"]
    shift: np.ndarray
    rotation: np.ndarray
    zoom: np.ndarray
    extent: float
    residual: float
    in_view: np.ndarray


class _Frames:
    """One recording's table as images, cropped to its pixels. Holes take their nearest value."""

    def __init__(self, table: Table) -> None:
        table.require_whole()
        self.table, where = table, table.positions
        row, col = where.row - where.row.min(), where.col - where.col.min()
        self.shape = (int(row.max()) + 1, int(col.max()) + 1)
        self.places = row * self.shape[1] + col
        self.rows = np.full(self.shape, -1)
        self.rows.ravel()[self.places] = np.arange(len(row))
        # A bad pixel or line that was masked hides nothing of the scene.
        absent = (self.rows < 0).astype(np.uint8)
        self.hidden = absent * cv2.morphologyEx(absent, cv2.MORPH_OPEN, np.ones((4, 4)))
        self.keep(self.rows >= 0)

    def keep(self, present: np.ndarray) -> None:
        self._sources = filled_in(self.rows, present)

    def read(self, frame: int) -> np.ndarray:
        image = self.table.values[:, frame].take(self._sources)
        if not np.isfinite(image).all():
            raise self.table.non_finite_error(image.dtype)
        return image.astype(float_dtype(image), copy=False)

    def warp(self, image: np.ndarray, pose: np.ndarray, how: int, border: int) -> np.ndarray:
        """Move an image with this pose back to the scene's place."""
        matrix, flags = pose_matrix(pose, self.shape), how | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, self.shape[::-1], flags=flags, borderMode=border)

    def steady(self, image: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Undo a pose by Lanczos's kernel, which blurs alike at any fraction of a pixel."""
        shift, stretch = pose.view(complex) / [1, radius(self.shape)]
        if abs(stretch) > SMALL_TURN:
            return self.warp(image, pose, cv2.INTER_LANCZOS4, cv2.BORDER_REPLICATE)
        return moved_back(image, shift, 1 + stretch)

    def in_view(self, poses: np.ndarray) -> np.ndarray:
        """Flag the rows of the table whose point of the scene shows at every pose."""
        shown = 1 - self.hidden
        moved = (self.warp(shown, pose, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) for pose in poses)
        return reduce(np.minimum, moved).take(self.places) > 0


def measure_motion(table: Table) -> Motion:
    """Measure the shift, rotation and zoom in each frame of one whole recording."""
    return _measure(_Frames(table))[0]


def register(table: Table, overwrite: bool = False) -> tuple[Table, Motion]:
    """Return one whole recording with its motion undone, and that motion.

    A still recording is returned itself, as is one of which too little stays in view. Any other
    unsteady one is steadied as far as it was followed. ``overwrite`` spoils the table given.
    """
    frames = _Frames(table)
    motion, poses = _measure(frames)
    if not poses.any():
        return table, motion
    # A bad pixel would wander over the scene, and ring.
    is_bad = find_bad_pixels(table, None if table.has_times else np.arange(len(table.values)))
    frames.keep((frames.rows >= 0) & ~is_bad[frames.rows])
    dtype = float_dtype(table.values)
    room = reusable(table.values, dtype) if overwrite else None
    cube = np.empty(table.values.shape[::-1], dtype) if room is None else room.T

    def work(frame: int) -> None:
        image = frames.read(frame)
        level = image.mean()  # or the rounding of the kernel's weights would show
        moved = frames.steady(image - level, poses[frame])
        np.add(moved.take(frames.places), level, out=cube[frame])

    map_threads(work, range(len(cube)), 30 * cube.size)
    return replace(table, values=cube.T), motion


def _measure(frames: _Frames) -> tuple[Motion, np.ndarray]:
    """Return the motion, and the pose to undo in each frame."""
    (n_pixels, n_frames), size = frames.table.values.shape, radius(frames.shape)
    if (followed := _track(frames)) is None:
        still = np.zeros((n_frames, 2)), np.zeros(n_frames), np.ones(n_frames)
        return Motion("still", *still, 0.0, 0.0, np.ones(n_pixels, bool)), np.zeros((n_frames, 4))

    track, numbers, is_lost = followed
    *axes, placed = (
        np.interp(range(n_frames), numbers, each) for each in (*track.smoothed().T, track.placed)
    )
    poses = np.column_stack(axes)
    poses = relative_pose(poses, tracking.starting_pose(poses, placed == 1), frames.shape)
    shifts, stretches = poses.view(complex).T
    ratios = 1 + stretches / size
    corner = complex(*frames.shape[::-1]) / 2
    corners = np.outer([1, -1], [corner, corner.conjugate()]).reshape(4, 1)
    paths = shifts + (ratios - 1) * corners
    extent = float(np.abs(paths - paths[:, :1]).max())
    in_view = frames.in_view(poses)
    residual = np.inf if is_lost else track.residual()
    limit = MAX_RESIDUAL * np.sqrt(max(1, frames.hidden.size / N_WORKING))
    steps = poses[:, 1::-1], np.angle(ratios, deg=True), np.abs(ratios)
    if in_view.mean() <= MIN_IN_VIEW:
        return Motion("unsteady", *steps, extent, residual, in_view | True), 0 * poses
    status: Literal["registered", "unsteady"] = "registered" if residual < limit else "unsteady"
    return Motion(status, *steps, extent, residual, in_view), poses


def _track(frames: _Frames) -> tuple[tracking.Track, np.ndarray, bool] | None:
    """Return a track, the numbers of its frames and whether it lost the scene; None if still."""
    table, n_pixels = frames.table, frames.hidden.size
    if min(frames.shape) < MIN_SIDE * np.ceil(np.sqrt(n_pixels / N_WORKING)):
        return None
    pyramid = coarse = Pyramid(frames.hidden, N_WORKING)
    level, unit = float(table.mean_curve[0]), resolution(table.working_curves)
    if not (unit and pyramid.sees_enough):
        return None

    def read(frame: int) -> tracking.Look:
        image = ((frames.read(frame) - level) / unit).astype(np.float32, copy=False)
        return tracking.look_at(pyramid, image)

    def is_confirmed(track: tracking.Track, share: float = 1) -> bool:
        found = confirmation.evidence(coarse, looks, track, is_swept[probes])
        return any(evidence > share * confirmation.MIN_EVIDENCE for evidence in found)

    probes = tracking.choose_probes(table.working_curves)
    is_swept = np.zeros(len(table.mean_curve), bool)
    if table.has_times and table.excitation.is_moving:
        is_swept[: confirmation.sweep_end(table.working_curves)] = True
    looks = map_threads(read, probes.tolist(), 10 * n_pixels * len(probes))
    start = tracking.choose_start(looks, is_swept[probes])
    # The probes alone are placed less well, so half of the evidence earns a closer look.
    track = tracking.follow(pyramid, partial(map, looks.__getitem__), probes, start)
    if not (track.is_lost(is_swept[probes]) or is_confirmed(track, share=0.5)):
        return None
    pyramid = Pyramid(frames.hidden, np.clip(n_pixels / 4, N_WORKING, 4 * N_WORKING))
    stage = tracking.stages(table.mean_curve, 2 * tracking.N_STAGES)

    def read_some(places: Sequence[int]) -> Iterator[tracking.Look]:
        return (map_ahead if n_pixels > READ_AHEAD else map)(read, numbers[places].tolist())

    for step in sorted({max(len(stage) // N_SPARSE, 1), 1}, reverse=True):
        numbers = np.union1d(np.arange(0, len(stage), step), probes)
        among = np.searchsorted(numbers, probes)
        track = tracking.follow(pyramid, read_some, stage[numbers], among[start])
        is_lost = track.is_lost(is_swept[numbers])
        if not is_lost and track.is_slow(numbers, pyramid.binning):
            break
    if is_lost:
        return track, numbers, True
    if not is_confirmed(track.take(among)):
        return None
    # A track that travels far during a sweep has probably followed the lamp.
    travel = np.abs(track.poses[is_swept[numbers]] - track.poses[0]).max(initial=0)
    return track, numbers, bool(travel > TILE * pyramid.binning)
