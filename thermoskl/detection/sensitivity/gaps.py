"""Round gaps in a recording's binned images, and the signal that each would have."""

from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft, ndimage

from thermoskl.core.table import Table
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.image_analysis import ImageAnalysis, analyse_images
from thermoskl.detection.physics.diffusion import DARKEST, diffusion_blur
from thermoskl.detection.physics.residuals import ConductionModel, grain
from thermoskl.detection.physics.time_bins import POOLED
from thermoskl.detection.sensitivity.construction import (
    GAS,
    bound_spread,
    fit_construction,
    sound_curves,
)
from thermoskl.simulation.echoes import Stratum, inclusion_echo

# A planted gap resists heat as a layer of the material does that is this many times as thick as the
# heat reaches. That is 0.4 mm of air in plaster filmed for 200 s, or 0.1 mm in a laminate for 12 s.
RESISTANCE = 1.2
# Where the recording does not show how fast heat spreads sideways, it is taken to do so this many
# times as fast as downwards. That is a laminate which conducts nine times better along its plies.
SAFE_SPREAD = 3.0
# With no diffusivity either, gaps are planted as if heat reached this many of the detector's pixels
# down, and the promise names how much wider than deep that made them.
NOMINAL_REACH = 2.0
FAINTEST = 0.2  # of the typical signal; nothing is promised where there is less
LEVELS = np.geomspace(FAINTEST, 1, 6)  # of signal, to which a depth is carried
GRAINY = 0.08  # the noise in the model's strength from which it is no longer trusted
N_DEPTHS = 40
N_CELLS = 12  # across a gap, when it is solved


class Gap(NamedTuple):
    """A disc, in pixels of the cropped images, at a depth in root seconds."""

    row: int
    col: int
    width: float
    depth: float


class PlantedAnalysis(Analysis):
    """A recording's analysis with something added to its images. Each part is made when used."""

    def __init__(self, original: Analysis, added: np.ndarray) -> None:
        renewed = ("table", "X", "cropped", "is_object")
        vars(self).update({k: v for k, v in vars(original).items() if k not in renewed})
        self.images, self._original, self._added = original.images + added, original, added

    @cached_property
    def cropped(self) -> ImageAnalysis:  # type: ignore[override]
        return analyse_images(self.images, self.present, self.bins, self.trained)

    @cached_property
    def is_object(self) -> np.ndarray:  # type: ignore[override]
        return self.uncrop(self.cropped.is_object, False)

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        """The frames, for a model that needs them."""
        table = self._original.table
        matrix, moments = self.bins.to_frames(table.times)
        curves = np.array([np.interp(table.times, moments, each) for each in matrix.T], np.float32)
        added = np.array([self.uncrop(image, 0)[self.pixels] for image in self._added])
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
        (least, most), reach = bound_spread(cropped, self.host), np.sqrt(analysis.bins.duration)
        self.is_scaled = scale is not None or bool(most < SAFE_SPREAD * least)
        self.scale = scale or (most if self.is_scaled else NOMINAL_REACH * cropped.binning / reach)
        # A close bound is a measurement. A wide one only limits what is assumed.
        assumed = np.inf if most < 1.5 * least else (sideways or SAFE_SPREAD) * self.scale
        self.spread = max(self.scale, float(np.clip(assumed, least, most)))
        is_through = analysis.bins.is_transmitted
        self._floor = self.host.strata[0].thickness if is_through else self.far_side.best
        deepest = 0.95 * self._floor if is_through else min(1.5 * reach, 0.95 * self._floor)
        self.resistance = RESISTANCE * min(reach, self._floor)
        self.depths = deepest * np.geomspace(1 / 30, 1, N_DEPTHS)

        self.roots, self._curves = sound_curves(model, self.host)
        strengths = _strength(model)
        self._strength = cropped.fine(strengths[None])[0]
        # Weighted by itself, so that a shadow over most of the view is not what is typical.
        typical = np.quantile(strengths, 0.5, weights=weights * strengths, method="inverted_cdf")
        self.signal = np.where(self._strength > FAINTEST * typical, self._strength / typical, 0)
        self._typical, self._echo, self._ratios = typical, cache(self._solve), cache(self._filter)

    def plant(self, gaps: list[Gap]) -> Analysis:
        """Return the analysis of the recording with these gaps in it."""
        added = np.zeros_like(self.analysis.images)
        for gap in gaps:
            echo = self._echo(gap.width, gap.depth)
            half = echo.shape[-1] // 2
            box = tuple(slice(max(at - half, 0), at + half + 1) for at in gap[:2])
            height, width = self._strength[box].shape
            top, left = (side.start + half - at for side, at in zip(box, gap, strict=False))
            added[:, *box] += echo[:, top : top + height, left : left + width] * self._strength[box]
        return PlantedAnalysis(self.analysis, added)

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
        ratios = self._ratios(width)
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

    def _solve(self, width: float, depth: float) -> np.ndarray:
        """Return the images of a gap under a pixel of strength 1, in a square of an odd side."""
        margin = min(3 * self.spread * depth, 1.5 * width) + 2
        side = 2 * int(width / 2 + margin) + 1
        # The solver mirrors its edges, so a quarter is solved, with the gap's centre in the corner.
        n_cells = fft.next_fast_len(round(min(N_CELLS / width, 1) * side / 2), real=True)
        cell = side / 2 / n_cells
        steps = cell * (np.arange(n_cells) + 0.5)
        radii = np.hypot(steps[:, None], steps)
        cover = np.clip((width / 2 - radii) / cell + 0.5, 0, 1)
        host, air = self.host.spreading(self.spread / cell), Stratum(GAS * self.resistance, GAS)
        is_through = self.analysis.bins.is_transmitted
        factors = inclusion_echo(cover, host, (depth, depth), air, self.roots, is_through)
        factors *= np.clip((side - 2 * radii) / margin, 0, 1)  # so that the square has no edge
        images = np.tensordot(self._curves.T, factors, 1).astype(np.float32)
        images = np.pad(images, [(0, 0), (n_cells, 0), (n_cells, 0)], "symmetric")
        return np.array([cv2.resize(image, (side, side)) for image in images])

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


def _strength(model: ConductionModel) -> np.ndarray:
    """Return the signal that a gap acts on. The model's own is too high where it is noisy."""
    trust = 1 / (1 + (grain(model.strength[None], model.present)[0] / GRAINY) ** 2)
    smooth = np.maximum(diffusion_blur(model.early, 1.5), DARKEST)
    return (trust * model.strength + (1 - trust) * smooth).astype(np.float32)
