"""The losses that a U-Net is trained with.

Each takes the outputs, (n_pixels, n_outputs), and the targets and weights, (n_pixels,). A lone
logit is that of the second of two classes.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

FOCUS = 2  # the exponent that Lin et al. chose in "Focal Loss for Dense Object Detection"
HUBER_DELTA = 0.1  # standard deviations of the target


def _surprise(logits: Tensor, labels: Tensor) -> Tensor:
    """Return each pixel's cross-entropy."""
    if logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits[:, 0], labels, reduction="none")
    return functional.cross_entropy(logits, labels.long(), reduction="none")


def _each_class(logits: Tensor) -> Tensor:
    return functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    return (_surprise(logits, labels) * weights).mean()


def focal(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    surprise = _surprise(logits, labels)
    return (torch.expm1(-surprise) ** FOCUS * surprise * weights).mean()


def dice(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Return 1 less the mean over the classes of their soft Dice coefficients in the batch."""
    found = _each_class(logits).softmax(1)
    true = functional.one_hot(labels.long(), found.shape[1])
    # One more pixel on both sides keeps a class that is absent, and not predicted, from counting.
    return 1 - ((2 * weights @ (found * true) + 1) / (weights @ (found + true) + 1)).mean()


def _distance(measure: Callable, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return (measure(outputs[:, 0], targets, reduction="none") * weights).mean()


CRITERIA: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "cross_entropy": cross_entropy,
    "focal": focal,
    "dice": dice,
    "squared_error": partial(_distance, functional.mse_loss),
    "absolute_error": partial(_distance, functional.l1_loss),
    "huber": partial(_distance, partial(functional.smooth_l1_loss, beta=HUBER_DELTA)),
}


class PixelLoss(nn.Module):
    """A criterion on tiles, with a weight for each pixel that is zero where it does not count.

    ``criterion`` is some names from `CRITERIA` joined by "+", or a user's loss or its class.
    """

    def __init__(self, criterion: Any) -> None:
        super().__init__()
        self.criterion = criterion() if isinstance(criterion, type) else copy.deepcopy(criterion)
        if isinstance(self.criterion, nn.Module):
            self.criterion.float()
        # torch's own losses can give a value for each pixel, which can then be weighted.
        if type(self.criterion).__module__ == nn.L1Loss.__module__:
            self.criterion.reduction = "none"

    def forward(self, outputs: Tensor, target: list[Tensor]) -> Tensor:
        outputs, targets, weights = (each.flatten(0, 2) for each in (outputs, *target))
        if isinstance(self.criterion, str):
            parts = [CRITERIA[n](outputs, targets, weights) for n in self.criterion.split("+")]
            return torch.stack(parts).sum()
        counts = weights > 0
        return (self._own(outputs[counts], targets[counts]).flatten() * weights[counts]).mean()

    def _own(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Call a user's loss on the pixels as one image in a row, (1, n_outputs, n_pixels)."""
        if self.criterion is functional.cross_entropy or isinstance(
            self.criterion, nn.CrossEntropyLoss
        ):
            outputs = _each_class(outputs)
        targets = targets[None, None] if outputs.shape[1] == 1 else targets[None].long()
        return self.criterion(outputs.T[None], targets)

    def require_fit_for(self, n_outputs: int, weights: np.ndarray) -> None:
        """Raise if a user's loss cannot take these outputs, or would ignore these weights."""
        if isinstance(self.criterion, str):
            return
        outputs = torch.zeros(3, n_outputs, dtype=torch.float32)
        try:
            n_values = self._own(outputs, outputs[:, 0]).numel()
        except (RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"The criterion cannot take outputs of shape (1, {n_outputs}, n_pixels): {error}"
            ) from error
        if n_values == 1 and np.ptp(weights[weights > 0]):
            raise ValueError(
                "The criterion returns one number, so class_weight and sample_weight would have no "
                "effect. Make it return a loss for each pixel."
            )
