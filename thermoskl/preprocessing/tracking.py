"""Following the scene through a recording."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy  # which loads linalg only when it is used

from thermoskl.faults.noise import noise_level
from thermoskl.preprocessing.alignment import Detail, Key, Pyramid

N_STAGES = 12  # within one, the heat pattern changes little
MAX_AGEING = 3  # factor in the time since the onset, from one probe to the next
MIN_MATCH = 0.5  # tiles
MAX_LOST = 0.25  # of the frames that show detail
MAX_BEND = 0.1  # binned pixels by which a slow track may leave the line between two frames


class Look(NamedTuple):
    """What is taken from one frame."""

    levels: list[np.ndarray]
    detail: Detail
    clarity: tuple[float, float]  # the strength of that detail, and the same over its noise


Read = Callable[[Sequence[int]], Iterable[Look]]  # of some frames, in their order


@dataclass(frozen=True)
class Track:
    """The poses of some frames, with their errors. See `Fit` for the shapes of one frame's."""

    poses: np.ndarray
    placed: np.ndarray  # the others have a neighbour's pose
    covariances: np.ndarray  # each frame's own
    metrics: np.ndarray
    pulls: np.ndarray  # each frame's key's, summed over the chain of keys
    clarities: np.ndarray

    def take(self, frames: np.ndarray) -> Self:
        """Return the track of some of the frames."""
        return type(self)(*(values[frames] for values in vars(self).values()))

    def is_lost(self, is_swept: np.ndarray) -> bool:
        """Tell whether many frames that show clear detail fit nowhere.

        A pattern that emerges after blank frames is new, and not lost. So is a travelling lamp's.
        """
        clear = is_clear(self.clarities) & ~is_swept
        spells = np.cumsum(~clear)
        lost = clear & ~self.placed & np.isin(spells, spells[clear & self.placed])
        return bool(lost.sum() > max(2, MAX_LOST * clear.sum()))

    def is_slow(self, numbers: np.ndarray, binning: int) -> bool:
        """Tell whether each placed frame, of these numbers, could have been interpolated."""
        poses, numbers = self.poses[self.placed], numbers[self.placed, None]
        share = (numbers[1:-1] - numbers[:-2]) / (numbers[2:] - numbers[:-2])
        bends = poses[1:-1] - poses[:-2] - share * (poses[2:] - poses[:-2])
        return len(bends) > 0 and bool(np.linalg.norm(bends, axis=1).max() < MAX_BEND * binning)

    def residual(self) -> float:
        """Return how far the median frame's edges may lie from their mean place, in pixels."""
        errors = np.sum(self.metrics * self._errors(), axis=(1, 2))
        return float(np.sqrt(np.median(errors[self.placed])))

    def _errors(self) -> np.ndarray:
        """Return each pose's covariance about the mean pose, with what its keys add."""
        pulls = self.pulls - self.pulls[self.placed].mean(axis=0)
        return self.covariances + pulls.mT @ pulls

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
        # Spreading heat makes the keys creep, so a zoom or a turn must pass three errors.
        errors = np.sqrt(self._errors()[self.placed].diagonal(0, 1, 2).mean(axis=0))
        smooth[:, 2:] *= np.ptp(smooth[:, 2:], axis=0) > 3 * errors[2:]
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


def look_at(pyramid: Pyramid, frame: np.ndarray) -> Look:
    """Return the look of a frame that is in units of `resolution`."""
    levels = pyramid.levels(frame)
    detail = pyramid.detail(levels)
    edges = detail[:2][-1]
    strength = float(np.abs(edges[np.isfinite(edges)]).mean())
    # Each frame has its own noise, since decimation averages some and spares others.
    noise = noise_level(frame[:: len(frame) // 8].ravel())
    return Look(levels, detail, (strength, strength / float(np.hypot(noise, 1))))


def is_clear(clarities: np.ndarray) -> np.ndarray:
    """Flag the frames with detail well above rounding, and above the blankest frame's."""
    strengths, ratios = clarities.T
    return (ratios > 2 * ratios.min()) & (strengths > 3)


def choose_start(looks: Sequence[Look], is_swept: np.ndarray) -> int:
    """Return a clear frame, free of a travelling lamp. The clearest may be torn, or hold glare."""
    clarities = np.array([look.clarity for look in looks])
    order, clear = np.argsort(clarities[:, 0]), is_clear(clarities)
    if np.any(clear & ~is_swept):
        order = order[~is_swept[order]]
    candidates = order[-1 - len(order) // 4 :]
    return int(candidates[clear[candidates].argmax()])


def follow(pyramid: Pyramid, read: Read, stage: np.ndarray, start: int) -> Track:
    """Place each frame, outward from a clear one, on the mean of the stage before it."""
    n_frames, [look] = len(stage), read([start])
    poses, (covariances, metrics) = np.zeros((n_frames, 4)), np.zeros((2, n_frames, 4, 4))
    is_placed = np.arange(n_frames) == start
    pulls = np.zeros((n_frames, len(pyramid.x), 4), np.float32)
    first, clarities = Key(pyramid, look.detail), np.full((n_frames, 2), look.clarity)
    for way, end in ((1, n_frames), (-1, -1)):
        key, chain = first, pulls[start]
        placed: list[tuple[Detail, np.ndarray]] = []
        frames = range(start + way, end, way)
        for frame, look in zip(frames, read(frames), strict=True):
            last, detail = frame - way, look.detail
            if placed and stage[frame] != stage[last]:
                details, links = zip(*placed, strict=True)
                key = Key(pyramid, [_mean(np.array(level)) for level in zip(*details, strict=True)])
                chain, placed = chain + np.mean(links, axis=0), []
            fit = key.fit(detail, poses[last])
            poses[frame], pulls[frame], clarities[frame] = poses[last], chain, look.clarity
            if fit.match > MIN_MATCH:
                poses[frame], covariances[frame], is_placed[frame] = fit.pose, fit.covariance, True
                metrics[frame] = fit.metric
                placed.append((pyramid.warp(detail, fit.pose), fit.pulls))
    covariances[start] = 1e-4 * np.eye(4)  # it defines the scene's place
    return Track(poses, is_placed, covariances, metrics, pulls, clarities)


def _mean(images: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(images, axis=0) / np.isfinite(images).sum(axis=0, dtype=np.float32)
