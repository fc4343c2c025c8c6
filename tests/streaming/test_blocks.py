import numpy as np
import pytest

from thermoskl._streaming.blocks import STRIP, over_frames, over_pixels, project


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_pixels", [1, STRIP, 3 * STRIP, 3 * STRIP + 1])
@pytest.mark.parametrize("n_rows", [0, 1, 5])
def test_products_in_strips_are_the_plain_products(order, n_pixels, n_rows):
    rng = np.random.default_rng(0)
    tile = np.asarray(rng.normal(size=(7, n_pixels)), order=order)
    by_frame, by_pixel = (rng.normal(size=(n_rows, n)) for n in tile.shape)
    np.testing.assert_allclose(over_frames(by_frame, tile), by_frame @ tile, atol=1e-12)
    np.testing.assert_allclose(over_pixels(by_pixel, tile), by_pixel @ tile.T, atol=1e-12)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_projection_covers_whole_blocks_and_a_ragged_last_one(order):
    rng = np.random.default_rng(0)
    curves = np.asarray(295 + rng.normal(size=(20_001, 130)), np.float32, order=order)
    weights = rng.normal(size=(130, 3))
    np.testing.assert_allclose(project(curves, weights), curves @ weights, atol=2e-3)
