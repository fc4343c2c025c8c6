"""One defect's curve and contrast, against sound material.

A defect's centre differs from the sound pixels around it by its echo, but also by its paint and its
light. Two things tell these apart: no echo comes before the heat has reached the defect, and paint
differs there no more than it does between sound places in the same recording.
"""

from typing import Any

import numpy as np
from scipy import ndimage

from thermoskl.detection.analysis import Analysis
from thermoskl.detection.physics.diffusion import block_means, robust_std, sparse
from thermoskl.detection.physics.matched_filters import ANY_AMOUNT

REACH = 8  # pixels from a defect to the farthest sound material that it is compared with
N_ECHOES = 12  # that may come one after another from a defect
MAX_DOUBT = 0.2  # of a contrast, as one standard deviation, for it to be given
FEWEST_PLACES = 20  # to measure how sound places differ

Pixels = tuple[np.ndarray, ...]


class SoundReference:
    """The model of sound material, fitted without the defects, to measure each of them against."""

    def __init__(self, analysis: Analysis, mask: np.ndarray) -> None:
        cropped, self.model = analysis.cropped, analysis.cropped.model
        self.to_frames, self.times = self.model.bins.to_frames(analysis.table.times)
        self.corner, self.binning = [side.start for side in analysis.box], cropped.binning
        # A defect that the mask leaves out is no sound material either, unless the mask covers so
        # much that the detector may have taken the wrong side.
        unsound = mask[analysis.box] | ((cropped.weighed() > 0) & (mask.mean() < 0.5))
        self.inwards = ndimage.distance_transform_edt(cropped.coarse(unsound) > 0.5)
        excluded = cropped.coarse(unsound | ~cropped.is_object) > 0
        self.is_sound = ~excluded if excluded.mean() < 0.98 else np.ones_like(excluded)
        # Heat spreads from a defect, so the sound pixels that lie farthest from any count most.
        outwards = np.minimum(ndimage.distance_transform_edt(self.inwards == 0), REACH)
        self.weights = (self.is_sound * (outwards**3 + 1e-3)).astype(np.float32)
        self.residuals = self.model.residuals(~self.is_sound)
        weights = sparse(self.residuals.sound)
        sound = sparse(self.residuals.values)[:, weights >= weights.mean() / 10]
        floor = 1e-6 * self.model.filters.rise.max()  # noise-free data have none
        self.noise = np.maximum(robust_std(sound, axis=1), floor)
        self._clutters: dict[int, np.ndarray] = {}

    def measure(self, pixels: Pixels, soonest: float) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the columns that rest on some pixels' curves, and those curves.

        ``soonest`` is the least depth^2 / diffusivity that the defect can have, in seconds.
        """
        model, (cells, centre) = self.model, self._cells(pixels)
        measured = model.images[:, centre[0], centre[1]].mean(axis=1, dtype=float)
        echo, covariance = self._echo(cells, centre, measured, soonest)

        excess, shown = self.to_frames @ echo, self.to_frames
        doubt = np.sqrt(np.maximum(np.einsum("ti,ij,tj->t", shown, covariance, shown), 0))
        noise = self.noise * model.strength[centre].mean()
        best = (np.abs(excess) - 2 * doubt).argmax()
        measured = shown @ measured - measured[model.filters.rise.argmin()]
        curves = {"time": self.times, "measured": measured, "sound": measured - excess}
        curves["noise"] = np.sqrt(shown**2 @ noise**2 + doubt**2)
        ratio = np.max(np.abs(echo) / np.sqrt(noise**2 + np.abs(np.diag(covariance))))
        if doubt[best] > MAX_DOUBT * abs(excess[best]):
            return {"cnr": ratio}, curves
        return {"contrast": excess[best], "cnr": ratio, "time": self.times[best]}, curves

    def mean_curve(self) -> np.ndarray:
        """Return that of the pixels to which the model of sound material was fitted."""
        weights = self.residuals.sound
        return np.tensordot(self.model.images, weights / max(weights.sum(), 1), 2)

    def residual(self, pixels: Pixels) -> np.ndarray:
        """Return the residual curve of some pixels' centre, as on a pixel of average strength."""
        rows, cols = self._cells(pixels)[1]
        return np.average(
            self.residuals.values[:, rows, cols], 1, self.model.strength[rows, cols] ** 2
        )

    def _cells(self, pixels: Pixels) -> tuple[Pixels, Pixels]:
        """Return the model's pixels that hold the recording's, and the central ones of them."""
        cells = tuple(
            np.clip((axis - start) // self.binning, 0, size - 1)
            for axis, start, size in zip(pixels, self.corner, self.inwards.shape, strict=True)
        )
        # Near its outline a defect loses heat sideways.
        is_central = self.inwards[cells] >= self.inwards[cells].max() / 2
        return cells, tuple(axis[is_central] for axis in cells)

    def _echo(
        self, cells: Pixels, centre: Pixels, measured: np.ndarray, soonest: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what a defect adds to its centre's curve, and the covariance of that estimate."""
        model, filters, bins = self.model, self.model.filters, self.model.bins
        box = tuple(slice(max(axis.min() - REACH, 0), axis.max() + REACH + 1) for axis in cells)
        box = box if self.weights[box].any() else (slice(None), slice(None))
        around = np.tensordot(model.images[:, *box], self.weights[box] / self.weights[box].sum())
        # The residual is the echo, but for what the model took for paint, glare or a cold level.
        residuals = self.residuals.values[:, centre[0], centre[1]]
        echo = (residuals * model.strength[centre]).mean(1, dtype=float)
        mistaken = ANY_AMOUNT * np.array([measured - around - echo, around])
        covariance = filters.nuisance + mistaken.T @ mistaken

        delays = np.geomspace(max(soonest, 1e-6 * bins.duration), 3 * bins.duration, N_ECHOES)
        shapes = bins.rise(lambda ages: np.exp(-delays[:, None, None] / ages))
        shapes *= filters.rise.max() / bins.rise().max()
        # Uneven lamps matter more, the farther the centre lies from sound material.
        extent = self.inwards[centre].max() / min(model.present.shape)
        lamps = around * min(3 * extent, 1) ** 2 * np.std(sparse(model.strength))
        size = 2 ** int(np.log2(max(np.sqrt(len(centre[0])) / self.binning, 1)))
        if size not in self._clutters:
            self._clutters[size] = self._clutter(size)
        unlike = self._clutters[size] + np.outer(lamps, lamps)
        for expected, error in (0 * echo, shapes.T @ shapes), (measured - around, unlike):
            gain = np.linalg.solve(covariance + error + filters.noise, covariance).T
            echo, covariance = echo + gain @ (expected - echo), covariance - gain @ covariance
        return echo, covariance

    def _clutter(self, size: int) -> np.ndarray:
        """Return the covariance of a sound square's curve, less those of two squares beside it."""
        changes = []
        if 5 * size <= min(self.is_sound.shape):
            means = block_means(self.model.images, size)
            is_sound = block_means(self.is_sound.astype(np.float32), size) > 0.9
            for images, kept in (means, is_sound), (means.swapaxes(1, 2), is_sound.T):
                bends = (
                    sparse(images[:, 2:-2]) - (sparse(images[:, :-4]) + sparse(images[:, 4:])) / 2
                )
                changes.append(bends[:, sparse(kept[2:-2] & kept[:-4] & kept[4:])])
        if (count := sum(each.shape[1] for each in changes)) >= FEWEST_PLACES:
            sample = np.hstack(changes, dtype=float)
            return sample @ sample.T / count
        return self._clutter(size // 2) if size > 1 else self.model.filters.nuisance
