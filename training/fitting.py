"""Fitting the network to scenes that other processes simulate meanwhile, with checkpoints."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from thermoskl.detection.network.outputs import CLASSES, LOG_DEPTH, LOG_ERROR, SURROUNDINGS
from thermoskl.detection.network.torch_layers import SceneNet
from training.optimizer import Muon, fast_precision
from training.scenes import FINE_STEPS, SHAPES, STEPS

LEARNING_RATE = 4e-3
CHECKPOINT_STEPS = 500
SETTLED = 0.7  # of the steps; after so many, batch normalisation keeps its statistics
INVISIBLE = 0.04  # the chance that a pixel which looks sound lies over a defect
CROPPED = 0.25  # of the steps, whose finer scale sees only a part of what the coarser one did

Batch = list[np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """The size of a run. The batches arrive evenly, and the latest ``n_kept`` are used."""

    n_steps: int = 28_000
    n_batches: int = 22_000
    n_kept: int = 7_300
    pixels_per_step: int = 500_000

    def arrived(self, step: int) -> int:
        """Return how many batches have come by a step."""
        return min(
            len(SHAPES) + step * self.n_batches // int(0.97 * self.n_steps + 1), self.n_batches
        )


class Pool:
    """The latest batches, on the device, in one ring for each entry of `SHAPES`."""

    def __init__(self, n_kept: int, device: str) -> None:
        self.size, self.device = -(-n_kept // len(SHAPES)), device
        self.rings: dict[int, list[torch.Tensor]] = {}
        self.filled: dict[int, int] = {}

    def add(self, number: int, batch: Batch) -> None:
        turn, ring = divmod(number, len(SHAPES))
        if ring not in self.rings:
            shapes = [(self.size, *stack.shape) for stack in batch]
            self.rings[ring] = [
                torch.empty(s, dtype=torch.int8, device=self.device) for s in shapes
            ]
        for stacks, stack in zip(self.rings[ring], batch, strict=True):
            stacks[turn % self.size] = torch.from_numpy(stack)
        self.filled[ring] = min(turn + 1, self.size) * len(batch[0])

    def draw(self, n_pixels: int, rng: np.random.Generator) -> list[torch.Tensor]:
        """Draw scenes of one shape, mirrored and turned, as (n_scenes, channels, height, width)."""
        areas = np.prod(SHAPES, axis=1)[: len(self.rings)]
        ring = rng.choice(len(areas), p=areas**0.7 / np.sum(areas**0.7))
        chosen = torch.from_numpy(
            rng.integers(self.filled[ring], size=max(n_pixels // areas[ring], 2))
        )
        mirrored, turned = [axis for axis in (1, 2) if rng.random() < 0.5], rng.choice([1, 2])
        chosen = chosen.to(self.device, non_blocking=True)
        scenes = (stacks.flatten(0, 1)[chosen].flip(mirrored) for stacks in self.rings[ring])
        return [stack.swapaxes(1, turned).contiguous().permute(0, 3, 1, 2) for stack in scenes]


def fit_network(
    batches: Callable[[range], Iterator[Batch]], recipe: Recipe, checkpoint: Path, device: str
) -> SceneNet:
    """Train from the start, or from the checkpoint if there is one."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network = SceneNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    is_kernel = [p.ndim == 4 and min(p.shape[:2]) > 8 for p in network.parameters()]
    kernels, others = (
        [p for p, k in zip(network.parameters(), is_kernel, strict=True) if k == side]
        for side in (True, False)
    )
    optimizers = [Muon(kernels, 0, 0.03), torch.optim.AdamW(others, weight_decay=0)]
    parts, start, losses, began = [network, *optimizers], 0, [], time.monotonic()
    if checkpoint.exists():
        start, states = torch.load(checkpoint, device)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    pool = Pool(recipe.n_kept, device)
    number = max(recipe.arrived(start) - pool.size * len(SHAPES), 0)
    coming, waited = batches(range(number, recipe.n_batches)), 0.0
    for step in range(start, recipe.n_steps):
        asked = time.monotonic()
        while number < recipe.arrived(step):
            pool.add(number, next(coming))
            number += 1
        waited += time.monotonic() - asked
        rng = np.random.default_rng(step)
        network.train(step < SETTLED * recipe.n_steps)
        loss = _loss(network, *pool.draw(recipe.pixels_per_step, rng), rng=rng)
        network.zero_grad()
        loss.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for optimizer in optimizers:
            share = min((step + 1) / 100, 1.3 * (1 - step / recipe.n_steps), 1)
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * share
            optimizer.step()
        losses.append(loss.detach())
        if (step + 1) % CHECKPOINT_STEPS == 0:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step + 1, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
            means, losses = torch.stack(losses).mean(0).cpu().numpy().round(4), []
            spent = f"{time.monotonic() - began:.0f} s, {waited:.0f} of them waiting for scenes"
            print(f"{step + 1} of {recipe.n_steps}: {means} after {spent}", flush=True)
    return network.eval()


