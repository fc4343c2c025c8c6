"""The steps of gradient descent that tune the network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm.auto import trange

from thermoskl.core.devices import exact_convolutions, torch_threads
from thermoskl.detection.network.outputs import CLASSES, LOG_DEPTH, SURROUNDINGS
from thermoskl.detection.network.torch_layers import SceneNet
from thermoskl.detection.tuning.examples import DIFFUSION, INPUTS, KNOWN, OUTPUTS, TRUTH, Example

WINDOW = 64  # pixels along a side of what one scale of an example shows in a step
WARM_UP = 0.1  # share of the steps over which the learning rate rises
# With Adam's usual epsilon, weights that hardly matter to the examples would move as far as the
# rest, and the network would forget more.
EPSILON = 1e-3
BLUNDER = 10  # the extra weight of a region that the shipped network invents or misses


class Pool:
    """Examples of one kind, each drawn in proportion to its last loss, and their weight."""

    def __init__(self, examples: list[Example], weight: float) -> None:
        self.examples, self.weight, self._losses = examples, weight, np.ones(len(examples))

    def loss(self, network: SceneNet, rng: np.random.Generator) -> Tensor:
        """Return the weighted loss of one example."""
        odds = self._losses + self._losses.mean() / 4 + 1e-9  # so that none is dropped for good
        number = rng.choice(len(odds), p=odds / odds.sum())
        loss = _loss(network, self.examples[number], rng)
        if not loss.isfinite():
            raise ValueError("Tuning diverged. Lower learning_rate.")
        self._losses[number] = max(loss.item(), 0)
        return self.weight * loss


def tune_network(
    weights: dict[str, np.ndarray],
    pools: list[Pool],
    n_steps: int,
    learning_rate: float,
    device: str,
    rng: np.random.Generator,
    verbose: bool = False,
) -> tuple[dict[str, np.ndarray], list[float]]:
    """Return the tuned weights and each step's loss. A step takes one example from each pool."""
    layers = {name: array for name, array in weights.items() if name != "calibration"}
    with torch.random.fork_rng():  # a new network draws from torch's global generator
        # It stays in evaluation mode, so that batch normalisation keeps its statistics.
        network: Any = SceneNet.trained(layers, device)
    network.to(memory_format=torch.channels_last)
    optimizer, losses = torch.optim.Adam(network.parameters(), eps=EPSILON, fused=True), []
    with torch_threads(1), exact_convolutions(), torch.enable_grad():
        for step in trange(n_steps, desc="Tuning", disable=not verbose):
            share = min((step + 1) / (WARM_UP * n_steps), 1.5 * (1 - step / n_steps), 1)
            optimizer.param_groups[0]["lr"] = learning_rate * share
            optimizer.zero_grad()
            loss = torch.stack([pool.loss(network, rng) for pool in pools]).sum()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            losses.append(loss.item())
    return weights | network.weights(), losses


def _loss(network: SceneNet, example: Example, rng: np.random.Generator) -> Tensor:
    """Run the scales from coarse to fine, each in a window around one spot, turned at random."""
    spot = _draw_spot(example[-1], rng)
    mirrored, axis = [n for n in (2, 3) if rng.random() < 0.5], int(rng.choice([2, 3]))
    coarser, origin, losses = None, np.zeros(2, int), []
    for number, stack in enumerate(example):
        binning, room = 2 ** (len(example) - 1 - number), np.subtract(stack.shape[1:], WINDOW)
        corner = np.clip(spot // binning - WINDOW // 2, 0, room.clip(0))
        (top, left), (down, across) = corner, corner - origin
        window = torch.from_numpy(stack[None, :, top : top + WINDOW, left : left + WINDOW])
        window = window.to(network.outputs.weight.device, torch.float32)
        given, (height, width) = [window[:, INPUTS]], window.shape[2:]
        if coarser is not None:
            given.append(coarser[..., down : down + height, across : across + width])
        turned = (each.flip(mirrored).swapaxes(2, axis) for each in given)
        answers = network(*(each.contiguous(memory_format=torch.channels_last) for each in turned))
        outputs, diffusion = (each.swapaxes(2, axis).flip(mirrored) for each in answers)
        losses.append(_errors(outputs[0], diffusion[0], window[0]) / binning)
        coarser, origin = network.enlarge(outputs.detach()), 2 * corner
    return torch.stack(losses).sum()


def _draw_spot(stack: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a row and a column near a known pixel. Half are where the shipped network is wrong."""
    before, truth, known = (
        torch.from_numpy(stack[channels]).float() for channels in (OUTPUTS, TRUTH, KNOWN)
    )
    misses = known * ((_defect(before).sigmoid() - truth).abs() + 1e-3)
    odds = (known / known.sum() + misses / misses.sum()).double().numpy().ravel()
    spot = np.unravel_index(rng.choice(len(odds), p=odds / odds.sum()), truth.shape)
    return spot + rng.integers(-WINDOW // 4, WINDOW // 4, 2)


def _errors(outputs: Tensor, diffusion: Tensor, stack: Tensor) -> Tensor:
    """Return the divergence from the true defects, plus how far the other outputs have strayed."""
    before, truth, known = stack[OUTPUTS], stack[TRUTH], stack[KNOWN]
    logits, old_logits = _defect(outputs), _defect(before)
    was_found, is_defect = old_logits.sigmoid(), known * truth
    maps = torch.stack([was_found, truth])
    # An outline that is up to two pixels off is no blunder.
    emphasis = 1 + BLUNDER * (maps - F.max_pool2d(maps, 5, 1, 2).flip(0)).amax(0).relu()
    found = _divergence(logits, truth) * known * emphasis
    around = _divergence(outputs[SURROUNDINGS], before[SURROUNDINGS].sigmoid() * (1 - is_defect))
    kinds, old_kinds = (each[CLASSES][1:].log_softmax(0) for each in (outputs, before))
    named = F.kl_div(kinds, old_kinds, reduction="none", log_target=True).sum(0)
    deep = F.smooth_l1_loss(outputs[LOG_DEPTH:], before[LOG_DEPTH:], reduction="none", beta=0.1)
    wide = F.smooth_l1_loss(diffusion, stack[DIFFUSION, ::4, ::4])
    # The divergence hardly changes with a clear defect's logit, but faint defects and outlines do.
    drift = F.smooth_l1_loss(logits, old_logits, reduction="none")
    described = (named + deep.sum(0) + 0.5 * drift) * is_defect * was_found
    return (found + 0.4 * around + described).mean() + 0.05 * wide


def _divergence(logits: Tensor, truth: Tensor) -> Tensor:
    """Return the cross-entropy less the truth's own entropy, so that a perfect answer gives 0."""
    entropy = torch.special.entr(truth) + torch.special.entr(1 - truth)
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none") - entropy


def _defect(outputs: Tensor) -> Tensor:
    """Return the logit of any kind of defect."""
    classes = outputs[CLASSES]
    return classes[1:].logsumexp(0) - classes[0]
