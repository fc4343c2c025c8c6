"""The shipped network in numpy, against the same weights in torch."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from thermoskl.detection.image_analysis import WEIGHTS, shipped_model
from thermoskl.detection.network.array_layers import unbin_pixels
from thermoskl.detection.network.inputs import N_INPUTS
from thermoskl.detection.network.outputs import N_OUTPUTS
from thermoskl.detection.network.torch_layers import SceneNet

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize("shape", [(8, 8), (9, 31), (48, 64), (131, 203)])
def test_numpy_gives_what_torch_does(shape, device, monkeypatch):
    monkeypatch.setattr("thermoskl.detection.network.array_layers.BAND_PIXELS", 300)
    with WEIGHTS.open("rb") as file:
        weights = {name: array for name, array in np.load(file).items() if name != "calibration"}
    inputs = np.random.default_rng(0).standard_normal((1, N_INPUTS, *shape), np.float32)
    coarser = np.random.default_rng(1).normal(0, 4, (1, N_OUTPUTS, *shape)).astype(np.float32)
    given = (inputs, coarser) if min(shape) > 8 else (inputs, None)
    expected = SceneNet.trained(weights, device).predict(*given)
    for ours, theirs in zip(shipped_model().network(*given), expected, strict=True):
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


@pytest.mark.parametrize("size", [1, 2, 3, 10])
def test_unbinning_keeps_each_pixel_on_its_centre(size):
    images = np.random.default_rng(0).random((2, 5, 7), np.float32)
    batch = torch.from_numpy(images)[None]
    expected = torch.nn.functional.interpolate(batch, scale_factor=size, mode="bilinear")[0]
    np.testing.assert_allclose(unbin_pixels(images, size), expected, atol=1e-6)


def test_an_inspection_does_not_import_torch(tmp_path):
    script = f"""
import sys, thermoskl as tk
wall = tk.datasets.make_mural((48, 48), 60, random_state=0).recording
tk.inspect_recording(wall).save({str(tmp_path)!r})
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
