"""Distances and fills in masks, against scipy's."""

import numpy as np
import pytest
from scipy import ndimage

from thermoskl.core.masks import depth_in, filled_in


@pytest.mark.parametrize("share", [0.0005, 0.02, 0.5])
def test_depths_are_exact(share):
    area = np.random.default_rng(0).random((230, 310)) > share
    np.testing.assert_array_equal(depth_in(area), ndimage.distance_transform_edt(area))


def test_an_area_with_no_outside_is_deeper_than_the_image_is_wide():
    assert depth_in(np.ones((5, 7), bool)).min() > 7


def test_absent_pixels_take_the_nearest_value():
    images = np.arange(10.0).reshape(2, 1, 5)
    filled = filled_in(images, np.array([[False, True, False, False, True]]))
    assert filled[:, 0].tolist() == [[1, 1, 1, 4, 4], [6, 6, 6, 9, 9]]
    assert filled_in(images[1], images[0] > 2).tolist() == [[8, 8, 8, 8, 9]]
