"""The image operations under the panes' outlines, against scipy's and scikit-image's."""

import numpy as np
from scipy import ndimage
from skimage import segmentation

from thermoskl.glass.outlines import depth_in_pane, repair_pixels


def test_each_pixel_is_clipped_to_the_third_lowest_and_highest_of_its_nine():
    images = np.random.default_rng(0).integers(5, 25, (3, 41, 37)).astype(np.float32)
    low, high = (ndimage.rank_filter(images, rank, (1, 3, 3)) for rank in (2, 6))
    repaired = repair_pixels(images, np.ones((41, 37), bool))
    np.testing.assert_array_equal(repaired, images.clip(low, high))


def test_depth_is_counted_from_other_panes_and_from_the_border():
    panes = np.random.default_rng(0).integers(0, 3, (6, 5)).repeat(7, 0).repeat(9, 1)
    rim = segmentation.find_boundaries(np.pad(panes, 1), mode="thick")[1:-1, 1:-1]
    expected = (ndimage.distance_transform_edt(~rim) + 1) * (panes > 0)
    np.testing.assert_array_equal(depth_in_pane(panes), expected)
