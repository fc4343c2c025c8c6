"""Batches of scenes as the network sees them, each made from its number alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermoskl.core.masks import nearest_present
from thermoskl.detection.image_analysis import fit_sound_material, scales
from thermoskl.detection.network.inputs import network_inputs
from thermoskl.detection.physics.time_bins import TimeBins
from training.camera import draw_mask, film
from training.patterns import Dice
from training.specimens import MARGIN, Sample, draw_sample

# Halving them gives odd sides at every level, as users' views do.
SHAPES = [(64, 64), (64, 96), (41, 55), (72, 74), (98, 120), (66, 70), (32, 37), (68, 90)]
N_SPECIMENS = 4  # in a batch
N_TAKES = 3  # recordings of each
STEPS = 16  # of the stored inputs and weights, to the unit
FINE_STEPS = 24  # of the stored logarithms
N_TARGETS = 5


class Scene(NamedTuple):
    """Binned images, the pixels that are given, and the truth."""

    images: np.ndarray
    present: np.ndarray
    bins: TimeBins
    truth: Sample


def draw_scenes(seed: int, number: int, n_takes: int = N_TAKES) -> Iterator[Scene]:
    """Yield the scenes of one batch."""
    shape = SHAPES[number % len(SHAPES)]
    camera = Dice((seed, number), shape)
    for index in range(N_SPECIMENS):
        # The larger views often have more pixels than the heat's patterns need.
        zoom = camera.choose({1: 4 if shape[0] > 72 else 20, 2: 2, 4: 1}) if shape[0] >= 64 else 1
        size = tuple(n // zoom + 2 * MARGIN for n in shape)
        sample = draw_sample(Dice((seed, number, index + 1), size)).enlarged(shape)
        camera.is_tidy = sample.is_tidy
        for _ in range(n_takes):
            images, bins = film(camera, sample)
            present = draw_mask(camera, sample.numbers)
            images = np.ascontiguousarray(images[:, *nearest_present(present)], np.float32)
            yield Scene(images, present, bins, sample)


def training_batch(seed: int, number: int) -> list[np.ndarray]:
    """Return a batch in int8 with its channels last: the targets, then the inputs at each scale.

    The targets are the class, the surroundings, the weight in the loss, and the logarithms of the
    depth and of the diffusion length.
    """
    examples = []
    for images, present, bins, truth in draw_scenes(seed, number):
        depth = np.log(np.maximum(truth.depths / np.sqrt(bins.duration), 0.01))
        length = np.full(present.shape, np.log(truth.diffusion))
        weights = STEPS * _weights(truth.numbers) * present
        stacks = [
            [truth.kinds, truth.surroundings, weights, FINE_STEPS * depth, FINE_STEPS * length]
        ]
        for binning in scales(present.shape):
            stacks.append(
                STEPS * network_inputs(*fit_sound_material(images, present, bins, binning))
            )
        examples.append([np.nan_to_num(np.rint(s)).clip(-127, 127).astype(np.int8) for s in stacks])
    return [
        np.moveaxis(stack, 1, -1).copy() for stack in map(np.array, zip(*examples, strict=True))
    ]


def _weights(defects: np.ndarray) -> np.ndarray:
    """Weigh small defects up and large ones down, with their rims, so that outlines stay fair."""
    by_number = np.clip(np.sqrt(150 / np.maximum(np.bincount(defects.ravel()), 1)), 0.65, 2.5)
    by_number[0] = 1
    # A hundred small defects are one lesson, and not a hundred.
    by_number[1:] /= np.sqrt(max(len(by_number) / 15, 1))
    return by_number[ndimage.maximum_filter(defects, 5)]
