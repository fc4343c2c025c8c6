"""A user's torch module in the U-Net's place."""

import copy
import inspect
from typing import Any

import torch
from torch import nn


class OwnNetwork(nn.Module):
    """Runs a module that takes and returns (n_tiles, n_channels, height, width).

    ``module`` is copied if it is an instance, and else called with ``arguments``.
    """

    def __init__(
        self, module: Any, arguments: dict[str, Any], n_inputs: int, n_outputs: int, size: int
    ) -> None:
        super().__init__()
        self.n_outputs = n_outputs
        self.module = _build(module, arguments, n_inputs, n_outputs).float()
        # A first pass gives lazy layers their sizes, and finds a misfit before any training.
        tiles = torch.zeros(2, size, size, n_inputs, dtype=torch.float32)
        try:
            with torch.no_grad():
                self.eval()(tiles, torch.zeros(()))
        except RuntimeError as error:
            raise ValueError(
                f"The module cannot take tiles of {n_inputs} channels, one for each column of X, "
                f"and {size} x {size} pixels, which patch_size sets: {error}"
            ) from error

    def forward(self, inputs: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
        """Add the module's logits to ``start``. All are (n_tiles, height, width, n_channels)."""
        logits = self.module(inputs.permute(0, 3, 1, 2).contiguous())
        logits = logits["out"] if isinstance(logits, dict) else logits  # as torchvision's give
        logits = logits[0] if isinstance(logits, tuple) else logits  # as skorch takes them
        shape, logits = logits.shape, logits[:, None] if logits.ndim == 3 else logits
        if self.n_outputs == 1 and logits.shape[1:2] == (2,):
            logits = logits.diff(dim=1)
        wanted = (len(inputs), self.n_outputs, *inputs.shape[1:3])
        if logits.shape != wanted:
            raise ValueError(
                f"The module must return each pixel's logits, of shape {wanted}, and it returned "
                f"{tuple(shape)}. Pad its convolutions, and give it a channel for each class, or "
                "one for two classes or for a number."
            )
        return start + logits.permute(0, 2, 3, 1)


def _build(module: Any, arguments: dict[str, Any], n_inputs: int, n_outputs: int) -> nn.Module:
    if isinstance(module, nn.Module) and not arguments:
        return copy.deepcopy(module).cpu()
    make = type(module) if isinstance(module, nn.Module) else module
    sizes = {"in_channels": n_inputs, "out_channels": n_outputs}
    if callable(make):
        wanted = inspect.signature(make).parameters
        built = make(**{name: size for name, size in sizes.items() if name in wanted} | arguments)
        if isinstance(built, nn.Module):
            return built
    raise ValueError(f"module must be a torch module, or its class; got {module!r}.")
