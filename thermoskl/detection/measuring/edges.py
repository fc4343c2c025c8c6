"""Telling whether an edge that one recording shows is missing from another.

A faint defect can be found once and missed once, so a difference between two maps is checked in the
recordings' own contrasts. Their level will not do, since the model of sound material bends towards
a large defect. The step in them at its edge is kept, whatever its size.
"""

import numpy as np
from scipy import ndimage, signal

from thermoskl.detection.physics.diffusion import robust_std
from thermoskl.detection.physics.residuals import grain

SIGNIFICANT = 4.0  # standard deviations of the same step, taken elsewhere in the two recordings
LEAST_SCATTER = 0.005  # of the rise; the model of sound material is no better than that
LEFT_OVER = 0.5  # of a step: with more left, the defect is only fainter
GAINS = (1.0, 1.3)  # of its step, when a defect has grown a little and is seen as before
MIN_PLACES = 30  # at which the scatter is measured
BAND = 3  # pixels on each side of an edge, at least
BANDS = np.array([0.2, 0.5])  # of the area's radius, for a sharp edge and for a soft one


def lacks_edge(
    shown: np.ndarray,
    other: np.ndarray,
    defect: np.ndarray,
    sound: np.ndarray,
    valid: np.ndarray,
    is_even: np.ndarray,
) -> bool:
    """Tell whether one recording shows an edge and the other does not.

    Their contrasts are (n_depths, height, width). The edge is where the areas ``defect`` and
    ``sound`` meet, within what is ``valid``. ``is_even`` flags where the other has no edges.
    """
    distances = [ndimage.distance_transform_edt(~area) for area in (sound, defect)]
    radius = np.sqrt(min(defect.sum(), sound.sum()) / np.pi)
    noisier = np.fmax(grain(shown, valid) / np.maximum(grain(other, valid), 1e-6), 1)
    for width in np.unique(np.maximum(BAND, radius * BANDS)):
        inside, outside = np.array([defect, sound]) & valid & (np.array(distances) <= width)
        if not (inside.any() and outside.any()):
            continue
        own, left = (each[:, inside].mean(1) - each[:, outside].mean(1) for each in (shown, other))
        # A large change inflates the scatter of the difference, and the wall's own structure that
        # of the other recording. Neither can be too small, so the less is taken.
        scatter = np.fmin(
            _scatter(shown - other, inside, outside, valid),
            _scatter(other, inside, outside, valid & is_even) * np.hypot(1, noisier),
        )
        scatter = np.hypot(scatter, LEAST_SCATTER)
        best = np.argmax(np.abs(own) / scatter)
        is_clear = abs(own[best] - left[best]) > SIGNIFICANT * scatter[best]
        if is_clear and abs(left[best]) < LEFT_OVER * abs(own[best]):
            return True
    return False


def has_moved_out(
    shown: np.ndarray,
    other: np.ndarray,
    defect: np.ndarray,
    core: np.ndarray,
    sound: np.ndarray,
    valid: np.ndarray,
) -> bool:
    """Tell whether a defect's edge lies further out all round than in the other recording.

    There it is only ``core``. Each recording's step is scaled to 1, and the two are compared along
    the whole edge, in which the noise and any shift between the views average out.
    """
    inside = ndimage.minimum_filter(core, 3) & valid
    near, around = (ndimage.maximum_filter(defect, size) & valid for size in (3, 3 + 2 * BAND))
    edge, outside = near & ~inside, around & ~near & sound
    if not (inside.any() and outside.any()):
        return False
    both = np.array([shown, other])
    both = both - both[..., outside].mean(axis=-1)[..., None, None]
    steps = both[..., inside].mean(axis=-1)
    if not steps.all():
        return False
    first, second = both / steps[..., None, None]
    scatter = np.hypot(_scatter(first - second, edge, inside | outside, valid), LEAST_SCATTER)
    best = scatter.argmin()
    # A defect also looks wider if it is out of focus, and narrower if the heat hardly reached it.
    is_alike = GAINS[0] < steps[0, best] / steps[1, best] < GAINS[1]
    return bool(is_alike and (first - second)[best, edge].mean() > SIGNIFICANT * scatter[best])


def _scatter(
    contrasts: np.ndarray, inside: np.ndarray, outside: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    """Return, by depth, the spread of the step when its two bands are moved everywhere else."""
    box = ndimage.find_objects((inside | outside).astype(np.int8))[0]
    images = np.concatenate([contrasts * valid, valid[None]], dtype=np.float32)
    sums = [
        signal.fftconvolve(images, (band[box] / band.sum())[None, ::-1, ::-1], "same", axes=(1, 2))
        for band in (inside, outside)
    ]
    is_covered = np.minimum(sums[0][-1], sums[1][-1]) > 0.5
    if is_covered.sum() < MIN_PLACES:
        return np.full(len(contrasts), np.inf)
    first, second = (each[:-1, is_covered] / each[-1, is_covered] for each in sums)
    return robust_std(first - second, axis=1)
