"""From a recording's binned images to the network's maps and the model of sound material."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from thermoskl.core.masks import filled_in
from thermoskl.detection.network.array_layers import ArrayNet, bin_pixels, unbin_pixels
from thermoskl.detection.network.findings import THRESHOLD, part_kinds, weigh_findings
from thermoskl.detection.network.inputs import network_inputs
from thermoskl.detection.network.outputs import CLASSES, LOG_DEPTH, LOG_ERROR, SURROUNDINGS
from thermoskl.detection.physics.residuals import ConductionModel, Residuals, masked_areas
from thermoskl.detection.physics.time_bins import TimeBins

WEIGHTS = files("thermoskl.detection.network") / "weights.npz"
OVERVIEW = 32  # pixels along the shorter side, at least, in the first and coarsest pass
ENOUGH = 3.0  # pixels; once the diffusion length spans this many, finer pixels add nothing
LITTLE = 0.05  # of the view; with less object or surroundings than this, one pass is enough

Network = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]


class TrainedModel(NamedTuple):
    """The network, and what `weigh_findings` and `name_kinds` calibrate its findings by."""

    network: Network
    calibration: np.ndarray
    weights: dict[str, np.ndarray] | None = None  # what `trained_model` made both from


@dataclass(frozen=True)
class ImageAnalysis:
    """The result of `analyse_images`.

    Attributes
    ----------
    defect : (height, width)
        The logit of a defect.
    is_object : (height, width)
        False on the surroundings.
    kinds : (n_kinds, height, width)
        The probability of each of `KINDS`, if there is a defect.
    depth, depth_error : (height, width)
        The root of its depth^2 / diffusivity in seconds, and the standard deviation as a share.
    model, residuals
        Those of sound material, in pixels that are ``binning`` times as large.
    """

    defect: np.ndarray
    is_object: np.ndarray
    kinds: np.ndarray
    depth: np.ndarray
    depth_error: np.ndarray
    model: ConductionModel
    residuals: Residuals
    binning: int
    calibration: np.ndarray

    def weighed(self, threshold: float = THRESHOLD) -> np.ndarray:
        """Return the logits of a defect, after `weigh_findings`."""
        return weigh_findings(self.defect, self.binning, self.calibration, threshold)

    def coarse(self, mask: np.ndarray) -> np.ndarray:
        """Return the share of each of the model's pixels that a mask covers."""
        return bin_pixels(mask.astype(np.float32), self.binning)

    def fine(self, images: np.ndarray) -> np.ndarray:
        """Return a stack of the model's images at the images' own size."""
        return _enlarge(images, self.binning, self.defect.shape)


@cache
def shipped_model(device: str = "cpu") -> TrainedModel:
    """Load the weights, which are plain arrays."""
    with WEIGHTS.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return trained_model(dict(stored), device)


def trained_model(weights: dict[str, np.ndarray], device: str) -> TrainedModel:
    """Return the model of these arrays, which are named as in the file of `WEIGHTS`."""
    arrays = dict(weights)
    calibration = arrays.pop("calibration")
    if device == "cpu":
        return TrainedModel(ArrayNet(arrays).run_network, calibration, weights)
    from thermoskl.detection.network.torch_layers import SceneNet

    return TrainedModel(SceneNet.trained(arrays, device).predict, calibration, weights)


def analyse_images(
    images: np.ndarray, present: np.ndarray, bins: TimeBins, trained: TrainedModel
) -> ImageAnalysis:
    """Tell the object from its surroundings, and judge it both with and without them.

    ``images`` is (n_bins, height, width), and a constant may be subtracted from it in place. Where
    ``present`` is False, it must hold the nearest measured pixel's values.
    """
    outputs, model, residuals, binning = _coarse_to_fine(images, present, bins, trained.network)
    outside = outputs[SURROUNDINGS].copy()
    is_object = (outside < 0) & ~masked_areas(present)
    kept = present & is_object
    if LITTLE < kept.sum() / present.sum() < 1 - LITTLE:
        # The model lets heat flow into any surroundings that it sees, so it is fitted again alone.
        del model, residuals
        images = filled_in(images, kept)
        alone, model, residuals, binning = _coarse_to_fine(images, kept, bins, trained.network)
        outputs = np.where(is_object, (outputs + alone) / 2, outputs)
    sound, kinds = outputs[CLASSES][0], outputs[CLASSES][1:]
    likeliest = kinds.max(axis=0)
    kinds = np.exp(kinds - likeliest)
    defect = likeliest + np.log(total := kinds.sum(axis=0)) - sound
    defect = np.where(is_object, defect, np.minimum(defect, -np.abs(outside)))
    depth = np.exp(outputs[LOG_DEPTH]) * np.float32(np.sqrt(bins.duration))
    error = np.exp(outputs[LOG_ERROR]) * np.float32(np.sqrt(2))  # as Laplace's distribution has it
    kinds /= total
    maps = part_kinds(defect, kinds[0], binning), is_object, kinds, depth, error
    return ImageAnalysis(*maps, model, residuals, binning, trained.calibration)


def scales(shape: tuple[int, ...]) -> list[int]:
    """Return the binnings at which a view is analysed, each half of the one before."""
    return [2**n for n in reversed(range(max((min(shape) // OVERVIEW).bit_length(), 1)))]


def fit_sound_material(
    images: np.ndarray, present: np.ndarray, bins: TimeBins, binning: int
) -> tuple[ConductionModel, Residuals]:
    """Return the model of sound material and its residuals, in larger pixels."""
    coarse = bin_pixels(present.astype(np.float32), binning) >= 0.5
    model = ConductionModel(bin_pixels(images, binning), coarse, bins)
    return model, model.residuals()


def _coarse_to_fine(
    images: np.ndarray, present: np.ndarray, bins: TimeBins, network: Network
) -> tuple[np.ndarray, ConductionModel, Residuals, int]:
    """Let each scale refine the answer of the one before. Return the last, with its model."""
    outputs = np.empty(0)
    for binning in scales(present.shape):
        model, residuals = fit_sound_material(images, present, bins, binning)
        coarser = _enlarge(outputs, 2, model.present.shape)[None] if outputs.size else None
        [outputs], [(log_length, log_error)] = network(
            network_inputs(model, residuals)[None], coarser
        )
        # Only edges show the diffusion length. Its error is subtracted, so doubt leads further.
        surest = log_error <= np.quantile(log_error, 0.05)
        if np.mean((log_length - np.exp(log_error))[surest]) >= np.log(ENOUGH):
            break
    return _enlarge(outputs, binning, present.shape), model, residuals, binning


def _enlarge(images: np.ndarray, size: int, shape: tuple[int, ...]) -> np.ndarray:
    return unbin_pixels(images, size)[:, : shape[0], : shape[1]]
