"""Planting gaps of each width, ever nearer to the depth at which they stop being found."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermoskl.core.masks import depth_in
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.sensitivity.gaps import Gap, Planter, box_around
from thermoskl.detection.sensitivity.result import BREADTH, RATE, Sensitivity
from thermoskl.detection.sensitivity.staircase import Staircase

NARROWEST, WIDE = 5, 16  # of the pixels in which the detector works
N_TRIALS = 12  # gaps of each width at least, as far as there is room
AT_ONCE = 6  # of one width, so that later ones can be placed by what became of these
SWEEP = np.geomspace(1 / 15, 1, 32)  # of the greatest depth
ELBOW_ROOM = 1600  # of the detector's pixels; gaps that each have fewer are a crowd
TELLING = 0.7  # the expected rate of detection of the gaps that are planted alone
MAX_ROUNDS, LONE_ROUNDS = 9, 3
MOST_COVERED = 0.25  # of the sound area, by one round's gaps
N_PLACES = 400  # that are tried for each width in a round
FOUND_SHARE = 0.25  # of a gap, as in `match_defects`

# From an analysis to the image of what a model flags in it.
Finder = Callable[[Analysis], np.ndarray]


class Trial(NamedTuple):
    """A gap, the number of its width, and the depth in a typical place that it stands for."""

    gap: Gap
    number: int
    depth: float


def finder(threshold: float) -> Finder:
    """Return what `DefectDetector` flags at a threshold, with no need of the frames."""
    return lambda analysis: analysis.uncrop(analysis.maps.weighed(threshold) > 0, False)


class Trials:
    """The planting of gaps in one recording, to count those that ``find`` flags.

    They go into the ``sound`` pixels. ``scale`` is the root of the diffusivity in pixels, and
    ``sideways`` how many times as fast heat spreads in the plane, if they are known.
    """

    def __init__(
        self,
        analysis: Analysis,
        find: Finder,
        sound: np.ndarray,
        scale: float | None = None,
        sideways: float | None = None,
    ) -> None:
        self.analysis, self._find, self._rng = analysis, find, np.random.default_rng(0)
        visible = ((sound | analysis.is_object) & analysis.seen)[analysis.box]
        # A gap counts only if it is found where nothing was found before.
        self._flagged = find(analysis)[analysis.box]
        sound = sound[analysis.box] & ~self._flagged
        self.planter = planter = Planter(analysis, sound, scale, sideways)
        usable = ndimage.binary_closing(np.pad(sound & (planter.signal > 0), 1))[1:-1, 1:-1]
        self._free = usable & ~ndimage.maximum_filter(self._flagged, 5)
        self._room = depth_in(np.pad(self._free, 1))[1:-1, 1:-1]
        self.widths = self._choose_widths()
        self._n_lone = max(self._free.sum() // (ELBOW_ROOM * analysis.cropped.binning**2), 3)
        self._signals = [planter.signal_under(width, visible) for width in self.widths]
        self._guess = min(0.6 * planter.depths[-1], self.widths[-1] / (2.5 * planter.spread))
        self.staircase = Staircase(self.widths, planter.depths, self._guess)

    def measure(self, part: np.ndarray) -> Sensitivity:
        """Run all the rounds, and return what is seen in a ``part`` of the view."""
        planter, staircase, numbers = self.planter, self.staircase, range(len(self.widths))
        self._run_rounds()
        depths = [staircase.depth_at(n, RATE) for n in numbers]
        halfway = np.array([staircase.depth_at(n, 0.5) for n in numbers])
        maps = map(planter.in_front_layer, map(planter.carried, self.widths, depths, self._signals))
        found = [[(depth, size) for depth, size in done if size] for done in staircase.trials]
        sizes = [size for n in numbers for depth, size in found[n] if depth <= 1.1 * depths[n]]
        return Sensitivity(
            widths=self.widths,
            depths=np.array([self.analysis.uncrop(image, 0) * part for image in maps], np.float32),
            part=part,
            halfway=planter.in_front_layer(halfway),
            n_planted=np.array([len(done) for done in staircase.trials]),
            n_found=np.array([len(hits) for hits in found]),
            sizing=float(min(np.quantile(sizes or [1], 1 - RATE), 1)),
            resistance=planter.resistance,
            scale=planter.scale,
            is_scaled=planter.is_scaled,
            far_side=planter.far_side,
            duration=self.analysis.bins.duration,
        )

    def finds_any(self) -> bool:
        """Tell, in one round, whether any of a few wide and fairly shallow gaps is found."""
        easy = self._guess * np.array([0.4, 0.5, 0.6])
        return any(self._run([easy if w > self.widths[-1] / 3 else easy[:0] for w in self.widths]))

    def _choose_widths(self) -> np.ndarray:
        """Return widths that about double, as far as the heat and the view allow."""
        binning, reach = self.analysis.cropped.binning, np.sqrt(self.analysis.bins.duration)
        widest = max(BREADTH * self.planter.scale * 1.2 * reach, WIDE * binning)
        widest = max(min(widest, 0.55 * min(self._room.shape), 1.9 * self._room.max()), NARROWEST)
        narrowest = min(NARROWEST * binning, widest)
        return np.geomspace(narrowest, widest, 1 + int(np.ceil(np.log2(widest / narrowest) - 0.2)))

    def _run_rounds(self) -> None:
        staircase, numbers = self.staircase, range(len(self.widths))
        # Each round costs an analysis, so a view with room for all depths at once gets just one.
        if self._n_lone >= len(SWEEP) * len(numbers):
            self._run([self.planter.depths[-1] * SWEEP for _ in numbers])
        for _ in range(MAX_ROUNDS):
            if not self._run([staircase.propose(n, self._n_wanted(n)) for n in numbers]):
                break
        # Lone gaps then show whether the crowd helped. It helps the narrowest gaps the most.
        for _ in range(LONE_ROUNDS if self._n_lone < AT_ONCE * len(numbers) else 0):
            depths = np.array([staircase.depth_at(n, TELLING) for n in numbers])
            counts = self._n_lone * (np.cumsum(depths > 0) == 1) * (depths > 0)
            is_found = self._run([*map(np.full, counts, depths)])
            if 2 * sum(is_found) >= len(is_found):
                break

    def _n_wanted(self, number: int) -> int:
        """Return how many gaps of one width the next round should plant."""
        staircase = self.staircase
        # A stray miss or two can leave it open whether nine in ten are found at any depth.
        is_open = not staircase.depth_at(number, RATE) and staircase.depth_at(number, TELLING) > 0
        return int(np.clip(N_TRIALS * (1 + is_open) - len(staircase.trials[number]), 0, AT_ONCE))

    def _run(self, proposed: Sequence[np.ndarray]) -> list[bool]:
        """Plant as many of each width's proposed depths as fit. Return whether each was found."""
        if not (trials := self._place(proposed)):
            return []
        planted = self.planter.plant([trial.gap for trial in trials])
        is_new = self._find(planted)[self.analysis.box] & ~self._flagged
        is_far, results = self._free.copy(), []
        for gap, *_ in trials:
            width, reach = gap.width, int(_extent(gap.width))
            box, distances = box_around((gap.row, gap.col), reach, is_new.shape)
            is_far[box] &= distances > reach
            diameter = 2 * np.sqrt(is_new[box][distances <= reach].sum() / np.pi)
            results.append((is_new[box][distances <= width / 2].mean(), (diameter + 1) / width))
        by_chance = is_new[is_far].mean() if is_far.any() else 0  # to flag all is to find nothing
        is_crowded = len(trials) > self._n_lone
        sizes = [size * (covered - by_chance >= FOUND_SHARE) for covered, size in results]
        for trial, size in zip(trials, sizes, strict=True):
            self.staircase.record(trial.number, trial.depth, size, is_crowded)
        return [size > 0 for size in sizes]

    def _place(self, proposed: Sequence[np.ndarray]) -> list[Trial]:
        """Scatter gaps, each as deep as would be promised at its place.

        The width that has had the fewest goes first, and of those the widest.
        """
        trials: list[Trial] = []
        area_left = MOST_COVERED * self._free.sum()
        n_done = np.array([len(done) for done in self.staircase.trials])
        for number in np.lexsort((-self.widths, n_done)):
            width = self.widths[number]
            wanted, places = proposed[number], np.flatnonzero(self._room >= width / 2)
            if not len(places) or not len(wanted):
                continue
            rows, cols = np.unravel_index(self._rng.choice(places, N_PLACES), self._room.shape)
            # The middle depths come first, since there may be room for only one.
            for depth in wanted[np.argsort(np.abs(wanted - np.median(wanted)))]:
                depths = self.planter.carried(width, depth, self._signals[number][rows, cols])
                is_open = depths >= self.planter.depths[0]
                for other, *_ in trials:
                    distances = np.hypot(rows - other.row, cols - other.col)
                    is_open &= distances > _extent(width) + _extent(other.width)
                if not is_open.any() or (trials and area_left < np.pi * width**2 / 4):
                    break
                first, area_left = is_open.argmax(), area_left - np.pi * width**2 / 4
                gap = Gap(int(rows[first]), int(cols[first]), width, depths[first])
                trials.append(Trial(gap, number, depth))
        return trials


def _extent(width: float) -> float:
    """Return how far from its centre a gap's finding may reach, in pixels."""
    return 2 + 0.75 * width
