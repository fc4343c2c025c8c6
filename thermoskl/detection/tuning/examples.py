"""What the network is tuned on: labelled recordings, gaps planted in them, and simulated scenes."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.special import expit, logsumexp
from sklearn.utils import Bunch

from thermoskl._streaming.threads import THREADED_SIZE, map_threads
from thermoskl.core.masks import depth_in
from thermoskl.datasets import make_composite_plate, make_construction, make_mural
from thermoskl.datasets.constructions import CONSTRUCTIONS
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.image_analysis import analyse_images, scales
from thermoskl.detection.network.array_layers import bin_pixels
from thermoskl.detection.network.inputs import N_INPUTS
from thermoskl.detection.network.outputs import CLASSES, N_OUTPUTS
from thermoskl.detection.sensitivity.gaps import Gap, Planter

# An example is a stack of images for each scale, from coarse to fine. Its channels are the
# network's inputs, the shipped network's two answers, the share of each pixel that is defective,
# and the share for which that is known.
Example = list[np.ndarray]
INPUTS, OUTPUTS = slice(0, N_INPUTS), slice(N_INPUTS, N_INPUTS + N_OUTPUTS)
DIFFUSION, TRUTH, KNOWN = slice(-4, -2), -2, -1

PLANTED_PIXELS = 100_000  # in which the detector works, over all the copies of a recording
MOST_COPIES, MOST_GAPS = 8, 60
PIXELS_PER_GAP = 1500
GAP_WIDTHS = (4, 24)  # pixels
GAINS = (0.8, 1.6)  # by which a copy multiplies whatever sound material does not explain
SHALLOWEST = 0.08  # of the deepest gap that can be planted
N_REHEARSED = 56  # scenes; half are constructions, and half plain walls and plates


def examples_of(analysis: Analysis, truth: np.ndarray, is_rehearsed: bool = False) -> list[Example]:
    """Return an example for each pass that the network makes over an analysis.

    ``truth`` is a cropped image: 1 on defects, 0 on sound material and NaN where that is unknown.
    On a rehearsed scene's defects, the shipped network's own answer is the target.
    """
    examples: list[Example] = []
    binnings = scales(analysis.present.shape)

    def recording_network(inputs: np.ndarray, coarser: np.ndarray | None) -> tuple:
        outputs, diffusion = analysis.trained.network(inputs, coarser)
        if coarser is None:
            examples.append([])
        height, width = inputs.shape[2:]
        lengths = diffusion[0].repeat(4, 1).repeat(4, 2)[:, :height, :width]
        images = np.array([truth == 1, np.isfinite(truth)], np.float32) * analysis.present
        defective, known = bin_pixels(images, binnings[len(examples[-1])])
        targets = defective / np.maximum(known, 1e-6), known
        if is_rehearsed:
            classes = outputs[0, CLASSES]
            targets = expit(logsumexp(classes[1:], 0) - classes[0]) * (defective > 0), known
        examples[-1].append(np.vstack([inputs[0], outputs[0], lengths, targets], dtype=np.float16))
        return outputs, diffusion

    recorder = analysis.trained._replace(network=recording_network)
    analyse_images(analysis.images.copy(), analysis.present, analysis.bins, recorder)
    return [example for example in examples if example[-1][KNOWN].any()]


def planted_examples(
    analysis: Analysis, truth: np.ndarray, rng: np.random.Generator
) -> Iterator[Example]:
    """Yield copies of a recording with other contrast, and with gaps in its sound material."""
    cropped = analysis.cropped
    if not (sound := (truth == 0) & cropped.is_object).any():
        return
    planter, (rows, cols) = Planter(analysis, sound, None, None), np.indices(truth.shape)
    contrast = cropped.fine(cropped.residuals.values * cropped.model.strength)
    for _ in range(np.clip(PLANTED_PIXELS // cropped.model.present.size, 1, MOST_COPIES)):
        gaps = _scatter_gaps(planter, sound, cropped.binning, rng)
        planted, labels = planter.plant(gaps), truth.copy()
        planted.images += np.float32(rng.uniform(*GAINS) - 1) * contrast
        is_new = (planted.cropped.defect > 0) & (cropped.defect < 0)
        for gap in gaps:
            beyond = np.hypot(rows - gap.row, cols - gap.col) - gap.width / 2
            # To insist on a gap that is too faint to see would teach false alarms.
            if is_new[beyond <= 0].mean() > 0.5:
                labels[beyond <= 0] = 1
            else:
                labels[beyond <= 2 * cropped.binning] = np.nan
        yield from examples_of(planted, labels)


def _scatter_gaps(
    planter: Planter, sound: np.ndarray, binning: int, rng: np.random.Generator
) -> list[Gap]:
    """Return gaps of random sizes and depths that stay clear of each other and of the defects."""
    room, gaps = depth_in(np.pad(sound, 1))[1:-1, 1:-1] * (planter.signal > 0), []
    rows, cols = np.indices(sound.shape)
    depths = planter.depths[planter.depths > SHALLOWEST * planter.depths[-1]]
    for _ in range(min(1 + sound.sum() // (PIXELS_PER_GAP * binning**2), MOST_GAPS)):
        width = binning * round(np.exp(rng.uniform(*np.log(GAP_WIDTHS))))
        if len(places := np.argwhere(room > 0.75 * width)):
            row, col = rng.choice(places)
            gaps.append(Gap(row, col, width, rng.choice(depths)))
            room = np.minimum(room, np.hypot(rows - row, cols - col) - 0.75 * width)
    return gaps


@cache
def rehearsed_examples() -> list[Example]:
    """Return simulated walls, paintings and parts, with the shipped network's true findings."""
    scenes = map_threads(_rehearsed, range(N_REHEARSED), THREADED_SIZE)
    return [example for examples in scenes for example in examples]


def _rehearsed(number: int) -> list[Example]:
    scene = _scene(number)
    analysis = Analysis(scene.recording)
    return examples_of(analysis, ndimage.maximum_filter(scene.mask, 5)[analysis.box], True)


def _scene(number: int) -> Bunch:
    if number % 2 == 0:
        name = list(CONSTRUCTIONS)[number // 2 % len(CONSTRUCTIONS)]
        return make_construction(name, (64, 64), random_state=number)
    rng = np.random.default_rng(number)
    make, pixel_size = (make_mural, 0.0025) if number % 4 == 1 else (make_composite_plate, 0.001)
    specimen = make(
        (64, 64),
        int(rng.integers(60, 200)),
        n_defects=int(rng.integers(2, 6)),
        diffusivity=rng.uniform(3e-7, 7e-7),
        pixel_size=pixel_size * rng.uniform(0.8, 1.6),
        n_cold_frames=0 if rng.random() < 0.3 else None,
        noise=rng.uniform(0.02, 0.1),
        painted=rng.random() < 0.6,
        defect_kind="mixed",
        touch_border=rng.random() < 0.3,
        random_state=number,
    )
    if number % 3 == 0:  # a strip of the view is unheated background
        strip = specimen.recording.frames[:, :, : rng.integers(6, 16)]
        strip[:] = rng.normal(strip[0].mean(), 0.05, strip.shape)
    return specimen
