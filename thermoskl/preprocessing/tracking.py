"""Following the scene through a recording, and judging whether it has moved."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads linalg only when it is used

from thermoskl.preprocessing.alignment import Detail, Key, Pyramid

Look = tuple[Detail, float]  # a frame's detail and its noise
Read = Callable[[Sequence[int]], Iterable[Look]]  # of some frames, in their order

N_STAGES = 12  # within one, the heat pattern changes little
MAX_AGEING = 3  # factor in the time since the onset, from one probe to the next
MIN_MATCH = 0.5  # tiles
BIAS = 0.08  # pixels by which a change of heat can move all tiles alike
OFF_CENTRE = 0.5  # share of the image's radius by which a false zoom's centre may miss its own
SIGNIFICANT = 5  # standard errors
MAX_LOST = 0.25  # of the frames that show detail


@dataclass(frozen=True)
class Track:
    """The poses of some frames, with their errors. See `Fit` for the shapes of one frame's."""

    poses: np.ndarray
    placed: np.ndarray  # the others have a neighbour's pose
    covariances: np.ndarray  # each frame's own
    metrics: np.ndarray
    pulls: np.ndarray  # each frame's key's, summed over the chain of keys
    strengths: np.ndarray  # of each frame's detail
    noises: np.ndarray  # each frame's own, since decimation averages some and spares others

    @property
    def is_lost(self) -> bool:
        """Whether many frames that show clear detail fit nowhere."""
        ratios = self.strengths / np.hypot(self.noises, 1)
        clear = (ratios > 2 * ratios.min()) & (self.strengths > 3)
        return bool(np.sum(clear & ~self.placed) > max(2, MAX_LOST * clear.sum()))

    def significance(self, binning: int) -> float:
        """Return the largest movement between two frames, in standard errors."""
        frames = np.flatnonzero(self.placed)
        extremes = [find(self.poses[frames], axis=0) for find in (np.argmin, np.argmax)]
        frames = np.union1d(frames[:: 1 + len(frames) // 100], frames[np.ravel(extremes)])
        poses, own, pulls = self.poses[frames], self.covariances[frames], self.pulls[frames]
        # Two frames share the errors of the keys that both hang on.
        shared = np.einsum("itk,jtl->ijkl", pulls.astype(float), pulls, optimize=True)
        alone = own + shared.diagonal().transpose(2, 0, 1)
        errors = alone[:, None] + alone - shared - shared.mT + binning * BIAS**2 * np.eye(4)
        moves = poses[:, None] - poses
        # A defect that spreads, or a pane that cools from its rim, looks like a zoom, and
        # about any point: so like a shift too.
        errors += (OFF_CENTRE * moves[..., 2, None, None]) ** 2 * np.diag([1, 1, 0, 0])
        squares = np.vecdot(moves, np.linalg.solve(errors, moves[..., None])[..., 0])
        squares -= 0.9 * moves[..., 2] ** 2 / errors[..., 2, 2]
        # So does a lone edge that widens, though a true movement would take the edge along.
        shown = np.vecdot(moves, moves @ self.metrics[frames].mean(axis=0))
        return float(np.sqrt(squares.max(where=shown > 0.1 * np.vecdot(moves, moves), initial=0)))

    def shows_motion(self, binning: int) -> bool:
        """Tell whether the scene moved by more than its changing heat can mimic."""
        return self.is_lost or self.significance(binning) > SIGNIFICANT

    def residual(self) -> float:
        """Return how far the median frame's edges may lie from their mean place, in pixels."""
        pulls = self.pulls - self.pulls[self.placed].mean(axis=0)
        errors = np.sum(self.metrics * (self.covariances + pulls.mT @ pulls), axis=(1, 2))
        return float(np.sqrt(np.median(errors[self.placed])))

    def smoothed(self) -> np.ndarray:
        """Return the poses, each pulled to its neighbours' as far as it is unsure.

        The camera is taken for a random walk whose pace the well-placed frames show: a tripod's
        creep is smoothed much, and a hand's wobble hardly. A clear jolt is kept.
        """
        smooth = np.empty_like(self.poses)
        variances = np.where(self.placed[:, None], self.covariances.diagonal(0, 1, 2), np.inf)
        for axis, (values, variance) in enumerate(zip(self.poses.T, variances.T, strict=True)):
            steps, noise = np.diff(values) ** 2, np.minimum(variance[1:] + variance[:-1], 1e3)
            pace = np.average(steps - noise / 4, weights=noise**-2)
            pace = max(pace, (2 * np.ptp(values) / len(values)) ** 2, 1e-6)
            links = np.r_[0, 1 / np.maximum(pace, steps - 4 * noise), 0]
            bands = np.array([-links[:-1], 1 / variance + links[:-1] + links[1:]])
            smooth[:, axis] = scipy.linalg.solveh_banded(bands, values / variance)
        return smooth


def starting_pose(poses: np.ndarray, placed: np.ndarray) -> np.ndarray:
    """Estimate the first frame's pose, though cold frames may show nothing to follow.

    A tripod was where it is first seen. A hand was nearer to the line about which it sways,
    the more so the further it usually sways in that time.
    """
    lag = int(placed.argmax())
    seen = poses[lag:]
    if not 0 < lag < len(seen) / 2:
        return poses[0]
    clock = np.vander(np.arange(len(seen)), 2)
    sway = seen - clock @ np.linalg.lstsq(clock, seen)[0]
    change = np.median(np.sum((sway[lag:] - sway[:-lag]) ** 2, axis=1))
    return seen[0] - sway[0] * min(change / (2 * sway.var(axis=0).sum() + 1e-12), 1)


def stages(mean_curve: np.ndarray, count: int) -> np.ndarray:
    """Number each frame's stage. Stages are short where the temperature changes fast."""
    change = np.abs(np.diff(mean_curve, prepend=mean_curve[0]))
    progress = np.cumsum(change + (change.mean() or 1))
    return np.ceil(count * progress / progress[-1] - 1e-9)


def choose_probes(curves: np.ndarray) -> np.ndarray:
    """Return the last frame, and the one of each stage in which a sample of curves jumps most.

    Wide gaps get one more, since heat that has spread for much longer can pass for a zoom.
    """
    mean_curve = curves.mean(axis=0)
    stage = stages(mean_curve, N_STAGES)
    bends = np.diff(np.pad(curves, ((0, 0), (1, 1)), "edge"), 2).std(axis=0)
    order = np.lexsort((-bends, stage))
    probes = np.union1d(order[np.diff(stage, prepend=-1) > 0], len(stage) - 1)
    onset = np.abs(np.diff(mean_curve, append=mean_curve[-1])).argmax()
    ages = probes[probes > onset] - onset
    middles = np.sqrt(ages[1:] * ages[:-1])[ages[1:] > MAX_AGEING * ages[:-1]]
    return np.union1d(probes, onset + middles.round().astype(int))


def strength(detail: Detail) -> float:
    """Return how much detail a frame shows."""
    return float(np.nanmean(np.abs(detail[:2][-1])))


def follow(pyramid: Pyramid, read: Read, stage: np.ndarray, start: int) -> Track:
    """Place each frame, outward from a clear one, on the mean of the stage before it."""
    n_frames, [(detail, noise)] = len(stage), read([start])
    noises = np.full(n_frames, noise)
    poses, (covariances, metrics) = np.zeros((n_frames, 4)), np.zeros((2, n_frames, 4, 4))
    is_placed = np.arange(n_frames) == start
    pulls = np.zeros((n_frames, len(pyramid.x), 4), np.float32)
    first, strengths = Key(pyramid, detail), np.full(n_frames, strength(detail))
    for way, end in ((1, n_frames), (-1, -1)):
        key, chain = first, pulls[start]
        placed: list[tuple[Detail, np.ndarray]] = []
        frames = range(start + way, end, way)
        for frame, look in zip(frames, read(frames), strict=True):
            last, (detail, noises[frame]) = frame - way, look
            if placed and stage[frame] != stage[last]:
                details, links = zip(*placed, strict=True)
                key = Key(pyramid, [_mean(np.array(level)) for level in zip(*details, strict=True)])
                chain, placed = chain + np.mean(links, axis=0), []
            fit = key.fit(detail, poses[last])
            poses[frame], pulls[frame], strengths[frame] = poses[last], chain, strength(detail)
            if fit.match > MIN_MATCH:
                poses[frame], covariances[frame], is_placed[frame] = fit.pose, fit.covariance, True
                metrics[frame] = fit.metric
                placed.append((pyramid.warp(detail, fit.pose), fit.pulls))
    covariances[start] = 1e-4 * np.eye(4)  # it defines the scene's place
    return Track(poses, is_placed, covariances, metrics, pulls, strengths, noises)


def _mean(images: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(images, axis=0) / np.isfinite(images).sum(axis=0, dtype=np.float32)