def _loss(
    network: SceneNet, targets: torch.Tensor, *scales: torch.Tensor, rng: np.random.Generator
) -> torch.Tensor:
    """Run the scales from coarse to fine, and return their losses as `_errors` does."""
    precision = fast_precision(targets)
    targets, coarser, losses = targets.float(), None, []
    for inputs in scales:
        if coarser is not None and rng.random() < CROPPED:
            down, across = (
                slice(n := rng.integers(side // 2), n + side // 2) for side in inputs.shape[2:]
            )
            inputs, coarser, targets = (s[..., down, across] for s in (inputs, coarser, targets))
        with torch.autocast(targets.device.type, precision, precision != torch.float32):
            outputs, diffusion = network(inputs.to(precision) / STEPS, coarser)
        binning, outputs = targets.shape[2] // inputs.shape[2], outputs.float()
        if binning > 1:
            outputs = network.enlarge(outputs)
            coarser = outputs.detach()
        losses.append(_errors(outputs, diffusion.float(), targets, binning) / binning)
    return sum(losses) / (0.5 + len(scales) / 2)


def _errors(
    outputs: torch.Tensor, diffusion: torch.Tensor, targets: torch.Tensor, binning: int
) -> torch.Tensor:
    """Return the losses for defects, their kinds, surroundings, depth and the diffusion length."""
    kinds, surroundings, weights, depth, length = targets.unbind(1)
    weights, is_defect, logits = weights / STEPS, kinds > 0, outputs[:, CLASSES]
    any_kind = logits[:, 1:].logsumexp(1)
    odds = any_kind - logits[:, 0]
    # Some defects leave no trace in their recording. They are put down to chance, so that the
    # network need not hedge on every sound pixel, and is not pulled about by what it cannot see.
    missed = F.softplus(odds) - torch.logaddexp(odds, odds.new_tensor(np.log(INVISIBLE)))
    found = (weights * torch.where(is_defect, missed, F.softplus(odds))).mean()
    named = any_kind - logits.gather(1, kinds.long()[:, None])[:, 0]
    around = F.binary_cross_entropy_with_logits(outputs[:, SURROUNDINGS], surroundings, weights)
    miss, log_error = (outputs[:, LOG_DEPTH] - depth / FINE_STEPS).abs(), outputs[:, LOG_ERROR]
    # A depth that can be told well counts more, so that it is learnt exactly.
    deep = miss * (log_error.detach().clamp(min=-3.5) / -2).exp()
    deep = deep + 0.15 * _laplace(miss.detach(), log_error)
    log_length, length_error = diffusion.unbind(1)
    wide = _laplace(
        (length[:, :1, :1] / FINE_STEPS - np.log(binning) - log_length).abs(), length_error
    )
    # The kind and the depth matter only as far as the defect is seen at all.
    weights = weights * is_defect * odds.detach().sigmoid()
    named, deep = ((each * weights).mean() for each in (named, deep))
    # The logits' common level changes no probability, so it is held near zero.
    level = logits.mean(1).square().mean()
    return torch.stack([found, named, 0.4 * around, deep, 0.015 * wide.mean(), 1e-3 * level])


def _laplace(miss: torch.Tensor, log_error: torch.Tensor) -> torch.Tensor:
    """Return the negative log-likelihood of an absolute error, given the one that was expected."""
    return miss * (-log_error).clamp(max=6).exp() + log_error
