"""Every spot's curve against sound material, in a few images that stand in for the recording."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from thermoskl.core.masks import depth_in, filled_in
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.network.array_layers import bin_pixels
from thermoskl.detection.physics.diffusion import robust_std, sparse
from thermoskl.heating.excitation import Excitation

MAX_CELLS = 2**16  # of one recording
RIM = 4  # pixels around a finding, into which its heat spreads
N_COMPONENTS = 8  # of curves that are `reduced`


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SpotCurves:
    """The rise in square cells of ``step`` pixels, and its excess over sound material.

    A cell's curve is ``scale * basis @ measured[:, row, col]``, at ``times`` in seconds from the
    onset. ``basis`` is (n_times, k). ``measured`` and ``excess`` are (k, n_rows, n_cols) in half
    precision, and NaN where nothing was measured.
    """

    times: np.ndarray
    basis: np.ndarray
    measured: np.ndarray
    excess: np.ndarray
    scale: float
    step: int
    is_flash: bool
    onset: float = 0.0  # on the recording's own clock

    @classmethod
    def of(cls, measured: np.ndarray, excess: np.ndarray, **others: Any) -> Self:
        """Scale two stacks into the range of half precision."""
        scale = float(np.nanmax(np.abs(measured), initial=0)) or 1.0
        measured, excess = ((stack / scale).astype(np.float16) for stack in (measured, excess))
        return cls(measured=measured, excess=excess, scale=scale, **others)

    @cached_property
    def noise(self) -> np.ndarray:
        """The robust standard deviation of a cell's excess at each time; most cells are sound."""
        cells = self.excess.reshape(len(self.excess), -1)
        known = np.flatnonzero(np.isfinite(cells[0]))
        sample = cells[:, known[:: len(known) // 2000 + 1]] if len(known) else cells[:, :1]
        return np.maximum(robust_std(self.curves(sample), axis=1), 1e-6 * self.scale)

    def curves(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the curves, (n_times, ...), of some part of ``measured`` or ``excess``."""
        return np.tensordot((self.scale * self.basis).astype("f4"), coefficients.astype("f4"), 1)

    def at(self, x: Any, y: Any) -> pd.DataFrame:
        """Return the mean curves of one or more pixels: time, measured, sound and noise.

        The table is empty if none of them was measured.
        """
        return pd.DataFrame(self.columns_at(x, y), columns=["time", "measured", "sound", "noise"])

    def columns_at(self, x: Any, y: Any) -> dict[str, np.ndarray]:
        """Return what `at` does as plain arrays, or none."""
        cells = np.floor((np.reshape([y, x], (2, -1)) + 0.5) / self.step)
        is_inside = np.all((cells >= 0) & (cells < np.c_[list(self.excess.shape[1:])]), axis=0)
        rows, cols = cells[:, is_inside].astype(int)
        if not (is_known := np.isfinite(self.excess[0, rows, cols])).any():
            return {}
        measured, excess = (
            self.curves(stack[:, rows[is_known], cols[is_known]].mean(1, float)).astype(float)
            for stack in (self.measured, self.excess)
        )
        sound = measured - excess
        return {"time": self.times, "measured": measured, "sound": sound, "noise": self.noise}

    def binned(self, size: int) -> Self:
        """Return the same in cells that are ``size`` times as wide."""
        if size <= 1:
            return self
        measured, excess = (
            bin_known(stack.astype(np.float32), size).astype(np.float16)
            for stack in (self.measured, self.excess)
        )
        return replace(self, measured=measured, excess=excess, step=self.step * size)

    def reduced(self, n_values: int) -> Self:
        """Return the main components, in cells so large that both stacks hold ``n_values``."""
        coarse = self.binned(cell_side(self.excess.shape[1:], n_values / (2 * N_COMPONENTS)))
        stacks = [stack.astype(np.float32) for stack in (coarse.measured, coarse.excess)]
        samples = [np.nan_to_num(sparse(stack, 5000)) for stack in stacks]
        # The excess is far smaller than the rise, and must count as much.
        sample = np.hstack([each / max(np.linalg.norm(each), 1e-9) for each in samples])
        axes = np.linalg.eigh(sample @ sample.T)[1][:, ::-1][:, :N_COMPONENTS]
        measured, excess = (np.tensordot(axes.T, stack, 1).astype(np.float16) for stack in stacks)
        return replace(coarse, basis=self.basis @ axes, measured=measured, excess=excess)


def spot_curves(
    analysis: Analysis,
    examined: np.ndarray,
    found: np.ndarray,
    curves: pd.DataFrame,
    heating: Excitation,
) -> SpotCurves:
    """Keep the binned images of a recording, and what the model of sound material leaves.

    ``found`` numbers the findings, whose ``curves`` are those of `describe_defects`.
    """
    cropped, model = analysis.cropped, analysis.cropped.model
    basis, times = model.bins.to_frames(analysis.table.times)
    step = max(cropped.binning, cell_side(examined.shape, MAX_CELLS))
    size = step // cropped.binning
    is_known = bin_pixels(examined.astype(np.float32), step) > 0
    side, corner = size * cropped.binning, np.array([each.start for each in analysis.box])
    zoom, shift = [step / side] * 2, (step / 2 - corner) / side - 0.5

    def in_cells(stack: np.ndarray) -> np.ndarray:
        images = bin_pixels(stack, size)
        if side != step or corner.any() or images.shape[1:] != is_known.shape:
            options = {"output_shape": is_known.shape, "order": 1, "mode": "nearest"}
            images = np.array([ndimage.affine_transform(i, zoom, shift, **options) for i in images])
        return np.where(is_known, images, np.nan)

    measured, excess = in_cells(model.images), in_cells(cropped.residuals.values * model.strength)
    echoes = (curves["measured"] - curves["sound"]).to_numpy(float).reshape(-1, len(times))
    _restore_echoes(excess, found, step, echoes @ np.linalg.pinv(basis).T)
    return SpotCurves.of(
        measured - measured[model.filters.rise.argmin()],
        excess,
        times=times - (heating.onset or 0),
        onset=heating.onset or 0.0,
        basis=basis,
        step=step,
        is_flash=bool(heating.is_flash and heating.onset is not None),
    )


def _restore_echoes(excess: np.ndarray, found: np.ndarray, step: int, echoes: np.ndarray) -> None:
    """Give back to each finding's cells the part of its echo that the model took for paint.

    Without it, a strong gap would seem cool early on. ``echoes`` are those measured at the centres.
    A cell gets as much as its own residual resembles the centre's, so no outline is drawn into it.
    """
    residuals, is_done = np.nan_to_num(excess), np.zeros(excess.shape[1:], bool)
    for number, (box, echo) in enumerate(zip(ndimage.find_objects(found), echoes, strict=True), 1):
        depth = depth_in(np.pad(found[box] == number, 1))[1:-1, 1:-1]
        corner = np.array([[side.start] for side in box])
        own, centre = ((np.nonzero(a) + corner) // step for a in (depth, depth >= depth.max() / 2))
        typical = residuals[:, centre[0], centre[1]].mean(axis=1)
        near = np.zeros_like(is_done)
        near[*own] = True
        near = (
            cv2.dilate(near.view(np.uint8), np.ones((3, 3)), iterations=-(-RIM // step)) > is_done
        )
        shares = typical @ residuals[:, near] / max(typical @ typical, 1e-30)
        excess[:, near] += np.outer(echo - typical, shares.clip(0))
        is_done |= near


def cell_side(shape: tuple[int, ...], n_cells: float) -> int:
    """Return the least side of square cells of which ``n_cells`` cover an image."""
    side = max(1, int(np.sqrt(np.prod(shape) / n_cells)))
    while np.prod(-(-np.array(shape) // side)) > max(n_cells, 1):
        side += 1
    return side


def bin_known(stack: np.ndarray, size: int) -> np.ndarray:
    """Average squares of a stack whose images have NaN in the same places."""
    if size == 1 or not (is_known := np.isfinite(stack[0])).any():
        return bin_pixels(stack, size)
    means = bin_pixels(stack if is_known.all() else filled_in(stack, is_known), size)
    return np.where(bin_pixels(is_known.astype(np.float32), size) > 0, means, np.nan)
