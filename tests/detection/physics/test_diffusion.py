import numpy as np
from scipy import ndimage

from thermoskl.detection.physics.diffusion import diffusion_blur, separate_emissivity


def test_spreading_keeps_the_heat_and_has_the_stated_widths():
    point = np.zeros((61, 61), np.float32)
    point[30, 30] = 1
    blurred, offsets = diffusion_blur(point, (0.7, 4)), np.arange(-30, 31)
    np.testing.assert_allclose(blurred.sum(), 1, rtol=1e-5)
    variances = [blurred.sum(axis=axis) @ offsets**2 for axis in (1, 0)]
    np.testing.assert_allclose(variances, [0.7**2, 4**2], rtol=0.01)


def test_emissivity_and_widths_are_recovered_from_two_images(monkeypatch):
    # The detector stops sooner, since its network makes up for the rest.
    monkeypatch.setattr("thermoskl.detection.physics.diffusion.N_ROUNDS", 12)
    rng = np.random.default_rng(0)
    heat, emissivity = (np.kron(rng.uniform(0.5, 1, (6, 6)), np.ones((12, 12))) for _ in range(2))
    early = (emissivity * heat).astype(np.float32)
    late = (emissivity * ndimage.gaussian_filter(heat, (2.5, 4))).astype(np.float32)
    found, widths = separate_emissivity(early, late)
    assert np.log(found / emissivity).std() < 0.1 * np.log(emissivity).std()
    np.testing.assert_allclose(widths, [2.5, 4], rtol=0.1)


def test_a_sharp_patch_is_emissivity_only_if_the_early_image_has_it_too():
    tape, paint, gap = np.zeros((3, 64, 64), bool)
    tape[10:22, 8:22], paint[6:24, 36:58], gap[42:56, 24:40] = True, True, True
    heat, emissivity = 1 + 0.8 * paint, 1 - 0.3 * tape
    images = emissivity * np.array([heat, diffusion_blur(heat, 3) * (1 + 0.6 * gap)])
    noise = np.random.default_rng(0).normal(0, 0.003, images.shape)
    found, _ = separate_emissivity(*np.float32(images + noise))
    assert found[tape].mean() < 0.8
    np.testing.assert_allclose(found[gap], 1, atol=0.03)
