"""Outline the panes of a window in a few images of its temperature rise."""

import numpy as np
from scipy import ndimage, sparse
from skimage import measure, morphology, segmentation

from thermoskl._streaming.threads import map_threads
from thermoskl.core.masks import depth_in, filled_in
from thermoskl.glass.cames import Lines, find_lines

MIN_SIZE = 8  # pixels, in height and width
# Area / inradius^2 is 4 for a square and 12 for a 3:1 rectangle; a frame or a lattice has far more.
STRIP, SPRAWL = 14.0, 26.0
OVERSIZE = 2.5  # times the area of a neighbour
FAINT = 0.04  # of the usual rise
# A line's foot lies at this share of its crest, and so many scales of its blur inside the glass.
FOOT, FOOT_DEPTH = 0.45, 2.4
BLURRED = 4.3  # scales of the blur: so near to an edge, nothing can be told from it
LEAST_RADIUS = 3.5  # pixels; a smaller pane has too few inside its rim to show how uniform it is
WORKING_RADIUS = 11  # pixels


def repair_pixels(images: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Fill in absent, dead and wild pixels of (n_images, height, width) from their neighbours."""
    size = np.abs(images).max(axis=0)
    still = present & (size < 0.003 * np.quantile(size[present], 0.9))
    if still.any():
        present = present & ~(still & ~ndimage.binary_opening(still | ~present, np.ones((4, 4))))
    images = filled_in(images, present)
    ceiling = 3 * np.abs(np.quantile(images[:, ::2, ::2], 0.99))  # for clumps of wild pixels
    tamed = map_threads(_without_specks, list(images), 10 * images.size)
    return np.clip(tamed, -ceiling, ceiling, dtype=float)


def _without_specks(image: np.ndarray) -> np.ndarray:
    """Clip each pixel to the third lowest and highest of its nine. A median would erase cames."""
    padded = np.pad(image, 1, "edge")
    columns = _in_order(padded[:-2], padded[1:-1], padded[2:])
    low, middle, high = (_in_order(each[:, :-2], each[:, 1:-1], each[:, 2:]) for each in columns)
    # The nine now ascend both ways, which leaves three candidates for each rank.
    least = np.minimum(np.maximum(low[1], middle[0]), np.minimum(low[2], high[0]))
    most = np.maximum(np.minimum(high[1], middle[2]), np.maximum(low[2], high[0]))
    return np.minimum(np.maximum(image, least), most)


def _in_order(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> tuple[np.ndarray, ...]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)


def depth_in_pane(panes: np.ndarray) -> np.ndarray:
    """Distance in pixels from each pixel to the nearest one outside its pane or the image."""
    padded = np.pad(panes, 1)
    around = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.where(panes > 0, depth_in(np.all([one == panes for one in around], axis=0)) + 1, 0)


def inradii(panes: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Radius of the largest circle in each of the panes 1, 2, ..., in pixels."""
    radii = np.zeros(panes.max() + 1)
    np.maximum.at(radii, panes.ravel(), depth.ravel())
    return radii[1:]


def typical_inradius(radii: np.ndarray, areas: np.ndarray) -> float:
    """Inradius of the pane that holds the median pixel."""
    return float(np.quantile(radii, 0.5, weights=areas, method="inverted_cdf"))


class Glazing:
    """Panes and images of their rise, binned until a typical pane is about 25 pixels wide.

    ``radii`` and ``typical`` are inradii in the pixels that were given, all else is binned.
    """

    def __init__(self, images: np.ndarray, panes: np.ndarray) -> None:
        self.n_panes, self.full_depth = int(panes.max()), depth_in_pane(panes)
        self.radii = inradii(panes, self.full_depth)
        self.typical = typical_inradius(self.radii, np.bincount(panes.ravel())[1:])
        self.step = step = max(1, int(self.typical / WORKING_RADIUS))
        images = np.maximum(images, 0.02 * np.abs(np.median(images[0][panes > 0])) + 1e-12)
        self.full_images = images
        rows = ndimage.uniform_filter1d(images, step, axis=2)[..., ::step]
        self.images = ndimage.uniform_filter1d(rows, step, axis=1)[:, ::step]
        self.panes, self.depth = panes[::step, ::step], self.full_depth[::step, ::step] / step
        self.radius = np.r_[1, inradii(self.panes, self.depth)][self.panes]

    def deeper_than(self, depth: np.ndarray | float) -> np.ndarray:
        """Return the panes less their rims, and less the image's border."""
        inner = np.pad(self.panes[1:-1, 1:-1], 1)
        return np.where(self.depth > np.minimum(depth, self.radius - 0.01), inner, 0)

    def enlarge(self, image: np.ndarray, order: int = 0) -> np.ndarray:
        """Undo the binning, by splines of this order."""
        scale, shape = np.eye(2) / self.step, self.full_depth.shape
        return ndimage.affine_transform(image, scale, 0, shape, order=order, mode="nearest")


def _touching(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the adjacent pixels whose labels differ."""
    above, left = np.nonzero(np.diff(labels, axis=0)), np.nonzero(np.diff(labels, axis=1))
    starts = [np.ravel_multi_index(side, labels.shape) for side in (above, left)]
    return np.concatenate(starts), np.r_[starts[0] + labels.shape[1], starts[1] + 1]


def neighbours(panes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the panes on both sides of the middle of each wall, (n, 2), and its pixels there."""
    nearest = filled_in(panes, panes > 0)
    here, there = _touching(nearest)
    return np.sort(nearest.take(np.column_stack([here, there])), axis=1), here


def wider_than_cames(area: np.ndarray, panes: np.ndarray) -> np.ndarray:
    """Keep the parts of an area that are wider than the joints of the cames between the panes."""
    gaps = depth_in(panes == 0).take(neighbours(panes)[1])
    radius = 2 * np.quantile(gaps, 0.25) + 1.5 if gaps.size else 0
    return area & (depth_in(depth_in(area) <= radius) <= radius + 1)


def oversized(panes: np.ndarray) -> np.ndarray:
    """Flag those of the panes 1, 2, ... that are far larger than their larger neighbours."""
    pairs, areas = np.unique(neighbours(panes)[0], axis=0) - 1, np.bincount(panes.ravel())[1:]
    own, other = np.vstack([pairs, pairs[:, ::-1]]).T
    is_dwarfed = areas[own] > OVERSIZE * areas[other]
    n_dwarfed, n_all = (np.bincount(own, some, len(areas)) for some in (is_dwarfed, None))
    # A roundel among its small spandrels is no larger than the other roundels.
    n_peers = len(areas) - 1 - np.searchsorted(np.sort(areas), areas / OVERSIZE)
    return (n_dwarfed > 0.75 * n_all) & (n_peers < 0.25 * len(areas))


def misshapen(panes: np.ndarray) -> np.ndarray:
    """Flag the strips along the image's border, which are as likely to be frame as glass."""
    length = shapes(panes)[2]
    at_border = (
        np.bincount(segmentation.clear_border(panes).ravel(), minlength=len(length) + 1) == 0
    )
    return at_border[1:] & (length > max(0.7 * STRIP, 2 * np.median(length)))


def long_parts(mask: np.ndarray, size: float) -> np.ndarray:
    """Keep the connected parts of a mask that are more than ``size`` pixels long."""
    parts = measure.label(mask)
    lengths = [max(mask[box].shape) for box in ndimage.find_objects(parts)]
    return np.r_[False, np.greater(lengths, size)][parts]


def warmed_area(images: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Flag all but the cold surroundings and what is masked. Masked specks count as warmed."""
    rise = images.mean(axis=0)
    faint = FAINT * np.quantile(rise[present], 0.9)
    # Wide cold areas are the surroundings. A narrow one is a bright came that hardly radiates.
    cold = ndimage.grey_opening(rise < faint, max(3, min(rise.shape) // 10))
    return ~long_parts(~present | cold, 3) & (faint > 0)


def segment_panes(
    images: np.ndarray, warm: np.ndarray, thick: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the panes, numbered from 1 in reading order, and the mask of them and their cames.

    A pane is a compact area of uniform sheet that lines or masked pixels enclose.

    Parameters
    ----------
    images : ndarray of shape (n_images, height, width)
        Mean temperature rise in successive spans of time, finite everywhere.
    warm, thick : ndarray of bool, shape (height, width)
        The warmed area, and the stone or wood in it.
    """
    ground = warm & ~thick
    if not ground.any():
        return np.zeros(warm.shape, int), ground
    images = np.maximum(images, FAINT * np.quantile(np.abs(images[0][ground]), 0.9))
    lines = find_lines(images, ground)
    cells = _cells(lines, warm, thick)

    # A cell reaches to the crests, and so holds some of its cames.
    is_rim = segmentation.find_boundaries(filled_in(cells, warm), connectivity=2)
    crests = _means(np.log(lines.height), np.where(is_rim, cells, 0), cells.max())
    is_low = (lines.height < np.maximum(FOOT * np.exp(crests), 1)[cells]) & (cells > 0)
    is_came = ndimage.binary_propagation(is_rim | (cells == 0), mask=~is_low)
    panes = cells * (depth_in(is_came) <= FOOT_DEPTH * lines.scale)
    panes *= ndimage.grey_dilation(panes, footprint=morphology.diamond(1)) == panes  # none touch
    panes = in_reading_order(panes * _looks_like_pane(panes, lines)[panes])
    return panes, (panes > 0) | (cells > 0) & (depth_in(~thick) > BLURRED * lines.scale)


def _means(image: np.ndarray, labels: np.ndarray, last: int) -> np.ndarray:
    """Return an image's mean under each of the labels 0, 1, ..., ``last``."""
    sums, areas = (np.bincount(labels.ravel(), some, last + 1) for some in (image.ravel(), None))
    return sums / np.maximum(areas, 1)


def _cells(lines: Lines, warm: np.ndarray, thick: np.ndarray) -> np.ndarray:
    """Grow each hollow, and the stone, up to the crests. Join those that no real line divides."""
    height = np.log(lines.height)
    flattened = lines.height * (lines.height > 1.6 * lines.noise)  # which saves most of the joining
    deepest = ndimage.minimum_filter(flattened, 2 * round(FOOT_DEPTH * lines.scale) + 1)
    seeds = measure.label((flattened == deepest) & (height < 0) & warm & ~thick)
    stone = seeds.max() + 1
    cells = segmentation.watershed(height, np.where(thick, stone, seeds), mask=warm) % stone

    here, there = _touching(cells)
    sides = np.column_stack([cells.take(here), cells.take(there)])
    heights, joined = np.maximum(height.take(here), height.take(there)), np.arange(stone)
    while True:
        # Each cell joins across its faintest wall, judged by its mean, so a gap in a came holds.
        ends = np.sort(joined[sides], axis=1)
        is_wall = (ends[:, 0] != ends[:, 1]) & (sides.min(axis=1) > 0)
        codes, wall = np.unique(ends[is_wall] @ [stone, 1], return_inverse=True)
        pairs = np.array(np.divmod(codes, stone))
        means, lowest = np.bincount(wall, heights[is_wall]) / np.bincount(wall), np.zeros(stone)
        np.minimum.at(lowest, pairs.ravel(), np.tile(means, 2))
        faint = pairs[:, means == lowest[pairs].min(axis=0)]
        if not faint.size:
            return joined[cells]
        links = sparse.coo_array((np.ones(faint.shape[1]), tuple(faint)), (stone, stone))
        joined = sparse.csgraph.connected_components(links)[1][joined]


def _looks_like_pane(panes: np.ndarray, lines: Lines) -> np.ndarray:
    """Tell panes from the flat top of a came, a joint or a bar. Entry 0 is the background."""
    (radii, areas, length), scale, last = shapes(panes), lines.scale, panes.max()
    offsets = _means(lines.offset, panes * (lines.height < 1), last)[1:]
    # A thin came's two edges enclose an area too. It lies within their blur, and is not level.
    cores = panes * (depth_in_pane(panes) >= 2)
    mean, square = (_means(lines.offset**power, cores, last)[1:] for power in (1, 2))
    is_sheet = (radii > BLURRED * scale) | (square - mean**2 < scale**2)
    is_compact = is_sheet & (radii >= 2) & (length < SPRAWL)
    if not is_compact.any():
        return np.r_[False, radii >= 2]
    typical = typical_inradius(radii[is_compact], areas[is_compact])
    is_wide = is_sheet & (radii > np.where(length < SPRAWL, 0.5, 0.9) * typical)
    # A narrow area must also be short, stand clear of the blur, and be a sheet like the wide ones.
    is_alike = np.abs(offsets - offsets.clip(*np.quantile(offsets[is_wide], [0, 1]))) < scale
    is_clear = radii > max(BLURRED * scale, typical / 5)
    is_pane = is_wide | is_clear & is_alike & (length < STRIP)
    return np.r_[False, is_pane & (radii >= np.clip(0.7 * typical, 2, LEAST_RADIUS))]


def shapes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each label's inradius, its area, and the area over the inradius squared."""
    radii, areas = inradii(labels, depth_in_pane(labels)), np.bincount(labels.ravel())[1:]
    return radii, areas, areas / np.maximum(radii, 1) ** 2


def in_reading_order(panes: np.ndarray) -> np.ndarray:
    """Number the panes 1, 2, ... by their first pixels."""
    labels, first = np.unique(panes[panes > 0], return_index=True)
    renamed = np.zeros(panes.max() + 1, dtype=int)
    renamed[labels[np.argsort(first)]] = np.arange(1, len(labels) + 1)
    return renamed[panes]
