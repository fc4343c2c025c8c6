import numpy as np
import pytest
from scipy import ndimage

from thermoskl.preprocessing.resampling import moved_back


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("factor", [1, np.exp(0.009j), 1.03 * np.exp(0.04j), 0.97 * np.exp(-0.04j)])
@pytest.mark.parametrize("shift", [0j, 3.3 - 2.5j, -17.8 + 9.1j])
def test_an_image_is_moved_as_a_spline_moves_it(shift, factor, dtype):
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(75, 120)), 1.5)
    image = (image / image.std()).astype(dtype)
    rows, cols = np.indices(image.shape)
    centre = (119 + 74j) / 2
    source = centre + shift + factor * (cols + 1j * rows - centre)
    inside = (np.abs((source - centre).real) < 55) & (np.abs((source - centre).imag) < 33)
    expected = ndimage.map_coordinates(image, [source.imag, source.real], order=5, mode="nearest")
    moved = moved_back(image, shift, complex(factor))
    assert moved.dtype == dtype
    assert np.abs(moved - expected)[inside].max() < 0.1
