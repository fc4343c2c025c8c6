"""From the network's logits to findings, each with the probability that it is a real defect."""

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from thermoskl.detection.network.outputs import KINDS

SURE = 0.8  # the probability from which a pixel counts as one kind, where two kinds meet
THRESHOLD = 5.5  # the setting at which the probabilities are calibrated
LOGITS_PER_DOUBLING = 3.0  # of the threshold
MIN_AREA = 6  # pixels; no lens resolves less


def label_regions(mask: np.ndarray) -> np.ndarray:
    """Number the regions of pixels that are joined by a side or a corner, in a scan by rows."""
    return ndimage.label(mask, np.ones((3, 3)))[0]


def region_means(images: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Return the mean of each of a stack's images over each region, (n_regions, n_images)."""
    inside = regions > 0
    numbers = regions[inside] - 1
    sums = [np.bincount(numbers, image[inside]) for image in images]
    return np.transpose(sums / np.bincount(numbers))


def region_features(logits: np.ndarray, regions: np.ndarray, binning: int) -> np.ndarray:
    """Return what each region's confidence rests on, (n_regions, 4), the first being constant."""
    inside = regions > 0
    numbers, values = regions[inside] - 1, logits[inside]
    areas = np.bincount(numbers)
    peaks = np.full(len(areas), -np.inf)
    np.maximum.at(peaks, numbers, values)
    means = np.bincount(numbers, values) / areas
    return np.column_stack([np.ones(len(areas)), peaks, means, np.log(areas / binning**2)])


def weigh_findings(
    logits: np.ndarray, binning: int, calibration: np.ndarray, threshold: float = THRESHOLD
) -> np.ndarray:
    """Return the logits, with each region's peak at the calibrated odds that the region is real.

    ``calibration`` begins with the coefficients of `region_features`.
    """
    lowered = np.float32(LOGITS_PER_DOUBLING * np.log2(THRESHOLD / threshold))
    regions = label_regions(logits + lowered > 0)
    ceilings = region_features(logits, regions, binning) @ calibration[:-1] + lowered
    ceilings[np.bincount(regions.ravel())[1:] < MIN_AREA] = -0.5
    return np.minimum(logits + lowered, np.append(np.inf, ceilings).astype(np.float32)[regions])


def part_kinds(logits: np.ndarray, gap: np.ndarray, binning: int) -> np.ndarray:
    """Return the logits with a seam wherever a gap adjoins another material, so each is named.

    ``gap`` is each pixel's probability that a defect there is a gap.
    """
    is_found, size = logits > 0, 2 * binning + 3
    gaps, others = (
        ndimage.minimum_filter(is_found & (share > SURE), size) for share in (gap, 1 - gap)
    )
    regions = label_regions(is_found)
    is_mixed = np.isin(regions, np.intersect1d(regions[gaps], regions[others]))
    if not is_mixed.any():
        return logits
    is_gap = ndimage.binary_propagation(gaps, mask=is_mixed & (gap > 0.5))
    rest = ndimage.binary_propagation(others, mask=is_mixed & ~is_gap)
    seam = ndimage.maximum_filter(is_mixed & ~rest, 3) & rest
    return np.where(seam, np.float32(-0.1), logits)


def name_kinds(
    kinds: np.ndarray, regions: np.ndarray, confidence: np.ndarray, calibration: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each region's kind, and the probability that it is a real defect of that kind.

    A region that is not more likely than not to be any one kind is "unknown", and so is a fill.
    """
    odds = calibration[-1] * np.log(region_means(kinds, regions) + 1e-9)
    chances = (softmax(odds, axis=1) * confidence[:, None])[:, :-1]
    best = chances.max(axis=1)
    names = np.array(KINDS)[np.where(best > 0.5, chances.argmax(axis=1), -1)]
    return names, np.where(best > 0.5, best, np.nan)
