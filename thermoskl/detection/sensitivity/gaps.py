"""Round gaps in a recording's binned images, and the signal that each would have."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermoskl.core.table import Table
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.image_analysis import ImageAnalysis, analyse_images
from thermoskl.detection.network.array_layers import bin_pixels
from thermoskl.detection.physics.diffusion import DARKEST, diffusion_blur
from thermoskl.detection.physics.residuals import ConductionModel, grain
from thermoskl.detection.physics.time_bins import POOLED
from thermoskl.detection.sensitivity.construction import (
    GAS,
    bound_spread,
    fit_construction,
    sound_curves,
)
from thermoskl.simulation.echoes import DISTANCES, Stratum, disc_echo

# A planted gap resists heat as a layer of the material does that is this many times as thick as the
# heat reaches. That is 0.4 mm of air in plaster filmed for 200 s, or 0.1 mm in a laminate for 12 s.
RESISTANCE = 1.2
# Where neither the recording nor the material tells how fast heat spreads sideways, it is taken to
# do so this many times as fast as downwards, as in a carbon laminate.
SAFE_SPREAD = 3.0
# With no diffusivity either, gaps are planted as if heat reached this many of the detector's pixels
# down, and the promise names how much wider than deep that made them.
NOMINAL_REACH = 2.0
FAINTEST = 0.2  # of the typical signal; nothing is promised where there is less
LEVELS = np.geomspace(FAINTEST, 1, 6)  # of signal, to which a depth is carried
GRAINY = 0.08  # the noise in the model's strength from which it is no longer trusted
N_DEPTHS = 40
TILE, RIM = 512, 40  # of the detector's pixels: a tile's longest side, and what it sees beyond


class Gap(NamedTuple):
    """A disc, in pixels of the cropped images, at a depth in root seconds."""

    row: int
    col: int
    width: float
    depth: float


class PlantedAnalysis(Analysis):
    """A recording's analysis with something added to its images. Each part is made when used.

    ``added`` is in the pixels at which the original's analysis stopped, and this one goes no finer.
    """

    def __init__(self, original: Analysis, coarse: np.ndarray, added: np.ndarray) -> None:
        renewed = ("table", "X", "images", "cropped", "maps", "is_object")
        vars(self).update({k: v for k, v in vars(original).items() if k not in renewed})
        self._original, self._coarse, self._added = original, coarse, added
        self._present = original.cropped.coarse(self.present) >= 0.5

    @cached_property
    def images(self) -> np.ndarray:  # type: ignore[override]
        return self._original.images + self._original.cropped.fine(self._added)

    @cached_property
    def cropped(self) -> ImageAnalysis:  # type: ignore[override]
        after = self._analyse_box((slice(None), slice(None)))
        return self._enlarged(
            _stacked(after), after, self._original.cropped.binning * after.binning
        )

    @cached_property
    def maps(self) -> ImageAnalysis:
        """A large view goes in tiles, since a second whole analysis would double the memory."""
        before, shape = self._original.cropped, self._present.shape
        if max(shape) <= TILE:
            return self.cropped
        maps = np.zeros((4 + len(before.kinds), *shape), np.float32)
        cuts = (pairwise(np.linspace(0, n, -(-n // TILE) + 1, dtype=int)) for n in shape)
        for spans in product(*cuts):
            own = tuple(slice(*span) for span in spans)
            seen = tuple(slice(max(start - RIM, 0), stop + RIM) for start, stop in spans)
            kept = (slice(min(start, RIM), min(start, RIM) + stop - start) for start, stop in spans)
            if self._present[own].any():
                maps[:, *own] = _stacked(self._analyse_box(seen))[:, *kept]
        return self._enlarged(maps, before, before.binning)

    def _analyse_box(self, box: tuple[slice, ...]) -> ImageAnalysis:
        images = self._coarse[:, *box] + self._added[:, *box]
        return analyse_images(images, self._present[box], self.bins, self.trained)

    def _enlarged(self, maps: np.ndarray, rest: ImageAnalysis, binning: int) -> ImageAnalysis:
        defect, is_object, depth, error, *kinds = self._original.cropped.fine(maps)
        return replace(
            rest, defect=defect, is_object=is_object > 0.5, kinds=np.array(kinds), depth=depth,
            depth_error=error, binning=binning,
        )  # fmt: skip

    @cached_property
    def is_object(self) -> np.ndarray:  # type: ignore[override]
        return self.uncrop(self.cropped.is_object, False)

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        """The frames, for a model that needs them."""
        table = self._original.table
        matrix, moments = self.bins.to_frames(table.times)
        curves = np.array([np.interp(table.times, moments, each) for each in matrix.T], np.float32)
        images = self._original.cropped.fine(self._added)
        added = np.array([self.uncrop(image, 0)[self.pixels] for image in images])
        return replace(table, values=table.values + added.T @ curves)


class Planter:
    """Makes gaps for one recording, given the ``sound`` pixels of its cropped images.

    Attributes
    ----------
    scale, is_scaled, resistance
        As in `Sensitivity`.
    spread : float
        Pixels per root second, sideways.
    far_side : FarSide
    depths : (N_DEPTHS,)
        Those at which gaps may be planted, in root seconds.
    signal : (height, width)
        What a pixel would show of a gap, relative to a typical one; 0 where it is too faint.
    """

    def __init__(
        self, analysis: Analysis, sound: np.ndarray, scale: float | None, sideways: float | None
    ) -> None:
        cropped, self.analysis = analysis.cropped, analysis
        model, weights = cropped.model, cropped.coarse(sound) + 1e-9
        self.host, self.far_side = fit_construction(model, weights)
        least, likely, most = bound_spread(cropped, self.host)
        reach = np.sqrt(analysis.bins.duration)
        self.is_scaled = scale is not None or bool(most < SAFE_SPREAD * least)
        self.scale = scale or (most if self.is_scaled else NOMINAL_REACH * cropped.binning / reach)
        # A close bound is a measurement. A wide one only limits what is assumed.
        assumed = np.inf if most < 1.5 * least else (sideways or SAFE_SPREAD) * self.scale
        self.spread = max(self.scale, float(np.clip(assumed, least, likely)))
        is_through = analysis.bins.is_transmitted
        self._floor = self.host.strata[0].thickness if is_through else self.far_side.best
        deepest = 0.95 * self._floor if is_through else min(1.5 * reach, 0.95 * self._floor)
        self.resistance = RESISTANCE * min(reach, self._floor)
        self.depths = deepest * np.geomspace(1 / 30, 1, N_DEPTHS)

        self.roots, self._curves = sound_curves(model, self.host)
        self._images = bin_pixels(analysis.images, cropped.binning)
        absorbed = np.maximum(diffusion_blur(model.early, 1.5), DARKEST)
        self._strength = strengths = _strength(model, absorbed)
        # Weighted by itself, so that a shadow over most of the view is not what is typical.
        typical = np.quantile(strengths, 0.5, weights=weights * strengths, method="inverted_cdf")
        # Heat that flows into a shadow does not make up for the light that it lacks.
        signal, light = cropped.fine(np.array([strengths, absorbed], np.float32)) / typical
        self.signal = np.where(np.minimum(signal, light) > FAINTEST, signal, 0)
        self._typical = typical
        self._ratios: dict[float, np.ndarray] = {}

    def plant(self, gaps: list[Gap]) -> Analysis:
        """Return the analysis of the recording with these gaps in it."""
        added, binning = np.zeros_like(self._images), self.analysis.cropped.binning
        host, air = self.host.spreading(self.spread / binning), Stratum(GAS * self.resistance, GAS)
        for gap in gaps:
            radius, faces = gap.width / 2 / binning, (gap.depth, gap.depth)
            echo = disc_echo(
                radius, host, faces, air, self.roots, self.analysis.bins.is_transmitted
            )
            reach = min(1 + (4 * self.spread * gap.depth / binning + 2) / radius, DISTANCES[-1])
            echo *= np.clip(4 * (1 - DISTANCES / reach), 0, 1)  # so that the box has no edge
            centre = [(at + 0.5) / binning - 0.5 for at in (gap.row, gap.col)]
            box, distances = box_around(centre, reach * radius, added.shape[1:])
            steps = np.rint(distances / (radius * DISTANCES[1])).astype(np.intp)
            images = (self._curves.T @ echo).astype(np.float32).take(steps, axis=1, mode="clip")
            added[:, *box] += images * self._strength[box]
        return PlantedAnalysis(self.analysis, self._images, added)

    def signal_under(self, width: float, visible: np.ndarray) -> np.ndarray:
        """Return the `signal` of a gap that is centred on each pixel."""
        own = np.where(visible, self.signal, 0).astype(np.float32)
        around = ndimage.uniform_filter(own**2, max(round(0.7 * width), 1))
        return np.sqrt(np.maximum(around, 0)) * (own > 0)

    def carried(self, width: float, depth: float, signal: np.ndarray) -> np.ndarray:
        """Return how deep a gap is as clear of the noise as a typical one at ``depth`` is.

        It is never deeper than that one. Nor need it be shallower than in proportion to the
        signal, since a gap's contrast falls at least as fast as its depth grows.
        """
        if width not in self._ratios:
            self._ratios[width] = self._filter(width)
        ratios = self._ratios[width]
        needed = np.interp(depth, self.depths, ratios[-1])
        reached = [np.interp(-needed, -each, self.depths, left=0) for each in ratios]
        return np.interp(signal, LEVELS, np.clip(reached, LEVELS * depth, depth), left=0)

    def in_front_layer(self, depths: np.ndarray) -> np.ndarray:
        """Restate depths so that the front layer's diffusivity turns them into metres.

        Solids differ little in their heat capacity by volume, so the root of the backing's
        diffusivity goes as its effusivity. A faster backing is given no credit.
        """
        front, slowing = self.host.strata[0].thickness, self.host.strata[-1].effusivity
        return depths - max(1 - slowing, 0) * np.maximum(depths - front, 0)

    def _filter(self, width: float) -> np.ndarray:
        """Return a gap's rough signal-to-noise ratio at each of `LEVELS` and each depth."""
        cropped, depths = self.analysis.cropped, self.depths[:, None, None]
        filters = cropped.model.filters

        def centre(delays: np.ndarray) -> np.ndarray:
            kept = -np.expm1(-((width / 4 / self.spread) ** 2) / delays)
            return np.exp(-(depths**2) / delays) * kept * (1 - depths / self._floor) ** 2

        echoes, ratios = self.analysis.bins.rise(centre), []
        for level in LEVELS:
            n_pixels = (level * self._typical * width / cropped.binning) ** 2 / 2
            errors = filters.noise + filters.nuisance + filters.white * (1 / n_pixels - 1 / POOLED)
            ratios.append(np.sum(echoes.T * np.linalg.solve(errors, echoes.T), axis=0))
        return np.maximum.accumulate(np.log(np.maximum(ratios, 1e-300))[:, ::-1], axis=1)[:, ::-1]


def _stacked(seen: ImageAnalysis) -> np.ndarray:
    maps = [seen.defect, seen.is_object, seen.depth, seen.depth_error, *seen.kinds]
    return np.array(maps, np.float32)


def box_around(
    centre: Sequence[float], reach: float, shape: tuple[int, ...]
) -> tuple[tuple[slice, ...], np.ndarray]:
    """Return the box of an image that is within ``reach`` of a point, and the distances in it."""
    box = tuple(
        slice(max(int(at - reach), 0), min(int(at + reach) + 1, n))
        for at, n in zip(centre, shape, strict=True)
    )
    rows, cols = np.ogrid[box]
    return box, np.hypot(rows - centre[0], cols - centre[1])


def _strength(model: ConductionModel, absorbed: np.ndarray) -> np.ndarray:
    """Return the signal that a gap acts on. The model's own is too high where it is noisy."""
    trust = 1 / (1 + (grain(model.strength[None], model.present)[0] / GRAINY) ** 2)
    return (trust * model.strength + (1 - trust) * absorbed).astype(np.float32)
