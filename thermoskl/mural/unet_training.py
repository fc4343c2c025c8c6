"""Training a U-Net with skorch on tiles gathered from a table, and running it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping, LRScheduler
from torch.utils.data import DataLoader, IterableDataset
from tqdm import tqdm

from thermoskl._streaming.blocks import split
from thermoskl.core.devices import exact_convolutions, torch_threads
from thermoskl.mural.own_network import OwnNetwork
from thermoskl.mural.tiles import TileGrid
from thermoskl.mural.unet import UNet

WARM_UP = 0.1  # share of the steps over which the learning rate rises


class TileBatches(IterableDataset):
    """An epoch's batches: each labelled patch once or, with ``augment``, as many random tiles.

    ``columns`` holds each pixel's inputs, starting outputs, target, weight in the loss, and how
    wrong its start is.
    """

    def __init__(
        self,
        tiling: TileGrid,
        columns: list[np.ndarray],
        batch_size: int,
        augment: bool,
        rng: np.random.Generator,
    ) -> None:
        self.tiling, self.batch_size, self.augment, self.rng = tiling, batch_size, augment, rng
        inputs, start, targets, weights, misfit = columns
        is_labelled, patches = weights > 0, tiling.grid()
        self.patches = patches[np.append(is_labelled, False)[patches].any(axis=(1, 2))]
        self.inputs = _padded(inputs, start)
        self.targets = _padded(targets, weights / weights[is_labelled].mean())
        # Importance sampling: half of the tiles are drawn where the start is wrong, and each
        # tile's weight is divided by its odds of being drawn.
        errors = weights * misfit
        self.odds = ((is_labelled + errors / errors[is_labelled].mean()) / 2).astype(np.float32)
        self.cumulative_odds = np.cumsum(self.odds, dtype=np.float64)

    def __len__(self) -> int:
        return math.ceil(len(self.patches) / self.batch_size)

    def __iter__(self) -> Iterator[tuple[dict[str, torch.Tensor], list[torch.Tensor]]]:
        order = self.rng.permutation(len(self.patches))
        for batch in split(len(order), self.batch_size):
            if self.augment:
                draws = self.rng.uniform(0, self.cumulative_odds[-1], self.batch_size)
                centres = np.searchsorted(self.cumulative_odds, draws)
                tiles = self.tiling.random_tiles(centres, self.rng)
                odds = torch.from_numpy(self.odds[centres, None, None])
            else:
                tiles, odds = self.patches[order[batch]], torch.ones(())
            targets, weights = _gather(self.targets, tiles)
            inputs, start = _gather(self.inputs, tiles)
            yield {"inputs": inputs, "start": start}, [targets, weights / odds]


@dataclass
class _Progress(Callback):
    bar: tqdm

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar.set_postfix(loss=net.history[-1, "train_loss"], refresh=False)
        self.bar.update()


def train_unet(
    module: torch.nn.Module,
    loss: torch.nn.Module,
    training: TileBatches,
    validation: TileBatches | None,
    n_epochs: int,
    learning_rate: float,
    decay: float | None,
    bar: tqdm,
) -> list[dict[str, Any]]:
    """Train ``module`` in place with Adam, on its device, and return skorch's history."""
    n_steps = n_epochs * len(training)

    def rate_factor(step: int) -> float:
        if decay is not None:
            return 1 / (1 + decay * step)
        rise = min(1, (step + 1) / (WARM_UP * n_steps))
        return rise * (1 + math.cos(math.pi * step / n_steps)) / 2

    callbacks = [
        LRScheduler("LambdaLR", lr_lambda=rate_factor, step_every="batch", event_name=None),
        _Progress(bar),
    ]
    if validation is not None:
        callbacks.append(EarlyStopping(patience=max(5, n_epochs // 4), load_best=True))
    net = NeuralNet(
        module,
        criterion=loss,
        optimizer=torch.optim.Adam,
        optimizer__eps=1e-7,
        optimizer__fused=True,
        lr=learning_rate,
        max_epochs=n_epochs,
        iterator_train=_loader,
        iterator_valid=_loader,
        train_split=lambda _: (training, validation),
        callbacks=callbacks,
        device=next(module.parameters()).device,
        verbose=0,
    )
    return net.fit(training).history.to_list()


def run_unet(
    module: torch.nn.Module, tiling: TileGrid, inputs: np.ndarray, start: np.ndarray, blend: bool
) -> np.ndarray:
    """Return the outputs of the tiling's pixels, (n_pixels, n_outputs)."""
    device, columns = next(module.parameters()).device, _padded(inputs, start)

    def predict(tiles: np.ndarray) -> np.ndarray:
        return module(*(values.to(device) for values in _gather(columns, tiles))).cpu().numpy()

    module.eval()
    with torch.inference_mode():
        return tiling.stitch(predict, blend)


@contextmanager
def open_unet(
    architecture: dict[str, Any], device: str, n_threads: int | None, seed: int = 0
) -> Iterator[Any]:
    """Yield a blank U-Net or a user's network on a device, with torch held to ``n_threads``."""
    with torch_threads(n_threads), exact_convolutions():
        if "module" in architecture:
            with torch.random.fork_rng():  # its layers draw from torch's global generator
                torch.manual_seed(seed)
                yield OwnNetwork(**architecture).to(device)
        else:
            module: Any = UNet(**architecture)
            yield module.to(device, torch.float32, memory_format=torch.channels_last)


def _loader(batches: TileBatches, batch_size: int) -> DataLoader:
    # The batches come ready-made. Without a generator, a loader draws from the global one.
    return DataLoader(batches, batch_size=None, generator=torch.Generator())


def _padded(*columns: np.ndarray) -> list[np.ndarray]:
    """Append a row of zeros to each, which a tile's -1 then picks for an absent pixel."""
    return [np.concatenate([each, np.zeros_like(each[:1])], dtype=np.float32) for each in columns]


def _gather(columns: list[np.ndarray], tiles: np.ndarray) -> list[torch.Tensor]:
    return [torch.from_numpy(each.take(tiles, axis=0)) for each in columns]
