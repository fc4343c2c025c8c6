"""Choosing where torch runs, and how exactly."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from thermoskl.core.errors import ParameterError


def resolve_device(device: Any) -> str:
    """Turn "auto" into "cuda" or "cpu", importing torch only if a GPU's driver is installed."""
    device = str(device)  # it may be a torch.device
    if device.partition(":")[0] == "cpu":
        return "cpu"
    has_driver = any(shutil.which(tool) for tool in ("nvidia-smi", "rocm-smi"))
    if device == "auto" and not (has_driver or "torch" in sys.modules):
        return "cpu"
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if not (device.startswith("cuda") and torch.cuda.is_available()):
        raise ParameterError(
            '$device is not available. Use "auto" or "cpu", or "cuda" on a machine '
            "with a GPU and a build of torch for it.",
            device=device,
        )
    return device


@contextmanager
def torch_threads(n_threads: int | None) -> Iterator[None]:
    """Hold torch to a number of threads, on which its rounding depends. None leaves it alone."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(n_threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """Make a GPU convolve in full float32 and add in a fixed order, as a CPU does.

    Left alone, it keeps 10 bits of each factor, and one seed gives another model on every run.
    """
    from torch.backends import cudnn

    # cudnn.flags and allow_tf32 raise once a user has set the precision as torch 2.9 says to.
    convolutions = getattr(cudnn, "conv", None)
    precision = (
        (convolutions, "fp32_precision", "ieee") if convolutions else (cudnn, "allow_tf32", False)
    )
    settings = [(cudnn, "deterministic", True), (cudnn, "benchmark", False), precision]
    with ExitStack() as restore:
        for owner, name, value in settings:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
