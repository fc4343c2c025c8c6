"""The network's layers in torch, to train them and to run them on a GPU."""

from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from thermoskl.core.devices import exact_convolutions
from thermoskl.detection.network.inputs import N_INPUTS
from thermoskl.detection.network.outputs import N_OUTPUTS
from thermoskl.detection.network.unet import CHANNELS, DILATIONS, run_network

N_MIXED = 48  # combinations of a pixel's inputs


def _layer(n_in: int, n_out: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(n_in, n_out, size, 1, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(n_out, momentum=0.02), nn.ReLU(inplace=True))


class SceneNet(nn.Module):
    """The `Layers` of `run_network` as a torch module."""

    def __init__(self) -> None:
        super().__init__()
        deepest = CHANNELS[-1]
        self.mix = _layer(N_INPUTS, N_MIXED, 1)
        self.narrow_mix = _layer(N_MIXED, CHANNELS[0], 1)
        self.recall = nn.Conv2d(N_OUTPUTS, CHANNELS[0], 1)
        self.first = _layer(CHANNELS[0], CHANNELS[0])
        self.remix = nn.Conv2d(N_INPUTS + CHANNELS[0], CHANNELS[1], 1, bias=False)
        self.down = nn.ModuleList(
            nn.Sequential(_layer(max(a, CHANNELS[1]), b), _layer(b, b))
            for a, b in pairwise(CHANNELS)
        )
        self.view = nn.Sequential(nn.Linear(2 * deepest, deepest), nn.ReLU())
        self.context = nn.Linear(deepest, deepest)
        self.wide = _layer(deepest, deepest, dilation=DILATIONS["wide"])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(CHANNELS))
        self.up = nn.ModuleList(_layer(n, n) for n in CHANNELS[:-1])
        self.last = _layer(CHANNELS[0], CHANNELS[1], 1)
        self.outputs = nn.Conv2d(CHANNELS[1], N_OUTPUTS, 1)
        self.diffusion = nn.Conv2d(CHANNELS[2], 2, 1)

    def layer(self, name: str, images: torch.Tensor) -> torch.Tensor:
        return self.get_submodule(name)(images)

    def pointwise(self, first: str, second: str, images: torch.Tensor) -> torch.Tensor:
        return self.layer(second, self.layer(first, images))

    def shrink(self, images: torch.Tensor) -> torch.Tensor:
        return F.avg_pool2d(images, 2, ceil_mode=True)

    def enlarge(self, images: torch.Tensor) -> torch.Tensor:
        return F.interpolate(images, scale_factor=2, mode="bilinear")

    def squash(self, images: torch.Tensor) -> torch.Tensor:
        return images.tanh()

    def join(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return torch.cat([first, second], 1)

    forward = run_network

    def weights(self) -> dict[str, np.ndarray]:
        """Return the state as plain arrays, the kernels in half precision."""
        state = {name: value.cpu().contiguous() for name, value in self.state_dict().items()}
        return {name: (v.half() if v.ndim > 1 else v).numpy() for name, v in state.items()}

    @classmethod
    def trained(cls, weights: dict[str, np.ndarray], device: str) -> Self:
        """Return the network with these `weights`, ready to `predict` on a device."""
        network = cls()
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return network.to(device, torch.float32).eval()

    @torch.inference_mode()
    @exact_convolutions()
    def predict(self, *arrays: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Run the network on arrays."""
        device = self.outputs.weight.device
        outputs, diffusion = self(
            *(torch.from_numpy(a).to(device) for a in arrays if a is not None)
        )
        return outputs.cpu().numpy(), diffusion.cpu().numpy()
